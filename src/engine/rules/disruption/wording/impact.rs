//! The words for what stays up.

use super::answers::{self, and_more};
use crate::model::scheduling::simulate::{Affected, Answer, Impact, Verdict};
use crate::objects::text::{count, some_of};

/// Where all that is down is single replicas that restart, bare pods, or what is down already.
pub const SINGLE_PODS: &str = "down (single pods)";

pub fn name(impact: Impact) -> &'static str {
    match impact {
        Impact::Down => "down",
        Impact::Degraded => "degraded",
        Impact::None => "none",
    }
}

/// For a row of the grid: an outage, or else a lost majority, and then what decides the verdict.
pub fn summary(answer: &Answer) -> String {
    let first_of = |test: fn(&Affected) -> bool, words: fn(&Affected) -> String| {
        let mut all = answer.workloads.iter().filter(|workload| test(workload));
        Some(format!("{}{}", words(all.next()?), and_more(all.count())))
    };
    let news = first_of(Affected::has_outage, is_down)
        .or_else(|| first_of(Affected::loses_majority, loses_majority));
    match (news, answer.verdict) {
        (None, _) => answers::summary(answer),
        (Some(news), Verdict::Safe) => format!("but {news}"),
        (Some(news), _) => format!("{news}; {}", answers::summary(answer)),
    }
}

fn is_down(workload: &Affected) -> String {
    let is =
        if workload.likely_fewest_ready > 0 && workload.stays_up > 0 { "may be" } else { "is" };
    format!("{} {is} down", workload.owner)
}

fn loses_majority(workload: &Affected) -> String {
    let is_likely = 2 * workload.likely_fewest_ready.min(workload.stays_up) <= workload.owner.pods;
    format!("{} {} its majority", workload.owner, if is_likely { "loses" } else { "may lose" })
}

/// The worst first. Each list names at most `most` workloads.
pub fn sentences(workloads: &[Affected], most: usize) -> Vec<String> {
    let mut outages = workloads.iter().filter(|workload| workload.has_outage());
    let mut lines: Vec<_> = outages.by_ref().take(most).map(outage).collect();
    let mut minorities = workloads.iter().filter(|own| own.loses_majority() && !own.has_outage());
    lines.extend(minorities.by_ref().take(most).map(|workload| {
        let Affected { fewest_ready, owner, .. } = workload;
        format!("{}: only {fewest_ready} of {} Ready.", loses_majority(workload), owner.pods)
    }));
    let were_down = |own: &&Affected| own.impact() == Impact::Down && own.owner.ready == 0;
    let lists: [(_, Vec<_>); 4] = [
        ("Also down", outages.collect()),
        ("Also without a majority", minorities.collect()),
        (
            "Single replicas that only restart",
            workloads.iter().filter(|own| own.only_restarts()).collect(),
        ),
        ("With no Ready pod even now", workloads.iter().filter(were_down).collect()),
    ];
    for (title, list) in lists.into_iter().filter(|(_, list)| !list.is_empty()) {
        lines.push(format!("{title}: {}.", some_of(list.iter().map(|own| &own.owner), most)));
    }
    lines
}

fn outage(workload: &Affected) -> String {
    let Affected { owner, stays_up, likely_fewest_ready, waits, .. } = workload;
    let replicas = count(owner.pods, "replica");
    let why = if *stays_up == 0 {
        "it is left with no Ready pod".into()
    } else if owner.pods == 1 && *waits {
        "its only replica has to wait for a node".into()
    } else if owner.pods == 1 {
        "it has one replica, and the next may not start".into()
    } else if *likely_fewest_ready > 0 {
        format!("the scheduler may put its {replicas} on a node that is drained later")
    } else {
        format!("none of its {replicas} is Ready until new pods have started")
    };
    format!("{}: {why}.", is_down(workload))
}

/// For an answer that has led with an outage instead.
pub fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Fails => "The verdict is fails.",
        Verdict::Unsure => "The verdict is unsure.",
        Verdict::Safe => "Every pod finds a node, so the verdict is safe.",
    }
}
