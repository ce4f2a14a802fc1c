//! Turns decisions into Events, off the request's path and at most once in a while for each object
//! and code.
//!
//! `kube::runtime::events::Recorder` is not used, because it names an Event after its object, and
//! so fails for one that has no name yet, or a very long one.

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::ObjectMeta;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use crate::client::{Api, call, post_params};
use crate::engine::finding::{Finding, Severity};
use crate::engine::policy::Mode;
use crate::objects::meta::ObjectRef;
use crate::objects::text::one_line;
use crate::server::metrics::Metrics;

const REPORTER: &str = "plimsoll.dev/webhook";
const QUIET_FOR: Duration = Duration::from_mins(10);
/// Otherwise every review of a flood would pay for waking this thread.
const REST_AFTER_A_REPEAT: Duration = Duration::from_millis(5);
const MOST_REMEMBERED: usize = 4096;
/// So many are written at once, and after them one in each [`BETWEEN_WRITES`].
const BURST: u32 = 60;
const BETWEEN_WRITES: Duration = Duration::from_secs(3);
const LONGEST_NOTE: usize = 1024;

pub struct Decision {
    pub object: ObjectRef,
    /// `kubectl describe` finds an object's Events by it.
    pub uid: Option<String>,
    /// What the API server makes the object's name from. Each attempt gets another name, so this
    /// is what tells a repeat.
    pub generate_name: Option<String>,
    pub finding: Finding,
}

pub type Queue = mpsc::Receiver<Decision>;

/// A decision that finds the queue full is dropped. Its log line and its metric remain.
pub fn queue() -> (mpsc::Sender<Decision>, Queue) {
    mpsc::channel(256)
}

pub(super) async fn publish(api: &Api, metrics: &Metrics, queue: &mut Queue) {
    let mut published = HashMap::<_, Instant>::new();
    // When the writes so far would end, if none had been part of a burst.
    let mut paid_until = Instant::now();
    while let Some(decision) = queue.recv().await {
        let Decision { object, generate_name, finding, .. } = &decision;
        let name = generate_name.as_ref().unwrap_or(&object.name).clone();
        let key = (ObjectRef { name, ..object.clone() }, finding.code, finding.mode.name());
        if published.get(&key).is_some_and(|at| at.elapsed() < QUIET_FOR) {
            if queue.is_empty() {
                sleep(REST_AFTER_A_REPEAT).await;
            }
            continue;
        }
        if published.len() >= MOST_REMEMBERED {
            published.retain(|_, at| at.elapsed() < QUIET_FOR);
        }

        paid_until = paid_until.max(Instant::now()) + BETWEEN_WRITES;
        if let Some(turn) = paid_until.checked_sub(BETWEEN_WRITES * BURST) {
            sleep_until(turn).await;
        }
        let event = event(decision);
        let namespace = event.metadata.namespace.as_deref().unwrap_or_default();
        let events = kube::Api::<Event>::namespaced(api.client.clone(), namespace);
        let result = call(events.create(&post_params(), &event)).await;
        metrics.count_write("event", &result);
        if let Err(error) = result {
            tracing::warn!(error = error.to_string(), "cannot write an Event");
        }
        published.insert(key, Instant::now());
    }
    // Only a server that is stopping closes the queue.
    std::future::pending().await
}

fn event(Decision { object, uid, generate_name, finding }: Decision) -> Event {
    let (type_, reason) = match (finding.severity, finding.mode) {
        (Severity::Deny, Mode::Enforce) => ("Warning", "Denied"),
        (Severity::Deny, _) => ("Warning", "WouldDeny"),
        _ if finding.code.is_waiting() => ("Warning", "DoesNotFit"),
        _ if finding.code.is_mutation() => ("Normal", "WouldMutate"),
        _ => ("Normal", "Overridden"),
    };
    let namespace = Some(object.namespace).filter(|namespace| !namespace.is_empty());
    Event {
        metadata: ObjectMeta {
            generate_name: Some("plimsoll-".into()),
            namespace: namespace.clone().or(Some("default".into())),
            ..ObjectMeta::default()
        },
        regarding: Some(ObjectReference {
            namespace,
            api_version: Some(object.api_version),
            kind: Some(object.kind),
            name: Some(object.name).filter(|name| !name.is_empty()).or(generate_name),
            uid,
            ..ObjectReference::default()
        }),
        type_: Some(type_.into()),
        reason: Some(reason.into()),
        action: Some(finding.code.name().into()),
        note: Some(one_line(&finding.message.to_string(), LONGEST_NOTE)),
        event_time: Some(MicroTime(Timestamp::now())),
        reporting_controller: Some(REPORTER.into()),
        reporting_instance: Some(REPORTER.into()),
        ..Event::default()
    }
}
