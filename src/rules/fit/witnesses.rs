//! What a workload's own pods show that something does to its template: a webhook, an admission
//! plugin or a vertical autoscaler.

use super::assumption::{Assumption, Observed};
use super::case::Case;
use crate::cluster::projections::{Asked, Shape};
use crate::cluster::view::View;
use crate::objects::taint::Toleration;
use crate::objects::workload::Progress;
use crate::scheduling::Replica;

/// Each shape of pod, and what the template that made it asked for.
pub(super) struct Witnesses<'a>(Vec<(&'a Shape, Asked)>);

impl<'a> Witnesses<'a> {
    /// A pod whose revision is not known is held against the stored template, unless it may be
    /// older than that.
    pub fn of(case: Case<'a>) -> Self {
        let Some(stored) = case.stored() else { return Self(Vec::new()) };
        let has_no_older = matches!(stored.progress, Progress::Settled | Progress::Unreported);
        let as_stored = Asked::by(stored.template.spec.clone());
        let with_defaults = Replica::of(stored, None, &View::of(case.view.index())).shape;
        let each = case.staying_pods().into_iter().filter_map(|pods| {
            let asked = match case.view.index().revision_of(pods.shape, stored.namespace()) {
                Some(revision) => &revision.asked,
                None if has_no_older || pods.pending() > 0 => &as_stored,
                None => return None,
            };
            let mut asked = asked.clone();
            // Where no template names an amount, a pod should have a LimitRange's. One that has none
            // is older than the LimitRange.
            for (resource, default) in with_defaults.requests.iter() {
                let is_unnamed =
                    asked.requests.get(resource) == 0 && as_stored.requests.get(resource) == 0;
                if is_unnamed && pods.shape.requests.get(resource) > 0 {
                    asked.requests.set(resource, default);
                }
            }
            Some((pods.shape, asked))
        });
        Self(each.collect())
    }

    pub fn added_tolerations(&self) -> Vec<Toleration> {
        let mut added = Vec::new();
        for (pod, asked) in &self.0 {
            for toleration in &pod.tolerations {
                if !asked.tolerations.contains(toleration) && !added.contains(toleration) {
                    added.push(toleration.clone());
                }
            }
        }
        added
    }

    /// If any of a pod's requests is lower than its template's, then each that differs from it is
    /// not the template's to decide.
    pub fn lowered_resources<'b>(&self) -> Option<Assumption<'b>> {
        let mut lowest = Vec::<Observed>::new();
        for (pod, asked) in &self.0 {
            if asked.requests.iter().all(|(resource, amount)| pod.requests.get(resource) >= amount)
            {
                continue;
            }
            for (resource, amount) in asked.requests.iter() {
                let (request, limit) = (pod.requests.get(resource), pod.limits.get(resource));
                if request == amount {
                    continue;
                }
                match lowest.iter_mut().find(|one| one.resource == *resource) {
                    Some(one) => {
                        (one.request, one.limit) = (one.request.min(request), one.limit.min(limit))
                    }
                    None => lowest.push(Observed { resource: resource.clone(), request, limit }),
                }
            }
        }
        lowest.sort_by(|a, b| a.resource.cmp(&b.resource));
        (!lowest.is_empty()).then_some(Assumption::Resources(lowest))
    }
}
