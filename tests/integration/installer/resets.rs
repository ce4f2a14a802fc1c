//! Resets under each installer. Only Helm and kubectl run here: the others' writes are imitated, with
//! their field managers and marks.

use serde_json::{Value, json};

use crate::harness::objects::{With, global, object, workload};
use crate::harness::{ControlPlane, Server, eventually};

const ON_RECORD: &str = "--own-namespace=plimsoll-system --no-events";
const AS_ROBOT: &str = "--as=system:serviceaccount:default:robot --as-group=system:masters";
const FLUX: &str = "--server-side --force-conflicts --field-manager=kustomize-controller";
const ARGO: &str = "--field-manager=argocd-controller";

fn start(flags: &str) -> (ControlPlane, Server) {
    let plane = ControlPlane::with_nodes(3);
    plane.accepts("kubectl create namespace plimsoll-system");
    for (api_version, kind) in [
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ("argoproj.io/v1alpha1", "Application"),
        ("helm.cattle.io/v1", "HelmChart"),
    ] {
        plane.define(api_version, kind, "Namespaced");
    }
    plane.install_crds();
    let server = plane.serve(&format!("{ON_RECORD} {flags}"));
    (plane, server)
}

/// Returns the warnings.
fn deploy(plane: &ControlPlane, manifest: &Value, flags: &str) -> String {
    plane.write("manifest.json", manifest.to_string());
    plane.accepts(&format!("kubectl apply -f manifest.json {flags}")).stderr
}

fn marked(name: &str, metadata: &Value) -> Value {
    workload("Deployment", name, 2).with(json!({"metadata": metadata}))
}

fn of_flux(name: &str) -> Value {
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "default"});
    marked(name, &json!({"labels": labels}))
}

fn of_helm(name: &str) -> Value {
    marked(
        name,
        &json!({"annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "default"}}),
    )
}

/// Waits until a dry run of the command is warned of with these words, or with none of a reset.
#[track_caller]
fn hears(plane: &ControlPlane, command: &str, words: &str) {
    let mut heard = String::new();
    let is_heard = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        eventually(command, || {
            heard = plane.accepts(&format!("kubectl {command} --dry-run=server")).stderr;
            if words.is_empty() { !heard.contains("reset") } else { heard.contains(words) }
        })
    }));
    assert!(is_heard.is_ok(), "expected {words:?} in {heard:?}");
}

fn await_record(plane: &ControlPlane, words: &str) {
    let path = "/api/v1/namespaces/plimsoll-system/configmaps/plimsoll-hand-edits";
    eventually(&format!("{words} is recorded"), || {
        plane.api.send("GET", path, "").1.contains(words)
    });
}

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
    plane.write_kubeconfig(
        "viewer",
        Some(("default", "viewer")),
        crate::harness::control_plane::API_PORT,
    );
    eventually("the role is in force", || {
        plane.run("plimsoll audit --kubeconfig viewer").stdout.contains("data.timeout")
    });
    plane
        .accepts("plimsoll audit --kubeconfig viewer")
        .saying("cannot read Helm's release records")
        .not_saying("from 4 to 1");
}

#[test]
fn a_policy_denies_for_its_releases_and_adds_an_installer_and_a_kind() {
    let (plane, _server) = start("");
    plane.define("example.com/v1", "Queue", "Namespaced");
    for policy in super::blocks("resets.md", "## Deny them")
        .iter()
        .chain(&super::blocks("resets.md", "## Add an installer or a kind"))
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
