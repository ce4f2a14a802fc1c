//! Injection over a workload's whole life: nothing restarts that was not asked to.

use serde_json::{Value, json};

use crate::harness::objects::{
    self, HOSTNAME, REQUIRED, With, ZONE, per_node, service, term, uids, workload,
};
use crate::harness::{ControlPlane, eventually};

const WAYS: [(&str, &str); 4] = [
    ("apply", "kubectl apply -f NAME.json"),
    ("server", "kubectl apply --server-side -f NAME.json"),
    // kubectl sends the resource version that it has just read, and can lose to a status write.
    (
        "replace",
        "put() { kubectl replace -f NAME.json; }; put || kubectl create -f NAME.json || put || put",
    ),
    ("helm", "helm upgrade --install NAME ./NAME"),
];

fn stored(plane: &ControlPlane, kind: &str, name: &str) -> Value {
    plane.api.get(&format!("/apis/apps/v1/namespaces/default/{}s/{name}", kind.to_lowercase()))
}

fn template(plane: &ControlPlane, kind: &str, name: &str) -> Value {
    stored(plane, kind, name)["spec"]["template"].take()
}

fn write(plane: &ControlPlane, name: &str, manifest: &Value) {
    plane.write(&format!("{name}.json"), manifest.to_string());
    plane.write(&format!("{name}/Chart.yaml"), "apiVersion: v2\nname: app\nversion: 1.0.0\n");
    plane.write(&format!("{name}/templates/app.yaml"), format!("{manifest:#}"));
}

/// Waits until a new workload labelled `app` would be given this text.
fn await_injection(plane: &ControlPlane, text: &str, is_wanted: bool) {
    let probe = workload("Deployment", "probe", 0)
        .spread("ha")
        .with(json!({"spec": {"template": {"metadata": {"labels": {"tier": "db"}}}}}));
    let path = "/apis/apps/v1/namespaces/default/deployments?dryRun=All";
    eventually("the change is seen", || {
        plane.api.json("POST", path, &probe)["spec"].to_string().contains(text) == is_wanted
    });
}

#[test]
fn the_same_manifest_again_restarts_nothing_even_after_the_service_or_the_policy_has_changed() {
    let plane = ControlPlane::with_nodes(3);
    plane.install_crds();
    plane.accepts("kubectl apply -f $REPO/policies");
    let metrics = |path| {
        service("metrics", "", path)
            .with(json!({"spec": {"selector": {"app": null, "tier": "db"}}}))
    };
    plane.given(&metrics("/first"));
    let _server = plane.serve("");

    // The user has a term, a preference on the key that is injected, and an empty mapping of their own.
    let soft =
        term("other", ZONE).with(json!({"maxSkew": 3, "whenUnsatisfiable": "ScheduleAnyway"}));
    let own = [
        json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("other", HOSTNAME)]}}, "topologySpreadConstraints": [soft]}),
        json!({"affinity": {}}),
    ];
    let mut all = Vec::new();
    for ((way, command), (kind, own)) in WAYS
        .iter()
        .flat_map(|way| ["StatefulSet", "Deployment"].iter().zip(&own).map(move |k| (way, k)))
    {
        let name = format!("{way}-{}", kind.to_lowercase());
        let labels = json!({"spec": {"template": {"metadata": {"labels": {"tier": "db"}}}}});
        write(
            &plane,
            &name,
            &workload(kind, &name, 2).spread("ha").with_pod(own.clone()).with(labels),
        );
        let command = command.replace("NAME", &name);
        plane.accepts(&command);
        let (template, pods) = (template(&plane, kind, &name), uids(&plane.settled(&name, 2, 0)));
        assert!(
            ["/first", "DoNotSchedule", HOSTNAME]
                .iter()
                .all(|text| template.to_string().contains(text))
        );
        all.push((*kind, name, command, template, pods));
    }

    let assert_unmoved = || {
        for (kind, name, command, before, pods) in &all {
            plane.accepts(command);
            plane.accepts(&format!("kubectl scale {kind} {name} --replicas=2"));
            if name.starts_with("apply") {
                plane.accepts(&format!("kubectl diff -f {name}.json"));
            } else if name.starts_with("server") {
                plane.accepts(&format!("kubectl diff --server-side -f {name}.json"));
            }
            assert_eq!(
                (&template(&plane, kind, name), &uids(&plane.pods(name))),
                (before, pods),
                "{name}"
            );
        }
        let revisions = ["replicasets", "controllerrevisions"]
            .map(|plural| plane.api.list(&format!("/apis/apps/v1/{plural}")).len());
        assert_eq!(revisions, [WAYS.len(); 2]);
    };
    assert_unmoved();

    plane.given(&metrics("/second"));
    plane.accepts(r#"kubectl patch spreadpolicy ha --type merge -p '{"spec":{"topologySpread":[{"topologyKey":"rack","maxSkew":2}]}}'"#);
    await_injection(&plane, "/second", true);
    await_injection(&plane, "rack", true);
    assert_unmoved();

    plane.accepts("kubectl delete service metrics; kubectl delete spreadpolicy ha");
    await_injection(&plane, "plimsoll", false);
    assert_unmoved();
}

