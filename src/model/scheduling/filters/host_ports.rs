//! Host ports, each of which only one pod on a node can hold: the scheduler's NodePorts.

use crate::model::cluster::projections::Shape;
use crate::model::scheduling::batch::Batch;
use crate::model::scheduling::feasibility::{Feasibility, Rejection};

pub(super) fn filter(batch: &Batch, feasibility: &mut Feasibility) {
    if batch.replica.shape.host_ports.is_empty() {
        return;
    }
    feasibility.constraints.holds_host_port = true;

    let mut is_taken = vec![false; batch.view.nodes().id_limit()];
    for (node, pod) in batch.view.pods().with_host_ports() {
        if clashes(batch, pod) && !batch.can_preempt(pod) {
            is_taken[node] = true;
        }
    }
    feasibility.reject(Rejection::HostPort, |node| is_taken[node]);
}

pub fn clashes(batch: &Batch, pod: &Shape) -> bool {
    pod.clashes_with(&batch.replica.shape)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::filters::tests::{neighbour, row, terminating};
    use crate::scene::objects::With;

    fn holding(port: &Value) -> Value {
        json!({"containers": [{"name": "a", "ports": [port]}]})
    }

    #[test]
    fn a_port_clashes_on_the_same_protocol_and_address() {
        let held = json!({"hostPort": 80, "hostIP": "10.0.0.1"});
        for (behaviour, wanted, expected, placeable) in [
            ("every address", json!({"hostPort": 80}), "HostPort 1 1 1", 3),
            ("the same address", held.clone(), "HostPort 1 1 1", 3),
            ("another address", json!({"hostPort": 80, "hostIP": "10.0.0.2"}), "1 1 1 1", 4),
            ("another protocol", json!({"hostPort": 80, "protocol": "UDP"}), "1 1 1 1", 4),
            ("another number", json!({"hostPort": 81}), "1 1 1 1", 4),
            ("only a container port", json!({"containerPort": 80}), "109 110 110 110", 439),
        ] {
            row(behaviour)
                .given([neighbour("web", 1).with_pod(holding(&held))])
                .pod(holding(&wanted))
                .gives(expected, placeable);
        }
    }

    #[test]
    fn only_a_pod_that_stays_holds_its_port() {
        let port = holding(&json!({"hostPort": 80}));
        let holder = neighbour("web", 1).with_pod(port.clone());
        let on_host = holding(&json!({"containerPort": 80})).with(json!({"hostNetwork": true}));

        row("on the host's network every port counts")
            .given([holder.clone()])
            .pod(on_host)
            .gives("HostPort 1 1 1", 3);
        row("a terminating pod lets go")
            .given([terminating(holder.clone())])
            .pod(port.clone())
            .gives("1 1 1 1", 4);
        row("so does a victim").given([holder]).pod(port).preempting().gives("1 1 1 1", 4);
    }
}
