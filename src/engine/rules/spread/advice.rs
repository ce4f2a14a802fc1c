//! Placement that looks intended and does not hold.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::bunched::Parting;
use super::injection::{Injection, injection_for, label_of, policies, self_repelling_terms};
use crate::engine::finding::Code;
use crate::engine::rules::{Context, Operator};
use crate::model::cluster::Cluster;
use crate::model::cluster::view::View;
use crate::model::scheduling::Replica;
use crate::objects::pod::PodSpec;
use crate::objects::selector::Selector;
use crate::objects::workload::{PodSetRef, is_per_pod_label};

pub(super) enum Advice<'a> {
    UnknownValue { value: &'a str, known: BTreeSet<&'a str> },
    SelectsNothing { what: &'static str, key: &'a str, selector: Option<&'a Selector> },
    UnlabelledNodes { key: &'a str, nodes: Vec<&'a str> },
    HostPath { path: &'a str },
    SharedDomain { key: &'a str, domain: &'a str, pods: Vec<&'a str> },
    Uneven { key: &'a str, max_skew: i32, fullest: (&'a str, usize), emptiest: (&'a str, usize) },
    OneNode { node: &'a str, pods: usize, parting: Parting<'a> },
    LoopingOperator { operator: String },
    Missing(Injection),
}

impl Advice<'_> {
    /// The topology key that it is about, if any.
    pub fn key(&self) -> &str {
        match self {
            Self::SelectsNothing { key, .. }
            | Self::UnlabelledNodes { key, .. }
            | Self::SharedDomain { key, .. }
            | Self::Uneven { key, .. } => key,
            _ => "",
        }
    }

    pub fn code(&self) -> Code {
        match self {
            Self::UnknownValue { .. } => Code::SpreadUnknownValue,
            Self::SelectsNothing { .. } => Code::SpreadSelectsNothing,
            Self::UnlabelledNodes { .. } => Code::SpreadUnlabelledNodes,
            Self::HostPath { .. } => Code::SpreadHostPath,
            Self::SharedDomain { .. } => Code::SpreadSharedDomain,
            Self::Uneven { .. } => Code::SpreadUneven,
            Self::OneNode { .. } => Code::SpreadOneNode,
            Self::LoopingOperator { .. } => Code::SpreadNotApplied,
            Self::Missing(_) => Code::SpreadMissing,
        }
    }
}

pub(super) fn on_template<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    let mut advice = Vec::from_iter(unknown_value(pod_set, context));
    advice.extend(looping_operator(pod_set));
    advice.extend(selecting_nothing(pod_set, context.cluster));
    advice.extend(unlabelled_nodes(pod_set, context));
    advice.extend(shared_host_path(pod_set, context));
    advice
}

/// What its label asks for and its stored template lacks, as after a deploy during an outage.
pub(super) fn missing<'a>(pod_set: PodSetRef, context: Context) -> Option<Advice<'a>> {
    let mut by_label = policies(pod_set, context);
    by_label.retain(|policy| policy.spec.value.is_some());
    let lacking = injection_for(pod_set, &by_label, context);
    (!lacking.is_empty() && !pod_set.template.spec.is_cut).then_some(Advice::Missing(lacking))
}

fn unknown_value<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Option<Advice<'a>> {
    let value = label_of(pod_set)?;
    let known: BTreeSet<_> =
        context.policies.spread.iter().filter_map(|policy| policy.spec.value.as_deref()).collect();
    (!known.contains(value)).then_some(Advice::UnknownValue { value, known })
}

fn looping_operator<'a>(pod_set: PodSetRef) -> Option<Advice<'a>> {
    label_of(pod_set)?;
    let operator = Operator::of(pod_set.workload).filter(|operator| operator.loops)?;
    Some(Advice::LoopingOperator { operator: operator.name })
}

