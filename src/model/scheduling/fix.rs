//! A change to a workload or to the cluster. None is offered until the model has been asked again.

use super::admission::quota::Charge;
use super::bound::what_if::with_copies;
use super::daemons::Daemons;
use super::growth::PoolId;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::Threshold;
use crate::model::cluster::view::View;
use crate::objects::affinity::{Inclusion, PodTerm, Required};
use crate::objects::labels::Labels;
use crate::objects::pod::PodSpec;
use crate::objects::resources::Resource;
use crate::objects::taint::Toleration;
use crate::objects::workload::{IntOrString, Placement, PodSet, PodSetRef, Rollout};

/// A string is a topology key, unless it says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Fix {
    Replicas(i64),
    /// It keeps this many replicas until the new template has rolled out.
    ScaleLater(i64),
    /// This `maxUnavailable`.
    Unavailable(i64),
    /// By the pod's name.
    Delete(String),
    /// For the pod as a whole, without its overhead.
    Request(Resource, i64),
    Tolerate(Toleration),
    /// Another entry in the node selector.
    Select {
        instead_of: String,
        key: String,
        value: String,
    },
    /// Another value for a key of the required node affinity.
    Require {
        key: String,
        instead_of: String,
        value: String,
    },
    DropNodeSelector,
    DropNodeAffinity,
    HonorTaints(String),
    ScheduleAnyway(String),
    PreferAntiAffinity(String),
    PreferAffinity(String),
    /// By the claim's name.
    PortableVolume(String),
    Nodes {
        count: i64,
        like: Box<str>,
    },
    /// By the node's name.
    Uncordon(Box<str>),
    /// Raise this line of a quota to this amount.
    Quota(Charge, i64),
    /// Raise this limit. By how much depends on the sizes that the cloud has.
    PoolLimit {
        pool: PoolId,
        resource: Resource,
    },
    /// Let a NodePool's nodes have this label.
    PoolLabel {
        pool: PoolId,
        key: String,
        value: String,
    },
    /// Of the pod's PodDisruptionBudgets, keep only the one of this name.
    OnlyBudget(String),
    Threshold(Threshold),
    AlwaysAllow,
    /// The budget gets this many more Ready pods.
    MoreReady(i64),
    /// The pod runs to its end first.
    Finish,
    /// This pod, which a StatefulSet waits for, gets Ready.
    Recover(String),
    /// Where no one change is enough.
    All(Vec<Fix>),
}

impl Fix {
    /// The changes that it is made of.
    pub fn parts(&self) -> &[Self] {
        if let Self::All(all) = self { all } else { std::slice::from_ref(self) }
    }

    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        Self::All([self.parts(), other.parts()].concat())
    }

    /// Fixes to the cluster leave the pod set as it is.
    pub fn applied_to(&self, pod_set: &PodSet) -> PodSet {
        let mut fixed = pod_set.clone();
        for part in self.parts() {
            match (part, &mut fixed.rollout) {
                (Self::Replicas(replicas) | Self::ScaleLater(replicas), _) => {
                    fixed.replicas = *replicas
                }
                (Self::Unavailable(_), rollout) if pod_set.placement == Placement::EveryNode => {
                    *rollout = Rollout::one_by_one()
                }
                (Self::Unavailable(pods), Rollout::Surge { max_unavailable, .. }) => {
                    *max_unavailable = IntOrString::Int((*pods).try_into().unwrap_or(i32::MAX));
                }
                _ => part.edit(&mut fixed.template.spec),
            }
        }
        fixed
    }

    /// The cluster that the pod set then meets. Pools are not in a view.
    pub fn in_view<'a>(&self, pod_set: PodSetRef, view: View<'a>) -> View<'a> {
        let (index, namespace) = (view.index(), pod_set.namespace());
        self.parts().iter().fold(view, |view, part| match part {
            Self::Delete(name) => {
                let cohort = index.pods.get(namespace, name).map(|(cohort, _)| cohort);
                view.without_pods(cohort.as_slice(), |pod| *pod.name == **name)
            }
            Self::Nodes { count, like } => {
                let daemons = Daemons::of(index, Some(pod_set.workload));
                match index.nodes.id_of(like).and_then(|id| daemons.new_node_like(id)) {
                    Some((node, _)) => with_copies(view, &node, *count),
                    None => view,
                }
            }
            Self::Quota(Charge { quota: name, key, resource, .. }, hard) => {
                let mut quota = view.objects(&kinds::QUOTAS).get(namespace, name).cloned();
                quota.iter_mut().for_each(|quota| {
                    quota.hard.set(&key.as_str().into(), resource.quantity(*hard))
                });
                view.with_object(&kinds::QUOTAS, name, quota)
            }
            _ => view,
        })
    }

    pub(super) fn edit(&self, spec: &mut PodSpec) {
        let spreads = spec.topology_spread_constraints.iter_mut().flatten();
        let affinity = spec.affinity.iter_mut();
        match self {
            Self::Request(resource, amount) => {
                // Only the total matters, so the first container is given all of it.
                for (position, container) in spec.all_containers_mut().enumerate() {
                    let share = if position == 0 { *amount } else { 0 };
                    container.resources.requests.set(resource, resource.quantity(share));
                }
                if spec.resources.requests.get(resource).is_some() {
                    spec.resources.requests.set(resource, resource.quantity(*amount));
                }
            }
            Self::Tolerate(toleration) => spec.tolerations.push(toleration.clone()),
            Self::Select { instead_of, key, value } => {
                let others = spec.node_selector.filtered(|own| own != instead_of);
                spec.node_selector = others.with(key, value);
            }
            Self::Require { key, instead_of, value } => {
                let selectors = affinity.filter_map(|all| all.node.as_mut()?.required.as_mut());
                let terms = selectors.flat_map(|selector| &mut selector.node_selector_terms);
                let rules = terms
                    .flat_map(|term| &mut term.match_expressions)
                    .filter(|rule| rule.key == *key);
                let written =
                    rules.flat_map(|rule| &mut rule.values).filter(|own| *own == instead_of);
                written.for_each(|own| own.clone_from(value));
            }
            Self::DropNodeSelector => spec.node_selector = Labels::default(),
            Self::DropNodeAffinity => affinity.for_each(|all| all.node = None),
            Self::HonorTaints(key) => {
                let on_key = spreads.filter(|spread| spread.topology_key == *key);
                on_key.for_each(|spread| spread.node_taints_policy = Some(Inclusion::Honor));
            }
            Self::ScheduleAnyway(key) => {
                let on_key = spreads.filter(|spread| spread.topology_key == *key);
                on_key.for_each(|spread| spread.when_unsatisfiable = "ScheduleAnyway".into());
            }
            Self::PreferAntiAffinity(key) => {
                affinity.for_each(|all| drop_terms(&mut all.pod_anti, key))
            }
            Self::PreferAffinity(key) => affinity.for_each(|all| drop_terms(&mut all.pod, key)),
            _ => {}
        }
    }
}

fn drop_terms(affinity: &mut Option<Required<Vec<PodTerm>>>, key: &str) {
    if let Some(Required { required: Some(terms), .. }) = affinity {
        terms.retain(|term| term.topology_key != key);
    }
}
