//! Deploys of several steps, on a control plane with the admission plugins on.

use serde_json::{Value, json};

use crate::harness::control_plane::ADMISSION_PLUGINS;
use crate::harness::http::collection_of;
use crate::harness::objects::{
    With, ZONE, global, is_running, list, node, object, per_node, service, uids, workload,
};
use crate::harness::{ControlPlane, Server, eventually, wait_for};

fn plane_with(nodes: usize) -> ControlPlane {
    ControlPlane::start_with(ADMISSION_PLUGINS).and_nodes(nodes)
}

/// A control plane in which Plimsoll is installed when the sequence says so, or never.
struct Stage {
    plane: ControlPlane,
    has_plimsoll: bool,
}

impl Stage {
    fn enforce(&self) -> Option<Server> {
        self.has_plimsoll.then(|| self.plane.serve(""))
    }
}

/// Runs the sequence without Plimsoll and with it, and returns what both end with.
#[track_caller]
fn with_and_without<T: PartialEq + std::fmt::Debug>(
    nodes: usize,
    sequence: impl Fn(&Stage) -> T,
) -> T {
    let [without, with] = [false, true]
        .map(|has_plimsoll| sequence(&Stage { plane: plane_with(nodes), has_plimsoll }));
    assert_eq!(with, without);
    with
}

/// Each pod's image, whether it runs, and whether it is one of the `earlier` pods.
fn describe(pods: &[Value], earlier: &[Value]) -> Vec<String> {
    let each = pods.iter().map(|pod| {
        let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
        let state = if is_running(pod) { "runs" } else { "waits" };
        let age = if uids(earlier).contains(&pod["metadata"]["uid"]) { "kept" } else { "new" };
        format!("{image} {state} {age}")
    });
    let mut all: Vec<_> = each.collect();
    all.sort();
    all
}

fn replica_sets(plane: &ControlPlane) -> Vec<Value> {
    plane.api.list("/apis/apps/v1/namespaces/default/replicasets")
}

#[test]
fn an_operator_recreates_its_stateful_set_while_a_node_is_cordoned_or_gone() {
    let ends = with_and_without(3, |stage| {
        let plane = &stage.plane;
        plane.define("example.com/v1", "Database", "Namespaced");
        let owner = plane.api.create(&object("example.com/v1", "Database", "main"));
        let server = stage.enforce();
        let set = |policy: &str| {
            workload("StatefulSet", "db", 3)
                .apart()
                .owned_by(&owner)
                .with(json!({"spec": {"podManagementPolicy": policy}}))
        };
        let path = format!("{}/db", collection_of(&set("")));
        plane.api.create(&set("Parallel"));
        let before = plane.settled("db", 3, 0);

        let mut ends = Vec::new();
        for (mishap, policy) in
            [("cordon node-3", "OrderedReady"), ("delete node node-3", "Parallel")]
        {
            plane.accepts(&format!("kubectl {mishap}"));
            assert_eq!(plane.api.send("PUT", &path, set(policy).to_string()).0, 422);
            plane.accepts("kubectl delete statefulset db --cascade=foreground");
            plane.api.create(&set(policy));
            ends.push(describe(&plane.settled("db", 2, 1), &before));
        }
        if server.is_some() {
            let on_owner = format!(
                "/api/v1/events?fieldSelector=involvedObject.uid%3D{}",
                owner["metadata"]["uid"].as_str().unwrap()
            );
            let events = wait_for("the owner has both Events", || {
                Some(plane.api.list(&on_owner)).filter(|all| all.len() == 2)
            });
            assert!(events.iter().all(|event| event["reason"] == "DoesNotFit"));
            let text = json!(events).to_string();
            assert!(
                text.contains("the cordon on node-3") && text.contains("would pass: 2 replicas"),
                "{text}"
            );
        }
        ends
    });
    assert_eq!(ends, [["app:1 runs new", "app:1 runs new", "app:1 waits new"]; 2]);
}

