//! Pods that admission refuses, and an audit of workloads that are stuck for six different reasons.

use serde_json::{Value, json};

use crate::harness::http::collection_of;
use crate::harness::objects::{With, global, list, object, workload};
use crate::harness::{ControlPlane, wait_for};

const WITH_ACCOUNTS: &str = "--enable-admission-plugins=ServiceAccount";

fn namespace(level: &str) -> Value {
    global("v1", "Namespace", level)
        .with(json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}))
}

fn within(namespace: &str, object: Value) -> Value {
    object.with(json!({"metadata": {"namespace": namespace}}))
}

/// A pod that meets `restricted`, and then one for each way to differ from that.
fn pod_specs() -> Vec<Value> {
    let own = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let main = json!({"name": "main", "image": "app"});
    let strict = json!({
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [main.clone().with(json!({"securityContext": own}))],
    });
    let of_container = [
        json!({"privileged": true, "allowPrivilegeEscalation": null}),
        json!({"allowPrivilegeEscalation": null}),
        json!({"capabilities": null}),
        json!({"capabilities": {"add": ["NET_BIND_SERVICE"]}}),
        json!({"capabilities": {"add": ["CHOWN"]}}),
        json!({"capabilities": {"add": ["NET_ADMIN"]}}),
        json!({"runAsNonRoot": false}),
        json!({"runAsUser": 0}),
        json!({"runAsUser": 7}),
        json!({"seccompProfile": {"type": "Unconfined"}}),
        json!({"appArmorProfile": {"type": "Unconfined"}}),
        json!({"seLinuxOptions": {"type": "spc_t"}}),
        json!({"seLinuxOptions": {"level": "s0"}}),
    ]
    .map(|context| json!({"containers": [strict["containers"][0].clone().with(json!({"securityContext": context}))]}));
    let of_pod = [
        json!({}),
        json!({"hostNetwork": true}),
        json!({"hostPID": true}),
        json!({"hostIPC": true}),
        json!({"volumes": [{"name": "a", "hostPath": {"path": "/a"}}]}),
        json!({"volumes": [{"name": "a", "nfs": {"server": "a", "path": "/a"}}]}),
        json!({"volumes": [{"name": "a", "emptyDir": {}}, {"name": "b", "secret": {"secretName": "b"}}]}),
        json!({"containers": [strict["containers"][0].clone().with(json!({"ports": [{"containerPort": 1, "hostPort": 1}]}))]}),
        json!({"initContainers": [{"name": "init", "image": "app"}]}),
        json!({"securityContext": {"runAsNonRoot": null}}),
        json!({"securityContext": {"seccompProfile": null}}),
        json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]}}),
        json!({"securityContext": {"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}}),
        json!({"os": {"name": "windows"}, "securityContext": {"seccompProfile": null}, "containers": [main]}),
    ];
    of_pod.into_iter().chain(of_container).map(|patch| strict.clone().with(patch)).collect()
}

#[test]
fn pod_security_is_warned_about_exactly_where_admission_refuses() {
    let plane = ControlPlane::start_with("--allow-privileged").and_nodes(1);
    plane.given(&list(["baseline", "restricted"].map(namespace)));
    let mut pods = Vec::new();
    for (level, (number, spec)) in ["baseline", "restricted"]
        .into_iter()
        .flat_map(|level| pod_specs().into_iter().enumerate().map(move |one| (level, one)))
    {
        pods.push(within(
            level,
            object("v1", "Pod", &format!("pod-{number}")).with(json!({"spec": spec})),
        ));
    }
    plane.write("pods.json", list(pods.clone()).to_string());
    let report = plane.run("plimsoll check pods.json -o json").json();

    let mut refused = 0;
    for (pod, result) in pods.iter().zip(report["results"].as_array().unwrap()) {
        let (status, text) =
            plane.api.send("POST", &format!("{}?dryRun=All", collection_of(pod)), pod.to_string());
        assert!(status == 201 || text.contains("violates PodSecurity"), "{text}");
        assert_eq!(
            result.to_string().contains("fit-pods-refused"),
            status != 201,
            "{result}\n{text}"
        );
        refused += usize::from(status != 201);
    }
    assert_eq!((pods.len(), refused), (54, 31));
}

#[test]
fn a_helm_hook_without_its_account_fails_the_install_until_the_account_is_a_hook() {
    let plane = ControlPlane::start_with(WITH_ACCOUNTS).and_nodes(1);
    let hook = |weight: &str| json!({"metadata": {"annotations": {"helm.sh/hook": "pre-install", "helm.sh/hook-weight": weight}}});
    // A pod with this label has succeeded at once.
    let job = workload("Job", "migrate", 1)
        .with_pod(json!({"serviceAccountName": "migrate"}))
        .with(json!({"spec": {"template": {"metadata": {"labels": {"phase": "Succeeded"}}}}}));
    let account = object("v1", "ServiceAccount", "migrate");
    plane.write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}");
    plane.write("chart/templates/job.yaml", format!("{:#}", job.with(hook("0"))));
    plane.write("chart/templates/account.yaml", format!("{account:#}"));

    let check = "helm template app chart | plimsoll check -";
    plane
        .accepts(check)
        .saying("needs ServiceAccount migrate, which Helm creates only after the hook");
    plane.exits(1, "helm install app chart --timeout 3s").saying("failed pre-install");
    plane.exits(1, "plimsoll audit").saying("ServiceAccount migrate does not exist");

    plane.write("chart/templates/account.yaml", format!("{:#}", account.with(hook("-1"))));
    plane
        .accepts(&format!("helm uninstall app; kubectl delete job migrate; {check}"))
        .saying("0 warnings");
    plane.accepts("helm install app chart");
}

