//! Whatever comes and goes, the tracker knows what a look at every workload would find.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::Fate;
use crate::model::cluster::{Cluster, kinds};
use crate::objects::Json;
use crate::objects::meta::ObjectRef;
use crate::scene::objects::{With, global, node, pods_of, revision, workload};
use crate::scene::seeded;

/// Several are versions of one object.
fn objects() -> Vec<Value> {
    let web = workload("Deployment", "web", 2).requesting("memory", "2Gi");
    let db = workload("StatefulSet", "web-db", 2);
    let agent = workload("DaemonSet", "agent", 0).with_pod(json!({"nodeSelector": {"pool": "a"}}));
    let smaller = web.clone().requesting("memory", "1Gi");
    let pooled = |pool| node(1).with(json!({"metadata": {"labels": {"pool": pool}}}));
    let namespace = global("v1", "Namespace", "default");
    let deleted = json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}});

    let mut all = vec![namespace.clone().with(deleted.clone()), namespace];
    all.extend([pooled("b"), pooled("a"), node(2), smaller.clone()]);
    all.extend([&web, &db].map(|own| own.clone().with(json!({"spec": {"replicas": 1}}))));
    all.extend(revision(&smaller, "b", &[1]));
    all.extend(revision(&web, "a", &[1, 2]));
    all.extend(pods_of(&db, &[1, 2]).into_iter().map(|pod| pod.with(deleted.clone())));
    all.extend([pods_of(&db, &[1, 2]), pods_of(&agent, &[1])].concat());
    all.extend([web, db, agent]);
    all
}

fn apply(cluster: &mut Cluster, object: &Value, is_put: bool) {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let [namespace, name] = ["namespace", "name"].map(|key| text(&object["metadata"][key]));
    let own =
        ObjectRef::new(&text(&object["apiVersion"]), &text(&object["kind"]), &namespace, &name);
    let kind = kinds::of(&own).unwrap();
    if is_put {
        cluster.load(kind, &own, Json::Tree(object)).unwrap();
    } else {
        cluster.remove(kind, &namespace, &name);
    }
}

fn outgoing(cluster: &Cluster) -> Vec<String> {
    let mut lines = Vec::new();
    for own in cluster.outgoing().iter() {
        let fate = match &own.fate {
            Fate::Gone => "goes".into(),
            Fate::Thinned { leaving, staying } => format!("is one of {leaving} and {staying}"),
            Fate::Replaced { count, by, .. } => {
                format!("gives way to {count} of {:?}", by.requests)
            }
        };
        for pods in own.cohorts() {
            let indexed = cluster.pods.cohort(pods.id).map(|cohort| cohort.shape);
            assert_eq!(indexed, Some(pods.shape));
            lines.extend(pods.members.iter().map(|pod| format!("{pod:?} of {} {fate}", own.name)));
        }
    }
    lines.sort();
    lines
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_tracked_is_what_a_fresh_look_finds(
        steps in prop::collection::vec((any::<prop::sample::Index>(), prop::bool::weighted(0.7)), 1..30),
    ) {
        let objects = objects();
        let [mut tracked, mut fresh] = [(); 2].map(|()| Cluster::default());
        (tracked.is_complete, fresh.is_complete) = (true, true);
        let steps = steps.into_iter().map(|(index, is_put)| (index.get(&objects), is_put));
        for (object, is_put) in objects.iter().map(|object| (object, true)).chain(steps) {
            apply(&mut tracked, object, is_put);
            apply(&mut fresh, object, is_put);
            fresh.unsettle_all();
            prop_assert_eq!(outgoing(&tracked), outgoing(&fresh), "{} {}", is_put, object);
        }
    }
}
