//! The background audit, written as one `openreports.io` Report for each namespace with findings.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokio::task::JoinError;

use crate::client::{Api, ApiError};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::review::{Outcome, audit};
use crate::model::cluster::{Gap, kinds};
use crate::objects::meta::ObjectRef;
use crate::objects::text::one_line;
use crate::objects::to_value;
use crate::server::metrics::Metrics;
use crate::server::state::{Attempt, Store};

const API_VERSION: &str = "openreports.io/v1alpha1";
const NAME: &str = "plimsoll";
/// With the longest messages, this keeps a report under 300 KiB.
const MOST_RESULTS: usize = 200;
const LONGEST_MESSAGE: usize = 1024;
const WHILE_STALE: Duration = Duration::from_secs(30);
const LONGEST_FOR_ONE: Duration = Duration::from_secs(4);

/// By namespace.
type Reports = BTreeMap<String, Value>;

/// Why the reports were not brought up to date.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("the index cannot be trusted ({0})")]
    Stale(Gap),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("the audit did not finish: {0}")]
    Audit(#[from] JoinError),
}

impl Failure {
    fn reason(&self) -> &'static str {
        match self {
            Self::Stale(_) => "stale",
            Self::Api(_) => "api",
            Self::Audit(_) => "internal",
        }
    }
}

pub(super) async fn run(api: &Api, store: &Arc<Store>, metrics: &Metrics, interval: Duration) {
    if interval.is_zero() {
        return std::future::pending().await;
    }
    let mut was_served = true;
    loop {
        let mut pause = interval;
        match audit_and_write(api, store, metrics).await {
            Ok(writes) => {
                if writes.is_none() && was_served {
                    tracing::info!("no reports until the API server serves {API_VERSION}");
                }
                was_served = writes.is_some();
                tracing::debug!(writes, "background audit done");
            }
            Err(failure) => {
                tracing::warn!(error = failure.to_string(), "cannot write the audit's reports");
                metrics.audit_failures.get_or_create(&[("reason", failure.reason())]).inc();
                // A watch tends to recover soon, and asking again costs little.
                if matches!(failure, Failure::Stale(_)) {
                    pause = interval.min(WHILE_STALE);
                }
            }
        }
        tokio::time::sleep(pause).await;
    }
}

/// An empty namespace is all of them.
fn report_in(namespace: &str) -> ObjectRef {
    ObjectRef::new(API_VERSION, "Report", namespace, NAME)
}

/// What a stale index cannot see has not gone away, so the audit waits for it. It does not wait for
/// a lesser kind that is hidden or malformed, which the rules allow for.
fn ensure_trusted(store: &Store) -> Result<(), Failure> {
    let cluster = store.cluster.read();
    let mut gaps = cluster.gaps().filter(|gap| *gap.kind != kinds::NODE_POOLS.kind);
    match gaps.find(|gap| gap.kind.is_essential() || !gap.is_lasting()) {
        Some(gap) => Err(Failure::Stale(gap)),
        None => Ok(()),
    }
}

/// Returns the number of writes, or `None` if reports are not served.
async fn audit_and_write(
    api: &Api,
    store: &Arc<Store>,
    metrics: &Metrics,
) -> Result<Option<usize>, Failure> {
    let all = report_in("");
    let Some(collection) = api.locate(&all).await? else { return Ok(None) };
    ensure_trusted(store)?;
    let audited = store.clone();
    let wanted = tokio::task::spawn_blocking(move || audit_all(&audited)).await?;
    ensure_trusted(store)?;
    metrics.audits.inc();

    let mut stored = Reports::new();
    let listing = api.list(&collection, &all, |json| {
        let report = to_value(json).unwrap_or_default();
        if let Some(namespace) = report["metadata"]["namespace"].as_str() {
            stored.insert(namespace.to_owned(), report);
        }
    });
    listing.await?;

    let results = replace(api, stored, wanted).await;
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

/// The index is locked for one workload at a time, so that watches and reviews go on.
fn audit_all(store: &Store) -> Reports {
    let mut judged = Vec::new();
    for name in store.with_context(|context| audit::subjects(None, context)) {
        let outcome = audit_one(store, &name);
        if !outcome.findings.is_empty() {
            judged.push((name, outcome));
        }
    }
    let mut by_namespace = BTreeMap::<_, Vec<_>>::new();
    for (object, outcome) in store.with_context(|context| audit::complete(judged, None, context)) {
        if !object.namespace.is_empty() {
            let findings = outcome.findings.into_iter().map(|finding| (object.clone(), finding));
            by_namespace.entry(object.namespace.clone()).or_default().extend(findings);
        }
    }
    by_namespace.into_iter().map(|(namespace, findings)| (namespace, report(&findings))).collect()
}

/// Like a review, it gives way to the watches.
fn audit_one(store: &Store, name: &ObjectRef) -> Outcome {
    let deadline = Instant::now() + LONGEST_FOR_ONE;
    while Instant::now() < deadline {
        let Attempt { result, rest } =
            store.attempt(deadline, |context| audit::subject(name, context));
        std::thread::sleep(rest);
        if let Some(outcome) = result {
            return outcome;
        }
    }
    Outcome::unreviewed(name, Code::OutOfTime, "that would take too long", &store.policies())
}

/// It holds no timestamp, so an unchanged cluster gives an unchanged report.
fn report(findings: &[(ObjectRef, Finding)]) -> Value {
    let [fail, warn, skip] = [Severity::Deny, Severity::Warn, Severity::Info].map(|severity| {
        findings.iter().filter(|(_, finding)| finding.severity == severity).count()
    });
    json!({
        "apiVersion": API_VERSION,
        "kind": "Report",
        "metadata": {"name": NAME, "labels": {"app.kubernetes.io/managed-by": NAME}},
        "source": NAME,
        "summary": {"pass": 0, "fail": fail, "warn": warn, "error": 0, "skip": skip},
        "results": findings.iter().take(MOST_RESULTS).map(result).collect::<Vec<_>>(),
    })
}

fn result((object, finding): &(ObjectRef, Finding)) -> Value {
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
}
