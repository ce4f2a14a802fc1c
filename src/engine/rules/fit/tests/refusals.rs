//! Pods that the API server would refuse.

use serde_json::{Value, json};

use super::on;
use crate::engine::rules::Request;
use crate::engine::rules::fit::judge_hook;
use crate::objects::Object;
use crate::objects::meta::Header;
use crate::objects::read_value;
use crate::scene::objects::{With, global, object, workload};

fn signed_in(kind: &str) -> Value {
    workload(kind, "app", 1).with_pod(json!({"serviceAccountName": "robot"}))
}

#[test]
fn a_missing_account_is_warned_about_only_where_accounts_are_known() {
    let account = |name| [object("v1", "ServiceAccount", name)];
    for (behaviour, scene, is_warned) in [
        ("a live cluster", on(1).live(), true),
        ("it exists", on(1).live().with(account("robot")), false),
        ("accounts are hidden", on(1).live().hiding("serviceaccounts"), false),
        ("a hand-written snapshot without any", on(1), false),
        ("one that lists them", on(1).with(account("default")), true),
    ] {
        let expected = Vec::from_iter(is_warned.then_some("warn fit-pods-refused"));
        assert_eq!(scene.codes(&signed_in("Deployment")), expected, "{behaviour}");
    }
    assert_eq!(on(1).live().codes(&workload("Deployment", "app", 1)), [""; 0]);
    let elsewhere = signed_in("Job").with_pod(json!({"schedulerName": "volcano"}));
    assert_eq!(on(1).live().codes(&elsewhere), ["info fit-not-judged", "warn fit-pods-refused"]);
}

#[test]
fn the_warning_names_the_level_and_what_breaks_it() {
    let labels = json!({"pod-security.kubernetes.io/enforce": "baseline"});
    let scene = on(1)
        .with([global("v1", "Namespace", "default").with(json!({"metadata": {"labels": labels}}))]);
    assert_eq!(
        scene
            .create(&workload("DaemonSet", "app", 1).with_pod(json!({"hostPID": true})))
            .warnings(),
        [
            "DaemonSet default/app will get no new pods, because the pod spec breaks the namespace's Pod \
          Security level baseline (host namespaces)"
        ]
    );
}

#[test]
fn a_hook_is_warned_about_if_what_it_needs_comes_later() {
    let helm =
        |phase: &str, weight: &str| json!({"helm.sh/hook": phase, "helm.sh/hook-weight": weight});
    let argo = json!({"argocd.argoproj.io/hook": "PreSync"});
    for (behaviour, of_job, of_account, is_stored, is_warned) in [
        ("an ordinary account", helm("pre-install, pre-upgrade", "0"), json!({}), false, true),
        ("that an earlier release made", helm("pre-upgrade", "0"), json!({}), true, false),
        ("a later hook", helm("pre-install", "-5"), helm("pre-install", "0"), false, true),
        (
            "a hook of the same weight",
            helm("pre-install", "0"),
            helm("pre-install", "0"),
            false,
            false,
        ),
        ("a job that runs last", helm("post-install", "0"), json!({}), false, false),
        ("Argo CD's", argo, json!({}), false, true),
    ] {
        let manifests =
            [(signed_in("Job"), of_job), (object("v1", "ServiceAccount", "robot"), of_account)]
                .map(|(object, annotations)| {
                    object.with(json!({"metadata": {"annotations": annotations}}))
                });
        let names = manifests.clone().map(|one| read_value::<Header>(one).unwrap().into());
        let [job, account] = &manifests.map(Object::from_tree);
        let all = [
            Request::anonymous(&names[0], job, None),
            Request::anonymous(&names[1], account, is_stored.then_some(account)),
        ];
        assert_eq!(judge_hook(all[0], &all, on(1).context()).is_some(), is_warned, "{behaviour}");
    }
}
