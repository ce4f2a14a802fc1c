//! Changes to a workload, or to the nodes, after which its replacements find a node. Each is
//! gathered and played anew, as if no budget held any pod. An upgrade keeps its budgets, and has
//! fixes of its own for the nodes.

use std::cmp::Reverse;

use super::{Trial, smallest_passing};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::model::scheduling::Fix;
use crate::model::scheduling::bound::what_if::{MOST_NEW_NODES, largest_passing, with_copies};
use crate::model::scheduling::daemons::Daemons;
use crate::model::scheduling::plugins::node_affinity::NODE_SELECTOR;
use crate::model::scheduling::plugins::node_resources_fit::SHORT_OF;
use crate::model::scheduling::plugins::pod_affinity::POD_AFFINITY;
use crate::model::scheduling::plugins::pod_anti_affinity::POD_ANTI_AFFINITY;
use crate::model::scheduling::plugins::pod_topology_spread::TOPOLOGY_SPREAD;
use crate::model::scheduling::plugins::taint_toleration::CORDONED;
use crate::model::scheduling::reason::{Miss, Reason};
use crate::model::scheduling::simulate::affected::{Stranding, stranding};
use crate::model::scheduling::simulate::ending::Ending;
use crate::model::scheduling::simulate::gather::{Gatherer, with_fixes};
use crate::model::scheduling::simulate::orders::endings;
use crate::model::scheduling::simulate::scenario::{PodId, Scenario};
use crate::model::scheduling::simulate::simulation::{Place, Recovery};
use crate::objects::resources::Resource;

const MOST_CORDONS_TRIED: usize = 3;

impl Trial<'_, '_> {
    pub(super) fn stranding(&self) -> Option<Stranding> {
        let scenario = self.fixed(self.gatherer, &[]);
        let ending = self.bad_ending(&scenario)?;
        Some(stranding(self.first_stranded(&scenario, &ending)?, &ending.state(&scenario)))
    }

    fn fixed(&self, gatherer: &Gatherer, fixes: &[Fix]) -> Scenario {
        let mut scenario =
            gatherer.fixed(self.disruption, &with_fixes(self.earlier, self.owner, fixes));
        if scenario.plan.is_none() {
            scenario.pods.iter_mut().for_each(|pod| pod.budgets.clear());
        }
        scenario
    }

    /// One in which a pod of the workload has no node.
    fn bad_ending(&self, scenario: &Scenario) -> Option<Ending> {
        endings(scenario, Recovery::Full)
            .find(|ending| self.first_stranded(scenario, ending).is_some())
    }

    fn first_stranded(&self, scenario: &Scenario, ending: &Ending) -> Option<PodId> {
        let mut pending =
            ending.stuck.iter().copied().filter(|pod| ending.places[*pod] == Place::Pending);
        pending.find(|pod| scenario.owner_of(*pod).is(self.owner))
    }

    fn is_placed_with(&self, fixes: &[Fix]) -> bool {
        self.bad_ending(&self.fixed(self.gatherer, fixes)).is_none()
    }

    fn is_placed_in(&self, view: &View, fixes: &[Fix]) -> bool {
        self.bad_ending(&self.fixed(&self.gatherer.in_view(view), fixes)).is_none()
    }

    pub(super) fn placement_fixes(&self, stranding: &Stranding) -> Vec<Fix> {
        if let Some(predecessor) = &stranding.held_by {
            return vec![Fix::Recover(predecessor.to_string())];
        }
        if stranding.refusal.is_some() {
            return Vec::new();
        }
        let (mut fixes, mut boldest) = (Vec::from_iter(self.uncordon(stranding)), Vec::new());
        for (reason, _) in &stranding.reasons {
            let candidates = self.candidates(reason, stranding);
            fixes.extend(
                candidates
                    .iter()
                    .find(|fix| self.is_placed_with(std::slice::from_ref(fix)))
                    .cloned(),
            );
            boldest.extend(candidates.last().cloned());
        }
        if self.scenario.pods[stranding.id]
            .volumes
            .as_ref()
            .is_none_or(|volumes| !volumes.is_pinned)
        {
            fixes.extend(self.more_nodes(stranding, &[]));
        }
        if fixes.is_empty() && !boldest.is_empty() {
            if !self.is_placed_with(&boldest) {
                let Some(nodes) = self.more_nodes(stranding, &boldest) else { return fixes };
                boldest.push(nodes);
            }
            fixes.push(Fix::All(boldest));
        }
        fixes
    }

