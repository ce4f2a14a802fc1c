//! Lets the copy of a pod be created, as in a restore.
//!
//! From 1.34 on, the API server merges a constraint's `matchLabelKeys` into its selector when it
//! creates a pod. It refuses a pod that has the key in both already, which every copy does. With
//! the merged requirement taken out, the server puts it back, and the copy equals the original.

use json_patch::jsonptr::PointerBuf;
use json_patch::{PatchOperation, RemoveOperation};

use super::additions::{Additions, CONSTRAINTS};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::Mode;
use crate::engine::rules::Mutation;
use crate::objects::selector::{Operator, Requirement};
use crate::objects::workload::Workload;

/// It mends what an injection caused, so it is done in every mode.
pub(super) fn mutate(pod: &Workload) -> Mutation {
    let Some(template) = pod.pod_sets.first().map(|set| &set.template) else {
        return Mutation::default();
    };
    let injection = Additions::recorded_in(&pod.meta.annotations).injection;
    let is_merged = |rule: &Requirement| {
        injection.match_label_keys.contains(&rule.key)
            && rule.operator == Operator::In
            && rule.values.iter().map(String::as_str).eq(pod.meta.labels.get(&rule.key))
    };
    let mut patch = Vec::new();
    for (at, constraint) in template.spec.topology_spread_constraints.iter().flatten().enumerate() {
        let is_ours = injection.topology_spread.contains_key(&constraint.topology_key)
            && constraint.match_label_keys == injection.match_label_keys;
        let Some(selector) = constraint.label_selector.as_ref().filter(|_| is_ours) else {
            continue;
        };
        if let Some(rule) = selector.match_expressions.iter().rposition(is_merged) {
            let pointer = format!("{CONSTRAINTS}/{at}/labelSelector/matchExpressions/{rule}");
            let path = PointerBuf::parse(pointer).unwrap_or_default();
            patch.push(PatchOperation::Remove(RemoveOperation { path }));
        }
    }
    if patch.is_empty() {
        return Mutation::default();
    }
    let message = format!("{pod}: take out what the API server merged into its spread constraint");
    let finding = Finding::general(Mode::Enforce, Severity::Info, Code::SpreadPodRestored, message);
    Mutation { patch, findings: vec![finding], is_provisional: false }
}
