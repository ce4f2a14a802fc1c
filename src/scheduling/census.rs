//! Sorts the nodes by what they do for a batch, for people to read.

use std::collections::BTreeMap;

use super::survey::Need;
use super::{Bar, Survey};
use crate::cluster::NodeId;
use crate::cluster::nodes::Nodes;
use crate::cluster::projections::CORDON;
use crate::objects::pod::Taint;

/// How many nodes of one kind are shown with their figures.
const SHOWN: usize = 4;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing<'a> {
    /// It has room. The position in the survey's needs is that of the resource which runs out first.
    Takes(usize),
    Cordoned,
    Tainted(&'a Taint),
    /// With the topology key or the claim that the bar refers to.
    Barred(Bar, &'a str),
    /// It is short of the resource at this position in the survey's needs.
    Short(usize),
}

/// The nodes that share a standing.
#[derive(Debug, Default)]
pub struct Group {
    pub nodes: usize,
    /// The few with the most of the resource in question free, and how much.
    pub nearest: Vec<(i64, NodeId)>,
}

impl Group {
    /// Ties go by name, because ids follow the order in which events happened to arrive.
    fn add(&mut self, node: NodeId, free: i64, nodes: &Nodes) {
        self.nodes += 1;
        let is_ahead = |(other_free, other): &(i64, NodeId)| {
            *other_free > free || (*other_free == free && nodes.name(*other) < nodes.name(node))
        };
        if !self.nearest.get(SHOWN - 1).is_some_and(is_ahead) {
            self.nearest.insert(self.nearest.partition_point(is_ahead), (free, node));
            self.nearest.truncate(SHOWN);
        }
    }
}

impl Survey {
    #[inline]
    pub fn standing<'a>(&'a self, nodes: &'a Nodes, node: NodeId) -> Option<Standing<'a>> {
        Some(match self.bars[node] {
            Some(Bar::Vacant) => return None,
            Some(Bar::Taint(position)) => {
                match nodes.get(node)?.taints.get(usize::from(position))? {
                    taint if &*taint.key == CORDON => Standing::Cordoned,
                    taint => Standing::Tainted(taint),
                }
            }
            Some(bar @ (Bar::NodeSelector | Bar::NodeAffinity | Bar::HostPort)) => {
                Standing::Barred(bar, "")
            }
            Some(
                bar @ (Bar::Unlabelled(subject)
                | Bar::Skewed(subject)
                | Bar::Lonely(subject)
                | Bar::Avoids(subject)
                | Bar::Repelled(subject)
                | Bar::Volume(subject)),
            ) => Standing::Barred(bar, self.subject_name(subject)),
            None => self.needs.iter().position(|need| need.free[node] < need.amount).map_or_else(
                || {
                    let takes = |position: &usize| self.takes(*position, node);
                    Standing::Takes((0..self.needs.len()).min_by_key(takes).unwrap_or(0))
                },
                Standing::Short,
            ),
        })
    }

    /// How many replicas one resource allows on one node.
    pub fn takes(&self, need: usize, node: NodeId) -> i64 {
        self.needs.get(need).map_or(0, |need| Need::times(need.free[node], need.amount))
    }

    pub fn census<'a>(&'a self, nodes: &'a Nodes) -> BTreeMap<Standing<'a>, Group> {
        // Most nodes take a replica or are short of something, and those are sorted without a look-up.
        let mut by_need: Vec<[Group; 2]> = self.needs.iter().map(|_| Default::default()).collect();
        let mut groups = BTreeMap::<_, Group>::new();
        for node in 0..self.bars.len() {
            match self.standing(nodes, node) {
                Some(standing @ (Standing::Takes(need) | Standing::Short(need)))
                    if need < by_need.len() =>
                {
                    by_need[need][usize::from(matches!(standing, Standing::Short(_)))].add(
                        node,
                        self.needs[need].free[node],
                        nodes,
                    );
                }
                Some(standing) => groups.entry(standing).or_default().add(node, 0, nodes),
                None => {}
            }
        }
        for (need, both) in by_need.into_iter().enumerate() {
            groups.extend(
                [Standing::Takes(need), Standing::Short(need)]
                    .into_iter()
                    .zip(both)
                    .filter(|(_, group)| group.nodes > 0),
            );
        }
        groups
    }
}
