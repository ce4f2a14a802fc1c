//! What is said of pods that are refused, and of a workload that the cluster shows to be stuck.

use std::fmt::Display;

use crate::engine::finding::{Message, Point};
use crate::engine::rules::fit::hooks::Tool;
use crate::engine::rules::fit::symptoms::Symptom;
use crate::engine::rules::fit::warning_signs::WarningSign;
use crate::model::cluster::projections::{PATIENCE, Step, Wait};
use crate::model::scheduling::Unprovisioned;
use crate::model::scheduling::admission::Refusal;
use crate::objects::meta::ObjectRef;
use crate::objects::text::{count, one_line};
use crate::objects::workload::PodSetRef;

/// A controller's message can quote a whole pod.
const LONGEST_QUOTE: usize = 600;

pub(in crate::engine::rules::fit) fn refused(pod_set: PodSetRef, refusal: &Refusal) -> String {
    let fate = if pod_set.workload.kind.is_pod() { "be refused" } else { "get no new pods" };
    format!("{pod_set} will {fate}, because {refusal}")
}

pub(in crate::engine::rules::fit) fn warning_sign(
    pod_set: PodSetRef,
    sign: &WarningSign,
) -> String {
    let long = format!("for over {} minutes", PATIENCE.as_mins());
    match sign {
        WarningSign::Unprovisioned(Unprovisioned::Claim { name, class }) => format!(
            "{pod_set} will have Pending pods: the PVC {name} has waited {long} for a volume of class {class}. See kubectl describe pvc {name}"
        ),
        WarningSign::Unprovisioned(Unprovisioned::Class { name, claims }) => format!(
            "{pod_set} will have Pending pods: StorageClass {name} has left {} without a volume {long}, and has provisioned none since. Mend its provisioner, or use another class",
            count(claims, "PVC")
        ),
        WarningSign::SilentScheduler { name, pods, first } => {
            let such_as = first.as_ref().map(|pod| format!(" (such as {pod})")).unwrap_or_default();
            format!(
                "{pod_set} will have Pending pods: {name} has said nothing of {}{such_as} {long}, and has answered none since. Check that it runs",
                count(pods, "pod")
            )
        }
        WarningSign::RefusedSysctl { sysctl, node } => format!(
            "{pod_set} sets the sysctl {sysctl}, which the kubelet on {node} has refused (SysctlForbidden). Take it out, or add it to the kubelets' allowedUnsafeSysctls"
        ),
    }
}

pub(in crate::engine::rules::fit) fn early_hook(
    pod_set: PodSetRef,
    tool: &Tool,
    late: &ObjectRef,
) -> String {
    let Tool { name, hook, weight, .. } = tool;
    format!(
        "{pod_set} is a hook that needs {} {}, which {name} creates only after the hook has \
         finished. Give that the same {hook}, and a lower {weight}",
        late.kind, late.name
    )
}

/// Where the model has no shortfall to show.
pub(in crate::engine::rules::fit) fn stuck(
    subject: &dyn Display,
    symptom: &Symptom,
    refusals: &[Refusal],
) -> Message {
    let mut causes: Vec<Point> =
        refusals.iter().map(|refusal| refusal.to_string().into()).collect();
    let mut notes = Vec::from_iter(quote(symptom).map(Point::from));
    match symptom {
        Symptom::Lacking { unready: Some(pod), .. } => {
            causes.push(format!("it creates no more until {pod} is Ready").into());
        }
        Symptom::Lacking { .. } if causes.is_empty() && notes.is_empty() => {
            notes.push("Its Events say why: see kubectl describe.".into());
        }
        _ => {}
    }
    Message { causes, notes, ..format!("{subject} {}", what_shows(symptom)).into() }
}

/// Adds what the cluster shows to the model's account of it.
pub(in crate::engine::rules::fit) fn confirmed(
    mut shortfall: Message,
    symptom: &Symptom,
    waits_for: Option<String>,
) -> Message {
    shortfall.notes.extend(waits_for.into_iter().chain(quote(symptom)).map(Point::from));
    shortfall
}

fn what_shows(symptom: &Symptom) -> String {
    match symptom {
        Symptom::Waiting { pods, first, wait } => {
            let minutes = PATIENCE.as_mins();
            let state = match (wait.step, pods) {
                (Step::Refused, _) => "that the scheduler has refused",
                (Step::Failing, 1) => "that does not start",
                (Step::Failing, _) => "that do not start",
                (Step::Gated, _) => "behind scheduling gates",
                (Step::Queued, _) => "that its scheduler has not placed",
                (Step::Unready, _) => &format!("not Ready for over {minutes} minutes in a rollout"),
                (Step::Terminating, _) => &format!("terminating for over {minutes} minutes"),
            };
            let is_one = if *pods == 1 { "" } else { " is one" };
            format!("has {} {state} ({first}{is_one})", count(pods, "pod"))
        }
        Symptom::Complaint(_) => "makes no progress".into(),
        Symptom::Lacking { made, wanted, .. } => {
            format!("needs {}, and has {made}", count(wanted, "pod"))
        }
        Symptom::AwayFromDisk { pod, claim } => format!(
            "has a pod that cannot start: {pod} is on another node than the ReadWriteOnce disk \
             of the claim {claim}"
        ),
    }
}

fn quote(symptom: &Symptom) -> Option<String> {
    let (who, words): (_, &str) = match symptom {
        Symptom::Waiting { wait: Wait { step: Step::Failing, detail, .. }, .. } => {
            ("The kubelet", detail)
        }
        Symptom::Waiting { wait, .. } => ("The scheduler", &wait.detail),
        Symptom::Complaint(message) => ("Its controller", message),
        Symptom::Lacking { event, .. } => ("Its controller", event.as_ref()?),
        Symptom::AwayFromDisk { .. } => return None,
    };
    (!words.is_empty()).then(|| format!("{who} says: {}", one_line(words, LONGEST_QUOTE)))
}
