//! From a custom resource to the workload that its operator makes of it.
//!
//! An operator policy is a set of templates. A `Scope` fills them in from the resource, `template`
//! lays the pod template's layers on each other, and `pod_set` reads the result into the types that
//! built-in workloads have. The rules then judge it like any other. Since an operator can add to
//! its pods, `caution` drops whatever would hold only for the pods as they are described.

mod caution;
mod merge;
mod pod_set;
mod scope;
mod template;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde_json::Value;

use self::pod_set::ResourceState;
use self::scope::Scope;
use crate::engine::policy::{Active, OperatorPolicySpec, Policies};
use crate::model::cluster::Cluster;
use crate::model::cluster::view::View;
use crate::objects::meta::{Meta, ObjectRef, Parts, Unread};
use crate::objects::workload::{CustomKind, Workload};
use crate::objects::{FieldError, Json};

/// One resource, and the policy that describes it.
pub struct Mapping<'a> {
    subject: &'a ObjectRef,
    pub policy: &'a Active<OperatorPolicySpec>,
}

impl<'a> Mapping<'a> {
    /// The strictest policy that matches.
    pub fn find(
        subject: &'a ObjectRef,
        resource: &Value,
        policies: &'a Policies,
        cluster: &Cluster,
    ) -> Result<Option<Self>, FieldError> {
        let Meta { namespace, labels, .. } = &meta_of(subject, resource)?;
        let is_exempt = policies.settings.is_exempt(namespace);
        let policy = policies.operators_of(subject).find(|policy| {
            let namespace_labels = || cluster.namespace_labels(namespace);
            policy.spec.r#match.selects(namespace, is_exempt, labels, namespace_labels)
        });
        Ok(policy.map(|policy| Self { subject, policy }))
    }

    /// `resource` is the subject in any version: as it is, was or would be.
    pub fn workload(&self, resource: &Value, view: &View) -> Result<Workload, FieldError> {
        let Self { subject, policy } = self;
        let (related, unreadable) = self.related(resource, view.index());
        let scope = Scope::new(resource, &related);
        let mut uncertain = policy.spec.uncertain.iter();
        let uncertainty = uncertain.find(|one| scope.allows(&one.r#if, &one.unless));
        let state = ResourceState {
            is_paused: policy.spec.paused_if.iter().any(|condition| scope.holds(condition)),
            doubt: unreadable.or_else(|| uncertainty.map(|one| one.because.clone())),
        };

        let mut sets = Vec::new();
        for mapping in &policy.spec.pod_sets {
            for scope in scope.each(mapping.for_each.as_ref(), &mapping.r#if, &mapping.unless)? {
                sets.push(pod_set::read(mapping, &scope, &state)?);
            }
        }
        let kind = CustomKind {
            api_version: subject.api_version.clone(),
            name: subject.kind.clone(),
            policy: policy.name.clone(),
        };
        let mut workload = Workload::custom(kind, meta_of(subject, resource)?, sets);
        caution::apply(&mut workload, view);
        Ok(workload)
    }

    /// Where its kind is not known, a resource whose pods exist may be an update that makes nothing
    /// worse.
    pub fn doubt_if_kind_is_unknown(&self, workload: &mut Workload, view: &View) {
        let Some(why) = view.index().custom.doubt(self.subject) else { return };
        if workload.pod_sets().all(|set| view.pods().own(set, true).is_empty()) {
            return;
        }
        for mapped in workload.pod_sets.iter_mut().filter_map(|set| set.mapped.as_mut()) {
            let doubt = format!("{}: {why}", self.policy.spec.resource.plural);
            Arc::make_mut(mapped).doubt.get_or_insert(doubt);
        }
    }

    /// Null if there is none. With it comes the reason, if any, why that cannot be trusted.
    fn related(&self, resource: &Value, cluster: &Cluster) -> (Value, Option<String>) {
        let Some(related) = &self.policy.spec.related else { return (Value::Null, None) };
        let name =
            Scope::new(resource, &Value::Null).render(&related.name).unwrap_or_default().value;
        let object = ObjectRef {
            namespace: self.subject.namespace.clone(),
            name: name.as_str().unwrap_or_default().into(),
            ..related.objects()
        };
        match (cluster.custom.get(&object), cluster.custom.doubt(&object)) {
            (Some(found), _) => (found, None),
            (None, doubt) => (Value::Null, doubt.map(|why| format!("{}: {why}", related.plural))),
        }
    }
}

/// The stored resource as a workload. `None` if there is none, or no policy matches it.
pub fn stored(
    subject: &ObjectRef,
    policies: &Policies,
    view: &View,
) -> Result<Option<Workload>, FieldError> {
    let Some(resource) = view.index().custom.get(subject) else { return Ok(None) };
    let mapping = Mapping::find(subject, &resource, policies, view.index())?;
    mapping.map(|mapping| mapping.workload(&resource, view)).transpose()
}

/// Puts a resource into the index. If it asks for less than the version before it, the index also
/// learns which of its pods may be on their way out.
pub fn store(subject: &ObjectRef, resource: Value, policies: &Policies, cluster: &mut Cluster) {
    let read = |cluster: &Cluster| stored(subject, policies, &View::of(cluster)).ok().flatten();
    let has_changed =
        cluster.custom.get(subject).is_some_and(|old| old["spec"] != resource["spec"]);
    let old = if has_changed { read(cluster) } else { None };
    cluster.custom.put(subject, resource);
    if let Some(old) = old
        && let Some(new) = read(cluster)
    {
        cluster.put_rewritten(new.yielding_since(&old));
    }
}

fn meta_of(subject: &ObjectRef, resource: &Value) -> Result<Meta, FieldError> {
    let Parts::<Unread> { metadata, .. } = Json::Tree(resource).read()?;
    Ok(Meta { namespace: subject.namespace.clone(), ..metadata })
}
