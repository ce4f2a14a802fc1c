//! Stuck pods and ReplicaSets that no audited workload speaks for: bare ones, and those of an
//! operator without a policy.

use std::collections::BTreeMap;

use super::case::policy_in_audit;
use super::symptoms::Symptom;
use super::wording;
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::projections::Step;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, kinds};
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Workload, names_a_queue};

/// Gives the resources of a namespace that are audited under an operator policy.
type MappedIn<'a> = &'a dyn Fn(&str) -> Vec<Workload>;

/// Each is reported on a ReplicaSet, or on the first pod of its owner.
pub fn stuck_without_workload(
    namespace: Option<&str>,
    mapped_in: MappedIn,
    context: Context,
) -> Vec<(ObjectRef, Finding)> {
    let mut found = stuck_pods(namespace, mapped_in, context);
    for name in context.cluster.failing_replica_sets(namespace) {
        let Some(set) = context.cluster.failing_replica_set(&name.namespace, &name.name) else {
            continue;
        };
        let symptom = Symptom::Complaint(set.complaint.as_deref().unwrap_or_default().into());
        let message = wording::stuck(&name, &symptom, &[]);
        found.extend(stuck(name, &set.labels, message, context));
    }
    found
}

fn stuck_pods(
    namespace: Option<&str>,
    mapped_in: MappedIn,
    context: Context,
) -> Vec<(ObjectRef, Finding)> {
    let cluster = context.cluster;
    let mut mapped = BTreeMap::new();
    let mut by_owner = BTreeMap::<_, Vec<_>>::new();
    for step in [Step::Refused, Step::Failing] {
        let waiting = cluster.pods.waiting_at(step);
        for (cohort, pods) in
            waiting.filter(|(one, _)| namespace.is_none_or(|only| only == one.namespace))
        {
            let mapped =
                mapped.entry(cohort.namespace).or_insert_with(|| mapped_in(cohort.namespace));
            if is_spoken_for(cohort, mapped, context) || names_a_queue(&cohort.shape.labels) {
                continue;
            }
            let owner = cluster.top_owner(cohort.shape, cohort.namespace);
            for (name, _) in pods.iter().filter(|(_, wait)| !wait.is_crash_loop()) {
                let (kind, own) =
                    owner.map_or((kinds::PODS.name, &**name), |one| (one.kind, one.name));
                by_owner.entry((cohort.namespace, kind, own)).or_default().push((name, cohort));
            }
        }
    }
    let each = by_owner.into_iter().filter_map(|((namespace, kind, name), pods)| {
        let (first, cohort) = pods.iter().min_by_key(|(pod, _)| *pod)?;
        let wait = cluster.pods.waiting.of_pod(cohort.id, first)?.clone();
        let symptom = Symptom::Waiting { pods: pods.len(), first: (*first).clone(), wait };
        let message = wording::stuck(&ObjectRef::new("", kind, namespace, name), &symptom, &[]);
        let pod = ObjectRef {
            namespace: namespace.into(),
            name: first.to_string(),
            ..kinds::PODS.objects()
        };
        stuck(pod, &cohort.shape.labels, message, context)
    });
    each.collect()
}

fn is_spoken_for(cohort: Cohort, mapped: &[Workload], context: Context) -> bool {
    context.cluster.pod_set_of(cohort).is_some()
        || mapped.iter().flat_map(Workload::pod_sets).any(|set| cohort.shape.belongs_to(set, true))
}

fn stuck(
    name: ObjectRef,
    labels: &Labels,
    message: Message,
    context: Context,
) -> Option<(ObjectRef, Finding)> {
    let Context { policies, cluster } = context;
    let policy = policy_in_audit(&name.namespace, labels, policies, &View::of(cluster))?;
    let mode = policy.mode.min(policies.settings.cap);
    Some((name, Finding { mode, ..Finding::new(policy, Severity::Deny, Code::FitStuck, message) }))
}
