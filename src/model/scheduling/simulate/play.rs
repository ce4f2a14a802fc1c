//! Plays a scenario to its end in one order.

use std::collections::{BTreeSet, VecDeque};

use fastrand::Rng;
use foldhash::{HashMap, HashSet};

use super::ending::{Departure, Drained, Ending, History};
use super::orders::Order;
use super::plan::{Plan, Step};
use super::preemption::Binding;
use super::scenario::PodId;
use super::shortlist::Shortlists;
use super::simulation::{Place, Simulation};
use crate::model::cluster::NodeId;
use crate::objects::deadline::checkpoint;
use crate::objects::workload::ordinal;

pub(super) struct Play<'p, 's> {
    state: &'p mut Simulation<'s>,
    order: Order,
    random: Rng,
    /// The pods that have found no node, and may yet.
    waiting: Vec<PodId>,
    /// How many more have found none, and never will.
    hopeless: usize,
    /// By owner, the pods of ordered StatefulSets that have no node, each after its ordinal.
    missing: HashMap<usize, BTreeSet<(Option<i64>, PodId)>>,
    /// Those of them that their StatefulSet has yet to create.
    uncreated: HashSet<PodId>,
    /// The pods that have just got a node. A preemption does not wait for them to be Ready.
    starting: Vec<PodId>,
    shortlists: Shortlists,
    history: History,
}

impl<'p, 's> Play<'p, 's> {
    pub fn new(state: &'p mut Simulation<'s>, order: Order, random: Rng) -> Self {
        let (waiting, missing, uncreated, starting, shortlists) = Default::default();
        let history = History { is_likely: order.is_likely(), ..History::default() };
        Self {
            state,
            order,
            random,
            waiting,
            hopeless: 0,
            missing,
            uncreated,
            starting,
            shortlists,
            history,
        }
    }

    pub fn finish(mut self) -> Ending {
        let scenario = self.state.scenario;
        if let Some(plan) = &scenario.plan {
            self.waiting.extend((0..scenario.pods.len()).filter(|pod| scenario.was_pending(*pod)));
            self.follow(plan);
        } else {
            self.drain((0..scenario.displaced).collect());
        }
        Ending::of(self.state, self.history)
    }

    /// Until a drain cannot finish.
    fn follow(&mut self, plan: &Plan) {
        while let Some(step) = self.state.next_step() {
            for pod in step.departure().map(|node| self.state.pods_on(node)).unwrap_or_default() {
                self.take_off_its_node(pod, Departure::Evicted);
                self.waiting.push(pod);
            }
            self.state.take_step();
            self.shortlists.note(step);
            match step {
                Step::Drain(node) if !self.drain_node(node, plan) => return,
                Step::Remove(_)
                    if self.state.next_step().is_some()
                        && self.order.is_quick(&mut self.random) => {}
                Step::Join(_) | Step::Return { .. } | Step::Remove(_) => _ = self.drain(Vec::new()),
                Step::Drain(_) | Step::Cordon(_) => {}
            }
        }
    }

    /// Returns whether the drain finishes.
    fn drain_node(&mut self, node: NodeId, plan: &Plan) -> bool {
        (plan.on_drain)(self.history.drains.len(), &self.state.scenario.node_names[node]);
        let pods = self.state.pods_on(node);
        let (all, held) = (pods.len(), self.drain(pods));
        let killed = if plan.kills { &*held } else { &[] };
        if !killed.is_empty() {
            killed.iter().for_each(|pod| self.take_off_its_node(*pod, Departure::Killed));
            self.drain(killed.to_vec());
        }
        self.history.drains.push(Drained {
            evicted: all - held.len(),
            killed: killed.len(),
            waiting: self.waiting.len() + self.hopeless + self.uncreated.len(),
        });
        killed.len() == held.len()
    }

    /// Evicts those of the `pods` that the budgets allow and places what fits, until neither is
    /// possible. Returns those that are held.
    fn drain(&mut self, mut pods: Vec<PodId>) -> Vec<PodId> {
        self.order.sort(&mut pods, self.state.scenario, &mut self.random);
        let (mut to_evict, mut queue): (Vec<_>, Vec<_>) =
            pods.into_iter().partition(|pod| self.state.is_to_evict(*pod));
        loop {
            let before = to_evict.len();
            to_evict.retain(|pod| {
                if !self.state.can_evict(*pod) {
                    return true;
                }
                self.take_off_its_node(*pod, Departure::Evicted);
                if self.order.is_one_by_one {
                    self.schedule(vec![*pod]);
                } else {
                    queue.push(*pod);
                }
                false
            });
            let has_evicted = to_evict.len() < before;
            if !has_evicted {
                self.order.requeue(&mut self.waiting, &mut self.random);
                queue.append(&mut self.waiting);
            }
            let has_placed = self.schedule(std::mem::take(&mut queue));
            // A pod that tolerates the cordon may have preempted one.
            to_evict.retain(|pod| self.state.is_to_evict(*pod));
            if !has_evicted && !has_placed {
                return to_evict;
            }
        }
    }

