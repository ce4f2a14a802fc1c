//! Finds the hand edits in a cluster: those in the server's record that still stand, and those that
//! no webhook saw.

use std::collections::BTreeSet;

use serde_json::Value;
use serde_json::value::RawValue;

use super::live;
use super::manifests::{Document, File};
use super::released::{Released, release_of};
use crate::cli::failure::Failure;
use crate::client::{Api, ApiError};
use crate::engine::policy::{GROUP, Policies};
use crate::engine::rules::installer::resets;
use crate::model::cluster::{Cluster, kinds};
use crate::model::installers::{ConfigKind, Installed, Record};
use crate::objects::meta::{LAST_APPLIED, ObjectRef};
use crate::objects::tags::Tags;
use crate::objects::text::some_of;
use crate::objects::{Json, to_value};

pub struct Finder<'a> {
    policies: &'a Policies,
    /// It gets the edits, and the configs of releases.
    cluster: &'a mut Cluster,
    recorded: Record,
    pub released: Released,
    /// What could not be read.
    pub notes: Vec<String>,
    /// Some object is Helm's, and its release's record is not known.
    lacks_a_release: bool,
}

impl<'a> Finder<'a> {
    pub fn new(policies: &'a Policies, cluster: &'a mut Cluster) -> Self {
        let (recorded, released) = Default::default();
        Self { policies, cluster, recorded, released, notes: Vec::new(), lacks_a_release: false }
    }

    /// In every object of a namespace, or of all.
    pub async fn search(&mut self, api: &Api, namespace: Option<&str>) {
        self.read_record(api).await;
        self.read_configs(api).await;
        // Flux keeps a release's record beside its HelmRelease, which can be in another namespace.
        let mut releases = self.released.read(api, "", None, self.policies).await;
        if let (Err(_), Some(namespace)) = (&releases, namespace) {
            releases = self.released.read(api, namespace, None, self.policies).await;
        }
        let mut unread = Vec::new();
        for mut kind in self.policies.reset_kinds.clone() {
            // Nearly all are a Deployment's old revisions.
            let is_recorded = self.recorded.edits.iter().any(|edit| kind.covers(&edit.object));
            if kind.kind == "ReplicaSet" && !is_recorded {
                continue;
            }
            if kind.namespace.is_empty() {
                kind.namespace = namespace.unwrap_or_default().into();
            }
            if let Err(why) =
                live::resources(api, &kind, None, |name, json| self.add_text(&name, json)).await
            {
                unread.push((kind.kind, why));
            }
        }
        if let Some((_, why)) = unread.first() {
            let kinds = some_of(unread.iter().map(|(kind, _)| kind), 3);
            self.notes
                .push(format!("cannot read {kinds} ({why}): hand edits of those are not told"));
        }
        if let (Err(error), true) = (releases, self.lacks_a_release) {
            self.notes.push(format!(
                "cannot read Helm's release records ({}): only the hand edits that a webhook saw are told",
                error.brief()
            ));
        }
    }

    /// In these stored objects alone.
    pub async fn search_in(&mut self, api: &Api, objects: &[(&ObjectRef, &Value)]) {
        let installers = &self.policies.installers;
        let installed =
            objects.iter().filter_map(|(_, live)| Some((Installed::of(live, installers)?, live)));
        let installed: Vec<_> = installed.collect();
        if installed.is_empty() {
            return;
        }
        self.read_record(api).await;
        self.read_configs(api).await;
        let mut releases = BTreeSet::new();
        for (Installed { release, .. }, live) in
            installed.iter().filter(|(own, _)| own.installer.is_helm)
        {
            if let Some((namespace, name)) = release_of(live) {
                releases.extend([(release.namespace.clone(), name.clone()), (namespace, name)]);
            }
        }
        for (namespace, name) in releases {
            // Without a record, the merge goes by `managedFields`.
            let _ = self.released.read(api, &namespace, Some(&name), self.policies).await;
        }
        objects.iter().for_each(|(name, live)| self.add(name, live));
    }

    /// In the objects of a file, which may have the record and the configs too.
    pub fn search_file(&mut self, objects: &[(ObjectRef, &RawValue)]) {
        for (name, json) in objects {
            if is_record(name) {
                self.add_record(name, &to_value(json).unwrap_or_default());
            }
            self.add_config(name, json);
        }
        objects.iter().for_each(|(name, json)| self.add_text(name, json));
    }

