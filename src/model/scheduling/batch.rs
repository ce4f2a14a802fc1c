//! The question that the model answers: these pods, on this cluster.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use super::admission::Replica;
use super::admission::limit_range::{self, Violation};
use super::growth::Pool;
use super::storage::Storage;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::view::{Missing, View};
use crate::model::cluster::{Member, NodeId};
use crate::objects::resources::Resource;
use crate::objects::workload::PodSetRef;

/// Identical pods that need a node, and the cluster that they meet.
#[derive(Clone)]
pub struct Batch<'a> {
    /// The batch's own pods, and those that they replace, must be leaving in it.
    pub view: View<'a>,
    pub pod_set: PodSetRef<'a>,
    /// Each of the pods.
    pub replica: Replica,
    pub size: i64,
    pub ordinals: Ordinals,
    /// What the scheduler is configured not to count.
    pub ignored_resources: Vec<Resource>,
    /// The pods that it replaces may still be there while it is placed, as outgoing pods may.
    pub old_pods_linger: bool,
    /// For a DaemonSet's surge: the nodes on which it replaces a pod, one after another. In order.
    pub surge_nodes: Option<Arc<[NodeId]>>,
    /// Where more nodes may come from.
    pub pools: Rc<[Pool]>,
}

/// The part of a batch that plugins read. Pods that no known workload makes have one too.
#[derive(Clone, Copy)]
pub struct BatchRef<'a> {
    pub view: &'a View<'a>,
    pub namespace: &'a str,
    pub replica: &'a Replica,
    pub members: Members<'a>,
    pub ignored_resources: &'a [Resource],
    pub old_pods_linger: bool,
}

#[derive(Clone, Copy)]
pub enum Members<'a> {
    /// This many new pods of a set, each known by its ordinal if it has one.
    OfSet(PodSetRef<'a>, &'a Ordinals, i64),
    /// These pods, which are simulated one by one. Each is known by its position.
    Named(&'a [&'a Member]),
}

impl<'a> BatchRef<'a> {
    pub(super) fn of_pods(
        view: &'a View<'a>,
        namespace: &'a str,
        replica: &'a Replica,
        pods: &'a [&'a Member],
    ) -> Self {
        let members = Members::Named(pods);
        Self { view, namespace, replica, members, ignored_resources: &[], old_pods_linger: false }
    }

    pub(super) fn size(self) -> i64 {
        match self.members {
            Members::OfSet(.., size) => size,
            Members::Named(pods) => pods.len().try_into().unwrap_or(i64::MAX),
        }
    }

    pub(super) fn pod_set(self) -> Option<PodSetRef<'a>> {
        if let Members::OfSet(pod_set, ..) = self.members { Some(pod_set) } else { None }
    }

    /// Whether other pods may move, and each replica is looked at alone.
    pub(super) fn is_simulated(self) -> bool {
        self.pod_set().is_none()
    }

    pub(super) fn can_preempt(self, pod: &Shape) -> bool {
        pod.priority < self.replica.preempts_below
    }
}

/// Which numbered pods are in a batch, and so which existing claims are theirs.
#[derive(Clone)]
pub struct Ordinals {
    pub range: Range<i64>,
    /// Those in the range that have a node already, and so are not in the batch.
    pub running: BTreeSet<i64>,
}

impl Ordinals {
    pub(super) fn contains(&self, ordinal: i64) -> bool {
        self.range.contains(&ordinal) && !self.running.contains(&ordinal)
    }
}

impl<'a> Batch<'a> {
    pub(super) fn namespace(&self) -> &'a str {
        self.pod_set.namespace()
    }

    pub fn borrowed(&self) -> BatchRef<'_> {
        BatchRef {
            view: &self.view,
            namespace: self.namespace(),
            replica: &self.replica,
            members: Members::OfSet(self.pod_set, &self.ordinals, self.size),
            ignored_resources: &self.ignored_resources,
            old_pods_linger: self.old_pods_linger,
        }
    }

    /// How many of its pods a quota must have room for at one time.
    pub fn at_once(&self) -> i64 {
        if self.surge_nodes.is_some() { self.size.min(1) } else { self.size }
    }

    /// The same batch in a view that `change` makes of this one.
    #[must_use]
    pub fn in_view(&self, change: impl FnOnce(View<'a>) -> View<'a>) -> Self {
        let batch = self.clone();
        Self { view: change(batch.view), ..batch }
    }

    /// The same batch once the `missing` objects exist, each with the contents that suit it best.
    #[must_use]
    pub fn after_arrival_of(&self, missing: &[Missing]) -> Self {
        let mut batch = self.in_view(|view| view.with_expected(missing));
        for object in missing {
            match object {
                Missing::PriorityClass(_) => batch.replica.preempts_below = i32::MAX,
                Missing::RuntimeClass(_) => batch.replica.allow_any_placement(),
                // The plugin that needs one of the others asks the view whether it is expected.
                _ => {}
            }
        }
        batch
    }

    /// How many of the pods the API server would accept, quota aside.
    pub fn creatable(&self) -> i64 {
        let Replica { violation, contradiction, missing, .. } = &self.replica;
        if violation.is_some()
            || contradiction.is_some()
            || !missing.iter().all(|class| self.view.expects(class))
        {
            return 0;
        }
        self.refused_claim().map_or(self.size, |(_, with_claims)| with_claims)
    }

    /// A claim template that a LimitRange refuses, and how many replicas have that claim already.
    pub fn refused_claim(&self) -> Option<(Violation, i64)> {
        let storage = Storage::of(self.borrowed())?;
        storage.kept_claims().find_map(|(position, kept)| {
            let violation =
                limit_range::for_claims(kept.template().into_iter(), self.namespace(), &self.view)?;
            let existing = storage.existing_claims();
            let with_claims =
                existing.values().map(|claims| i64::from(claims.contains_key(&position))).sum();
            (with_claims < self.size).then_some((violation, with_claims))
        })
    }
}
