//! Judges what already runs.

use foldhash::HashSet;

use super::outcome::{Outcome, drop_echoes};
use super::preview::Preview;
use crate::engine::finding::{Finding, Severity};
use crate::engine::mapping;
use crate::engine::rules::fit::Change;
use crate::engine::rules::installer::resets;
use crate::engine::rules::{Context, accept, disruption, fit, installer, scrape, spread};
use crate::model::cluster::kinds;
use crate::model::cluster::view::View;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Workload, WorkloadKind};

/// Every workload, budget, HPA, Service, monitor and scraper, every resource that an operator
/// policy describes, and whatever has a hand edit.
pub fn subjects(namespace: Option<&str>, context: Context) -> Vec<ObjectRef> {
    let mut all: Vec<_> = context.cluster.workloads(namespace).map(Workload::reference).collect();
    all.extend(disruption::subjects(namespace, context));
    all.extend(resources(namespace, context));
    all.extend(scrape::subjects(namespace, context));
    all.extend(resets::subjects(namespace, context));
    let mut seen = HashSet::default();
    let mut is_first = all.iter().map(|name| seen.insert(name)).collect::<Vec<_>>().into_iter();
    all.retain(|_| is_first.next() == Some(true));
    all
}

fn resources(namespace: Option<&str>, Context { policies, cluster }: Context) -> Vec<ObjectRef> {
    let mut all = Vec::new();
    for kind in policies.custom_kinds() {
        if policies.describe(&kind) {
            let namespace = namespace.unwrap_or_default().into();
            all.extend(cluster.custom.names(&ObjectRef { namespace, ..kind }));
        }
    }
    all
}

/// Nothing is said of one that has gone.
pub fn subject(name: &ObjectRef, context: Context) -> Outcome {
    let mut outcome = besides_scraping(name, context);
    outcome.findings.extend(scrape::audit_subject(name, context));
    outcome.findings.extend(resets::audit(name, context));
    accept::in_index(&mut outcome.findings, name, context);
    outcome.findings.extend(accept::bad_annotation(name, &context.cluster.tags_of(name), context));
    outcome
}

fn besides_scraping(name: &ObjectRef, context: Context) -> Outcome {
    if let Some(built_in) = context.cluster.workload(name) {
        return workload(built_in, context);
    }
    if disruption::is_about_workloads(name) {
        return Outcome { findings: disruption::audit(name, context), ..Outcome::default() };
    }
    match mapping::stored(name, context.policies, &View::of(context.cluster)) {
        Ok(mapped) => mapped.map(|mapped| workload(&mapped, context)).unwrap_or_default(),
        Err(error) => Outcome::unreadable(name, &error, context.policies),
    }
}

pub fn workload(workload: &Workload, context: Context) -> Outcome {
    if workload.meta.deletion_timestamp.is_some() {
        return Outcome::default();
    }
    let fit::Judgement { fit, mut findings, .. } =
        fit::judge(workload, Change::Unchanged, "", context.policies, &View::of(context.cluster));
    for pod_set in workload.pod_sets().filter(|pod_set| pod_set.mapped.is_none()) {
        findings.extend(spread::audit(pod_set, context));
        findings.extend(scrape::audit(pod_set, context));
    }
    findings.extend(fit::listed_override(workload, &findings, context));
    let preview = Preview::of(workload, &mut findings, context).map(Box::new);
    Outcome { findings, fit, preview, ..Outcome::default() }
}

/// A warning on the nodes as a whole, if they or their pods are not known.
pub fn unseen_cluster(context: Context) -> Option<(ObjectRef, Outcome)> {
    let (nodes, mut outcome) = (kinds::NODES.objects(), Outcome::of(fit::unseen_cluster(context)?));
    accept::in_index(&mut outcome.findings, &nodes, context);
    Some((nodes, outcome))
}

/// The nodes that are cordoned, and whose drain would fail.
pub fn cordoned_nodes(context: Context) -> Vec<(ObjectRef, Outcome)> {
    let cordons = disruption::Cordon::existing(context).into_iter();
    cordons.filter_map(|cordon| Some((cordon.node.clone(), Outcome::of(cordon.judge()?)))).collect()
}

/// Adds the findings about stray pods and installers' targets. The most pressing come first, and the
/// objects of a release stay together.
pub fn complete(
    mut results: Vec<(ObjectRef, Outcome)>,
    namespace: Option<&str>,
    context: Context,
) -> Vec<(ObjectRef, Outcome)> {
    drop_repeats(&mut results, context);
    drop_echoes(results.iter_mut().map(|(_, outcome)| outcome));
    results.retain(|(name, outcome)| !(scrape::is_about_pods(name) && outcome.findings.is_empty()));
    let others = strays(namespace, context).into_iter().chain(installer::audit(context));
    for (target, mut finding) in others {
        accept::in_index(std::slice::from_mut(&mut finding), &target, context);
        if let Some((_, outcome)) = results.iter_mut().find(|(object, _)| *object == target) {
            outcome.findings.push(finding);
        } else if namespace.is_none_or(|only| only == target.namespace) {
            results.push((target, Outcome::of(finding)));
        }
    }
    results.sort_by(|a, b| rank(a).cmp(&rank(b)));
    results
}

fn strays(namespace: Option<&str>, context: Context) -> Vec<(ObjectRef, Finding)> {
    let mapped_in = |namespace: &str| {
        let names = resources(Some(namespace), context).into_iter();
        let view = View::of(context.cluster);
        names.filter_map(|name| mapping::stored(&name, context.policies, &view).ok()?).collect()
    };
    fit::stuck_without_workload(namespace, &mapped_in, context)
}

/// What keeps a resource's pods Pending is said of the resource, where it can be mended, and not
/// again of a workload that its operator made.
fn drop_repeats(results: &mut [(ObjectRef, Outcome)], context: Context) {
    let is_stuck = |finding: &Finding| finding.severity == Severity::Deny && finding.code.is_fit();
    let resources = results.iter().filter(|(name, _)| WorkloadKind::of(name).is_none());
    let stuck: Vec<_> = resources
        .filter_map(|(name, outcome)| {
            Some((name.clone(), outcome.findings.iter().find(|one| is_stuck(one))?.mode))
        })
        .collect();
    for (name, outcome) in results {
        let controller = context.cluster.workload(name).and_then(|one| one.meta.controller());
        let Some(controller) = controller else { continue };
        let parent = stuck.iter().find(|(parent, _)| {
            (&*parent.namespace, &*parent.name) == (&name.namespace, &controller.name)
                && controller.is_a(parent.group(), &parent.kind)
        });
        if let Some((_, mode)) = parent {
            outcome.findings.retain(|finding| !is_stuck(finding) || finding.mode > *mode);
        }
    }
}

fn rank((object, outcome): &(ObjectRef, Outcome)) -> impl Ord {
    let first = outcome.findings.iter().map(Finding::priority).min();
    let release =
        outcome.findings.iter().map(|finding| &finding.release).filter(|own| !own.is_empty()).max();
    (first.is_none(), first, release, &object.namespace, &object.name, &object.kind)
}
