//! The background audit, written as one `openreports.io` Report for each namespace with findings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Shared;
use crate::api::{Api, ApiError};
use crate::cluster::kinds;
use crate::finding::Severity;
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;
use crate::objects::workload::Workload;
use crate::review::{Outcome, audit};
use crate::text::one_line;

const API_VERSION: &str = "openreports.io/v1alpha1";
const NAME: &str = "plimsoll";
/// With the longest messages, this keeps a report under 300 KiB.
const MOST_RESULTS: usize = 200;
const LONGEST_MESSAGE: usize = 1024;

pub(super) async fn run(api: &Api, shared: &Arc<Shared>, interval: Duration) {
    while !interval.is_zero() {
        match write(api, shared).await {
            Ok(writes) => tracing::debug!(writes, "background audit done"),
            Err(error) => {
                tracing::warn!(error = error.to_string(), "cannot write the audit's reports")
            }
        }
        tokio::time::sleep(interval).await;
    }
}

async fn write(api: &Api, shared: &Arc<Shared>) -> Result<usize, ApiError> {
    let reports = ObjectRef::new(API_VERSION, "Report", "", NAME);
    let Some(collection) = api.locate(&reports).await? else { return Ok(0) };
    // What a stale index cannot see has not gone away.
    if shared.cluster.read().gaps().any(|gap| *gap.kind != kinds::NODE_POOLS.kind) {
        return Ok(0);
    }
    let auditor = shared.clone();
    let Ok(mut wanted) = tokio::task::spawn_blocking(move || contents(&auditor)).await else {
        return Ok(0);
    };
    shared.metrics.audits.inc();

    let mut stored = BTreeMap::new();
    let listing = api.list(&collection, &reports, |json| {
        let report = to_value(json).unwrap_or_default();
        if let Some(namespace) = report["metadata"]["namespace"].as_str() {
            stored.insert(namespace.to_owned(), report);
        }
    });
    listing.await?;

    let mut results = Vec::new();
    for (namespace, report) in stored {
        let path = ObjectRef { namespace: namespace.clone(), ..reports.clone() };
        match wanted.remove(&namespace) {
            None => results.push(api.delete(&path).await),
            Some(content)
                if ["summary", "results"].iter().all(|field| content[field] == report[field]) => {}
            Some(content) => results.push(api.merge(&path, &content).await),
        }
    }
    for (namespace, content) in wanted {
        results.push(api.create(&ObjectRef { namespace, ..reports.clone() }, &content).await);
    }
    results.iter().for_each(|result| shared.metrics.count_write("report", result));
    results.into_iter().collect::<Result<Vec<()>, _>>().map(|writes| writes.len())
}

/// The index is locked for one workload at a time, so that watches and reviews go on.
fn contents(shared: &Shared) -> BTreeMap<String, Value> {
    let names: Vec<_> = shared.cluster.read().workloads(None).map(Workload::reference).collect();
    let judged = names.into_iter().filter_map(|name| {
        let outcome = shared.with_context(|context| {
            Some(audit::workload(context.cluster.workload(&name)?, context))
        })?;
        (!outcome.findings.is_empty()).then_some((name, outcome))
    });
    let judged = judged.collect();
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for result in shared.with_context(|context| audit::complete(judged, None, context)) {
        by_namespace.entry(result.0.namespace.clone()).or_default().push(result);
    }
    by_namespace.remove("");
    by_namespace.into_iter().map(|(namespace, results)| (namespace, report(&results))).collect()
}

/// It holds no timestamp, so an unchanged cluster gives an unchanged report.
fn report(judged: &[(ObjectRef, Outcome)]) -> Value {
    let all = || {
        judged.iter().flat_map(|(object, outcome)| {
            outcome.findings.iter().map(move |finding| (object, finding))
        })
    };
    let count = |severity| all().filter(|(_, finding)| finding.severity == severity).count();
    let results = all().take(MOST_RESULTS).map(|(object, finding)| {
        let (result, severity) = match finding.severity {
            Severity::Deny => ("fail", "high"),
            Severity::Warn => ("warn", "medium"),
            Severity::Info => ("skip", "info"),
        };
        json!({
            "source": NAME,
            "policy": if finding.policy.is_empty() { NAME } else { &finding.policy },
            "rule": finding.code,
            "result": result,
            "severity": severity,
            "message": one_line(&finding.message.to_string(), LONGEST_MESSAGE),
            "resources": [object],
        })
    });
    json!({
        "apiVersion": API_VERSION,
        "kind": "Report",
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": NAME}},
        "source": NAME,
        "summary": {"pass": 0, "fail": count(Severity::Deny), "warn": count(Severity::Warn), "error": 0, "skip": count(Severity::Info)},
        "results": results.collect::<Vec<_>>(),
    })
}
