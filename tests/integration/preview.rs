//! What `audit` foretells, beside what enforcing then does to a restart of every workload.

use serde_json::{Value, json};

use crate::harness::objects::{HOSTNAME, With, ZONE, list, object, service, uids, workload};
use crate::harness::scrapers::{annotated, annotation_job, server, with_copy};
use crate::harness::{ControlPlane, Shell, eventually};

const RECORDS: [(&str, &str); 2] =
    [("spread", "plimsoll.dev/spread-injected"), ("scrape", "plimsoll.dev/scrape-copied")];

/// For three nodes in three zones, and a fourth in the first zone.
fn workloads() -> Vec<Value> {
    let gentle =
        json!({"spec": {"strategy": {"rollingUpdate": {"maxSurge": 0, "maxUnavailable": 1}}}});
    let on = |node: &str| json!({"nodeSelector": {HOSTNAME: node}});
    let mut all = Vec::new();
    for value in ["one-per-node", "one-per-zone", "even-zones", "ha"] {
        for replicas in [2, 4] {
            let name = |prefix: &str| format!("{prefix}-{value}-{replicas}");
            all.push(workload("Deployment", &name("surging"), replicas).spread(value));
            all.push(
                workload("Deployment", &name("gentle"), replicas)
                    .spread(value)
                    .with(gentle.clone()),
            );
            all.push(workload("StatefulSet", &name("set"), replicas).spread(value));
        }
    }
    all.extend([
        workload("Deployment", "plain", 2),
        workload("Deployment", "tight", 4).apart(),
        workload("Deployment", "large", 1).requesting("memory", "5Gi").with_pod(on("node-1")),
        workload("Deployment", "orphaned", 1).with_pod(json!({"nodeSelector": {"pool": "old"}})),
        workload("Deployment", "scraped", 1),
        with_copy(workload("Deployment", "unscraped", 1), "gone"),
        workload("DaemonSet", "agent", 1),
        // Somebody has deleted its injected term, and left the record.
        annotated(
            workload("Deployment", "stripped", 3).spread("one-per-zone"),
            &json!({"plimsoll.dev/spread-injected": json!({"antiAffinity": [ZONE]}).to_string()}),
        ),
    ]);
    all
}

fn records(plane: &ControlPlane, name: &str) -> Vec<Value> {
    let stored = plane.accepts(&format!("kubectl get {name} -o json")).json();
    RECORDS
        .iter()
        .map(|(_, key)| stored["spec"]["template"]["metadata"]["annotations"][key].clone())
        .collect()
}

fn furnished() -> ControlPlane {
    let plane = ControlPlane::with_nodes(4);
    plane.accepts("kubectl create namespace monitoring; kubectl label node node-2 pool=old");
    plane.accepts("kubectl create clusterrolebinding scraper --clusterrole=view --serviceaccount=monitoring:prometheus");
    let scraper = server("prometheus", &[annotation_job("pod")]);
    let services = [service("scraped", "scraped", "/m"), service("agent", "agent", "/m")];
    plane.given(&list(workloads().into_iter().chain(scraper).chain(services)));

    // Two were injected once. The label of one has changed since, and the other has lost it.
    let once = ["relabelled", "unlabelled", "settled"]
        .map(|name| workload("StatefulSet", name, 2).spread("one-per-node"));
    plane.write("once.json", list(once).to_string());
    plane.accepts(
        "plimsoll check once.json -o yaml | kubectl create -f -
         kubectl label sts relabelled --overwrite plimsoll.dev/spread=even-zones
         kubectl label sts unlabelled plimsoll.dev/spread-
         kubectl rollout status deploy,sts,ds --timeout=120s
         kubectl label node node-2 pool-",
    );
    plane
}

