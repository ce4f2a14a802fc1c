//! Custom resources through the real API server. Where pods are needed, a StatefulSet that the test
//! makes stands in for the operator.

use serde_json::{Value, json};

use crate::harness::control_plane::API_PORT;
use crate::harness::objects::{With, global, list, node, object, workload};
use crate::harness::server::Server;
use crate::harness::{ControlPlane, REPO, Shell, eventually};

const POLICY: &str = "$REPO/examples/operator/policy.yaml";

fn cache(members: u32, memory: &str) -> Value {
    object("example.com/v1", "Cache", "a")
        .with(json!({"spec": {"members": members, "memory": memory}}))
}

pub fn prometheus(memory: &str) -> Value {
    let spec = json!({"replicas": 2, "shards": 1, "resources": {"requests": {"memory": memory}}});
    object("monitoring.coreos.com/v1", "Prometheus", "main").with(json!({"spec": spec}))
}

fn run_pods(plane: &ControlPlane, name: &str, labels: &Value, replicas: u32) {
    let labelled = json!({"spec": {"template": {"metadata": {"labels": labels}}}});
    plane
        .given(&workload("StatefulSet", name, replicas).requesting("memory", "5Gi").with(labelled));
    plane.settled(name, replicas as usize, 0);
}

#[test]
fn creates_updates_and_scales_are_judged_by_a_policy_that_came_before_its_kind() {
    let plane = ControlPlane::with_nodes(3);
    plane.install_crds();
    let _server = plane.serve("");
    let status = || plane.accepts("kubectl get operatorpolicy cache").stdout;
    plane.accepts(&format!("kubectl apply -f {POLICY}"));
    eventually("the policy waits", || status().contains("waiting for the kind Cache"));
    plane.define_scalable("example.com/v1", "Cache", ".spec.members");
    eventually("the policy is in force", || status().contains("in force"));

    let apply = |resource: &Value| {
        plane.write("cache.json", resource.to_string());
        "kubectl apply -f cache.json"
    };
    plane.rejects("kubectl apply -f $REPO/examples/operator/cache.yaml").saying("spec.members: 3");
    plane.accepts(apply(&cache(2, "5Gi")));
    run_pods(&plane, "cache-a", &json!({"example.com/cache": "a"}), 2);

    plane.accepts(apply(&cache(2, "8Gi"))).not_saying("can be placed");
    plane.rejects(apply(&cache(2, "9Gi"))).saying("Cache default/a needs 2 pods (spec.members)");
    eventually("a scale is judged", || {
        plane.run("kubectl scale cache a --replicas=4 --dry-run=server").code == 1
    });
    plane.rejects("kubectl scale cache a --replicas=4").saying("spec.members: 3");
    plane.accepts("kubectl scale cache a --replicas=3");
    plane.accepts(apply(&cache(2, "lots"))).saying("it could not be read: spec.memory");

    let reason = json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "nodes come"}}});
    plane.accepts(apply(&cache(9, "5Gi").with(reason)));
    plane.accepts(apply(&cache(9, "5Gi")));
    plane.accepts("kubectl scale cache a --replicas=8").not_saying("can be placed");
    let path = "/apis/example.com/v1/namespaces/default/caches/a";
    let stuck = plane.api.get(path).with(json!({"status": {"phase": "Stuck"}}));
    assert_eq!(plane.api.send("PUT", &format!("{path}/status"), stuck.to_string()).0, 200);
    plane.exits(1, "plimsoll audit").saying("Cache default/a needs 8 pods");

    let misspelt = format!("sed s/tolerations:/toleration:/ {POLICY} | kubectl apply -f -");
    plane.rejects(&misspelt).saying("spec.podSets[0].template[0].merge.spec.toleration");
}

#[test]
fn a_prometheus_scales_by_its_shards_and_a_snapshot_judges_it_as_the_cluster_does() {
    let plane = ControlPlane::with_nodes(3);
    plane.define_scalable("monitoring.coreos.com/v1", "Prometheus", ".spec.shards");
    let _server = plane.serve("");
    let env = json!([{"name": "TOKEN", "value": "hunter2"}]);
    let secrets =
        json!({"remoteWrite": [{"url": "hunter2"}], "containers": [{"name": "a", "env": env}]});
    let stored = prometheus("5Gi").with(json!({"spec": secrets}));
    plane.given(&stored);
    let labels = json!({"app.kubernetes.io/name": "prometheus", "prometheus": "main"});
    run_pods(&plane, "prometheus-main", &labels, 2);
    eventually("a second shard is denied", || {
        let scale = plane.run("kubectl scale prometheus main --replicas=2 --dry-run=server");
        scale.stderr.contains("needs 4 pods (spec.shards times spec.replicas)")
    });

    plane.accepts("plimsoll snapshot > snapshot.json; cat snapshot.json").not_saying("hunter2");
    for cluster in ["", "--cluster snapshot.json"] {
        let check = |code, change: Value| {
            plane.write("new.json", stored.clone().with(json!({"spec": change})).to_string());
            plane.exits(code, &format!("plimsoll check new.json {cluster} -o json")).json()
        };
        assert_eq!(check(0, json!({}))["results"][0]["fit"], Value::Null, "nothing changes");
        assert_eq!(check(0, json!({"replicas": 3}))["results"][0]["fit"]["placeable"], 3);
        assert_eq!(
            check(1, json!({"replicas": 4}))["results"][0]["findings"][0]["policy"],
            "prometheus"
        );
        for name in ["prom/main", "prometheuses.monitoring.coreos.com main"] {
            let explained = plane.accepts(&format!("plimsoll explain {name} {cluster}"));
            explained.saying("Prometheus default/main fits: 2 of 2");
        }
        plane.exits(2, &format!("plimsoll explain prom/other {cluster}")).saying("not found");
    }
}

