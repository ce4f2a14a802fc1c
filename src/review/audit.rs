//! Judges what already runs.

use super::outcome::Outcome;
use crate::cluster::view::View;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::Workload;
use crate::rules::fit::Change;
use crate::rules::{Context, fit, installer, scrape, spread};

pub fn workload(workload: &Workload, context: Context) -> Outcome {
    if workload.meta.deletion_timestamp.is_some() {
        return Outcome::default();
    }
    let fit::Judgement { fit, mut findings } =
        fit::judge(workload, Change::Unchanged, "", context.policies, &View::of(context.cluster));
    for pod_set in workload.pod_sets() {
        findings.extend(spread::audit(pod_set, context));
        findings.extend(scrape::audit(pod_set, context));
    }
    Outcome { findings, fit, ..Outcome::default() }
}

/// Adds the findings about installers' targets, and puts the worst first.
pub fn complete(
    mut results: Vec<(ObjectRef, Outcome)>,
    namespace: Option<&str>,
    context: Context,
) -> Vec<(ObjectRef, Outcome)> {
    for (target, finding) in installer::audit(context) {
        if let Some((_, outcome)) = results.iter_mut().find(|(object, _)| *object == target) {
            outcome.findings.push(finding);
        } else if namespace.is_none_or(|only| only == target.namespace) {
            results.push((target, Outcome::of(finding)));
        }
    }
    results.sort_by(|a, b| rank(a).cmp(&rank(b)));
    results
}

fn rank((object, outcome): &(ObjectRef, Outcome)) -> impl Ord {
    let worst = outcome.findings.iter().map(|finding| finding.severity).max();
    (std::cmp::Reverse(worst), &object.namespace, &object.name, &object.kind)
}
