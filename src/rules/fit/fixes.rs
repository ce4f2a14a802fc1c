//! Changes that would make a denied workload pass. None is offered until the model has agreed.

use super::verdict::{self, Cause, Problem};
use super::{Case, Change};
use crate::cluster::kinds;
use crate::objects::labels::Labels;
use crate::objects::pod::{Taint, Toleration};
use crate::objects::resources::Resource;
use crate::objects::workload::{IntOrString, Placement, PodSet, PodSetRef, Rollout};
use crate::scheduling::quota::Charge;
use crate::scheduling::{Bar, largest_passing};

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Fix {
    Replicas(i64),
    /// For the pod as a whole, without its overhead.
    Request(Resource, i64),
    Tolerate(Taint),
    DropNodeSelector,
    AllowUnavailable,
    Nodes {
        count: i64,
        like: Box<str>,
    },
    Quota(Charge, i64),
}

pub(super) fn find(case: Case, problem: &Problem) -> Vec<Fix> {
    let forecast = &problem.forecast;
    let size = forecast.fit.wanted - forecast.plan.kept;
    let mut fixes = Vec::new();
    if problem.is_deadlock {
        fixes.extend(Some(Fix::AllowUnavailable).filter(|fix| passes(case, fix)));
    } else if case.pod_set.placement == Placement::Replicas {
        let passing = |replicas| is_plain(case) || passes(case, &Fix::Replicas(replicas));
        fixes.extend(largest_passing(forecast.fit.placeable, passing).map(Fix::Replicas));
    }
    match &problem.cause {
        Cause::Quota(charge) if charge.unset_in.is_none() => {
            let share = charge.hard.saturating_sub(charge.used) / size.max(1);
            let share = share - share % charge.resource.step();
            let smaller =
                Fix::Request(charge.resource.clone(), share - overhead(problem, &charge.resource));
            fixes.extend(
                (share > 0 && charge.resource != Resource::Pods && passes(case, &smaller))
                    .then_some(smaller),
            );
            let is_the_only_one =
                forecast.plan.batch.charges().iter().filter(|other| other.room() < size).count()
                    == 1;
            if is_the_only_one && forecast.count.placeable >= size {
                fixes.push(Fix::Quota(
                    charge.clone(),
                    charge.used.saturating_add(charge.cost(size)),
                ));
            }
        }
        Cause::Nodes => {
            fixes.extend(smaller_requests(case, problem));
            fixes.extend(wider_choice(case, problem).into_iter().filter(|fix| passes(case, fix)));
            let nodes = &case.cluster.nodes;
            let more = forecast
                .survey
                .nodes_needed(nodes, forecast.count.placeable, size)
                .filter(|_| case.pod_set.placement != Placement::EveryNode);
            fixes.extend(
                more.map(|(count, like)| Fix::Nodes { count, like: nodes.name(like).into() }),
            );
        }
        _ => {}
    }
    fixes
}

/// Whether the survey alone decides, so that counting it again is all the proof that a fix needs.
fn is_plain(case: Case) -> bool {
    let namespace = case.pod_set.namespace();
    matches!(case.change, Change::Create)
        && case.pod_set.claim_templates.is_empty()
        && case.cluster.objects(&kinds::LIMIT_RANGES).within(namespace).next().is_none()
        && case.cluster.objects(&kinds::QUOTAS).within(namespace).next().is_none()
}

fn overhead(problem: &Problem, resource: &Resource) -> i64 {
    problem
        .forecast
        .plan
        .batch
        .replica
        .spec
        .overhead
        .get(resource)
        .map_or(0, |overhead| resource.round(overhead))
}

fn smaller_requests(case: Case, problem: &Problem) -> Vec<Fix> {
    // A new request is a new template, under which no running pod is kept.
    let replacing = (problem.forecast.plan.kept > 0).then(|| case.replacing().forecast());
    let forecast = replacing.as_ref().unwrap_or(&problem.forecast);
    let (survey, wanted) = (&forecast.survey, forecast.fit.wanted - forecast.plan.kept);
    let smaller =
        survey.needs.iter().filter(|need| need.resource != Resource::Pods).filter_map(|need| {
            let amount = survey.largest_request(need, wanted)? - overhead(problem, &need.resource);
            Some(Fix::Request(need.resource.clone(), amount - amount % need.resource.step()))
                .filter(|_| amount >= need.resource.step())
        });
    smaller
        .filter(|fix| (is_plain(case) && !case.pod_set.placement.can_wait()) || passes(case, fix))
        .collect()
}

/// Kubernetes' own taints are left out: tolerating them is rarely what anyone wants.
fn wider_choice(case: Case, problem: &Problem) -> Vec<Fix> {
    let bars = &problem.forecast.survey.bars;
    let taints = bars.iter().enumerate().filter_map(|(id, bar)| {
        let Some(Bar::Taint(position)) = bar else { return None };
        case.cluster
            .nodes
            .get(id)?
            .taints
            .get(usize::from(*position))
            .filter(|taint| !taint.key.contains("kubernetes.io/"))
    });
    let selector = bars.contains(&Some(Bar::NodeSelector)).then_some(Fix::DropNodeSelector);
    taints.min().cloned().map(Fix::Tolerate).into_iter().chain(selector).collect()
}

/// Judges the fixed workload from the start.
fn passes(case: Case, fix: &Fix) -> bool {
    let fixed = fix.applied_to(&case.pod_set);
    let edits_template = !matches!(fix, Fix::Replicas(_));
    let change = match case.change {
        Change::Update { old, new_template, .. } => {
            Change::Update { old, new_template: new_template || edits_template, autoscaled: false }
        }
        Change::None if edits_template => {
            Change::Update { old: case.pod_set, new_template: true, autoscaled: false }
        }
        other => other,
    };
    let verdict =
        verdict::reach(Case { pod_set: PodSetRef { set: &fixed, ..case.pod_set }, change, ..case });
    verdict.fitting.is_some()
}

impl Fix {
    /// Fixes to the cluster leave the workload as it is.
    pub(super) fn applied_to(&self, pod_set: &PodSet) -> PodSet {
        let mut fixed = pod_set.clone();
        let spec = &mut fixed.template.spec;
        match self {
            Self::Replicas(replicas) => fixed.replicas = *replicas,
            Self::Request(resource, amount) => {
                // Only the total matters, so the first container is given all of it.
                for (position, container) in
                    spec.containers.iter_mut().chain(&mut spec.init_containers).enumerate()
                {
                    container
                        .resources
                        .requests
                        .set(resource, resource.quantity(if position == 0 { *amount } else { 0 }));
                }
                if spec.resources.requests.get(resource).is_some() {
                    spec.resources.requests.set(resource, resource.quantity(*amount));
                }
            }
            Self::Tolerate(taint) => {
                spec.tolerations.push(Toleration::of(&taint.key, &taint.effect))
            }
            Self::DropNodeSelector => spec.node_selector = Labels::default(),
            Self::AllowUnavailable => {
                if let Rollout::Surge { max_unavailable, .. } = &mut fixed.rollout {
                    *max_unavailable = IntOrString::Int(1);
                }
            }
            Self::Nodes { .. } | Self::Quota(..) => {}
        }
        fixed
    }
}
