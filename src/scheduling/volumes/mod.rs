//! Volumes: bound claims tie replicas to nodes, and new claims need a free volume or a provisioner.

mod reach;

use std::collections::BTreeMap;

use self::reach::Reach;
use super::flow::Tie;
use super::{Bar, Batch, Missing, Survey};
use crate::cluster::projections::PersistentVolume;
use crate::cluster::{Cluster, NodeId, kinds};
use crate::objects::pod::HOSTNAME;
use crate::objects::volume::Claim;

/// Two replicas that must be apart, and whose volumes are not.
#[derive(Debug, Clone, PartialEq)]
pub struct Collision {
    pub key: String,
    pub domain: String,
    pub claims: [Box<str>; 2],
}

/// A claim's class, after the default. With several defaults the API server's choice is not known.
pub(super) fn class_of<'a>(claim: &'a Claim, cluster: &'a Cluster) -> Option<&'a str> {
    let mut defaults =
        cluster.objects(&kinds::STORAGE_CLASSES).within("").filter(|(_, class)| class.is_default);
    claim.class.as_deref().or_else(|| match (defaults.next(), defaults.next()) {
        (Some((name, _)), None) => Some(name),
        (None, _) => Some(""),
        _ => None,
    })
}

impl<'a> Batch<'a> {
    /// The claims that the batch's replicas have already: by ordinal, then by position among the templates.
    pub(super) fn existing_claims(&self) -> BTreeMap<i64, BTreeMap<usize, &'a Claim>> {
        let end = self.pod_set.first_ordinal.unwrap_or(0) + self.pod_set.replicas;
        let mut by_ordinal = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (position, template) in self.pod_set.claim_templates.iter().enumerate() {
            let prefix = format!("{}-{}-", template.name, self.pod_set.meta().name);
            for (name, claim) in
                self.cluster.objects(&kinds::CLAIMS).starting_with(self.namespace(), &prefix)
            {
                let ordinal = name[prefix.len()..].parse::<i64>().ok().filter(|_| !claim.deleting);
                if let Some(ordinal) = ordinal
                    .filter(|n| (self.first_ordinal..end).contains(n) && !self.running.contains(n))
                {
                    by_ordinal.entry(ordinal).or_default().insert(position, claim);
                }
            }
        }
        by_ordinal
    }

    fn volume_of(&self, claim: &Claim) -> Option<&'a PersistentVolume> {
        self.cluster.objects(&kinds::VOLUMES).get("", claim.volume.as_deref()?)
    }

    /// A conflict between anti-affinity and bound volumes that no new node would cure.
    pub fn collision(&self, survey: &Survey) -> Option<Collision> {
        let claims = self.existing_claims();
        let apart = survey
            .groupings
            .iter()
            .filter(|grouping| matches!(grouping.rule, super::domains::Rule::Apart));
        apart.map(|grouping| grouping.domains.key.as_str()).find_map(|key| {
            let domain_of = |claim: &Claim| {
                let volume = self.volume_of(claim)?;
                reach::only_value(volume, key).or_else(|| {
                    let host = reach::only_value(volume, HOSTNAME)?;
                    self.cluster
                        .nodes
                        .iter()
                        .find(|(_, node, _)| node.labels.get(HOSTNAME) == Some(host))?
                        .1
                        .labels
                        .get(key)
                })
            };
            let mut first_in = BTreeMap::new();
            claims.values().find_map(|own| {
                let (domain, claim) =
                    own.values().find_map(|claim| Some((domain_of(claim)?, claim)))?;
                let earlier = first_in.insert(domain, claim)?;
                Some(Collision {
                    key: key.into(),
                    domain: domain.into(),
                    claims: [earlier.name.clone(), claim.name.clone()],
                })
            })
        })
    }
}

pub(super) fn apply(batch: &Batch, survey: &mut Survey) {
    let mut reach = Reach::new(&batch.cluster.nodes);
    let templates = &batch.pod_set.claim_templates;
    // A claim template replaces a volume of the same name.
    for volume in batch
        .replica
        .spec
        .volumes
        .iter()
        .filter(|volume| templates.iter().all(|claim| claim.name != volume.name))
    {
        if let Some(source) = &volume.persistent_volume_claim {
            shared_claim(batch, &source.claim_name, &mut reach, survey);
        } else if let Some(ephemeral) = &volume.ephemeral {
            let supply = supply(batch, &ephemeral.volume_claim_template, &mut reach, survey);
            survey.ties.extend(supply);
        }
    }

    let claims = batch.existing_claims();
    let mut pinned = BTreeMap::<Vec<NodeId>, i64>::new();
    for own in claims.values() {
        let each = own.values().filter_map(|claim| bound_nodes(batch, claim, &mut reach, survey));
        if let Some(nodes) =
            each.reduce(|a, b| a.into_iter().filter(|node| b.binary_search(node).is_ok()).collect())
        {
            *pinned.entry(nodes).or_default() += 1;
        }
    }
    if !pinned.is_empty() {
        let free = Tie { replicas: batch.size - pinned.values().sum::<i64>(), nodes: None };
        let ties = pinned.into_iter().map(|(nodes, replicas)| Tie { replicas, nodes: Some(nodes) });
        survey.ties.push(ties.chain([free]).collect());
    }

    for (position, template) in templates.iter().enumerate() {
        // A claim that exists can differ from its template, so it is bound by the ties above or not at all.
        let existing = claims.values().filter_map(|own| own.get(&position));
        let settled = existing
            .map(|claim| {
                i64::from(claim.volume.is_some() || !is_like(claim, template, batch.cluster))
            })
            .sum();
        if settled < batch.size
            && let Some(mut supply) = supply(batch, template, &mut reach, survey)
        {
            supply.push(Tie { replicas: settled, nodes: None });
            survey.ties.push(supply);
        }
    }
}

