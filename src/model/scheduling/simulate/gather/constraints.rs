//! Runs the plugins for some replacements, and makes groups and pods of what they demand.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Action, Gathering, Movers};
use crate::model::cluster::projections::CORDON;
use crate::model::cluster::view::View;
use crate::model::cluster::{CohortId, Member};
use crate::model::scheduling::Fix;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::constraints::{
    Constraint, Constraints, PodRule, PoolSource, VolumeReach,
};
use crate::model::scheduling::plugins::pod_anti_affinity::EXISTING_POD_ANTI_AFFINITY;
use crate::model::scheduling::plugins::{
    self,
    volume_binding::{NO_CAPACITY, out_of_reach},
};
use crate::model::scheduling::reason::Rejections;
use crate::model::scheduling::simulate::scenario::{Footprint, Group, Pod, Volumes};
use crate::model::scheduling::storage::Reach;
use crate::objects::deadline::checkpoint;
use crate::objects::taint::{Taint, UNREACHABLE};

impl<'a> Gathering<'a> {
    /// `view` has the replacements, as the cohort `next_cohort`.
    pub(super) fn add(&mut self, movers: &Movers<'a>, next_cohort: CohortId, view: &View) {
        checkpoint();
        let (gatherer, namespace, replica) =
            (self.gatherer, movers.namespace, &movers.next.replica);
        let ignored_resources = &(gatherer.ignored_resources)(namespace, movers.labels());
        let batch = BatchRef {
            ignored_resources,
            ..BatchRef::of_pods(view, namespace, replica, &movers.members)
        };
        let constraints = plugins::run(batch, &gatherer.cache);
        let owner = self.owner(movers, &constraints.doubts);
        let unready = self.unready_predecessors(movers);

        let mut for_one = BTreeMap::<_, Vec<_>>::new();
        let mut for_most = Vec::new();
        for (position, constraint) in constraints.all.iter().enumerate() {
            match constraint {
                Constraint::Pods(PodRule { replica: Some(replica), .. })
                | Constraint::Volume(VolumeReach { replica: Some(replica), .. }) => {
                    for_one.entry(*replica).or_default().push(position);
                }
                _ => for_most.push(position),
            }
        }
        // Pods that differ only in where their volumes are make one group.
        let mut groups = BTreeMap::new();
        for (replica, member) in (0..).zip(&movers.members) {
            let mut own = [&*for_most, for_one.get(&replica).map_or(&[], Vec::as_slice)].concat();
            own.retain(|at| !matches!(&constraints.all[*at], Constraint::NewVolumes(new) if new.exempt.contains(&replica)));
            let volumes = self.volumes(&own, &constraints);
            own.retain(|at| !matches!(constraints.all[*at], Constraint::Volume(_)));
            let group = *groups.entry(own).or_insert_with_key(|own| {
                let group = self.group(movers, owner, own, &constraints);
                self.scenario.groups.push(group);
                self.scenario.groups.len() - 1
            });
            self.counters.enrol(group, movers.running.map(|pods| pods.id), next_cohort, member);
            let Member { name, node: origin, health } = (*member).clone();
            let (budgets, held_by) =
                (self.budgets_of(member, movers), self.predecessor(member, &unready));
            let next_budgets = Vec::new();
            self.scenario.pods.push(Pod {
                name,
                group,
                origin,
                health,
                volumes,
                budgets,
                next_budgets,
                held_by,
                new_nodes: None,
            });
        }
    }

    /// For the constraints at these `positions`.
    fn group(
        &mut self,
        movers: &Movers,
        owner: usize,
        positions: &[usize],
        constraints: &Constraints,
    ) -> Group {
        let (replica, running) = (&movers.next.replica, movers.running.map(|pods| pods.shape));
        let is_lost = self.disruption.action == Action::Lose;
        let tolerates_closed = replica
            .spec
            .tolerates(&Taint::of(if is_lost { UNREACHABLE } else { CORDON }, "NoSchedule"));
        let footprint = |priority| Footprint { priority, ..Footprint::default() };
        let mut group = Group {
            owner,
            running: footprint(running.map_or(0, |pod| pod.priority)),
            next: footprint(replica.shape.priority),
            least_requests: Vec::new(),
            preempts_below: replica.preempts_below,
            nodes: self.nodes(constraints),
            roomy: Vec::new(),
            enters_closed: tolerates_closed && !is_lost,
            rules: Vec::new(),
            shared_volumes: Vec::new(),
            is_replaced: self.is_replaced(movers),
            refusal: movers.next.refusal.clone(),
            local_data: running
                .and_then(|pod| pod.rescheduling.as_ref())
                .map(|pod| pod.local_data.clone())
                .unwrap_or_default(),
        };
        for (resource, amount) in running.iter().flat_map(|pod| pod.requests.iter()) {
            group.running.requests.push((self.resource(resource), amount));
        }
        for position in positions {
            let volumes = match &constraints.all[*position] {
                Constraint::Request(resource, amount) => {
                    let supply = self.resource(resource);
                    group.next.requests.push((supply, *amount));
                    group
                        .roomy
                        .extend((*amount > 0).then(|| self.nodes_with(supply, resource, *amount)));
                    group.least_requests.push((supply, movers.next.least_requests.get(resource)));
                    None
                }
                Constraint::Pods(rule) if group.is_replaced || self.is_pending(movers) => {
                    self.add_rule(
                        &mut group,
                        &self.as_fixed(rule, movers),
                        tolerates_closed,
                        constraints.batch,
                    );
                    None
                }
                Constraint::NewVolumes(new) => {
                    self.storage(new, owner).map(|supply| (supply, new.bytes))
                }
                Constraint::Attachments(needed) => {
                    Some(self.attachments(needed, &mut group, constraints.batch))
                }
                Constraint::Nodes(_) | Constraint::Pods(_) | Constraint::Volume(_) => None,
            };
            for requests in
                [&mut group.running.requests, &mut group.next.requests, &mut group.least_requests]
            {
                volumes.into_iter().for_each(|request| add_request(requests, request));
            }
        }
        group
    }

