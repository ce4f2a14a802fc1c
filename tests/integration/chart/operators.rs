//! How a release comes to judge operators' resources.

use super::replicas::{NAMESPACE, Replicas};
use super::{can, on_loopback};
use crate::harness::{ControlPlane, eventually};
use crate::operators::prometheus;

#[test]
fn an_upgrade_needs_the_crd_then_warns_and_denies_only_when_told_to() {
    let plane = ControlPlane::with_nodes(3);
    // An earlier release has no such value, no such policies and no such CRD.
    plane.accepts(&format!(
        "cp -rL $REPO/deploy/chart earlier; rm earlier/policies/operator-*
         sed -i '/^operators:/,/^$/d' earlier/values.yaml
         helm install plimsoll earlier -n {NAMESPACE} --create-namespace {} --set mode=enforce
         kubectl delete crd operatorpolicies.plimsoll.dev",
        on_loopback(&plane)
    ));
    let upgrade = format!("helm upgrade plimsoll $REPO/deploy/chart -n {NAMESPACE} --reuse-values");
    plane.accepts(&upgrade).saying("Apply the chart's crds folder");
    let _replicas = Replicas::start(&plane);

    plane.accepts("kubectl apply -f $REPO/deploy/chart/crds; kubectl wait --for condition=established crd --all");
    eventually("Helm sees the CRD", || {
        plane.accepts(&upgrade).stdout.contains("operators.mode=enforce")
    });
    plane.define_scalable("monitoring.coreos.com/v1", "Prometheus", ".spec.shards");
    plane.write("huge.json", prometheus("900Gi").to_string());
    let create = || plane.run("kubectl create -f huge.json --dry-run=server");
    eventually("a kind that came later is judged", || create().stderr.contains("needs 2 pods"));
    assert_eq!(create().code, 0);

    plane.accepts(&format!("{upgrade} --set operators.mode=enforce"));
    eventually("it is denied", || create().code == 1);
    plane.given(&prometheus("5Gi"));
    eventually("its scale is denied", || {
        let scale = plane.run("kubectl scale prometheus main --replicas=2 --dry-run=server");
        scale.stderr.contains("spec.shards: 1")
    });

    plane.define("monitoring.coreos.com/v1", "Alertmanager", "Namespaced");
    assert!(can(&plane, "watch alertmanagers.monitoring.coreos.com -A"));
    let off = "policies.prometheus.enabled=false,policies.alertmanager.enabled=false";
    plane.accepts(&format!("{upgrade} --set {off}"));
    eventually("its rule and its rights are gone", || {
        let webhooks = plane.accepts("kubectl get validatingwebhookconfigurations -o json");
        !webhooks.stdout.contains("prometheuses")
            && !can(&plane, "watch alertmanagers.monitoring.coreos.com -A")
    });
}
