//! The chart beside a real Prometheus, whose jobs change.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::replicas::Replicas;
use super::{can, helm};
use crate::harness::control_plane::API_PORT;
use crate::harness::kubelet::ROUTABLE;
use crate::harness::objects::{With, is_running, list, uids};
use crate::harness::prometheus::Prometheus;
use crate::harness::scrapers::{
    MONITORING, annotation_job, asking, exporter, metrics_service, monitor, prometheus,
    secretive_server, server, skipping_copies, with_copy, within,
};
use crate::harness::{ControlPlane, eventually, wait_for};

const RELEASE: &str = "kitchen-sink";
/// Each has a Deployment `web`. The last two have the copy that an earlier release made, and the last
/// the relabel rule that went with it.
const NAMESPACES: [&str; 3] = ["fresh", "upgraded", "ruled"];

fn jobs(roles: &[&str]) -> Vec<Value> {
    let each = roles.iter().flat_map(|role| {
        [&NAMESPACES[..2], &NAMESPACES[2..]].map(|names| {
            let discovery = json!([{"role": role, "namespaces": {"names": names}}]);
            let job = annotation_job(role).with(json!({"job_name": format!("{role}-{}", names[0]), "kubernetes_sd_configs": discovery}));
            if names == ["ruled"] && *role != "pod" { skipping_copies(job) } else { job }
        })
    });
    each.collect()
}

fn routable(name: &str) -> Value {
    exporter(name, 2)
        .with(json!({"spec": {"template": {"metadata": {"labels": {ROUTABLE: "true"}}}}}))
}

fn pods(plane: &ControlPlane) -> Vec<Value> {
    plane.api.list("/api/v1/pods?labelSelector=app%3Dweb")
}

fn has_copy(object: &Value) -> bool {
    !object["metadata"]["annotations"]["plimsoll.dev/scrape-source"].is_null()
}

fn let_discover(plane: &ControlPlane, account: &str, binding: &str) {
    plane.accepts(&format!(
        "kubectl -n monitoring create serviceaccount {account}
         kubectl create clusterrole {account} --verb=get,list,watch --resource=pods,services,endpoints
         kubectl create {binding} {account} --clusterrole={account} --serviceaccount=monitoring:{account}"
    ));
}

/// The jobs of each pod's targets, by the pod's namespace and name.
fn targets(prometheus: &Prometheus) -> BTreeMap<String, Vec<String>> {
    let mut by_pod = BTreeMap::<_, Vec<_>>::new();
    for target in &prometheus.targets()[0] {
        let labels = ["namespace", "pod_name"]
            .map(|name| &target["discoveredLabels"][format!("__meta_kubernetes_{name}")]);
        by_pod
            .entry(format!("{}/{}", labels[0], labels[1]))
            .or_default()
            .push(target["scrapePool"].to_string());
    }
    by_pod
}

#[test]
fn each_pod_has_one_target_as_the_jobs_change_and_none_restarts() {
    let plane = ControlPlane::with_nodes(1);
    plane.accepts(
        "for name in monitoring fresh upgraded ruled; do kubectl create namespace $name; done",
    );
    let_discover(&plane, RELEASE, "clusterrolebinding");
    plane.write_kubeconfig("prometheus.kubeconfig", Some(("monitoring", RELEASE)), API_PORT);
    let both = jobs(&["pod", "endpoints"]);
    plane.given(&list(server(RELEASE, &both)));
    plane.given(&list(
        NAMESPACES.map(|name| within(name, asking(metrics_service("web", "web"), "9102"))),
    ));
    plane.given(&list(
        ["upgraded", "ruled"].map(|name| within(name, with_copy(routable("web"), "web"))),
    ));

    helm(&plane, "--set mode=enforce");
    let _replicas = Replicas::start(&plane);
    eventually("the webhook is called", || super::denies(&plane) == Some(true));
    plane.write("web.json", within("fresh", routable("web")).to_string());
    plane.accepts("kubectl apply -f web.json").not_saying("Warning");
    let first = wait_for("the pods run", || {
        Some(pods(&plane)).filter(|all| all.len() == 6 && all.iter().all(is_running))
    });

    let prometheus = Prometheus::start(&plane, "prometheus.kubeconfig", &both);
    for (roles, copied) in [
        (&["pod", "endpoints"][..], &["ruled"][..]),
        (&["pod"], &NAMESPACES),
        (&["pod", "endpoints"], &["ruled"]),
        (&["endpoints"], &[]),
    ] {
        let jobs = jobs(roles);
        plane.given(&list(server(RELEASE, &jobs)));
        eventually(&format!("with {roles:?} only {copied:?} have a copy"), || {
            let is_meant =
                |pod: &Value| copied.iter().any(|name| pod["metadata"]["namespace"] == *name);
            pods(&plane).iter().all(|pod| has_copy(pod) == is_meant(pod))
        });
        prometheus.reload(&jobs);
        eventually(&format!("with {roles:?} each pod has one target"), || {
            let targets = targets(&prometheus);
            targets.len() == 6 && targets.values().all(|jobs| jobs.len() == 1)
        });
        let audit = plane.accepts("plimsoll audit");
        assert!(!audit.stdout.contains("[scrape-"), "{roles:?}: {audit:?}");
    }
    assert_eq!(uids(&pods(&plane)), uids(&first));

    // The template gives up its copy only with a rollout that happens anyway.
    plane.given(&list(server(RELEASE, &both)));
    let template = || {
        plane.api.get("/apis/apps/v1/namespaces/upgraded/deployments/web")["spec"]["template"]
            .take()
    };
    assert!(has_copy(&template()));
    plane.accepts("kubectl -n upgraded set image deployment/web main=app:2");
    assert!(!has_copy(&template()));
}

