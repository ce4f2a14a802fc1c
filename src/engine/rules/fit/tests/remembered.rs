//! What one review has worked out never outlives the objects that it came from.

use serde_json::json;

use super::on;
use crate::scene::objects::*;

#[test]
fn what_reviews_remember_of_volumes_and_labels_follows_the_cluster() {
    let pool = json!({"matchExpressions": [{"key": "pool", "operator": "Exists"}]});
    let claims = json!([{"metadata": {"name": "data"}, "spec": claim_spec()}]);
    let set = workload("StatefulSet", "db", 3)
        .with(json!({"spec": {"volumeClaimTemplates": claims}}))
        .with_pod(json!({"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pool]}}}}));
    let pooled = |number| node(number).with(json!({"metadata": {"labels": {"pool": "a"}}}));
    let taken = json!({"spec": {"claimRef": {"namespace": "other", "name": "data"}}});

    let mut scene = on(2).with([local_class()]);
    for (change, placeable) in [
        (local_volume("a", HOSTNAME, "node-1"), 0),
        (pooled(1), 1),
        (local_volume("b", HOSTNAME, "node-2"), 1),
        (pooled(2), 2),
        (local_volume("a", HOSTNAME, "node-1").with(taken), 1),
        (local_volume("a", HOSTNAME, "node-2"), 2),
        (node(2), 0),
    ] {
        scene = scene.with([change.clone()]);
        assert_eq!(scene.create(&set).fit.unwrap().placeable, placeable, "{change}");
    }
}
