//! Pods that admission refuses, and an audit of workloads that are stuck for six different reasons.

use serde_json::{Value, json};

use crate::harness::http::collection_of;
use crate::harness::objects::{
    DRIVER, With, ZONE, claim_spec, global, list, object, term, workload,
};
use crate::harness::{ControlPlane, eventually, wait_for};

const WITH_ACCOUNTS: &str = "--enable-admission-plugins=ServiceAccount";

fn namespace(level: &str) -> Value {
    global("v1", "Namespace", level)
        .with(json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": level}}}))
}

/// Each level in versions on both sides of each change to a check.
fn pinned_namespaces() -> Vec<Value> {
    let versions =
        ["latest", "v1.7", "v1.18", "v1.21", "v1.22", "v1.24", "v1.26", "v1.30", "v1.33", "v1.36"];
    let each = ["baseline", "restricted"].into_iter().flat_map(|level| {
        versions.map(|version| {
            let name = format!("{level}-{}", version.replace('.', "-"));
            let labels = json!({"pod-security.kubernetes.io/enforce-version": version});
            namespace(level).with(json!({"metadata": {"name": name, "labels": labels}}))
        })
    });
    each.collect()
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
        json!({"seLinuxOptions": {"type": "container_engine_t"}}),
    ]
    .map(|context| json!({"containers": [strict["containers"][0].clone().with(json!({"securityContext": context}))]}));
    let container = |patch| strict["containers"][0].clone().with(patch);
    let of_pod = [
        json!({}),
        json!({"hostNetwork": true}),
        json!({"hostPID": true}),
        json!({"hostIPC": true}),
        json!({"hostUsers": false, "securityContext": {"runAsNonRoot": null, "runAsUser": 0}}),
        json!({"hostUsers": false, "containers": [container(json!({"securityContext": {"procMount": "Unmasked"}}))]}),
        json!({"containers": [container(json!({"readinessProbe": {"tcpSocket": {"port": 1, "host": "127.0.0.1"}}}))]}),
        json!({"containers": [container(json!({"lifecycle": {"preStop": {"httpGet": {"port": 1, "host": "127.0.0.1"}}}}))]}),
        json!({"containers": [container(json!({"livenessProbe": {"httpGet": {"port": 1}}}))]}),
        json!({"securityContext": {"sysctls": [{"name": "net.ipv4.ip_local_reserved_ports", "value": "1"}]}}),
        json!({"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem", "value": "1"}]}}),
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
    let mut pods = Vec::new();
    for namespace in pinned_namespaces() {
        plane.api.create(&namespace);
        let unconfined =
            json!({"container.apparmor.security.beta.kubernetes.io/main": "unconfined"});
        let annotated = json!({"metadata": {"annotations": unconfined}, "spec": pod_specs()[0]});
        let each = pod_specs().into_iter().map(|spec| json!({"spec": spec})).chain([annotated]);
        pods.extend(each.enumerate().map(|(number, pod)| {
            within(
                namespace["metadata"]["name"].as_str().unwrap(),
                object("v1", "Pod", &format!("pod-{number}")).with(pod),
            )
        }));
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
    assert_eq!((pods.len(), refused), (720, 394));
}

/// For each namespace: its objects, and pods on both sides of what those refuse.
fn admission_cases() -> Vec<(Vec<Value>, Vec<Value>)> {
    let range =
        |item: Value| object("v1", "LimitRange", "r").with(json!({"spec": {"limits": [item]}}));
    let quota = |spec: Value| object("v1", "ResourceQuota", "q").with(json!({"spec": spec}));
    let preferring = |term: Value| json!({"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": term}]}}});
    let across = json!({"matchExpressions": [{"scopeName": "CrossNamespacePodAffinity", "operator": "Exists"}]});
    let whole = |side: &str, memory: &str| json!({"resources": {side: {"memory": memory}}});
    let sandbox = json!({"handler": "a", "overhead": {"podFixed": {"cpu": "1"}}, "scheduling": {"nodeSelector": {ZONE: "a"}}});
    let sandboxed = |rest: Value| rest.with(json!({"runtimeClassName": "sandbox"}));
    let calm = json!({"value": 7, "preemptionPolicy": "Never"});
    let with_class = |rest: Value| rest.with(json!({"priorityClassName": "calm"}));
    vec![
        (
            vec![range(
                json!({"type": "Container", "default": {"memory": "2Gi"}, "defaultRequest": {"memory": "1Gi"}}),
            )],
            vec![
                whole("limits", "2Gi"),
                whole("limits", "1536Mi"),
                whole("requests", "1Gi"),
                whole("requests", "512Mi"),
            ],
        ),
        (
            vec![quota(json!({"hard": {"pods": "0"}, "scopeSelector": across}))],
            vec![
                preferring(term("a", ZONE)),
                preferring(term("a", ZONE).with(json!({"namespaceSelector": {}}))),
            ],
        ),
        (
            vec![global("node.k8s.io/v1", "RuntimeClass", "sandbox").with(sandbox)],
            vec![
                sandboxed(json!({"nodeSelector": {ZONE: "a"}})),
                sandboxed(json!({"nodeSelector": {ZONE: "b"}})),
                sandboxed(json!({"overhead": {"cpu": "1"}})),
                sandboxed(json!({"overhead": {"cpu": "2"}})),
                json!({"overhead": {"cpu": "1"}}),
            ],
        ),
        (
            vec![global("scheduling.k8s.io/v1", "PriorityClass", "calm").with(calm)],
            vec![
                json!({"priority": 0}),
                json!({"priority": 7}),
                json!({"preemptionPolicy": "Never"}),
                with_class(json!({"priority": 7, "preemptionPolicy": "Never"})),
                with_class(json!({"preemptionPolicy": "PreemptLowerPriority"})),
            ],
        ),
    ]
}

