//! The fewest Ready pods that each workload has had, from a watch that sees every change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};
use parking_lot::Mutex;

use crate::harness::{ControlPlane, RUNTIME, eventually};

pub struct Readiness {
    work: tokio::task::JoinHandle<()>,
    tally: Arc<Mutex<Tally>>,
}

#[derive(Default)]
struct Tally {
    /// The uids of each workload's Ready pods.
    ready: BTreeMap<String, BTreeSet<String>>,
    /// How many there were at first, and the fewest since. `None` until the pods are listed.
    counts: Option<BTreeMap<String, [i64; 2]>>,
}

impl Readiness {
    pub fn watch(plane: &ControlPlane) -> Self {
        let tally = Arc::new(Mutex::new(Tally::default()));
        let (shared, pods) =
            (tally.clone(), Api::<Pod>::namespaced(plane.api.0.clone(), "default"));
        let work = watcher(pods, Config::default()).default_backoff().for_each(move |event| {
            shared.lock().follow(event.unwrap());
            std::future::ready(())
        });
        let work = RUNTIME.spawn(work);
        eventually("the pods are listed", || tally.lock().counts.is_some());
        Self { work, tally }
    }

    pub fn fewest(&self) -> BTreeMap<String, [i64; 2]> {
        assert!(!self.work.is_finished(), "the watch has failed");
        self.tally.lock().counts.clone().unwrap()
    }
}

impl Tally {
    fn follow(&mut self, event: Event<Pod>) {
        match event {
            Event::InitApply(pod) | Event::Apply(pod) => self.note(&pod, is_ready(&pod)),
            Event::Delete(pod) => self.note(&pod, false),
            Event::InitDone => {
                let each = self.ready.iter().map(|(name, pods)| (name.clone(), [count(pods); 2]));
                self.counts.get_or_insert(each.collect());
            }
            Event::Init => {}
        }
    }

    fn note(&mut self, pod: &Pod, is_ready: bool) {
        let mut owners = pod.metadata.owner_references.iter().flatten();
        if owners.all(|owner| owner.kind == "DaemonSet") {
            return;
        }
        let (name, uid) =
            (&pod.metadata.labels.as_ref().unwrap()["app"], pod.metadata.uid.clone().unwrap());
        let pods = self.ready.entry(name.clone()).or_default();
        _ = if is_ready { pods.insert(uid) } else { pods.remove(&uid) };
        if let Some([_, fewest]) = self.counts.as_mut().and_then(|all| all.get_mut(name)) {
            *fewest = count(pods).min(*fewest);
        }
    }
}

fn count(pods: &BTreeSet<String>) -> i64 {
    pods.len().try_into().unwrap()
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

impl Drop for Readiness {
    fn drop(&mut self) {
        self.work.abort();
    }
}
