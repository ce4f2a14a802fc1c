//! Accepted warnings, baselines, filters and teams.

use serde_json::{Value, json};

use crate::harness::objects::{With, budget, global, hpa, list, node, pods_of, workload};
use crate::harness::scrapers::{annotated, within};
use crate::harness::{Server, Shell};

const CHECK: &str = "plimsoll check app.json --cluster cluster.json --fail-on warn";
const AUDIT: &str = "plimsoll audit --cluster cluster.json";

fn accepting(object: Value, text: &str) -> Value {
    object.with(json!({"metadata": {"annotations": {"plimsoll.dev/accept": text}}}))
}

/// On three nodes it gets `fit-no-spare-node` and `fit-next-rollout`.
fn tight() -> Value {
    workload("Deployment", "tight", 3).apart()
}

fn slip(name: &str, memory: &str) -> Value {
    workload("Deployment", name, 1).requesting("memory", memory)
}

fn on_three_nodes(others: impl IntoIterator<Item = Value>) -> Shell {
    let shell = Shell::new();
    shell.write("cluster.json", list((1..=3).map(node).chain(others)).to_string());
    shell
}

pub fn findings(report: &Value) -> Vec<&Value> {
    report["results"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|own| own["findings"].as_array().unwrap())
        .collect()
}