fn is_copied_to(plane: &ControlPlane, namespace: &str) -> bool {
    let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments?dryRun=All");
    let created = plane.api.json("POST", &path, &within(namespace, exporter("web", 1)));
    has_copy(&created["spec"]["template"])
}

#[test]
fn a_scraper_counts_only_where_it_may_list_pods_and_monitors_are_warned_about() {
    let plane = ControlPlane::with_nodes(1);
    for kind in ["Prometheus", "ServiceMonitor", "PodMonitor"] {
        plane.define(MONITORING, kind, "Namespaced");
    }
    plane.accepts("for name in monitoring tenant; do kubectl create namespace $name; done");
    plane.given(&list(
        ["default", "tenant"]
            .map(|name| within(name, asking(metrics_service("web", "web"), "9102"))),
    ));
    let_discover(&plane, "theirs", "-n tenant rolebinding");
    let theirs = server("theirs", &[annotation_job("pod"), annotation_job("endpoints")]);
    plane.given(&list(theirs));
    helm(&plane, "--set mode=enforce --set rbac.scraperConfigMaps={theirs-config}");
    let replicas = Replicas::start(&plane);
    assert!(!can(&plane, "list configmaps -A") && !can(&plane, "get secrets -n monitoring"));
    eventually("only the tenant's own pods go without a copy", || {
        is_copied_to(&plane, "default") && !is_copied_to(&plane, "tenant")
    });
    plane.accepts("kubectl -n monitoring scale deployment/theirs --replicas=0");
    eventually("one that is scaled to 0 does not count", || is_copied_to(&plane, "tenant"));

    let_discover(&plane, "sealed", "clusterrolebinding");
    plane.given(&secretive_server("sealed"));
    eventually("no copy is made beside unknown jobs", || !is_copied_to(&plane, "default"));
    let declaration = "{namespace: monitoring, name: sealed, reads: [Pods, Services]}";
    plane.accepts("plimsoll audit").saying("scrape-unknown-jobs").saying(declaration);
    eventually("each replica says so once", || {
        replicas
            .running
            .iter()
            .all(|replica| replica.process.log().matches(declaration).count() == 1)
    });
    let declared = json!({"spec": {"scrapers": [{"namespace": "monitoring", "name": "sealed", "reads": ["Pods"]}]}});
    plane.accepts(&format!("kubectl patch scrapepolicy scrape --type=merge -p '{declared}'"));
    eventually("the declaration counts", || is_copied_to(&plane, "default"));
    plane.accepts("plimsoll audit").not_saying("scrape-unknown-jobs");
    plane.accepts("kubectl -n monitoring delete deployment sealed");

    plane.given(&prometheus().with(json!({"spec": {"serviceAccountName": "sealed"}})));
    plane.write("web.json", exporter("web", 1).to_string());
    plane.write(
        "wrong.json",
        monitor("ServiceMonitor", "web", &json!({"port": "9102"})).to_string(),
    );
    plane.write(
        "right.json",
        monitor("ServiceMonitor", "web", &json!({"port": "metrics"})).to_string(),
    );
    let warnings =
        |file: &str| plane.accepts(&format!("kubectl apply --dry-run=server -f {file}")).stderr;
    eventually("a workload is told which monitor would work", || {
        warnings("web.json").contains("kind: PodMonitor")
    });
    plane.given(&exporter("web", 1));
    eventually("a monitor's wrong port is named", || {
        warnings("wrong.json").contains("write port: metrics")
    });
    assert_eq!(warnings("right.json"), "");
    plane.accepts("kubectl apply -f right.json");
    plane.write("headless.json", metrics_service("web-headless", "web").to_string());
    eventually("a second Service doubles it", || warnings("headless.json").contains("twice"));
}
