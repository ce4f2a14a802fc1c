//! What a workload waits for, as clauses that follow "unless" or "even if".

use crate::engine::rules::fit::assumption::{Assumption, Observed, Source, TemporaryTaint};
use crate::engine::rules::fit::relevance::Relevant;
use crate::model::cluster::Outgoing;
use crate::model::cluster::projections::CORDON;
use crate::model::cluster::view::Missing;
use crate::objects::text::{count, some_of};

/// `namespace` is the workload's.
pub(super) fn clauses(all: &[Relevant], namespace: &str) -> String {
    let each = all.iter().map(|relevant| match relevant {
        Relevant::Whole(assumption) => clause(assumption, namespace),
        Relevant::Taints(taints) => lifted(taints),
        Relevant::Outgoing(outgoing) => left(outgoing.iter().copied(), namespace),
    });
    each.collect::<Vec<_>>().join(", and ")
}

/// "until" for what comes in time, and "unless" for what is either so or not.
pub(super) fn conjunction(assumed: &[Assumption]) -> &'static str {
    use Assumption::{Arrive, NodesGetLabels, PodsLeave, TaintsLift};
    let is_a_wait = |one: &Assumption| match one {
        Arrive(all) => !all.iter().any(|missing| matches!(missing, Missing::SharingOf(_))),
        _ => matches!(one, TaintsLift(_) | NodesGetLabels(_) | PodsLeave(_)),
    };
    if assumed.iter().all(is_a_wait) { "until" } else { "unless" }
}

fn clause(assumption: &Assumption, namespace: &str) -> String {
    match assumption {
        Assumption::Arrive(all) => some_of(all.iter().map(missing), 2),
        Assumption::TaintsLift(all) => lifted(all),
        Assumption::NodesGetLabels(keys) => {
            format!("the nodes that are starting get the label {}", some_of(keys, 2))
        }
        Assumption::PodsLeave(all) => left(all.iter().map(|pods| &**pods), namespace),
        Assumption::NodesAreAdded(_) => "nodes are added".into(),
        Assumption::OldPodsLinger => "its old pods still count towards the spread".into(),
        Assumption::Tolerations(source, all) => {
            let keys =
                all.iter().map(|one| if one.key.is_empty() { "every taint" } else { &*one.key });
            let keys = some_of(keys, 2);
            match source {
                Source::Namespace => format!("its pods get the namespace's toleration of {keys}"),
                Source::QualityOfService => format!("admission tolerates {keys} for its pods"),
                Source::Vendor(name) => format!("{name} tolerates {keys} for its pods"),
                Source::RunningPods => format!("its new pods tolerate {keys}, as its others do"),
            }
        }
        Assumption::NodeSelector(selector) => {
            format!("its pods get the namespace's node selector {selector}")
        }
        Assumption::UnknownNamespace => {
            "its namespace, which cannot be read, adds tolerations or a node selector".into()
        }
        Assumption::Devices(resources) => {
            format!("a DeviceClass provides {}", some_of(resources, 2))
        }
        Assumption::AmountsAreFilledIn(resources) => format!(
            "its new pods get requests or limits of {}, as its others do",
            some_of(resources, 2)
        ),
        Assumption::LimitsAreLowered(_) => "its new pods get lower limits, as its others do".into(),
        Assumption::Rewritten(field, _) => {
            format!("admission changes the {} of its new pods, as of its others", field.name())
        }
        Assumption::Sidecars(_) => "its pods get sidecars".into(),
        Assumption::Resources(all) => {
            format!("its new pods request {}, as its others do", some_of(all.iter().map(amount), 2))
        }
    }
}

fn lifted(taints: &[TemporaryTaint]) -> String {
    match taints {
        [only] => format!("{} is lifted", temporary_taint(only)),
        [a, b] => format!("{} and {} are lifted", temporary_taint(a), temporary_taint(b)),
        _ => format!("{} are lifted", some_of(taints.iter().map(temporary_taint), 2)),
    }
}

fn left<'o>(outgoing: impl Iterator<Item = &'o Outgoing>, namespace: &str) -> String {
    format!("the outgoing pods of {} have left", owners(outgoing, namespace))
}

fn temporary_taint(TemporaryTaint { taint, nodes, first_node }: &TemporaryTaint) -> String {
    let what = if &*taint.key == CORDON {
        "the cordon".into()
    } else {
        format!("the taint {}", taint.key)
    };
    if *nodes == 1 { format!("{what} on {first_node}") } else { format!("{what} on {nodes} nodes") }
}

/// Other namespaces may be other tenants', so their workloads are only counted.
fn owners<'o>(all: impl Iterator<Item = &'o Outgoing>, namespace: &str) -> String {
    let mut owners: Vec<_> = all.map(|one| (&*one.namespace, &one.kind, &one.name)).collect();
    owners.dedup();
    let (here, elsewhere): (Vec<_>, Vec<_>) =
        owners.into_iter().partition(|(own, ..)| *own == namespace);
    let named = some_of(here.iter().map(|(_, kind, name)| format!("{kind} {name}")), 2);
    let counted = format!("{} in other namespaces", count(elsewhere.len(), "workload"));
    match (here.is_empty(), elsewhere.is_empty()) {
        (false, false) => format!("{named} and of {counted}"),
        (false, true) => named,
        (true, _) => counted,
    }
}

fn amount(Observed { resource, request, .. }: &Observed) -> String {
    format!("{} of {resource}", resource.show(*request))
}

/// For a class without which no pod is created.
pub(super) fn absent(class: &Missing) -> String {
    match class {
        Missing::PriorityClass(name) => format!("PriorityClass {name} does not exist"),
        Missing::RuntimeClass(name) => format!("RuntimeClass {name} does not exist"),
        other => format!("it waits until {}", missing(other)),
    }
}

fn missing(missing: &Missing) -> String {
    match missing {
        Missing::PriorityClass(name) => format!("PriorityClass {name} exists"),
        Missing::RuntimeClass(name) => format!("RuntimeClass {name} exists"),
        Missing::Claim(name) => format!("PersistentVolumeClaim {name} exists"),
        Missing::Volume(name) => format!("PersistentVolume {name} exists"),
        Missing::StorageClass(name) => {
            format!("StorageClass {name} or enough volumes of that class exist")
        }
        Missing::VolumesOfClass(name) if name.is_empty() => {
            "a default StorageClass or more volumes without a class exist".into()
        }
        Missing::VolumesOfClass(name) => {
            format!("more volumes of class {name} exist on nodes with room")
        }
        Missing::Capacity(class) => {
            format!("the CSI driver of class {class} reports enough capacity on nodes with room")
        }
        Missing::ReleaseOf(claim) => format!("another workload's pod lets go of the claim {claim}"),
        Missing::SharingOf(claim) => {
            format!("the ReadWriteOnce volume of the claim {claim} can be used on several nodes")
        }
        Missing::Resize => "a kubelet has carried out the resize of a running pod".into(),
        Missing::AffinityTarget(selector) => {
            format!("a pod with {selector} runs, which it needs affinity to")
        }
    }
}
