//! What a replica needs of a new node's labels.
//!
//! A need that is left out can only let more pools serve. So one that is not certain, or that
//! would cost too much to check, is left out.

use std::collections::BTreeSet;

use super::providers::Vocabulary;
use crate::model::cluster::projections::PersistentVolume;
use crate::model::scheduling::batch::{Batch, BatchRef};
use crate::model::scheduling::plugins::pod_affinity::modelled_terms;
use crate::model::scheduling::plugins::pod_anti_affinity::closed_domains;
use crate::model::scheduling::storage::{Storage, zones_in};
use crate::objects::affinity::ZONE;
use crate::objects::label_values::LabelValues;
use crate::objects::pod::PodSpec;
use crate::objects::selector::{NodeSelector, Operator, Requirement};
use crate::objects::volume::Claim;

/// In one need, its requirements and their values together.
const MOST_ENTRIES: usize = 1024;
const MOST_NEEDS: usize = 32;
const MOST_CLASSES: usize = 64;

/// A node meets it by meeting every rule of any one term.
#[derive(Debug, Clone, PartialEq, Hash)]
pub(super) struct Need {
    pub origin: Origin,
    pub terms: Vec<Vec<LabelRule>>,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub struct LabelRule {
    pub key: String,
    pub values: LabelValues,
}

#[derive(Debug, Clone, PartialEq, Hash)]
pub enum Origin {
    NodeSelector,
    NodeAffinity,
    /// The volume that the claim of this name is bound to.
    Volume(Box<str>),
    /// Its `allowedTopologies`.
    StorageClass(Box<str>),
    /// A spread constraint or pod affinity, which needs a node to have its key.
    TopologyKey,
    /// Anti-affinity between the replica and pods that run.
    AntiAffinity,
    /// A zone is lost, and no node is added to it.
    Outage,
}

/// Replicas whose own volumes need the same of a node.
pub(super) struct ReplicaClass {
    pub needs: Vec<Need>,
    pub replicas: i64,
    /// Of those that have a bound volume.
    pub ordinals: Vec<i64>,
}

impl LabelRule {
    fn new(key: &str, values: LabelValues) -> Self {
        Self { key: key.into(), values }
    }

    fn of(requirement: &Requirement) -> Self {
        Self::new(&requirement.key, LabelValues::of(requirement.operator, &requirement.values))
    }
}

impl Need {
    fn of_all(origin: Origin, rules: impl Iterator<Item = LabelRule>) -> Option<Self> {
        let rules: Vec<_> = rules.collect();
        (!rules.is_empty() && rules.len() <= MOST_ENTRIES)
            .then(|| Self { origin, terms: vec![rules] })
    }

    /// Any term of any of the selectors will do.
    fn of_any(origin: Origin, selectors: &[&NodeSelector]) -> Option<Self> {
        // The scheduler ignores `matchFields` in a volume's affinity.
        let reads_fields = origin == Origin::NodeAffinity;
        let mut terms = Vec::new();
        let mut entries = 0;
        for term in selectors.iter().flat_map(|selector| &selector.node_selector_terms) {
            let fields = term.match_fields.iter().filter(|_| reads_fields);
            let requirements = term.match_expressions.iter().chain(fields);
            entries += 1 + requirements.clone().map(|one| 1 + one.values.len()).sum::<usize>();
            if entries > MOST_ENTRIES {
                return None;
            }
            terms.push(requirements.map(LabelRule::of).collect::<Vec<_>>());
        }
        // In a pod, an empty term selects no node.
        terms.retain(|rules| !(reads_fields && rules.is_empty()));
        Some(Self { origin, terms })
    }

    /// The key under which a pool has what this rule asks about. A topology key is taken as it is.
    pub fn key_of<'r>(&self, rule: &'r LabelRule, vocabulary: Vocabulary) -> &'r str {
        match self.origin {
            Origin::TopologyKey | Origin::AntiAffinity => &rule.key,
            _ => vocabulary.key_for(&rule.key, &rule.values),
        }
    }
}

/// Its node selector and its required node affinity.
pub(super) fn of_pod(pod: &PodSpec) -> Vec<Need> {
    let selected =
        pod.node_selector.iter().map(|(key, value)| LabelRule::new(key, LabelValues::only(value)));
    let affinity = pod.node_affinity().and_then(|one| Need::of_any(Origin::NodeAffinity, &[one]));
    Need::of_all(Origin::NodeSelector, selected).into_iter().chain(affinity).collect()
}

/// What all of a batch's replicas need.
pub(super) fn shared(batch: BatchRef) -> Vec<Need> {
    let pod = &batch.replica.spec;
    let mut needs = of_pod(pod);
    needs.extend(of_shared_volumes(batch));

    let spread = pod.required_spread().map(|constraint| constraint.topology_key.as_str());
    let near = modelled_terms(pod).iter().map(|term| term.topology_key.as_str());
    let keys: BTreeSet<_> = spread.chain(near).collect();
    let present =
        keys.iter().map(|key| LabelRule::new(key, LabelValues::of(Operator::Exists, &[])));
    needs.extend(Need::of_all(Origin::TopologyKey, present));

    let closed = closed_domains(batch);
    let elsewhere = closed
        .iter()
        .map(|(key, taken)| LabelRule::new(key, LabelValues::of(Operator::NotIn, taken)));
    needs.extend(Need::of_all(Origin::AntiAffinity, elsewhere));
    needs.truncate(MOST_NEEDS);
    needs
}

