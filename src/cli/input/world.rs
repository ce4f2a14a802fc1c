//! A cluster and its policies, loaded once for a command.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

use super::flags::{PolicyFlags, Source};
use super::released::Released;
use super::{dump, live, resources, scrapers};
use crate::cli::failure::Failure;
use crate::cli::output;
use crate::cli::snapshot::Provenance;
use crate::client::Api;
use crate::engine::policy::{InstallerPolicySpec, Policies, Policy};
use crate::engine::rules::{Context, scrape};
use crate::model::cluster::scrapers::Unreadable;
use crate::model::cluster::{Cluster, Gap, Kind};
use crate::objects::meta::ObjectRef;
use crate::objects::text::{count, some_of};
use crate::objects::version::minor_version;
use crate::objects::{FieldError, Json, to_value};

/// Names an object whatever its API version.
type Key = (String, String, String, String);

pub(super) fn key(object: &ObjectRef) -> Key {
    (object.group().into(), object.kind.clone(), object.namespace.clone(), object.name.clone())
}

/// Whether an object of an unknown kind is namespaced cannot be told from its manifest, so it is
/// looked for under both keys.
fn possible_keys(object: &ObjectRef) -> [Key; 2] {
    [key(object), key(&ObjectRef { namespace: String::new(), ..object.clone() })]
}

pub(super) fn find<'a>(stored: &'a BTreeMap<Key, Value>, object: &ObjectRef) -> Option<&'a Value> {
    possible_keys(object).iter().find_map(|key| stored.get(key))
}

pub struct World {
    pub cluster: Cluster,
    pub policies: Policies,
    pub provenance: Provenance,
    /// What else the user should know of how the input was read.
    pub notes: Vec<String>,
    /// The files of a folder that are no manifests.
    pub skipped_files: Vec<String>,
    /// The input that could not be read, and without which the rest is judged.
    pub faults: Vec<Failure>,
    pub(super) released: Released,
    /// The objects that the command needs whole, and each one that exists.
    wanted: BTreeSet<Key>,
    pub(super) stored: BTreeMap<Key, Value>,
}

impl World {
    /// `namespace` is the only one that the command looks at, if there is such a one. The `wanted`
    /// objects are kept whole, for [`Self::stored`].
    pub async fn load(
        source: &Source,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        Self::load_what_is_readable(source, flags, namespace, wanted).await?.if_whole()
    }

    /// For a command whose one answer could rest on what was left out.
    pub fn if_whole(mut self) -> Result<Self, Failure> {
        if self.faults.is_empty() { Ok(self) } else { Err(self.faults.remove(0)) }
    }

    /// The caller has to report its [`Self::faults`].
    pub async fn load_what_is_readable(
        source: &Source,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        match source {
            Source::Snapshot(file) => Self::from_snapshot(file, flags, wanted),
            Source::Live(api) => Self::from_live(api, flags, namespace, wanted).await,
            Source::Nothing => {
                let mut world = Self::empty(flags.read()?, flags, wanted);
                world.cluster.is_absent = true;
                Ok(world)
            }
        }
    }

    pub(super) fn empty(policies: Vec<Policy>, flags: &PolicyFlags, wanted: &[ObjectRef]) -> Self {
        Self {
            cluster: Cluster::default(),
            policies: Policies::new(Policy::or_built_in(policies), flags.settings()),
            provenance: Provenance::default(),
            notes: Vec::new(),
            skipped_files: Vec::new(),
            faults: Vec::new(),
            released: Released::default(),
            wanted: wanted.iter().flat_map(possible_keys).collect(),
            stored: BTreeMap::new(),
        }
    }

    async fn from_live(
        api: &Api,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        let mut policies = flags.read()?;
        if !Policy::set_rules(&policies) {
            policies.extend(live::policies(api).await?.iter().filter_map(valid_policy));
        }
        let mut world = Self::empty(policies, flags, wanted);
        world.provenance = live::provenance(api);
        world.cluster.version = api.version().await.as_deref().and_then(minor_version);
        world.cluster.is_complete = true;

        // Notes wait until the progress bar has gone.
        let mut malformed = Vec::new();
        let listing = live::list_all(api, namespace, |kind, object, json| {
            if let Err(error) = world.cluster.load(kind, &object, Json::Text(json)) {
                malformed.push(format!("skipping {object}: {error}"));
            }
            let _ = world.store_if_wanted(&object, json);
        });
        for kind in listing.await? {
            world.cluster.set_gap(kind, Some(Gap::FORBIDDEN));
        }
        malformed.iter().for_each(|note| output::note(note));

        scrapers::from_live(api, namespace, &mut world.cluster).await?;
        let vouched = live::vouched_autoscalers(api, &world.cluster).await;
        world.cluster.autoscaler_trust.vouched = Some(vouched);
        world
            .list_for_operators(api, namespace, &resources::kinds_for(wanted, &world.policies))
            .await;
        for policy in world.policies.installer.clone() {
            world.fetch_for_installer(api, &policy.spec, wanted).await?;
        }
        Ok(world)
    }

