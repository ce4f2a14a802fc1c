//! The words for what a drain, an outage or a scale-up leads to.

use std::collections::BTreeMap;

use crate::engine::finding::Point;
use crate::model::cluster::projections::{LocalData, Threshold, Unmodelled};
use crate::model::scheduling::simulate::{
    Action, Answer, Blockage, Cure, Cures, Doubt, Guard, Impact, Obstacle, Reason, Stranding,
    Verdict,
};
use crate::objects::resources::Resource;
use crate::objects::text::{count, some_of};

pub(super) const NO_SCALE: &str = "that form needs every pod's owner to have a scale";
const OLD_PODS_FIRST: &str = "A StatefulSet replaces a pod on a lost node only once the old \
     pod is force-deleted, or the node is deleted or tainted out-of-service. That is assumed.";
pub const TOO_MANY_TO_PLACE: &str = "the new pods are too many to be placed one by one";
pub const NOT_ALL_PLACED: &str = "the count allows it, but a pod was left without a node when the new \
     ones were placed one by one, each as large as the running ones";
const MOST_OBSTACLES: usize = 6;
const MOST_NAMED: usize = 4;

/// What matters most, in a few words. Empty if it is safe.
pub fn summary(answer: &Answer) -> String {
    if answer.verdict != Verdict::Fails {
        return answer.reasons.first().map(reason).unwrap_or_default();
    }
    let mut stuck = answer.impacts.iter().filter(|impact| impact.is_stuck());
    let Some(first) = stuck.next() else { return String::new() };
    let fate = match &first.blockage {
        Some(blockage) if first.stranded == 0 => format!("held by {}", budget_names(blockage)),
        _ => "stranded".into(),
    };
    let is = if first.is_certain { "is" } else { "may be" };
    match stuck.count() {
        0 => format!("{} {is} {fate}", first.owner),
        more => format!("{} {is} {fate} (and {more} more)", first.owner),
    }
}

pub fn reason(reason: &Reason) -> String {
    match reason {
        Reason::Together => {
            "the pods do not all fit at once, and which is left out can vary".into()
        }
        Reason::Order => "the order in which the pods are placed decides".into(),
        Reason::Unproven => {
            "no order that was tried placed every pod, but not all were tried".into()
        }
        Reason::Readiness => "it depends on pods getting Ready that are not".into(),
        Reason::NewNodes => "new nodes are needed, which an autoscaler may add".into(),
        Reason::Outgoing => "it depends on the room that outgoing pods leave".into(),
        Reason::Preemption => {
            "pods would be preempted, and too many could be to simulate that".into()
        }
        Reason::Sacrifice => "a pod may be preempted that nothing replaces".into(),
        Reason::OperatedBudget { budget, operator } => {
            format!("PodDisruptionBudget {budget} holds a pod, and {operator} may relax it")
        }
        Reason::EstimatedBudget(budget) => {
            format!("how many pods PodDisruptionBudget {budget} expects is not known")
        }
        Reason::DeadNode(node) => {
            format!("{node} is unreachable, so the drain waits until its pods are force-deleted")
        }
        Reason::Doubt(owner, one) => format!("{owner} {}", doubt(one)),
        Reason::Gap(gap) => format!("{} are not known ({})", gap.kind.plural, gap.reason),
    }
}

fn doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::Unmodelled(Unmodelled::OtherScheduler(name)) => format!("uses the scheduler {name}"),
        Doubt::Unmodelled(Unmodelled::ResourceClaims) => {
            "has resource claims, which are not modelled".into()
        }
        Doubt::Unmodelled(Unmodelled::PerPodRule) => {
            "has a rule about single replicas, which is not modelled".into()
        }
        Doubt::Unmodelled(Unmodelled::TooLarge) => "has a pod that is too large to model".into(),
        Doubt::Resource(resource) => format!("requests {resource}, which its node does not list"),
        Doubt::Claim(claim) => format!("has the claim {claim}, whose volume is not known"),
        Doubt::StaticVolumes(claim) => format!("needs a free volume for the claim {claim}"),
        Doubt::NodeName => "sets nodeName".into(),
        Doubt::Changing => "is being rolled, scaled or deleted".into(),
        Doubt::OverQuota(quota) => {
            format!("is over ResourceQuota {quota}, which may refuse a new pod")
        }
        Doubt::MissingPriorityClass(class) => format!("names PriorityClass {class}, which is gone"),
        Doubt::ToleratesLoss => "tolerates an unreachable node, so its pods may stay on one".into(),
    }
}

