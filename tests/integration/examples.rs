//! The five examples, through the real API server and confirmed by the real scheduler.

use serde_json::json;

use crate::harness::objects::{REQUIRED, per_node};
use crate::harness::{ControlPlane, eventually};

const CONFIG: &str = "/apis/installer.kubesphere.io/v1alpha1/namespaces/kubesphere-system/clusterconfigurations/ks-installer";

/// Puts `examples/cluster.yaml` into a control plane.
pub fn furnish(plane: &ControlPlane) {
    plane.define("installer.kubesphere.io/v1alpha1", "ClusterConfiguration", "Namespaced");
    for kind in ["Prometheus", "Alertmanager"] {
        plane.define("monitoring.coreos.com/v1", kind, "Namespaced");
    }
    plane.accepts("kubectl create namespace kubesphere-system; kubectl create namespace kubesphere-monitoring-system");
    plane.accepts("kubectl create -f $REPO/examples/cluster.yaml");
}

pub fn furnished() -> ControlPlane {
    let plane = ControlPlane::start();
    furnish(&plane);
    plane
}

fn remove(plane: &ControlPlane, example: &str, app: &str) {
    plane.accepts(&format!("kubectl delete -f $REPO/examples/{example}"));
    eventually("the pods are gone", || {
        plane.api.list(&format!("/api/v1/pods?labelSelector=app%3D{app}")).is_empty()
    });
}

/// What each example does under enforcement, however Plimsoll was started.
pub fn assert_enforced(plane: &ControlPlane) {
    plane
        .accepts("kubectl apply -f $REPO/examples/elasticsearch")
        .saying("selects app=elasticsearch, which matches no pod");
    assert_eq!(per_node(&plane.settled("elasticsearch-data", 3, 0)), [1, 1, 1]);
    plane
        .rejects("kubectl scale statefulset elasticsearch --replicas=5")
        .saying("only 4 can be placed");
    remove(plane, "elasticsearch", "elasticsearch-data");

    let denied = plane
        .rejects("kubectl apply -f $REPO/examples/memory")
        .saying("needs 11 replicas; only 10 can be placed");
    denied
        .saying("counts requests, not usage")
        .saying("worker-4 takes 2: 10940Mi of its 15600Mi memory is requested");
    plane.accepts("sed 's/replicas: 11/replicas: 10/' $REPO/examples/memory/deployment.yaml | kubectl apply -f -");
    plane.settled("orders", 10, 0);
    remove(plane, "memory", "orders");

    plane.accepts("kubectl taint node worker-3 team=other:NoSchedule");
    plane
        .rejects("kubectl apply -f $REPO/examples/nacos")
        .saying("2 nodes take one replica each")
        .saying("1 node has the untolerated taint team=other");
    plane.accepts("kubectl taint node worker-3 team-");
    plane
        .accepts("kubectl apply -f $REPO/examples/nacos")
        .saying("draining a node can leave a replica Pending");
    let nacos = plane.api.get("/apis/apps/v1/namespaces/default/statefulsets/nacos");
    assert_eq!(
        nacos["spec"]["template"]["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
            .as_array()
            .unwrap()
            .len(),
        1
    );

    plane.accepts("kubectl apply -f $REPO/examples/scrape");
    let controller = plane.api.get("/api/v1/namespaces/default/replicationcontrollers/websocket");
    assert_eq!(
        controller["spec"]["template"]["metadata"]["annotations"]["prometheus.io/path"],
        "/websocket/metrics"
    );

    let save = "kubectl replace -f $REPO/examples/kubesphere";
    eventually("the targets are watched", || {
        plane
            .run(&format!("{save} --dry-run=server"))
            .stderr
            .contains("main spec.replicas from 0 to 3")
    });
    let denied =
        plane.rejects(save).saying("k8s spec.replicas from 0 to 2").not_saying("an-example-secret");
    plane.accepts(
        denied.stderr.lines().find(|line| line.trim().starts_with("kubectl patch")).unwrap(),
    );
    let config = plane.api.get(CONFIG);
    assert_eq!(
        [&config["spec"]["devops"]["enabled"], &config["status"]["monitoring"]["status"]],
        [&json!(true), &json!("enabled")]
    );
}

#[test]
fn enforce_mode_prevents_all_five() {
    let plane = furnished();
    let _server = plane.serve("");
    assert_enforced(&plane);

    plane.accepts("kubectl delete -f $REPO/examples/nacos; kubectl delete node worker-4");
    if crate::harness::tools::minor_version() < 26 {
        // The server drops `nodeTaintsPolicy`, so the control plane would count as an empty domain.
        plane.accepts("kubectl delete node control-plane");
    }
    plane.accepts("sed 's/: one-per-node/: even-nodes/; s/replicas: 3/replicas: 6/' $REPO/examples/elasticsearch/*.yaml | kubectl apply -f -");
    assert_eq!(per_node(&plane.settled("elasticsearch-data", 6, 0)), [2, 2, 2]);
}

#[test]
fn without_plimsoll_replicas_share_a_node_and_the_eleventh_stays_pending() {
    let plane = furnished();
    plane.accepts("kubectl apply -f $REPO/examples/memory");
    plane.settled("orders", 10, 1);
    remove(&plane, "memory", "orders");

    plane
        .accepts("kubectl cordon worker-3 worker-4; kubectl apply -f $REPO/examples/elasticsearch");
    assert_eq!(per_node(&plane.settled("elasticsearch-data", 3, 0))[0], 2);
}

#[test]
fn audit_mode_stores_all_five_unchanged_and_records_what_would_have_happened() {
    let plane = furnished();
    let server = plane.serve("--mode=audit");
    plane.accepts("kubectl apply -f $REPO/examples/memory").not_saying("Warning");
    for example in ["elasticsearch", "nacos", "scrape"] {
        plane.accepts(&format!("kubectl apply -f $REPO/examples/{example}")).not_saying("default/");
    }
    plane.accepts("kubectl replace -f $REPO/examples/kubesphere").not_saying("Warning");

    for path in [
        "/apis/apps/v1/namespaces/default/statefulsets/elasticsearch",
        "/api/v1/namespaces/default/replicationcontrollers/websocket",
    ] {
        let template = plane.api.get(path)["spec"]["template"].take();
        assert!(
            template["metadata"]["annotations"].is_null()
                && !template["spec"].to_string().contains("\"elasticsearch-data\"")
        );
    }
    assert!(plane.api.get(CONFIG)["status"].is_null());

    let named = |message| {
        server
            .logged(message)
            .iter()
            .map(|line| line["name"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(named("would mutate"), ["elasticsearch", "websocket"]);
    assert!(
        ["orders", "ks-installer"].iter().all(|name| named("would deny").contains(&(*name).into()))
    );
    assert_eq!(server.metric("plimsoll_writes_total scrape"), 0);
}
