//! Scrape annotations: every template kind, either order, and a real Prometheus.

use serde_json::{Value, json};

use crate::harness::http::Http;
use crate::harness::kubelet::POD_HOST;
use crate::harness::objects::{With, global, list, object, service, uids, workload};
use crate::harness::process::Process;
use crate::harness::scrapers::{
    MONITORING, annotation_job, asking, exporter, metrics_service, monitor, prometheus, server,
    with_rule,
};
use crate::harness::{ControlPlane, RUNTIME, eventually, tools, wait_for};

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

#[test]
fn a_prometheus_that_reads_only_pods_scrapes_what_the_service_asks_for() {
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
    plane.settled("websocket", 1, 0);
    await_path(&plane, "websocket", &json!("/websocket/metrics"));

    let discovery =
        json!({"kubernetes_sd_configs": [{"role": "pod", "kubeconfig_file": "kubeconfig"}]});
    let often = json!({"scrape_interval": "1s", "scrape_timeout": "1s"});
    let config =
        json!({"global": often, "scrape_configs": [annotation_job("pod").with(discovery)]});
    plane.write("prometheus.json", config.to_string());

    let address = format!("{}:9090", plane.subnet.host(3));
    let mut command = plane.command(tools::path("prometheus"));
    let _prometheus = Process::spawn(
        command.args(["--config.file=prometheus.json", "--web.listen-address", &address]),
        &plane.path("prometheus.log"),
    );
    let prometheus = Http::new(&format!("http://{address}"), &plane.authority, None);
    let series = wait_for("the pod is scraped", || {
        let answer = prometheus.send("GET", "/api/v1/query?query=sockets_open", "").1;
        let answer: Value = serde_json::from_str(&answer).ok()?;
        answer["data"]["result"].as_array().filter(|series| !series.is_empty()).cloned()
    });
    assert_eq!((series.len(), &series[0]["value"][1]), (1, &json!("7")));
    app.abort();
}

#[test]
fn a_snapshot_has_the_same_targets_as_its_cluster_and_no_credential() {
    let plane = ControlPlane::with_nodes(1);
    for kind in ["Prometheus", "ServiceMonitor", "PodMonitor"] {
        plane.define(MONITORING, kind, "Namespaced");
    }
    plane.accepts(
        "kubectl create namespace monitoring
         kubectl create clusterrolebinding all --clusterrole=view --group=system:serviceaccounts:monitoring",
    );
    let token = json!({"target_label": "__param_token", "replacement": "hunter2"});
    let secrets = json!({"bearer_token": "hunter2", "params": {"key": ["hunter2"]}});
    let jobs = [
        annotation_job("pod"),
        annotation_job("endpoints"),
        with_rule(annotation_job("endpointslice"), token).with(secrets),
    ];
    let endpoint =
        json!({"port": "metrics", "path": "/m?key=hunter2", "proxyUrl": "http://me:hunter2@proxy"});
    let remote = json!({"spec": {"remoteWrite": [{"url": "https://me:hunter2@store"}]}});
    let others = [
        prometheus().with(remote),
        monitor("PodMonitor", "web", &endpoint),
        monitor("ServiceMonitor", "web", &json!({"port": "metrics"})),
        exporter("web", 1),
        asking(metrics_service("web", "web"), "9102"),
    ];
    plane.given(&list(server("any", &jobs).into_iter().chain(others)));
    plane.settled("web", 1, 0);
    plane.accepts("plimsoll snapshot > cluster.json; cat cluster.json").not_saying("hunter2");

    for object in ["deploy/web", "svc/web", "smon/web", "podmonitors.monitoring.coreos.com/web"] {
        let [live, stored] = ["", "--cluster cluster.json"].map(|source| {
            let run = plane.accepts(&format!("plimsoll explain {object} {source} -o json"));
            run.not_saying("hunter2").json()["results"][0]["scrapes"].take()
        });
        let jobs: Vec<_> =
            live.as_array().unwrap().iter().map(|own| own["job"].as_str().unwrap()).collect();
        assert_eq!(
            jobs,
            [
                "endpoints",
                "endpointslice",
                "podMonitor/default/web/0",
                "serviceMonitor/default/web/0"
            ]
        );
        assert_eq!(live, stored, "{object}");
    }

    // A manifest's own config file and monitor take the place of the stored ones.
    let pods_only = server("any", &[annotation_job("pod")]);
    let wrong = monitor("ServiceMonitor", "web", &json!({"port": "none"}));
    plane.write(
        "more.json",
        list([pods_only[1].clone(), wrong, exporter("web", 1).requesting("cpu", "1m")]).to_string(),
    );
    for source in ["", "--cluster cluster.json"] {
        let run = plane.accepts(&format!("plimsoll check more.json {source} -o json"));
        run.saying("scrape-copied").saying("write port: metrics");
    }
}
