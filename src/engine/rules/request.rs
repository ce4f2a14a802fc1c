//! What a rule is given, and what a mutating rule gives back.

use json_patch::PatchOperation;
use serde_json::Value;

use crate::engine::finding::Finding;
use crate::engine::policy::{Match, Policies};
use crate::model::cluster::Cluster;
use crate::objects::labels::Labels;
use crate::objects::meta::{Meta, ObjectRef};
use crate::objects::tags::Tags;
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{FieldError, Object};

/// A create or an update, from the API server or from a manifest.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// For a scale, the workload that is scaled.
    pub subject: &'a ObjectRef,
    pub object: &'a Object<'a>,
    /// The stored object, on an update.
    pub old: Option<&'a Object<'a>>,
    /// The objects are the subject's `Scale`.
    pub is_scale: bool,
    pub user: &'a str,
    pub groups: &'a [String],
    pub field_manager: &'a str,
    /// For an update that `check` has merged.
    pub manifests: Option<Manifests<'a>>,
}

#[derive(Clone, Copy)]
pub struct Manifests<'a> {
    pub sent: &'a Value,
    /// The object as Helm's release record has it.
    pub released: Option<&'a Value>,
}

impl<'a> Request<'a> {
    /// A write of the whole object, by nobody in particular.
    pub fn anonymous(
        subject: &'a ObjectRef,
        object: &'a Object<'a>,
        old: Option<&'a Object<'a>>,
    ) -> Self {
        Self {
            subject,
            object,
            old,
            is_scale: false,
            user: "",
            groups: &[],
            field_manager: "",
            manifests: None,
        }
    }

    /// The object as a workload. `None` for a scale, and for other kinds.
    pub fn workload(self) -> Result<Option<&'a Workload>, FieldError> {
        self.as_workload(Some(self.object))
    }

    pub fn old_workload(self) -> Result<Option<&'a Workload>, FieldError> {
        self.as_workload(self.old)
    }

    /// A `Scale` has none of its own.
    pub fn tags(self, context: Context) -> Tags {
        match self.workload() {
            Ok(Some(workload)) => Tags::of_workload(workload),
            _ if self.is_scale => context.cluster.tags_of(self.subject),
            _ => Tags::read(self.object.json()),
        }
    }

    fn as_workload(
        self,
        object: Option<&'a Object<'a>>,
    ) -> Result<Option<&'a Workload>, FieldError> {
        match (object, WorkloadKind::of(self.subject)) {
            (Some(object), Some(kind)) if !self.is_scale => {
                object.workload(kind, &self.subject.namespace).map(Some)
            }
            _ => Ok(None),
        }
    }
}

/// Everything that a verdict depends on, besides the request.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policies: &'a Policies,
    pub cluster: &'a Cluster,
}

impl Context<'_> {
    /// Whether a policy's `match` selects an object.
    pub(super) fn selects(&self, matcher: &Match, meta: &Meta) -> bool {
        self.selects_labels(matcher, &meta.namespace, &meta.labels)
    }

    pub(super) fn selects_labels(&self, matcher: &Match, namespace: &str, labels: &Labels) -> bool {
        let is_exempt = self.policies.settings.is_exempt(namespace);
        matcher.selects(namespace, is_exempt, labels, || self.cluster.namespace_labels(namespace))
    }
}

/// A patch against the request's object, and the findings that explain it.
#[derive(Debug, Default)]
pub struct Mutation {
    pub patch: Vec<PatchOperation>,
    pub findings: Vec<Finding>,
    /// The patch is right only if the index has seen what was created just before.
    pub is_provisional: bool,
}
