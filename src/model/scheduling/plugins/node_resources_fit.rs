//! Requests against allocatable. Usage and limits play no part.

use crate::model::cluster::view::Missing;
use crate::model::cluster::{Cluster, kinds};
use crate::model::scheduling::constraints::{Constraint, Constraints, Effect};
use crate::model::scheduling::reason::{Miss, Reason, ReasonKind};
use crate::objects::resources::Resource;
use crate::objects::size::MOST_RESOURCES_COUNTED;

pub static SHORT_OF: ReasonKind =
    ReasonKind { miss: Miss::Full, name: "Insufficient", words: "is short of {}" };
static TOO_MANY_PODS: ReasonKind =
    ReasonKind { miss: Miss::Full, name: "TooManyPods", words: "is at the limit of pods" };

pub(super) fn constrain(constraints: &mut Constraints) {
    let batch = constraints.batch;
    let requests = batch.replica.shape.requests.iter();
    let mut counted = requests.filter(|(resource, _)| !batch.ignored_resources.contains(resource));
    for (resource, amount) in counted.by_ref().take(MOST_RESOURCES_COUNTED) {
        constraints.all.push(Constraint::Request(resource.clone(), amount));
        if batch.is_simulated() && may_be_a_device(resource, batch.view.index()) {
            let words = format!("requests {resource}, which a DeviceClass may serve");
            constraints.doubt(Effect::Helps, words);
        }
    }
    if batch.view.pods().shrinking().next().is_some() {
        constraints.awaits(Missing::Resize);
    }
    if counted.next().is_some() {
        constraints.doubt(Effect::Hinders, "requests too many resources to model");
    }
}

pub fn reason(resource: &Resource) -> Reason {
    if *resource == Resource::Pods {
        TOO_MANY_PODS.about("")
    } else {
        SHORT_OF.about(resource.name())
    }
}

/// Whether a request may be met with devices that no node's allocatable shows. Where the classes
/// are not known, one may serve any resource that no node has.
pub fn may_be_a_device(resource: &Resource, index: &Cluster) -> bool {
    let mut classes = index.objects(&kinds::DEVICE_CLASSES).within("");
    resource.name().contains('/')
        && (classes.any(|(name, class)| class.serves(name, resource))
            || (index.hidden(&kinds::DEVICE_CLASSES.kind).is_some()
                && index.nodes.iter().all(|node| node.allocatable.get(resource) == 0)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::scheduling::plugins::tests::{pending, row, terminating};
    use crate::scene::objects::{With, node, pod};

    #[test]
    fn room_is_what_other_pods_leave_unrequested() {
        let big = pod("big", 1, "6500Mi");
        let finished = big.clone().with(json!({"status": {"phase": "Succeeded"}}));
        let unbounded = pod("small", 1, "1Gi").limited_to("memory", "8Gi");

        row("a running pod holds its request").given([big.clone()]).gives("1 8 8 8", 25);
        row("a limit holds nothing").given([unbounded]).gives("7 8 8 8", 31);
        row("nor does a finished pod").given([finished]).gives("8 8 8 8", 32);
        row("nor a terminating one").given([terminating(big.clone())]).gives("8 8 8 8", 32);
        row("nor a Pending one").given([pending(big.clone())]).gives("8 8 8 8", 32);
        row("nor one that can be preempted").given([big]).preempting().gives("8 8 8 8", 32);
    }

    #[test]
    fn a_pod_whose_resize_is_infeasible_holds_what_its_status_says() {
        let refused = json!({"status": {"conditions": [{"reason": "Infeasible"}]}});
        let [asked, granted] =
            ["64Gi", "2Gi"].map(|memory| json!({"requests": {"memory": memory}}));
        let container = pod("big", 1, "64Gi").with(
            json!({"status": {"containerStatuses": [{"name": "main", "resources": granted}]}}),
        );
        let whole = pod("big", 1, "0")
            .with(json!({"spec": {"resources": asked}, "status": {"resources": granted}}));

        row("of a container").given([container.with(refused.clone())]).gives("6 8 8 8", 30);
        row("of the whole pod").given([whole.with(refused)]).gives("6 8 8 8", 30);
    }

    #[test]
    fn the_scarcest_resource_decides() {
        let allocatable =
            |number, amounts| node(number).with(json!({"status": {"allocatable": amounts}}));
        let container = |resources| json!([{"name": "a", "resources": resources}]);

        row("the pod limit is a resource")
            .given([allocatable(1, json!({"pods": "3"})), pod("other", 1, "0")])
            .gives("2 8 8 8", 26);
        row("a limit without a request is the request")
            .pod(json!({"containers": container(json!({"limits": {"cpu": "1500m"}}))}))
            .gives("2 2 2 2", 8);
        row("an init container counts if it is the largest")
            .pod(json!({"initContainers": container(json!({"requests": {"memory": "4Gi"}}))}))
            .gives("2 2 2 2", 8);
        row("an extended resource must be advertised")
            .given([allocatable(2, json!({"example.com/gpu": "3"}))])
            .pod(json!({"containers": container(json!({"limits": {"example.com/gpu": 1}}))}))
            .gives("0 3 0 0", 3);
    }
}