#[test]
fn rollout_undo_returns_to_the_very_same_revision() {
    let plane = ControlPlane::with_nodes(3);
    plane.given(&service("web", "web", "/first"));
    let _server = plane.serve("");
    plane.given(&workload("Deployment", "web", 2).spread("one-per-node"));
    plane.accepts("kubectl rollout status deployment/web");
    let first = template(&plane, "Deployment", "web");

    plane.given(&service("web", "web", "/second"));
    eventually("the pods follow", || {
        plane.pods("web").iter().all(|pod| pod.to_string().contains("/second"))
    });
    plane.accepts(
        "kubectl set image deployment/web main=app:2; kubectl rollout status deployment/web",
    );
    assert_eq!(
        template(&plane, "Deployment", "web")["metadata"]["annotations"]["prometheus.io/path"],
        "/second"
    );

    plane.accepts("kubectl rollout undo deployment/web; kubectl rollout status deployment/web");
    assert_eq!(template(&plane, "Deployment", "web"), first);
    assert_eq!(plane.api.list("/apis/apps/v1/replicasets").len(), 2);
}

#[test]
fn changing_or_removing_the_label_takes_back_exactly_what_was_injected() {
    let plane = ControlPlane::with_nodes(3);
    let _server = plane.serve("");
    let own = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("other", HOSTNAME)]}}});
    for ((way, command), own) in
        WAYS.iter().zip([own.clone(), json!({}), json!({"affinity": {}}), own])
    {
        let send = |manifest: &Value| {
            write(&plane, way, manifest);
            plane.accepts(&command.replace("NAME", way));
            template(&plane, "StatefulSet", way)
        };
        let plain = workload("StatefulSet", way, 1).with_pod(own);
        let original = send(&plain);
        let spec = |value: &str| send(&plain.clone().spread(value))["spec"].take();
        let terms = |spec: &Value| {
            spec["affinity"]["podAntiAffinity"][REQUIRED].as_array().cloned().unwrap_or_default()
        };
        let constraints = |spec: &Value| {
            spec["topologySpreadConstraints"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|c| c["topologyKey"].clone())
                .collect::<Vec<_>>()
        };

        for (value, apart, even) in [
            ("one-per-node", Some(HOSTNAME), None),
            ("one-per-zone", Some(ZONE), None),
            ("even-nodes", None, Some(HOSTNAME)),
            ("even-zones", None, Some(ZONE)),
            ("ha", Some(HOSTNAME), Some(ZONE)),
        ] {
            let spec = spec(value);
            assert_eq!(
                terms(&spec),
                terms(&original["spec"])
                    .into_iter()
                    .chain(apart.map(|key| term(way, key)))
                    .collect::<Vec<_>>()
            );
            assert_eq!(constraints(&spec), Vec::from_iter(even), "{way} {value}");
        }
        assert_eq!(send(&plain), original, "{way}");
    }
    plane
        .accepts("kubectl label statefulset apply plimsoll.dev/spread=one-per-rack")
        .saying("Known values: even-nodes, even-zones, ha,");
}

