//! The table of installers. Its rows are also the schema of a policy's `installers`.

use std::sync::{Arc, LazyLock};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::fields::Manager;
use crate::objects::condition::Condition;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{CLIENT_SIDE_APPLY, LAST_APPLIED, ObjectRef};
use crate::objects::text::any_fits;
use crate::objects::{read_quoting, yaml};

/// A tool that writes objects again and again. In names of managers and users, a * stands for any
/// text.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
#[expect(clippy::struct_excessive_bools, reason = "each is a field of the policy")]
pub struct Installer {
    /// What messages call it, ahead of a release's name.
    pub name: String,
    /// An object is its own if any of these holds. Whichever manager wrote the mark writes for it.
    pub marks: Vec<Condition>,
    /// It leaves an object alone if any of these holds.
    pub unless: Vec<Condition>,
    /// The keys of the labels and annotations that it adds to each manifest.
    pub stamps: Vec<String>,
    /// Field managers that write for it alone, so that an object with one of them is its own.
    pub managers: Vec<String>,
    /// The same, but only where they use server-side apply.
    pub appliers: Vec<String>,
    /// Field managers that write for other installers too.
    pub shared_managers: Vec<String>,
    /// The users that it signs in as.
    pub users: Vec<String>,
    /// Where an object has its release's name. The first with a value wins.
    pub release_name: Vec<FieldPath>,
    /// The same for the release's namespace.
    pub release_namespace: Vec<FieldPath>,
    /// Its manifests are not the user's, so one that the user applies is a hand edit.
    pub is_add_on: bool,
    /// It keeps Helm's release records, and merges as Helm does.
    pub is_helm: bool,
    /// With server-side apply, it does not force conflicts.
    pub fails_on_conflicts: bool,
    /// Nothing in the cluster shows whether it will undo an edit.
    pub is_uncertain: bool,
    /// It also removes the fields that these managers add.
    pub removes_additions_of: Vec<String>,
    /// It does not do that to an object for which any of these holds.
    pub keeps_additions_if: Vec<Condition>,
    /// It corrects no drift in an object for which any of these holds.
    pub no_drift_if: Vec<Condition>,
    /// When it undoes an edit, as in "at its next upgrade".
    pub when: String,
    /// Where a change lasts, as in "its values".
    pub change_in: String,
    /// The kinds that configure a release, each object under the release's name.
    pub configs: Vec<ConfigKind>,
}

/// A kind whose objects each configure one release.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ConfigKind {
    /// Its apiVersion. Other versions of the same group match too.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Where it has its release's namespace. The first with a value wins, and none means any.
    #[serde(default = "own_namespace")]
    pub release_namespace: Vec<FieldPath>,
    /// A change to any of these starts a run.
    pub runs_on: Vec<FieldPath>,
    /// Where it can carry a value that was set by hand.
    #[serde(default)]
    pub values: Vec<FieldPath>,
    /// Nothing runs while any of these holds.
    #[serde(default)]
    pub paused_if: Vec<Condition>,
    /// Takes the place of the installer's changeIn.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub change_in: Option<String>,
    /// How edits are undone between runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<Drift>,
    /// The fields that it is told to leave alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignore: Option<Ignore>,
}

fn own_namespace() -> Vec<FieldPath> {
    vec![FieldPath::of_keys(["metadata", "namespace"])]
}

/// The correction of drift.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Drift {
    /// It is on if all of these hold.
    pub r#if: Vec<Condition>,
    /// It is off if any of these holds.
    pub unless: Vec<Condition>,
    /// When it undoes an edit.
    pub when: String,
    /// A duration, such as 10m, that says so more exactly.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interval: Option<FieldPath>,
}

/// A list of rules as Flux or Argo CD spells them.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ignore {
    /// The list.
    pub path: FieldPath,
    /// The rules stop the correction of drift, and not a run.
    #[serde(default)]
    pub only_drift: bool,
    /// The same, unless one of these holds.
    #[serde(default)]
    pub only_drift_unless: Vec<Condition>,
}

