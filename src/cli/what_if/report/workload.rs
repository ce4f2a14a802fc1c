//! One workload of a scenario.

use serde_json::{Value, json};

use crate::engine::finding::Message;
use crate::engine::rules::disruption::wording::{answers, impact};
use crate::engine::rules::fit::wording::fix;
use crate::model::scheduling::simulate::{Affected, Remedies};

pub(super) fn lines(workload: &Affected, headline: String) -> Vec<String> {
    Message { causes: answers::causes(workload), ..headline.into() }.lines()
}

pub(super) fn to_json(workload: &Affected, fixes: Option<&Remedies>) -> Value {
    let budgets = workload.blockage.iter().flat_map(|blockage| &blockage.budgets);
    let causes = answers::causes(workload)
        .into_iter()
        .flat_map(|cause| [cause.text].into_iter().chain(cause.details));
    let fixes =
        fixes.into_iter().flat_map(|both| both.of_eviction.iter().chain(&both.of_placement));
    json!({
        "kind": workload.owner.kind,
        "namespace": workload.owner.namespace,
        "name": workload.owner.name,
        "impact": impact::name(workload.impact()),
        "fewestReady": workload.fewest_ready,
        "restarts": workload.restarts,
        "onlyRestarts": workload.only_restarts(),
        "losesMajority": workload.loses_majority(),
        "displaced": workload.displaced,
        "stranded": workload.stranded,
        "blockedBy": budgets.map(|budget| budget.name.as_str()).collect::<Value>(),
        "blocked": workload.blocked,
        "preempted": workload.preempted,
        "replicas": workload.owner.pods,
        "staysUp": workload.stays_up,
        "causes": causes.collect::<Value>(),
        "fixes": fixes.map(|change| fix(change, None)).collect::<Value>(),
        "placements": placements(workload).collect::<Value>(),
        "killedPods": workload.killed,
        "lostPods": workload.lost_pods,
        "lostData": workload.lost_data.iter().map(answers::local_data).collect::<Value>(),
    })
}

pub(super) fn placements(workload: &Affected) -> impl Iterator<Item = Value> {
    workload.moves.iter().map(|(pod, node)| json!({"pod": pod, "node": node}))
}
