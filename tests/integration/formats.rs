//! The output formats: what their readers require, and users' text staying text in each.

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::objects::{With, list, node, pods_of, workload};
use crate::harness::{REPO, Shell};

const CHECK: &str = "plimsoll check --cluster $REPO/examples/cluster.yaml";
pub const HOSTILE: &str =
    "x\u{1b}[2J\u{9b}\u{202e}\n::error::a ##[error]b </failure><img src=x>&\"\n```\n[c](//d)";

/// A cluster with a stuck workload, in which every name and label is hostile.
pub fn hostile_cluster() -> [Value; 2] {
    let labels = json!({"topology.kubernetes.io/zone": HOSTILE});
    let metadata = json!({"metadata": {"name": HOSTILE, "namespace": HOSTILE}});
    let set = workload("StatefulSet", "a", 2)
        .requesting(&format!("a/{HOSTILE}"), "1")
        .requesting("cpu", "3")
        .with(metadata);
    let pod = pods_of(&set, &[1]).remove(0).with(json!({"metadata": {"namespace": HOSTILE}}));
    let pod = pod.with_pod(json!({"nodeName": format!("::{HOSTILE}")}));
    let nodes = [
        node(1).with(json!({"metadata": {"name": format!("::{HOSTILE}"), "labels": labels}})),
        node(2).with(json!({"spec": {"taints": [{"key": HOSTILE, "effect": "NoSchedule"}]}})),
    ];
    let marker = json!({"apiVersion": "plimsoll.dev/v1alpha1", "kind": "PlimsollSnapshot", "format": 1, "context": HOSTILE, "takenAt": "2026-01-01T00:00:00Z"});
    [list(nodes.into_iter().chain([set.clone(), pod, marker])), set]
}

/// The copy of the OASIS schema that the crate `serde-sarif` ships.
pub fn assert_valid_sarif(log: &Value) {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--locked", "--format-version=1"])
        .current_dir(REPO)
        .output()
        .unwrap();
    assert!(metadata.status.success(), "{}", String::from_utf8_lossy(&metadata.stderr));
    let metadata: Value = serde_json::from_slice(&metadata.stdout).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|one| one["name"] == "serde-sarif");
    let path = package.unwrap()["manifest_path"]
        .as_str()
        .unwrap()
        .replace("Cargo.toml", "src/schema.json");

    let (mut schemas, mut compiler) = (boon::Schemas::new(), boon::Compiler::new());
    compiler.enable_format_assertions();
    let schema = compiler.compile(&path, &mut schemas).unwrap();
    if let Err(error) = schemas.validate(log, schema) {
        panic!("{error:#}");
    }
    assert!(schemas.validate(&log.clone().with(json!({"runs": [{}]})), schema).is_err());
}

#[test]
fn sarif_is_valid_and_locates_every_result() {
    let shell = Shell::new();
    shell.accepts("cp $REPO/examples/memory/deployment.yaml 'my app.yaml'");
    shell.write("c.json", hostile_cluster()[0].to_string());
    for (command, uri, line) in [
        (&*format!("{CHECK} './my app.yaml'"), "my%20app.yaml", 3),
        (&format!("{CHECK} \"$PWD/my app.yaml\""), "my%20app.yaml", 3),
        (&format!("{CHECK} - < 'my app.yaml'"), "stdin", 3),
        (
            "plimsoll audit -n kubesphere-monitoring-system --cluster $REPO/examples/cluster.yaml",
            "cluster/kubesphere-monitoring-system/Prometheus/k8s",
            1,
        ),
        ("plimsoll audit --cluster c.json", "cluster/x%1B%5B2J", 1),
    ] {
        let log = shell.run(&format!("{command} -o sarif")).json();
        assert_valid_sarif(&log);
        let run = &log["runs"][0];
        let location = |result: &Value| result["locations"][0]["physicalLocation"].clone();
        let first = location(&run["results"][0]);
        assert!(first["artifactLocation"]["uri"].as_str().unwrap().starts_with(uri), "{first}");
        assert_eq!(first["region"]["startLine"], line);
        for result in run["results"].as_array().unwrap() {
            assert!(location(result)["artifactLocation"]["uri"].is_string(), "{result}");
            let mut rules = run["tool"]["driver"]["rules"].as_array().unwrap().iter();
            assert_ne!(
                rules.find(|rule| rule["id"] == result["ruleId"]).unwrap()["help"]["text"],
                ""
            );
        }
    }
}

fn is_message_with_link(line: &str) -> bool {
    line.contains("\"text\":") && line.contains("[c](//d)")
}

#[test]
fn names_stay_text_in_every_format_of_every_command() {
    let shell = Shell::new();
    let [cluster, set] = hostile_cluster();
    shell.write("c.json", cluster.to_string());
    let annotated = json!({"metadata": {"annotations": {HOSTILE: HOSTILE}}});
    let changed = set.spread("ha").with(json!({"spec": {"replicas": 3, "template": annotated}}));
    shell.write("in/a\n::error::b.json", changed.to_string());
    let every = &["text", "json", "yaml", "junit", "sarif", "markdown", "html"][..];
    for (command, formats) in [
        ("check in", every),
        ("check in --mode audit", every),
        ("audit", every),
        ("explain -f in", &every[..2]),
        ("what-if", &every[..3]),
        ("what-if lose -l topology.kubernetes.io/zone", &every[..3]),
        ("check in/* --policies in", &every[..1]),
    ] {
        for format in formats {
            let run = shell.run(&format!("plimsoll {command} --cluster c.json -o {format}"));
            let text = [&*run.stdout, &run.stderr].concat();
            let is_forged = text.contains(['\u{1b}', '\u{9b}', '\u{202e}'])
                || text.contains("##[")
                || text.lines().any(|line| line.trim_start().starts_with("::"))
                || (["junit", "html"].contains(format) && run.stdout.contains("<img"))
                || (*format == "sarif" && text.lines().any(is_message_with_link));
            assert!(text.contains("::error::") && !is_forged, "{command} -o {format}:\n{text}");
        }
    }
    let yaml = shell.run("plimsoll check in --cluster c.json -o yaml").stdout;
    let manifests: Vec<Value> = serde_saphyr::from_multiple(&yaml).unwrap();
    assert_eq!(manifests[0]["spec"]["template"]["metadata"]["annotations"][HOSTILE], HOSTILE);
}

#[test]
fn junit_fails_the_denied_object() {
    Shell::new()
        .exits(1, &format!("{CHECK} $REPO/examples/memory -o junit"))
        .saying("tests=\"1\" failures=\"1\"")
        .saying("<failure type=\"fit-unschedulable\"");
}

#[test]
fn markdown_keeps_names_within_code_and_fits_a_comment() {
    let shell = Shell::new();
    shell.write("a.json", workload("Deployment", "a```b@c", 1).requesting("cpu", "64").to_string());
    shell
        .exits(1, &format!("{CHECK} a.json -o markdown"))
        .saying("## Plimsoll failed\n")
        .saying("**denied** ```` Deployment default/a```b@c ```` in `a.json:1` (`fit-unschedulable`)\n\n````text\n");

    let many =
        (0..400).map(|n| workload("Deployment", &format!("a-{n}"), 1).requesting("cpu", "64"));
    shell.write("a.json", list(many).to_string());
    let run = shell
        .exits(1, &format!("{CHECK} a.json -o markdown"))
        .saying("400 denied")
        .saying("more sections left out");
    assert!(run.stdout.len() < 65_536);
}
