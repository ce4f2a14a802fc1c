//! Rollouts and volumes that get stuck: what Plimsoll says, and then what the control plane does.

use serde_json::{Value, json};

use crate::harness::control_plane::ADMISSION_PLUGINS;
use crate::harness::http::collection_of;
use crate::harness::objects::{
    DRIVER, With, attach_limit, claim_spec, csi_driver, disk, global, list, local_class, node,
    object, per_node, workload,
};
use crate::harness::{ControlPlane, eventually, wait_for};

const OVERRIDE: &str = "plimsoll.dev/allow-pending";

fn refusal_of(pods: &[Value]) -> String {
    pods.iter().map(|pod| pod["status"]["conditions"].to_string()).collect()
}

fn given_disks(plane: &ControlPlane, names: &[&str], access_mode: &str) {
    plane.given(&list(names.iter().flat_map(|name| disk(name, access_mode))));
    plane.accepts("kubectl wait pvc --all --for=jsonpath='{.status.phase}'=Bound");
}

/// The rollout is denied, and admitted by the annotation with a warning.
fn force_a_rollout(plane: &ControlPlane, workload: &str, cause: &str) {
    let roll = format!("kubectl set image {workload} main=app:2");
    plane.accepts(&format!("kubectl rollout status {workload}"));
    plane.rejects(&roll).saying("cannot roll out").saying(cause);
    plane
        .accepts(&format!("kubectl annotate {workload} {OVERRIDE}=testing; {roll}"))
        .saying("Warning")
        .saying(OVERRIDE);
}

