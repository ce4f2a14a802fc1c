//! Whether an update replaces a workload's pods, and for which fields.

use serde_json::Value;

use super::workload_change::WorkloadChange;
use crate::engine::rules::fit::Change;
use crate::engine::rules::{Context, Request};
use crate::model::cluster::view::View;
use crate::objects::field_path::{FieldPath, children};
use crate::objects::workload::{Placement, PodSetRef, Progress, Rollout, WorkloadKind};

pub struct TemplateChange {
    /// Within the pod template, or for an operator's resource within its spec.
    pub fields: Vec<FieldPath>,
    /// Its controller replaces the pods by itself.
    pub rolls: bool,
}

impl TemplateChange {
    /// `None` unless the request updates a workload. `request` has the mutated object.
    pub fn of(request: Request, Context { policies, cluster }: Context) -> Option<Self> {
        let change = WorkloadChange::read(request, policies, &View::of(cluster)).ok()??;
        let workload = change.workload();
        let mut changed = workload.pod_sets().filter_map(|set| match change.for_fit().to(set) {
            Change::Update { old, new_template: true, .. } => Some(replaces_pods(old, set)),
            _ => None,
        });
        let (old, new) = (request.old?.tree().ok()?, request.object.tree().ok()?);
        let mut fields = Vec::new();
        let Some(first) = changed.next() else {
            // An operator may restart its pods for a field that its policy does not read.
            let is_known = workload.custom.is_none() || old["spec"] == new["spec"];
            return is_known.then_some(Self { fields, rolls: false });
        };
        let pointer =
            WorkloadKind::of(request.subject).map_or("/spec", |kind| kind.template_pointer);
        let [old, new] = [old, new].map(|object| object.pointer(pointer).unwrap_or_default());
        differences(&FieldPath::default(), old, new, &mut fields);
        Some(Self { fields, rolls: first || changed.any(|rolls| rolls) })
    }
}

fn replaces_pods(old: PodSetRef, new: PodSetRef) -> bool {
    let has_pods_to_replace = match new.placement {
        Placement::EveryNode => true,
        Placement::Replicas => old.replicas.min(new.replicas) > new.rollout.partition(),
        _ => false,
    };
    has_pods_to_replace
        && new.rollout != Rollout::OnDelete
        && new.progress != Progress::Paused
        && !new.suspended
}

/// A list that gains or loses items counts as one field.
fn differences(path: &FieldPath, old: &Value, new: &Value, found: &mut Vec<FieldPath>) {
    match (old, new) {
        _ if old == new => {}
        (Value::Object(before), Value::Object(after)) => {
            for key in after.keys().chain(before.keys().filter(|key| !after.contains_key(*key))) {
                differences(&path.key(key), &old[key], &new[key], found);
            }
        }
        (Value::Array(before), Value::Array(after)) if before.len() == after.len() => {
            for ((step, old), new) in children(old).zip(after) {
                differences(&path.then(step), old, new, found);
            }
        }
        _ => found.push(path.clone()),
    }
}
