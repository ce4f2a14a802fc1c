//! `FitPolicy`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::Match;
use super::mode::Mode;
use super::node_group::NodeGroup;
use super::status::PolicyStatus;
use crate::objects::FieldError;
use crate::objects::resources::Resource;
use crate::objects::taint::Taint;
use crate::objects::text::any_fits;

/// Rejects workloads whose pods the scheduler could not place.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(group = "plimsoll.dev", version = "v1alpha1", kind = "FitPolicy", status = "PolicyStatus")]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct FitPolicySpec {
    /// enforce denies, warn tells the client what enforce would do, audit only records it.
    pub mode: Mode,
    /// The workloads to judge. Of several matching policies, the strictest applies.
    pub r#match: Match,
    /// Whether nodes are added on demand. Auto looks for an autoscaler. An Elastic cluster only
    /// gets a warning for what a new node would cure.
    pub growth: Growth,
    /// The groups that Cluster Autoscaler or the like adds nodes to. List all of them: what none
    /// could serve is denied.
    pub node_groups: Vec<NodeGroup>,
    /// Namespaces whose cluster-autoscaler-status is believed, besides kube-system and those that
    /// run a workload which may update nodes.
    pub autoscaler_namespaces: Vec<String>,
    /// Resources that your scheduler is configured to ignore.
    pub ignored_resources: Vec<String>,
    /// Whether the annotation plimsoll.dev/allow-pending admits a workload that does not fit.
    pub allow_override: bool,
    /// Whether to warn about what would stop a drain: no spare node, a budget, or a cordon.
    pub warn_on_drain: bool,
    /// The taints that go away by themselves, as key, key=value or key=value:effect, in place of
    /// the built-in list. A * stands for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temporary_taints: Option<Vec<String>>,
    /// More such taints, on top of that list.
    pub extra_temporary_taints: Vec<String>,
    /// The users whose updates are never denied because they are autoscalers, in place of the
    /// built-in list. A * stands for any text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub autoscaler_users: Option<Vec<String>>,
    /// More such users, on top of that list.
    pub extra_autoscaler_users: Vec<String>,
}

const TEMPORARY_TAINTS: &[&str] = &[
    // A cordon, and the conditions of a node.
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    "node.kubernetes.io/*-pressure",
    // Start-up. Cilium and the CSI drivers all use the second.
    "*/uninitialized",
    "*/agent-not-ready",
    "cni.istio.io/not-ready",
    "readiness.k8s.io/*",
    "karpenter.sh/unregistered",
    "node.gardener.cloud/critical-components-not-ready",
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    // Maintenance, after which the node or its replacement is back.
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupt*",
    "cloud.google.com/impending-node-termination",
    "remediator.*/unschedulable",
    "aws-node-termination-handler/*",
    "eks.amazonaws.com/nodegroup=unschedulable",
    "autoscaling.cast.ai/draining",
    "kubevirt.io/drain",
    "medik8s.io/drain",
];

const AUTOSCALER_USERS: &[&str] = &[
    // The HPA controller, under each of its identities. The third is GKE's.
    "system:serviceaccount:*:horizontal-pod-autoscaler",
    "system:kube-controller-manager",
    "system:vpa-recommender",
    "system:serviceaccount:*keda-operator",
    "system:serviceaccount:knative-serving:controller",
];

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Growth {
    Auto,
    Fixed,
    Elastic,
}

impl Default for FitPolicySpec {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            r#match: Match::default(),
            growth: Growth::Auto,
            node_groups: Vec::new(),
            autoscaler_namespaces: Vec::new(),
            ignored_resources: Vec::new(),
            allow_override: true,
            warn_on_drain: true,
            temporary_taints: None,
            extra_temporary_taints: Vec::new(),
            autoscaler_users: None,
            extra_autoscaler_users: Vec::new(),
        }
    }
}

impl FitPolicySpec {
    pub fn ignored_resources(&self) -> Vec<Resource> {
        self.ignored_resources.iter().map(|name| name.as_str().into()).collect()
    }

    pub fn is_temporary(&self, taint: &Taint) -> bool {
        let Taint { key, value, effect } = taint;
        let spellings = [
            key.to_string(),
            format!("{key}={value}"),
            format!("{key}:{effect}"),
            format!("{key}={value}:{effect}"),
        ];
        spellings.iter().any(|text| {
            any_fits(&self.extra_temporary_taints, text)
                || is_listed(self.temporary_taints.as_deref(), TEMPORARY_TAINTS, text)
        })
    }

    pub fn is_autoscaler(&self, user: &str) -> bool {
        any_fits(&self.extra_autoscaler_users, user)
            || is_listed(self.autoscaler_users.as_deref(), AUTOSCALER_USERS, user)
    }

    pub(super) fn check(&self) -> Result<(), FieldError> {
        if self.growth == Growth::Fixed && !self.node_groups.is_empty() {
            return Err(FieldError::new(
                "spec.nodeGroups",
                "with growth: Fixed, no group adds nodes",
            ));
        }
        for (index, group) in self.node_groups.iter().enumerate() {
            group.check(&format!("spec.nodeGroups[{index}]"))?;
        }
        self.r#match.check()
    }
}

fn is_listed(own: Option<&[String]>, built_in: &[&str], text: &str) -> bool {
    match own {
        Some(patterns) => any_fits(patterns, text),
        None => any_fits(built_in, text),
    }
}