    /// Installers' objects can be of any kind, so they are fetched one by one.
    async fn fetch_for_installer(
        &mut self,
        api: &Api,
        policy: &InstallerPolicySpec,
        wanted: &[ObjectRef],
    ) -> Result<(), Failure> {
        if policy.has_targets() && live::fetch(api, &policy.config).await?.is_some() {
            for name in policy.watched_objects().collect::<BTreeSet<_>>() {
                if let Some(found) = live::fetch(api, name).await? {
                    self.cluster.installer_objects.insert(name.clone(), found);
                }
            }
        }
        for name in wanted.iter().filter(|name| policy.names(name) && !name.name.is_empty()) {
            match live::fetch(api, name).await? {
                Some(Ok(stored)) => {
                    self.stored.insert(key(name), stored);
                }
                Some(Err(reason)) => output::note(&format!("{name} is judged as new: {reason}")),
                None => {}
            }
        }
        Ok(())
    }

    pub(super) fn index_from_file(
        &mut self,
        kind: &'static Kind,
        name: &ObjectRef,
        json: Json,
    ) -> Result<(), FieldError> {
        match self.cluster.load(kind, name, json) {
            Err(error) if kind.may_be_unreadable => {
                output::note(&format!("skipping {name}: {error}"));
                Ok(())
            }
            indexed => indexed,
        }
    }

    pub(super) fn store_if_wanted(
        &mut self,
        name: &ObjectRef,
        json: &RawValue,
    ) -> Result<(), FieldError> {
        if !self.wanted.is_empty() && self.wanted.contains(&key(name)) {
            self.stored.insert(key(name), to_value(json)?);
        }
        Ok(())
    }

    pub fn context(&self) -> Context<'_> {
        Context { policies: &self.policies, cluster: &self.cluster }
    }

    pub fn stored(&self, object: &ObjectRef) -> Option<&Value> {
        find(&self.stored, object)
    }

    /// What could not be judged, and why.
    pub fn blind_spots(&self) -> Vec<String> {
        let mut notes = self.notes.clone();
        if !self.skipped_files.is_empty() {
            let (files, names) =
                (count(self.skipped_files.len(), "file"), some_of(&self.skipped_files, 3));
            notes.push(format!("{files} skipped, with no Kubernetes object: {names}"));
        }
        notes.extend(self.provenance.warning_of_age(Timestamp::now()));
        notes.extend(dump::notes(&self.cluster));
        for Gap { kind, reason } in self.cluster.gaps().filter(|gap| !gap.is_not_in_dump()) {
            if let Some(consequence) = kind.when_unknown {
                notes.push(format!("cannot read {} ({reason}): {consequence}", kind.plural));
            }
        }
        for (object, found) in &self.cluster.installer_objects {
            if let Err(reason) = found {
                notes.push(format!("cannot read {object} ({reason}): resets of it are not judged"));
            }
        }
        notes.extend(self.unknown_resources());
        notes.extend(self.unknown_scrapers(Unreadable::is_hidden));
        notes
    }

    /// An audit has a finding for each of the others, which a command that judges manifests notes.
    pub fn unknown_scrapers(&self, is_noted: fn(&Unreadable) -> bool) -> Vec<String> {
        let noted =
            scrape::unknown_scrapers(self.context()).into_iter().filter(|(_, why)| is_noted(why));
        noted.map(|(name, why)| scrape::wording::unknown_scraper(&name, &why)).collect()
    }
}

/// Unless it names another.
pub(super) fn in_default_namespace(object: &ObjectRef) -> ObjectRef {
    let namespace = if object.namespace.is_empty() { "default" } else { &object.namespace };
    ObjectRef { namespace: namespace.into(), ..object.clone() }
}

fn valid_policy(object: &Value) -> Option<Policy> {
    let name = &object["metadata"]["name"];
    Policy::read(object)
        .inspect_err(|error| output::note(&format!("ignoring the policy {name}: {error}")))
        .ok()
}
