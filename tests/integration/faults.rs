//! Things break. Reviews go on, nothing is denied on stale data, a metric shows it, and it heals alone.
//!
//! The leader's death is in `chart`, where there are two replicas. Faults that no error reveals are in `freshness`.

use serde_json::{Value, json};

use crate::harness::control_plane::API_PORT;
use crate::harness::objects::{With, global, node, workload};
use crate::harness::proxy::{Network, PROXY_PORT, Proxy};
use crate::harness::{ControlPlane, Server, eventually};

/// The verdict on this many replicas that each need a node.
fn verdict(server: &Server, replicas: u32) -> Value {
    server.review(
        "/validate",
        &workload("Deployment", "big", replicas).limited_to("memory", "5Gi"),
        None,
    )
}

fn is_stale(server: &Server) -> bool {
    server.metric("plimsoll_watch_stale \"Node\"") > 0
}

#[track_caller]
fn assert_degraded(server: &Server) {
    eventually("a metric shows it", || is_stale(server));
    let response = verdict(server, 9);
    assert!(
        response["allowed"] == true && response["warnings"].to_string().contains("not judged"),
        "{response}"
    );
    assert!(
        server.review("/mutate", &workload("StatefulSet", "db", 2).spread("ha"), None)["patch"]
            .is_string()
    );
    assert_eq!(server.ops.send("GET", "/readyz", "").0, 200);
}

#[track_caller]
fn assert_heals_to(server: &Server, nodes: u32) {
    eventually("it judges again", || {
        server.metric("plimsoll_watch_stale") == 0 && verdict(server, nodes + 1)["allowed"] == false
    });
    let response = verdict(server, nodes);
    assert!(response["allowed"] == true && !response.to_string().contains("stale"), "{response}");
}

fn behind_a_proxy(plane: &ControlPlane) -> (Proxy, Server) {
    let proxy = Proxy::before(plane);
    plane.write_kubeconfig("proxied", None, PROXY_PORT);
    (proxy, Server::start(plane, "--kubeconfig=proxied --no-events"))
}

#[test]
fn the_api_server_restarts() {
    let mut plane = ControlPlane::with_nodes(1);
    let server = Server::start(&plane, "--no-events");
    assert_heals_to(&server, 1);
    plane.kill_api_server();
    assert_degraded(&server);

    let newcomer = Server::spawn(&plane, "");
    eventually("a new replica is alive and not ready", || {
        newcomer.ops.send("GET", "/readyz", "").1.contains("nodes")
    });
    assert_eq!(verdict(&newcomer, 9)["allowed"], true);

    plane.restart_api_server();
    plane.api.create(&node(2));
    assert_heals_to(&server, 2);
    eventually("the new replica is ready", || newcomer.ops.send("GET", "/readyz", "").0 == 200);
}

#[test]
fn a_watch_expires() {
    let plane = ControlPlane::start_with("--watch-cache=false");
    (1..=2).for_each(|number| drop(plane.api.create(&node(number))));
    let (proxy, server) = behind_a_proxy(&plane);
    proxy.set(Network::Down);
    assert_degraded(&server);

    plane.accepts("kubectl delete node node-1");
    plane.api.create(&node(3));
    let version = plane.api.create(&node(4))["metadata"]["resourceVersion"].take();
    plane.accepts(&format!(
        "etcdctl --endpoints=http://{}:2379 compact {}",
        plane.subnet.host(1),
        version.as_str().unwrap()
    ));
    proxy.set(Network::Up);
    assert_heals_to(&server, 3);
    assert_eq!(server.metric("plimsoll_watch_lists_total \"Node\""), 2);
}

#[test]
fn rbac_is_withdrawn() {
    let plane = ControlPlane::with_nodes(1);
    let grant = "kubectl create clusterrolebinding plimsoll --clusterrole=cluster-admin --serviceaccount=default:plimsoll";
    plane.accepts(&format!("kubectl create serviceaccount plimsoll; {grant}"));
    plane.write_kubeconfig("own", Some(("default", "plimsoll")), API_PORT);
    let server = Server::start(&plane, "--kubeconfig=own --no-events");
    assert_heals_to(&server, 1);

    plane.accepts("kubectl delete clusterrolebinding plimsoll");
    eventually("the next round of a watch finds out", || verdict(&server, 2)["allowed"] == true);
    assert_degraded(&server);
    plane.api.create(&node(2));
    plane.accepts(grant);
    assert_heals_to(&server, 2);
}

#[test]
fn a_watched_object_is_malformed() {
    let plane = ControlPlane::with_nodes(1);
    plane.install_crds();
    plane.define("karpenter.sh/v1", "NodePool", "Cluster");
    plane.accepts("kubectl apply -f $REPO/policies/fit.yaml");
    let server = Server::start(&plane, "--no-events");

    // An invalid policy is left out, and says why. The others go on.
    plane.given(
        &global("plimsoll.dev/v1alpha1", "ScrapePolicy", "bad")
            .with(json!({"spec": {"prefix": "no good"}})),
    );
    eventually("its status says why", || {
        plane.accepts("kubectl get scrapepolicy bad").stdout.contains("spec.prefix")
    });
    assert_eq!(server.metric("plimsoll_unreadable_objects"), 1);
    assert_heals_to(&server, 1);

    // A pool that cannot be read may be one that adds nodes.
    plane.given(
        &global("karpenter.sh/v1", "NodePool", "odd").with(json!({"spec": {"replicas": "three"}})),
    );
    eventually("a metric shows it", || server.metric("plimsoll_unreadable_objects NodePool") == 1);
    let response = verdict(&server, 2);
    assert!(
        response["allowed"] == true && response["warnings"].to_string().contains("malformed"),
        "{response}"
    );

    plane.given(
        &global("karpenter.sh/v1", "NodePool", "odd").with(json!({"spec": {"replicas": 3}})),
    );
    assert_heals_to(&server, 1);
    assert_eq!(server.metric("plimsoll_unreadable_objects NodePool"), 0);
}
