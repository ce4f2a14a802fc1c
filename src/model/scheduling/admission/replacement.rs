//! The pod that a controller makes when one of its pods is evicted.
//!
//! It comes from the controller's template, through admission as that is today. The pod that runs
//! shows what webhooks add on the way, and they are taken to add it again. Where it cannot be told
//! whether a difference will recur, the replacement is the harder pod to place, and has a doubt.

use super::lineage::Lineage;
use super::refusal::{Refusal, enforced_standard};
use super::{Replica, quota};
use crate::model::cluster::projections::{PodClaim, PodField, Shape, Unmodelled};
use crate::model::cluster::view::{Missing, View};
use crate::model::cluster::{Cohort, kinds};
use crate::model::scheduling::Fix;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{Doubt, Effect};
use crate::objects::resources::{Amounts, Resource};

#[derive(Clone)]
pub struct Replacement {
    pub replica: Replica,
    /// It requests at least this, and at most what `replica` does.
    pub least_requests: Amounts,
    pub refusal: Option<Refusal>,
    pub doubts: Vec<Doubt>,
}

impl Replacement {
    pub fn of(pods: Cohort, view: &View) -> Self {
        let mut next = Self::just_like(Replica::like(pods.shape));
        let unmodelled =
            pods.shape.rescheduling.as_ref().and_then(|rules| rules.unmodelled.as_ref());
        next.doubts.extend(unmodelled.map(doubt_about));
        let lineage = Lineage::of(pods, view);
        next.take_rules(&lineage);
        next.take_tolerations(&lineage);
        next.take_priority(&lineage);
        next.take_amounts(&lineage);
        next.take_refusals(&lineage);
        next
    }

    /// One more replica of a set, as large as the `running` ones are with their sidecars.
    pub fn beside(running: &[Cohort], batch: BatchRef) -> Self {
        let mut next =
            Self::just_like(Replica { possible_tolerations: Vec::new(), ..batch.replica.clone() });
        let Shape { requests, limits, .. } = &mut next.replica.shape;
        for pods in running {
            requests.add(&pods.shape.requests.beyond(requests));
            limits.add(&pods.shape.limits.beyond(limits));
        }
        let (pod, index) = (&batch.replica.spec, batch.view.index());
        next.doubts.extend(Unmodelled::of(pod).as_ref().map(doubt_about));
        if let Some(set) = batch.pod_set().filter(|set| set.mapped.is_none()) {
            next.refusal = Refusal::for_its_account(pod, batch.namespace, index);
            next.doubts.extend(
                Refusal::by_pod_security(pod, set.template.annotations(), batch.namespace, index)
                    .map(may_refuse),
            );
        }
        next
    }

    pub fn just_like(replica: Replica) -> Self {
        Self {
            least_requests: replica.shape.requests.clone(),
            replica,
            refusal: None,
            doubts: Vec::new(),
        }
    }

    pub fn apply(&mut self, fix: &Fix) {
        let Replica { spec, shape, claims, .. } = &mut self.replica;
        match fix {
            Fix::Request(resource, most) => {
                for requests in [&mut shape.requests, &mut self.least_requests] {
                    requests.set(resource, requests.get(resource).min(*most));
                }
            }
            Fix::PortableVolume(_) => claims.clear(),
            Fix::All(all) => all.iter().for_each(|part| self.apply(part)),
            _ => fix.edit(spec),
        }
    }

