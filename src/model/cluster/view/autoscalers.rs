//! What the cluster shows of the things that add nodes to it.

use std::time::Instant;

use super::View;
use crate::model::cluster::kinds;
use crate::model::cluster::projections::{GroupStatus, NodePool};

pub struct Autoscalers<'a> {
    /// Karpenter's, by name.
    pub node_pools: Vec<(&'a str, &'a NodePool)>,
    pub cluster_autoscaler: Report<'a>,
    /// An autoscaler that is known only by its nodes.
    pub provisioner: Option<&'static str>,
}

/// What Cluster Autoscaler says of its node groups.
pub enum Report<'a> {
    /// It does not run here.
    None,
    /// It runs, or did until just now, and may have any groups.
    Unreadable,
    Groups(Vec<&'a GroupStatus>),
}

impl<'a> View<'a> {
    /// `trusted` are the namespaces whose status the policy believes.
    pub fn autoscalers(&self, trusted: &[String]) -> Autoscalers<'a> {
        Autoscalers {
            node_pools: self.objects(&kinds::NODE_POOLS).within("").collect(),
            cluster_autoscaler: self.report(trusted),
            provisioner: self.index.nodes.provisioner(),
        }
    }

    fn report(&self, trusted: &[String]) -> Report<'a> {
        self.record(&kinds::AUTOSCALER_STATUS.kind);
        let statuses = self.index.autoscaler_statuses(trusted, Instant::now());
        let each: Vec<_> = statuses.iter().flatten().map(|status| &status.groups).collect();
        if statuses.is_empty() {
            Report::None
        } else if each.is_empty() || each.iter().any(|groups| groups.is_empty()) {
            Report::Unreadable
        } else {
            Report::Groups(each.into_iter().flatten().collect())
        }
    }
}
