//! Which tool deploys an object, by the marks that it has left on it.

use serde_json::Value;

use super::{Schema, owned};
use crate::objects::drop_nulls;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{CLIENT_SIDE_APPLY, LAST_APPLIED, managed_fields, managers_of};
use crate::objects::text::any_fits;

pub const HELM_RELEASE: &str = "meta.helm.sh/release-name";

/// The labels and annotations that tools add to each manifest as they send it.
const STAMPS: [&str; 4] = [
    "meta.helm.sh/*",
    "app.kubernetes.io/managed-by",
    "*.toolkit.fluxcd.io/name*",
    "argocd.argoproj.io/tracking-id",
];

/// Installers and operators use server-side apply too, on objects that people also edit. So for a
/// kind that is not a workload, only these managers are taken for the user's.
const DEPLOYERS: [&str; 6] =
    ["kubectl", "helm*", "kustomize-controller", "argocd-controller", "Terraform", "pulumi-*"];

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
    /// Of the managers that apply whole manifests, the one that owns most of this one.
    pub(super) fn of(stored: &Value, manifest: &Value, schema: Schema) -> Self {
        let has = |annotation: &str| stored["metadata"]["annotations"].get(annotation).is_some();
        let entries = managed_fields(stored);
        if entries.is_empty() && !has(LAST_APPLIED) {
            return match schema {
                Schema::Plain => Self::Kubectl,
                _ => Self::Unrecorded { is_helm: has(HELM_RELEASE) },
            };
        }
        let candidates = entries.iter().filter_map(|entry| {
            let tool = Self::behind(entry, stored, schema)?;
            Some((tool, owned::overlap(&entry["fieldsV1"], manifest)))
        });
        let best =
            candidates.filter(|(_, overlap)| *overlap > 0).max_by_key(|(_, overlap)| *overlap);
        best.map_or(Self::Kubectl, |(tool, _)| tool)
    }

    fn behind(entry: &Value, stored: &Value, schema: Schema) -> Option<Self> {
        let manager = entry["manager"].as_str().filter(|_| entry["subresource"].is_null())?;
        let wrote = |annotation| {
            managers_of(stored, &["metadata", "annotations", annotation]).contains(&manager)
        };
        if entry["operation"] == "Apply" {
            let is_users = schema.is_workload() || any_fits(&DEPLOYERS, manager);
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
    pub fn sends(&self, manifest: &Value, stored: &Value) -> Value {
        let mut sent = manifest.clone();
        if matches!(self, Self::ServerSide { .. } | Self::Unrecorded { is_helm: true }) {
            drop_nulls(&mut sent);
        }
        for holder in ["labels", "annotations"] {
            for (key, value) in stored["metadata"][holder].as_object().into_iter().flatten() {
                if any_fits(&STAMPS, key) && sent["metadata"][holder].get(key).is_none() {
                    FieldPath::of_keys(["metadata", holder, key]).set(&mut sent, value.clone());
                }
            }
        }
        sent
    }
}
