//! Looks up a batch's claims, volumes and storage classes, for the plugins and for quota.

mod drivers;
mod reach;
mod unprovisioned;

use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

pub(super) use self::drivers::Exclusive;
pub(super) use self::reach::{Reach, is_local, names_one_node, zones_in};
pub use self::unprovisioned::Unprovisioned;
use super::batch::{Batch, BatchRef, Members};
use super::bound::Feasibility;
use super::cache::Cache;
use super::finder::NodeFinder;
use crate::model::cluster::projections::{PersistentVolume, PodClaim, StorageClass};
use crate::model::cluster::{Cluster, Objects, kinds};
use crate::objects::affinity::HOSTNAME;
use crate::objects::volume::Claim;

/// By the replica, and then by the claim's position among the pod's.
pub(super) type ClaimsByReplica<'a> = BTreeMap<i64, BTreeMap<usize, &'a Claim>>;

pub(super) struct Storage<'a> {
    batch: BatchRef<'a>,
    claims: Objects<'a, Claim>,
    volumes: Objects<'a, PersistentVolume>,
    classes: Objects<'a, StorageClass>,
}

impl<'a> Storage<'a> {
    /// `None` for pods without claims, so that no verdict on them rests on these three kinds.
    pub fn of(batch: BatchRef<'a>) -> Option<Self> {
        (!batch.replica.claims.is_empty()).then(|| Self {
            batch,
            claims: batch.view.objects(&kinds::CLAIMS),
            volumes: batch.view.objects(&kinds::VOLUMES),
            classes: batch.view.objects(&kinds::STORAGE_CLASSES),
        })
    }

