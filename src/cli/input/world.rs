//! A cluster and its policies, loaded once for a command.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;
use serde_json::value::RawValue;

use super::flags::{PolicyFlags, Source};
use super::hand_edits::{Finder, all_deployed, is_needed_for_hand_edits, is_record};
use super::manifests::{Document, File};
use super::released::Released;
use super::snapshot_file::SnapshotFile;
use super::{dump, live, resources, scrapers};
use crate::cli::failure::Failure;
use crate::cli::output;
use crate::cli::snapshot::{Provenance, marker};
use crate::client::Api;
use crate::engine::policy::{InstallerPolicySpec, Policies, Policy, is_policy};
use crate::engine::rules::{Context, scrape};
use crate::model::cluster::scrapers::Unreadable;
use crate::model::cluster::{Cluster, Gap, Kind, kinds};
use crate::model::scraping::GROUP;
use crate::objects::meta::ObjectRef;
use crate::objects::version::minor_version;
use crate::objects::{FieldError, Json, read, to_value};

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
        match source {
            Source::Snapshot(file) => Self::from_snapshot(file, flags, wanted),
            Source::Live(api) => Self::from_live(api, flags, namespace, wanted).await,
            Source::Nothing => {
                let mut world = Self::empty(flags.read()?.unwrap_or_default(), flags, wanted);
                world.cluster.is_absent = true;
                Ok(world)
            }
        }
    }

    fn empty(policies: Vec<Policy>, flags: &PolicyFlags, wanted: &[ObjectRef]) -> Self {
        Self {
            cluster: Cluster::default(),
            policies: Policies::new(Policy::or_built_in(policies), flags.settings()),
            provenance: Provenance::default(),
            notes: Vec::new(),
            released: Released::default(),
            wanted: wanted.iter().flat_map(possible_keys).collect(),
            stored: BTreeMap::new(),
        }
    }

    pub fn from_snapshot(
        file: &SnapshotFile,
        flags: &PolicyFlags,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        let given = flags.read()?;
        let files = file.take()?;
        let takes_own_policies = given.is_none();
        let mut world = Self::empty(given.unwrap_or_default(), flags, wanted);
        world.cluster.is_from_file = true;
        let expected = world.policies.installer_objects();
        let expected_kinds = resources::kinds_for(wanted, &world.policies);
        let (mut own, mut marker, mut is_empty) = (Vec::new(), None, true);
        let mut contents = dump::Contents::default();
        // The scraper that mounts a ConfigMap may come after it, as may the policy that adds a kind.
        let mut deployed = Vec::new();
        File::each_document(&files, |document| {
            is_empty = false;
            contents.add(&document.object, &document.json);
            if takes_own_policies && is_policy(&document.object) {
                own.push(document.policy()?);
            }
            world.keep_for_installers(&document, &expected)?;
            world.keep_for_operators(&document, &expected_kinds)?;
            let Document { object, json, origin } = document;
            if object.kind == marker::KIND {
                marker = to_value(&json).ok();
            }
            world.add_from_snapshot(&object, &json).map_err(|error| origin.fault(error))?;
            if is_needed_for_hand_edits(&object, &json) {
                deployed.push((object, json));
            }
            Ok(())
        })?;
        if is_empty {
            let cause = "holds no object, so it describes no cluster. Did its export fail?";
            return Err(Failure::at(file.name(), cause));
        }

        // The snapshot's own policies may come after the objects that they name.
        if !own.is_empty() {
            world.policies = Policies::new(own, flags.settings());
        }
        let kinds = resources::kinds_for(wanted, &world.policies);
        let named = world.policies.installer_objects();
        world.cluster.installer_objects.retain(|name, _| named.contains(name));
        if !named.is_subset(&expected) || kinds.iter().any(|kind| !expected_kinds.contains(kind)) {
            File::each_document(&files, |document| {
                world.keep_for_installers(&document, &named)?;
                world.keep_for_operators(&document, &kinds)
            })?;
        }
        if let Some(marker) = marker {
            world.forget_unrecorded(&marker, &kinds);
            // Its workloads and resources no longer show which are scrapers, or what they read.
            world.cluster.scrapers =
                marker::scrapers(&marker).map_err(|error| Failure::at(file.name(), error))?;
            marker::load_hand_edits(&marker, &world.policies, &mut world.cluster)
                .map_err(|error| Failure::at(file.name(), error))?;
        } else {
            if deployed.iter().any(|(name, _)| is_record(name)) {
                deployed = all_deployed(&files)?;
            }
            let deployed: Vec<_> =
                deployed.iter().map(|(name, json)| (in_default_namespace(name), &**json)).collect();
            let config_maps = deployed.iter().filter(|(name, _)| name.kind == "ConfigMap");
            scrapers::put_mounted(
                config_maps.map(|(name, json)| (name, Json::Text(json))),
                &mut world.cluster,
            );
            let mut finder = Finder::new(&world.policies, &mut world.cluster);
            finder.search_file(&deployed);
            world.notes.extend(finder.notes);
            scrapers::doubt_the_missing(&mut world.cluster);
            files.iter().flat_map(File::listed_kinds).for_each(|kind| contents.add_kind(&kind));
            contents.mark_what_is_left_out(&mut world.cluster);
        }
        Ok(world)
    }

    fn keep_for_installers(
        &mut self,
        document: &Document,
        names: &BTreeSet<ObjectRef>,
    ) -> Result<(), Failure> {
        let object = placed(&document.object);
        if let Some(name) = names.iter().find(|name| name.covers(&object)) {
            let whole = to_value(&document.json).map_err(|error| document.origin.fault(error))?;
            self.cluster.installer_objects.insert(name.clone(), Ok(whole));
        }
        Ok(())
    }

    fn add_from_snapshot(&mut self, object: &ObjectRef, json: &RawValue) -> Result<(), FieldError> {
        let object = placed(object);
        if let Some(kind) = kinds::of(&object) {
            self.index_from_file(kind, &object, Json::Text(json))?;
        }
        if object.group() == GROUP {
            scrapers::put_resource(
                &in_default_namespace(&object),
                Json::Text(json),
                &mut self.cluster,
            );
        }
        if object.kind == marker::KIND {
            self.cluster.is_complete = true;
            let marker = to_value(json)?;
            for kind in marker::hidden_kinds(&marker)? {
                self.cluster.set_gap(kind, Some("hidden when the snapshot was taken"));
            }
            self.cluster.autoscaler_trust.vouched =
                read::<marker::Trust>(json)?.vouched_autoscalers;
            self.provenance = read(json)?;
            self.cluster.taken_at = self.provenance.taken_at;
            self.cluster.version =
                marker[marker::CAPABILITIES]["kubeVersion"].as_str().and_then(minor_version);
        }
        self.store_if_wanted(&object, json)
    }

    async fn from_live(
        api: &Api,
        flags: &PolicyFlags,
        namespace: Option<&str>,
        wanted: &[ObjectRef],
    ) -> Result<Self, Failure> {
        let policies = match flags.read()? {
            Some(given) => given,
            None => live::policies(api).await?.iter().filter_map(valid_policy).collect(),
        };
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

/// In a snapshot, an indexed object that names no namespace is in the default one.
fn placed(object: &ObjectRef) -> Cow<'_, ObjectRef> {
    if object.namespace.is_empty() && kinds::of(object).is_some_and(Kind::is_namespaced) {
        return Cow::Owned(in_default_namespace(object));
    }
    Cow::Borrowed(object)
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
