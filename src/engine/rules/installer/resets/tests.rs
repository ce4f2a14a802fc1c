//! What needs no API server: the table, the record's format and bound, and what is kept of a value.

use serde_json::{Value, json};

use super::carried::Values;
use super::kept::Keeper;
use crate::engine::policy::{Policies, Policy};
use crate::model::fields::Field;
use crate::model::installers::{Amendment, HandEdit, Installers, Kept, Record};
use crate::objects::meta::ObjectRef;
use crate::objects::{read_value, yaml};
use crate::scene::Scene;
use crate::scene::objects::{With, object};

const MAIN: &str = r#""spec", "template", "spec", "containers", {"name": "main"}"#;

fn field(parts: &str) -> Field {
    serde_json::from_str(&format!("[{}]", parts.replace("MAIN", MAIN))).unwrap()
}

fn edit(namespace: &str, name: &str, field: &Field, now: &Kept) -> HandEdit {
    let object = ObjectRef::new("apps/v1", "Deployment", namespace, name);
    let release = json!({"installer": "Flux HelmRelease", "name": "shop"});
    read_value(json!({"object": object, "field": field, "was": {"value": 2}, "now": now, "release": release, "by": {}})).unwrap()
}

#[test]
fn the_built_in_table_is_one_that_a_policy_could_have() {
    let table =
        yaml::documents(include_str!("../../../../model/installers/table.yaml")).unwrap().remove(0);
    assert_eq!(Installers::default().iter().count(), table.as_array().unwrap().len());
    let policy = object("plimsoll.dev/v1alpha1", "InstallerPolicy", "table")
        .with(json!({"spec": {"installers": table}}));
    assert_eq!(Policy::read(&policy).err(), None);
}

#[test]
fn a_bad_extension_names_its_field() {
    let row = json!({"name": "Acme", "managers": ["acme"], "when": "soon", "changeIn": "Git"});
    for (spec, field) in [
        (json!({}), "spec.config.apiVersion"),
        (json!({"kinds": [{"apiVersion": "v1", "kind": "Secret"}]}), "spec.kinds[0].kind"),
        (
            json!({"installers": [row.clone().with(json!({"when": null}))]}),
            "spec.installers[0].when",
        ),
        (
            json!({"installers": [row.clone().with(json!({"managers": null}))]}),
            "spec.installers[0]",
        ),
        (
            json!({"installers": [row.with(json!({"marks": ["a..b"]}))]}),
            "spec.installers[0].marks[0]",
        ),
        (json!({"releases": {"deny": ["Scale"]}}), "spec.releases.deny[0]"),
    ] {
        let policy =
            object("plimsoll.dev/v1alpha1", "InstallerPolicy", "bad").with(json!({"spec": spec}));
        assert_eq!(Policy::read(&policy).unwrap_err().field.to_string(), field);
    }
}

/// The fixture must never be edited.
#[test]
fn a_record_of_version_1_opens_whole_and_a_later_one_is_refused() {
    let stored: Value =
        include_str!("../../../../../tests/fixtures/released/hand-edits.json").parse().unwrap();
    let record = Record::from_config_map(&stored).unwrap();
    let text = |data: &Value| data["edits.json"].as_str().unwrap().parse::<Value>().unwrap();
    assert_eq!(text(&record.to_data()), text(&stored["data"]));
    let [scale, variable] = &record.edits[..] else { panic!("{record:?}") };
    assert!(scale.had(Some(&json!(2))) && scale.has_now(Some(&json!(5))));
    assert_eq!(variable.field.to_string(), "spec.template.spec.containers[main].env[MODE].value");
    assert!(variable.had(Some(&json!("batch"))) && !variable.had(Some(&json!("stream"))));

    assert_eq!(Record::read(&json!({"version": 2})).unwrap_err().field.to_string(), "version");
}

#[test]
fn a_flood_in_one_namespace_pushes_out_only_its_own_oldest_edits() {
    let (replicas, five) = (Field::of_keys(["spec", "replicas"]), Kept::Value(json!(5)));
    let mut record = Record { edits: vec![edit("quiet", "web", &replicas, &five)] };
    let made = (0..3000).map(|number| edit("noisy", &format!("web-{number}"), &replicas, &five));
    record.amend(&[Amendment { made: made.collect(), ended: Vec::new() }]);
    assert!(record.edits.len() > 1000 && record.to_json().to_string().len() < 513 << 10);
    assert_eq!(record.edits[0].object.namespace, "quiet");
    assert_eq!(record.edits.last().unwrap().object.name, "web-2999");
}