    /// The names of the claims that every replica mounts, each once.
    pub fn shared_names(&self) -> BTreeSet<&'a str> {
        self.batch.replica.claims.iter().filter_map(|claim| claim.name.shared()).collect()
    }

    /// Those of them that exist.
    pub fn shared_claims(&self) -> Vec<&'a Claim> {
        self.shared_names().into_iter().filter_map(|name| self.claim(name)).collect()
    }

    /// The templates of the claims that come and go with a pod.
    pub fn ephemeral_claims(&self) -> impl Iterator<Item = &'a Claim> + use<'a> {
        let claims = self.batch.replica.claims.iter();
        claims.filter(|claim| !claim.is_kept_by_one_pod()).filter_map(PodClaim::template)
    }

    /// The claims that each replica keeps to itself, with their positions among the pod's.
    pub fn kept_claims(&self) -> impl Iterator<Item = (usize, &'a PodClaim)> + use<'a> {
        self.batch.replica.claims.iter().enumerate().filter(|(_, claim)| claim.is_kept_by_one_pod())
    }

    /// A claim that is being deleted is as good as gone.
    pub fn claim(&self, name: &str) -> Option<&'a Claim> {
        self.claims.get(self.batch.namespace, name).filter(|claim| !claim.deleting)
    }

    pub fn volume_of(&self, claim: &Claim) -> Option<&'a PersistentVolume> {
        self.volumes.get("", claim.volume.as_deref()?)
    }

    pub fn class(&self, name: &str) -> Option<&'a StorageClass> {
        self.classes.get("", name)
    }

    /// A claim's class, or else the [`Self::default_class`].
    pub fn class_name_of<'c>(&self, claim: &'c Claim) -> Option<&'c str>
    where
        'a: 'c,
    {
        claim.class.as_deref().map(String::as_str).or_else(|| self.default_class())
    }

    /// The empty name if there is none. `None` if there are several, since the API server's choice
    /// among them is not known.
    pub fn default_class(&self) -> Option<&'a str> {
        let mut defaults = self.classes.within("").filter(|(_, class)| class.is_default);
        match (defaults.next(), defaults.next()) {
            (None, _) => Some(""),
            (Some((name, _)), None) => Some(name),
            (Some(_), Some(_)) => None,
        }
    }

    /// Those of the kept claims that exist.
    pub fn existing_claims(&self) -> ClaimsByReplica<'a> {
        let mut all = ClaimsByReplica::new();
        for (position, kept) in self.kept_claims() {
            for (replica, claim) in self.existing(kept) {
                all.entry(replica).or_default().insert(position, claim);
            }
        }
        all
    }

    /// A set may ask for far more replicas than there are claims, so those are found by a prefix.
    fn existing(&self, kept: &PodClaim) -> Vec<(i64, &'a Claim)> {
        match self.batch.members {
            Members::Named(pods) => {
                let each = pods.iter().map(|pod| self.claim(&kept.name.for_pod(&pod.name)));
                (0..).zip(each).filter_map(|(replica, claim)| Some((replica, claim?))).collect()
            }
            Members::OfSet(pod_set, ordinals, _) => {
                let prefix = kept.name.for_pod(&format!("{}-", pod_set.stem()));
                let named = self.claims.starting_with(self.batch.namespace, &prefix);
                let numbered = named
                    .filter_map(|(name, claim)| Some((name[prefix.len()..].parse().ok()?, claim)));
                numbered
                    .filter(|(ordinal, claim)| ordinals.contains(*ordinal) && !claim.deleting)
                    .collect()
            }
        }
    }

    /// Whether an existing claim competes for the same volumes as new ones from `template`. One
    /// that was made from an earlier template may not, and nothing is assumed of it.
    pub fn awaits_volume_like(&self, claim: &Claim, template: &Claim) -> bool {
        claim.volume.is_none()
            && self.class_name_of(claim) == self.class_name_of(template)
            && claim.size == template.size
            && claim.selector == template.selector
    }

    /// Whether a claim, or a claim made from a template, could be bound to a volume that exists.
    pub fn has_free_volume_for(&self, claim: &Claim, class: &str) -> bool {
        self.reserved_volumes_for(claim)
            .chain(self.unclaimed_volumes_for(claim, class))
            .next()
            .is_some()
    }

    /// A template's name is only a part of its claims' names.
    pub fn reserved_volumes_for(
        &self,
        claim: &Claim,
    ) -> impl Iterator<Item = &'a PersistentVolume> {
        let is_for_it = |(namespace, name): &(Box<str>, Box<str>)| {
            **namespace == *self.batch.namespace
                && name.contains(&*claim.name)
                && self.claims.get(namespace, name).is_none_or(|claim| claim.volume.is_none())
        };
        let reserved = self.batch.view.index().reserved_volumes(self.batch.namespace);
        reserved.filter(move |volume| {
            volume.size >= claim.size && volume.claim.as_ref().is_some_and(is_for_it)
        })
    }

    pub fn unclaimed_volumes_for(
        &self,
        claim: &Claim,
        class: &str,
    ) -> impl Iterator<Item = &'a PersistentVolume> {
        self.batch.view.index().unclaimed_volumes(class).filter(move |volume| {
            volume.claim.is_none()
                && *volume.class == *class
                && volume.size >= claim.size
                && volume.access.serves(claim.access)
                && claim.selector.as_ref().is_none_or(|selector| selector.matches(&volume.labels))
        })
    }

    /// All that [`Self::unclaimed_volumes_for`] reads, for the key of a memo.
    pub fn demand_of<'c>(&self, claim: &'c Claim, class: &'c str) -> impl Hash + use<'c> {
        (self.volumes.version(), class, claim.size, claim.access, &claim.selector)
    }

    /// The one domain of `key` in which a claim's volume is, whatever nodes are added.
    fn fixed_domain(&self, claim: &Claim, key: &str, cache: &Cache) -> Option<&'a str> {
        let volume = self.volume_of(claim)?;
        if let Some(domain) = reach::only_value(volume, key) {
            return Some(domain);
        }
        let host = reach::only_value(volume, HOSTNAME)?;
        let nodes = self.batch.view.nodes();
        nodes.get(NodeFinder { nodes, cache }.first_labelled(HOSTNAME, host)?)?.labels.get(key)
    }
}

/// A claim's volume and where it is, in words.
pub fn volume_of(claim: &str, namespace: &str, index: &Cluster) -> String {
    let bound = index.objects(&kinds::CLAIMS).get(namespace, claim);
    let volume =
        bound.and_then(|claim| index.objects(&kinds::VOLUMES).get("", claim.volume.as_deref()?));
    match volume.and_then(reach::place_of) {
        Some((key, zone)) if key.ends_with("zone") => {
            format!("the volume of the claim {claim}, which is in zone {zone}")
        }
        Some((key, value)) => format!("the volume of the claim {claim}, which is on {key}={value}"),
        None => format!("a volume for the claim {claim}"),
    }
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
        let storage = Storage::of(batch.borrowed())?;
        let (existing, cache) = (storage.existing_claims(), Cache::default());
        for key in feasibility.limits.anti_affinity_keys() {
            let mut claim_in = BTreeMap::new();
            for of_replica in existing.values() {
                let fixed = of_replica
                    .values()
                    .find_map(|claim| Some((storage.fixed_domain(claim, key, &cache)?, claim)));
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
