//! The cluster's scrapers, the config files that they mount, and whose pods each may list.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::index::{Cluster, Gap};
use super::kinds;
use crate::model::scraping::{
    ConfigFile, ConfigFiles, Job, MonitorKind, RESOURCE_KINDS, Scraper, Source,
};
use crate::objects::meta::ObjectRef;
use crate::objects::workload::Workload;
use crate::objects::{FieldError, Json};

#[derive(Default)]
pub struct Scrapers {
    all: BTreeMap<ObjectRef, Scraper>,
    /// Each mounted ConfigMap that exists, or why it cannot be read.
    config_maps: BTreeMap<ObjectRef, Result<ConfigFiles, String>>,
    rights: BTreeMap<ObjectRef, Rights>,
    /// A scraper counts nowhere until the API server has answered for it. In a file it counts
    /// everywhere.
    pub(super) awaits_rights: bool,
    changes: u64,
}

/// Where a scraper's ServiceAccount may list pods.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Rights {
    Everywhere,
    /// The answer for each namespace that was asked about.
    Namespaces(BTreeMap<String, bool>),
}

/// Why some of a scraper's jobs are not known.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unreadable {
    #[error("they are in a Secret")]
    Secret,
    #[error("its config file is in no ConfigMap that it mounts")]
    Elsewhere,
    #[error("{0} takes more from scrape_config_files")]
    Incomplete(String),
    #[error("there is no {0}")]
    Missing(String),
    #[error("{file}, line {line}: {cause}")]
    Invalid { file: String, line: usize, cause: String },
    /// It is RBAC, a watch or a dump that is at fault, and not the scraper.
    #[error("cannot read {what}: {why}")]
    Hidden { what: String, why: String },
}

impl Unreadable {
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::Hidden { .. })
    }

    pub fn is_hidden_because(&self, reason: Option<&str>) -> bool {
        matches!(self, Self::Hidden { why, .. } if Some(why.as_str()) == reason)
    }
}

/// All that a snapshot keeps of one scraper.
#[derive(Serialize, Deserialize)]
pub struct Record {
    name: ObjectRef,
    scraper: Scraper,
    #[serde(skip_serializing_if = "Option::is_none")]
    rights: Option<Rights>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<ConfigFile>,
    /// Why its ConfigMap could not be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    hidden: Option<String>,
}

/// Prometheus Operator's kinds that stand for a scraper.
pub fn resource_kinds() -> [ObjectRef; 2] {
    RESOURCE_KINDS.map(|(api_version, kind)| ObjectRef::new(api_version, kind, "", ""))
}

/// The name under which an object is kept, if it is of one of those.
fn as_resource(name: &ObjectRef) -> Option<ObjectRef> {
    let (api_version, kind) = RESOURCE_KINDS.into_iter().find(|(_, kind)| *kind == name.kind)?;
    let own = ObjectRef::new(api_version, kind, &name.namespace, &name.name);
    (own.group() == name.group()).then_some(own)
}

/// With the key of the config file.
fn config_map_of<'a>(name: &ObjectRef, scraper: &'a Scraper) -> Option<(ObjectRef, &'a str)> {
    let Source::ConfigMap { name: own, key } = &scraper.source else { return None };
    Some((ObjectRef::new("v1", "ConfigMap", &name.namespace, own), key))
}

/// Sets an entry, or with `None` removes it, and returns whether that changed anything.
fn update<T: PartialEq>(map: &mut BTreeMap<ObjectRef, T>, key: ObjectRef, new: Option<T>) -> bool {
    let is_changed = map.get(&key) != new.as_ref();
    match new {
        Some(new) => map.insert(key, new),
        None => map.remove(&key),
    };
    is_changed
}

impl Scrapers {
    /// `None` for an object that is gone, or that is no scraper.
    pub fn put(&mut self, name: ObjectRef, scraper: Option<Scraper>) {
        if scraper.is_none() {
            self.rights.remove(&name);
        }
        self.changes += u64::from(update(&mut self.all, name, scraper));
    }

    /// An object of any other kind than the [`resource_kinds`] is ignored.
    pub fn put_resource(&mut self, name: &ObjectRef, json: Json) -> Result<(), FieldError> {
        let Some(name) = as_resource(name) else { return Ok(()) };
        let scraper = Scraper::of_resource(json);
        self.put(name, scraper.clone().ok().flatten());
        scraper.map(drop)
    }

    /// For a manifest. What a snapshot hides of the stored object, and the manifest does not set, must
    /// not make a known scraper an unknown one.
    pub fn put_applied(&mut self, workload: &Workload, json: Json) {
        let (name, scraper) = (workload.reference(), Scraper::of_workload(workload, json));
        let is_unclear = scraper.as_ref().is_some_and(|own| own.source == Source::Elsewhere);
        if !(is_unclear && self.all.contains_key(&name)) {
            self.put(name, scraper);
        }
    }