    fn take_rules(&mut self, lineage: &Lineage) {
        let (made, Replica { spec, shape, claims, .. }) = (&lineage.made, &mut self.replica);
        let theirs = made.spec.affinity.clone().unwrap_or_default();
        let affinity = spec.affinity.get_or_insert_default();
        let (from_template, has_extra_rules) = lineage.changed_fields();
        for field in from_template {
            match field {
                PodField::Labels => {
                    let labels = made.shape.labels.iter();
                    shape.labels =
                        labels.fold(shape.labels.clone(), |all, (key, value)| all.with(key, value));
                }
                PodField::NodeSelector => spec.node_selector = made.spec.node_selector.clone(),
                PodField::NodeAffinity => affinity.node.clone_from(&theirs.node),
                PodField::PodAffinity => affinity.pod.clone_from(&theirs.pod),
                PodField::PodAntiAffinity => {
                    affinity.pod_anti.clone_from(&theirs.pod_anti);
                    shape.anti_affinity.clone_from(&made.shape.anti_affinity);
                }
                PodField::TopologySpread => {
                    spec.topology_spread_constraints
                        .clone_from(&made.spec.topology_spread_constraints);
                }
                PodField::HostPorts => shape.host_ports.clone_from(&made.shape.host_ports),
                PodField::Volumes => {
                    claims.retain(PodClaim::is_kept_by_one_pod);
                    claims.extend(
                        made.claims.iter().filter(|new| !new.is_kept_by_one_pod()).cloned(),
                    );
                }
                PodField::PriorityClass | PodField::Scheduler => {}
            }
        }
        // These are its RuntimeClass's, which may have changed.
        for (key, value) in made.spec.node_selector.iter() {
            if lineage.written.node_selector.get(key).is_none() {
                spec.node_selector = spec.node_selector.with(key, value);
            }
        }
        let namespace =
            lineage.view.index().objects(&kinds::NAMESPACES).get("", lineage.pods.namespace);
        let defaults = namespace.and_then(|namespace| namespace.pod_defaults.as_ref());
        for (key, value) in defaults.iter().flat_map(|defaults| defaults.node_selector.iter()) {
            if spec.node_selector.get(key).is_none() {
                spec.node_selector = spec.node_selector.with(key, value);
                self.doubts
                    .push(Effect::Helps.because("may not get its namespace's node selector"));
            }
        }
        self.replica.node_features.extend(&made.node_features);
        if has_extra_rules {
            self.doubts.push(Effect::Helps.because("has a pod with rules that its template lacks"));
        }
        self.doubts.extend(Unmodelled::of(&lineage.written).as_ref().map(doubt_about));
        if !lineage.written.node_name.is_empty() {
            self.doubts.push(Effect::Either.because("sets nodeName"));
        }
    }

    fn take_tolerations(&mut self, lineage: &Lineage) {
        let (made, tolerations) = (&lineage.made, &mut self.replica.spec.tolerations);
        if let Some(revision) = lineage.revision.filter(|_| lineage.may_be_edited()) {
            tolerations.retain(|own| !revision.asked.tolerations.contains(own));
        } else if lineage.may_be_edited() {
            let before = tolerations.len();
            tolerations.retain(|own| {
                made.spec.tolerations.contains(own) || made.possible_tolerations.contains(own)
            });
            if tolerations.len() < before {
                self.doubts.push(
                    Effect::Helps.because("has a pod with tolerations that its template lacks"),
                );
            }
        }
        let new: Vec<_> = made
            .spec
            .tolerations
            .iter()
            .filter(|new| !tolerations.contains(new))
            .cloned()
            .collect();
        tolerations.extend(new);
    }

    /// A pod keeps another class than its template's, which a webhook has then given it.
    fn take_priority(&mut self, lineage: &Lineage) {
        let (made, own) = (&lineage.made, &mut self.replica);
        let (class, old) =
            (&made.shape.quota_scope.priority_class, &own.shape.quota_scope.priority_class);
        let is_known = !made.missing.iter().any(|class| matches!(class, Missing::PriorityClass(_)));
        let is_given = !class.is_empty() && (old.is_empty() || old == class);
        if is_known && (is_given || (lineage.may_be_edited() && old != class)) {
            (own.shape.priority, own.preempts_below) = (made.shape.priority, made.preempts_below);
            own.shape.quota_scope.priority_class.clone_from(class);
        }
    }

