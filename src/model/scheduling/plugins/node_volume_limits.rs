//! The most volumes that a CSI driver attaches to one node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::cluster::kinds;
use crate::model::scheduling::constraints::{Attachments, Constraint, Constraints, Effect};
use crate::model::scheduling::reason::{Miss, ReasonKind};
use crate::model::scheduling::storage::Storage;

static ATTACH_LIMIT: ReasonKind = ReasonKind {
    miss: Miss::Occupied,
    name: "AttachLimit",
    words: "cannot attach enough volumes of {}",
};

type ByDriver<'a> = BTreeMap<&'a str, Attachments<'a>>;

pub(super) fn constrain(constraints: &mut Constraints) {
    let index = constraints.batch.view.index();
    let Some(csi_nodes) = index.if_known(&kinds::CSI_NODES) else { return };
    if constraints.batch.size() == 0 || csi_nodes.is_empty() {
        return;
    }
    let Some(storage) = Storage::of(constraints.batch) else { return };
    for (driver, needed) in needed(&storage, constraints) {
        let (nodes, key) = (constraints.batch.view.nodes(), (driver, csi_nodes.version()));
        let limits: Arc<[_]> = constraints.cache.of_nodes(nodes, key, || {
            let limits = csi_nodes.within("").filter_map(|(name, node)| {
                Some((index.nodes.id_of(name)?, node.limit_of(driver)?))
            });
            let successors = nodes.successors().iter();
            let inherited = successors.filter_map(|(old, new)| {
                Some((*new, csi_nodes.get("", index.nodes.name(*old))?.limit_of(driver)?))
            });
            limits.chain(inherited).collect()
        });
        if !limits.is_empty() {
            constraints.all.push(Constraint::Attachments(Attachments { limits, ..needed }));
        }
    }
}

fn needed<'a>(storage: &Storage<'a>, constraints: &mut Constraints) -> ByDriver<'a> {
    let mut all = ByDriver::new();
    for claim in storage.shared_claims() {
        let Some(driver) = storage.driver_of(claim) else { continue };
        let (handle, shared) = (storage.handle_of(claim, driver), &mut of(driver, &mut all).shared);
        if handle.is_none() || shared.iter().all(|(_, known)| *known != handle) {
            shared.push((&claim.name, handle));
        }
    }
    for driver in storage.ephemeral_claims().filter_map(|template| storage.driver_of(template)) {
        of(driver, &mut all).per_replica += 1;
    }

    let existing = storage.existing_claims();
    let has_new_replicas =
        i64::try_from(existing.len()).is_ok_and(|old| old < constraints.batch.size());
    for (position, kept) in storage.kept_claims() {
        let template = kept.template();
        let of_replicas =
            existing.values().filter_map(|own| own.get(&position).copied().or(template));
        let claims: Vec<_> = of_replicas.chain(template.filter(|_| has_new_replicas)).collect();
        let drivers: BTreeSet<_> = claims.iter().map(|claim| storage.driver_of(claim)).collect();
        // Claims from an earlier template may have another driver. Then none is needed by all.
        if drivers.len() > 1 {
            constraints.doubt(Effect::Hinders, "has replicas whose volumes have different drivers");
        } else if let Some(Some(driver)) = drivers.first() {
            let needed = of(driver, &mut all);
            needed.per_replica += 1;
            needed.own.extend(claims.iter().filter_map(|claim| storage.handle_of(claim, driver)));
        }
    }
    all
}

fn of<'m, 'a>(driver: &'a str, all: &'m mut ByDriver<'a>) -> &'m mut Attachments<'a> {
    all.entry(driver).or_insert_with(|| Attachments {
        driver,
        limits: Arc::default(),
        shared: Vec::new(),
        per_replica: 0,
        own: BTreeSet::new(),
        reason: ATTACH_LIMIT.about(driver),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::scheduling::plugins::tests::{Row, neighbour, row, terminating};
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
