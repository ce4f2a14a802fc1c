//! Proof that the watches are alive, asked for before a denial.
//!
//! A watch that hangs looks just like a quiet cluster. So a denial that rests on the index first
//! has every watch reconnect, which replays whatever it missed. The proof holds for a second, so a
//! burst of denials costs one.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

const HOLDS_FOR: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Freshness {
    /// For each watch that reviews trust, a moment up to which it has seen everything.
    current_at: watch::Sender<BTreeMap<String, Instant>>,
    asked_at: watch::Sender<Option<Instant>>,
}

impl Freshness {
    /// Whether the proof holds now. While denials keep coming it is renewed ahead of time.
    pub fn is_proven(&self) -> bool {
        let age = self.current_at.borrow().values().min().map_or(Duration::ZERO, Instant::elapsed);
        if age > HOLDS_FOR / 2 {
            self.asked_at.send_if_modified(|asked| {
                let is_due = asked.is_none_or(|asked| asked.elapsed() > HOLDS_FOR / 2);
                if is_due {
                    *asked = Some(Instant::now());
                }
                is_due
            });
        }
        age < HOLDS_FOR
    }

    /// Waits for the proof that [`Self::is_proven`] asked for, or for each silent watch to be
    /// marked stale.
    pub async fn proven(&self) {
        let started = Instant::now();
        let _ = self
            .current_at
            .subscribe()
            .wait_for(|all| all.values().all(|at| *at + HOLDS_FOR > started))
            .await;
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