    fn add_text(&mut self, name: &ObjectRef, json: &RawValue) {
        if resets::covers(name, self.policies)
            && let Ok(live) = to_value(json)
        {
            self.add(name, &live);
        }
    }

    fn add(&mut self, name: &ObjectRef, live: &Value) {
        let released = self.released.of(name, live);
        self.lacks_a_release |= released.is_none() && release_of(live).is_some();
        let recorded: Vec<_> = self.recorded.of(name).cloned().collect();
        let found = resets::found_in(name, live, released, &recorded, self.policies);
        if !found.is_empty() {
            self.cluster.edited_tags.insert(name.clone(), Tags::read(Json::Tree(live)));
        }
        self.cluster.hand_edits.edits.extend(found);
    }

    fn add_config(&mut self, name: &ObjectRef, json: &RawValue) {
        if let Some(kind) = self.policies.installers.config_kind(name) {
            self.cluster.release_configs.put(kind, name, &to_value(json).unwrap_or_default());
        }
    }

    async fn read_configs(&mut self, api: &Api) {
        for kind in self.policies.installers.config_kinds().map(ConfigKind::objects) {
            let listed =
                live::resources(api, &kind, None, |name, json| self.add_config(&name, json)).await;
            self.cluster.release_configs.set_unread(&kind, listed.is_err());
        }
    }

    /// Anybody can make a ConfigMap of its name, so it counts only where a server runs, or in an exempt
    /// namespace.
    async fn read_record(&mut self, api: &Api) {
        let servers = server_namespaces(api).await.unwrap_or_default();
        let exempt = self.policies.settings.exempt_namespaces.iter().cloned();
        for namespace in exempt.chain(servers.iter().cloned()).collect::<BTreeSet<_>>() {
            let name = Record::config_map(&namespace);
            match api.get(&name).await {
                Ok(Some(config_map)) => self.add_record(&name, &config_map),
                Err(error) if servers.contains(&namespace) => {
                    self.note_lost_record(&name, error.brief())
                }
                Ok(None) | Err(_) => {}
            }
        }
    }

    fn add_record(&mut self, name: &ObjectRef, config_map: &Value) {
        match Record::from_config_map(config_map) {
            Ok(record) => self.recorded.edits.extend(record.edits),
            Err(error) => self.note_lost_record(name, &error.to_string()),
        }
    }

    fn note_lost_record(&mut self, name: &ObjectRef, why: &str) {
        self.notes.push(format!(
            "cannot read {name} ({why}): hand edits that only a webhook saw are not told"
        ));
    }
}

pub(super) fn is_record(name: &ObjectRef) -> bool {
    name.kind == "ConfigMap" && Record::config_map("").covers(name)
}

fn is_deployed(name: &ObjectRef) -> bool {
    !matches!(&*name.kind, "Pod" | "Node" | "ReplicaSet")
}

/// Whether an object of a file may be a config or show an edit by itself. The others matter only if
/// the file turns out to have the record.
pub(super) fn is_needed_for_hand_edits(name: &ObjectRef, json: &RawValue) -> bool {
    let shows_writers =
        || [LAST_APPLIED, "managedFields"].iter().any(|key| json.get().contains(key));
    is_deployed(name) && (name.kind == "ConfigMap" || kinds::of(name).is_none() || shows_writers())
}

pub(super) fn all_deployed(files: &[File]) -> Result<Vec<(ObjectRef, Box<RawValue>)>, Failure> {
    let mut all = Vec::new();
    File::each_good_document(files, |Document { object, json, .. }| {
        all.extend(is_deployed(&object).then_some((object, json)));
    })?;
    Ok(all)
}

/// Where the Services of Plimsoll's webhooks are.
async fn server_namespaces(api: &Api) -> Result<BTreeSet<String>, ApiError> {
    let all =
        ObjectRef::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "");
    let mut namespaces = BTreeSet::new();
    let Some(collection) = api.locate(&all).await? else { return Ok(namespaces) };
    let listing = api.list(&collection, &all, |json| {
        let configuration = to_value(json).unwrap_or_default();
        for webhook in configuration["webhooks"].as_array().into_iter().flatten() {
            if webhook["name"].as_str().is_some_and(|name| name.ends_with(GROUP)) {
                namespaces.extend(
                    webhook["clientConfig"]["service"]["namespace"].as_str().map(Into::into),
                );
            }
        }
    });
    listing.await?;
    Ok(namespaces)
}
