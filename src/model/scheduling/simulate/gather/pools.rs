//! Asks the autoscalers' pools whether they could add a node for each pod, as fit does.

use std::collections::BTreeSet;

use super::{Gathering, Movers};
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::model::scheduling::batch::BatchRef;
use crate::model::scheduling::growth::NewNodes;

impl<'a> Gathering<'a> {
    /// `all` has the scenario's pods, in their order.
    pub(super) fn ask_pools(&mut self, all: &[Movers<'a>]) {
        let gatherer = self.gatherer;
        let Some(pools_for) = &gatherer.pools else { return };
        let (view, lost_zones) = (self.without_displaced(all), self.lost_zones());
        let mut rest = self.scenario.pods.as_mut_slice();
        for movers in all {
            let pods = rest.split_off_mut(..movers.members.len()).unwrap_or_default();
            // No new node reaches such a volume, and asking would sweep the nodes for each.
            if pods.iter().all(|pod| pod.volumes.as_ref().is_some_and(|own| own.is_pinned)) {
                continue;
            }
            let (namespace, labels) = (movers.namespace, movers.labels());
            let ignored = (gatherer.ignored_resources)(namespace, labels);
            let mut requests: Vec<_> = movers.next.least_requests.iter().collect();
            requests.retain(|(resource, amount)| *amount > 0 && !ignored.contains(resource));
            let batch = BatchRef::of_pods(&view, namespace, &movers.next.replica, &movers.members);
            let pools = pools_for(namespace, labels);
            let each = NewNodes::for_each(batch, &requests, &pools, &lost_zones, &gatherer.cache);
            each.into_iter().zip(pods).for_each(|(offers, pod)| pod.new_nodes = Some(offers));
        }
    }

    /// A pod that leaves its node keeps no other out of a zone, and nor may one that is preempted.
    fn without_displaced(&self, all: &[Movers<'a>]) -> View<'a> {
        all.iter().fold(self.gatherer.view.clone(), |view, movers| {
            let names: BTreeSet<_> = movers.members.iter().map(|pod| &pod.name).collect();
            view.without_pods(movers.running.as_slice(), |pod| names.contains(&pod.name))
        })
    }

    fn lost_zones(&self) -> Vec<String> {
        let lost = self.disruption.nodes.iter().take_while(|_| self.disruption.is_lost_zone);
        let nodes = lost.filter_map(|id| self.gatherer.view.nodes().get(*id));
        let zones = nodes.filter_map(Node::zone);
        zones.collect::<BTreeSet<_>>().into_iter().map(Into::into).collect()
    }
}
