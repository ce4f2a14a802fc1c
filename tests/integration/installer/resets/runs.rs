//! What a deploy takes back, what an audit finds, and when an edit ends.

use serde_json::json;

use super::{AS_ROBOT, FLUX, ON_RECORD, await_record, deploy, hears, of_flux, start};
use crate::harness::control_plane::API_PORT;
use crate::harness::objects::{With, global, object, workload};
use crate::harness::{ControlPlane, eventually};

#[test]
fn an_autoscaler_is_left_alone_until_a_deploy_takes_its_replicas_and_the_fixes_work() {
    let (plane, _server) = start("");
    let replicas = |name: &str| {
        plane.api.get(&format!("/apis/apps/v1/namespaces/default/deployments/{name}"))["spec"]["replicas"].take()
    };
    let autoscale = |name: &str| {
        let patch = r#"--subresource=scale --type=merge -p '{"spec":{"replicas":6}}' --field-manager=kube-controller-manager"#;
        plane
            .accepts(&format!("kubectl patch deployment {name} {patch} {AS_ROBOT}"))
            .not_saying("reset");
    };
    for (name, flags) in [("client", ""), ("server", "--server-side --force-conflicts")] {
        let manifest = workload("Deployment", name, 2);
        let without = manifest.clone().with(json!({"spec": {"replicas": null}}));
        deploy(&plane, &manifest, flags);
        autoscale(name);
        plane.accepts("plimsoll audit").not_saying("reset");
        plane
            .accepts("plimsoll check manifest.json")
            .saying("from 6 to 2. It was set by its HorizontalPodAutoscaler");
        assert!(deploy(&plane, &manifest, flags).contains("from 6 to 2"));

        plane.write("without.json", without.to_string());
        plane.accepts("plimsoll check without.json").saying("from 2 to 1, because");
        hears(&plane, &format!("apply -f without.json {flags}"), "from 2 to 1, because");
        autoscale(name);
        if flags.is_empty() {
            plane
                .accepts("plimsoll check without.json")
                .saying("from 6 to 1")
                .saying("set-last-applied");
            plane.accepts("kubectl apply set-last-applied -f without.json");
        }
        plane.accepts("plimsoll check without.json").not_saying("reset");
        assert!(!deploy(&plane, &without, flags).contains("reset"));
        assert_eq!(replicas(name), 6);
    }
}

#[test]
fn a_quantity_that_git_spells_otherwise_still_conflicts() {
    let plane = ControlPlane::with_nodes(1);
    let asking = |memory| workload("Deployment", "web", 1).requesting("memory", memory);
    deploy(&plane, &asking("512Mi"), "--server-side");
    plane.accepts("kubectl set resources deployment web --requests=memory=1Gi");
    for (memory, conflicts) in [("1024Mi", true), ("1Gi", false)] {
        plane.write("next.json", asking(memory).to_string());
        assert_eq!(
            plane.accepts("plimsoll check next.json").stdout.contains("fails on a conflict"),
            conflicts
        );
        assert_eq!(plane.run("kubectl apply --server-side -f next.json").code != 0, conflicts);
    }
}

