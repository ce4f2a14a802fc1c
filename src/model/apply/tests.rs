//! The merges that a real API server has shown, in small.

use serde_json::json;

use super::tool::HELM_RELEASE;
use super::*;
use crate::objects::meta::LAST_APPLIED;
use crate::scene::objects::With;

fn deployment() -> Schema {
    Schema::Workload(WorkloadKind::spelled("deploy").unwrap())
}

fn apply(stored: &Value, manifest: &Value, schema: Schema) -> Applied {
    super::apply(stored, manifest, None, schema, &Installers::default())
}

fn applied(stored: &Value, manifest: &Value) -> Value {
    apply(stored, manifest, deployment()).object
}

fn stored_after(last: &Value, spec: &Value) -> Value {
    json!({"metadata": {"annotations": {LAST_APPLIED: last.to_string()}}, "spec": spec})
}

#[test]
fn the_same_manifest_changes_nothing_that_the_server_defaulted() {
    let container = json!({"name": "a", "resources": {"requests": {"cpu": 0.5}}, "env": []});
    let manifest = json!({"spec": {"hostNetwork": false, "containers": [container]}});
    let spec = json!({"replicas": 7, "containers": [{"name": "a", "tty": true, "resources": {"requests": {"cpu": "500m"}}}]});
    assert_eq!(applied(&stored_after(&manifest, &spec), &manifest)["spec"], spec);
}

#[test]
fn zero_values_are_no_change_but_zero_replicas_are() {
    let pod = |port: Value, args: Value| json!({"containers": [{"name": "a", "ports": [port], "args": args}]});
    let sent = pod(
        json!({"containerPort": 80, "hostIP": "", "hostPort": 0, "future": false}),
        json!(["--key=a"]),
    );
    let spec = pod(json!({"containerPort": 80}), json!(["--key=a"]));
    let stored = stored_after(&json!({"spec": spec}), &spec);
    assert_eq!(applied(&stored, &json!({"spec": sent}))["spec"], spec);
    assert_eq!(applied(&stored, &json!({"spec": {"replicas": 0}}))["spec"]["replicas"], 0);
}

#[test]
fn blanks_spellings_twin_ports_and_others_items_are_no_change() {
    let pod = |policy: Value, size: &str, second_port: Value, env: Value| {
        let ports = json!([{"containerPort": 53, "protocol": "UDP"}, second_port]);
        let container = json!({"name": "a", "imagePullPolicy": policy, "ports": ports, "env": env});
        json!({"containers": [container], "volumes": [{"name": "a", "emptyDir": {"sizeLimit": size}}]})
    };
    let tcp = json!({"containerPort": 53, "protocol": "TCP"});
    let spec = pod(json!("IfNotPresent"), "1Gi", tcp, json!([{"name": "X"}, {"name": "A"}]));
    for blank in [Value::Null, json!("")] {
        let manifest = json!({"spec": pod(blank, "1024Mi", json!({"containerPort": 53}), json!([{"name": "A"}]))});
        for stored in [stored_after(&manifest, &spec), json!({"spec": spec})] {
            assert_eq!(applied(&stored, &manifest)["spec"], spec);
        }
    }
}

#[test]
fn only_what_was_last_applied_is_removed() {
    let last = json!({"spec": {"a": 1, "containers": [{"name": "old"}]}});
    let stored = stored_after(
        &last,
        &json!({"a": 1, "b": 2, "containers": [{"name": "old"}, {"name": "injected"}]}),
    );
    let merged = applied(&stored, &json!({"spec": {"containers": [{"name": "new"}]}}));
    assert_eq!(
        merged["spec"],
        json!({"b": 2, "containers": [{"name": "new"}, {"name": "injected"}]})
    );
}

fn owning(manager: &str, operation: &str, fields: &Value) -> Value {
    json!({"manager": manager, "operation": operation, "fieldsV1": fields})
}

fn template(template: &Value) -> Value {
    json!({"spec": {"template": template}})
}