#[test]
fn a_snapshot_that_never_recorded_the_kind_causes_no_denial_of_what_runs() {
    let released = std::fs::read_to_string(format!("{REPO}/tests/fixtures/released/snapshot.json"));
    let released: Value = serde_json::from_str(&released.unwrap()).unwrap();
    let marker = released["items"].as_array().unwrap().last().unwrap().clone();
    let pending = object("v1", "Pod", "prometheus-main-0").with(json!({
        "metadata": {"labels": {"app.kubernetes.io/name": "prometheus", "prometheus": "main"}},
        "spec": {"containers": [{"resources": {"requests": {"memory": "90Gi"}}}]},
    }));
    let shell = Shell::new();
    shell.write("new.json", prometheus("900Gi").to_string());
    // An installer's target is in such a snapshot with only some of its fields.
    shell.write(
        "stuck.json",
        list([node(1), pending, prometheus("1Gi"), marker.clone()]).to_string(),
    );
    shell.write("empty.json", list([node(1), marker]).to_string());

    shell.accepts("plimsoll check new.json --cluster stuck.json").saying("That is not certain");
    shell.accepts("plimsoll audit --cluster stuck.json").saying("not in the snapshot");
    shell.exits(1, "plimsoll check new.json --cluster empty.json");
}

#[test]
fn a_related_object_counts_wherever_it_stands_in_the_input() {
    let pool = object("kafka.strimzi.io/v1", "KafkaNodePool", "brokers").with(json!({
        "metadata": {"labels": {"strimzi.io/cluster": "events"}},
        "spec": {"replicas": 1, "resources": {"requests": {"memory": "64Gi"}}},
    }));
    let shell = Shell::new();
    shell.write("cluster.json", node(1).to_string());
    shell.write("pool.json", pool.to_string());
    shell.write("kafka.json", object("kafka.strimzi.io/v1", "Kafka", "events").to_string());
    shell.accepts("plimsoll check pool.json --cluster cluster.json").saying("does not exist yet");
    shell.exits(1, "plimsoll check pool.json kafka.json --cluster cluster.json");

    let under_others =
        "plimsoll check pool.json --cluster cluster.json --policies $REPO/policies/fit.yaml";
    shell.accepts(under_others).saying("KafkaNodePool is not judged");
}

#[test]
fn an_unchanged_manifest_is_no_rollout_whatever_defaults_were_stored() {
    let manifest = workload("Deployment", "web", 1)
        .requesting("memory", "9Gi")
        .with(json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}))
        .with(json!({"spec": {"updateStrategy": {"maxSurge": 1}}}));
    let mut stored = manifest.clone();
    stored["spec"]["template"]["spec"]["containers"][0]["imagePullPolicy"] = "Always".into();
    let shell = Shell::new();
    shell.write("cluster.json", list([node(1), stored]).to_string());
    shell.write("web.json", manifest.to_string());
    let report = shell.accepts("plimsoll check web.json --cluster cluster.json -o json").json();
    assert_eq!(report["results"][0]["findings"], json!([]));
}

#[test]
fn a_field_that_a_manifest_drops_is_gone_in_a_live_check_too() {
    let plane = ControlPlane::with_nodes(3);
    plane.define_scalable("monitoring.coreos.com/v1", "Prometheus", ".spec.shards");
    plane.given(&prometheus("5Gi").with(
        json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "node-1"}, "replicas": 1}}),
    ));
    plane.write("anywhere.json", prometheus("5Gi").to_string());
    let report = plane.accepts("plimsoll check anywhere.json -o json").json();
    assert_eq!(report["results"][0]["fit"], json!({"wanted": 2, "placeable": 2}));
}

#[test]
fn explain_says_when_the_sets_of_a_resource_fit_only_alone() {
    let main = json!({"name": "elasticsearch", "resources": {"requests": {"memory": "5Gi"}}});
    let set =
        |name| json!({"name": name, "count": 1, "podTemplate": {"spec": {"containers": [main]}}});
    let both = object("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", "logs")
        .with(json!({"spec": {"nodeSets": [set("a"), set("b")]}}));
    let default = json!({"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}, "provisioner": "example.com/disk"});
    let class = global("storage.k8s.io/v1", "StorageClass", "standard").with(default);
    let shell = Shell::new();
    shell.write("cluster.json", list([node(1), class, both]).to_string());
    shell.exits(1, "plimsoll explain es/logs --cluster cluster.json").saying("but not together");
}

#[test]
fn a_replica_gets_ready_under_a_role_that_hides_operator_policies() {
    let plane = ControlPlane::with_nodes(1);
    plane.install_crds();
    let released = "nodes,pods,spreadpolicies,scrapepolicies,fitpolicies,installerpolicies";
    plane.accepts(&format!(
        "kubectl apply -f $REPO/policies/fit.yaml; kubectl create serviceaccount plimsoll
         kubectl create clusterrole plimsoll --verb=list,watch --resource={released}
         kubectl create clusterrolebinding plimsoll --clusterrole=plimsoll --serviceaccount=default:plimsoll"
    ));
    plane.write_kubeconfig("own", Some(("default", "plimsoll")), API_PORT);
    let server = Server::start(&plane, "--kubeconfig=own --no-events");
    assert_eq!(server.metric("plimsoll_policies"), 1);
}
