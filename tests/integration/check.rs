//! `plimsoll check` on files as people save them, with a snapshot or with no cluster.

use serde_json::{Value, json};

use crate::harness::objects::{self, With, list, object, service, workload};
use crate::harness::{REPO, Shell};

const CHECK: &str = "plimsoll check --cluster $REPO/examples/cluster.yaml";

fn codes(result: &Value) -> Vec<&str> {
    result["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["code"].as_str().unwrap())
        .collect()
}

fn results(shell: &Shell, command: &str) -> Vec<Value> {
    let mut results: Vec<Value> =
        serde_json::from_value(shell.run(&format!("{command} -o json")).json()["results"].take())
            .unwrap();
    results.iter_mut().for_each(|result| drop(result.as_object_mut().unwrap().remove("source")));
    results
}

#[test]
fn every_way_of_saving_a_file_gives_the_clean_files_verdict() {
    let shell = Shell::new();
    let clean = std::fs::read_to_string(format!("{REPO}/examples/memory/deployment.yaml")).unwrap();
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| {
        text.encode_utf16().flat_map(bytes).collect::<Vec<_>>()
    };
    let parsed: Value = serde_saphyr::from_str(&clean).unwrap();
    let anchored = clean
        .replace("matchLabels: {app: orders}", "matchLabels: &labels {app: orders}")
        .replace("labels: {app: orders}\n    spec", "labels: {<<: *labels}\n    spec");
    let variants = [
        clean.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        utf16(&format!("\u{feff}{}", clean.replace('\n', "\r\n")), u16::to_le_bytes),
        utf16(&format!("\u{feff}{clean}"), u16::to_be_bytes),
        format!("# 订单 طلبات 🚢\n---\n---\n{clean}\n---\n# nothing\n...\n").into_bytes(),
        [b"# \xb6\xa9\xb5\xa5 in GBK\n", clean.as_bytes()].concat(),
        anchored.into_bytes(),
        clean
            .replace(
                "      containers:",
                "      affinity:\n      tolerations: ~\n      hostNetwork: no\n      containers:",
            )
            .into_bytes(),
        clean
            .replace("{cpu: 100m, memory: 2Gi}", "{cpu: 0.1, memory: 2147483648}")
            .replace("replicas: 11", "replicas: 013")
            .into_bytes(),
        format!("{:#}", list([parsed.clone()])).into_bytes(),
        serde_saphyr::to_string(&list([parsed])).unwrap().into_bytes(),
    ];
    shell.write("clean.yaml", &clean);
    let expected = results(&shell, &format!("{CHECK} clean.yaml"));
    assert_eq!(expected[0]["fit"], json!({"wanted": 11, "placeable": 10}));
    for (number, variant) in variants.iter().enumerate() {
        shell.write("saved/a b.yaml", variant);
        assert_eq!(results(&shell, &format!("{CHECK} saved")), expected, "variant {number}");
        assert_eq!(
            results(&shell, &format!("cat saved/* | {CHECK} -")),
            expected,
            "variant {number}"
        );
    }
}

#[test]
fn anything_else_gets_its_file_line_and_cause() {
    let shell = Shell::new();
    let head = "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: a\n";
    for (content, expected) in [
        (
            format!("{head}spec:\n  replicas: three\n"),
            "a.yaml:6: spec.replicas: invalid type: string, expected",
        ),
        (
            format!("---\n{head}  labels:\n    on-call: no\n"),
            "a.yaml:7: metadata.labels.on-call: invalid type: boolean",
        ),
        (format!("{head}spec: {{{{ .Values.spec }}}}\n"), "a.yaml:5: a mapping key must be text"),
        (format!("{head}spec:\n\treplicas: 1\n"), "a.yaml:6:"),
        (format!("{head}---\nreplicas: 3\n"), "a.yaml:6: kind: missing"),
        (
            "{\"kind\": \"List\",\n \"items\": [\n  {\"kind\": \"Pod\"}]}".into(),
            "a.yaml:3: apiVersion: missing",
        ),
        ("{\"kind\": \"Pod\",\n \"spec\": [}".into(), "a.yaml:2:"),
        ("- a\n".into(), "a.yaml:1: expected a Kubernetes object"),
        (String::new(), "the input holds no object"),
    ] {
        shell.write("a.yaml", content);
        shell.exits(2, "plimsoll check a.yaml").saying(expected);
    }
    shell.exits(2, "plimsoll check missing.yaml").saying("missing.yaml: No such file");
}

#[test]
fn workloads_that_each_fit_alone_are_judged_together() {
    let shell = Shell::new();
    shell.write(
        "all.json",
        list(
            (1..=9).map(|n| {
                workload("Deployment", &format!("app-{n}"), 2).limited_to("memory", "2Gi")
            }),
        )
        .to_string(),
    );
    let verdicts = results(&shell, &format!("{CHECK} all.json"));
    assert_eq!(
        verdicts.iter().map(|result| result["allowed"] == true).collect::<Vec<_>>(),
        [[true; 5].as_slice(), &[false; 4]].concat()
    );
    assert_eq!(codes(&verdicts[5]), ["fit-together"]);

    let quota = object("v1", "ResourceQuota", "few").with(json!({"spec": {"hard": {"pods": 7}}}));
    shell.write(
        "all.json",
        list([workload("StatefulSet", "a", 2), workload("StatefulSet", "b", 2), quota]).to_string(),
    );
    shell
        .exits(1, &format!("{CHECK} all.json"))
        .saying("StatefulSet default/b fits alone, but not together with StatefulSet default/a");
}

#[test]
fn what_the_input_brings_counts_as_present_whatever_its_order() {
    let shell = Shell::new();
    let app = workload("Deployment", "app", 1).with_pod(
        json!({"volumes": [{"name": "a", "persistentVolumeClaim": {"claimName": "data"}}]}),
    );
    shell.write("1.json", app.to_string());
    assert_eq!(codes(&results(&shell, &format!("{CHECK} 1.json"))[0]), ["fit-waiting"]);

    let claim =
        object("v1", "PersistentVolumeClaim", "data").with(json!({"spec": objects::claim_spec()}));
    let class = objects::local_class().with(json!({"provisioner": "example.com/disks"}));
    shell.write("2.json", list([claim, class, service("app", "app", "/m")]).to_string());
    assert_eq!(codes(&results(&shell, &format!("{CHECK} ."))[0]), ["scrape-copied"]);
}

#[test]
fn with_no_cluster_it_runs_what_it_can_and_prints_manifests_that_need_nothing_more() {
    let shell = Shell::new();
    shell
        .accepts("plimsoll check $REPO/examples/scrape $REPO/examples/elasticsearch -o yaml > mutated.yaml")
        .saying("no cluster was given");
    let mutated = std::fs::read_to_string(shell.path("mutated.yaml")).unwrap();
    assert!(
        mutated.contains("plimsoll.dev/scrape-source")
            && mutated.contains("plimsoll.dev/spread-injected")
    );
    assert!(
        results(&shell, "plimsoll check mutated.yaml")
            .iter()
            .all(|result| result["patch"] == json!([]) && result["fit"].is_null())
    );
    shell
        .accepts("plimsoll check $REPO/examples/scrape")
        .saying("+        prometheus.io/path: /websocket/metrics");
}

#[test]
fn it_has_kubectls_habits() {
    let shell = Shell::with_tools();
    shell.write(
        "many.json",
        list((0..400).map(|n| workload("StatefulSet", &format!("db-{n}"), 1).spread("ha")))
            .to_string(),
    );
    assert_eq!(
        shell
            .accepts("(plimsoll check --offline many.json -o json; echo $? >&2) | head -1")
            .stderr
            .lines()
            .last(),
        Some("0")
    );
    shell.accepts("CLICOLOR_FORCE=1 plimsoll check $REPO/examples/scrape").saying("\u{1b}[");
    shell
        .accepts("NO_COLOR=1 CLICOLOR_FORCE=1 plimsoll check $REPO/examples/scrape")
        .not_saying("\u{1b}[");
    shell
        .accepts("plimsoll check -n shop -f $REPO/examples/scrape")
        .saying("ReplicationController shop/websocket");
    shell.accepts("plimsoll completions bash").saying("--kubeconfig");
    shell
        .accepts("ln -s \"$(command -v plimsoll)\" kubectl-plimsoll; PATH=$PWD:$PATH kubectl plimsoll --help")
        .saying("Usage: kubectl plimsoll");
}
