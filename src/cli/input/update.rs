//! A manifest's update of a stored object: merged here, or by the API server in a dry run.

use kube::api::Patch;
use kube::core::Status;
use kube::core::response::StatusCause;
use serde_json::Value;

use crate::cli::snapshot::{Doubt, Revealed, reveal};
use crate::client::{Api, ApiError};
use crate::model::apply::{Applied, Schema, Tool, apply};
use crate::model::installers::Installers;
use crate::objects::Object;
use crate::objects::meta::ObjectRef;
use crate::objects::text::some_of;
use crate::objects::workload::TemplateEdits;

const IMMUTABLE: &str = "field is immutable";

pub(super) struct Update {
    pub stored: Object<'static>,
    /// The manifest merged into it.
    pub merged: Object<'static>,
    /// The manifest as its tool sends it.
    pub sent: Value,
    /// The object as Helm's release record has it.
    pub released: Option<Value>,
    pub tool: Tool,
    /// Nothing records which of the stored fields the tool wrote, and that matters.
    pub is_guess: bool,
    /// What a snapshot's hidden values leave open.
    pub doubt: Option<Doubt>,
    /// Why the API server would not store it.
    pub refusal: Option<String>,
    /// It takes fields from other managers, which Helm and kubectl do only if they are forced.
    pub has_conflicts: bool,
    schema: Schema,
}

impl Update {
    pub fn new(
        stored: &Value,
        manifest: &Value,
        released: Option<Value>,
        schema: Schema,
        installers: &Installers,
    ) -> Self {
        let Revealed { object: stored, doubt } = reveal(stored, manifest);
        let Applied { object, sent, tool, is_guess } =
            apply(&stored, manifest, released.as_ref(), schema, installers);
        let [stored, merged] = [stored, object].map(Object::from_tree);
        Self {
            stored,
            merged,
            sent,
            released,
            tool,
            is_guess,
            doubt,
            refusal: None,
            has_conflicts: false,
            schema,
        }
    }

    /// The API server knows every default, and calls the other webhooks. Where it does not answer,
    /// as for a user who may only read, the merge that was made here stands.
    pub async fn ask_server(&mut self, api: &Api, subject: &ObjectRef) {
        let (Ok(stored), Ok(merged)) = (self.stored.tree(), self.merged.tree()) else { return };
        let Some(template) = self.template_to_ask_about(subject, stored) else { return };
        let patch = match &self.tool {
            Tool::ServerSide { .. } => Patch::Apply(self.sent.clone()),
            _ => Patch::Json(json_patch::diff(stored, merged)),
        };
        let manager = self.tool.field_manager();
        let mut answer = api.dry_run(subject, manager, &patch, false).await;
        if matches!(patch, Patch::Apply(_)) && answer.as_ref().is_err_and(ApiError::is_conflict) {
            self.has_conflicts = matches!(manager, "helm" | "kubectl");
            answer = api.dry_run(subject, manager, &patch, true).await;
        }
        match answer {
            // Our own webhook has added something. That is for the review here to do and report.
            Ok(answer) if records(&answer, template).ne(records(stored, template)) => {}
            Ok(answer) => (self.merged, self.is_guess) = (Object::from_tree(answer), false),
            Err(ApiError::Status(status)) => self.refusal = refusal(&status),
            Err(_) => {}
        }
    }

    /// The pointer to the pod template, if a dry run is of use. A Job or a Pod is replaced and not
    /// updated, and a resource of another version cannot be compared with the stored one.
    fn template_to_ask_about(&self, subject: &ObjectRef, stored: &Value) -> Option<&'static str> {
        match self.schema {
            Schema::Workload(kind) if kind.template_edits == TemplateEdits::Always => {
                Some(kind.template_pointer)
            }
            Schema::Defaulted if stored["apiVersion"] == subject.api_version => Some(""),
            _ => None,
        }
    }
}

/// The fields that the API server finds invalid, without their values, which it quotes. A patch that
/// no longer applies is invalid too, but for no cause in the object.
fn refusal(status: &Status) -> Option<String> {
    let causes = &status.details.as_ref().filter(|_| status.code == 422)?.causes;
    let each = causes.iter().map(|StatusCause { reason, message, field }| {
        let why = match &**reason {
            "FieldValueForbidden" | "FieldValueRequired" => message,
            _ if message.ends_with(IMMUTABLE) => IMMUTABLE,
            _ => message.split(':').next().unwrap_or_default(),
        };
        format!("{field}: {why}")
    });
    Some(some_of(each, 3)).filter(|causes| !causes.is_empty())
}

/// Plimsoll's annotations on the pod template.
fn records<'a>(object: &'a Value, template: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    let annotations = &object.pointer(template).unwrap_or_default()["metadata"]["annotations"];
    annotations
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| key.starts_with("plimsoll.dev/"))
}
