//! A hook that needs an object which its tool creates only after the hook has finished.

use super::case::policy_for;
use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::{Context, Request};
use crate::model::cluster::view::View;
use crate::model::cluster::{Kind, kinds};
use crate::objects::labels::Labels;
use crate::objects::meta::{Parts, Unread};
use crate::objects::pod::PodSpec;

/// A tool that applies some manifests, and waits for them, before the others.
pub(super) struct Tool {
    pub name: &'static str,
    /// The annotation that lists a hook's phases.
    pub hook: &'static str,
    /// The annotation that orders hooks.
    pub weight: &'static str,
    /// The phases that come before the other manifests. The first runs on a first install.
    early_phases: &'static [&'static str],
}

/// Argo CD's own annotation comes first, since it ignores Helm's beside that.
const TOOLS: [Tool; 2] = [
    Tool {
        name: "Argo CD",
        hook: "argocd.argoproj.io/hook",
        weight: "argocd.argoproj.io/sync-wave",
        early_phases: &["PreSync"],
    },
    Tool {
        name: "Helm",
        hook: "helm.sh/hook",
        weight: "helm.sh/hook-weight",
        early_phases: &["pre-install", "pre-upgrade"],
    },
];

/// When a manifest is applied, if that is before the ordinary ones.
struct EarlyHook {
    tool: &'static Tool,
    weight: i64,
    runs_on_install: bool,
}

impl EarlyHook {
    fn of(annotations: &Labels) -> Option<Self> {
        let (tool, phases) =
            TOOLS.iter().find_map(|tool| Some((tool, annotations.get(tool.hook)?)))?;
        let runs_in = |phase: &&str| phases.split(',').any(|own| own.trim() == *phase);
        tool.early_phases.iter().any(runs_in).then(|| Self {
            tool,
            weight: annotations
                .get(tool.weight)
                .and_then(|text| text.trim().parse().ok())
                .unwrap_or(0),
            runs_on_install: tool.early_phases.first().is_some_and(runs_in),
        })
    }

    /// Among hooks of one weight, what a pod needs is applied first.
    fn precedes(&self, other: Request) -> bool {
        let annotations =
            other.object.json().read::<Parts<Unread>>().unwrap_or_default().metadata.annotations;
        Self::of(&annotations).is_none_or(|hook| hook.weight > self.weight)
    }
}

/// `all` are the manifests of the same input.
pub fn judge_hook(request: Request, all: &[Request], context: Context) -> Option<Finding> {
    let pod_set = request.workload().ok()??.pod_sets().next()?;
    let hook = EarlyHook::of(&pod_set.meta().annotations)?;
    // Without a cluster, only a first install is known to lack what the input brings.
    if context.cluster.is_absent && !hook.runs_on_install {
        return None;
    }
    let needs = needs(&pod_set.template.spec);
    let late = all.iter().find(|other| {
        let subject = other.subject;
        let Some(kind) = kinds::of(subject) else { return false };
        needs.contains(&(kind, &subject.name))
            && (!kind.is_namespaced() || subject.namespace == pod_set.namespace())
            && other.old.is_none()
            && context.cluster.gap(kind).is_none()
            && hook.precedes(**other)
    })?;
    let view = View::of(context.cluster);
    let policy = policy_for(pod_set.namespace(), &pod_set.meta().labels, context.policies, &view)?;
    let message = wording::early_hook(pod_set, hook.tool, late.subject);
    Some(Finding::new(policy, Severity::Warn, Code::FitHookTooEarly, message))
}

/// The kind and name of each object without which the pod is not created, or not placed.
fn needs(pod: &PodSpec) -> Vec<(&'static Kind, &str)> {
    let mut needs = vec![
        (&kinds::PRIORITY_CLASSES.kind, pod.priority_class_name.as_str()),
        (&kinds::RUNTIME_CLASSES.kind, pod.runtime_class_name.as_str()),
    ];
    needs.extend(pod.service_account().map(|name| (&kinds::SERVICE_ACCOUNTS.kind, name)));
    let claims = pod.volumes.iter().filter_map(|volume| volume.persistent_volume_claim.as_ref());
    needs.extend(claims.map(|source| (&kinds::CLAIMS.kind, source.claim_name.as_str())));
    needs
}
