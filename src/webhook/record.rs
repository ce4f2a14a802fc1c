//! What a review leaves behind: metrics, log lines and Events.

use std::time::Duration;

use super::Server;
use super::admission::Phase;
use super::wire::Review;
use crate::controllers::events::Decision;
use crate::finding::{Code, Finding, Severity};
use crate::objects::meta::{Meta, ObjectRef};
use crate::objects::read;
use crate::policy::Mode;
use crate::review::Outcome;

pub fn record(
    server: &Server,
    phase: Phase,
    review: &Review,
    subject: &ObjectRef,
    outcome: &Outcome,
    took: Duration,
) {
    let metrics = &server.shared.metrics;
    let result = match (outcome.is_allowed(), outcome.patch.is_empty()) {
        (false, _) => "denied",
        (true, false) => "mutated",
        (true, true) => "allowed",
    };
    metrics.reviews.get_or_create(&[("webhook", phase.name()), ("result", result)]).inc();
    metrics.review_seconds.get_or_create(&[("webhook", phase.name())]).observe(took.as_secs_f64());

    let is_dry_run = review.request.dry_run == Some(true);
    for finding in &outcome.findings {
        // A mutation that is made shows in the object. Everything else would otherwise leave no trace.
        let is_routine = (finding.code.is_mutation() && finding.mode == Mode::Enforce)
            || finding.code == Code::FitNotJudged;
        log(review, subject, finding, is_routine);
        if is_dry_run {
            continue;
        }
        metrics.count_finding(
            &finding.policy,
            finding.code.name(),
            finding.severity.name(),
            finding.mode.name(),
        );
        if let Some(events) =
            server.events.as_ref().filter(|_| finding.is_decision() && !is_routine)
            && let Ok(slot) = events.try_reserve()
        {
            slot.send(Decision {
                object: subject.clone(),
                uid: uid(review),
                finding: finding.clone(),
            });
        }
    }
}

fn log(review: &Review, subject: &ObjectRef, finding: &Finding, is_routine: bool) {
    let action = match (finding.severity, finding.code.is_mutation(), finding.mode) {
        (Severity::Deny, _, Mode::Enforce) => "denied",
        (Severity::Deny, ..) => "would deny",
        (_, true, Mode::Enforce) => "mutated",
        (_, true, _) => "would mutate",
        (Severity::Warn, _, Mode::Audit) => "would warn",
        (Severity::Warn, ..) => "warned",
        (Severity::Info, ..) => "noted",
    };
    macro_rules! line {
        ($level:ident) => {
            tracing::$level!(
                kind = subject.kind,
                namespace = subject.namespace,
                name = subject.name,
                user = &*review.request.user_info.username,
                dry_run = review.request.dry_run == Some(true),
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

fn uid(review: &Review) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Object {
        metadata: Meta,
    }
    read::<Object>(review.request.object?).ok()?.metadata.uid.map(Into::into)
}
