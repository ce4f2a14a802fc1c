//! The hand edits that wait to be undone.

use super::carried::is_carried;
use super::fate::Fate;
use super::{covers, wording};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::rules::Context;
use crate::model::cluster::Cluster;
use crate::model::installers::{Author, HandEdit};
use crate::objects::meta::ObjectRef;

/// The objects that have any, with repeats.
pub fn subjects(namespace: Option<&str>, context: Context) -> Vec<ObjectRef> {
    let all = context
        .cluster
        .hand_edits
        .edits
        .iter()
        .filter(|edit| !edit.is_settled())
        .map(|edit| &edit.object);
    let within = all.filter(|object| namespace.is_none_or(|only| only == object.namespace));
    within.filter(|object| covers(object, context.policies)).cloned().collect()
}

pub fn audit(object: &ObjectRef, context: Context) -> Vec<Finding> {
    let Context { policies, cluster } = context;
    let edits = cluster
        .hand_edits
        .of(object)
        .filter(|edit| covers(object, policies) && !may_be_autoscaled(edit, cluster));
    let each = edits.filter_map(|edit| {
        let fate = Fate::of(edit, None, context).filter(|_| !is_carried(edit, context))?;
        let message = wording::waiting(edit, &fate);
        Some(Finding {
            release: edit.release.to_string(),
            part: edit.field.to_string(),
            ..Finding::general(
                policies.settings.cap,
                Severity::Warn,
                Code::InstallerHandEdit,
                message,
            )
        })
    });
    each.collect()
}

/// KEDA scales to no replicas without a trace, and keeps an HPA for the rest.
fn may_be_autoscaled(edit: &HandEdit, cluster: &Cluster) -> bool {
    let has_an_hpa = |workload| cluster.hpas_of(workload).next().is_some();
    edit.field.is_replicas()
        && edit.by == Author::default()
        && cluster.workload(&edit.object).is_some_and(has_an_hpa)
}