    fn take_off_its_node(&mut self, pod: PodId, how: Departure) {
        self.state.evict(pod);
        let scenario = self.state.scenario;
        let owner = scenario.group_of(pod).owner;
        self.starting.retain(|other| *other != pod);
        let starting =
            self.starting.iter().filter(|other| scenario.group_of(**other).owner == owner);
        let not_ready_yet: i64 = starting.map(|other| i64::from(self.state.is_ready(*other))).sum();
        let ready = (self.state.ready_pods(owner) - not_ready_yet).max(0);
        let fewest = self.history.fewest_ready.entry(owner).or_insert(ready);
        *fewest = ready.min(*fewest);
        self.history.departures.push((pod, how));
        if scenario.owners[owner].is_ordered {
            self.missing.entry(owner).or_default().insert((ordinal(&scenario.pods[pod].name), pod));
            self.uncreated.insert(pod);
        }
    }

    /// Tries each pod, and the replacements of its victims. Returns whether any found a node.
    fn schedule(&mut self, pods: Vec<PodId>) -> bool {
        checkpoint();
        let (mut queue, mut has_placed) = (VecDeque::from(pods), false);
        while let Some(pod) = queue.pop_front() {
            if !self.state.is_queued(pod) || !self.create(pod) {
                continue;
            }
            let binding = self.best_node(pod).map(|node| Binding { node, victims: Vec::new() });
            let Some(Binding { node, victims }) =
                binding.or_else(|| self.state.likely_preemption(pod, &mut self.random))
            else {
                self.refuse(pod);
                continue;
            };
            for victim in victims {
                self.take_off_its_node(victim, Departure::Preempted);
                self.shortlists.forget();
                queue.push_back(victim);
            }
            self.state.move_to(pod, Place::Bound(node));
            self.starting.push(pod);
            queue.extend(self.next_to_create(pod));
            has_placed = true;
        }
        self.starting.clear();
        has_placed
    }

    /// Returns whether the pod exists, which it does not while its StatefulSet waits for another.
    fn create(&mut self, pod: PodId) -> bool {
        if !self.uncreated.contains(&pod) {
            return true;
        }
        let missing = self.missing.get(&self.state.scenario.group_of(pod).owner);
        let is_first = missing.and_then(BTreeSet::first).is_some_and(|(_, first)| *first == pod);
        is_first && self.uncreated.remove(&pod)
    }

    /// The pod that has waited for this one, which now has a node.
    fn next_to_create(&mut self, pod: PodId) -> Option<PodId> {
        let scenario = self.state.scenario;
        let missing = self.missing.get_mut(&scenario.group_of(pod).owner)?;
        missing.remove(&(ordinal(&scenario.pods[pod].name), pod));
        missing.first().map(|(_, next)| *next).filter(|next| self.uncreated.contains(next))
    }

    fn best_node(&mut self, pod: PodId) -> Option<NodeId> {
        let (state, filters) = (&*self.state, self.state.filters(pod));
        let start = filters.random_start(&mut self.random);
        match self.shortlists.of(pod, state) {
            Some(nodes) => {
                let feasible = nodes.iter().copied().filter(|node| filters.is_feasible(*node));
                self.order.best_node(feasible, pod, state, &mut self.random)
            }
            None => self.order.best_node(filters.feasible(start), pod, state, &mut self.random),
        }
    }

    fn refuse(&mut self, pod: PodId) {
        let (state, scenario) = (&*self.state, self.state.scenario);
        if scenario.plan.is_none() {
            self.waiting.push(pod);
            return;
        }
        self.history.waited.insert(scenario.group_of(pod).owner);
        self.history.may_have_preempted |= scenario.lacks_victims
            && scenario.group_of(pod).preempts_below > scenario.lowest_priority
            && state.filters(pod).usable().next().is_some();
        if self.shortlists.may_serve(pod, state) {
            self.waiting.push(pod);
        } else {
            self.hopeless += 1;
        }
    }
}
