//! The two handlers. They do HTTP and keep time; the verdict is the engine's.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::{HeaderValue, header};
use tokio::time::{Instant, timeout, timeout_at};

use super::limits::{Refusal, SMALL_BODY, has_too_many_values};
use super::wire::Review;
use super::{Server, record};
use crate::finding::{Code, Finding, Severity};
use crate::objects::meta::ObjectRef;
use crate::review::{self, Outcome};
use crate::rules::Context;

/// What the API server waits when it names no timeout.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a denial waits for proof that the watches are alive.
const PROOF_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Mutate,
    Validate,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }

    fn run(self, review: &Review, subject: &ObjectRef, context: Context) -> Outcome {
        match (review.request.to_review(subject), self) {
            (None, _) => Outcome::default(),
            (Some(request), Self::Mutate) => review::mutate(request, context),
            (Some(request), Self::Validate) => review::validate(request, context),
        }
    }
}

pub async fn mutate(State(server): State<Arc<Server>>, request: Request) -> Response {
    respond(&server, Phase::Mutate, request).await
}

pub async fn validate(State(server): State<Arc<Server>>, request: Request) -> Response {
    respond(&server, Phase::Validate, request).await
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
    let review = parse(&body)?;
    let subject = review.request.subject();
    let unreviewed = |code, why: &str| {
        let message = format!("{subject} was not reviewed, because {why}");
        Outcome::of(Finding::general(
            server.shared.policies().settings.cap,
            Severity::Warn,
            code,
            message,
        ))
    };

    // A small mutation takes microseconds, less than handing it to another thread would.
    let is_quick = phase == Phase::Mutate && body.len() <= SMALL_BODY;
    let outcome = match is_quick
        .then(|| server.shared.try_with_context(|context| phase.run(&review, &subject, context)))
        .flatten()
    {
        Some(outcome) => outcome,
        None if has_too_many_values(&body) => {
            unreviewed(Code::Unreadable, "it holds more than 100,000 values")
        }
        None => (timeout_at(deadline, confirmed(server, phase, &body)).await.ok().flatten())
            .unwrap_or_else(|| {
                unreviewed(
                    Code::OutOfTime,
                    "the review did not finish within the API server's timeout",
                )
            }),
    };
    record::record(server, phase, &review, &subject, &outcome, started.elapsed());
    Ok(review.answer(&outcome))
}

fn parse(body: &[u8]) -> Result<Review<'_>, Refusal> {
    Review::parse(str::from_utf8(body).map_err(|error| Refusal::Malformed(error.to_string()))?)
}

/// A denial that rests on the index stands only once the watches are proven alive.
async fn confirmed(server: &Server, phase: Phase, body: &Bytes) -> Option<Outcome> {
    let outcome = on_a_thread(server, phase, body.clone()).await?;
    let freshness = &server.shared.freshness;
    if !outcome.rests_on_index() || freshness.is_proven() {
        return Some(outcome);
    }
    match timeout(PROOF_TIMEOUT, freshness.proven()).await {
        Ok(()) => on_a_thread(server, phase, body.clone()).await,
        Err(_) => Some(outcome.doubted()),
    }
}

async fn on_a_thread(server: &Server, phase: Phase, body: Bytes) -> Option<Outcome> {
    let (turn, shared) = (server.budget.turn(&body).await?, server.shared.clone());
    let work = move || {
        let (_turn, review) = (turn, parse(&body).ok()?);
        Some(shared.with_context(|context| phase.run(&review, &review.request.subject(), context)))
    };
    tokio::task::spawn_blocking(work).await.ok()?
}

/// The API server says how long it will wait, as in `?timeout=10s`.
fn api_timeout(query: Option<&str>) -> Duration {
    let value =
        query.and_then(|query| query.split('&').find_map(|pair| pair.strip_prefix("timeout=")));
    let parsed = value.and_then(|value| match value.strip_suffix("ms") {
        Some(millis) => millis.parse().ok().map(Duration::from_millis),
        None => value.strip_suffix('s')?.parse().ok().map(Duration::from_secs),
    });
    parsed.unwrap_or(DEFAULT_TIMEOUT).min(Duration::from_secs(30))
}
