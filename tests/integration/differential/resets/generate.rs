//! Random manifests, hand edits of them, and the manifests that are deployed next.
//!
//! Here a list with keys is a mapping by those keys, so that a JSON pointer names any value.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use crate::harness::objects::{With, object, workload};

pub const KINDS: [&str; 4] = ["Deployment", "ConfigMap", "Service", "Prometheus"];
const LISTS: [(&str, &str); 3] = [("containers", "name"), ("env", "name"), ("ports", "port")];

/// A value that a manifest may have, and that a person may edit.
#[derive(Debug)]
pub struct Knob {
    pub kind: usize,
    pub pointer: String,
    values: Vec<Value>,
}

impl Knob {
    /// As a finding names it.
    pub fn field(&self) -> String {
        let (mut field, mut holder) = (String::new(), "");
        for key in self.pointer.split('/').skip(1) {
            let step = match holder {
                "" => key.into(),
                "ports" => format!("[{key}/TCP]"),
                "containers" | "env" => format!("[{key}]"),
                _ => format!(".{key}"),
            };
            field += &step;
            holder = key;
        }
        field
    }

    pub fn is_replicas(&self) -> bool {
        self.kind == 0 && self.pointer == "/spec/replicas"
    }

    fn is_required(&self) -> bool {
        self.pointer.ends_with("main/image")
    }

    fn any_value(&self, rng: &mut Rng, absent_percent: u8) -> Option<Value> {
        let is_absent = !self.is_required() && rng.u8(..100) < absent_percent;
        (!is_absent).then(|| self.values[rng.usize(..self.values.len())].clone())
    }

    /// What is left empty goes too.
    pub fn set(&self, object: &mut Value, value: Option<Value>) {
        fn set(holder: &mut Value, keys: &[&str], value: Option<Value>) {
            let [key, rest @ ..] = keys else { return *holder = value.unwrap_or_default() };
            let is_item_gone = value.is_none() && matches!(rest, ["value" | "image"]);
            set(&mut holder[*key], rest, value);
            if is_item_gone || holder[*key].is_null() || holder[*key] == json!({}) {
                holder.as_object_mut().unwrap().shift_remove(*key);
            }
        }
        set(object, &self.pointer.split('/').skip(1).collect::<Vec<_>>(), value);
    }
}

pub fn knobs() -> Vec<Knob> {
    let (pod, texts) = ("/spec/template/spec", json!(["red", "green", "blue"]));
    let main = format!("{pod}/containers/main");
    let toleration = |key| json!([{"key": key, "operator": "Exists"}]);
    let all = [
        (0, "/spec/replicas".into(), json!([0, 1, 2, 3, 4])),
        (0, "/spec/revisionHistoryLimit".into(), json!([3, 5, 10])),
        (0, "/spec/minReadySeconds".into(), json!([0, 5, 9])),
        (0, "/metadata/labels/tier".into(), texts.clone()),
        (0, "/metadata/annotations/note".into(), texts.clone()),
        (0, "/spec/template/metadata/annotations/note".into(), texts.clone()),
        (0, format!("{pod}/nodeSelector/disk"), texts.clone()),
        (0, format!("{pod}/nodeSelector/rack"), texts.clone()),
        (
            0,
            format!("{pod}/tolerations"),
            json!([toleration("a"), toleration("b"), toleration("c")]),
        ),
        (0, format!("{pod}/terminationGracePeriodSeconds"), json!([10, 30, 60])),
        (0, format!("{pod}/containers/side/image"), json!(["side:1", "side:2", "side:3"])),
        (0, format!("{main}/image"), json!(["main:1", "main:2", "main:3"])),
        (0, format!("{main}/imagePullPolicy"), json!(["Always", "IfNotPresent", "Never"])),
        (0, format!("{main}/args"), json!([["-a"], ["-a", "-b"], ["-c"]])),
        (0, format!("{main}/env/A/value"), texts.clone()),
        (0, format!("{main}/env/B/value"), texts.clone()),
        (0, format!("{main}/resources/requests/cpu"), json!(["10m", "0.02", "30m"])),
        (0, format!("{main}/resources/requests/memory"), json!(["16Mi", "32Mi", "48Mi"])),
        (0, format!("{main}/resources/limits/memory"), json!(["1024Mi", "2Gi", "3Gi"])),
        (1, "/data/mode".into(), texts.clone()),
        (1, "/data/timeout".into(), json!(["10", "20", ""])),
        (1, "/data/settings".into(), json!(["a: 1\n", "a: 2\n", "a: 1\nb: 1\n"])),
        (1, "/metadata/labels/tier".into(), texts.clone()),
        (2, "/spec/ports/80/targetPort".into(), json!([80, 8080, "http"])),
        (2, "/spec/ports/81/targetPort".into(), json!([81, 8081, 9091])),
        (2, "/spec/externalIPs".into(), json!([["192.0.2.1"], ["192.0.2.2"]])),
        (2, "/spec/selector/track".into(), texts.clone()),
        (2, "/metadata/annotations/note".into(), texts.clone()),
        (3, "/spec/replicas".into(), json!([1, 2, 3])),
        (3, "/spec/retention".into(), json!(["1d", "7d", "30d"])),
        (3, "/spec/resources/requests/memory".into(), json!(["16Mi", "32Mi", "48Mi"])),
        (3, "/spec/externalLabels/site".into(), texts),
    ];
    all.map(|(kind, pointer, values)| Knob {
        kind,
        pointer,
        values: values.as_array().unwrap().clone(),
    })
    .into()
}

