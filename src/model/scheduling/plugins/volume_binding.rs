//! Claims and their volumes: the scheduler's VolumeBinding and VolumeZone.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::model::cluster::kinds;
use crate::model::cluster::projections::{PersistentVolume, PodClaim, StorageClass};
use crate::model::cluster::view::Missing;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::bound::UNLIMITED;
use crate::model::scheduling::constraints::{
    Constraint, Constraints, Effect, NewVolumes, PoolSource, VolumePool, VolumeReach,
};
use crate::model::scheduling::finder::NodeFinder;
use crate::model::scheduling::reason::{Miss, Reason, ReasonKind};
use crate::model::scheduling::storage::{ClaimsByReplica, Reach, Storage, is_local, volume_of};
use crate::objects::volume::Claim;

pub static VOLUME: ReasonKind =
    ReasonKind { miss: Miss::OutOfReach, name: "Volume", words: "cannot reach {}" };
pub static NO_CAPACITY: ReasonKind = ReasonKind {
    miss: Miss::Full,
    name: "NoCapacity",
    words: "does not have enough free storage of the class {}",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let Some(storage) = Storage::of(constraints.batch) else { return };
    let finder = NodeFinder { nodes: constraints.batch.view.nodes(), cache: constraints.cache };
    let mut binder = Binder { storage: &storage, finder, constraints };

    storage.shared_names().into_iter().for_each(|name| binder.shared_claim(name));
    storage.ephemeral_claims().for_each(|template| binder.new_claims(template, BTreeSet::new()));
    let existing = storage.existing_claims();
    for (replica, claims) in &existing {
        claims.values().for_each(|claim| binder.bound_claim(claim, Some(*replica)));
    }
    storage
        .kept_claims()
        .for_each(|(position, kept)| binder.kept_claims(kept, position, &existing));
}

pub fn out_of_reach(claim: &str, batch: BatchRef) -> Reason {
    VOLUME.about(volume_of(claim, batch.namespace, batch.view.index()))
}

struct Binder<'a, 'b> {
    storage: &'b Storage<'a>,
    finder: NodeFinder<'a>,
    constraints: &'b mut Constraints<'a>,
}

