//! The index and the policies, as the watches keep them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use tokio::sync::watch;

use super::freshness::Freshness;
use super::in_flight::InFlight;
use crate::engine::policy::Policies;
use crate::engine::rules::Context;
use crate::model::cluster::Cluster;
use crate::objects::deadline;

/// A reader that has kept a watch waiting for this long is stopped.
const WATCH_PATIENCE: Duration = Duration::from_millis(500);
/// A watch may wait this long for any ordinary review.
const USUAL_WAIT: Duration = Duration::from_millis(2);
/// Whoever makes it wait longer stays away for this many times the excess.
const REST_PER_WAIT: u32 = 4;

/// One turn of a reader that gives way to the watches.
pub struct Attempt<T> {
    /// `None` if it was stopped.
    pub result: Option<T>,
    /// How long the reader should stay away, so that the watches catch up.
    pub rest: Duration,
}

pub struct Store {
    /// Only the watches write, for one object at a time, through [`Self::write`].
    pub cluster: RwLock<Cluster>,
    watch_waits_since: Arc<Mutex<Option<Instant>>>,
    /// How far the index is known to be current.
    pub freshness: Freshness,
    pub in_flight: InFlight,
    policies: watch::Sender<Arc<Policies>>,
}

impl Store {
    pub fn new(cluster: Cluster, policies: Policies) -> Self {
        Self {
            cluster: RwLock::new(cluster),
            watch_waits_since: Arc::default(),
            freshness: Freshness::default(),
            in_flight: InFlight::default(),
            policies: watch::Sender::new(Arc::new(policies)),
        }
    }

    pub fn policies(&self) -> Arc<Policies> {
        self.policies.borrow().clone()
    }

    pub fn set_policies(&self, policies: Policies) {
        self.policies.send_replace(Arc::new(policies));
    }

    pub fn policy_changes(&self) -> watch::Receiver<Arc<Policies>> {
        self.policies.subscribe()
    }

    pub fn with_context<T>(&self, read: impl FnOnce(Context) -> T) -> T {
        read(Context { policies: &self.policies(), cluster: &self.cluster.read() })
    }

    /// The watches all run on one thread, so there is one writer at a time.
    pub fn write(&self) -> RwLockWriteGuard<'_, Cluster> {
        self.cluster.try_write().unwrap_or_else(|| {
            *self.watch_waits_since.lock() = Some(Instant::now());
            let cluster = self.cluster.write();
            *self.watch_waits_since.lock() = None;
            cluster
        })
    }

    /// Reads until the `deadline` at most, and no longer than a watch can wait.
    pub fn attempt<T>(&self, deadline: Instant, read: impl FnOnce(Context) -> T) -> Attempt<T> {
        self.with_context(|context| {
            let (started, waiting) = (Instant::now(), self.watch_waits_since.clone());
            let is_overdue = move |since: Instant, now| now >= since + WATCH_PATIENCE;
            let is_up = move |now| {
                now >= deadline
                    || (is_overdue(started, now)
                        && waiting.lock().is_some_and(|since| is_overdue(since, now)))
            };
            let result = deadline::within(is_up, || read(context));
            let waited = self.watch_waits_since.lock().map(|since| since.elapsed());
            let excess = waited.unwrap_or_default().saturating_sub(USUAL_WAIT);
            Attempt { result, rest: excess * REST_PER_WAIT }
        })
    }

    /// `None` if that would mean waiting for a writer.
    pub fn try_with_context<T>(&self, read: impl FnOnce(Context) -> T) -> Option<T> {
        let cluster = self.cluster.try_read()?;
        Some(read(Context { policies: &self.policies(), cluster: &cluster }))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn a_reader_that_would_never_end_gives_way_to_a_watch() {
        let store = Store::new(Cluster::default(), Policies::default());
        let (is_reading, tomorrow) = (Barrier::new(2), Instant::now() + Duration::from_hours(24));
        let attempt = std::thread::scope(|scope| {
            scope.spawn(|| {
                is_reading.wait();
                store.write().is_complete = true;
            });
            store.attempt(tomorrow, |_| {
                is_reading.wait();
                loop {
                    deadline::checkpoint();
                }
            })
        });
        assert!(attempt.result.is_none() && attempt.rest > WATCH_PATIENCE * (REST_PER_WAIT - 1));
        assert!(store.cluster.read().is_complete);
    }
}