fn is_like(claim: &Claim, template: &Claim, cluster: &Cluster) -> bool {
    class_of(claim, cluster) == class_of(template, cluster)
        && claim.size == template.size
        && claim.selector == template.selector
}

/// One claim that every replica mounts.
fn shared_claim<'a>(batch: &Batch<'a>, name: &str, reach: &mut Reach<'a>, survey: &mut Survey) {
    let nodes = match batch
        .cluster
        .objects(&kinds::CLAIMS)
        .get(batch.namespace(), name)
        .filter(|claim| !claim.deleting)
    {
        None => await_missing(batch, Missing::Claim(name.into()), survey),
        Some(claim) => {
            if claim.access.is_single_pod() {
                survey.single_pod_claim = Some(name.into());
            }
            if claim.volume.is_some() {
                bound_nodes(batch, claim, reach, survey)
            } else {
                let each = |ties: Vec<Tie>| {
                    ties.into_iter().map(|tie| tie.nodes).collect::<Option<Vec<_>>>()
                };
                supply(batch, claim, reach, survey).and_then(each).map(|nodes| nodes.concat())
            }
        }
    };
    if let Some(mut nodes) = nodes {
        nodes.sort_unstable();
        let claim = survey.subject(name);
        survey.bar(Bar::Volume(claim), |node| nodes.binary_search(&node).is_err());
    }
}

/// Until it arrives no node will do. Once it has, any may.
fn await_missing(batch: &Batch, missing: Missing, survey: &mut Survey) -> Option<Vec<NodeId>> {
    if !survey.missing.contains(&missing) {
        survey.missing.push(missing);
    }
    (!batch.hopeful).then(Vec::new)
}

/// The nodes that can reach a claim's volume, if not all can.
fn bound_nodes<'a>(
    batch: &Batch<'a>,
    claim: &Claim,
    reach: &mut Reach<'a>,
    survey: &mut Survey,
) -> Option<Vec<NodeId>> {
    let name = claim.volume.as_deref()?;
    match batch.volume_of(claim) {
        Some(volume) => reach.of_volume(volume),
        None => await_missing(batch, Missing::Volume(name.into()), survey),
    }
}

/// Where new claims like this one can get a volume, if not everywhere.
fn supply<'a>(
    batch: &Batch<'a>,
    claim: &Claim,
    reach: &mut Reach<'a>,
    survey: &mut Survey,
) -> Option<Vec<Tie>> {
    let class_name = class_of(claim, batch.cluster)?;
    let mut ties = Vec::new();
    match batch.cluster.objects(&kinds::STORAGE_CLASSES).get("", class_name) {
        Some(class) if class.provisions => {
            ties.push(Tie {
                replicas: batch.size + 1,
                nodes: Some(reach.of_selector(class.topologies.as_ref()?)),
            });
        }
        None if !class_name.is_empty() => {
            drop(await_missing(batch, Missing::StorageClass(class_name.into()), survey)?)
        }
        _ => drop(await_missing(batch, Missing::VolumesOfClass(class_name.into()), survey)?),
    }
    let mut pools = BTreeMap::<_, i64>::new();
    for (_, volume) in batch
        .cluster
        .objects(&kinds::VOLUMES)
        .within("")
        .filter(|(_, volume)| can_bind(batch, volume, claim, class_name))
    {
        *pools.entry(reach.of_volume(volume)).or_default() += 1;
    }
    ties.extend(pools.into_iter().map(|(nodes, replicas)| Tie { replicas, nodes }));
    Some(ties)
}

fn can_bind(batch: &Batch, volume: &PersistentVolume, claim: &Claim, class: &str) -> bool {
    volume.usable
        && volume.size >= claim.size
        && match &volume.claim {
            // A volume that is reserved for a claim which has none yet.
            Some((namespace, name)) => {
                **namespace == *batch.namespace()
                    && name.starts_with(&*claim.name)
                    && batch
                        .cluster
                        .objects(&kinds::CLAIMS)
                        .get(namespace, name)
                        .is_none_or(|claim| claim.volume.is_none())
            }
            None => {
                *volume.class == *class
                    && volume.access.serves(claim.access)
                    && claim
                        .selector
                        .as_ref()
                        .is_none_or(|selector| selector.matches(&volume.labels))
            }
        }
}
