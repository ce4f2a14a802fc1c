//! Autoscalers that are known only by the nodes that they make.

use super::node::Node;

/// How an autoscaler marks the nodes that it makes.
enum Mark {
    NamePrefix(&'static str),
    LabelPrefix(&'static str),
}

const PROVISIONERS: [(&str, Mark); 4] = [
    ("Fargate", Mark::NamePrefix("fargate-")),
    ("GKE Autopilot", Mark::NamePrefix("gk3-")),
    ("CAST AI", Mark::LabelPrefix("provisioner.cast.ai/")),
    ("CAST AI", Mark::LabelPrefix("scheduling.cast.ai/")),
];

/// Which of them made a node, if any did.
pub fn provisioner_of(node: &Node) -> Option<&'static str> {
    let found = PROVISIONERS.iter().find(|(_, mark)| match mark {
        Mark::NamePrefix(prefix) => node.name.starts_with(prefix),
        Mark::LabelPrefix(prefix) => node.labels.iter().any(|(key, _)| key.starts_with(prefix)),
    });
    found.map(|(name, _)| *name)
}
