//! What a workload's own pods show that something does to its template: a webhook, an admission
//! plugin or a vertical autoscaler.

use super::assumption::{Assumption, Observed};
use super::case::Case;
use crate::model::cluster::projections::{Asked, PodField, SchedulingFields, Shape, Unmodelled};
use crate::model::cluster::view::View;
use crate::model::scheduling::admission::limit_range::Violation;
use crate::model::scheduling::admission::quota;
use crate::model::scheduling::{Batch, Replica};
use crate::objects::resources::Resource;
use crate::objects::taint::Toleration;
use crate::objects::workload::Progress;

pub(super) struct Witnesses<'a>(Vec<Witness<'a>>);

/// One shape of pod, beside the template that made it.
struct Witness<'a> {
    pod: &'a Shape,
    asked: Asked,
    rewritten: Vec<PodField>,
}

impl<'a> Witnesses<'a> {
    /// A pod whose revision is not known is held against the stored template, unless it may be
    /// older than that.
    pub fn of(case: Case<'a>) -> Self {
        let Some(stored) = case.stored() else { return Self(Vec::new()) };
        let has_no_older = matches!(stored.progress, Progress::Settled | Progress::Unreported);
        let as_stored = Asked::by(stored.template.spec.clone());
        let with_defaults = Replica::of(stored, None, &View::of(case.view.index())).shape;
        let stored_fields = SchedulingFields::of(&stored.template);
        let each = case.staying_pods().into_iter().filter_map(|pods| {
            let revision = case.view.index().revision_of(pods.shape, stored.namespace());
            let (asked, mut rewritten) = match revision {
                Some(revision) => (&revision.asked, revision.fields.rewritten_in(pods.shape)),
                None if stored.progress == Progress::Settled => {
                    (&as_stored, stored_fields.rewritten_in(pods.shape))
                }
                // A pod in a hand-written file often leaves out most of its template.
                None if has_no_older || pods.pending() > 0 => (&as_stored, Vec::new()),
                None => return None,
            };
            if pods.shape.quota_scope.priority_class == with_defaults.quota_scope.priority_class {
                rewritten.retain(|field| *field != PodField::PriorityClass);
            }
            let mut asked = asked.clone();
            // Where no template names an amount, a pod should have a LimitRange's. One that has none
            // is older than the LimitRange.
            for (resource, default) in with_defaults.requests.iter() {
                let is_unnamed =
                    asked.requests.get(resource) == 0 && as_stored.requests.get(resource) == 0;
                if is_unnamed && pods.shape.requests.get(resource) > 0 {
                    asked.requests.set(resource, default);
                }
            }
            Some(Witness { pod: pods.shape, asked, rewritten })
        });
        Self(each.collect())
    }

    pub fn added_tolerations(&self) -> Vec<Toleration> {
        let mut added = Vec::new();
        for Witness { pod, asked, .. } in &self.0 {
            for toleration in &pod.tolerations {
                if !asked.tolerations.contains(toleration) && !added.contains(toleration) {
                    added.push(toleration.clone());
                }
            }
        }
        added
    }

    /// If any of a pod's requests is lower than its template's, then each that differs from it is
    /// not the template's to decide.
    pub fn lowered_resources<'b>(&self) -> Option<Assumption<'b>> {
        let mut lowest = Vec::<Observed>::new();
        for Witness { pod, asked, .. } in &self.0 {
            if asked.requests.iter().all(|(resource, amount)| pod.requests.get(resource) >= amount)
            {
                continue;
            }
            for (resource, amount) in asked.requests.iter() {
                let (request, limit) = (pod.requests.get(resource), pod.limits.get(resource));
                if request == amount {
                    continue;
                }
                match lowest.iter_mut().find(|one| one.resource == *resource) {
                    Some(one) => {
                        (one.request, one.limit) = (one.request.min(request), one.limit.min(limit))
                    }
                    None => lowest.push(Observed { resource: resource.clone(), request, limit }),
                }
            }
        }
        lowest.sort_by(|a, b| a.resource.cmp(&b.resource));
        (!lowest.is_empty()).then_some(Assumption::Resources(lowest))
    }

    /// A LimitRange and a quota see a pod only after whatever fills in its requests and limits.
    pub fn filled_in_amounts<'b>(&self, batch: &Batch) -> Option<Assumption<'b>> {
        let mut resources: Vec<Resource> = Vec::new();
        for Witness { pod, asked, .. } in &self.0 {
            for (has, written) in [(&pod.requests, &asked.requests), (&pod.limits, &asked.limits)] {
                let raised =
                    has.iter().filter(|(resource, amount)| *amount > written.get(resource));
                resources.extend(raised.map(|(resource, _)| resource.clone()));
            }
        }
        resources.sort_unstable();
        resources.dedup();
        resources.retain(|resource| is_refused_for_lack_of(resource, batch));
        (!resources.is_empty()).then_some(Assumption::AmountsAreFilledIn(resources))
    }

    /// The limits that are lower than their template's, where admission looks at limits.
    pub fn lowered_limits<'b>(&self, batch: &Batch) -> Option<Assumption<'b>> {
        let mut lowered = Vec::new();
        for Witness { pod, asked, .. } in &self.0 {
            for (resource, amount) in asked.limits.iter() {
                if pod.limits.get(resource) < amount {
                    lowered.push((resource.clone(), pod.limits.get(resource)));
                }
            }
        }
        let matters =
            || batch.replica.violation.is_some() || !quota::charges(batch.borrowed()).is_empty();
        (!lowered.is_empty() && matters()).then_some(Assumption::LimitsAreLowered(lowered))
    }

    /// One for each field, by the pod of the highest priority that shows it.
    pub fn rewritten_fields(&self) -> Vec<Assumption<'a>> {
        let mut all = Vec::new();
        for Witness { pod, rewritten, .. } in &self.0 {
            all.extend(rewritten.iter().map(|field| (*field, *pod)));
        }
        all.retain(|(field, _)| *field != PodField::Scheduler);
        all.sort_by_key(|(field, pod)| (*field, std::cmp::Reverse(pod.priority)));
        all.dedup_by_key(|(field, _)| *field);
        all.into_iter().map(|(field, pod)| Assumption::Rewritten(field, pod)).collect()
    }

    /// The scheduler that the pods are handed to, although their template names none.
    pub fn other_scheduler(&self) -> Option<&'a str> {
        let mut handed_over =
            self.0.iter().filter(|witness| witness.rewritten.contains(&PodField::Scheduler));
        handed_over.find_map(|witness| match &witness.pod.rescheduling.as_ref()?.unmodelled {
            Some(Unmodelled::OtherScheduler(name)) => Some(&**name),
            _ => None,
        })
    }
}

fn is_refused_for_lack_of(resource: &Resource, batch: &Batch) -> bool {
    let is_too_little = |broken: &Violation| broken.resource == *resource && broken.is_too_little();
    let is_best_effort = batch.replica.shape.quota_scope.best_effort;
    batch.replica.violation.as_ref().is_some_and(is_too_little)
        || quota::charges(batch.borrowed()).iter().any(|charge| {
            (charge.resource == *resource && charge.unset_in.is_some())
                || (is_best_effort && charge.room() < batch.at_once())
        })
}
