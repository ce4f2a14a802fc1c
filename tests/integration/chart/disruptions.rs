//! The warnings about drains, through the chart's own webhooks.

use serde_json::json;

use super::replicas::{NAMESPACE, Replicas};
use super::{on_loopback, webhooks};
use crate::harness::objects::{With, budget, hpa, workload};
use crate::harness::server::metric;
use crate::harness::{ControlPlane, eventually, tools};

#[test]
fn budgets_hpas_and_cordons_are_warned_about_and_never_held_up() {
    let plane = ControlPlane::with_nodes(3);
    // An earlier release has no such value.
    plane.accepts(&format!(
        "cp -rL $REPO/deploy/chart earlier; sed -i '/^  cordons:/d' earlier/values.yaml
         helm install plimsoll earlier -n {NAMESPACE} --create-namespace {} --set mode=enforce,webhook.failurePolicy=Fail
         helm upgrade plimsoll $REPO/deploy/chart -n {NAMESPACE} --reuse-values",
        on_loopback(&plane)
    ));
    let replicas = Replicas::start(&plane);
    let warns = |command: &str, text: &str| {
        eventually(text, || plane.run(&format!("kubectl {command}")).stderr.contains(text));
    };
    plane.write(
        "web.json",
        workload("Deployment", "web", 3).requesting("memory", "1Gi").apart().to_string(),
    );
    warns("create -f web.json --dry-run=server", "no node to spare");
    eventually("it is created", || plane.run("kubectl apply -f web.json").code == 0);
    plane.settled("web", 3, 0);

    let is_old = tools::minor_version() < 28;
    let in_version = |object: serde_json::Value, old: &str| {
        if is_old { object.with(json!({"apiVersion": old})) } else { object }
    };
    let needing = |name, least| {
        in_version(budget(name, "web", json!({"minAvailable": least})), "policy/v1beta1")
    };
    plane.write("strict.json", needing("strict", 3).to_string());
    plane.write("hpa.json", in_version(hpa("web", 2, 5), "autoscaling/v1").to_string());
    warns("create -f strict.json --dry-run=server", "allows no eviction of Deployment web");
    warns(
        "create -f hpa.json --dry-run=server",
        "maxReplicas: 5, and Deployment default/web has room for 3",
    );
    warns(
        "create quota tight --hard=requests.memory=3Gi --dry-run=server",
        "Deployment web could not roll out",
    );
    plane.given(&needing("web", 2));
    warns("create -f strict.json --dry-run=server", "strict, web in default select the same pods");
    let scale = r#"{"apiVersion":"autoscaling/v1","kind":"Scale","metadata":{"name":"web","namespace":"default"},"spec":{"replicas":2}}"#;
    plane.write("scale.json", scale);
    warns(
        "replace --raw '/apis/apps/v1/namespaces/default/deployments/web/scale?dryRun=All' -f scale.json",
        "even with 2 pods Ready",
    );
    warns(
        "cordon node-1 --dry-run=server",
        "Draining node-1 would fail: Deployment default/web is stranded",
    );

    let reviews = || {
        replicas.running.iter().map(|one| metric(&one.ops, "reviews_total validate")).sum::<u64>()
    };
    let before = reviews();
    plane.accepts("kubectl label node node-1 a=b; kubectl cordon node-1; kubectl label node node-1 c=d; kubectl uncordon node-1");
    assert_eq!(reviews() - before, if is_old { 4 } else { 1 });

    drop(replicas);
    plane.accepts("kubectl cordon node-2; kubectl create -f strict.json -f hpa.json");
    let cordons = webhooks(&plane).into_iter().find(|one| one["name"] == "cordons.plimsoll.dev");
    assert_eq!(cordons.unwrap()["failurePolicy"], "Ignore");
}