#[test]
fn a_manager_removes_what_it_alone_owns_and_defaults_come_back() {
    let old = json!({"name": "old", "image": "a:2"});
    let pod = json!({"containers": [old], "nodeSelector": {"pool": "old"}, "dnsPolicy": "ClusterFirst", "priority": 1, "hostname": "a"});
    let image = json!({"f:image": {}});
    let own = json!({
        "f:containers": {r#"k:{"name":"old"}"#: {".": {}, "f:name": {}}},
        "f:nodeSelector": {}, "f:dnsPolicy": {}, "f:priority": {}, "f:hostname": {},
    });
    let theirs = json!({"f:containers": {r#"k:{"name":"old"}"#: image}, "f:hostname": {}});
    let release = json!({"f:annotations": {format!("f:{HELM_RELEASE}"): {}}});
    let sent = json!({"containers": [{"name": "new"}], "nodeSelector": {"tier": "new"}});
    for operation in ["Apply", "Update"] {
        let managers = [
            owning("helm", operation, &json!({"f:metadata": release, "f:spec": own})),
            owning("kubectl-set", "Update", &json!({"f:spec": theirs})),
        ];
        let metadata = json!({"annotations": {HELM_RELEASE: "a"}, "managedFields": managers});
        let merged = applied(&json!({"metadata": metadata, "spec": pod}), &json!({"spec": sent}));
        let kept = json!({"dnsPolicy": "ClusterFirst", "hostname": "a"});
        assert_eq!(merged["spec"], sent.clone().with(kept), "{operation}");
        assert_eq!(merged["metadata"], metadata, "{operation}");
    }
}

#[test]
fn a_manager_that_applies_something_else_is_not_taken_for_the_users_tool() {
    let manifest = json!({"spec": {"a": 1}});
    let tool = |manager: &str, field: &str, schema| {
        let managers = [owning(manager, "Apply", &json!({"f:spec": {field: {}}}))];
        apply(&json!({"metadata": {"managedFields": managers}}), &manifest, schema).tool
    };
    let server_side = |manager: &str| Tool::ServerSide { manager: manager.into() };
    assert_eq!(tool("my-ci", "f:a", deployment()), server_side("my-ci"));
    assert_eq!(tool("reloader", "f:b", deployment()), Tool::Kubectl);
    assert_eq!(tool("kubectl", "f:a", Schema::Plain), server_side("kubectl"));
    assert_eq!(tool("an-installer", "f:a", Schema::Plain), Tool::Kubectl);
}

#[test]
fn with_no_record_a_field_is_dropped_only_for_helm_or_in_a_rollout() {
    let restarted = json!({"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}});
    let stored =
        template(&json!({"metadata": restarted, "spec": {"hostname": "a", "priority": 1}}));
    let of_helm = stored.clone().with(json!({"metadata": {"annotations": {HELM_RELEASE: "a"}}}));
    for (stored, priority, is_dropped) in
        [(&stored, 1, false), (&stored, 2, true), (&of_helm, 1, true)]
    {
        let manifest = template(&json!({"metadata": {}, "spec": {"priority": priority}}));
        let Applied { object, is_guess, .. } = apply(stored, &manifest, deployment());
        let merged = &object["spec"]["template"];
        assert_eq!([merged["spec"]["hostname"].is_null(), is_guess], [is_dropped, true]);
        assert_eq!(merged["metadata"], restarted);
    }
}

#[test]
fn a_false_that_differs_from_none_is_a_change() {
    let stored = stored_after(&json!({}), &json!({}));
    let sent = json!({"automountServiceAccountToken": false, "hostNetwork": false});
    let merged = applied(&stored, &json!({"spec": sent}));
    assert_eq!(merged["spec"], json!({"automountServiceAccountToken": false}));
}

#[test]
fn a_snapshot_names_no_owned_field_that_it_leaves_out() {
    let fields =
        json!({"f:spec": {".": {}, "f:size": {}, "f:users": {r#"k:{"name":"root"}"#: {}}}});
    let live = json!({"metadata": {"managedFields": [owning("helm", "Apply", &fields)]}});
    let mut item = json!({"metadata": {}, "spec": {"size": 1}});
    trim_managed_fields(&mut item, &live);
    let kept = owning("helm", "Apply", &json!({"f:spec": {".": {}, "f:size": {}}}));
    assert_eq!(item["metadata"]["managedFields"], json!([kept]));
}

#[test]
fn helm_3_removes_requests_that_it_once_sent_whoever_has_tuned_them_since() {
    let release = json!({"f:annotations": {format!("f:{HELM_RELEASE}"): {}}});
    let own =
        json!({"f:metadata": release, "f:spec": {"f:a": {}, "f:resources": {"f:requests": {}}}});
    let tuned = json!({"f:spec": {"f:resources": {"f:requests": {"f:memory": {}}}}});
    for (operation, stays) in [("Update", false), ("Apply", true)] {
        let managers = [owning("helm", operation, &own), owning("kubectl-set", "Update", &tuned)];
        let spec = json!({"a": 1, "resources": {"requests": {"memory": "10Gi"}}});
        let stored = json!({"metadata": {"managedFields": managers}, "spec": spec});
        let merged = applied(&stored, &json!({"spec": {"a": 1}}));
        assert_eq!(merged.to_string().contains("10Gi"), stays, "{operation}");
    }
}
