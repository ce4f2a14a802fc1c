//! Host ports, each of which only one pod on a node can hold.

use crate::model::scheduling::constraints::{Constraints, Rule, Test};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::reason::{Miss, ReasonKind};

static HOST_PORT: ReasonKind = ReasonKind {
    miss: Miss::Occupied,
    name: "HostPort",
    words: "has one of its host ports in use",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let (view, pod) = (constraints.batch.view, &constraints.batch.replica.shape);
    if pod.host_ports.is_empty() {
        return;
    }
    let rule = Rule {
        test: Test::OnePerNode("a host port"),
        domains: Domains::of_single_nodes(view.nodes(), constraints.cache),
        counts_itself: true,
        reason: HOST_PORT.about(""),
    };
    constraints.count(rule, view.pods().clashing_with(pod), Vec::new());
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::model::scheduling::plugins::tests::{neighbour, row, terminating};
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
