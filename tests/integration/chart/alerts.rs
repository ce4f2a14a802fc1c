//! The background audit's gauge, under the chart's alerts and panel in a real Prometheus.

use serde_json::{Value, json};

use super::rendering::{of_kind, render};
use crate::harness::objects::{With, budget, global, list, workload};
use crate::harness::prometheus::Prometheus;
use crate::harness::{ControlPlane, Server, eventually};

#[test]
fn with_no_reports_a_stuck_workload_and_a_blocked_drain_alert_until_mended_or_accepted() {
    let plane = ControlPlane::with_nodes(3);
    plane.install_crds();
    plane.accepts("kubectl apply -f $REPO/policies/fit.yaml");
    plane.given(&list([
        workload("Deployment", "stuck", 1).limited_to("memory", "1Ti"),
        workload("Deployment", "alone", 1),
        budget("alone", "alone", json!({"minAvailable": 1})),
    ]));
    let server = Server::start(&plane, "--mode=audit --audit-interval=1");
    let chart = render("--set prometheusRule.enabled=true,grafanaDashboard.enabled=true");
    let rules = &of_kind(&chart, "PrometheusRule")["spec"];
    let prometheus = Prometheus::alerting(&plane, &format!("{}:8080", server.ip), rules);
    let alerts = || {
        let found = prometheus.query(r#"ALERTS{namespace="default"}"#);
        let mut names: Vec<_> = found
            .iter()
            .map(|own| format!("{} {}", own["alertname"], own["code"]).replace('"', ""))
            .collect();
        names.sort();
        names
    };
    let both =
        ["PlimsollDrainBlocked budget-blocks-eviction", "PlimsollWorkloadStuck fit-unschedulable"];
    eventually("both alerts are active", || alerts() == both);

    let dashboard = of_kind(&chart, "ConfigMap")["data"]["plimsoll.json"].as_str().unwrap();
    let dashboard: Value = dashboard.parse().unwrap();
    let panel = dashboard["panels"].as_array().unwrap().last().unwrap();
    assert_eq!(prometheus.query(panel["targets"][0]["expr"].as_str().unwrap()).len(), 2);

    plane.accepts("kubectl delete deployment stuck");
    let spec = json!({"codes": ["budget-blocks-eviction"], "reason": "drained by hand"});
    plane
        .given(&global("plimsoll.dev/v1alpha1", "AcceptPolicy", "own").with(json!({"spec": spec})));
    eventually("both alerts end", || alerts().is_empty());
    assert_eq!(server.metric("plimsoll_audit_findings accepted"), 1);
    assert_eq!(server.metric("plimsoll_audit_failures"), 0);
}
