//! The reasoning behind a verdict, for `plimsoll explain`.

use super::case::{Case, policy_for};
use super::change::Change;
use super::forecast::Forecast;
use super::margins::ThinMargin;
use super::slips::UnitSlip;
use super::verdict::Verdict;
use super::{fixes, together, wording};
use crate::cluster::view::View;
use crate::finding::Message;
use crate::objects::workload::Workload;
use crate::policy::{Active, FitPolicySpec, Mode, Policies};
use crate::scheduling::growth::NewNodes;

pub struct Explanation<'a> {
    /// `None` where placement is not judged.
    pub forecast: Option<Forecast<'a>>,
    /// `None` where nothing adds nodes.
    pub new_nodes: Option<NewNodes>,
    pub conclusions: Vec<Message>,
    pub fits: bool,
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
    let fallback =
        Active { name: String::new(), mode: Mode::Audit, spec: FitPolicySpec::default() };
    let policy = policy_for(&workload.meta.namespace, &workload.meta.labels, policies, view)
        .unwrap_or(&fallback);
    for pod_set in workload.pod_sets() {
        let view = &together::view_for(pod_set, change, view);
        let change = change.to(pod_set);
        show(explanation(Case { pod_set, change, user: "", policy, operator_policy: None, view }));
    }
    for finding in together::judge_sets(workload, change, "", policies, view) {
        let conclusions = vec![finding.message];
        show(Explanation { forecast: None, new_nodes: None, conclusions, fits: false });
    }
}

fn explanation(case: Case) -> Explanation {
    if let Some(reason) = case.unjudged() {
        let conclusions = vec![wording::unjudged(case.pod_set, &reason).into()];
        return Explanation { forecast: None, new_nodes: None, conclusions, fits: true };
    }
    let Verdict { fit, problem, excuse, fitting } = Verdict::of(case);
    let Some(problem) = problem else {
        let mut conclusions = vec![wording::fits(case.pod_set, fit).into()];
        if let Some(forecast) = &fitting {
            let margins = ThinMargin::find(case, forecast);
            conclusions
                .extend(margins.iter().map(|one| wording::thin_margin(forecast, one).into()));
        }
        let new_nodes = fitting.as_ref().and_then(|forecast| forecast.at_full_growth(case));
        return Explanation { forecast: fitting, new_nodes, conclusions, fits: true };
    };
    let fixes = fixes::find(case, &problem);
    let mut conclusions = vec![wording::shortfall(&problem, &fixes, &UnitSlip::find(case))];
    conclusions.extend(excuse.map(|excuse| wording::excused(&problem, &excuse).into()));
    let new_nodes = problem.forecast.at_full_growth(case);
    Explanation { forecast: Some(problem.forecast), new_nodes, conclusions, fits: false }
}
