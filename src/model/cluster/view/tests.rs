//! A changed view reads just like a cluster in which the change has been made.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::cluster::projections::{Health, Pod};
use crate::objects::selector::Selector;
use crate::objects::{Json, read_value};
use crate::scene::objects::{With, node, pod};
use crate::scene::{Scene, seeded};

/// Everything that a plugin can learn of nodes and staying pods, by name and in order.
fn reading(view: &View) -> Vec<String> {
    let nodes = view.nodes();
    let mut lines = vec![format!("{} nodes", nodes.len())];
    for priority in [0, 5] {
        let free = [Resource::Memory, Resource::Pods].map(|own| view.unrequested(&own, priority));
        for (id, Node { name, taints, .. }) in nodes.iter() {
            lines.push(format!(
                "{name} {taints:?} from {priority}: {} {}",
                free[0][id], free[1][id]
            ));
        }
    }
    for cohort in view.pods().selected(&Selector::default(), None) {
        for Member { name, node, .. } in cohort.members {
            lines.push(format!(
                "{}/{name} on {:?}",
                cohort.namespace,
                node.map(|id| nodes.name(id))
            ));
        }
    }
    lines.push(format!("{} pods stay", count(view).staying()));
    let wanting = Pod::read(Json::Tree(&varied_pod("new", 1, 2))).unwrap().live().unwrap().shape;
    let holders = view.pods().clashing_with(&wanting).into_iter().flat_map(Cohort::nodes);
    lines.extend(holders.map(|id| format!("a port on {}", nodes.name(id))));
    lines.sort();
    lines
}

fn count<'a>(view: &'a View) -> Usage<'a, (), fn(&Shape) -> i64> {
    Usage { view, namespace: "default", key: (), cost: |_| 1 }
}

fn tainted(number: usize, key: &str) -> Value {
    node(number).with(json!({"spec": {"taints": [{"key": key, "effect": "NoSchedule"}]}}))
}

/// Pods of one `variety` share a cohort.
fn varied_pod(name: &str, node: usize, variety: u8) -> Value {
    let plain = pod(name, node, "1Gi");
    match variety {
        0 => plain,
        1 => plain.with_pod(json!({"priority": 9})),
        2 => plain.with_pod(json!({"containers": [{"ports": [{"hostPort": 80}]}]})),
        3 => plain.with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})),
        _ => plain.with_pod(json!({"nodeName": null})),
    }
}

fn names<'a>(cohorts: impl Iterator<Item = Cohort<'a>>) -> Vec<&'a str> {
    let mut names: Vec<_> =
        cohorts.flat_map(|cohort| cohort.members).map(|pod| &*pod.name).collect();
    names.sort_unstable();
    names
}

fn with_pod_added<'a>(view: View<'a>, object: &Value, node: NodeId) -> View<'a> {
    let shape = Pod::read(Json::Tree(object)).unwrap().live().unwrap().shape;
    let [namespace, name] =
        ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap());
    view.with_pods(
        namespace,
        shape,
        vec![Member { name: name.into(), node: Some(node), health: Health::Ready }],
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn pods_removed_in_two_steps_and_pods_added_read_as_in_a_real_cluster(
        pods in proptest::collection::vec((1..=3_usize, 0..5_u8, 0..3_u8), 0..12),
        (new_node, new_variety) in (1..=3_usize, 0..3_u8),
    ) {
        // A pod's name starts with the step that removes it, or with 0.
        let objects = |steps: &[u8]| {
            let chosen = pods.iter().enumerate().filter(|(_, pod)| steps.contains(&pod.2));
            let pods = chosen.map(|(at, (node, variety, step))| varied_pod(&format!("{step}-{at}"), *node, *variety));
            (1..=3).map(node).chain(pods).collect::<Vec<_>>()
        };
        let new = varied_pod("new", new_node, new_variety).with(json!({"metadata": {"namespace": "b"}}));

        let scene = Scene::new(objects(&[0, 1, 2]));
        let base = scene.view();
        let cohorts: Vec<_> = base.index().pods.all().collect();
        let first = base.index().parts(&cohorts, |pod, _| pod.name.starts_with('1'));
        let view = base.clone().without_all(&Removal::of(&first, base.index()));
        let view = view.without_pods(&cohorts, |pod| pod.name.starts_with(['1', '2']));
        let view = with_pod_added(view, &new, new_node - 1);
        prop_assert_eq!(reading(&view), reading(&Scene::new(objects(&[0])).with([new]).view()));
        prop_assert_eq!(reading(&view.without_any_pod()), reading(&Scene::new(objects(&[])).view()));
    }
}

