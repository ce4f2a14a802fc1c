//! The two webhooks.

use super::wire::Review;
use crate::finding::Finding;
use crate::review::{self, Outcome};
use crate::rules::Context;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Mutate,
    Validate,
}

#[derive(Default)]
pub struct Decided {
    pub outcome: Outcome,
    /// The object's uid, where the outcome may become an Event.
    pub uid: Option<String>,
}

impl From<Outcome> for Decided {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, uid: None }
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
        }
    }

    pub fn run(self, review: &Review, context: Context) -> Decided {
        let decided = review.with_request(|request| {
            let mut decided = Decided::from(match self {
                Self::Mutate => review::mutate(request, context),
                Self::Validate => review::validate(request, context),
            });
            if decided.outcome.findings.iter().any(Finding::is_decision) {
                decided.uid = request.object.uid().map(Into::into);
            }
            decided
        });
        decided.unwrap_or_default()
    }
}
