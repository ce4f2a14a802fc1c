//! KubeSphere's console save, with a double of its installer.

use serde_json::{Value, json};

use crate::examples::furnished;
use crate::harness::objects::{With, workload};
use crate::harness::{ControlPlane, Server, eventually};

const CONFIG: &str = "/apis/installer.kubesphere.io/v1alpha1/namespaces/kubesphere-system/clusterconfigurations/ks-installer";
const PROMETHEUS: &str =
    "/apis/monitoring.coreos.com/v1/namespaces/kubesphere-monitoring-system/prometheuses/k8s";
const PATCH: &str = "kubectl -n kubesphere-system patch clusterconfiguration ks-installer";
pub const AS_INSTALLER: &str =
    "--as=system:serviceaccount:kubesphere-system:ks-installer --as-group=system:masters";

/// One run of the installer: if monitoring's gate is open, it applies Prometheus again and closes the gate.
/// Returns Prometheus's replicas afterwards.
fn run_installer(plane: &ControlPlane) -> Value {
    let config = plane.api.get(CONFIG);
    if config["status"]["monitoring"]["status"] != "enabled" {
        let replicas = config["spec"]["monitoring"]["prometheus"]["replicas"].as_u64().unwrap_or(2);
        let prometheus = "-n kubesphere-monitoring-system patch prometheus k8s --type merge";
        plane
            .accepts(&format!(
                r#"kubectl {AS_INSTALLER} {prometheus} -p '{{"spec":{{"replicas":{replicas}}}}}'"#
            ))
            .not_saying("Warning");
        plane.accepts(&format!(
            r#"{PATCH} {AS_INSTALLER} --type merge -p '{{"status":{{"monitoring":{{"status":"enabled"}}}}}}'"#
        ));
    }
    plane.api.get(PROMETHEUS)["spec"]["replicas"].take()
}

/// Writes what the console would send for a change: the whole object, without its status.
fn console_save(plane: &ControlPlane, change: Value) -> &'static str {
    plane.write(
        "save.json",
        plane.api.get(CONFIG).with(change).with(json!({"status": null})).to_string(),
    );
    "kubectl replace -f save.json"
}

fn serve(plane: &ControlPlane, flags: &str) -> Server {
    let server = plane.serve(flags);
    eventually("the targets are watched", || {
        server
            .logged("watch is current")
            .iter()
            .filter(|l| l["resource"].to_string().contains("kubesphere"))
            .count()
            >= 6
    });
    server
}

#[test]
fn a_console_save_resets_prometheus_unless_plimsoll_denies_it_or_restores_the_state() {
    let plane = furnished();
    plane.accepts(console_save(&plane, json!({"spec": {"logging": {"enabled": true}}})));
    assert_eq!(run_installer(&plane), 2);
    plane.api.json("PATCH", PROMETHEUS, &json!({"spec": {"replicas": 0}}));

    let server = serve(&plane, "");
    let awkward = "it's \"quoted\"  $(touch pwned) `id` \\ ! 中文\n\t\u{1b}[2J";
    let change = json!({"spec": {"devops": {"enabled": true, "note": awkward}, "logging": null, "a b": {"list": [1, "'"]}}});
    let expected = plane.api.get(CONFIG).with(change.clone());
    let denied = plane.rejects(console_save(
        &plane,
        change.with(json!({"spec": {"logging": {"enabled": false}}})),
    ));
    plane.accepts(
        denied.stderr.lines().find(|line| line.trim().starts_with("kubectl patch")).unwrap(),
    );
    let patched = plane.api.get(CONFIG);
    assert_eq!(
        (&patched["spec"], &patched["status"]),
        (
            &expected.clone().with(json!({"spec": {"logging": {"enabled": false}}}))["spec"],
            &expected["status"]
        )
    );
    assert!(!plane.path("pwned").exists() && !denied.stderr.contains('\u{1b}'));
    assert_eq!(run_installer(&plane), 0);
    drop(server);

    plane.accepts("sed 's/restore: false/restore: true/' $REPO/policies/installer-kubesphere.yaml > restoring.yaml");
    let _server = serve(&plane, "--policies=restoring.yaml");
    plane.accepts(console_save(&plane, json!({"spec": {"events": {"enabled": true}}})));
    assert_eq!(
        (run_installer(&plane), plane.api.get(CONFIG)["spec"]["events"]["enabled"].take()),
        (json!(0), json!(true))
    );

    // A component whose settings changed still runs, so what it would reset must be pinned.
    plane
        .rejects(console_save(&plane, json!({"spec": {"monitoring": {"storageClass": "fast"}}})))
        .saying("spec.monitoring.prometheus.replicas: 0");
    plane.accepts(console_save(
        &plane,
        json!({"spec": {"monitoring": {"prometheus": {"replicas": 1}, "alertmanager": {"replicas": 0}}}}),
    ));
    assert_eq!(run_installer(&plane), 1);
}

