//! Puts what spread and scrape want into a pod template, without ever causing a rollout that was not asked for.
//!
//! The template carries a record of what was injected. On an update, both the sent and the stored template are
//! stripped of that. If what remains is the same, the stored template is put back exactly. If not, a rollout is
//! under way, and both rules start afresh.

mod additions;
#[cfg(test)]
mod properties;
mod record;

use json_patch::PatchOperation;
use json_patch::jsonptr::PointerBuf;
use serde_json::Value;

use self::record::Records;
use super::scrape::Copied;
use super::{Context, Mutation, Request, scrape, spread};
use crate::finding::{Code, Finding, Severity};
use crate::objects::meta::FIELD_MANAGER;
use crate::objects::workload::{PodSet, PodSetRef, TemplateEdits, Workload};
use crate::objects::{FieldError, Object, read_value};
use crate::policy::Mode;

/// What the policies of mode `floor` or stricter do to a workload.
pub fn mutate(
    request: Request,
    workload: &Workload,
    floor: Mode,
    context: Context,
) -> Result<Mutation, FieldError> {
    let Some(pod_set) = workload.editable_pod_set() else { return Ok(Mutation::default()) };
    let is_frozen =
        workload.kind.template_edits == TemplateEdits::OnCreate && request.old.is_some();
    let is_ours = request.field_manager == FIELD_MANAGER;
    let is_off_limits = workload.meta.deletion_timestamp.is_some();
    if is_frozen || is_ours || is_off_limits || context.policies.settings.cap < floor {
        return Ok(Mutation::default());
    }
    let rules = Rules { floor, context };
    let pointer = pod_set.workload.kind.template_pointer;
    if request.old.is_none() && Records::of(&pod_set.template).is_empty() {
        let Plan { records, findings } = rules.plan(pod_set, None);
        return Ok(Mutation { patch: additions::patch(pointer, pod_set, &records), findings });
    }

    let object = request.object.tree()?;
    let sent = Version::new(pod_set, object);
    let old_tree = request.old.map(Object::tree).transpose()?;
    let old_pod_set = request.old_workload()?.and_then(|old| old.pod_sets().next());
    let stored = old_pod_set.zip(old_tree).map(|(pod_set, tree)| Version::new(pod_set, tree));
    let (result, findings) = rules.revise(&sent, object, stored.as_ref())?;
    let patch: Vec<_> = json_patch::diff(&sent.template, &result)
        .0
        .into_iter()
        .map(|op| beneath(pointer, op))
        .collect();
    Ok(if patch.is_empty() { Mutation::default() } else { Mutation { patch, findings } })
}

/// A workload, with its template as JSON.
struct Version<'a> {
    pod_set: PodSetRef<'a>,
    template: Value,
    records: Records,
}

impl<'a> Version<'a> {
    fn new(pod_set: PodSetRef<'a>, object: &Value) -> Self {
        let template =
            object.pointer(pod_set.workload.kind.template_pointer).cloned().unwrap_or_default();
        Self { records: Records::of(&pod_set.template), template, pod_set }
    }
}

struct Plan {
    records: Records,
    findings: Vec<Finding>,
}

#[derive(Clone, Copy)]
struct Rules<'a> {
    floor: Mode,
    context: Context<'a>,
}

