//! The most volumes that a CSI driver attaches to one node: the scheduler's NodeVolumeLimits.
//!
//! Finding what a node has attached means reading its pods' claims. That is done only for a node
//! whose pods mount so many that the limit could matter. Any other is taken to have none.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::cluster::{NodeId, kinds};
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::feasibility::{AttachLimit, Feasibility, Rejection, UNLIMITED};
use crate::model::scheduling::storage::Storage;
use crate::objects::volume::Claim;

/// More nodes than this are read only if the batch might not fit otherwise.
const ALWAYS_READ: usize = 64;

/// The volumes of one driver that a batch needs.
#[derive(Default)]
struct Needed {
    /// Those that all replicas mount, by their handles.
    shared: BTreeSet<u64>,
    /// Those that all replicas mount, and that are yet to be made.
    shared_and_new: i64,
    /// How many each replica has to itself, at least.
    per_replica: i64,
    /// Those of them that exist.
    own: BTreeSet<u64>,
}

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let Some(csi_nodes) = batch.view.index().if_known(&kinds::CSI_NODES) else { return };
    if batch.size == 0 || csi_nodes.is_empty() {
        return;
    }
    let Some(storage) = Storage::of(batch) else { return };
    for (driver, needed) in needed_by(batch, &storage) {
        let limits = csi_nodes.within("").filter_map(|(name, node)| {
            Some((batch.view.index().nodes.id_of(name)?, node.limit_of(driver)?))
        });
        let limits: Vec<_> = limits.collect();
        let Some(lowest) = limits.iter().map(|(_, limit)| *limit).min() else { continue };

        let mut replicas = vec![UNLIMITED; batch.view.nodes().id_limit()];
        for (node, limit) in &limits {
            replicas[*node] = needed.replicas_within(*limit, 0);
        }
        for (node, limit) in worth_reading(batch, feasibility, &needed, &limits) {
            let attached = attached_to(node, driver, batch, &storage);
            replicas[node] = needed.replicas_beside(&attached, limit);
        }
        let rejection = Rejection::AttachLimit(feasibility.name_id(driver));
        feasibility.reject(rejection, |node| replicas[node] == 0);
        let on_a_new_node = needed.replicas_within(lowest, 0);
        feasibility.attach_limits.push(AttachLimit {
            driver: driver.into(),
            replicas,
            on_a_new_node,
        });
    }
}

impl Needed {
    /// With `free` attachments left, of a node that has `present` of the shared volumes already.
    fn replicas_within(&self, free: i64, present: usize) -> i64 {
        let shared = self.shared_and_new + length(self.shared.len() - present);
        match self.per_replica {
            // The scheduler holds only new volumes against the limit.
            0 if shared == 0 || shared <= free => UNLIMITED,
            0 => 0,
            each => (free - shared).max(0) / each,
        }
    }

    fn replicas_beside(&self, attached: &BTreeSet<u64>, limit: i64) -> i64 {
        let free = limit - length(attached.difference(&self.own).count());
        self.replicas_within(free, attached.intersection(&self.shared).count())
    }
}

fn length(length: usize) -> i64 {
    length.try_into().unwrap_or(UNLIMITED)
}

/// By driver.
fn needed_by<'a>(batch: &'a Batch, storage: &Storage<'a>) -> BTreeMap<&'a str, Needed> {
    let mut all = BTreeMap::<_, Needed>::new();
    for claim in storage.shared_claims() {
        let Some(driver) = storage.driver_of(claim) else { continue };
        let needed = all.entry(driver).or_default();
        match storage.handle_of(claim, driver) {
            Some(handle) => needed.shared.extend([handle]),
            None => needed.shared_and_new += 1,
        }
    }
    for ephemeral in storage.pod_volumes().filter_map(|volume| volume.ephemeral.as_ref()) {
        if let Some(driver) = storage.driver_of(&ephemeral.volume_claim_template) {
            all.entry(driver).or_default().per_replica += 1;
        }
    }

    let existing = storage.existing_claims();
    let has_new_replicas = length(existing.len()) < batch.size;
    for (position, template) in batch.pod_set.claim_templates.iter().enumerate() {
        let of_replicas =
            existing.values().map(|all| all.get(&position).copied().unwrap_or(template));
        let claims: Vec<&Claim> = of_replicas.chain(has_new_replicas.then_some(template)).collect();
        let drivers: BTreeSet<_> = claims.iter().map(|claim| storage.driver_of(claim)).collect();
        // Claims from an earlier template may have another driver. Then none is needed by all.
        if let (1, Some(Some(driver))) = (drivers.len(), drivers.first()) {
            let needed = all.entry(driver).or_default();
            needed.per_replica += 1;
            needed.own.extend(claims.iter().filter_map(|claim| storage.handle_of(claim, driver)));
        }
    }
    all
}

