//! What the spread rule says.

use super::advice::Advice;
use super::bunched::Parting;
use super::injection::{Injection, LABEL};
use crate::engine::rules::Operator;
use crate::objects::affinity::HOSTNAME;
use crate::objects::text::{count, some_of};
use crate::objects::workload::{PodSetRef, Progress, Rollout};

pub fn describe(injection: &Injection) -> String {
    let terms =
        injection.anti_affinity.iter().map(|key| format!("required anti-affinity on {key}"));
    let each = if injection.match_label_keys.is_empty() { "" } else { " in each revision" };
    let constraints = injection
        .topology_spread
        .iter()
        .map(|(key, skew)| format!("a spread constraint on {key} (maxSkew {skew}{each})"));
    terms.chain(constraints).collect::<Vec<_>>().join(" and ")
}

pub fn injected(pod_set: PodSetRef, injection: &Injection) -> String {
    format!("{pod_set}: add {}", describe(injection))
}

pub fn removed(pod_set: PodSetRef, injection: &Injection) -> String {
    format!("{pod_set}: take back {}", describe(injection))
}

fn one_node(pod_set: PodSetRef, node: &str, pods: usize, parting: &Parting) -> String {
    let all = if pods == 2 { "both".into() } else { format!("all {pods}") };
    let change = match (parting, Operator::of(pod_set.workload)) {
        (Parting::Restart, _) => "Restart it".into(),
        (Parting::SkewOfOne, _) => format!("Set maxSkew: 1 in its spread on {HOSTNAME}"),
        (Parting::Label(value, _), None) => format!("Label it {LABEL}={value}"),
        (Parting::Label(value, _), Some(Operator { name, loops: false })) => {
            format!("Have {name} label it {LABEL}={value}")
        }
        (Parting::Label(_, injection), Some(Operator { name, loops: true })) => {
            format!("Have {name} add {}", describe(injection))
        }
    };
    let why = match parting {
        Parting::Restart => "against its own spread constraint",
        Parting::Label(..) | Parting::SkewOfOne => "and no required rule keeps them apart",
    };
    let rollout = &pod_set.rollout;
    let then = if *rollout == Rollout::OnDelete {
        "that fits. Under OnDelete, its pods then move as you delete them"
    } else if pod_set.progress == Progress::Paused {
        "that fits. Its pods move once you resume it"
    } else if rollout.partition() > 0 {
        "that fits. The pods below its partition stay until you lower that"
    } else {
        "that fits, and its rollout finishes"
    };
    format!("{pod_set}: {all} replicas run on {node}, {why}. {change}: {then}")
}

pub fn lacks(pod_set: PodSetRef, injection: &Injection) -> String {
    let asked = describe(injection);
    format!("{pod_set}: its label {LABEL} asks for {asked}, which its pod template lacks")
}

pub(super) fn advice(pod_set: PodSetRef, advice: &Advice) -> String {
    match advice {
        Advice::UnknownValue { value, known } => {
            format!(
                "{pod_set}: no policy claims {LABEL}={value}. Known values: {}",
                some_of(known, 10)
            )
        }
        Advice::SelectsNothing { what, key, selector: None } => {
            format!("{pod_set}: the {what} on {key} has no labelSelector, so it selects no pod")
        }
        Advice::SelectsNothing { what, key, selector: Some(selector) } => format!(
            "{pod_set}: the {what} on {key} selects {selector}, which matches no pod. \
             Its own pods have {}",
            pod_set.template.labels()
        ),
        Advice::UnlabelledNodes { key, nodes } => format!(
            "{pod_set}: anti-affinity cannot keep replicas apart on {} \
             without the label {key}: {}",
            count(nodes.len(), "node"),
            some_of(nodes, 3)
        ),
        Advice::HostPath { path } => format!(
            "{pod_set}: {} replicas write to the hostPath {path} and nothing keeps them \
             on different nodes. Label it {LABEL}=one-per-node",
            pod_set.replicas
        ),
        Advice::Uneven { key, max_skew, fullest: (full, most), emptiest: (empty, fewest) } => {
            format!(
                "{pod_set}: {key}={full} has {} and {key}={empty} has {fewest}, \
             but its spread policy allows a difference of {max_skew}",
                count(most, "pod")
            )
        }
        Advice::OneNode { node, pods, parting } => one_node(pod_set, node, *pods, parting),
        Advice::LoopingOperator { operator } => format!(
            "{pod_set}: {LABEL} is not applied, because {operator} would undo it and restart the pods. \
             Use the operator's own placement settings"
        ),
        Advice::Missing(injection) => format!(
            "{}. In enforce mode, its next rollout adds that: kubectl rollout restart starts one",
            lacks(pod_set, injection)
        ),
        Advice::SharedDomain { key, domain, pods } => {
            format!(
                "{pod_set}: {} share {key}={domain}, against its spread policy",
                some_of(pods, 4)
            )
        }
    }
}
