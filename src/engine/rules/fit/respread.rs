//! Whether a workload could roll to a template that keeps its replicas apart.

use super::case::{Case, policy_in_audit};
use super::change::Change;
use super::margins::ThinMargin;
use super::rollout;
use super::verdict::Verdict;
use crate::engine::finding::Code;
use crate::engine::policy::Policies;
use crate::model::cluster::view::View;
use crate::objects::workload::{PodSet, PodSetRef};

pub enum Rolled {
    /// It does not fit on today's nodes, only one takes it, a rollout may hang, or that is not known.
    NotApart,
    WithNoSpareNode,
    WithRoomToSpare,
}

pub fn rolled_to(new: &PodSet, old: PodSetRef, policies: &Policies, view: &View) -> Rolled {
    let Some(policy) = policy_in_audit(old.namespace(), &old.meta().labels, policies, view) else {
        return Rolled::NotApart;
    };
    let (pod_set, change) =
        (PodSetRef { set: new, ..old }, Change::Update { old, new_template: true, revision: None });
    let case = Case { pod_set, change, user: "", policy, operator_policy: None, view };
    if case.unjudged().is_some() {
        return Rolled::NotApart;
    }
    let Verdict { problem: None, fitting: Some(forecast), .. } = Verdict::of(case) else {
        return Rolled::NotApart;
    };
    let margins: Vec<_> = ThinMargin::find(case, &forecast).iter().map(ThinMargin::code).collect();
    let has_several_nodes =
        forecast.feasibility.room().iter().filter(|room| **room > 0).count() > 1;
    let finishes = rollout::warning(case, &forecast).is_none() && view.gaps_read().is_empty();
    match margins.as_slice() {
        [] if has_several_nodes && finishes => Rolled::WithRoomToSpare,
        [Code::FitNoSpareNode] if has_several_nodes && finishes => Rolled::WithNoSpareNode,
        _ => Rolled::NotApart,
    }
}
