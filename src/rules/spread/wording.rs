//! What the spread rule says.

use super::advice::Advice;
use super::{Injection, LABEL};
use crate::objects::workload::Workload;
use crate::text::{count, some_of};

fn describe(injection: &Injection) -> String {
    let terms =
        injection.anti_affinity.iter().map(|key| format!("required anti-affinity on {key}"));
    let constraints = injection
        .topology_spread
        .iter()
        .map(|(key, skew)| format!("a spread constraint on {key} (maxSkew {skew})"));
    terms.chain(constraints).collect::<Vec<_>>().join(" and ")
}

pub fn injected(workload: &Workload, injection: &Injection) -> String {
    format!("{workload}: add {}", describe(injection))
}

pub fn removed(workload: &Workload, injection: &Injection) -> String {
    format!("{workload}: take back {}", describe(injection))
}

pub(super) fn advice(workload: &Workload, advice: &Advice) -> String {
    match advice {
        Advice::UnknownValue { value, known } => {
            format!(
                "{workload}: no policy claims {LABEL}={value}. Known values: {}",
                some_of(known, 10)
            )
        }
        Advice::SelectsNothing { what, key, selector: None } => {
            format!("{workload}: the {what} on {key} has no labelSelector, so it selects no pod")
        }
        Advice::SelectsNothing { what, key, selector: Some(selector) } => format!(
            "{workload}: the {what} on {key} selects {selector}, which matches no pod. Its own pods have {}",
            workload.template.labels()
        ),
        Advice::UnlabelledNodes { key, nodes } => format!(
            "{workload}: anti-affinity cannot keep replicas apart on {} without the label {key}: {}",
            count(nodes.len(), "node"),
            some_of(nodes, 3)
        ),
        Advice::HostPath { path } => format!(
            "{workload}: {} replicas write to the hostPath {path} and nothing keeps them on different nodes. Label it {LABEL}=one-per-node",
            workload.replicas
        ),
        Advice::SharedDomain { key, domain, pods } => {
            format!(
                "{workload}: {} share {key}={domain}, against its spread policy",
                some_of(pods, 4)
            )
        }
    }
}
