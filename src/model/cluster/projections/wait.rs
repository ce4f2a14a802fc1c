//! Why a pod does not run, in the cluster's own words.

use internment::ArcIntern;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

/// How long a pod may take to become Ready or to go: a Deployment's default progress deadline.
pub const PATIENCE: SignedDuration = SignedDuration::from_mins(10);

/// The kubelet's reason for a container that keeps exiting.
const CRASH_LOOP: &str = "CrashLoopBackOff";
/// Its reasons for a container that waits in vain, as opposed to one that is being created.
const FAILURES: [&str; 8] = [
    CRASH_LOOP,
    "CreateContainerConfigError",
    "CreateContainerError",
    "ErrImageNeverPull",
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "RunContainerError",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Wait {
    pub step: Step,
    /// The scheduler's message or the kubelet's reason. Many pods have the same.
    pub detail: ArcIntern<str>,
    /// Only for the steps that every pod passes through. A hand-written snapshot may give none.
    pub since: Option<Timestamp>,
}

impl Wait {
    pub fn new(step: Step, detail: &str) -> Self {
        Self { step, detail: detail.into(), since: None }
    }

    pub fn since(step: Step, time: Option<&str>) -> Self {
        Self { since: time.and_then(|text| text.parse().ok()), ..Self::new(step, "") }
    }

    /// Whether it is more than what a healthy pod goes through as it starts or stops.
    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.since.is_none_or(|since| now.duration_since(since) > PATIENCE)
    }

    /// The kubelet keeps restarting one of its containers.
    pub fn is_crash_loop(&self) -> bool {
        *self.detail == *CRASH_LOOP
    }
}

/// How far a pod has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    /// The scheduler has refused it.
    Refused,
    /// It has a node, and a container that does not start.
    Failing,
    /// It has scheduling gates.
    Gated,
    /// No scheduler has said anything of it yet.
    Queued,
    /// It has a node, and is not Ready.
    Unready,
    /// It is deleted. Its wait starts when its grace period ends.
    Terminating,
}

impl Step {
    pub const ALL: [Self; 6] =
        [Self::Refused, Self::Failing, Self::Gated, Self::Queued, Self::Unready, Self::Terminating];
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ContainerStatus {
    state: ContainerState,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerState {
    waiting: Option<Waiting>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Waiting {
    reason: String,
}

impl ContainerStatus {
    pub fn failure(&self) -> Option<&str> {
        let reason = self.state.waiting.as_ref()?.reason.as_str();
        FAILURES.contains(&reason).then_some(reason)
    }
}