/// What the pods' moves take for granted, each in a sentence.
pub fn assumptions(action: Action, answer: &Answer) -> Vec<String> {
    let moved = || answer.impacts.iter().filter(|impact| !impact.moves.is_empty());
    let names = |test: fn(&&Impact) -> bool| {
        let names = some_of(moved().filter(test).map(|impact| &impact.owner), MOST_NAMED);
        (!names.is_empty()).then_some(names)
    };
    let waits = action == Action::Lose && moved().any(|impact| impact.owner.kind == "StatefulSet");
    let sentences = [
        names(|impact| impact.owner.runs_to_completion).map(|names| {
            format!("Work that is interrupted, and is assumed to be retried: {names}.")
        }),
        names(|impact| impact.may_return).map(|names| {
            format!("Pods that tolerate the cordon, and may come back to a drained node: {names}.")
        }),
        waits.then(|| OLD_PODS_FIRST.into()),
    ];
    sentences.into_iter().flatten().collect()
}

/// One line for a workload.
pub fn headline(impact: &Impact) -> String {
    let Impact { owner, preempted, stranded, blocked, stays_up, .. } = impact;
    let cannot = if impact.is_certain { "cannot" } else { "may not" };
    let mut clauses = Vec::new();
    if *preempted > 0 {
        clauses.push(format!("{} preempted", count(preempted, "pod")));
    }
    if !impact.moves.is_empty() {
        clauses.push(format!(
            "{} could go to {}",
            count(impact.moves.len(), "pod"),
            destinations(impact)
        ));
    }
    if *stranded > 0 {
        clauses.push(format!("{} {cannot} be placed", count(stranded, "pod")));
    }
    if *blocked > 0 {
        clauses.push(format!("{} {cannot} be evicted", count(blocked, "pod")));
    }
    if impact.is_stuck() {
        let stay = if *stays_up == 1 || owner.pods == 1 { "stays" } else { "stay" };
        clauses.push(format!("{stays_up} of {} {stay} up", count(owner.pods, "replica")));
    }
    format!("{owner}: {}", clauses.join("; "))
}

/// `node-1 (2), node-3`
pub fn destinations(impact: &Impact) -> String {
    let mut by_node = BTreeMap::<_, usize>::new();
    impact.moves.iter().for_each(|(_, node)| *by_node.entry(node).or_default() += 1);
    let is_one_node = by_node.len() == 1;
    let each = by_node.into_iter().map(|(node, pods)| match pods {
        2.. if !is_one_node => format!("{node} ({pods})"),
        _ => node.to_string(),
    });
    some_of(each, MOST_NAMED)
}

pub fn causes(impact: &Impact) -> Vec<Point> {
    let stranded = impact.stranding.iter().map(stranding);
    stranded.chain(impact.blockage.iter().map(|one| blockage(one).into())).collect()
}

fn stranding(Stranding { pod, held_by, obstacles, .. }: &Stranding) -> Point {
    if let Some(predecessor) = held_by {
        return format!("{pod} is not created until {predecessor} is Ready").into();
    }
    if obstacles.is_empty() {
        return format!("no node is left for {pod}").into();
    }
    let mut details: Vec<_> = obstacles
        .iter()
        .take(MOST_OBSTACLES)
        .map(|(one, nodes)| format!("{} {}", count(nodes, "node"), obstacle(one, *nodes)))
        .collect();
    let others: usize = obstacles.iter().skip(MOST_OBSTACLES).map(|(_, nodes)| nodes).sum();
    if others > 0 {
        details.push(format!("{} ruled out for other reasons", count(others, "more node")));
    }
    Point::with_details(format!("no other node takes {pod}"), details)
}

