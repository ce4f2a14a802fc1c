//! Reviews with no API server: both webhooks in turn, and all manifests of one apply together.

use std::collections::BTreeMap;

use super::mutate::mutate;
use super::outcome::{Outcome, drop_echoes};
use super::validate::validate;
use super::workload_change::WorkloadChange;
use crate::engine::finding::Code;
use crate::engine::mapping;
use crate::engine::policy::Policies;
use crate::engine::rules::disruption::{self, Cordon};
use crate::engine::rules::scrape::Patience;
use crate::engine::rules::{Context, Request, accept, fit, scrape, spread};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::Object;
use crate::objects::meta::{ObjectRef, is_custom_group};

pub struct Reviewed {
    pub outcome: Outcome,
    /// The object with the outcome's patch applied, if there is one.
    pub mutated: Option<Object<'static>>,
}

impl Reviewed {
    /// The request as the validating webhook saw it.
    pub fn validated<'a>(&'a self, request: Request<'a>) -> Request<'a> {
        Request { object: self.mutated.as_ref().unwrap_or(request.object), ..request }
    }
}

/// Mutation, then validation of the result, as the API server would call them.
pub fn review(request: Request, context: Context) -> Reviewed {
    let mut reviewed = Reviewed { outcome: mutate(request, context), mutated: None };
    if !reviewed.outcome.patch.is_empty() {
        reviewed.mutated = request.object.patched(&reviewed.outcome.patch).ok();
    }
    let validated = validate(reviewed.validated(request), context);
    reviewed.outcome.fit = validated.fit;
    // Validation says it again of an object that cannot be read.
    reviewed.outcome.findings.retain(|finding| finding.code != Code::Unreadable);
    reviewed.outcome.findings.extend(validated.findings);
    let cordon = Cordon::requested(request, context);
    reviewed.outcome.findings.extend(cordon.and_then(|cordon| cordon.judge()));
    reviewed
}

/// Puts a workload that was allowed into the index, so that the next manifest of the same apply
/// finds it scaled down, shrunk or restored. A pod that still needs a node is left out.
pub fn store(request: Request, reviewed: &Reviewed, policies: &Policies, cluster: &mut Cluster) {
    let request = reviewed.validated(request);
    if policies.describe(request.subject) {
        if reviewed.outcome.is_allowed()
            && let Ok(resource) = request.object.tree()
        {
            mapping::store(request.subject, resource.clone(), policies, cluster);
        }
        return;
    }
    let Ok(Some(change)) = WorkloadChange::read(request, policies, &View::of(cluster)) else {
        return;
    };
    let workload = change.stored();
    let subject = request.subject;
    let is_unbound = workload.kind.is_pod()
        && workload.pod_sets().all(|pod| pod.template.spec.node_name.is_empty());
    if !reviewed.outcome.is_allowed() || is_unbound {
        return;
    }
    if !workload.kind.is_pod() && !workload.is_derived() {
        cluster.put_workload(workload);
    } else if let Some(kind) = kinds::of(subject) {
        let _ = cluster.load(kind, subject, request.object.json());
    }
}

