//! Every source of new nodes that a case can count on, each as a pool.
//!
//! A source that is known to be there and is not described becomes a pool that may add any node. So
//! a denial needs every source to be described, or a replica that contradicts itself.

use super::case::Case;
use super::vendors;
use crate::engine::policy::{FitPolicySpec, Growth, NodeGroup};
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{GroupStatus, Node, NodePool};
use crate::model::cluster::view::{Autoscalers, Report, View};
use crate::model::scheduling::growth::{
    KARPENTER, Limit, NODE_POOL, Pool, PoolKind, PoolState, short_name,
};
use crate::objects::text::any_fits;

const CLUSTER_AUTOSCALER: &str = "Cluster Autoscaler";
const UNNAMED: &str = "an autoscaler";

pub(super) fn pools(case: Case) -> Vec<Pool> {
    pools_and(&case.policy.spec, case.view, |node_pools| expected_pool(case, node_pools))
}

/// Those that exist, for pods that run. A kind that is hidden may hold any pool.
pub fn pools_under(policy: &FitPolicySpec, view: &View) -> Vec<Pool> {
    let mut kinds = [&kinds::NODE_POOLS.kind, &kinds::AUTOSCALER_STATUS.kind].into_iter();
    let is_hidden = kinds.any(|kind| view.index().hidden(kind).is_some());
    pools_and(policy, view, |_| is_hidden.then(|| Pool::of_any(UNNAMED)))
}

/// `one_more` is given the NodePools that exist.
fn pools_and(
    policy: &FitPolicySpec,
    view: &View,
    one_more: impl FnOnce(&[(&str, &NodePool)]) -> Option<Pool>,
) -> Vec<Pool> {
    match policy.growth {
        Growth::Fixed => return Vec::new(),
        Growth::Elastic if policy.node_groups.is_empty() => return vec![Pool::of_any(UNNAMED)],
        Growth::Elastic | Growth::Auto => {}
    }
    let Autoscalers { node_pools, cluster_autoscaler, provisioner } =
        view.autoscalers(&policy.autoscaler_namespaces);
    let mut pools = groups(&policy.node_groups, &cluster_autoscaler, view);
    pools.extend(node_pools.iter().map(|(name, pool)| Pool::of_node_pool(name, pool, nodes(view))));
    pools.extend(one_more(&node_pools));
    pools.extend(provisioner.map(Pool::of_any));
    for pool in &mut pools {
        pool.taints.retain(|taint| !policy.is_temporary(taint));
    }
    pools
}

/// Whether anything adds nodes, whatever they are like.
pub(super) fn can_grow(case: Case) -> bool {
    pools(case).iter().any(Pool::is_launching)
}

fn nodes<'v>(view: &'v View) -> impl Iterator<Item = &'v Node> {
    view.nodes().iter().map(|(_, node)| node)
}

/// A pool that the pod asks for, and that may be the next object to be applied.
fn expected_pool(case: Case, node_pools: &[(&str, &NodePool)]) -> Option<Pool> {
    let pod = &case.pod_set.template.spec;
    let mut named =
        pod.wanted_node_labels().filter(|(key, name)| *key == NODE_POOL && !name.is_empty());
    let missing = named.find(|(_, name)| node_pools.iter().all(|(own, _)| own != name));
    let missing = missing.map(|(_, name)| Pool::open(PoolKind::NodePool, name, KARPENTER));
    let mut pool = if node_pools.is_empty() {
        let autoscaler = vendors::autoscaler_selected_by(pod)?;
        let has_nodes = nodes(case.view).any(|node| pod.selects_node(&node.name, &node.labels));
        (!has_nodes).then(|| missing.unwrap_or_else(|| Pool::of_any(autoscaler)))?
    } else {
        // Helm applies a chart's NodePools after its workloads. `check` sees the whole chart.
        let is_in_webhook = !case.user.is_empty();
        missing.filter(|_| is_in_webhook)?
    };
    pool.state = PoolState::Expected;
    Some(pool)
}

/// Those that the policy declares, and then those that only the report knows of.
fn groups(declared: &[NodeGroup], report: &Report, view: &View) -> Vec<Pool> {
    let (autoscaler, reported) = match report {
        Report::None => (UNNAMED, [].as_slice()),
        Report::Unreadable => (CLUSTER_AUTOSCALER, [].as_slice()),
        Report::Groups(all) => (CLUSTER_AUTOSCALER, all.as_slice()),
    };
    let mut pools = Vec::new();
    for group in declared {
        let own = reported.iter().copied().filter(|status| is_declared_by(group, status));
        pools.push(declared_group(view, group, autoscaler, &own.collect::<Vec<_>>()));
    }
    for status in reported {
        if !declared.iter().any(|group| is_declared_by(group, status)) {
            let mut pool = Pool::open(PoolKind::NodeGroup, &status.name, autoscaler);
            apply_report(&mut pool, &[status]);
            pools.push(pool);
        }
    }
    if matches!(report, Report::Unreadable) {
        pools.push(Pool::of_any(autoscaler));
    }
    pools
}

fn is_declared_by(group: &NodeGroup, status: &GroupStatus) -> bool {
    [&status.name, short_name(&status.name)].iter().any(|name| any_fits(&[&group.name], name))
}

/// One declared group can stand for several reported ones, such as one for each zone.
fn declared_group(
    view: &View,
    group: &NodeGroup,
    autoscaler: &'static str,
    reported: &[&GroupStatus],
) -> Pool {
    let NodeGroup { name, labels, max_nodes, .. } = group;
    let mut pool = Pool::of_group(name, autoscaler, labels, group.taints(), group.allocatable());
    if !reported.is_empty() {
        apply_report(&mut pool, reported);
    }
    if let Some(most) = max_nodes {
        let size = match pool.limits.first() {
            Some(as_reported) => as_reported.used,
            // Without labels, its nodes cannot be told from others.
            None if labels.is_empty() => 0,
            None => pool.count_members(nodes(view)),
        };
        pool.limits.push(Limit::of_nodes((*most).into(), size));
    }
    pool
}

fn apply_report(pool: &mut Pool, reported: &[&GroupStatus]) {
    let sum = |field: fn(&GroupStatus) -> i64| {
        reported.iter().map(|status| field(status)).fold(0, i64::saturating_add)
    };
    let limit = Limit::of_nodes(sum(|one| one.max), sum(|one| one.target.min(one.max)));
    pool.limits.push(Limit { is_declared: false, ..limit });

    let below_maximum = reported.iter().filter(|status| status.target < status.max);
    let codes: Option<Vec<_>> = below_maximum.map(|status| status.backoff.as_ref()).collect();
    if let Some(code) = codes.unwrap_or_default().first() {
        pool.state = PoolState::BackingOff((*code).clone());
    }
}
