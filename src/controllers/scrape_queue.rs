//! The namespaces that the scrape controller has yet to look at.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub(super) struct ScrapeQueue {
    due: Mutex<Due>,
    on_change: Notify,
}

pub(super) enum Due {
    Namespaces(BTreeSet<String>),
    Everywhere,
}

impl Default for Due {
    fn default() -> Self {
        Self::Namespaces(BTreeSet::new())
    }
}

impl ScrapeQueue {
    pub fn push(&self, namespace: &str) {
        if let Due::Namespaces(names) = &mut *self.due.lock()
            && !names.contains(namespace)
        {
            names.insert(namespace.into());
            self.on_change.notify_one();
        }
    }

    pub fn push_all(&self) {
        *self.due.lock() = Due::Everywhere;
        self.on_change.notify_one();
    }

    /// Returns once something is due.
    pub async fn wait(&self) {
        while matches!(&*self.due.lock(), Due::Namespaces(names) if names.is_empty()) {
            self.on_change.notified().await;
        }
    }

    pub fn take(&self) -> Due {
        std::mem::take(&mut *self.due.lock())
    }
}
