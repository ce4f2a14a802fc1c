//! One pod that stands for a workload's, and the pods that a selector finds.

use super::site::Site;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::{Cluster, Cohort};
use crate::model::scraping::Pod;
use crate::objects::deadline::checkpoint;
use crate::objects::meta::{ObjectRef, kept_annotations};
use crate::objects::ports::Containers;
use crate::objects::selector::Selector;
use crate::objects::workload::{Ownership, POD_NAME, PodSetRef, Progress, Workload};

#[derive(Clone)]
pub(super) struct Sample<'a> {
    pub pod: Pod,
    /// `None` for a pod whose workload the index does not hold, such as an operator's.
    pub pod_set: Option<PodSetRef<'a>>,
}

impl<'a> Sample<'a> {
    /// A pod that runs, unless none does or the template has just changed.
    pub fn of_stored(pod_set: PodSetRef<'a>, cluster: &Cluster) -> Self {
        let is_changed = pod_set.progress == Progress::Unobserved;
        match running(pod_set, cluster).first().filter(|_| !is_changed) {
            Some(cohort) => Self { pod: pod_of(*cohort), pod_set: Some(pod_set) },
            None => Self::of_template(pod_set, cluster),
        }
    }

    /// With the sidecars that webhooks have added to the pods that run.
    pub fn of_template(pod_set: PodSetRef<'a>, cluster: &Cluster) -> Self {
        let mut pod = pod_from(pod_set);
        if let Some(cohort) = running(pod_set, cluster).first() {
            let own = pod.containers.clone();
            let sidecars = cohort.shape.declared_ports.iter().filter(|container| {
                let mut ports = container.ports.iter();
                let shares_a_port =
                    ports.any(|port| own.ports().any(|own| own.number == port.number));
                !shares_a_port && own.iter().all(|own| own.name != container.name)
            });
            pod.containers = own.iter().chain(sidecars).cloned().collect();
        }
        Self { pod, pod_set: Some(pod_set) }
    }

    /// What a message calls it.
    pub fn owner(&self) -> String {
        self.pod_set.map_or_else(|| self.reference().to_string(), |pod_set| pod_set.to_string())
    }

    /// Its workload, or else its controller, or else the pod.
    pub fn reference(&self) -> ObjectRef {
        let Pod { namespace, name, controller, .. } = &self.pod;
        match (self.pod_set, controller) {
            (Some(PodSetRef { workload, .. }), _) => {
                workload.reference().at(namespace, workload.meta.name_or_prefix())
            }
            (None, Some((kind, name))) => ObjectRef::new("", kind, namespace, name),
            (None, None) => ObjectRef::new("v1", "Pod", namespace, name),
        }
    }
}

/// The set's pods that stay, those with the first pod by name first.
pub(super) fn running<'c>(pod_set: PodSetRef, cluster: &'c Cluster) -> Vec<Cohort<'c>> {
    let mut own = cluster.pods.own(pod_set, pod_set.mapped.is_some());
    own.retain(|cohort| !cohort.shape.terminating);
    own.sort_by_key(|cohort| cohort.members.first().map(|member| &member.name));
    own
}

pub(super) fn pod_of(Cohort { namespace, shape, members, .. }: Cohort) -> Pod {
    pod_named(namespace, members.first().map_or("", |member| &member.name), shape)
}

pub(super) fn pod_named(namespace: &str, name: &str, shape: &Shape) -> Pod {
    let controller = shape.controller.as_ref();
    let is_numbered = controller.is_some_and(|owner| owner.kind() == "StatefulSet");
    Pod {
        namespace: namespace.into(),
        name: name.into(),
        labels: if is_numbered { shape.labels.with(POD_NAME, name) } else { shape.labels.clone() },
        annotations: shape.annotations.clone(),
        controller: controller.map(|owner| (owner.kind().into(), (*owner.name).into())),
        containers: shape.declared_ports.clone(),
    }
}

