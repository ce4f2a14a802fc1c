//! The validating webhook.
//!
//! A policy in audit or warn mode patches nothing. To show what enforcing it would lead to, the
//! object is judged as if its patch had been applied.

use super::mutate::mutation_if_all_enforced;
use super::outcome::Outcome;
use super::workload_change::WorkloadChange;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::{Mode, Policy, is_policy};
use crate::engine::rules::installer::resets;
use crate::engine::rules::{Context, Request, accept, disruption, fit, installer, scrape, spread};
use crate::model::cluster::view::View;
use crate::objects::FieldError;

pub fn validate(request: Request, context: Context) -> Outcome {
    if is_policy(request.subject) {
        return validate_policy(request);
    }
    let mut outcome = try_validate(request, context)
        .unwrap_or_else(|error| Outcome::unreadable(request.subject, &error, context.policies))
        .and(resets::of_write(request, context));
    accept::in_request(&mut outcome.findings, request, context);
    if !request.is_scale {
        let tags = request.tags(context);
        outcome.findings.extend(accept::bad_annotation(request.subject, &tags, context));
    }
    outcome
}

/// The webhook for what only resets concern, which includes `kube-system`. The update of an object
/// that a policy names comes to the validating webhook anyway.
pub fn resets_only(request: Request, context: Context) -> Outcome {
    let mut policies = context.policies.installer.iter();
    if request.old.is_some() && policies.any(|policy| policy.spec.names(request.subject)) {
        return Outcome::default();
    }
    let mut outcome = Outcome::default().and(resets::of_write(request, context));
    accept::in_request(&mut outcome.findings, request, context);
    outcome
}

fn try_validate(request: Request, context: Context) -> Result<Outcome, FieldError> {
    let withheld = mutation_if_all_enforced(request, context)?;
    let modes = withheld.findings.iter().map(|finding| finding.mode);
    let Some(withheld_mode) = modes.filter(|mode| *mode != Mode::Enforce).max() else {
        return judge(request, context);
    };
    let patched = request.object.patched(&withheld.patch)?;
    let if_enforced = judge(Request { object: &patched, ..request }, context)?;
    if context.policies.settings.cap < Mode::Enforce {
        return Ok(if_enforced);
    }
    Ok(with_real_denials_only(if_enforced, judge(request, context)?, withheld_mode))
}

/// A policy that enforces may deny only what will really be stored. A denial that needs the
/// withheld patch gets the mode of the policy that withheld it.
fn with_real_denials_only(mut if_enforced: Outcome, real: Outcome, withheld_mode: Mode) -> Outcome {
    let denials: Vec<_> = real.findings.into_iter().filter(Finding::denies).collect();
    if_enforced.findings.retain(|finding| denials.iter().all(|denial| denial.code != finding.code));
    for finding in if_enforced.findings.iter_mut().filter(|finding| finding.denies()) {
        finding.mode = withheld_mode;
    }
    if !denials.is_empty() {
        if_enforced.fit = real.fit;
    }
    if_enforced.findings.extend(denials);
    if_enforced
}

fn judge(request: Request, context: Context) -> Result<Outcome, FieldError> {
    let mut findings = installer::validate(request, context)?;
    findings.extend(disruption::validate(request, context)?);
    findings.extend(fit::judge_limits(request, context)?);
    findings.extend(scrape::validate(request, context)?);
    let view = View::of(context.cluster);
    let Some(change) = WorkloadChange::read(request, context.policies, &view)? else {
        return Ok(Outcome { findings, ..Outcome::default() });
    };
    let workload = change.workload();

    // Advice is given when what it is about changes, and not again with every update. For a custom
    // resource it is given to the workloads that its operator makes.
    for pod_set in workload.pod_sets().filter(|pod_set| pod_set.mapped.is_none()) {
        if change.touches_template_or_labels() && !workload.is_derived() {
            findings.extend(spread::advise(pod_set, context));
        }
        if change.touches_template_or_labels() || change.touches_annotations() {
            findings.extend(scrape::advise(pod_set, context));
        }
    }
    let judgement = fit::judge(workload, change.for_fit(), request.user, context.policies, &view);
    findings.extend(judgement.findings);
    if findings.iter().all(|finding| finding.severity != Severity::Deny) {
        findings.extend(disruption::advise(workload, change.for_fit(), context));
    }
    Ok(Outcome { findings, fit: judgement.fit, arrival: judgement.arrival, ..Outcome::default() })
}

/// A policy is our own API, so a bad one is refused in every mode. One that is already stored can
/// still be labelled or deleted.
fn validate_policy(request: Request) -> Outcome {
    let object = request.object.tree().unwrap_or_default();
    let old = request.old.and_then(|old| old.tree().ok());
    if old.is_some_and(|old| old["spec"] == object["spec"]) {
        return Outcome::default();
    }
    let Err(error) = Policy::read(object) else { return Outcome::default() };
    let message = format!("{}: {error}", request.subject);
    Outcome::of(Finding::general(Mode::Enforce, Severity::Deny, Code::PolicyInvalid, message))
}
