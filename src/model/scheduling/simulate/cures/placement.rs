//! Changes to a workload, or to the nodes, after which its replacements find a node. They are
//! played as if no budget held any pod.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::{Cure, Trial, smallest_passing};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::model::scheduling::bound::what_if::{MOST_NEW_NODES, copy_of, largest_passing};
use crate::model::scheduling::daemons::{is_daemon, requested_by};
use crate::model::scheduling::simulate::gather::Gatherer;
use crate::model::scheduling::simulate::impact::{Stranding, impacts};
use crate::model::scheduling::simulate::orders::endings;
use crate::model::scheduling::simulate::scenario::{Group, Obstacle, Scenario};
use crate::model::scheduling::simulate::state::{Outlook, Place};
use crate::objects::resources::Resource;

const MOST_CORDONS_TRIED: usize = 3;

impl Trial<'_, '_> {
    pub(super) fn stranding(&self) -> Option<Stranding> {
        let free = self.edited(self.scenario, &[]);
        let ending =
            endings(&free, Outlook::Recovering).find(|one| self.is_stranded(&free, &one.places))?;
        let mut all = impacts(&free, &ending, &BTreeSet::new()).into_iter();
        all.find(|impact| impact.owner.is(self.owner))?.stranding
    }

    fn is_stranded(&self, scenario: &Scenario, places: &[Place]) -> bool {
        let mut pods = places.iter().enumerate();
        pods.any(|(pod, place)| *place == Place::Pending && scenario.owner_of(pod).is(self.owner))
    }

    fn is_placed_with(&self, scenario: &Scenario, cures: &[Cure]) -> bool {
        let edited = self.edited(scenario, cures);
        !endings(&edited, Outlook::Recovering)
            .any(|ending| self.is_stranded(&edited, &ending.places))
    }

    /// With these changes to the workload, and without budgets.
    fn edited(&self, scenario: &Scenario, cures: &[Cure]) -> Scenario {
        let mut edited = scenario.clone();
        edited.pods.iter_mut().for_each(|pod| pod.budgets.clear());
        for (id, group) in scenario.groups.iter().enumerate() {
            if scenario.owners[group.owner].is(self.owner) {
                cures.iter().for_each(|cure| apply(cure, &mut edited, id));
            }
        }
        edited
    }

    fn in_view(&self, view: &View) -> Scenario {
        Gatherer::new(view, false).disruption(self.disruption)
    }

    pub(super) fn placement_cures(&self, stranding: &Stranding) -> Vec<Cure> {
        if let Some(predecessor) = &stranding.held_by {
            return vec![Cure::Recover(predecessor.to_string())];
        }
        let (mut cures, mut boldest) = (Vec::from_iter(self.uncordon()), Vec::new());
        for (obstacle, _) in &stranding.obstacles {
            let candidates = self.candidates(obstacle);
            let passes =
                |cure: &&Cure| self.is_placed_with(self.scenario, std::slice::from_ref(cure));
            cures.extend(candidates.iter().find(passes).cloned());
            boldest.extend(candidates.last().cloned());
        }
        // A selector and an affinity are two obstacles with one cure.
        cures.dedup();
        boldest.dedup();
        if !stranding.is_pinned {
            cures.extend(self.more_nodes(stranding, &[]));
        }
        if cures.is_empty() && !boldest.is_empty() {
            if !self.is_placed_with(self.scenario, &boldest) {
                let Some(nodes) = self.more_nodes(stranding, &boldest) else { return cures };
                boldest.push(nodes);
            }
            cures.push(Cure::All(boldest));
        }
        cures
    }

    /// Changes to the workload that take an obstacle away, the mildest first.
    fn candidates(&self, obstacle: &Obstacle) -> Vec<Cure> {
        match obstacle {
            Obstacle::ShortOf(Resource::Pods) => Vec::new(),
            Obstacle::ShortOf(resource) => Vec::from_iter(self.smaller_request(resource)),
            Obstacle::Spread(key) => {
                vec![Cure::HonorTaints(key.clone()), Cure::ScheduleAnyway(key.clone())]
            }
            Obstacle::AntiAffinity(key) => vec![Cure::PreferApart(key.clone())],
            Obstacle::Affinity(key) => vec![Cure::PreferNear(key.clone())],
            Obstacle::NodeSelector | Obstacle::NodeAffinity => vec![Cure::AnyNode],
            Obstacle::Volume(claim) => vec![Cure::PortableVolume(claim.clone())],
            _ => Vec::new(),
        }
    }

