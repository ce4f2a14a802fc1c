//! The jobs in a Prometheus's or a vmagent's config file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::job::{Job, Role};
use super::rule::{Action, Rule};
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::text::lists;
use crate::objects::yaml::{self, YamlError, lines};
use crate::objects::{FieldError, Json};

const JOBS: &str = "scrape_configs";
const RULES: &str = "relabel_configs";
const DISCOVERY: &str = "kubernetes_sd_configs";
/// The last three are vmagent's.
const RULE_FIELDS: &str =
    "action source_labels separator regex target_label replacement modulus if match labels";
/// Those that are valid, and that the model leaves out.
const OTHER_ROLES: &str = "node ingress";
const OTHER_ACTIONS: &str =
    "replace_all labelmap_all keep_metrics drop_metrics keep_if_contains drop_if_contains graphite";

/// Each file of a ConfigMap that a scraper mounts, by its key.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ConfigFiles(pub BTreeMap<String, ConfigFile>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum ConfigFile {
    Jobs(Vec<Job>),
    /// It takes more jobs from `scrape_config_files`.
    Incomplete,
    /// The cause quotes nothing from the file.
    Invalid {
        line: usize,
        cause: String,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigMap {
    data: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Config {
    scrape_configs: Vec<Job>,
    scrape_config_files: Vec<String>,
}

impl ConfigFiles {
    pub fn read(config_map: Json) -> Result<Self, String> {
        let files =
            config_map.read::<ConfigMap>().map_err(|error| error.to_string())?.data.into_iter();
        Ok(Self(files.map(|(key, text)| (key, ConfigFile::read(&text))).collect()))
    }
}

impl ConfigFile {
    pub fn read(text: &str) -> Self {
        let tree = match yaml::document_of_text(text) {
            Ok(tree) => tree,
            Err(YamlError { line, cause }) => return Self::Invalid { line, cause },
        };
        match read_config(&tree) {
            Ok(config) if !config.scrape_config_files.is_empty() => Self::Incomplete,
            Ok(config) => Self::Jobs(about_this_cluster(config.scrape_configs)),
            Err(error) => {
                Self::Invalid { line: lines::line_of(text, 1, &error.field), cause: error.cause }
            }
        }
    }
}

fn read_config(tree: &Value) -> Result<Config, FieldError> {
    if tree.is_null() {
        return Ok(Config::default());
    }
    let config: Config = Json::Tree(tree).read()?;
    let mut names = BTreeSet::new();
    for (position, job) in config.scrape_configs.iter().enumerate() {
        let path = FieldPath::of_keys([JOBS]).then(Step::Index(position));
        if job.name.is_empty() || !names.insert(&*job.name) {
            return Err(FieldError { field: path, cause: "a job needs a name of its own".into() });
        }
        if let Some((field, cause)) = fault_in(job, &tree[JOBS][position]) {
            return Err(FieldError { field: path.join(&field), cause: cause.into() });
        }
    }
    Ok(config)
}

/// Prometheus refuses any field that it does not know, and goes on with the jobs that it had. Each
/// release adds some to a job, so there only a misspelling of those that matter here is a fault.
fn fault_in(job: &Job, written: &Value) -> Option<(FieldPath, &'static str)> {
    let is_misspelled = |key: &&str| {
        ["kubernetes", "relabel"].iter().any(|start| key.starts_with(start))
            && ![DISCOVERY, RULES, "relabel_debug"].contains(key)
    };
    if let Some(key) = keys(written).find(is_misspelled) {
        return Some((FieldPath::of_keys([key]), "a job has no such field"));
    }
    let item = |list: &str, position| FieldPath::of_keys([list]).then(Step::Index(position));
    for (position, discovery) in job.discovery.iter().enumerate() {
        let role = written[DISCOVERY][position]["role"].as_str().unwrap_or_default();
        if discovery.role == Role::Other && !lists(OTHER_ROLES, role) {
            return Some((item(DISCOVERY, position), "there is no such role"));
        }
    }
    job.rules.iter().enumerate().find_map(|(position, rule)| {
        let (field, cause) = fault_in_rule(rule, &written[RULES][position])?;
        Some((item(RULES, position).key(field), cause))
    })
}

fn fault_in_rule<'a>(rule: &Rule, written: &'a Value) -> Option<(&'a str, &'static str)> {
    if let Some(key) = keys(written).find(|key| !lists(RULE_FIELDS, key)) {
        return Some((key, "a relabelling rule has no such field"));
    }
    if rule.action == Action::Other && !lists(OTHER_ACTIONS, written["action"].as_str()?) {
        return Some(("action", "there is no such action"));
    }
    rule.fault()
}

fn keys(mapping: &Value) -> impl Iterator<Item = &str> {
    mapping.as_object().into_iter().flat_map(|fields| fields.keys().map(String::as_str))
}

/// A job that names an API server is about another cluster, unless all of them name one.
fn about_this_cluster(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.retain(Job::is_about_pods);
    if jobs.iter().flat_map(|job| &job.discovery).all(|own| own.api_server.is_some()) {
        jobs.iter_mut().flat_map(|job| &mut job.discovery).for_each(|own| own.api_server = None);
    }
    jobs
}
