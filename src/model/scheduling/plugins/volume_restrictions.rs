//! Claims that only one pod or one node can use at a time.
//!
//! `ReadWriteOncePod` is the scheduler's VolumeRestrictions. Of `ReadWriteOnce` the scheduler knows
//! nothing: it places the pod, and the attach-detach controller never gives that node the disk.
//! Such a pod counts as not placed.

use std::collections::BTreeSet;

use crate::model::cluster::projections::Health;
use crate::model::cluster::view::Missing;
use crate::model::cluster::{Cohort, NodeId};
use crate::model::scheduling::constraints::{Constraint, Constraints, Effect, PodRule, Rule, Test};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::model::scheduling::storage::{Exclusive, Storage};
use crate::objects::volume::Claim;

static CLAIM_IN_USE: ReasonKind = ReasonKind {
    miss: Miss::InUseElsewhere,
    name: "ClaimInUse",
    words: "cannot use the ReadWriteOncePod claim {} while a running pod has it",
};
static DISK_IN_USE: ReasonKind = ReasonKind {
    miss: Miss::InUseElsewhere,
    name: "DiskInUse",
    words: "cannot attach the ReadWriteOnce disk of the claim {} while another node has it",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let Some(storage) = Storage::of(constraints.batch) else { return };
    storage
        .shared_claims()
        .into_iter()
        .for_each(|claim| restrict(claim, None, &storage, constraints));
    // Another pod can mount the claim of one replica, as a backup does. The bound leaves that out.
    if constraints.batch.is_simulated() {
        for (replica, claims) in storage.existing_claims() {
            claims.values().for_each(|claim| restrict(claim, Some(replica), &storage, constraints));
        }
    }
}

fn restrict(claim: &Claim, replica: Option<i64>, storage: &Storage, constraints: &mut Constraints) {
    let (batch, name) = (constraints.batch, &*claim.name);
    let Some(exclusive) = storage.exclusivity(claim) else { return };
    let mut counted = batch.view.pods().mounting(batch.namespace, name);
    if batch.is_simulated() && counted.iter().map(|pods| pods.size()).sum::<i64>() < 2 {
        return;
    }
    let (nodes, cache) = (batch.view.nodes(), constraints.cache);
    let (test, domains, kind) = if exclusive == Exclusive::ToOnePod {
        (Test::OnePerCluster, Domains::of_whole_cluster(nodes, cache), &CLAIM_IN_USE)
    } else if is_disk(name, exclusive, constraints) {
        (Test::SameNode, Domains::of_single_nodes(nodes, cache), &DISK_IN_USE)
    } else {
        return;
    };
    counted.retain(|holder| !may_release(name, *holder, constraints));
    let rule = Rule { test, domains, counts_itself: true, reason: kind.about(name) };
    constraints.all.push(Constraint::Pods(PodRule { rule, counted, leaving: Vec::new(), replica }));
}

/// A volume that Ready pods use on two nodes is no disk, whatever its objects say.
fn is_disk(claim: &str, exclusive: Exclusive, constraints: &mut Constraints) -> bool {
    let batch = constraints.batch;
    let holders = batch.view.index().pods.mounting(batch.namespace, claim);
    let holders =
        holders.iter().filter(|pods| !pods.shape.terminating).flat_map(|pods| pods.members);
    let ready = holders.clone().filter(|pod| pod.health == Health::Ready);
    if ready.filter_map(|pod| pod.node).collect::<BTreeSet<_>>().len() > 1 {
        return false;
    }
    if holders.filter_map(|pod| pod.node).collect::<BTreeSet<NodeId>>().len() > 1 {
        constraints.doubt(Effect::Either, format!("has pods on two nodes for the disk of {claim}"));
    }
    if exclusive != Exclusive::LikelyToOneNode {
        return true;
    }
    constraints.doubt(Effect::Helps, format!("shares the claim {claim}, which may be no disk"));
    !constraints.awaits(Missing::SharingOf(claim.into()))
}

