//! Looks up a batch's claims, volumes and storage classes, for the filters and for quota.

mod drivers;
mod reach;

use std::collections::{BTreeMap, BTreeSet};

pub(super) use self::drivers::Exclusive;
pub(super) use self::reach::{NodeFinder, is_local, zones_in};
use super::batch::Batch;
use super::feasibility::Feasibility;
use crate::model::cluster::projections::{PersistentVolume, StorageClass};
use crate::model::cluster::{Objects, kinds};
use crate::objects::affinity::HOSTNAME;
use crate::objects::volume::{Claim, Volume};

/// By the replica's ordinal, and then by the position of the claim's template.
pub(super) type ClaimsByOrdinal<'a> = BTreeMap<i64, BTreeMap<usize, &'a Claim>>;

pub(super) struct Storage<'a> {
    batch: &'a Batch<'a>,
    claims: Objects<'a, Claim>,
    volumes: Objects<'a, PersistentVolume>,
    classes: Objects<'a, StorageClass>,
}

impl<'a> Storage<'a> {
    /// `None` for pods without claims, so that no verdict on them rests on these three kinds.
    pub fn of(batch: &'a Batch<'a>) -> Option<Self> {
        let has_claims = !batch.pod_set.claim_templates.is_empty()
            || batch.replica.spec.volumes.iter().any(Volume::has_claim);
        has_claims.then(|| Self {
            batch,
            claims: batch.view.objects(&kinds::CLAIMS),
            volumes: batch.view.objects(&kinds::VOLUMES),
            classes: batch.view.objects(&kinds::STORAGE_CLASSES),
        })
    }

    /// The pod's volumes, but for those that a claim template of the same name replaces.
    pub fn pod_volumes(&self) -> impl Iterator<Item = &'a Volume> + use<'a> {
        let Batch { pod_set, replica, .. } = self.batch;
        replica.spec.volumes.iter().filter(|volume| {
            !pod_set.claim_templates.iter().any(|template| template.name == volume.name)
        })
    }