/// Operators delete an object when its update is `Invalid`, and only retry when it is forbidden.
#[test]
fn a_denial_is_a_403_and_never_invalid() {
    let plane = plane_with(1);
    let _server = plane.serve("");
    let set = workload("StatefulSet", "db", 1);
    plane.api.create(&set);
    let huge = set.requesting("memory", "900Gi");
    let (code, text) =
        plane.api.send("PUT", &format!("{}/db", collection_of(&huge)), huge.to_string());
    let status: Value = serde_json::from_str(&text).unwrap();
    assert!(code == 403 && status["code"] == 403 && status["reason"] != "Invalid", "{text}");
}

/// As a backup holds it: without its identity, its owners and its status.
fn backed_up(object: Value) -> Value {
    let identity = json!({"uid": null, "resourceVersion": null, "ownerReferences": null, "managedFields": null, "creationTimestamp": null});
    object.with(json!({"metadata": identity, "status": null}))
}

#[test]
fn a_restore_keeps_its_pods_whether_or_not_the_backup_was_injected() {
    let ends = with_and_without(3, |stage| {
        let plane = &stage.plane;
        plane.given(&service("before", "before", "/metrics"));
        plane.given(&workload("Deployment", "before", 2).spread("ha"));
        plane.settled("before", 2, 0);
        let _server = stage.enforce();
        plane.given(&workload("Deployment", "after", 2).spread("ha"));
        plane.settled("after", 2, 0);

        ["before", "after"].map(|app| {
            let set = plane
                .accepts(&format!("kubectl get replicasets -l app={app} -o json"))
                .json()["items"][0]
                .take();
            let deployment = plane.accepts(&format!("kubectl get deployment {app} -o json")).json();
            plane.write(
                "backup.json",
                list([set.clone(), deployment.clone()].map(backed_up)).to_string(),
            );
            plane.accepts("plimsoll check backup.json --offline").saying("0 mutated");
            let mut restored = Vec::new();
            // First the Deployment follows at once, and then only when the pods run.
            for waits in [false, true] {
                plane.accepts(&format!("kubectl delete deployment {app} --cascade=foreground"));
                plane.api.create(&backed_up(set.clone()));
                if waits {
                    restored = plane.settled(app, 2, 0);
                }
                plane.api.create(&backed_up(deployment.clone()));
                plane.accepts(&format!("kubectl rollout status --timeout=30s deployment/{app}"));
                assert_eq!(replica_sets(plane).len(), 2);
            }
            describe(&plane.settled(app, 2, 0), &restored)
        })
    });
    assert_eq!(ends, [["app:1 runs kept"; 2]; 2]);
}

#[test]
fn a_stateful_set_that_is_recreated_over_its_orphans_keeps_them() {
    let ends = with_and_without(3, |stage| {
        let plane = &stage.plane;
        let set = workload("StatefulSet", "db", 2).spread("ha");
        plane.given(&list([service("db", "db", "/metrics"), set.clone()]));
        let before = plane.settled("db", 2, 0);
        let _server = stage.enforce();
        plane.accepts("kubectl delete statefulset db --cascade=orphan");
        plane.given(&set);
        plane.accepts("kubectl rollout status --timeout=30s statefulset/db");
        describe(&plane.settled("db", 2, 0), &before)
    });
    assert_eq!(ends, ["app:1 runs kept"; 2]);
}

/// The next revision's pods are never Ready, so its rollout hangs beside the old ones.
fn hanging(workload: &Value) -> Value {
    let mut next = workload.clone().with_pod(json!({"terminationGracePeriodSeconds": 0}));
    next["spec"]["template"]["metadata"]["labels"]["unmanaged"] = "true".into();
    next
}

