//! What the CSI driver behind a claim allows.
//!
//! Where drivers or their capacities cannot be read, each answer is the one that denies nothing.

use std::collections::BTreeSet;

use super::Storage;
use crate::model::cluster::projections::{CsiDriver, StorageCapacity, VolumeSource};
use crate::model::cluster::{NodeId, kinds};
use crate::objects::volume::Claim;

/// How a claim keeps the pods that share it from running together.
#[derive(Clone, Copy, PartialEq)]
pub enum Exclusive {
    ToOnePod,
    /// Its volume is a disk, which is attached to one node at a time.
    ToOneNode,
    /// The same, unless a driver that does not describe itself needs no attaching.
    LikelyToOneNode,
}

impl<'a> Storage<'a> {
    /// The CSI driver of a claim's volume or, while it has none, its class's provisioner.
    pub fn driver_of(&self, claim: &Claim) -> Option<&'a str> {
        if claim.volume.is_none() {
            return self.class(self.class_name_of(claim)?)?.provisioner.as_deref();
        }
        match &self.volume_of(claim)?.source {
            VolumeSource::Csi { driver, .. } => Some(driver),
            VolumeSource::InTreeDisk | VolumeSource::Other => None,
        }
    }

    /// What tells a claim's volume from the others of this driver. `None` if it has none of those.
    pub fn handle_of(&self, claim: &Claim, of_driver: &str) -> Option<u64> {
        match &self.volume_of(claim)?.source {
            VolumeSource::Csi { driver, handle } if **driver == *of_driver => Some(*handle),
            _ => None,
        }
    }

    /// The handles of a driver's volumes that a node has for its staying pods of `priority` or higher.
    pub fn attached_to(&self, node: NodeId, driver: &str, priority: i32) -> BTreeSet<u64> {
        let mut handles = BTreeSet::new();
        for cohort in self.batch.view.pods().on_node(node) {
            if cohort.shape.claims().is_empty() || cohort.shape.priority < priority {
                continue;
            }
            for pod in cohort.members.iter().filter(|pod| pod.node == Some(node)) {
                let names = cohort.shape.claims().iter().map(|claim| claim.name.for_pod(&pod.name));
                let mounted = names.filter_map(|name| self.claims.get(cohort.namespace, &name));
                handles.extend(mounted.filter_map(|claim| self.handle_of(claim, driver)));
            }
        }
        handles
    }

    /// It is the volume's access modes that the attach-detach controller goes by.
    pub fn exclusivity(&self, claim: &Claim) -> Option<Exclusive> {
        if claim.access.is_single_pod() {
            return Some(Exclusive::ToOnePod);
        }
        if claim.volume.is_none() {
            return self.will_be_a_disk(claim).then_some(Exclusive::ToOneNode);
        }
        let volume = self.volume_of(claim).filter(|volume| volume.access.is_single_node())?;
        match &volume.source {
            VolumeSource::InTreeDisk => Some(Exclusive::ToOneNode),
            VolumeSource::Other => None,
            VolumeSource::Csi { driver, .. } => match self.driver(driver) {
                Some(driver) => driver.attaches.then_some(Exclusive::ToOneNode),
                None => Some(Exclusive::LikelyToOneNode),
            },
        }
    }

    /// A free volume that the claim could be bound to instead may be of any sort.
    fn will_be_a_disk(&self, claim: &Claim) -> bool {
        let driver = self.driver_of(claim).and_then(|name| self.driver(name));
        claim.access.is_single_node()
            && driver.is_some_and(|driver| driver.attaches)
            && self
                .class_name_of(claim)
                .is_some_and(|class| !self.has_free_volume_for(claim, class))
    }

    /// Whether the scheduler goes by what a class's driver has published, and that is known.
    pub fn tracks_capacity(&self, class_name: &str) -> bool {
        let class = self.class(class_name).filter(|class| class.waits_for_consumer);
        let driver = class.and_then(|class| self.driver(class.provisioner.as_deref()?));
        driver.is_some_and(|driver| driver.tracks_capacity)
            && self.batch.view.index().gap(&kinds::STORAGE_CAPACITIES.kind).is_none()
    }

    pub fn capacities_of(&self, class: &str) -> impl Iterator<Item = &'a StorageCapacity> {
        let all = self.batch.view.index().objects(&kinds::STORAGE_CAPACITIES).select(None);
        all.map(|(_, capacity)| capacity).filter(move |capacity| *capacity.class == *class)
    }

    fn driver(&self, name: &str) -> Option<&'a CsiDriver> {
        self.batch.view.index().if_known(&kinds::CSI_DRIVERS)?.get("", name)
    }
}
