//! A cluster of any size in which nothing is regular, and one apply to it. The seed decides all.
//!
//! The nodes differ in size, zone and pool. The workloads draw their size, their namespace and each
//! of their traits by chance, and their pods land wherever there is room. Whatever one workload may
//! have, a larger cluster has more of.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::awkward::{Input, capacity, class_with_capacity, restarted, spread_by, with_claims};
use crate::harness::costly::zonal_class;
use crate::harness::objects::{
    HOSTNAME, With, ZONE, attach_limit, budget, claim_spec, hpa, local_class, local_volume, node,
    object, service, workload,
};

const ZONES: [&str; 3] = ["a", "b", "c"];
const POOLS: [&str; 4] = ["general", "general", "memory", "batch"];

struct Generator {
    random: Rng,
    nodes: Vec<Place>,
    input: Input,
}

/// What placing a pod needs to know of a node.
struct Place {
    zone: &'static str,
    pool: &'static str,
    free_mebibytes: u32,
}

/// It has a Deployment and a StatefulSet `app-N` for some `N` each: see [`first_of`].
pub fn generate(seed: u64, nodes: usize) -> Input {
    let (random, input) = (Rng::with_seed(seed), Input::default());
    let mut generator = Generator { random, nodes: Vec::new(), input };
    generator.input.cluster.extend([zonal_class(ZONES), local_class()]);
    generator.input.cluster.extend(class_with_capacity());
    (0..nodes).for_each(|number| generator.add_node(number));
    let daemons = workload("DaemonSet", "agent", 0).requesting("memory", "64Mi");
    let daemons = daemons.with_pod(json!({"tolerations": [{"operator": "Exists"}]}));
    generator.input.run(&daemons, &(0..nodes).collect::<Vec<_>>());
    (0..nodes * 2).for_each(|number| generator.add_workload(number));
    generator.input
}

