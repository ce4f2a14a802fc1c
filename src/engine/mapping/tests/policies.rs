//! Policies of a user's own, good and bad, and resources that they cannot read.

use proptest::prelude::*;

use super::*;
use crate::engine::policy::{API_VERSION, Mode, Policy};
use crate::objects::field_path::{FieldPath, children};
use crate::scene::seeded;

fn pod_set() -> Value {
    let main = json!({"name": "main", "resources": "$(spec.resources)"});
    json!({
        "name": "$(metadata.name)",
        "replicas": "$(spec.size or 1)",
        "selector": {"matchLabels": {"app": "$(metadata.name)"}},
        "template": [{"merge": {"spec": {"containers": [main]}}}],
    })
}

fn spec() -> Value {
    let resource = json!({"apiVersion": "example.com/v1", "kind": "Cache", "plural": "caches"});
    json!({"resource": resource, "podSets": [pod_set()]})
}

fn huge_cache() -> Value {
    resource("example.com/v1", "Cache", json!({"resources": memory("900Gi")}))
}

#[test]
fn a_bad_mapping_names_its_field() {
    let set = |change: Value| json!({"podSets": [pod_set().with(change)]});
    let layer = |pod: Value| set(json!({"template": [{"merge": {"spec": pod}}]}));
    for (change, field) in [
        (json!({"resource": {"apiVersion": "apps/v1"}}), "spec.resource.apiVersion"),
        (json!({"resource": {"plural": "*"}}), "spec.resource.plural"),
        (json!({"scale": "spec.sets[0].size"}), "spec.scale"),
        (json!({"podSets": []}), "spec.podSets"),
        (json!({"pausedIf": ["spec.paused == true"]}), "spec.pausedIf[0]"),
        (json!({"pausedIf": ["related.spec.paused"]}), "spec.pausedIf[0]"),
        (set(json!({"replicas": "spec.size"})), "spec.podSets[0].replicas"),
        (set(json!({"replicas": "$(spec.size"})), "spec.podSets[0].replicas"),
        (set(json!({"replicas": "$(spec..size)"})), "spec.podSets[0].replicas"),
        (set(json!({"replicas": "$(item.size)"})), "spec.podSets[0].replicas"),
        (set(json!({"replica": 1})), "spec.podSets[0].replica"),
        (set(json!({"selector": {"app": "a"}})), "spec.podSets[0].selector.app"),
        (set(json!({"template": [{}]})), "spec.podSets[0].template[0]"),
        (
            set(json!({"rollout": [{"type": "BlueGreen", "maxSurge": 1}]})),
            "spec.podSets[0].rollout[0].maxSurge",
        ),
        (
            layer(json!({"toleration": "$(spec.a)"})),
            "spec.podSets[0].template[0].merge.spec.toleration",
        ),
        (layer(json!({"containers": {}})), "spec.podSets[0].template[0].merge.spec.containers"),
        (
            layer(json!({"containers": [{"resources": memory("lots")}]})),
            "spec.podSets[0].template[0].merge.spec.containers[0].resources.requests.memory",
        ),
    ] {
        let policy =
            object(API_VERSION, "OperatorPolicy", "p").with(json!({"spec": spec().with(change)}));
        assert_eq!(Policy::read(&policy).unwrap_err().field.to_string(), field);
    }
}

#[test]
fn a_finding_goes_no_further_than_either_policy() {
    for (fit, operator, expected) in [
        ("enforce", "enforce", Mode::Enforce),
        ("enforce", "warn", Mode::Warn),
        ("audit", "warn", Mode::Audit),
    ] {
        let policies = [
            ("FitPolicy", json!({"mode": fit})),
            ("OperatorPolicy", spec().with(json!({"mode": operator}))),
        ];
        assert_eq!(on(1).under_all(&policies).create(&huge_cache()).findings[0].mode, expected);
    }
}

