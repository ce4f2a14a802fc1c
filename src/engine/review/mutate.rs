//! The mutating webhook: a patch from the policies that enforce, and findings from those that
//! would.

use super::outcome::Outcome;
use crate::engine::finding::{Code, Finding};
use crate::engine::policy::Mode;
use crate::engine::rules::installer::resets;
use crate::engine::rules::{Context, Mutation, Request, accept, installer, template};
use crate::objects::FieldError;

pub fn mutate(request: Request, context: Context) -> Outcome {
    // Only in this phase does a Scale say who owns the replicas.
    let mut outcome = if request.is_scale {
        Outcome::default().and(resets::of_scale(request, context))
    } else {
        try_mutate(request, context)
            .unwrap_or_else(|error| Outcome::unreadable(request.subject, &error, context.policies))
    };
    accept::in_request(&mut outcome.findings, request, context);
    outcome
}

fn try_mutate(request: Request, context: Context) -> Result<Outcome, FieldError> {
    let Mutation { patch, mut findings, is_provisional } =
        mutation(request, Mode::Enforce, context)?;
    let if_enforced = mutation_if_all_enforced(request, context)?;
    let mut withheld = if_enforced.findings;
    // A template is kept in every mode.
    let is_kept = |finding: &Finding| finding.code == Code::TemplateKept;
    let was_kept = findings.iter().any(is_kept);
    withheld.retain(|finding| finding.mode != Mode::Enforce && !(was_kept && is_kept(finding)));
    findings.extend(withheld);
    Ok(Outcome { patch, findings, is_provisional, ..Outcome::default() })
}

/// What all policies together would do if each were enforced. Empty if they all are.
pub(super) fn mutation_if_all_enforced(
    request: Request,
    context: Context,
) -> Result<Mutation, FieldError> {
    if request.is_scale || context.policies.mutating_modes().all(|mode| mode == Mode::Enforce) {
        return Ok(Mutation::default());
    }
    mutation(request, Mode::Audit, context)
}

/// By the policies of `least_mode` or a stricter one.
fn mutation(request: Request, least_mode: Mode, context: Context) -> Result<Mutation, FieldError> {
    match request.workload()? {
        Some(workload) => template::mutate(request, workload, least_mode, context),
        None => installer::mutate(request, least_mode, context),
    }
}
