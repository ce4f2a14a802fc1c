//! A cluster and its policies in a few lines, for the rules' own tests.

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Context, Request};
use crate::cluster::{Cluster, Kind};
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::{read_value, to_raw, to_value};
use crate::policy::{API_VERSION, Policies, Policy, Settings};
use crate::review::{self, Outcome};

pub struct Scene {
    cluster: Cluster,
    policies: Policies,
}

fn reference(object: &Value) -> ObjectRef {
    read_value::<Header>(object.clone()).unwrap().into()
}

impl Scene {
    /// Under the built-in policies.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        static BUILT_IN: std::sync::LazyLock<Policies> =
            std::sync::LazyLock::new(|| Policies::new(Policy::built_in(), Settings::default()));
        Self { cluster: Cluster::default(), policies: BUILT_IN.clone() }.with(objects)
    }

    pub fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        for object in objects {
            let name = reference(&object);
            self.cluster.put(
                Kind::of(&name)
                    .unwrap()
                    .project(&name.namespace, &name.name, &to_raw(&object))
                    .unwrap(),
            );
        }
        self
    }

    /// Under this one policy alone.
    pub fn under(self, kind: &str, spec: &Value) -> Self {
        self.under_all(&[(kind, spec.clone())])
    }

    pub fn under_all(self, policies: &[(&str, Value)]) -> Self {
        let read = |(kind, spec): &(&str, Value)| {
            Policy::read(
                &json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "p"}, "spec": spec}),
            )
        };
        Self {
            policies: Policies::new(
                policies.iter().map(|policy| read(policy).unwrap()).collect(),
                Settings::default(),
            ),
            ..self
        }
    }

    pub fn context(&self) -> Context<'_> {
        Context { policies: &self.policies, cluster: &self.cluster }
    }

    fn review(&self, old: Option<&Value>, new: &Value) -> (Outcome, Value) {
        let (subject, object, old) = (&reference(new), &to_raw(new), old.map(to_raw));
        let request = Request {
            subject,
            object,
            old: old.as_deref(),
            is_scale: false,
            user: "",
            groups: &[],
            field_manager: "",
        };
        let (outcome, mutated) = review::review(request, self.context());
        (outcome, to_value(&mutated).unwrap())
    }

    pub fn create(&self, object: &Value) -> Outcome {
        self.review(None, object).0
    }

    pub fn update(&self, old: &Value, new: &Value) -> Outcome {
        self.review(Some(old), new).0
    }

    /// The object with its patch applied, which must succeed.
    pub fn mutated(&self, old: Option<&Value>, new: &Value) -> Value {
        let mut object = new.clone();
        json_patch::patch(&mut object, &self.review(old, new).0.patch).unwrap();
        object
    }

    /// The severity and code of each finding on a create.
    pub fn codes(&self, object: &Value) -> Vec<String> {
        self.create(object)
            .findings
            .iter()
            .map(|finding| format!("{} {}", finding.severity.name(), finding.code.name()))
            .collect()
    }
}

pub trait With {
    fn with(self, patch: Value) -> Value;
    fn with_pod(self, patch: Value) -> Value;
    fn requesting(self, resource: &str, quantity: &str) -> Value;
    /// With anti-affinity to itself on the hostname.
    fn apart(self) -> Value;
    /// A pod that the workload's selector matches.
    fn own(self) -> Value;
}

fn pod_spec(workload: &mut Value) -> &mut Value {
    let spec = if workload["kind"] == "CronJob" {
        &mut workload["spec"]["jobTemplate"]["spec"]
    } else {
        &mut workload["spec"]
    };
    &mut spec["template"]["spec"]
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

    fn requesting(mut self, resource: &str, quantity: &str) -> Value {
        pod_spec(&mut self)["containers"][0]["resources"]["requests"][resource] = quantity.into();
        self
    }

    fn apart(self) -> Value {
        let terms = [term("app", "kubernetes.io/hostname")];
        self.with_pod(
            json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}}),
        )
    }

    fn own(self) -> Value {
        self.with(json!({"metadata": {"labels": {"app": "app"}}}))
    }
}

/// 4 cores and 8Gi, with the label `zone` at z1, z2 and z0 in turn.
pub fn node(number: usize) -> Value {
    let name = format!("node-{number}");
    let metadata = json!({"name": name, "labels": {"kubernetes.io/hostname": name, "zone": format!("z{}", number % 3)}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"}}})
}

pub fn pod(name: &str, node: usize, memory: &str) -> Value {
    let spec = json!({"nodeName": format!("node-{node}"), "containers": [{"resources": {"requests": {"memory": memory}}}]});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

/// It is called `app`, and its pods have `app=app`.
pub fn workload(kind: &str, replicas: i64) -> Value {
    let template = json!({"metadata": {"labels": {"app": "app"}}, "spec": {"containers": [{"name": "main", "image": "app:1"}]}});
    let (api_version, spec) = match kind {
        "Job" => ("batch/v1", json!({"parallelism": replicas, "template": template})),
        "CronJob" => ("batch/v1", json!({"jobTemplate": {"spec": {"template": template}}})),
        _ => (
            "apps/v1",
            json!({"replicas": replicas, "selector": {"matchLabels": {"app": "app"}}, "template": template}),
        ),
    };
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "app", "namespace": "default", "labels": {}}, "spec": spec})
}

pub fn service(name: &str, annotations: &Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "annotations": annotations});
    json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"selector": {"app": "app"}}})
}

pub fn term(app: &str, key: &str) -> Value {
    json!({"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key})
}

pub fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1876),
        failure_persistence: None,
        ..Config::default()
    }
}
