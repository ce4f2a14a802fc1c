//! What fit would say to the next rollout of a workload that runs.

use serde::Serialize;

use super::case::{Case, Unjudged};
use super::change::Change;
use super::excuse::Excuse;
use super::verdict::Verdict;
use super::{fixes, rollout, wording};
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::kinds;
use crate::model::cluster::view::View;
use crate::objects::workload::PodSetRef;

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Admission {
    Allowed,
    Denied,
    /// The webhook may see what this index lacks.
    Unknown,
}

pub struct NextRollout<'a> {
    pub new: PodSetRef<'a>,
    pub old: PodSetRef<'a>,
    /// The placement that Plimsoll adds then, in words.
    pub adds: Option<String>,
}

impl NextRollout<'_> {
    /// The warning is for a denial, and for a hang that Plimsoll's own addition may cause.
    pub fn judge(&self, wants_warning: bool, context: Context) -> (Admission, Option<Finding>) {
        let view = View::of(context.cluster);
        let change = Change::Update { old: self.old, new_template: true, revision: None };
        let Some(case) = Case::open(self.new, change, "", context.policies, &view) else {
            return (Admission::Allowed, None);
        };
        match case.unjudged() {
            Some(Unjudged::Gap(_) | Unjudged::NoNodes) => return (Admission::Unknown, None),
            Some(_) => return (Admission::Allowed, None),
            None if context.cluster.gap(&kinds::PODS).is_some() => {
                return (Admission::Unknown, None);
            }
            None => {}
        }
        let verdict = Verdict::of(case);
        let admission = match (&verdict.problem, &verdict.excuse) {
            (Some(_), None) => Admission::Denied,
            (Some(_), Some(Excuse::Gap(_))) => Admission::Unknown,
            _ => Admission::Allowed,
        };
        let is_denied = admission == Admission::Denied;
        if !wants_warning || (!is_denied && self.adds.is_none()) {
            return (admission, None);
        }
        let warning = trouble(case, &verdict).map(|message| {
            let message = wording::next_rollout(message, is_denied, self.adds.as_deref());
            let part = if is_denied { "" } else { "may hang" };
            Finding {
                part: part.into(),
                ..case.finding(Severity::Warn, Code::FitNextRollout, message)
            }
        });
        (admission, warning)
    }
}

fn trouble<'a>(case: Case<'a>, verdict: &Verdict<'a>) -> Option<Message> {
    let Some(problem) = &verdict.problem else {
        return rollout::warning(case, verdict.fitting.as_ref()?);
    };
    match verdict.excuse {
        Some(Excuse::Waiting(_) | Excuse::MayGrow(_) | Excuse::NoWorse | Excuse::MidRollout) => {
            None
        }
        _ => Some(wording::shortfall(problem, &fixes::find(case, problem), &[])),
    }
}
