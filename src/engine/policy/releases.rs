//! The part of an `InstallerPolicy` that is about the resets of any release.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fields::check_object;
use super::{InstallerPolicySpec, Policies};
use crate::model::installers::ConfigKind;
use crate::objects::FieldError;
use crate::objects::meta::ObjectRef;
use crate::objects::workload::WorkloadKind;

/// Which resets are denied.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Releases {
    /// Only the releases of these names. A * stands for any text.
    pub names: Vec<String>,
    /// Only at these moments. Without any, at all three.
    pub deny: Vec<Moment>,
}

/// HandEdit is the edit that would be undone, ConfigEdit the one that starts the run, and Deploy the run itself.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Moment {
    HandEdit,
    ConfigEdit,
    Deploy,
}

impl InstallerPolicySpec {
    pub(super) fn check_resets(&self) -> Result<(), FieldError> {
        for (index, kind) in self.kinds.iter().enumerate() {
            check_kind(kind, &format!("spec.kinds[{index}]"))?;
        }
        for (index, installer) in self.installers.iter().enumerate() {
            let at = format!("spec.installers[{index}]");
            let texts = [
                ("name", &installer.name),
                ("when", &installer.when),
                ("changeIn", &installer.change_in),
            ];
            if let Some((field, _)) = texts.into_iter().find(|(_, text)| text.is_empty()) {
                return Err(FieldError::new(&format!("{at}.{field}"), "messages need it"));
            }
            if installer.marks.is_empty()
                && installer.managers.is_empty()
                && installer.appliers.is_empty()
            {
                return Err(FieldError::new(
                    &at,
                    "it needs marks, managers or appliers to be known by",
                ));
            }
            for (index, config) in installer.configs.iter().enumerate() {
                check_kind(&config.objects(), &format!("{at}.configs[{index}]"))?;
            }
        }
        Ok(())
    }
}

fn check_kind(kind: &ObjectRef, at: &str) -> Result<(), FieldError> {
    if kind.group().is_empty() && matches!(&*kind.kind, "Secret" | "Pod" | "Node") {
        let cause = "Secrets are never read, and the updates of Pods and Nodes are too many";
        return Err(FieldError::new(&format!("{at}.kind"), cause));
    }
    check_object(kind, at)
}

/// The kinds whose hand edits are told.
pub(super) fn kinds(policies: &Policies) -> Vec<ObjectRef> {
    let workloads = WorkloadKind::all().filter(|kind| !kind.is_pod());
    let built_in = workloads
        .map(|kind| (kind.api_version, kind.name))
        .chain([("v1", "ConfigMap"), ("v1", "Service")]);
    let built_in = built_in.map(|(api_version, kind)| ObjectRef::new(api_version, kind, "", ""));
    let of_operators = policies.operator.iter().map(|policy| policy.spec.resource.objects());
    let configs = policies.installers.config_kinds().map(ConfigKind::objects);
    let added = policies.resets.iter().flat_map(|policy| policy.spec.kinds.iter().cloned());
    let mut kinds: Vec<ObjectRef> = Vec::new();
    for kind in built_in.chain(of_operators).chain(configs).chain(added) {
        if !kinds.iter().any(|earlier| earlier.covers(&kind)) {
            kinds.push(kind);
        }
    }
    kinds
}
