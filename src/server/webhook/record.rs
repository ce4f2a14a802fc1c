//! What a review leaves behind: metrics, log lines and Events.

use std::time::Duration;

use super::phase::{Decided, Phase};
use super::server::Server;
use super::wire::Review;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::Mode;
use crate::objects::meta::ObjectRef;
use crate::server::controllers::events::Decision;

pub fn record(server: &Server, phase: Phase, review: &Review, decided: &Decided, took: Duration) {
    let outcome = &decided.outcome;
    let metrics = &server.metrics;
    let result = match (outcome.is_allowed(), outcome.patch.is_empty()) {
        (false, _) => "denied",
        (true, false) => "mutated",
        (true, true) => "allowed",
    };
    metrics.reviews.get_or_create(&[("webhook", phase.name()), ("result", result)]).inc();
    metrics.review_seconds.get_or_create(&[("webhook", phase.name())]).observe(took.as_secs_f64());

    let denials = outcome.findings.iter().filter(|finding| finding.severity == Severity::Deny);
    if let Some(mode) = denials.map(|finding| finding.mode).max().filter(|_| !review.is_dry_run) {
        metrics.count_denial(&review.subject.namespace, mode.name());
    }

    for finding in &outcome.findings {
        // A mutation that is made shows in the object. Everything else would otherwise leave no
        // trace.
        let is_routine = (finding.code.is_mutation() && finding.mode == Mode::Enforce)
            || finding.code == Code::FitNotJudged;
        log(review, finding, is_routine);
        if review.is_dry_run {
            continue;
        }
        metrics.count_finding(
            &finding.policy,
            finding.code.name(),
            finding.severity.name(),
            finding.mode.name(),
        );
        if !is_routine
            && let Some(events) = &server.events
            && let Some(decision) = for_event(review, decided, finding)
        {
            let _ = events.try_send(decision);
        }
    }
}

/// A controller shows a warning to nobody, so its own resource gets an Event.
fn for_event(review: &Review, decided: &Decided, finding: &Finding) -> Option<Decision> {
    let (object, uid, generate_name) = match &decided.owner {
        Some(owner) if finding.code.is_waiting() => {
            let namespace = &review.subject.namespace;
            let object = ObjectRef::new(&owner.api_version, &owner.kind, namespace, &owner.name);
            (object, Some(owner.uid.clone()), None)
        }
        _ if finding.is_decision() => {
            (review.subject.clone(), decided.uid.clone(), decided.generate_name.clone())
        }
        _ => return None,
    };
    Some(Decision { object, uid, generate_name, finding: finding.clone() })
}

fn log(review: &Review, finding: &Finding, is_routine: bool) {
    let action = match (finding.severity, finding.code.is_mutation(), finding.mode) {
        (Severity::Deny, _, Mode::Enforce) => "denied",
        (Severity::Deny, ..) => "would deny",
        (_, true, Mode::Enforce) => "mutated",
        (_, true, _) => "would mutate",
        (Severity::Warn, ..) if finding.accepted.is_some() => "accepted",
        (Severity::Warn, _, Mode::Audit) => "would warn",
        (Severity::Warn, ..) => "warned",
        (Severity::Info, ..) => "noted",
    };
    macro_rules! line {
        ($level:ident) => {
            tracing::$level!(
                kind = review.subject.kind,
                namespace = review.subject.namespace,
                name = review.subject.name,
                user = review.user,
                dry_run = review.is_dry_run,
                policy = finding.policy,
                mode = finding.mode.name(),
                code = finding.code.name(),
                detail = finding.message.to_string(),
                "{action}"
            )
        };
    }
    if is_routine { line!(debug) } else { line!(info) }
}