#[test]
fn an_annotation_accepts_its_codes_for_its_object_until_its_end_date() {
    let shell = on_three_nodes([]);
    let both = "fit-no-spare-node, fit-next-rollout until 2999-01-01: one {0} per node";
    for (object, code, summary) in [
        (tight(), 1, "2 warnings\n"),
        (accepting(tight(), "fit-no-spare-node: on purpose"), 1, "1 warning, 1 accepted"),
        (annotated(tight(), &json!({"plimsoll.dev/accept": both})), 0, "0 warnings, 2 accepted"),
        (
            list([accepting(slip("a", "1m"), "fit-unit-slip: so"), slip("b", "1m")]),
            1,
            "1 warning, 1 accepted",
        ),
        (
            accepting(slip("a", "1m"), "fit-unit-slip until 2020-01-01: so"),
            1,
            "It was accepted until 2020-01-01.",
        ),
        (accepting(slip("a", "1Gi"), "fit-unit-slp: so"), 1, "Did you mean fit-unit-slip?"),
        (accepting(tight(), both), 0, "0 warnings, 2 accepted"),
    ] {
        shell.write("app.json", object.to_string());
        shell.exits(code, CHECK).saying(summary);
    }
    shell.accepts(CHECK).not_saying("fit-no-spare-node");
    shell.accepts(&format!("{CHECK} -o markdown")).saying("passed").not_saying("fit-no-spare-node");
    shell.accepts(&format!("{CHECK} -o junit")).saying(r#"failures="0""#);
    shell
        .accepts(&format!("{CHECK} --show-accepted"))
        .saying("accepted [fit-no-spare-node]")
        .saying("Accepted until 2999-01-01: one");
    let report = shell.accepts(&format!("{CHECK} -o json")).json();
    assert_eq!(
        findings(&report)[0]["accepted"],
        json!({"reason": "one {0} per node", "until": "2999-01-01"})
    );
    let sarif = shell.accepts(&format!("{CHECK} -o sarif")).json();
    crate::formats::assert_valid_sarif(&sarif);
    assert_eq!(sarif["runs"][0]["results"][0]["suppressions"][0]["kind"], "inSource");
}

#[test]
fn nothing_accepts_a_denial() {
    let shell = on_three_nodes([]);
    shell.write(
        "app.json",
        accepting(slip("huge", "900Gi"), "fit-unschedulable: please").to_string(),
    );
    shell.exits(1, CHECK).saying("1 denied").saying("only warnings can be accepted");
    let half = |name| {
        accepting(
            workload("StatefulSet", name, 2).requesting("memory", "7Gi"),
            "fit-together: please",
        )
    };
    shell.write("app.json", list([half("a"), half("b")]).to_string());
    shell.exits(1, CHECK).saying("denied [fit-together]").not_saying("accepted");
}

#[test]
fn the_webhook_keeps_an_accepted_warning_from_the_client() {
    let held = budget("held", "held", json!({"minAvailable": 1}));
    let shell = on_three_nodes([accepting(held, "budget-blocks-eviction: by hand")]);
    let server = Server::start(&shell, "--cluster=cluster.json");
    let warnings = |object: &Value| {
        server.review("/validate", object, None)["warnings"].as_array().map_or(0, Vec::len)
    };
    assert_eq!(warnings(&tight()), 2);
    assert_eq!(warnings(&accepting(tight(), "fit-no-spare-node: a; fit-next-rollout: b")), 0);
    assert_eq!(warnings(&workload("Deployment", "held", 1)), 0);
    assert_eq!(warnings(&accepting(slip("a", "1Gi"), "because")), 1);
}

#[test]
fn every_kind_that_an_audit_warns_of_can_accept() {
    let alone = workload("StatefulSet", "alone", 1);
    let cordoned = node(4).with(json!({"spec": {"unschedulable": true}}));
    let warned = [
        (budget("alone", "alone", json!({"minAvailable": 1})), "budget-blocks-eviction"),
        (
            hpa("alone", 1, 2).with(json!({"spec": {"scaleTargetRef": {"apiVersion": "v1"}}})),
            "hpa-no-target",
        ),
        (slip("slip", "1m"), "fit-unit-slip"),
        (cordoned, "drain-would-fail"),
    ];
    let rest = [pods_of(&alone, &[4]), vec![alone]].concat();
    let plain = on_three_nodes(warned.iter().map(|(object, _)| object.clone()).chain(rest.clone()));
    plain.exits(1, &format!("{AUDIT} --fail-on warn")).saying("4 warnings");
    let each =
        warned.into_iter().map(|(object, code)| accepting(object, &format!("{code}: known")));
    on_three_nodes(each.chain(rest))
        .accepts(&format!("{AUDIT} --fail-on warn"))
        .saying("0 warnings, 4 accepted");
}

#[test]
fn a_policy_accepts_by_selector_and_switches_no_rule_off() {
    let shell = on_three_nodes([]);
    let spec = json!({"codes": ["fit-unit-slip"], "reason": "tests", "match": {"objectSelector": {"matchLabels": {"app": "test"}}}});
    let policy =
        global("plimsoll.dev/v1alpha1", "AcceptPolicy", "tests").with(json!({"spec": spec}));
    shell.write("accept.json", policy.to_string());
    shell.write(
        "app.json",
        list([slip("a", "1m").of_app("test"), slip("b", "1m"), slip("c", "900Gi")]).to_string(),
    );
    let summary = "1 denied, 0 mutated, 1 warning, 1 accepted";
    shell
        .exits(1, &format!("{CHECK} --policies accept.json --show-accepted"))
        .saying(summary)
        .saying("Accepted by AcceptPolicy tests: tests");
    shell
        .exits(1, "cat accept.json >> cluster.json; plimsoll check app.json --cluster cluster.json")
        .saying(summary);
    shell.write("accept.json", policy.with(json!({"spec": {"until": "soon"}})).to_string());
    shell
        .exits(2, &format!("{CHECK} --policies accept.json"))
        .saying(r#"accept.json:1: spec.until: "soon" is not a date"#);
}

#[test]
fn a_baseline_fails_only_what_is_new_whatever_its_numbers_and_lines() {
    let shell = on_three_nodes([]);
    shell.write("app.json", list([slip("a", "1m"), slip("huge", "900Gi")]).to_string());
    shell.exits(1, &format!("{CHECK} -o json > base.json"));
    let against = format!("{CHECK} --baseline base.json");

    shell.write("app.json", format!("{:#}", list([slip("huge", "800Gi"), slip("a", "2m")])));
    shell
        .accepts(&against)
        .saying("0 warnings, 2 in the baseline")
        .saying("denied [fit-unschedulable]")
        .not_saying("fit-unit-slip");
    let sarif = shell.accepts(&format!("{against} -o sarif")).json();
    assert_eq!(sarif["runs"][0]["results"][0]["baselineState"], "unchanged");
    // A report that was made against a baseline serves as the next.
    shell.accepts(&format!("{against} -o json > next.json; {CHECK} --baseline next.json"));

    for new in
        [slip("b", "1m"), slip("a", "1m").requesting("ephemeral-storage", "1m"), slip("a", "900Gi")]
    {
        shell.write("app.json", new.to_string());
        shell.exits(1, &against);
    }
}

#[test]
fn a_baseline_reads_the_same_however_it_was_saved_and_a_bad_one_names_its_cause() {
    let shell = on_three_nodes([slip("a", "1m")]);
    let mut report = shell.accepts(&format!("{AUDIT} -o json")).json();
    let text = format!("\u{feff}{report:#}\n").replace('\n', "\r\n");
    report["results"][0]["findings"][0].as_object_mut().unwrap().remove("key").unwrap();
    let against = format!("{AUDIT} --fail-on warn --baseline base.json");
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [text.as_bytes(), &utf16, report.to_string().as_bytes()] {
        shell.write("base.json", saved);
        shell.accepts(&against).saying("1 in the baseline");
    }
    for (saved, cause) in [
        ("", "not JSON: EOF"),
        ("warning [fit-unit-slip]", "not JSON: expected value at line 1"),
        (r#"{"runs": []}"#, "missing field `results`"),
        (
            r#"{"results": [{"kind": "Pod", "namespace": "", "name": "a"}]}"#,
            "results[0]: missing field `findings`",
        ),
    ] {
        shell.write("base.json", saved);
        shell.exits(2, &against).saying("--baseline base.json: ").saying(cause).saying("-o json");
    }
    shell.exits(2, &format!("{AUDIT} --baseline absent.json")).saying("absent.json: No such file");
}

#[test]
fn an_audit_is_narrowed_by_label_and_code_names_teams_and_puts_blockages_first() {
    let of_team =
        |object: Value, team: &str| object.with(json!({"metadata": {"labels": {"team": team}}}));
    let shell = on_three_nodes([
        of_team(global("v1", "Namespace", "z"), "zoo"),
        of_team(slip("a", "1m"), "ants"),
        within("z", workload("StatefulSet", "alone", 1)),
        within("z", budget("alone", "alone", json!({"maxUnavailable": 0}))),
        slip("huge", "900Gi"),
    ]);
    let codes = |flags: &str| {
        let text = shell.run(&format!("{AUDIT} {flags}")).stdout;
        text.lines()
            .filter_map(|line| Some(line.split_once(" [")?.1.split_once(']')?.0.to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(codes(""), ["fit-unschedulable", "budget-blocks-eviction", "fit-unit-slip"]);
    assert_eq!(codes("-l team=ants"), ["fit-unit-slip"]);
    assert_eq!(codes("-l team=zoo --team-label team"), ["budget-blocks-eviction"]);
    shell.accepts(&format!("{AUDIT} -l team=zoo")).saying("no object has the labels team=zoo");
    assert_eq!(
        codes("--code 'budget-*,fit-unit-slip'"),
        ["budget-blocks-eviction", "fit-unit-slip"]
    );
    shell.accepts(&format!("{AUDIT} -l team=ants")).saying("1 object audited");
    shell.exits(2, &format!("{AUDIT} --code fit-qouta")).saying("Did you mean fit-quota?");
    let report = shell.run(&format!("{AUDIT} --team-label team -o json")).json();
    let teams: Value =
        report["results"].as_array().unwrap().iter().map(|own| own["team"].clone()).collect();
    assert_eq!(teams, json!([null, "zoo", "ants", "zoo"]));
}

#[test]
fn an_override_is_warned_of_only_once_nothing_needs_it() {
    let overridden = |object: Value| {
        object
            .with(json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "migration"}}}))
    };
    let running = overridden(workload("StatefulSet", "db", 1));
    let shell = on_three_nodes(
        [pods_of(&running, &[1]), vec![running.clone(), overridden(slip("huge", "900Gi"))]]
            .concat(),
    );
    for (manifest, is_unused) in [
        (running.clone(), true),
        (overridden(slip("new", "1Gi")), true),
        (running.requesting("memory", "900Gi"), false),
        (overridden(slip("huge", "900Gi")), false),
        (slip("plain", "1Gi"), false),
    ] {
        shell.write("app.json", manifest.to_string());
        assert_eq!(
            shell.run(CHECK).stdout.contains("[fit-override-unused]"),
            is_unused,
            "{manifest}"
        );
        shell.run("plimsoll check app.json --offline").not_saying("fit-override-unused");
    }
    shell
        .exits(1, AUDIT)
        .saying("warning [fit-override-unused]\n  StatefulSet default/db")
        .saying("note [fit-overridden]\n  Deployment default/huge");
}

#[test]
fn sarif_has_no_placeholder() {
    let shell = on_three_nodes([]);
    shell.write("app.json", accepting(slip("a", "1Gi"), "{0}").to_string());
    let sarif = shell.run(&format!("{CHECK} -o sarif")).json();
    assert!(
        sarif["runs"][0]["results"][0]["message"]["text"].as_str().unwrap().contains(r#""{{0}}""#)
    );
}

#[test]
fn a_code_is_explained_with_no_cluster() {
    let shell = Shell::new();
    shell
        .accepts("plimsoll explain fit-quota")
        .saying("A ResourceQuota has no room")
        .saying("docs/fit.md")
        .not_saying("accept");
    shell
        .accepts("plimsoll explain budget-overlap")
        .saying("plimsoll.dev/accept=\"budget-overlap: ");
    assert_eq!(shell.accepts("plimsoll explain unreadable -o json").json()["severity"], "warn");
    shell.accepts("plimsoll explain codes").saying("hpa-no-target");
    shell.exits(2, "plimsoll explain fit-qota").saying("Did you mean fit-quota?");
}
