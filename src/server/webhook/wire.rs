//! The AdmissionReview wire format.
//!
//! The body is parsed once, into a [`Review`] that owns what it needs and so can move to a worker
//! thread. The objects in it stay text until a rule asks for them. `kube`'s own `AdmissionReview`
//! is not used, because it parses both objects whole before anything is known about them.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::limits::Refusal;
use crate::engine::policy::Policies;
use crate::engine::policy::operator::Resource;
use crate::engine::review::Outcome;
use crate::engine::rules::Request;
use crate::objects::Object;
use crate::objects::meta::{Identity, ObjectRef, group_of};
use crate::objects::text::one_line;
use crate::objects::workload::WorkloadKind;

const KIND: &str = "AdmissionReview";
const API_VERSIONS: [&str; 2] = ["admission.k8s.io/v1", "admission.k8s.io/v1beta1"];
const LONGEST_AUDIT_ANNOTATION: usize = 1024;

pub struct Review {
    api_version: &'static str,
    uid: String,
    /// The object that the request is about: for a scale, the workload.
    pub subject: ObjectRef,
    /// `None` for what always passes: deletes, and every subresource but `scale`.
    object: Option<Box<RawValue>>,
    old: Option<Box<RawValue>>,
    is_scale: bool,
    pub user: String,
    groups: Vec<String>,
    field_manager: String,
    pub is_dry_run: bool,
}

impl Review {
    pub fn parse(body: &[u8], policies: &Policies) -> Result<Self, Refusal> {
        let text = str::from_utf8(body).map_err(Refusal::malformed)?;
        let Envelope { api_version, kind, request } =
            serde_json::from_str(text).map_err(Refusal::malformed)?;
        let known = API_VERSIONS.into_iter().find(|known| *known == api_version && kind == KIND);
        let Some(api_version) = known else {
            return Err(Refusal::malformed(format!("found the kind {kind:?} of {api_version:?}")));
        };
        Ok(Self {
            api_version,
            subject: request.subject(policies),
            object: request.object.filter(|_| request.is_reviewed()).map(ToOwned::to_owned),
            old: request
                .old_object
                .filter(|_| request.operation == Operation::Update)
                .map(ToOwned::to_owned),
            is_scale: request.is_scale(),
            uid: request.uid,
            user: request.user_info.username,
            groups: request.user_info.groups.unwrap_or_default(),
            field_manager: request.options.unwrap_or_default().field_manager,
            is_dry_run: request.dry_run == Some(true),
        })
    }

    /// For an update that is meant to be stored and changes something, the stored resource version.
    pub fn version_to_replace(&self) -> Option<String> {
        let (new, old) = (self.object.as_deref()?, self.old.as_deref()?);
        (!self.is_dry_run && new.get() != old.get()).then(|| Identity::of(old).resource_version)
    }

    /// Calls `review` with the request, unless it always passes. Whatever the rules parse of its
    /// objects is freed on return.
    pub fn with_request<T>(&self, review: impl FnOnce(Request) -> T) -> Option<T> {
        let object = Object::from_text(Cow::Borrowed(self.object.as_deref()?));
        let old = self.old.as_deref().map(|old| Object::from_text(Cow::Borrowed(old)));
        Some(review(Request {
            subject: &self.subject,
            object: &object,
            old: old.as_ref(),
            is_scale: self.is_scale,
            user: &self.user,
            groups: &self.groups,
            field_manager: &self.field_manager,
            manifests: None,
        }))
    }

    pub fn answer(&self, outcome: &Outcome) -> Vec<u8> {
        let denial = outcome.denial();
        let mut response = Response {
            uid: &self.uid,
            allowed: denial.is_none(),
            status: denial.map(|message| Status { code: 403, message }),
            patch_type: None,
            patch: None,
            warnings: outcome.warnings(),
            audit_annotations: BTreeMap::new(),
        };
        if !outcome.patch.is_empty() {
            let mut patch = Vec::with_capacity(512);
            let _ = serde_json::to_writer(&mut patch, &outcome.patch);
            response.patch_type = Some("JSONPatch");
            response.patch = Some(Base64(patch));
        }
        for decision in outcome.findings.iter().filter(|finding| finding.is_decision()) {
            let message = one_line(&decision.message.to_string(), LONGEST_AUDIT_ANNOTATION);
            response
                .audit_annotations
                .insert(decision.code.name(), [decision.mode.name(), &message].join(": "));
        }
        let mut body = Vec::with_capacity(1024);
        let answer = Answer { api_version: self.api_version, kind: KIND, response };
        let _ =
            answer.serialize(&mut serde_json::Serializer::with_formatter(&mut body, BytesAsBase64));
        body
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
struct Envelope<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(borrow)]
    request: AdmissionRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AdmissionRequest<'a> {
    uid: String,
    #[serde(default, borrow)]
    kind: Type<'a>,
    #[serde(default, borrow)]
    resource: Type<'a>,
    sub_resource: Option<&'a str>,
    name: Option<String>,
    namespace: Option<String>,
    operation: Operation,
    #[serde(default)]
    user_info: User,
    object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
    dry_run: Option<bool>,
    options: Option<Options>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Operation {
    Create,
    Update,
    Delete,
    Connect,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Type<'a> {
    group: &'a str,
    version: &'a str,
    kind: &'a str,
    resource: &'a str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
    groups: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    field_manager: String,
}

impl AdmissionRequest<'_> {
    fn is_scale(&self) -> bool {
        self.sub_resource == Some("scale")
    }

    fn is_reviewed(&self) -> bool {
        let is_write = matches!(self.operation, Operation::Create | Operation::Update);
        is_write && matches!(self.sub_resource, None | Some("" | "scale"))
    }

    /// A scale names its workload's kind by the plural alone.
    fn scaled_kind<'p>(&self, policies: &'p Policies) -> Option<(&'p str, &'p str)> {
        let built_in = WorkloadKind::all().map(|kind| (kind.api_version, kind.name, kind.plural));
        let custom = policies.operator.iter().map(|policy| {
            let Resource { api_version, kind, plural, .. } = &policy.spec.resource;
            (api_version.as_str(), kind.as_str(), plural.as_str())
        });
        let (api_version, kind, _) = built_in.chain(custom).find(|(api_version, _, plural)| {
            *plural == self.resource.resource && group_of(api_version) == self.resource.group
        })?;
        Some((api_version, kind))
    }

    fn subject(&self, policies: &Policies) -> ObjectRef {
        let namespace = self.namespace.as_deref().unwrap_or_default();
        let name = self.name.as_deref().unwrap_or_default();
        if self.is_scale()
            && let Some((api_version, kind)) = self.scaled_kind(policies)
        {
            return ObjectRef::new(api_version, kind, namespace, name);
        }
        match self.kind {
            Type { group: "", version, kind, .. } => ObjectRef::new(version, kind, namespace, name),
            Type { group, version, kind, .. } => {
                ObjectRef::new(&[group, version].join("/"), kind, namespace, name)
            }
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Answer<'a> {
    api_version: &'a str,
    kind: &'a str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<Base64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    message: String,
}

/// Base64 needs no escaping, and looking for what does would take a twentieth of a mutation.
struct Base64(Vec<u8>);

impl Serialize for Base64 {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

struct BytesAsBase64;

impl serde_json::ser::Formatter for BytesAsBase64 {
    fn write_byte_array<W: ?Sized + io::Write>(
        &mut self,
        out: &mut W,
        bytes: &[u8],
    ) -> io::Result<()> {
        write!(out, "\"{}\"", BASE64_STANDARD.encode(bytes))
    }
}
