//! Small objects for tests to build on, and questions to ask of pods.
//!
//! The unit tests, the integration tests and the benchmark all include this one file.

#![allow(dead_code, reason = "each of the three uses a part")]

use serde_json::{Value, json};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const DRIVER: &str = "disk.example.com";
pub const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

pub trait With {
    /// Merges JSON over the object.
    fn with(self, patch: Value) -> Value;
    /// Merges JSON over its pod template's spec.
    fn with_pod(self, patch: Value) -> Value;
    fn spread(self, value: &str) -> Value;
    /// Sets a request of the first container.
    fn requesting(self, resource: &str, quantity: &str) -> Value;
    /// Sets a limit of the first container, which is also its request unless it has one.
    fn limited_to(self, resource: &str, quantity: &str) -> Value;
    /// Adds anti-affinity to the workload's own pods, on the hostname.
    fn apart(self) -> Value;
    /// Gives its pods these claims as their volumes.
    fn mounting(self, claims: &[&str]) -> Value;
    /// Sets the label `app`, by which a [`workload`] selects its pods.
    fn of_app(self, app: &str) -> Value;
    /// Makes another object its controller.
    fn owned_by(self, owner: &Value) -> Value;
}

impl With for Value {
    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }

    fn with_pod(mut self, patch: Value) -> Value {
        json_patch::merge(pod_spec(&mut self), &patch);
        self
    }

    fn spread(self, value: &str) -> Value {
        self.with(json!({"metadata": {"labels": {"plimsoll.dev/spread": value}}}))
    }

    fn requesting(mut self, resource: &str, quantity: &str) -> Value {
        pod_spec(&mut self)["containers"][0]["resources"]["requests"][resource] = quantity.into();
        self
    }

    fn limited_to(mut self, resource: &str, quantity: &str) -> Value {
        pod_spec(&mut self)["containers"][0]["resources"]["limits"][resource] = quantity.into();
        self
    }

    fn apart(self) -> Value {
        let own = term(self["metadata"]["name"].as_str().unwrap(), HOSTNAME);
        self.with_pod(json!({"affinity": {"podAntiAffinity": {REQUIRED: [own]}}}))
    }

    fn mounting(self, claims: &[&str]) -> Value {
        self.with_pod(mounts(claims))
    }

    fn of_app(self, app: &str) -> Value {
        self.with(json!({"metadata": {"labels": {"app": app}}}))
    }

    fn owned_by(self, owner: &Value) -> Value {
        let Value::Object(metadata) = &owner["metadata"] else { panic!("{owner}") };
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata.get("uid"), "controller": true});
        self.with(json!({"metadata": {"ownerReferences": [reference]}}))
    }
}

fn pod_spec(object: &mut Value) -> &mut Value {
    match object["kind"].as_str() {
        Some("Pod") => &mut object["spec"],
        Some("CronJob") => &mut object["spec"]["jobTemplate"]["spec"]["template"]["spec"],
        _ => &mut object["spec"]["template"]["spec"],
    }
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}})
}

