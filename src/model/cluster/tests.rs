//! Whatever is put and removed, each look-up finds just what a scan of every object would.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::postings::Postings;
use super::{Cluster, Cohort, kinds};
use crate::objects::labels::Labels;
use crate::objects::selector::Selector;
use crate::objects::{Json, read_value};
use crate::scene::objects::{HOSTNAME, REQUIRED, With, object, pods_of, workload};
use crate::scene::{parsed, seeded};

const NAMESPACES: [&str; 2] = ["default", "other"];

fn labels(variety: u8) -> Value {
    json!({"app": (["a", "a-b", "c"][usize::from(variety % 3)]), "tier": (variety % 2).to_string()})
}

fn selector(variety: u8) -> Value {
    let rule = |operator| json!([{"key": "app", "operator": operator, "values": ["a", "c"]}]);
    match variety % 9 {
        6 => json!({}),
        7 => json!({"matchExpressions": rule("In")}),
        8 => json!({"matchExpressions": rule("NotIn")}),
        _ => json!({"matchLabels": labels(variety)}),
    }
}

fn varied_pod(variety: u8) -> Value {
    let everywhere = variety.is_multiple_of(4).then(|| json!({}));
    let term = json!({"labelSelector": selector(variety / 2), "topologyKey": HOSTNAME, "namespaceSelector": everywhere});
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a-b-hash", "controller": variety % 5 > 1});
    object("v1", "Pod", "any")
        .with(json!({"metadata": {"labels": labels(variety), "ownerReferences": [owner]}}))
        .with(json!({"spec": {"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}}))
}

fn varied_service(variety: u8) -> Value {
    let metadata = json!({"annotations": {"prometheus.io/scrape": "true"}});
    json!({"metadata": metadata, "spec": {"selector": labels(variety)}})
}

fn varied_budget(variety: u8) -> Value {
    json!({"spec": {"selector": selector(variety)}})
}

fn ids<'a>(cohorts: impl IntoIterator<Item = Cohort<'a>>) -> Vec<u32> {
    let mut ids: Vec<_> = cohorts.into_iter().map(|cohort| cohort.id).collect();
    ids.sort_unstable();
    ids.dedup();
    ids
}

fn assert_lookups_match_scans(cluster: &Cluster, variety: u8) {
    let pods = &cluster.pods;
    let everywhere = || NAMESPACES.into_iter().flat_map(|namespace| pods.cohorts(namespace));
    let selector: Selector = read_value(selector(variety)).unwrap();
    let labels: Labels = read_value(labels(variety)).unwrap();

    let is_selected = |pods: &Cohort| selector.matches(&pods.shape.labels);
    assert_eq!(ids(pods.selected(&selector, None)), ids(everywhere().filter(is_selected)));
    assert_eq!(
        ids(pods.selected(&selector, Some("other"))),
        ids(pods.cohorts("other").filter(is_selected))
    );

    let repels = |pods: &Cohort| {
        let term = &pods.shape.anti_affinity[0];
        term.selects(&labels) && (term.names_namespaces() || pods.namespace == "default")
    };
    assert_eq!(
        ids(pods.may_repel("default", &labels).into_iter().filter(repels)),
        ids(everywhere().filter(repels))
    );

    let deployment = parsed(&workload("Deployment", labels.get("app").unwrap(), 1));
    let pod_set = deployment.pod_sets().next().unwrap();
    let scanned = pods.cohorts("default").filter(|pods| pods.shape.belongs_to(pod_set, true));
    assert_eq!(ids(pods.own(pod_set, true)), ids(scanned));

    let services = cluster.objects(&kinds::SERVICES).within("default");
    let scanned = services.filter(|(_, service)| service.selector.is_subset_of(&labels));
    let found = cluster.services_selecting("default", &labels);
    assert!(found.iter().map(|(name, _)| *name).eq(scanned.map(|(name, _)| name)));

    let budgets = cluster.objects(&kinds::BUDGETS).within("default");
    let scanned = budgets.filter(|(_, budget)| budget.selector.as_ref().unwrap().matches(&labels));
    let found = cluster.budgets_selecting("default", &labels);
    assert!(found.iter().map(|(name, _)| *name).eq(scanned.map(|(name, _)| name)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn look_ups_agree_with_scans_and_removal_leaves_nothing(
        steps in prop::collection::vec((0..2_usize, 0..6_u8, prop::option::weighted(0.8, any::<u8>())), 0..30),
    ) {
        let mut cluster = Cluster::default();
        for (namespace, name, variety) in steps {
            let (namespace, name) = (NAMESPACES[namespace], &name.to_string());
            for (kind, make) in [(&kinds::PODS, varied_pod as fn(u8) -> Value), (&kinds::SERVICES.kind, varied_service), (&kinds::BUDGETS.kind, varied_budget)] {
                match variety {
                    Some(variety) => cluster.put(kind.project(namespace, name, Json::Tree(&make(variety))).0),
                    None => cluster.remove(kind, namespace, name),
                }
            }
        }
        (0..9).for_each(|variety| assert_lookups_match_scans(&cluster, variety));

        cluster.retain(&kinds::PODS, &|_, _| false);
        cluster.retain(&kinds::BUDGETS.kind, &|_, _| false);
        cluster.retain(&kinds::SERVICES.kind, &|_, _| false);
        prop_assert!(cluster.pods.holds_nothing() && cluster.filed.values().all(Postings::is_empty));
    }
}

#[test]
fn the_pods_of_a_stateful_set_share_one_cohort() {
    let mut cluster = Cluster::default();
    for (ordinal, pod) in
        pods_of(&workload("StatefulSet", "db", 3), &[1, 2, 3]).into_iter().enumerate()
    {
        let name = format!("db-{ordinal}");
        let own = json!({"statefulset.kubernetes.io/pod-name": name, "apps.kubernetes.io/pod-index": ordinal.to_string()});
        let pod = pod.with(json!({"metadata": {"labels": own}}));
        cluster.put(kinds::PODS.project("default", &name, Json::Tree(&pod)).0);
    }
    assert_eq!(cluster.pods.cohorts("default").map(Cohort::size).collect::<Vec<_>>(), [3]);
}