impl<'a> Binder<'a, '_> {
    /// One claim that every replica mounts.
    fn shared_claim(&mut self, name: &'a str) {
        match self.storage.claim(name) {
            Some(claim) if claim.volume.is_some() => self.bound_claim(claim, None),
            Some(claim) => {
                let Some(NewVolumes { pools, .. }) = self.supply(claim) else { return };
                let stocked = pools.iter().filter(|pool| pool.replicas > 0);
                self.within(name, Reach::union(stocked.map(|pool| &pool.reach)), false, None);
            }
            None => self.unknown_volume(name, Missing::Claim(name.into()), None),
        }
    }

    /// A claim that is not bound rules out no node.
    fn bound_claim(&mut self, claim: &'a Claim, replica: Option<i64>) {
        match (self.storage.volume_of(claim), &claim.volume) {
            (Some(volume), _) => {
                self.within(&claim.name, self.finder.reaching(volume), is_local(volume), replica);
            }
            (None, Some(name)) => {
                self.unknown_volume(&claim.name, Missing::Volume(name.to_string()), replica);
            }
            (None, None) => {}
        }
    }

    /// No node can use a claim or a volume that does not exist. One that comes could be anywhere.
    fn unknown_volume(&mut self, claim: &'a str, missing: Missing, replica: Option<i64>) {
        if !self.may_come(missing, format!("has the claim {claim}, whose volume is not known")) {
            self.within(claim, Reach::of(Vec::new()), false, replica);
        }
    }

    fn within(&mut self, claim: &'a str, reach: Reach, is_local: bool, replica: Option<i64>) {
        if reach != Reach::Anywhere {
            let volume = VolumeReach { claim, reach, is_local, replica };
            self.constraints.all.push(Constraint::Volume(volume));
        }
    }

    /// Whether to go on as if it were there. A simulation does, and is then unsure.
    fn may_come(&mut self, missing: Missing, doubt: String) -> bool {
        self.constraints.doubt(Effect::Either, doubt);
        self.constraints.awaits(missing) || self.constraints.batch.is_simulated()
    }

    /// For the replicas whose claim at this position has no volume yet.
    fn kept_claims(&mut self, kept: &'a PodClaim, position: usize, existing: &ClaimsByReplica) {
        let (template, mut exempt, mut bound) = (kept.template(), BTreeSet::new(), 0);
        for (replica, claims) in existing {
            let Some(claim) = claims.get(&position) else { continue };
            bound += i64::from(claim.volume.is_some());
            // One that asks for something else than the template is assumed to get it.
            if template.is_none_or(|template| !self.storage.awaits_volume_like(claim, template)) {
                exempt.insert(*replica);
            }
        }
        let size = self.constraints.batch.size();
        let exempted = exempt.len().try_into().unwrap_or(size);
        if bound < exempted || (template.is_none() && bound < size) {
            let name = kept.name.for_pod("<pod>");
            let words = format!("has a claim {name} whose volume is not known");
            self.constraints.doubt(Effect::Either, words);
        }
        if let Some(template) = template.filter(|_| exempted < size) {
            self.new_claims(template, exempt);
        }
    }

    fn new_claims(&mut self, template: &'a Claim, exempt: BTreeSet<i64>) {
        if let Some(volumes) = self.supply(template) {
            self.constraints.all.push(Constraint::NewVolumes(NewVolumes { exempt, ..volumes }));
        }
    }

    /// What the claim's class can provision, and the free volumes that match the claim. `None` if
    /// any node can have as many as are needed, which is also assumed where it is not known.
    fn supply(&mut self, claim: &'a Claim) -> Option<NewVolumes<'a>> {
        let needs_a_volume = || format!("needs a free volume for the claim {}", claim.name);
        let Some(name) = self.storage.class_name_of(claim) else {
            self.constraints.doubt(Effect::Either, needs_a_volume());
            return None;
        };
        let provisioned = match self.storage.class(name) {
            Some(class) if class.provisioner.is_some() => self.provisioned(claim, name, class)?,
            // Nothing provisions, so only free volumes will do. More may come in the same apply.
            class => {
                let missing = if class.is_none() && !name.is_empty() {
                    Missing::StorageClass(name.into())
                } else {
                    Missing::VolumesOfClass(name.into())
                };
                (!self.may_come(missing, needs_a_volume())).then(Arc::default)?
            }
        };
        let (finder, storage) = (self.finder, self.storage);
        let key = storage.demand_of(claim, name);
        let unclaimed = || pools_of(storage.unclaimed_volumes_for(claim, name), finder);
        let mut free = finder.cache.of_nodes(finder.nodes, key, unclaimed);
        free = joined(free, pools_of(storage.reserved_volumes_for(claim), finder));
        if !free.is_empty() {
            let words = format!("may get a free volume for the claim {}", claim.name);
            self.constraints.doubt(Effect::Helps, words);
        }
        let pools = joined(provisioned, free);
        let (bytes, exempt) = (claim.size.units(), BTreeSet::new());
        Some(NewVolumes { claim: &claim.name, class: name, bytes, pools, exempt })
    }

    /// Where a class can make volumes for such a claim. `None` if it can anywhere, without limit.
    fn provisioned(
        &mut self,
        claim: &Claim,
        name: &str,
        class: &StorageClass,
    ) -> Option<Arc<[VolumePool]>> {
        let (finder, size) = (self.finder, claim.size);
        let is_tracked = self.storage.tracks_capacity(name)
            && size.units() > 0
            && !self.constraints.awaits(Missing::Capacity(name.into()));
        let capacities = self.constraints.batch.view.index().objects(&kinds::STORAGE_CAPACITIES);
        let key = (name, &class.topologies, is_tracked.then(|| (size, capacities.version())));
        finder.cache.of_nodes(finder.nodes, key, || {
            let allowed = class.topologies.as_ref().map(|terms| Reach::of(finder.matching(terms)));
            if !is_tracked {
                let source = PoolSource::Provisioner(None);
                return Some([VolumePool { replicas: UNLIMITED, reach: allowed?, source }].into());
            }
            let allowed = allowed.unwrap_or(Reach::Anywhere);
            let each = self.storage.capacities_of(name).map(|capacity| VolumePool {
                replicas: capacity.volumes_of(size).min(UNLIMITED),
                reach: Reach::of(finder.matching(&capacity.nodes)).intersection(&allowed),
                source: PoolSource::Provisioner(Some(capacity.bytes_left())),
            });
            Some(each.collect())
        })
    }
}

fn pools_of<'v>(
    free: impl Iterator<Item = &'v PersistentVolume>,
    finder: NodeFinder,
) -> Arc<[VolumePool]> {
    let mut by_reach = BTreeMap::<Reach, i64>::new();
    free.for_each(|volume| *by_reach.entry(finder.reaching(volume)).or_default() += 1);
    let each = by_reach.into_iter();
    each.map(|(reach, replicas)| VolumePool { replicas, reach, source: PoolSource::Free }).collect()
}

