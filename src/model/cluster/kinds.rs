//! Every kind that the index holds. `docs/architecture.md` shows how to add one.

use std::sync::LazyLock;

use super::kind::Scope::{Cluster, Named, Namespaced};
use super::kind::{Kind, Projection, Storage, TableKind};
use super::projections::{
    AutoscalerStatus, Budget, CsiDriver, CsiNode, DeviceClass, Hpa, LimitRange, Namespace,
    NodePool, PersistentVolume, PriorityClass, Quota, Revision, RuntimeClass, StorageCapacity,
    StorageClass,
};
use crate::model::scraping::{Monitor, MonitorKind, ScrapeConfig};
use crate::objects::meta::{ObjectRef, Owner, Unread};
use crate::objects::service::Service;
use crate::objects::volume::Claim;
use crate::objects::workload::{Placement, WorkloadKind};

const NO_PLACEMENT: &str = "placement is not judged";
const MAY_AUTOSCALE: &str = "an autoscaler cannot be ruled out, so shortages are only warnings";

pub static NODES: Kind = Kind {
    storage: Storage::Nodes,
    when_unknown: Some(NO_PLACEMENT),
    snapshot_keys: &[("status", &["allocatable", "capacity", "declaredFeatures"])],
    ..Kind::new("v1", "Node", "nodes", Cluster)
};

pub static PODS: Kind = Kind {
    storage: Storage::Pods,
    affects_scrape: true,
    when_unknown: Some(NO_PLACEMENT),
    snapshot_keys: &[("status", &["phase", "reason", "conditions", "resize", "resources"])],
    ..Kind::new("v1", "Pod", "pods", Namespaced)
};

impl Projection for Namespace {}
pub static NAMESPACES: TableKind<Namespace> = TableKind::new(Kind {
    affects_scrape: true,
    ..Kind::new("v1", "Namespace", "namespaces", Cluster)
});

impl Projection for Service {}
pub static SERVICES: TableKind<Service> = TableKind::new(Kind {
    is_decisive: false,
    affects_scrape: true,
    when_unknown: Some("scrape annotations are not judged"),
    ..Kind::new("v1", "Service", "services", Namespaced)
});

impl Projection for Claim {}
pub static CLAIMS: TableKind<Claim> =
    TableKind::new(Kind::new("v1", "PersistentVolumeClaim", "persistentvolumeclaims", Namespaced));

impl Projection for PersistentVolume {}
pub static VOLUMES: TableKind<PersistentVolume> = TableKind::new(Kind {
    snapshot_keys: &[(
        "spec",
        &[
            "accessModes",
            "capacity",
            "claimRef",
            "nodeAffinity",
            "storageClassName",
            "volumeMode",
            "awsElasticBlockStore",
            "gcePersistentDisk",
            "cinder",
            "vsphereVolume",
            "azureDisk",
            "csi",
        ],
    )],
    ..Kind::new("v1", "PersistentVolume", "persistentvolumes", Cluster)
});

impl Projection for StorageClass {}
pub static STORAGE_CLASSES: TableKind<StorageClass> =
    TableKind::new(Kind::new("storage.k8s.io/v1", "StorageClass", "storageclasses", Cluster));

impl Projection for CsiDriver {}
pub static CSI_DRIVERS: TableKind<CsiDriver> = TableKind::new(Kind {
    when_unknown: Some("a disk that pods share is only warned about"),
    snapshot_keys: &[("spec", &["attachRequired", "storageCapacity"])],
    ..Kind::new("storage.k8s.io/v1", "CSIDriver", "csidrivers", Cluster)
});

impl Projection for CsiNode {
    fn is_relevant(&self) -> bool {
        self.has_limits()
    }
}
pub static CSI_NODES: TableKind<CsiNode> = TableKind::new(Kind {
    when_unknown: Some("attach limits are not judged"),
    ..Kind::new("storage.k8s.io/v1", "CSINode", "csinodes", Cluster)
});

impl Projection for StorageCapacity {}
pub static STORAGE_CAPACITIES: TableKind<StorageCapacity> = TableKind::new(Kind {
    is_decisive: false,
    when_unknown: None,
    ..Kind::new("storage.k8s.io/v1", "CSIStorageCapacity", "csistoragecapacities", Namespaced)
});

/// Only its presence counts.
impl Projection for Unread {}
pub static SERVICE_ACCOUNTS: TableKind<Unread> = TableKind::new(Kind {
    is_decisive: false,
    when_unknown: Some("a missing one is not noticed"),
    ..Kind::new("v1", "ServiceAccount", "serviceaccounts", Namespaced)
});

