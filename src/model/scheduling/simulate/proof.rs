//! Shows by counting that a pod stays stuck in every order.
//!
//! Each argument takes the best case, as the [upper bound](crate::model::scheduling) does: every other
//! replacement finds a node elsewhere, and whatever can be preempted is.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::orders::Ending;
use super::scenario::{Counter, PodId, Rule, Scenario, Test};
use super::state::{Outlook, Place, State};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Health;
use crate::model::scheduling::bound::{MutualLimits, Spread, TopologyLimit, TopologyRule};
use crate::model::scheduling::bound::{UNLIMITED, replicas_in, sum};
use crate::model::scheduling::domains::Domains;

/// Each resource is counted in slots of this many sizes at most.
const MOST_SLOT_SIZES: usize = 8;

/// The pods that their budgets hold although every replacement is Ready at once.
pub(super) fn never_evicted(scenario: &Scenario) -> Vec<PodId> {
    let mut state = State::new(scenario, Outlook::Recovering);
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

/// The cluster once every displaced pod has left its node.
pub(super) struct BestCase<'s> {
    scenario: &'s Scenario,
    state: State<'s>,
    /// Pods below this priority are taken to be preempted.
    preempted_below: i32,
    /// The pods of each group that need a node.
    members: BTreeMap<usize, Vec<PodId>>,
}

impl<'s> BestCase<'s> {
    /// A pod preempts only where no node takes it, which the `endings` show.
    pub fn new(scenario: &'s Scenario, endings: &[Ending]) -> Self {
        let mut state = State::new(scenario, Outlook::Recovering);
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for pod in 0..scenario.displaced {
            state.move_to(pod, state.evicted(pod));
            if state.places[pod] == Place::Pending {
                members.entry(scenario.pods[pod].group).or_default().push(pod);
            }
        }
        let has_preempted = endings.iter().any(|ending| {
            ending.places[scenario.displaced..].iter().any(|place| *place != Place::Original)
        });
        let may_preempt = |pod: &PodId| {
            let is_refused = endings.iter().any(|ending| ending.places[*pod] == Place::Pending);
            (has_preempted || is_refused) && has_a_node_to_try(&state, *pod)
        };
        let preemptors = (0..scenario.displaced).filter(may_preempt);
        let highest = preemptors.map(|pod| scenario.group_of(pod).preempts_below).max();
        Self { scenario, preempted_below: highest.unwrap_or(i32::MIN), state, members }
    }

    /// Whether some replacement of this pod's group gets no node, whatever the others do.
    pub fn strands(&self, pod: PodId) -> bool {
        let scenario = self.scenario;
        if self.state.is_held(pod) || self.is_pinned_out(pod) {
            return true;
        }
        let Some(members) = self.members.get(&scenario.pods[pod].group) else { return false };
        if scenario.can_grow {
            return false;
        }
        !has_a_node_to_try(&self.state, pod)
            || (!self.may_gain_from_outgoing(pod) && self.falls_short(pod, members))
    }

    /// Whether its volume is only on nodes that it cannot use, and no new node would reach it.
    fn is_pinned_out(&self, pod: PodId) -> bool {
        let volumes = self.scenario.pods[pod].volumes.as_ref();
        volumes.is_some_and(|volumes| volumes.is_pinned) && !has_a_node_to_try(&self.state, pod)
    }

    fn falls_short(&self, pod: PodId, members: &[PodId]) -> bool {
        let (room, wanted) = (self.room(pod, members), count_of(members));
        let placeable = |room: Vec<i64>, lingering: bool| {
            self.constraints(members, lingering).count(room, wanted).placeable
        };
        let filters = self.state.filters(pod);
        // The last replacement is placed when all of the group's old pods have gone.
        filters.candidates(0).all(|node| room[node] == 0)
            || placeable(room.clone(), true) < wanted
            || placeable(room, false) == 0
    }