/// Of the nodes with their `limits`, those that would take fewer replicas if every claim of their
/// pods were a volume of this driver.
fn worth_reading(
    batch: &Batch,
    feasibility: &Feasibility,
    needed: &Needed,
    limits: &[(NodeId, i64)],
) -> Vec<(NodeId, i64)> {
    let goal = batch.size + 1;
    let mut least_room = feasibility.room();
    let mut doubtful = Vec::new();
    for (node, limit) in limits.iter().copied() {
        let claims = batch.view.index().nodes.load(node).map_or(0, |load| load.claims);
        let least = needed.replicas_within(limit - claims, 0);
        if claims > 0 && least < least_room[node].min(goal) {
            doubtful.push((node, limit));
        }
        least_room[node] = least_room[node].min(least);
    }
    if doubtful.len() > ALWAYS_READ
        && feasibility.constraints.count(least_room, goal).placeable >= goal
    {
        doubtful.clear();
    }
    doubtful
}

/// The handles of the driver's volumes that staying pods have on a node.
fn attached_to(node: NodeId, driver: &str, batch: &Batch, storage: &Storage) -> BTreeSet<u64> {
    let claims = batch.view.objects(&kinds::CLAIMS);
    let mut handles = BTreeSet::new();
    for cohort in batch.view.pods().on_node(node) {
        if cohort.shape.claims().is_empty() || batch.can_preempt(cohort.shape) {
            continue;
        }
        for pod in cohort.members.iter().filter(|pod| pod.node == Some(node)) {
            let names = cohort.shape.claims().iter().map(|claim| claim.name.for_pod(&pod.name));
            let mounted = names.filter_map(|name| claims.get(cohort.namespace, &name));
            handles.extend(mounted.filter_map(|claim| storage.handle_of(claim, driver)));
        }
    }
    handles
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::scheduling::filters::tests::{Row, neighbour, row, terminating};
    use crate::scene::objects::{
        DRIVER, With, attach_limit, claim_spec, disk, local_class, mounts, node,
    };

    /// The first two nodes attach 3 volumes each.
    fn limited(behaviour: &'static str) -> Row {
        row(behaviour)
            .given([attach_limit("node-1", 3), attach_limit("node-2", 3)])
            .given([local_class().with(json!({"provisioner": DRIVER}))])
            .given(["a", "b", "c", "d"].map(|name| disk(name, "ReadWriteMany")).concat())
    }

    #[test]
    fn shared_volumes_count_once_for_a_node() {
        let holder = neighbour("web", 1).mounting(&["a", "b"]);
        let beside =
            |behaviour, claims| limited(behaviour).given([holder.clone()]).pod(mounts(claims));

        limited("too many")
            .pod(mounts(&["a", "b", "c", "d"]))
            .gives("AttachLimit AttachLimit 8 8", 16);
        beside("too many beside another pod's", &["c", "d"]).gives("AttachLimit 8 8 8", 24);
        beside("which may be the same", &["a", "b", "c"]).gives("8 8 8 8", 32);
        beside("or be preempted", &["c", "d"]).preempting().gives("8 8 8 8", 32);
        beside("or be going", &["c", "d"])
            .given([terminating(holder.clone())])
            .gives("8 8 8 8", 32);
    }

    #[test]
    fn each_replicas_own_volumes_count_for_it() {
        let template = |name| json!({"metadata": {"name": name}, "spec": claim_spec()});
        let one = json!({"volumeClaimTemplates": [template("data")]});
        let two = json!({"volumeClaimTemplates": [template("data"), template("log")]});
        let of_another_driver = disk("data-app-0", "ReadWriteOnce")
            .map(|one| one.with(json!({"spec": {"csi": {"driver": "other"}}})));

        limited("one each").spec(&one).gives("3 3 8 8", 22);
        limited("two each").spec(&two).gives("1 1 8 8", 18);
        limited("and a shared one").spec(&one).pod(mounts(&["a"])).gives("2 2 8 8", 20);
        limited("beside another pod's")
            .given([neighbour("web", 1).mounting(&["a", "b"])])
            .spec(&one)
            .gives("1 3 8 8", 20);
        limited("not all of one driver").given(of_another_driver).spec(&one).gives("8 8 8 8", 32);
    }

    #[test]
    fn every_node_of_a_large_cluster_is_read_if_that_decides() {
        let full = (1..=100).flat_map(|number| {
            let limit = attach_limit(&format!("node-{number}"), 1);
            [node(number), limit, neighbour("web", number).mounting(&["a"])]
        });
        limited("all are full")
            .given(full)
            .pod(mounts(&["b"]))
            .gives(&["AttachLimit"; 100].join(" "), 0);
    }
}
