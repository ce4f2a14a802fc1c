//! Scrape in small scenes. The pods are those of `exporter("web", 1)`.

mod copies;
mod offers;
mod warnings;

use serde_json::Value;

use crate::scene::objects::revision;
use crate::scene::scrapers::{annotation_job, asking, metrics_service, server};

/// A Prometheus with the usual job for each of these roles.
fn reading(roles: &[&str]) -> Vec<Value> {
    server("main", &roles.iter().map(|role| annotation_job(role)).collect::<Vec<_>>()).into()
}

fn asking_service() -> Value {
    asking(metrics_service("web", "web"), "9102")
}

/// The Deployment with a pod that runs.
fn running(deployment: &Value) -> Vec<Value> {
    [vec![deployment.clone()], revision(deployment, "1", &[1])].concat()
}
