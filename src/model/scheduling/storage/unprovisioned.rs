//! Volumes that the pods need, and that a provisioner has failed to make.

use super::Storage;
use crate::model::scheduling::Batch;
use crate::objects::volume::Claim;

pub enum Unprovisioned {
    /// A claim that the pods mount, by its name and its class.
    Claim { name: String, class: String },
    /// The class that is to provision their claims, with how many others wait for it.
    Class { name: String, claims: usize },
}

impl Unprovisioned {
    pub fn find(batch: &Batch) -> Option<Self> {
        let (storage, index) = (Storage::of(batch.borrowed())?, batch.view.index());
        let existing = storage.existing_claims();
        let mut unbound = storage.shared_claims();
        unbound.extend(existing.values().flat_map(|claims| claims.values()));
        unbound.retain(|claim| claim.volume.is_none());
        let class_of = |claim: &Claim| storage.class_name_of(claim).map(String::from);
        if let Some(claim) =
            unbound.iter().find(|claim| claim.is_provisioned && index.is_long_ago(claim.created))
        {
            return Some(Self::Claim { name: claim.name.to_string(), class: class_of(claim)? });
        }

        let has_new_replicas = i64::try_from(existing.len()).is_ok_and(|old| old < batch.size);
        let kept = storage
            .kept_claims()
            .filter_map(|(_, kept)| kept.template())
            .filter(|_| has_new_replicas);
        unbound.into_iter().chain(kept).chain(storage.ephemeral_claims()).find_map(|claim| {
            let name = class_of(claim)?;
            // A lone claim may just ask for what a working provisioner does not have.
            let waiting = index
                .unprovisioned_by(&name)
                .filter(|all| all.number > 1 || !all.has_ever_served)?;
            (!storage.has_free_volume_for(claim, &name))
                .then_some(Self::Class { name, claims: waiting.number })
        })
    }
}
