//! Claims and their volumes: the scheduler's VolumeBinding and VolumeZone.
//!
//! A claim that all replicas share rejects the nodes that cannot reach its volume. Claims that each
//! replica has to itself reject no node, since a node that is wrong for one replica can be right
//! for another. They become constraints for the count: one for the claims that are bound, and one
//! for each template whose claims still need a volume.

use std::collections::BTreeMap;

use crate::model::cluster::projections::StorageClass;
use crate::model::cluster::view::Missing;
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::count::{Reach, VolumeConstraint, VolumePool};
use crate::model::scheduling::feasibility::{Feasibility, Rejection};
use crate::model::scheduling::storage::{ClaimsByOrdinal, NodeFinder, Storage};
use crate::objects::volume::Claim;

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let Some(storage) = Storage::of(batch) else { return };
    let existing = storage.existing_claims();
    let finder = NodeFinder::new(batch.view.nodes());
    let mut filter = Filter { batch, storage, finder, feasibility };

    for volume in filter.storage.pod_volumes() {
        if let Some(source) = &volume.persistent_volume_claim {
            filter.shared_claim(&source.claim_name);
        } else if let Some(ephemeral) = &volume.ephemeral {
            filter.new_claims(&ephemeral.volume_claim_template, 0);
        }
    }

    filter.bound_claims(&existing);
    for (position, template) in batch.pod_set.claim_templates.iter().enumerate() {
        let claims = existing.values().filter_map(|of_replica| of_replica.get(&position));
        // These replicas take nothing from the template's supply: their claim is bound, or asks
        // for something else, which is assumed to be there.
        let exempt = claims
            .map(|claim| i64::from(!filter.storage.awaits_volume_like(claim, template)))
            .sum();
        if exempt < batch.size {
            filter.new_claims(template, exempt);
        }
    }
}

struct Filter<'a, 'f> {
    batch: &'a Batch<'a>,
    storage: Storage<'a>,
    finder: NodeFinder<'a>,
    feasibility: &'f mut Feasibility,
}

/// Where claims that are not bound can get a volume.
enum Supply {
    /// On any node, as many as are needed. That is also assumed where it is not known.
    Unlimited,
    Limited(VolumeConstraint),
}

