//! Something that may happen, or be so, and that would help a batch to fit.
//!
//! Each one but the namespace's node selector and sidecars can only raise the count. So one forecast
//! under all of them bounds every mixture of those that come true and those that do not.

use std::rc::Rc;

use super::sidecars::Sidecars;
use crate::model::cluster::OutgoingPods;
use crate::model::cluster::projections::{Node, PodClaim, PodField, Shape};
use crate::model::cluster::view::Missing;
use crate::model::scheduling::growth::Pool;
use crate::model::scheduling::{Batch, Replica};
use crate::objects::labels::Labels;
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;
use crate::objects::taint::{Taint, Toleration};

/// Admission refuses a pod whose selector contradicts its namespace's. This is not a valid label
/// value, so no node has it.
const CONFLICT: &str = "(conflict)";

#[derive(Clone)]
pub(super) enum Assumption<'a> {
    /// These objects come, as the next in the same apply would.
    Arrive(Vec<Missing>),
    TaintsLift(Vec<TemporaryTaint>),
    /// Nodes that are starting get these labels, with whatever values the pods need.
    NodesGetLabels(Vec<&'static str>),
    PodsLeave(OutgoingPods),
    /// The pods that a rolling update replaces still count towards its spread constraints.
    OldPodsLinger,
    /// Admission gives the pods these tolerations.
    Tolerations(Source, Vec<Toleration>),
    /// Admission gives the pods their namespace's node selector.
    NodeSelector(Labels),
    /// What the namespace adds is not known, so it may be anything.
    UnknownNamespace,
    /// A DeviceClass serves these resources.
    Devices(Vec<Resource>),
    /// The pods are given no more than those that run.
    Resources(Vec<Observed>),
    /// Admission gives the pods the requests and limits of these that a quota or LimitRange needs.
    AmountsAreFilledIn(Vec<Resource>),
    /// Admission lowers the pods' limits to these.
    LimitsAreLowered(Vec<(Resource, i64)>),
    /// Admission rewrites this field, as it did for this pod.
    Rewritten(PodField, &'a Shape),
    /// The pods are given these. It lowers the count, so it is no part of the best case.
    Sidecars(Sidecars),
    /// These pools add whichever nodes they can.
    NodesAreAdded(Rc<[Pool]>),
}

#[derive(Clone)]
pub(super) struct TemporaryTaint {
    pub taint: Taint,
    /// How many nodes have it, and the first of them by name.
    pub nodes: usize,
    pub first_node: Box<str>,
}

impl TemporaryTaint {
    /// `None` if there are no such nodes.
    pub fn on<'n>(taint: &Taint, nodes: impl Iterator<Item = &'n Node>) -> Option<Self> {
        let names: Vec<_> = nodes.map(|node| &node.name).collect();
        Some(Self {
            taint: taint.clone(),
            nodes: names.len(),
            first_node: (*names.iter().min()?).clone(),
        })
    }
}

/// Why the pods may get a toleration that their template lacks.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Namespace,
    /// The PodTolerationRestriction plugin, for a pod with requests.
    QualityOfService,
    /// A platform, by its name.
    Vendor(&'static str),
    RunningPods,
}

/// The lowest request and limit for one resource among a workload's pods.
#[derive(Clone)]
pub(super) struct Observed {
    pub resource: Resource,
    pub request: i64,
    pub limit: i64,
}

impl<'a> Assumption<'a> {
    /// Whether it is that something other than the template sets this request.
    pub fn overrides(&self, resource: &Resource) -> bool {
        matches!(self, Self::Resources(all) if all.iter().any(|one| one.resource == *resource))
    }