#[test]
fn a_daemon_set_that_surges_on_a_host_port_hangs_until_the_printed_fix() {
    let plane = ControlPlane::with_nodes(2);
    let server = plane.serve("");
    let main =
        json!({"name": "main", "image": "app:1", "ports": [{"containerPort": 80, "hostPort": 80}]});
    let surge = json!({"spec": {"updateStrategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}}});
    plane.write(
        "agent.json",
        workload("DaemonSet", "agent", 1)
            .with_pod(json!({"containers": [main]}))
            .with(surge)
            .to_string(),
    );
    plane.accepts("kubectl apply -f agent.json").saying("would deadlock on its next rollout");

    force_a_rollout(&plane, "daemonset/agent", "maxSurge: 0 with maxUnavailable: 1");
    assert!(refusal_of(&plane.settled("agent", 2, 1)).contains("free ports"));
    assert_eq!(server.metric(r#"plimsoll_denials_total{namespace="default",mode="enforce"}"#), 1);
    plane.exits(1, "plimsoll audit").saying("cannot roll out");

    plane.accepts(r#"kubectl patch ds agent -p '{"spec":{"updateStrategy":{"rollingUpdate":{"maxSurge":0,"maxUnavailable":1}}}}'"#);
    plane.accepts("kubectl rollout status ds/agent; plimsoll audit");
}

#[test]
fn a_surge_pod_never_gets_the_old_pods_claim() {
    let plane = ControlPlane::with_nodes(2);
    given_disks(&plane, &["data"], "ReadWriteOncePod");
    let _server = plane.serve("");
    plane.given(&workload("Deployment", "web", 1).mounting(&["data"]));

    force_a_rollout(&plane, "deployment/web", "ReadWriteOncePod claim data");
    assert!(refusal_of(&plane.settled("web", 1, 1)).contains("ReadWriteOncePod"));
    plane.accepts(r#"kubectl patch deploy web -p '{"spec":{"strategy":{"rollingUpdate":{"maxUnavailable":1}}}}'"#);
    plane.accepts("kubectl rollout status deployment/web");
}

#[test]
fn a_disk_is_not_attached_to_the_node_of_a_surge_pod() {
    let plane = ControlPlane::attaching();
    let managed = json!({"metadata": {"annotations": {"volumes.kubernetes.io/controller-managed-attach-detach": "true"}}});
    for number in [1, 2] {
        plane.api.create(&node(number).with(managed.clone()));
        plane.api.create(&attach_limit(&format!("node-{number}"), 9));
    }
    plane.api.create(&csi_driver(json!({})));
    given_disks(&plane, &["data"], "ReadWriteOnce");
    let _server = plane.serve("");
    // The old pod goes once the new one is Ready, which without its disk it never would be.
    let slow = json!({"spec": {"minReadySeconds": 500}});
    plane.given(&workload("Deployment", "api", 1).requesting("cpu", "3").mounting(&["data"]));
    plane.accepts("kubectl rollout status deployment/api");
    plane.api.json("PATCH", "/apis/apps/v1/namespaces/default/deployments/api", &slow);

    let attachments = "/apis/storage.k8s.io/v1/volumeattachments";
    let first = wait_for("the disk is to be attached", || plane.api.list(attachments).pop());
    let path = format!("{attachments}/{}/status", first["metadata"]["name"].as_str().unwrap());
    plane.api.json("PATCH", &path, &json!({"status": {"attached": true}}));

    let roll = "kubectl set image deployment/api main=app:2";
    plane.rejects(roll).saying("cannot attach the ReadWriteOnce disk of the claim data");
    plane.accepts(&format!("kubectl annotate deployment api {OVERRIDE}=testing; {roll}"));
    assert_eq!(per_node(&plane.settled("api", 2, 0)), [1, 1]);
    eventually("the controller refuses", || {
        plane.run("kubectl get events").stdout.contains("Multi-Attach error")
    });
    assert_eq!(plane.api.list(attachments).len(), 1);
}

#[test]
fn attach_limits_and_storage_capacity_stop_the_scheduler() {
    let plane = ControlPlane::with_nodes(1);
    let class = local_class().with(json!({"provisioner": DRIVER}));
    plane.given(&list([
        attach_limit("node-1", 3),
        csi_driver(json!({"storageCapacity": true})),
        class,
    ]));
    given_disks(&plane, &["a", "b", "c", "d"], "ReadWriteOnce");
    let _server = plane.serve("");

    let templates = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim_spec()}]}});
    plane.write("db.json", workload("StatefulSet", "db", 1).with(templates).to_string());
    plane
        .accepts("kubectl create -f db.json")
        .saying("until the CSI driver of class local reports enough capacity");
    assert!(refusal_of(&plane.settled("db", 0, 1)).contains("enough free storage"));
    let published = json!({"storageClassName": "local", "nodeTopology": {}, "capacity": "1Gi"});
    plane.given(&object("storage.k8s.io/v1", "CSIStorageCapacity", "all").with(published));
    eventually("the scheduler picks the node", || {
        plane.run("kubectl get pvc data-db-0 -o yaml").stdout.contains("selected-node")
    });
    plane.accepts("kubectl delete -f db.json; plimsoll check db.json").saying("0 warnings");

    let api = workload("StatefulSet", "api", 1);
    plane.write("api.json", api.clone().mounting(&["a", "b", "c", "d"]).to_string());
    plane
        .rejects("kubectl create -f api.json")
        .saying("cannot attach enough volumes of disk.example.com");
    plane.accepts(&format!(
        "kubectl annotate --local -f api.json {OVERRIDE}=testing -o json | kubectl create -f -"
    ));
    assert!(refusal_of(&plane.settled("api", 0, 1)).contains("exceed max volume count"));
    plane.given(&workload("StatefulSet", "three", 1).mounting(&["a", "b", "c"]));
    plane.settled("three", 1, 0);
}

#[test]
fn a_restart_loses_its_room_to_a_pending_pod() {
    let plane = ControlPlane::with_nodes(1);
    plane.given(&workload("StatefulSet", "db", 1).requesting("cpu", "3"));
    plane.settled("db", 1, 0);
    plane.given(&workload("Deployment", "web", 1).requesting("cpu", "3"));
    plane.settled("web", 0, 1);
    let _server = plane.serve("");

    plane
        .accepts("kubectl rollout restart statefulset/db")
        .saying("may take its room first (Deployment web)");
    plane.settled("web", 1, 0);
    plane.settled("db", 0, 1);
}

#[test]
fn of_50_concurrent_creates_those_beyond_the_room_are_not_admitted_in_silence() {
    let plane = ControlPlane::with_nodes(10);
    let server = plane.serve("");
    std::thread::scope(|scope| {
        for number in 0..50 {
            let (app, api) = (
                workload("StatefulSet", &format!("app-{number}"), 1).requesting("cpu", "3"),
                &plane.api,
            );
            scope.spawn(move || api.send("POST", &collection_of(&app), app.to_string()));
        }
    });
    let told = server.metric(r#"code="fit-rivals""#) + server.metric("plimsoll_denials_total{");
    println!("{told} of the 40 without room were told");
    // Reviews that run at the very same time do not see each other.
    assert!((32..=40).contains(&told), "{told}");
}

#[test]
fn sidecars_that_admission_adds_use_up_a_quota() {
    let plane = ControlPlane::start_with(
        "--feature-gates=MutatingAdmissionPolicy=true --runtime-config=admissionregistration.k8s.io/v1beta1=true",
    )
    .and_nodes(3);
    let proxy = r#"[JSONPatch{op: "add", path: "/spec/containers/-", value: {"name": dyn("proxy"), "image": dyn("proxy"), "resources": dyn({"requests": {"cpu": "2"}})}}]"#;
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let mutation = json!({"patchType": "JSONPatch", "jsonPatch": {"expression": proxy}});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "reinvocationPolicy": "Never", "mutations": [mutation]});
    let version = "admissionregistration.k8s.io/v1beta1";
    plane.given(&list([
        global(version, "MutatingAdmissionPolicy", "mesh").with(json!({"spec": spec})),
        global(version, "MutatingAdmissionPolicyBinding", "mesh")
            .with(json!({"spec": {"policyName": "mesh"}})),
    ]));
    eventually("pods get the proxy", || {
        plane.run("kubectl run a --image=a --dry-run=server -o json").stdout.contains("proxy")
    });
    plane.given(&workload("Deployment", "api", 1).requesting("cpu", "1"));
    plane.settled("api", 1, 0);
    plane.accepts("plimsoll what-if scale deploy/api").saying("3 replicas");

    plane.accepts("kubectl create quota team --hard=cpu=4; kubectl wait quota/team --for=jsonpath='{.status.used.cpu}'=3");
    let _server = plane.serve("");
    plane
        .accepts("kubectl scale deployment api --replicas=2")
        .saying("only 1 can be created with the sidecars");
    plane.accepts("kubectl wait deployment/api --for=condition=ReplicaFailure");
    plane.exits(1, "plimsoll audit").saying("exceeded quota: team");
}

#[test]
fn a_namespaces_selector_leaves_a_daemon_sets_pods_pending() {
    let plane = ControlPlane::start_with(ADMISSION_PLUGINS).and_nodes(3);
    plane.accepts("kubectl annotate namespace default scheduler.alpha.kubernetes.io/node-selector=topology.kubernetes.io/zone=a");
    let _server = plane.serve("");
    plane.write("agent.json", workload("DaemonSet", "agent", 1).to_string());
    plane.accepts("kubectl apply -f agent.json").saying("makes pods for 2 nodes");
    plane.settled("agent", 1, 2);
    plane.exits(1, "plimsoll audit").saying("has 2 pods that the scheduler has refused");
}
