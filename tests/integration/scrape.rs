//! Scrape annotations: every template kind, either order, and a real Prometheus.

use serde_json::{Value, json};

use crate::harness::http::Http;
use crate::harness::kubelet::POD_HOST;
use crate::harness::objects::{With, global, object, service, uids, workload};
use crate::harness::process::Process;
use crate::harness::{ControlPlane, REPO, RUNTIME, eventually, tools, wait_for};

fn annotation<'a>(pod: &'a Value, name: &str) -> &'a Value {
    &pod["metadata"]["annotations"][format!("prometheus.io/{name}")]
}

#[track_caller]
fn await_path(plane: &ControlPlane, app: &str, path: &Value) {
    eventually(&format!("the pods of {app} have the path {path}"), || {
        plane.pods(app).iter().all(|pod| annotation(pod, "path") == path)
    });
}

#[test]
fn every_template_kind_is_annotated_and_stays_editable_and_deletable() {
    let plane = ControlPlane::with_nodes(1);
    let kinds = [
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "ReplicationController",
        "Job",
        "CronJob",
    ];
    let names = kinds.map(str::to_lowercase);
    names.iter().for_each(|name| drop(plane.api.create(&service(name, name, "/m"))));
    let _server = plane.serve("");
    for (kind, name) in kinds.iter().zip(&names) {
        let created = plane.api.create(&workload(kind, name, 1));
        let template = if *kind == "CronJob" {
            &created["spec"]["jobTemplate"]["spec"]
        } else {
            &created["spec"]
        }["template"]
            .clone();
        assert_eq!(
            [annotation(&template, "path"), annotation(&template, "port")],
            ["/m", "9102"],
            "{kind}"
        );
    }

    for name in &names {
        plane.accepts(&format!(
            "kubectl annotate --overwrite service {name} prometheus.io/path=/changed"
        ));
    }
    for name in &names[..6] {
        plane.settled(name, 1, 0);
        await_path(&plane, name, &json!("/changed"));
    }
    assert_eq!(plane.api.list("/apis/apps/v1/replicasets").len(), 2);
    plane.accepts("kubectl label job job edited=yes; kubectl delete job job --cascade=foreground");
}

#[test]
fn running_pods_follow_a_service_that_comes_late_changes_and_goes() {
    let plane = ControlPlane::with_nodes(2);
    let server = plane.serve("");
    plane.given(&workload("Deployment", "web", 3));
    let pods = plane.settled("web", 3, 0);
    plane.given(&service("web", "web", "/late"));
    await_path(&plane, "web", &json!("/late"));

    // Istio rewrites the port of one pod, and that one value is no longer ours.
    let rewritten = pods[0]["metadata"]["name"].as_str().unwrap();
    plane
        .accepts(&format!("kubectl annotate --overwrite pod {rewritten} prometheus.io/port=15020"));

    // What changes while Plimsoll is down is caught up with.
    plane.unregister();
    drop(server);
    plane.given(&service("web", "web", "/changed"));
    let server = plane.serve("");
    await_path(&plane, "web", &json!("/changed"));
    assert_eq!(
        plane.pods("web").iter().map(|pod| annotation(pod, "port").clone()).collect::<Vec<_>>(),
        ["15020", "9102", "9102"]
    );

    plane.accepts("kubectl delete service web");
    await_path(&plane, "web", &Value::Null);
    let after = plane.pods("web");
    assert_eq!(after[0]["metadata"]["annotations"], json!({"prometheus.io/port": "15020"}));
    assert!(after[1]["metadata"]["annotations"].is_null());
    assert_eq!(uids(&after), uids(&pods));
    eventually("each pod was written twice, and no more", || {
        server.metric("plimsoll_writes_total scrape ok") == 6
    });
}

#[test]
fn an_operators_pods_are_annotated_and_its_template_is_not_even_by_a_policy_that_patches_them() {
    let plane = ControlPlane::with_nodes(1);
    plane.install_crds();
    let eager = json!({"spec": {"sync": "Templates"}});
    plane.given(&global("plimsoll.dev/v1alpha1", "ScrapePolicy", "eager").with(eager));
    plane.given(&service("db", "db", "/m"));
    let _server = plane.serve("");
    let owner = plane.api.create(&object("v1", "ConfigMap", "owner"));
    plane.api.create(&workload("StatefulSet", "db", 1).owned_by(&owner));
    plane.settled("db", 1, 0);
    await_path(&plane, "db", &json!("/m"));
    let stored = plane.api.get("/apis/apps/v1/namespaces/default/statefulsets/db");
    assert_eq!(stored["metadata"]["generation"], 1);
    assert_eq!(stored["spec"]["template"]["metadata"]["annotations"], Value::Null);
}

#[test]
fn a_policy_can_patch_templates_at_once_or_leave_running_pods_alone() {
    let plane = ControlPlane::with_nodes(1);
    plane.install_crds();
    for (name, sync) in [("eager", "Templates"), ("lazy", "AdmissionOnly")] {
        let spec =
            json!({"sync": sync, "match": {"objectSelector": {"matchLabels": {"app": name}}}});
        plane.given(
            &global("plimsoll.dev/v1alpha1", "ScrapePolicy", name).with(json!({"spec": spec})),
        );
        plane.given(
            &workload("Deployment", name, 1).with(json!({"metadata": {"labels": {"app": name}}})),
        );
        plane.settled(name, 1, 0);
    }
    let _server = plane.serve("");
    let template = |name: &str| {
        plane.api.get(&format!("/apis/apps/v1/namespaces/default/deployments/{name}"))["spec"]["template"].take()
    };
    for name in ["lazy", "eager"] {
        plane.given(&service(name, name, "/m"));
    }
    eventually("the template is patched", || annotation(&template("eager"), "path") == "/m");
    plane.accepts("kubectl delete service eager");
    eventually("and taken back", || template("eager")["metadata"]["annotations"].is_null());
    assert!(
        plane.pods("lazy")[0]["metadata"]["annotations"].is_null()
            && template("lazy")["metadata"]["annotations"].is_null()
    );
}