    pub fn put_config_map(&mut self, name: ObjectRef, files: Option<Result<ConfigFiles, String>>) {
        self.changes += u64::from(update(&mut self.config_maps, name, files));
    }

    pub fn put_rights(&mut self, name: ObjectRef, rights: Rights) {
        if self.all.contains_key(&name) {
            self.changes += u64::from(update(&mut self.rights, name, Some(rights)));
        }
    }

    pub(super) fn note_change_of_monitors(&mut self) {
        let takes_monitors = |scraper: &Scraper| matches!(scraper.source, Source::Monitors(_));
        self.changes += u64::from(self.all.values().any(takes_monitors));
    }

    /// It grows whenever some scraper's jobs may have changed.
    pub fn changes(&self) -> u64 {
        self.changes
    }

    /// A workload that Prometheus Operator made is left out where its resource is known.
    pub fn iter(&self) -> impl Iterator<Item = (&ObjectRef, &Scraper)> {
        self.all.iter().filter(|(name, scraper)| !self.is_spoken_for(name, scraper))
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub fn get(&self, name: &ObjectRef) -> Option<&Scraper> {
        self.all.get(name).filter(|scraper| !self.is_spoken_for(name, scraper))
    }

    fn is_spoken_for(&self, name: &ObjectRef, scraper: &Scraper) -> bool {
        let Source::Resource { kind, name: own } = &scraper.source else { return false };
        let resource = ObjectRef::new(RESOURCE_KINDS[0].0, kind, &name.namespace, own);
        as_resource(&resource).is_some_and(|resource| self.all.contains_key(&resource))
    }

    /// Those that count for the pods of a namespace.
    pub fn reaching<'a>(&'a self, namespace: &str) -> Vec<(&'a ObjectRef, &'a Scraper)> {
        self.iter().filter(|(name, _)| self.may_list(name, namespace) == Some(true)).collect()
    }

    pub fn rights(&self, scraper: &ObjectRef) -> Option<&Rights> {
        self.rights.get(scraper).or((!self.awaits_rights).then_some(&Rights::Everywhere))
    }

    /// `None` if the API server has not been asked.
    pub fn may_list(&self, scraper: &ObjectRef, namespace: &str) -> Option<bool> {
        match self.rights(scraper)? {
            Rights::Everywhere => Some(true),
            Rights::Namespaces(answers) => answers.get(namespace).copied(),
        }
    }

    /// Those that count somewhere. The ones that count everywhere come first.
    pub fn counting(&self) -> Vec<(&ObjectRef, &Scraper)> {
        let mut counting: Vec<_> = self.iter().collect();
        counting.retain(|(name, _)| match self.rights(name) {
            Some(Rights::Namespaces(answers)) => answers.values().any(|may| *may),
            rights => rights.is_some(),
        });
        counting.sort_by_key(|(name, _)| self.rights(name) != Some(&Rights::Everywhere));
        counting
    }

    /// The ConfigMaps that those mount, in the same order.
    pub fn mounted(&self) -> Vec<ObjectRef> {
        let each = self.counting().into_iter();
        each.filter_map(|(name, scraper)| Some(config_map_of(name, scraper)?.0)).collect()
    }

    /// What is known of a ConfigMap.
    pub fn config_map(&self, name: &ObjectRef) -> Option<&Result<ConfigFiles, String>> {
        self.config_maps.get(name)
    }

    fn file_jobs(&self, config_map: &ObjectRef, key: &str) -> Result<&[Job], Unreadable> {
        let file = || format!("{key} in {config_map}");
        let files = match self.config_maps.get(config_map) {
            Some(Ok(files)) => files,
            Some(Err(why)) => {
                return Err(Unreadable::Hidden { what: config_map.to_string(), why: why.clone() });
            }
            None => return Err(Unreadable::Missing(config_map.to_string())),
        };
        match files.0.get(key) {
            Some(ConfigFile::Jobs(jobs)) => Ok(jobs),
            Some(ConfigFile::Incomplete) => Err(Unreadable::Incomplete(file())),
            Some(ConfigFile::Invalid { line, cause }) => {
                Err(Unreadable::Invalid { file: file(), line: *line, cause: cause.clone() })
            }
            None => Err(Unreadable::Missing(file())),
        }
    }

