//! Turns decisions into Events, off the request's path and at most once in a while for each object
//! and code.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{Event, EventType, Recorder, Reporter};
use tokio::sync::mpsc;

use crate::api::{Api, call};
use crate::finding::{Finding, Severity};
use crate::metrics::Metrics;
use crate::objects::meta::ObjectRef;
use crate::policy::Mode;
use crate::text::one_line;

const QUIET_FOR: Duration = Duration::from_mins(10);
const MOST_REMEMBERED: usize = 4096;
const BETWEEN_WRITES: Duration = Duration::from_millis(100);
const LONGEST_NOTE: usize = 1024;

pub struct Decision {
    pub object: ObjectRef,
    /// `kubectl describe` finds an object's Events by it.
    pub uid: Option<String>,
    pub finding: Finding,
}

pub type Queue = mpsc::Receiver<Decision>;

/// A decision that finds the queue full is dropped. Its log line and its metric remain.
pub fn queue() -> (mpsc::Sender<Decision>, Queue) {
    mpsc::channel(256)
}

pub(super) async fn publish(api: Api, metrics: Arc<Metrics>, mut queue: Queue) {
    let recorder = Recorder::new(
        api.client,
        Reporter { controller: "plimsoll.dev/webhook".into(), instance: None },
    );
    let mut published = HashMap::<_, Instant>::new();
    while let Some(Decision { object, uid, finding }) = queue.recv().await {
        let key = (object.clone(), finding.code, finding.mode.name());
        if published.get(&key).is_some_and(|at| at.elapsed() < QUIET_FOR) {
            continue;
        }
        if published.len() >= MOST_REMEMBERED {
            published.retain(|_, at| at.elapsed() < QUIET_FOR / 10);
        }
        published.insert(key, Instant::now());

        let reference = ObjectReference {
            namespace: Some(object.namespace).filter(|namespace| !namespace.is_empty()),
            api_version: Some(object.api_version),
            kind: Some(object.kind),
            name: Some(object.name).filter(|name| !name.is_empty()),
            uid,
            ..ObjectReference::default()
        };
        let result = call(recorder.publish(&event(&finding), &reference)).await;
        metrics.count_write("event", &result);
        if let Err(error) = result {
            tracing::warn!(error = error.to_string(), "cannot write an Event");
        }
        tokio::time::sleep(BETWEEN_WRITES).await;
    }
}

fn event(finding: &Finding) -> Event {
    let (type_, reason) = match (finding.severity, finding.mode) {
        (Severity::Deny, Mode::Enforce) => (EventType::Warning, "Denied"),
        (Severity::Deny, _) => (EventType::Warning, "WouldDeny"),
        _ if finding.code.is_waiting() => (EventType::Warning, "DoesNotFit"),
        _ if finding.code.is_mutation() => (EventType::Normal, "WouldMutate"),
        _ => (EventType::Normal, "Overridden"),
    };
    let note = Some(one_line(&finding.message.to_string(), LONGEST_NOTE));
    Event {
        type_,
        reason: reason.into(),
        note,
        action: finding.code.name().into(),
        secondary: None,
    }
}