/// Two jobs as the stock Prometheus chart has them, and a third with the rule from the docs.
fn prometheus_config() -> Value {
    let docs = std::fs::read_to_string(format!("{REPO}/docs/scrape.md")).unwrap();
    let documented: Vec<Value> = serde_saphyr::from_str(
        docs.lines().find(|line| line.starts_with("- {action: drop")).unwrap(),
    )
    .unwrap();
    let job = |name: &str, role: &str, of: &str, extra: &[Value]| {
        let label =
            |setting: &str| format!("__meta_kubernetes_{of}_annotation_prometheus_io_{setting}");
        let rules = [
            json!({"action": "keep", "source_labels": [label("scrape")], "regex": "true"}),
            json!({"source_labels": [label("path")], "target_label": "__metrics_path__", "regex": "(.+)"}),
            json!({"source_labels": ["__address__", label("port")], "target_label": "__address__", "regex": "([^:]+)(?::\\d+)?;(\\d+)", "replacement": "$1:$2"}),
        ];
        json!({"job_name": name, "kubernetes_sd_configs": [{"role": role, "kubeconfig_file": "kubeconfig"}], "relabel_configs": ([&rules, extra].concat())})
    };
    let jobs = [
        job("pods", "pod", "pod", &[]),
        job("stock", "endpoints", "service", &[]),
        job("documented", "endpoints", "service", &documented),
    ];
    json!({"global": {"scrape_interval": "1s", "scrape_timeout": "1s"}, "scrape_configs": jobs})
}

#[test]
fn prometheus_scrapes_the_pod_and_the_documented_rule_drops_the_duplicate() {
    let plane = ControlPlane::with_nodes(1);
    let _server = plane.serve("");
    let pod_ip = plane.subnet.host(POD_HOST);
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind((pod_ip, 8080))).unwrap();
    let app = RUNTIME.spawn(async move {
        use tokio::io::{AsyncReadExt, AsyncWriteExt};
        while let Ok((mut stream, _)) = listener.accept().await {
            let mut request = [0; 2048];
            let _ = stream.read(&mut request).await;
            let status = if request.starts_with(b"GET /websocket/metrics ") {
                "200 OK"
            } else {
                "404 Not Found"
            };
            let _ = stream
                .write_all(format!("HTTP/1.0 {status}\r\n\r\nsockets_open 7\n").as_bytes())
                .await;
        }
    });
    plane.accepts("kubectl apply -f $REPO/examples/scrape");
    let name = plane.settled("websocket", 1, 0)[0]["metadata"]["name"].clone();
    await_path(&plane, "websocket", &json!("/websocket/metrics"));

    // The API server refuses loopback addresses in Endpoints. Discovery needs only the reference to the pod, and the
    // relabelling below points the target back at loopback before anything is scraped.
    let address = json!({"ip": "192.0.2.1", "targetRef": {"kind": "Pod", "namespace": "default", "name": name}});
    let copy = service("twin", "", "/websocket/metrics").with(json!({"spec": {"selector": null}}));
    plane.given(&copy);
    plane.given(
        &crate::harness::objects::object("v1", "Endpoints", "twin")
            .with(json!({"subsets": [{"addresses": [address], "ports": [{"port": 8080}]}]})),
    );
    let mut config = prometheus_config();
    for job in &mut config["scrape_configs"].as_array_mut().unwrap()[1..] {
        job["relabel_configs"]
            .as_array_mut()
            .unwrap()
            .push(json!({"target_label": "__address__", "replacement": format!("{pod_ip}:8080")}));
    }
    plane.write("prometheus.json", config.to_string());

    let address = format!("{}:9090", plane.subnet.host(3));
    let mut command = plane.command(tools::path("prometheus"));
    let _prometheus = Process::spawn(
        command.args(["--config.file=prometheus.json", "--web.listen-address", &address]),
        &plane.path("prometheus.log"),
    );
    let prometheus = Http::new(&format!("http://{address}"), &plane.authority, None);
    let jobs = wait_for("both the pod and the endpoint are scraped", || {
        let answer: Value =
            serde_json::from_str(&prometheus.send("GET", "/api/v1/query?query=sockets_open", "").1)
                .ok()?;
        let mut jobs: Vec<_> = answer["data"]["result"]
            .as_array()?
            .iter()
            .map(|series| series["metric"]["job"].to_string())
            .collect();
        jobs.sort();
        (jobs.len() >= 2).then_some(jobs)
    });
    assert_eq!(jobs, [r#""pods""#, r#""stock""#]);
    let targets = prometheus.get("/api/v1/targets")["data"].take();
    let of_job = |list: &str, job: &str| {
        targets[list]
            .as_array()
            .unwrap()
            .iter()
            .filter(|t| t["discoveredLabels"]["job"] == job)
            .cloned()
            .collect::<Vec<_>>()
    };
    assert_eq!(
        of_job("activeTargets", "pods")[0]["scrapeUrl"],
        format!("http://{pod_ip}:8080/websocket/metrics")
    );
    assert!(of_job("activeTargets", "documented").is_empty());
    assert!(
        of_job("droppedTargets", "documented")
            .iter()
            .any(|target| target["discoveredLabels"]["__meta_kubernetes_pod_name"] == name)
    );
    app.abort();
}