/// Copies nothing if either is empty, as one nearly always is.
fn joined(first: Arc<[VolumePool]>, second: Arc<[VolumePool]>) -> Arc<[VolumePool]> {
    match (first.is_empty(), second.is_empty()) {
        (_, true) => first,
        (true, false) => second,
        (false, false) => [&*first, &*second].concat().into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::row;
    use crate::scene::objects::{
        DRIVER, HOSTNAME, With, ZONE, claim_spec, csi_driver, local_class, local_volume, node,
        object, pod,
    };

    /// A claim, and the volume that it is bound to on the nodes with this label.
    fn bound(name: &str, key: &str, value: &str) -> [Value; 2] {
        let claim = json!({"spec": claim_spec().with(json!({"volumeName": name}))});
        let reserved = json!({"spec": {"claimRef": {"namespace": "default", "name": name}}});
        [
            object("v1", "PersistentVolumeClaim", name).with(claim),
            local_volume(name, key, value).with(reserved),
        ]
    }

    fn with_claims(replicas: u32) -> Value {
        let template = json!({"metadata": {"name": "data"}, "spec": claim_spec()});
        json!({"replicas": replicas, "volumeClaimTemplates": [template]})
    }

    #[test]
    fn a_shared_claim_rejects_the_nodes_that_cannot_reach_it() {
        let mount =
            json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]});
        let [claim, volume] = bound("a", ZONE, "a");
        let by_label =
            json!({"metadata": {"labels": {ZONE: "b__c"}}, "spec": {"nodeAffinity": null}});

        row("by the volume's affinity")
            .given([claim.clone(), volume.clone()])
            .pod(mount.clone())
            .gives("8 Volume Volume 8", 16);
        row("by its zone label")
            .given([claim, volume.with(by_label)])
            .pod(mount.clone())
            .gives("Volume 8 8 Volume", 16);
        row("a missing claim is nowhere")
            .pod(mount.clone())
            .gives("Volume Volume Volume Volume", 0);
        row("and may turn up anywhere").pod(mount).once_nothing_is_missing().gives("8 8 8 8", 32);
    }

    #[test]
    fn each_replica_needs_room_where_its_own_volume_is() {
        let on_node_1 =
            ["data-app-0", "data-app-1"].map(|name| bound(name, HOSTNAME, "node-1")).concat();

        row("both fit").given(on_node_1.clone()).spec(&with_claims(2)).gives("8 8 8 8", 2);
        row("room elsewhere is no use")
            .given(on_node_1)
            .given([pod("other", 1, "7Gi")])
            .spec(&with_claims(2))
            .gives("1 8 8 8", 1);
    }

    #[test]
    fn a_new_claim_needs_a_free_volume_or_a_provisioner() {
        let free =
            [local_class(), local_volume("a", HOSTNAME, "node-1"), local_volume("b", ZONE, "b")];
        let too_small = free[2].clone().with(json!({"spec": {"capacity": {"storage": "1Mi"}}}));
        let provisioning = local_class().with(json!({"provisioner": "disks"}));
        let zones = json!([{"matchLabelExpressions": [{"key": ZONE, "values": ["c"]}]}]);

        row("one for each free volume")
            .given(free.clone())
            .spec(&with_claims(10))
            .gives("8 8 8 8", 2);
        row("that is large enough")
            .given(free.clone())
            .given([too_small])
            .spec(&with_claims(10))
            .gives("8 8 8 8", 1);
        row("more may come")
            .given(free)
            .spec(&with_claims(10))
            .once_nothing_is_missing()
            .gives("8 8 8 8", 32);
        row("a provisioner has no limit")
            .given([provisioning.clone()])
            .spec(&with_claims(10))
            .gives("8 8 8 8", 32);
        let zonal = provisioning.with(json!({"allowedTopologies": zones}));
        row("but for its topologies")
            .given([zonal.clone()])
            .spec(&with_claims(10))
            .gives("8 8 8 8", 8);
        row("which the scheduler ignores in a class that binds at once")
            .given([zonal.with(json!({"volumeBindingMode": "Immediate"}))])
            .spec(&with_claims(10))
            .gives("8 8 8 8", 32);
    }

    #[test]
    fn a_driver_that_tracks_capacity_provisions_only_where_it_reports_some() {
        let class = local_class().with(json!({"provisioner": DRIVER}));
        let tracking = [class.clone(), csi_driver(json!({"storageCapacity": true}))];
        let in_zone = |zone: &str, amounts: Value| {
            let place =
                json!({"storageClassName": "local", "nodeTopology": {"matchLabels": {ZONE: zone}}});
            object("storage.k8s.io/v1", "CSIStorageCapacity", zone).with(place).with(amounts)
        };
        let some = in_zone("b", json!({"capacity": "3Gi"}));
        let in_pieces = in_zone("c", json!({"capacity": "9Gi", "maximumVolumeSize": "1Mi"}));
        let ten = |behaviour| row(behaviour).spec(&with_claims(10));

        ten("none is reported").given(tracking.clone()).gives("8 8 8 8", 0);
        ten("some is").given(tracking.clone()).given([some, in_pieces]).gives("8 8 8 8", 3);
        ten("more may be").given(tracking).once_nothing_is_missing().gives("8 8 8 8", 32);
        ten("it does not track").given([class, csi_driver(json!({}))]).gives("8 8 8 8", 32);
    }

    #[test]
    fn an_in_tree_volume_is_reached_by_its_csi_drivers_zone_label() {
        let mount =
            json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]});
        let [claim, volume] = bound("a", "failure-domain.beta.kubernetes.io/zone", "b");
        let labelled = node(2).with(json!({"metadata": {"labels": {"topology.gke.io/zone": "b"}}}));
        for (source, expected, placeable) in [
            ("gcePersistentDisk", "Volume 8 Volume Volume", 8),
            ("awsElasticBlockStore", "Volume Volume Volume Volume", 0),
            ("csi", "Volume Volume Volume Volume", 0),
        ] {
            row(source)
                .given([labelled.clone(), claim.clone()])
                .given([volume.clone().with(json!({"spec": {source: {}}}))])
                .pod(mount.clone())
                .gives(expected, placeable);
        }
    }
}
