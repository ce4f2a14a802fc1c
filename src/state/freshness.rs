//! Proof that the watches are alive, asked for before a denial.
//!
//! A watch that hangs looks just like a quiet cluster, and a healthy one may not have delivered the
//! previous step of the same apply yet. So a denial that rests on the index first has every watch
//! reconnect, which replays whatever happened before the request. Denials that come together share
//! one proof.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

const BETWEEN_PROOFS: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Freshness {
    /// For each watch that reviews trust, a moment up to which it has seen everything.
    current_at: watch::Sender<BTreeMap<String, Instant>>,
    asked_at: watch::Sender<Option<Instant>>,
}

impl Freshness {
    /// Whether the watches have seen all that happened before `moment`. With no watch, as on a
    /// snapshot, they have.
    pub fn is_current_at(&self, moment: Instant) -> bool {
        all_reach(&self.current_at.borrow(), moment)
    }

    /// Waits until that holds, or until each silent watch is marked stale.
    pub async fn current_at(&self, moment: Instant) {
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
