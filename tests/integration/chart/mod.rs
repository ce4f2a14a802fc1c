//! Real `helm install`, with the binary run as the chart's pods specify.

mod alerts;
mod autoscalers;
mod disruptions;
mod dist;
mod operators;
mod outage;
mod rendering;
mod replicas;
mod resets;
mod scrape;

use std::sync::atomic::{AtomicBool, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use self::replicas::{NAMESPACE, Replicas};
use crate::examples::{assert_enforced, furnish};
use crate::harness::objects::{With, global, service, workload};
use crate::harness::server::metric;
use crate::harness::{ControlPlane, eventually, tools};

const CONFIGURATIONS: [&str; 2] = [
    "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
    "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
];
const SECRET: &str = "/api/v1/namespaces/plimsoll-system/secrets/plimsoll-tls";
const AS_PLIMSOLL: &str = "--as=system:serviceaccount:plimsoll-system:plimsoll";

/// The pods ask for nothing, so that the examples' figures hold, and listen on loopback ports that need no root.
fn on_loopback(plane: &ControlPlane) -> &'static str {
    plane.write(
        "loopback.yaml",
        "listenAddress: $(POD_IP)\nservice: {port: 8443}\nresources: null\nnodeSelector: null\n",
    );
    "-f loopback.yaml"
}

fn helm(plane: &ControlPlane, values: &str) {
    let loopback = on_loopback(plane);
    let chart = format!("plimsoll $REPO/deploy/chart -n {NAMESPACE} --create-namespace {loopback}");
    plane.accepts(&format!("helm upgrade --install {chart} {values}")).not_saying("PodSecurity");
}

/// Returns once the API server gets answers from the replicas.
pub fn install<'a>(plane: &'a ControlPlane, values: &str) -> Replicas<'a> {
    helm(plane, values);
    let replicas = Replicas::start(plane);
    eventually("both configurations are in force", || {
        denies(plane);
        ["mutate", "validate"].iter().all(|webhook| {
            let reviews = format!("reviews_total {webhook}");
            replicas.running.iter().any(|replica| metric(&replica.ops, &reviews) > 0)
        })
    });
    replicas
}

fn webhooks(plane: &ControlPlane) -> Vec<Value> {
    CONFIGURATIONS
        .iter()
        .flat_map(|path| plane.api.list(path))
        .flat_map(|one| one["webhooks"].as_array().unwrap().clone())
        .collect()
}

/// Whether a workload that cannot fit is denied, or `None` if the webhook could not be called.
fn denies(plane: &ControlPlane) -> Option<bool> {
    let hopeless = workload("Deployment", "probe", 1).limited_to("memory", "1Ti");
    match plane
        .api
        .send(
            "POST",
            "/apis/apps/v1/namespaces/default/deployments?dryRun=All",
            hopeless.to_string(),
        )
        .0
    {
        201 => Some(false),
        403 => Some(true),
        _ => None,
    }
}

fn can(plane: &ControlPlane, action: &str) -> bool {
    plane.run(&format!("kubectl auth can-i {AS_PLIMSOLL} {action}")).code == 0
}

#[test]
fn install_audit_enforce_roll_back_and_uninstall() {
    let plane = ControlPlane::start();
    furnish(&plane);
    plane.accepts(&format!("kubectl create namespace {NAMESPACE}; kubectl label namespace {NAMESPACE} pod-security.kubernetes.io/enforce=restricted"));
    helm(&plane, "--set webhook.failurePolicy=Fail");
    let mut replicas = Replicas::start(&plane);
    assert!(webhooks(&plane).iter().all(|webhook| webhook["failurePolicy"] == "Ignore"));
    for action in
        ["patch pods", "patch deployments", "list secrets -A", "get secrets -n kube-system"]
    {
        assert!(!can(&plane, action), "{action}");
    }
    let would_deny =
        || replicas.running.iter().any(|replica| replica.process.log().contains("would deny"));
    eventually("audit mode records a denial and admits it", || {
        denies(&plane) == Some(false) && would_deny()
    });
    eventually("policies say how they are doing", || {
        let table = plane.accepts("kubectl get plimsoll").stdout;
        table.matches(" audit ").count() == 25
            && table.contains("waiting for the kind IstioOperator")
    });

    plane.accepts(&format!(
        "helm upgrade plimsoll $REPO/deploy/chart -n {NAMESPACE} --reuse-values --set mode=enforce"
    ));
    replicas.roll();
    eventually("enforce mode denies", || denies(&plane) == Some(true));
    assert_enforced(&plane);
    assert!(
        webhooks(&plane).iter().all(|webhook| !webhook["rules"].to_string().contains("[\"*\"]"))
    );
    assert_policies_are_live(&plane);
    assert_only_annotations_of_pods_can_be_patched(&plane);
    for replica in &replicas.running {
        assert_eq!(metric(&replica.ops, "plimsoll_watch_stale"), 0, "{}", replica.process.log());
        assert!(!replica.process.log().contains("forbidden"), "{}", replica.process.log());
    }

    plane.accepts(&format!("helm rollback plimsoll 1 -n {NAMESPACE}"));
    replicas.roll();
    eventually("audit mode is back", || denies(&plane) == Some(false));

    plane.accepts(&format!("helm uninstall plimsoll -n {NAMESPACE}"));
    drop(replicas);
    assert_eq!((webhooks(&plane).len(), plane.api.send("GET", SECRET, "").0), (0, 404));
}