pub fn global(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

/// 4 cores and 8Gi, in the zones a, b and c in turn.
pub fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let labels =
        json!({HOSTNAME: name, ZONE: (["c", "a", "b"][number % 3]), "kubernetes.io/os": "linux"});
    let status = json!({"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}});
    global("v1", "Node", &name).with(json!({"metadata": {"labels": labels}, "status": status}))
}

/// A pod that runs on [`node`] number `node`.
pub fn pod(name: &str, node: usize, memory: &str) -> Value {
    let spec = json!({"nodeName": format!("node-{node}"), "containers": [{"name": "main"}]});
    object("v1", "Pod", name).with(json!({"spec": spec})).requesting("memory", memory)
}

/// Its pods have the label `app` with its name.
pub fn workload(kind: &str, name: &str, replicas: u32) -> Value {
    let pod = json!({"containers": [{"name": "main", "image": "app:1"}]});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod});
    let selector = json!({"matchLabels": {"app": name}});
    let job = || {
        json!({"template": template})
            .with(json!({"template": {"spec": {"restartPolicy": "Never"}}}))
    };
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", job().with(json!({"parallelism": replicas}))),
        "CronJob" => ("batch/v1", json!({"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job()}})),
        "DaemonSet" => ("apps/v1", json!({"selector": selector, "template": template})),
        "ReplicationController" => ("v1", json!({"replicas": replicas, "template": template})),
        "StatefulSet" => (
            "apps/v1",
            json!({"replicas": replicas, "serviceName": name, "selector": selector, "template": template}),
        ),
        _ => ("apps/v1", json!({"replicas": replicas, "selector": selector, "template": template})),
    };
    object(api_version, kind, name).with(json!({"spec": spec}))
}

/// What a Deployment's controller makes of it: a ReplicaSet, and then a pod on each of these nodes.
pub fn revision(deployment: &Value, hash: &str, nodes: &[usize]) -> Vec<Value> {
    let name = format!("{}-{hash}", deployment["metadata"]["name"].as_str().unwrap());
    let hashed = json!({"metadata": {"labels": {"pod-template-hash": hash}}});
    let template = deployment["spec"]["template"].clone().with(hashed);
    let spec = deployment["spec"].clone().with(json!({"template": template}));
    let labels = &template["metadata"]["labels"];
    let set = object("apps/v1", "ReplicaSet", &name)
        .with(json!({"metadata": {"labels": labels}, "spec": spec}))
        .owned_by(deployment);
    let pods = pods_of(&set, nodes);
    [vec![set], pods].concat()
}

/// A pod of the workload's template on each of these nodes, numbered from 0.
pub fn pods_of(workload: &Value, nodes: &[usize]) -> Vec<Value> {
    let name = workload["metadata"]["name"].as_str().unwrap();
    let each = nodes.iter().enumerate().map(|(ordinal, node)| {
        object("v1", "Pod", &format!("{name}-{ordinal}"))
            .with(workload["spec"]["template"].clone())
            .with_pod(json!({"nodeName": format!("node-{node}")}))
            .owned_by(workload)
    });
    each.collect()
}

/// A Service that selects the pods labelled `app`.
pub fn annotated_service(name: &str, app: &str, annotations: &Value) -> Value {
    let spec = json!({"selector": {"app": app}});
    object("v1", "Service", name)
        .with(json!({"metadata": {"annotations": annotations}, "spec": spec}))
}

/// A Service that asks for the pods labelled `app` to be scraped at `path`.
pub fn service(name: &str, app: &str, path: &str) -> Value {
    let annotations = json!({"prometheus.io/scrape": "true", "prometheus.io/path": path});
    annotated_service(name, app, &annotations)
        .with(json!({"spec": {"ports": [{"port": 80, "targetPort": 9102}]}}))
}

/// A budget for the pods labelled `app`. `threshold` is merged into its spec.
pub fn budget(name: &str, app: &str, threshold: Value) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": app}}}).with(threshold);
    object("policy/v1", "PodDisruptionBudget", name).with(json!({"spec": spec}))
}

/// An HPA for the Deployment of the same name.
pub fn hpa(name: &str, min: u32, max: u32) -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
    let spec = json!({"scaleTargetRef": target, "minReplicas": min, "maxReplicas": max});
    object("autoscaling/v2", "HorizontalPodAutoscaler", name).with(json!({"spec": spec}))
}

/// A required spread of the pods labelled `app`.
pub fn spread_on(app: &str, key: &str) -> Value {
    term(app, key).with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}))
}

pub fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