#[test]
fn a_rollback_to_pods_that_predate_the_injection_keeps_them() {
    let ends = with_and_without(4, |stage| {
        let plane = &stage.plane;
        let manifests = [("Deployment", "helm"), ("Deployment", "undo"), ("StatefulSet", "db")]
            .map(|(kind, app)| workload(kind, app, 2).spread("ha"));
        plane.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
        plane.write("chart/templates/app.yaml", manifests[0].to_string());
        plane.accepts("helm install app chart");
        plane.given(&list(manifests[1..].to_vec()));
        plane.given(&list(["helm", "undo", "db"].map(|app| service(app, app, "/metrics"))));
        let before = ["helm", "undo", "db"].map(|app| plane.settled(app, 2, 0)).concat();
        let _server = stage.enforce();

        plane.write("chart/templates/app.yaml", hanging(&manifests[0]).to_string());
        plane.accepts("helm upgrade app chart");
        plane.given(&list(manifests[1..].iter().map(hanging)));
        let new_pods = || plane.api.list("/api/v1/pods?labelSelector=unmanaged");
        eventually("each rollout has begun", || new_pods().len() == 3);
        let is_injected = |pod: &Value| pod["spec"]["affinity"].is_object();
        assert!(new_pods().iter().all(|pod| is_injected(pod) == stage.has_plimsoll));

        plane.accepts("helm rollback app 1; kubectl rollout undo deployment/undo; kubectl rollout undo statefulset/db");
        // A StatefulSet waits for its unready pod until that is deleted.
        eventually("the StatefulSet has seen the rollback", || {
            plane.api.get("/apis/apps/v1/namespaces/default/statefulsets/db")["status"]["observedGeneration"]
                == 3
        });
        plane.accepts(
            "kubectl delete pod db-1; kubectl rollout status --timeout=30s statefulset/db",
        );
        plane.accepts(
            "kubectl rollout status --timeout=30s deployment/helm; kubectl rollout status --timeout=30s deployment/undo",
        );
        assert_eq!(replica_sets(plane).len(), 4);
        ["helm", "undo", "db"].map(|app| describe(&plane.settled(app, 2, 0), &before))
    });
    let kept = ["app:1 runs kept"; 2];
    assert_eq!(ends, [kept, kept, ["app:1 runs kept", "app:1 runs new"]]);
}

#[test]
fn a_rollout_that_the_label_alone_started_can_be_undone_and_is_not_by_a_replace() {
    let plane = plane_with(2);
    let _server = plane.serve("");
    let overridden =
        json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "testing"}}});
    let manifest = workload("Deployment", "web", 2).with(overridden);
    plane.given(&manifest);
    let before = plane.settled("web", 2, 0);
    plane.write("web.json", manifest.spread("one-per-zone").to_string());
    plane.accepts("kubectl apply -f web.json");
    plane.settled("web", 2, 1);
    // kubectl sends the resource version that it has just read, and can lose to a status write.
    plane.accepts("put() { kubectl replace -f web.json; }; put || put || put");
    plane.settled("web", 2, 1);
    plane.accepts("kubectl rollout undo deployment/web");
    assert_eq!(describe(&plane.settled("web", 2, 0), &before), ["app:1 runs kept"; 2]);
}

#[test]
fn an_upgrade_during_a_drain_finishes_when_the_node_is_back() {
    let ends = with_and_without(3, |stage| {
        let plane = &stage.plane;
        let _server = stage.enforce();
        let parallel = json!({"spec": {"podManagementPolicy": "Parallel"}});
        plane.given(&workload("StatefulSet", "db", 3).apart().with(parallel));
        let before = plane.settled("db", 3, 0);
        plane.accepts("kubectl drain node-3");
        plane.settled("db", 2, 1);

        let upgrade = plane.accepts("kubectl set image statefulset/db main=app:2");
        assert_eq!(
            upgrade.stderr.contains("until the cordon on node-3 is lifted"),
            stage.has_plimsoll
        );
        plane.accepts(
            "kubectl uncordon node-3; kubectl rollout status --timeout=30s statefulset/db",
        );
        describe(&plane.settled("db", 3, 0), &before)
    });
    assert_eq!(ends, ["app:2 runs new"; 3]);
}

#[test]
fn forty_blue_green_applies_pass_each_just_after_a_denial() {
    let plane = plane_with(3);
    let _server = plane.serve("");
    let colour = |name, replicas| workload("Deployment", name, replicas).requesting("cpu", "3");
    plane.given(&colour("blue", 3));
    for round in 0..40 {
        let [from, to] = if round % 2 == 0 { ["blue", "green"] } else { ["green", "blue"] };
        plane.settled(from, 3, 0);
        plane.write("alone.json", colour(to, 3).to_string());
        plane.write("switch.json", list([colour(from, 0), colour(to, 3)]).to_string());
        if round == 0 {
            plane.exits(1, "plimsoll check alone.json");
            plane.accepts("plimsoll check switch.json");
        }
        plane.rejects("kubectl apply -f alone.json");
        plane.accepts("kubectl apply -f switch.json");
    }
    plane.settled("blue", 3, 0);
}