fn assert_policies_are_live(plane: &ControlPlane) {
    let policy = |kind: &str, spec: Value| {
        global("plimsoll.dev/v1alpha1", kind, "own").with(json!({"spec": spec})).to_string()
    };
    plane.write(
        "bad.json",
        policy("SpreadPolicy", json!({"antiAffinity": [{"topologyKey": "not a key"}]})),
    );
    plane.rejects("kubectl apply -f bad.json").saying("spec.antiAffinity[0].topologyKey");
    plane.write("bad.json", policy("FitPolicy", json!({"mode": "strict"})));
    plane.exits(1, "kubectl apply -f bad.json").saying("spec.mode");

    plane.given(&policy(
        "SpreadPolicy",
        json!({"value": "per-rack", "antiAffinity": [{"topologyKey": "example.com/rack"}]}),
    ));
    plane.write("racked.json", workload("StatefulSet", "racked", 1).spread("per-rack").to_string());
    eventually("the new policy applies", || {
        plane
            .run("kubectl apply --dry-run=server -f racked.json -o json")
            .stdout
            .contains("example.com/rack")
    });
}

fn assert_only_annotations_of_pods_can_be_patched(plane: &ControlPlane) {
    plane.given(&workload("Deployment", "late", 1));
    plane.settled("late", 1, 0);
    plane.given(&service("late", "late", "/late"));
    eventually("the leader annotates the pod", || {
        plane.pods("late")[0].to_string().contains("/late")
    });
    // Older servers have no ValidatingAdmissionPolicy.
    let is_confined = tools::minor_version() >= 30;
    for change in ["label pod tenant-1 a=b", "set image pod/tenant-1 main=other"] {
        let attempt = plane.run(&format!("kubectl {AS_PLIMSOLL} {change} --dry-run=server"));
        assert_eq!(attempt.stderr.contains("only a pod's annotations"), is_confined, "{attempt:?}");
    }
}

