//! Folders as people keep them: with files that are no manifests, and some that are broken.

use serde_json::{Value, json};

use crate::harness::Shell;
use crate::harness::objects::{With, budget, list, node, workload};

const CHECK: &str = "plimsoll check repo --cluster nodes.json";
const NO_MANIFESTS: [(&str, &str); 7] = [
    (
        "values.yaml",
        "kind: DaemonSet\nreplicas: 2\nextraObjects:\n  - apiVersion: v1\n    kind: Secret\n",
    ),
    ("package.json", r#"{"name": "docs", "metadata": {"kind": "site"}}"#),
    ("errors.json", r#"["cannot list pods"]"#),
    ("tsconfig.json", "{ // no JSON\n\"strict\": true,,}"),
    ("datasources.yml", "apiVersion: 1\ndatasources: []\n"),
    ("patch.yaml", "- {op: remove, path: /spec}\n"),
    ("values.tpl.yaml", "image: {{ .Values.image }\n"),
];

fn huge() -> Value {
    workload("Deployment", "huge", 1).requesting("memory", "900Gi")
}

fn repository(shell: Shell) -> Shell {
    shell.write("nodes.json", list((1..=3).map(node)).to_string());
    shell.write("repo/z.json", huge().to_string());
    shell
}

#[test]
fn what_is_no_manifest_is_skipped_and_counted_unless_it_is_named() {
    let shell = repository(Shell::new());
    for (name, text) in NO_MANIFESTS {
        shell.write(&format!("repo/{name}"), text);
        shell.exits(2, &format!("plimsoll check repo/{name} --offline")).saying(name);
    }
    shell.accepts("ln -s gone repo/result; ln -s gone repo/.#z.yaml; ln -s . repo/loop");
    let clean = shell.exits(1, CHECK).saying("8 files skipped").saying("1 denied").stdout;
    let report = shell.exits(1, "cp nodes.json repo; plimsoll audit --cluster repo -o json").json();
    assert_eq!(report["skippedFiles"].as_array().unwrap().len(), 8);

    shell.accepts("rm repo/nodes.json");
    for (name, text) in NO_MANIFESTS.into_iter().chain([("z.json", &*huge().to_string())]) {
        let text = format!("\u{feff}{text}").replace('\n', "\r\n");
        shell.write(
            &format!("repo/{name}"),
            text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
        );
    }
    assert_eq!(shell.exits(1, CHECK).saying("8 files skipped").stdout, clean);
}

#[test]
fn a_broken_manifest_is_reported_with_its_place_and_hides_nothing() {
    let web = workload("Deployment", "web", 1);
    let variable = "apiVersion: v1\nkind: Pod\nmetadata: {name: flux}\nspec:\n  containers:\n    - name: a\n      resources: {requests: {cpu: \"${CPU}\"}}\n";
    for (text, place, objects) in [
        (format!("{variable}---\n{web}"), "a.yaml:7: spec.containers[0].resources", 2),
        (
            format!("apiVersion: v1\nkind: [Pod\n---\n{web}\n---\n{variable}"),
            "a.yaml:12: spec.containers",
            2,
        ),
        (format!("# web\n{web}\n---\nreplicas: 3\n"), "a.yaml:4: kind: missing", 2),
        ("kind: Deployment\nmetadata: {name: a}\n".into(), "a.yaml:1: apiVersion: missing", 1),
        ("apiVersion: v1\nkind: Pod\n  metadata: {\n".into(), "a.yaml:3: ", 1),
        ("  apiVersion: v1\n  kind: [Pod\n".into(), "a.yaml:", 1),
        ("ApiVersion: v1\nKind: Pod\n".into(), "a.yaml:1: kind: missing", 1),
        (json!([web]).to_string(), "a.yaml:1: expected a Kubernetes object", 1),
    ] {
        let shell = repository(Shell::new());
        shell.write("repo/a.yaml", &text);
        shell
            .exits(2, CHECK)
            .saying(&format!("error: repo/{place}"))
            .saying(&format!("\n{objects} object"))
            .saying("1 denied");
    }
}

#[test]
fn every_format_shows_what_could_not_be_read_and_no_manifests_are_printed() {
    let shell = repository(Shell::new());
    let flux = workload("Deployment", "flux", 1).requesting("cpu", "${CPU}");
    shell.write(
        "repo/z.json",
        list([flux, budget("flux", "flux", json!({"maxUnavailable": 1}))]).to_string(),
    );
    shell.accepts("ln -s gone repo/app.yaml");
    let run = |format: &str| {
        shell.exits(2, &format!("{CHECK} -o {format}")).saying("error: repo/app.yaml: ")
    };
    run("text").saying("0 warnings, 2 could not be read");
    assert_eq!(run("json").json()["errors"].as_array().unwrap().len(), 2);
    let sarif = run("sarif").json();
    crate::formats::assert_valid_sarif(&sarif);
    assert_eq!(sarif["runs"][0]["invocations"][0]["executionSuccessful"], false);
    run("junit").saying(r#"errors="2""#).saying("<error message=\"repo/z.json:1: ");
    run("markdown").saying("Plimsoll failed").saying("### Could not be read");
    assert_eq!(run("yaml").stdout, "");
}

#[test]
fn a_chart_that_does_not_render_hides_nothing_and_can_be_excluded() {
    let shell = repository(Shell::with_tools());
    shell.write("repo/charts/bad/Chart.yaml", "apiVersion: v2\nname: bad\nversion: 1.0.0");
    shell.write("repo/charts/bad/templates/a.yaml", r#"{{ required "set a host" .Values.host }}"#);
    shell.write(
        "repo/charts/common/Chart.yaml",
        "apiVersion: v2\nname: common\nversion: 1.0.0\ntype: library",
    );
    shell
        .exits(2, CHECK)
        .saying("error: repo/charts/bad: helm failed")
        .saying("set a host")
        .saying("1 denied")
        .saying("1 file skipped");
    for pattern in ["bad", "charts/", "./repo/charts/bad", "'charts/b*'", "'charts/**'"] {
        shell.exits(1, &format!("{CHECK} --exclude {pattern}"));
    }
    shell.exits(2, &format!("{CHECK} --exclude ad"));
    shell.exits(2, &format!("{CHECK} --exclude '[a'")).saying("unclosed character class");
}

#[test]
fn a_cluster_is_a_folder_of_typed_lists_and_one_bad_object_stops_only_what_says_safe() {
    let shell = Shell::new();
    let typed = |kind: &str, api_version: &str, items: Vec<Value>| {
        let bare: Value = items
            .into_iter()
            .map(|item| item.with(json!({"kind": null, "apiVersion": null})))
            .collect();
        json!({"kind": format!("{kind}List"), "apiVersion": api_version, "items": bare}).to_string()
    };
    shell.write("dump/nodes.json", typed("Node", "v1", (1..=3).map(node).collect()));
    shell.write("dump/default/deployments.json", typed("Deployment", "apps/v1", vec![huge()]));
    shell.write("dump/default/errors.json", r#"{"pods": "forbidden"}"#);
    shell.accepts("cp -r $REPO/examples/well-run/chart dump");
    shell
        .exits(1, "plimsoll audit --cluster dump")
        .saying("on the 3 nodes")
        .saying("2 files skipped");

    shell.write(
        "dump/old/a.json",
        workload("Deployment", "flux", 1).requesting("cpu", "${CPU}").to_string(),
    );
    shell
        .exits(2, "plimsoll audit --cluster dump")
        .saying("error: dump/old/a.json:1: ")
        .saying("1 stuck");
    assert_eq!(shell.exits(2, "plimsoll what-if drain node-1 --cluster dump").stdout, "");
    shell.exits(1, "plimsoll audit --cluster dump --exclude old");
    shell.write("dump/old/a.json", r#"{"apiVersion": "v1", "kind": "NodeList", "items": [{"metad"#);
    assert_eq!(
        shell.exits(2, "plimsoll audit --cluster dump").saying("dump/old/a.json:1: EOF").stdout,
        ""
    );
}

#[test]
fn what_helm_says_of_a_pull_is_read_past() {
    let shell = repository(Shell::new());
    let pulled =
        format!("Pulled: example.com/charts/web:1.0.0\nDigest: sha256:{}\n", "0a".repeat(32));
    let web = workload("Deployment", "web", 1);
    let text = format!("{pulled}---\n{web}\n{pulled}---\n{}\n", huge());
    for saved in [text.clone(), text.replace('\n', "\r\n")] {
        shell.write("rendered", saved);
        shell
            .exits(1, "plimsoll check - --cluster nodes.json < rendered")
            .saying("<stdin>:8")
            .saying("2 objects checked");
    }
}
