//! One moment of a scenario: where each pod is, and what the eviction API and the scheduler would
//! do next.
//!
//! The filters here are kube-scheduler's, for one pod and with no leaning either way. A
//! replacement is taken to be Ready as soon as it has a node.

use foldhash::HashMap;

use super::scenario::{Counter, Group, Obstacle, PodId, Rule, Scenario, Test, Volumes};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Health;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Place {
    /// It has not been evicted.
    Original,
    /// Its replacement needs a node.
    Pending,
    /// Its replacement is on this node.
    Bound(NodeId),
    /// It was evicted, and has no replacement.
    Gone,
}

/// What becomes of the pods that are not Ready.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Outlook {
    /// Those that are starting get Ready, and so does every replacement.
    Recovering,
    /// None does, and neither do their replacements.
    Unchanged,
}

pub(super) struct State<'s> {
    pub scenario: &'s Scenario,
    pub outlook: Outlook,
    pub places: Vec<Place>,
    /// By supply, and then by node.
    pub free: Vec<Vec<i64>>,
    /// For each counter, the domains that have any pod.
    counts: Vec<HashMap<usize, i64>>,
    /// For each budget.
    pub healthy: Vec<i64>,
}

/// The first filter that rejects a node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Rejection {
    Closed,
    /// The group's `NodeFilter` says why.
    Node(u16),
    /// At this position among the group's rules.
    Rule(usize),
    /// At this position among the supplies.
    Room(usize),
}

impl<'s> State<'s> {
    /// Before the first eviction.
    pub fn new(scenario: &'s Scenario, outlook: Outlook) -> Self {
        let places = scenario.pods.iter().map(|pod| match pod.origin {
            Some(_) => Place::Original,
            None => Place::Pending,
        });
        let healthy = scenario.budgets.iter().map(|budget| match outlook {
            Outlook::Recovering => budget.standing.ready + scenario.coming(budget),
            Outlook::Unchanged => budget.standing.ready,
        });
        let mut state = Self {
            scenario,
            outlook,
            places: places.collect(),
            free: scenario.supplies.iter().map(|supply| supply.free.to_vec()).collect(),
            counts: vec![HashMap::default(); scenario.counters.len()],
            healthy: healthy.collect(),
        };
        for (id, counter) in scenario.counters.iter().enumerate() {
            counter.residents.iter().for_each(|(node, _)| state.count(id, *node, 1));
        }
        state
    }

    pub fn node_of(&self, pod: PodId) -> Option<NodeId> {
        match self.places[pod] {
            Place::Original => self.scenario.pods[pod].origin,
            Place::Bound(node) => Some(node),
            Place::Pending | Place::Gone => None,
        }
    }

    /// Returns where it was.
    pub fn move_to(&mut self, pod: PodId, place: Place) -> Place {
        self.tally(pod, -1);
        let before = std::mem::replace(&mut self.places[pod], place);
        self.tally(pod, 1);
        before
    }

    /// Where a pod is once it has been evicted or preempted.
    pub fn evicted(&self, pod: PodId) -> Place {
        if self.scenario.group_of(pod).is_replaced { Place::Pending } else { Place::Gone }
    }

    fn tally(&mut self, pod: PodId, sign: i64) {
        let Some(node) = self.node_of(pod) else { return };
        let scenario = self.scenario;
        let group = scenario.group_of(pod);
        for (supply, amount) in &group.requests {
            let free = &mut self.free[*supply][node];
            *free = free.saturating_sub(sign.saturating_mul(*amount));
        }
        group.counted_by.iter().for_each(|counter| self.count(*counter, node, sign));
        if self.is_ready(pod) {
            scenario.pods[pod].budgets.iter().for_each(|budget| self.healthy[*budget] += sign);
        }
    }

    fn count(&mut self, counter: usize, node: NodeId, change: i64) {
        let Some(domain) = self.domain(counter, node) else { return };
        let count = self.counts[counter].entry(domain).or_default();
        *count += change;
        if *count == 0 {
            self.counts[counter].remove(&domain);
        }
    }

    #[inline]
    pub fn domain(&self, counter: usize, node: NodeId) -> Option<usize> {
        let Counter { domains, skips_closed, .. } = &self.scenario.counters[counter];
        domains.of(node).filter(|_| !(*skips_closed && self.scenario.is_closed[node]))
    }

    pub fn is_ready(&self, pod: PodId) -> bool {
        let is_recovering = self.outlook == Outlook::Recovering;
        match (self.places[pod], self.scenario.pods[pod].health) {
            (Place::Pending | Place::Gone, _) | (Place::Original, Health::Unready) => false,
            (_, Health::Ready) => true,
            _ => is_recovering,
        }
    }

    /// The eviction API's answer.
    pub fn can_evict(&self, pod: PodId) -> bool {
        let pod = &self.scenario.pods[pod];
        match pod.budgets.as_slice() {
            _ if pod.health == Health::Starting => true,
            [] => true,
            [only] => {
                let standing = &self.scenario.budgets[*only].standing;
                standing.allows(pod.health == Health::Ready, self.healthy[*only])
            }
            [..] => false,
        }
    }

