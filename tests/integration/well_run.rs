//! `examples/well-run` on a real control plane: it gets no warning, and each fault gets one.
//!
//! `PLIMSOLL_UPDATE_EXAMPLE=1` takes its snapshot again.

use serde_json::{Value, json};

use crate::chart::install;
use crate::harness::objects::{HOSTNAME, With, budget, hpa, service, workload};
use crate::harness::{ControlPlane, Shell, wait_for};
use crate::triage::findings;

const EXAMPLE: &str = "$REPO/examples/well-run";
const RELEASES: [&str; 3] = ["web", "worker", "db"];
const SETTLED: &str = "kubectl rollout status deploy,sts --timeout=60s";

fn warnings(report: &Value) -> Vec<String> {
    let told = findings(report).into_iter().filter(|finding| finding["severity"] != "info");
    told.map(|finding| format!("{}: {}", finding["code"], finding["message"]).replace('"', ""))
        .collect()
}

/// The commands that plant each, and those that take it back.
fn faults(plane: &ControlPlane) -> Vec<(&'static str, String, String)> {
    let added = |code: &'static str, object: Value| {
        plane.write(&format!("{code}.json"), object.to_string());
        (
            code,
            format!("kubectl create -f {code}.json"),
            format!("kubectl delete -f {code}.json --cascade=foreground"),
        )
    };
    let upgraded = |code, release: &str, values: &str| {
        let upgrade =
            format!("helm upgrade {release} {EXAMPLE}/chart -f {EXAMPLE}/releases/{release}.yaml");
        (code, format!("{upgrade} --set {values}"), upgrade)
    };
    let edited = |code, plant: &str, mend: &str| {
        (code, format!("kubectl {plant}"), format!("kubectl {mend}"))
    };
    let pinned =
        workload("Deployment", "pinned", 1).with_pod(json!({"nodeSelector": {HOSTNAME: "node-1"}}));
    let again = service("again", "web", "/metrics")
        .with(json!({"metadata": {"annotations": {"prometheus.io/port": "9102"}}}));
    vec![
        upgraded("budget-blocks-eviction", "db", "maxUnavailable=0"),
        upgraded("hpa-does-not-fit", "web", "maxReplicas=500"),
        added("budget-overlap", budget("second", "db", json!({"maxUnavailable": 1}))),
        added("budget-selects-nothing", budget("old", "gone", json!({"maxUnavailable": 1}))),
        added("hpa-no-target", hpa("gone", 1, 2)),
        added("fit-unschedulable", workload("Deployment", "huge", 1).requesting("memory", "900Gi")),
        added("fit-unit-slip", workload("Deployment", "slip", 1).requesting("memory", "512m")),
        added("fit-next-rollout", pinned.spread("one-per-node")),
        added("spread-unknown-value", workload("StatefulSet", "typo", 1).spread("one-per-nod")),
        added("scrape-no-target", service("lost", "wbe", "/metrics")),
        added("scrape-twice", again),
        edited(
            "fit-override-unused",
            "annotate sts db plimsoll.dev/allow-pending=migration",
            "annotate sts db plimsoll.dev/allow-pending-",
        ),
        edited(
            "accept-invalid",
            "annotate hpa web plimsoll.dev/accept=yes",
            "annotate hpa web plimsoll.dev/accept-",
        ),
        edited("installer-hand-edit", "scale sts db --replicas=4", "scale sts db --replicas=3"),
    ]
}

#[test]
fn it_gets_no_warning_and_each_planted_fault_gets_exactly_one() {
    let plane = ControlPlane::with_nodes(6);
    let replicas = install(&plane, "--set mode=enforce");
    plane.accepts(&format!("kubectl apply -f {EXAMPLE}/prometheus.yaml")).not_saying("Warning");
    for step in ["", "--set image=app:2"] {
        for name in RELEASES {
            let values = format!("{EXAMPLE}/releases/{name}.yaml {step}");
            plane.accepts(&format!(
                "plimsoll check {EXAMPLE}/chart --release {name} --values {values} --fail-on warn"
            ));
            plane
                .accepts(&format!(
                    "helm upgrade --install {name} {EXAMPLE}/chart -f {values}; {SETTLED}"
                ))
                .not_saying("Warning");
        }
    }
    let audit = || warnings(&plane.run("plimsoll audit -o json").json());
    assert_eq!(audit(), [""; 0]);
    plane.accepts("plimsoll audit").saying("0 would be denied, none restarts");
    plane.accepts("plimsoll what-if drain node-1");

    // The webhook would stop some of the faults.
    plane.accepts("helm uninstall plimsoll -n plimsoll-system");
    drop(replicas);
    plane.accepts(&format!("for name in web worker db; do helm upgrade $name {EXAMPLE}/chart --reset-values -f {EXAMPLE}/releases/$name.yaml; done; {SETTLED}"));
    if std::env::var_os("PLIMSOLL_UPDATE_EXAMPLE").is_some() {
        plane.accepts(&format!("plimsoll snapshot > {EXAMPLE}/snapshot.json"));
    }
    for (code, plant, mend) in faults(&plane) {
        plane.accepts(&plant);
        if code != "fit-unschedulable" {
            plane.accepts(SETTLED);
        }
        let found = wait_for(code, || Some(audit()).filter(|found| !found.is_empty()));
        assert!(found.len() == 1 && found[0].starts_with(code), "{code}: {found:#?}");
        plane.accepts(&format!("{mend}; {SETTLED}"));
        assert_eq!(audit(), [""; 0], "after {code}");
    }
}

#[test]
fn its_snapshot_gets_no_warning_either() {
    let audit = format!("plimsoll audit --cluster {EXAMPLE}/snapshot.json --fail-on warn");
    Shell::new().accepts(&audit).saying("0 stuck, 0 warnings").saying("0 would be denied");
}
