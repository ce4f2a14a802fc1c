//! The claims and volumes of a case.

use serde_json::{Value, json};

use super::MOST_REPLICAS;
use super::generate::Case;
use crate::harness::objects::{self, HOSTNAME, With, attach_limit, csi_driver, disk, object};

impl Case {
    pub(super) fn add_volumes(&mut self, own: &str) {
        if self.has("bound-volumes") || self.has("free-volumes") {
            self.add_local_volumes(own);
        } else if self.has("attached-volumes") {
            self.add_attached_volumes(own);
        }
        if self.has("single-pod-claim") || self.has("shared-disk") {
            let access_mode =
                if self.has("shared-disk") { "ReadWriteOnce" } else { "ReadWriteOncePod" };
            self.cluster.push(csi_driver(json!({})));
            self.cluster.extend(disk(own, access_mode));
            self.workload = self.workload.take().mounting(&[own]);
        }
    }

    /// Most nodes have a limit, and most neighbours mount one of a few volumes.
    fn add_attached_volumes(&mut self, own: &str) {
        let templates = &["data", "log"][..self.rng.usize(1..=2)];
        let each = templates
            .iter()
            .map(|name| json!({"metadata": {"name": name}, "spec": objects::claim_spec()}));
        self.workload["spec"]["volumeClaimTemplates"] = each.collect::<Value>();

        let theirs = [0, 1, 2].map(|number| format!("{own}-other-{number}"));
        for pod in self.cluster.iter_mut().filter(|one| one["kind"] == "Pod") {
            if let Some(claim) = theirs.get(self.rng.usize(..4)) {
                *pod = pod.take().mounting(&[claim]);
            }
        }
        self.cluster.extend(theirs.iter().flat_map(|name| disk(name, "ReadWriteMany")));
        for (ordinal, template) in
            (0..MOST_REPLICAS).flat_map(|n| templates.iter().map(move |one| (n, one)))
        {
            self.cluster.extend(disk(&format!("{template}-{own}-{ordinal}"), "ReadWriteOnce"));
        }
        for node in self.nodes.clone() {
            if self.rng.u8(..6) > 0 {
                self.cluster.push(attach_limit(&node, self.rng.usize(1..5)));
            }
        }
    }

    fn add_local_volumes(&mut self, own: &str) {
        let (is_bound, is_free) = (self.has("bound-volumes"), self.has("free-volumes"));
        self.cluster.push(objects::local_class());
        self.workload["spec"]["volumeClaimTemplates"] =
            json!([{"metadata": {"name": "data"}, "spec": objects::claim_spec()}]);
        for ordinal in 0..if is_free { self.rng.usize(1..6) } else { MOST_REPLICAS } {
            let (name, node) = (format!("{own}-{ordinal}"), self.any_node());
            let mut volume = objects::local_volume(&name, HOSTNAME, &node);
            if is_bound && (!is_free || self.rng.bool()) {
                let claim = format!("data-{name}");
                volume["spec"]["claimRef"] = json!({"namespace": "default", "name": claim});
                let bound =
                    json!({"spec": objects::claim_spec().with(json!({"volumeName": name}))});
                self.cluster
                    .extend([volume, object("v1", "PersistentVolumeClaim", &claim).with(bound)]);
            } else {
                self.cluster.push(volume);
            }
        }
    }
}