/// What follows "3 nodes".
fn obstacle(obstacle: &Obstacle, nodes: usize) -> String {
    let (is, has, does) = if nodes == 1 { ("is", "has", "does") } else { ("are", "have", "do") };
    match obstacle {
        Obstacle::ShortOf(Resource::Pods) => format!("{is} at the limit of pods"),
        Obstacle::ShortOf(resource) => format!("{is} short of {resource}"),
        Obstacle::HostPort => format!("{has} one of its host ports in use"),
        Obstacle::AntiAffinity(key) => {
            format!("{has} a pod nearby that its anti-affinity avoids (on {key})")
        }
        Obstacle::Repelled(key) => {
            format!("{has} a pod nearby whose anti-affinity repels it (on {key})")
        }
        Obstacle::Affinity(key) => {
            format!("{has} no pod nearby that it needs affinity to (on {key})")
        }
        Obstacle::Spread(key) => format!("would break its spread on {key}"),
        Obstacle::Volume(claim) => format!("cannot reach the volume of the claim {claim}"),
        Obstacle::Cordoned => format!("{is} cordoned"),
        Obstacle::Tainted(taint) => format!("{has} the untolerated taint {taint}"),
        Obstacle::NodeSelector => format!("{does} not match its nodeSelector"),
        Obstacle::NodeAffinity => format!("{does} not match its node affinity"),
        Obstacle::Closed | Obstacle::NoSuchNode => format!("{is} not usable"),
    }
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
    let Guard { standing, .. } = &**only;
    let why = match &standing.threshold {
        Threshold::Neither => "it allows nothing without one of them".into(),
        _ if standing.expected == 0 => NO_SCALE.into(),
        _ if standing.desired() == 0 => "it has no Ready pod to spare".into(),
        _ => format!("it needs {} Ready, and has {healthy}", standing.desired()),
    };
    format!("{names} ({}) holds {pod}: {why}", standing.threshold)
}

/// One sentence for each list that has any.
pub fn cures(Cures { of_eviction, of_placement }: &Cures) -> Vec<String> {
    let lists = [("let it be evicted", of_eviction), ("give it a node", of_placement)];
    let sentences = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(effect, list)| {
        let subject = if list.len() == 1 { "This" } else { "Any one of these" };
        format!(
            "{subject} would {effect}: {}.",
            list.iter().map(cure).collect::<Vec<_>>().join("; ")
        )
    });
    sentences.collect()
}

pub fn cure(cure: &Cure) -> String {
    match cure {
        Cure::OnlyBudget(name) => format!("no budget but {name} for these pods"),
        Cure::MoreReady(pods) => count(pods, "more Ready pod"),
        Cure::Finish => "waiting until it has finished".into(),
        Cure::AlwaysAllow => "unhealthyPodEvictionPolicy: AlwaysAllow in the budget".into(),
        Cure::Threshold(threshold) => format!("{threshold} in the budget"),
        Cure::Recover(pod) => format!("{pod} getting Ready"),
        Cure::Uncordon(node) => format!("uncordoning {node}"),
        Cure::HonorTaints(key) => format!("nodeTaintsPolicy: Honor in its spread on {key}"),
        Cure::ScheduleAnyway(key) => {
            format!("whenUnsatisfiable: ScheduleAnyway in its spread on {key}")
        }
        Cure::PreferApart(key) => format!("preferred instead of required anti-affinity on {key}"),
        Cure::PreferNear(key) => format!("preferred instead of required affinity on {key}"),
        Cure::AnyNode => "no nodeSelector and no required node affinity".into(),
        Cure::Request(resource, amount) => {
            format!("a request of {} {resource} or less", resource.show(*amount))
        }
        Cure::PortableVolume(claim) => {
            format!("a volume that other nodes reach, for the claim {claim}")
        }
        Cure::All(all) => all.iter().map(self::cure).collect::<Vec<_>>().join(", together with "),
        Cure::Nodes { count: 1, like } => format!("one more node like {like}"),
        Cure::Nodes { count, like } => format!("{count} more nodes like {like}"),
    }
}

pub fn local_data(data: &LocalData) -> String {
    match data {
        LocalData::EmptyDir(name) => format!("emptyDir {name}"),
        LocalData::Ephemeral(name) => format!("ephemeral volume {name}"),
        LocalData::HostPath(path) => format!("hostPath {path}"),
    }
}