#[test]
fn an_edit_ends_when_git_catches_up_its_request_is_refused_or_its_object_goes() {
    let (plane, server) = start("");
    deploy(&plane, &of_flux("web"), FLUX);
    plane.accepts("kubectl scale deployment web --replicas=3");
    await_record(&plane, "kubectl scale");
    assert!(
        !deploy(&plane, &of_flux("web").with(json!({"spec": {"replicas": 3}})), FLUX)
            .contains("reset")
    );
    await_record(&plane, r#"\"edits\":[]"#);
    plane.accepts("plimsoll audit").not_saying("reset");

    let writes = server.metric("writes_total hand-edits");
    plane.given(&global("plimsoll.dev/v1alpha1", "FitPolicy", "fit").with(json!({"spec": {}})));
    eventually("fit denies", || {
        plane.run("kubectl scale deployment web --replicas=900 --dry-run=server").code == 1
    });
    plane.rejects("kubectl scale deployment web --replicas=900");
    plane.accepts("kubectl set image deployment web main=app:2");
    await_record(&plane, "app:2");
    eventually("it is counted", || server.metric("writes_total hand-edits") == writes + 1);
    plane.accepts("plimsoll audit").saying("app:2").not_saying("900");

    plane.unregister();
    drop(server);
    plane.accepts("kubectl delete deployment web");
    let server = plane.serve(ON_RECORD);
    await_record(&plane, r#"\"edits\":[]"#);

    // After a rollback, the record may be a later release's.
    let later = json!({"data": {"edits.json": r#"{"version":2}"#}});
    plane.accepts(&format!(
        "kubectl -n plimsoll-system patch configmap plimsoll-hand-edits -p '{later}'"
    ));
    deploy(&plane, &of_flux("web"), FLUX);
    plane.accepts("kubectl set image deployment web main=app:2").saying("will reset");
    eventually("the write fails", || server.metric("writes_total hand-edits error") == 1);
    plane.accepts("plimsoll audit").saying("hand edits of version 1");
}

#[test]
fn under_helms_client_a_value_that_was_undone_or_adopted_is_the_charts_again() {
    let (plane, _server) = start("");
    let web = serde_saphyr::to_string(&workload("Deployment", "web", 77)).unwrap();
    plane.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    plane.write(
        "shop/templates/web.yaml",
        web.replace("77", "{{ .Values.replicas }}").replace("app:1", "app:{{ .Values.tag }}"),
    );
    let upgrade = |values: &str| {
        let check = format!("plimsoll check shop --release shop --set {values}");
        plane
            .accepts(&format!(
                "plimsoll snapshot > cluster.json; {check}; {check} --cluster cluster.json"
            ))
            .not_saying("reset");
        let helm = "helm upgrade --install shop shop --server-side=false --take-ownership";
        plane.accepts(&format!("{helm} --set {values}")).not_saying("reset");
    };
    // kubectl keeps the fields of an object that Helm adopts. Its times are whole seconds.
    plane.accepts("helm template shop shop --set replicas=2,tag=1 | kubectl apply -f -; sleep 1.1");
    upgrade("replicas=2,tag=1");
    upgrade("replicas=3,tag=2");

    plane.accepts("kubectl scale deployment web --replicas=5").saying("from 5 to 3");
    await_record(&plane, r#"\"now\":{\"value\":5}"#);
    plane.accepts("kubectl scale deployment web --replicas=3").not_saying("reset");
    await_record(&plane, r#"\"now\":{\"value\":3}"#);
    hears(&plane, "scale deployment web --replicas=7", "from 7 to 3");
    plane.accepts("plimsoll audit").not_saying("reset");
    upgrade("replicas=4,tag=2");

    plane.accepts("kubectl scale deployment web --replicas=5");
    await_record(&plane, r#"\"now\":{\"value\":5}"#);
    upgrade("replicas=5,tag=3");
    hears(&plane, "scale deployment web --replicas=7", "from 7 to 5");
    upgrade("replicas=6,tag=3");
}

#[test]
fn edits_from_before_plimsoll_are_found_in_helms_records_and_kubectls_annotation() {
    let plane = ControlPlane::with_nodes(2);
    plane.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    plane.write(
        "shop/templates/web.yaml",
        serde_saphyr::to_string(&workload("Deployment", "web", 1)).unwrap(),
    );
    plane.accepts("helm install shop shop --server-side=false");
    plane.given(
        &object("v1", "ConfigMap", "settings")
            .with(json!({"data": {"timeout": "30", "motd": "hello"}})),
    );
    plane.accepts("plimsoll audit --fail-on warn");
    plane.accepts(r#"kubectl scale deployment web --replicas=4; kubectl patch configmap settings -p '{"data":{"timeout":"90","motd":null,"own":"1"}}'"#);

    let report = plane.accepts("plimsoll audit -o json").json();
    let findings = report["results"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|result| result["findings"].as_array().unwrap());
    let told: Vec<_> = findings
        .map(|finding| {
            format!(
                "{}: {}",
                finding["release"],
                finding["message"].as_str().unwrap().lines().next().unwrap()
            )
        })
        .collect();
    assert_eq!(
        told,
        [
            r#""Helm release default/shop": Helm release default/shop will reset Deployment default/web spec.replicas from 4 to 1 at its next upgrade. It was set by kubectl scale."#,
            r#""kubectl apply": kubectl apply will reset ConfigMap default/settings data.motd from unset to the manifest's value at its next run. It was removed after the last deploy."#,
            r#""kubectl apply": kubectl apply will reset ConfigMap default/settings data.timeout from "90" to "30" at its next run. It was set by kubectl-patch."#,
        ]
    );

    plane.accepts("kubectl create serviceaccount viewer; kubectl create clusterrolebinding viewer --clusterrole=view --serviceaccount=default:viewer");
    plane.write_kubeconfig("viewer", Some(("default", "viewer")), API_PORT);
    eventually("the role is in force", || {
        plane.run("plimsoll audit --kubeconfig viewer").stdout.contains("data.timeout")
    });
    plane
        .accepts("plimsoll audit --kubeconfig viewer")
        .saying("cannot read Helm's release records")
        .not_saying("from 4 to 1");
}
