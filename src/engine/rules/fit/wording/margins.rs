//! Warnings for a workload that fits.

use super::{fixes, headline, nearest_cause};
use crate::engine::rules::fit::forecast::{Fit, Forecast};
use crate::engine::rules::fit::margins::ThinMargin;
use crate::engine::rules::fit::rivals::Rivalry;
use crate::engine::rules::fit::sidecars::Sidecars;
use crate::model::scheduling::Bottleneck;
use crate::objects::text::{count, some_of};
use crate::objects::workload::{Placement, Rollout};

pub(in crate::engine::rules::fit) fn thin_margin(
    forecast: &Forecast,
    margin: &ThinMargin,
) -> String {
    let pod_set = forecast.batch.pod_set;
    match margin {
        ThinMargin::NoSpareNode(node) => format!(
            "{pod_set} fits with no node to spare: draining a node can leave a replica Pending \
             ({} is one)",
            forecast.batch.view.nodes().name(*node)
        ),
        ThinMargin::OutsideItsNamespacesNodes => format!(
            "{pod_set} does not fit on the nodes that its namespace's node selector allows. \
             It is allowed because the cluster may not apply that selector"
        ),
        ThinMargin::KeptOffNodes(nodes) => format!(
            "{pod_set} makes pods for {} that its namespace's node selector rules out, \
             where they cannot run. Give the template that selector too",
            count(nodes, "node")
        ),
        ThinMargin::NoRoomToSurge => {
            format!("{pod_set} would deadlock on its next rollout: {}", no_surge(forecast))
        }
        ThinMargin::NoRoomForSidecars(problem) => {
            let with = problem.forecast.sidecars().map(sidecars).unwrap_or_default();
            format!("{} with {with}. Cause: {}", headline(problem), nearest_cause(problem))
        }

        ThinMargin::Rivals(rivalry) => format!("{pod_set} fits, but {}", rivals(rivalry)),
        ThinMargin::MayMissItsDisk(claim) => format!(
            "{pod_set} may get a node that cannot attach the ReadWriteOnce disk of the claim \
             {claim}, which other pods mount too. Give them pod affinity on the hostname"
        ),
        ThinMargin::SurgeMayMissItsDisk(claim) => format!(
            "{pod_set} can hang in a rollout: the new pod may get another node than the old one, \
             which keeps the ReadWriteOnce disk of the claim {claim}. Set {}",
            fixes::unavailable(&pod_set, 1)
        ),
    }
}

fn no_surge(Forecast { batch, count, .. }: &Forecast) -> String {
    let pod_set = batch.pod_set;
    let holds_ports = !batch.replica.shape.host_ports.is_empty();
    let cause = match &count.bottleneck {
        _ if pod_set.rollout == Rollout::BlueGreen => {
            return "there is no room for a second set of pods".into();
        }
        Bottleneck::ReadWriteOncePod(claim) => {
            format!("a surge pod needs the ReadWriteOncePod claim {claim}, which the old pod has")
        }
        Bottleneck::SharedDisk(claim) => {
            format!(
                "a surge pod cannot join the old one on the node with the disk of the claim {claim}"
            )
        }
        _ if pod_set.placement == Placement::EveryNode && holds_ports => {
            "a surge pod needs the host port that the old pod has".into()
        }
        _ => "there is no room for a surge pod".into(),
    };
    format!("{cause}. Set {}", fixes::unavailable(&pod_set, 1))
}

/// What follows "with".
pub(super) fn sidecars(Sidecars { requests, are_its_own, .. }: &Sidecars) -> String {
    let whose = if *are_its_own { "its pods" } else { "others in its namespace" };
    let each =
        requests.iter().map(|(resource, amount)| format!("{} {resource}", resource.show(amount)));
    match some_of(each, 3) {
        amounts if amounts.is_empty() => format!("the sidecars that {whose} get"),
        amounts => format!("the sidecars that {whose} get (about {amounts} a pod)"),
    }
}

fn rivals(Rivalry { here, pods_elsewhere, fit: Fit { wanted, placeable } }: &Rivalry) -> String {
    let elsewhere = format!("{} of other namespaces", count(pods_elsewhere, "pod"));
    let who = match (here.is_empty(), pods_elsewhere) {
        (true, _) => elsewhere,
        (false, 0) => some_of(here, 2),
        (false, _) => format!("{}; {elsewhere}", some_of(here, 2)),
    };
    format!(
        "waiting or just-admitted pods may take its room first ({who}). \
         That would leave room for {placeable} of {}",
        count(wanted, "replica")
    )
}
