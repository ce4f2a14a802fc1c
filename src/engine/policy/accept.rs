//! `AcceptPolicy`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::Match;
use super::status::PolicyStatus;
use crate::engine::code::{Acceptance, BadAcceptance};
use crate::objects::FieldError;

/// Accepts warnings for many objects, as the annotation plimsoll.dev/accept does for one. It lifts no
/// denial.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "plimsoll.dev",
    version = "v1alpha1",
    kind = "AcceptPolicy",
    status = "PolicyStatus"
)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct AcceptPolicySpec {
    /// The objects whose warnings are accepted.
    pub r#match: Match,
    /// The codes of those warnings, such as fit-no-spare-node.
    pub codes: Vec<String>,
    /// Why they are accepted. Reports show it.
    pub reason: String,
    /// The last day on which they are, as YYYY-MM-DD in UTC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<String>,
}

/// A valid one.
#[derive(Debug, Clone)]
pub struct Accepting {
    pub r#match: Match,
    pub acceptance: Acceptance,
}

impl AcceptPolicySpec {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        self.r#match.check()
    }

    pub(super) fn named(self, name: &str) -> Result<Accepting, FieldError> {
        let read = Acceptance::new(&self.codes, &self.reason, self.until.as_deref());
        let acceptance = read.map_err(|fault| {
            let field = match fault {
                BadAcceptance::NoReason => "spec.reason",
                BadAcceptance::Date(_) => "spec.until",
                _ => "spec.codes",
            };
            FieldError::new(field, fault.to_string())
        })?;
        let acceptance = Acceptance { policy: Some(name.into()), ..acceptance };
        Ok(Accepting { r#match: self.r#match, acceptance })
    }
}
