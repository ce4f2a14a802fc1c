//! What a template says about scheduling, as digests. A pod that lacks one of them shows that
//! something rewrites that field on the way from the template to the pod.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use super::pod::Shape;
use super::rescheduling::{Rescheduling, Unmodelled};
use crate::objects::affinity::PodTerm;
use crate::objects::meta::Meta;
use crate::objects::selector::Selector;
use crate::objects::workload::Template;

/// A field that the scheduler reads, apart from tolerations, requests and limits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PodField {
    Labels,
    NodeSelector,
    NodeAffinity,
    PodAffinity,
    PodAntiAffinity,
    TopologySpread,
    HostPorts,
    Volumes,
    PriorityClass,
    Scheduler,
}

impl PodField {
    pub fn name(self) -> &'static str {
        match self {
            Self::Labels => "labels",
            Self::NodeSelector => "nodeSelector",
            Self::NodeAffinity => "nodeAffinity",
            Self::PodAffinity => "podAffinity",
            Self::PodAntiAffinity => "podAntiAffinity",
            Self::TopologySpread => "topologySpreadConstraints",
            Self::HostPorts => "host ports",
            Self::Volumes => "volumes",
            Self::PriorityClass => "priorityClassName",
            Self::Scheduler => "schedulerName",
        }
    }

    /// The index keeps no others of a DaemonSet's pod.
    fn is_known_of_every_pod(self) -> bool {
        matches!(self, Self::Labels | Self::PodAntiAffinity | Self::HostPorts | Self::PriorityClass)
    }
}

/// One digest for each label, term, port and so on. In order.
#[derive(Debug, PartialEq)]
pub struct SchedulingFields(Box<[(PodField, u32)]>);

impl SchedulingFields {
    pub fn of(template: &Template) -> Self {
        let pod = Shape::new(template.labels().clone(), &template.spec);
        Self::of_pod(&pod, &Rescheduling::of(&Meta::default(), &template.spec))
    }

    /// The fields from which the pod has lost something. What was only added takes no room back.
    pub fn rewritten_in(&self, pod: &Shape) -> Vec<PodField> {
        let Some(rules) = pod.rescheduling.as_deref() else { return Vec::new() };
        let mut fields = self.lacking_in(&Self::of_pod(pod, rules));
        fields.retain(|field| !rules.stays_with_node || field.is_known_of_every_pod());
        fields
    }

    /// The fields in which it has something that the `other` has not.
    pub fn lacking_in(&self, other: &Self) -> Vec<PodField> {
        let lost = self.0.iter().filter(|digest| other.0.binary_search(digest).is_err());
        let mut fields: Vec<_> = lost.map(|(field, _)| *field).collect();
        fields.dedup();
        fields
    }

    pub fn of_pod(pod: &Shape, rules: &Rescheduling) -> Self {
        let node_terms = rules.node_affinity.iter().flat_map(|all| &all.node_selector_terms);
        let requirements = node_terms.clone().flat_map(|term| &term.match_expressions);
        let spread = rules.spread.iter().map(|constraint| {
            (&constraint.topology_key, constraint.max_skew, labels_of(&constraint.label_selector))
        });
        let claims = rules.claims.iter().filter(|claim| !claim.is_kept_by_one_pod());
        let is_other_scheduler = matches!(rules.unmodelled, Some(Unmodelled::OtherScheduler(_)));

        let mut all = Vec::new();
        all.extend(digests(PodField::Labels, pod.labels.iter()));
        all.extend(digests(PodField::NodeSelector, rules.node_selector.iter()));
        all.extend(digests(PodField::NodeAffinity, requirements));
        // Any one term is enough, so another term opens more nodes.
        all.extend(digests(PodField::NodeAffinity, node_terms.enumerate().last().map(|(n, _)| n)));
        all.extend(digests(PodField::PodAffinity, rules.affinity.iter().map(outline)));
        all.extend(digests(PodField::PodAntiAffinity, pod.anti_affinity.iter().map(outline)));
        all.extend(digests(PodField::TopologySpread, spread));
        all.extend(digests(PodField::HostPorts, &pod.host_ports));
        all.extend(digests(PodField::Volumes, claims));
        all.extend(digests(PodField::PriorityClass, [&pod.quota_scope.priority_class]));
        all.extend(digests(PodField::Scheduler, [is_other_scheduler]));
        all.sort_unstable();
        Self(all.into())
    }
}

fn digests(
    field: PodField,
    values: impl IntoIterator<Item = impl Hash>,
) -> impl Iterator<Item = (PodField, u32)> {
    values
        .into_iter()
        .map(move |value| (field, (FixedState::default().hash_one(value) >> 32) as u32))
}

fn outline(term: &PodTerm) -> impl Hash {
    (&term.topology_key, labels_of(&term.label_selector))
}

/// Its expressions are left out, since the API server adds to them for `matchLabelKeys`.
fn labels_of<'a>(selector: impl Into<Option<&'a Selector>>) -> impl Hash {
    selector.into().map(|selector| selector.match_labels.clone())
}
