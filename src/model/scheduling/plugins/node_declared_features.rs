//! Features that a pod needs of its kubelet.

use crate::model::cluster::projections::Node;
use crate::model::scheduling::constraints::Constraints;
use crate::model::scheduling::reason::{Miss, ReasonKind};

static UNDECLARED: ReasonKind = ReasonKind {
    miss: Miss::Unsuitable,
    name: "Feature",
    words: "does not declare the feature {}",
};

pub(super) fn constrain(constraints: &mut Constraints) {
    let batch = constraints.batch;
    for &feature in &batch.replica.node_features {
        let declares = |node: &Node| node.declared_features.iter().any(|own| **own == *feature);
        // Where no node declares anything, the cluster is too old for this check, or has it off.
        if batch.view.nodes().iter().any(|(_, node)| !node.declared_features.is_empty()) {
            constraints.require(feature, declares, || UNDECLARED.about(feature));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::model::scheduling::plugins::tests::row;
    use crate::scene::objects::{With, node};

    #[test]
    fn a_pod_goes_only_where_its_features_are_declared() {
        let status = json!({"declaredFeatures": ["UserNamespacesHostNetworkSupport"]});
        let declaring = [node(2).with(json!({"status": status}))];
        let needy = json!({"hostNetwork": true, "hostUsers": false});

        row("a pod that needs none goes anywhere").given(declaring.clone()).gives("8 8 8 8", 32);
        row("with no declaration, nothing is checked").pod(needy.clone()).gives("8 8 8 8", 32);
        row("other nodes are refused")
            .given(declaring)
            .pod(needy)
            .gives("Feature 8 Feature Feature", 8);
    }
}
