//! Reads a scenario out of the index.
//!
//! The work goes by the number of pods that move, and not by the size of the cluster. What takes a
//! sweep of the nodes is cached for all the scenarios of one cluster.

mod budgets;
mod constraints;
mod counters;
mod disruption;
mod owners;
mod pools;
mod rollouts;
mod supplies;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;

use self::budgets::Budgets;
use self::counters::Counters;
pub use self::disruption::{Action, Disruption};
pub(super) use self::disruption::{Changes, with_fixes};
use super::fixes::relax_budgets;
use super::scenario::{Owner, Scenario, Subject};
use crate::model::cluster::projections::{Health, Shape};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, CohortId, Gap, Kind, Member, OutgoingPods, TopOwner, kinds};
use crate::model::scheduling::admission::{Replacement, Replica};
use crate::model::scheduling::cache::Cache;
use crate::model::scheduling::growth::Pool;
use crate::model::scheduling::{Batch, Fix};
use crate::objects::labels::Labels;
use crate::objects::resources::Resource;
use crate::objects::taint::UNREACHABLE;

/// More pods than this that could be preempted are not simulated.
const MOST_VICTIMS: usize = 500;

/// What a policy says, given a workload's namespace and labels.
type Setting<'a, T> = Rc<dyn Fn(&str, &Labels) -> T + 'a>;

/// Gathers the scenarios of one cluster.
pub struct Gatherer<'a> {
    view: &'a View<'a>,
    /// What the scheduler is configured not to count.
    ignored_resources: Setting<'a, Vec<Resource>>,
    /// `None` if nothing adds nodes.
    pools: Option<Setting<'a, Rc<[Pool]>>>,
    cache: Cache,
    outgoing: Option<OutgoingPods>,
    /// Pods below this priority are taken to be preempted, and are not simulated.
    preempted_below: i32,
    /// It has no pod yet.
    blank: Scenario,
}

/// Some pods of one cohort that may need another node.
struct Movers<'a> {
    namespace: &'a str,
    /// `None` for pods that a scale-up adds.
    running: Option<Cohort<'a>>,
    /// `None` for a bare pod.
    owner: Option<TopOwner<'a>>,
    members: Vec<&'a Member>,
    next: Rc<Replacement>,
    /// What has been changed about their workload.
    fixes: &'a [Fix],
}

