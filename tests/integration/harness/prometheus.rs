//! A real Prometheus that discovers a control plane's pods.
//!
//! The API server refuses loopback addresses in Endpoints, so these pods have others. Every job goes
//! through a proxy on loopback at which nothing listens, and so nothing is ever sent to them.

use serde_json::{Value, json};

use super::http::Http;
use super::objects::With;
use super::process::Process;
use super::{ControlPlane, eventually, tools};

pub struct Prometheus<'a> {
    plane: &'a ControlPlane,
    process: Process,
    api: Http,
    /// The file by which it signs in.
    kubeconfig: &'a str,
}

impl<'a> Prometheus<'a> {
    pub fn start(plane: &'a ControlPlane, kubeconfig: &'a str, jobs: &[Value]) -> Self {
        write_config(plane, kubeconfig, jobs);
        Self::on_its_config(plane, kubeconfig)
    }

    /// It scrapes one address on loopback, and evaluates these groups of rules.
    pub fn alerting(plane: &'a ControlPlane, target: &str, rules: &Value) -> Self {
        let job = json!({"job_name": "own", "honor_labels": true, "static_configs": [{"targets": [target]}]});
        let often = json!({"scrape_interval": "1s", "evaluation_interval": "1s"});
        let config =
            json!({"global": often, "rule_files": ["rules.json"], "scrape_configs": [job]});
        plane.write("rules.json", rules.to_string());
        plane.write("prometheus.json", config.to_string());
        Self::on_its_config(plane, "")
    }

    /// The labels of each series that the expression gives.
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = form_urlencoded::byte_serialize(expression.as_bytes()).collect();
        let found = self.api.get(&format!("/api/v1/query?query={encoded}"));
        found["data"]["result"]
            .as_array()
            .unwrap()
            .iter()
            .map(|series| series["metric"].clone())
            .collect()
    }

    fn on_its_config(plane: &'a ControlPlane, kubeconfig: &'a str) -> Self {
        let address = format!("{}:9090", plane.subnet.host(3));
        let mut command = plane.command(tools::path("prometheus"));
        command.args(["--config.file=prometheus.json", "--web.listen-address", &address]);
        let mut process = Process::spawn(&mut command, &plane.path("prometheus.log"));
        let api = Http::new(&format!("http://{address}"), &plane.authority, None);
        eventually("Prometheus is ready", || {
            process.assert_running();
            api.send("GET", "/-/ready", "").0 == 200
        });
        Self { plane, process, api, kubeconfig }
    }

    pub fn reload(&self, jobs: &[Value]) {
        let count = || self.process.log().matches("Completed loading").count();
        let before = count();
        write_config(self.plane, self.kubeconfig, jobs);
        self.process.signal("HUP");
        eventually("Prometheus has loaded its jobs", || count() > before);
    }

    /// Its `activeTargets` and its `droppedTargets`.
    pub fn targets(&self) -> [Vec<Value>; 2] {
        let all = self.api.get("/api/v1/targets");
        ["activeTargets", "droppedTargets"]
            .map(|list| all["data"][list].as_array().unwrap().clone())
    }
}

fn write_config(plane: &ControlPlane, kubeconfig: &str, jobs: &[Value]) {
    let nowhere = json!({"proxy_url": format!("http://{}:9", plane.subnet.host(3))});
    let mut jobs: Vec<_> = jobs.iter().map(|job| job.clone().with(nowhere.clone())).collect();
    for job in &mut jobs {
        for discovery in job["kubernetes_sd_configs"].as_array_mut().unwrap() {
            discovery["kubeconfig_file"] = kubeconfig.into();
        }
    }
    let config = json!({"global": {"scrape_interval": "1h"}, "scrape_configs": jobs});
    plane.write("prometheus.json", config.to_string());
}
