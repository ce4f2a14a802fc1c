//! What holds for every set of pools.

use proptest::prelude::*;
use proptest::sample::{Index, select, subsequence};
use serde_json::{Value, json};

use super::{claimed, on, pinned};
use crate::engine::finding::Severity;
use crate::engine::rules::fit::{Case, Change, Verdict, fixes, judge};
use crate::model::scheduling::Fix;
use crate::objects::workload::Workload;
use crate::scene::objects::{
    REQUIRED, With, ZONE, node_affinity, node_pool, pods_of, term, workload,
};
use crate::scene::{Scene, parsed, seeded};

const CPU: &str = "karpenter.k8s.aws/instance-cpu";
/// Each label, and the values that it can have. Only the last is not well known.
const LABELS: [(&str, [&str; 3]); 4] = [
    (ZONE, ["a", "b", "c"]),
    ("karpenter.sh/capacity-type", ["spot", "on-demand", "reserved"]),
    (CPU, ["2", "8", "16"]),
    ("tier", ["web", "batch", "db"]),
];

#[derive(Debug, Clone)]
struct Pool {
    /// For each of the [`LABELS`]. With no values it is `Exists`.
    requirements: [Option<Vec<&'static str>>; 4],
    taint: Option<&'static str>,
    cpu_limit: Option<u32>,
}

#[derive(Debug, Clone)]
struct Sample {
    pools: Vec<Pool>,
    workload: Value,
    volume_zone: Option<&'static str>,
    /// It is scaled up from one running replica, and not created.
    is_running: bool,
}

impl Pool {
    fn object(&self, number: usize) -> Value {
        let each = LABELS.iter().zip(&self.requirements).filter_map(|((key, _), values)| {
            let operator = if values.as_ref()?.is_empty() { "Exists" } else { "In" };
            Some(format!("{key} {operator} {}", values.as_ref()?.join(" ")))
        });
        let taints =
            Vec::from_iter(self.taint.map(|key| json!({"key": key, "effect": "NoSchedule"})));
        let limits = json!({"cpu": self.cpu_limit});
        node_pool(&format!("pool-{number}"), &each.collect::<Vec<_>>().join(";"))
            .with(json!({"spec": {"template": {"spec": {"taints": taints}}, "limits": limits}}))
    }

    /// Every way to let it add more nodes by one edit.
    fn widenings(&self) -> Vec<Self> {
        let mut all = vec![
            Self { taint: None, ..self.clone() },
            Self { cpu_limit: None, ..self.clone() },
            Self { cpu_limit: self.cpu_limit.map(|cpu| cpu + 5), ..self.clone() },
        ];
        for (at, (key, values)) in LABELS.into_iter().enumerate() {
            let mut wider = vec![Some(Vec::new())];
            if let Some(own) = self.requirements[at].as_ref().filter(|own| !own.is_empty()) {
                wider.extend(values.map(|value| Some([own.as_slice(), &[value]].concat())));
            }
            // A pool that does not define a custom label never has it, so neither is the wider.
            if key != "tier" {
                wider.push(None);
            } else if self.requirements[at].is_none() {
                continue;
            }
            for requirement in wider {
                all.push(self.clone());
                all.last_mut().unwrap().requirements[at] = requirement;
            }
        }
        all
    }
}

impl Sample {
    fn scene(&self) -> Scene {
        let pools = self.pools.iter().enumerate().map(|(number, pool)| pool.object(number));
        on(1).with(pools).with(self.volume_zone.into_iter().flat_map(|zone| pinned(1, ZONE, zone)))
    }

