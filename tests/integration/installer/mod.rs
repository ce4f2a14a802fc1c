//! The installer guard through the real API server.

mod checks;
mod kubesphere;
mod resets;

use crate::harness::{ControlPlane, REPO};

/// The fenced blocks of a page in `docs/`, in order.
fn blocks(page: &str, heading: &str) -> Vec<String> {
    let text = std::fs::read_to_string(format!("{REPO}/docs/{page}")).unwrap();
    let section = text.split(heading).nth(1).unwrap().split("\n## ").next().unwrap();
    section
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap().1.to_owned())
        .collect()
}

#[test]
fn the_walk_through_in_the_docs_works_though_the_crd_comes_after_the_policy() {
    let plane = ControlPlane::start();
    plane.install_crds();
    let _server = plane.serve("");
    let [objects, policy, edit, denial, pinned] =
        &blocks("installer.md", "## Guard your own installer")[..5]
    else {
        unreachable!()
    };
    plane.given(policy);
    let is_active = |state: &str| {
        plane.accepts("kubectl get installerpolicy acme -o jsonpath='{.status.active}'").stdout
            == state
    };
    crate::harness::eventually("the policy waits", || is_active("false"));

    plane.define("example.com/v1", "Platform", "Namespaced");
    plane.given(objects);
    plane.accepts("kubectl scale deployment gateway --replicas=5");
    crate::harness::eventually("the policy is active", || is_active("true"));
    crate::harness::eventually("the target is watched", || {
        plane.run(&format!("{} --dry-run=server", edit.trim())).code == 1
    });
    plane.rejects(edit).saying(denial.trim());
    plane.accepts(pinned);
}