#[test]
fn resets_are_denied_until_they_are_pinned_or_overridden_once() {
    let plane = furnished();
    let resources = json!({"requests": {"cpu": "20m", "memory": "100Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}});
    let container =
        json!({"containers": [{"name": "main", "image": "ks", "resources": resources}]});
    plane.api.create(
        &workload("Deployment", "ks-apiserver", 0)
            .with_pod(container)
            .with(json!({"metadata": {"namespace": "kubesphere-system"}})),
    );
    plane.accepts("kubectl -n kubesphere-system create configmap kubesphere-config --from-literal=kubesphere.yaml=a --save-config");
    let server = serve(&plane, "");
    let toggle = |on: bool| {
        format!(r#"{PATCH} --type merge -p '{{"spec":{{"devops":{{"enabled":{on}}}}}}}'"#)
    };
    plane.accepts(&toggle(true)).not_saying("Warning");

    // One key of one gate is how a component is run again, but Prometheus was tuned by hand.
    let rerun = |component: &str| {
        format!(r#"{PATCH} --type json -p '[{{"op":"remove","path":"/status/{component}"}}]'"#)
    };
    plane
        .rejects(&rerun("monitoring"))
        .saying("spec.monitoring.prometheus.replicas: 0")
        .saying("spec.monitoring.alertmanager.replicas: 0");
    plane.accepts(&rerun("core"));

    let pin = "spec.common.core.apiserver.resources.limits.memory: \"2Gi\"";
    plane.accepts("kubectl -n kubesphere-system set resources deployment ks-apiserver --limits=memory=2Gi").saying(pin);
    plane
        .accepts(
            r#"kubectl -n kubesphere-system patch configmap kubesphere-config -p '{"data":{"kubesphere.yaml":"b"}}'"#,
        )
        .saying("Nothing pins it");
    eventually("the hand edits are seen", || {
        plane
            .run(&format!("{} --dry-run=server", toggle(false)))
            .stderr
            .contains("kubesphere-config")
    });
    plane.rejects(&toggle(false)).saying(pin).not_saying("limits.cpu");
    let pinned = r#"{"spec":{"devops":{"enabled":false},"common":{"core":{"apiserver":{"resources":{"limits":{"memory":"2048Mi"}}}}}}}"#;
    plane
        .accepts(&format!("{PATCH} --type merge -p '{pinned}'"))
        .saying("Warning")
        .saying("kubesphere-config");

    let denied = plane.rejects(console_save(&plane, json!({})));
    let token = denied.stderr.split("allow-reset: \"").nth(1).unwrap().split('"').next().unwrap();
    let overriding =
        |token: &str| json!({"metadata": {"annotations": {"plimsoll.dev/allow-reset": token}}});
    plane.rejects(console_save(&plane, overriding("000000000000")));
    plane.accepts(console_save(&plane, overriding(token)));
    assert_eq!(server.metric("findings_total installer-overridden"), 1);
    plane.accepts(&format!(
        r#"{PATCH} {AS_INSTALLER} --type merge -p '{{"status":{{"monitoring":{{"status":"enabled"}}}}}}'"#
    ));
    plane.rejects(console_save(&plane, overriding(token)));
}

#[test]
fn an_unreadable_target_is_named_and_the_config_is_still_checked() {
    let plane = furnished();
    plane.accepts("kubectl create serviceaccount plimsoll; kubectl create clusterrole index --verb=list,watch --resource=nodes,pods");
    plane.accepts("kubectl create clusterrolebinding index --clusterrole=index --serviceaccount=default:plimsoll");
    plane.write_kubeconfig(
        "limited",
        Some(("default", "plimsoll")),
        crate::harness::control_plane::API_PORT,
    );
    let _server = plane.serve("--kubeconfig=limited --no-events");
    let save = console_save(&plane, json!({"spec": {"devops": {"enabled": true}}}));
    let skipped = "Prometheus kubesphere-monitoring-system/k8s was not checked for resets: access is forbidden";
    eventually("the watch is refused", || {
        plane.run(&format!("{save} --dry-run=server")).stderr.contains(skipped)
    });
    plane.rejects(save).saying("loses the installer's state").saying(skipped);
}