    /// Whether the pods need more of a resource than the nodes of this one have. A pod fills
    /// `request / size` slots and a node offers `free / size`, as in `joint`.
    pub fn overflows_around(&self, pod: PodId) -> bool {
        let scenario = self.scenario;
        if scenario.can_grow || self.may_gain_from_outgoing(pod) {
            return false;
        }
        let filters = self.state.filters(pod);
        let nodes: BTreeSet<_> =
            filters.candidates(0).filter(|node| filters.fixed_rejection(*node).is_none()).collect();
        let is_confined = |other: &PodId| {
            let theirs = self.state.filters(*other);
            let mut usable =
                theirs.candidates(0).filter(|node| theirs.fixed_rejection(*node).is_none());
            scenario.owner_of(*other).doubt.is_none()
                && (self.has_the_nodes_of(pod, *other) || usable.all(|node| nodes.contains(&node)))
        };
        let rivals: Vec<_> = self.members.values().flatten().copied().filter(is_confined).collect();
        scenario.group_of(pod).requests.iter().any(|(supply, own)| {
            let amounts: Vec<_> =
                rivals.iter().map(|rival| scenario.group_of(*rival).request(*supply)).collect();
            let sizes: BTreeSet<_> =
                amounts.iter().copied().filter(|size| (1..=*own).contains(size)).collect();
            sizes.into_iter().rev().take(MOST_SLOT_SIZES).chain([1]).any(|size| {
                let slots = nodes.iter().map(|node| replicas_in(self.free(*supply, *node), size));
                sum(amounts.iter().map(|amount| amount / size)) > sum(slots)
            })
        })
    }

    /// Whether they need more than the whole cluster has. Preempting frees nothing then, unless the
    /// victim needs no other node.
    pub fn overflows_cluster(&self) -> bool {
        let scenario = self.scenario;
        if scenario.can_grow || scenario.lacks_victims || scenario.has_outgoing.contains(&true) {
            return false;
        }
        let may_return = scenario.groups.iter().any(|group| group.enters_closed);
        let needs_a_node = |pod: PodId| {
            scenario.group_of(pod).is_replaced && scenario.owner_of(pod).doubt.is_none()
        };
        (0..scenario.supplies.len()).any(|supply| {
            let request = |pod: PodId| scenario.group_of(pod).request(supply);
            let open = self.state.free[supply]
                .iter()
                .zip(&scenario.is_closed)
                .filter(|(_, is_closed)| may_return || !**is_closed);
            let freed = (scenario.displaced..scenario.pods.len())
                .filter(|pod| !needs_a_node(*pod))
                .map(request);
            let needed = (0..scenario.displaced).filter(|pod| needs_a_node(*pod)).map(request);
            sum(needed) > sum(open.map(|(free, _)| (*free).max(0)).chain(freed))
        })
    }

    /// A quick way to tell that `other` can use no node that `pod` cannot.
    fn has_the_nodes_of(&self, pod: PodId, other: PodId) -> bool {
        let (own, theirs) = (self.scenario.group_of(pod), self.scenario.group_of(other));
        Rc::ptr_eq(&own.nodes, &theirs.nodes)
            && own.enters_closed == theirs.enters_closed
            && self.scenario.pods[pod].volumes.is_none()
    }

    /// Whether a node that the pod could use has pods that are about to leave.
    pub fn may_gain_from_outgoing(&self, pod: PodId) -> bool {
        let filters = self.state.filters(pod);
        let mut nodes = filters.candidates(0).filter(|node| self.scenario.has_outgoing[*node]);
        nodes.any(|node| filters.fixed_rejection(node).is_none())
    }

    fn free(&self, supply: usize, node: NodeId) -> i64 {
        let of_all = &self.scenario.supplies[supply];
        let preemptable = of_all
            .free_above
            .get(&self.preempted_below)
            .map_or(0, |free| free[node].saturating_sub(of_all.free[node]));
        self.state.free[supply][node].saturating_add(preemptable)
    }

