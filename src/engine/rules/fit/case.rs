//! One pod set before one policy, and whether there is anything to judge.

use std::sync::LazyLock;

use super::change::Change;
use super::sources;
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::policy::{Active, FitPolicySpec, Mode, OperatorPolicySpec, Policies};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, Gap, kinds};
use crate::model::scheduling::admission::Refusal;
use crate::objects::labels::Labels;
use crate::objects::size::MOST_RULES;
use crate::objects::workload::{Ownership, PodSetRef, Progress};

pub(super) const OVERRIDE: &str = "plimsoll.dev/allow-pending";

#[derive(Clone, Copy)]
pub(super) struct Case<'a> {
    pub pod_set: PodSetRef<'a>,
    pub change: Change<PodSetRef<'a>>,
    /// Who asks. Empty outside the webhook.
    pub user: &'a str,
    pub policy: &'a Active<FitPolicySpec>,
    /// For a custom resource. Findings go by its name, and no further than its mode.
    pub operator_policy: Option<&'a Active<OperatorPolicySpec>>,
    /// The cluster as it is, but for the pods that the workload's other sets give up.
    pub view: &'a View<'a>,
}

/// Why placement is not judged.
pub(super) enum Unjudged {
    Queued,
    SchedulingGates,
    OtherScheduler(String),
    NodeName,
    /// Everything else is judged.
    Devices,
    /// A dump shows no pods, so it is judged on empty nodes.
    RoomInUse,
    TooLarge,
    NoNodes,
    /// The nodes or the pods are not known.
    Gap(Gap),
}

/// The strictest policy that matches.
pub fn policy_for<'a>(
    namespace: &str,
    labels: &Labels,
    policies: &'a Policies,
    view: &View,
) -> Option<&'a Active<FitPolicySpec>> {
    let is_exempt = policies.settings.is_exempt(namespace);
    policies.fit.iter().find(|policy| {
        policy.spec.r#match.selects(namespace, is_exempt, labels, || {
            view.objects(&kinds::NAMESPACES).labels_of(namespace)
        })
    })
}

/// The default settings, for a workload that no policy matches.
pub(super) static UNMATCHED: LazyLock<Active<FitPolicySpec>> = LazyLock::new(|| Active {
    name: String::new(),
    mode: Mode::Enforce,
    spec: FitPolicySpec::default(),
});

/// An audit says what is stuck whichever policies exist.
pub(super) fn policy_in_audit<'a>(
    namespace: &str,
    labels: &Labels,
    policies: &'a Policies,
    view: &View,
) -> Option<&'a Active<FitPolicySpec>> {
    let unmatched = || (!policies.settings.is_exempt(namespace)).then(|| &*UNMATCHED);
    policy_for(namespace, labels, policies, view).or_else(unmatched)
}

/// The reason in the override annotation. Many charts can annotate the pod template alone.
pub(super) fn override_on(pod_set: PodSetRef<'_>) -> Option<&str> {
    let places = [&pod_set.meta().annotations, pod_set.set.template.annotations()];
    let mut reasons = places.into_iter().filter_map(|annotations| annotations.get(OVERRIDE));
    reasons.find(|reason| !reason.trim().is_empty())
}

impl<'a> Case<'a> {
    /// `None` where fit has nothing to say: no policy applies, or no pod is asked for.
    pub fn open(
        pod_set: PodSetRef<'a>,
        change: Change<PodSetRef<'a>>,
        user: &'a str,
        policies: &'a Policies,
        view: &'a View<'a>,
    ) -> Option<Self> {
        let find = if matches!(change, Change::Unchanged) { policy_in_audit } else { policy_for };
        let policy = find(pod_set.namespace(), &pod_set.meta().labels, policies, view)?;
        let custom = pod_set.workload.custom.as_ref();
        let operator_policy = custom
            .and_then(|custom| policies.operator.iter().find(|one| one.name == custom.policy));
        let case = Self { pod_set, change, user, policy, operator_policy, view };
        (case.asks_for_new_pods() && case.makes_pods()).then_some(case)
    }

    fn asks_for_new_pods(self) -> bool {
        match self.change {
            Change::Create | Change::Unchanged => true,
            Change::Update { .. } if self.pod_set.workload.kind.is_pod() => false,
            Change::Update { old, new_template, .. } => {
                // An operator that is paused leaves its pods running.
                let resumes = old.mapped.is_some() && !self.staying_pods().is_empty();
                let starts = Self { pod_set: old, ..self }.is_held_back() && !resumes;
                new_template || self.pod_set.replicas > old.replicas || starts || self.renumbers()
            }
        }
    }

    /// Whether a StatefulSet gets another first ordinal, and so other pods.
    pub fn renumbers(self) -> bool {
        self.pod_set.mapped.is_none()
            && self.stored().is_some_and(|old| old.first_ordinal != self.pod_set.first_ordinal)
    }

    pub fn makes_pods(self) -> bool {
        let pod_set = self.pod_set;
        pod_set.replicas > 0
            && !self.is_held_back()
            && pod_set.progress != Progress::Finished
            && !pod_set.workload.is_derived()
            && pod_set.meta().deletion_timestamp.is_none()
    }

    /// A paused Deployment scales the pods that it has, and makes no first one.
    fn is_held_back(self) -> bool {
        self.pod_set.suspended
            || (self.pod_set.progress == Progress::Paused && self.own_pods().is_empty())
    }