/// All that each of some named pods needs, while the `lost_zones` get no node.
pub(super) fn of_each(batch: BatchRef, lost_zones: &[String]) -> impl Iterator<Item = Vec<Need>> {
    let mut shared = shared(batch);
    let elsewhere = LabelRule::new(ZONE, LabelValues::of(Operator::NotIn, lost_zones));
    shared.extend(Need::of_all(Origin::Outage, lost_zones.first().map(|_| elsewhere).into_iter()));
    let storage = Storage::of(batch);
    let existing = storage.as_ref().map(Storage::existing_claims).unwrap_or_default();
    (0..batch.size()).map(move |replica| {
        let claims = existing.get(&replica).into_iter().flat_map(|claims| claims.values());
        let own = claims.flat_map(|claim| storage.iter().flat_map(|all| of_claim(claim, all)));
        shared.iter().cloned().chain(own.take(MOST_NEEDS)).collect()
    })
}

fn of_shared_volumes(batch: BatchRef) -> Vec<Need> {
    let Some(storage) = Storage::of(batch) else { return Vec::new() };
    let claims = storage.shared_claims().into_iter().chain(storage.ephemeral_claims());
    claims.flat_map(|claim| of_claim(claim, &storage)).collect()
}

/// Every replica of the batch is in one class, and there is at least one class.
pub(super) fn classes(batch: &Batch) -> Vec<ReplicaClass> {
    let mut classes: Vec<ReplicaClass> = Vec::new();
    let mut rest = ReplicaClass { needs: Vec::new(), replicas: batch.size, ordinals: Vec::new() };
    if let Some(storage) = Storage::of(batch.borrowed()) {
        let existing = storage.existing_claims();
        for (ordinal, claims) in &existing {
            let each = claims.values().flat_map(|claim| of_claim(claim, &storage));
            let needs: Vec<_> = each.take(MOST_NEEDS).collect();
            add_to_class(&mut classes, needs, *ordinal);
            rest.replicas -= 1;
        }
        let templates = batch.pod_set.claim_templates.iter();
        rest.needs = templates.flat_map(|one| of_claim(one, &storage)).take(MOST_NEEDS).collect();
    }
    if rest.replicas > 0 || classes.is_empty() {
        classes.push(rest);
    }
    classes
}

fn add_to_class(classes: &mut Vec<ReplicaClass>, mut needs: Vec<Need>, ordinal: i64) {
    let position_for = |classes: &[ReplicaClass], needs: &[Need]| {
        classes.iter().position(|class| {
            class.needs.iter().map(|one| &one.terms).eq(needs.iter().map(|one| &one.terms))
        })
    };
    if classes.len() >= MOST_CLASSES && position_for(classes, &needs).is_none() {
        needs.clear();
    }
    match position_for(classes, &needs) {
        Some(position) => {
            classes[position].replicas += 1;
            classes[position].ordinals.push(ordinal);
        }
        None => classes.push(ReplicaClass { needs, replicas: 1, ordinals: vec![ordinal] }),
    }
}

fn of_claim(claim: &Claim, storage: &Storage) -> Vec<Need> {
    if claim.volume.is_some() {
        let volume = storage.volume_of(claim);
        return volume.map(|volume| of_volume(volume, claim)).unwrap_or_default();
    }
    Vec::from_iter(of_storage_class(claim, storage))
}

fn of_volume(volume: &PersistentVolume, claim: &Claim) -> Vec<Need> {
    let origin = || Origin::Volume(claim.name.clone());
    let selectors: Vec<_> = volume.affinities().collect();
    let affinity = if selectors.is_empty() { None } else { Need::of_any(origin(), &selectors) };

    // A zone label on the volume lets a node without any zone pass.
    let zones = volume.labels.iter().filter(|(key, _)| Vocabulary::is_zone(key)).map(|(_, all)| {
        let zones: Vec<_> = zones_in(all).map(String::from).collect();
        LabelRule::new(ZONE, LabelValues::of(Operator::In, &zones).or_absent())
    });
    affinity.into_iter().chain(Need::of_all(origin(), zones)).collect()
}

/// A free volume may be outside what the class allows, so with one there is no need.
fn of_storage_class(claim: &Claim, storage: &Storage) -> Option<Need> {
    let name = storage.class_name_of(claim)?;
    let topologies =
        storage.class(name).filter(|class| class.provisioner.is_some())?.topologies.as_ref()?;
    if storage.has_free_volume_for(claim, name) {
        return None;
    }
    Need::of_any(Origin::StorageClass(name.into()), &[topologies])
}
