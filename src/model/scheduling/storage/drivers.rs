//! What the CSI driver behind a claim allows.
//!
//! Where drivers or their capacities cannot be read, each answer is the one that denies nothing.

use super::Storage;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{CsiDriver, StorageCapacity, VolumeSource};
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
                .is_some_and(|class| self.free_volumes_for(claim, class).is_empty())
    }

    /// What a class's driver has published for it. `None` if the scheduler does not look at that.
    pub fn capacities_of(&self, class_name: &str) -> Option<Vec<&'a StorageCapacity>> {
        let class = self.class(class_name).filter(|class| class.waits_for_consumer)?;
        self.driver(class.provisioner.as_deref()?).filter(|driver| driver.tracks_capacity)?;
        let all = self.batch.view.index().if_known(&kinds::STORAGE_CAPACITIES)?.select(None);
        Some(all.map(|(_, one)| one).filter(|one| *one.class == *class_name).collect())
    }

    fn driver(&self, name: &str) -> Option<&'a CsiDriver> {
        self.batch.view.index().if_known(&kinds::CSI_DRIVERS)?.get("", name)
    }
}