/// A scenario in the making.
struct Gathering<'a> {
    gatherer: &'a Gatherer<'a>,
    disruption: &'a Disruption,
    scenario: Scenario,
    /// By kind, namespace and name.
    owners: HashMap<[&'a str; 3], usize>,
    /// By namespace, quota and line: how much more the replacements use than their pods.
    quota_growth: HashMap<(&'a str, String, String), i64>,
    budgets: Budgets<'a>,
    counters: Counters,
    /// A rule counts pods that may come or go unseen, so that more may be possible than is played.
    has_loose_rule: bool,
}

impl<'a> Gatherer<'a> {
    pub fn new(
        view: &'a View<'a>,
        ignored_resources: impl Fn(&str, &Labels) -> Vec<Resource> + 'a,
    ) -> Self {
        let (nodes, index) = (view.nodes(), view.index());
        let (mut has_outgoing, outgoing) =
            (FixedBitSet::with_capacity(nodes.id_limit()), index.outgoing());
        for cohort in outgoing.iter().flat_map(|pods| pods.cohorts()) {
            has_outgoing.extend(cohort.nodes());
        }
        for (pods, _) in view.pods().shrinking() {
            has_outgoing.extend(pods.nodes());
        }
        let blank = Scenario {
            node_names: nodes
                .memo()
                .get((), || (0..nodes.id_limit()).map(|id| nodes.name(id).into()).collect()),
            first_new_node: index.nodes.id_limit(),
            has_outgoing,
            lowest_priority: index.nodes.lowest_priority(),
            ..Scenario::default()
        };
        let ignored_resources = Rc::new(ignored_resources);
        Self {
            view,
            ignored_resources,
            pools: None,
            cache: Cache::default(),
            outgoing: Some(outgoing),
            preempted_below: i32::MIN,
            blank,
        }
    }

    /// These pools are asked about each pod that moves.
    #[must_use]
    pub fn with_pools(mut self, pools: impl Fn(&str, &Labels) -> Rc<[Pool]> + 'a) -> Self {
        self.pools = Some(Rc::new(pools));
        self.blank.can_grow = true;
        self
    }

    pub fn view(&self) -> &'a View<'a> {
        self.view
    }

    /// For the same cluster with other nodes, to which no more are added.
    pub(super) fn in_view<'v>(&'v self, view: &'v View<'v>) -> Gatherer<'v> {
        Gatherer::new(view, &*self.ignored_resources)
    }

    /// The same, with this one's pools.
    pub(super) fn growing_in<'v>(&'v self, view: &'v View<'v>) -> Gatherer<'v> {
        match &self.pools {
            Some(pools) => self.in_view(view).with_pools(&**pools),
            None => self.in_view(view),
        }
    }

    pub fn disruption(&self, disruption: &Disruption) -> Scenario {
        self.fixed(disruption, &[])
    }

    /// The same, once some workloads have their fixes.
    pub(super) fn fixed(&self, disruption: &Disruption, fixes: &Changes) -> Scenario {
        let (index, gathering) = (self.view.index(), Gathering::new(self, disruption));
        let on_nodes =
            disruption.nodes.iter().flat_map(|node| index.pods.on_node(*node, &index.nodes));
        // kubectl evicts the pods of another API group's DaemonSet. An outage just takes them away.
        let leaves = |pods: &Cohort| match disruption.action {
            Action::Drain | Action::Roll => pods.shape.is_evicted_by_drains(),
            Action::Lose => pods.shape.is_evicted_by_drains() && !pods.shape.is_for_one_node(),
        };
        let cohorts: BTreeMap<_, _> = on_nodes.filter(leaves).map(|pods| (pods.id, pods)).collect();
        let is_closed = &gathering.scenario.is_closed;
        let each = cohorts.into_values().flat_map(|pods| {
            self.movers(pods, |pod| pod.node.is_some_and(|node| is_closed[node]), fixes)
        });
        let displaced = each.collect();
        let mut scenario = gathering.finish(displaced, fixes);
        for (owner, fixes) in fixes {
            for fix in fixes.iter().flat_map(Fix::parts) {
                scenario = relax_budgets(scenario, owner, fix);
            }
        }
        scenario
    }

    pub(super) fn scale_up(
        &self,
        batch: &Batch,
        members: &[Member],
        running: &[Cohort],
    ) -> Scenario {
        let namespace = batch.namespace();
        let owner =
            running.first().and_then(|pods| self.view.index().top_owner(pods.shape, namespace));
        let new = Movers {
            namespace,
            running: None,
            owner: Some(owner.unwrap_or(TopOwner::of(batch.pod_set.workload))),
            members: members.iter().collect(),
            next: Replacement::beside(running, batch.borrowed()).into(),
            fixes: &[],
        };
        let displaced = if members.is_empty() { Vec::new() } else { vec![new] };
        Gathering::new(self, &Disruption::drain(Vec::new())).finish(displaced, &[])
    }

    /// Those of a cohort that `moves` picks. Each bare pod is on its own.
    fn movers<'m>(
        &'m self,
        pods: Cohort<'m>,
        moves: impl Fn(&Member) -> bool,
        fixes: &'m Changes,
    ) -> Vec<Movers<'m>> {
        let namespace = pods.namespace;
        let owner = self.view.index().top_owner(pods.shape, namespace);
        let mut members: Vec<_> = pods.members.iter().filter(|pod| moves(pod)).collect();
        members.sort_by_key(|pod| (pod.name.len(), &pod.name));
        let mut next = self.cache.get(pods.id, || {
            Rc::new(if is_replaced(pods.shape) {
                Replacement::of(pods, self.view)
            } else {
                Replacement::just_like(Replica::like(pods.shape))
            })
        });
        let is_fixed = |fixed: &Owner| owner.is_some_and(|own| fixed.is_named(own, namespace));
        let fixes =
            fixes.iter().find(|(fixed, _)| is_fixed(fixed)).map_or(&[][..], |(_, fixes)| fixes);
        fixes.iter().for_each(|fix| Rc::make_mut(&mut next).apply(fix));
        let together = if owner.is_some() { members.len().max(1) } else { 1 };
        let each = members.chunks(together).map(|members| Movers {
            namespace,
            running: Some(pods),
            owner,
            members: members.to_vec(),
            next: next.clone(),
            fixes,
        });
        each.collect()
    }

    /// The pods below a priority. `None` if they are too many.
    fn victims(&self, below: i32) -> Option<Vec<Cohort<'a>>> {
        let pods = &self.view.index().pods;
        let ids: Option<Rc<[_]>> = self.cache.get(below, || {
            let lower =
                pods.all().filter(|pods| pods.shape.priority < below && !pods.shape.terminating);
            let (mut ids, mut victims) = (Vec::new(), 0);
            for cohort in lower {
                victims += cohort.nodes().count();
                ids.push(Some(cohort.id).filter(|_| victims <= MOST_VICTIMS)?);
            }
            Some(ids.into())
        });
        Some(ids?.iter().filter_map(|id| pods.cohort(*id)).collect())
    }
}

fn is_replaced(pod: &Shape) -> bool {
    pod.controller.is_some() && pod.is_evicted_by_drains()
}

impl Movers<'_> {
    /// Those by which a policy matches them.
    fn labels(&self) -> &Labels {
        let workload = self.owner.and_then(|owner| owner.workload);
        workload.map_or(&self.next.replica.shape.labels, |workload| &workload.meta.labels)
    }

    /// The cohort under which plugins find the replacements. It is that of the pods that run, unless
    /// other pods' rules could tell the two apart. Then it is added to the view.
    fn next_cohort(&self, view: &mut View) -> CohortId {
        let Replica { shape: next, claims, .. } = &self.next.replica;
        let same = self.running.filter(|Cohort { shape, .. }| {
            (&shape.labels, &shape.host_ports, &shape.anti_affinity, shape.claims())
                == (&next.labels, &next.host_ports, &next.anti_affinity, claims.as_slice())
        });
        same.map_or_else(
            || {
                let pending =
                    self.members.iter().map(|pod| Member { node: None, ..(*pod).clone() });
                view.add_pods(self.namespace, self.next.replica.as_pod(), pending.collect())
            },
            |pods| pods.id,
        )
    }
}

