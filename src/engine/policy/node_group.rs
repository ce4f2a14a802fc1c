//! The node groups that a `FitPolicy` declares, since no object in a cluster describes them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use super::matching::is_qualified_name;
use crate::objects::FieldError;
use crate::objects::labels::Labels;
use crate::objects::quantity::{NotAQuantity, Quantity};
use crate::objects::resources::ResourceList;
use crate::objects::taint::Taint;

/// Identical nodes that an autoscaler adds on demand.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeGroup {
    /// The group's name in Cluster Autoscaler's status. A * stands for any text.
    pub name: String,
    /// The labels of each node. Those of Kubernetes and of the cloud may be left out, and can then
    /// have any value.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, String>")]
    pub labels: Labels,
    /// The taints of each node.
    #[serde(default)]
    taints: Vec<GroupTaint>,
    /// What one node offers to pods. A resource that is left out never causes a denial.
    #[serde(default)]
    #[schemars(schema_with = "quantities")]
    allocatable: BTreeMap<String, IntOrString>,
    /// The most nodes that the group may have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_nodes: Option<u32>,
}

/// A taint, as on a Node.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GroupTaint {
    /// The taint's key.
    key: String,
    /// The taint's value.
    #[serde(default)]
    value: String,
    /// What it does to pods that do not tolerate it.
    effect: Effect,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
enum Effect {
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

impl NodeGroup {
    pub fn taints(&self) -> impl Iterator<Item = Taint> {
        self.taints.iter().map(|GroupTaint { key, value, effect }| Taint {
            key: key.as_str().into(),
            value: value.as_str().into(),
            effect: format!("{effect:?}").into(),
        })
    }

    pub fn allocatable(&self) -> ResourceList {
        let mut list = ResourceList::default();
        for (name, amount) in &self.allocatable {
            if let Ok(quantity) = quantity(amount) {
                list.set(&name.as_str().into(), quantity);
            }
        }
        list
    }

    /// `path` is where the group is in its policy.
    pub(super) fn check(&self, path: &str) -> Result<(), FieldError> {
        let fault = |field, cause| Err(FieldError::new(&format!("{path}.{field}"), cause));
        if self.name.is_empty() {
            return fault("name", "a node group needs a name".to_owned());
        }
        if let Some((key, _)) = self.labels.iter().find(|(key, _)| !is_qualified_name(key)) {
            return fault("labels", format!("{key:?} is not a valid key"));
        }
        if let Some(taint) = self.taints.iter().find(|taint| !is_qualified_name(&taint.key)) {
            return fault("taints", format!("{:?} is not a valid key", taint.key));
        }
        for (name, amount) in &self.allocatable {
            match quantity(amount) {
                Ok(quantity) if quantity >= Quantity::default() => {}
                Ok(_) => return fault("allocatable", format!("{name} is negative")),
                Err(error) => return fault("allocatable", format!("{name}: {error}")),
            }
        }
        Ok(())
    }
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": "object", "additionalProperties": {"x-kubernetes-int-or-string": true}})
}

fn quantity(amount: &IntOrString) -> Result<Quantity, NotAQuantity> {
    match amount {
        IntOrString::Int(units) => Ok(Quantity::from_units((*units).into())),
        IntOrString::String(text) => text.parse(),
    }
}
