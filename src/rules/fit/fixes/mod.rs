//! Changes that would make a denied workload pass. None is offered until the model has agreed.

mod pools;

use std::collections::BTreeSet;

use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::forecast::Forecast;
use super::problem::{Cause, Problem, Stage};
use super::verdict::Verdict;
use crate::cluster::kinds;
use crate::objects::labels::Labels;
use crate::objects::resources::Resource;
use crate::objects::taint::Toleration;
use crate::objects::workload::{IntOrString, Placement, PodSet, PodSetRef, Rollout};
use crate::scheduling::growth::PoolId;
use crate::scheduling::quota::{self, Charge};
use crate::scheduling::{Rejection, what_if};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Fix {
    Replicas(i64),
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
    /// `maxUnavailable: 1`.
    AllowUnavailable,
    Nodes {
        count: i64,
        like: Box<str>,
    },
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
}

pub(super) fn find<'a>(case: Case<'a>, problem: &Problem<'a>) -> Vec<Fix> {
    let forecast = &problem.forecast;
    let mut fixes = Vec::new();
    fixes.extend(match problem.stage {
        Stage::EndState => fewer_replicas(case, forecast),
        Stage::Surge => if_passing(case, forecast, Fix::AllowUnavailable),
    });
    match &problem.cause {
        Cause::Quota(charge) if charge.unset_in.is_none() => {
            fixes.extend(request_within_quota(case, forecast, charge));
            fixes.extend(larger_quota(forecast, charge));
        }
        Cause::Nodes => {
            fixes.extend(smaller_requests(case, forecast));
            fixes.extend(toleration(case, forecast));
            fixes.extend(no_node_selector(case, forecast));
            for fix in forecast.new_nodes.iter().flat_map(|new| pools::find(case, forecast, new)) {
                merge(&mut fixes, fix);
            }
            fixes.extend(more_nodes(forecast));
        }
        _ => {}
    }
    let is_overridden = |resource| forecast.assumed.iter().any(|one| one.overrides(resource));
    let useful = fixes
        .iter()
        .filter(|fix| !matches!(fix, Fix::Request(resource, _) if is_overridden(resource)));
    useful.cloned().collect()
}

/// Of two requests for one resource, only the larger is worth saying.
fn merge(fixes: &mut Vec<Fix>, new: Fix) {
    for old in fixes.iter_mut() {
        match (old, &new) {
            (Fix::Request(resource, amount), Fix::Request(same, other)) if resource == same => {
                *amount = (*amount).max(*other);
                return;
            }
            (old, new) if old == new => return,
            _ => {}
        }
    }
    fixes.push(new);
}

fn fewer_replicas(case: Case, forecast: &Forecast) -> Option<Fix> {
    if case.pod_set.placement != Placement::Replicas {
        return None;
    }
    let most = what_if::largest_passing(forecast.fit.placeable, |replicas| {
        nodes_alone_decide(case, forecast) || passes(case, forecast, &Fix::Replicas(replicas))
    });
    most.filter(|most| can_ask_for(case, *most)).map(Fix::Replicas)
}

/// Whether a custom resource has a field for that, and its operator would follow.
fn can_ask_for(case: Case, replicas: i64) -> bool {
    let Some(mapped) = &case.pod_set.mapped else { return true };
    let before = match case.change {
        Change::Create => 0,
        Change::Update { old, .. } => old.replicas,
        Change::Unchanged => case.pod_set.replicas,
    };
    (mapped.can_shrink || replicas >= before)
        && mapped.settings_for(replicas, case.pod_set.replicas).next().is_some()
}

fn request_within_quota(case: Case, forecast: &Forecast, charge: &Charge) -> Option<Fix> {
    let resource = &charge.resource;
    let share =
        resource.round_down(charge.hard.saturating_sub(charge.used) / forecast.batch.size.max(1));
    if share <= 0 || *resource == Resource::Pods {
        return None;
    }
    if_passing(case, forecast, Fix::Request(resource.clone(), share - overhead(forecast, resource)))
}

/// Only if this one line is all that stands in the way.
fn larger_quota(forecast: &Forecast, charge: &Charge) -> Option<Fix> {
    let size = forecast.batch.size;
    let exceeded = quota::charges(&forecast.batch).iter().filter(|line| line.room() < size).count();
    if exceeded != 1 || forecast.count.placeable < size {
        return None;
    }
    Some(Fix::Quota(charge.clone(), charge.used.saturating_add(charge.cost(size))))
}

fn smaller_requests<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Vec<Fix> {
    // A new request is a new template, under which no running pod is kept.
    let replacing =
        (forecast.kept > 0).then(|| Forecast::of(Demand::replacing_all(case), &forecast.assumed));
    let Forecast { batch, feasibility, .. } = replacing.as_ref().unwrap_or(forecast);
    let is_proven = nodes_alone_decide(case, forecast) && !case.pod_set.placement.can_wait();

    let mut fixes = Vec::new();
    for fit in feasibility.resources().iter().filter(|fit| fit.resource != Resource::Pods) {
        let Some(largest) = what_if::largest_request(feasibility, fit, batch.size) else {
            continue;
        };
        let amount = fit.resource.round_down(largest - overhead(forecast, &fit.resource));
        let fix = Fix::Request(fit.resource.clone(), amount);
        if amount > 0 && (is_proven || passes(case, forecast, &fix)) {
            fixes.push(fix);
        }
    }
    fixes
}

