//! What the pods of a namespace use of something, as a quota counts it.
//!
//! The sums over the index are remembered, so a view pays only for what it has changed.

use std::hash::Hash;

use super::View;
use crate::model::cluster::cohort::Cohort;
use crate::model::cluster::projections::Shape;
use crate::model::cluster::removal::Part;

pub struct Usage<'a, K, C> {
    pub view: &'a View<'a>,
    pub namespace: &'a str,
    /// It must hold all that `cost` reads but the pod.
    pub key: K,
    pub cost: C,
}

impl<K: Hash, C: Fn(&Shape) -> i64> Usage<'_, K, C> {
    pub fn staying(&self) -> i64 {
        narrow(self.of_index() - self.of_removed()).saturating_add(self.added())
    }

    pub fn leaving(&self) -> i64 {
        let index = self.view.index;
        let terminating = index.memo.get((self.namespace, &self.key), || {
            let all = index.pods.terminating(self.namespace).into_iter();
            all.map(|pods| self.of(pods)).sum::<i128>()
        });
        narrow(terminating + self.of_removed())
    }

    /// By the staying pods that only the view has.
    pub fn added(&self) -> i64 {
        narrow(self.sum(self.view.pods.added_to(self.namespace)))
    }

    fn of_index(&self) -> i128 {
        let index = self.view.index;
        index.memo.get((self.namespace, &self.key), || self.sum(index.pods.cohorts(self.namespace)))
    }

    fn of_removed(&self) -> i128 {
        let pods = &self.view.pods;
        if pods.is_cleared() {
            return self.of_index();
        }
        let shared = pods.shared.as_ref().map_or(0, |shared| {
            let sum = || self.sum(shared.parts().map(Part::cohort));
            shared.memo.get((self.namespace, &self.key), sum)
        });
        let own = pods.changes_to_index().map(|(pods, sign)| self.sum([pods]) * i128::from(sign));
        shared + own.sum::<i128>()
    }

    /// Of those that are in the namespace and not terminating.
    fn sum<'c>(&self, cohorts: impl IntoIterator<Item = Cohort<'c>>) -> i128 {
        let counts = |pods: &Cohort| pods.namespace == self.namespace && !pods.shape.terminating;
        cohorts.into_iter().filter(counts).map(|pods| self.of(pods)).sum()
    }

    /// It is wide, because a sum that saturated could not be subtracted from.
    fn of(&self, pods: Cohort) -> i128 {
        i128::from((self.cost)(pods.shape)) * i128::from(pods.size())
    }
}

fn narrow(sum: i128) -> i64 {
    sum.try_into().unwrap_or(i64::MAX)
}