#[test]
fn rules_that_the_user_writes_in_place_of_the_label_stay_and_restart_nothing() {
    let plane = ControlPlane::with_nodes(3);
    let _server = plane.serve("");
    // The other ways leave no trace of a value that is in the stored object already.
    for (way, command) in WAYS.iter().filter(|(way, _)| ["apply", "server"].contains(way)) {
        let send = |manifest: &Value| {
            write(&plane, way, manifest);
            plane.accepts(&command.replace("NAME", way));
            template(&plane, "StatefulSet", way)
        };
        let plain = workload("StatefulSet", way, 1);
        let injected = send(&plain.clone().spread("ha"));
        let constraints = &injected["spec"]["topologySpreadConstraints"];
        let by_hand = plain.apart().with_pod(json!({"topologySpreadConstraints": constraints}));

        assert_eq!(send(&by_hand), injected, "{way}");
        plane.accepts(&format!("kubectl set image statefulset/{way} main=app:2"));
        let rolled = template(&plane, "StatefulSet", way);
        assert_eq!(rolled["spec"]["affinity"], injected["spec"]["affinity"], "{way}");
        assert_eq!(&rolled["spec"]["topologySpreadConstraints"], constraints, "{way}");
        assert_eq!(rolled["metadata"]["annotations"], Value::Null, "{way}");
    }
}

#[test]
fn a_term_is_the_users_only_if_their_server_side_apply_lists_it() {
    let plane = ControlPlane::with_nodes(3);
    let _server = plane.serve("");
    let terms = |name| {
        template(&plane, "StatefulSet", name)["spec"]["affinity"]["podAntiAffinity"][REQUIRED]
            .take()
    };
    let listing = |name, terms: &Value| {
        workload("StatefulSet", name, 1)
            .with_pod(json!({"affinity": {"podAntiAffinity": {REQUIRED: terms}}}))
    };
    let apply = |manifest: Value| {
        plane.write("db.json", manifest.to_string());
        plane.accepts("kubectl apply --server-side -f db.json");
    };
    let own = json!([term("other", HOSTNAME)]);

    apply(listing("listed", &own).spread("one-per-node"));
    let both = terms("listed");
    assert_eq!(both, json!([own[0], term("listed", HOSTNAME)]));
    apply(listing("listed", &both));
    assert_eq!(terms("listed"), both);

    apply(listing("unlisted", &own).spread("one-per-node"));
    plane.accepts("kubectl rollout restart statefulset/unlisted");
    plane.accepts("kubectl label statefulset unlisted plimsoll.dev/spread-");
    assert_eq!(terms("unlisted"), own);
}

#[test]
fn labelling_a_statefulset_whose_local_volumes_share_a_node_is_denied() {
    let plane = ControlPlane::with_nodes(3);
    let volumes = ["a", "b"].map(|name| objects::local_volume(name, HOSTNAME, "node-1"));
    plane.given(&objects::list(volumes.into_iter().chain([objects::local_class()])));
    let claims = json!({"spec": {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": objects::claim_spec()}]}});
    plane.given(&workload("StatefulSet", "db", 2).with(claims));
    let pods = plane.settled("db", 2, 0);
    assert_eq!(per_node(&pods), [2]);

    let _server = plane.serve("");
    let denied = plane.rejects("kubectl label statefulset db plimsoll.dev/spread=one-per-node");
    denied.saying(
        "data-db-0 and data-db-1 are both bound to volumes on kubernetes.io/hostname=node-1",
    );
    assert_eq!(uids(&plane.pods("db")), uids(&pods));
}
