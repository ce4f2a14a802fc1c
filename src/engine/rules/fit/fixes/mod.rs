//! Changes that would make a denied workload pass. None is offered until the model has agreed.

mod pools;

use std::collections::BTreeSet;

use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::forecast::{Fit, Forecast};
use super::margins;
use super::problem::{Cause, Problem, Stage};
use super::sidecars::{self, Sidecars};
use super::verdict::{Verdict, starts_with_a_surge};
use crate::model::cluster::kinds;
use crate::model::scheduling::admission::quota::{self, Charge};
use crate::model::scheduling::bound::what_if;
use crate::model::scheduling::plugins::node_affinity::NODE_SELECTOR;
use crate::model::scheduling::{Fix, Miss};
use crate::objects::resources::Resource;
use crate::objects::taint::Toleration;
use crate::objects::workload::{Placement, PodSetRef};

#[derive(Default)]
pub(super) struct Advice {
    pub fixes: Vec<Fix>,
    /// The sidecars that the fixes leave room for, and what fits with those.
    pub allows_for: Option<(Sidecars, Fit)>,
}

pub(super) fn find<'a>(case: Case<'a>, problem: &Problem<'a>) -> Advice {
    let is_known = problem.forecast.sidecars().is_some();
    let estimate = if is_known { None } else { sidecars::problem(case, &problem.forecast) };
    let problem = estimate.as_ref().filter(|one| one.stage == problem.stage).unwrap_or(problem);
    let sidecars = problem.forecast.sidecars().cloned();
    Advice {
        fixes: search(case, problem),
        allows_for: sidecars.map(|sidecars| (sidecars, problem.forecast.fit)),
    }
}

fn search<'a>(case: Case<'a>, problem: &Problem<'a>) -> Vec<Fix> {
    let forecast = &problem.forecast;
    let mut fixes = Vec::new();
    fixes.extend(match problem.stage {
        Stage::EndState => fewer_replicas(case, forecast),
        Stage::Surge => if_passing(case, forecast, Fix::AllowUnavailable),
    });
    match &problem.cause {
        Cause::Quota(charge) if charge.unset_in.is_none() => {
            fixes.extend(request_within_quota(case, forecast, charge));
            fixes.extend(larger_quota(case, problem, charge));
        }
        Cause::Nodes => {
            fixes.extend(smaller_requests(case, forecast));
            fixes.extend(toleration(case, forecast));
            fixes.extend(no_node_selector(case, forecast));
            for fix in forecast.new_nodes.iter().flat_map(|new| pools::find(case, forecast, new)) {
                merge(&mut fixes, fix);
            }
            fixes.extend(more_nodes(case, problem));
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
    most.filter(|most| !drops_a_member(case, *most) && can_ask_for(case, *most)).map(Fix::Replicas)
}

/// Taking members from a running stateful set can cost it its quorum or its data.
fn drops_a_member(case: Case, replicas: i64) -> bool {
    let pod_set = case.pod_set;
    if pod_set.first_ordinal.is_none() && pod_set.claim_templates.is_empty() {
        return false;
    }
    let running = case.running_pods();
    running > 0 && replicas < case.stored().map_or(running, |stored| stored.replicas)
}

/// Whether a custom resource has a field for that, and its operator would follow.
fn can_ask_for(case: Case, replicas: i64) -> bool {
    let Some(mapped) = &case.pod_set.mapped else { return true };
    let before = case.stored().map_or(0, |stored| stored.replicas);
    (mapped.can_shrink || replicas >= before)
        && mapped.settings_for(replicas, case.pod_set.replicas).next().is_some()
}

fn request_within_quota(case: Case, forecast: &Forecast, charge: &Charge) -> Option<Fix> {
    let resource = &charge.resource;
    let share = charge.hard.saturating_sub(charge.used) / forecast.batch.at_once().max(1);
    let amount = resource.round_down(share - overhead(forecast, resource));
    if amount <= 0 || *resource == Resource::Pods {
        return None;
    }
    if_passing(case, forecast, Fix::Request(resource.clone(), amount))
}

/// A fix to the cluster must also let a rollout take its first step.
fn first_step<'a>(case: Case<'a>, problem: &Problem<'a>) -> Option<Forecast<'a>> {
    (problem.stage == Stage::EndState && starts_with_a_surge(case))
        .then(|| Forecast::of(Demand::surge(case), &problem.forecast.assumed))
}

/// Only if this one line is all that stands in the way.
fn larger_quota<'a>(case: Case<'a>, problem: &Problem<'a>, charge: &Charge) -> Option<Fix> {
    let mut needed = 0;
    for Forecast { batch, count, .. } in first_step(case, problem).iter().chain([&problem.forecast])
    {
        for line in quota::charges(batch.borrowed()) {
            if (&line.quota, &line.key) == (&charge.quota, &charge.key) {
                needed = line.used.saturating_add(line.cost(batch.at_once())).max(needed);
            } else if line.room() < batch.at_once() {
                return None;
            }
        }
        if count.placeable < batch.size {
            return None;
        }
    }
    Some(Fix::Quota(charge.clone(), needed))
}

