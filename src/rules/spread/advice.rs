//! Placement that looks intended and does not hold.

use std::collections::BTreeMap;

use super::{LABEL, can_spread, policies, selects_own, wording};
use crate::finding::{Code, Finding, Severity};
use crate::objects::pod::{HOSTNAME, PodTerm};
use crate::objects::selector::Selector;
use crate::objects::workload::PodSetRef;
use crate::policy::Match;
use crate::rules::Context;

pub(super) enum Advice<'a> {
    UnknownValue { value: &'a str, known: Vec<&'a str> },
    SelectsNothing { what: &'static str, key: &'a str, selector: Option<&'a Selector> },
    UnlabelledNodes { key: &'a str, nodes: Vec<&'a str> },
    HostPath { path: &'a str },
    SharedDomain { key: &'a str, domain: &'a str, pods: Vec<&'a str> },
}

/// Warnings about a workload as it would be stored.
pub fn advise(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let mut advice = Vec::from_iter(unknown_value(pod_set, context));
    advice.extend(selecting_nothing(pod_set, context));
    advice.extend(unlabelled_nodes(pod_set, context));
    advice.extend(shared_host_path(pod_set, context));
    findings(pod_set, &advice, context)
}

/// The same for a workload that runs, with the replicas that sit together against its label.
pub fn audit(pod_set: PodSetRef, context: Context) -> Vec<Finding> {
    let mut all = findings(pod_set, &shared_domains(pod_set, context), context);
    all.extend(advise(pod_set, context));
    all
}

/// Advice comes under the policy that the workload picks, or else under any that covers its namespace.
fn findings(pod_set: PodSetRef, advice: &[Advice], context: Context) -> Vec<Finding> {
    if advice.is_empty() || !can_spread(pod_set) {
        return Vec::new();
    }
    let covers = |matcher: &Match| context.selects(matcher, pod_set.meta());
    let picked = policies(pod_set, context).first().copied();
    let Some(policy) = picked
        .or_else(|| context.policies.spread.iter().find(|policy| covers(&policy.spec.r#match)))
    else {
        return Vec::new();
    };
    let finding = |advice: &Advice| {
        let code = match advice {
            Advice::UnknownValue { .. } => Code::SpreadUnknownValue,
            Advice::SelectsNothing { .. } => Code::SpreadSelectsNothing,
            Advice::UnlabelledNodes { .. } => Code::SpreadUnlabelledNodes,
            Advice::HostPath { .. } => Code::SpreadHostPath,
            Advice::SharedDomain { .. } => Code::SpreadSharedDomain,
        };
        let message = wording::advice(pod_set, advice);
        match picked {
            Some(policy) => Finding::new(policy, Severity::Warn, code, message),
            None => Finding::general(policy.mode, Severity::Warn, code, message),
        }
    };
    advice.iter().map(finding).collect()
}

fn unknown_value<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Option<Advice<'a>> {
    let value = pod_set.meta().labels.get(LABEL)?;
    let mut known: Vec<_> =
        context.policies.spread.iter().filter_map(|policy| policy.spec.value.as_deref()).collect();
    known.sort_unstable();
    known.dedup();
    (!known.contains(&value)).then_some(Advice::UnknownValue { value, known })
}

fn selecting_nothing<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    let (spec, labels) = (&pod_set.set.template.spec, pod_set.template.labels());
    let is_idle = |selector: Option<&Selector>| {
        selector.is_none_or(|selector| {
            looks_meant_for(selector, pod_set)
                && !context
                    .cluster
                    .pods
                    .cohorts(pod_set.namespace())
                    .any(|pods| selector.matches(&pods.shape.labels))
        })
    };
    let is_local =
        |term: &&PodTerm| !term.names_namespaces() && term.mismatch_label_keys.is_empty();
    let terms =
        spec.anti_affinity_terms().iter().filter(is_local).filter(|term| !term.selects(labels));
    let constraints = spec.required_spread().filter(|constraint| !constraint.selects(labels));
    (terms.map(|term| ("anti-affinity", &term.topology_key, term.label_selector.as_ref())))
        .chain(constraints.map(|constraint| {
            ("spread constraint", &constraint.topology_key, constraint.label_selector.as_ref())
        }))
        .filter(|(_, _, selector)| is_idle(*selector))
        .map(|(what, key, selector)| Advice::SelectsNothing { what, key, selector })
        .collect()
}

/// Whether a selector asks for something that resembles the workload's own name or labels.
fn looks_meant_for(selector: &Selector, pod_set: PodSetRef) -> bool {
    let own = || {
        pod_set
            .template
            .labels()
            .iter()
            .map(|(_, value)| value)
            .chain([pod_set.meta().name.as_str()])
    };
    let resembles = |a: &str, b: &str| {
        a.eq_ignore_ascii_case(b) || (a.len().min(b.len()) >= 3 && (a.contains(b) || b.contains(a)))
    };
    let labels = pod_set.template.labels();
    let mut missed = selector.wanted().filter(|(key, value)| labels.get(key) != Some(value));
    missed.any(|(_, wanted)| own().any(|own| resembles(own, wanted)))
}

fn unlabelled_nodes<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    if policies(pod_set, context).is_empty() {
        return Vec::new();
    }
    let spec = &pod_set.set.template.spec;
    let usable = || {
        context.cluster.nodes.iter().map(|(_, node, _)| node).filter(|node| {
            spec.node_selector.is_subset_of(&node.labels)
                && spec
                    .node_affinity()
                    .is_none_or(|affinity| affinity.matches(&node.name, &node.labels))
                && node.taints.iter().all(|taint| {
                    spec.tolerations.iter().any(|toleration| toleration.tolerates(taint))
                })
        })
    };
    let keys = spec
        .anti_affinity_terms()
        .iter()
        .filter(|term| selects_own(term, pod_set, context))
        .map(|term| &*term.topology_key);
    let lacking = |key: &'a str| {
        let mut nodes: Vec<_> = usable()
            .filter(|node| node.labels.get(key).is_none())
            .map(|node| &*node.name)
            .collect();
        nodes.sort_unstable();
        (!nodes.is_empty()).then_some(Advice::UnlabelledNodes { key, nodes })
    };
    keys.filter_map(lacking).collect()
}

fn shared_host_path<'a>(pod_set: PodSetRef<'a>, context: Context) -> Option<Advice<'a>> {
    let spec = &pod_set.set.template.spec;
    let kept_apart = || {
        spec.anti_affinity_terms().iter().any(|term| selects_own(term, pod_set, context))
            || !spec.host_ports().is_empty()
    };
    if pod_set.first_ordinal.is_none()
        || pod_set.replicas < 2
        || pod_set.meta().labels.get(LABEL).is_some()
    {
        return None;
    }
    let is_written = |name: &str| {
        spec.all_containers()
            .flat_map(|c| &c.volume_mounts)
            .any(|m| &*m.name == name && !m.read_only)
    };
    let written = spec
        .volumes
        .iter()
        .filter(|volume| is_written(&volume.name))
        .find_map(|volume| volume.host_path.as_ref())?;
    (!kept_apart()).then_some(Advice::HostPath { path: &written.path })
}

fn shared_domains<'a>(pod_set: PodSetRef<'a>, context: Context<'a>) -> Vec<Advice<'a>> {
    let cluster = context.cluster;
    let mut keys: Vec<_> = policies(pod_set, context)
        .iter()
        .flat_map(|p| &p.spec.anti_affinity)
        .map(|r| &*r.topology_key)
        .collect();
    keys.sort_unstable();
    keys.dedup();
    let shared = |key: &'a str| {
        let mut by_domain = BTreeMap::<_, Vec<_>>::new();
        let own = cluster.pods.own(pod_set, true).filter(|cohort| !cohort.shape.terminating);
        for member in own.flat_map(|cohort| cohort.members) {
            let node = member.node.and_then(|id| cluster.nodes.get(id));
            if let Some(domain) = node
                .and_then(|node| node.labels.get(key).or((key == HOSTNAME).then_some(&node.name)))
            {
                by_domain.entry(domain).or_default().push(&*member.name);
            }
        }
        let (domain, mut pods) = by_domain.into_iter().find(|(_, pods)| pods.len() > 1)?;
        pods.sort_unstable();
        Some(Advice::SharedDomain { key, domain, pods })
    };
    keys.into_iter().filter_map(shared).collect()
}
