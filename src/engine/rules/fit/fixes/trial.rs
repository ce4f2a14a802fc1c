//! Judges a fixed workload from the start, and plays its rollout to the end.

use crate::engine::rules::fit::case::Case;
use crate::engine::rules::fit::change::Change;
use crate::engine::rules::fit::forecast::Forecast;
use crate::engine::rules::fit::problem::{Cause, Stage};
use crate::engine::rules::fit::rollout::{self, Course};
use crate::engine::rules::fit::verdict::Verdict;
use crate::engine::rules::fit::{margins, sidecars};
use crate::model::scheduling::Fix;
use crate::model::scheduling::simulate::rollout::{Hang, Stop};
use crate::objects::workload::PodSetRef;

enum Trial {
    Passes,
    /// Its end state fits, and its rollout needs this too.
    Needs(Fix),
    Fails,
}

pub(super) fn passes(case: Case, forecast: &Forecast, fix: &Fix) -> bool {
    matches!(trial(case, forecast, fix), Trial::Passes)
}

/// The fix, with a second change if its rollout needs one.
pub(super) fn if_passing(case: Case, forecast: &Forecast, fix: Fix) -> Option<Fix> {
    first_passing(case, forecast, vec![fix])
}

/// The first that passes alone, or else the first that does with a second change.
pub(super) fn first_passing(case: Case, forecast: &Forecast, fixes: Vec<Fix>) -> Option<Fix> {
    let mut pairs = Vec::new();
    for fix in fixes {
        match trial(case, forecast, &fix) {
            Trial::Passes => return Some(fix),
            Trial::Needs(second) => pairs.push(fix.and(&second)),
            Trial::Fails => {}
        }
    }
    pairs.into_iter().find(|pair| passes(case, forecast, pair))
}

/// It may need new nodes only if the `forecast` had them.
fn trial(case: Case, forecast: &Forecast, fix: &Fix) -> Trial {
    with_fix(case, fix, |case| {
        let Verdict { problem, fitting, .. } = Verdict::of(case);
        let Some(fixed) = fitting else {
            return match problem.map(|problem| (problem.stage, problem.cause)) {
                Some((_, Cause::Hang(hang))) => way_past(case, Some(&hang)),
                Some((Stage::Surge, _)) => way_past(case, None),
                _ => Trial::Fails,
            };
        };
        let fits = (fixed.new_nodes.is_none() || forecast.new_nodes.is_some())
            && (forecast.sidecars().is_none() || sidecars::problem(case, &fixed).is_none());
        match &fixed.course {
            _ if !fits => Trial::Fails,
            Course::MayHang(hang) | Course::Hangs(hang) => way_past(case, Some(hang)),
            Course::OutOfSteps => Trial::Fails,
            // Its last old pod stays until all the new ones run.
            Course::NotPlayed
                if rollout::replaces_pods(case) && margins::lacks_room_to_surge(case, &fixed) =>
            {
                way_past(case, None)
            }
            Course::NotPlayed | Course::Finishes => Trial::Passes,
        }
    })
}

fn way_past(case: Case, hang: Option<&Hang>) -> Trial {
    match hang {
        Some(Hang { pod, stop: Stop::NotReady { .. }, .. }) => {
            Trial::Needs(Fix::Delete(pod.to_string()))
        }
        _ if case.pod_set.surge_size() > 0 => Trial::Needs(Fix::Unavailable(1)),
        _ => Trial::Fails,
    }
}

/// Asks about the case as it is with the fix.
pub(super) fn with_fix<T>(case: Case, fix: &Fix, ask: impl for<'c> FnOnce(Case<'c>) -> T) -> T {
    let fixed = fix.applied_to(&case.pod_set);
    let edits_template = fixed.template.spec != case.pod_set.template.spec;
    let change = match case.change {
        Change::Update { old, .. } if edits_template => {
            Change::Update { old, new_template: true, revision: None }
        }
        Change::Unchanged if edits_template || fixed.rollout != case.pod_set.rollout => {
            Change::Update { old: case.pod_set, new_template: true, revision: None }
        }
        other => other,
    };
    let view = &fix.in_view(case.pod_set, case.view.clone());
    ask(Case { pod_set: PodSetRef { set: &fixed, ..case.pod_set }, change, view, ..case })
}
