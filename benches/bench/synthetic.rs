//! A cluster of any size in Kubernetes' own proportions: 30 pods and 2 Services to a node.
//!
//! Each workload has 15 pods and a revision, and each namespace 20 workloads. Three in five are Deployments, one is a
//! StatefulSet with anti-affinity, and one an indexed Job. The pods of those two all differ in their labels. Two
//! StatefulSets in three have a bound claim for each pod, and a volume that is local to its node. One
//! Deployment in three is spread over the zones, and all but the Jobs have a budget.

use std::io::Write;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::objects::{HOSTNAME, REQUIRED, With, ZONE, budget, spread_on, term, workload};
use crate::harness::scrapers::MONITORING;

pub const PODS_PER_NODE: usize = 30;
const HASH: &str = "6d4cf56db6";

/// Each kind's API version, name and plural.
pub const KINDS: [(&str, &str, &str); 16] = [
    ("v1", "Node", "nodes"),
    ("v1", "Pod", "pods"),
    ("v1", "Service", "services"),
    ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
    ("v1", "PersistentVolume", "persistentvolumes"),
    ("apps/v1", "Deployment", "deployments"),
    ("apps/v1", "ReplicaSet", "replicasets"),
    ("apps/v1", "StatefulSet", "statefulsets"),
    ("apps/v1", "ControllerRevision", "controllerrevisions"),
    ("batch/v1", "Job", "jobs"),
    ("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"),
    ("storage.k8s.io/v1", "StorageClass", "storageclasses"),
    ("v1", "ConfigMap", "configmaps"),
    (MONITORING, "Prometheus", "prometheuses"),
    (MONITORING, "ServiceMonitor", "servicemonitors"),
    (MONITORING, "PodMonitor", "podmonitors"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Mix {
    Usual,
    /// Only StatefulSets, all with claims.
    Stateful,
    /// Only Deployments.
    Stateless,
    /// Only Deployments, each with anti-affinity to its own pods in every namespace.
    Repelling,
}

#[derive(Clone, Copy)]
pub struct Synthetic {
    pub nodes: usize,
    pub workloads: usize,
    pub replicas: usize,
    pub per_namespace: usize,
    pub mix: Mix,
    /// Whether the pods have their Service's scrape annotations.
    pub has_copies: bool,
}

impl Synthetic {
    pub fn of(nodes: usize) -> Self {
        Self {
            nodes,
            workloads: nodes * 2,
            replicas: 15,
            per_namespace: 20,
            mix: Mix::Usual,
            has_copies: true,
        }
    }

    /// What `object` takes for each object of a kind.
    pub fn numbers(self, plural: &str) -> Vec<usize> {
        let pods = 0..self.workloads * self.replicas;
        let of_kind =
            |kind| (0..self.workloads).filter(|number| self.kind(*number) == kind).collect();
        match plural {
            "nodes" => (0..self.nodes).collect(),
            "pods" => pods.collect(),
            "services" => (0..self.workloads).collect(),
            "persistentvolumeclaims" | "persistentvolumes" => {
                pods.filter(|pod| self.has_claims(pod / self.replicas)).collect()
            }
            "deployments" | "replicasets" => of_kind("Deployment"),
            "statefulsets" | "controllerrevisions" => of_kind("StatefulSet"),
            "jobs" => of_kind("Job"),
            "poddisruptionbudgets" => {
                (0..self.workloads).filter(|number| self.kind(*number) != "Job").collect()
            }
            _ => Vec::new(),
        }
    }

    pub fn object(self, plural: &str, number: usize) -> Value {
        let (api_version, kind, _) =
            KINDS.into_iter().find(|(.., known)| *known == plural).unwrap();
        let object = match plural {
            "nodes" => Self::node(number),
            "pods" => self.pod(number, number),
            "services" => self.service(number),
            "persistentvolumeclaims" => self.claim(number),
            "persistentvolumes" => self.volume(number),
            "replicasets" | "controllerrevisions" => self.revision(number),
            "poddisruptionbudgets" => budget("", &app(number), json!({"maxUnavailable": 1}))
                .with(json!({"metadata": self.metadata(number, &app(number))})),
            _ => self.workload(number),
        };
        object.with(json!({"apiVersion": api_version, "kind": kind}))
    }

    pub fn objects(self) -> impl Iterator<Item = Value> {
        KINDS.into_iter().flat_map(move |(.., plural)| {
            self.numbers(plural).into_iter().map(move |number| self.object(plural, number))
        })
    }

    /// As a stream of JSON objects.
    pub fn write(self, path: &Path) {
        let mut file = std::io::BufWriter::new(std::fs::File::create(path).unwrap());
        self.objects().for_each(|object| writeln!(file, "{object}").unwrap());
    }

    fn kind(self, number: usize) -> &'static str {
        match (self.mix, number % 5) {
            (Mix::Stateful, _) | (Mix::Usual, 0) => "StatefulSet",
            (Mix::Usual, 1) => "Job",
            _ => "Deployment",
        }
    }

    fn has_claims(self, number: usize) -> bool {
        self.mix == Mix::Stateful || (self.kind(number) == "StatefulSet" && number % 15 != 10)
    }

    fn metadata(self, number: usize, name: &str) -> Value {
        let app = app(number);
        let labels = json!({
            "app": app,
            "app.kubernetes.io/name": app,
            "app.kubernetes.io/instance": format!("{app}-production"),
            "app.kubernetes.io/version": format!("2.{}.7", number % 40),
            "app.kubernetes.io/managed-by": "Helm",
            "helm.sh/chart": "service-4.2.0",
        });
        let namespace = format!("team-{}", number / self.per_namespace);
        json!({"name": name, "namespace": namespace, "resourceVersion": "1", "labels": labels})
    }

    fn template(self, number: usize) -> Value {
        let env: Vec<_> = (0..12)
            .map(|n| json!({"name": format!("SETTING_NUMBER_{n}"), "value": "a-value-of-some-usual-length"}))
            .collect();
        let container = |name: &str, memory: &str| {
            json!({
                "name": name,
                "image": "team/service:2.14.7",
                "env": env,
                "ports": [{"name": name, "containerPort": 8080, "protocol": "TCP"}],
                "resources": {"requests": {"cpu": format!("{}m", 50 + number % 50), "memory": memory}, "limits": {"memory": "2Gi"}},
                "readinessProbe": {"httpGet": {"path": "/ready", "port": 8080}, "periodSeconds": 10},
                "volumeMounts": [{"name": "config", "mountPath": "/etc/service", "readOnly": true}],
            })
        };
        let tolerations = ["not-ready", "unreachable"]
            .map(|key| json!({"key": format!("node.kubernetes.io/{key}"), "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300}));
        let apart = match (self.mix, self.kind(number)) {
            (Mix::Repelling, _) => {
                Some(term(&app(number), HOSTNAME).with(json!({"namespaceSelector": {}})))
            }
            (_, "StatefulSet") => Some(term(&app(number), HOSTNAME)),
            _ => None,
        };
        let affinity = apart.map(|term| json!({"podAntiAffinity": {REQUIRED: [term]}}));
        let spreads = self.mix == Mix::Usual && number % 5 == 2;
        let spread = spreads
            .then(|| [spread_on(&app(number), ZONE).with(json!({"nodeTaintsPolicy": "Honor"}))]);
        let volumes = json!([{"name": "config", "configMap": {"name": "config"}}]);
        let spec = json!({"containers": [container("main", "896Mi"), container("proxy", "128Mi")], "volumes": volumes, "tolerations": tolerations});

        let copied = scrape_annotations();
        let record = json!({"plimsoll.dev/scrape-source": app(number), "plimsoll.dev/scrape-copied": copied.to_string()});
        let copy = if self.has_copies { copied.with(record) } else { json!({}) };
        let checksum = json!({"checksum/config": format!("{number:064x}")});
        let metadata = json!({"labels": self.metadata(number, "")["labels"], "annotations": copy.with(checksum)});
        json!({"metadata": metadata, "spec": spec.with(json!({"affinity": affinity, "topologySpreadConstraints": spread}))})
    }

    pub fn workload(self, number: usize) -> Value {
        let claims = self
            .has_claims(number)
            .then(|| json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]));
        let spec = json!({"template": self.template(number), "volumeClaimTemplates": claims});
        workload(self.kind(number), &app(number), self.replicas.try_into().unwrap())
            .with(json!({"metadata": self.metadata(number, &app(number)), "spec": spec}))
    }

    fn revision(self, number: usize) -> Value {
        let owners = owners(self.kind(number), &app(number));
        let metadata = self.metadata(number, &format!("{}-{HASH}", app(number)));
        let spec = json!({"replicas": self.replicas, "template": self.template(number)});
        let content = if self.kind(number) == "Deployment" {
            json!({"spec": spec})
        } else {
            json!({"data": {"spec": spec}})
        };
        content.with(json!({"metadata": metadata.with(json!({"ownerReferences": owners}))}))
    }

    /// Every Service has scrape annotations, and none asks for a change to its pods.
    fn service(self, number: usize) -> Value {
        let metadata =
            self.metadata(number, &app(number)).with(json!({"annotations": scrape_annotations()}));
        let selector = json!({"app": app(number), "app.kubernetes.io/managed-by": "Helm"});
        json!({"metadata": metadata, "spec": {"selector": selector, "ports": [{"name": "http", "port": 80, "targetPort": 8080}]}})
    }

    fn claim(self, pod: usize) -> Value {
        let number = pod / self.replicas;
        let name = format!("data-{}-{}", app(number), pod % self.replicas);
        let spec = claim_spec().with(json!({"volumeName": volume_name(pod)}));
        json!({"metadata": self.metadata(number, &name), "spec": spec, "status": {"phase": "Bound"}})
    }

    fn volume(self, pod: usize) -> Value {
        let claim = self.claim(pod)["metadata"].take();
        let on_its_node =
            json!({"key": HOSTNAME, "operator": "In", "values": [node_name(pod % self.nodes)]});
        let spec = json!({
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "10Gi"},
            "storageClassName": "local-nvme",
            "claimRef": {"kind": "PersistentVolumeClaim", "namespace": claim["namespace"], "name": claim["name"]},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_its_node]}]}},
        });
        json!({"metadata": {"name": volume_name(pod), "resourceVersion": "1"}, "spec": spec, "status": {"phase": "Bound"}})
    }

    /// One of 512 sizes. Its pods hold 30Gi.
    pub fn allocatable_mebibytes(index: usize) -> usize {
        (60 + index % 8) * 1024 + index / 8 % 64
    }

    pub fn node(index: usize) -> Value {
        let name = node_name(index);
        let mut labels = json!({HOSTNAME: name, ZONE: format!("zone-{}", index % 3), "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
        for number in 0..12 {
            labels[format!("example.com/node-property-{number}")] = "a-usual-value".into();
        }
        let allocatable = json!({"cpu": "16", "memory": format!("{}Mi", Self::allocatable_mebibytes(index)), "pods": "110", "ephemeral-storage": "100G"});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "resourceVersion": "1", "labels": labels}, "status": {"allocatable": allocatable}})
    }

    pub fn pod(self, index: usize, node: usize) -> Value {
        let (number, replica) = (index / self.replicas, index % self.replicas);
        let (app, kind) = (app(number), self.kind(number));
        let (owners, name, labels) = match kind {
            "StatefulSet" => {
                let name = format!("{app}-{replica}");
                let labels = json!({"controller-revision-hash": format!("{app}-{HASH}"), "statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": replica.to_string()});
                (owners(kind, &app), name, labels)
            }
            "Job" => {
                let uid = format!("{number:036}");
                let labels = json!({"job-name": app, "batch.kubernetes.io/job-name": app, "controller-uid": uid, "batch.kubernetes.io/controller-uid": uid, "batch.kubernetes.io/job-completion-index": replica.to_string()});
                (owners(kind, &app), format!("{app}-{replica}-x7k2p"), labels)
            }
            _ => {
                let set = format!("{app}-{HASH}");
                (
                    owners("ReplicaSet", &set),
                    format!("{set}-x{replica:04}"),
                    json!({"pod-template-hash": HASH}),
                )
            }
        };
        let template = self.template(number);
        let mut volumes = template["spec"]["volumes"].clone();
        if self.has_claims(number) {
            let claim = json!({"name": "data", "persistentVolumeClaim": {"claimName": format!("data-{name}")}});
            volumes.as_array_mut().unwrap().push(claim);
        }
        let conditions = ["Initialized", "Ready", "ContainersReady", "PodScheduled"]
            .map(|kind| json!({"type": kind, "status": "True"}));
        template.with(json!({
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": self.metadata(number, &name).with(json!({"labels": labels, "ownerReferences": owners})),
            "spec": {"nodeName": node_name(node % self.nodes), "volumes": volumes},
            "status": {"phase": "Running", "conditions": conditions},
        }))
    }

    /// Only every eighth node has room for one, so every node must be looked at.
    pub fn too_many(self) -> Value {
        workload("Deployment", "big", u32::try_from(self.nodes / 7 + 1).unwrap())
            .requesting("memory", "37Gi")
            .requesting("cpu", "1")
    }

    /// A StatefulSet as `ha` leaves it, in a namespace with 300 pods.
    pub fn highly_available() -> Value {
        let spread = term("db", ZONE)
            .with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"}));
        let placement = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("db", HOSTNAME)]}}, "topologySpreadConstraints": [spread]});
        let set = workload("StatefulSet", "db", 5)
            .limited_to("memory", "2Gi")
            .spread("ha")
            .with_pod(placement);
        set.with(json!({"metadata": {"namespace": "team-0"}}))
    }
}

fn app(number: usize) -> String {
    format!("service-{number}")
}

pub fn node_name(index: usize) -> String {
    format!("ip-10-0-{}-{}.compute.internal", index / 250, index % 250)
}

fn volume_name(pod: usize) -> String {
    format!("pvc-{pod:036}")
}

fn owners(kind: &str, name: &str) -> Value {
    let api_version = if kind == "Job" { "batch/v1" } else { "apps/v1" };
    json!([{"apiVersion": api_version, "kind": kind, "name": name, "uid": "d8067ffd-1bea-46c2-a40f-98b26d87d39f", "controller": true}])
}

fn scrape_annotations() -> Value {
    json!({"prometheus.io/port": "8080", "prometheus.io/scrape": "true"})
}

fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "local-nvme", "resources": {"requests": {"storage": "10Gi"}}})
}
