//! Why a pod does not run, in the cluster's own words.

use internment::ArcIntern;
use serde::Deserialize;

/// The kubelet's reason for a container that keeps exiting.
pub const CRASH_LOOP: &str = "CrashLoopBackOff";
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
}

impl Step {
    pub const ALL: [Self; 4] = [Self::Refused, Self::Failing, Self::Gated, Self::Queued];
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
