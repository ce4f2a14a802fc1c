//! An upgrade of nodes, one after another.
//!
//! It is one scenario, gathered from a view that has the old nodes and all their `successors`. Its
//! `method` makes the [`Plan`] by which those come and go while the scenario is played.

mod fixes;
mod method;
#[cfg(test)]
mod properties;
mod successors;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use self::fixes::UpgradeFix;
use self::method::Cordoning;
pub use self::method::{Method, Patience, Surge};
pub use self::successors::NodeEdit;
use self::successors::Successors;
use super::answer::{Answer, Caveat, Verdict};
use super::ending::Drained;
use super::gather::{Disruption, Gatherer};
pub use super::plan::Successor;
use super::plan::{OnDrain, Plan, Step};
use super::scenario::Owner;
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Node;
use crate::model::scheduling::Fix;
use crate::model::scheduling::daemons::Daemons;
use crate::objects::taint::Taint;

#[derive(Clone)]
pub struct Upgrade<'a> {
    pub gatherer: &'a Gatherer<'a>,
    /// In the order of their drains, and each once.
    pub nodes: &'a [NodeId],
    pub method: Method,
    pub edits: Vec<NodeEdit>,
    /// Whether a taint is one that a node has for a while, and that its successor does not get.
    pub is_temporary: &'a dyn Fn(&Taint) -> bool,
    pub on_drain: OnDrain,
}

pub struct Rehearsal {
    pub answer: Answer,
    pub surge: usize,
    /// Those that are taken, in the order that the answer shows.
    pub steps: Vec<Taken>,
    /// The last of them is a drain that never finishes.
    pub is_stopped: bool,
    /// All of these together let it finish. Empty if it does already, or if nothing was found.
    pub fix: Vec<UpgradeFix>,
}

/// A step, with the name of its node.
pub enum Taken {
    Join(String),
    Cordon(String),
    Drain(String, Drained),
    Remove(String),
    Return(String),
}

/// An upgrade with some things changed, to see if it then finishes.
#[derive(Clone)]
struct Variant<'a> {
    upgrade: Upgrade<'a>,
    /// Each is a node whose successor gets a twin, which is there from the start.
    more_nodes: Vec<NodeId>,
    changes: Vec<(Owner, Vec<Fix>)>,
}

impl Upgrade<'_> {
    pub fn rehearse(self) -> Rehearsal {
        let surge = self.surge();
        let variant = Variant { upgrade: self, more_nodes: Vec::new(), changes: Vec::new() };
        let (answer, steps, is_stopped) = variant.staged(|gatherer, disruption, obstacles| {
            let scenario = gatherer.disruption(disruption);
            let mut answer = scenario.answer();
            for (verdict, caveat) in obstacles.into_iter().rev() {
                answer.verdict = answer.verdict.min(verdict);
                answer.reasons.insert(0, caveat);
            }
            let steps = taken(&scenario.steps()[..answer.steps_taken], &answer.drains, gatherer);
            let is_stopped = answer.steps_taken < scenario.steps().len();
            (answer, steps, is_stopped)
        });
        Rehearsal { fix: variant.smallest_fix(&answer), answer, surge, steps, is_stopped }
    }

    /// The first node with a pod that Karpenter is asked not to disrupt. That proves no failure,
    /// since a NodePool's `terminationGracePeriod` overrides the annotation in the end.
    fn spared_node(&self) -> Option<Caveat> {
        let view = self.gatherer.view();
        self.nodes.iter().filter(|_| self.method.honors_do_not_disrupt).find_map(|node| {
            let mut cohorts = view.pods().on_node(*node);
            let pods = cohorts.find(|pods| {
                pods.shape.rescheduling.as_ref().is_some_and(|own| own.is_not_to_disrupt)
            })?;
            let pod = pods.members.iter().find(|pod| pod.node == Some(*node))?;
            let (node, pod) =
                (view.nodes().name(*node).into(), format!("{}/{}", pods.namespace, pod.name));
            Some(Caveat::DoNotDisrupt { node, pod })
        })
    }

    fn surge(&self) -> usize {
        let nodes = self.nodes.iter().filter_map(|id| self.gatherer.view().nodes().get(*id));
        let zones = nodes.map(Node::zone);
        let wanted = match self.method.surge {
            Surge::Nodes(nodes) => nodes,
            Surge::PerZone(nodes) => nodes * zones.collect::<BTreeSet<_>>().len(),
            Surge::WholePool => usize::MAX,
        };
        wanted.min(self.nodes.len())
    }
}

impl Variant<'_> {
    /// `ask` is given the cluster with the new nodes, the disruption, and the obstacles that are not played.
    fn staged<T>(
        &self,
        ask: impl FnOnce(&Gatherer, &Disruption, Vec<(Verdict, Caveat)>) -> T,
    ) -> T {
        let Upgrade { gatherer, nodes, method, edits, is_temporary, on_drain } = &self.upgrade;
        let (surge, is_replaced) = (self.upgrade.surge(), method.node == Successor::Replaced);
        let daemons = Daemons::of(gatherer.view().index(), None);
        let mut successors =
            Successors::new(gatherer.view().clone(), &daemons, edits, is_temporary);
        let role = is_replaced.then_some("new");
        let new: Vec<_> = nodes.iter().filter_map(|old| successors.add(*old, role)).collect();
        let lent = nodes.iter().take(if is_replaced { 0 } else { surge });
        let spare: Vec<_> = lent.filter_map(|old| successors.add(*old, Some("surge"))).collect();
        for (number, like) in (1..).zip(&self.more_nodes) {
            successors.add(*like, Some(&format!("extra {number}")));
        }

        let plan = Plan {
            steps: method.steps(nodes, &new, &spare, surge),
            kills: matches!(method.patience, Patience::KillsAfter(_)),
            avoids_old_nodes: method.cordon == Cordoning::PreferNoSchedule,
            successor: method.node,
            on_drain: on_drain.clone(),
        };
        let disruption = Disruption {
            plan: Some(Rc::new(plan)),
            ..Disruption::drain([*nodes, &spare].concat())
        };
        let mut obstacles = successors.obstacles();
        obstacles.extend(self.upgrade.spared_node().map(|why| (Verdict::Unsure, why)));
        let view = successors.into_view();
        ask(&gatherer.growing_in(&view), &disruption, obstacles)
    }
}

fn taken(steps: &[Step], drains: &[Drained], gatherer: &Gatherer) -> Vec<Taken> {
    let name = |node: NodeId| gatherer.view().nodes().name(node).to_owned();
    let mut drains = drains.iter().copied();
    let each = steps.iter().filter_map(|step| {
        Some(match *step {
            Step::Join(node) => Taken::Join(name(node)),
            Step::Cordon(node) => Taken::Cordon(name(node)),
            Step::Drain(node) => Taken::Drain(name(node), drains.next()?),
            Step::Remove(node) => Taken::Remove(name(node)),
            Step::Return { new, .. } => Taken::Return(name(new)),
        })
    });
    each.collect()
}