    /// A pod that differs from what its template asked for has sidecars, which the next gets too.
    /// Or else it was resized, or had the defaults of an earlier LimitRange, which the next does not.
    fn take_amounts(&mut self, lineage: &Lineage) {
        let (pod, made, asked) = (lineage.pods.shape, &lineage.made.shape, lineage.asked());
        let (shape, mut uncertain) = (&mut self.replica.shape, None);
        for (resource, _) in pod.requests.iter().chain(made.requests.iter()) {
            let [has, gets, was_asked] =
                [&pod.requests, &made.requests, &asked.requests].map(|all| all.get(resource));
            let with_sidecars = gets.saturating_add(has.saturating_sub(was_asked));
            let (least, most) = if has == was_asked {
                (gets, gets)
            } else if pod.containers > asked.containers && has > was_asked {
                (has.min(with_sidecars), with_sidecars)
            } else {
                (has.min(gets), has.max(gets))
            };
            shape.requests.set(resource, most);
            self.least_requests.set(resource, least);
            uncertain = uncertain.or((least < most).then_some(resource));
        }
        shape.limits.add(&made.limits.beyond(&pod.limits));
        shape.quota_scope.best_effort &= made.quota_scope.best_effort;
        self.doubts.extend(uncertain.map(|resource| {
            Effect::Shrinks
                .because(format!("has a pod that requests other {resource} than its template or a LimitRange now gives"))
        }));
    }

    fn take_refusals(&mut self, lineage: &Lineage) {
        let (Lineage { pods, written, made, view, .. }, index) = (lineage, lineage.view.index());
        let account = || Refusal::for_its_account(written, pods.namespace, index);
        self.refusal = made
            .missing
            .iter()
            .find_map(|class| missing_class(class, view))
            .or_else(account)
            .or_else(|| made.contradiction.clone());

        for (resource, refusal) in refusals_of_amounts(made, pods.namespace, view) {
            if lineage.is_as_written(&resource, &refusal) {
                self.refusal.get_or_insert(refusal);
            } else {
                self.doubts.push(may_refuse(refusal));
            }
        }
        // A webhook may since have been told to inject other amounts.
        if let Some(whole) = lineage.with_injected_containers() {
            let refusals = refusals_of_amounts(&whole, pods.namespace, view);
            self.doubts.extend(refusals.map(|(_, refusal)| may_refuse(refusal)));
        }

        // The API server's own configuration can exempt a pod, so this is never certain.
        let Some(standard) = enforced_standard(pods.namespace, index) else { return };
        let breaks =
            pods.shape.rescheduling.as_ref().is_some_and(|rules| rules.breaks.include(standard));
        if breaks
            || (lineage.may_be_edited()
                && !standard.violations(written, &pods.shape.annotations).is_empty())
        {
            let words = format!(
                "breaks the Pod Security level {}, which may refuse a new pod",
                standard.level.name()
            );
            self.doubts.push(Effect::Hinders.because(words));
        }
    }
}

/// By a LimitRange, or by a quota that needs an amount set. Each with the resource that it is about.
fn refusals_of_amounts(
    pod: &Replica,
    namespace: &str,
    view: &View,
) -> impl Iterator<Item = (Resource, Refusal)> + use<> {
    let charges = quota::charges(BatchRef::of_pods(view, namespace, pod, &[]));
    let unset = charges.into_iter().find(|charge| charge.unset_in.is_some());
    let broken = pod.violation.clone().map(|own| (own.resource.clone(), Refusal::LimitRange(own)));
    broken.into_iter().chain(unset.map(|own| (own.resource.clone(), Refusal::Quota(own))))
}

/// A hand-written snapshot is taken to list the classes of a kind if it has any.
fn missing_class(class: &Missing, view: &View) -> Option<Refusal> {
    let index = view.index();
    let (kind, name, is_empty) = match class {
        Missing::PriorityClass(name) => {
            ("PriorityClass", name, index.if_known(&kinds::PRIORITY_CLASSES)?.is_empty())
        }
        Missing::RuntimeClass(name) => {
            ("RuntimeClass", name, index.if_known(&kinds::RUNTIME_CLASSES)?.is_empty())
        }
        _ => return None,
    };
    (index.is_complete || !is_empty).then(|| Refusal::Missing(kind, name.clone()))
}

fn may_refuse(refusal: impl std::fmt::Display) -> Doubt {
    Effect::Hinders.because(format!("may get no new pod, because {refusal}"))
}

fn doubt_about(unmodelled: &Unmodelled) -> Doubt {
    match unmodelled {
        Unmodelled::OtherScheduler(name) => {
            Effect::Either.because(format!("uses the scheduler {name}"))
        }
        Unmodelled::ResourceClaims => {
            Effect::Either.because("has resource claims, which are not modelled")
        }
        Unmodelled::TooLarge => Effect::Either.because("has a pod that is too large to model"),
    }
}
