//! The ConfigMap in which Cluster Autoscaler reports on its node groups.
//!
//! Up to 1.29 the report is text, and since 1.30 it is YAML. Both give each group's size and
//! whether it is backing off. Neither says what its nodes are like.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::objects::read_value;
use crate::objects::yaml;

const BACKOFF: &str = "Backoff";

#[derive(Deserialize)]
#[serde(from = "ConfigMap")]
pub struct AutoscalerStatus {
    /// Empty if the report cannot be read, so that any group could exist.
    pub groups: Vec<GroupStatus>,
}

#[derive(Debug, PartialEq)]
pub struct GroupStatus {
    pub name: String,
    /// How many nodes it has, or has asked the cloud for.
    pub target: i64,
    pub max: i64,
    /// If it is backing off: the error's code, which may be empty.
    pub backoff: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ConfigMap {
    data: Value,
}

impl From<ConfigMap> for AutoscalerStatus {
    fn from(ConfigMap { data }: ConfigMap) -> Self {
        let report = data["status"].as_str().unwrap_or_default();
        let groups = match report.split_once("\nNodeGroups:") {
            Some((_, groups)) => from_text(groups),
            None => from_yaml(report),
        };
        Self { groups: groups.unwrap_or_default() }
    }
}

impl AutoscalerStatus {
    /// A report with only what is read here. The cloud's error messages can name accounts.
    pub fn minimal_report(&self) -> String {
        let each = self.groups.iter().map(|GroupStatus { name, target, max, backoff }| {
            let health = json!({"cloudProviderTarget": target, "maxSize": max});
            let scale_up = backoff
                .as_ref()
                .map(|code| json!({"status": BACKOFF, "backoffInfo": {"errorCode": code}}));
            json!({"name": name, "health": health, "scaleUp": scale_up})
        });
        json!({"nodeGroups": each.collect::<Vec<_>>()}).to_string()
    }
}

fn from_text(text: &str) -> Option<Vec<GroupStatus>> {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    for line in text.lines().map(str::trim) {
        if line.starts_with("Name:") {
            sections.push(Vec::new());
        }
        if let Some(section) = sections.last_mut() {
            section.push(line);
        }
    }
    sections.iter().map(|lines| group_from_text(lines)).collect()
}

fn group_from_text(lines: &[&str]) -> Option<GroupStatus> {
    let field = |key| lines.iter().find_map(|line| line.strip_prefix(key)).map(str::trim);
    let health = field("Health:")?;
    Some(GroupStatus {
        name: field("Name:")?.into(),
        target: number_after("cloudProviderTarget=", health)?,
        max: number_after("maxSize=", health)?,
        backoff: field("ScaleUp:")
            .filter(|state| state.starts_with(BACKOFF))
            .map(|_| String::new()),
    })
}

fn number_after(key: &str, line: &str) -> Option<i64> {
    let (_, rest) = line.split_once(key)?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    node_groups: Vec<ReportedGroup>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReportedGroup {
    name: String,
    health: Health,
    #[serde(default)]
    scale_up: ScaleUp,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Health {
    #[serde(default)]
    cloud_provider_target: i64,
    max_size: i64,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScaleUp {
    status: String,
    backoff_info: BackoffInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BackoffInfo {
    error_code: String,
}

fn from_yaml(text: &str) -> Option<Vec<GroupStatus>> {
    let Report { node_groups } = read_value(yaml::documents(text).ok()?.pop()?).ok()?;
    let each =
        node_groups.into_iter().map(|ReportedGroup { name, health, scale_up }| GroupStatus {
            name,
            target: health.cloud_provider_target,
            max: health.max_size,
            backoff: (scale_up.status == BACKOFF).then_some(scale_up.backoff_info.error_code),
        });
    Some(each.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = include_str!("../../../../tests/fixtures/autoscaler-status.txt");
    const YAML: &str = include_str!("../../../../tests/fixtures/autoscaler-status.yaml");

    fn read(report: impl Into<Value>) -> AutoscalerStatus {
        read_value(json!({"data": {"status": report.into()}})).unwrap()
    }

    fn groups(code: &str) -> [GroupStatus; 2] {
        [
            GroupStatus { name: "general".into(), target: 3, max: 3, backoff: None },
            GroupStatus { name: "gpu".into(), target: 0, max: 4, backoff: Some(code.into()) },
        ]
    }

    #[test]
    fn both_formats_give_each_groups_size_and_backoff() {
        assert_eq!(read(TEXT).groups, groups(""));
        assert_eq!(read(TEXT.replace(" (resourceUnready=0)", "")).groups, groups(""));
        assert_eq!(read(YAML).groups, groups("OutOfResource"));
    }

    #[test]
    fn a_minimal_report_reads_the_same_and_has_no_error_message() {
        for report in [TEXT, YAML] {
            let minimal = read(report).minimal_report();
            assert_eq!(read(minimal.as_str()).groups, read(report).groups);
            assert!(!minimal.contains("account"), "{minimal}");
        }
    }

    #[test]
    fn a_report_with_any_part_that_cannot_be_read_has_no_groups() {
        let cut = |report: &str| json!(report.replace("maxSize=4", "").replace("maxSize: 4", ""));
        for report in [json!(""), json!("Initializing"), json!("{"), json!(7), cut(TEXT), cut(YAML)]
        {
            assert_eq!(read(report.clone()).groups, [], "{report}");
        }
    }
}
