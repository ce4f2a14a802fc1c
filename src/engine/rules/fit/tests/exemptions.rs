//! Who is not denied, because a denial would reach nobody or do harm.

use serde_json::{Value, json};

use super::{big, on};
use crate::engine::review::audit;
use crate::scene::objects::{With, object, pods_of, revision, workload};
use crate::scene::parsed;

const LET_THROUGH: [&str; 1] = ["warn fit-let-through"];
const DENIED: [&str; 1] = ["deny fit-unschedulable"];

fn orphaned(objects: Vec<Value>) -> impl Iterator<Item = Value> {
    objects.into_iter().map(|one| one.with(json!({"metadata": {"ownerReferences": null}})))
}

#[test]
fn what_an_operator_writes_is_allowed_and_still_stuck_in_an_audit() {
    let owned = big("StatefulSet", 3).owned_by(&object("example.com/v1", "Database", "main"));
    let outcome = on(2).create(&owned);
    assert_eq!(on(2).codes(&owned), LET_THROUGH);
    let message = outcome.findings[0].message.to_string();
    assert!(
        message.contains("Database main controls it") && message.contains("2 replicas;"),
        "{message}"
    );
    assert!(!audit::workload(&parsed(&owned), on(2).context()).is_allowed());

    let mut not_controlled = owned;
    not_controlled["metadata"]["ownerReferences"][0]["controller"] = false.into();
    assert_eq!(on(2).codes(&not_controlled), DENIED);

    let spilo = json!({"metadata": {"labels": {"application": "spilo"}}});
    assert_eq!(on(2).codes(&big("StatefulSet", 3).with(spilo)), LET_THROUGH);
    let zalando = on(2).asked_by("system:serviceaccount:db:postgres-operator");
    assert_eq!(zalando.codes(&big("StatefulSet", 3)), LET_THROUGH);
}

#[test]
fn a_create_is_allowed_if_it_would_adopt_running_pods() {
    let (set, deployment) = (big("StatefulSet", 3), big("Deployment", 3));
    let misnamed = set.clone().with(json!({"metadata": {"name": "other"}}));
    let mut restored = revision(&deployment, "a", &[1]);
    restored[0]["metadata"]["ownerReferences"].take();
    for (behaviour, workload, cluster, expected) in [
        ("its orphans", &set, orphaned(pods_of(&set, &[1])).collect(), LET_THROUGH),
        ("pods not named after it", &set, orphaned(pods_of(&misnamed, &[1])).collect(), DENIED),
        ("another's pods", &set, pods_of(&misnamed, &[1]), DENIED),
        ("a restored ReplicaSet", &deployment, restored, LET_THROUGH),
        ("bare pods", &deployment, orphaned(pods_of(&set, &[1])).collect(), DENIED),
    ] {
        assert_eq!(on(2).with(cluster).codes(workload), expected, "{behaviour}");
    }
}

#[test]
fn a_bare_pod_waits_its_turn_only_if_it_completes_and_could_ever_run() {
    let busy = on(1).with(pods_of(&big("StatefulSet", 1), &[1]));
    for (policy, memory, expected) in [
        ("Never", "5Gi", ["warn fit-pending"]),
        ("OnFailure", "5Gi", ["warn fit-pending"]),
        ("Never", "9Gi", DENIED),
        ("Always", "5Gi", DENIED),
    ] {
        let spec = json!({"spec": {"restartPolicy": policy, "containers": [{"name": "a"}]}});
        let pod = object("v1", "Pod", "runner").with(spec).requesting("memory", memory);
        assert_eq!(busy.codes(&pod), expected, "{policy} {memory}");
    }
}

#[test]
fn work_that_is_queued_for_kueue_is_not_judged() {
    let label = json!({"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "team"}}});
    let huge = |kind| workload(kind, "app", 1).requesting("memory", "9Gi");
    for queued in [
        huge("Job").with(label.clone()),
        huge("StatefulSet").with(json!({"spec": {"template": label}})),
        huge("CronJob").with(json!({"spec": {"jobTemplate": label}})),
    ] {
        assert_eq!(on(1).codes(&queued), ["info fit-not-judged"], "{queued}");
    }
}

#[test]
fn a_deployment_that_is_created_paused_is_judged_when_it_resumes() {
    let paused = big("Deployment", 2).with(json!({"spec": {"paused": true}}));
    assert_eq!(on(1).codes(&paused), [""; 0]);
    assert!(!on(1).update(&paused, &big("Deployment", 2)).is_allowed());
}

#[test]
fn the_policy_says_who_is_an_autoscaler() {
    for (user, spec, is_allowed) in [
        ("system:vpa-recommender", json!({}), true),
        ("system:serviceaccount:knative-serving:controller", json!({}), true),
        ("system:serviceaccount:keda:keda-operator", json!({"extraAutoscalerUsers": ["a"]}), true),
        ("system:serviceaccount:default:controller", json!({}), false),
        ("scaler-1", json!({"extraAutoscalerUsers": ["scaler-*"]}), true),
        ("system:vpa-recommender", json!({"autoscalerUsers": []}), false),
    ] {
        let scene = on(1).under("FitPolicy", &spec).asked_by(user);
        let outcome = scene.update(&big("Deployment", 1), &big("Deployment", 2));
        assert_eq!(outcome.is_allowed(), is_allowed, "{user} {spec}");
    }
}

#[test]
fn the_override_counts_on_the_pod_template_too() {
    for (reason, expected) in [("new nodes tonight", ["warn fit-overridden"]), (" ", DENIED)] {
        let metadata = json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": reason}}});
        let annotated = big("StatefulSet", 3).with(json!({"spec": {"template": metadata}}));
        assert_eq!(on(2).codes(&annotated), expected);
    }
}
