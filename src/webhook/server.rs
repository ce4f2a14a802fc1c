//! What the handlers share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::mpsc;

use super::limits::Budget;
use crate::controllers::Shared;
use crate::controllers::events::Decision;

pub struct Server {
    pub(super) shared: Arc<Shared>,
    pub(super) events: Option<mpsc::Sender<Decision>>,
    pub(super) budget: Budget,
    /// Readiness fails from the first signal on, while reviews are still answered.
    pub stopping: AtomicBool,
}

impl Server {
    pub fn new(shared: Arc<Shared>, events: Option<mpsc::Sender<Decision>>) -> Arc<Self> {
        Arc::new(Self { shared, events, budget: Budget::new(), stopping: AtomicBool::new(false) })
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.shared.metrics.refusals.get_or_create(&[("reason", reason)]).inc();
    }
}
