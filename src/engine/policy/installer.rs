//! `InstallerPolicy`: a description of one installer, as data.

use std::sync::LazyLock;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Policy;
use super::actors::Actors;
use super::fields::{any_value, check_keys_only, check_object};
use super::matching::Match;
use super::mode::Mode;
use super::releases::Releases;
use super::status::PolicyStatus;
use crate::model::installers::Installer;
use crate::objects::FieldError;
use crate::objects::field_path::{FieldPath, children};
use crate::objects::meta::ObjectRef;

/// Blocks edits to an installer's config that would reset something the editor did not mean to
/// touch, or denies the resets of some releases.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "plimsoll.dev",
    version = "v1alpha1",
    kind = "InstallerPolicy",
    status = "PolicyStatus"
)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct InstallerPolicySpec {
    /// enforce denies, warn tells the client what enforce would do, audit only records it.
    #[serde(default)]
    pub mode: Mode,
    /// Narrows the policy further than config does.
    #[serde(default)]
    pub r#match: Match,
    /// The installer's config. Without a name, every object of the kind.
    #[serde(default)]
    pub config: ObjectRef,
    /// Denies, in place of warning of, the resets in the releases that match selects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub releases: Option<Releases>,
    /// More kinds whose hand edits are told. They count for every release.
    #[serde(default)]
    pub kinds: Vec<ObjectRef>,
    /// More installers, or others in place of the built-in ones of their names. They count everywhere.
    #[serde(default)]
    pub installers: Vec<Installer>,
    /// Strings in the config that hold YAML. Other paths can lead into them.
    #[serde(default)]
    pub embedded_yaml: Vec<FieldPath>,
    /// Whose writes are never judged: the installer itself, above all.
    #[serde(default)]
    pub exempt: Actors,
    /// Who undoes live edits on purpose, and so is not checked for stale applies. It defaults to
    /// the users of the known installers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git_ops: Option<Actors>,
    /// Mappings whose keys are independent sections. Overwriting one with a fragment is denied.
    #[serde(default)]
    pub sections: Vec<FieldPath>,
    /// Sections that the installer no longer reads, so that dropping one loses nothing. It defaults
    /// to the list of the shipped policy for the same config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retired: Option<Vec<FieldPath>>,
    /// Lists of named items. Replacing a whole list by one new item is denied.
    #[serde(default)]
    pub keyed_lists: Vec<KeyedList>,
    /// Items of a list that something depends on. Losing the last one, or any while setting other
    /// items, is denied. It defaults to the list of the shipped policy for the same config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub guarded_items: Option<Vec<GuardedItems>>,
    /// Values that may change, but not be dropped or blanked.
    #[serde(default)]
    pub protected: Vec<FieldPath>,
    /// Values that are never printed, not even a number, and not to whoever sent them.
    #[serde(default)]
    pub sensitive: Vec<FieldPath>,
    /// Where the installer remembers what it has done.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
    /// What the installer runs when its config changes.
    #[serde(default)]
    pub components: Vec<Component>,
}

/// A list whose items have an identity.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeyedList {
    /// The list.
    pub path: FieldPath,
    /// The field that identifies an item. Without one, the whole item does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
}

/// The items of a list that have one of some values in a field.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct GuardedItems {
    /// The list.
    pub path: FieldPath,
    /// The field that identifies an item.
    pub key: String,
    /// The field that marks an item. It holds a string, or a list of them.
    pub field: String,
    /// The values that mark an item. One that loses any of them is lost. A * stands for any text.
    pub values: Vec<String>,
    /// The names of an item's fields, and its key, are read in any case. Give the names in lower case.
    #[serde(default)]
    pub ignore_case: bool,
    /// Of several items with one key, only the last counts.
    #[serde(default)]
    pub last_wins: bool,
}

/// The installer's memory inside its config.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct State {
    /// The mapping that holds the gates, such as status.
    pub path: FieldPath,
    /// Puts lost state back into the request instead of denying it.
    #[serde(default)]
    pub restore: bool,
}

/// One thing that the installer can run.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Component {
    /// What messages call it.
    pub name: String,
    /// While this holds, the installer considers the component done and skips it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gate: Option<Condition>,
    /// The parts of the config that belong to it.
    #[serde(default)]
    pub settings: Vec<FieldPath>,
    /// It runs only if all of these hold.
    #[serde(default)]
    pub runs_if: Vec<Condition>,
    /// It does not run if any of these holds.
    #[serde(default)]
    pub skipped_if: Vec<Condition>,
    /// The objects that a run overwrites.
    #[serde(default)]
    pub targets: Vec<Target>,
}

/// A value in the config.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Where to look.
    pub path: FieldPath,
    /// What must be there.
    #[schemars(schema_with = "any_value")]
    pub equals: Value,
}

/// An object that the installer writes.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// Which object.
    pub object: ObjectRef,
    /// Which of its fields.
    pub fields: Vec<Field>,
}

