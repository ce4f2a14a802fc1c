//! Chooses between keeping the stored template and rebuilding it.
//!
//! What a client sends may hold all of our additions (`kubectl edit`, `kubectl apply`), none of
//! them (`kubectl replace`), or those of an earlier revision (`kubectl rollout undo`). None of that
//! may count as an edit.

use serde_json::Value;

use super::additions::{Additions, without_empty_holders};
use super::ownership::Ownership;
use super::patch;
use super::wanted::Rules;
use crate::finding::{Code, Finding};
use crate::objects::workload::{PodSet, PodSetRef};
use crate::objects::{FieldError, Json};
use crate::rules::scrape::{self, Copied};
use crate::rules::spread;

/// The workload as it is sent, or as it is stored.
pub(super) struct Version<'a> {
    pod_set: PodSetRef<'a>,
    object: &'a Value,
    pub template: &'a Value,
    recorded: Additions,
}

impl<'a> Version<'a> {
    pub fn new(pod_set: PodSetRef<'a>, object: &'a Value) -> Self {
        let template = object.pointer(pod_set.workload.kind.template_pointer).unwrap_or_default();
        Self { pod_set, object, template, recorded: Additions::recorded_in(&pod_set.template) }
    }
}

type WithFindings = (Value, Vec<Finding>);

/// `stored` is `None` for a create whose template holds additions already, as an exported one does.
pub(super) fn template_to_store(
    sent: &Version,
    stored: Option<&Version>,
    field_manager: &str,
    rules: Rules,
) -> Result<WithFindings, FieldError> {
    let Some(stored) = stored else { return rebuilt(sent, None, field_manager, rules) };
    if is_edited(sent, stored) {
        return rebuilt(sent, Some(stored), field_manager, rules);
    }
    if picks_other_policies(sent.pod_set, stored.pod_set, rules) {
        // That is worth a rollout only if the placement really changes, and not for scrape alone.
        let (template, findings) = rebuilt(sent, Some(stored), field_manager, rules)?;
        if without_our_annotations(&template)? != without_our_annotations(stored.template)? {
            return Ok((template, findings));
        }
    }
    Ok(kept(sent, stored, rules))
}

/// Whether the two differ in anything that the user wrote.
fn is_edited(sent: &Version, stored: &Version) -> bool {
    let selector = sent.pod_set.selector.as_ref();
    let stored_bare = stored.recorded.removed_from(stored.template.clone(), selector);
    // A client can drop the record and keep what it describes, so the stored record is used too.
    let sent_bare = sent.recorded.removed_from(sent.template.clone(), selector);
    let sent_bare = stored.recorded.removed_from(sent_bare, selector);
    without_empty_holders(sent_bare) != without_empty_holders(stored_bare)
}

/// Whether the workload's own labels have changed in a way that spread cares about. Both versions
/// are held against today's policies, so a change of policy alone does not count.
fn picks_other_policies(sent: PodSetRef, stored: PodSetRef, rules: Rules) -> bool {
    if sent.meta().labels.get(spread::LABEL) != stored.meta().labels.get(spread::LABEL) {
        return true;
    }
    let now = rules.spread_policies(sent).into_iter().map(|policy| &policy.name);
    let before = rules.spread_policies(stored).into_iter().map(|policy| &policy.name);
    now.ne(before)
}

/// The template with injected terms and constraints still in it, but no record and no copy.
fn without_our_annotations(template: &Value) -> Result<Value, FieldError> {
    let recorded = Additions::recorded_in(&Json::Tree(template).read()?);
    let mut template = template.clone();
    recorded.remove_annotations(&mut template);
    Ok(without_empty_holders(template))
}

fn kept(sent: &Version, stored: &Version, rules: Rules) -> WithFindings {
    // With nothing of ours on either side, even a difference in empty mappings is the user's own.
    if sent.recorded.is_empty() && stored.recorded.is_empty() {
        return (sent.template.clone(), Vec::new());
    }
    let message =
        format!("{}: keep the stored pod template, so that no pod restarts", sent.pod_set);
    (stored.template.clone(), vec![rules.note(Code::TemplateKept, message)])
}

/// Takes our additions out of the sent template, and puts in what the policies want now.
///
/// Only the sent record says what is ours. A client that edits the template, drops the record and
/// keeps what it described has made those parts its own.
fn rebuilt(
    sent: &Version,
    stored: Option<&Version>,
    field_manager: &str,
    rules: Rules,
) -> Result<WithFindings, FieldError> {
    let ownership = Ownership { pod_set: sent.pod_set, object: sent.object, field_manager };
    let had = ownership.still_ours(&sent.recorded, &rules.spread_policies(sent.pod_set));
    let mut template = had.removed_from(sent.template.clone(), sent.pod_set.selector.as_ref());
    let bare = PodSet { template: Json::Tree(&template).read()?, ..sent.pod_set.set.clone() };
    let bare = PodSetRef { set: &bare, ..sent.pod_set };

    let (wanted, mut findings) =
        rules.wanted(bare, copy_to_reuse(&had.copied, sent, stored, rules));
    json_patch::patch(&mut template, &patch::adding(&wanted, bare, ""))
        .map_err(|error| FieldError::new("spec.template", error.to_string()))?;

    // Only what differs from the sent template is reported.
    if wanted.injection == had.injection {
        findings.retain(|finding| finding.code != Code::SpreadInjected);
    } else if !had.injection.is_empty() {
        findings
            .push(rules.note(Code::SpreadRemoved, spread::wording::removed(bare, &had.injection)));
    }
    if wanted.copied == had.copied {
        findings.retain(|finding| finding.code != Code::ScrapeCopied);
    } else if wanted.copied.is_empty() {
        findings.push(rules.note(Code::ScrapeRemoved, scrape::wording::removed(bare, &had.copied)));
    }
    Ok((template, findings))
}

/// The two cases in which scrape annotations are not copied from the Services again.
fn copy_to_reuse<'a>(
    sent_copy: &'a Copied,
    sent: &Version,
    stored: Option<&'a Version>,
    rules: Rules,
) -> Option<&'a Copied> {
    // A copy other than the stored one is taken to be an earlier revision's, as `kubectl rollout
    // undo` sends. Refreshing it would make the controller start a new revision instead. An old
    // export of the workload looks the same, and keeps its copy too.
    let may_be_rollback =
        stored.is_some_and(|stored| sent.recorded.copied != stored.recorded.copied);
    if may_be_rollback && !sent_copy.is_empty() {
        return Some(sent_copy);
    }
    // While the Services are not known, what was copied is neither refreshed nor taken back.
    if !scrape::knows_services(rules.context) {
        return if sent_copy.is_empty() {
            stored.map(|stored| &stored.recorded.copied)
        } else {
            Some(sent_copy)
        };
    }
    None
}