#[test]
fn a_shrink_or_a_delete_makes_room_for_the_next_step_at_once() {
    let plane = plane_with(3);
    let _server = plane.serve("");
    let colour = |name, cpu| workload("StatefulSet", name, 3).requesting("cpu", cpu).apart();
    plane.given(&colour("blue", "3"));
    plane.settled("blue", 3, 0);
    plane.write("green.json", colour("green", "3").to_string());
    plane.write("shrink.json", list([colour("blue", "1"), colour("green", "3")]).to_string());
    plane.write("red.json", colour("red", "3").to_string());

    plane.rejects("kubectl apply -f green.json");
    plane.accepts("plimsoll check shrink.json; kubectl apply -f shrink.json");
    plane.settled("green", 3, 0);
    plane.accepts("kubectl rollout status --timeout=30s statefulset/blue");
    plane.rejects("kubectl apply -f red.json");
    plane.accepts("kubectl delete --wait=false -f green.json; kubectl apply -f red.json");
    plane.settled("red", 3, 0);
}

#[test]
fn twelve_rollouts_leave_the_zones_even() {
    let plane = plane_with(3);
    let _server = plane.serve("");
    plane.given(&workload("Deployment", "web", 3).spread("even-zones"));
    for version in 2..14 {
        plane.accepts(&format!("kubectl set image deployment/web main=app:{version}; kubectl rollout status --timeout=30s deployment/web"));
        assert_eq!(per_node(&plane.settled("web", 3, 0)), [1, 1, 1], "app:{version}");
    }
    plane.accepts("plimsoll audit").not_saying("spread-uneven");

    // A new zone leaves it uneven all the same.
    plane.accepts("kubectl scale deployment web --replicas=6");
    plane.settled("web", 6, 0);
    plane.api.create(&node(4).with(json!({"metadata": {"labels": {ZONE: "d"}}})));
    plane.accepts("plimsoll audit").saying("spread-uneven").saying("zone=d has 0");
}

#[test]
fn a_namespace_and_the_workload_that_needs_its_defaults_pass_in_one_apply() {
    let plane = plane_with(0);
    let taint = json!({"spec": {"taints": [{"key": "team", "effect": "NoSchedule"}]}});
    plane.api.create(&node(1).with(taint));
    let _server = plane.serve("");
    let tolerations = json!([{"key": "team", "operator": "Exists"}]).to_string();
    let annotations = json!({"scheduler.alpha.kubernetes.io/defaultTolerations": tolerations});
    let namespace = global("v1", "Namespace", "default")
        .with(json!({"metadata": {"annotations": annotations}}));
    plane.write("web.json", workload("Deployment", "web", 1).to_string());
    plane.write("both.json", list([namespace, workload("Deployment", "web", 1)]).to_string());
    plane.rejects("kubectl apply -f web.json");
    plane.accepts("kubectl apply -f both.json").saying("the namespace's toleration of team");
    plane.settled("web", 1, 0);
    plane.accepts("plimsoll snapshot > cluster.json; kubectl create deployment more --image=a --dry-run=client -o json | plimsoll check - --cluster cluster.json");
}

#[test]
fn plimsolls_field_manager_skips_no_injection() {
    let plane = plane_with(3);
    let _server = plane.serve("");
    plane.write("db.json", workload("StatefulSet", "db", 2).spread("one-per-node").to_string());
    // A plain `kubectl replace` sends a resource version, and races with the controller.
    let all = "/apis/apps/v1/namespaces/default/statefulsets";
    for (verb, path) in [("create", all.into()), ("replace", format!("{all}/db"))] {
        let command = format!("kubectl {verb} -f db.json --raw '{path}?fieldManager=plimsoll'");
        assert!(plane.accepts(&command).json()["spec"]["template"]["spec"]["affinity"].is_object());
    }
}
