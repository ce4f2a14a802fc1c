//! No denial rests on data older than ten seconds, and keeping that promise costs little.
//!
//! In each fault a pod fills the only node, and is deleted while the replica cannot hear of it.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::harness::control_plane::API_PORT;
use crate::harness::objects::{With, global, pod, workload};
use crate::harness::process::Process;
use crate::harness::proxy::{Network, PROXY_PORT, Proxy};
use crate::harness::soak::Soak;
use crate::harness::{ControlPlane, Server, eventually, tools};

const BOUND: Duration = Duration::from_secs(10);
const PODS: &str = "/api/v1/namespaces/default/pods";

fn full_cluster() -> ControlPlane {
    let plane = ControlPlane::with_nodes(1);
    plane.api.create(&unmanaged("holder", "6Gi"));
    plane
}

fn unmanaged(name: &str, memory: &str) -> Value {
    let mut pod = pod(name, 1, memory).with(json!({"metadata": {"labels": {"unmanaged": "true"}}}));
    pod["spec"]["containers"][0]["image"] = "app:1".into();
    pod
}

fn verdict(server: &Server, memory: &str) -> Value {
    server.review("/validate", &workload("Deployment", "big", 1).limited_to("memory", memory), None)
}

fn started_on(plane: &ControlPlane, kubeconfig: &str) -> Server {
    let server = Server::start(plane, &format!("--kubeconfig={kubeconfig} --no-events"));
    eventually("it denies", || verdict(&server, "5Gi")["allowed"] == false);
    server
}

fn behind_a_proxy(plane: &ControlPlane) -> (Proxy, Server) {
    let proxy = Proxy::before(plane);
    plane.write_kubeconfig("proxied", None, PROXY_PORT);
    (proxy, started_on(plane, "proxied"))
}

/// Returns a moment by which the pod had gone.
fn make_room(plane: &ControlPlane) -> Instant {
    plane.api.json("DELETE", &format!("{PODS}/holder?gracePeriodSeconds=0"), &Value::Null);
    Instant::now()
}

/// 400 events of 4 KB.
fn make_a_backlog(plane: &ControlPlane) {
    for turn in 0..400 {
        let change = json!({"metadata": {"annotations": {"filler": format!("{turn:4000}")}}});
        plane.api.json("PATCH", &format!("{PODS}/holder"), &change);
    }
}

