//! A cluster and its policies, loaded once for a command.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;

use super::{File, PolicyFlags, Source, cluster_policies, fetch, list_all};
use crate::api::Api;
use crate::cli::{Failure, output};
use crate::cluster::{Cluster, Gap, Kind, kinds};
use crate::objects::meta::ObjectRef;
use crate::objects::{Json, to_value};
use crate::policy::{Policies, Policy, is_policy};
use crate::rules::Context;

/// Names an object whatever its API version.
type Key = (String, String, String, String);

fn key(object: &ObjectRef) -> Key {
    (object.group().into(), object.kind.clone(), object.namespace.clone(), object.name.clone())
}

pub struct World {
    pub cluster: Cluster,
    pub policies: Policies,
    /// The whole of each object that was asked for.
    stored: BTreeMap<Key, Value>,
}

/// What a command needs beyond the index.
#[derive(Default)]
pub struct Wanted<'a> {
    keys: BTreeSet<Key>,
    objects: &'a [ObjectRef],
}

impl<'a> Wanted<'a> {
    /// Whether an object of an unknown kind is namespaced cannot be told from its manifest, so both are looked for.
    fn new(objects: &'a [ObjectRef]) -> Self {
        let unscoped =
            objects.iter().map(|object| ObjectRef { namespace: String::new(), ..object.clone() });
        Self {
            keys: objects.iter().map(key).chain(unscoped.map(|object| key(&object))).collect(),
            objects,
        }
    }

    fn has(&self, object: &ObjectRef) -> bool {
        !self.keys.is_empty() && self.keys.contains(&key(object))
    }
}

impl World {
    /// `namespace` is the only one that the command looks at, if there is such a one.
    pub async fn load(
        source: &Source,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        objects: &[ObjectRef],
    ) -> Result<Self, Failure> {
        match source {
            Source::Snapshot(path) => Self::from_snapshot(path, flags, objects),
            Source::Live(api) => {
                Self::from_live(api, flags, namespace, &Wanted::new(objects)).await
            }
            Source::Nothing => Ok(Self::empty(flags.read()?.unwrap_or_default(), flags)),
        }
    }

    fn empty(policies: Vec<Policy>, flags: &PolicyFlags) -> Self {
        let policies = Policies::new(
            if policies.is_empty() { Policy::built_in() } else { policies },
            flags.settings(),
        );
        Self { cluster: Cluster::default(), policies, stored: BTreeMap::new() }
    }

    pub fn from_snapshot(
        path: &Path,
        flags: &PolicyFlags,
        objects: &[ObjectRef],
    ) -> Result<Self, Failure> {
        let given = flags.read()?;
        let files = File::read_all(&[path.into()])?;
        let documents = File::all_documents(&files)?;
        let own = || {
            documents
                .iter()
                .filter(|document| is_policy(&document.object))
                .map(super::Document::policy)
                .collect()
        };
        let mut world = Self::empty(given.map_or_else(own, Ok)?, flags);

        let (wanted, named) = (Wanted::new(objects), world.policies.installer_objects());
        for mut document in documents {
            let kind = kinds::of(&document.object);
            if document.object.namespace.is_empty() && kind.is_some_and(Kind::is_namespaced) {
                document.object.namespace = "default".into();
            }
            let object = &document.object;
            if let Some(kind) = kind {
                world.cluster.put(
                    kind.project(&object.namespace, &object.name, Json::Text(&document.json))
                        .map_err(|e| document.origin.fault(e))?,
                );
            }
            if let Some(name) = named.iter().find(|name| name.covers(object)) {
                world.cluster.installer_objects.insert(name.clone(), Ok(document.value()?));
            }
            if wanted.has(object) {
                world.stored.insert(key(object), document.value()?);
            }
            if object.kind == crate::cli::snapshot::KIND {
                let hidden = crate::cli::snapshot::hidden_kinds(&document.value()?);
                for kind in hidden.map_err(|error| document.origin.fault(error))? {
                    world.cluster.set_gap(kind, Some("hidden when the snapshot was taken"));
                }
            }
        }
        Ok(world)
    }

    async fn from_live(
        api: &Api,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        wanted: &Wanted<'_>,
    ) -> Result<Self, Failure> {
        let policies = match flags.read()? {
            Some(given) => given,
            None => cluster_policies(api).await?.iter().filter_map(valid_policy).collect(),
        };
        let mut world = Self::empty(policies, flags);
        let mut malformed = Vec::new();
        let hidden = list_all(api, namespace, |kind, object, json| {
            match kind.project(&object.namespace, &object.name, Json::Text(json)) {
                Ok(item) => world.cluster.put(item),
                Err(error) => malformed.push((kind, format!("skipping {object}: {error}"))),
            }
            if wanted.has(&object) {
                world.stored.extend(to_value(json).map(|value| (key(&object), value)));
            }
        });
        for kind in hidden.await? {
            world.cluster.set_gap(kind, Some("access is forbidden"));
        }
        for (kind, note) in malformed {
            output::note(&note);
            if kind.needs_every_object() {
                world.cluster.set_gap(kind, Some("one of them is malformed"));
            }
        }

        for policy in world.policies.installer.iter().map(|policy| &policy.spec) {
            if policy.has_targets() && fetch(api, &policy.config).await?.is_some() {
                for name in policy.watched_objects().collect::<BTreeSet<_>>() {
                    world
                        .cluster
                        .installer_objects
                        .extend(fetch(api, name).await?.map(|found| (name.clone(), found)));
                }
            }
            for object in wanted
                .objects
                .iter()
                .filter(|object| policy.names(object) && !object.name.is_empty())
            {
                match fetch(api, object).await? {
                    Some(Ok(stored)) => drop(world.stored.insert(key(object), stored)),
                    Some(Err(reason)) => {
                        output::note(&format!("{object} is judged as new: {reason}"))
                    }
                    None => {}
                }
            }
        }
        Ok(world)
    }

    pub fn context(&self) -> Context<'_> {
        Context { policies: &self.policies, cluster: &self.cluster }
    }

    pub fn stored(&self, object: &ObjectRef) -> Option<&Value> {
        self.stored.get(&key(object)).or_else(|| {
            self.stored.get(&key(&ObjectRef { namespace: String::new(), ..object.clone() }))
        })
    }

    /// What could not be judged, and why.
    pub fn blind_spots(&self) -> Vec<String> {
        let kinds = self.cluster.gaps().map(|Gap { kind, reason }| {
            format!("cannot read {} ({reason}): {}", kind.plural, kind.when_unknown)
        });
        let documents = self
            .cluster
            .installer_objects
            .iter()
            .filter_map(|(object, found)| Some((object, found.as_ref().err()?)));
        kinds
            .chain(documents.map(|(object, reason)| {
                format!("cannot read {object} ({reason}): resets of it are not judged")
            }))
            .collect()
    }
}

fn valid_policy(object: &Value) -> Option<Policy> {
    let name = &object["metadata"]["name"];
    Policy::read(object)
        .inspect_err(|error| output::note(&format!("ignoring the policy {name}: {error}")))
        .ok()
}