    /// How many of the group's pods each node takes, if they were not in each other's way.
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
            let by_requests = group
                .requests
                .iter()
                .map(|(supply, amount)| replicas_in(self.free(*supply, node), *amount));
            let is_rejected = filters.fixed_rejection(node).is_some();
            *room = if is_rejected { 0 } else { by_requests.fold(*room + anywhere, i64::min) };
        }
        for rule in &group.rules {
            let is_open = self.open_domains(rule);
            for (node, room) in room.iter_mut().enumerate() {
                let domain = self.state.domain(rule.counter, node);
                if !domain.map_or(rule.test == Test::Apart, |domain| is_open[domain]) {
                    *room = 0;
                }
            }
        }
        room
    }

    /// The domains that a rule may ever let a pod into.
    fn open_domains(&self, rule: &Rule) -> Vec<bool> {
        let staying = self.staying(rule.counter, self.preempted_below).into_iter();
        match rule.test {
            Test::Apart => staying.map(|pods| pods == 0).collect(),
            Test::Near if !self.counts_moving_pods(rule.counter) => {
                staying.map(|pods| pods > 0).collect()
            }
            Test::Near | Test::Spread { .. } => staying.map(|_| true).collect(),
        }
    }

    /// How many of the counted pods each domain keeps, of this priority or a higher one.
    fn staying(&self, counter: usize, priority: i32) -> Vec<i64> {
        let scenario = self.scenario;
        let mut counts = vec![0; scenario.counters[counter].domains.len];
        for (node, own) in &scenario.counters[counter].residents {
            if let Some(domain) = self.state.domain(counter, *node) {
                counts[domain] += i64::from(*own >= priority && !scenario.is_closed[*node]);
            }
        }
        counts
    }

    /// Whether a counted pod is displaced, or could be preempted and come back elsewhere.
    fn counts_moving_pods(&self, counter: usize) -> bool {
        let mut residents = self.scenario.counters[counter].residents.iter();
        residents.any(|(node, own)| self.scenario.is_closed[*node] || *own < self.preempted_below)
            || self
                .members
                .keys()
                .any(|group| self.scenario.groups[*group].counted_by.contains(&counter))
    }

    /// How the group's pods limit each other. With `lingering`, the old pods may all still be there.
    fn constraints(&self, members: &[PodId], lingering: bool) -> MutualLimits {
        let group = self.scenario.group_of(members[0]);
        let own = group.rules.iter().filter(|rule| group.counted_by.contains(&rule.counter));
        let topology = own.filter_map(|rule| {
            let counter = &self.scenario.counters[rule.counter];
            let (domains, rule) = match rule.test {
                Test::Near => return None,
                Test::Apart => ((*counter.domains).clone(), TopologyRule::AntiAffinity),
                Test::Spread { max_skew, min_domains } => {
                    let domains = counter
                        .domains
                        .restricted(|node| self.state.domain(rule.counter, node).is_some());
                    let [most_present, fewest_present] =
                        self.present(counter, &domains, members, lingering);
                    let spread = Spread { max_skew, min_domains, most_present, fewest_present };
                    (domains, TopologyRule::Spread(spread))
                }
            };
            Some(TopologyLimit { domains: domains.into(), rule })
        });
        let mut limits = MutualLimits::default();
        limits.topology.extend(topology);
        limits
    }

    /// The most and the fewest counted pods that each domain has, besides the group's replacements.
    fn present(
        &self,
        counter: &Counter,
        domains: &Domains,
        members: &[PodId],
        lingering: bool,
    ) -> [Vec<i64>; 2] {
        let scenario = self.scenario;
        let (mut most, mut fewest) = (vec![0; domains.len], vec![0; domains.len]);
        // The other counted pods that move could land in any domain.
        let mut arrivals = 0;
        for (node, priority) in &counter.residents {
            let is_moving = scenario.is_closed[*node] || *priority < self.preempted_below;
            arrivals += i64::from(is_moving);
            if let Some(domain) = domains.of(*node) {
                most[domain] += 1;
                fewest[domain] += i64::from(!is_moving);
            }
        }
        for origin in members.iter().filter_map(|pod| scenario.pods[*pod].origin) {
            arrivals -= 1;
            if let Some(domain) = domains.of(origin).filter(|_| !lingering) {
                most[domain] -= 1;
            }
        }
        [most.into_iter().map(|present| present + arrivals).collect(), fewest]
    }
}

/// Whether some node would take the pod, were it not for other pods.
fn has_a_node_to_try(state: &State, pod: PodId) -> bool {
    let filters = state.filters(pod);
    filters.candidates(0).any(|node| filters.fixed_rejection(node).is_none())
}

fn count_of(pods: &[PodId]) -> i64 {
    pods.len().try_into().unwrap_or(UNLIMITED)
}
