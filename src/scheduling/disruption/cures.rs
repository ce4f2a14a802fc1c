//! Changes after which a workload's pods would be evicted, or find a node. Each is played first.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::gather::{Disruption, Gatherer};
use super::impact::{Blockage, Impact, Stranding, impacts};
use super::orders::endings;
use super::proof::never_evicted;
use super::scenario::{Group, Obstacle, Owner, Scenario};
use super::state::{Outlook, Place};
use crate::cluster::NodeId;
use crate::cluster::projections::{Node, Threshold};
use crate::cluster::view::View;
use crate::objects::resources::Resource;
use crate::objects::workload::IntOrString;
use crate::scheduling::budget::Standing;
use crate::scheduling::daemons::{is_daemon, requested_by};
use crate::scheduling::what_if::{MOST_NEW_NODES, copy_of, largest_passing};

/// Playing a scenario with more pods again for each change would take too long.
const MOST_PODS: usize = 2000;
const MOST_CORDONS_TRIED: usize = 3;

/// A string is a topology key, unless it says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Cure {
    /// Delete all of the pod's budgets but one.
    OneBudget,
    /// The budget gets this many more Ready pods.
    MoreReady(i64),
    AlwaysAllow,
    Threshold(Threshold),
    /// This pod, which a StatefulSet waits for, gets Ready.
    Recover(String),
    /// By the node's name.
    Uncordon(Box<str>),
    HonorTaints(String),
    ScheduleAnyway(String),
    PreferApart(String),
    Request(Resource, i64),
    /// By the claim's name.
    PortableVolume(String),
    Nodes {
        count: i64,
        like: Box<str>,
    },
    /// Where no one change is enough.
    All(Vec<Cure>),
}

/// Any one of each list would do. The smallest change comes first.
#[derive(Default)]
pub struct Cures {
    pub of_eviction: Vec<Cure>,
    pub of_placement: Vec<Cure>,
}

/// For one `impact` of a `scenario`, which the `gatherer` made of the `disruption`.
pub fn cures(
    gatherer: &Gatherer,
    disruption: &Disruption,
    scenario: &Scenario,
    impact: &Impact,
) -> Cures {
    let mut cures = Cures::default();
    if scenario.displaced > MOST_PODS {
        return cures;
    }
    let trial = Trial { gatherer, disruption, scenario, owner: &impact.owner };
    if let Some(blockage) = impact.blockage.as_ref().filter(|_| trial.is_held(scenario)) {
        cures.of_eviction = trial.eviction_cures(blockage);
    }
    if let Some(stranding) = trial.stranding() {
        cures.of_placement = trial.placement_cures(&stranding);
    }
    cures
}

/// Tries changes for one workload in one scenario.
struct Trial<'p, 'a> {
    gatherer: &'p Gatherer<'a>,
    disruption: &'p Disruption,
    scenario: &'p Scenario,
    owner: &'p Owner,
}

/// Evictions.
impl Trial<'_, '_> {
    /// Whether a budget holds one of its pods even if every replacement finds a node.
    fn is_held(&self, scenario: &Scenario) -> bool {
        never_evicted(scenario).into_iter().any(|pod| scenario.owner_of(pod).is(self.owner))
    }

    fn eviction_cures(&self, blockage: &Blockage) -> Vec<Cure> {
        let [budget] = blockage.budgets.as_slice() else { return vec![Cure::OneBudget] };
        let Standing { threshold, ready, expected, pods, .. } = &budget.standing;
        let passes = |edit: &dyn Fn(&mut Standing)| {
            let mut edited = self.scenario.clone();
            for own in edited.budgets.iter_mut().filter(|own| Rc::ptr_eq(own, budget)) {
                edit(&mut Rc::make_mut(own).standing);
            }
            !self.is_held(&edited)
        };
        let mut cures = Vec::new();
        if !blockage.is_ready && passes(&|standing| standing.always_allows_unready = true) {
            cures.push(Cure::AlwaysAllow);
        }
        // Only a number as `minAvailable` stays as it is when replicas are added.
        let is_a_number = matches!(threshold, Threshold::MinAvailable(IntOrString::Int(_)));
        let could_come =
            if is_a_number { budget.standing.desired() + pods } else { expected - ready };
        let more = smallest_passing(could_come, |more| passes(&|standing| standing.ready += more));
        cures.extend(more.map(Cure::MoreReady));

        // That form is also the only one that counts pods whose owner has no scale.
        let relaxed = |step: i64| {
            let number = |number: i64| IntOrString::Int(number.try_into().unwrap_or(i32::MAX));
            if is_a_number || *expected == 0 {
                Threshold::MinAvailable(number((*pods).max(1) - step))
            } else {
                Threshold::MaxUnavailable(number(step))
            }
        };
        let step = smallest_passing(*pods.max(expected), |step| {
            passes(&|standing| {
                standing.threshold = relaxed(step);
                standing.expected = if *expected == 0 { *pods } else { *expected };
            })
        });
        cures.extend(step.map(|step| Cure::Threshold(relaxed(step))));
        cures
    }
}

/// Placement, which is played as if no budget held any pod.
impl Trial<'_, '_> {
    fn stranding(&self) -> Option<Stranding> {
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

    fn placement_cures(&self, stranding: &Stranding) -> Vec<Cure> {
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
        cures.extend(self.more_nodes(stranding, &[]));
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
            Obstacle::Volume(claim) => vec![Cure::PortableVolume(claim.clone())],
            _ => Vec::new(),
        }
    }

    /// Less than half of a request is no advice.
    fn smaller_request(&self, resource: &Resource) -> Option<Cure> {
        let supply = self.scenario.supplies.iter().position(|one| one.resource == *resource)?;
        let requests = self.groups().flat_map(|group| &group.requests);
        let request = requests.filter(|(of, _)| *of == supply).map(|(_, amount)| *amount).max()?;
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

    /// The node that the pod leaves or, if its zone is lost, the largest other that it could use.
    fn model_node(&self, stranding: &Stranding) -> Option<NodeId> {
        let scenario = self.scenario;
        let mut own = (0..scenario.pods.len()).filter(|pod| scenario.owner_of(*pod).is(self.owner));
        let pod = own.find(|pod| scenario.pods[*pod].name == stranding.pod)?;
        if !self.disruption.is_lost_zone {
            return scenario.pods[pod].origin;
        }
        let ids = self.gatherer.view().nodes().ids_by_name();
        let usable = ids.filter(|id| {
            !scenario.is_closed[*id] && scenario.group_of(pod).nodes.obstacle(*id).is_none()
        });
        let size = |id: &NodeId| {
            scenario.supplies.iter().map(|one| -one.allocatable[*id]).collect::<Vec<_>>()
        };
        usable.min_by_key(size)
    }

    fn groups(&self) -> impl Iterator<Item = &Group> {
        self.scenario.groups.iter().filter(|group| self.scenario.owners[group.owner].is(self.owner))
    }
}

/// The smallest number from 1 to `most` that `passes`, which must also pass every larger number.
fn smallest_passing(most: i64, passes: impl Fn(i64) -> bool) -> Option<i64> {
    let smallest = largest_passing(most, |number| !passes(number)).unwrap_or(0) + 1;
    (smallest <= most).then_some(smallest)
}

/// Makes a change to a workload in one of its groups. Other cures leave the scenario as it is.
fn apply(cure: &Cure, scenario: &mut Scenario, id: usize) {
    let Scenario { groups, counters, supplies, pods, .. } = scenario;
    let Group { rules, requests, .. } = &mut groups[id];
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
