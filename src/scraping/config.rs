//! The jobs in a Prometheus's or a vmagent's config file.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::job::Job;
use crate::objects::field_path::{FieldPath, Step, children};
use crate::objects::{FieldError, Json};
use crate::yaml::{self, YamlError, lines};

const JOBS: &str = "scrape_configs";
const RULES: &str = "relabel_configs";
/// The last three are vmagent's.
const RULE_FIELDS: &str =
    "action source_labels separator regex target_label replacement modulus if match labels";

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
        for (step, rule) in job.rules.iter().enumerate() {
            let path = path.key(RULES).then(Step::Index(step));
            if let Some(field) = path.get(tree).and_then(unknown_field) {
                let cause = "a relabelling rule has no such field".into();
                return Err(FieldError { field: path.then(field), cause });
            }
            if let Some((field, cause)) = rule.fault() {
                return Err(FieldError { field: path.key(field), cause: cause.into() });
            }
        }
    }
    Ok(config)
}

fn unknown_field(rule: &Value) -> Option<Step> {
    let is_known = |key: &str| RULE_FIELDS.split(' ').any(|field| field == key);
    let mut fields = children(rule).map(|(step, _)| step);
    fields.find(|step| !matches!(step, Step::Key(key) if is_known(key)))
}

/// A job that names an API server is about another cluster, unless all of them name one.
fn about_this_cluster(mut jobs: Vec<Job>) -> Vec<Job> {
    jobs.retain(Job::is_about_pods);
    if jobs.iter().flat_map(|job| &job.discovery).all(|own| own.api_server.is_some()) {
        jobs.iter_mut().flat_map(|job| &mut job.discovery).for_each(|own| own.api_server = None);
    }
    jobs
}
