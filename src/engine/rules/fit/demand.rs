//! Which of a set's pods need a node.
//!
//! That depends on what the request does. A new template replaces every pod, a scale-up keeps those
//! that run, and a rollout may start with new pods beside all of them. Each is a batch in a view
//! without the pods that the batch stands for.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::case::Case;
use super::change::Change;
use crate::model::cluster::Cohort;
use crate::model::cluster::projections::Health;
use crate::model::cluster::view::View;
use crate::model::scheduling::{Batch, Ordinals, Replica};
use crate::objects::workload::{Ownership, Placement, ordinal};

pub struct Demand<'a> {
    pub batch: Batch<'a>,
    /// Replicas that stay where they run, and so are not in the batch.
    pub kept: i64,
}

impl<'a> Demand<'a> {
    /// Every replica is placed anew, but for those that a StatefulSet's partition holds back.
    pub(super) fn replacing_all(case: Case<'a>) -> Self {
        let held_back = match case.change {
            Change::Create => 0,
            _ => case.pod_set.replicas.min(case.pod_set.rollout.partition()),
        };
        let first_replaced = case.pod_set.first_ordinal.unwrap_or(0) + held_back;
        let view = case.view.clone().without_pods(&case.own_pods(), |pod| {
            if *case.pod_set.ownership == Ownership::Itself {
                return *pod.name == case.pod_set.meta().name;
            }
            held_back == 0 || ordinal(&pod.name).is_none_or(|number| number >= first_replaced)
        });
        let mut batch = batch(case, view, case.pod_set.replicas - held_back, None);
        batch.ordinals.range.start = first_replaced;
        Self { batch, kept: held_back }
    }

    /// Running replicas stay, even on nodes that would no longer accept them. Pending ones are part
    /// of the batch.
    pub(super) fn keeping_running(case: Case<'a>) -> Self {
        let own = case.staying_pods();
        let members = own.iter().flat_map(|cohort| cohort.members);
        let running: Vec<_> = members.filter(|pod| pod.node.is_some()).collect();
        let kept = case.pod_set.replicas.min(running.len().try_into().unwrap_or(i64::MAX));

        let sibling = sibling_of_new_pods(case, &own);
        let view = case.view.clone().without_pods(&own, |pod| pod.node.is_none());
        let mut batch = batch(case, view, case.pod_set.replicas - kept, sibling);
        if case.pod_set.first_ordinal.is_some() {
            batch.ordinals.running = running.iter().filter_map(|pod| ordinal(&pod.name)).collect();
        }
        Self { batch, kept }
    }

    /// The first pods of a new revision, beside all that run. They may be Pending already.
    pub(super) fn surge(case: Case<'a>) -> Self {
        if case.pod_set.placement == Placement::EveryNode {
            return Self::surge_on_every_node(case);
        }
        let view = case.view.clone().without_pods(&case.staying_pods(), |pod| pod.node.is_none());
        Self { batch: batch(case, view, case.pod_set.surge_size(), None), kept: 0 }
    }

    /// Every replica, in the cluster as it is. A rollout that is played moves the others itself.
    pub(super) fn beside_all(case: Case<'a>) -> Self {
        let sibling = case.staying_pods().into_iter().find(|pods| case.is_current(*pods));
        Self { batch: batch(case, case.view.clone(), case.pod_set.replicas, sibling), kept: 0 }
    }

    /// A DaemonSet keeps an old pod beside the new one only while the old one is Ready, and on a
    /// node that the new template asks for.
    fn surge_on_every_node(case: Case<'a>) -> Self {
        let own = case.staying_pods();
        let members = own.iter().flat_map(|cohort| cohort.members);
        let ready = members.filter(|pod| pod.health == Health::Ready);
        let nodes: BTreeSet<_> = ready.filter_map(|pod| pod.node).collect();
        let replica = Replica::of(case.pod_set, None, case.view);
        let is_asked_for =
            |id| case.view.nodes().get(id).is_some_and(|node| replica.asks_for(node));
        let view = case.view.clone().without_pods(&own, |pod| {
            pod.health != Health::Ready || !pod.node.is_some_and(is_asked_for)
        });
        let surge_nodes = Some(nodes.into_iter().collect());
        Self { batch: Batch { surge_nodes, ..batch(case, view, 1, None) }, kept: 0 }
    }
}

/// New pods get the revision that most have, or if they are numbered that of the last, where a
/// rollout starts. Names only make the choice repeatable.
fn sibling_of_new_pods<'a>(case: Case, own: &[Cohort<'a>]) -> Option<Cohort<'a>> {
    let is_numbered = case.pod_set.first_ordinal.is_some();
    own.iter().copied().max_by_key(|cohort| {
        let names = cohort.members.iter().map(|pod| &pod.name);
        let last = names.clone().filter(|_| is_numbered).filter_map(|name| ordinal(name)).max();
        (last, cohort.members.len(), names.min())
    })
}

fn batch<'a>(case: Case<'a>, view: View<'a>, size: i64, sibling: Option<Cohort>) -> Batch<'a> {
    let pod_set = case.pod_set;
    let first = pod_set.first_ordinal.unwrap_or(0);
    Batch {
        replica: Replica::of(pod_set, sibling.map(|cohort| &cohort.shape.labels), &view),
        view,
        pod_set,
        size,
        ordinals: Ordinals { range: first..first + pod_set.replicas, running: BTreeSet::new() },
        ignored_resources: case.policy.spec.ignored_resources(),
        old_pods_linger: false,
        surge_nodes: None,
        pools: Rc::default(),
    }
}
