//! What a request does to a workload, whether it writes the whole object or only its `scale`.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::Value;

use crate::engine::mapping::Mapping;
use crate::engine::policy::Policies;
use crate::engine::rules::Request;
use crate::engine::rules::fit::Change;
use crate::model::cluster::projections::Fingerprint;
use crate::model::cluster::view::View;
use crate::objects::field_path::FieldPath;
use crate::objects::workload::{Progress, Workload, WorkloadKind};
use crate::objects::{FieldError, Object};

pub struct WorkloadChange<'a> {
    new: Cow<'a, Workload>,
    old: Option<Cow<'a, Workload>>,
    new_template: bool,
    revision: Option<Fingerprint>,
}

impl<'a> WorkloadChange<'a> {
    /// `None` for other kinds, and for the scale of a workload that the index does not hold.
    pub fn read(
        request: Request<'a>,
        policies: &Policies,
        view: &View<'a>,
    ) -> Result<Option<Self>, FieldError> {
        let Some(kind) = WorkloadKind::of(request.subject) else {
            return Self::of_custom_resource(request, policies, view);
        };
        if request.is_scale {
            let Some(stored) = view.workload(request.subject) else { return Ok(None) };
            let old = match request.old {
                Some(scale) => scaled(stored, scale)?,
                None => Cow::Borrowed(stored),
            };
            let new = scaled(stored, request.object)?;
            return Ok(Some(Self { new, old: Some(old), new_template: false, revision: None }));
        }

        // Templates are compared whole, since any field causes a rollout. The workloads are then
        // read from those trees, and not from the text again.
        let new_template = match request.old {
            Some(old) if !kind.is_pod() => {
                let pointer = kind.template_pointer;
                old.tree()?.pointer(pointer) != request.object.tree()?.pointer(pointer)
            }
            _ => false,
        };
        let Some(new) = request.workload()?.map(Cow::Borrowed) else { return Ok(None) };
        let old = request.old_workload()?.map(Cow::Borrowed);
        let is_unsettled =
            old.iter().flat_map(|old| old.pod_sets()).any(|set| set.progress != Progress::Settled);
        let template =
            if is_unsettled { request.object.tree()?.pointer(kind.template_pointer) } else { None };
        Ok(Some(Self { new, old, new_template, revision: template.map(Fingerprint::of) }))
    }

    /// `None` also where no operator policy matches, or the one that does exempts the writer.
    fn of_custom_resource(
        request: Request,
        policies: &Policies,
        view: &View,
    ) -> Result<Option<Self>, FieldError> {
        let Request { subject, user, groups, field_manager, .. } = request;
        if !policies.describe(subject) {
            return Ok(None);
        }
        let resource = if request.is_scale {
            let Some(stored) = view.index().custom.get(subject) else { return Ok(None) };
            Cow::Owned(stored)
        } else {
            Cow::Borrowed(request.object.tree()?)
        };
        let Some(mapping) = Mapping::find(subject, &resource, policies, view.index())? else {
            return Ok(None);
        };
        let policy = &mapping.policy.spec;
        if policy.exempt.include(user, groups, field_manager) {
            return Ok(None);
        }

        let read = |object: &Object| match (request.is_scale, &policy.scale) {
            (false, _) => mapping.workload(object.tree()?, view),
            (true, Some(field)) => mapping.workload(&with_scale(&resource, field, object)?, view),
            (true, None) => mapping.workload(&resource, view),
        };
        // If the old version cannot be read, the new one is judged as a create.
        let old = request.old.and_then(|old| read(old).ok());
        let mut new = read(request.object)?;
        // Outside the webhook, the stored version comes from the index.
        if user.is_empty() {
            mapping.doubt_if_kind_is_unknown(&mut new, view);
        }
        Ok(Some(Self {
            new: Cow::Owned(new),
            old: old.map(Cow::Owned),
            new_template: false,
            revision: None,
        }))
    }

    pub fn workload(&self) -> &Workload {
        &self.new
    }

    /// The workload as it is once stored, before its controller has seen it.
    pub(super) fn stored(&self) -> Workload {
        let mut workload = self.new.clone().into_owned();
        for set in &mut workload.pod_sets {
            if self.new_template && set.progress == Progress::Settled {
                set.progress = Progress::Unobserved;
            }
        }
        workload
    }

    pub fn for_fit(&self) -> Change<&Workload> {
        match &self.old {
            Some(old) => {
                Change::Update { old, new_template: self.new_template, revision: self.revision }
            }
            None => Change::Create,
        }
    }

    pub(super) fn touches_template_or_labels(&self) -> bool {
        self.new_template
            || self.old.as_ref().is_none_or(|old| old.meta.labels != self.new.meta.labels)
    }

    pub(super) fn touches_annotations(&self) -> bool {
        self.old.as_ref().is_none_or(|old| old.meta.annotations != self.new.meta.annotations)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scale {
    spec: ScaleSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleSpec {
    replicas: i32,
}

fn scaled(workload: &Workload, scale: &Object) -> Result<Cow<'static, Workload>, FieldError> {
    let Scale { spec } = scale.json().read()?;
    Ok(Cow::Owned(workload.scaled_to(spec.replicas.into())))
}

fn with_scale(resource: &Value, field: &FieldPath, scale: &Object) -> Result<Value, FieldError> {
    let Scale { spec } = scale.json().read()?;
    let mut scaled = resource.clone();
    field.set(&mut scaled, spec.replicas.into());
    Ok(scaled)
}