fn smaller_requests<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Vec<Fix> {
    // A new request is a new template, under which no running pod is kept.
    let replacing =
        (forecast.kept > 0).then(|| Forecast::of(Demand::replacing_all(case), &forecast.assumed));
    let Forecast { batch, feasibility, count, .. } = replacing.as_ref().unwrap_or(forecast);
    // Then any new template would do, whatever it requests.
    if count.placeable >= batch.size {
        return Vec::new();
    }
    let is_proven = nodes_alone_decide(case, forecast) && !case.pod_set.placement.can_wait();

    let mut fixes = Vec::new();
    for fit in feasibility.resources().iter().filter(|fit| fit.resource != Resource::Pods) {
        let Some(largest) = what_if::largest_request(feasibility, fit, batch.size) else {
            continue;
        };
        let mut each = [Some(largest), largest_beside_kept(forecast, &fit.resource)].into_iter();
        fixes.extend(each.find_map(|largest| {
            let amount = fit.resource.round_down(largest? - overhead(forecast, &fit.resource));
            let fix = Fix::Request(fit.resource.clone(), amount);
            (amount > 0 && (is_proven || passes(case, forecast, &fix))).then_some(fix)
        }));
    }
    fixes
}

/// A StatefulSet's new replicas have to fit while its old pods still run.
fn largest_beside_kept(forecast: &Forecast, resource: &Resource) -> Option<i64> {
    let Forecast { batch, feasibility, kept, .. } = forecast;
    if *kept == 0 || batch.pod_set.first_ordinal.is_none() {
        return None;
    }
    let fit = feasibility.resources().iter().find(|fit| fit.resource == *resource)?;
    what_if::largest_request(feasibility, fit, batch.size)
}

/// Temporary taints and Kubernetes' own are left out: tolerating them is rarely what anyone wants.
fn toleration(case: Case, forecast: &Forecast) -> Option<Fix> {
    let nodes = forecast.batch.view.nodes();
    let rejections = forecast.feasibility.rejections().iter().enumerate();
    let tainted =
        rejections.filter(|(_, reason)| reason.is_some_and(|why| why.kind.miss == Miss::Tainted));
    let untolerated =
        tainted.filter_map(|(id, _)| forecast.batch.replica.untolerated(nodes.get(id)?));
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
    if !forecast.feasibility.rejections().iter().flatten().any(|why| why.kind == &NODE_SELECTOR) {
        return None;
    }
    if_passing(case, forecast, Fix::DropNodeSelector)
}

fn more_nodes<'a>(case: Case<'a>, problem: &Problem<'a>) -> Option<Fix> {
    let Forecast { batch, feasibility, count, .. } = &problem.forecast;
    // Each new node would need a pod of its own.
    if batch.pod_set.placement == Placement::EveryNode {
        return None;
    }
    let (count, like) = what_if::nodes_needed(batch, feasibility, count.placeable)?;
    let is_stuck = first_step(case, problem).is_some_and(|surge| {
        surge.again(|batch| what_if::with_copies(&batch, &like, count)).shortfall() > 0
    });
    (!is_stuck).then_some(Fix::Nodes { count, like: like.name })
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
    let case = Case { pod_set, change, ..case };
    Verdict::of(case).fitting.is_some_and(|fixed| {
        (fixed.new_nodes.is_none() || forecast.new_nodes.is_some())
            && margins::beside_old_pods(case, &fixed).is_none()
            && (forecast.sidecars().is_none() || sidecars::problem(case, &fixed).is_none())
    })
}
