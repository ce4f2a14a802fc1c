//! What brings running pods, and under `sync: Templates` their template, in line with their plan.

use std::sync::Arc;

use super::Policy;
use super::copy::Changes;
use super::plan::{Plan, running_have_a_copy};
use super::sample::{pod_from, pod_named, pod_of, running};
use super::site::Site;
use super::verdict::{Harm, Verdict};
use crate::engine::policy::ScrapeSync;
use crate::engine::rules::{Context, Operator};
use crate::model::cluster::projections::Shape;
use crate::model::scraping::Pod;
use crate::objects::workload::{PodSetRef, TemplateEdits};

#[derive(Clone, Copy)]
pub struct Sync<'a> {
    pub pod_set: PodSetRef<'a>,
    pub policy: &'a Policy,
    pub context: Context<'a>,
    /// A scraper's jobs have just changed, and it may not have loaded them yet.
    pub are_jobs_new: bool,
}

impl Sync<'_> {
    /// The names of the pods that are out of line.
    pub fn pods_behind(self) -> Vec<Arc<str>> {
        let cohorts = running(self.pod_set, self.context.cluster).into_iter();
        let behind = cohorts.filter(|cohort| !self.changes_to(&pod_of(*cohort)).is_empty());
        let mut names: Vec<_> =
            behind.flat_map(|cohort| cohort.members).map(|member| member.name.clone()).collect();
        names.sort_unstable();
        names
    }

    /// Whether the template is to be patched, which restarts the pods.
    pub fn is_template_behind(self) -> bool {
        let workload = self.pod_set.workload;
        self.policy.spec.sync == ScrapeSync::Templates
            && workload.kind.template_edits == TemplateEdits::Always
            && Operator::of(workload).is_none()
            && !self.changes_to_template(self.pod_set).is_empty()
    }

    pub fn changes_to_pod(self, name: &str, shape: &Shape) -> Changes {
        self.changes_to(&pod_named(self.pod_set.namespace(), name, shape))
    }

    fn changes_to(self, pod: &Pod) -> Changes {
        let plan = Plan::of(self.pod_set, pod, &self.policy.spec.prefix, &Site::of(self.context));
        // The job that is to take over may not run yet. A copy that hides the pod from that job cannot
        // wait, though: once the job has found the pod, it does not look at its annotations again.
        if self.are_jobs_new && matches!(plan.verdict, Verdict::Harmful { harm: Harm::Doubles, .. })
        {
            return Changes::new();
        }
        let wanted = plan.for_pod(self.pod_set, self.context.cluster);
        wanted.map(|wanted| plan.had.changes_to(&wanted, &pod.annotations)).unwrap_or_default()
    }

    /// A patch restarts the pods, so only a change to a Service is worth one. What a scraper calls
    /// for is done in place, and reaches the template with its next rollout.
    pub fn changes_to_template(self, current: PodSetRef) -> Changes {
        let (pod, cluster) = (pod_from(current), self.context.cluster);
        let plan = Plan::of(self.pod_set, &pod, &self.policy.spec.prefix, &Site::of(self.context));
        let is_left_alone = match plan.verdict {
            Verdict::Harmful { .. } => true,
            _ if !plan.had.is_empty() => false,
            Verdict::Undecided => true,
            _ => self.are_jobs_new || running_have_a_copy(self.pod_set, cluster) == Some(true),
        };
        if is_left_alone {
            Changes::new()
        } else {
            plan.had.changes_to(&plan.offered, &pod.annotations)
        }
    }
}
