//! Finds the assumptions that could help a batch which falls short as things are.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::assumption::{Assumption, Source, TemporaryTaint};
use super::case::Case;
use super::change::Change;
use super::forecast::Forecast;
use super::sources;
use super::vendors::VENDORS;
use super::witnesses::Witnesses;
use crate::model::cluster::NodeId;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{Node, PodDefaults};
use crate::model::cluster::view::Missing;
use crate::model::scheduling::Batch;
use crate::model::scheduling::plugins::node_resources_fit::may_be_a_device;
use crate::objects::taint::{Taint, Toleration};

const MEMORY_PRESSURE: &str = "node.kubernetes.io/memory-pressure";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const CLOUD_LABELS: [&str; 7] = [
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
    "node.kubernetes.io/instance-type",
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
    "beta.kubernetes.io/instance-type",
    "topology.k8s.aws/zone-id",
];

/// Each taint that the batch does not tolerate, with its nodes. A pool's taint may have none.
type Obstacles = BTreeMap<Taint, Arc<[NodeId]>>;

/// All that can only raise the count, and have a bearing on this batch. `missing` is what it
/// depends on and the cluster lacks.
pub(super) fn assumptions<'a>(
    case: Case<'a>,
    batch: &Batch,
    missing: &[Missing],
) -> Vec<Assumption<'a>> {
    let mut obstacles = obstacles(batch);
    let spreads = batch.replica.spec.required_spread().next().is_some();
    let defaults = pod_defaults(case);
    let witnesses = Witnesses::of(case);

    let mut all = Vec::new();
    if !missing.is_empty() {
        all.push(Assumption::Arrive(missing.to_vec()));
    }
    all.extend(temporary_taints(case, batch, &obstacles));
    all.extend(cloud_labels(case, batch, &obstacles));
    // One way past each taint is enough, and keeps a message short.
    obstacles.retain(|taint, _| !case.policy.spec.is_temporary(taint));
    all.extend(outgoing_pods(case));
    if spreads && rolls_beside_old_pods(case) {
        all.push(Assumption::OldPodsLinger);
    }
    if defaults.is_none() && (spreads || !obstacles.is_empty()) {
        all.push(Assumption::UnknownNamespace);
    }
    let of_vendors = VENDORS.map(|vendor| (Source::Vendor(vendor.name), vendor.tolerations(batch)));
    let of_others = [
        (Source::Namespace, defaults.unwrap_or_default().tolerations),
        (Source::QualityOfService, for_quality_of_service(batch)),
        (Source::RunningPods, witnesses.added_tolerations()),
    ];
    for (source, mut tolerations) in of_vendors.into_iter().chain(of_others) {
        tolerations.retain(|one| obstacles.keys().any(|taint| one.tolerates(taint)));
        obstacles.retain(|taint, _| !tolerations.iter().any(|one| one.tolerates(taint)));
        if !tolerations.is_empty() {
            all.push(Assumption::Tolerations(source, tolerations));
        }
    }
    all.extend(devices(batch));
    all.extend(witnesses.lowered_resources());
    all.extend(witnesses.lowered_limits(batch));
    all.extend(witnesses.filled_in_amounts(batch));
    all.extend(witnesses.rewritten_fields());
    all
}

/// The same on a cluster that grows as far as it can. `None` if nothing adds nodes to it.
pub(super) fn with_new_nodes<'a>(
    case: Case<'a>,
    now: &Forecast<'a>,
) -> Option<Vec<Assumption<'a>>> {
    let pools = sources::pools(case);
    if pools.is_empty() {
        return None;
    }
    let batch = Batch { pools: pools.into(), ..now.batch.clone() };
    let mut all = assumptions(case, &batch, now.feasibility.missing());
    all.push(Assumption::NodesAreAdded(batch.pools));
    Some(all)
}

/// It takes nodes away, but it can also take an empty domain out of a spread. So it is tried apart.
pub(super) fn node_selector(case: Case) -> Option<Assumption> {
    let selector = pod_defaults(case)?.node_selector;
    (!selector.is_subset_of(&case.pod_set.template.spec.node_selector))
        .then_some(Assumption::NodeSelector(selector))
}

