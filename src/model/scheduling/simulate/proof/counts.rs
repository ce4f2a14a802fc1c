//! Shows by counting that a pod stays stuck in every order.
//!
//! Each argument takes the best case: every other replacement finds a node elsewhere, and whatever
//! can be preempted is. What the rules then allow is for the bound to say.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Health;
use crate::model::scheduling::bound::{Counted, Feasibility, UNLIMITED, replicas_in, sum};
use crate::model::scheduling::cache::Cache;
use crate::model::scheduling::constraints::{Rule, Test};
use crate::model::scheduling::simulate::ending::{Departure, Ending};
use crate::model::scheduling::simulate::scenario::{Counter, PodId, Scenario};
use crate::model::scheduling::simulate::simulation::{Place, Recovery, Simulation};

/// Each resource is counted in slots of this many sizes at most.
const MOST_SLOT_SIZES: usize = 8;

/// The pods that their budgets hold although every replacement is Ready at once.
pub fn never_evicted(scenario: &Scenario) -> Vec<PodId> {
    let mut state = Simulation::new(scenario, Recovery::Full);
    let mut held: Vec<_> = (0..scenario.displaced).filter(|pod| state.is_to_evict(*pod)).collect();
    // Replacing an unready pod adds to a budget, and evicting a bare one spends it for good.
    held.sort_by_key(|pod| {
        (!scenario.group_of(*pod).is_replaced, scenario.pods[*pod].health == Health::Ready)
    });
    loop {
        let before = held.len();
        held.retain(|pod| {
            let can_go = state.can_evict(*pod);
            if can_go {
                let anywhere = state.node_of(*pod).filter(|_| scenario.group_of(*pod).is_replaced);
                state.move_to(*pod, anywhere.map_or(Place::Gone, Place::Bound));
            }
            !can_go
        });
        if held.len() == before {
            return held;
        }
    }
}

/// The pods of a group that are yet to be evicted. The last replacement is placed when all have gone.
#[derive(Clone, Copy, PartialEq)]
enum OldPods {
    MayStay,
    Gone,
}

/// The cluster once every displaced pod has left its node.
pub struct BestCase<'s> {
    scenario: &'s Scenario,
    state: Simulation<'s>,
    /// Pods below this priority are taken to be preempted.
    preempted_below: i32,
    /// The pods of each group that need a node.
    members: BTreeMap<usize, Vec<PodId>>,
    cache: Cache,
}

impl<'s> BestCase<'s> {
    /// A pod preempts only where no node takes it, which the `endings` show.
    pub fn new(scenario: &'s Scenario, endings: &[Ending]) -> Self {
        let mut state = Simulation::new(scenario, Recovery::Full);
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for pod in 0..scenario.displaced {
            state.evict(pod);
            if state.places[pod] == Place::Pending {
                members.entry(scenario.pods[pod].group).or_default().push(pod);
            }
        }
        let has_preempted = endings.iter().any(|ending| {
            let mut victims =
                (scenario.displaced..scenario.pods.len()).filter(|pod| !scenario.was_pending(*pod));
            victims.any(|pod| ending.places[pod] != Place::Original)
                || ending.history.pods_that_were(Departure::Preempted).next().is_some()
        });
        let may_preempt = |pod: &PodId| {
            let is_refused = endings.iter().any(|ending| ending.places[*pod] == Place::Pending);
            (has_preempted || is_refused) && has_a_node_to_try(&state, *pod)
        };
        let preemptors = (0..scenario.displaced).filter(may_preempt);
        let highest = preemptors.map(|pod| scenario.group_of(pod).preempts_below).max();
        Self {
            scenario,
            preempted_below: highest.unwrap_or(i32::MIN),
            state,
            members,
            cache: Cache::default(),
        }
    }

    /// Whether some replacement of this pod's group gets no node, whatever the others do.
    pub fn strands(&self, pod: PodId) -> bool {
        let scenario = self.scenario;
        let Some(members) = self.members.get(&scenario.pods[pod].group) else { return false };
        if !self.state.is_queued(pod) || self.is_pinned_out(pod) {
            return true;
        }
        if scenario.offers_for(pod).is_some() {
            return false;
        }
        let unserved = members.iter().copied().filter(|pod| scenario.offers_for(*pod).is_none());
        let may_gain = self.may_gain_from_outgoing(pod) || self.may_gain_a_domain(pod);
        !has_a_node_to_try(&self.state, pod)
            || (!may_gain && self.falls_short(pod, &unserved.collect::<Vec<_>>()))
    }