/// A volume of 1Gi in the class `local`, on the nodes with this label.
pub fn local_volume(name: &str, key: &str, value: &str) -> Value {
    let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]}]}});
    let spec = json!({"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "storageClassName": "local", "local": {"path": "/data"}});
    global("v1", "PersistentVolume", name)
        .with(json!({"spec": spec}))
        .with(json!({"spec": {"nodeAffinity": affinity}}))
}

pub fn local_class() -> Value {
    let class = json!({"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"});
    global("storage.k8s.io/v1", "StorageClass", "local").with(class)
}

pub fn claim_spec() -> Value {
    json!({"accessModes": ["ReadWriteOnce"], "storageClassName": "local", "resources": {"requests": {"storage": "1Gi"}}})
}

/// A patch for a pod.
pub fn mounts(claims: &[&str]) -> Value {
    let each = claims
        .iter()
        .map(|name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}}));
    json!({"volumes": each.collect::<Value>()})
}

/// A volume of [`DRIVER`] that every node reaches, and a claim of the same name that is bound to it.
pub fn disk(name: &str, access_mode: &str) -> [Value; 2] {
    let shared = json!({"accessModes": [access_mode], "storageClassName": ""});
    let volume = json!({
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": DRIVER, "volumeHandle": name},
        "claimRef": {"namespace": "default", "name": name},
    });
    let claim = claim_spec().with(json!({"volumeName": name}));
    [
        global("v1", "PersistentVolume", name).with(json!({"spec": volume.with(shared.clone())})),
        object("v1", "PersistentVolumeClaim", name).with(json!({"spec": claim.with(shared)})),
    ]
}

pub fn csi_driver(spec: Value) -> Value {
    global("storage.k8s.io/v1", "CSIDriver", DRIVER).with(Value::from_iter([("spec", spec)]))
}

/// It lets [`DRIVER`] attach this many volumes to a node.
pub fn attach_limit(node: &str, count: usize) -> Value {
    let driver = json!({"name": DRIVER, "nodeID": node, "allocatable": {"count": count}});
    global("storage.k8s.io/v1", "CSINode", node).with(json!({"spec": {"drivers": [driver]}}))
}

/// On AWS. `requirements` are written as in [`requirements`].
pub fn node_pool(name: &str, requirements: &str) -> Value {
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    let spec = json!({"nodeClassRef": class, "requirements": self::requirements(requirements)});
    global("karpenter.sh/v1", "NodePool", name).with(json!({"spec": {"template": {"spec": spec}}}))
}

/// From `zone In a b; tier Exists`.
pub fn requirements(text: &str) -> Value {
    let each = text.split(';').filter(|one| !one.is_empty()).map(|one| {
        let words: Vec<_> = one.split_whitespace().collect();
        let key = if words[0] == "zone" { ZONE } else { words[0] };
        json!({"key": key, "operator": words[1], "values": words[2..]})
    });
    each.collect()
}

/// A patch for a pod. Its terms are [`requirements`], with `|` between them.
pub fn node_affinity(terms: &str) -> Value {
    let terms: Value =
        terms.split('|').map(|term| json!({"matchExpressions": requirements(term)})).collect();
    json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}})
}

pub fn definition(api_version: &str, kind: &str, scope: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap();
    let plural = format!("{}{}", kind.to_lowercase(), if kind.ends_with('s') { "es" } else { "s" });
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": version, "served": true, "storage": true, "schema": schema}]);
    let spec = json!({"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": versions});
    global("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"))
        .with(json!({"spec": spec}))
}

pub fn list(items: impl IntoIterator<Item = Value>) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": items.into_iter().collect::<Vec<_>>()})
}

pub fn is_running(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
}

pub fn is_refused(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    pod["spec"]["nodeName"].is_null()
        && conditions
            .any(|condition| condition["type"] == "PodScheduled" && condition["status"] == "False")
}

pub fn uids(pods: &[Value]) -> Vec<Value> {
    pods.iter().map(|pod| pod["metadata"]["uid"].clone()).collect()
}

/// How many of the pods each node has, largest first.
pub fn per_node(pods: &[Value]) -> Vec<usize> {
    let mut nodes: Vec<_> =
        pods.iter().filter_map(|pod| pod["spec"]["nodeName"].as_str()).collect();
    nodes.sort_unstable();
    let mut counts: Vec<_> = nodes.chunk_by(|a, b| a == b).map(<[_]>::len).collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    counts
}
