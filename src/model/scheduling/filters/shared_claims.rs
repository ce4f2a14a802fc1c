//! Claims that every replica mounts, and that only one pod or one node can use at a time.
//!
//! `ReadWriteOncePod` is the scheduler's VolumeRestrictions. Of `ReadWriteOnce` the scheduler knows
//! nothing: it places the pod, and the attach-detach controller never gives that node the disk.
//! Such a pod counts as not placed.

use std::collections::BTreeSet;

use crate::model::cluster::projections::Health;
use crate::model::cluster::view::Missing;
use crate::model::cluster::{Cohort, Member, NodeId};
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::feasibility::{Feasibility, Rejection};
use crate::model::scheduling::storage::{Exclusive, Storage};

type Holder<'a> = (Cohort<'a>, &'a Member);

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let Some(storage) = Storage::of(batch) else { return };
    for claim in storage.shared_claims() {
        let Some(exclusive) = storage.exclusivity(claim) else { continue };
        let name = &*claim.name;
        let mut holders = batch.view.index().pods.mounting(batch.namespace(), name);
        holders.retain(|(_, pod)| pod.node.is_some());
        if exclusive != Exclusive::ToOnePod
            && !is_disk(batch, feasibility, exclusive, name, &holders)
        {
            continue;
        }

        let attached_to = nodes_of(&staying(batch, feasibility, name, holders));
        let constraints = &mut feasibility.constraints;
        let is_for_one_pod = exclusive == Exclusive::ToOnePod;
        if is_for_one_pod {
            constraints.single_pod_claim = Some(name.into());
        } else {
            constraints.shared_disk = Some(name.into());
        }
        if !attached_to.is_empty() {
            constraints.is_claim_in_use = true;
            let rejection = Rejection::ClaimInUse(feasibility.name_id(name));
            feasibility.reject(rejection, |node| is_for_one_pod || !attached_to.contains(&node));
        }
    }
}

/// A volume that Ready pods use on two nodes is no disk, whatever its objects say.
fn is_disk(
    batch: &Batch,
    feasibility: &mut Feasibility,
    exclusive: Exclusive,
    claim: &str,
    holders: &[Holder],
) -> bool {
    let is_doubted = exclusive == Exclusive::LikelyToOneNode
        && feasibility.awaits(Missing::SharingOf(claim.into()), &batch.view);
    !is_doubted && nodes_with_ready(holders).len() < 2
}

/// The holders that keep the claim. In the best case another workload's do not, since that workload
/// may be deleted in the same apply, or its pod may finish.
fn staying<'a>(
    batch: &Batch,
    feasibility: &mut Feasibility,
    claim: &str,
    mut holders: Vec<Holder<'a>>,
) -> Vec<Holder<'a>> {
    holders.retain(|(cohort, pod)| {
        batch.view.pods().stays(*cohort, pod)
            && !batch.can_preempt(cohort.shape)
            && (cohort.shape.belongs_to(batch.pod_set, false)
                || !feasibility.awaits(Missing::ReleaseOf(claim.into()), &batch.view))
    });
    holders
}

/// Where the volume may be. A pod that is Ready has it.
fn nodes_of(holders: &[Holder]) -> BTreeSet<NodeId> {
    let with_ready = nodes_with_ready(holders);
    if !with_ready.is_empty() {
        return with_ready;
    }
    holders.iter().filter_map(|(_, pod)| pod.node).collect()
}

fn nodes_with_ready(holders: &[Holder]) -> BTreeSet<NodeId> {
    let ready = holders
        .iter()
        .filter(|(cohort, pod)| pod.health == Health::Ready && !cohort.shape.terminating);
    ready.filter_map(|(_, pod)| pod.node).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::{Row, neighbour, row, terminating};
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
            .gives("ClaimInUse 8 ClaimInUse ClaimInUse", 8);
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