#[test]
fn nodes_added_and_untainted_read_as_in_a_real_cluster() {
    let cordoned = node(3).with(json!({"spec": {"unschedulable": true}}));
    let scene = Scene::new([tainted(1, "stays"), node(2), cordoned, pod("a", 3, "1Gi")]);
    let view = scene.view().with_node(read_value(tainted(4, "new")).unwrap());
    let view = view.with_node_edited(2, |node| node.taints = Box::default());

    let real =
        Scene::new([tainted(1, "stays"), node(2), node(3), tainted(4, "new"), pod("a", 3, "1Gi")]);
    assert_eq!(reading(&view), reading(&real.view()));
}

#[test]
fn what_is_remembered_of_a_label_follows_the_nodes() {
    fn racks(view: &View) -> String {
        let nodes = view.nodes();
        let rack = |id| nodes.get(id).and_then(|node| node.labels.get("rack")).unwrap_or("-");
        nodes.memo().get((), || (0..nodes.id_limit()).map(rack).collect())
    }
    let racked = |number, rack| node(number).with(json!({"metadata": {"labels": {"rack": rack}}}));

    let mut scene = Scene::new([]);
    for (change, expected) in [
        (racked(1, "a"), "a"),
        (racked(1, "b"), "b"),
        (pod("early", 2, "1Gi"), "b-"),
        (racked(2, "c"), "bc"),
    ] {
        scene = scene.with([change]);
        assert_eq!(racks(&scene.view()), expected);
    }
    assert_eq!(racks(&scene.view().with_node(read_value(racked(3, "d")).unwrap())), "bcd");
    let relabel = |node: &mut Node| node.labels = node.labels.with("rack", "e");
    assert_eq!(racks(&scene.view().with_node_edited(0, relabel)), "ec");
    assert_eq!(racks(&scene.view()), "bc");

    assert_eq!(racks(&scene.without_node("node-1").view()), "-c");
}

#[test]
fn removed_and_terminating_pods_are_leaving_and_an_added_pod_can_be_taken_back() {
    let scene =
        Scene::new([node(1), varied_pod("a", 1, 0), varied_pod("b", 1, 0), varied_pod("c", 1, 3)]);
    let base = with_pod_added(scene.view(), &varied_pod("d", 1, 0), 0);
    let cohorts = base.pods().selected(&Selector::default(), None);
    let view = base.clone().without_pods(&cohorts, |pod| &*pod.name != "a");

    let all = Selector::default();
    assert_eq!(names(view.pods().selected(&all, None).into_iter()), ["a"]);
    assert_eq!(names(view.pods().selected_leaving(&all, None).into_iter()), ["b", "c"]);
    assert_eq!(names(base.pods().selected(&all, None).into_iter()), ["a", "b", "d"]);
    let usages = [&view, &base].map(count).map(|own| [own.staying(), own.leaving(), own.added()]);
    assert_eq!(usages, [[1, 2, 0], [3, 1, 1]]);
}

#[test]
fn a_gap_counts_once_its_kind_is_read_through_the_view_or_a_clone() {
    let scene = Scene::new([]).hiding("storageclasses").hiding("namespaces");
    let view = scene.view();
    view.objects(&kinds::CLAIMS);
    assert!(view.gaps_read().is_empty());

    view.clone().without_any_pod().objects(&kinds::STORAGE_CLASSES);
    let gaps: Vec<_> = view.gaps_read().iter().map(ToString::to_string).collect();
    assert_eq!(gaps, ["storageclasses: hidden"]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn nodes_rank_by_name_however_they_come_and_go(
        events in proptest::collection::vec((1..15_usize, any::<bool>()), 0..40),
    ) {
        let mut cluster = Cluster::default();
        for (number, arrives) in events {
            let name = format!("node-{number}");
            if arrives {
                cluster.put(kinds::NODES.project("", &name, Json::Tree(&node(number))).0);
            } else {
                cluster.remove(&kinds::NODES, "", &name);
            }
        }
        let view = View::of(&cluster);
        let mut ids: Vec<_> = view.nodes().iter().map(|(id, _)| id).collect();
        ids.sort_by_key(|id| view.nodes().rank(*id));
        prop_assert!(ids.is_sorted_by_key(|id| view.nodes().name(*id)));
    }
}
