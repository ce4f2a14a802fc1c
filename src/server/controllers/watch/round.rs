//! One watch request, and what it proves.
//!
//! A watch delivers in order, but never says that it has caught up. Two things in a request of
//! limited length do say so:
//!
//! - The API server sends a bookmark two seconds before the end, behind every earlier event.
//! - A server with a backlog ends the request right after an event. So an end that comes on time,
//!   and after a lull, shows that it had nothing left to send. A stall on the way can look like a
//!   lull, so where the server sends bookmarks, the round must have had its own too.
//!
//! The moments that follow from these are counted from when the request was sent, so no delay on
//! the way can make them later than they were.

use std::time::Duration;

use tokio::time::Instant;

/// The longest that keeps what is proven within the bound, if each ends with a lull.
const QUIET: Duration = Duration::from_secs(9);
/// The same, if each proves no more than its bookmark does.
const BUSY: Duration = Duration::from_secs(6);
/// The shortest that gets a bookmark.
pub(super) const AFTER_A_FAULT: Duration = Duration::from_secs(3);
/// For a watch that has nothing to prove.
pub(super) const UNTIMED: Duration = Duration::from_mins(1);

/// The server's timer for bookmarks has a grain of one second.
const EARLIEST_BOOKMARK: Duration = Duration::from_secs(3);
const LULL: Duration = Duration::from_millis(250);
/// An end that comes later may be an early one that was held up.
const LATEST_END: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(5);

pub(super) struct Round {
    sent_at: Instant,
    pub length: Duration,
    last_event_at: Option<Instant>,
    awaits_bookmark: bool,
}

impl Round {
    pub fn new(sent_at: Instant, length: Duration, awaits_bookmark: bool) -> Self {
        Self { sent_at, length, last_event_at: None, awaits_bookmark }
    }

    /// Watches that start together differ in their first round, so that they renew apart.
    pub fn first_length(watch_number: u64) -> Duration {
        Duration::from_secs(3 + watch_number % 6)
    }

    pub fn next_length(has_ended_in_a_lull: bool) -> Duration {
        if has_ended_in_a_lull { QUIET } else { BUSY }
    }

    /// A request that has not ended by then hangs.
    pub fn overdue_at(&self) -> Instant {
        self.due_at() + GRACE
    }

    /// No server means to end a watch so soon.
    pub fn is_abortive(&self, ended_at: Instant) -> bool {
        ended_at < self.sent_at + LULL
    }

    pub fn note_event(&mut self, now: Instant) {
        self.last_event_at = Some(now);
    }

    /// The moment before which everything has been seen, given a bookmark `now`. One that comes too
    /// soon was sent for another reason.
    pub fn note_bookmark(&mut self, now: Instant) -> Option<Instant> {
        let earliest = self.sent_at + self.length.saturating_sub(EARLIEST_BOOKMARK);
        self.awaits_bookmark &= now < earliest;
        (now >= earliest).then_some(earliest)
    }

    /// The same, given a clean end `now`.
    pub fn proven_by_end(&self, now: Instant) -> Option<Instant> {
        let is_on_time = (self.due_at()..self.due_at() + LATEST_END).contains(&now);
        let is_drained =
            self.last_event_at.is_none_or(|at| now >= at + LULL && !self.awaits_bookmark);
        (is_on_time && is_drained).then_some(self.due_at())
    }

    fn due_at(&self) -> Instant {
        self.sent_at + self.length
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::server::state::BOUND;

    #[test]
    fn an_end_proves_something_only_on_time_and_after_a_lull() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        for (behaviour, last_event, end, proven) in [
            ("a quiet kind", 0, 9010, Some(9000)),
            ("events, and then none", 8500, 9010, Some(9000)),
            ("a backlog", 9005, 9010, None),
            ("the server is shutting down", 0, 4000, None),
            ("the process was paused", 0, 30_000, None),
        ] {
            let mut round = Round::new(start, QUIET, false);
            round.note_event(at(last_event));
            assert_eq!(round.proven_by_end(at(end)), proven.map(at), "{behaviour}");
        }
    }

    #[test]
    fn a_stall_in_a_backlog_does_not_pass_for_a_lull() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let mut round = Round::new(start, QUIET, true);
        round.note_event(at(7));
        assert_eq!(round.proven_by_end(at(9)), None);
        round.note_bookmark(at(8));
        assert_eq!(round.proven_by_end(at(9)), Some(at(9)));
    }

    #[test]
    fn a_bookmark_proves_no_more_for_coming_late() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs(seconds);
        let proven = [1, 7, 60].map(|now| Round::new(start, QUIET, true).note_bookmark(at(now)));
        assert_eq!(proven, [None, Some(at(6)), Some(at(6))]);
    }

    #[test]
    fn each_round_brings_its_proof_before_the_last_one_expires() {
        assert!(QUIET < BOUND);
        assert!(EARLIEST_BOOKMARK + BUSY < BOUND);
    }
}