impl Projection for PriorityClass {}
pub static PRIORITY_CLASSES: TableKind<PriorityClass> =
    TableKind::new(Kind::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", Cluster));

impl Projection for RuntimeClass {}
pub static RUNTIME_CLASSES: TableKind<RuntimeClass> =
    TableKind::new(Kind::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses", Cluster));

impl Projection for DeviceClass {}
pub static DEVICE_CLASSES: TableKind<DeviceClass> = TableKind::new(Kind {
    when_unknown: None,
    snapshot_keys: &[("spec", &["extendedResourceName"])],
    ..Kind::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses", Cluster)
});

impl Projection for Revision {
    fn is_relevant(&self) -> bool {
        self.fingerprint.is_some()
    }
}
pub static CONTROLLER_REVISIONS: TableKind<Revision> = TableKind::new(Kind {
    when_unknown: None,
    snapshot_keys: &[("data", &["spec"])],
    ..Kind::new("apps/v1", "ControllerRevision", "controllerrevisions", Namespaced)
});

impl Projection for LimitRange {}
pub static LIMIT_RANGES: TableKind<LimitRange> =
    TableKind::new(Kind::new("v1", "LimitRange", "limitranges", Namespaced));

impl Projection for Quota {}
pub static QUOTAS: TableKind<Quota> =
    TableKind::new(Kind::new("v1", "ResourceQuota", "resourcequotas", Namespaced));

impl Projection for NodePool {
    fn is_relevant(&self) -> bool {
        self.replicas.is_none() || self.template.is_some()
    }
}
pub static NODE_POOLS: TableKind<NodePool> = TableKind::new(Kind {
    when_unknown: Some(MAY_AUTOSCALE),
    may_be_unreadable: true,
    snapshot_keys: &[
        ("spec", &["limits", "replicas", "template"]),
        ("status", &["conditions", "resources"]),
    ],
    ..Kind::new("karpenter.sh/v1", "NodePool", "nodepools", Cluster)
});

impl Projection for AutoscalerStatus {}
pub static AUTOSCALER_STATUS: TableKind<AutoscalerStatus> = TableKind::new(Kind {
    when_unknown: Some(MAY_AUTOSCALE),
    ..Kind::new(
        "v1",
        "ConfigMap",
        "configmaps",
        Named { name: "cluster-autoscaler-status", usual_namespace: "kube-system" },
    )
});

impl Projection for Budget {}
pub static BUDGETS: TableKind<Budget> = TableKind::new(Kind {
    is_decisive: false,
    when_unknown: Some("disruption budgets are not judged"),
    snapshot_keys: &[("status", &["observedGeneration", "expectedPods", "conditions"])],
    ..Kind::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets", Namespaced)
});

impl Projection for Hpa {}
pub static HPAS: TableKind<Hpa> = TableKind::new(Kind {
    is_decisive: false,
    when_unknown: Some("their ranges are not judged"),
    snapshot_keys: &[("spec", &["scaleTargetRef", "minReplicas", "maxReplicas"]), ("status", &[])],
    ..Kind::new("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", Namespaced)
});

impl Projection for Monitor {}
pub static SERVICE_MONITORS: TableKind<Monitor> =
    TableKind::new(of_monitors("monitoring.coreos.com/v1", "ServiceMonitor", "servicemonitors"));
pub static POD_MONITORS: TableKind<Monitor> =
    TableKind::new(of_monitors("monitoring.coreos.com/v1", "PodMonitor", "podmonitors"));

impl Projection for ScrapeConfig {
    fn is_relevant(&self) -> bool {
        self.is_about_pods()
    }
}
pub static SCRAPE_CONFIGS: TableKind<ScrapeConfig> =
    TableKind::new(of_monitors("monitoring.coreos.com/v1alpha1", "ScrapeConfig", "scrapeconfigs"));

/// What a gap means is said of the Prometheus that needs them.
const fn of_monitors(api_version: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind {
        is_decisive: false,
        when_unknown: None,
        may_be_unreadable: true,
        snapshot_keys: &[("status", &[])],
        ..Kind::new(api_version, name, plural, Namespaced)
    }
}

pub fn of_monitor(kind: MonitorKind) -> &'static Kind {
    match kind {
        MonitorKind::ServiceMonitor => &SERVICE_MONITORS.kind,
        MonitorKind::PodMonitor => &POD_MONITORS.kind,
        MonitorKind::ScrapeConfig => &SCRAPE_CONFIGS.kind,
    }
}

static FIXED: &[&Kind] = &[
    &NODES,
    &PODS,
    &NAMESPACES.kind,
    &SERVICES.kind,
    &CLAIMS.kind,
    &VOLUMES.kind,
    &STORAGE_CLASSES.kind,
    &PRIORITY_CLASSES.kind,
    &RUNTIME_CLASSES.kind,
    &LIMIT_RANGES.kind,
    &QUOTAS.kind,
    &NODE_POOLS.kind,
    &AUTOSCALER_STATUS.kind,
    &DEVICE_CLASSES.kind,
    &CONTROLLER_REVISIONS.kind,
    &BUDGETS.kind,
    &HPAS.kind,
    &CSI_DRIVERS.kind,
    &CSI_NODES.kind,
    &STORAGE_CAPACITIES.kind,
    &SERVICE_ACCOUNTS.kind,
    &SERVICE_MONITORS.kind,
    &POD_MONITORS.kind,
    &SCRAPE_CONFIGS.kind,
];

/// One for each workload kind that makes pods.
pub(super) static WORKLOADS: LazyLock<Vec<Kind>> =
    LazyLock::new(|| WorkloadKind::all().filter(|kind| !kind.is_pod()).map(describe).collect());

fn describe(kind: &'static WorkloadKind) -> Kind {
    Kind {
        storage: Storage::Workloads(kind),
        // A CronJob has no `/scale` and no pods of its own, which is what fit reads the others for.
        is_decisive: kind.placement != Placement::RecurringJob,
        affects_scrape: true,
        when_unknown: Some("those that exist are not judged"),
        ..Kind::new(kind.api_version, kind.name, kind.plural, Namespaced)
    }
}

pub(super) fn workload(name: &str) -> Option<&'static Kind> {
    WORKLOADS.iter().find(|kind| kind.name == name)
}

