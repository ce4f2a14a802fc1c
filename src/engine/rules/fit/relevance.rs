//! Which part of the best case bears on a problem, and so is worth naming.
//!
//! The best case is generous on purpose: it lifts every temporary taint, and lets every outgoing
//! pod of the cluster go.

use super::assumption::{Assumption, TemporaryTaint};
use super::forecast::Forecast;
use super::problem::Cause;
use crate::model::cluster::{Cohort, NodeId, Outgoing};
use crate::model::scheduling::Miss;

/// An assumption, or what matters of it.
pub(super) enum Relevant<'f> {
    Whole(&'f Assumption<'f>),
    Taints(Vec<TemporaryTaint>),
    Outgoing(Vec<&'f Outgoing>),
}

/// For a workload that falls short even under the assumptions of `best`.
pub(super) fn despite<'f>(best: &'f Forecast<'f>, cause: &Cause) -> Vec<Relevant<'f>> {
    best.assumed
        .iter()
        .filter_map(|assumption| {
            narrowed(assumption, best, cause, &|node| is_asked_for(best, node))
        })
        .collect()
}

/// For one that is `fitting`, and needs each of its assumptions for that.
pub(super) fn awaited<'f>(fitting: &'f Forecast<'f>, cause: &Cause) -> Vec<Relevant<'f>> {
    let room = fitting.feasibility.room();
    let each = fitting.assumed.iter().map(|assumption| {
        narrowed(assumption, fitting, cause, &|node| room[node] > 0)
            .unwrap_or(Relevant::Whole(assumption))
    });
    each.collect()
}

/// Whether the pod selects the node, tolerates it and reaches its volumes from there.
fn is_asked_for(forecast: &Forecast, node: NodeId) -> bool {
    forecast
        .feasibility
        .rejections()
        .get(node)
        .is_none_or(|reason| reason.kind.miss > Miss::Tainted)
}

fn narrowed<'f>(
    assumption: &'f Assumption<'f>,
    forecast: &Forecast,
    cause: &Cause,
    counts: &dyn Fn(NodeId) -> bool,
) -> Option<Relevant<'f>> {
    let view = &forecast.batch.view;
    let is_about_nodes = match cause {
        Cause::Hang(hang) => !hang.is_for_a_quota(),
        _ => matches!(cause, Cause::Nodes),
    };
    let tainted = || {
        view.nodes()
            .tainted_or_vacant()
            .filter(|(id, _)| is_about_nodes && counts(*id))
            .filter_map(|(_, node)| node)
    };
    match assumption {
        Assumption::TaintsLift(all) => {
            let each = all.iter().filter_map(|TemporaryTaint { taint, .. }| {
                TemporaryTaint::on(taint, tainted().filter(|node| node.taints.contains(taint)))
            });
            Some(each.collect::<Vec<_>>()).filter(|taints| !taints.is_empty()).map(Relevant::Taints)
        }
        Assumption::PodsLeave(all) => {
            let matters = |pods: &&Outgoing| match cause {
                _ if is_about_nodes => pods.cohorts().flat_map(Cohort::nodes).any(counts),
                Cause::Quota(_) | Cause::Hang(_) => {
                    *pods.namespace == *forecast.batch.pod_set.namespace()
                }
                _ => false,
            };
            Some(all.iter().map(|pods| &**pods).filter(matters).collect::<Vec<_>>())
                .filter(|pods| !pods.is_empty())
                .map(Relevant::Outgoing)
        }
        Assumption::Tolerations(_, all) => {
            let mut taints = tainted().flat_map(|node| &node.taints);
            taints
                .any(|taint| all.iter().any(|toleration| toleration.tolerates(taint)))
                .then_some(Relevant::Whole(assumption))
        }
        Assumption::NodesGetLabels(_)
        | Assumption::NodeSelector(_)
        | Assumption::UnknownNamespace
        | Assumption::OldPodsLinger
        | Assumption::Devices(_) => is_about_nodes.then_some(Relevant::Whole(assumption)),
        _ => Some(Relevant::Whole(assumption)),
    }
}
