//! What the chart renders, with no cluster.

use serde_json::{Value, json};

use crate::harness::{REPO, Shell};

pub fn render(values: &str) -> Vec<Value> {
    let run = Shell::with_tools().accepts(&format!(
        "helm template plimsoll $REPO/deploy/chart -n plimsoll-system --kube-version 1.34.0 {values}"
    ));
    serde_saphyr::from_multiple(&run.stdout).unwrap()
}

pub fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or_else(|| panic!("no {kind}"))
}

#[test]
fn generated_files_are_current() {
    let shell = Shell::with_tools();
    shell.accepts(
        "plimsoll crds | diff -u $REPO/deploy/chart/crds/policies.yaml - || { echo 'run make generate'; exit 1; }",
    );
    let stored: Vec<Value> = serde_saphyr::from_multiple(
        &std::fs::read_to_string(format!("{REPO}/deploy/manifests.yaml")).unwrap(),
    )
    .unwrap();
    assert!(stored == render(""), "run make generate");
}

/// Helm does not upgrade CRDs, and GKE Autopilot refuses objects in `kube-system`.
#[test]
fn nothing_needs_a_newer_crd_or_is_in_kube_system() {
    for object in render("--set mode=enforce") {
        assert!(
            object["spec"]["retired"].is_null() && object["metadata"]["namespace"] != "kube-system",
            "{object}"
        );
    }
}

#[test]
fn an_operator_policy_of_ones_own_brings_its_rights_and_keeps_its_mode() {
    let own = "extraPolicies[0].kind=OperatorPolicy,extraPolicies[0].metadata.name=own,\
               extraPolicies[0].spec.resource.apiVersion=example.com/v1,extraPolicies[0].spec.resource.plural=caches";
    let objects = render(&format!("--set {own},policies.rabbitmq.spec.mode=enforce"));
    let rule =
        json!({"apiGroups": ["example.com"], "resources": ["caches"], "verbs": ["list", "watch"]});
    assert!(of_kind(&objects, "ClusterRole")["rules"].as_array().unwrap().contains(&rule));
    let mode =
        |name| &objects.iter().find(|one| one["metadata"]["name"] == name).unwrap()["spec"]["mode"];
    assert_eq!(
        json!(["own", "rabbitmq", "prometheus"].map(mode)),
        json!([null, "enforce", "warn"])
    );
}

#[test]
fn every_option_renders_the_same_twice_and_with_no_bundle() {
    let values = "-f $REPO/certs/cert-manager.yaml --set mode=enforce,hostNetwork.enabled=true,serviceMonitor.enabled=true \
                  --set prometheusRule.enabled=true,grafanaDashboard.enabled=true,policies.istio.enabled=false";
    Shell::with_tools().accepts(&format!("helm lint --strict $REPO/deploy/chart {values}"));
    let objects = render(values);
    assert!(
        objects == render(values) && !Value::from(objects.clone()).to_string().contains("caBundle")
    );
    assert!(objects.iter().all(|object| object["metadata"]["name"] != "istio"));
    assert_eq!(
        of_kind(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["ports"][0]["containerPort"],
        9443
    );
    assert_eq!(
        of_kind(&objects, "Certificate")["spec"]["dnsNames"][0],
        "plimsoll.plimsoll-system.svc"
    );
    of_kind(&objects, "ServiceMonitor");

    let queries = format!(
        "{}{}",
        of_kind(&objects, "PrometheusRule")["spec"],
        of_kind(&objects, "ConfigMap")["data"]
    );
    let source = std::fs::read_to_string(format!("{REPO}/src/server/metrics/mod.rs")).unwrap();
    for name in queries
        .split("plimsoll_")
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| c != '_' && !c.is_alphabetic()).next())
    {
        assert!(
            source.contains(&format!(
                "\"{}\"",
                name.trim_end_matches("_total").trim_end_matches("_bucket")
            )),
            "{name}"
        );
    }
}

#[test]
fn an_old_server_fails_closed_only_where_that_is_safe() {
    for (version, expected) in [("1.20.3", 0), ("1.25.3", 1), ("1.34.3", 4)] {
        let objects = render(&format!(
            "--set mode=enforce,webhook.failurePolicy=Fail --kube-version {version}"
        ));
        let webhooks =
            of_kind(&objects, "ValidatingWebhookConfiguration")["webhooks"].as_array().unwrap();
        assert_eq!(
            webhooks.iter().filter(|webhook| webhook["failurePolicy"] == "Fail").count(),
            expected,
            "{version}"
        );
    }
}

#[test]
fn nodes_are_left_alone_on_gke_autopilot_or_when_told_to() {
    for (values, sees_cordons) in [
        ("", true),
        ("--set webhook.cordons=false", false),
        ("--api-versions auto.gke.io/v1", false),
        ("--api-versions auto.gke.io/v1 --set webhook.cordons=true", true),
    ] {
        let webhooks = of_kind(&render(values), "ValidatingWebhookConfiguration").to_string();
        assert_eq!(webhooks.contains("\"nodes\""), sees_cordons, "{values}");
    }
}

#[test]
fn a_wrong_value_is_named() {
    let shell = Shell::with_tools();
    for (value, named) in [
        ("mode=strict", "mode"),
        ("replicas=3", "replicas"),
        ("policies.fitt.enabled=false", "policies.fitt"),
        ("certificates.source=existingSecret", "existingSecret"),
    ] {
        shell.exits(1, &format!("helm template $REPO/deploy/chart --set {value}")).saying(named);
    }
}

#[test]
fn common_labels_are_on_every_object_and_pod_and_in_no_selector() {
    let objects = render(
        "-f $REPO/certs/cert-manager.yaml --set mode=enforce,serviceMonitor.enabled=true,prometheusRule.enabled=true \
         --set-json 'commonLabels={\"team\":\"007\",\"app.kubernetes.io/name\":\"other\"}'",
    );
    let pod = &of_kind(&objects, "Deployment")["spec"]["template"];
    for object in objects.iter().chain([pod]) {
        let labels = &object["metadata"]["labels"];
        assert_eq!(
            [&labels["team"], &labels["app.kubernetes.io/name"]],
            ["007", "plimsoll"],
            "{object}"
        );
        assert!(!object["spec"]["selector"].to_string().contains("team"), "{object}");
    }
    assert!(render("--set commonLabels=null") == render(""));
}

#[test]
fn the_readme_gives_the_real_defaults() {
    let [readme, values] = ["README.md", "values.yaml"]
        .map(|file| std::fs::read_to_string(format!("{REPO}/deploy/chart/{file}")).unwrap());
    let values: Value = serde_saphyr::from_str(&values).unwrap();
    let rows: Vec<Vec<_>> = readme
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|line| line.split('`').collect())
        .collect();
    assert!(!rows.is_empty());
    for row in rows {
        let documented: Value = serde_saphyr::from_str(row[3]).unwrap();
        assert_eq!(
            values.pointer(&format!("/{}", row[1].replace('.', "/"))),
            Some(&documented),
            "{row:?}"
        );
    }
}
