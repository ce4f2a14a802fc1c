//! How old the index can be.
//!
//! A watch that hangs or lags looks just like a quiet cluster. So each watch that a denial can rest
//! on keeps recording a moment up to which it has provably seen everything, and so does the
//! heartbeat, for the API server itself. The index is as old as the earliest of these. Nothing here
//! makes a request, and a source that dies or is paused simply grows old.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout_at};

/// No denial rests on an index that is older.
pub const BOUND: Duration = Duration::from_secs(10);
/// How long after the bound has passed a denial still waits for the sources that are late.
pub const PATIENCE: Duration = Duration::from_secs(3);
/// Time for the review that follows such a wait.
const MARGIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Freshness(watch::Sender<BTreeMap<String, Instant>>);

/// Until when what the index holds now is within the bound. With no watch, as on a snapshot, it
/// always is.
#[derive(Clone, Copy)]
pub struct Expiry(Option<Instant>);

impl Expiry {
    fn of(sources: &BTreeMap<String, Instant>) -> Self {
        Self(sources.values().min().map(|oldest| *oldest + BOUND))
    }

    pub fn is_after(self, moment: Instant) -> bool {
        self.0.is_none_or(|expiry| expiry > moment)
    }
}

impl Freshness {
    pub fn expiry(&self) -> Expiry {
        Expiry::of(&self.0.borrow())
    }

    /// The expiry, once late sources have reported or have been given up on.
    pub async fn renewed(&self) -> Expiry {
        if let Expiry(Some(expiry)) = self.expiry() {
            let mut sources = self.0.subscribe();
            let renewal = sources.wait_for(|all| Expiry::of(all).is_after(Instant::now() + MARGIN));
            let _ = timeout_at(expiry + PATIENCE, renewal).await;
        }
        self.expiry()
    }

    /// `source` has seen everything that happened before `moment`.
    pub fn record(&self, source: &str, moment: Instant) {
        self.0.send_modify(|all| {
            all.insert(source.into(), moment);
        });
    }

    /// For a source of which nothing is left in the index that a denial could rest on.
    pub fn withdraw(&self, source: &str) {
        self.0.send_if_modified(|all| all.remove(source).is_some());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(count: u64) -> Duration {
        Duration::from_secs(count)
    }

    #[tokio::test(start_paused = true)]
    async fn a_source_that_stops_reporting_makes_the_index_expire() {
        let (freshness, start) = (Freshness::default(), Instant::now());
        assert!(freshness.expiry().is_after(start + seconds(9999)), "a snapshot never does");
        freshness.record("dead", start);
        freshness.record("alive", start + seconds(9));
        assert_eq!(
            [9, 10].map(|at| freshness.expiry().is_after(start + seconds(at))),
            [true, false]
        );
        freshness.withdraw("dead");
        assert!(freshness.expiry().is_after(start + seconds(18)));
    }

    #[tokio::test(start_paused = true)]
    async fn a_late_source_is_waited_for_and_a_lost_one_is_not() {
        let (freshness, start) = (Freshness::default(), Instant::now());
        freshness.record("pods", start);
        tokio::time::sleep(seconds(11)).await;
        let report = async {
            tokio::time::sleep(seconds(1)).await;
            freshness.record("pods", start + seconds(9));
        };
        let (expiry, ()) = tokio::join!(freshness.renewed(), report);
        assert!(expiry.is_after(Instant::now()));

        tokio::time::sleep(seconds(48)).await;
        assert!(!freshness.renewed().await.is_after(Instant::now()));
        assert_eq!(start.elapsed().as_secs(), 60);
    }
}
