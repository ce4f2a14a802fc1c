//! The words for the rehearsal of an upgrade.

use super::answers;
use crate::engine::rules::fit::wording::fix;
use crate::model::scheduling::Fix;
use crate::model::scheduling::simulate::upgrade::{
    Method, NodeEdit, Patience, Rehearsal, Taken, UpgradeFix,
};
use crate::model::scheduling::simulate::{Affected, Drained, Verdict};
use crate::objects::affinity::ARCH;
use crate::objects::text::{count, some_of};

const MOST_NAMED: usize = 4;
const PACE: &str = "New pods are taken to be Ready before the next drain begins.";

/// One line for the steps before the first drain, and one for each drain with those that follow it.
pub fn steps(rehearsal: &Rehearsal) -> Vec<String> {
    let rounds = rehearsal.steps.chunk_by(|_, next| !matches!(next, Taken::Drain(..)));
    let mut lines: Vec<_> = rounds.map(round).collect();
    if let Some(last) = lines.last_mut().filter(|_| rehearsal.is_stopped) {
        last.push_str("; it stops here");
    }
    lines
}

fn round(steps: &[Taken]) -> String {
    let (mut clauses, mut joined, mut cordoned) = (Vec::new(), Vec::new(), Vec::new());
    for step in steps {
        match step {
            Taken::Drain(node, drained) => {
                clauses.push(format!("drain {node}: {}", drain(*drained)))
            }
            Taken::Remove(_) => clauses.push("remove it".into()),
            Taken::Return(_) => clauses.push("it comes back".into()),
            Taken::Join(node) => joined.push(node),
            Taken::Cordon(node) => cordoned.push(node),
        }
    }
    for (verb, nodes) in [("add", joined), ("cordon", cordoned)] {
        if !nodes.is_empty() {
            clauses.push(format!("{verb} {}", some_of(nodes, MOST_NAMED)));
        }
    }
    clauses.join("; ")
}

fn drain(Drained { evicted, killed, waiting }: Drained) -> String {
    let mut parts = vec![format!("{} evicted", count(evicted, "pod"))];
    parts.extend((killed > 0).then(|| format!("{killed} killed")));
    parts.extend((waiting > 0).then(|| format!("{waiting} Pending")));
    parts.join(", ")
}

/// What becomes of a drain that cannot finish.
pub fn stop(node: &str, verdict: Verdict, Method { title, patience, .. }: &Method) -> String {
    let then = match patience {
        Patience::Waits => "waits for ever".into(),
        Patience::Skips => "skips the node, and goes on to others, which are not rehearsed".into(),
        Patience::FailsAfter(time) | Patience::KillsAfter(time) => format!("gives up after {time}"),
    };
    if verdict == Verdict::Fails {
        format!("A pod on {node} is not evicted. {title} {then}.")
    } else {
        format!("A pod on {node} may not be evicted. {title} then {then}.")
    }
}

/// `None` if no pod is killed.
pub fn kills(workloads: &[Affected], method: &Method, most: usize) -> Option<String> {
    let Patience::KillsAfter(time) = &method.patience else { return None };
    let pods = workloads.iter().flat_map(|workload| {
        workload.killed.iter().map(|pod| format!("{}/{pod}", workload.owner.namespace))
    });
    let (pods, title) = (some_of(pods, most), &method.title);
    (!pods.is_empty()).then(|| {
        format!(
            "{title} overrides a PodDisruptionBudget after {time}. Pods that are killed: {pods}."
        )
    })
}

/// One line for a workload.
pub fn headline(workload: &Affected) -> String {
    let Affected { owner, restarts, fewest_ready, preempted, .. } = workload;
    let preempted =
        if *preempted > 0 { format!(" ({preempted} preempted)") } else { String::new() };
    let restarts = count(restarts, "restart");
    let mut clauses =
        vec![format!("{restarts}{preempted}, at worst {fewest_ready} of {} Ready", owner.pods)];
    clauses.extend(answers::how_it_is_stuck(workload));
    format!("{owner}: {}", clauses.join("; "))
}

/// `None` if there are no `parts`.
pub fn smallest_fix(parts: &[UpgradeFix]) -> Option<String> {
    let each = parts.iter().map(|part| match part {
        UpgradeFix::Surge(nodes) => format!("a surge of {nodes} (--surge {nodes})"),
        UpgradeFix::InPlace => "upgrading the nodes in place (--in-place)".into(),
        UpgradeFix::Nodes(nodes, like) => {
            format!("{} like the upgraded {like}", count(nodes, "more node"))
        }
        UpgradeFix::Size(resource, amount) => {
            format!("larger nodes (--to {resource}={})", resource.show(*amount))
        }
        UpgradeFix::Workload(owner, Fix::PortableVolume(_)) => {
            format!("for every pod of {owner}, volumes that the new nodes reach")
        }
        UpgradeFix::Workload(owner, change) => format!("for {owner}, {}", fix(change, None)),
    });
    (!parts.is_empty()).then(|| each.collect::<Vec<_>>().join("; and "))
}

/// What the rehearsal takes for granted, in sentences.
pub fn assumptions(method: &Method, edits: &[NodeEdit]) -> Vec<String> {
    let images = edits.iter().find_map(|edit| match edit {
        NodeEdit::Label(key, Some(arch)) if key == ARCH => {
            Some(format!("Every image is taken to run on {arch}. That is not checked."))
        }
        _ => None,
    });
    [Some(PACE.into()), method.caution.clone(), images].into_iter().flatten().collect()
}
