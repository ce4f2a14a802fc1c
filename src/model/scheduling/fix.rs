//! A change to a workload or to the cluster. None is offered until the model has been asked again.

use super::admission::quota::Charge;
use super::growth::PoolId;
use crate::model::cluster::projections::Threshold;
use crate::objects::affinity::{Inclusion, PodTerm, Required};
use crate::objects::labels::Labels;
use crate::objects::pod::PodSpec;
use crate::objects::resources::Resource;
use crate::objects::taint::Toleration;
use crate::objects::workload::{IntOrString, PodSet, Rollout};

/// A string is a topology key, unless it says otherwise.
#[derive(Debug, Clone, PartialEq)]
pub enum Fix {
    Replicas(i64),
    /// `maxUnavailable: 1`.
    AllowUnavailable,
    /// For the pod as a whole, without its overhead.
    Request(Resource, i64),
    Tolerate(Toleration),
    /// Another entry in the node selector.
    Select {
        instead_of: String,
        key: String,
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
    /// Fixes to the cluster leave the pod set as it is.
    pub fn applied_to(&self, pod_set: &PodSet) -> PodSet {
        let mut fixed = pod_set.clone();
        match (self, &mut fixed.rollout) {
            (Self::Replicas(replicas), _) => fixed.replicas = *replicas,
            (Self::AllowUnavailable, Rollout::Surge { max_unavailable, .. }) => {
                *max_unavailable = IntOrString::Int(1);
            }
            _ => self.edit(&mut fixed.template.spec),
        }
        fixed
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
    if let Some(Required { required: Some(terms) }) = affinity {
        terms.retain(|term| term.topology_key != key);
    }
}