    /// The existing claims that every replica mounts, each once.
    pub fn shared_claims(&self) -> Vec<&'a Claim> {
        let sources = self.pod_volumes().filter_map(|one| one.persistent_volume_claim.as_ref());
        let names: BTreeSet<_> = sources.map(|source| &source.claim_name).collect();
        names.into_iter().filter_map(|name| self.claim(name)).collect()
    }

    /// A claim that is being deleted is as good as gone.
    pub fn claim(&self, name: &str) -> Option<&'a Claim> {
        self.claims.get(self.batch.namespace(), name).filter(|claim| !claim.deleting)
    }

    pub fn volume_of(&self, claim: &Claim) -> Option<&'a PersistentVolume> {
        self.volumes.get("", claim.volume.as_deref()?)
    }

    pub fn class(&self, name: &str) -> Option<&'a StorageClass> {
        self.classes.get("", name)
    }

    /// A claim's class, or else the [`default_class`].
    pub fn class_name_of<'c>(&self, claim: &'c Claim) -> Option<&'c str>
    where
        'a: 'c,
    {
        claim.class.as_deref().or_else(|| default_class(&self.classes))
    }

    /// The claims that the batch's replicas have already, which are named
    /// `<template>-<workload>-<ordinal>`.
    pub fn existing_claims(&self) -> ClaimsByOrdinal<'a> {
        let pod_set = self.batch.pod_set;
        let mut by_ordinal = ClaimsByOrdinal::new();
        for (position, template) in pod_set.claim_templates.iter().enumerate() {
            let prefix = format!("{}-{}-", template.name, pod_set.stem());
            for (name, claim) in self.claims.starting_with(pod_set.namespace(), &prefix) {
                if let Ok(ordinal) = name[prefix.len()..].parse()
                    && self.batch.ordinals.contains(ordinal)
                    && !claim.deleting
                {
                    by_ordinal.entry(ordinal).or_default().insert(position, claim);
                }
            }
        }
        by_ordinal
    }

    /// Whether an existing claim competes for the same volumes as new ones from `template`. One
    /// that was made from an earlier template may not, and nothing is assumed of it.
    pub fn awaits_volume_like(&self, claim: &Claim, template: &Claim) -> bool {
        claim.volume.is_none()
            && self.class_name_of(claim) == self.class_name_of(template)
            && claim.size == template.size
            && claim.selector == template.selector
    }

    /// The existing volumes that a claim, or a claim made from a template, could be bound to.
    pub fn free_volumes_for(&self, claim: &Claim, class: &str) -> Vec<&'a PersistentVolume> {
        let volumes = self.volumes.within("").map(|(_, volume)| volume);
        volumes.filter(|volume| self.can_bind(volume, claim, class)).collect()
    }

    fn can_bind(&self, volume: &PersistentVolume, claim: &Claim, class: &str) -> bool {
        if !volume.usable || volume.size < claim.size {
            return false;
        }
        if let Some((namespace, name)) = &volume.claim {
            // It is reserved. A template's name is only the start of its claims' names.
            let may_be_ours =
                **namespace == *self.batch.namespace() && name.starts_with(&*claim.name);
            return may_be_ours
                && self.claims.get(namespace, name).is_none_or(|claim| claim.volume.is_none());
        }
        *volume.class == *class
            && volume.access.serves(claim.access)
            && claim.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
    }

    /// The one domain of `key` in which a claim's volume is, whatever nodes are added.
    fn fixed_domain(&self, claim: &Claim, key: &str) -> Option<&'a str> {
        let volume = self.volume_of(claim)?;
        if let Some(domain) = reach::only_value(volume, key) {
            return Some(domain);
        }
        let host = reach::only_value(volume, HOSTNAME)?;
        let mut nodes = self.batch.view.nodes().iter();
        let (_, node) = nodes.find(|(_, node)| node.labels.get(HOSTNAME) == Some(host))?;
        node.labels.get(key)
    }
}

/// The empty name if there is none. `None` if there are several, since the API server's choice
/// among them is not known.
pub(super) fn default_class<'a>(classes: &Objects<'a, StorageClass>) -> Option<&'a str> {
    let mut defaults = classes.within("").filter(|(_, class)| class.is_default);
    match (defaults.next(), defaults.next()) {
        (None, _) => Some(""),
        (Some((name, _)), None) => Some(name),
        (Some(_), Some(_)) => None,
    }
}

/// The one label that says where the volume of a claim is, if there is such a one.
pub fn place_of<'a>(batch: &Batch<'a>, claim: &str) -> Option<(&'a str, &'a str)> {
    let index = batch.view.index();
    let claim = index.objects(&kinds::CLAIMS).get(batch.namespace(), claim)?;
    reach::place_of(index.objects(&kinds::VOLUMES).get("", claim.volume.as_deref()?)?)
}

/// Two replicas that anti-affinity keeps apart, and whose volumes are in one domain. No new node
/// would cure that.
#[derive(Debug, Clone, PartialEq)]
pub struct VolumeConflict {
    pub key: String,
    pub domain: String,
    pub claims: [Box<str>; 2],
}

impl VolumeConflict {
    pub fn find(batch: &Batch, feasibility: &Feasibility) -> Option<Self> {
        let storage = Storage::of(batch)?;
        let existing = storage.existing_claims();
        for key in feasibility.constraints.anti_affinity_keys() {
            let mut claim_in = BTreeMap::new();
            for of_replica in existing.values() {
                let fixed = of_replica
                    .values()
                    .find_map(|claim| Some((storage.fixed_domain(claim, key)?, claim)));
                if let Some((domain, claim)) = fixed
                    && let Some(earlier) = claim_in.insert(domain, claim)
                {
                    let claims = [earlier.name.clone(), claim.name.clone()];
                    return Some(Self { key: key.into(), domain: domain.into(), claims });
                }
            }
        }
        None
    }
}