#[test]
fn an_audit_reports_every_workload_that_the_cluster_shows_to_be_stuck() {
    let plane = ControlPlane::start_with(WITH_ACCOUNTS).and_nodes(1);
    let version = "admissionregistration.k8s.io/v1";
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let validation = json!({"expression": "object.metadata.labels.app != 'banned'", "message": "not on this cluster"});
    let spec = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    plane.given(&list([
        namespace("restricted"),
        global(version, "ValidatingAdmissionPolicy", "ban").with(json!({"spec": spec})),
        global(version, "ValidatingAdmissionPolicyBinding", "ban")
            .with(json!({"spec": {"policyName": "ban", "validationActions": ["Deny"]}})),
        workload("Deployment", "healthy", 1).requesting("cpu", "3"),
    ]));
    plane.settled("healthy", 1, 0);
    wait_for("the ban holds", || {
        (plane.run("kubectl run a --image=a -l app=banned --dry-run=server").code != 0)
            .then_some(())
    });
    plane.accepts("plimsoll audit").saying("0 stuck");

    let shop = plane.api.create(&object("v1", "ConfigMap", "shop"));
    let main = json!({"name": "main", "image": "app", "resources": {"requests": {"cpu": "2"}}});
    plane.given(&list([
        within("restricted", workload("Deployment", "root", 1)),
        workload("StatefulSet", "signed-in", 1).with_pod(json!({"serviceAccountName": "robot"})),
        workload("DaemonSet", "banned", 1),
        workload("Job", "batch", 1).requesting("cpu", "2"),
        workload("Deployment", "excused", 1)
            .requesting("cpu", "2")
            .with(json!({"metadata": {"annotations": {"plimsoll.dev/allow-pending": "later"}}})),
        object("v1", "Pod", "shop-0")
            .of_app("shop")
            .owned_by(&shop)
            .with(json!({"spec": {"containers": [main]}})),
    ]));
    let audit = wait_for("all six are stuck", || {
        Some(plane.run("plimsoll audit")).filter(|run| {
            run.stdout.contains("6 stuck") && run.stdout.contains("not on this cluster")
        })
    });
    audit
        .saying("violates PodSecurity")
        .saying("ServiceAccount robot does not exist")
        .saying("Job default/batch needs 1 pod")
        .saying("Deployment default/excused needs 1 replica")
        .saying("ConfigMap default/shop has 1 pod that the scheduler has refused");
    plane
        .exits(1, "plimsoll snapshot > cluster.json; plimsoll audit --cluster cluster.json")
        .saying("6 stuck");
}
