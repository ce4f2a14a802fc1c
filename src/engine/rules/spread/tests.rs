//! When nothing is injected, and what is warned about.

use serde_json::{Value, json};

use crate::engine::review::audit;
use crate::scene::objects::{With, ZONE, global, node, pod, pods_of, term, workload};
use crate::scene::{Scene, parsed};

const HOST: &str = "kubernetes.io/hostname";

fn labelled(value: &str) -> Value {
    workload("StatefulSet", "app", 1)
        .with(json!({"metadata": {"labels": {"plimsoll.dev/spread": value}}}))
}

fn against(term: &Value) -> Value {
    json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}})
}

#[test]
fn only_a_required_term_that_selects_the_workloads_own_pods_counts() {
    let exists = json!({"topologyKey": HOST, "labelSelector": {"matchExpressions": [{"key": "app", "operator": "Exists"}]}});
    for (term, is_injected) in [
        (exists, false),
        (term("app", HOST).with(json!({"namespaceSelector": {}})), false),
        (term("app", HOST).with(json!({"namespaces": ["elsewhere"]})), true),
        (term("app", ZONE), true),
        (term("other", HOST), true),
    ] {
        let codes = Scene::new([node(1)]).codes(&labelled("one-per-node").with_pod(against(&term)));
        assert_eq!(codes == ["info spread-injected"], is_injected, "{term}: {codes:?}");
    }
}

#[test]
fn the_selector_is_copied_whole() {
    let selector = json!({"matchLabels": {"app": "app"}, "matchExpressions": [{"key": "canary", "operator": "DoesNotExist"}]});
    let stored = Scene::new([])
        .mutated(None, &labelled("even-zones").with(json!({"spec": {"selector": selector}})));
    assert_eq!(
        stored["spec"]["template"]["spec"]["topologySpreadConstraints"][0]["labelSelector"],
        selector
    );
}

#[test]
fn a_term_is_idle_only_if_it_resembles_the_workload_and_matches_no_pod() {
    let typo = workload("StatefulSet", "app", 1).with_pod(against(&term("app-server", HOST)));
    assert_eq!(Scene::new([node(1)]).codes(&typo), ["warn spread-selects-nothing"]);
    let meant = pod("server", 2, "0").with(json!({"metadata": {"labels": {"app": "app-server"}}}));
    assert_eq!(Scene::new([node(1), node(2), meant]).codes(&typo), [""; 0]);
}

#[test]
fn nodes_without_the_topology_label_get_a_warning() {
    let unlabelled = node(1).with(json!({"metadata": {"labels": {ZONE: null}}}));
    assert_eq!(
        Scene::new([unlabelled]).codes(&labelled("one-per-zone")),
        ["info spread-injected", "warn spread-unlabelled-nodes"]
    );
}

#[test]
fn a_written_host_path_with_nothing_to_keep_replicas_apart_gets_a_warning() {
    let mounting = |read_only: bool| {
        let container =
            json!({"name": "main", "volumeMounts": [{"name": "a", "readOnly": read_only}]});
        workload("StatefulSet", "app", 2)
            .with_pod(json!({"containers": [container], "volumes": [{"name": "a", "hostPath": {"path": "/data"}}]}))
    };
    let scene = Scene::new((1..=3).map(node));
    assert_eq!(scene.codes(&mounting(false)), ["warn spread-host-path"]);
    assert_eq!([scene.codes(&mounting(true)), scene.codes(&mounting(false).apart())], [[""; 0]; 2]);
}

#[test]
fn a_deployments_constraint_counts_one_revision_from_its_next_rollout_on() {
    let keys = |workload: &Value| {
        workload["spec"]["template"]["spec"]["topologySpreadConstraints"][0]["matchLabelKeys"]
            .clone()
    };
    let scene = Scene::new([]);
    let manifest = workload("Deployment", "app", 1).spread("even-zones");
    let released = scene.mutated(None, &labelled("even-zones"));
    assert_eq!(keys(&released), Value::Null);

    let stored = manifest.clone().with(json!({"spec": {"template": released["spec"]["template"]}}));
    assert_eq!(scene.mutated(Some(&stored), &manifest), stored);
    let rolled = scene.mutated(Some(&stored), &stored.clone().requesting("cpu", "1"));
    assert_eq!(keys(&rolled), json!(["pod-template-hash"]));
    assert_eq!(rolled, scene.mutated(None, &manifest.requesting("cpu", "1")));
}

#[test]
fn anti_affinity_beside_a_constraint_on_one_revision_still_leaves_no_room_to_surge() {
    let scene = Scene::new((1..=3).map(node));
    let warns = |value| {
        scene
            .codes(&workload("Deployment", "app", 3).spread(value))
            .contains(&"warn fit-next-rollout".into())
    };
    assert_eq!(["ha", "even-zones"].map(warns), [true, false]);
}

#[test]
fn an_audit_reports_zones_that_are_further_apart_than_the_skew() {
    let set = workload("StatefulSet", "app", 3).spread("even-zones");
    let set = Scene::new((1..=3).map(node)).mutated(None, &set);
    let cordoned = node(3).with(json!({"spec": {"unschedulable": true}}));
    for (third, placed, expected) in [
        (node(3), [1, 2, 3], None),
        (node(3), [1, 1, 2], Some(format!("{ZONE}=a has 2 pods and {ZONE}=c has 0"))),
        (cordoned, [1, 1, 2], None),
    ] {
        let scene = Scene::new([node(1), node(2), third]).with(pods_of(&set, &placed));
        let warnings = audit::workload(&parsed(&set), scene.context()).warnings();
        let found = warnings.iter().map(|line| line.split([':', ',']).nth(1).unwrap().trim());
        assert_eq!(found.collect::<Vec<_>>(), Vec::from_iter(expected), "{placed:?}");
    }
}

#[test]
fn a_zone_that_the_runtime_class_rules_out_is_not_counted_as_empty() {
    let app = labelled("even-zones")
        .with(json!({"spec": {"replicas": 2}}))
        .with_pod(json!({"runtimeClassName": "sandbox"}));
    for (selector, is_uneven) in [(json!({ZONE: "a"}), false), (json!({}), true)] {
        let class = global("node.k8s.io/v1", "RuntimeClass", "sandbox")
            .with(json!({"scheduling": {"nodeSelector": selector}}));
        let scene = Scene::new([node(1), node(2), class]).with(pods_of(&app, &[1, 1]));
        let findings = super::audit(parsed(&app).pod_sets().next().unwrap(), scene.context());
        assert_eq!(findings.iter().any(|found| found.code.name() == "spread-uneven"), is_uneven);
    }
}