impl Rules<'_> {
    /// What a template that holds nothing of ours should be given. A `settled` copy is used as it is.
    fn plan(self, bare: PodSetRef, settled: Option<&Copied>) -> Plan {
        let mut findings = Vec::new();
        let mut policies = spread::policies(bare, self.context);
        policies.retain(|policy| policy.mode >= self.floor);
        let injection = spread::plan(bare, &policies, self.context);
        if let Some(mildest) = policies.last().filter(|_| !injection.is_empty()) {
            findings.push(Finding::new(
                mildest,
                Severity::Info,
                Code::SpreadInjected,
                spread::injected(bare, &injection),
            ));
        }

        let own = bare.template.annotations();
        let copied = match (
            settled,
            scrape::policy(bare, self.context).filter(|policy| policy.mode >= self.floor),
        ) {
            (Some(settled), _) => {
                let not_overridden =
                    settled.values.iter().filter(|(key, _)| own.get(key).is_none());
                Copied::new(
                    &settled.source,
                    not_overridden.map(|(key, value)| (key.clone(), value.clone())).collect(),
                )
            }
            (None, Some(policy)) => {
                let (copied, warnings) =
                    scrape::plan(bare, bare.template.labels(), own, policy, self.context);
                if !copied.is_empty() {
                    findings.push(Finding::new(
                        policy,
                        Severity::Info,
                        Code::ScrapeCopied,
                        scrape::copied(bare, &copied),
                    ));
                }
                findings.extend(warnings);
                copied
            }
            (None, None) => Copied::default(),
        };
        Plan { records: Records { injection, copied }, findings }
    }

    /// The template that should be stored.
    fn revise(
        self,
        sent: &Version,
        object: &Value,
        stored: Option<&Version>,
    ) -> Result<(Value, Vec<Finding>), FieldError> {
        let Some(stored) = stored else { return self.afresh(sent, object, None) };
        let selector = sent.pod_set.selector.as_ref();
        let bare = |version: &Version| {
            record::without_empty_holders(
                stored
                    .records
                    .strip(version.records.strip(version.template.clone(), selector), selector),
            )
        };
        let keep = || {
            // With nothing of ours on either side, even a difference in empty mappings is the user's own.
            let template =
                if sent.records.is_empty() && stored.records.is_empty() { sent } else { stored }
                    .template
                    .clone();
            let message =
                format!("{}: keep the stored pod template, so that no pod restarts", sent.pod_set);
            Ok((template, vec![self.note(Code::TemplateKept, message)]))
        };
        let is_edited = bare(sent) != bare(stored);
        if !is_edited && !self.is_relabelled(sent.pod_set, stored.pod_set) {
            return keep();
        }

        let (template, findings) = self.afresh(sent, object, Some(stored))?;
        let spread_only = |template: &Value| -> Result<Value, FieldError> {
            let records = Records {
                copied: Records::of(&read_value(template.clone())?).copied,
                ..Records::default()
            };
            Ok(record::without_empty_holders(records.strip(template.clone(), selector)))
        };
        if !is_edited && spread_only(&template)? == spread_only(&stored.template)? {
            keep()
        } else {
            Ok((template, findings))
        }
    }

    /// Takes back what the sent template holds of ours, and injects what the policies want now.
    fn afresh(
        self,
        sent: &Version,
        object: &Value,
        stored: Option<&Version>,
    ) -> Result<(Value, Vec<Finding>), FieldError> {
        let ours = sent.records.clone().without_written(sent.pod_set, object);
        let mut template = ours.strip(sent.template.clone(), sent.pod_set.selector.as_ref());
        let set = PodSet { template: read_value(template.clone())?, ..sent.pod_set.set.clone() };
        let bare = PodSetRef { set: &set, ..sent.pod_set };

        // A copy that differs from the stored one comes from an earlier revision: `kubectl rollout undo`.
        let is_rollback = stored.is_some_and(|stored| {
            !ours.copied.is_empty() && sent.records.copied != stored.records.copied
        });
        let settled = if is_rollback || (scrape::is_blind(self.context) && !ours.copied.is_empty())
        {
            Some(&ours.copied)
        } else {
            stored.filter(|_| scrape::is_blind(self.context)).map(|stored| &stored.records.copied)
        };
        let Plan { records, mut findings } = self.plan(bare, settled);
        json_patch::patch(&mut template, &additions::patch("", bare, &records))
            .map_err(|error| FieldError::new("spec.template", error.to_string()))?;

        if records.injection == ours.injection {
            findings.retain(|finding| finding.code != Code::SpreadInjected);
        } else if !ours.injection.is_empty() {
            findings.push(self.note(Code::SpreadRemoved, spread::removed(bare, &ours.injection)));
        }
        if records.copied == ours.copied {
            findings.retain(|finding| finding.code != Code::ScrapeCopied);
        } else if records.copied.is_empty() {
            findings.push(self.note(Code::ScrapeRemoved, scrape::removed(bare, &ours.copied)));
        }
        Ok((template, findings))
    }

    /// Whether the new labels ask for other placement than the old ones, which is a request for a rollout.
    fn is_relabelled(self, new: PodSetRef, old: PodSetRef) -> bool {
        let picked = |pod_set| {
            let policies = spread::policies(pod_set, self.context).into_iter();
            policies
                .filter(|policy| policy.mode >= self.floor)
                .map(|policy| &policy.name)
                .collect::<Vec<_>>()
        };
        new.meta().labels.get(spread::LABEL) != old.meta().labels.get(spread::LABEL)
            || picked(new) != picked(old)
    }

    fn note(self, code: Code, message: String) -> Finding {
        Finding::general(self.context.policies.settings.cap, Severity::Info, code, message)
    }
}

/// Moves an operation on the template to where the template is in the object.
fn beneath(pointer: &str, mut operation: PatchOperation) -> PatchOperation {
    if let PatchOperation::Add(json_patch::AddOperation { path, .. })
    | PatchOperation::Remove(json_patch::RemoveOperation { path })
    | PatchOperation::Replace(json_patch::ReplaceOperation { path, .. }) = &mut operation
    {
        *path = PointerBuf::parse(format!("{pointer}{path}")).unwrap_or_default();
    }
    operation
}