pub struct Case<'a> {
    pub first: [Value; 4],
    /// Each knob with its value, if any, and a number that picks the command.
    pub edits: Vec<(&'a Knob, Option<Value>, u8)>,
    pub next: [Value; 4],
}

impl<'a> Case<'a> {
    pub fn new(seed: u64, knobs: &'a [Knob]) -> Self {
        let rng = &mut Rng::with_seed(seed);
        let mut first = [
            keyed(workload("Deployment", "app", 1)),
            object("v1", "ConfigMap", "app").with(json!({"data": {"version": "1"}})),
            object("v1", "Service", "app").with(
                json!({"spec": {"selector": {"app": "app"}, "ports": {"80": {"name": "p80"}}}}),
            ),
            object("monitoring.coreos.com/v1", "Prometheus", "app")
                .with(json!({"spec": {"version": "1"}})),
        ]
        .map(|object| object.with(json!({"metadata": {"namespace": null}})));
        for knob in knobs {
            knob.set(&mut first[knob.kind], knob.any_value(rng, 35));
        }
        let mut next = first.clone();
        let mut edits = Vec::new();
        for knob in knobs {
            let is_edited = rng.u8(..100) < if knob.is_replicas() { 50 } else { 15 };
            let edit = is_edited.then(|| knob.any_value(rng, 20));
            // The next manifest catches up with some edits, and changes or drops some values.
            match (rng.u8(..100), &edit) {
                (0..20, Some(value)) => knob.set(&mut next[knob.kind], value.clone()),
                (20..35, _) => knob.set(&mut next[knob.kind], knob.any_value(rng, 50)),
                _ => {}
            }
            edits.extend(edit.map(|value| (knob, value, rng.u8(..))));
        }
        next[1]["data"]["version"] = "2".into();
        Self { first, edits, next }
    }
}

pub fn keyed(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let each = fields.into_iter().map(|(name, field)| match (key_of(&name), field) {
        (Some(key), Value::Array(items)) => {
            let each =
                items.into_iter().map(|item| (item[key].to_string().replace('"', ""), keyed(item)));
            (name, each.collect::<Map<_, _>>().into())
        }
        (_, field) => (name, keyed(field)),
    });
    each.collect::<Map<_, _>>().into()
}

pub fn listed(value: Value) -> Value {
    let Value::Object(fields) = value else { return value };
    let each = fields.into_iter().map(|(name, field)| match (key_of(&name), field) {
        (Some(key), Value::Object(items)) => {
            let each = items.into_iter().map(|(own, item)| match key {
                "port" => listed(item)
                    .with(json!({"port": own.parse::<u16>().unwrap(), "name": format!("p{own}")})),
                _ => listed(item).with(json!({"name": own})),
            });
            (name, each.collect())
        }
        (_, field) => (name, listed(field)),
    });
    each.collect::<Map<_, _>>().into()
}

fn key_of(list: &str) -> Option<&'static str> {
    LISTS.iter().find(|(name, _)| *name == list).map(|(_, key)| *key)
}
