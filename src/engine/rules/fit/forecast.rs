//! How many of the pods that need a node get one.

use serde::Serialize;

use super::assumption::{Assumption, assuming};
use super::best_case;
use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use super::rollout::Course;
use super::sidecars::Sidecars;
use crate::model::scheduling::admission::quota::{self, Charge};
use crate::model::scheduling::growth::NewNodes;
use crate::model::scheduling::{Batch, Count, Feasibility};
use crate::objects::workload::{Placement, Progress, Rollout};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Fit {
    pub wanted: i64,
    /// An upper bound, capped at `wanted`.
    pub placeable: i64,
}

#[derive(Clone)]
pub struct Forecast<'a> {
    pub batch: Batch<'a>,
    /// Replicas that stay where they run. They count in `fit`, and not in `count`.
    pub kept: i64,
    pub feasibility: Feasibility,
    /// What the nodes allow the batch. It can be more than the batch's size.
    pub count: Count,
    /// What its pools add to that, if the batch has any.
    pub new_nodes: Option<NewNodes>,
    /// The line of a quota with the least room for the batch.
    pub tightest_charge: Option<Charge>,
    /// The nodes, quota and admission together.
    pub fit: Fit,
    /// What the batch takes for granted.
    pub(super) assumed: Vec<Assumption<'a>>,
    /// How the rollout to this end state goes.
    pub(super) course: Course,
}

impl<'a> Forecast<'a> {
    pub(super) fn of(Demand { batch, kept }: Demand<'a>, assumed: &[Assumption<'a>]) -> Self {
        let mut batch = assuming(assumed, batch);
        let feasibility = Feasibility::of(&batch);
        let count = if batch.pod_set.placement == Placement::EveryNode {
            batch.size = feasibility.selected_nodes();
            feasibility.count_for_daemon_set()
        } else {
            // One more than is needed shows whether there is room for a surge pod.
            feasibility.count(batch.size + 1)
        };
        let new_nodes = NewNodes::of(&batch, &feasibility, &count);
        let room = new_nodes.as_ref().map_or(&count, |new_nodes| &new_nodes.count).placeable;
        let tightest_charge = quota::charges(batch.borrowed()).into_iter().min_by_key(Charge::room);
        let affordable = tightest_charge.as_ref().map(Charge::room);
        let affordable = affordable.filter(|room| *room < batch.at_once()).unwrap_or(i64::MAX);
        let placed = batch.creatable().min(room).min(affordable);
        let fit = Fit { wanted: kept + batch.size, placeable: kept + placed };
        Self {
            batch,
            kept,
            feasibility,
            count,
            new_nodes,
            tightest_charge,
            fit,
            assumed: assumed.to_vec(),
            course: Course::NotPlayed,
        }
    }

    /// The set once the request has run its course.
    pub(super) fn end_state(case: Case<'a>, assumed: &[Assumption<'a>]) -> Self {
        let replacing = || Self::of(Demand::replacing_all(case), assumed);
        let keeping = || Self::of(Demand::keeping_running(case), assumed);
        if !case.pod_set.placement.counts_running_pods() {
            return replacing();
        }
        let rolls = case.pod_set.rollout != Rollout::OnDelete;
        match case.change {
            // A new workload adopts the pods that an earlier one left. It keeps them if their
            // template is its own, which cannot be told from here.
            Change::Create if !case.own_pods().is_empty() => replacing().or_else(keeping),
            Change::Create => replacing(),
            Change::Update { new_template: true, .. } if rolls => replacing(),
            // The pods that run may be about to give way to smaller ones. Whether an operator has
            // started on that cannot be told.
            Change::Update { old, .. }
                if rolls && (old.progress == Progress::RollingOut || old.mapped.is_some()) =>
            {
                keeping().or_else(replacing)
            }
            Change::Update { .. } | Change::Unchanged => keeping(),
        }
    }

    /// The other forecast, if only that one fits.
    fn or_else(self, other: impl FnOnce() -> Self) -> Self {
        if self.shortfall() == 0 {
            return self;
        }
        let other = other();
        if other.shortfall() == 0 { other } else { self }
    }

    /// The same batch with one thing changed.
    pub(super) fn again(&self, change: impl FnOnce(Batch<'a>) -> Batch<'a>) -> Self {
        Self::of(Demand { batch: change(self.batch.clone()), kept: self.kept }, &[])
    }

    /// What new nodes could do for the same batch at best. `None` if nothing adds any.
    pub(super) fn at_full_growth(&self, case: Case<'a>) -> Option<NewNodes> {
        if self.new_nodes.is_some() {
            return self.new_nodes.clone();
        }
        let assumed = best_case::with_new_nodes(case, self)?;
        self.again(|batch| assuming(&assumed, batch)).new_nodes
    }

    /// Whether new nodes could make up for its shortfall.
    pub(super) fn could_grow_to_fit(&self, case: Case<'a>) -> bool {
        self.exceeded_quota().is_none()
            && self.at_full_growth(case).is_some_and(|all| all.count.placeable >= self.batch.size)
    }

    /// Whether at least one pod could run if every other had finished. The pods that a DaemonSet
    /// surges beside stay.
    pub(super) fn could_ever_run(&self) -> bool {
        let Batch { view, pod_set, surge_nodes, .. } = &self.batch;
        let mut alone = view.clone().without_any_pod();
        if surge_nodes.is_some() {
            for own in view.pods().own(*pod_set, true) {
                alone = alone.with_pods(own.namespace, own.shape.clone(), own.members.into());
            }
        }
        let Fit { wanted, placeable } = self.again(|batch| Batch { view: alone, ..batch }).fit;
        placeable > 0 || wanted == 0
    }

    /// Those that its pods are taken to get.
    pub(super) fn sidecars(&self) -> Option<&Sidecars> {
        self.assumed.iter().find_map(|one| match one {
            Assumption::Sidecars(sidecars) => Some(sidecars),
            _ => None,
        })
    }

    pub(super) fn shortfall(&self) -> i64 {
        self.fit.wanted - self.fit.placeable
    }

    /// The line of a quota that has no room for the batch.
    pub(super) fn exceeded_quota(&self) -> Option<&Charge> {
        self.tightest_charge.as_ref().filter(|charge| charge.room() < self.batch.at_once())
    }
}