    /// Whether its volume is only on nodes that it cannot use, and no new node would reach it.
    pub fn is_pinned_out(&self, pod: PodId) -> bool {
        let volumes = self.scenario.pods[pod].volumes.as_ref();
        volumes.is_some_and(|volumes| volumes.is_pinned) && !has_a_node_to_try(&self.state, pod)
    }

    fn falls_short(&self, pod: PodId, members: &[PodId]) -> bool {
        let (room, wanted) = (self.room(pod, members), count_of(members));
        let beside_old_pods = self.bound(pod, members, OldPods::MayStay);
        let own_room = beside_old_pods.room();
        let has_no_node =
            self.state.filters(pod).candidates(0).all(|node| room[node].min(own_room[node]) == 0);
        let are_too_many = || beside_old_pods.count_within(&room, wanted) < wanted;
        let last_has_no_node =
            || self.bound(pod, members, OldPods::Gone).count_within(&room, wanted) == 0;
        has_no_node || are_too_many() || last_has_no_node()
    }

    /// Whether the pods need more of a resource than the nodes of this one have. A pod fills
    /// `request / size` slots and a node offers `free / size`, as in `joint`.
    pub fn overflows_around(&self, pod: PodId) -> bool {
        let scenario = self.scenario;
        if scenario.offers_for(pod).is_some() || self.may_gain_from_outgoing(pod) {
            return false;
        }
        let nodes = self.usable(pod);
        let is_confined = |other: &PodId| {
            let stays_within = || match &scenario.pods[*other].volumes {
                Some(volumes) if volumes.reach.len() == 1 => {
                    self.state.filters(*other).usable().all(|node| nodes[node])
                }
                _ => self.usable(*other).is_subset(&nodes),
            };
            scenario.needs_room(*other) && stays_within()
        };
        let confined: Vec<_> =
            self.members.values().flatten().copied().filter(is_confined).collect();
        scenario.group_of(pod).least_requests.iter().any(|(supply, own)| {
            let amounts: Vec<_> = confined
                .iter()
                .map(|other| scenario.group_of(*other).least_request(*supply))
                .collect();
            let sizes: BTreeSet<_> =
                amounts.iter().copied().filter(|size| (1..=*own).contains(size)).collect();
            sizes.into_iter().rev().take(MOST_SLOT_SIZES).chain([1]).any(|size| {
                let slots = nodes.ones().map(|node| replicas_in(self.free(*supply, node), size));
                sum(amounts.iter().map(|amount| amount / size)) > sum(slots)
            })
        })
    }

    /// Whether they need more than the whole cluster has. Preempting frees nothing then, unless the
    /// victim needs no other node.
    pub fn overflows_cluster(&self) -> bool {
        let scenario = self.scenario;
        if scenario.lacks_victims || !scenario.has_outgoing.is_clear() {
            return false;
        }
        let may_return = scenario.groups.iter().any(|group| group.enters_closed);
        let open = || {
            (0..scenario.is_closed.len()).filter(|node| may_return || !scenario.is_closed[*node])
        };
        let mut resources =
            (0..scenario.supplies.len()).filter(|at| scenario.supplies[*at].resource.is_some());
        resources.any(|supply| {
            let needed = (0..scenario.displaced).filter(|pod| scenario.needs_room(*pod));
            let needed = needed.map(|pod| scenario.group_of(pod).least_request(supply));
            let freed = (scenario.displaced..scenario.pods.len()).map(|victim| {
                let group = scenario.group_of(victim);
                let held = group
                    .running
                    .requests
                    .iter()
                    .find(|(of, _)| *of == supply)
                    .map_or(0, |(_, amount)| *amount);
                (held - if scenario.needs_room(victim) { group.least_request(supply) } else { 0 })
                    .max(0)
            });
            sum(needed) > sum(open().map(|node| self.state.free(supply, node).max(0)).chain(freed))
        })
    }

    /// The nodes that would take it, were it not for other pods. Most pods share theirs.
    fn usable(&self, pod: PodId) -> Rc<FixedBitSet> {
        let (group, volumes) =
            (self.scenario.group_of(pod), self.scenario.pods[pod].volumes.as_ref());
        let reach = volumes.map(|volumes| volumes.reach.as_ptr());
        self.cache.get((Arc::as_ptr(&group.nodes), group.enters_closed, reach), || {
            let mut nodes = FixedBitSet::with_capacity(self.scenario.is_closed.len());
            nodes.extend(self.state.filters(pod).usable());
            Rc::new(nodes)
        })
    }