    fn is_allowed(&self) -> bool {
        if !self.is_running {
            return self.scene().create(&self.workload).is_allowed();
        }
        let old = self.workload.clone().with(json!({"spec": {"replicas": 1}}));
        self.scene().with(pods_of(&old, &[1])).update(&old, &self.workload).is_allowed()
    }
}

fn pools() -> impl Strategy<Value = Pool> {
    let requirements =
        LABELS.map(|(_, values)| prop::option::of(subsequence(values.to_vec(), 0..=2)));
    let taint = prop::option::weighted(0.3, select(vec!["x", "y"]));
    (requirements, taint, prop::option::weighted(0.3, 0..12_u32))
        .prop_map(|(requirements, taint, cpu_limit)| Pool { requirements, taint, cpu_limit })
}

fn workloads() -> impl Strategy<Value = Value> {
    let requirement = (select(LABELS.to_vec()), 0..3_usize, 0..6).prop_map(
        |((key, values), at, how)| match how {
            0 => format!("{key} NotIn {}", values[at]),
            1 => format!("{key} Exists"),
            _ => format!("{key} In {}", values[at]),
        },
    );
    let term_of_nodes = prop::collection::vec(requirement, 1..3).prop_map(|all| all.join(";"));
    let terms = prop::collection::vec(term_of_nodes, 0..3);
    let selector = prop::option::weighted(0.3, (select(LABELS.to_vec()), 0..3_usize));
    (1..5_u32, 1..10_u32, terms, selector, any::<[bool; 2]>()).prop_map(
        |(replicas, cpu, terms, selector, [is_apart, tolerates])| {
            let mut set =
                workload("StatefulSet", "app", replicas).requesting("cpu", &cpu.to_string());
            let apart = json!({"affinity": {"podAntiAffinity": {REQUIRED: [term("app", ZONE)]}}});
            let patches = [
                (!terms.is_empty()).then(|| node_affinity(&terms.join("|"))),
                selector.map(|((key, values), at)| json!({"nodeSelector": {key: values[at]}})),
                is_apart.then_some(apart),
                tolerates.then(|| json!({"tolerations": [{"key": "x", "operator": "Exists"}]})),
            ];
            for patch in patches.into_iter().flatten() {
                set = set.with_pod(patch);
            }
            set
        },
    )
}

fn samples() -> impl Strategy<Value = Sample> {
    let volume_zone = prop::option::weighted(0.3, select(vec!["a", "b"]));
    (prop::collection::vec(pools(), 0..4), workloads(), volume_zone, any::<bool>()).prop_map(
        |(pools, workload, volume_zone, is_running)| {
            let workload =
                if volume_zone.is_some() { claimed(workload, &json!({})) } else { workload };
            Sample { pools, workload, volume_zone, is_running }
        },
    )
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn widening_a_pool_never_turns_an_allow_into_a_denial(sample in samples(), at in any::<Index>()) {
        prop_assume!(!sample.pools.is_empty() && sample.is_allowed());
        for pool in at.get(&sample.pools).widenings() {
            let mut wider = sample.clone();
            *at.get_mut(&mut wider.pools) = pool;
            prop_assert!(wider.is_allowed(), "{wider:?}");
        }
    }

    #[test]
    fn adding_a_pool_never_turns_an_allow_into_a_denial(mut sample in samples(), pool in pools()) {
        // Before the first pool, a pod that selects Karpenter's labels may be waiting for any.
        let awaits_a_pool = sample.pools.is_empty() && sample.workload.to_string().contains("karpenter.");
        prop_assume!(sample.is_allowed() && !awaits_a_pool);
        sample.pools.push(pool);
        prop_assert!(sample.is_allowed());
    }

    #[test]
    fn a_fix_that_is_suggested_for_pools_passes(sample in samples()) {
        let (scene, workload) = (sample.scene(), parsed(&sample.workload));
        let (pod_set, view) = (workload.pod_sets().next().unwrap(), scene.view());
        let case = Case::open(pod_set, Change::Create, "", scene.context().policies, &view).unwrap();
        let problem = Verdict::of(case).problem;
        for fix in problem.map(|problem| fixes::find(case, &problem).fixes).unwrap_or_default() {
            let mut fixed = sample.clone();
            let number = |name: &str| name.trim_start_matches("pool-").parse::<usize>().unwrap();
            if fix.parts().iter().any(|part| matches!(part, Fix::Nodes { .. })) {
                continue;
            }
            fix.parts().iter().for_each(|part| match part {
                Fix::PoolLimit { pool, .. } => fixed.pools[number(&pool.name)].cpu_limit = Some(99),
                Fix::PoolLabel { pool, key, value } => {
                    let at = LABELS.iter().position(|(own, _)| own == key).unwrap();
                    let value = LABELS[at].1.into_iter().find(|own| own == value).unwrap();
                    fixed.pools[number(&pool.name)].requirements[at].get_or_insert_default().push(value);
                }
                _ => {}
            });
            let workload = Workload { pod_sets: [fix.applied_to(&pod_set)].into(), ..workload.clone() };
            let fixed = fixed.scene();
            let findings = judge(&workload, Change::Create, "", fixed.context().policies, &fixed.view()).findings;
            prop_assert!(findings.iter().all(|finding| finding.severity != Severity::Deny), "{fix:?}: {findings:?}");
        }
    }
}