impl<'a> Gathering<'a> {
    fn new(gatherer: &'a Gatherer<'a>, disruption: &'a Disruption) -> Self {
        let mut scenario = gatherer.blank.clone();
        scenario.origins = FixedBitSet::with_capacity(gatherer.view.nodes().id_limit());
        scenario.is_closed.clone_from(&scenario.origins);
        scenario.is_closed.extend(disruption.nodes.iter().copied());
        scenario.nodes = gatherer.view.nodes().len();
        scenario.plan.clone_from(&disruption.plan);
        let (owners, quota_growth, budgets, counters) = Default::default();
        let mut gathering = Self {
            gatherer,
            disruption,
            scenario,
            owners,
            quota_growth,
            budgets,
            counters,
            has_loose_rule: false,
        };
        gathering.depend_on(&kinds::NODES);
        gathering.depend_on(&kinds::PODS);
        gathering
    }

    /// Adds the pods that the displaced ones could preempt, and ties the parts together.
    fn finish(mut self, mut all: Vec<Movers<'a>>, fixes: &'a Changes) -> Scenario {
        let (gatherer, scenario) = (self.gatherer, &mut self.scenario);
        scenario.displaced = all.iter().map(|movers| movers.members.len()).sum();
        let priorities = all.iter().map(|movers| movers.next.replica.preempts_below);
        let priorities: BTreeSet<_> =
            priorities.filter(|own| *own > scenario.lowest_priority).collect();
        if let Some(highest) = priorities.last() {
            let victims = gatherer.victims(*highest).filter(|_| scenario.displaced <= MOST_VICTIMS);
            scenario.lacks_victims = victims.is_none();
            let is_open = |pod: &Member| pod.node.is_some_and(|node| !scenario.is_closed[node]);
            all.extend(
                victims
                    .into_iter()
                    .flatten()
                    .flat_map(|pods| gatherer.movers(pods, is_open, fixes)),
            );
        }
        if scenario.plan.is_some() {
            let is_refused = |pod: &Member| pod.health == Health::Unschedulable;
            let waiting = gatherer.view.index().pods.all();
            let waiting =
                waiting.filter(|pods| pods.pending() > 0 && pods.shape.is_evicted_by_drains());
            all.extend(waiting.flat_map(|pods| gatherer.movers(pods, is_refused, fixes)));
        }

        self.add_all(&all);
        self.ask_pools(&all);
        self.budgets.finish(&all, &mut self.scenario, gatherer);
        self.allow_for_preemption(&priorities);
        self.note_what_is_unknown();
        let shares_a_disk = |pod: &usize| {
            let rules = &self.scenario.group_of(*pod).rules;
            rules
                .iter()
                .any(|(_, counter)| self.scenario.counters[*counter].subject == Subject::Disk)
        };
        self.scenario.sharing_disks = (0..self.scenario.pods.len()).filter(shares_a_disk).collect();
        self.scenario
    }

    fn add_all(&mut self, all: &[Movers<'a>]) {
        let mut view = self.gatherer.view.clone();
        let cohorts: Vec<_> = all.iter().map(|movers| movers.next_cohort(&mut view)).collect();
        for (movers, next_cohort) in all.iter().zip(cohorts) {
            self.add(movers, next_cohort, &view);
        }
        self.counters.finish(&mut self.scenario);
        self.scenario.origins.extend(self.scenario.pods.iter().filter_map(|pod| pod.origin));
    }

    /// Whether a pod of theirs that leaves its node needs another. In a rollout the new pods are
    /// movers of their own.
    fn is_replaced(&self, movers: &Movers) -> bool {
        movers
            .running
            .is_none_or(|pods| self.disruption.action != Action::Roll && is_replaced(pods.shape))
    }

    fn note_what_is_unknown(&mut self) {
        let (view, scenario) = (self.gatherer.view, &mut self.scenario);
        if scenario.displaced > 0 && view.index().pods.has_cut_pod() {
            scenario.gaps.push(Gap { kind: &kinds::PODS, reason: Gap::TOO_LARGE });
        }
        if self.disruption.action == Action::Drain {
            let mut origins =
                scenario.pods[..scenario.displaced].iter().filter_map(|pod| pod.origin);
            scenario.dead_node = origins
                .find(|id| view.nodes().get(*id).is_some_and(|node| node.has_taint(UNREACHABLE)));
        }
    }

    fn depend_on(&mut self, kind: &'static Kind) {
        if let Some(gap) = self.gatherer.view.index().gap(kind)
            && self.scenario.gaps.iter().all(|known| known.kind != kind)
        {
            self.scenario.gaps.push(gap);
        }
    }
}
