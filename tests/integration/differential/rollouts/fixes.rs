//! Follows a printed fix as a reader would, from its words alone.

use serde_json::{Value, json};

use super::trial::Trial;
use crate::harness::objects::{HOSTNAME, With};

/// Each fix in a report of `check`, with the name of the workload that it is for.
pub fn printed(report: &Value) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for result in report["results"].as_array().unwrap() {
        for finding in result["findings"].as_array().unwrap() {
            let lines = finding["message"].as_str().unwrap().lines();
            let lists =
                lines.filter_map(|line| line.split_once("would pass: ")?.1.strip_suffix('.'));
            let each = lists.flat_map(|list| list.split("; "));
            all.extend(each.map(|fix| (result["name"].as_str().unwrap().into(), fix.into())));
        }
    }
    all
}

impl Trial<'_> {
    pub fn follow(&mut self, workload: &str, fix: &str) {
        for part in fix.split(", together with ") {
            let (part, others) = part.split_once(" in each of ").unwrap_or((part, ""));
            for position in 0..self.manifests.len() {
                let name = self.manifests[position]["metadata"]["name"].as_str().unwrap();
                if if others.is_empty() {
                    name == workload
                } else {
                    others.contains(&format!("/{name}"))
                } {
                    self.manifests[position] = self.fixed(self.manifests[position].clone(), part);
                }
            }
        }
    }

    fn fixed(&self, mut manifest: Value, fix: &str) -> Value {
        let number = |text: &str| if text == "one" { 1 } else { text.parse::<u32>().unwrap() };
        match *fix.split(' ').collect::<Vec<_>>() {
            [replicas, "replica" | "replicas", ..] => {
                manifest.with(json!({"spec": {"replicas": number(replicas)}}))
            }
            ["a", "memory", "request", "of", most, "or", "less"] => {
                manifest.requesting("memory", most)
            }
            ["no", "nodeSelector"] => {
                // It has to be said, since a paused Deployment has the selector already.
                manifest["spec"]["template"]["spec"]["nodeSelector"] = Value::Null;
                manifest
            }
            ["strategy.rollingUpdate.maxUnavailable:", pods] => {
                let rolling = json!({"maxUnavailable": number(pods)});
                manifest.with(json!({"spec": {"strategy": {"rollingUpdate": rolling}}}))
            }
            ["updateStrategy.rollingUpdate.maxSurge:", "0", "with", "maxUnavailable:", "1"] => {
                let rolling = json!({"maxSurge": 0, "maxUnavailable": 1});
                manifest.with(json!({"spec": {"updateStrategy": {"rollingUpdate": rolling}}}))
            }
            [key, "of", amount, "in", "the", "quota"] => {
                self.set_quota(key, amount);
                manifest
            }
            [nodes, "more", "node" | "nodes", "like", like] => {
                let like =
                    self.case.cluster.iter().find(|node| node["metadata"]["name"] == like).unwrap();
                for name in
                    (0..number(nodes)).map(|number| format!("{}-new{number}", self.case.name))
                {
                    let metadata = json!({"name": name, "labels": {HOSTNAME: name}});
                    self.plane.api.create(&like.clone().with(json!({"metadata": metadata})));
                }
                manifest
            }
            _ => panic!("{}: nobody could follow {fix:?}", self.case.name),
        }
    }
}