/// Temporary taints and Kubernetes' own are left out: tolerating them is rarely what anyone wants.
fn toleration(case: Case, forecast: &Forecast) -> Option<Fix> {
    let nodes = forecast.batch.view.nodes();
    let rejections = forecast.feasibility.rejections().iter().enumerate();
    let untolerated = rejections.filter_map(|(id, rejection)| match rejection {
        Some(Rejection::Taint(position)) => nodes.get(id)?.taints.get(usize::from(*position)),
        _ => None,
    });
    let is_temporary = |taint| case.policy.spec.is_temporary(taint);
    let first = untolerated
        .collect::<BTreeSet<_>>()
        .into_iter()
        .find(|taint| !is_temporary(*taint) && !taint.key.contains("kubernetes.io/"))?;
    let all = nodes.iter().flat_map(|(_, node)| node.taints.iter());
    let namesakes: BTreeSet<_> = all.filter(|one| one.key == first.key).collect();
    let toleration = if namesakes.into_iter().any(is_temporary) {
        Toleration::exactly(first)
    } else {
        Toleration::of(&first.key, &first.effect)
    };
    if_passing(case, forecast, Fix::Tolerate(toleration))
}

fn no_node_selector(case: Case, forecast: &Forecast) -> Option<Fix> {
    if !forecast.feasibility.rejections().contains(&Some(Rejection::NodeSelector)) {
        return None;
    }
    if_passing(case, forecast, Fix::DropNodeSelector)
}

fn more_nodes(Forecast { batch, feasibility, count, .. }: &Forecast) -> Option<Fix> {
    // Each new node would need a pod of its own.
    if batch.pod_set.placement == Placement::EveryNode {
        return None;
    }
    let (count, like) = what_if::nodes_needed(batch, feasibility, count.placeable)?;
    Some(Fix::Nodes { count, like: like.name })
}

/// Whether nothing but the count decides, so that counting again is all the proof that a fix needs.
fn nodes_alone_decide(case: Case, forecast: &Forecast) -> bool {
    let namespace = case.pod_set.namespace();
    matches!(case.change, Change::Create)
        && forecast.batch.view.outgoing().is_empty()
        && case.pod_set.claim_templates.is_empty()
        && case.view.objects(&kinds::LIMIT_RANGES).within(namespace).next().is_none()
        && case.view.objects(&kinds::QUOTAS).within(namespace).next().is_none()
}

fn overhead(forecast: &Forecast, resource: &Resource) -> i64 {
    let overhead = forecast.batch.replica.spec.overhead.get(resource);
    overhead.map_or(0, |overhead| resource.round(overhead))
}

fn if_passing(case: Case, forecast: &Forecast, fix: Fix) -> Option<Fix> {
    passes(case, forecast, &fix).then_some(fix)
}

/// Judges the fixed pod set from the start. It may need new nodes only if the `forecast` had them.
fn passes(case: Case, forecast: &Forecast, fix: &Fix) -> bool {
    let edits_template = !matches!(fix, Fix::Replicas(_));
    let change = match case.change {
        Change::Update { old, new_template } => {
            Change::Update { old, new_template: new_template || edits_template }
        }
        Change::Unchanged if edits_template => {
            Change::Update { old: case.pod_set, new_template: true }
        }
        other => other,
    };
    let fixed = fix.applied_to(&case.pod_set);
    let pod_set = PodSetRef { set: &fixed, ..case.pod_set };
    let fitting = Verdict::of(Case { pod_set, change, ..case }).fitting;
    fitting.is_some_and(|fixed| fixed.new_nodes.is_none() || forecast.new_nodes.is_some())
}

impl Fix {
    /// Fixes to the cluster leave the pod set as it is.
    pub(super) fn applied_to(&self, pod_set: &PodSet) -> PodSet {
        let mut fixed = pod_set.clone();
        let spec = &mut fixed.template.spec;
        match self {
            Self::Replicas(replicas) => fixed.replicas = *replicas,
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
            Self::DropNodeAffinity => spec.affinity.iter_mut().for_each(|all| all.node = None),
            Self::DropNodeSelector => spec.node_selector = Labels::default(),
            Self::AllowUnavailable => {
                if let Rollout::Surge { max_unavailable, .. } = &mut fixed.rollout {
                    *max_unavailable = IntOrString::Int(1);
                }
            }
            Self::Nodes { .. }
            | Self::Quota(..)
            | Self::PoolLimit { .. }
            | Self::PoolLabel { .. } => {}
        }
        fixed
    }
}
