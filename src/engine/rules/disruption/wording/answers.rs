//! The words for what a drain, an outage or a scale-up leads to.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::finding::Point;
use crate::engine::rules::fit::wording::{fix, pools};
use crate::model::cluster::projections::{DO_NOT_DISRUPT, LocalData, Threshold};
use crate::model::scheduling::simulate::{
    Action, Affected, Answer, Blockage, Caveat, Pdb, Remedies, Stranding, Verdict,
};
use crate::objects::text::{count, some_of};

pub(super) const NO_SCALE: &str = "that form needs every pod's owner to have a scale";
const OLD_PODS_FIRST: &str = "A StatefulSet replaces a pod on a lost node only once the old \
     pod is force-deleted, or the node is deleted or tainted out-of-service. That is assumed.";
pub const TOO_MANY_TO_PLACE: &str = "the new pods are too many to be placed one by one";
pub const NOT_WITH_SIDECARS: &str = "fewer fit if the new pods get the sidecars of those that run";
pub const NOT_ALL_PLACED: &str = "the count allows it, but a pod was refused or got no node when the new \
     ones were placed one by one, each as large as the running ones";
const MOST_REASONS: usize = 6;
const MOST_NAMED: usize = 4;

/// What matters most, in a few words. Empty if it is safe.
pub fn summary(answer: &Answer) -> String {
    if answer.verdict != Verdict::Fails {
        return answer.reasons.first().map(reason).unwrap_or_default();
    }
    let mut stuck = answer.workloads.iter().filter(|workload| workload.is_stuck());
    let Some(first) = stuck.next() else { return String::new() };
    let fate = match &first.blockage {
        Some(blockage) if first.stranded == 0 => format!("held by {}", budget_names(blockage)),
        _ => "stranded".into(),
    };
    let is = if first.is_certain { "is" } else { "may be" };
    let Affected { owner, stranded, stays_up, .. } = first;
    let still = if *stranded > 0 && *stays_up > 0 {
        format!(", with {stays_up} of {} up", owner.pods)
    } else {
        String::new()
    };
    format!("{owner} {is} {fate}{still}{}", and_more(stuck.count()))
}

pub(super) fn and_more(more: usize) -> String {
    if more == 0 { String::new() } else { format!(" (and {more} more)") }
}

pub fn reason(reason: &Caveat) -> String {
    match reason {
        Caveat::Together => {
            "the pods do not all fit at once, and which is left out can vary".into()
        }
        Caveat::Order => "the order in which the pods are placed decides".into(),
        Caveat::Unproven => {
            "no order that was tried placed every pod, but not all were tried".into()
        }
        Caveat::Readiness => "it depends on pods getting Ready that are not".into(),
        Caveat::NewNodes(new_nodes) => {
            format!("new nodes are needed. {}", pools::outlook(new_nodes, 1))
        }
        Caveat::Outgoing => "it depends on the room that outgoing pods leave".into(),
        Caveat::Preemption => {
            "pods would be preempted, and too many could be to simulate that".into()
        }
        Caveat::LostVictim => "a pod may be preempted that nothing replaces".into(),
        Caveat::Killed => "it finishes only because pods are killed that a budget holds".into(),
        Caveat::DaemonsTooLarge(node, resource) => {
            format!("{node} has too little {resource} for the pods of its DaemonSets")
        }
        Caveat::DaemonRefused(set, refusal) => {
            format!("admission refuses the pod of {set} for a new node, because {refusal}")
        }
        Caveat::DaemonLeftBehind(set) => {
            format!("{set} runs on the old nodes, and does not select or tolerate the new ones")
        }
        Caveat::DoNotDisrupt { node, pod } => {
            format!("Karpenter leaves {node} alone while the pod {pod} has {DO_NOT_DISRUPT}")
        }
        Caveat::OperatedBudget { budget, operator } => {
            format!("PodDisruptionBudget {budget} holds a pod, and {operator} may relax it")
        }
        Caveat::EstimatedBudget(budget) => {
            format!("how many pods PodDisruptionBudget {budget} expects is not known")
        }
        Caveat::DeadNode(node) => {
            format!("{node} is unreachable, so the drain waits until its pods are force-deleted")
        }
        Caveat::Doubt(owner, doubt) => format!("{owner} {}", doubt.words),
        Caveat::Gap(gap) => format!("{} are not known ({})", gap.kind.plural, gap.reason),
    }
}

/// What the pods' moves take for granted, each in a sentence.
pub fn assumptions(action: Action, answer: &Answer) -> Vec<String> {
    let moved = || answer.workloads.iter().filter(|workload| !workload.moves.is_empty());
    let names = |test: fn(&&Affected) -> bool| {
        let names = some_of(moved().filter(test).map(|workload| &workload.owner), MOST_NAMED);
        (!names.is_empty()).then_some(names)
    };
    let waits =
        action == Action::Lose && moved().any(|workload| workload.owner.kind == "StatefulSet");
    let sentences = [
        names(|workload| workload.owner.runs_to_completion).map(|names| {
            format!("Work that is interrupted, and is assumed to be retried: {names}.")
        }),
        names(|workload| workload.may_return).map(|names| {
            format!("Pods that tolerate the cordon, and may come back to a drained node: {names}.")
        }),
        waits.then(|| OLD_PODS_FIRST.into()),
    ];
    sentences.into_iter().flatten().collect()
}

