//! What is said at an edit of an object or of its config, and how a policy changes that.

use serde_json::{Value, json};

use super::{ARGO, FLUX, await_record, deploy, hears, marked, of_flux, of_helm, start};
use crate::harness::eventually;
use crate::harness::objects::{With, object, workload};
use crate::installer::blocks;

#[test]
fn an_edit_is_told_who_undoes_it_when_and_where_to_make_it() {
    let (plane, _server) = start("");
    let owner = plane.api.create(&object("helm.cattle.io/v1", "HelmChart", "parent"));
    let owner = json!({"apiVersion": "helm.cattle.io/v1", "kind": "HelmChart", "name": "parent", "uid": owner["metadata"]["uid"], "controller": true});
    let mode = |mode| json!({"labels": {"addonmanager.kubernetes.io/mode": mode}});
    let argo = json!({"annotations": {"argocd.argoproj.io/tracking-id": "shop:apps/Deployment:default/argo"}});
    let released = json!({"labels": {"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "flux"}});
    let disabled =
        json!({"metadata": {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}});
    let (nothing, applied) =
        (json!({}), |manager: &str| format!("--server-side --field-manager={manager}"));
    for (manifest, flags, words) in [
        (
            of_helm("helm"),
            applied("helm"),
            "Helm release default/helm will fail on a conflict at its next upgrade",
        ),
        (
            marked("released", &released),
            applied("anything"),
            "Flux HelmRelease flux/shop will reset",
        ),
        (
            of_flux("flux"),
            FLUX.into(),
            "at its next reconciliation. Make the change in Git instead.",
        ),
        (of_flux("disabled").with(disabled), FLUX.into(), ""),
        (marked("argo", &argo), ARGO.into(), "Argo CD Application shop will reset"),
        (marked("add-on", &mode("Reconcile")), String::new(), "within a minute"),
        (marked("seeded", &mode("EnsureExists")), String::new(), ""),
        (marked("eks", &nothing), applied("eks"), "The EKS add-on manager may reset"),
        (
            marked("owned", &json!({"ownerReferences": [owner]})),
            applied("its-operator"),
            "The operator of HelmChart parent may reset",
        ),
        (marked("plain", &nothing), String::new(), "kubectl apply will reset"),
        (marked("applied", &nothing), applied("kubectl"), "kubectl apply will fail on a conflict"),
        (marked("unknown", &nothing), applied("a-script"), ""),
    ] {
        deploy(&plane, &manifest, &flags);
        let name = manifest["metadata"]["name"].as_str().unwrap();
        hears(&plane, &format!("scale deployment {name} --replicas=3"), words);
        hears(&plane, &format!("set image deployment {name} main=app:2"), words);
        plane.accepts(&format!("kubectl rollout restart deployment {name}")).not_saying("reset");
        let addition = if name == "flux" { "from 5 to unset" } else { "" };
        hears(
            &plane,
            &format!(r#"patch deployment {name} -p '{{"spec":{{"minReadySeconds":5}}}}'"#),
            addition,
        );
    }

    // A manifest with 1 replica is told from one with none, though both get the same owner.
    deploy(&plane, &workload("Deployment", "one", 1), "");
    deploy(
        &plane,
        &workload("Deployment", "none", 1).with(json!({"spec": {"replicas": null}})),
        "",
    );
    hears(&plane, "scale deployment one --replicas=0", "from 0 to 1");
    hears(&plane, "scale deployment helm --replicas=0", "Helm release default/helm will reset");
    hears(&plane, "scale deployment none --replicas=0", "");
}

#[test]
fn a_config_says_when_and_what_is_ignored_and_its_edit_is_told_what_it_does_not_carry() {
    let (plane, server) = start("");
    let configure =
        |config: &Value, spec: Value| plane.given(&config.clone().with(json!({"spec": spec})));
    let edit = |config: &Value, spec: Value| {
        let old = config.clone().with(json!({"spec": {"source": {"path": "old"}}}));
        server.review("/validate", &old.clone().with(json!({"spec": spec})), Some(&old))["warnings"]
            .to_string()
    };

    let flux = object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps");
    deploy(&plane, &of_flux("web"), FLUX);
    let ignore =
        json!([{"paths": ["/spec/replicas"], "target": {"kind": "Deployment", "name": "w.b"}}]);
    configure(&flux, json!({"interval": "10m", "ignore": ignore}));
    hears(&plane, "set image deployment web main=app:2", "within 10m");
    hears(&plane, "scale deployment web --replicas=3", "");
    configure(&flux, json!({"suspend": true}));
    hears(&plane, "scale deployment web --replicas=3", "once it is resumed");
    plane.accepts("kubectl set image deployment web main=app:2");
    eventually("the edit is known", || {
        edit(&flux, json!({"path": "new"})).contains(r#"from \"app:2\" to \"app:1\""#)
    });
    assert_eq!(edit(&flux, json!({"images": [{"name": "app", "newTag": "2"}]})), "null");
    assert_eq!(edit(&flux, json!({"suspend": true})), "null");

    let release = object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "shop");
    let labels = json!({"helm.toolkit.fluxcd.io/name": "shop", "helm.toolkit.fluxcd.io/namespace": "default"});
    deploy(
        &plane,
        &marked("till", &json!({"labels": labels})),
        "--server-side --field-manager=helm-controller",
    );
    plane.accepts("kubectl scale deployment till --replicas=3");
    let detection = json!({"driftDetection": {"mode": "enabled"}});
    eventually("the edit is known", || edit(&release, detection.clone()).contains("from 3 to 2"));
    let ignoring =
        detection.with(json!({"driftDetection": {"ignore": [{"paths": ["/spec/replicas"]}]}}));
    assert_eq!([edit(&release, ignoring), edit(&release, json!({"interval": "1m"}))], ["null"; 2]);

    let argo = object("argoproj.io/v1alpha1", "Application", "shop");
    deploy(
        &plane,
        &marked("cart", &json!({"labels": {"app.kubernetes.io/instance": "shop"}})),
        ARGO,
    );
    let ignore =
        json!([{"group": "apps", "kind": "Deployment", "jqPathExpressions": [".spec.replicas"]}]);
    let healing =
        json!({"syncPolicy": {"automated": {"selfHeal": true}}, "ignoreDifferences": ignore});
    configure(&argo, healing.clone());
    hears(&plane, "set image deployment cart main=app:2", "within seconds");
    hears(&plane, "scale deployment cart --replicas=3", "at its next sync");
    plane.accepts("kubectl scale deployment cart --replicas=3");
    let parameter = |value| json!({"source": {"helm": {"parameters": [{"name": "cart.replicas", "value": value}]}}});
    eventually("the edit is known", || edit(&argo, parameter("4")).contains("from 3 to 2"));
    assert_eq!(edit(&argo, parameter("3")), "null");
    configure(
        &argo,
        healing.with(json!({"syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]}})),
    );
    hears(&plane, "scale deployment cart --replicas=4", "");
    plane.accepts("plimsoll audit; plimsoll snapshot > cluster.json; plimsoll audit --cluster cluster.json").not_saying("cart spec");

    let chart = object("helm.cattle.io/v1", "HelmChart", "traefik").with(
        json!({"metadata": {"namespace": "kube-system"}, "spec": {"targetNamespace": "default"}}),
    );
    plane.given(&chart);
    deploy(&plane, &of_helm("traefik"), "--field-manager=helm");
    hears(&plane, "scale deployment traefik --replicas=3", "its HelmChart, or a HelmChartConfig");
    plane.accepts("kubectl scale deployment traefik --replicas=3");
    eventually("the edit is known", || {
        edit(&chart, json!({"version": "2"})).contains("from 3 to 2")
    });
    assert_eq!(edit(&chart, json!({"valuesContent": "deployment:\n  replicas: 3\n"})), "null");
    plane.write("chart.json", chart.with(json!({"spec": {"version": "2"}})).to_string());
    plane
        .accepts("plimsoll check chart.json")
        .saying("This edit runs Helm release default/traefik");
}

#[test]
fn a_policy_denies_for_its_releases_and_adds_an_installer_and_a_kind() {
    let (plane, _server) = start("");
    plane.define("example.com/v1", "Queue", "Namespaced");
    for policy in blocks("resets.md", "## Deny them")
        .iter()
        .chain(&blocks("resets.md", "## Add an installer or a kind"))
    {
        if policy.starts_with("apiVersion") {
            plane.given(policy);
        }
    }
    for name in ["payments", "blog"] {
        deploy(&plane, &of_helm(name), "--server-side --field-manager=helm");
    }
    let scale = "kubectl scale deployment payments --replicas=3";
    eventually("it is denied", || plane.run(&format!("{scale} --dry-run=server")).code == 1);
    hears(&plane, "scale deployment blog --replicas=3", "from 3 to 2");
    let denial = plane.rejects(scale).stderr;
    let token = denial.split("allow-reset: \"").nth(1).unwrap().split('"').next().unwrap();
    let patch = |replicas: u32| {
        let patch = json!({"metadata": {"annotations": {"plimsoll.dev/allow-reset": token}}, "spec": {"replicas": replicas}});
        format!("kubectl patch deployment payments -p '{patch}'")
    };
    plane.accepts(&patch(3));
    await_record(&plane, "payments");
    eventually("the token counts once", || {
        plane.run(&format!("{} --dry-run=server", patch(4))).code == 1
    });

    plane.write("manifest.json", of_helm("payments").to_string());
    plane
        .rejects(
            "kubectl apply -f manifest.json --server-side --force-conflicts --field-manager=helm",
        )
        .saying("from 3 to 2");
    plane.exits(1, "plimsoll check manifest.json").saying("allow-reset");
    plane.accepts("kubectl scale deployment payments --replicas=2");

    let queue = object("example.com/v1", "Queue", "mail").with(
        json!({"metadata": {"labels": {"acme.example.com/stack": "post"}}, "spec": {"workers": 2}}),
    );
    deploy(&plane, &queue, "--server-side --field-manager=acme");
    hears(
        &plane,
        r#"patch queue mail --type=merge -p '{"spec":{"workers":8}}'"#,
        "Acme stack post will reset Queue default/mail spec.workers from 8 to 2 within the hour",
    );
}