fn selecting_nothing<'a>(pod_set: PodSetRef<'a>, cluster: &Cluster) -> Vec<Advice<'a>> {
    let spec = &pod_set.set.template.spec;
    let mut written = Vec::new();
    for term in spec.anti_affinity_terms() {
        // These are plainly about other workloads' pods.
        if !term.names_namespaces() && term.mismatch_label_keys.is_empty() {
            written.push(("anti-affinity", &term.topology_key, term.label_selector.as_ref()));
        }
    }
    for constraint in spec.required_spread() {
        let selector = constraint.label_selector.as_ref();
        written.push(("spread constraint", &constraint.topology_key, selector));
    }
    written
        .into_iter()
        .filter(|(_, _, selector)| selector.is_none_or(|one| is_mistyped(one, pod_set, cluster)))
        .map(|(what, key, selector)| Advice::SelectsNothing { what, key, selector })
        .collect()
}

/// Whether a selector matches no pod, and asks for something like the workload's name or labels.
fn is_mistyped(selector: &Selector, pod_set: PodSetRef, cluster: &Cluster) -> bool {
    let labels = pod_set.template.labels();
    if selector.matches(labels) || selector.keys().any(is_per_pod_label) {
        return false;
    }
    let mut missed = selector.wanted().filter(|(key, value)| labels.get(key) != Some(value));
    let looks_meant_for_it = missed.any(|(_, wanted)| {
        resembles(&pod_set.meta().name, wanted)
            || labels.iter().any(|(_, own)| resembles(own, wanted))
    });
    looks_meant_for_it && cluster.pods.selected(selector, Some(pod_set.namespace())).is_empty()
}

fn resembles(a: &str, b: &str) -> bool {
    let is_long_enough = a.len().min(b.len()) >= 3;
    a.eq_ignore_ascii_case(b) || (is_long_enough && (a.contains(b) || b.contains(a)))
}

/// Anti-affinity does not apply on a node that lacks its topology key.
fn unlabelled_nodes<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    let mut advice = Vec::new();
    if policies(pod_set, context).is_empty() {
        return advice;
    }
    let (pod, view) =
        (LazyCell::new(|| as_written(pod_set, context.cluster)), View::of(context.cluster));
    for key in self_repelling_terms(pod_set, context).map(|term| term.topology_key.as_str()) {
        let all = view.nodes();
        let lacking: Arc<[_]> = all.memo().get(key, || {
            all.iter()
                .filter(|(_, node)| node.labels.get(key).is_none())
                .map(|(id, _)| id)
                .collect()
        });
        let lacking = lacking.iter().filter_map(|id| context.cluster.nodes.get(*id));
        let mut nodes: Vec<_> =
            lacking.filter(|node| pod.asks_for(node)).map(|node| &*node.name).collect();
        if !nodes.is_empty() {
            nodes.sort_unstable();
            advice.push(Advice::UnlabelledNodes { key, nodes });
        }
    }
    advice
}

/// The set's pod, without the tolerations that it only may get.
pub(super) fn as_written(pod_set: PodSetRef, cluster: &Cluster) -> Replica {
    Replica { possible_tolerations: Vec::new(), ..Replica::of(pod_set, None, &View::of(cluster)) }
}

/// Numbered replicas each keep data of their own, and two on one node would share a `hostPath`.
fn shared_host_path<'a>(pod_set: PodSetRef<'a>, context: Context) -> Option<Advice<'a>> {
    let is_stateful = pod_set.first_ordinal.is_some();
    if !is_stateful || pod_set.replicas < 2 || label_of(pod_set).is_some() {
        return None;
    }
    let spec = &pod_set.set.template.spec;
    let mut written = spec.volumes.iter().filter(|volume| is_written(spec, &volume.name));
    let host_path = written.find_map(|volume| volume.host_path.as_ref())?;
    let is_kept_apart =
        self_repelling_terms(pod_set, context).next().is_some() || !spec.host_ports().is_empty();
    (!is_kept_apart).then_some(Advice::HostPath { path: &host_path.path })
}

fn is_written(pod: &PodSpec, volume: &str) -> bool {
    let mut mounts = pod.all_containers().flat_map(|container| &container.volume_mounts);
    mounts.any(|mount| *mount.name == *volume && !mount.read_only)
}
