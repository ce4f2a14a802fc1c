//! The handlers. They do HTTP and keep time; the verdict is the engine's.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use http::{HeaderValue, header};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::limits::{Refusal, Size};
use super::phase::{Decided, Phase};
use super::record::record;
use super::server::Server;
use super::turns::{Ticket, Turn};
use super::wire::Review;
use crate::engine::finding::Code;
use crate::engine::review::Outcome;
use crate::model::cluster::kinds;
use crate::server::controllers::hand_edits::Admitted;
use crate::server::state::{Attempt, Store};

/// What the API server waits when it names no timeout.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(30);
/// A restore creates pods and ReplicaSets, of which no webhook hears, just before their workload.
const PAUSE_IN_A_RESTORE: Duration = Duration::from_millis(50);
/// A connection's thread serves others too, so a review that takes longer moves to another.
const LONGEST_INLINE: Duration = Duration::from_millis(2);
/// A thread with more connections and streams than this hands every review on, so that the
/// reviews of one tenant cannot keep the others' from being read.
const MOST_TASKS_BESIDE_INLINE: usize = 32;

pub async fn mutate(State(server): State<Arc<Server>>, request: Request) -> Response {
    respond(&server, Phase::Mutate, request).await
}

pub async fn validate(State(server): State<Arc<Server>>, request: Request) -> Response {
    respond(&server, Phase::Validate, request).await
}

pub async fn resets(State(server): State<Arc<Server>>, request: Request) -> Response {
    respond(&server, Phase::Resets, request).await
}

async fn respond(server: &Server, phase: Phase, request: Request) -> Response {
    match answer(server, phase, request).await {
        Ok(body) => ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body)
            .into_response(),
        Err(refusal) => {
            server.count_refusal(refusal.reason());
            refusal.into_response()
        }
    }
}

async fn answer(server: &Server, phase: Phase, request: Request) -> Result<Vec<u8>, Refusal> {
    let started = Instant::now();
    // A fifth of the API server's patience is left for the way back.
    let deadline = started + api_timeout(request.uri().query()) * 4 / 5;
    let (body, _share) = server.budget.read(request.into_body()).await?;
    let (size, bytes) = (Size::of(&body), body.len());
    let review = Arc::new(Review::parse(&body, &server.store.policies())?);
    drop(body);

    let mut decided = if let Some(decided) = inline(server, phase, &review, size) {
        decided
    } else {
        let ticket = server.turns.ticket(&review.subject.namespace, &review.user, size, bytes)?;
        let job = Job { store: &server.store, phase, review: &review, ticket, size, deadline };
        // This future is large. Unboxed it would be part of every request's, which is moved often.
        Box::pin(job.decide()).await
    };
    if phase == Phase::Validate && decided.outcome.is_allowed() {
        expect_update(&server.store, &review);
    }
    if let (Some(sighting), Some(queue)) = (decided.outcome.sighting.take(), &server.sightings)
        && decided.outcome.is_allowed()
        && !review.is_dry_run
    {
        let write = Admitted {
            object: review.subject.clone(),
            replaces: review.version_to_replace(),
            sighting: *sighting,
        };
        let _ = queue.try_send(write);
    }
    record(server, phase, &review, &decided, started.elapsed());
    Ok(review.answer(&decided.outcome))
}

/// Later denials wait for an admitted update, if a watch is going to deliver it.
fn expect_update(store: &Store, review: &Review) {
    let Some(old_version) = review.version_to_replace() else { return };
    let subject = &review.subject;
    let is_watched = kinds::of(subject).is_some_and(|kind| kind.is_decisive)
        || store.policies().watched_objects().any(|object| object.covers(subject))
        || store.policies().describe(subject);
    if is_watched {
        store.in_flight.admitted(subject, &old_version);
    }
}

/// A small mutation takes microseconds, less than handing it to another thread would.
fn inline(server: &Server, phase: Phase, review: &Review, size: Size) -> Option<Decided> {
    if phase != Phase::Mutate || size != Size::Small {
        return None;
    }
    let decided = phase.run_at_once(&server.store, review, LONGEST_INLINE)?;
    (!decided.outcome.rests_on_index()).then_some(decided)
}

