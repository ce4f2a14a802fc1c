//! The reasoning behind a verdict, for `plimsoll explain`.

use serde::Serialize;

use super::case::{Case, UNMATCHED, Unjudged, policy_for};
use super::change::Change;
use super::demand::Demand;
use super::forecast::{Fit, Forecast};
use super::margins::ThinMargin;
use super::slips::UnitSlip;
use super::symptoms::Symptom;
use super::verdict::Verdict;
use super::{fixes, rollout, together, wording};
use crate::engine::finding::Message;
use crate::engine::policy::Policies;
use crate::model::cluster::view::View;
use crate::model::scheduling::growth::NewNodes;
use crate::objects::workload::{Placement, PodSet, PodSetRef, Workload};

#[derive(Default)]
pub struct Explanation<'a> {
    /// `None` where placement is not judged.
    pub forecast: Option<(Shown, Forecast<'a>)>,
    /// `None` where nothing adds nodes.
    pub new_nodes: Option<NewNodes>,
    pub fit: Option<Fit>,
    pub conclusions: Vec<Message>,
    pub falls_short: bool,
}

/// Which pods an explanation's forecast is about.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shown {
    /// Those that need a node.
    Unplaced,
    /// One more than there are, since all have a node.
    NextReplica,
    /// A DaemonSet's pod on each node.
    OnePerNode,
}

/// Calls `show` for each pod set, also of a workload that no policy covers or that a controller
/// made. Then it does for each set that does not fit beside the others.
pub fn explain(
    workload: &Workload,
    change: Change<&Workload>,
    policies: &Policies,
    view: &View,
    mut show: impl FnMut(Explanation),
) {
    let policy = policy_for(&workload.meta.namespace, &workload.meta.labels, policies, view)
        .unwrap_or(&UNMATCHED);
    for pod_set in workload.pod_sets() {
        let view = &together::view_for(pod_set, change, view);
        let change = change.to(pod_set);
        let case = Case { pod_set, change, user: "", policy, operator_policy: None, view };
        let one_more = PodSet { replicas: pod_set.replicas + 1, ..pod_set.set.clone() };
        let mut explanation = explanation(case, PodSetRef { set: &one_more, ..pod_set });
        let refusals = case.refusals().into_iter();
        explanation.conclusions.extend(refusals.map(|one| wording::refused(pod_set, &one).into()));
        show(explanation);
    }
    for finding in together::judge_sets(workload, change, "", policies, view) {
        show(Explanation {
            conclusions: vec![finding.message],
            falls_short: true,
            ..Explanation::default()
        });
    }
}

/// `one_more` is the case's set with another replica.
fn explanation<'a>(case: Case<'a>, one_more: PodSetRef<'a>) -> Explanation<'a> {
    if let Some(reason) = case.unjudged() {
        let conclusions = vec![wording::unjudged(case.pod_set, &reason).into()];
        return Explanation { conclusions, ..Explanation::default() };
    }
    let Verdict { fit, problem, excuse, fitting } = Verdict::of(case);
    let falls_short = problem.is_some();
    let mut conclusions = Vec::new();
    let forecast = if let Some(problem) = problem {
        let advice = fixes::find(case, &problem);
        conclusions.push(wording::shortfall(&problem, &advice, &UnitSlip::find(case)));
        conclusions
            .extend(excuse.map(|excuse| format!("{}.", wording::why(&problem, &excuse)).into()));
        Some(problem.forecast)
    } else {
        conclusions.push(wording::fits(case.pod_set, fit).into());
        conclusions.extend(fitting.iter().flat_map(|forecast| caveats(case, forecast)));
        // A pod that waits for a node is explained by its own name.
        let symptom = Symptom::find(case, fitting.as_ref()).filter(|one| !one.lacks_a_node());
        conclusions.extend(symptom.map(|symptom| wording::stuck(&case.pod_set, &symptom, &[])));
        fitting
    };
    if !case.pod_set.template.spec.resource_claims.is_empty() {
        conclusions.push(wording::unjudged(case.pod_set, &Unjudged::Devices).into());
    }

    let forecast = forecast.map(|forecast| shown(Case { pod_set: one_more, ..case }, forecast));
    let new_nodes = forecast.as_ref().and_then(|(_, forecast)| forecast.at_full_growth(case));
    Explanation { forecast, new_nodes, fit: Some(fit), conclusions, falls_short }
}

fn caveats<'a>(case: Case<'a>, forecast: &Forecast<'a>) -> Vec<Message> {
    let margins = ThinMargin::find(case, forecast).into_iter();
    let mut all: Vec<Message> =
        margins.map(|one| wording::thin_margin(forecast, &one).into()).collect();
    all.extend(rollout::warning(case, forecast));
    if forecast.kept > 0 {
        let Forecast { batch, feasibility, .. } = Forecast::of(Demand::replacing_all(case), &[]);
        all.extend(feasibility.bound_claim().map(|claim| wording::pinned(claim, &batch).into()));
    }
    all
}

fn shown<'a>(with_one_more: Case<'a>, forecast: Forecast<'a>) -> (Shown, Forecast<'a>) {
    if with_one_more.pod_set.placement == Placement::EveryNode {
        return (Shown::OnePerNode, forecast);
    }
    if forecast.batch.size > 0 {
        return (Shown::Unplaced, forecast);
    }
    (Shown::NextReplica, Forecast::of(Demand::keeping_running(with_one_more), &forecast.assumed))
}
