//! Pods that run now and are on their way out, because their workload was deleted, scaled down,
//! shrunk or moved, and its controller has not caught up.
//!
//! Finding them means holding each cohort against its workload. Most namespaces have none, and
//! remember that until they change.

use std::collections::BTreeMap;

use super::cohort::{Cohort, Member};
use super::index::Cluster;
use super::kind::Kind;
use super::kinds;
use super::projections::{Asked, Revision, Shape};
use crate::objects::meta::Owner;
use crate::objects::resources::Amounts;
use crate::objects::workload::{
    Placement, PodSetRef, Progress, Rollout, TEMPLATE_HASH, TemplateEdits, Workload, ordinal,
};

/// Pods of one workload that share a fate.
pub struct Outgoing<'a> {
    pub kind: &'static str,
    pub namespace: &'a str,
    pub name: &'a str,
    pub parts: Vec<Part<'a>>,
    pub fate: Fate,
}

/// Some members of a cohort of the index.
pub struct Part<'a> {
    pub of: Cohort<'a>,
    pub members: Vec<Member>,
}

pub enum Fate {
    /// All of them go.
    Gone,
    /// Only some go, and their controller has yet to choose which.
    Thinned { leaving: i64, staying: i64 },
    /// All of them go, and `count` other pods take their place.
    Replaced { by: Box<Shape>, count: i64 },
}

impl Outgoing<'_> {
    pub fn cohorts(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.parts.iter().map(|part| Cohort { members: &part.members, ..part.of })
    }

    /// The least that the workload goes on needing, of what `measure` gives for one pod.
    pub fn still_needs(&self, measure: impl Fn(&Shape) -> i64) -> i64 {
        match &self.fate {
            Fate::Gone => 0,
            Fate::Thinned { staying, .. } => {
                let least = self.cohorts().map(|cohort| measure(cohort.shape)).min();
                least.unwrap_or(0).saturating_mul(*staying)
            }
            Fate::Replaced { by, count } => measure(by).saturating_mul(*count),
        }
    }

    pub fn is_of(&self, workload: &Workload) -> bool {
        let Workload { kind, meta, .. } = workload;
        (self.kind, self.namespace, self.name) == (kind.name, &meta.namespace, &meta.name)
    }
}

/// The workload that some pods were made for.
struct Maker<'a> {
    kind: &'static Kind,
    name: &'a str,
    /// Whether it would be in the index if it existed.
    would_be_indexed: bool,
}

type Departure<'a> = (Vec<Part<'a>>, Fate);