#[test]
fn pods_and_claims_are_flagged_exactly_where_admission_refuses_them() {
    let plane = ControlPlane::with_nodes(1);
    let mut asked = Vec::new();
    let mut enter = |name: &str, objects: Vec<Value>, pairs: Vec<(Value, Value)>| {
        plane.api.create(&global("v1", "Namespace", name));
        for object in objects {
            plane.api.create(&if object["metadata"]["namespace"].is_null() {
                object
            } else {
                within(name, object)
            });
        }
        for (number, (workload, made)) in pairs.into_iter().enumerate() {
            let workload = workload.with(json!({"metadata": {"name": format!("app-{number}")}}));
            asked.push((within(name, workload), within(name, made)));
        }
    };
    for (number, (objects, specs)) in admission_cases().into_iter().enumerate() {
        let each = specs.into_iter().map(|spec| {
            let set = workload("Deployment", "app", 1).with_pod(spec);
            (set.clone(), object("v1", "Pod", "app").with(set["spec"]["template"].clone()))
        });
        enter(&format!("pods-{number}"), objects, each.collect());
    }

    plane.api.create(
        &global("storage.k8s.io/v1", "StorageClass", "local").with(json!({"provisioner": DRIVER})),
    );
    let sizes = json!({"type": "PersistentVolumeClaim", "min": {"storage": "2Gi"}, "max": {"storage": "9Gi"}});
    let gold = json!({"matchExpressions": [{"scopeName": "VolumeAttributesClass", "operator": "In", "values": ["gold"]}]});
    let limits = vec![
        object("v1", "LimitRange", "r").with(json!({"spec": {"limits": [sizes]}})),
        object("v1", "ResourceQuota", "q")
            .with(json!({"spec": {"hard": {"requests.storage": "8Gi"}, "scopeSelector": gold}})),
    ];
    let kinds = [("1Gi", "tin"), ("2Gi", "gold"), ("9Gi", "gold"), ("9Gi", "tin"), ("10Gi", "tin")];
    let claims = kinds.into_iter().flat_map(|(size, class)| {
        let requests = json!({"requests": {"storage": size}});
        let spec =
            claim_spec().with(json!({"resources": requests, "volumeAttributesClassName": class}));
        let template = json!({"metadata": {"name": "data"}, "spec": spec});
        let kept = json!({"spec": {"volumeClaimTemplates": [template]}});
        let volume = json!({"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": spec}}});
        let ephemeral = json!({"volumes": [volume]});
        let claim = object("v1", "PersistentVolumeClaim", "data").with(json!({"spec": spec}));
        [
            workload("StatefulSet", "app", 1).with(kept),
            workload("Deployment", "app", 1).with_pod(ephemeral),
        ]
        .map(|set| (set, claim.clone()))
    });
    enter("claims", limits, claims.collect());
    eventually("quotas are counted", || {
        plane
            .api
            .list("/api/v1/resourcequotas")
            .iter()
            .all(|quota| quota["status"]["used"].is_object())
    });

    plane.accepts("plimsoll snapshot > cluster.json");
    let mut refused = 0;
    for (workload, made) in &asked {
        plane.write("workload.json", workload.to_string());
        let run = plane.run("plimsoll check workload.json --cluster cluster.json");
        let (status, text) = plane.api.send(
            "POST",
            &format!("{}?dryRun=All", collection_of(made)),
            made.to_string(),
        );
        assert_eq!(
            run.code == 1 || run.stdout.contains("fit-pods-refused"),
            status != 201,
            "{workload}\n{run:?}\n{text}"
        );
        refused += usize::from(status != 201);
    }
    assert_eq!((asked.len(), refused), (26, 15));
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