    /// Less than half of a request is no advice.
    fn smaller_request(&self, resource: &Resource) -> Option<Cure> {
        let supply = self.scenario.supplies.iter().position(|one| one.resource == *resource)?;
        let request = self.groups().map(|group| group.request(supply)).max()?;
        let of_steps = |steps| Cure::Request(resource.clone(), steps * resource.step());
        let most_steps = (request - 1) / resource.step();
        let steps = largest_passing(most_steps, |steps| {
            self.is_placed_with(self.scenario, &[of_steps(steps)])
        })?;
        (steps >= most_steps / 2).then(|| of_steps(steps))
    }

    fn uncordon(&self) -> Option<Cure> {
        let view = self.gatherer.view();
        let is_only_cordoned = |id: &NodeId| {
            let mut obstacles = self.groups().map(|group| group.nodes.obstacle(*id));
            !self.scenario.is_closed[*id] && obstacles.any(|one| one == Some(&Obstacle::Cordoned))
        };
        let mut cordoned =
            view.nodes().ids_by_name().filter(is_only_cordoned).take(MOST_CORDONS_TRIED);
        let id = cordoned.find(|id| {
            self.is_placed_with(
                &self.in_view(&view.clone().with_node_edited(*id, Node::uncordon)),
                &[],
            )
        })?;
        Some(Cure::Uncordon(view.nodes().name(id).into()))
    }

    /// How many are needed `beside` some other changes.
    fn more_nodes(&self, stranding: &Stranding, beside: &[Cure]) -> Option<Cure> {
        let view = self.gatherer.view();
        let like = beside_its_daemons(self.model_node(stranding)?, view)?;
        let most = i64::try_from(self.scenario.displaced).ok()?.min(MOST_NEW_NODES);
        let count = smallest_passing(most, |count| {
            let new = (0..count).map(|number| copy_of(&like, number));
            self.is_placed_with(&self.in_view(&new.fold(view.clone(), View::with_node)), beside)
        })?;
        Some(Cure::Nodes { count, like: like.name })
    }

    /// The node that the pod leaves or, if its zone is lost, the largest other that suits it.
    fn model_node(&self, stranding: &Stranding) -> Option<NodeId> {
        let scenario = self.scenario;
        let mut own = (0..scenario.pods.len()).filter(|pod| scenario.owner_of(*pod).is(self.owner));
        let pod = own.find(|pod| scenario.pods[*pod].name == stranding.pod)?;
        if !self.disruption.is_lost_zone {
            return scenario.pods[pod].origin;
        }
        let ids = self.gatherer.view().nodes().ids_by_name();
        let usable = ids.filter(|id| {
            !scenario.is_closed[*id]
                && scenario.group_of(pod).tolerated_nodes.obstacle(*id).is_none()
        });
        let rank = |id: &NodeId| {
            let sizes = scenario.supplies.iter().map(|one| Reverse(one.allocatable[*id]));
            (scenario.group_of(pod).nodes.obstacle(*id).is_some(), sizes.collect::<Vec<_>>())
        };
        usable.min_by_key(rank)
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.scenario.groups.iter().filter(|group| self.scenario.owners[group.owner].is(self.owner))
    }
}

/// Makes a change to a workload in one of its groups. Other cures leave the scenario as it is.
fn apply(cure: &Cure, scenario: &mut Scenario, id: usize) {
    let Scenario { groups, counters, supplies, pods, .. } = scenario;
    let Group { rules, requests, nodes, tolerated_nodes, .. } = &mut groups[id];
    match cure {
        Cure::HonorTaints(key) => {
            for rule in rules.iter().filter(|rule| rule.obstacle == Obstacle::Spread(key.clone())) {
                counters[rule.counter].skips_closed = true;
            }
        }
        Cure::ScheduleAnyway(key) => {
            rules.retain(|rule| rule.obstacle != Obstacle::Spread(key.clone()))
        }
        Cure::PreferApart(key) => {
            rules.retain(|rule| rule.obstacle != Obstacle::AntiAffinity(key.clone()))
        }
        Cure::PreferNear(key) => {
            rules.retain(|rule| rule.obstacle != Obstacle::Affinity(key.clone()))
        }
        Cure::AnyNode => *nodes = tolerated_nodes.clone(),
        Cure::Request(resource, most) => {
            for (_, amount) in
                requests.iter_mut().filter(|(of, _)| supplies[*of].resource == *resource)
            {
                *amount = (*amount).min(*most);
            }
        }
        Cure::PortableVolume(_) => {
            pods.iter_mut().filter(|pod| pod.group == id).for_each(|pod| pod.volumes = None)
        }
        _ => {}
    }
}

/// An uncordoned node like this one, with the requests of its DaemonSets' pods taken off.
fn beside_its_daemons(id: NodeId, view: &View) -> Option<Node> {
    let mut node = view.nodes().get(id)?.clone();
    node.uncordon();
    let pods = view.index().nodes.load(id)?.pods().map(|(_, pod)| pod);
    node.allocatable.subtract(&requested_by(pods.filter(|pod| is_daemon(pod))));
    Some(node)
}
