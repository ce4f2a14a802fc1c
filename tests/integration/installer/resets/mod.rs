//! Resets under each installer. Only Helm and kubectl run here: the others' writes are imitated, with
//! their field managers and marks.

mod edits;
mod runs;

use serde_json::{Value, json};

use crate::harness::objects::{With, workload};
use crate::harness::{ControlPlane, Server, eventually};

const ON_RECORD: &str = "--own-namespace=plimsoll-system --no-events";
const AS_ROBOT: &str = "--as=system:serviceaccount:default:robot --as-group=system:masters";
const FLUX: &str = "--server-side --force-conflicts --field-manager=kustomize-controller";
const ARGO: &str = "--field-manager=argocd-controller";

fn start(flags: &str) -> (ControlPlane, Server) {
    let plane = ControlPlane::with_nodes(3);
    plane.accepts("kubectl create namespace plimsoll-system");
    for (api_version, kind) in [
        ("kustomize.toolkit.fluxcd.io/v1", "Kustomization"),
        ("helm.toolkit.fluxcd.io/v2", "HelmRelease"),
        ("argoproj.io/v1alpha1", "Application"),
        ("helm.cattle.io/v1", "HelmChart"),
    ] {
        plane.define(api_version, kind, "Namespaced");
    }
    plane.install_crds();
    let server = plane.serve(&format!("{ON_RECORD} {flags}"));
    (plane, server)
}

/// Returns the warnings.
fn deploy(plane: &ControlPlane, manifest: &Value, flags: &str) -> String {
    plane.write("manifest.json", manifest.to_string());
    plane.accepts(&format!("kubectl apply -f manifest.json {flags}")).stderr
}

fn marked(name: &str, metadata: &Value) -> Value {
    workload("Deployment", name, 2).with(json!({"metadata": metadata}))
}

fn of_flux(name: &str) -> Value {
    let labels = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "default"});
    marked(name, &json!({"labels": labels}))
}

fn of_helm(name: &str) -> Value {
    marked(
        name,
        &json!({"annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "default"}}),
    )
}

/// Waits until a dry run of the command is warned of with these words, or with none of a reset.
#[track_caller]
fn hears(plane: &ControlPlane, command: &str, words: &str) {
    let mut heard = String::new();
    let is_heard = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        eventually(command, || {
            heard = plane.accepts(&format!("kubectl {command} --dry-run=server")).stderr;
            if words.is_empty() { !heard.contains("reset") } else { heard.contains(words) }
        })
    }));
    assert!(is_heard.is_ok(), "expected {words:?} in {heard:?}");
}

fn await_record(plane: &ControlPlane, words: &str) {
    let path = "/api/v1/namespaces/plimsoll-system/configmaps/plimsoll-hand-edits";
    eventually(&format!("{words} is recorded"), || {
        plane.api.send("GET", path, "").1.contains(words)
    });
}