    /// Changes to the workload that take a reason away, the mildest first.
    fn candidates(&self, Reason { kind, subject }: &Reason, stranding: &Stranding) -> Vec<Fix> {
        let key = || subject.clone();
        let volumes = self.scenario.pods[stranding.id].volumes.iter();
        match kind.miss {
            _ if *kind == &SHORT_OF => {
                Vec::from_iter(self.smaller_request(&key().into(), stranding))
            }
            _ if *kind == &TOPOLOGY_SPREAD => {
                vec![Fix::HonorTaints(key()), Fix::ScheduleAnyway(key())]
            }
            _ if *kind == &POD_ANTI_AFFINITY => vec![Fix::PreferAntiAffinity(key())],
            _ if *kind == &POD_AFFINITY => vec![Fix::PreferAffinity(key())],
            _ if *kind == &NODE_SELECTOR => vec![Fix::DropNodeSelector],
            Miss::Unselected => vec![Fix::DropNodeAffinity],
            Miss::OutOfReach => volumes.map(|own| Fix::PortableVolume(own.claim.clone())).collect(),
            _ => Vec::new(),
        }
    }

    /// Less than half of a request is no advice.
    fn smaller_request(&self, resource: &Resource, stranding: &Stranding) -> Option<Fix> {
        let mut requests = self.scenario.group_of(stranding.id).next.requests.iter();
        let (_, request) = requests
            .find(|(at, _)| self.scenario.supplies[*at].resource.as_ref() == Some(resource))?;
        let of_steps = |steps| Fix::Request(resource.clone(), steps * resource.step());
        let most_steps = (request - 1) / resource.step();
        let steps = largest_passing(most_steps, |steps| self.is_placed_with(&[of_steps(steps)]))?;
        (steps >= most_steps / 2).then(|| of_steps(steps))
    }

    fn uncordon(&self, stranding: &Stranding) -> Option<Fix> {
        if self.scenario.plan.is_some() {
            return None;
        }
        let (view, nodes) = (self.gatherer.view(), &self.scenario.group_of(stranding.id).nodes);
        let is_only_cordoned = |id: &NodeId| {
            !self.scenario.is_closed[*id]
                && nodes.get(*id).is_some_and(|reason| reason.kind == &CORDONED)
        };
        let mut cordoned =
            view.nodes().ids_by_name().filter(is_only_cordoned).take(MOST_CORDONS_TRIED);
        let id = cordoned.find(|id| {
            self.is_placed_in(&view.clone().with_node_edited(*id, Node::uncordon), &[])
        })?;
        Some(Fix::Uncordon(view.nodes().name(id).into()))
    }

    /// How many are needed `beside` some other changes.
    fn more_nodes(&self, stranding: &Stranding, beside: &[Fix]) -> Option<Fix> {
        let view = self.gatherer.view();
        let (mut like, _) =
            Daemons::of(view.index(), None).new_node_like(self.model_node(stranding, beside)?)?;
        like.uncordon();
        let most = i64::try_from(self.scenario.displaced).ok()?.min(MOST_NEW_NODES);
        let count = smallest_passing(most, |count| {
            self.is_placed_in(&with_copies(view.clone(), &like, count), beside)
        })?;
        Some(Fix::Nodes { count, like: like.name })
    }

    /// The node that the pod leaves or, if its zone is lost, the largest other that suits it.
    fn model_node(&self, stranding: &Stranding, beside: &[Fix]) -> Option<NodeId> {
        if !self.disruption.is_lost_zone {
            return self.scenario.pods[stranding.id]
                .origin
                .filter(|_| self.scenario.plan.is_none());
        }
        let scenario = self.fixed(self.gatherer, beside);
        let nodes = &scenario.group_of(stranding.id).nodes;
        let ids = self.gatherer.view().nodes().ids_by_name();
        ids.filter(|id| !scenario.is_closed[*id] && nodes.accepts(*id)).min_by_key(|id| {
            let sizes = scenario.supplies.iter().map(|supply| Reverse(supply.allocatable.get(*id)));
            sizes.collect::<Vec<_>>()
        })
    }
}
