//! The AdmissionReview wire format. A request borrows from its body, and its objects stay unparsed.

use std::borrow::Cow;
use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::limits::Refusal;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::WorkloadKind;
use crate::review::Outcome;
use crate::rules::Request;
use crate::text::one_line;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object")]
pub struct Review<'a> {
    api_version: &'a str,
    kind: &'a str,
    #[serde(borrow)]
    pub request: AdmissionRequest<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AdmissionRequest<'a> {
    #[serde(borrow)]
    uid: Cow<'a, str>,
    #[serde(default, borrow)]
    kind: Type<'a>,
    #[serde(default, borrow)]
    resource: Type<'a>,
    sub_resource: Option<&'a str>,
    name: Option<String>,
    namespace: Option<String>,
    pub operation: Operation,
    #[serde(default, borrow)]
    pub user_info: User<'a>,
    pub object: Option<&'a RawValue>,
    old_object: Option<&'a RawValue>,
    pub dry_run: Option<bool>,
    options: Option<Options>,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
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
pub struct User<'a> {
    #[serde(borrow)]
    pub username: Cow<'a, str>,
    groups: Option<Vec<Cow<'a, str>>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Options {
    field_manager: String,
}

impl<'a> Review<'a> {
    pub fn parse(body: &'a str) -> Result<Self, Refusal> {
        let review: Self =
            serde_json::from_str(body).map_err(|error| Refusal::Malformed(error.to_string()))?;
        if review.kind != "AdmissionReview"
            || !matches!(review.api_version, "admission.k8s.io/v1" | "admission.k8s.io/v1beta1")
        {
            return Err(Refusal::Malformed(format!(
                "found the kind {:?} of {:?}",
                review.kind, review.api_version
            )));
        }
        Ok(review)
    }

    pub fn answer(&self, outcome: &Outcome) -> Vec<u8> {
        let denial = outcome.denial();
        let patch = (!outcome.patch.is_empty()).then(|| {
            BASE64_STANDARD.encode(serde_json::to_vec(&outcome.patch).unwrap_or_default())
        });
        let decisions = outcome.findings.iter().filter(|finding| finding.is_decision());
        let response = Response {
            uid: &self.request.uid,
            allowed: denial.is_none(),
            status: denial.map(|message| Status { code: 403, message }),
            patch_type: patch.as_ref().map(|_| "JSONPatch"),
            patch,
            warnings: outcome.warnings(),
            audit_annotations: decisions
                .map(|f| {
                    (
                        f.code.name(),
                        [f.mode.name(), &one_line(&f.message.to_string(), 1024)].join(": "),
                    )
                })
                .collect(),
        };
        let mut body = Vec::with_capacity(1024);
        let _ = serde_json::to_writer(
            &mut body,
            &Answer { api_version: self.api_version, kind: self.kind, response },
        );
        body
    }
}

impl AdmissionRequest<'_> {
    fn is_scale(&self) -> bool {
        self.sub_resource == Some("scale")
    }

    /// The object that the request is about: for a scale, the workload.
    pub fn subject(&self) -> ObjectRef {
        let Type { group, version, kind, .. } = self.kind;
        let is_parent = |kind: &&WorkloadKind| {
            kind.plural == self.resource.resource && kind.group() == self.resource.group
        };
        let (api_version, kind) =
            match self.is_scale().then(|| WorkloadKind::all().find(is_parent)).flatten() {
                Some(parent) => (parent.api_version.into(), parent.name),
                None if group.is_empty() => (version.into(), kind),
                None => ([group, version].join("/"), kind),
            };
        let (namespace, name) =
            (self.namespace.clone().unwrap_or_default(), self.name.clone().unwrap_or_default());
        ObjectRef { api_version, kind: kind.into(), namespace, name }
    }

    /// `None` for what always passes: deletes, and every subresource but `scale`.
    pub fn to_review<'r>(&'r self, subject: &'r ObjectRef) -> Option<Request<'r>> {
        let is_write = matches!(self.operation, Operation::Create | Operation::Update);
        (is_write && (self.is_scale() || self.sub_resource.is_none_or(str::is_empty))).then_some(
            Request {
                subject,
                object: self.object?,
                old: self.old_object.filter(|_| self.operation == Operation::Update),
                is_scale: self.is_scale(),
                user: &self.user_info.username,
                groups: self.user_info.groups.as_deref().unwrap_or_default(),
                field_manager: self.options.as_ref().map_or("", |options| &options.field_manager),
            },
        )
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
    patch: Option<String>,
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