/// `None` if they are not known.
fn pod_defaults(case: Case) -> Option<PodDefaults> {
    let index = case.view.index();
    match index.objects(&kinds::NAMESPACES).get("", case.pod_set.namespace()) {
        Some(namespace) => namespace.pod_defaults.clone(),
        None if index.hidden(&kinds::NAMESPACES.kind).is_some() => None,
        None => Some(PodDefaults::default()),
    }
}

fn obstacles(batch: &Batch) -> Obstacles {
    let nodes = batch.view.nodes();
    let mut obstacles: Obstacles = nodes.memo().get((), || {
        let mut all = BTreeMap::<_, Vec<_>>::new();
        for (id, node) in nodes.tainted_or_vacant() {
            node.iter()
                .flat_map(|node| &node.taints)
                .for_each(|taint| all.entry(taint).or_default().push(id));
        }
        all.into_iter().map(|(taint, ids)| (taint.clone(), ids.into())).collect()
    });
    for taint in batch.pools.iter().flat_map(|pool| &pool.taints) {
        obstacles.entry(taint.clone()).or_default();
    }
    obstacles.retain(|taint, _| !batch.replica.spec.tolerates(taint));
    obstacles
}

fn nodes_at<'n>(ids: &'n [NodeId], batch: &'n Batch) -> impl Iterator<Item = &'n Node> {
    ids.iter().filter_map(|id| batch.view.nodes().get(*id))
}

fn temporary_taints<'a>(
    case: Case,
    batch: &Batch,
    obstacles: &Obstacles,
) -> Option<Assumption<'a>> {
    let temporary = obstacles.iter().filter(|(taint, _)| case.policy.spec.is_temporary(taint));
    let each =
        temporary.filter_map(|(taint, nodes)| TemporaryTaint::on(taint, nodes_at(nodes, batch)));
    let taints: Vec<_> = each.collect();
    (!taints.is_empty()).then_some(Assumption::TaintsLift(taints))
}

/// What becomes of the workload's own pods is the demand's to say.
fn outgoing_pods(case: Case) -> Option<Assumption> {
    let outgoing = case.view.index().outgoing().but_for(case.pod_set);
    (!outgoing.is_empty()).then_some(Assumption::PodsLeave(outgoing))
}

fn rolls_beside_old_pods(case: Case) -> bool {
    matches!(case.change, Change::Update { new_template: true, .. })
        && case.pod_set.rollout.keeps_old_pods()
        && !case.staying_pods().is_empty()
}

fn for_quality_of_service(batch: &Batch) -> Vec<Toleration> {
    if batch.replica.shape.quota_scope.best_effort {
        return Vec::new();
    }
    vec![Toleration::of(MEMORY_PRESSURE, "NoSchedule")]
}

fn devices<'a>(batch: &Batch) -> Option<Assumption<'a>> {
    let requested = batch.replica.shape.requests.iter().map(|(resource, _)| resource);
    let served: Vec<_> = requested
        .filter(|resource| may_be_a_device(resource, batch.view.index()))
        .cloned()
        .collect();
    (!served.is_empty()).then_some(Assumption::Devices(served))
}

/// The keys of the labels that nodes lack because their cloud provider has yet to initialise them.
fn cloud_labels<'a>(case: Case, batch: &Batch, obstacles: &Obstacles) -> Option<Assumption<'a>> {
    let (_, starting) = obstacles
        .iter()
        .find(|(taint, _)| &*taint.key == UNINITIALIZED && case.policy.spec.is_temporary(taint))?;
    let mut keys = CLOUD_LABELS.to_vec();
    keys.retain(|key| {
        nodes_at(starting, batch).any(|node| node.labels.get(key).is_none())
            && batch.replica.spec.depends_on_node_label(key)
    });
    (!keys.is_empty()).then_some(Assumption::NodesGetLabels(keys))
}
