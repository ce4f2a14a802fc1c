//! Changes that were made just before a request, and that the watches have yet to deliver.
//!
//! An earlier step of the same apply may be the scale-down that makes room. If this replica admitted
//! it, a denial waits for that very update. Of any other change nothing is known, so a denial only
//! pauses for as long as a healthy watch takes.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

use crate::objects::meta::ObjectRef;

/// An update that was admitted can still fail, and then no event comes.
const LONGEST_WAIT: Duration = Duration::from_secs(1);
const PAUSE: Duration = Duration::from_millis(5);
/// In a flood of denials, only one in this time pauses and is judged twice.
const BETWEEN_PAUSES: Duration = Duration::from_millis(50);

/// An object's kind, namespace and name.
type Key = [String; 3];

#[derive(Default)]
pub struct InFlight {
    updates: watch::Sender<BTreeMap<Key, Update>>,
    last_pause: Mutex<Option<Instant>>,
}

struct Update {
    admitted_at: Instant,
    /// The resource version that it replaces. Events up to that one may still be on their way.
    replaces: u64,
}

impl InFlight {
    pub fn admitted(&self, object: &ObjectRef, old_version: &str) {
        let key = [&object.kind, &object.namespace, &object.name].map(Clone::clone);
        let update =
            Update { admitted_at: Instant::now(), replaces: old_version.parse().unwrap_or(0) };
        self.updates.send_modify(|all| {
            all.retain(|_, earlier| earlier.admitted_at + LONGEST_WAIT > update.admitted_at);
            all.insert(key, update);
        });
    }

    /// The index has taken in this version of an object.
    pub fn delivered(&self, kind: &str, namespace: &str, name: &str, version: &str) {
        let version = version.parse().unwrap_or(u64::MAX);
        let key = [kind, namespace, name].map(String::from);
        self.updates.send_if_modified(|all| {
            all.get(&key).is_some_and(|update| version > update.replaces)
                && all.remove(&key).is_some()
        });
    }

    /// Whether an update that was admitted before `moment` is still awaited.
    pub fn has_updates_before(&self, moment: Instant) -> bool {
        awaited_until(&self.updates.borrow(), moment).is_some()
    }

    pub async fn await_updates_before(&self, moment: Instant) {
        let mut updates = self.updates.subscribe();
        loop {
            let Some(deadline) = awaited_until(&updates.borrow_and_update(), moment) else {
                return;
            };
            let _ = timeout_at(deadline, updates.changed()).await;
        }
    }

    /// How long a denial that `arrived` then is to pause, if at all.
    pub fn take_pause(&self, arrived: Instant) -> Option<Duration> {
        let mut last = self.last_pause.lock();
        if last.is_some_and(|last| arrived < last + BETWEEN_PAUSES) {
            return None;
        }
        *last = Some(arrived);
        Some(PAUSE)
    }
}

/// When the next of the updates before `moment` is given up on. `None` if all are.
fn awaited_until(updates: &BTreeMap<Key, Update>, moment: Instant) -> Option<Instant> {
    let earlier = updates.values().filter(|update| update.admitted_at <= moment);
    let deadlines = earlier.map(|update| update.admitted_at + LONGEST_WAIT);
    deadlines.filter(|deadline| *deadline > Instant::now()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after_a_scale_down() -> InFlight {
        let in_flight = InFlight::default();
        in_flight.admitted(&ObjectRef::new("apps/v1", "Deployment", "default", "blue"), "7");
        in_flight
    }

    #[tokio::test(start_paused = true)]
    async fn an_update_is_awaited_until_a_later_version_of_its_object_is_delivered() {
        let in_flight = after_a_scale_down();
        for (name, version, is_awaited) in
            [("green", "9", true), ("blue", "7", true), ("blue", "8", false)]
        {
            in_flight.delivered("Deployment", "default", name, version);
            assert_eq!(
                in_flight.has_updates_before(Instant::now()),
                is_awaited,
                "{name} {version}"
            );
        }
    }

    #[tokio::test(start_paused = true)]
    async fn an_update_that_is_never_stored_is_awaited_for_a_second() {
        let (in_flight, start) = (after_a_scale_down(), Instant::now());
        in_flight.await_updates_before(start).await;
        assert_eq!(start.elapsed().as_secs(), 1);
    }
}
