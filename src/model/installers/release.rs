//! The installer and the release that an object belongs to.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::table::{Installer, Installers};
use super::writer::{is_for_people, is_machine};
use crate::model::fields::{Field, Manager, managers};
use crate::objects::condition::Condition;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{
    CLIENT_SIDE_APPLY, HIDDEN, LAST_APPLIED, group_of, is_custom_group, last_applied,
};
use crate::objects::text::any_fits;

/// What an object shows of its release. It is stored with each hand edit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Release {
    /// The name of its row in the table.
    pub installer: String,
    /// Each is empty if the object does not say.
    pub namespace: String,
    pub name: String,
    pub server_side: bool,
    /// The object asks that its drift be left alone.
    pub no_drift: bool,
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (self.namespace.as_str(), self.name.as_str()) {
            (_, "") => f.write_str(&self.installer),
            ("", name) => write!(f, "{} {name}", self.installer),
            (namespace, name) => write!(f, "{} {namespace}/{name}", self.installer),
        }
    }
}

/// An object that has an installer.
pub struct Installed<'a> {
    pub installer: &'a Installer,
    pub release: Release,
    object: &'a Value,
    /// The managers that wrote its marks.
    markers: Vec<&'a str>,
}

impl<'a> Installed<'a> {
    /// `None` also if the installer has been told to leave the object alone.
    pub fn of(object: &'a Value, installers: &'a Installers) -> Option<Self> {
        let controller = controller_of(object);
        // A ReplicaSet has the annotations of its Deployment, and is no part of the release.
        if controller.is_some_and(|owner| !is_custom_group(group_of(text(&owner["apiVersion"])))) {
            return None;
        }
        let holds = |conditions: &[Condition]| conditions.iter().any(|one| one.holds_in(object));
        let installer = installers.iter().find(|installer| {
            holds(&installer.marks)
                || managers(object)
                    .any(|manager| installer.has_manager(manager.name, manager.applies))
        })?;
        if installer.leaves_alone(object) {
            return None;
        }
        let (namespace, name) = match controller.filter(|_| installer.release_name.is_empty()) {
            Some(owner) => {
                (String::new(), format!("{} {}", text(&owner["kind"]), text(&owner["name"])))
            }
            None => name_in(object, installer),
        };
        let no_drift = holds(&installer.no_drift_if);
        let release = Release {
            installer: installer.name.clone(),
            namespace,
            name,
            server_side: false,
            no_drift,
        };
        let mut installed =
            Self { installer, release, object, markers: markers(object, installer) };
        installed.release.server_side = installed.applies_on_the_server();
        Some(installed)
    }

    /// For an object whose release is known already.
    pub fn in_release(
        object: &'a Value,
        release: &Release,
        installers: &'a Installers,
    ) -> Option<Self> {
        let installer =
            installers.named(&release.installer).filter(|own| !own.leaves_alone(object))?;
        Some(Self {
            installer,
            release: release.clone(),
            object,
            markers: markers(object, installer),
        })
    }

    /// Whether a manager writes for the installer.
    pub fn has(&self, manager: Manager) -> bool {
        let is_named = self.installer.has_manager(manager.name, manager.applies)
            || any_fits(&self.installer.shared_managers, manager.name)
            || self.markers.contains(&manager.name);
        is_named && !(manager.scales && is_for_people(manager.name))
    }

    /// Helm and kubectl can go back to their clients, and their earlier entries stay.
    fn applies_on_the_server(&self) -> bool {
        let mut own = managers(self.object).filter(|manager| self.has(*manager));
        if self.installer.fails_on_conflicts {
            return own
                .max_by_key(|manager| (manager.time, manager.applies))
                .is_some_and(|last| last.applies);
        }
        own.any(|manager| manager.applies)
    }

    /// Whether the installer has written the object since every other owner of a field last did.
    pub fn has_run_since(&self, field: &Field) -> bool {
        let ran =
            managers(self.object).filter(|own| self.has(*own)).filter_map(|own| own.time).max();
        let owners = field.owners(self.object);
        !owners.is_empty() && owners.iter().all(|owner| owner.time.is_some() && owner.time < ran)
    }

    /// Whether a request is the installer's. An operator's manager changes with its binary, and the
    /// add-on manager has kubectl's, so those are known by their user.
    pub fn is_run_by(&self, manager: Manager, user: &str) -> bool {
        if !self.installer.is_add_on {
            return self.has(manager);
        }
        let is_controller = is_machine(user) || self.has(manager);
        any_fits(&self.installer.users, user) || (is_controller && !is_for_people(manager.name))
    }

    pub fn owns(&self, field: &Field) -> bool {
        field.owners(self.object).into_iter().any(|manager| self.has(manager))
    }

    /// What Helm has `released`, or the manifest in kubectl's annotation, unless that is left over or
    /// somebody else's.
    pub fn last_manifest(&self, released: Option<&Value>) -> Option<Value> {
        if self.installer.is_helm {
            return released.cloned();
        }
        if self.release.server_side {
            return None;
        }
        let writers = Field::of_keys(["metadata", "annotations", LAST_APPLIED]).owners(self.object);
        last_applied(self.object).filter(|_| writers.into_iter().all(|manager| self.has(manager)))
    }
}

impl Release {
    /// Whether a deploy sends only what its manifest changes, as Helm's client does for a custom
    /// resource.
    pub fn is_two_way(&self, installer: &Installer, group: &str) -> bool {
        installer.is_helm && !self.server_side && is_custom_group(group)
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn controller_of(object: &Value) -> Option<&Value> {
    object["metadata"]["ownerReferences"]
        .as_array()?
        .iter()
        .find(|owner| owner["controller"] == true)
}

pub(super) fn first_text<'v>(paths: &[FieldPath], object: &'v Value) -> &'v str {
    let mut each = paths.iter().filter_map(|path| path.get(object)?.as_str());
    each.find(|text| !text.is_empty() && *text != HIDDEN).unwrap_or_default()
}

/// Argo CD writes `NAMESPACE_NAME:KIND:OBJECT`, and no other name has either sign.
fn name_in(object: &Value, installer: &Installer) -> (String, String) {
    let name = first_text(&installer.release_name, object).split(':').next().unwrap_or_default();
    let namespace = first_text(&installer.release_namespace, object);
    let (namespace, name) = name.split_once('_').unwrap_or((namespace, name));
    (namespace.into(), name.into())
}

/// A person who adds a mark by hand has written nothing else for the installer.
fn markers<'a>(object: &'a Value, installer: &Installer) -> Vec<&'a str> {
    let sends_manifests = |manager: &Manager| {
        !installer.is_add_on && (manager.applies || manager.name == CLIENT_SIDE_APPLY)
    };
    let mut writers = Vec::new();
    for mark in installer.marks.iter().filter(|mark| mark.holds_in(object)) {
        let owners = Field::of_keys(mark.path.leading_keys().keys()).owners(object);
        if owners.is_empty() {
            // A Scale shows only who owns the replicas.
            let may_be_it = |manager: &Manager| {
                (manager.applies || installer.is_add_on)
                    && !manager.scales
                    && !is_for_people(manager.name)
            };
            writers.extend(managers(object).filter(may_be_it));
        }
        writers.extend(
            owners.into_iter().filter(|own| sends_manifests(own) || !is_for_people(own.name)),
        );
    }
    writers.into_iter().map(|manager| manager.name).collect()
}