    /// Whether a node that the pod could use has pods that are about to leave.
    pub fn may_gain_from_outgoing(&self, pod: PodId) -> bool {
        let has_outgoing = &self.scenario.has_outgoing;
        !has_outgoing.is_clear() && !self.usable(pod).is_disjoint(has_outgoing)
    }

    /// A node that is added for another pod may give a spread its `minDomains`.
    fn may_gain_a_domain(&self, pod: PodId) -> bool {
        let mut rules = self.scenario.group_of(pod).rules.iter();
        self.scenario.can_grow
            && rules
                .any(|(rule, _)| matches!(&rule.test, Test::Spread(skew) if skew.min_domains > 1))
    }

    fn free(&self, supply: usize, node: NodeId) -> i64 {
        let of_all = &self.scenario.supplies[supply];
        let preemptible = match of_all.free_above.get(&self.preempted_below) {
            Some(free) => free[node].saturating_sub(of_all.free[node]),
            // Which volumes the victims have is not worked out.
            None if self.preempted_below > self.scenario.lowest_priority => i64::MAX,
            None => 0,
        };
        self.state.free(supply, node).saturating_add(preemptible)
    }

    /// How many of the group's pods each open node has the volumes and the supplies for.
    fn room(&self, pod: PodId, members: &[PodId]) -> Vec<i64> {
        let scenario = self.scenario;
        let (group, filters) = (scenario.group_of(pod), self.state.filters(pod));
        let mut room = vec![0; scenario.is_closed.len()];
        let mut anywhere = 0;
        for member in members {
            match &scenario.pods[*member].volumes {
                Some(volumes) => volumes.reach.iter().for_each(|node| room[*node] += 1),
                None => anywhere += 1,
            }
        }
        for (node, room) in room.iter_mut().enumerate() {
            let requests = group.least_requests.iter().filter(|(_, amount)| *amount > 0);
            let by_requests =
                requests.map(|(supply, amount)| replicas_in(self.free(*supply, node), *amount));
            *room = if filters.is_open(node) {
                by_requests.fold(*room + anywhere, i64::min)
            } else {
                0
            };
        }
        room
    }

    fn bound(&self, pod: PodId, members: &[PodId], old_pods: OldPods) -> Feasibility {
        let group = self.scenario.group_of(pod);
        let mut feasibility = Feasibility::among(Arc::unwrap_or_clone(group.nodes.clone()));
        for (rule, counter) in &group.rules {
            let Counter { domains, skips_closed, .. } = &self.scenario.counters[*counter];
            let counts = |node| self.state.domain(*counter, node).is_some();
            let key = (Arc::as_ptr(domains), skips_closed);
            let domains = self.cache.get(key, || Arc::new(domains.restricted(counts)));
            let counted = self.counted(rule, *counter, members, old_pods);
            feasibility.add_rule(&Rule { domains, ..rule.clone() }, &counted);
        }
        feasibility
    }

    fn counted(
        &self,
        rule: &Rule,
        counter: usize,
        members: &[PodId],
        old_pods: OldPods,
    ) -> Counted {
        let scenario = self.scenario;
        let group = scenario.group_of(members[0]);
        let own = if group.next.counted_by.contains(&counter) { count_of(members) } else { 0 };
        let mut counted =
            Counted { pending: scenario.counters[counter].arrivals - own, ..Counted::default() };
        for (node, priority) in scenario.counters[counter].residents.pods.iter().copied() {
            let is_victim = priority < self.preempted_below;
            counted.pending += i64::from(is_victim && !scenario.is_closed[node]);
            if is_victim || scenario.is_closed[node] {
                counted.leaving.push(node)
            } else {
                counted.staying.push(node)
            }
        }
        // Under affinity, a replacement that has joined an old pod lets the next one in.
        let is_spread = matches!(rule.test, Test::Spread(_));
        if old_pods == OldPods::Gone && is_spread && group.running.counted_by.contains(&counter) {
            let mut gone = BTreeMap::<_, i64>::new();
            members
                .iter()
                .filter_map(|pod| scenario.pods[*pod].origin)
                .for_each(|node| *gone.entry(node).or_default() += 1);
            counted.leaving.retain(|node| {
                gone.get_mut(node).is_none_or(|left| std::mem::replace(left, *left - 1) <= 0)
            });
        }
        counted
    }
}

/// Whether some node would take the pod, were it not for other pods.
fn has_a_node_to_try(state: &Simulation, pod: PodId) -> bool {
    state.filters(pod).usable().next().is_some()
}

fn count_of(pods: &[PodId]) -> i64 {
    pods.len().try_into().unwrap_or(UNLIMITED)
}
