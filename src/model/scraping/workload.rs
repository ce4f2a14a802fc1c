//! Recognises a workload that runs a scraper, and finds the volume that holds its config file.

use std::path::Path;

use serde::Deserialize;

use super::prometheus::{GROUP, RESOURCE_KINDS};
use super::scraper::{Program, Scraper, Source};
use crate::objects::Json;
use crate::objects::meta::{Parts, Unread};
use crate::objects::workload::{Placement, Workload};

const CONFIG_IN_THE_IMAGE: &str = "/etc/prometheus/prometheus.yml";
/// In the images of the clouds' collectors that are built on Prometheus, and read no annotations.
const MANAGED: [&str; 1] = ["/prometheus-engine/"];

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Parts<PodSpec>,
}

/// These are no part of the index's own pod spec, because only a scraper's are ever needed.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PodSpec {
    containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: String,
    command: Vec<String>,
    args: Vec<String>,
    volume_mounts: Vec<Mount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mount {
    name: String,
    #[serde(rename = "mountPath")]
    path: String,
    sub_path: String,
}

/// Or one source of a projected volume.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    config_map: Option<ConfigMap>,
    secret: Option<Unread>,
    projected: Projected,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigMap {
    name: String,
    items: Vec<Item>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Item {
    key: String,
    path: String,
}

impl Scraper {
    /// `json` is the workload's. `None` for any other workload, and for one that is scaled to 0.
    pub fn of_workload(workload: &Workload, json: Json) -> Option<Self> {
        let pod_set = workload.pod_sets.first()?;
        let runs = match pod_set.placement {
            Placement::Replicas => pod_set.replicas > 0,
            placement => placement == Placement::EveryNode,
        };
        if !runs || workload.is_derived() {
            return None;
        }
        let pod = json.read::<Parts<Spec>>().ok()?.spec.template.spec;
        let (container, program) =
            pod.containers.iter().find_map(|container| Some((container, container.program()?)))?;
        let owner = workload.meta.controller();
        let source = match owner {
            Some(owner) if RESOURCE_KINDS.iter().any(|(_, kind)| owner.is_a(GROUP, kind)) => {
                Source::Resource { kind: owner.kind().into(), name: (*owner.name).into() }
            }
            _ => container.source(program, &pod.volumes).unwrap_or(Source::Elsewhere),
        };
        let service_account = pod_set.template.spec.service_account().unwrap_or("default").into();
        Some(Self { program, service_account, source })
    }
}

impl Container {
    /// Exporters, Alertmanager and the reloaders share Prometheus's flag for a config file, or a part
    /// of its name, but not both and not its storage.
    fn program(&self) -> Option<Program> {
        if self.flag("promscrape.config").is_some() {
            return Some(Program::Vmagent);
        }
        if MANAGED.iter().any(|part| self.image.contains(part)) {
            return None;
        }
        let image = self.image.split('@').next()?.rsplit('/').next()?;
        let (name, tag) = image.split_once(':').unwrap_or((image, ""));
        let has_config = self.flag("config.file").is_some();
        let has_storage = self.words().any(|word| {
            word.starts_with("--storage.tsdb.") || word.starts_with("--storage.agent.")
        });
        let is_called_so = name.ends_with("prometheus")
            || self.words().any(|word| word.rsplit('/').next() == Some("prometheus"));
        let is_prometheus = name == "prometheus" || (has_config && (is_called_so || has_storage));
        is_prometheus.then(|| Program::prometheus(tag))
    }

    /// A shell's script is split too.
    fn words(&self) -> impl Iterator<Item = &str> {
        let all = self.command.iter().chain(&self.args);
        all.flat_map(|line| line.split_whitespace()).map(|word| word.trim_matches(['"', '\'']))
    }

    fn flag(&self, name: &str) -> Option<&str> {
        let mut words = self.words();
        let rest = words.find_map(|word| {
            let rest = word.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)?;
            (rest.is_empty() || rest.starts_with('=')).then_some(rest)
        })?;
        Some(rest.strip_prefix('=').or_else(|| words.next())?.trim_matches(['"', '\'']))
    }

    fn source(&self, program: Program, volumes: &[Volume]) -> Option<Source> {
        let flag = if program == Program::Vmagent { "promscrape.config" } else { "config.file" };
        let file = Path::new(self.flag(flag).unwrap_or(CONFIG_IN_THE_IMAGE));
        let holding = self.volume_mounts.iter().filter(|mount| file.starts_with(&mount.path));
        let mount = holding.max_by_key(|mount| mount.path.len())?;
        let within = Path::new(&mount.sub_path).join(file.strip_prefix(&mount.path).ok()?);
        let volume = volumes.iter().find(|volume| volume.name == mount.name)?;
        volume.source_of(within.to_str()?.trim_end_matches('/'))
    }
}

impl Volume {
    /// Of several projected ConfigMaps that could hold the file, none is guessed at.
    fn source_of(&self, path: &str) -> Option<Source> {
        let sources: Vec<_> = self.projected.sources.iter().chain([self]).collect();
        let config_maps = || sources.iter().filter_map(|source| source.config_map.as_ref());
        let listed = config_maps().find_map(|config_map| {
            Some((config_map, &*config_map.items.iter().find(|item| item.path == path)?.key))
        });
        let whole: Vec<_> =
            config_maps().filter(|config_map| config_map.items.is_empty()).collect();
        let (config_map, key) = match (listed, whole.as_slice()) {
            (Some(listed), _) => listed,
            (None, [only]) => (*only, path),
            _ => {
                return sources
                    .iter()
                    .find_map(|source| source.secret.as_ref())
                    .map(|_| Source::Secret);
            }
        };
        Some(Source::ConfigMap { name: config_map.name.clone(), key: key.into() })
    }
}