#[test]
fn only_what_could_be_no_secret_is_kept() {
    let policies = Policies::default();
    let [deployment, config_map, custom] =
        [("apps/v1", "Deployment"), ("v1", "ConfigMap"), ("example.com/v1", "Queue")]
            .map(|(api_version, kind)| ObjectRef::new(api_version, kind, "shop", "web"));
    for (object, parts, value, is_kept) in [
        (&deployment, r#"MAIN, "image""#, json!("shop:2"), true),
        (&deployment, r#"MAIN, "resources", "limits", "memory""#, json!("1536Mi"), true),
        (&deployment, r#"MAIN, "env", {"name": "PORT"}, "value""#, json!("80"), false),
        (&deployment, r#"MAIN, "env", {"name": "A"}"#, json!({"name": "A", "value": "b"}), false),
        (&deployment, r#"MAIN, "args""#, json!(["--login=a:b"]), false),
        (&deployment, r#""metadata", "annotations", "note""#, json!("words"), false),
        (&config_map, r#""data", "timeout""#, json!("180"), true),
        (&config_map, r#""data", "code""#, json!("48151623"), false),
        (&config_map, r#""data", "pin""#, json!("123"), false),
        (&config_map, r#""data", "labels""#, json!("words"), false),
        (&custom, r#""spec", "workers""#, json!(8), true),
        (&custom, r#""spec", "passwords", "admin""#, json!(1234), false),
        (&custom, r#""spec", "retention""#, json!("30d"), true),
        (&custom, r#""spec", "password""#, json!(1234), false),
        (&custom, r#""spec", "resources", "url""#, json!("words"), false),
    ] {
        let kept =
            Keeper { object, uid: "1", policies: &policies }.keep(&field(parts), Some(&value));
        assert_eq!(matches!(kept, Kept::Value(_)), is_kept, "{parts}");
        assert!(kept.is(Some(&value), "1"), "{parts}");
    }
}

#[test]
fn a_config_carries_an_equal_value_under_keys_that_name_the_field() {
    let installers = Installers::default();
    let kind = installers.config_kinds().find(|kind| kind.kind == "HelmRelease").unwrap();
    let replicas = (r#""spec", "replicas""#, Kept::Value(json!(5)));
    let memory = (r#"MAIN, "resources", "limits", "memory""#, Kept::Value(json!("1Gi")));
    let image = (r#"MAIN, "image""#, Kept::Value(json!("shop:2.1")));
    let variable =
        (r#"MAIN, "env", {"name": "LOG_LEVEL"}, "value""#, Kept::hidden(&json!("debug"), ""));
    for ((parts, now), values, is_carried) in [
        (&replicas, json!({"replicaCount": 5}), true),
        (&replicas, json!({"replicaCount": 4, "retries": 5}), false),
        (&replicas, json!({"worker": {"replicas": 5}, "api": {"replicas": 2}}), true),
        (&replicas, json!({"worker": {"replicas": 2}, "api": {"replicas": 5}}), false),
        (&replicas, json!({"autoscaling": {"maxReplicas": 5}, "replicaCount": 2}), false),
        (&replicas, json!({"redis": {"replicaCount": 5}, "replicaCount": 2}), false),
        (&memory, json!({"resources": {"limits": {"memory": "1024Mi"}}}), true),
        (&memory, json!({"resources": {"requests": {"memory": "1Gi"}}}), false),
        (&image, json!({"image": {"tag": "2.1"}}), true),
        (&image, json!({"image": {"tag": "1"}}), false),
        (&variable, json!({"logLevel": "debug"}), true),
        (&variable, json!({"env": [{"name": "LOG_LEVEL", "value": "debug"}]}), true),
        (&variable, json!({"logLevel": "info", "profile": "debug"}), false),
    ] {
        let edit = edit("shop", "shop-worker", &field(parts), now);
        assert_eq!(
            Values::of(kind, &json!({"spec": {"values": values}})).carry(&edit),
            is_carried,
            "{values}"
        );
    }
}

#[test]
fn an_ignore_rule_covers_its_fields_of_its_objects() {
    let installers = Installers::default();
    let kind = installers.config_kinds().find(|kind| kind.kind == "Kustomization").unwrap();
    let edit =
        edit("shop", "web", &field(r#"MAIN, "resources", "limits", "memory""#), &Kept::Unset);
    let resources = "/spec/template/spec/containers/0/resources";
    let filter = |end: &str| {
        format!(r#".spec.template.spec.containers[] | select(.name == "main") | {end}"#)
    };
    for (rule, is_covered) in [
        (json!({"paths": [resources]}), true),
        (json!({"paths": [""], "target": {"kind": "Deployment"}}), true),
        (json!({"paths": [resources], "target": {"name": "api|db"}}), false),
        (json!({"paths": ["/spec/replicas"]}), false),
        (json!({"group": "*", "kind": "*", "jsonPointers": [resources]}), true),
        (json!({"kind": "StatefulSet", "jsonPointers": [resources]}), false),
        (json!({"jqPathExpressions": [filter(".resources")]}), true),
        (json!({"jqPathExpressions": [filter(".image")]}), false),
        (json!({"managedFieldsManagers": ["keda"]}), false),
    ] {
        let config = json!({"spec": {"ignore": [rule]}});
        assert_eq!(kind.ignore.as_ref().unwrap().covers(&edit, &config), is_covered, "{rule}");
    }
}

#[test]
fn aws_auth_is_read_as_the_authenticator_reads_it() {
    let node = |arn: &str, username: &str| json!({"rolearn": arn, "username": username, "groups": ["system:nodes"]});
    let (workers, by_name) = ("arn:aws:iam::0:role/Workers", "system:node:{{EC2PrivateDNSName}}");
    let other = json!({"rolearn": workers.to_lowercase(), "username": "ci"});
    let config = |roles: Value| {
        let metadata = json!({"namespace": "kube-system"});
        object("v1", "ConfigMap", "aws-auth")
            .with(json!({"metadata": metadata, "data": {"mapRoles": roles.to_string()}}))
    };
    for (roles, is_allowed) in [
        (json!([node(&workers.to_lowercase(), by_name)]), true),
        (json!([{"roleARN": workers, "Username": by_name, "Groups": ["system:nodes"]}]), true),
        (json!([node(workers, "system:node:{{SessionName}}")]), true),
        (json!([node(workers, "system:node:")]), false),
        (json!([other, node(workers, by_name)]), true),
        (json!([node(workers, by_name), other]), false),
    ] {
        let outcome =
            Scene::new([]).update(&config(json!([node(workers, by_name)])), &config(roles.clone()));
        assert_eq!(
            (outcome.is_allowed(), outcome.findings.len()),
            (is_allowed, usize::from(!is_allowed)),
            "{roles}"
        );
    }
}
