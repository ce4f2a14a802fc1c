//! HPAs whose minimum or maximum the nodes or the quota have no room for.

use super::wording;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::mapping;
use crate::engine::rules::Context;
use crate::engine::rules::fit::{self, Change, Prospect, Scaling};
use crate::model::cluster::kinds;
use crate::model::cluster::projections::Hpa;
use crate::model::cluster::view::View;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Placement, Progress, Workload};

/// The lower of an HPA's two bounds that does not fit.
pub(super) struct Overreach<'a> {
    pub hpa: &'a str,
    pub workload: &'a Workload,
    /// `minReplicas` or `maxReplicas`.
    pub field: &'static str,
    pub replicas: i64,
    pub placeable: i64,
    pub cause: String,
}

pub(super) fn judge(subject: &ObjectRef, hpa: &Hpa, context: Context) -> Vec<Finding> {
    let (target, view) = (hpa.target_in(&subject.namespace), View::of(context.cluster));
    let mapped = mapping::stored(&target, context.policies, &view).ok().flatten();
    let Some(workload) = view.workload(&target).or(mapped.as_ref()) else { return Vec::new() };
    let is_rolling = workload.pod_sets().any(|set| set.progress != Progress::Settled);
    Vec::from_iter(overreach(&subject.name, hpa, workload, is_rolling, &view, context))
}

/// On a create and a new template, which are what changes the size of a replica.
pub(super) fn advise(
    workload: &Workload,
    change: Change<&Workload>,
    context: Context,
) -> Vec<Finding> {
    if matches!(change, Change::Update { new_template: false, .. }) {
        return Vec::new();
    }
    let hpas = context.cluster.hpas_of(workload);
    let each = hpas.filter_map(|(name, hpa)| {
        overreach(name, hpa, workload, true, &View::of(context.cluster), context)
    });
    each.collect()
}

fn overreach(
    name: &str,
    hpa: &Hpa,
    workload: &Workload,
    is_rolling: bool,
    view: &View,
    context: Context,
) -> Option<Finding> {
    let meta = &workload.meta;
    let policy = fit::policy_for(&meta.namespace, &meta.labels, context.policies, view)?;
    // With several sets or shards, what the HPA writes is not a number of pods. And it leaves a
    // workload alone that has been scaled to 0.
    let pod_set = workload.pod_sets().next().filter(|set| {
        let counts_pods = set.mapped.as_ref().is_none_or(|mapped| mapped.fields.shards.is_none());
        workload.pod_sets.len() == 1
            && counts_pods
            && set.placement == Placement::Replicas
            && set.replicas > 0
    })?;
    let scaling = Scaling::new(pod_set, is_rolling, context.policies, view);
    let Prospect::FallsShort { placeable, cause, .. } = scaling.prospect(hpa.max_replicas) else {
        return None;
    };
    let (field, replicas) = if placeable < hpa.min_replicas {
        ("minReplicas", hpa.min_replicas)
    } else {
        ("maxReplicas", hpa.max_replicas)
    };
    let message =
        wording::overreach(&Overreach { hpa: name, workload, field, replicas, placeable, cause });
    let hpa = kinds::HPAS.kind.objects().at(&meta.namespace, name);
    Some(Finding::new(policy, Severity::Warn, Code::HpaDoesNotFit, message).about(hpa, field))
}
