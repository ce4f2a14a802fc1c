//! Turns the pods that a rule counts into a counter, which rules about the same pods share.

use std::rc::Rc;
use std::sync::Arc;

use crate::model::scheduling::simulate::simulation::{Counts, Place};
use foldhash::HashMap;

use super::Gathering;
use crate::model::cluster::projections::CORDON;
use crate::model::cluster::{Cohort, CohortId, Member};
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{PodRule, Test};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::simulate::scenario::{Counter, Group, Residents, Scenario, Subject};
use crate::objects::taint::Taint;

/// A counter of fewer pods than this is made anew for each scenario.
const FEWEST_SHARED: usize = 32;

/// All the pods of a cohort, or the one of this name.
type Pods = (CohortId, Option<Arc<str>>);

#[derive(Default)]
pub(super) struct Counters {
    known: HashMap<(*const Domains, bool, Subject, Vec<Pods>), usize>,
    counting: HashMap<Pods, Vec<usize>>,
    /// For each group.
    enrolled: Vec<Enrolment>,
}

struct Enrolment {
    running: Option<CohortId>,
    next: CohortId,
    /// Its pod, if it has only one.
    only: Option<Arc<str>>,
}

impl Gathering<'_> {
    pub(super) fn add_rule(
        &mut self,
        group: &mut Group,
        pods: &PodRule,
        tolerates_closed: bool,
        batch: BatchRef,
    ) {
        let mut domains = pods.rule.domains.clone();
        let honors_taints = matches!(&pods.rule.test, Test::Spread(skew) if skew.honors_taints);
        // A node that has just been cordoned has its taint by the time that a pod is placed.
        if honors_taints && !batch.replica.spec.tolerates(&Taint::of(CORDON, "NoSchedule")) {
            let is_open =
                |id| batch.view.nodes().get(id).is_some_and(|node| !node.has_taint(CORDON));
            domains = self
                .gatherer
                .cache
                .get(Arc::as_ptr(&domains), || Arc::new(domains.restricted(is_open)));
        }
        let subject = match pods.rule.test {
            Test::SameNode => Subject::Disk,
            Test::Spread(_) => Subject::Spread,
            _ => Subject::Rule,
        };
        let counted = self.not_preempted(pods);
        let counter = self.counter(domains, &counted, honors_taints && !tolerates_closed, subject);
        self.scenario.counters[counter].attracts |= matches!(pods.rule.test, Test::Affinity);
        if pods.rule.counts_itself {
            group.next.counted_by.push(counter);
        }
        group.rules.push((pods.rule.clone(), counter));
    }

    pub(super) fn counter(
        &mut self,
        domains: Arc<Domains>,
        counted: &[Cohort],
        skips_closed: bool,
        subject: Subject,
    ) -> usize {
        let each = counted.iter().map(|cohort| match cohort.members {
            [only] => (cohort.id, Some(only.name.clone())),
            _ => (cohort.id, None),
        });
        let Counters { known, counting, .. } = &mut self.counters;
        let key = (Arc::as_ptr(&domains), skips_closed, subject, each.collect());
        *known.entry(key).or_insert_with_key(|(.., all)| {
            let id = self.scenario.counters.len();
            all.iter().for_each(|pods| counting.entry(pods.clone()).or_default().push(id));
            let pods = counted.iter().map(|pods| pods.members.len()).sum::<usize>();
            let make = || Rc::new(residents(counted, &domains, subject));
            let key = (Arc::as_ptr(&domains), subject, all);
            let residents =
                if pods < FEWEST_SHARED { make() } else { self.gatherer.cache.get(key, make) };
            self.scenario.counters.push(Counter {
                domains,
                residents,
                arrivals: 0,
                skips_closed,
                subject,
                attracts: false,
            });
            id
        })
    }
}

fn residents(counted: &[Cohort], domains: &Domains, subject: Subject) -> Residents {
    let each = counted.iter().flat_map(|pods| pods.nodes().map(|node| (node, pods.shape.priority)));
    let mut pods: Vec<_> = each.collect();
    pods.sort_unstable();
    let placed = pods.iter().filter_map(|(node, _)| Some((*node, domains.of(*node)?)));
    let mut counts = Counts::new(domains.len, pods.len());
    placed
        .clone()
        .for_each(|(_, domain)| _ = counts.add(domain, subject.weight_of(Place::Original)));
    let nodes = (pods.len() >= FEWEST_SHARED).then(|| placed.map(|(node, _)| node).collect());
    Residents { pods, counts, nodes }
}

impl Counters {
    /// Groups come in the order of their positions.
    pub fn enrol(&mut self, group: usize, running: Option<CohortId>, next: CohortId, pod: &Member) {
        match self.enrolled.get_mut(group) {
            Some(several) => several.only = None,
            None => self.enrolled.push(Enrolment { running, next, only: Some(pod.name.clone()) }),
        }
    }

    /// Tells each group which counters count it, now that all are known.
    pub fn finish(&self, scenario: &mut Scenario) {
        for (group, Enrolment { running, next, only }) in
            scenario.groups.iter_mut().zip(&self.enrolled)
        {
            for (footprint, cohort) in
                [(&mut group.running, *running), (&mut group.next, Some(*next))]
            {
                let keys = cohort.into_iter().flat_map(|id| [(id, None), (id, only.clone())]);
                footprint
                    .counted_by
                    .extend(keys.filter_map(|key| self.counting.get(&key)).flatten());
                footprint.counted_by.sort_unstable();
                footprint.counted_by.dedup();
            }
        }
        for pod in &scenario.pods[..scenario.displaced] {
            let group = &scenario.groups[pod.group];
            for counter in group.next.counted_by.iter().filter(|_| group.is_replaced) {
                scenario.counters[*counter].arrivals += 1;
            }
        }
    }
}
