//! The best that a rule about other pods can come to.

use super::count::Bottleneck;
use super::feasibility::{Feasibility, UNLIMITED};
use super::topology::{Spread, TopologyLimit, TopologyRule};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::Health;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{PodRule, Rule, Skew, Test};
use crate::model::scheduling::domains::Domains;

/// The nodes of the pods that a rule counts, by what may become of each pod.
#[derive(Default)]
pub struct Counted {
    pub staying: Vec<NodeId>,
    /// A replica can preempt these.
    pub victims: Vec<NodeId>,
    /// These may go before any replica is placed, or after all are.
    pub leaving: Vec<NodeId>,
    /// How many more could land on any node.
    pub pending: i64,
}

impl Counted {
    pub(super) fn of(PodRule { rule, counted, leaving, .. }: &PodRule, batch: BatchRef) -> Self {
        let leaving = leaving.iter().flat_map(|pods| pods.nodes()).collect();
        let (mut all, mut ready) = (Self { leaving, ..Self::default() }, Vec::new());
        for pods in counted {
            all.pending += pods.pending();
            if batch.can_preempt(pods.shape) {
                all.victims.extend(pods.nodes());
                continue;
            }
            all.staying.extend(pods.nodes());
            if matches!(rule.test, Test::SameNode) {
                let members = pods.members.iter().filter(|pod| pod.health == Health::Ready);
                ready.extend(members.filter_map(|pod| pod.node));
            }
        }
        // A pod that is Ready has the disk.
        if !ready.is_empty() {
            all.staying = ready;
        }
        all
    }

    fn placed(&self) -> impl Iterator<Item = NodeId> {
        self.staying.iter().chain(&self.victims).chain(&self.leaving).copied()
    }
}

impl Feasibility {
    /// Rejects the nodes that a rule never lets a replica onto, and records how it limits the
    /// replicas among themselves.
    pub fn add_rule(&mut self, rule: &Rule, counted: &Counted) {
        let (limits, subject) = (&mut self.limits, || rule.reason.subject.clone());
        match &rule.test {
            Test::Affinity => return self.add_affinity(rule, counted),
            Test::Spread(skew) => return self.add_spread(rule, skew, counted),
            _ if !rule.counts_itself => {}
            Test::AntiAffinity => {
                let domains = rule.domains.clone();
                limits.topology.push(TopologyLimit { domains, rule: TopologyRule::AntiAffinity });
            }
            Test::OnePerNode(what) => limits.one_per_node = Some(Bottleneck::OnePerNode(what)),
            Test::OnePerCluster => limits.single_pod_claim = Some(subject()),
            Test::SameNode => limits.shared_disk = Some(subject()),
        }
        let is_exclusive = matches!(rule.test, Test::OnePerCluster | Test::SameNode);
        limits.is_claim_in_use |= is_exclusive && !counted.staying.is_empty();
        if rule.test.repels() {
            self.reject_occupied_domains(rule, counted);
        } else if !counted.staying.is_empty() {
            self.rejections.reject(rule.reason.clone(), |node| !counted.staying.contains(&node));
        }
    }

    /// The scheduler preempts only on the node that it picks, and only if that lets the pod in. So
    /// it cannot clear a domain whose victims are on two nodes, or on a rejected one.
    fn reject_occupied_domains(&mut self, Rule { domains, reason, .. }: &Rule, counted: &Counted) {
        if counted.staying.is_empty() && counted.victims.is_empty() {
            return;
        }
        let mut is_blocked = domains.holding(counted.staying.iter().copied());
        let mut victims_on = vec![None; domains.len];
        for &node in &counted.victims {
            if let Some(domain) = domains.of(node) {
                let is_elsewhere_too =
                    victims_on[domain].replace(node).is_some_and(|other| other != node);
                is_blocked[domain] |= is_elsewhere_too || !self.rejections.accepts(node);
            }
        }
        self.rejections
            .reject(reason.clone(), |node| domains.of(node).is_some_and(|own| is_blocked[own]));
    }

    fn add_affinity(&mut self, rule: &Rule, counted: &Counted) {
        let domains = &rule.domains;
        let has_domain = |node: NodeId| domains.of(node).is_some();
        // A target that waits for a node could land anywhere.
        if counted.pending > 0 {
            return;
        }
        if !rule.counts_itself || counted.staying.iter().copied().any(has_domain) {
            let has_target = domains.holding(counted.placed());
            let reason = rule.reason.clone();
            self.rejections
                .reject(reason, |node| !domains.of(node).is_some_and(|own| has_target[own]));
        } else if !counted.placed().any(has_domain) {
            // The first replica picks a domain, and the rest must join it. Beside targets that
            // leave or are preempted, some could join each, and others start anew once they have gone.
            let earlier = self.limits.same_domain.take();
            self.limits.same_domain = Some(
                earlier.map_or_else(|| Domains::clone(domains), |all| all.intersected(domains)),
            );
        }
    }

    /// A spread that counts only other pods is not changed by the batch, so it just rejects the
    /// domains that are skewed already.
    fn add_spread(&mut self, rule: &Rule, skew: &Skew, counted: &Counted) {
        let domains = rule.domains.clone();
        let is_sure = |node: &NodeId| skew.doubtful_nodes.binary_search(node).is_err();
        // A domain that may not count at all must not be the emptiest.
        let counts = if skew.doubtful_nodes.is_empty() {
            vec![true; domains.len]
        } else {
            domains.holding((0..self.rejections.id_limit()).filter(is_sure))
        };
        let at_first = counts.into_iter().map(|counts| if counts { 0 } else { UNLIMITED });
        let mut most_present: Vec<_> = at_first.map(|pods| pods + counted.pending).collect();
        let mut fewest_present = vec![0; domains.len];
        counted.placed().filter_map(|node| domains.of(node)).for_each(|own| most_present[own] += 1);
        for domain in
            counted.staying.iter().copied().filter(is_sure).filter_map(|node| domains.of(node))
        {
            fewest_present[domain] += 1;
        }
        let Skew { max: max_skew, min_domains, .. } = *skew;
        let spread = Spread { max_skew, min_domains, most_present, fewest_present };
        if rule.counts_itself {
            self.limits
                .topology
                .push(TopologyLimit { domains, rule: TopologyRule::Spread(spread) });
            return;
        }
        let ceiling = spread.ceiling(&vec![0; domains.len]);
        self.rejections.reject(rule.reason.clone(), |node| {
            domains.of(node).is_some_and(|domain| spread.fewest_present[domain] > ceiling)
        });
    }
}
