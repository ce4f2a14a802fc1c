//! What holds for every cluster and workload.

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::scene::objects::{With, ZONE, node, pod, term, workload};
use crate::scene::{Scene, seeded};

#[derive(Debug, Clone)]
struct Sample {
    /// For each node: its memory in GiB, the MiB that another pod holds, and whether it is tainted.
    nodes: Vec<(u32, u32, bool)>,
    quota: Option<u32>,
    workload: Value,
}

impl Sample {
    fn scene(&self) -> Scene {
        let objects = self.nodes.iter().enumerate().flat_map(|(at, (memory, held, tainted))| {
            let taints = if *tainted { json!([{"key": "team", "effect": "NoSchedule"}]) } else { json!([]) };
            let node = node(at + 1).with(
                json!({"spec": {"taints": taints}, "status": {"allocatable": {"memory": format!("{memory}Gi")}}}),
            );
            [node, pod(&format!("other-{at}"), at + 1, &format!("{held}Mi"))]
        });
        let quota = self.quota.map(|gib| {
            let metadata = json!({"name": "q", "namespace": "default"});
            json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"memory": format!("{gib}Gi")}}})
        });
        Scene::new(objects.chain(quota))
    }

    fn spreads(&self) -> bool {
        self.workload["spec"]["template"]["spec"]["topologySpreadConstraints"] != json!([])
    }
}

fn samples() -> impl Strategy<Value = Sample> {
    let keys = || proptest::sample::subsequence(vec!["kubernetes.io/hostname", ZONE], 0..=2);
    let nodes =
        proptest::collection::vec((2..12_u32, 0..6000_u32, proptest::bool::weighted(0.2)), 1..6);
    let kind = prop_oneof![Just("Deployment"), Just("StatefulSet")];
    (nodes, proptest::option::weighted(0.3, 5..40_u32), kind, 1..9_u32, 100..5000_u32, keys(), keys()).prop_map(
        |(nodes, quota, kind, replicas, mib, apart, even)| {
            let terms: Vec<_> = apart.iter().take(1).map(|key| term("app", key)).collect();
            let spread: Vec<_> = even
                .iter()
                .map(|key| term("app", key).with(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"})))
                .collect();
            let affinity = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
            let spec = json!({"affinity": affinity, "topologySpreadConstraints": spread});
            Sample {
                nodes,
                quota,
                workload: workload(kind, "app", replicas).requesting("memory", &format!("{mib}Mi")).with_pod(spec),
            }
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_scale_down_is_never_denied(sample in samples(), by in 0..9_i64) {
        let fewer = (sample.workload["spec"]["replicas"].as_i64().unwrap() - by).max(0);
        let smaller = sample.workload.clone().with(json!({"spec": {"replicas": fewer}}));
        prop_assert!(sample.scene().update(&sample.workload, &smaller).is_allowed());
    }

    /// A new node is not always more room: under a spread constraint a full one holds every other
    /// domain back.
    #[test]
    fn more_room_never_turns_an_allow_into_a_denial(sample in samples(), at in any::<proptest::sample::Index>(), how in 0..5) {
        let mut roomier = sample.clone();
        let node = at.get_mut(&mut roomier.nodes);
        match how {
            0 => node.0 += 3,
            1 => node.1 /= 2,
            2 => node.2 = false,
            3 if !sample.spreads() => roomier.nodes.push((4, 0, false)),
            _ => roomier.quota = sample.quota.map(|quota| quota + 5),
        }
        let [before, after] = [&sample, &roomier].map(|sample| sample.scene().create(&sample.workload));
        prop_assert!(after.fit.unwrap().placeable >= before.fit.unwrap().placeable);
        prop_assert!(after.is_allowed() || !before.is_allowed());
    }
}