/// One line for a workload.
pub fn headline(workload: &Affected) -> String {
    let Affected { owner, preempted, stays_up, .. } = workload;
    let mut clauses = Vec::new();
    if *preempted > 0 {
        clauses.push(format!("{} preempted", count(preempted, "pod")));
    }
    if !workload.moves.is_empty() {
        clauses.push(format!(
            "{} could go to {}",
            count(workload.moves.len(), "pod"),
            destinations(workload)
        ));
    }
    clauses.extend(how_it_is_stuck(workload));
    if workload.is_stuck() {
        let stay = if *stays_up == 1 || owner.pods == 1 { "stays" } else { "stay" };
        clauses.push(format!("{stays_up} of {} {stay} up", count(owner.pods, "replica")));
    }
    format!("{owner}: {}", clauses.join("; "))
}

pub(super) fn how_it_is_stuck(workload: &Affected) -> Vec<String> {
    let Affected { stranded, blocked, .. } = workload;
    let cannot = if workload.is_certain { "cannot" } else { "may not" };
    let mut clauses = Vec::new();
    if *stranded > 0 {
        clauses.push(format!("{} {cannot} be placed", count(stranded, "pod")));
    }
    if *blocked > 0 {
        clauses.push(format!("{} {cannot} be evicted", count(blocked, "pod")));
    }
    clauses
}

/// `node-1 (2), node-3`
pub fn destinations(workload: &Affected) -> String {
    let mut by_node = BTreeMap::<_, usize>::new();
    workload.moves.iter().for_each(|(_, node)| *by_node.entry(node).or_default() += 1);
    let is_one_node = by_node.len() == 1;
    let each = by_node.into_iter().map(|(node, pods)| match pods {
        2.. if !is_one_node => format!("{node} ({pods})"),
        _ => node.to_string(),
    });
    some_of(each, MOST_NAMED)
}

pub fn causes(workload: &Affected) -> Vec<Point> {
    let stranded = workload.stranding.iter().map(stranding);
    let refused = workload.stranding.iter().filter_map(refusals_of_pools);
    stranded
        .chain(refused)
        .chain(workload.blockage.iter().map(|held| blockage(held).into()))
        .collect()
}

fn refusals_of_pools(Stranding { held_by, refusal, new_nodes, .. }: &Stranding) -> Option<Point> {
    let new_nodes = new_nodes.as_ref().filter(|_| held_by.is_none() && refusal.is_none())?;
    let refusals: Vec<_> = pools::causes(new_nodes).into_iter().map(|cause| cause.text).collect();
    (!refusals.is_empty()).then(|| Point::with_details("no autoscaler adds one", refusals))
}

/// Pods that need the same pool give one reason.
pub fn reasons(reasons: &[Caveat]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    reasons.iter().map(reason).filter(|words| seen.insert(words.clone())).collect()
}

fn stranding(Stranding { pod, held_by, refusal, reasons, .. }: &Stranding) -> Point {
    if let Some(predecessor) = held_by {
        return format!("{pod} is not created until {predecessor} is Ready").into();
    }
    if let Some(refusal) = refusal {
        return format!("the replacement of {pod} is refused, because {refusal}").into();
    }
    if reasons.is_empty() {
        return format!("no node is left for {pod}").into();
    }
    let mut details: Vec<_> = reasons
        .iter()
        .take(MOST_REASONS)
        .map(|(why, nodes)| format!("{} {}", count(nodes, "node"), why.words(*nodes)))
        .collect();
    let others: usize = reasons.iter().skip(MOST_REASONS).map(|(_, nodes)| nodes).sum();
    if others > 0 {
        details.push(format!("{} ruled out for other reasons", count(others, "more node")));
    }
    Point::with_details(format!("no other node takes {pod}"), details)
}

fn budget_names(blockage: &Blockage) -> String {
    let plural = if blockage.budgets.len() > 1 { "s" } else { "" };
    format!(
        "PodDisruptionBudget{plural} {}",
        some_of(blockage.budgets.iter().map(|one| &one.name), 3)
    )
}

fn blockage(blockage: &Blockage) -> String {
    let (Blockage { pod, healthy, .. }, names) = (blockage, budget_names(blockage));
    let [only] = blockage.budgets.as_slice() else {
        return format!("{names} select {pod}, and a pod with two cannot be evicted");
    };
    let Pdb { status, .. } = &**only;
    let why = match &status.threshold {
        Threshold::Neither => "it allows nothing without one of them".into(),
        _ if status.expected == 0 => NO_SCALE.into(),
        _ if status.desired() == 0 => "it has no Ready pod to spare".into(),
        _ => format!("it needs {} Ready, and has {healthy}", status.desired()),
    };
    format!("{names} ({}) holds {pod}: {why}", status.threshold)
}

/// One sentence for each list that has any.
pub fn fixes(Remedies { of_eviction, of_placement }: &Remedies) -> Vec<String> {
    let lists = [("let it be evicted", of_eviction), ("give it a node", of_placement)];
    let sentences = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(effect, list)| {
        let subject = if list.len() == 1 { "This" } else { "Any one of these" };
        format!(
            "{subject} would {effect}: {}.",
            list.iter().map(|change| fix(change, None)).collect::<Vec<_>>().join("; ")
        )
    });
    sentences.collect()
}

pub fn local_data(data: &LocalData) -> String {
    match data {
        LocalData::EmptyDir(name) => format!("emptyDir {name}"),
        LocalData::Ephemeral(name) => format!("ephemeral volume {name}"),
        LocalData::HostPath(path) => format!("hostPath {path}"),
        LocalData::Claim(name) => format!("local volume of the claim {name}"),
    }
}
