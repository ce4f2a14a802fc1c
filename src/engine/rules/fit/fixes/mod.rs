//! Changes that would make a denied workload pass. None is offered until the model has agreed.
//!
//! Each is a guess from the numbers, which `trial` then judges from the start, rollout and all.

mod labels;
mod pools;
mod rollout;
mod trial;

use std::mem::discriminant;

use self::trial::{if_passing, with_fix};
use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::forecast::{Fit, Forecast};
use super::problem::{Cause, Problem, Stage};
use super::sidecars::{self, Sidecars};
use super::verdict::{Verdict, starts_with_a_surge};
use crate::model::cluster::kinds;
use crate::model::scheduling::Fix;
use crate::model::scheduling::admission::quota::{self, Charge};
use crate::model::scheduling::bound::what_if;
use crate::objects::resources::Resource;
use crate::objects::workload::Placement;

pub(super) use self::rollout::for_hang;

const MOST_PAIRS: usize = 2;
const MOST_RESOURCES_TRIED: usize = 4;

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
    let mut fixes = single(case, problem);
    // These give up on what was asked for, so two changes that keep it are worth saying too.
    if fixes.iter().all(|fix| {
        matches!(fix.parts(), [Fix::Replicas(_) | Fix::Nodes { .. } | Fix::DropNodeSelector, ..])
    }) {
        fixes.extend(
            first_steps(case, problem)
                .iter()
                .flat_map(|first| after(first, case, &fixes))
                .take(MOST_PAIRS)
                .collect::<Vec<_>>(),
        );
    }
    let is_overridden =
        |resource: &Resource| problem.forecast.assumed.iter().any(|one| one.overrides(resource));
    fixes.retain(|fix| {
        !fix.parts()
            .iter()
            .any(|part| matches!(part, Fix::Request(resource, _) if is_overridden(resource)))
    });
    fixes
}

/// Those of one change, with what its rollout then needs.
fn single<'a>(case: Case<'a>, problem: &Problem<'a>) -> Vec<Fix> {
    let forecast = &problem.forecast;
    let mut fixes = Vec::from_iter(match problem.stage {
        Stage::EndState => fewer_replicas(case, forecast),
        Stage::Surge => rollout::more_unavailable(case, forecast),
        Stage::Rollout => None,
    });
    match &problem.cause {
        Cause::Hang(hang) => fixes = for_hang(case, forecast, hang),
        Cause::Quota(charge) if charge.unset_in.is_none() => {
            fixes.extend(request_within_quota(case, forecast, charge));
            fixes.extend(larger_quota(case, forecast, charge));
        }
        Cause::Nodes => {
            fixes.extend(smaller_requests(case, forecast));
            fixes.extend(
                labels::openings(case, forecast)
                    .into_iter()
                    .filter_map(|fix| if_passing(case, forecast, fix)),
            );
            for fix in forecast.new_nodes.iter().flat_map(|new| pools::find(case, forecast, new)) {
                merge(&mut fixes, fix);
            }
            fixes.extend(more_nodes(case, forecast, forecast.batch.size));
        }
        _ => {}
    }
    fixes
}

/// Changes that take one obstacle away, and so may be the first of two.
fn first_steps<'a>(case: Case<'a>, problem: &Problem<'a>) -> Vec<Fix> {
    let forecast = &problem.forecast;
    match &problem.cause {
        Cause::Quota(charge) if charge.unset_in.is_none() => {
            vec![Fix::Quota(charge.clone(), quota_for(forecast, charge))]
        }
        Cause::Nodes => {
            labels::openings(case, forecast).into_iter().chain(request_if_alone(forecast)).collect()
        }
        _ => Vec::new(),
    }
}

/// `first`, with each change that the problem then needs. One that is `enough` alone is left out.
fn after(first: &Fix, case: Case, enough: &[Fix]) -> Vec<Fix> {
    let seconds = with_fix(case, first, |fixed| {
        let verdict = Verdict::of(fixed);
        let problem = verdict.problem.filter(|_| verdict.fitting.is_none());
        problem.map(|problem| single(fixed, &problem)).unwrap_or_default()
    });
    let is_new = |second: &&Fix| {
        !enough.iter().chain([first]).any(|known| is_alike(&known.parts()[0], &second.parts()[0]))
    };
    seconds.iter().filter(is_new).map(|second| first.and(second)).collect()
}

fn is_alike(fix: &Fix, other: &Fix) -> bool {
    match (fix, other) {
        (Fix::Request(resource, _), Fix::Request(same, _)) => resource == same,
        (Fix::Tolerate(_), Fix::Tolerate(_)) => fix == other,
        _ => discriminant(fix) == discriminant(other),
    }
}

