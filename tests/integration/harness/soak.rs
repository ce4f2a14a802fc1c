//! Ten denials a second beside a ConfigMap that keeps changing, and what they cost the API server.

use std::time::{Duration, Instant};

use serde_json::json;

use super::objects::{With, global, workload};
use super::proxy::{PROXY_PORT, Proxy};
use super::{ControlPlane, Server, Shell};

#[derive(Debug)]
pub struct Soak {
    /// After three seconds with no review.
    #[allow(dead_code, reason = "the benchmark prints it")]
    pub first_review: Duration,
    pub reviews: usize,
    /// Those that were denied, or would have been.
    pub refused: usize,
    /// In the API server's audit log.
    pub requests: usize,
    pub new_connections: usize,
    pub relists: u64,
}

impl Soak {
    /// The replica leads, keeps its registration, and writes an Event for each object.
    pub fn run(mode: &str, seconds: u32, objects: u32) -> Self {
        let files = Shell::new();
        let rule =
            json!({"level": "Metadata", "users": ["system:serviceaccount:default:plimsoll"]});
        let later = ["ResponseStarted", "ResponseComplete"];
        let policy = json!({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": later, "rules": [rule]});
        files.write("policy.json", policy.to_string());
        let [policy, log] = ["policy.json", "audit.log"].map(|name| files.path(name));
        let flags =
            format!("--audit-policy-file={} --audit-log-path={}", policy.display(), log.display());
        let plane = ControlPlane::start_with(&flags).and_nodes(3);
        plane.install_crds();
        plane.accepts(
            "kubectl apply -f $REPO/policies; kubectl create serviceaccount plimsoll
             kubectl create clusterrolebinding plimsoll --clusterrole=cluster-admin --serviceaccount=default:plimsoll",
        );
        plane.api.create(
            &global("v1", "ConfigMap", "busy").with(json!({"metadata": {"namespace": "default"}})),
        );
        let proxy = Proxy::before(&plane);
        plane.write_kubeconfig("own", Some(("default", "plimsoll")), PROXY_PORT);
        let server = Server::start(
            &plane,
            &format!(
                "--kubeconfig=own --mode={mode} --own-namespace=kube-system --lease=plimsoll --webhook-config=test"
            ),
        );
        plane.register(&server);

        let is_refused = |number: u32| {
            let big =
                workload("Deployment", &format!("big-{number}"), 1).limited_to("memory", "999Gi");
            server.review("/validate", &big, None)["auditAnnotations"]["fit-unschedulable"]
                .is_string()
        };
        server.review("/mutate", &workload("Deployment", "opens-the-connection", 0), None);
        std::thread::sleep(Duration::from_secs(3));
        let asked = Instant::now();
        assert!(is_refused(0));
        let first_review = asked.elapsed();

        let requests = || std::fs::read_to_string(&log).unwrap().lines().count();
        let (earlier, lists, started) =
            (requests(), server.metric("watch_lists_total"), Instant::now());
        let connections = proxy.connections();
        let (mut reviews, mut refused) = (0, 0);
        for turn in 0.. {
            let due = started + Duration::from_millis(100) * turn;
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
            if started.elapsed().as_secs() >= seconds.into() {
                break;
            }
            let change = json!({"data": {"turn": turn.to_string()}});
            plane.api.json("PATCH", "/api/v1/namespaces/default/configmaps/busy", &change);
            reviews += 1;
            refused += usize::from(is_refused(turn % objects));
        }
        Self {
            first_review,
            reviews,
            refused,
            requests: requests() - earlier,
            new_connections: proxy.connections() - connections,
            relists: server.metric("watch_lists_total") - lists,
        }
    }
}
