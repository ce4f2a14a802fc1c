//! The background audit's findings, as one `openreports.io` Report for each namespace that has any.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::audit::Findings;
use crate::client::{Api, ApiError};
use crate::engine::finding::{Finding, Priority};
use crate::objects::meta::ObjectRef;
use crate::objects::text::one_line;
use crate::objects::to_value;
use crate::server::metrics::Metrics;

pub(super) const API_VERSION: &str = "openreports.io/v1alpha1";
const NAME: &str = "plimsoll";
/// With the longest messages, this keeps a report under 300 KiB.
const MOST_RESULTS: usize = 200;
const LONGEST_MESSAGE: usize = 1024;

/// By namespace.
type Reports = BTreeMap<String, Value>;

/// An empty namespace is all of them.
fn report_in(namespace: &str) -> ObjectRef {
    ObjectRef::new(API_VERSION, "Report", namespace, NAME)
}

/// Returns the number of writes, or `None` if reports are not served.
pub(super) async fn write(
    api: &Api,
    metrics: &Metrics,
    findings: &Findings,
) -> Result<Option<usize>, ApiError> {
    let all = report_in("");
    let Some(collection) = api.locate(&all).await? else { return Ok(None) };
    let mut stored = Reports::new();
    let listing = api.list(&collection, &all, |json| {
        let report = to_value(json).unwrap_or_default();
        if let Some(namespace) = report["metadata"]["namespace"].as_str() {
            stored.insert(namespace.to_owned(), report);
        }
    });
    listing.await?;

    let results = replace(api, stored, by_namespace(findings)).await;
    results.iter().for_each(|result| metrics.count_write("report", result));
    Ok(Some(results.into_iter().collect::<Result<Vec<()>, _>>()?.len()))
}

/// Writes only what differs, and goes on after a failure.
async fn replace(api: &Api, stored: Reports, mut wanted: Reports) -> Vec<Result<(), ApiError>> {
    let mut results = Vec::new();
    for (namespace, old) in stored {
        match wanted.remove(&namespace) {
            None => results.push(api.delete(&report_in(&namespace)).await),
            Some(new) if new["summary"] == old["summary"] && new["results"] == old["results"] => {}
            Some(new) => results.push(api.merge(&report_in(&namespace), &new).await),
        }
    }
    for (namespace, new) in wanted {
        results.push(api.create(&report_in(&namespace), &new).await);
    }
    results
}

fn by_namespace(findings: &Findings) -> Reports {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for found in findings.iter().filter(|(object, _)| !object.namespace.is_empty()) {
        groups.entry(&found.0.namespace).or_default().push(found);
    }
    groups.into_iter().map(|(namespace, found)| (namespace.clone(), report(&found))).collect()
}

/// Its `result` and its `severity`.
fn rating(finding: &Finding) -> (&'static str, &'static str) {
    match finding.priority() {
        Priority::Denial => ("fail", "high"),
        Priority::Blockage | Priority::Warning => ("warn", "medium"),
        Priority::Note | Priority::Accepted => ("skip", "info"),
    }
}

/// It holds no timestamp, so an unchanged cluster gives an unchanged report.
fn report(findings: &[&(ObjectRef, Finding)]) -> Value {
    let [fail, warn, skip] = ["fail", "warn", "skip"]
        .map(|result| findings.iter().filter(|(_, finding)| rating(finding).0 == result).count());
    json!({
        "apiVersion": API_VERSION,
        "kind": "Report",
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": NAME}},
        "source": NAME,
        "summary": {"pass": 0, "fail": fail, "warn": warn, "error": 0, "skip": skip},
        "results": findings.iter().copied().take(MOST_RESULTS).map(result).collect::<Vec<_>>(),
    })
}

fn result((object, finding): &(ObjectRef, Finding)) -> Value {
    let (result, severity) = rating(finding);
    let accepted = finding.accepted.as_ref().map(|acceptance| format!("{acceptance}. "));
    let message = format!("{}{}", accepted.unwrap_or_default(), finding.message);
    json!({
        "source": NAME,
        "policy": if finding.policy.is_empty() { NAME } else { &finding.policy },
        "rule": finding.code,
        "result": result,
        "severity": severity,
        "message": one_line(&message, LONGEST_MESSAGE),
        "resources": [object],
    })
}