#[test]
fn failing_closed_loses_no_request_to_a_rotation_and_never_blocks_a_repair() {
    let plane = ControlPlane::with_nodes(2);
    helm(&plane, "--set webhook.failurePolicy=Fail --set mode=enforce");
    let mut replicas = Replicas::start(&plane);
    eventually("enforce mode denies", || denies(&plane) == Some(true));
    let writes: u64 = replicas
        .running
        .iter()
        .map(|replica| metric(&replica.ops, "writes_total certificate ok"))
        .sum();
    assert_eq!(writes, 1, "two replicas that start at once issue one certificate");
    let (first, expiry) = (plane.api.get(SECRET)["data"].take(), |at: usize| {
        metric(&replicas.running[at].ops, "certificate_expiry")
    });
    assert!(
        webhooks(&plane)
            .iter()
            .all(|webhook| webhook["clientConfig"]["caBundle"] == first["ca.crt"])
    );

    let (first_expiry, is_done) = (expiry(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        // Each new connection gets a TLS handshake, which is where a wrong bundle would show.
        let traffic = scope.spawn(|| {
            let send = || {
                replicas.close_connections();
                denies(&plane)
            };
            std::iter::repeat_with(send)
                .take_while(|_| !is_done.load(Ordering::Relaxed))
                .collect::<Vec<_>>()
        });
        std::thread::sleep(std::time::Duration::from_secs(1));
        plane.accepts(&format!(
            "kubectl -n {NAMESPACE} annotate secret plimsoll-tls plimsoll.dev/rotate=now"
        ));
        let rotation = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            eventually("both replicas serve the next certificate", || {
                (0..2).all(|at| expiry(at) > first_expiry)
            });
            std::thread::sleep(std::time::Duration::from_secs(1));
        }));
        is_done.store(true, Ordering::Relaxed);
        let answers = traffic.join().unwrap();
        println!("{} requests during the rotation", answers.len());
        assert!(rotation.is_ok() && answers.len() > 20);
        assert_eq!(answers.iter().filter(|answer| answer.is_none()).count(), 0);
    });
    let bundle =
        BASE64_STANDARD.decode(plane.api.get(SECRET)["data"]["ca.crt"].as_str().unwrap()).unwrap();
    assert_eq!(String::from_utf8(bundle).unwrap().matches("BEGIN CERTIFICATE").count(), 2);

    // The leader is killed. Reviews go on, and the other replica takes over its work.
    let [leader] = replicas.leaders()[..] else { panic!("there is not exactly one leader") };
    replicas.kill(leader);
    eventually("the other replica answers", || denies(&plane) == Some(true));
    plane.given(&workload("Deployment", "web", 1));
    plane.settled("web", 1, 0);
    plane.given(&service("web", "web", "/after"));
    eventually("the new leader annotates the pod", || {
        plane.pods("web")[0].to_string().contains("/after")
    });
    assert_eq!(replicas.leaders(), [0]);

    replicas.kill(0);
    eventually("workloads are blocked", || denies(&plane).is_none());
    plane.accepts(
        "kubectl -n kube-system create deployment dns --image=dns; kubectl delete pod -l app=web",
    );
    plane.settled("web", 1, 0);
    helm(
        &plane,
        "--set webhook.failurePolicy=Fail --set mode=enforce --set log.level=debug --set policies.fit.spec.growth=Fixed",
    );
    replicas.roll();
    eventually("the repaired release answers", || denies(&plane) == Some(true));
    drop(replicas);
    plane.accepts(&format!("helm uninstall plimsoll -n {NAMESPACE}"));
    eventually("nothing is blocked", || denies(&plane) == Some(false));
}

#[test]
fn a_users_own_secret_is_reloaded_and_never_written() {
    let plane = ControlPlane::with_nodes(2);
    plane.accepts(&format!("kubectl create namespace {NAMESPACE}"));
    let store = || {
        let issued =
            rcgen::generate_simple_self_signed([format!("plimsoll.{NAMESPACE}.svc")]).unwrap();
        let data = json!({"tls.crt": issued.cert.pem(), "ca.crt": issued.cert.pem(), "tls.key": issued.signing_key.serialize_pem()});
        plane.given(
            &global("v1", "Secret", "my-plimsoll-tls")
                .with(json!({"metadata": {"namespace": NAMESPACE}, "stringData": data})),
        );
        BASE64_STANDARD.encode(issued.cert.pem())
    };
    store();
    helm(&plane, "-f $REPO/certs/own-secret.yaml --set mode=enforce");
    let replicas = Replicas::start(&plane);
    eventually("enforce mode denies", || denies(&plane) == Some(true));
    assert!(
        !can(&plane, &format!("patch secret/my-plimsoll-tls -n {NAMESPACE}"))
            && !can(&plane, &format!("create secrets -n {NAMESPACE}"))
    );

    let bundle = store();
    replicas.remount();
    eventually("the new bundle is registered", || {
        webhooks(&plane).iter().all(|webhook| webhook["clientConfig"]["caBundle"] == bundle)
    });
    replicas.close_connections();
    eventually("the new certificate is served", || denies(&plane) == Some(true));
}

#[test]
fn the_plain_manifests_install_without_helm() {
    let plane = ControlPlane::with_nodes(2);
    plane.install_crds();
    plane.accepts(&format!(
        "kubectl create namespace {NAMESPACE}; kubectl apply -f $REPO/deploy/manifests.yaml"
    ));
    plane.accepts(&format!("kubectl -n {NAMESPACE} rollout status deployment/plimsoll --timeout=60s; kubectl diff -f $REPO/deploy/manifests.yaml"));
}