/// In the best case another workload's pod does not keep the claim, since that workload may be
/// deleted in the same apply, or its pod may finish.
fn may_release(claim: &str, holder: Cohort, constraints: &mut Constraints) -> bool {
    let batch = constraints.batch;
    batch.pod_set().is_some_and(|own| !holder.shape.belongs_to(own, false))
        && holder.nodes().next().is_some()
        && !batch.can_preempt(holder.shape)
        && constraints.awaits(Missing::ReleaseOf(claim.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::{Row, neighbour, row, terminating};
    use crate::scene::objects::{
        DRIVER, HOSTNAME, REQUIRED, With, ZONE, csi_driver, disk, local_class, mounts, spread_on,
        term, workload,
    };

    fn sharing(behaviour: &'static str, access_mode: &str) -> Row {
        row(behaviour)
            .given(disk("a", access_mode))
            .given([csi_driver(json!({}))])
            .pod(mounts(&["a"]))
    }

    fn holder(app: &str, node: usize) -> Value {
        neighbour(app, node).mounting(&["a"])
    }

    #[test]
    fn a_claim_for_one_pod_serves_one_and_none_while_it_is_in_use() {
        let row = |behaviour| sharing(behaviour, "ReadWriteOncePod");
        let in_use = "ClaimInUse ClaimInUse ClaimInUse ClaimInUse";

        row("it is free").gives("8 8 8 8", 1);
        row("another pod has it").given([holder("web", 1)]).gives(in_use, 0);
        row("which may go").given([holder("web", 1)]).once_nothing_is_missing().gives("8 8 8 8", 1);
        row("or be preempted").given([holder("web", 1)]).preempting().gives("8 8 8 8", 1);
        row("or is going").given([terminating(holder("web", 1))]).gives("8 8 8 8", 1);
        row("its own pod stays")
            .given([holder("app", 1).owned_by(&workload("StatefulSet", "app", 1))])
            .once_nothing_is_missing()
            .gives(in_use, 0);
    }

    #[test]
    fn replicas_that_share_a_disk_must_share_a_node() {
        let row = |behaviour| sharing(behaviour, "ReadWriteOnce");
        let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", HOSTNAME)]}}});
        let even = json!({"topologySpreadConstraints": [spread_on("app", ZONE)]});
        let in_b_and_c = [neighbour("app", 2), neighbour("app", 3)];

        row("any one node").gives("8 8 8 8", 8);
        row("the node that has it")
            .given([holder("web", 2)])
            .gives("DiskInUse 8 DiskInUse DiskInUse", 8);
        row("anti-affinity leaves one").pod(apart).gives("8 8 8 8", 1);
        row("so does a spread").pod(even.clone()).gives("8 8 8 8", 1);
        row("but for catching up").pod(even).given(in_b_and_c).gives("8 8 8 8", 2);
    }

    #[test]
    fn a_volume_that_is_no_disk_is_shared_freely() {
        let row = |behaviour| sharing(behaviour, "ReadWriteOnce");
        let [volume, claim] = disk("a", "ReadWriteOnce");
        let both_modes = json!({"spec": {"accessModes": ["ReadWriteOnce", "ReadWriteMany"]}});
        let undescribed = volume.clone().with(json!({"spec": {"csi": {"driver": "other"}}}));
        let in_tree = json!({"spec": {"csi": null, "awsElasticBlockStore": {}}});
        let unbound =
            claim.with(json!({"spec": {"volumeName": null, "storageClassName": "local"}}));
        let elsewhere = volume.clone().with(json!({"spec": {"claimRef": {"name": "b"}}}));
        let to_come = [unbound, elsewhere, local_class().with(json!({"provisioner": DRIVER}))];

        row("it needs no attaching")
            .given([csi_driver(json!({"attachRequired": false}))])
            .gives("8 8 8 8", 32);
        row("the volume allows more").given([volume.clone().with(both_modes)]).gives("8 8 8 8", 32);
        row("it is in use on two nodes")
            .given([holder("web", 1), holder("web", 2)])
            .gives("8 8 8 8", 32);
        row("an unknown driver likely attaches").given([undescribed.clone()]).gives("8 8 8 8", 8);
        row("and may not").given([undescribed]).once_nothing_is_missing().gives("8 8 8 8", 32);
        row("an in-tree disk does")
            .given([volume.with(in_tree)])
            .once_nothing_is_missing()
            .gives("8 8 8 8", 8);
        row("so will one to come").given(to_come).once_nothing_is_missing().gives("8 8 8 8", 8);
    }

    #[test]
    fn a_claim_that_is_named_after_its_pod_is_seen_to_be_in_use() {
        for claim in ["data-db-2", "db-2-data", "db-2"] {
            row(claim)
                .given(disk(claim, "ReadWriteOncePod"))
                .given([neighbour("db", 2).mounting(&[claim])])
                .pod(mounts(&[claim]))
                .gives("ClaimInUse ClaimInUse ClaimInUse ClaimInUse", 0);
        }
    }
}