/// A field of a target, and how the installer arrives at its value. A mapping is judged key by key.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Field {
    /// The field in the target.
    pub path: FieldPath,
    /// Paths in the config that set it. The first with a value wins.
    #[serde(default)]
    pub pins: Vec<FieldPath>,
    /// Its value when nothing pins it. With neither pins nor a default, its value is never printed.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    #[schemars(schema_with = "any_value")]
    pub default: Value,
    /// Another default for larger clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from_nodes: Option<LargerDefault>,
}

/// The default from some number of nodes on.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct LargerDefault {
    /// The number of nodes.
    pub count: u16,
    /// The default.
    #[schemars(schema_with = "any_value")]
    pub default: Value,
}

impl InstallerPolicySpec {
    pub fn has_config(&self) -> bool {
        self.config != ObjectRef::default()
    }

    pub fn restores_state(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.restore)
    }

    pub fn retired_sections(&self) -> &[FieldPath] {
        self.own_or_shipped(|policy| policy.retired.as_deref())
    }

    pub fn guarded_items(&self) -> &[GuardedItems] {
        self.own_or_shipped(|policy| policy.guarded_items.as_deref())
    }

    /// The chart leaves some fields out, since Helm does not upgrade CRDs and an older one refuses
    /// them. So a policy without such a field gets the built-in list.
    fn own_or_shipped<T>(&self, field: fn(&Self) -> Option<&[T]>) -> &[T] {
        static SHIPPED: LazyLock<Vec<Policy>> = LazyLock::new(Policy::built_in);
        let shipped = || {
            let mut all = SHIPPED.iter().filter_map(Policy::as_installer);
            field(all.find(|shipped| shipped.config == self.config)?)
        };
        field(self).or_else(shipped).unwrap_or_default()
    }

    pub fn targets(&self) -> impl Iterator<Item = (&Component, &Target)> {
        self.components
            .iter()
            .flat_map(|component| component.targets.iter().map(move |target| (component, target)))
    }

    pub fn has_targets(&self) -> bool {
        self.targets().next().is_some()
    }

    /// The objects that must be watched: the targets, and the config that renders them.
    pub fn watched_objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.targets().flat_map(|(_, target)| [&target.object, &self.config])
    }

    /// Whether an object is the config or a target.
    pub fn names(&self, object: &ObjectRef) -> bool {
        self.config.covers(object) || self.targets().any(|(_, target)| target.object.covers(object))
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        self.check_resets()?;
        let is_about_resets =
            self.releases.is_some() || !self.kinds.is_empty() || !self.installers.is_empty();
        if self.has_config() || !self.components.is_empty() || !is_about_resets {
            self.check_config()?;
        }
        self.r#match.check()
    }

    fn check_config(&self) -> Result<(), FieldError> {
        check_object(&self.config, "spec.config")?;
        if self.config.name.is_empty() && (self.config.group().is_empty() || self.has_targets()) {
            let cause = "a core kind, or a config with targets, must be named";
            return Err(FieldError::new("spec.config.name", cause));
        }
        if let Some(state) = &self.state {
            check_keys_only(&state.path, "spec.state.path")?;
        }
        for (index, component) in self.components.iter().enumerate() {
            component.check(self.state.as_ref(), &format!("spec.components[{index}]"))?;
        }
        Ok(())
    }
}

impl Component {
    fn check(&self, state: Option<&State>, at: &str) -> Result<(), FieldError> {
        if let Some(gate) = &self.gate {
            let at = format!("{at}.gate.path");
            check_keys_only(&gate.path, &at)?;
            if !state.is_some_and(|state| gate.path.is_within(&state.path)) {
                return Err(FieldError::new(&at, "a gate must lie within spec.state.path"));
            }
        }
        for (index, target) in self.targets.iter().enumerate() {
            target.check(&format!("{at}.targets[{index}]"))?;
        }
        Ok(())
    }
}

impl Field {
    /// Whether a scalar is one of its defaults, or a part of one.
    pub fn has_default(&self, scalar: &Value) -> bool {
        fn holds(value: &Value, scalar: &Value) -> bool {
            value == scalar || children(value).any(|(_, child)| holds(child, scalar))
        }
        holds(&self.default, scalar)
            || self.from_nodes.as_ref().is_some_and(|larger| holds(&larger.default, scalar))
    }
}

impl Target {
    fn check(&self, at: &str) -> Result<(), FieldError> {
        check_object(&self.object, &format!("{at}.object"))?;
        if self.object.name.is_empty() {
            return Err(FieldError::new(&format!("{at}.object.name"), "a target must be named"));
        }
        if self.object.group().is_empty() && self.object.kind == "Secret" {
            return Err(FieldError::new(
                &format!("{at}.object.kind"),
                "Plimsoll never watches Secrets",
            ));
        }
        for (field_index, field) in self.fields.iter().enumerate() {
            for (pin_index, pin) in field.pins.iter().enumerate() {
                check_keys_only(pin, &format!("{at}.fields[{field_index}].pins[{pin_index}]"))?;
            }
        }
        Ok(())
    }
}
