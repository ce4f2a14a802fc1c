//! Replicas that all run on one node, in a workload that has asked for no spread.
//!
//! That is worth a warning only if other nodes could take them. The proof of that is also the fix:
//! a change with which the workload fits on several nodes, and its rollout finishes.

use super::advice::Advice;
use super::injection::{
    Injection, Policy, can_spread, injection_for, label_of, picked, self_repelling_terms,
};
use crate::engine::rules::Context;
use crate::engine::rules::fit::{self, Rolled};
use crate::model::cluster::Cluster;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::objects::affinity::HOSTNAME;
use crate::objects::workload::{PodSetRef, Progress};

/// What would put the replicas on several nodes.
pub(super) enum Parting<'a> {
    /// With its value, and what that injects.
    Label(&'a str, Injection),
    /// The template has a spread constraint on hostnames.
    Restart,
    SkewOfOne,
}

pub(super) fn advice<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Option<Advice<'a>> {
    if !can_spread(pod_set) || pod_set.replicas < 2 || pod_set.progress == Progress::RollingOut {
        return None;
    }
    let (node, pods) = only_node(pod_set, context.cluster)?;
    let has_asked = label_of(pod_set).is_some() || !picked(pod_set, context).is_empty();
    if has_asked || will_be_apart(pod_set, node, context) {
        return None;
    }
    let parting = by_its_own_constraint(pod_set, context).or_else(|| by_label(pod_set, context))?;
    Some(Advice::OneNode { node: &node.name, pods, parting })
}

/// The scheduler looks at a constraint only when it places a pod, so an outage can undo it.
fn by_its_own_constraint<'a>(pod_set: PodSetRef, context: Context) -> Option<Parting<'a>> {
    let mut strict = pod_set.set.clone();
    let mut constraints = strict.template.spec.topology_spread_constraints.iter_mut().flatten();
    let own = constraints.find(|own| {
        let selector = own.label_selector.as_ref();
        (&*own.topology_key, &*own.when_unsatisfiable) == (HOSTNAME, "DoNotSchedule")
            && selector.is_some_and(|selector| selector.matches(pod_set.template.labels()))
    })?;
    let parting = if own.max_skew > 1 { Parting::SkewOfOne } else { Parting::Restart };
    own.max_skew = 1;
    let rolled = fit::rolled_to(&strict, pod_set, context.policies, &View::of(context.cluster));
    (!matches!(rolled, Rolled::NotApart)).then_some(parting)
}

/// With the number of pods on it, which are all that the workload asks for.
fn only_node<'a>(pod_set: PodSetRef, cluster: &'a Cluster) -> Option<(&'a Node, usize)> {
    let own = cluster.pods.own(pod_set, true).into_iter().filter(|pods| !pods.shape.terminating);
    let mut nodes = own.flat_map(|pods| pods.members).map(|pod| pod.node);
    let first = nodes.next()??;
    let pods = nodes.try_fold(1, |pods, node| (node == Some(first)).then_some(pods + 1))?;
    let are_all = i64::try_from(pods).is_ok_and(|pods| pods >= pod_set.replicas);
    Some((cluster.nodes.get(first).filter(|_| are_all)?, pods))
}

/// Whether its template has a rule that its pods were made without.
fn will_be_apart(pod_set: PodSetRef, node: &Node, context: Context) -> bool {
    let spec = &pod_set.template.spec;
    let mut terms = self_repelling_terms(pod_set, context);
    terms.any(|term| node.labels.get(&term.topology_key).is_some())
        || !spec.host_ports().is_empty()
        || (pod_set.progress == Progress::Unobserved && spec.required_spread().next().is_some())
}

/// The simplest value that gets no warning from fit, or else one that leaves no node to spare.
fn by_label<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Option<Parting<'a>> {
    let view = View::of(context.cluster);
    let is_scaled = context.cluster.hpas_of(pod_set.workload).next().is_some();
    let mut all: Vec<_> =
        context.policies.spread.iter().filter(|policy| parts_nodes(policy)).collect();
    all.retain(|policy| context.selects(&policy.spec.r#match, pod_set.meta()));
    // Anti-affinity would cap an HPA at the number of nodes.
    all.retain(|policy| !is_scaled || policy.spec.anti_affinity.is_empty());
    all.sort_by_key(|policy| (policy.spec.topology_spread.len(), policy.spec.anti_affinity.len()));
    let mut second_best = None;
    for policy in all {
        let injection = injection_for(pod_set, &[policy], context);
        let Some(value) = policy.spec.value.as_deref().filter(|_| !injection.is_empty()) else {
            continue;
        };
        match fit::rolled_to(&injection.applied_to(pod_set.set), pod_set, context.policies, &view) {
            Rolled::WithRoomToSpare => return Some(Parting::Label(value, injection)),
            Rolled::WithNoSpareNode => {
                second_best = second_best.or(Some(Parting::Label(value, injection)))
            }
            Rolled::NotApart => {}
        }
    }
    second_best
}

fn parts_nodes(policy: &Policy) -> bool {
    let mut spreads = policy.spec.topology_spread.iter();
    policy.spec.anti_affinity.iter().any(|rule| rule.topology_key == HOSTNAME)
        || spreads.any(|rule| rule.topology_key == HOSTNAME && rule.max_skew == 1)
}