impl<'a> Filter<'a, '_> {
    /// One claim that every replica mounts.
    fn shared_claim(&mut self, name: &str) {
        let reach = match self.storage.claim(name) {
            Some(claim) => self.reach_of_shared(claim),
            None => self.reach_of_missing(Missing::Claim(name.into())),
        };
        if reach != Reach::Anywhere {
            let claim = self.feasibility.name_id(name);
            self.feasibility.reject(Rejection::Volume(claim), |node| !reach.includes(node));
        }
    }

    fn reach_of_shared(&mut self, claim: &Claim) -> Reach {
        if claim.volume.is_some() {
            return self.reach_of_bound(claim);
        }
        match self.supply(claim) {
            Supply::Unlimited => Reach::Anywhere,
            Supply::Limited(volumes) => volumes.reach(),
        }
    }

    /// Pins each replica that has bound claims to the nodes which reach all of their volumes.
    fn bound_claims(&mut self, existing: &ClaimsByOrdinal) {
        let mut pinned = BTreeMap::<Reach, (i64, &str)>::new();
        for of_replica in existing.values() {
            let (mut reach, mut named) = (Reach::Anywhere, None);
            for claim in of_replica.values() {
                reach = reach.intersection(self.reach_of_bound(claim));
                named = named.or((reach != Reach::Anywhere).then_some(&*claim.name));
            }
            if let Some(claim) = named {
                pinned.entry(reach).or_insert((0, claim)).0 += 1;
            }
        }
        let Some(claim) = pinned.values().map(|(_, claim)| (*claim).into()).min() else { return };
        let each = pinned.into_iter().map(|(reach, (replicas, claim))| VolumePool {
            replicas,
            reach,
            bound_claim: Some(claim.into()),
        });
        let mut pools: Vec<_> = each.collect();
        let unpinned = self.batch.size - pools.iter().map(|pool| pool.replicas).sum::<i64>();
        pools.push(VolumePool::unbound(unpinned.max(0), Reach::Anywhere));
        self.feasibility.constraints.volumes.push(VolumeConstraint { claim, pools });
    }

    /// Each replica needs a volume for a claim like `template`, but for `exempt` of them.
    fn new_claims(&mut self, template: &Claim, exempt: i64) {
        if let Supply::Limited(mut volumes) = self.supply(template) {
            volumes.pools.push(VolumePool::unbound(exempt, Reach::Anywhere));
            // Templates of one class and size limit the batch alike, so one can speak for all.
            let known = &mut self.feasibility.constraints.volumes;
            if known.iter().all(|other| other.pools != volumes.pools) {
                known.push(volumes);
            }
        }
    }

    /// The nodes that can reach a claim's volume. A claim that is not bound rules none out.
    fn reach_of_bound(&mut self, claim: &Claim) -> Reach {
        let Some(name) = claim.volume.as_deref() else { return Reach::Anywhere };
        match self.storage.volume_of(claim) {
            Some(volume) => self.finder.reaching(volume),
            None => self.reach_of_missing(Missing::Volume(name.into())),
        }
    }

    /// No node can use a claim or a volume that does not exist. If the view expects it to arrive,
    /// it could turn out to be on any node.
    fn reach_of_missing(&mut self, missing: Missing) -> Reach {
        if self.is_expected(missing) { Reach::Anywhere } else { Reach::NOWHERE }
    }

    fn is_expected(&mut self, missing: Missing) -> bool {
        self.feasibility.awaits(missing, &self.batch.view)
    }

    /// What the claim's class can provision, and the free volumes that match the claim.
    fn supply(&mut self, claim: &Claim) -> Supply {
        let Some(class_name) = self.storage.class_name_of(claim) else { return Supply::Unlimited };
        let mut pools = Vec::new();
        match self.storage.class(class_name) {
            Some(class) if class.provisioner.is_some() => {
                let Some(new) = self.provisioned(claim, class_name, class) else {
                    return Supply::Unlimited;
                };
                pools = new;
            }
            // Nothing provisions, so only free volumes will do. More may come in the same apply.
            class => {
                let missing = if class.is_none() && !class_name.is_empty() {
                    Missing::StorageClass(class_name.into())
                } else {
                    Missing::VolumesOfClass(class_name.into())
                };
                if self.is_expected(missing) {
                    return Supply::Unlimited;
                }
            }
        }

        let mut free = BTreeMap::<Reach, i64>::new();
        for volume in self.storage.free_volumes_for(claim, class_name) {
            *free.entry(self.finder.reaching(volume)).or_default() += 1;
        }
        pools.extend(free.into_iter().map(|(reach, volumes)| VolumePool::unbound(volumes, reach)));
        Supply::Limited(VolumeConstraint { claim: claim.name.clone(), pools })
    }

    /// Where a class can make volumes for such a claim. `None` if it can anywhere, without limit.
    fn provisioned(
        &mut self,
        claim: &Claim,
        class_name: &str,
        class: &'a StorageClass,
    ) -> Option<Vec<VolumePool>> {
        // One more than the batch, so that the count can also tell whether there is any spare.
        let enough = self.batch.size + 1;
        let allowed = class.topologies.as_ref().map(|all| Reach::Only(self.finder.matching(all)));
        let capacities = self.storage.capacities_of(class_name).filter(|_| {
            claim.size.units() > 0 && !self.is_expected(Missing::Capacity(class_name.into()))
        });
        let Some(capacities) = capacities else {
            return Some(vec![VolumePool::unbound(enough, allowed?)]);
        };
        let each = capacities.into_iter().map(|capacity| {
            let mut nodes = self.finder.matching(&capacity.nodes);
            nodes.retain(|node| allowed.as_ref().is_none_or(|reach| reach.includes(*node)));
            VolumePool::unbound(capacity.volumes_of(claim.size).min(enough), Reach::Only(nodes))
        });
        Some(each.collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::row;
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