/// Reviews and stores each request in turn, and then judges whether the workloads that were allowed
/// fit together. `is_whole` is false if the apply has more manifests, which could not be read.
pub fn review_together(
    requests: &[Request],
    is_whole: bool,
    policies: &Policies,
    cluster: &mut Cluster,
) -> Vec<Reviewed> {
    let mut all = Vec::new();
    for request in requests {
        let reviewed = review(*request, Context { policies, cluster });
        store(*request, &reviewed, policies, cluster);
        all.push(reviewed);
    }
    // A budget, an HPA, a quota, a hook and a target are judged by the whole apply.
    let patience = if is_whole { patience_with(requests) } else { Patience::MoreMayCome };
    // A workload that is denied is not in the index, and a budget or an HPA may be meant for it.
    let has_all_workloads = all.iter().all(|reviewed| reviewed.outcome.is_allowed());
    for (request, reviewed) in requests.iter().zip(&mut all) {
        if disruption::is_about_workloads(request.subject) || fit::limits_pods(request.subject) {
            *reviewed = review(*request, Context { policies, cluster });
        }
        let context = Context { policies, cluster };
        reviewed.outcome.findings.extend(fit::judge_hook(*request, requests, context));
        if reviewed.outcome.is_allowed() {
            let findings = &mut reviewed.outcome.findings;
            findings.retain(|finding| !finding.code.is_about_targets());
            findings.extend(scrape::judge_applied(request.subject, patience, context));
            findings.extend(spread::judge_applied(request.subject, context));
            let may_get_pods = patience == Patience::MoreMayCome || !has_all_workloads;
            findings
                .extend(disruption::unmatched(request.subject, context).filter(|_| !may_get_pods));
        }
        accept::in_request(&mut reviewed.outcome.findings, *request, context);
    }
    drop_echoes(all.iter_mut().rev().map(|reviewed| &mut reviewed.outcome));

    // Of two manifests for one object, the later replaces the earlier.
    let last_of: BTreeMap<_, _> = requests
        .iter()
        .enumerate()
        .map(|(position, request)| (request.subject, position))
        .collect();
    let view = View::of(cluster);
    let validated =
        requests.iter().zip(&mut all).enumerate().filter_map(|(position, (request, reviewed))| {
            let is_final =
                request.subject.name.is_empty() || last_of.get(request.subject) == Some(&position);
            let Reviewed { outcome, mutated } = reviewed;
            let request =
                Request { object: mutated.as_ref().unwrap_or(request.object), ..*request };
            Some((
                WorkloadChange::read(request, policies, &view).ok().filter(|_| is_final)??,
                outcome,
            ))
        });
    let mut workloads: Vec<_> = validated.collect();
    judge_workloads_together(&mut workloads, policies, cluster);
    let context = Context { policies, cluster };
    for (change, outcome) in workloads {
        let unused = fit::unused_override(change.workload(), &outcome.findings, context);
        outcome.findings.extend(unused);
    }
    for (request, reviewed) in requests.iter().zip(&mut all) {
        accept::in_request(&mut reviewed.outcome.findings, *request, context);
    }
    all
}

/// Whether their end states fit together, and then whether their rollouts do.
fn judge_workloads_together(
    all: &mut [(WorkloadChange, &mut Outcome)],
    policies: &Policies,
    cluster: &Cluster,
) {
    let allowed = all.iter_mut().filter(|(_, outcome)| outcome.is_allowed());
    let (workloads, outcomes): (Vec<_>, Vec<_>) =
        allowed.map(|(change, outcome)| ((change.workload(), change.for_fit()), outcome)).unzip();
    if workloads.len() > 1 {
        for (outcome, findings) in
            outcomes.into_iter().zip(fit::judge_together(&workloads, "", policies, cluster))
        {
            // The sets of one resource have been judged together already.
            if !findings.is_empty() {
                outcome.findings.retain(|finding| finding.code != Code::FitTogether);
            }
            outcome.findings.extend(findings);
        }
    }
    let applied = all.iter_mut().map(|(change, outcome)| fit::Applied {
        workload: change.workload(),
        change: change.for_fit(),
        findings: &mut outcome.findings,
    });
    fit::judge_rollouts(&mut applied.collect::<Vec<_>>(), policies, cluster);
}

/// The operator of a custom resource may yet make the pods and Services that others select.
fn patience_with(requests: &[Request]) -> Patience {
    let is_custom = |subject: &ObjectRef| {
        is_custom_group(subject.group())
            && kinds::of(subject).is_none()
            && subject.kind != "PrometheusRule"
    };
    if requests.iter().any(|request| is_custom(request.subject)) {
        Patience::MoreMayCome
    } else {
        Patience::None
    }
}
