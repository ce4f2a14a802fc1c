//! The few pods that are not Ready, so that finding them takes no sweep of all the others.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cohort::CohortId;
use super::projections::{Step, Wait};

/// Some pods of one cohort by name, each with what the cluster says of it.
pub type Details = BTreeMap<Arc<str>, Wait>;

#[derive(Default)]
pub struct Waiting(BTreeMap<(Step, CohortId), Details>);

impl Waiting {
    pub fn insert(&mut self, cohort: CohortId, pod: Arc<str>, wait: Wait) {
        self.0.entry((wait.step, cohort)).or_default().insert(pod, wait);
    }

    pub fn remove(&mut self, cohort: CohortId, pod: &str) {
        for step in Step::ALL {
            if let Some(pods) = self.0.get_mut(&(step, cohort))
                && pods.remove(pod).is_some()
                && pods.is_empty()
            {
                self.0.remove(&(step, cohort));
            }
        }
    }

    pub fn of_pod(&self, cohort: CohortId, pod: &str) -> Option<&Wait> {
        Step::ALL.into_iter().find_map(|step| self.of_cohort(step, cohort)?.get(pod))
    }

    pub fn of_cohort(&self, step: Step, cohort: CohortId) -> Option<&Details> {
        self.0.get(&(step, cohort))
    }

    pub(super) fn at(&self, step: Step) -> impl Iterator<Item = (CohortId, &Details)> {
        let all = self.0.range((step, 0)..=(step, CohortId::MAX));
        all.map(|((_, cohort), pods)| (*cohort, pods))
    }

    #[cfg(test)]
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
