//! What the cluster shows already of pods like the new ones: that they wait, whatever room there is.

use super::case::Case;
use super::change::Change;
use crate::model::cluster::backlog::DEFAULT_SCHEDULER;
use crate::model::cluster::projections::Health;
use crate::model::scheduling::{Batch, Unprovisioned};
use crate::objects::version::NEWEST_KNOWN;

pub(super) enum WarningSign {
    Unprovisioned(Unprovisioned),
    /// `first` is one of the pods, if that is in the same namespace.
    SilentScheduler {
        name: String,
        pods: usize,
        first: Option<String>,
    },
    RefusedSysctl {
        sysctl: String,
        node: String,
    },
}

impl WarningSign {
    /// `batch` has the pods that need a node, where placement is judged. An audit reports the
    /// workloads that are stuck instead.
    pub fn find(case: Case, batch: Option<&Batch>) -> Vec<Self> {
        if matches!(case.change, Change::Unchanged)
            || case.is_by_autoscaler()
            || case.pod_set.is_queued
        {
            return Vec::new();
        }
        let of_volumes = batch.and_then(Unprovisioned::find).map(Self::Unprovisioned);
        [silent_scheduler(case), of_volumes, refused_sysctl(case)].into_iter().flatten().collect()
    }

    /// What tells it from the others of one workload.
    pub fn part(&self) -> &'static str {
        match self {
            Self::Unprovisioned(_) => "volumes",
            Self::SilentScheduler { .. } => "scheduler",
            Self::RefusedSysctl { .. } => "sysctls",
        }
    }
}

fn silent_scheduler(case: Case) -> Option<WarningSign> {
    let pod = &case.pod_set.template.spec;
    let name = if pod.uses_default_scheduler() { DEFAULT_SCHEDULER } else { &pod.scheduler_name };
    let waiting = case.view.index().unanswered_by(name).filter(|_| pod.node_name.is_empty())?;
    let (namespace, first) = waiting.first;
    let first = (namespace == case.pod_set.namespace()).then(|| first.into());
    Some(WarningSign::SilentScheduler { name: name.into(), pods: waiting.number, first })
}

/// The template has every sysctl of a refused pod, and selects the node that refused it.
fn refused_sysctl(case: Case) -> Option<WarningSign> {
    let (pod, index) = (&case.pod_set.template.spec, case.view.index());
    let own: Vec<_> = pod.unsafe_sysctls(0).collect();
    if own.is_empty() || runs_with_its_sysctls(case, &own) {
        return None;
    }
    let refused = index.backlog.refused_pods().find(|refused| {
        let is_selected = index.nodes.named(&refused.node).is_some_and(|node| {
            pod.selects_node(&node.name, &node.labels)
                && node.taints.iter().all(|taint| pod.tolerates(taint))
        });
        is_selected
            && !refused.sysctls.is_empty()
            && refused.sysctls.iter().all(|name| own.contains(&name.as_str()))
    })?;
    let never_safe = pod
        .unsafe_sysctls(NEWEST_KNOWN)
        .find(|name| refused.sysctls.iter().any(|theirs| theirs == name));
    let sysctl = never_safe.or(refused.sysctls.first().map(String::as_str))?.into();
    Some(WarningSign::RefusedSysctl { sysctl, node: refused.node.clone() })
}

/// A refused pod stays in the cluster long after the kubelets have been told to allow its sysctls.
fn runs_with_its_sysctls(case: Case, sysctls: &[&str]) -> bool {
    let Some(stored) = case.stored().filter(|stored| !stored.is_mid_rollout()) else {
        return false;
    };
    let ready = case
        .staying_pods()
        .into_iter()
        .flat_map(|pods| pods.members)
        .filter(|pod| pod.health == Health::Ready);
    let had: Vec<_> = stored.template.spec.unsafe_sysctls(0).collect();
    sysctls.iter().all(|name| had.contains(name))
        && ready.map(|_| 1).sum::<i64>() >= stored.replicas.max(1)
}
