//! The PodDisruptionBudgets that select each pod, and those that will select its replacement.

use std::rc::Rc;

use foldhash::HashMap;

use super::{Action, Gatherer, Gathering, Movers};
use crate::model::cluster::projections::Budget;
use crate::model::cluster::{Member, kinds};
use crate::model::scheduling::budget::{BudgetStatus, Totals};
use crate::model::scheduling::simulate::scenario::{Pdb, Scenario};
use crate::objects::affinity::ZONE;
use crate::objects::selector::Selector;

/// Since 1.35 a pod gets these labels of its node when it is bound.
const LABELS_OF_ITS_NODE: [&str; 2] = [ZONE, "topology.kubernetes.io/region"];

#[derive(Default)]
pub(super) struct Budgets<'a> {
    /// By namespace and name.
    positions: HashMap<[&'a str; 2], usize>,
    /// Those that select pods by such a label, each with its position and namespace.
    by_topology: Vec<(usize, &'a str, &'a Selector)>,
}

impl<'a> Gathering<'a> {
    /// The positions of those that have a say in the pod's eviction.
    pub(super) fn budgets_of(&mut self, pod: &Member, movers: &Movers<'a>) -> Vec<usize> {
        let Some(running) = movers.running.filter(|_| self.disruption.action == Action::Drain)
        else {
            return Vec::new();
        };
        self.depend_on(&kinds::BUDGETS.kind);
        let selecting =
            self.gatherer.view.index().budgets_selecting(movers.namespace, &running.shape.labels);
        let own = selecting.into_iter().filter(|(_, budget)| budget.selects_pod_named(&pod.name));
        own.map(|(name, budget)| self.position(movers.namespace, name, budget)).collect()
    }

    fn position(&mut self, namespace: &'a str, name: &'a str, budget: &'a Budget) -> usize {
        let (gatherer, budgets) = (self.gatherer, &mut self.scenario.budgets);
        *self.budgets.positions.entry([namespace, name]).or_insert_with(|| {
            let by_topology =
                budget.selector.iter().filter(|selector| selector.keys().any(is_of_its_node));
            self.budgets
                .by_topology
                .extend(by_topology.map(|selector| (budgets.len(), namespace, selector)));
            budgets.push(gatherer.cache.get((namespace, name), || {
                let status =
                    BudgetStatus::of(budget, Totals::now(budget, namespace, gatherer.view.index()));
                let owner = budget.owner.as_ref().map(ToString::to_string);
                Rc::new(Pdb { name: name.into(), status, owner })
            }));
            budgets.len() - 1
        })
    }
}

impl Budgets<'_> {
    /// `all` has the scenario's pods, in their order.
    pub fn finish(&self, all: &[Movers], scenario: &mut Scenario, gatherer: &Gatherer) {
        let (mut pods, nodes) = (scenario.pods.iter_mut(), gatherer.view.nodes());
        for movers in all.iter().filter(|_| !self.positions.is_empty()) {
            let (namespace, labels) = (movers.namespace, &movers.next.replica.shape.labels);
            let selecting = gatherer.view.index().budgets_selecting(namespace, labels);
            for pod in pods.by_ref().take(movers.members.len()) {
                let own =
                    selecting.iter().filter(|(_, budget)| budget.selects_pod_named(&pod.name));
                let positions = own.filter_map(|(name, _)| self.positions.get(&[namespace, name]));
                pod.next_budgets = positions.map(|position| (*position, None)).collect();

                let origin = pod.origin.and_then(|id| nodes.get(id));
                let has_label = |key| {
                    labels.get(key).is_some_and(|own| {
                        origin.and_then(|node| node.labels.get(key)) == Some(own)
                    })
                };
                if !LABELS_OF_ITS_NODE.into_iter().any(has_label) {
                    continue;
                }
                for (position, _, selector) in
                    self.by_topology.iter().filter(|(_, own, _)| *own == namespace)
                {
                    pod.next_budgets.retain(|(other, _)| other != position);
                    if selector.about(|key| !is_of_its_node(key)).matches(labels) {
                        pod.next_budgets
                            .push((*position, Some(nodes_matching(selector, gatherer))));
                    }
                }
            }
        }
    }
}

fn is_of_its_node(key: &str) -> bool {
    LABELS_OF_ITS_NODE.contains(&key)
}

fn nodes_matching(selector: &Selector, gatherer: &Gatherer) -> Rc<[bool]> {
    let (selector, nodes) = (selector.about(is_of_its_node), gatherer.view.nodes());
    let matches = |id| nodes.get(id).is_some_and(|node| selector.matches(&node.labels));
    gatherer.cache.get(&selector, || (0..nodes.id_limit()).map(matches).collect())
}