#[test]
fn a_resource_that_a_policy_does_not_match_is_not_judged() {
    let elsewhere = spec().with(json!({"match": {"namespaces": ["other"]}}));
    let scene = on(1).under_all(&[("FitPolicy", json!({})), ("OperatorPolicy", elsewhere)]);
    assert_not_judged(&scene.create(&huge_cache()));
}

#[test]
fn a_resource_that_cannot_be_read_is_allowed_with_its_field_named() {
    let many: Vec<_> = (0..65).map(|number| node_set(&number.to_string(), 1, "900Gi")).collect();
    let mut zoned = vec![node_set("a", 1, "1Gi"); 64];
    zoned[0]["zoneAwareness"] = json!({"topologyKey": "k".repeat(1 << 20)});
    for (resource, field) in [
        (postgres(json!({"instances": "three"})), "spec.instances"),
        (postgres(json!({"affinity": {"tolerations": {}}})), "spec.affinity.tolerations"),
        (
            elastic(&[node_set("a", 1, "900Gi"), node_set("b", 1, "lots")]),
            "spec.nodeSets[1].podTemplate.spec.containers[0].resources.requests",
        ),
        (elastic(&zoned), "spec.nodeSets[0].zoneAwareness.topologyKey: its pods are too large"),
        (postgres(json!({})).with(json!({"metadata": {"name": null}})), "metadata.name"),
        (elastic(&many), "spec.nodeSets: it has more than 64 items"),
        (edited(&rollout(1, &json!({})), json!({"selector": null})), "spec.selector"),
        (edited(&rollout(1, &json!({})), json!({"template": null})), "spec.template"),
    ] {
        assert_warned(&on(1).create(&resource), &format!("it could not be read: {field}"));
    }
}

#[test]
fn a_selector_is_never_read_with_a_value_left_out() {
    let zones =
        json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": "$(spec.zones)"}]});
    let affinity = json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [zones]}}});
    let mut policy = spec();
    policy["podSets"][0]["template"][0]["merge"]["spec"]["affinity"] = affinity;
    let scene = on(1).under_all(&[("FitPolicy", json!({})), ("OperatorPolicy", policy)]);
    assert_warned(&scene.create(&huge_cache()), "spec.zones: it has no value");
}

#[test]
fn appended_node_affinity_stops_growing() {
    let term = |key| json!({"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]});
    let affinity =
        json!({"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [term("a"), term("b")]}}});
    let mut policy = spec();
    let layers = policy["podSets"][0]["template"].as_array_mut().unwrap();
    layers.extend(vec![json!({"append": {"spec": {"affinity": affinity}}}); 40]);
    let scene = on(1).under_all(&[("FitPolicy", json!({})), ("OperatorPolicy", policy)]);
    assert_fits(&scene.create(&resource("example.com/v1", "Cache", json!({}))));
}

fn fields_of(value: &Value, at: &FieldPath) -> Vec<FieldPath> {
    let beneath = children(value).flat_map(|(step, child)| fields_of(child, &at.then(step)));
    beneath.chain([at.clone()]).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_in_any_field_gets_a_sound_answer(
        which: prop::sample::Index,
        field: prop::sample::Index,
        value in prop::sample::select(vec![
            json!(null), json!(-1), json!(i32::MAX), json!(u64::MAX), json!(0.5), json!(""), json!("$(spec)"),
            json!([]), json!([null, 1]), json!({}), json!({"name": []}), json!(true),
        ]),
    ) {
        let stored = which.get(&shipped::denials_and_neighbours()).0.clone();
        let mut new = stored.clone();
        let spec = FieldPath::of_keys(["spec"]);
        *field.get(&fields_of(&stored["spec"], &spec)).get_mut(&mut new).unwrap() = value;
        for outcome in [on(2).create(&new), on(2).update(&stored, &new), on(2).update(&new, &stored)] {
            prop_assert!(outcome.fit.is_none_or(|fit| (0..=fit.wanted).contains(&fit.placeable)));
        }
    }
}
