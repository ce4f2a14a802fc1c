//! Puts what spread and scrape want into a pod template, without ever causing a rollout that was
//! not asked for.
//!
//! Any change to a stored template restarts its pods. So the template is changed only when it is
//! created, or when the user is changing it anyway. To tell which is which, the template records in
//! annotations what Plimsoll added to it: its `Additions`. A template with those taken out is
//! *bare*.
//!
//! | The request | The template that is stored |
//! |---|---|
//! | A create or an edit that is a running revision again | That revision's, exactly |
//! | Any other create | The bare one, with what the policies want now |
//! | Any other update that changes the bare template | The same: its pods restart anyway |
//! | An update whose labels ask for other placement | The same: that is a request for a rollout |
//! | Any other update | The stored one, exactly, whatever policies or Services have changed since |
//!
//! A rollback to a revision that no longer runs is an edit like any other, so it gets the placement
//! that the policies want now. Its scrape annotations are not refreshed, though, nor are any while
//! the Services are not known.
//!
//! An installation that does not enforce adds nothing and takes nothing back. It still keeps what
//! was added before, so that the step back restarts no pod.
//!
//! `update` makes that choice, `running` recognises a revision, `wanted` asks the two rules what a
//! bare template should get, `patch` adds it, and `additions` takes it back out, unless `ownership`
//! finds that the user wrote it too. `restart` foretells the choice for an audit.

mod additions;
mod outage;
mod ownership;
mod patch;
mod pod_copy;
#[cfg(test)]
mod properties;
mod restart;
mod running;
#[cfg(test)]
mod tests;
mod update;
mod version;
mod wanted;

use serde_json::Value;

use self::additions::Additions;
pub use self::restart::{Restarted, restarted};
use self::version::Version;
use self::wanted::{EarlierCopy, Rules};
use super::{Context, Mutation, Operator, Request, scrape};
use crate::engine::finding::{Code, Finding};
use crate::engine::policy::{Mode, ScrapeSync};
use crate::objects::meta::FIELD_MANAGER;
use crate::objects::workload::{PodSetRef, TemplateEdits, Workload};
use crate::objects::{FieldError, Object};

/// What the policies of `least_mode` or a stricter one do to a workload. With `Enforce` that is the
/// real patch, and with `Audit` it is what enforcing every policy would do.
pub fn mutate(
    request: Request,
    workload: &Workload,
    least_mode: Mode,
    context: Context,
) -> Result<Mutation, FieldError> {
    let is_new = request.old.is_none();
    if workload.kind.is_pod() && is_new {
        return Ok(pod_copy::mutate(workload));
    }
    let Some(pod_set) = workload.editable_pod_set() else { return Ok(Mutation::default()) };
    let only_keeps = context.policies.settings.cap < least_mode;
    if is_left_alone(request, workload) || (only_keeps && is_new) {
        return Ok(Mutation::default());
    }
    let rules = Rules { least_mode, context };
    let pointer = workload.kind.template_pointer;

    let has_predecessor = is_new && running::has_predecessor(pod_set, context.cluster);
    let is_provisional = has_predecessor || (is_new && running::is_restored(workload));

    // Most creates are bare already, and are patched without parsing the whole object.
    if is_new
        && !has_predecessor
        && Additions::recorded_in(pod_set.template.annotations()).is_empty()
    {
        let (additions, findings) = rules.wanted(pod_set, EarlierCopy::None);
        let patch = patch::adding(&additions, pod_set, pointer);
        return Ok(Mutation { patch, findings, is_provisional });
    }

    let sent = Version::new(pod_set, request.object.tree()?);
    let old_object = request.old.map(Object::tree).transpose()?;
    let old_pod_set = request.old_workload()?.and_then(|old| old.pod_sets().next());
    let stored = old_pod_set.zip(old_object).map(|(pod_set, object)| Version::new(pod_set, object));
    // Scrape sync patches templates itself, where a policy asks for that, and must not be undone.
    if let Some(stored) = &stored
        && is_by_scrape_sync(request, pod_set, context)
        && sent.differs_in_copy_alone(stored)?
    {
        return Ok(Mutation::default());
    }

    let (template, findings) =
        update::template_to_store(&sent, stored.as_ref(), request.field_manager, rules)?;
    let mut mutation = Mutation { is_provisional, ..Mutation::default() };
    if !only_keeps || keeps_additions(&template, &findings)? {
        mutation.patch = patch::between(sent.template, &template, pointer);
    }
    // The findings explain the patch, so without one there is nothing to say.
    if !mutation.patch.is_empty() {
        mutation.findings = findings;
    }
    if let Some(stored) = &stored {
        mutation.patch.extend(outage::permit(&sent, stored, &template)?);
    }
    Ok(mutation)
}

fn keeps_additions(template: &Value, findings: &[Finding]) -> Result<bool, FieldError> {
    let is_kept = findings.iter().any(|finding| finding.code == Code::TemplateKept);
    Ok(is_kept && !Additions::in_template(template)?.is_empty())
}

fn is_left_alone(request: Request, workload: &Workload) -> bool {
    let is_immutable =
        workload.kind.template_edits == TemplateEdits::OnCreate && request.old.is_some();
    let would_loop =
        Operator::writing(workload, request.user).is_some_and(|operator| operator.loops);
    is_immutable || would_loop || workload.meta.deletion_timestamp.is_some()
}

/// Any client can name our field manager, so that counts only where our user is not known. Even
/// then it gains nothing: the sync would put right whatever it changed.
fn is_by_scrape_sync(request: Request, pod_set: PodSetRef, context: Context) -> bool {
    let is_ours = match &context.policies.settings.own_user {
        Some(own) => own == request.user,
        None => request.field_manager == FIELD_MANAGER,
    };
    is_ours
        && scrape::policy(pod_set, context)
            .is_some_and(|policy| policy.spec.sync == ScrapeSync::Templates)
}
