//! From one entry of a policy's `podSets` to a pod set.

use std::sync::Arc;

use serde_json::Value;

use super::scope::{Rendered, Scope};
use super::template::{Layered, payload};
use crate::engine::policy::operator::{ClaimMapping, PodSetMapping, RolloutMapping, RolloutType};
use crate::objects::FieldError;
use crate::objects::field_path::FieldPath;
use crate::objects::selector::Selector;
use crate::objects::volume::Claim;
use crate::objects::workload::{
    Fields, Mapped, Ownership, Placement, PodSet, Progress, Reported, Rollout, Template,
};

/// What holds for all sets of a resource.
pub(super) struct ResourceState {
    pub is_paused: bool,
    pub doubt: Option<String>,
}

pub(super) fn read(
    mapping: &PodSetMapping,
    scope: &Scope,
    state: &ResourceState,
) -> Result<PodSet, FieldError> {
    let (replicas, shards) = (scope.render(&mapping.replicas)?, scope.render(&mapping.shards)?);
    let shard_count = count(&shards)?.unwrap_or(1).max(1);
    let total = required(count(&replicas)?, &replicas, "number of pods")? * shard_count;
    let name = scope.render(&mapping.name)?;
    let selector = read_selector(&scope.render(&mapping.selector)?)?;

    let layered = Layered::build(&mapping.template, scope)?;
    let template = read_template(&layered, &selector, &mapping.ignored_containers)?;
    let scope = &scope.with_pod(&layered.pod);
    let (rollout, max_unavailable) = read_rollout(&mapping.rollout, scope)?;
    let mapped = Mapped {
        fields: Fields {
            replicas: replicas.whole_origin(),
            shards: shards.whole_origin(),
            resources: layered.origin_of_resources(),
            tolerations: layered.origin_of_field("tolerations"),
            node_selector: layered.origin_of_field("nodeSelector"),
            max_unavailable,
        },
        shards: shard_count,
        // Each shard has its own revisions, and its own numbers.
        revision_label: mapping.revision_label.clone().filter(|_| shard_count == 1),
        latest_revision: scope.render(&mapping.latest_revision)?.read()?,
        can_shrink: mapping.can_shrink.unwrap_or(true),
        doubt: state.doubt.clone(),
        described: template.spec.clone(),
        payload: if rollout.keeps_old_pods() { payload(&layered.pod) } else { Value::Null },
    };
    Ok(PodSet {
        name: required(name.read()?, &name, "name")?,
        replicas: total.min(i32::MAX.into()),
        template,
        selector: Some(selector),
        claim_templates: read_claims(&mapping.claims, scope)?,
        first_ordinal: count(&scope.render(&mapping.first_ordinal)?)?.filter(|_| shard_count == 1),
        is_ordered: false,
        placement: Placement::Replicas,
        ownership: &Ownership::Selected,
        added_labels: &[],
        rollout,
        progress: Progress::Settled,
        reported: Reported::default(),
        suspended: state.is_paused,
        is_queued: false,
        mapped: Some(Arc::new(mapped)),
    })
}

fn count(rendered: &Rendered) -> Result<Option<i64>, FieldError> {
    Ok(rendered.read::<i32>()?.map(|number| number.max(0).into()))
}

fn required<T>(value: Option<T>, rendered: &Rendered, what: &str) -> Result<T, FieldError> {
    value.ok_or_else(|| FieldError {
        field: rendered.whole_origin().unwrap_or_default(),
        cause: format!("it gives a pod set no {what}"),
    })
}

/// An empty selector would make every pod of the namespace the set's own.
fn read_selector(rendered: &Rendered) -> Result<Selector, FieldError> {
    required(rendered.read::<Selector>()?.filter(|one| !one.is_empty()), rendered, "selector")
}

/// A later container without resources is left out: it may only be a patch for one that the
/// operator adds and sizes.
fn read_template(
    layered: &Layered,
    selector: &Selector,
    ignored: &[String],
) -> Result<Template, FieldError> {
    let mut template = layered.read()?.unwrap_or_default();
    let labels = &mut template.metadata.get_or_insert_default().labels;
    let others = labels.filtered(|key| selector.match_labels.get(key).is_none());
    *labels = others.iter().chain(selector.match_labels.iter()).collect();

    let spec = &mut template.spec;
    let Some(first) = spec.containers.first().map(|first| first.name.clone()) else {
        let field = layered.origin_of_field("containers").unwrap_or_default();
        return Err(FieldError { field, cause: "it gives a pod set no container".into() });
    };
    for containers in [&mut spec.containers, &mut spec.init_containers] {
        containers.retain(|one| {
            (!one.resources.is_empty() || one.name == first)
                && !ignored.iter().any(|name| *name == *one.name)
        });
    }
    // A CRD may fill this in, and a file then differs from what is stored.
    let ports = spec.all_containers_mut().flat_map(|container| &mut container.ports);
    ports.filter(|port| port.protocol.is_empty()).for_each(|port| port.protocol = "TCP".into());
    Ok(template)
}

fn read_claims(mappings: &[ClaimMapping], scope: &Scope) -> Result<Vec<Claim>, FieldError> {
    let mut claims = Vec::new();
    for mapping in mappings {
        for scope in scope.each(mapping.for_each.as_ref(), &mapping.r#if, &mapping.unless)? {
            claims.extend(scope.render(&mapping.claim)?.read::<Claim>()?);
        }
    }
    claims.retain(|claim| claim.size.millis() > 0);
    Ok(claims)
}

/// With the field that sets `maxUnavailable`.
fn read_rollout(
    mappings: &[RolloutMapping],
    scope: &Scope,
) -> Result<(Rollout, Option<FieldPath>), FieldError> {
    let mapping = mappings.iter().find(|one| scope.allows(&one.r#if, &one.unless));
    let max_surge = scope.render(mapping.and_then(|one| one.max_surge.as_ref()))?;
    let max_unavailable = scope.render(mapping.and_then(|one| one.max_unavailable.as_ref()))?;
    let rollout = match mapping.map_or(RolloutType::DeleteFirst, |one| one.r#type) {
        RolloutType::DeleteFirst => Rollout::one_by_one(),
        RolloutType::Surge => Rollout::surge(max_surge.read()?, max_unavailable.read()?),
        RolloutType::BlueGreen => Rollout::BlueGreen,
        RolloutType::OnDelete => Rollout::OnDelete,
    };
    Ok((rollout, max_unavailable.whole_origin()))
}
