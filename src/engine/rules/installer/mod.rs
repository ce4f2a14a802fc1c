//! Installer: denies an edit to an installer's config that would reset what the editor did not mean
//! to touch.
//!
//! A policy names a *config*, the *components* that the installer runs from it, and the *targets*
//! that each run overwrites. An update of the config is an `Edit`, in which `state`, `reset`,
//! `stale`, `shape` and `guarded` each look for a `Problem`. An update of a target gets a warning if the next
//! run would undo it.
//!
//! [`resets`] needs no policy: it tells of hand edits under any installer, by who wrote each field.
//!
//! Everything about a particular installer comes from its policy. Values reach a message only
//! if `secrets` allows it.

mod command;
mod config;
mod edit;
mod guarded;
mod hide;
mod moves;
mod problem;
mod reset;
pub mod resets;
mod secrets;
mod shape;
mod stale;
mod state;
mod update;
mod wording;

use self::edit::Edit;
pub use self::hide::hide_values;
use self::problem::{Problem, override_token};
use self::reset::{Prediction, Reset};
use self::update::{Policy, Update};
use self::wording::Reader;
use super::request::{Context, Mutation, Request};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::Mode;
use crate::objects::FieldError;
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef};

/// Puts lost state back, for the first policy of `least_mode` or a stricter one that asks for it.
pub fn mutate(
    request: Request,
    least_mode: Mode,
    context: Context,
) -> Result<Mutation, FieldError> {
    let Some(update) = Update::read(request, context)? else { return Ok(Mutation::default()) };
    for (policy, edit) in update.edits(context) {
        if policy.mode < least_mode || !policy.spec.restores_state() || !state::is_lost(&edit) {
            continue;
        }
        let rerun = state::rerun_on_purpose(&edit);
        let message = wording::restored(request.subject, &rerun);
        return Ok(Mutation {
            patch: json_patch::diff(update.new, &state::restored(&edit, &rerun)).0,
            findings: vec![Finding::new(
                policy,
                Severity::Info,
                Code::InstallerStateRestored,
                message,
            )],
            is_provisional: false,
        });
    }
    Ok(Mutation::default())
}

pub fn validate(request: Request, context: Context) -> Result<Vec<Finding>, FieldError> {
    let Some(update) = Update::read(request, context)? else { return Ok(Vec::new()) };
    let mut findings = Vec::new();
    for (policy, edit) in update.edits(context) {
        findings.extend(judge(&update, policy, &edit, context));
    }
    for policy in &context.policies.installer {
        if !update.is_by(&policy.spec.exempt) {
            let undone = reset::of_hand_edit(&policy.spec, &update, context.cluster);
            findings.extend(undone.iter().map(|reset| hand_edit(policy, reset)));
        }
    }
    Ok(findings)
}

/// Hand-tuned values that a run of the installer would reset, by the object that holds them.
pub fn audit(context: Context) -> Vec<(ObjectRef, Finding)> {
    let mut found = Vec::new();
    for policy in &context.policies.installer {
        for reset in reset::of_next_run(&policy.spec, context.cluster) {
            found.push((reset.target.clone(), hand_edit(policy, &reset)));
        }
    }
    found
}

fn judge(update: &Update, policy: &Policy, edit: &Edit, context: Context) -> Vec<Finding> {
    let subject = update.request.subject;
    let Prediction { resets, skipped } = reset::of_edit(edit, context.cluster);
    let (unavoidable, avoidable): (Vec<_>, Vec<_>) =
        resets.into_iter().partition(|reset| reset.is_unavoidable(edit));

    let (removals, losses): (Vec<_>, Vec<_>) =
        guarded::losses(edit).into_iter().partition(|loss| loss.is_deliberate);

    let mut problems = problems(update, edit, avoidable, context);
    problems.extend(losses.into_iter().map(Problem::LostItems));
    let token = override_token(&problems, edit);
    let mut findings = Vec::new();
    if !problems.is_empty() && edit::is_overridden(&edit.new.object, &token) {
        let message = wording::overridden(subject, &problems);
        findings.push(Finding::new(policy, Severity::Info, Code::InstallerOverridden, message));
    } else {
        for problem in &problems {
            let [message, for_sender] = [Reader::Anyone, Reader::Sender]
                .map(|reader| wording::denial(subject, edit, problem, &token, reader));
            let finding = Finding::new(policy, Severity::Deny, problem.code(), message);
            findings.push(Finding { for_sender: Some(Box::new(for_sender)), ..finding });
        }
    }

    for reset in unavoidable.iter().filter(|reset| reset.is_tuned) {
        let part = format!("{} {}", reset.target, reset.path);
        findings.push(Finding {
            part,
            ..warning(policy, Code::InstallerReset, wording::unavoidable(reset))
        });
    }
    for loss in &removals {
        findings.push(warning(
            policy,
            Code::InstallerProtected,
            wording::removed(subject, edit, loss),
        ));
    }
    for (path, line) in &edit.new.unreadable {
        findings.push(warning(
            policy,
            Code::InstallerSkipped,
            wording::unreadable_yaml(subject, path, *line),
        ));
    }
    for (target, reason) in &skipped {
        findings.push(warning(policy, Code::InstallerSkipped, wording::skipped(target, reason)));
    }
    findings
}

fn problems<'a>(
    update: &Update,
    edit: &Edit<'a>,
    mut resets: Vec<Reset<'a>>,
    context: Context,
) -> Vec<Problem<'a>> {
    let mut problems = Vec::new();
    if state::is_lost(edit) {
        problems.push(Problem::LostState {
            rerun: state::reopened(edit).collect(),
            resets,
            intended: command::intended(edit, context.cluster),
        });
    } else {
        resets.retain(|reset| reset.is_tuned);
        if !resets.is_empty() {
            problems.push(Problem::Resets(resets));
        }
    }
    let undoes_on_purpose = match &edit.policy.git_ops {
        Some(actors) => update.is_by(actors),
        None => context.policies.installers.has_user(update.request.user),
    };
    if update.request.field_manager == CLIENT_SIDE_APPLY && !undoes_on_purpose {
        problems.extend(stale::undone(edit));
    }
    problems.extend(shape::problems(edit));
    problems
}

fn hand_edit(policy: &Policy, reset: &Reset) -> Finding {
    let message = wording::hand_edit(&policy.spec, reset);
    Finding { part: reset.path.to_string(), ..warning(policy, Code::InstallerHandEdit, message) }
}

fn warning(policy: &Policy, code: Code, message: String) -> Finding {
    Finding::new(policy, Severity::Warn, code, message)
}