    pub fn records(&self) -> Vec<Record> {
        let each = self.counting().into_iter().map(|(name, scraper)| {
            let mounted = config_map_of(name, scraper);
            let found = mounted.and_then(|(name, key)| Some((self.config_maps.get(&name)?, key)));
            Record {
                name: name.clone(),
                scraper: scraper.clone(),
                rights: self.rights.get(name).cloned(),
                file: found.and_then(|(files, key)| files.as_ref().ok()?.0.get(key).cloned()),
                hidden: found.and_then(|(files, _)| files.as_ref().err().cloned()),
            }
        });
        each.collect()
    }

    pub fn from_records(records: Vec<Record>) -> Self {
        let mut scrapers = Self::default();
        for Record { name, scraper, rights, file, hidden } in records {
            if let Some((config_map, key)) = config_map_of(&name, &scraper) {
                let entry = scrapers.config_maps.entry(config_map);
                if let Ok(files) = entry.or_insert(hidden.map_or(Ok(ConfigFiles::default()), Err)) {
                    files.0.extend(file.map(|file| (key.into(), file)));
                }
            }
            scrapers.rights.extend(rights.map(|rights| (name.clone(), rights)));
            scrapers.all.insert(name, scraper);
        }
        scrapers
    }
}

impl Cluster {
    /// A scraper's jobs besides those that monitors give it, unless some jobs cannot be read.
    pub fn own_jobs(&self, name: &ObjectRef, scraper: &Scraper) -> Result<&[Job], Unreadable> {
        if let Some((config_map, key)) = config_map_of(name, scraper) {
            return self.scrapers.file_jobs(&config_map, key);
        }
        match &scraper.source {
            Source::Monitors(prometheus) if prometheus.has_jobs_in_a_secret() => {
                Err(Unreadable::Secret)
            }
            Source::Monitors(_) => match self.gaps_of(scraper).find(|gap| !gap.is_not_in_dump()) {
                Some(Gap { kind, reason }) => {
                    Err(Unreadable::Hidden { what: kind.plural.into(), why: reason.into() })
                }
                None => Ok(&[]),
            },
            Source::Resource { kind, name } => {
                Err(Unreadable::Hidden { what: format!("{kind} {name}"), why: "not seen".into() })
            }
            Source::Secret => Err(Unreadable::Secret),
            Source::Elsewhere | Source::ConfigMap { .. } => Err(Unreadable::Elsewhere),
        }
    }

    /// Those in the kinds of monitor that it selects.
    pub fn gaps_of(&self, scraper: &Scraper) -> impl Iterator<Item = Gap> {
        let selected = MonitorKind::ALL.into_iter().filter(move |kind| {
            matches!(&scraper.source, Source::Monitors(own) if own.selectors(*kind).is_some())
        });
        selected.filter_map(|kind| self.gap(kinds::of_monitor(kind)))
    }

    /// The namespaces in which it matters whether a scraper may list pods, besides its own and those
    /// that its config file names: those with an annotated Service, and those that monitors look in.
    pub fn scraped_namespaces(&self) -> BTreeSet<&str> {
        let mut all = BTreeSet::new();
        for (namespace, _, service) in self.objects(&kinds::SERVICES).with_names() {
            if service.annotations.iter().any(|(key, _)| key.ends_with("scrape")) {
                all.insert(namespace);
            }
        }
        for kind in [&kinds::SERVICE_MONITORS, &kinds::POD_MONITORS] {
            for (namespace, _, monitor) in self.objects(kind).with_names() {
                all.extend(monitor.namespaces(namespace).unwrap_or_default());
            }
        }
        let configs = self.objects(&kinds::SCRAPE_CONFIGS).select(None);
        all.extend(configs.flat_map(|(_, config)| config.named_namespaces()));
        all
    }

    /// Where to ask about a scraper that may not list all pods, the likeliest namespace first.
    pub fn namespaces_to_ask_about(
        &self,
        name: &ObjectRef,
        focus: Option<&str>,
        scraped: &BTreeSet<&str>,
    ) -> Vec<String> {
        let jobs =
            self.scrapers.all.get(name).and_then(|scraper| self.own_jobs(name, scraper).ok());
        let named = jobs.into_iter().flatten().flat_map(Job::named_namespaces);
        let beside = [&kinds::SERVICE_MONITORS, &kinds::POD_MONITORS].into_iter();
        let beside = beside.flat_map(|kind| self.objects(kind).within(&name.namespace));
        let looked_in =
            beside.filter_map(|(_, monitor)| monitor.namespaces(&name.namespace)).flatten();
        let likely = [&*name.namespace].into_iter().chain(focus).chain(named).chain(looked_in);
        let all = likely.chain(scraped.iter().copied());
        let mut seen = BTreeSet::new();
        all.filter(|namespace| seen.insert(*namespace)).map(Into::into).collect()
    }
}
