//! Which tool deploys an object, by the marks that it has left on it.

use serde_json::{Map, Value};

use super::{Schema, owned};
use crate::model::installers::{Installed, Installers};
use crate::objects::drop_nulls;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{CLIENT_SIDE_APPLY, LAST_APPLIED, managed_fields, managers_of};

pub(super) const HELM_RELEASE: &str = "meta.helm.sh/release-name";

#[derive(Debug, Clone, PartialEq)]
pub enum Tool {
    /// `kubectl apply`, and whatever else keeps its annotation, as Argo CD does.
    Kubectl,
    /// Helm 3, or Helm 4 without server-side apply.
    Helm {
        manager: String,
    },
    ServerSide {
        manager: String,
    },
    /// The object shows neither a last manifest nor `managedFields`, which `kubectl get` leaves out.
    Unrecorded {
        is_helm: bool,
    },
}

impl Tool {
    /// Of the managers that apply whole manifests, the one that owns most of this one. What an
    /// operator or an add-on manager writes, a user can only edit with kubectl.
    pub(super) fn of(
        stored: &Value,
        manifest: &Value,
        schema: Schema,
        installers: &Installers,
    ) -> Self {
        let has = |annotation: &str| stored["metadata"]["annotations"].get(annotation).is_some();
        let entries = managed_fields(stored);
        if entries.is_empty() && !has(LAST_APPLIED) {
            return match schema {
                Schema::Plain | Schema::Service => Self::Kubectl,
                _ => Self::Unrecorded { is_helm: has(HELM_RELEASE) },
            };
        }
        if Installed::of(stored, installers).is_some_and(|own| own.installer.is_add_on) {
            return Self::Kubectl;
        }
        let candidates = entries.iter().filter_map(|entry| {
            let tool = Self::behind(entry, stored, schema, installers)?;
            Some((tool, owned::overlap(&entry["fieldsV1"], manifest)))
        });
        let best =
            candidates.filter(|(_, overlap)| *overlap > 0).max_by_key(|(_, overlap)| *overlap);
        best.map_or(Self::Kubectl, |(tool, _)| tool)
    }

    fn behind(
        entry: &Value,
        stored: &Value,
        schema: Schema,
        installers: &Installers,
    ) -> Option<Self> {
        let manager = entry["manager"].as_str().filter(|_| entry["subresource"].is_null())?;
        let wrote = |annotation| {
            managers_of(stored, &["metadata", "annotations", annotation]).contains(&manager)
        };
        if entry["operation"] == "Apply" {
            // Controllers apply other kinds too, which people also edit.
            let is_users = schema.is_workload() || installers.has_deployer(manager, true);
            return is_users.then(|| Self::ServerSide { manager: manager.into() });
        }
        if wrote(HELM_RELEASE) {
            return Some(Self::Helm { manager: manager.into() });
        }
        wrote(LAST_APPLIED).then_some(Self::Kubectl)
    }

    pub fn field_manager(&self) -> &str {
        match self {
            Self::Helm { manager } | Self::ServerSide { manager } => manager,
            Self::Unrecorded { is_helm: true } => "helm",
            Self::Kubectl | Self::Unrecorded { is_helm: false } => CLIENT_SIDE_APPLY,
        }
    }

    /// The manifest with the tool's stamps. A null deletes a field only in a client's own merge.
    pub(super) fn sends(&self, manifest: &Value, stored: &Value, installers: &Installers) -> Value {
        let mut sent = manifest.clone();
        if matches!(self, Self::ServerSide { .. } | Self::Unrecorded { is_helm: true }) {
            drop_nulls(&mut sent);
        }
        // kubectl adds its own annotation, so it never removes them all.
        if *self == Self::Kubectl && !sent["metadata"]["annotations"].is_object() {
            FieldPath::of_keys(["metadata", "annotations"]).set(&mut sent, Map::new().into());
        }
        for holder in ["labels", "annotations"] {
            for (key, value) in stored["metadata"][holder].as_object().into_iter().flatten() {
                if installers.has_stamp(key) && sent["metadata"][holder].get(key).is_none() {
                    FieldPath::of_keys(["metadata", holder, key]).set(&mut sent, value.clone());
                }
            }
        }
        sent
    }
}
