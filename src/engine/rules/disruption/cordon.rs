//! A cordon, which is the first step of a drain.

use serde::Deserialize;

use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::Active;
use crate::engine::rules::accept::Acceptances;
use crate::engine::rules::{Context, Request};
use crate::model::cluster::projections::CORDON;
use crate::model::cluster::view::View;
use crate::model::cluster::{NodeId, kinds};
use crate::model::scheduling::simulate::{Disruption, Scenario, Verdict};
use crate::objects::Object;
use crate::objects::meta::{ObjectRef, Parts};

/// The drain that may follow. It borrows nothing, so it is judged after the index is unlocked.
pub struct Cordon {
    pub node: ObjectRef,
    policy: Active<()>,
    acceptances: Acceptances,
    drain: Scenario,
}

impl Cordon {
    /// `None` for any request but one that cordons a node.
    pub fn requested(request: Request, context: Context) -> Option<Self> {
        if kinds::of(request.subject) != Some(&kinds::NODES) || !is_unschedulable(request.object) {
            return None;
        }
        let nodes = &context.cluster.nodes;
        let id = nodes.id_of(&request.subject.name)?;
        // Before 1.20.6 the API server copies the new `spec.unschedulable` into the old object
        // (CVE-2021-25735), so the old object alone does not show that the node was cordoned.
        let was_cordoned = is_unschedulable(request.old?) && nodes.get(id)?.has_taint(CORDON);
        if was_cordoned {
            return None;
        }
        Self::of_nodes(&[id], context).pop()
    }

    /// One for each node that is cordoned now.
    pub fn existing(context: Context) -> Vec<Self> {
        let view = View::of(context.cluster);
        let cordoned = view.nodes().iter().filter(|(_, node)| node.has_taint(CORDON));
        Self::of_nodes(&cordoned.map(|(id, _)| id).collect::<Vec<_>>(), context)
    }

    /// A node is in no namespace, so the strictest policy applies whatever it matches.
    fn of_nodes(nodes: &[NodeId], context: Context) -> Vec<Self> {
        let policy = context.policies.fit.iter().find(|policy| policy.spec.warn_on_drain);
        let Some(Active { name, mode, .. }) = policy.filter(|_| !nodes.is_empty()) else {
            return Vec::new();
        };
        let view = View::of(context.cluster);
        let gatherer = super::gatherer(context.policies, &view);
        let each = nodes.iter().map(|id| {
            let node = kinds::NODES.objects().at("", view.nodes().name(*id));
            Self {
                policy: Active { name: name.clone(), mode: *mode, spec: () },
                acceptances: Acceptances::of(&node, &context.cluster.tags_of(&node), context),
                drain: gatherer.disruption(&Disruption::drain(vec![*id])),
                node,
            }
        });
        each.collect()
    }

    pub fn judge(&self) -> Option<Finding> {
        let answer = Some(self.drain.answer()).filter(|answer| answer.verdict == Verdict::Fails)?;
        let message = wording::failing_drain(&self.node.name, &answer);
        let mut finding = Finding::new(&self.policy, Severity::Warn, Code::DrainWouldFail, message);
        self.acceptances.apply_to(&mut finding);
        Some(finding)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
}

fn is_unschedulable(node: &Object) -> bool {
    node.json().read::<Parts<NodeSpec>>().is_ok_and(|node| node.spec.unschedulable)
}
