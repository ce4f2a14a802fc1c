//! Reads a scenario out of the index.
//!
//! The work goes by the number of pods that move, and not by the size of the cluster: each finds
//! the pods that its rules are about by label, and takes what it needs of the nodes from `shared`.

mod owners;
mod rules;
mod shared;
mod volumes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use foldhash::HashMap;

use self::shared::{MOST_VICTIMS, NodeRules, Shared};
use super::scenario::{Doubt, Group, Pod, Scenario, Supply};
use crate::model::cluster::projections::{Budget, CORDON, Rescheduling, Shape};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, CohortId, Gap, Kind, Member, NodeId, kinds};
use crate::objects::deadline::checkpoint;
use crate::objects::resources::Resource;
use crate::objects::taint::{Taint, UNREACHABLE};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Action {
    /// The nodes are cordoned, and their pods evicted within budgets.
    Drain,
    /// They are unreachable at once, and stay registered.
    Lose,
}

#[derive(Clone)]
pub struct Disruption {
    pub action: Action,
    pub nodes: Vec<NodeId>,
    /// The nodes are lost with their zone, so that no autoscaler can bring them back.
    pub is_lost_zone: bool,
}

impl Disruption {
    pub fn drain(nodes: Vec<NodeId>) -> Self {
        Self { action: Action::Drain, nodes, is_lost_zone: false }
    }
}

/// Gathers the scenarios of one cluster.
pub struct Gatherer<'a> {
    shared: Shared<'a>,
    can_grow: bool,
}

impl<'a> Gatherer<'a> {
    pub fn new(view: &'a View<'a>, can_grow: bool) -> Self {
        Self { shared: Shared::new(view), can_grow }
    }

    pub fn disruption(&mut self, disruption: &Disruption) -> Scenario {
        let index = self.shared.view.index();
        let mut cohorts = BTreeMap::new();
        for node in &disruption.nodes {
            let on_it = index.pods.on_node(*node, &index.nodes).into_iter();
            let leaving = on_it.filter(|cohort| cohort.shape.is_evicted_by_drains());
            cohorts.extend(leaving.map(|cohort| (cohort.id, cohort)));
        }
        let mut gathering = Gathering::new(self, disruption);
        for cohort in cohorts.into_values() {
            let is_closed = &gathering.scenario.is_closed;
            let on_them =
                cohort.members.iter().filter(|pod| pod.node.is_some_and(|node| is_closed[node]));
            gathering.add(cohort, on_them.collect());
        }
        gathering.finish()
    }

    /// For the pods that the view has added to a namespace, which have no node.
    pub(super) fn growth(&mut self, namespace: &str) -> Scenario {
        let nothing = Disruption::drain(Vec::new());
        let view = self.shared.view;
        let mut gathering = Gathering::new(self, &nothing);
        for cohort in view.pods().added_to(namespace) {
            gathering.add(cohort, cohort.members.iter().collect());
        }
        gathering.finish()
    }

    pub fn view(&self) -> &'a View<'a> {
        self.shared.view
    }
}