/// The pod that a template makes, before any webhook has added to it.
pub(super) fn pod_from(pod_set: PodSetRef) -> Pod {
    let (stem, template) = (pod_set.stem(), &pod_set.template);
    let controller = match pod_set.ownership {
        Ownership::Itself => None,
        Ownership::Through { kind, .. } => Some(((*kind).into(), format!("{stem}-xxxxxxxxx"))),
        Ownership::Direct | Ownership::Selected => {
            Some((pod_set.workload.kind_name().into(), stem.into()))
        }
    };
    let (name, labels) = match (pod_set.first_ordinal, &controller) {
        (Some(ordinal), _) => {
            let name = format!("{stem}-{ordinal}");
            (name.clone(), template.labels().with(POD_NAME, &name))
        }
        (None, Some((_, controller))) => (format!("{controller}-xxxxx"), template.labels().clone()),
        (None, None) => (stem.into(), template.labels().clone()),
    };
    Pod {
        namespace: pod_set.namespace().into(),
        name,
        labels,
        annotations: kept_annotations(template.annotations()),
        controller,
        containers: Containers::of(&template.spec),
    }
}

impl Site<'_> {
    /// Every pod that a selector finds in a namespace, or with `None` in any. Those that run come
    /// first. Then come the templates, which takes a sweep of the workloads unless one is called like
    /// the object that selects, its `namesake`.
    pub fn samples<'s>(
        &'s self,
        selector: &Selector,
        namespace: Option<&'s str>,
        namesake: (&'s str, &'s str),
    ) -> impl Iterator<Item = Sample<'s>> {
        let cluster = self.context.cluster;
        let named = cluster.workloads_behind(namesake.0, namesake.1);
        let stored = named.chain(cluster.workloads(namespace)).flat_map(Workload::pod_sets);
        let templates = stored.filter(move |pod_set| {
            checkpoint();
            is_selected(*pod_set, selector, namespace) && !self.is_replaced(*pod_set)
        });
        let templates = templates.map(|pod_set| Sample::of_template(pod_set, cluster));
        self.running_samples(selector, namespace).chain(templates)
    }

    /// The first few of those. It looks among the templates only if no pod runs.
    pub fn some_samples<'s>(
        &'s self,
        selector: &Selector,
        namespace: Option<&'s str>,
        namesake: (&'s str, &'s str),
    ) -> Vec<Sample<'s>> {
        const MOST: usize = 8;
        let running: Vec<_> = self.running_samples(selector, namespace).take(MOST).collect();
        if running.is_empty() {
            return self.samples(selector, namespace, namesake).take(1).collect();
        }
        running
    }

    pub fn running_samples<'s>(
        &'s self,
        selector: &Selector,
        namespace: Option<&'s str>,
    ) -> impl Iterator<Item = Sample<'s>> {
        let cluster = self.context.cluster;
        let changed = self.workload.filter(|pod_set| is_selected(*pod_set, selector, namespace));
        let changed = changed.map(|pod_set| Sample::of_template(pod_set, cluster));
        let cohorts = cluster.pods.selected(selector, namespace).into_iter();
        let staying = cohorts.filter(|cohort| !cohort.shape.terminating);
        let running = staying.filter_map(move |cohort| {
            let pod_set = cluster.pod_set_of(cohort);
            // A template that has just changed stands for its pods, if the selector finds it too.
            match pod_set.filter(|own| is_selected(*own, selector, namespace)) {
                Some(own) if self.is_replaced(own) => None,
                Some(own) if own.progress == Progress::Unobserved => {
                    Some(Sample::of_template(own, cluster))
                }
                _ => Some(Sample { pod: pod_of(cohort), pod_set }),
            }
        });
        changed.into_iter().chain(running)
    }

    fn is_replaced(&self, stored: PodSetRef) -> bool {
        self.workload.is_some_and(|own| own.workload.reference() == stored.workload.reference())
    }
}

fn is_selected(pod_set: PodSetRef, selector: &Selector, namespace: Option<&str>) -> bool {
    namespace.is_none_or(|only| only == pod_set.namespace())
        && selector.matches(pod_set.template.labels())
}
