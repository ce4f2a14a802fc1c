//! Chooses between keeping the stored template and rebuilding it.
//!
//! What a client sends may hold all of our additions (`kubectl edit`, `kubectl apply`), none of
//! them (`kubectl replace`), or those of an earlier revision (`kubectl rollout undo`). None of that
//! may count as an edit.

use serde_json::Value;

use super::additions::without_empty_holders;
use super::ownership::Ownership;
use super::running;
use super::version::{Version, without_our_annotations};
use super::wanted::{EarlierCopy, Rules};
use crate::engine::finding::{Code, Finding};
use crate::engine::rules::scrape::Copied;
use crate::engine::rules::{Operator, spread};
use crate::objects::FieldError;
use crate::objects::workload::PodSetRef;

type WithFindings = (Value, Vec<Finding>);

/// `stored` is `None` for a create.
pub(super) fn template_to_store(
    sent: &Version,
    stored: Option<&Version>,
    field_manager: &str,
    rules: Rules,
) -> Result<WithFindings, FieldError> {
    let running = running::templates(sent, stored.is_none(), rules.context.cluster)?;
    match (stored, running.first()) {
        (Some(stored), _) if !is_edited(sent, stored) => {
            unedited(sent, stored, running, field_manager, rules)
        }
        (_, Some(template)) => Ok(as_it_runs(template.clone(), sent, rules)),
        (None, None) if running::may_run_as_sent(sent, rules.context.cluster) => {
            Ok((sent.template.clone(), Vec::new()))
        }
        (_, None) => rebuilt(sent, stored, field_manager, rules),
    }
}

/// For an update in which the user's part of the template is as it is stored.
fn unedited(
    sent: &Version,
    stored: &Version,
    running: Vec<Value>,
    field_manager: &str,
    rules: Rules,
) -> Result<WithFindings, FieldError> {
    // `kubectl rollout undo` of a rollout that the label alone started sends the same as a
    // `kubectl replace`, but names no field manager. Nor may an operator, which is not undoing.
    let is_undo = field_manager.is_empty()
        && Operator::of(sent.pod_set.workload).is_none()
        && sent.recorded.injection != stored.recorded.injection
        && running.first() == Some(sent.template);
    if is_undo {
        return Ok((sent.template.clone(), Vec::new()));
    }
    if !picks_other_policies(sent.pod_set, stored.pod_set, rules) {
        return Ok(kept(sent, stored, rules));
    }

    // That is worth a rollout only if the placement really changes, and not for scrape alone.
    let (template, findings) = rebuilt(sent, Some(stored), field_manager, rules)?;
    let placement = without_our_annotations(&template)?;
    if placement == without_our_annotations(stored.template)? {
        return Ok(kept(sent, stored, rules));
    }
    for running in running {
        if without_our_annotations(&running)? == placement {
            return Ok(as_it_runs(running, sent, rules));
        }
    }
    Ok((template, findings))
}

fn as_it_runs(template: Value, sent: &Version, rules: Rules) -> WithFindings {
    let message =
        format!("{}: use the pod template that its pods run, so that none restarts", sent.pod_set);
    (template, vec![rules.note(Code::TemplateKept, message)])
}

/// Whether the two differ in anything that the user wrote.
pub(super) fn is_edited(sent: &Version, stored: &Version) -> bool {
    let selector = sent.pod_set.selector.as_ref();
    let stored_bare = stored.recorded.removed_from(stored.template.clone(), selector);
    // A client can drop the record and keep what it describes, so the stored record is used too.
    let sent_bare = sent.recorded.removed_from(sent.template.clone(), selector);
    let sent_bare = stored.recorded.removed_from(sent_bare, selector);
    without_empty_holders(sent_bare) != without_empty_holders(stored_bare)
}

/// Whether the workload's own labels have changed in a way that spread cares about. Both versions
/// are held against today's policies, so a change of policy alone does not count, nor one of owner.
fn picks_other_policies(sent: PodSetRef, stored: PodSetRef, rules: Rules) -> bool {
    let [now, before] = [sent, stored].map(|pod_set| pod_set.meta().labels.get(spread::LABEL));
    // Removing a label that the template has too changes nothing.
    let is_left_to_the_template = now.is_none() && spread::label_of(sent) == before;
    if now != before && !is_left_to_the_template {
        return true;
    }
    let [now, before] = [sent, stored].map(|pod_set| {
        let picked = spread::picked(pod_set, rules.context).into_iter();
        picked.filter(|policy| policy.mode >= rules.least_mode).map(|policy| &policy.name)
    });
    now.ne(before)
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
    let bare = sent.bare(&had)?;
    let earlier = earlier_copy(&had.copied, sent, stored, rules);
    let (wanted, findings) = rules.in_place_of(&had, bare.pod_set(), earlier);
    Ok((bare.with(&wanted)?, findings))
}

/// In two cases scrape annotations are not copied from the Services again.
fn earlier_copy<'a>(
    sent_copy: &'a Copied,
    sent: &Version,
    stored: Option<&'a Version>,
    rules: Rules,
) -> EarlierCopy<'a> {
    // A copy other than the stored one is taken to be an earlier revision's, as `kubectl rollout
    // undo` sends. Refreshing it would make the controller start a new revision instead. An old
    // export of the workload looks the same, and keeps its copy too.
    let may_be_rollback =
        stored.is_some_and(|stored| sent.recorded.copied != stored.recorded.copied);
    if may_be_rollback && !sent_copy.is_empty() {
        return EarlierCopy::Reused(sent_copy);
    }
    let known = [Some(sent_copy), stored.map(|stored| &stored.recorded.copied)];
    match known.into_iter().flatten().find(|copy| !copy.is_empty()) {
        None if stored.is_none() => EarlierCopy::None,
        earlier => EarlierCopy::of_stored(earlier.unwrap_or(sent_copy), rules.context),
    }
}