impl Cluster {
    /// In the order of their namespaces.
    pub fn outgoing(&self) -> Vec<Outgoing<'_>> {
        let mut all = Vec::new();
        for (namespace, is_steady) in self.pods.steadiness() {
            if is_steady.get().is_none() {
                let outgoing = self.outgoing_in(namespace);
                if outgoing.is_empty() {
                    let _ = is_steady.set(());
                }
                all.extend(outgoing);
            }
        }
        all.sort_by_key(|outgoing| outgoing.namespace);
        all
    }

    fn outgoing_in<'a>(&'a self, namespace: &'a str) -> Vec<Outgoing<'a>> {
        let staying = self.pods.cohorts(namespace).filter(|cohort| !cohort.shape.terminating);
        if self.objects(&kinds::NAMESPACES).get("", namespace).is_some_and(|one| one.is_deleted) {
            let parts = parts(&staying.collect::<Vec<_>>(), |_| true);
            let (kind, name, fate) = ("Namespace", namespace, Fate::Gone);
            return vec![Outgoing { kind, namespace, name, parts, fate }];
        }

        let mut by_maker = BTreeMap::new();
        for cohort in staying {
            if let Some(maker) = self.maker_of(cohort.shape, namespace) {
                let key = (maker.kind.name, maker.name);
                by_maker.entry(key).or_insert((maker, Vec::new())).1.push(cohort);
            }
        }
        let mut all = Vec::new();
        for ((kind, name), (maker, pods)) in by_maker {
            let departures = self.departures(&maker, namespace, &pods);
            let departures = departures.into_iter().filter(|(parts, _)| !parts.is_empty());
            all.extend(departures.map(|(parts, fate)| Outgoing {
                kind,
                namespace,
                name,
                parts,
                fate,
            }));
        }
        all
    }

    /// A hand-written snapshot may hold pods and not their workloads. One that holds a ReplicaSet
    /// is taken to hold its Deployment too.
    fn maker_of<'a>(&'a self, pod: &'a Shape, namespace: &str) -> Option<Maker<'a>> {
        let maker = |kind: &'static Kind, name, is_listed: bool| Maker {
            kind,
            name,
            would_be_indexed: is_listed && self.gap(kind).is_none(),
        };
        let owner = pod.controller.as_ref()?;
        if owner.is_a("apps", "ReplicaSet") {
            if let Some(revision) = self.replica_sets::<Revision>().get(namespace, &owner.name) {
                // If its controller is of no kind that the index holds, it speaks for itself.
                let known = revision.controller.as_ref().filter(|above| kind_of(above).is_some());
                let owner = known.unwrap_or(owner);
                return Some(maker(kind_of(owner)?, &owner.name, true));
            }
            if let Some(hash) = pod.labels.get(TEMPLATE_HASH) {
                let name = owner.name.strip_suffix(hash)?.strip_suffix('-')?;
                return Some(maker(kinds::workload("Deployment")?, name, self.is_complete));
            }
        }
        // The index leaves out a CronJob's Jobs, whose names end in a number.
        let is_left_out = owner.is_a("batch", "Job") && ordinal(&owner.name).is_some();
        Some(maker(kind_of(owner)?, &owner.name, self.is_complete && !is_left_out))
    }

    fn departures<'a>(
        &self,
        maker: &Maker,
        namespace: &str,
        pods: &[Cohort<'a>],
    ) -> Vec<Departure<'a>> {
        let all_gone = || vec![(parts(pods, |_| true), Fate::Gone)];
        if let Some(set) = self.rows::<Revision>(Some(maker.kind)).get(namespace, maker.name) {
            return Vec::from_iter(surplus(pods, set.replicas));
        }
        let workload = self.rows::<Workload>(Some(maker.kind)).get(namespace, maker.name);
        let Some(pod_set) = workload.and_then(|workload| workload.pod_sets().next()) else {
            return if maker.would_be_indexed { all_gone() } else { Vec::new() };
        };
        if pod_set.meta().deletion_timestamp.is_some() || pod_set.suspended {
            return all_gone();
        }

        // Which pods of a DaemonSet or a StatefulSet go is known, by their node or their number.
        let (unwanted, rolled) = match (pod_set.placement, pod_set.first_ordinal) {
            (Placement::EveryNode, _) => (
                parts(pods, |pod| self.is_misplaced(pod, pod_set)),
                parts(pods, |pod| !self.is_misplaced(pod, pod_set)),
            ),
            (_, Some(first)) => {
                let end = first + pod_set.replicas;
                let first_rolled = first + pod_set.rollout.partition();
                let numbered = |which: &dyn Fn(i64) -> bool| {
                    parts(pods, |pod| ordinal(&pod.name).is_some_and(which))
                };
                (
                    numbered(&|n| !(first..end).contains(&n)),
                    numbered(&|n| (first_rolled..end).contains(&n)),
                )
            }
            (_, None) => {
                let replaced = self.replacement(pod_set, parts(pods, |_| true));
                return Vec::from_iter(replaced.or_else(|| surplus(pods, pod_set.replicas)));
            }
        };
        [(unwanted, Fate::Gone)].into_iter().chain(self.replacement(pod_set, rolled)).collect()
    }

    /// Whether a rollout is about to make any of these pods smaller, or to move one off its node.
    fn replacement<'a>(&self, pod_set: PodSetRef, parts: Vec<Part<'a>>) -> Option<Departure<'a>> {
        // An operator deletes the pods of an `OnDelete` workload itself.
        let rolls = pod_set.rollout != Rollout::OnDelete || pod_set.meta().controller().is_some();
        if !rolls || !may_have_old_pods(pod_set) {
            return None;
        }
        let Asked { requests, limits, .. } = Asked::by(pod_set.template.spec.clone());
        let old = parts.iter().find(|part| {
            // A sidecar makes a pod larger than any template, so its revision is the better guide.
            let pod = part.of.shape;
            let (requested, limited) = match self.revision_of(pod, pod_set.namespace()) {
                Some(revision) => (&revision.asked.requests, &revision.asked.limits),
                None => (&pod.requests, &pod.limits),
            };
            exceeds(requested, &requests)
                || exceeds(limited, &limits)
                || part.members.iter().any(|pod| self.is_misplaced(pod, pod_set))
        })?;
        let by = Box::new(Shape { requests, limits, ..old.of.shape.clone() });
        let members = parts.iter().flat_map(|part| &part.members);
        let mut count = members.map(|pod| i64::from(pod.node.is_some())).sum();
        if pod_set.placement != Placement::EveryNode {
            count = pod_set.replicas.min(count);
        }
        Some((parts, Fate::Replaced { by, count }))
    }

    /// Whether a changed template no longer selects the pod's node.
    fn is_misplaced(&self, pod: &Member, pod_set: PodSetRef) -> bool {
        let node = pod.node.and_then(|id| self.nodes.get(id));
        may_have_old_pods(pod_set)
            && node
                .is_some_and(|node| !pod_set.template.spec.selects_node(&node.name, &node.labels))
    }
}

fn kind_of(owner: &Owner) -> Option<&'static Kind> {
    kinds::WORKLOADS.iter().find(|kind| owner.is_a(kind.group(), kind.name))
}

/// Whether its controller may yet replace pods of an earlier template.
fn may_have_old_pods(pod_set: PodSetRef) -> bool {
    use Progress::{RollingOut, Unobserved, Unreported};
    pod_set.workload.kind.template_edits == TemplateEdits::Always
        && matches!(pod_set.progress, RollingOut | Unobserved | Unreported)
}

fn exceeds(old: &Amounts, new: &Amounts) -> bool {
    old.iter().any(|(resource, amount)| amount > new.get(resource))
}

/// A controller deletes the pods that wait for a node before any that runs.
fn surplus<'a>(pods: &[Cohort<'a>], wanted: i64) -> Option<Departure<'a>> {
    let total: i64 = pods.iter().map(|cohort| cohort.size()).sum();
    let running = total - pods.iter().map(|cohort| cohort.pending()).sum::<i64>();
    if total <= wanted {
        None
    } else if wanted == 0 {
        Some((parts(pods, |_| true), Fate::Gone))
    } else if running <= wanted {
        Some((parts(pods, |pod| pod.node.is_none()), Fate::Gone))
    } else {
        Some((parts(pods, |_| true), Fate::Thinned { leaving: running - wanted, staying: wanted }))
    }
}

fn parts<'a>(pods: &[Cohort<'a>], which: impl Fn(&Member) -> bool) -> Vec<Part<'a>> {
    let each = pods.iter().map(|cohort| Part {
        of: *cohort,
        members: cohort.members.iter().filter(|pod| which(pod)).cloned().collect(),
    });
    each.filter(|part| !part.members.is_empty()).collect()
}