/// The first workload of a kind in the namespace `default`.
pub fn first_of<'a>(kind: &str, input: &'a Input) -> &'a Value {
    let mut all = input.cluster.iter();
    all.find(|own| own["kind"] == kind && own["metadata"]["namespace"] == "default").unwrap()
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.random.u8(..100) < percent
    }

    fn pick<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())]
    }

    fn add_node(&mut self, number: usize) {
        let (zone, pool) = (self.pick(&["a", "a", "a", "b", "b", "c"]), self.pick(&POOLS));
        let mebibytes = self.pick(&[8, 16, 16, 32]) * 1024 - self.random.u32(..512);
        let taints = (pool == "batch").then(|| json!([{"key": "batch", "effect": "NoSchedule"}]));
        let is_cordoned = self.chance(1);
        self.input.cluster.push(node(number).with(json!({
            "metadata": {"labels": {ZONE: zone, "pool": pool}},
            "spec": {"taints": taints, "unschedulable": is_cordoned},
            "status": {"allocatable": {"cpu": "16", "memory": format!("{mebibytes}Mi")}},
        })));
        let name = format!("node-{number}");
        self.input.cluster.push(attach_limit(&name, 25));
        self.input.cluster.push(capacity(&name, self.random.usize(..200)));
        if self.chance(50) {
            self.input.cluster.push(local_volume(&name, HOSTNAME, &name));
        }
        self.nodes.push(Place { zone, pool, free_mebibytes: mebibytes - 64 });
    }

    fn add_workload(&mut self, number: usize) {
        let name = format!("app-{number}");
        let is_stateful = self.chance(25);
        let most = self.pick(&[1, 3, 3, 3, 6, 6, 12, 40]);
        let (replicas, mebibytes) = (self.random.u32(1..=most), self.random.u32(16..1500));
        let pool = self.pick(&[None, None, None, Some("memory"), Some("batch")]);
        let kind = if is_stateful { "StatefulSet" } else { "Deployment" };
        let mut workload = workload(kind, &name, replicas)
            .requesting("memory", &format!("{mebibytes}Mi"))
            .requesting("cpu", &format!("{}m", self.random.u32(10..300)))
            .with(json!({"spec": {"template": {"metadata": {"labels": {"tier": self.pick(&["web", "data", "data"])}}}}}));
        if let Some(pool) = pool {
            let tolerations = [json!({"key": pool, "operator": "Exists"})];
            workload = workload
                .with_pod(json!({"nodeSelector": {"pool": pool}, "tolerations": tolerations}));
        }
        workload = self.with_placement_rules(workload);
        let class = (is_stateful && self.chance(70)).then(|| self.pick(&["zonal", "lvm", "local"]));
        if let Some(class) = class {
            workload = with_claims(workload, class);
        }

        let first = (self.input.cluster.len(), self.input.manifests.len());
        // Some are being scaled down, and some lack a pod.
        let pods = replicas + self.pick(&[1, 1, 1, 1, 1, 1, 1, 0, 2, 3]) - 1;
        let nodes = self.place(pods, mebibytes, pool);
        self.input.run(&workload, &nodes);
        let has_own_labels = is_stateful && self.chance(30);
        self.finish_pods(first.0, class, has_own_labels);
        self.add_companions(&name, kind, replicas);
        self.add_manifest(workload);
        self.move_to_a_namespace(first);
    }

    fn with_placement_rules(&mut self, workload: Value) -> Value {
        match self.random.u8(..10) {
            0 => workload.apart(),
            1 => spread_by(workload.apart(), &[ZONE]),
            2 => spread_by(workload, &[ZONE]),
            3 => spread_by(workload, &[HOSTNAME, ZONE]),
            4 => workload.spread(self.pick(&["one-per-node", "even-zones", "ha"])),
            _ => workload,
        }
    }

    /// Each on a node of its own, zone by zone. A pod that finds none in a few draws is left out.
    fn place(&mut self, pods: u32, mebibytes: u32, pool: Option<&str>) -> Vec<usize> {
        let mut chosen = BTreeSet::new();
        for zone in ZONES.iter().cycle().take(pods as usize) {
            let suits = |id: &usize| {
                let node = &self.nodes[*id];
                pool.map_or(node.pool != "batch", |own| own == node.pool)
                    && node.zone == *zone
                    && node.free_mebibytes >= mebibytes
                    && !chosen.contains(id)
            };
            let draws = std::iter::repeat_with(|| self.random.usize(..self.nodes.len()));
            if let Some(id) = draws.take(200).find(suits) {
                self.nodes[id].free_mebibytes -= mebibytes;
                chosen.insert(id);
            }
        }
        chosen.into_iter().collect()
    }

    /// Gives the pods from `first` on their claims, their volumes and their own labels.
    fn finish_pods(&mut self, first: usize, class: Option<&str>, has_own_labels: bool) {
        let mut storage = Vec::new();
        for pod in self.input.cluster[first..].iter_mut().filter(|own| own["kind"] == "Pod") {
            if has_own_labels {
                pod["metadata"]["labels"]["member"] = pod["metadata"]["name"].clone();
            }
            let Some(class) = class else { continue };
            let claim = format!("data-{}", pod["metadata"]["name"].as_str().unwrap());
            let node = pod["spec"]["nodeName"].as_str().unwrap();
            let zone = self.nodes[node["node-".len()..].parse::<usize>().unwrap()].zone;
            let (key, value) = if class == "zonal" { (ZONE, zone) } else { (HOSTNAME, node) };
            let bound = json!({"storageClassName": class, "claimRef": {"name": claim}});
            storage.push(local_volume(&claim, key, value).with(json!({"spec": bound})));
            let spec = claim_spec().with(json!({"storageClassName": class, "volumeName": claim}));
            storage.push(object("v1", "PersistentVolumeClaim", &claim).with(json!({"spec": spec})));
            *pod = pod.take().mounting(&[&claim]);
        }
        self.input.cluster.extend(storage);
    }

    fn add_companions(&mut self, name: &str, kind: &str, replicas: u32) {
        if self.chance(40) {
            let threshold = [json!({"maxUnavailable": 1}), json!({"minAvailable": "50%"})];
            self.input.cluster.push(budget(name, name, self.random.choice(threshold).unwrap()));
        } else if self.chance(3) {
            let tier = json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": null, "tier": "web"}}});
            self.input.cluster.push(budget(name, name, tier));
        }
        if kind == "Deployment" && self.chance(30) {
            self.input.cluster.push(hpa(name, replicas, replicas * self.random.u32(1..20)));
        }
        if self.chance(50) {
            self.input.cluster.push(service(name, name, "/metrics"));
        }
    }

    /// One workload in twenty is in the apply.
    fn add_manifest(&mut self, workload: Value) {
        let manifest = match self.random.u8(..100) {
            0 | 1 => restarted(workload),
            2 => workload.with(json!({"spec": {"replicas": self.random.u32(1..60)}})),
            3 => workload.requesting("memory", "2Gi"),
            4 => workload.requesting("memory", "100Gi"),
            _ => return,
        };
        self.input.manifests.push(manifest);
    }

    /// Half stay in `default`, and the others have namespaces of about ten workloads.
    fn move_to_a_namespace(&mut self, (first_object, first_manifest): (usize, usize)) {
        let team = format!("team-{}", self.random.usize(..=self.nodes.len() / 10));
        let namespace = if self.chance(50) { "default" } else { &team };
        let Input { cluster, manifests } = &mut self.input;
        for object in cluster[first_object..].iter_mut().chain(&mut manifests[first_manifest..]) {
            let is_volume = object["kind"] == "PersistentVolume";
            let place =
                if is_volume { &mut object["spec"]["claimRef"] } else { &mut object["metadata"] };
            place["namespace"] = namespace.into();
        }
    }
}
