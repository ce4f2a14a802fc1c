//! The rows of the plugins' table tests.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::model::scheduling::{Batch, Feasibility, Ordinals, Replica};
use crate::objects::workload::PodSetRef;
use crate::scene::objects::{With, node, pod, workload};
use crate::scene::{Scene, parsed};

/// Ten replicas labelled `app=app`, on four nodes of 4 cores and 8Gi in the zones a, b, c and a.
pub struct Row {
    behaviour: &'static str,
    objects: Vec<Value>,
    workload: Value,
    expects_missing: bool,
}

/// Each replica requests 1Gi, so an empty node takes 8.
pub fn row(behaviour: &'static str) -> Row {
    let workload = workload("StatefulSet", "app", 10).requesting("memory", "1Gi");
    Row { behaviour, objects: (1..=4).map(node).collect(), workload, expects_missing: false }
}

/// A pod labelled `app` that requests nothing.
pub fn neighbour(app: &str, node: usize) -> Value {
    pod(&format!("{app}-{node}"), node, "0").of_app(app)
}

pub fn pending(pod: Value) -> Value {
    pod.with_pod(json!({"nodeName": null}))
}

pub fn terminating(pod: Value) -> Value {
    pod.with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}))
}

impl Row {
    /// Adds objects, or replaces those of the same name.
    pub fn given(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        self.objects.extend(objects);
        self
    }

    /// Merges JSON over the pod's spec.
    pub fn pod(self, patch: Value) -> Self {
        Self { workload: self.workload.with_pod(patch), ..self }
    }

    /// Merges JSON over the workload's spec.
    pub fn spec(self, patch: &Value) -> Self {
        Self { workload: self.workload.with(json!({"spec": patch})), ..self }
    }

    /// Its pods outrank every neighbour.
    pub fn preempting(self) -> Self {
        self.pod(json!({"priorityClassName": "system-cluster-critical"}))
    }

    pub fn once_nothing_is_missing(self) -> Self {
        Self { expects_missing: true, ..self }
    }

    /// `nodes` has a word for each node: why it is rejected, or else its room.
    #[track_caller]
    pub fn gives(self, nodes: &str, placeable: i64) {
        let scene = Scene::new(self.objects);
        let workload = parsed(&self.workload);
        let batch = batch(&scene, workload.pod_sets().next().unwrap());
        let mut feasibility = Feasibility::of(&batch);
        if self.expects_missing {
            feasibility = Feasibility::of(&batch.after_arrival_of(feasibility.missing()));
        }
        let found = (describe(&feasibility), feasibility.count(i64::MAX).placeable);
        assert_eq!(found, (nodes.into(), placeable), "{}", self.behaviour);
    }
}

pub fn batch<'a>(scene: &'a Scene, pod_set: PodSetRef<'a>) -> Batch<'a> {
    let view = scene.view();
    Batch {
        replica: Replica::of(pod_set, None, &view),
        view,
        pod_set,
        size: pod_set.replicas,
        ordinals: Ordinals { range: 0..pod_set.replicas, running: BTreeSet::new() },
        ignored_resources: Vec::new(),
        old_pods_linger: false,
        surge_nodes: None,
        pools: Rc::default(),
    }
}

fn describe(feasibility: &Feasibility) -> String {
    let nodes = feasibility.rejections().iter().zip(feasibility.room());
    let words =
        nodes.map(|(reason, room)| reason.map_or(room.to_string(), |why| why.kind.name.into()));
    words.collect::<Vec<_>>().join(" ")
}
