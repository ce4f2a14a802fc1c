//! Which template a running pod's replacement comes from, and how the pod differs from that.

use std::borrow::Cow;

use internment::ArcIntern;

use super::{Refusal, Replica};
use crate::model::cluster::Cohort;
use crate::model::cluster::projections::{Asked, PodField, Revision, SchedulingFields, Shape};
use crate::model::cluster::view::View;
use crate::objects::pod::{Container, PodSpec};
use crate::objects::resources::{Amounts, Resource, Resources};
use crate::objects::workload::{PodSetRef, Progress, Rollout};

/// A running pod, beside the template of its next one.
pub(super) struct Lineage<'a> {
    pub pods: Cohort<'a>,
    /// `None` if the index lacks it, or if the pod's controller uses an earlier one.
    pod_set: Option<PodSetRef<'a>>,
    /// The template, or what stands in for it.
    pub written: Cow<'a, PodSpec>,
    /// What admission makes of that today.
    pub made: Replica,
    /// The template that the running pod came from.
    pub revision: Option<&'a Revision>,
    pub view: &'a View<'a>,
}

impl<'a> Lineage<'a> {
    pub fn of(pods: Cohort<'a>, view: &'a View<'a>) -> Self {
        let (pod, index) = (pods.shape, view.index());
        let workload = index.top_owner(pod, pods.namespace).and_then(|owner| owner.workload);
        let revision = index.revision_of(pod, pods.namespace);
        let pod_set = workload.and_then(|workload| workload.pod_sets().next()).filter(|set| {
            let is_settled = matches!(set.progress, Progress::Settled | Progress::Unreported);
            let asks_the_same =
                |revision: &Revision| revision.asked == Asked::by(set.template.spec.clone());
            // Below a partition, a pod is made from the revision that it has.
            let is_current = revision.map_or(set.rollout.partition() == 0, asks_the_same);
            set.rollout == Rollout::OnDelete || (is_settled && is_current)
        });
        let own_spec = pod.rescheduling.as_ref().and_then(|rules| rules.own_spec.as_deref());
        let written = pod_set.map(|set| &set.set.template.spec).or(own_spec);
        let written = written.map_or_else(|| Cow::Owned(as_one_container(pod)), Cow::Borrowed);
        let made = match pod_set {
            Some(set) => Replica::of(set, Some(&pod.labels), view),
            None => Replica::admitted(
                written.clone().into_owned(),
                pod.labels.clone(),
                pods.namespace,
                view,
            ),
        };
        Self {
            pods,
            pod_set,
            written,
            made,
            revision: revision.filter(|_| pod_set.is_some()),
            view,
        }
    }

    /// Whether its controller keeps pods of an earlier template. A Job's template cannot change.
    pub fn may_be_edited(&self) -> bool {
        self.pod_set.is_some_and(|set| {
            set.rollout == Rollout::OnDelete && !set.placement.runs_to_completion()
        })
    }

    /// What the running pod's own template asked for, as far as that is known.
    pub fn asked(&self) -> Asked {
        self.revision
            .map_or_else(|| Asked::by(self.written.clone().into_owned()), |own| own.asked.clone())
    }

    /// Whether no spec is known, so that one container stands for all of the running pod's.
    fn has_only_sums(&self) -> bool {
        matches!(self.written, Cow::Owned(_))
    }

    /// Empty if there is only one.
    fn running_containers(&self) -> &'a [ArcIntern<Container>] {
        self.pods.shape.rescheduling.as_ref().map_or(&[], |rules| &rules.containers)
    }

    /// The next pod with the containers that only the running one has. `None` if there are none.
    pub fn with_injected_containers(&self) -> Option<Replica> {
        let Cohort { shape, namespace, .. } = self.pods;
        let inits = shape.rescheduling.as_ref()?.init_containers;
        if self.running_containers().is_empty() {
            return None;
        }
        let mut spec = self.written.for_admission();
        if self.has_only_sums() {
            spec.containers.clear();
        }
        let before = spec.all_containers().count();
        for (position, own) in self.running_containers().iter().enumerate() {
            if spec.all_containers().all(|written| written.name != own.name) {
                let list =
                    if position < inits { &mut spec.init_containers } else { &mut spec.containers };
                list.push(Container::clone(own));
            }
        }
        let has_more = spec.all_containers().count() > before;
        has_more.then(|| Replica::admitted(spec, shape.labels.clone(), namespace, self.view))
    }

    /// Whether the running pod shows that nothing sets a resource on the way from its template.
    pub fn is_as_written(&self, resource: &Resource, refusal: &Refusal) -> bool {
        let is_of_the_sum =
            matches!(refusal, Refusal::LimitRange(broken) if !broken.survives_more_containers());
        if !is_of_the_sum && !self.running_containers().is_empty() {
            let amounts =
                |Container { resources: Resources { requests, limits }, .. }: &Container| {
                    (requests.get(resource).or(limits.get(resource)), limits.get(resource))
                };
            return self.written.all_containers().all(|written| {
                let mut running = self.running_containers().iter();
                running.any(|own| own.name == written.name && amounts(own) == amounts(written))
            });
        }
        let (pod, asked) = (self.pods.shape, self.asked());
        let is_real = !self.has_only_sums() || pod.containers == 1;
        let amounts =
            |requests: &Amounts, limits: &Amounts| (requests.get(resource), limits.get(resource));
        is_real && amounts(&pod.requests, &pod.limits) == amounts(&asked.requests, &asked.limits)
    }

    /// The fields that the next pod takes from the template and not from the running one, and
    /// whether that has rules which an edit may have taken out of the template.
    pub fn changed_fields(&self) -> (Vec<PodField>, bool) {
        let pod = self.pods.shape;
        let (Some(set), Some(rules)) = (self.pod_set, &pod.rescheduling) else {
            return (Vec::new(), false);
        };
        if self.revision.is_some() && !self.may_be_edited() {
            return (Vec::new(), false);
        }
        let template = SchedulingFields::of(&set.template);
        if let Some(Revision { fields, .. }) = self.revision {
            return ([template.lacking_in(fields), fields.lacking_in(&template)].concat(), false);
        }
        let own = SchedulingFields::of_pod(pod, rules);
        let (lacking, mut extra) = (template.lacking_in(&own), own.lacking_in(&template));
        extra.retain(|field| *field != PodField::Labels && !lacking.contains(field));
        (lacking, self.may_be_edited() && !extra.is_empty())
    }
}

/// The index keeps only the sums of a pod's amounts.
fn as_one_container(pod: &Shape) -> PodSpec {
    let (mut spec, mut container) = (PodSpec::default(), Container::default());
    container.name = "(all)".into();
    container.resources =
        Resources { requests: pod.requests.quantities(), limits: pod.limits.quantities() };
    spec.containers.push(container);
    spec.priority_class_name = pod.quota_scope.priority_class.to_string();
    spec
}