    /// Whether its StatefulSet makes no replacement, because an earlier pod is not Ready.
    pub fn is_held(&self, pod: PodId) -> bool {
        let predecessor = self.scenario.pods[pod].held_by.as_ref();
        predecessor.is_some_and(|one| !one.may_recover || self.outlook == Outlook::Unchanged)
    }

    /// Whether it is a displaced pod that has yet to be evicted.
    pub fn is_to_evict(&self, pod: PodId) -> bool {
        pod < self.scenario.displaced && self.places[pod] == Place::Original
    }

    pub fn filters(&self, pod: PodId) -> Filters<'_> {
        let group = self.scenario.group_of(pod);
        let limits = group.rules.iter().map(|rule| self.limit(rule, group)).collect();
        Filters { state: self, group, volumes: self.scenario.pods[pod].volumes.as_ref(), limits }
    }

    /// For affinity the fewest counted pods that a domain needs, and otherwise the most that it
    /// may have.
    fn limit(&self, rule: &Rule, group: &Group) -> i64 {
        let counts = &self.counts[rule.counter];
        let counts_itself = group.counted_by.contains(&rule.counter);
        match rule.test {
            Test::Apart => 0,
            // The first of several pods with affinity to each other may start anywhere.
            Test::Near => i64::from(!(counts_itself && counts.is_empty())),
            Test::Spread { max_skew, min_domains } => {
                let counter = &self.scenario.counters[rule.counter];
                let skipped = if counter.skips_closed { counter.closed_domains } else { 0 };
                let domains = counter.domains.len - skipped;
                let has_minimum = counts.len() >= domains && domains >= min_domains;
                let minimum = if has_minimum { counts.values().copied().min() } else { None };
                minimum.unwrap_or(0) + max_skew - i64::from(counts_itself)
            }
        }
    }
}

/// The filters for one pod, at one moment.
pub(super) struct Filters<'f> {
    state: &'f State<'f>,
    group: &'f Group,
    volumes: Option<&'f Volumes>,
    /// One for each rule.
    limits: Vec<i64>,
}

impl Filters<'_> {
    /// The nodes that reach the pod's volumes, from one that `start` picks.
    pub fn candidates(&self, start: usize) -> impl Iterator<Item = NodeId> {
        let reach = self.volumes.map(|volumes| &*volumes.reach);
        let len = reach.map_or(self.state.scenario.is_closed.len(), <[_]>::len);
        let first = start.checked_rem(len).unwrap_or(0);
        (first..len).chain(0..first).map(move |at| reach.map_or(at, |nodes| nodes[at]))
    }

    pub fn feasible(&self, start: usize) -> impl Iterator<Item = NodeId> {
        self.candidates(start).filter(|node| self.rejection(*node).is_none())
    }

    /// What no pod's coming or going changes.
    #[inline]
    pub fn fixed_rejection(&self, node: NodeId) -> Option<Rejection> {
        if self.state.scenario.is_closed[node] && !self.group.enters_closed {
            return Some(Rejection::Closed);
        }
        self.group.nodes.rejections[node].map(Rejection::Node)
    }

    /// For one of the candidates. Room comes last, so a node that lacks it lacks nothing else.
    #[inline]
    pub fn rejection(&self, node: NodeId) -> Option<Rejection> {
        if let Some(rejection) = self.fixed_rejection(node) {
            return Some(rejection);
        }
        if let Some(rule) = (0..self.limits.len()).find(|rule| !self.passes(*rule, node)) {
            return Some(Rejection::Rule(rule));
        }
        let mut requests = self.group.requests.iter();
        let (supply, _) =
            requests.find(|(supply, amount)| self.state.free[*supply][node] < *amount)?;
        Some(Rejection::Room(*supply))
    }

    fn passes(&self, position: usize, node: NodeId) -> bool {
        let Rule { counter, test, .. } = &self.group.rules[position];
        // Only anti-affinity lets a pod onto a node without the topology label.
        let Some(domain) = self.state.domain(*counter, node) else { return *test == Test::Apart };
        let count = self.state.counts[*counter].get(&domain).copied().unwrap_or(0);
        match test {
            Test::Near => count >= self.limits[position],
            Test::Apart | Test::Spread { .. } => count <= self.limits[position],
        }
    }

    pub fn obstacle(&self, rejection: Rejection) -> Obstacle {
        match rejection {
            Rejection::Closed => Obstacle::Closed,
            Rejection::Node(at) => self.group.nodes.obstacles[usize::from(at)].clone(),
            Rejection::Rule(at) => self.group.rules[at].obstacle.clone(),
            Rejection::Room(at) => {
                Obstacle::ShortOf(self.state.scenario.supplies[at].resource.clone())
            }
        }
    }
}