#[test]
fn the_preview_is_what_enforcing_does_to_each_restart() {
    let plane = furnished();
    let report = plane.run("plimsoll audit -n default -o json").json();
    let pods = || uids(&plane.api.list("/api/v1/namespaces/default/pods"));
    let before = pods();
    let _server = plane.serve("--mode=enforce");
    eventually("scrape sync has run", || plane.pods("scraped")[0].to_string().contains("/m"));
    assert_eq!((pods(), &report["preview"]["restart"]), (before, &json!(0)));

    let (mut denied, mut changed) = (0, 0);
    for result in report["results"].as_array().unwrap() {
        let name = format!("{}/{}", result["kind"], result["name"]).replace('"', "");
        let preview = &result["nextRollout"];
        let before = records(&plane, &name);
        let restart = plane.run(&format!("kubectl rollout restart {name}"));
        assert_eq!(
            preview["admission"],
            if restart.code == 0 { "allowed" } else { "denied" },
            "{name}: {restart:?}"
        );
        let warns = result["findings"].to_string().contains("fit-next-rollout");
        if restart.code != 0 {
            assert!(warns && restart.stderr.contains("denied the request"), "{name}: {restart:?}");
            denied += 1;
            continue;
        }
        let after = records(&plane, &name);
        for (position, (rule, _)) in RECORDS.into_iter().enumerate() {
            let is_foretold =
                preview["changes"].to_string().contains(&format!("\"code\":\"{rule}-"));
            assert_eq!(is_foretold, before[position] != after[position], "{name}: {rule}");
        }
        changed += usize::from(before != after);
        // One that may hang would leave the next to be judged beside a rollout.
        let finishes = plane
            .run(&format!(
                "kubectl rollout status {name} --timeout={}s",
                if warns { 5 } else { 60 }
            ))
            .code
            == 0;
        assert!(finishes || warns, "{name}");
        if !finishes {
            plane.accepts(&format!("kubectl delete {name} --cascade=foreground"));
        }
    }
    println!(
        "{} workloads: {denied} denied, {changed} changed",
        report["results"].as_array().unwrap().len()
    );
    assert_eq!(report["preview"]["denied"], denied);
    assert!(denied >= 5 && changed >= 15, "{denied} denied, {changed} changed");
}

#[test]
fn the_fix_that_the_warning_gives_ends_it() {
    let shell = Shell::new();
    let audit = "plimsoll audit --cluster cluster.yaml -n shop";
    shell
        .accepts(&format!("cp $REPO/examples/first-day.yaml cluster.yaml; {audit}"))
        .saying("[fit-next-rollout]")
        .saying("maxUnavailable: 1")
        .not_saying("kubectl rollout restart");
    let gentle = "strategy: {rollingUpdate: {maxUnavailable: 1}}";
    shell
        .accepts(&format!("sed -i 's/strategy: .*/{gentle}/' cluster.yaml; {audit}"))
        .not_saying("[fit-next-rollout]")
        .saying("1 workload will change at the next rollout, 0 would be denied, none restarts");
}

#[test]
fn it_does_not_promise_what_it_cannot_see_or_what_a_policy_would_restart() {
    let shell = Shell::new();
    let sync = json!({"spec": {"sync": "Templates"}, "metadata": {"namespace": null}});
    let fit = object("plimsoll.dev/v1alpha1", "FitPolicy", "own");
    let scrape = object("plimsoll.dev/v1alpha1", "ScrapePolicy", "own").with(sync);
    let cluster =
        list([workload("Deployment", "web", 1), service("web", "web", "/m"), fit, scrape]);
    shell.write("cluster.json", cluster.to_string());
    shell
        .accepts("plimsoll audit --cluster cluster.json")
        .saying("0 would be denied, 1 could not be judged, 1 would restart at once");
}

#[test]
fn an_override_that_the_injection_will_need_is_not_called_unused_and_its_loss_is_new() {
    let shell = Shell::new();
    let annotate = r"s#^  name: api$#&\n  annotations: {plimsoll.dev/allow-pending: soon}#";
    shell.accepts(&format!("sed '{annotate}' $REPO/examples/first-day.yaml > cluster.yaml"));
    shell
        .accepts("plimsoll audit --cluster cluster.yaml -n shop -o json | tee base.json")
        .saying("may hang")
        .not_saying("fit-override-unused");
    shell.exits(1, "plimsoll audit --cluster $REPO/examples/first-day.yaml -n shop --baseline base.json --fail-on warn");
}