/// Keeps asking until well past the bound.
#[track_caller]
fn assert_no_denial_past_the_bound(server: &Server, room_since: Instant) {
    while room_since.elapsed() < BOUND * 2 {
        let age = room_since.elapsed();
        let response = verdict(server, "5Gi");
        assert!(response["allowed"] == true || age < BOUND, "after {age:?}: {response}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
fn assert_says_so(server: &Server) {
    let response = verdict(server, "999Gi");
    assert!(response["allowed"] == true && response["warnings"].is_array(), "{response}");
    eventually("a metric shows it", || server.metric("plimsoll_watch_stale \"Pod\"") == 1);
}

#[track_caller]
fn assert_heals(server: &Server) {
    eventually("it denies again", || verdict(server, "999Gi")["allowed"] == false);
    let response = verdict(server, "5Gi");
    assert!(response["allowed"] == true && !response.to_string().contains("stale"), "{response}");
}

#[test]
fn a_backlog_builds_up_on_a_slow_link() {
    let plane = full_cluster();
    let (proxy, server) = behind_a_proxy(&plane);
    proxy.set(Network::Slow(""));
    make_a_backlog(&plane);
    assert_no_denial_past_the_bound(&server, make_room(&plane));
    assert_says_so(&server);
    proxy.set(Network::Up);
    assert_heals(&server);
}

/// Through `kubectl proxy` each watch has a connection of its own, so the heartbeat notices nothing.
#[test]
fn a_backlog_builds_up_on_one_watch_alone() {
    let plane = full_cluster();
    let ip = plane.subnet.host(1);
    let flags = format!("proxy --address={ip} --port=8001 --accept-hosts=.*");
    let _plain = Process::spawn(
        plane.command(tools::path("kubectl")).args(flags.split(' ')),
        &plane.path("proxy.log"),
    );
    let proxy = Proxy::start((ip, PROXY_PORT), vec![(ip, 8001).into()]);
    plane.accepts(&format!(
        "export KUBECONFIG=plain; kubectl config set-cluster a --server=http://{ip}:{PROXY_PORT}
         kubectl config set-context a --cluster=a; kubectl config use-context a"
    ));
    let server = started_on(&plane, "plain");

    proxy.set(Network::Slow("/pods?"));
    make_a_backlog(&plane);
    assert_no_denial_past_the_bound(&server, make_room(&plane));
    assert_says_so(&server);
    assert_eq!(server.metric("plimsoll_watch_stale \"Node\""), 0);
    proxy.set(Network::Up);
    assert_heals(&server);
}

#[test]
fn the_process_is_paused() {
    let plane = full_cluster();
    let (proxy, server) = behind_a_proxy(&plane);
    server.process.signal("STOP");
    // What it finds on waking must not be enough to catch up with.
    proxy.set(Network::Slow(""));
    make_a_backlog(&plane);
    let room_since = make_room(&plane);
    std::thread::sleep(BOUND);
    server.process.signal("CONT");
    assert_no_denial_past_the_bound(&server, room_since);
    proxy.set(Network::Up);
    assert_heals(&server);
}

#[test]
fn the_connection_hangs() {
    let plane = full_cluster();
    let (proxy, server) = behind_a_proxy(&plane);
    proxy.set(Network::Silent);
    assert_no_denial_past_the_bound(&server, make_room(&plane));
    assert_says_so(&server);
    // The old connection stays silent for good, so the replica has to give it up.
    proxy.set(Network::Up);
    assert_heals(&server);
}

#[test]
fn the_api_server_is_cut_off_from_etcd() {
    let plane = full_cluster();
    let ip = plane.subnet.host(1);
    let to_etcd = Proxy::start((ip, 2381), vec![(ip, 2379).into()]);
    let _second = plane.second_api_server(6445, 2381);
    plane.write_kubeconfig("second", None, 6445);
    let server = started_on(&plane, "second");

    to_etcd.set(Network::Down);
    assert_no_denial_past_the_bound(&server, make_room(&plane));
    assert_says_so(&server);
    to_etcd.set(Network::Up);
    assert_heals(&server);
}

/// Its rounds never end in a lull, so only bookmarks show that it keeps up.
#[test]
fn a_watch_that_is_never_quiet_stays_current() {
    let plane = full_cluster();
    let server = started_on(&plane, "kubeconfig");
    let started = Instant::now();
    for turn in (0..).take_while(|_| started.elapsed() < BOUND * 2) {
        let change = json!({"metadata": {"annotations": {"turn": turn.to_string()}}});
        plane.api.json("PATCH", &format!("{PODS}/holder"), &change);
        assert_eq!(verdict(&server, "5Gi")["allowed"], false, "after {:?}", started.elapsed());
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn two_hundred_denials_in_twenty_seconds_all_hold_and_cost_few_requests() {
    for (mode, most_requests) in [("enforce", 80), ("audit", 50)] {
        let soak = Soak::run(mode, 20, 1);
        assert_eq!(
            (soak.refused, soak.new_connections, soak.relists),
            (soak.reviews, 0, 0),
            "{mode}"
        );
        assert!(soak.requests <= most_requests, "{mode}: {soak:?}");
    }
}

#[test]
fn a_report_is_written_although_a_kind_is_hidden_and_an_outage_is_counted() {
    let mut plane = ControlPlane::with_nodes(1);
    plane.define("openreports.io/v1alpha1", "Report", "Namespaced");
    plane.given(&workload("Deployment", "stuck", 1).limited_to("memory", "1Ti"));
    let rules = json!([
        {"apiGroups": ["", "batch", "openreports.io"], "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["*"], "resources": ["deployments", "replicasets", "priorityclasses"], "verbs": ["*"]},
    ]);
    plane.api.create(
        &global("rbac.authorization.k8s.io/v1", "ClusterRole", "some")
            .with(json!({"rules": rules})),
    );
    plane.accepts(
        "kubectl create serviceaccount plimsoll
         kubectl create clusterrolebinding some --clusterrole=some --serviceaccount=default:plimsoll",
    );
    plane.write_kubeconfig("own", Some(("default", "plimsoll")), API_PORT);
    let server = Server::start(&plane, "--kubeconfig=own --no-events --audit-interval=1");
    assert_eq!(server.metric("plimsoll_watch_stale ControllerRevision"), 1);
    eventually("a report is written", || {
        plane.api.list("/apis/openreports.io/v1alpha1/reports").len() == 1
    });

    plane.kill_api_server();
    eventually("a metric shows it", || server.metric("plimsoll_audit_failures_total") > 0);
    assert!(!server.logged("cannot write the audit's reports").is_empty());
}
