//! Does what a provider does: adds, cordons and removes Node objects, and asks for evictions.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::differential::drains::stage::{BUDGETS, LONG_PAUSE, PODS, SCHEDULER_PAUSE, Stage};
use crate::harness::eventually;
use crate::harness::http::collection_of;
use crate::harness::objects::{HOSTNAME, With, is_refused, is_running};

const NODES: &str = "/api/v1/nodes";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    Replace,
    Surge(usize),
    InPlace,
}

impl Way {
    pub fn flag(self) -> String {
        match self {
            Self::Replace => String::new(),
            Self::Surge(nodes) => format!(" --surge {nodes}"),
            Self::InPlace => " --in-place".into(),
        }
    }
}

pub struct Upgrader<'a> {
    pub stage: &'a Stage<'a>,
    pub way: Way,
    /// Of the nodes afterwards, if it differs.
    pub memory: Option<&'a str>,
    /// A drain is given up on when it has evicted nothing for this long.
    pub patience: Duration,
}

impl Upgrader<'_> {
    /// Returns the node whose drain does not finish.
    pub fn upgrade<'n>(&self, nodes: &'n [String]) -> Option<&'n str> {
        let surge = if let Way::Surge(nodes) = self.way { nodes } else { 0 };
        nodes.iter().take(surge).for_each(|node| self.add_successor(node));
        for (position, node) in nodes.iter().enumerate() {
            self.set_cordon(node, true);
            if !self.drain(node) {
                return Some(node);
            }
            if self.way == Way::InPlace {
                self.stage.plane.api.json(
                    "PATCH",
                    &format!("{NODES}/{node}/status"),
                    &self.resized(),
                );
                self.set_cordon(node, false);
                self.settle();
            } else {
                self.remove(node);
                nodes.get(position + surge).into_iter().for_each(|next| self.add_successor(next));
            }
        }
        None
    }

    fn resized(&self) -> Value {
        self.memory
            .map_or(json!({}), |memory| json!({"status": {"allocatable": {"memory": memory}}}))
    }

    /// A real node is not Ready until its DaemonSets' pods are there. This one is cordoned instead.
    fn add_successor(&self, old: &str) {
        let (api, name) = (&self.stage.plane.api, format!("{old}-new"));
        let mut own: Vec<_> = self
            .stage
            .case
            .objects
            .iter()
            .filter(|object| object["metadata"]["name"] == old)
            .collect();
        own.sort_by_key(|object| object["kind"] != "Node");
        for object in own {
            let mut new = object.clone().with(json!({"metadata": {"name": name}}));
            if new["kind"] == "Node" {
                let closed = json!({"metadata": {"labels": {HOSTNAME: name}}, "spec": {"unschedulable": true}});
                new = new.with(closed).with(self.resized());
            }
            api.json("POST", &collection_of(&new), &new);
        }
        if self.stage.case.features.contains("daemon") {
            // A newer rule of admission may refuse it.
            let pause = if self.stage.case.newer.is_empty() { LONG_PAUSE } else { SCHEDULER_PAUSE };
            self.stage.wait_for_quiet(pause, || !self.pods_on(&name).is_empty());
        }
        self.set_cordon(&name, false);
        self.settle();
    }

    fn set_cordon(&self, node: &str, is_cordoned: bool) {
        let (api, path) = (&self.stage.plane.api, format!("{NODES}/{node}"));
        api.json("PATCH", &path, &json!({"spec": {"unschedulable": is_cordoned}}));
        eventually("the taint follows the cordon", || {
            api.get(&path)["spec"]["taints"].is_array() == is_cordoned
        });
    }

    fn remove(&self, node: &str) {
        let api = &self.stage.plane.api;
        api.json("DELETE", &format!("{NODES}/{node}"), &Value::Null);
        let pods = format!("{PODS}?gracePeriodSeconds=0&fieldSelector=spec.nodeName%3D{node}");
        api.json("DELETE", &pods, &Value::Null);
    }

    fn pods_on(&self, node: &str) -> Vec<Value> {
        self.stage.plane.api.list(&format!("{PODS}?fieldSelector=spec.nodeName%3D{node}"))
    }

    /// Evicts at once all that the budgets allow, and then lets their replacements start.
    fn drain(&self, node: &str) -> bool {
        let mut last_eviction = Instant::now();
        while last_eviction.elapsed() < self.patience {
            let mut pods = self.pods_on(node);
            pods.retain(|pod| pod["metadata"]["ownerReferences"][0]["kind"] != "DaemonSet");
            if pods.is_empty() {
                return true;
            }
            let paused = self.stage.plane.kubelet.paused();
            let evicted = pods.iter().filter(|pod| self.evict(pod)).count();
            drop(paused);
            if evicted > 0 {
                self.settle();
                last_eviction = Instant::now();
            } else {
                self.forget_disruptions();
                std::thread::sleep(Duration::from_millis(300));
            }
        }
        false
    }

    /// A budget counts a StatefulSet's new pod as disrupted for two minutes if its controller has
    /// missed the old one's deletion. That only takes time.
    fn forget_disruptions(&self) {
        let api = &self.stage.plane.api;
        for budget in
            api.list(BUDGETS).iter().filter(|own| own["status"]["disruptedPods"].is_object())
        {
            let path = format!("{BUDGETS}/{}/status", budget["metadata"]["name"].as_str().unwrap());
            api.json("PATCH", &path, &json!({"status": {"disruptedPods": null}}));
        }
    }

    fn evict(&self, pod: &Value) -> bool {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let eviction =
            json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        self.stage
            .plane
            .api
            .send("POST", &format!("{PODS}/{name}/eviction"), eviction.to_string())
            .0
            == 201
    }

    /// A pod that was refused may be about to be tried again. One that admission refuses never comes.
    fn settle(&self) {
        let is_still = || self.stage.is_settled() && self.stage.pods().iter().all(is_running);
        self.stage.wait_for_quiet(SCHEDULER_PAUSE, is_still);
        if self.stage.pods().iter().any(is_refused) {
            self.stage.wait_for_quiet(SCHEDULER_PAUSE / 3, is_still);
        }
        self.stage.wait_for_quiet(Duration::from_millis(150), || false);
    }
}