    /// The batch if it holds.
    fn applied_to(&self, mut batch: Batch<'a>) -> Batch<'a> {
        let replica = &mut batch.replica;
        match self {
            Self::Arrive(missing) => return batch.after_arrival_of(missing),
            // A taint that may or may not be there is no different from one that may be tolerated.
            Self::TaintsLift(taints) => {
                let each = taints.iter().map(|one| Toleration::exactly(&one.taint));
                replica.possible_tolerations.extend(each);
            }
            Self::NodesGetLabels(keys) => {
                keys.iter().for_each(|key| replica.spec.ignore_node_label(key));
                // The nodes that this lets in must not become empty domains of another spread.
                replica.may_select_any_nodes = true;
            }
            Self::PodsLeave(outgoing) => batch.view = batch.view.without_outgoing(outgoing.clone()),
            Self::NodesAreAdded(pools) => batch.pools = pools.clone(),
            Self::OldPodsLinger => batch.old_pods_linger = true,
            Self::Tolerations(_, added) => replica.possible_tolerations.extend_from_slice(added),
            Self::NodeSelector(selector) => {
                let own = &mut replica.spec.node_selector;
                for (key, value) in selector.iter() {
                    let agrees = own.get(key).is_none_or(|written| written == value);
                    *own = own.with(key, if agrees { value } else { CONFLICT });
                }
            }
            Self::UnknownNamespace => replica.allow_any_placement(),
            Self::Devices(resources) => batch.ignored_resources.extend_from_slice(resources),
            Self::Sidecars(Sidecars { requests, limits, .. }) => {
                replica.shape.requests.add(requests);
                replica.shape.limits.add(limits);
                // Like a runtime's overhead, they are no part of a request that a fix names.
                for (resource, amount) in requests.iter() {
                    let overhead = replica.spec.overhead.get(resource).unwrap_or_default();
                    replica.spec.overhead.set(resource, overhead + resource.quantity(amount));
                }
            }
            Self::Resources(all) => {
                let shape = &mut replica.shape;
                for Observed { resource, request, limit } in all {
                    shape.requests.set(resource, shape.requests.get(resource).min(*request));
                    shape.limits.set(resource, shape.limits.get(resource).min(*limit));
                }
                // A LimitRange sees the pod only after whatever resizes it.
                replica
                    .violation
                    .take_if(|broken| all.iter().any(|one| one.resource == broken.resource));
            }
            Self::AmountsAreFilledIn(resources) => fill_in(replica, resources),
            Self::LimitsAreLowered(all) => {
                for (resource, limit) in all {
                    let limits = &mut replica.shape.limits;
                    limits.set(resource, limits.get(resource).min(*limit));
                    replica.violation.take_if(|broken| broken.resource == *resource);
                }
            }
            Self::Rewritten(field, pod) => rewrite(replica, *field, pod),
        }
        batch
    }
}

/// How much is added is not known, so it is taken to be nothing.
fn fill_in(replica: &mut Replica, resources: &[Resource]) {
    for container in replica.spec.all_containers_mut() {
        for amounts in [&mut container.resources.requests, &mut container.resources.limits] {
            for resource in resources {
                amounts.set(resource, amounts.get(resource).unwrap_or(Quantity::from_units(0)));
            }
        }
    }
    replica.shape.quota_scope.best_effort = false;
    replica.violation.take_if(|broken| resources.contains(&broken.resource));
}

/// What a rule becomes is not known, so it is taken to go.
fn rewrite(replica: &mut Replica, field: PodField, pod: &Shape) {
    let Replica { spec, shape, .. } = replica;
    let affinity = spec.affinity.get_or_insert_default();
    match field {
        PodField::Labels => {
            shape.labels = shape.labels.filtered(|key| pod.labels.get(key).is_some())
        }
        PodField::NodeSelector => spec.node_selector = Labels::default(),
        PodField::NodeAffinity => affinity.node = None,
        PodField::PodAffinity => affinity.pod = None,
        PodField::PodAntiAffinity => (affinity.pod_anti, shape.anti_affinity) = (None, [].into()),
        PodField::TopologySpread => spec.topology_spread_constraints = None,
        PodField::HostPorts => shape.host_ports = [].into(),
        PodField::Volumes => replica.claims.retain(PodClaim::is_kept_by_one_pod),
        PodField::PriorityClass => {
            shape.quota_scope.priority_class.clone_from(&pod.quota_scope.priority_class);
            if pod.rescheduling.as_ref().is_none_or(|rules| !rules.never_preempts) {
                replica.preempts_below = replica.preempts_below.max(pod.priority);
            }
        }
        // The model says nothing of another scheduler, which is an excuse instead.
        PodField::Scheduler => {}
    }
    // The nodes that this lets in must not become empty domains of a spread.
    replica.may_select_any_nodes |=
        matches!(field, PodField::NodeSelector | PodField::NodeAffinity);
}

pub(super) fn assuming<'a>(assumed: &[Assumption<'a>], batch: Batch<'a>) -> Batch<'a> {
    assumed.iter().fold(batch, |batch, assumption| assumption.applied_to(batch))
}