/// The request that would do for the first resource that is short, if no other were.
fn request_if_alone(forecast: &Forecast) -> Option<Fix> {
    let all: Vec<_> = forecast
        .feasibility
        .resources()
        .iter()
        .map(|fit| &fit.resource)
        .filter(|resource| **resource != Resource::Pods)
        .collect();
    if all.len() < 2 {
        return None;
    }
    all.iter().take(MOST_RESOURCES_TRIED).find_map(|resource| {
        let alone = forecast.again(|mut batch| {
            batch.ignored_resources.extend(
                all.iter().filter(|other| *other != resource).map(|other| (*other).clone()),
            );
            batch
        });
        let fit = alone
            .feasibility
            .resources()
            .iter()
            .find(|fit| fit.resource == **resource)
            .filter(|_| alone.shortfall() > 0)?;
        request_of(
            forecast,
            resource,
            what_if::largest_request(&alone.feasibility, fit, alone.batch.size)?,
        )
    })
}

/// For a pod that may take this much of a node or a quota.
fn request_of(forecast: &Forecast, resource: &Resource, share: i64) -> Option<Fix> {
    let amount = resource.round_down(share.saturating_sub(overhead(forecast, resource)));
    (amount > 0 && *resource != Resource::Pods).then(|| Fix::Request(resource.clone(), amount))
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
    let passing = |replicas| {
        let fix = Fix::Replicas(replicas);
        if nodes_alone_decide(case, forecast) { Some(fix) } else { if_passing(case, forecast, fix) }
    };
    let most =
        what_if::largest_passing(forecast.fit.placeable, |replicas| passing(replicas).is_some());
    passing(most.filter(|most| !drops_a_member(case, *most) && can_ask_for(case, *most))?)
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
    if_passing(case, forecast, request_of(forecast, resource, share)?)
}

/// On the way, a rollout can need one replica's worth more than at its end.
fn larger_quota<'a>(case: Case<'a>, forecast: &Forecast<'a>, charge: &Charge) -> Option<Fix> {
    let for_a_surge =
        starts_with_a_surge(case).then(|| Forecast::of(Demand::surge(case), &forecast.assumed));
    let needed = for_a_surge.iter().chain([forecast]).flat_map(|stage| {
        let lines = quota::charges(stage.batch.borrowed()).into_iter();
        lines.filter(|line| line.is_of_the_line_of(charge)).map(|line| quota_for(stage, &line))
    });
    let needed = needed.max()?;
    let each = [needed, needed.saturating_add(charge.per_replica)]
        .map(|hard| Fix::Quota(charge.clone(), hard));
    trial::first_passing(case, forecast, each.into())
}

fn quota_for(forecast: &Forecast, charge: &Charge) -> i64 {
    charge.used.saturating_add(charge.cost(forecast.batch.at_once()))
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
            let fix = request_of(forecast, &fit.resource, largest?)?;
            if is_proven { Some(fix) } else { if_passing(case, forecast, fix) }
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

/// Enough for `replicas`, or one more if the rollout needs that.
fn more_nodes<'a>(case: Case<'a>, forecast: &Forecast<'a>, replicas: i64) -> Option<Fix> {
    let Forecast { batch, feasibility, count, .. } = forecast;
    // Each new node would need a pod of its own.
    if batch.pod_set.placement == Placement::EveryNode {
        return None;
    }
    let (count, like) = what_if::nodes_needed(batch, replicas, feasibility, count.placeable)?;
    let [needed, one_more] =
        [count, count + 1].map(|count| Fix::Nodes { count, like: like.name.clone() });
    let rolls = super::rollout::replaces_pods(case) || starts_with_a_surge(case);
    if rolls { trial::first_passing(case, forecast, vec![needed, one_more]) } else { Some(needed) }
}

/// Whether nothing but the count decides, so that counting again is all the proof that a fix needs.
fn nodes_alone_decide(case: Case, forecast: &Forecast) -> bool {
    let namespace = case.pod_set.namespace();
    matches!(case.change, Change::Create)
        && forecast.batch.view.outgoing().is_none()
        && case.pod_set.claim_templates.is_empty()
        && case.view.objects(&kinds::LIMIT_RANGES).within(namespace).next().is_none()
        && case.view.objects(&kinds::QUOTAS).within(namespace).next().is_none()
}

fn overhead(forecast: &Forecast, resource: &Resource) -> i64 {
    let overhead = forecast.batch.replica.spec.overhead.get(resource);
    overhead.map_or(0, |overhead| resource.round(overhead))
}
