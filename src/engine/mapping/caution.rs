//! Completes mapped pod sets from what runs, and takes out whatever could make them look harder to
//! place than they are.

use crate::model::cluster::kinds;
use crate::model::cluster::view::View;
use crate::objects::labels::Labels;
use crate::objects::workload::{PodSet, PodSetRef, Progress, Workload, names_a_queue};

pub(super) fn apply(workload: &mut Workload, view: &View) {
    let labels: Vec<_> =
        workload.pod_sets.iter().map(|set| set.template.labels().clone()).collect();
    let progress: Vec<_> = workload.pod_sets().map(|set| progress_of(set, view)).collect();
    for (position, (set, progress)) in workload.pod_sets.iter_mut().zip(progress).enumerate() {
        set.progress = progress;
        set.is_queued =
            names_a_queue(&workload.meta.labels) || names_a_queue(set.template.labels());
        drop_unsure_rules(set, &[&labels[..position], &labels[position + 1..]].concat());
        if has_untraceable_claims(set, &workload.meta.namespace, view) {
            set.claim_templates.clear();
        }
    }
}

/// Operators report a rollout each in their own way, so it is told from the pods: they differ from
/// each other, or none of them has the latest revision.
fn progress_of(pod_set: PodSetRef, view: &View) -> Progress {
    let own = view.pods().own(pod_set, true);
    let staying = own.iter().map(|cohort| cohort.shape).filter(|pod| !pod.terminating);
    let key = pod_set.set.revision_label();
    let mut pods = staying.map(|pod| (key.and_then(|key| pod.labels.get(key)), &pod.requests));
    let Some(first) = pods.next() else { return Progress::Settled };

    let latest = pod_set.mapped.as_ref().and_then(|mapped| mapped.latest_revision.as_ref());
    let is_behind = latest.zip(first.0).is_some_and(|(latest, own)| !latest.ends_with(own));
    if is_behind || pods.any(|other| other != first) {
        Progress::RollingOut
    } else {
        Progress::Settled
    }
}

/// The real pods have more labels than the template. And a spread that counts the pods of
/// `siblings` can get easier as those arrive.
fn drop_unsure_rules(set: &mut PodSet, siblings: &[Labels]) {
    let labels = set.template.labels().clone();
    let revision_label = set.revision_label().map(str::to_owned);
    let spec = &mut set.template.spec;
    spec.drop_rules_about_other_labels(|key| {
        labels.get(key).is_some() || revision_label.as_deref() == Some(key)
    });
    if let Some(constraints) = &mut spec.topology_spread_constraints {
        constraints.retain(|constraint| {
            let mut selectors = constraint.label_selector.iter();
            !selectors.any(|selector| siblings.iter().any(|labels| selector.matches(labels)))
        });
    }
}

/// Without numbers, a claim that exists cannot be told from one that is still needed. Every
/// operator puts the name of the pod into that of its claim.
fn has_untraceable_claims(set: &PodSet, namespace: &str, view: &View) -> bool {
    if set.first_ordinal.is_some() || set.claim_templates.is_empty() {
        return false;
    }
    let stem = format!("{}-", set.name);
    view.objects(&kinds::CLAIMS).within(namespace).any(|(name, _)| name.contains(&stem))
}
