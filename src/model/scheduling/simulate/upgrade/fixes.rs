//! The smallest change that lets an upgrade finish: first to the upgrade, and then to workloads.
//!
//! The whole upgrade is rehearsed again with each, and must finish in every order that is played.

use super::{NodeEdit, Successor, Surge, Variant};
use crate::model::cluster::NodeId;
use crate::model::cluster::projections::LocalData;
use crate::model::scheduling::Fix;
use crate::model::scheduling::bound::what_if::{MOST_NEW_NODES, smallest_passing};
use crate::model::scheduling::simulate::affected::Affected;
use crate::model::scheduling::simulate::answer::{Answer, Verdict};
use crate::model::scheduling::simulate::fixes::for_an_upgrade;
use crate::model::scheduling::simulate::gather::with_fixes;
use crate::model::scheduling::simulate::scenario::Owner;
use crate::objects::resources::Resource;

/// More changes than this are no advice.
const MOST_WORKLOAD_FIXES: usize = 5;
/// This many sizes are tried, from that of the new nodes up to that of the old.
const SIZES_TRIED: i64 = 16;

#[derive(Clone)]
pub enum UpgradeFix {
    Surge(i64),
    InPlace,
    /// This many more nodes like the successor of the one of this name.
    Nodes(i64, Box<str>),
    /// The new nodes have this much, and not what was asked about.
    Size(Resource, i64),
    Workload(Box<Owner>, Fix),
}

impl Variant<'_> {
    /// For the `answer` that it gets as it is.
    pub(super) fn smallest_fix(mut self, answer: &Answer) -> Vec<UpgradeFix> {
        let (mut fixes, mut latest) = (Vec::new(), None);
        for _ in 0..=MOST_WORKLOAD_FIXES {
            let answer = latest.as_ref().unwrap_or(answer);
            let stuck = answer.workloads.iter().filter(|workload| workload.is_stuck());
            // Where it stops, other pods may just be waiting for the next node.
            let Some(culprit) = stuck.min_by_key(|workload| workload.blocked == 0) else {
                return self.once_no_pod_is_stuck(fixes, answer.verdict);
            };
            if let Some(of_nodes) = self.fix_of_nodes(culprit) {
                fixes.push(of_nodes);
                return fixes;
            }
            let Some(fix) = self.staged(|gatherer, disruption, _| {
                for_an_upgrade(gatherer, disruption, &self.changes, &culprit.owner)
            }) else {
                break;
            };
            self.changes = with_fixes(&self.changes, &culprit.owner, fix.parts());
            fixes.push(UpgradeFix::Workload(culprit.owner.clone().into(), fix));
            latest =
                Some(self.staged(|gatherer, all, _| gatherer.fixed(all, &self.changes).answer()));
        }
        Vec::new()
    }

    /// The new nodes may still be too small for their DaemonSets.
    fn once_no_pod_is_stuck(
        &self,
        mut fixes: Vec<UpgradeFix>,
        verdict: Verdict,
    ) -> Vec<UpgradeFix> {
        if (fixes.is_empty() && verdict != Verdict::Fails) || self.finishes() {
            return fixes;
        }
        let Some(size) = self.upgrade.nodes.first().and_then(|like| self.larger_nodes(*like))
        else {
            return Vec::new();
        };
        fixes.push(size);
        fixes
    }

    fn fix_of_nodes(&self, culprit: &Affected) -> Option<UpgradeFix> {
        let loses_a_volume =
            culprit.lost_data.iter().any(|data| matches!(data, LocalData::Claim(_)));
        if loses_a_volume && self.upgrade.method.node == Successor::Replaced {
            return self.in_place();
        }
        // More room helps only a pod that lacks a node.
        let like = culprit.stranding.as_ref()?.origin.filter(|id| self.upgrade.nodes.contains(id));
        self.more_surge().or_else(|| self.more_nodes(like?)).or_else(|| self.larger_nodes(like?))
    }

    fn in_place(&self) -> Option<UpgradeFix> {
        let mut variant = self.clone();
        (variant.upgrade.method.node, variant.upgrade.method.surge) =
            (Successor::Kept, Surge::Nodes(0));
        (self.upgrade.edits.is_empty() && variant.finishes()).then_some(UpgradeFix::InPlace)
    }

    fn more_surge(&self) -> Option<UpgradeFix> {
        if self.upgrade.method.node == Successor::Kept {
            return None;
        }
        let surge = i64::try_from(self.upgrade.surge()).ok()?;
        let most = i64::try_from(self.upgrade.nodes.len()).ok()? - surge;
        let more = self.fewest(most, |variant, more| {
            variant.upgrade.method.surge = Surge::Nodes(self.upgrade.surge() + more);
        });
        Some(UpgradeFix::Surge(surge + more?))
    }

    fn more_nodes(&self, like: NodeId) -> Option<UpgradeFix> {
        let count =
            self.fewest(MOST_NEW_NODES, |variant, count| variant.more_nodes = vec![like; count]);
        Some(UpgradeFix::Nodes(count?, self.upgrade.gatherer.view().nodes().name(like).into()))
    }

    fn larger_nodes(&self, like: NodeId) -> Option<UpgradeFix> {
        let old = &self.upgrade.gatherer.view().nodes().get(like)?.allocatable;
        self.upgrade.edits.iter().find_map(|edit| {
            let NodeEdit::Resource(resource, amount) = edit else { return None };
            let cut = Some(old.get(resource) - amount).filter(|cut| *cut > 0)?;
            let size = |step: i64| {
                let still_cut = cut.saturating_mul(SIZES_TRIED - step) / SIZES_TRIED;
                resource.round_down(old.get(resource) - still_cut)
            };
            let step = self.fewest(SIZES_TRIED, |variant, step| {
                let step = step.try_into().unwrap_or(SIZES_TRIED);
                variant.upgrade.edits.push(NodeEdit::Resource(resource.clone(), size(step)));
            })?;
            Some(UpgradeFix::Size(resource.clone(), size(step)))
        })
    }

    /// The least number up to `most` with which an `edit` lets it finish.
    fn fewest(&self, most: i64, edit: impl Fn(&mut Self, usize)) -> Option<i64> {
        let finishes = |number: i64| {
            let mut variant = self.clone();
            edit(&mut variant, number.try_into().unwrap_or(0));
            variant.finishes()
        };
        smallest_passing(most, finishes)
    }

    fn finishes(&self) -> bool {
        self.staged(|gatherer, disruption, obstacles| {
            obstacles.iter().all(|(verdict, _)| *verdict != Verdict::Fails)
                && !gatherer
                    .fixed(disruption, &self.changes)
                    .played()
                    .any(|ending| ending.is_stuck())
        })
    }
}