/// A review that needs a turn.
struct Job<'a> {
    store: &'a Arc<Store>,
    phase: Phase,
    review: &'a Arc<Review>,
    ticket: Ticket<'a>,
    size: Size,
    deadline: Instant,
}

impl Job<'_> {
    async fn decide(self) -> Decided {
        let (code, why) = if self.size == Size::TooManyValues {
            (Code::Unreadable, "it holds more than 100,000 values")
        } else if let Ok(Some(decided)) = timeout_at(self.deadline, self.confirmed()).await {
            return decided;
        } else {
            (Code::OutOfTime, "the review did not finish within the API server's timeout")
        };
        Outcome::unreviewed(&self.review.subject, code, why, &self.store.policies()).into()
    }

    /// An outcome that rests on the index stands only if that is within the bound, and holds the
    /// changes that came just before the request.
    async fn confirmed(&self) -> Option<Decided> {
        let Store { freshness, in_flight, .. } = &**self.store;
        let arrived = Instant::now();
        // These are asked first, since what the watches deliver during the review comes too late for it.
        let expiry = freshness.expiry();
        let lacks_updates = in_flight.has_updates_before(arrived);

        let decided = self.in_its_turn().await?;
        if !decided.outcome.rests_on_index() {
            return Some(decided);
        }
        let pause = if decided.outcome.is_provisional {
            Some(PAUSE_IN_A_RESTORE)
        } else {
            in_flight.take_pause(arrived)
        };
        if pause.is_none() && !lacks_updates && expiry.is_after(Instant::now()) {
            return Some(decided);
        }

        sleep_until(arrived + pause.unwrap_or_default()).await;
        in_flight.await_updates_before(arrived).await;
        let expiry = freshness.renewed().await;
        let decided = self.in_its_turn().await?;
        if decided.outcome.rests_on_index() && !expiry.is_after(Instant::now()) {
            return Some(Decided { outcome: decided.outcome.doubted(), ..decided });
        }
        Some(decided)
    }

    /// A review that gave way to a watch starts again, for as long as there is time.
    async fn in_its_turn(&self) -> Option<Decided> {
        while Instant::now() < self.deadline {
            let turn = self.ticket.turn().await?;
            if self.size == Size::Small
                && Handle::current().metrics().num_alive_tasks() <= MOST_TASKS_BESIDE_INLINE
                && let Some(decided) =
                    self.phase.run_at_once(self.store, self.review, LONGEST_INLINE)
            {
                return Some(decided);
            }
            let (store, review) = (self.store.clone(), self.review.clone());
            let (phase, deadline) = (self.phase, self.deadline.into_std());
            let work = tokio::task::spawn_blocking(move || {
                let attempt = phase.run_in(&store, &review, deadline);
                give_back(turn, attempt.rest);
                attempt
            });
            match work.await.ok()? {
                Attempt { result: Some(decided), .. } => return Some(decided),
                Attempt { result: None, rest } => sleep(rest).await,
            }
        }
        None
    }
}

/// The thread is free at once. The namespace and the user get their place back after their `rest`.
fn give_back(Turn { thread, of_tenant }: Turn, rest: Duration) {
    drop(thread);
    if !rest.is_zero() {
        tokio::spawn(async move {
            sleep(rest).await;
            drop(of_tenant);
        });
    }
}

/// The API server says how long it will wait, as in `?timeout=10s`.
fn api_timeout(query: Option<&str>) -> Duration {
    let mut pairs = query.unwrap_or_default().split('&');
    let given = pairs.find_map(|pair| pair.strip_prefix("timeout=")).and_then(parse_duration);
    given.unwrap_or(DEFAULT_TIMEOUT).min(LONGEST_TIMEOUT)
}

fn parse_duration(text: &str) -> Option<Duration> {
    match text.strip_suffix("ms") {
        Some(millis) => millis.parse().ok().map(Duration::from_millis),
        None => text.strip_suffix('s')?.parse().ok().map(Duration::from_secs),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_api_servers_timeout_is_read_from_the_query() {
        for (query, millis) in [
            (Some("timeout=3s"), 3000),
            (Some("a=b&timeout=250ms"), 250),
            (Some("timeout=99999s"), 30_000),
            (Some("timeout=soon"), 10_000),
            (None, 10_000),
        ] {
            assert_eq!(api_timeout(query).as_millis(), millis, "{query:?}");
        }
    }
}
