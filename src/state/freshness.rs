//! Proof that the watches are alive, asked for before a denial.
//!
//! A watch that hangs looks just like a quiet cluster. So a denial that rests on the index first
//! has every watch reconnect, which replays whatever it missed. The proof holds for a second, so a
//! burst of denials costs one. It does not hold past an update that was just admitted: that may be
//! the scale-down which makes room for the next request of the same apply.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

const HOLDS_FOR: Duration = Duration::from_secs(1);
const BETWEEN_PROOFS: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Freshness {
    /// For each watch that reviews trust, a moment up to which it has seen everything.
    current_at: watch::Sender<BTreeMap<String, Instant>>,
    asked_at: watch::Sender<Option<Instant>>,
    last_admitted_update: Mutex<Option<Instant>>,
}

impl Freshness {
    pub fn note_admitted_update(&self) {
        *self.last_admitted_update.lock() = Some(Instant::now());
    }

    /// The moment that the watches must have reached, for a request that has just `arrived` to be
    /// denied.
    pub fn needed_for(&self, arrived: Instant) -> Instant {
        let is_recent = |moment: &Instant| *moment + HOLDS_FOR > arrived;
        if self.last_admitted_update.lock().as_ref().is_some_and(is_recent) {
            return arrived;
        }
        // A watch that is reconnecting for the last proof hears nothing, so that one must finish.
        self.asked_at.borrow().filter(is_recent).map_or(arrived, |asked| asked.min(arrived))
    }

    /// Whether the watches have seen all that happened before `moment`. With no watch, as on a
    /// snapshot, they have.
    pub fn has_reached(&self, moment: Instant) -> bool {
        all_reach(&self.current_at.borrow(), moment)
    }

    /// Waits until that holds, or until each silent watch is marked stale.
    pub async fn reach(&self, moment: Instant) {
        let last_asked = *self.asked_at.borrow();
        if let Some(asked) = last_asked.filter(|asked| *asked < moment) {
            sleep_until(asked + BETWEEN_PROOFS).await;
        }
        self.asked_at.send_if_modified(|asked| {
            let is_due = asked.is_none_or(|asked| asked < moment);
            if is_due {
                *asked = Some(Instant::now());
            }
            is_due
        });
        let _ = self.current_at.subscribe().wait_for(|all| all_reach(all, moment)).await;
    }

    pub fn requests(&self) -> watch::Receiver<Option<Instant>> {
        self.asked_at.subscribe()
    }

    /// `None` takes the watch out of the proof: it is stale, and reviews know that already.
    pub fn record(&self, watch: &str, current_at: Option<Instant>) {
        self.current_at.send_modify(|all| {
            match current_at {
                Some(at) => all.insert(watch.into(), at),
                None => all.remove(watch),
            };
        });
    }
}

fn all_reach(current_at: &BTreeMap<String, Instant>, moment: Instant) -> bool {
    current_at.values().all(|at| *at >= moment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_serves_for_a_second_and_not_past_an_admitted_update() {
        let freshness = Freshness::default();
        let asked = Instant::now();
        let [soon, late] = [500, 5000].map(|millis| asked + Duration::from_millis(millis));
        freshness.asked_at.send_replace(Some(asked));
        assert_eq!([soon, late].map(|arrived| freshness.needed_for(arrived)), [asked, late]);
        freshness.note_admitted_update();
        assert_eq!(freshness.needed_for(soon), soon);
    }
}
