//! The signs of an autoscaler.

use serde::Deserialize;

/// A Karpenter NodePool.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodePool {
    spec: NodePoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodePoolSpec {
    replicas: Option<i64>,
}

impl NodePool {
    /// A pool with `replicas` keeps a fixed number of nodes.
    pub fn is_elastic(&self) -> bool {
        self.spec.replicas.is_none()
    }
}
