//! The cohorts that a view has and the index does not. The rollouts of one apply can add thousands.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::model::cluster::cohort::{Cohort, CohortId, Member};
use crate::model::cluster::pods::CohortPostings;
use crate::model::cluster::projections::Shape;
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;

#[derive(Clone, Default)]
pub(super) struct AddedPods {
    cohorts: BTreeMap<CohortId, Added>,
    postings: CohortPostings,
}

#[derive(Clone)]
struct Added {
    namespace: Rc<str>,
    shape: Rc<Shape>,
    members: Vec<Member>,
}

impl AddedPods {
    pub fn has(&self, id: CohortId) -> bool {
        self.cohorts.contains_key(&id)
    }

    pub fn all(&self) -> impl Iterator<Item = Cohort<'_>> {
        self.cohorts.iter().map(cohort)
    }

    pub fn within(&self, namespace: &str) -> Vec<Cohort<'_>> {
        self.selected(&Selector::default(), Some(namespace))
    }

    /// In one namespace, or in all.
    pub fn selected(&self, selector: &Selector, namespace: Option<&str>) -> Vec<Cohort<'_>> {
        let mut found = self.among(|postings| postings.may_match(selector, namespace));
        found.retain(|pods| {
            namespace.is_none_or(|only| pods.namespace == only)
                && selector.matches(&pods.shape.labels)
        });
        found
    }

    /// Those whose anti-affinity selects such a pod, and maybe others.
    pub fn may_repel(&self, namespace: &str, labels: &Labels) -> Vec<Cohort<'_>> {
        self.among(|postings| postings.may_repel(namespace, labels))
    }

    fn among(&self, find: impl Fn(&CohortPostings) -> Vec<&CohortId>) -> Vec<Cohort<'_>> {
        let ids = if self.cohorts.is_empty() { Vec::new() } else { find(&self.postings) };
        ids.into_iter().filter_map(|id| self.cohorts.get_key_value(id)).map(cohort).collect()
    }

    /// The first gets the id `first`.
    pub fn add(
        &mut self,
        first: CohortId,
        namespace: &str,
        shape: Shape,
        members: Vec<Member>,
    ) -> CohortId {
        let id = self.cohorts.last_key_value().map_or(first, |(last, _)| last + 1);
        self.postings.insert(id, namespace, &shape);
        self.cohorts
            .insert(id, Added { namespace: namespace.into(), shape: shape.into(), members });
        id
    }

    pub fn remove(&mut self, id: CohortId, which: impl Fn(&Member) -> bool) {
        self.cohorts.entry(id).and_modify(|added| added.members.retain(|member| !which(member)));
    }

    pub fn clear(&mut self) {
        self.cohorts.values_mut().for_each(|added| added.members.clear());
    }
}

fn cohort<'a>((id, added): (&CohortId, &'a Added)) -> Cohort<'a> {
    Cohort { id: *id, namespace: &added.namespace, shape: &added.shape, members: &added.members }
}
