//! `check` on the rollouts of one input together, and on a change to a namespace's limits.

use serde_json::{Value, json};

use crate::harness::Shell;
use crate::harness::objects::{With, list, node, object, pod, revision, workload};

fn deployment(name: &str, replicas: u32, memory: &str) -> Value {
    workload("Deployment", name, replicas).requesting("memory", memory)
}

/// On nodes of 8Gi. Each Deployment comes with the nodes of its pods.
fn cluster(nodes: usize, running: &[(&Value, &[usize])]) -> Vec<Value> {
    let each = running
        .iter()
        .flat_map(|(set, nodes)| revision(set, "a", nodes).into_iter().chain([(*set).clone()]));
    (1..=nodes).map(node).chain(each).collect()
}

fn restarted(old: &Value) -> Value {
    old.clone().with(json!({"spec": {"template": {"metadata": {"annotations": {"at": "now"}}}}}))
}

/// The exit code, and the text.
fn check(cluster: &[Value], manifests: &[Value]) -> (i32, String) {
    let shell = Shell::new();
    shell.write("cluster.json", list(cluster.to_vec()).to_string());
    shell.write("manifest.json", list(manifests.to_vec()).to_string());
    let run = shell.run("plimsoll check manifest.json --cluster cluster.json");
    (run.code, run.stdout)
}

#[test]
fn a_new_workload_can_take_the_room_that_a_rollout_needs() {
    let web = deployment("web", 2, "5Gi");
    let (cluster, cache) = (cluster(3, &[(&web, &[1, 2])]), deployment("cache", 1, "5Gi"));
    assert!(!check(&cluster, &[restarted(&web)]).1.contains("fit-rollout"));

    let (code, text) = check(&cluster, &[restarted(&web), cache.clone()]);
    assert!(code == 0 && text.contains("[fit-rollout-may-hang]"), "{text}");
    assert!(
        text.contains("a pod of Deployment default/cache holds the room")
            && text.contains("maxUnavailable: 1"),
        "{text}"
    );
    let fixed = restarted(&web)
        .with(json!({"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}}));
    assert!(!check(&cluster, &[fixed, cache]).1.contains("fit-rollout"));
}

#[test]
fn two_rollouts_that_need_the_same_room_are_denied_together() {
    let [web, api] = ["web", "api"].map(|name| deployment(name, 1, "4Gi"));
    let larger = [&web, &api].map(|old| old.clone().requesting("memory", "7Gi"));
    let tight = cluster(2, &[(&web, &[1]), (&api, &[1])]);
    for alone in &larger {
        assert_eq!(check(&tight, std::slice::from_ref(alone)).0, 0);
    }
    let (code, text) = check(&tight, &larger);
    assert!(code == 1 && text.contains("cannot roll out together with the others"), "{text}");
    assert!(text.contains("1 denied") && text.contains("one more node like"), "{text}");
    let (code, text) = check(&cluster(3, &[(&web, &[1]), (&api, &[1])]), &larger);
    assert!(code == 0 && !text.contains("fit-rollout"), "{text}");
}

#[test]
fn a_later_rollout_can_free_the_room_that_an_earlier_one_needs() {
    let (web, api) = (deployment("web", 1, "6Gi"), deployment("api", 1, "3Gi"));
    let mut cluster = cluster(3, &[(&web, &[1]), (&api, &[2])]);
    cluster.push(pod("other", 3, "3Gi"));
    assert_eq!(check(&cluster, &[restarted(&web)]).0, 1);

    let moved = api.clone().with_pod(json!({"nodeSelector": {"kubernetes.io/hostname": "node-3"}}));
    let (code, text) = check(&cluster, &[restarted(&web), moved]);
    assert!(code == 0 && text.contains("only once others of this input have made room"), "{text}");
    assert_eq!(check(&cluster, &[restarted(&web), deployment("api", 0, "3Gi")]).0, 0);
    let staying = api.with_pod(json!({"nodeSelector": {"kubernetes.io/hostname": "node-2"}}));
    assert_eq!(check(&cluster, &[restarted(&web), staying]).0, 1);
}

#[test]
fn two_rollouts_can_swap_their_nodes() {
    let recreated = json!({"spec": {"strategy": {"type": "Recreate"}}});
    let (web, api) = (deployment("web", 1, "4Gi"), deployment("api", 1, "3Gi").with(recreated));
    let cluster = cluster(2, &[(&web, &[2]), (&api, &[1])]);
    let larger = web.clone().requesting("memory", "6Gi");
    let moved = |memory| {
        let selector = json!({"nodeSelector": {"kubernetes.io/hostname": "node-2"}});
        api.clone().with_pod(selector).requesting("memory", memory)
    };
    for alone in [larger.clone(), moved("5Gi")] {
        assert_eq!(check(&cluster, &[alone]).0, 1);
    }
    for both in [[larger.clone(), moved("5Gi")], [moved("5Gi"), larger.clone()]] {
        let (code, text) = check(&cluster, &both);
        assert!(code == 0 && text.matches("have made room").count() == 2, "{text}");
    }
    let (code, text) = check(&cluster, &[larger, moved("9Gi")]);
    assert!(code == 1 && text.contains("2 denied"), "{text}");
}

#[test]
fn a_later_manifest_can_free_the_quota_for_an_end_state() {
    let [web, api] = ["web", "api"].map(|name| deployment(name, 2, "1Gi"));
    let mut cluster = cluster(3, &[(&web, &[1, 2]), (&api, &[2, 3])]);
    let hard = json!({"spec": {"hard": {"requests.memory": "6Gi"}}});
    cluster.push(object("v1", "ResourceQuota", "q").with(hard));
    let larger = web.requesting("memory", "2304Mi");
    let (code, text) = check(&cluster, &[larger.clone(), restarted(&api)]);
    assert!(code == 1 && text.contains("denied [fit-quota]"), "{text}");
    let (code, text) = check(&cluster, &[larger, deployment("api", 0, "1Gi")]);
    assert!(code == 0 && text.contains("have made room"), "{text}");
}

#[test]
fn a_quota_is_judged_by_the_workloads_as_the_input_leaves_them() {
    let web = deployment("web", 3, "1Gi");
    let quota = |hard: &str| {
        object("v1", "ResourceQuota", "q")
            .with(json!({"spec": {"hard": {"requests.memory": hard}}}))
    };
    let mut cluster = cluster(3, &[(&web, &[1, 2, 3])]);
    cluster.push(quota("9Gi").with(json!({"status": {"used": {"requests.memory": "3Gi"}}})));

    let (code, text) = check(&cluster, &[quota("3Gi")]);
    assert!(code == 0 && text.contains("Deployment web could not roll out"), "{text}");
    assert!(
        text.contains("requests.memory of 4Gi in the quota") && !text.contains("skipped"),
        "{text}"
    );
    assert!(check(&cluster, &[quota("4Gi")]).1.contains("0 warnings"));
    let (_, text) = check(&cluster, &[quota("3Gi"), deployment("web", 2, "1Gi")]);
    assert!(!text.contains("fit-limits-tightened"), "{text}");
}
