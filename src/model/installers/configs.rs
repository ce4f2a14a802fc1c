//! The objects that configure releases, such as HelmReleases, with the fields that the table reads.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::release::{Release, first_text};
use super::table::{ConfigKind, Installer, Installers};
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::{Json, to_raw, to_value};

#[derive(Default)]
pub struct Configs {
    /// By kind, name and namespace, since a release does not always say which namespace.
    objects: BTreeMap<[String; 3], Box<RawValue>>,
    /// The kinds of which there may be more.
    unread: BTreeSet<String>,
}

fn key(object: &ObjectRef) -> [String; 3] {
    [object.qualified_kind(), object.name.clone(), object.namespace.clone()]
}

impl Configs {
    pub fn put(&mut self, kind: &ConfigKind, name: &ObjectRef, config: &Value) {
        let mut kept = kind.without_values(name, config);
        kind.values.iter().for_each(|path| path.copy(config, &mut kept));
        self.objects.insert(key(name), to_raw(&kept));
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.objects.remove(&key(name));
    }

    /// Removes the objects of a kind that `keep` refuses, given their namespace and name.
    pub fn retain(&mut self, kind: &ObjectRef, keep: &dyn Fn(&str, &str) -> bool) {
        let kind = kind.qualified_kind();
        self.objects.retain(|[own, name, namespace], _| *own != kind || keep(namespace, name));
    }

    pub fn set_unread(&mut self, kind: &ObjectRef, is_unread: bool) {
        if is_unread {
            self.unread.insert(kind.qualified_kind());
        } else {
            self.unread.remove(&kind.qualified_kind());
        }
    }

    pub fn is_unread(&self, kind: &ConfigKind) -> bool {
        self.unread.contains(&kind.objects().qualified_kind())
    }

    /// The objects of each kind that was read whole, without their values.
    pub fn to_json(&self, installers: &Installers) -> Value {
        let read = installers.config_kinds().filter(|kind| !self.is_unread(kind)).map(|kind| {
            let qualified = kind.objects().qualified_kind();
            let of_the_kind = self.objects.iter().filter(|([own, ..], _)| *own == qualified);
            let each = of_the_kind.map(|([_, name, namespace], config)| {
                let name = ObjectRef::new(&kind.api_version, &kind.kind, namespace, name);
                kind.without_values(&name, &to_value(config).unwrap_or_default())
            });
            (qualified.clone(), each.collect::<Value>())
        });
        read.collect()
    }

    pub fn from_json(by_kind: &Value, installers: &Installers) -> Self {
        let mut configs = Self::default();
        for kind in installers.config_kinds() {
            let objects = by_kind[kind.objects().qualified_kind()].as_array();
            configs.set_unread(&kind.objects(), objects.is_none());
            for config in objects.into_iter().flatten() {
                configs.put(
                    kind,
                    &Json::Tree(config).read::<Header>().unwrap_or_default().into(),
                    config,
                );
            }
        }
        configs
    }

    /// The configs of a release, in the order of the installer's kinds.
    pub fn of<'t>(
        &self,
        release: &Release,
        installer: &'t Installer,
    ) -> Vec<(&'t ConfigKind, Value)> {
        let mut found = Vec::new();
        for kind in &installer.configs {
            let first = key(&ObjectRef { name: release.name.clone(), ..kind.objects() });
            let namesakes =
                self.objects.range(first.clone()..).take_while(|(key, _)| key[..2] == first[..2]);
            let mut configs = namesakes.filter_map(|(_, config)| to_value(config).ok());
            found.extend(
                configs
                    .find(|config| kind.configures(config, release))
                    .map(|config| (kind, config)),
            );
        }
        found
    }
}

impl ConfigKind {
    pub fn is_paused(&self, config: &Value) -> bool {
        self.paused_if.iter().any(|condition| condition.holds_in(config))
    }

    pub fn corrects_drift(&self, config: &Value) -> bool {
        self.drift.as_ref().is_some_and(|drift| {
            drift.r#if.iter().all(|condition| condition.holds_in(config))
                && !drift.unless.iter().any(|condition| condition.holds_in(config))
        })
    }

    pub fn configures(&self, config: &Value, release: &Release) -> bool {
        let namespace = first_text(&self.release_namespace, config);
        config["metadata"]["name"] == release.name
            && (namespace.is_empty()
                || release.namespace.is_empty()
                || namespace == release.namespace)
    }

    /// Its name, its switches and its rules of what to ignore.
    fn without_values(&self, name: &ObjectRef, config: &Value) -> Value {
        let metadata = json!({"name": name.name, "namespace": name.namespace});
        let mut kept =
            json!({"apiVersion": name.api_version, "kind": name.kind, "metadata": metadata});
        let of_drift = self.drift.iter().flat_map(|drift| drift.r#if.iter().chain(&drift.unless));
        let of_ignore = self.ignore.iter().flat_map(|ignore| &ignore.only_drift_unless);
        let tested =
            self.paused_if.iter().chain(of_drift).chain(of_ignore).map(|condition| &condition.path);
        let interval = self.drift.iter().filter_map(|drift| drift.interval.as_ref());
        let rules = self.ignore.iter().map(|ignore| &ignore.path);
        for path in tested.chain(interval).chain(rules).chain(&self.release_namespace) {
            path.copy(config, &mut kept);
        }
        kept
    }
}
