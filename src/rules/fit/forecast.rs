//! How many of the pods that need a node get one.

use serde::Serialize;

use super::case::Case;
use super::change::Change;
use super::demand::Demand;
use crate::cluster::view::View;
use crate::objects::workload::{Placement, Rollout};
use crate::scheduling::quota::{self, Charge};
use crate::scheduling::{Batch, Count, Feasibility, run_filters};

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Fit {
    pub wanted: i64,
    /// An upper bound, capped at `wanted`.
    pub placeable: i64,
}

pub struct Forecast<'a> {
    pub batch: Batch<'a>,
    /// Replicas that stay where they run. They count in `fit`, and not in `count`.
    pub kept: i64,
    pub feasibility: Feasibility,
    /// What the nodes allow the batch. It can be more than the batch's size.
    pub count: Count,
    /// The line of a quota with the least room for the batch.
    pub tightest_charge: Option<Charge>,
    /// The nodes, quota and admission together.
    pub fit: Fit,
}

impl<'a> Forecast<'a> {
    pub(super) fn of(Demand { mut batch, kept }: Demand<'a>) -> Self {
        let feasibility = run_filters(&batch);
        let count = if batch.pod_set.placement == Placement::EveryNode {
            batch.size = feasibility.selected_nodes();
            feasibility.count_for_daemon_set()
        } else {
            // One more than is needed shows whether there is room for a surge pod.
            feasibility.count(batch.size + 1)
        };
        let tightest_charge = quota::charges(&batch).into_iter().min_by_key(Charge::room);
        let affordable = tightest_charge.as_ref().map_or(i64::MAX, Charge::room);
        let placed = if batch.can_be_created() {
            batch.size.min(count.placeable).min(affordable)
        } else {
            0
        };
        let fit = Fit { wanted: kept + batch.size, placeable: kept + placed };
        Self { batch, kept, feasibility, count, tightest_charge, fit }
    }

    /// The set once the request has run its course.
    pub(super) fn end_state(case: Case<'a>) -> Self {
        if !case.pod_set.placement.counts_running_pods() {
            return Self::of(Demand::replacing_all(case));
        }
        match case.change {
            Change::Create => Self::on_create(case),
            Change::Update { new_template: true, .. }
                if case.pod_set.rollout != Rollout::OnDelete =>
            {
                Self::of(Demand::replacing_all(case))
            }
            Change::Update { .. } | Change::Unchanged => Self::of(Demand::keeping_running(case)),
        }
    }

    /// A new workload adopts the pods that an earlier one left. It keeps them if their template is
    /// its own, which cannot be told from here, so it is enough that either way fits.
    fn on_create(case: Case<'a>) -> Self {
        let replacing = Self::of(Demand::replacing_all(case));
        if replacing.shortfall() > 0 && !case.own_pods().is_empty() {
            let keeping = Self::of(Demand::keeping_running(case));
            if keeping.shortfall() == 0 {
                return keeping;
            }
        }
        replacing
    }

    /// The forecast once all that the pods depend on exists. `None` if nothing is missing.
    pub(super) fn once_nothing_is_missing(&self) -> Option<Self> {
        let missing = self.feasibility.missing();
        if missing.is_empty() {
            return None;
        }
        Some(Self::of(Demand { batch: self.batch.after_arrival_of(missing), kept: self.kept }))
    }

    /// Whether at least one pod could run if every other had finished and nothing were missing.
    pub(super) fn could_ever_run(&self) -> bool {
        let batch = self.batch.in_view(View::without_any_pod);
        let alone = Self::of(Demand { batch, kept: self.kept });
        let Fit { wanted, placeable } = alone.once_nothing_is_missing().unwrap_or(alone).fit;
        placeable > 0 || wanted == 0
    }

    pub(super) fn shortfall(&self) -> i64 {
        self.fit.wanted - self.fit.placeable
    }

    /// The line of a quota that has no room for the batch.
    pub(super) fn exceeded_quota(&self) -> Option<&Charge> {
        self.tightest_charge.as_ref().filter(|charge| charge.room() < self.batch.size)
    }
}