/// The workload kind that an owner reference names, if the index holds it.
pub(super) fn of_owner(owner: &Owner) -> Option<&'static Kind> {
    WORKLOADS.iter().find(|kind| owner.is_a(kind.group(), kind.name))
}

pub fn all() -> impl Iterator<Item = &'static Kind> {
    FIXED.iter().copied().chain(WORKLOADS.iter())
}

/// The kind under which an object is indexed, if it is.
pub fn of(object: &ObjectRef) -> Option<&'static Kind> {
    all().find(|kind| kind.covers(object))
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::objects::yaml;

    fn lists(rule: &Value, field: &str, wanted: &str) -> bool {
        rule[field].as_array().is_some_and(|all| all.iter().any(|one| one == wanted))
    }

    fn grants(role: &Value, kind: &Kind) -> bool {
        let objects = kind.objects();
        let mut rules = role["rules"].as_array().into_iter().flatten();
        role["kind"] == "ClusterRole"
            && rules.any(|rule| {
                lists(rule, "apiGroups", kind.group())
                    && lists(rule, "resources", kind.plural)
                    && lists(rule, "verbs", "list")
                    && lists(rule, "verbs", "watch")
                    && (rule["resourceNames"].is_null()
                        || lists(rule, "resourceNames", &objects.name))
            })
    }

    /// The manifests are rendered from the chart, and an integration test keeps them current.
    fn is_granted(kind: &Kind) -> bool {
        let manifests = yaml::documents(include_str!("../../../deploy/manifests.yaml")).unwrap();
        manifests.iter().any(|role| grants(role, kind))
    }

    #[test]
    fn the_chart_may_list_and_watch_every_indexed_kind() {
        let lacking: Vec<_> =
            all().filter(|kind| !is_granted(kind)).map(|kind| kind.plural).collect();
        assert_eq!(
            lacking, [""; 0],
            "add them to deploy/chart/templates/rbac.yaml, and run make generate"
        );
    }

    #[test]
    fn a_kind_that_is_granted_by_name_or_not_at_all_is_noticed() {
        assert!(!is_granted(&Kind::new(
            "openreports.io/v1alpha1",
            "Report",
            "reports",
            Namespaced
        )));
        assert!(!is_granted(&Kind::new("v1", "Endpoints", "endpoints", Namespaced)));
    }

    /// A snapshot names the kinds that were hidden from it by their plural alone.
    #[test]
    fn no_two_kinds_share_a_plural() {
        let plurals: std::collections::BTreeSet<_> = all().map(|kind| kind.plural).collect();
        assert_eq!(plurals.len(), all().count());
    }
}