/// A scenario in the making.
struct Gathering<'g, 'a> {
    shared: &'g mut Shared<'a>,
    disruption: &'g Disruption,
    scenario: Scenario,
    /// By cohort, and for a bare pod by its name.
    groups: HashMap<(CohortId, Option<&'a str>), usize>,
    /// These two are by namespace and name, and the first also by kind.
    owners: HashMap<[&'a str; 3], usize>,
    budgets: HashMap<[&'a str; 2], usize>,
    /// The counters that count each cohort, whether or not it has a group.
    counted_by: HashMap<CohortId, Vec<usize>>,
}

fn rescheduling(shape: &Shape) -> &Rescheduling {
    static PLAIN: LazyLock<Rescheduling> = LazyLock::new(Rescheduling::default);
    shape.rescheduling.as_deref().unwrap_or(&PLAIN)
}

impl<'g, 'a> Gathering<'g, 'a> {
    fn new(
        Gatherer { shared, can_grow }: &'g mut Gatherer<'a>,
        disruption: &'g Disruption,
    ) -> Self {
        let mut is_closed = vec![false; shared.node_names.len()];
        disruption.nodes.iter().for_each(|node| is_closed[*node] = true);
        let scenario = Scenario {
            node_names: shared.node_names.clone(),
            is_closed,
            open_nodes: shared.view.nodes().len().saturating_sub(disruption.nodes.len()),
            has_outgoing: shared.has_outgoing.clone(),
            supplies: Vec::new(),
            owners: Vec::new(),
            groups: Vec::new(),
            pods: Vec::new(),
            displaced: 0,
            counters: Vec::new(),
            budgets: Vec::new(),
            lacks_victims: false,
            lowest_priority: shared.lowest_priority,
            can_grow: *can_grow,
            dead_node: None,
            gaps: Vec::new(),
        };
        let (groups, owners, budgets, counted_by) = Default::default();
        let mut gathering =
            Self { shared, disruption, scenario, groups, owners, budgets, counted_by };
        gathering.depend_on(&kinds::NODES);
        gathering.depend_on(&kinds::PODS);
        gathering
    }

    /// Adds the pods that the displaced ones could preempt, and ties the parts together.
    fn finish(mut self) -> Scenario {
        self.scenario.displaced = self.scenario.pods.len();
        if self.scenario.displaced > 0 && self.shared.view.index().pods.has_cut_pod() {
            self.scenario.gaps.push(Gap { kind: &kinds::PODS, reason: Gap::TOO_LARGE });
        }
        if self.disruption.action == Action::Drain {
            let nodes = self.shared.view.nodes();
            let mut origins = self.scenario.pods.iter().filter_map(|pod| pod.origin);
            self.scenario.dead_node =
                origins.find(|id| nodes.get(*id).is_some_and(|node| node.has_taint(UNREACHABLE)));
        }
        let priorities = self.scenario.groups.iter().map(|group| group.preempts_below);
        let priorities: BTreeSet<_> =
            priorities.filter(|own| *own > self.shared.lowest_priority).collect();
        if let Some(highest) = priorities.last() {
            self.add_victims(*highest);
        }
        for supply in &mut self.scenario.supplies {
            let each =
                priorities.iter().map(|own| (*own, self.shared.free(&supply.resource, *own)));
            supply.free_above = each.collect();
        }
        for ((cohort, _), group) in self.groups {
            self.scenario.groups[group].counted_by =
                self.counted_by.get(&cohort).cloned().unwrap_or_default();
        }
        self.scenario
    }

    fn add_victims(&mut self, below: i32) {
        let victims =
            self.shared.victims(below).filter(|_| self.scenario.displaced <= MOST_VICTIMS);
        let Some(victims) = victims else {
            self.scenario.lacks_victims = true;
            return;
        };
        for cohort in victims.iter() {
            let is_closed = &self.scenario.is_closed;
            let elsewhere =
                cohort.members.iter().filter(|pod| pod.node.is_some_and(|node| !is_closed[node]));
            self.add(*cohort, elsewhere.collect());
        }
    }

    fn add(&mut self, cohort: Cohort<'a>, mut members: Vec<&'a Member>) {
        members.sort_by_key(|pod| (pod.name.len(), &pod.name));
        let budgets =
            self.shared.view.index().budgets_selecting(cohort.namespace, &cohort.shape.labels);
        let unready = self.unready_predecessors(cohort);
        for member in members {
            let is_bare = cohort.shape.controller.is_none() && member.node.is_some();
            let key = (cohort.id, is_bare.then_some(&*member.name));
            if !self.groups.contains_key(&key) {
                let group = self.group(cohort, member, is_bare);
                self.groups.insert(key, self.scenario.groups.len());
                self.scenario.groups.push(group);
            }
            let group = self.groups[&key];
            let volumes = self.volumes(cohort, member).unwrap_or_else(|doubt| {
                self.doubt(self.scenario.groups[group].owner, doubt);
                None
            });
            let budgets = self.budgets_of(member, cohort.namespace, &budgets);
            let held_by = self.predecessor(member, &unready);
            let Member { name, node: origin, health } = member.clone();
            self.scenario.pods.push(Pod { name, group, origin, health, volumes, budgets, held_by });
        }
    }

    /// The positions of those that have a say in the pod's eviction, of the ones that select its shape.
    fn budgets_of(
        &mut self,
        pod: &Member,
        namespace: &'a str,
        selecting: &[(&'a str, &Budget)],
    ) -> Vec<usize> {
        if self.disruption.action == Action::Lose || pod.node.is_none() {
            return Vec::new();
        }
        self.depend_on(&kinds::BUDGETS.kind);
        let own = selecting.iter().filter(|(_, budget)| budget.selects_pod_named(&pod.name));
        let positions = own.map(|(name, budget)| {
            *self.budgets.entry([namespace, name]).or_insert_with(|| {
                self.scenario.budgets.push(self.shared.guard(namespace, name, budget));
                self.scenario.budgets.len() - 1
            })
        });
        positions.collect()
    }

    fn group(&mut self, cohort: Cohort<'a>, first: &'a Member, is_bare: bool) -> Group {
        checkpoint();
        let (shape, pod) = (cohort.shape, rescheduling(cohort.shape));
        let owner = self.owner(cohort, first);
        let node_rules = NodeRules::of(pod, &shape.tolerations);
        let tolerates_closed = node_rules.tolerates(&match self.disruption.action {
            Action::Drain => Taint::of(CORDON, "NoSchedule"),
            Action::Lose => Taint::of(UNREACHABLE, "NoSchedule"),
        });
        let is_lost = self.disruption.action == Action::Lose;
        if is_lost && (tolerates_closed || pod.outlasts_node) {
            self.doubt(owner, Doubt::ToleratesLoss);
        }
        let mut requests = Vec::new();
        for (resource, amount) in shape.requests.iter() {
            let home = first.node.and_then(|node| self.shared.view.nodes().get(node));
            if resource.is_extended()
                && home.is_some_and(|node| node.allocatable.get(resource) == 0)
            {
                self.doubt(owner, Doubt::Resource(resource.clone()));
            } else {
                requests.push((self.supply(resource), amount));
            }
        }
        let is_replaced = !is_bare && !pod.stays_with_node;
        Group {
            owner,
            requests,
            priority: shape.priority,
            preempts_below: if pod.never_preempts { i32::MIN } else { shape.priority },
            nodes: self.shared.node_filter(node_rules),
            tolerated_nodes: self.shared.node_filter(node_rules.tolerations_alone()),
            enters_closed: tolerates_closed && !is_lost,
            rules: if is_replaced {
                self.rules(cohort, node_rules, tolerates_closed)
            } else {
                Vec::new()
            },
            counted_by: Vec::new(),
            is_replaced,
            local_data: pod.local_data.clone(),
        }
    }

    fn supply(&mut self, resource: &Resource) -> usize {
        let supplies = &mut self.scenario.supplies;
        supplies.iter().position(|supply| supply.resource == *resource).unwrap_or_else(|| {
            supplies.push(Supply {
                resource: resource.clone(),
                allocatable: self.shared.allocatable(resource),
                free: self.shared.free(resource, i32::MIN),
                free_above: BTreeMap::new(),
            });
            supplies.len() - 1
        })
    }

    /// The first doubt about a workload is enough.
    fn doubt(&mut self, owner: usize, doubt: Doubt) {
        self.scenario.owners[owner].doubt.get_or_insert(doubt);
    }

    fn depend_on(&mut self, kind: &'static Kind) {
        if let Some(gap) = self.shared.view.index().gap(kind)
            && self.scenario.gaps.iter().all(|known| known.kind != kind)
        {
            self.scenario.gaps.push(gap);
        }
    }
}
