//! The webhooks, by their route.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::wire::Review;
use crate::engine::finding::Finding;
use crate::engine::review::{self, Outcome};
use crate::engine::rules::Context;
use crate::engine::rules::disruption::Cordon;
use crate::objects::deadline;
use crate::objects::{Json, Object};
use crate::server::state::{Attempt, Store};

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Mutate,
    Validate,
    /// Validates what no other rule is about.
    Resets,
}

#[derive(Default)]
pub struct Decided {
    pub outcome: Outcome,
    /// The object's uid, where the outcome may become an Event.
    pub uid: Option<String>,
    pub generate_name: Option<String>,
    /// The object's controller, where some of its pods will wait.
    pub owner: Option<OwnerReference>,
}

impl From<Outcome> for Decided {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, ..Self::default() }
    }
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mutate => "mutate",
            Self::Validate => "validate",
            Self::Resets => "resets",
        }
    }

    pub fn run_in(self, store: &Store, review: &Review, deadline: Instant) -> Attempt<Decided> {
        let Attempt { result, rest } =
            store.attempt(deadline, |context| self.begin(review, context));
        let result = result.and_then(|begun| deadline::until(deadline, || finish(begun)));
        Attempt { result, rest }
    }

    /// `None` if it takes longer than that, or would have to wait for a watch. Also after a panic,
    /// which a thread of its own contains.
    pub fn run_at_once(self, store: &Store, review: &Review, longest: Duration) -> Option<Decided> {
        let run = || store.try_with_context(|context| self.begin(review, context)).map(finish);
        catch_unwind(AssertUnwindSafe(|| deadline::until(Instant::now() + longest, run))).ok()??
    }

    /// The part that needs the index.
    fn begin(self, review: &Review, context: Context) -> (Decided, Option<Cordon>) {
        (self.run(review, context), self.cordon(review, context))
    }

    fn cordon(self, review: &Review, context: Context) -> Option<Cordon> {
        match self {
            Self::Mutate | Self::Resets => None,
            Self::Validate => review.with_request(|request| Cordon::requested(request, context))?,
        }
    }

    fn run(self, review: &Review, context: Context) -> Decided {
        let decided = review.with_request(|request| {
            let mut decided = Decided::from(match self {
                Self::Mutate => review::mutate(request, context),
                Self::Validate => review::validate(request, context),
                Self::Resets => review::resets_only(request, context),
            });
            if self == Self::Validate && !review.is_dry_run && decided.outcome.is_allowed() {
                let arrival = decided.outcome.arrival.take();
                context.cluster.arrivals.admitted(request.subject, arrival, Instant::now());
            }
            if decided.outcome.findings.iter().any(Finding::is_decision) {
                decided.uid = request.object.uid().map(Into::into);
                decided.generate_name = request.object.generate_name().map(Into::into);
            }
            if decided.outcome.findings.iter().any(|finding| finding.code.is_waiting()) {
                decided.owner = controller_of(request.object);
            }
            decided
        });
        decided.unwrap_or_default()
    }
}

/// The drain that follows a cordon is simulated once the index's lock has been given back.
fn finish((mut decided, cordon): (Decided, Option<Cordon>)) -> Decided {
    decided.outcome.findings.extend(cordon.and_then(|cordon| cordon.judge()));
    decided
}

/// Read whole, since a workload keeps only its owner's group, kind and name.
fn controller_of(object: &Object) -> Option<OwnerReference> {
    let owners = object.tree().ok()?.pointer("/metadata/ownerReferences")?;
    let owners: Vec<OwnerReference> = Json::Tree(owners).read().ok()?;
    owners.into_iter().find(|owner| owner.controller == Some(true))
}
