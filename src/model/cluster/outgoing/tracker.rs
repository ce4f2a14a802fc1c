//! Remembers which pods are outgoing, and after a change looks again only at the owners that it
//! touched. Most changes leave the answer as it was.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use super::{Outgoing, OutgoingPods};
use crate::model::cluster::cohort::Cohort;
use crate::model::cluster::index::Cluster;
use crate::model::cluster::kind::Kind;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{Revision, Shape};
use crate::objects::deadline::checkpoint;
use crate::objects::workload::maker_names;

/// Stands for every owner of a namespace.
const ALL: &str = "";

/// A review that waits for the tracker checks its deadline this often.
const LONGEST_WAIT: Duration = Duration::from_micros(500);

/// A namespace, and the name of an owner of any kind.
type Name = (Box<str>, Box<str>);

#[derive(Default)]
pub(in crate::model::cluster) struct Tracker {
    by_owner: BTreeMap<Name, Vec<Arc<Outgoing>>>,
    /// Those to look at again. `None` until all have been looked at.
    unsettled: Option<BTreeSet<Name>>,
    /// All of `by_owner`, for as long as that stays the same.
    together: Option<OutgoingPods>,
}

impl Tracker {
    #[cfg(test)]
    pub fn is_settled(&self) -> bool {
        self.unsettled.as_ref().is_some_and(BTreeSet::is_empty)
    }

    fn replace(&mut self, (namespace, name): &Name, found: Vec<Outgoing>) {
        let from = self.by_owner.range((namespace.clone(), name.clone())..).map(|(own, _)| own);
        let earlier =
            from.take_while(|own| own.0 == *namespace && (&**name == ALL || own.1 == *name));
        let earlier: Vec<_> = earlier.cloned().collect();
        if !earlier.is_empty() || !found.is_empty() {
            self.together = None;
        }
        earlier.iter().for_each(|own| drop(self.by_owner.remove(own)));
        for outgoing in found {
            let name = (outgoing.namespace.clone(), outgoing.name.clone());
            self.by_owner.entry(name).or_default().push(outgoing.into());
        }
    }
}

impl Cluster {
    /// Those of built-in workloads.
    pub(super) fn tracked_outgoing(&self) -> OutgoingPods {
        let tracker = &mut *loop {
            match self.outgoing.try_lock_for(LONGEST_WAIT) {
                Some(tracker) => break tracker,
                None => checkpoint(),
            }
        };
        self.settle(tracker);
        let all =
            || OutgoingPods::new(tracker.by_owner.values().flatten().cloned().collect(), self);
        tracker.together.get_or_insert_with(all).clone()
    }

    /// Does now what the next review that asks would have to.
    pub fn settle_outgoing(&self) {
        if let Some(mut tracker) = self.outgoing.try_lock() {
            self.settle(&mut tracker);
        }
    }

    fn settle(&self, tracker: &mut Tracker) {
        if tracker.unsettled.is_none() {
            let namespaces = self.pods.namespaces().map(|namespace| (namespace.into(), ALL.into()));
            *tracker = Tracker { unsettled: Some(namespaces.collect()), ..Tracker::default() };
        }
        // A review that is stopped here leaves the rest to the next.
        while let Some(name) = tracker.unsettled.as_ref().and_then(BTreeSet::first).cloned() {
            checkpoint();
            let is_whole = &*name.1 == ALL || self.is_deleted(&name.0);
            let settled = if is_whole { (name.0.clone(), ALL.into()) } else { name.clone() };
            tracker.replace(&settled, self.outgoing_of(&settled));
            let is_done = |own: &Name| *own == name || (is_whole && own.0 == name.0);
            while let Some(left) =
                tracker.unsettled.as_mut().filter(|all| all.first().is_some_and(is_done))
            {
                left.pop_first();
            }
        }
    }

    fn outgoing_of(&self, (namespace, name): &Name) -> Vec<Outgoing> {
        if &**name == ALL {
            return self.outgoing_among(self.pods.cohorts(namespace), namespace);
        }
        let sets = self.replica_sets_of(name, namespace).into_iter().map(|(set, _)| set);
        let made = sets.chain([&**name]).flat_map(|maker| self.pods.made_by(maker, namespace));
        let is_its_own = |pods: &Cohort| {
            self.speaker_for(pods.shape, namespace).is_some_and(|own| *own.name == **name)
        };
        let own: BTreeMap<_, _> = made.filter(is_its_own).map(|pods| (pods.id, pods)).collect();
        self.outgoing_among(own.into_values(), namespace)
    }

    /// Call it before and after an object changes.
    pub(in crate::model::cluster) fn unsettle(&mut self, kind: &Kind, namespace: &str, name: &str) {
        let Some(mut unsettled) = self.outgoing.get_mut().unsettled.take() else { return };
        let owners = self.owners_touched_by(kind, namespace, name).into_iter();
        unsettled.extend(owners.map(|(namespace, name)| (namespace.into(), name.into())));
        // If nobody asks for long, looking at all is no more work.
        let is_worth_keeping = unsettled.len() <= self.pods.id_limit() as usize + 64;
        self.outgoing.get_mut().unsettled = is_worth_keeping.then_some(unsettled);
    }

    pub(in crate::model::cluster) fn unsettle_all(&mut self) {
        self.outgoing.get_mut().unsettled = None;
    }

    fn owners_touched_by<'a>(
        &'a self,
        kind: &Kind,
        namespace: &'a str,
        name: &'a str,
    ) -> Vec<(&'a str, &'a str)> {
        let of_pod = |pod: &'a Shape, namespace| {
            let owner = if self.is_deleted(namespace) {
                ALL
            } else {
                self.speaker_for(pod, namespace)?.name
            };
            Some((namespace, owner))
        };
        if *kind == kinds::PODS {
            return Vec::from_iter(
                self.pods.get(namespace, name).and_then(|(pods, _)| of_pod(pods.shape, namespace)),
            );
        }
        if *kind == kinds::NODES {
            return self
                .nodes
                .pods_on(name)
                .filter_map(|pod| of_pod(pod.get(), pod.namespace()))
                .collect();
        }
        if *kind == kinds::NAMESPACES.kind {
            return Vec::from_iter(self.is_deleted(name).then_some((name, ALL)));
        }
        if !kind.is_workload() && *kind != kinds::CONTROLLER_REVISIONS.kind {
            return Vec::new();
        }
        let revision = self.rows::<Revision>(Some(kind)).get(namespace, name);
        let controller = revision.and_then(|own| own.controller.as_ref()).map(|owner| &*owner.name);
        let is_a_revision = matches!(kind.name, "ReplicaSet" | "ControllerRevision");
        let named_after = maker_names(name).filter(|stem| is_a_revision || *stem == name);
        named_after.chain(controller).map(|owner| (namespace, owner)).collect()
    }
}
