//! What happens to the nodes in an upgrade, step by step.

use std::rc::Rc;

use serde::Deserialize;

use crate::model::cluster::NodeId;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Step {
    Join(NodeId),
    Cordon(NodeId),
    /// The next step waits until the node's pods are evicted.
    Drain(NodeId),
    Remove(NodeId),
    /// A drained node is back under its own name, and uncordoned. The scenario knows it by a new id,
    /// since its resources and labels may differ.
    Return {
        old: NodeId,
        new: NodeId,
    },
}

/// What takes a drained node's place.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Successor {
    Replaced,
    /// It keeps its name, and loses what is on its disks.
    Reimaged,
    Kept,
}

/// It is told of each drain that is played: how many came before it, and the node's name.
pub type OnDrain = Rc<dyn Fn(usize, &str)>;

#[derive(Clone)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Pods that a budget holds are deleted in the end.
    pub kills: bool,
    /// The old nodes have a `PreferNoSchedule` taint.
    pub avoids_old_nodes: bool,
    pub successor: Successor,
    pub on_drain: OnDrain,
}

impl Step {
    /// The node that was not there before.
    pub fn arrival(self) -> Option<NodeId> {
        match self {
            Self::Join(new) | Self::Return { new, .. } => Some(new),
            Self::Cordon(_) | Self::Drain(_) | Self::Remove(_) => None,
        }
    }

    /// The node that is not there afterwards.
    pub fn departure(self) -> Option<NodeId> {
        match self {
            Self::Remove(old) | Self::Return { old, .. } => Some(old),
            Self::Join(_) | Self::Cordon(_) | Self::Drain(_) => None,
        }
    }
}