impl Installer {
    pub fn leaves_alone(&self, object: &Value) -> bool {
        self.unless.iter().any(|condition| condition.holds_in(object))
    }

    /// Whether it takes away a field that this manager has added to an object, and that no manifest has.
    pub fn removes_additions(&self, manager: Manager, object: &Value) -> bool {
        any_fits(&self.removes_additions_of, manager.name)
            && !manager.scales
            && !self.keeps_additions_if.iter().any(|condition| condition.holds_in(object))
    }

    pub fn is_kubectl(&self) -> bool {
        self.has_manager(CLIENT_SIDE_APPLY, false)
    }

    /// Whether a manager writes for this installer alone.
    pub(super) fn has_manager(&self, manager: &str, applies: bool) -> bool {
        any_fits(&self.managers, manager) || (applies && any_fits(&self.appliers, manager))
    }
}

impl ConfigKind {
    pub fn objects(&self) -> ObjectRef {
        ObjectRef::new(&self.api_version, &self.kind, "", "")
    }

    pub fn is_kind_of(&self, object: &ObjectRef) -> bool {
        self.kind == object.kind && self.objects().covers(object)
    }
}

#[derive(Debug, Clone)]
pub struct Installers(Arc<[Installer]>);

/// The built-in rows.
impl Default for Installers {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Installers> = LazyLock::new(|| {
            let table =
                yaml::documents(include_str!("table.yaml")).ok().and_then(|mut all| all.pop());
            let rows = table.and_then(|table| read_quoting::<Vec<Installer>>(table).ok());
            Installers(rows.unwrap_or_default().into())
        });
        BUILT_IN.clone()
    }
}

impl Installers {
    /// They come ahead of the built-in rows, and replace those of the same name.
    pub fn with(mut rows: Vec<Installer>) -> Self {
        for row in Self::default().iter() {
            if rows.iter().all(|own| own.name != row.name) {
                rows.push(row.clone());
            }
        }
        Self(rows.into())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Installer> + Clone {
        self.0.iter()
    }

    pub fn named(&self, name: &str) -> Option<&Installer> {
        self.iter().find(|installer| installer.name == name)
    }

    pub fn config_kinds(&self) -> impl Iterator<Item = &ConfigKind> {
        self.iter().flat_map(|installer| &installer.configs)
    }

    /// The kind of config that an object is, if it is one.
    pub fn config_kind(&self, object: &ObjectRef) -> Option<&ConfigKind> {
        self.config_kinds().find(|kind| kind.is_kind_of(object))
    }

    /// Whether a manager is that of a tool which deploys the user's manifests.
    pub fn has_deployer(&self, manager: &str, applies: bool) -> bool {
        self.iter().filter(|installer| !installer.is_add_on).any(|installer| {
            installer.has_manager(manager, applies) || any_fits(&installer.shared_managers, manager)
        })
    }

    pub fn has_user(&self, user: &str) -> bool {
        self.iter().any(|installer| any_fits(&installer.users, user))
    }

    /// Whether some tool adds a label or an annotation of this key to each manifest.
    pub fn has_stamp(&self, key: &str) -> bool {
        self.iter().any(|installer| any_fits(&installer.stamps, key))
    }

    /// The annotations that some row reads, but for kubectl's own, which has a whole manifest.
    pub fn annotations(&self) -> impl Iterator<Item = &str> {
        let paths = self.iter().flat_map(|row| {
            let conditions = [&row.marks, &row.unless, &row.keeps_additions_if, &row.no_drift_if];
            let tested = conditions.into_iter().flatten().map(|condition| &condition.path);
            tested.chain(&row.release_name).chain(&row.release_namespace)
        });
        let keys = paths.filter_map(|path| match path.keys().collect::<Vec<_>>()[..] {
            ["metadata", "annotations", key] => Some(key),
            _ => None,
        });
        keys.filter(|key| *key != LAST_APPLIED)
    }
}
