//! What the scrape controller has yet to look at.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// With more than this waiting, looking at everything costs little more.
const MOST_PARTS: usize = 10_000;
/// How long a scraper is given to load its new jobs, before a pod is left to depend on them.
const TO_LOAD_JOBS: Duration = Duration::from_secs(8);

#[derive(Default)]
pub(super) struct ScrapeQueue {
    due: Mutex<Due>,
    on_change: Notify,
    changes_of_jobs: AtomicU64,
    /// Then everything is due again.
    jobs_are_new_until: Mutex<Option<Instant>>,
}

/// Everything is due until it has been taken, so the queue of a replica that does not lead stays
/// empty.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Due {
    #[default]
    Everywhere,
    Parts(BTreeSet<Part>),
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Part {
    pub namespace: String,
    /// The name of a workload, or of a pod's controller. `None` is all of the namespace.
    pub maker: Option<String>,
}

impl ScrapeQueue {
    pub fn push(&self, namespace: &str, maker: Option<&str>) {
        let mut due = self.due.lock();
        match &mut *due {
            Due::Everywhere => return,
            Due::Parts(parts) if parts.len() >= MOST_PARTS => *due = Due::Everywhere,
            Due::Parts(parts) => {
                parts.insert(Part { namespace: namespace.into(), maker: maker.map(Into::into) });
            }
        }
        self.on_change.notify_one();
    }

    pub fn push_all(&self) {
        *self.due.lock() = Due::Everywhere;
        self.on_change.notify_one();
    }

    /// Given the scrapers' count of changes. A later change does not prolong the wait, so that a
    /// stream of them cannot hold it for ever.
    pub fn push_if_jobs_changed(&self, changes: u64) {
        if self.changes_of_jobs.swap(changes, Relaxed) != changes {
            self.jobs_are_new_until.lock().get_or_insert(Instant::now() + TO_LOAD_JOBS);
            self.push_all();
        }
    }

    pub fn are_jobs_new(&self, changes: u64) -> bool {
        self.push_if_jobs_changed(changes);
        self.jobs_are_new_until.lock().is_some()
    }

    /// Returns once something is due.
    pub async fn wait(&self) {
        loop {
            if self.jobs_are_new_until.lock().take_if(|until| *until <= Instant::now()).is_some() {
                self.push_all();
            }
            if !matches!(&*self.due.lock(), Due::Parts(parts) if parts.is_empty()) {
                return;
            }
            let until = *self.jobs_are_new_until.lock();
            match until {
                Some(until) => drop(timeout_at(until, self.on_change.notified()).await),
                None => self.on_change.notified().await,
            }
        }
    }

    pub fn take(&self) -> Due {
        std::mem::replace(&mut *self.due.lock(), Due::Parts(BTreeSet::new()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_queue_that_nobody_takes_from_does_not_grow() {
        let queue = ScrapeQueue::default();
        queue.push("first", None);
        assert_eq!(queue.take(), Due::Everywhere, "it has never led");

        queue.push("second", Some("web"));
        let part = Part { namespace: "second".into(), maker: Some("web".into()) };
        assert_eq!(queue.take(), Due::Parts([part].into()));

        (0..=MOST_PARTS).for_each(|number| queue.push(&number.to_string(), None));
        assert_eq!(queue.take(), Due::Everywhere, "it has led, and no longer does");
    }

    #[tokio::test(start_paused = true)]
    async fn new_jobs_make_everything_due_at_once_and_again_when_they_have_loaded() {
        let (queue, started) = (ScrapeQueue::default(), Instant::now());
        queue.take();
        assert!(!queue.are_jobs_new(0) && queue.are_jobs_new(1));
        assert_eq!(queue.take(), Due::Everywhere);

        queue.wait().await;
        assert_eq!((started.elapsed(), queue.are_jobs_new(1)), (TO_LOAD_JOBS, false));
        assert_eq!(queue.take(), Due::Everywhere);
    }
}