    pub fn is_by_autoscaler(self) -> bool {
        matches!(self.change, Change::Update { .. }) && self.policy.spec.is_autoscaler(self.user)
    }

    pub fn unjudged(self) -> Option<Unjudged> {
        let spec = &self.pod_set.template.spec;
        if self.pod_set.is_queued {
            return Some(Unjudged::Queued);
        }
        if !spec.scheduling_gates.is_empty() {
            return Some(Unjudged::SchedulingGates);
        }
        if !spec.uses_default_scheduler() {
            return Some(Unjudged::OtherScheduler(spec.scheduler_name.clone()));
        }
        if !spec.node_name.is_empty() {
            return Some(Unjudged::NodeName);
        }
        if spec.is_too_large() || self.pod_set.claim_templates.len() > MOST_RULES {
            return Some(Unjudged::TooLarge);
        }
        if let Some(gap) = self.view.gaps_read().into_iter().find(|gap| gap.kind.is_essential()) {
            return Some(Unjudged::Gap(gap));
        }
        // Its replicas may all run, on nodes that would no longer take them.
        if matches!(self.change, Change::Unchanged)
            && let Some(gap) = self.view.index().gap(&kinds::PODS)
        {
            return Some(Unjudged::Gap(gap));
        }
        (self.view.nodes().len() == 0 && !self.starts_from_pools()).then_some(Unjudged::NoNodes)
    }

    /// Whether it is a real cluster that has pools, as one of EKS Auto Mode has before any node.
    fn starts_from_pools(self) -> bool {
        !self.view.index().is_absent && sources::pools(self).iter().any(|pool| pool.is_described)
    }

    /// The pods that the set has, or would adopt. Terminating ones are among them.
    pub fn own_pods(self) -> Vec<Cohort<'a>> {
        let (pods, pod_set) = (self.view.pods(), self.pod_set);
        match pod_set.ownership {
            // A Pending pod that is being explained must not stand in its own way.
            Ownership::Itself => pods.of_pending(pod_set.namespace(), &pod_set.meta().name),
            Ownership::Direct | Ownership::Selected => pods.own(pod_set, true),
            // A new Deployment adopts ReplicaSets, never bare pods.
            Ownership::Through { .. } => pods.own(pod_set, !matches!(self.change, Change::Create)),
        }
    }

    pub fn staying_pods(self) -> Vec<Cohort<'a>> {
        let mut own = self.own_pods();
        own.retain(|cohort| !cohort.shape.terminating);
        own
    }

    /// Whether these pods were made from the template that the request has.
    pub fn is_current(self, pods: Cohort) -> bool {
        let Change::Update { new_template: true, revision, .. } = self.change else { return true };
        let own = || self.view.index().revision_of(pods.shape, pods.namespace)?.fingerprint;
        revision.is_some() && own() == revision
    }

    /// The set as it is stored. `None` on a create.
    pub fn stored(self) -> Option<PodSetRef<'a>> {
        match self.change {
            Change::Create => None,
            Change::Update { old, .. } => Some(old),
            Change::Unchanged => Some(self.pod_set),
        }
    }

    /// How many of its staying pods have a node.
    pub fn running_pods(self) -> i64 {
        self.staying_pods().iter().map(|cohort| cohort.size() - cohort.pending()).sum()
    }

    pub fn has_pending_pods(self) -> bool {
        self.staying_pods().iter().any(|cohort| cohort.pending() > 0)
    }

    /// An account or a class may be next in the same apply, admission may change a pod or exempt it,
    /// and an earlier revision may be used again. So these are warnings.
    ///
    /// An operator's pods have accounts and
    /// security settings of which its policy says nothing.
    pub fn refusals(self) -> Vec<Refusal> {
        if self.pod_set.mapped.is_some() {
            return Vec::new();
        }
        let (template, namespace, index) =
            (&self.pod_set.template, self.pod_set.namespace(), self.view.index());
        // A template that some ReplicaSet or ControllerRevision has already needs no other.
        let is_new =
            matches!(self.change, Change::Create | Change::Update { new_template: true, .. });
        let needs_a_revision =
            || is_new && !self.staying_pods().into_iter().any(|pods| self.is_current(pods));
        let all = [
            Refusal::for_its_account(&template.spec, namespace, index),
            Refusal::by_pod_security(&template.spec, template.annotations(), namespace, index),
            Refusal::for_its_classes(&template.spec, index),
            Refusal::by_object_count(self.pod_set, self.view).filter(|_| needs_a_revision()),
        ];
        all.into_iter().flatten().collect()
    }

    pub fn can_be_overridden(self) -> bool {
        self.policy.spec.allow_override && !matches!(self.change, Change::Unchanged)
    }

    /// The reason in the override annotation, if it has one that counts. In an audit none does.
    pub fn override_reason(self) -> Option<&'a str> {
        override_on(self.pod_set).filter(|_| self.can_be_overridden())
    }

    pub fn finding(self, severity: Severity, code: Code, message: impl Into<Message>) -> Finding {
        let Some(operator_policy) = self.operator_policy else {
            return Finding::new(self.policy, severity, code, message);
        };
        let mode = operator_policy.mode.min(self.policy.mode);
        Finding { mode, ..Finding::new(operator_policy, severity, code, message) }
    }
}
