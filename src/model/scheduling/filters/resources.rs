//! Requests against allocatable: the scheduler's NodeResourcesFit. Usage and limits play no part.
//!
//! It rejects no node. It records what each has free, from which its room follows. Pods that a
//! replica could preempt hold nothing.

use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::feasibility::{Feasibility, ResourceFit};
use crate::objects::size::MOST_RESOURCES_COUNTED;

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    let requests = &batch.replica.shape.requests;
    let resources: Vec<_> = requests
        .iter()
        .map(|(resource, _)| resource)
        .filter(|resource| !batch.ignored_resources.contains(resource))
        .take(MOST_RESOURCES_COUNTED)
        .collect();
    let free = batch.view.unrequested(&resources, batch.replica.preempts_below);
    for (resource, free) in resources.into_iter().zip(free) {
        let request = requests.get(resource);
        feasibility.resources.push(ResourceFit::new(resource.clone(), request, free));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::scheduling::filters::tests::{pending, row, terminating};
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
