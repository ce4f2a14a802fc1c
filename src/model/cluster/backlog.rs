//! What has long been waiting for a scheduler or a provisioner, and what kubelets have turned away.
//!
//! One odd pod or claim proves nothing. So each counts only if nothing that is younger was served.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use super::index::Cluster;
use super::kinds;
use super::projections::{PATIENCE, Pod, RefusedPod, Step, Unmodelled};
use crate::objects::moment::Moment;
use crate::objects::volume::Claim;

pub const DEFAULT_SCHEDULER: &str = "default-scheduler";

/// Anyone can make up the name of a scheduler.
const MOST_IDLE_SERVERS: usize = 1024;

/// A namespace and a name.
type Name = (Box<str>, Box<str>);

#[derive(Default)]
pub struct Backlog {
    schedulers: Queues,
    classes: Queues,
    refused_pods: BTreeMap<Name, RefusedPod>,
}

/// A *server* is a scheduler or a StorageClass, by its name.
#[derive(Default)]
struct Queues {
    /// Each with whom it waits for, and when it was created.
    waiting: BTreeMap<Name, (Box<str>, Moment)>,
    /// The same by server, the oldest first.
    by_age: BTreeMap<Box<str>, BTreeSet<(Moment, Name)>>,
    /// When the youngest was created that each has served.
    served: HashMap<Box<str>, Moment>,
}

/// Those that have waited for too long, while nothing younger was served.
pub struct Neglected<'a> {
    pub number: usize,
    /// The namespace and name of the first.
    pub first: (&'a str, &'a str),
    pub has_ever_served: bool,
}

impl Queues {
    fn put(&mut self, namespace: &str, name: &str, server: &str, created: Moment, is_served: bool) {
        if !is_served {
            let name: Name = (namespace.into(), name.into());
            self.by_age.entry(server.into()).or_default().insert((created, name.clone()));
            self.waiting.insert(name, (server.into(), created));
        } else if self.served.get(server).is_none_or(|youngest| *youngest < created) {
            if self.served.len() > self.by_age.len() + MOST_IDLE_SERVERS {
                self.served.retain(|server, _| self.by_age.contains_key(server));
            }
            self.served.insert(server.into(), created);
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        if let Some((name, (server, created))) = take(&mut self.waiting, namespace, name)
            && let Some(queue) = self.by_age.get_mut(&server)
            && queue.remove(&(created, name))
            && queue.is_empty()
        {
            self.by_age.remove(&server);
        }
    }

    fn neglected(&self, server: &str, cluster: &Cluster) -> Option<Neglected<'_>> {
        let served = self.served.get(server).copied();
        let younger =
            self.by_age.get(server)?.range((served.unwrap_or_default().next(), Name::default())..);
        let mut overdue = younger.take_while(|(created, _)| cluster.is_long_ago(*created));
        let (_, (namespace, name)) = overdue.next()?;
        Some(Neglected {
            number: overdue.count() + 1,
            first: (namespace, name),
            has_ever_served: served.is_some(),
        })
    }
}

/// Most events are of objects that do not wait, and cost no allocation while none does.
fn take<T>(all: &mut BTreeMap<Name, T>, namespace: &str, name: &str) -> Option<(Name, T)> {
    if all.is_empty() { None } else { all.remove_entry(&(namespace.into(), name.into())) }
}

impl Backlog {
    pub(super) fn put_pod(&mut self, namespace: &str, name: &str, pod: &Pod) {
        self.remove_pod(namespace, name);
        let rules = pod.shape.rescheduling.as_deref();
        let scheduler = match rules.and_then(|rules| rules.unmodelled.as_ref()) {
            None => DEFAULT_SCHEDULER,
            Some(Unmodelled::OtherScheduler(name)) => name,
            // The scheduler says nothing of a pod until its resource claims exist.
            Some(_) => return,
        };
        // No scheduler has seen a gated pod, or a static one.
        let is_static = pod.shape.controller.as_ref().is_some_and(|owner| owner.is_a("", "Node"));
        let step = pod.wait.as_ref().map(|wait| wait.step);
        if !is_static && !matches!(step, Some(Step::Gated | Step::Terminating)) {
            self.schedulers.put(
                namespace,
                name,
                scheduler,
                pod.created,
                step != Some(Step::Queued),
            );
        }
    }

    pub(super) fn put_refused_pod(&mut self, namespace: &str, name: &str, pod: RefusedPod) {
        self.refused_pods.insert((namespace.into(), name.into()), pod);
    }

    pub(super) fn remove_pod(&mut self, namespace: &str, name: &str) {
        self.schedulers.remove(namespace, name);
        take(&mut self.refused_pods, namespace, name);
    }

    pub(super) fn put_claim(&mut self, namespace: &str, name: &str, claim: &Claim) {
        self.remove_claim(namespace, name);
        if let Some(class) =
            claim.class.as_deref().filter(|_| claim.is_provisioned && !claim.deleting)
        {
            self.classes.put(namespace, name, class, claim.created, claim.volume.is_some());
        }
    }

    pub(super) fn remove_claim(&mut self, namespace: &str, name: &str) {
        self.classes.remove(namespace, name);
    }

    /// The namespace and name of each pod that a kubelet has refused.
    pub(super) fn refused_names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.refused_pods.keys().map(|(namespace, name)| (&**namespace, &**name))
    }

    pub fn refused_pods(&self) -> impl Iterator<Item = &RefusedPod> {
        self.refused_pods.values()
    }
}

impl Cluster {
    pub fn is_long_ago(&self, created: Moment) -> bool {
        created.timestamp().is_some_and(|since| self.now().duration_since(since) > PATIENCE)
    }

    /// The pods of which a scheduler has said nothing.
    pub fn unanswered_by(&self, scheduler: &str) -> Option<Neglected<'_>> {
        self.backlog
            .schedulers
            .neglected(scheduler, self)
            .filter(|_| self.gap(&kinds::PODS).is_none())
    }

    /// The claims for which a class's provisioner has made no volume.
    pub fn unprovisioned_by(&self, class: &str) -> Option<Neglected<'_>> {
        self.backlog
            .classes
            .neglected(class, self)
            .filter(|_| self.gap(&kinds::CLAIMS.kind).is_none())
    }
}
