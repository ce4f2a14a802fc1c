//! What one request, and all of them together, may cost.

use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use http::StatusCode;
use http_body_util::BodyExt;
use hyper::body::Body as _;
use tokio::sync::{Semaphore, SemaphorePermit};

/// A review holds two objects, and the API server takes none above 3 MiB.
pub(super) const LARGEST_BODY: usize = 8 << 20;
const ALL_LARGE_BODIES: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(5);
/// A body up to this size is cheap whatever it holds.
const SMALL_BODY: usize = 32 << 10;
/// They have a budget of their own, so that large ones cannot crowd them out.
const ALL_SMALL_BODIES: usize = 32 << 20;
/// What a request takes before any of its body has come.
pub(super) const BARE_REQUEST: usize = 8 << 10;
/// Parsed, a JSON value takes some 40 times the bytes of its shortest spelling.
const MOST_VALUES: usize = 100_000;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A request that gets no review.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("the body is larger than 8 MiB")]
    TooLarge,
    #[error("the body did not arrive within 5 seconds")]
    TooSlow,
    #[error("too many requests are in flight")]
    Busy,
    #[error("not an AdmissionReview: {0}")]
    Malformed(#[source] Cause),
}

impl Refusal {
    pub fn malformed(cause: impl Into<Cause>) -> Self {
        Self::Malformed(cause.into())
    }

    pub fn reason(&self) -> &'static str {
        self.class().1
    }

    fn class(&self) -> (StatusCode, &'static str) {
        match self {
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "too-large"),
            Self::TooSlow => (StatusCode::REQUEST_TIMEOUT, "too-slow"),
            Self::Busy => (StatusCode::SERVICE_UNAVAILABLE, "busy"),
            Self::Malformed(_) => (StatusCode::BAD_REQUEST, "malformed"),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The rest of the body may be unread, so the client must not send another request after it.
        (
            self.class().0,
            [(http::header::CONNECTION, "close")],
            format!("{}\n", crate::objects::text::one_line(&self.to_string(), 1024)),
        )
            .into_response()
    }
}

pub struct BodyMemory {
    small_bytes: Semaphore,
    large_bytes: Semaphore,
}

/// What one request holds of the budget, until this is dropped.
pub struct Share<'a> {
    small: SemaphorePermit<'a>,
    large: SemaphorePermit<'a>,
}

fn take(pool: &Semaphore, bytes: usize) -> Result<SemaphorePermit<'_>, Refusal> {
    pool.try_acquire_many(bytes.try_into().unwrap_or(u32::MAX)).or(Err(Refusal::Busy))
}

impl BodyMemory {
    pub fn new() -> Self {
        Self {
            small_bytes: Semaphore::new(ALL_SMALL_BODIES),
            large_bytes: Semaphore::new(ALL_LARGE_BODIES),
        }
    }

    pub async fn read(&self, body: Body) -> Result<(Bytes, Share<'_>), Refusal> {
        if body.size_hint().lower() > LARGEST_BODY as u64 {
            return Err(Refusal::TooLarge);
        }
        let mut share = Share {
            small: take(&self.small_bytes, BARE_REQUEST)?,
            large: take(&self.large_bytes, 0)?,
        };
        let collecting = tokio::time::timeout(BODY_TIMEOUT, self.collect(body, &mut share));
        let bytes = collecting.await.map_err(|_| Refusal::TooSlow)??;
        Ok((bytes, share))
    }

    async fn collect<'a>(
        &'a self,
        mut body: Body,
        share: &mut Share<'a>,
    ) -> Result<Bytes, Refusal> {
        // A small body that gives its length is paid for at once. Under overload some requests are
        // then refused before they are read, where otherwise all would be half-way through.
        let declared = body.size_hint().exact().and_then(|length| usize::try_from(length).ok());
        let mut paid = declared.filter(|length| *length <= SMALL_BODY).unwrap_or(0);
        share.small.merge(take(&self.small_bytes, paid)?);

        let mut bytes = Vec::new();
        while let Some(frame) = body.frame().await {
            let Ok(chunk) = frame.map_err(Refusal::malformed)?.into_data() else {
                continue;
            };
            let length = bytes.len() + chunk.len();
            if length > LARGEST_BODY {
                return Err(Refusal::TooLarge);
            }
            if length > SMALL_BODY {
                share.large.merge(take(&self.large_bytes, length - paid)?);
            } else if length > paid {
                share.small.merge(take(&self.small_bytes, length - paid)?);
            }
            paid = paid.max(length);
            if bytes.is_empty() && body.is_end_stream() {
                return Ok(chunk);
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes.into())
    }
}

/// What a body would cost to review.
#[derive(Clone, Copy, PartialEq)]
pub enum Size {
    Small,
    Large,
    TooManyValues,
}

impl Size {
    pub fn of(body: &[u8]) -> Self {
        if body.len() <= SMALL_BODY {
            Self::Small
        } else if body.len() > MOST_VALUES && count_values(body) > MOST_VALUES {
            Self::TooManyValues
        } else {
            Self::Large
        }
    }
}

/// About how many values a JSON text holds, without parsing it.
fn count_values(json: &[u8]) -> usize {
    let mut values = 0;
    let mut in_string = false;
    let mut is_escaped = false;
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn small_requests_are_refused_once_together_they_are_large() {
        let budget = BodyMemory::new();
        let body = |length| Body::from(vec![b' '; length]);
        let mut held = Vec::new();
        while let Ok((_, share)) = budget.read(body(SMALL_BODY)).await {
            held.push(share);
        }
        assert_eq!(held.len(), ALL_SMALL_BODIES / (SMALL_BODY + BARE_REQUEST));
        held.pop();
        assert!(budget.read(body(SMALL_BODY)).await.is_ok());
    }
}
