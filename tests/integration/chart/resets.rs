//! A hand edit from start to end, under real Helm. No Flux runs: the chart has its labels.

use serde_json::{Value, json};

use super::replicas::NAMESPACE;
use super::{helm, install};
use crate::harness::objects::{With, object, workload};
use crate::harness::server::metric;
use crate::harness::{ControlPlane, eventually};

const UPGRADE: &str = "helm upgrade --install shop shop";
const AUDIT: &str = "plimsoll audit -n default";
const CHECK: &str = "plimsoll check shop --release shop";

/// `web` has 2 replicas, and `free` leaves them out.
fn write_chart(plane: &ControlPlane) {
    let flux = json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "default"});
    let free = workload("Deployment", "free", 1).with(json!({"spec": {"replicas": null}}));
    let settings =
        object("v1", "ConfigMap", "settings").with(json!({"data": {"token": "first-secret"}}));
    plane.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    for (file, object) in [workload("Deployment", "web", 2), free, settings].into_iter().enumerate()
    {
        let object = object.with(json!({"metadata": {"labels": flux}}));
        plane.write(
            &format!("shop/templates/{file}.yaml"),
            serde_saphyr::to_string(&object).unwrap(),
        );
    }
}

fn record(plane: &ControlPlane) -> String {
    plane
        .api
        .send("GET", &format!("/api/v1/namespaces/{NAMESPACE}/configmaps/plimsoll-hand-edits"), "")
        .1
}

fn release_edit(values: &Value) -> String {
    format!(
        "kubectl patch helmrelease shop --dry-run=server --type merge -p '{}'",
        json!({"spec": {"values": values}})
    )
}

#[test]
fn a_hand_scale_is_told_at_each_moment_and_then_no_more() {
    let plane = ControlPlane::with_nodes(3);
    plane.define("helm.toolkit.fluxcd.io/v2", "HelmRelease", "Namespaced");
    plane.define("openreports.io/v1alpha1", "Report", "Namespaced");
    let mut replicas = install(&plane, "--set mode=enforce,reports.intervalSeconds=1");
    plane.given(
        &object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop")
            .with(json!({"spec": {"values": {"replicaCount": 2}}})),
    );
    write_chart(&plane);
    let reset = "Deployment default/web spec.replicas from 5 to 2";
    let reports = || plane.accepts("kubectl get reports.openreports.io -A -o json").stdout;

    for flags in ["--server-side=true --force-conflicts", "--server-side=false"] {
        plane.accepts(&format!("{UPGRADE} {flags}"));
        plane.settled("web", 2, 0);
        plane.accepts("kubectl scale deployment free --replicas=3").not_saying("reset");
        plane.accepts("kubectl rollout restart deployment web").not_saying("reset");
        plane
            .accepts("kubectl scale deployment web --replicas=4 --dry-run=server")
            .saying("from 4 to 2");
        plane.accepts("kubectl scale deployment web --replicas=5").saying(&format!(
            "Flux HelmRelease default/shop will reset {reset} at its next upgrade. Make the change in its values instead."
        ));
        eventually("the audit knows who it was", || {
            plane.accepts(AUDIT).stdout.contains("set by admin (kubectl scale) on")
        });
        plane.accepts(AUDIT).saying(reset).not_saying("default/free spec").not_saying("from 4");
        eventually("it is in a report", || reports().contains(reset));

        // Neither of the replicas that are asked next has seen the edit.
        replicas.kill(1);
        replicas.kill(0);
        replicas.roll();
        let unrelated = release_edit(&json!({"theme": "dark"}));
        eventually("the HelmRelease's edit is told", || {
            plane.accepts(&unrelated).stderr.contains(reset)
        });
        plane.accepts(&unrelated).not_saying("default/free spec");
        plane.accepts(&release_edit(&json!({"replicaCount": 5}))).not_saying("reset");

        plane
            .accepts(CHECK)
            .saying(reset)
            .saying("admin (kubectl scale)")
            .not_saying("default/free spec");
        plane.accepts(&format!("{UPGRADE} {flags}")).saying(reset).not_saying("default/free spec");

        eventually("the record is empty", || !record(&plane).contains("replicas"));
        eventually("the report is clear", || !reports().contains("installer-"));
        eventually("every replica knows", || !plane.accepts(&unrelated).stderr.contains("reset"));
        for command in [AUDIT, CHECK, &format!("{UPGRADE} {flags}")] {
            plane.accepts(command).not_saying("reset");
        }
        assert_eq!(
            plane.api.get("/apis/apps/v1/namespaces/default/deployments/free")["spec"]["replicas"],
            3
        );
        plane.accepts("helm uninstall shop");
        plane.settled("web", 0, 0);
    }
    for replica in &replicas.running {
        assert!(!replica.process.log().contains("forbidden"), "{}", replica.process.log());
    }
}

#[test]
fn audit_mode_records_no_secret_and_add_ons_are_told_but_controllers_are_not_sent() {
    let plane = ControlPlane::with_nodes(2);
    let mut replicas = install(&plane, "");
    write_chart(&plane);
    plane.accepts(UPGRADE);
    let set = |token: &str| {
        format!(r#"kubectl patch configmap settings -p '{{"data":{{"token":"{token}"}}}}'"#)
    };
    plane.accepts(&set("second-secret")).not_saying("Warning");
    eventually("it is recorded", || record(&plane).contains("token"));
    let told = plane
        .accepts(&format!("{AUDIT}; plimsoll snapshot"))
        .saying("ConfigMap default/settings data.token at its next upgrade");
    let logs = replicas.running.iter().map(|replica| replica.process.log());
    assert!(logs.chain([record(&plane), told.stdout]).all(|text| !text.contains("-secret")));
    plane.accepts(&set("first-secret"));
    eventually("the edit that was undone is gone", || {
        !plane.accepts(AUDIT).stdout.contains("token")
    });

    helm(&plane, "--set mode=warn");
    replicas.roll();
    let in_kube_system = json!({"metadata": {"namespace": "kube-system"}});
    let corefile =
        object("v1", "ConfigMap", "coredns").with(json!({"data": {"Corefile": "forward"}}));
    for add_on in [workload("Deployment", "coredns", 2), corefile] {
        plane.write("add-on.json", add_on.with(in_kube_system.clone()).to_string());
        plane.accepts("kubectl apply --server-side --field-manager=eks -f add-on.json");
    }
    let edit = |patch: &str| format!("kubectl -n kube-system patch configmap coredns -p '{patch}'");
    let reviews = || {
        replicas
            .running
            .iter()
            .map(|replica| metric(&replica.ops, "reviews_total resets"))
            .sum::<u64>()
    };
    plane.accepts("kubectl create clusterrolebinding robot --clusterrole=admin --serviceaccount=kube-system:robot");
    let as_robot = "--as=system:serviceaccount:kube-system:robot";
    plane
        .accepts(&format!("{} {as_robot}", edit(r#"{"metadata":{"annotations":{"leader":"a"}}}"#)));
    assert_eq!(reviews(), 0);
    plane
        .accepts(&format!("{} {as_robot}", edit(r#"{"data":{"Corefile":"rewrite"}}"#)))
        .saying("The EKS add-on manager may reset");
    assert_eq!(reviews(), 1);
    for command in
        ["set image deployment/coredns main=other", "scale deployment coredns --replicas=90"]
    {
        eventually(command, || {
            let run = plane.accepts(&format!("kubectl -n kube-system {command} --dry-run=server"));
            run.not_saying("placed").stderr.contains("configurationValues")
        });
    }
}
