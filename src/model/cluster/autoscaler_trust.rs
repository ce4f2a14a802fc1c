//! Which namespaces' `cluster-autoscaler-status` is believed.
//!
//! A status turns every shortage in the cluster into a warning, and any tenant can create a
//! ConfigMap of that name. So outside `kube-system` it counts only in a namespace that a policy
//! names, or that runs something with the right to update nodes, as the autoscaler has.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::index::Cluster;
use super::kinds;
use super::projections::AutoscalerStatus;
use crate::objects::workload::Workload;

const USUAL_NAMESPACE: &str = "kube-system";
/// Cluster Autoscaler deletes its status when it stops, and writes it again when it is back.
const REMEMBERED_FOR: Duration = Duration::from_mins(15);
/// The API server is asked about no more ServiceAccounts of one namespace.
const MOST_ACCOUNTS: usize = 32;

#[derive(Default)]
pub struct AutoscalerTrust {
    /// The namespaces for which the API server has vouched, or could not be asked. `None` in a file
    /// that does not say, where every status is believed.
    pub vouched: Option<BTreeSet<String>>,
    /// When each namespace's status was deleted.
    deleted_at: BTreeMap<String, Instant>,
}

impl AutoscalerTrust {
    pub(super) fn remember(&mut self, namespace: &str, now: Instant) {
        self.deleted_at.retain(|_, at| now < *at + REMEMBERED_FOR);
        self.deleted_at.insert(namespace.into(), now);
    }
}

impl Cluster {
    /// Each status that is believed, or `None` for one that was there until shortly before `now`.
    /// `named` are the namespaces that the policy names.
    pub(super) fn autoscaler_statuses(
        &self,
        named: &[String],
        now: Instant,
    ) -> Vec<Option<&AutoscalerStatus>> {
        let vouched = &self.autoscaler_trust.vouched;
        let may_hide_one =
            kinds::workload("Deployment").is_some_and(|kind| self.gap(kind).is_some());
        let believed = self.namespaces_with_a_status(now).into_iter().filter(|namespace| {
            namespace == USUAL_NAMESPACE
                || may_hide_one
                || named.contains(namespace)
                || vouched.as_ref().is_none_or(|vouched| vouched.contains(namespace))
        });
        let statuses = self.objects(&kinds::AUTOSCALER_STATUS);
        believed.map(|namespace| Some(statuses.within(&namespace).next()?.1)).collect()
    }

    /// The ServiceAccounts to ask the API server about, by namespace, the likeliest first.
    pub fn possible_autoscalers(&self) -> BTreeMap<String, Vec<String>> {
        let mut namespaces = self.namespaces_with_a_status(Instant::now());
        namespaces.remove(USUAL_NAMESPACE);
        namespaces.into_iter().map(|name| (name.clone(), self.accounts_in_use(&name))).collect()
    }

    fn accounts_in_use(&self, namespace: &str) -> Vec<String> {
        let sets = self.workloads(Some(namespace)).flat_map(Workload::pod_sets);
        let running = sets.filter(|set| set.replicas > 0);
        let accounts =
            running.map(|set| set.set.template.spec.service_account().unwrap_or("default"));
        let ranked: BTreeSet<_> = accounts.map(|name| (!name.contains("autoscal"), name)).collect();
        ranked.into_iter().take(MOST_ACCOUNTS).map(|(_, name)| name.into()).collect()
    }

    fn namespaces_with_a_status(&self, now: Instant) -> BTreeSet<String> {
        let present = self.names(&kinds::AUTOSCALER_STATUS.kind, None).into_iter();
        let deleted = self.autoscaler_trust.deleted_at.iter();
        let remembered = deleted.filter(|(_, at)| now < **at + REMEMBERED_FOR);
        present
            .map(|status| status.namespace)
            .chain(remembered.map(|(name, _)| name.clone()))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::objects::Json;

    const NAME: &str = "cluster-autoscaler-status";

    fn with_status_in(namespace: &str, vouched: Option<&[&str]>) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.autoscaler_trust.vouched =
            vouched.map(|all| all.iter().map(|&name| name.into()).collect());
        let status = kinds::AUTOSCALER_STATUS.kind.project(namespace, NAME, Json::Tree(&json!({})));
        cluster.put(status.0);
        cluster
    }

    #[test]
    fn a_status_and_the_memory_of_it_count_only_from_a_namespace_that_is_trusted() {
        let after = |minutes| Instant::now() + Duration::from_mins(minutes);
        for (namespace, vouched, is_believed) in [
            ("kube-system", Some(&[][..]), true),
            ("named", Some(&[]), true),
            ("machines", Some(&["machines"]), true),
            ("tenant", Some(&["machines"]), false),
            ("tenant", None, true),
        ] {
            let mut cluster = with_status_in(namespace, vouched);
            let counts = |cluster: &Cluster, minutes| {
                !cluster.autoscaler_statuses(&["named".into()], after(minutes)).is_empty()
            };
            assert_eq!(counts(&cluster, 60), is_believed, "{namespace}");
            cluster.remove(&kinds::AUTOSCALER_STATUS.kind, namespace, NAME);
            assert_eq!(
                [14, 15].map(|at| counts(&cluster, at)),
                [is_believed, false],
                "{namespace}"
            );
        }
    }
}