    /// Whether they wait for a node when an upgrade begins.
    fn is_pending(&self, movers: &Movers) -> bool {
        self.scenario.plan.is_some() && movers.members.iter().all(|pod| pod.node.is_none())
    }

    /// A fix is rolled out to all of a workload's pods, so those that run no longer repel either.
    fn as_fixed<'r>(&self, rule: &PodRule<'r>, movers: &Movers) -> PodRule<'r> {
        let mut rule = rule.clone();
        let reason = &rule.rule.reason;
        if reason.kind == &EXISTING_POD_ANTI_AFFINITY
            && movers.fixes.contains(&Fix::PreferAntiAffinity(reason.subject.clone()))
        {
            let index = self.gatherer.view.index();
            rule.counted.retain(|pods| {
                let owners = index.top_owner(pods.shape, pods.namespace).zip(movers.owner);
                pods.namespace != movers.namespace
                    || owners.is_none_or(|(theirs, own)| !theirs.is(own))
            });
        }
        rule
    }

    fn nodes(&self, constraints: &Constraints) -> Arc<Rejections> {
        let filters = constraints.all.iter().filter_map(|constraint| match constraint {
            Constraint::Nodes(rejections) => Some(rejections),
            _ => None,
        });
        let key: Vec<_> = filters.clone().map(Arc::as_ptr).collect();
        self.gatherer.cache.get(key, || {
            let mut all = Rejections::none(self.scenario.is_closed.len());
            filters.for_each(|later| all.merge(later));
            Arc::new(all)
        })
    }

    /// `None` if every node will do.
    fn volumes(&self, positions: &[usize], constraints: &Constraints) -> Option<Volumes> {
        let each = positions.iter().filter_map(|at| match &constraints.all[*at] {
            Constraint::Volume(volume) => Some((
                volume.claim,
                volume.reach.clone(),
                volume.is_local || self.disruption.is_lost_zone,
            )),
            Constraint::NewVolumes(new) => {
                let provisioners = new
                    .pools
                    .iter()
                    .filter(|pool| pool.replicas > 0 && pool.source != PoolSource::Free);
                let key = (new.class, new.bytes);
                let reach = self
                    .gatherer
                    .cache
                    .get(key, || Reach::union(provisioners.map(|pool| &pool.reach)));
                Some((new.claim, reach, false))
            }
            _ => None,
        });
        let all: Vec<_> = each.collect();
        let (claim, _, is_pinned) =
            all.iter().min_by_key(|(_, reach, _)| reach.nodes().map_or(usize::MAX, <[_]>::len))?;
        let reach =
            all.iter().fold(Reach::Anywhere, |so_far, (_, reach, _)| so_far.intersection(reach));
        let Reach::Only(reach) = reach else { return None };
        let published = constraints.all.iter().find_map(|constraint| match constraint {
            Constraint::NewVolumes(new) if new.claim == *claim && new.is_published() => {
                Some(new.class)
            }
            _ => None,
        });
        let reason = published.map_or_else(
            || out_of_reach(claim, constraints.batch),
            |class| NO_CAPACITY.about(class),
        );
        Some(Volumes { reach, claim: (*claim).into(), reason, is_pinned: *is_pinned })
    }
}

/// Two volumes can draw on one supply.
fn add_request(requests: &mut Vec<(usize, i64)>, (supply, amount): (usize, i64)) {
    match requests.iter_mut().find(|(of, _)| *of == supply) {
        Some((_, so_far)) => *so_far = so_far.saturating_add(amount),
        None => requests.push((supply, amount)),
    }
}
