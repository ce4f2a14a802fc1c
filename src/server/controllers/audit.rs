//! The background audit, which sets a gauge, and writes reports where the cluster serves them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::JoinError;

use super::reports;
use crate::client::{Api, ApiError};
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::review::{Outcome, audit};
use crate::engine::rules::disruption::Cordon;
use crate::model::cluster::{Gap, kinds};
use crate::objects::meta::ObjectRef;
use crate::server::metrics::{Metrics, Series, Standing};
use crate::server::state::{Attempt, Store};

const WHILE_STALE: Duration = Duration::from_secs(30);
const LONGEST_FOR_ONE: Duration = Duration::from_secs(4);

/// The most pressing come first.
pub(super) type Findings = Vec<(ObjectRef, Finding)>;

/// Why the gauge or the reports were not brought up to date.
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

/// A replica that stops leading must not go on telling of what it last saw.
struct ClearOnDrop<'a>(&'a Standing);

impl Drop for ClearOnDrop<'_> {
    fn drop(&mut self) {
        self.0.replace(Vec::new());
    }
}

pub(super) async fn run(api: &Api, store: &Arc<Store>, metrics: &Metrics, interval: Duration) {
    if interval.is_zero() {
        return std::future::pending().await;
    }
    let _gauge = ClearOnDrop(&metrics.standing);
    let mut was_served = true;
    loop {
        let mut pause = interval;
        match audit_and_write(api, store, metrics).await {
            Ok(writes) => {
                if writes.is_none() && was_served {
                    tracing::info!(
                        "no reports until the API server serves {}",
                        reports::API_VERSION
                    );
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
    ensure_trusted(store)?;
    let audited = store.clone();
    let findings = tokio::task::spawn_blocking(move || audit_all(&audited)).await?;
    ensure_trusted(store)?;
    metrics.standing.replace(counted(&findings));
    metrics.audits.inc();
    Ok(reports::write(api, metrics, &findings).await?)
}

/// The index is locked for one workload at a time, so that watches and reviews go on.
fn audit_all(store: &Store) -> Findings {
    let mut judged = Vec::new();
    for name in store.with_context(|context| audit::subjects(None, context)) {
        let Outcome { findings, .. } = audit_one(store, &name);
        if !findings.is_empty() {
            judged.push((name, Outcome { findings, ..Outcome::default() }));
        }
    }
    for cordon in store.with_context(Cordon::existing) {
        judged.extend(cordon.judge().map(|finding| (cordon.node, Outcome::of(finding))));
    }
    let mut all = Findings::new();
    for (object, outcome) in store.with_context(|context| audit::complete(judged, None, context)) {
        all.extend(outcome.findings.into_iter().map(|finding| (object.clone(), finding)));
    }
    all.sort_by_key(|(_, finding)| finding.priority());
    all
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

fn counted(findings: &Findings) -> Vec<Series<'_>> {
    let told = findings.iter().filter(|(_, finding)| finding.severity > Severity::Info);
    let each = told.map(|(object, finding)| Series {
        namespace: &object.namespace,
        code: finding.code.name(),
        severity: if finding.accepted.is_some() { "accepted" } else { finding.severity.name() },
    });
    each.collect()
}
