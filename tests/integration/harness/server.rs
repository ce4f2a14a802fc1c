//! `plimsoll serve`, and its registration with a control plane.

use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::Http;
use super::objects::{With, global, workload};
use super::process::Process;
use super::{BINARY, ControlPlane, Shell, Subnet, eventually};

pub const PORT: u16 = 8443;

pub struct Server {
    pub process: Process,
    pub ip: Ipv4Addr,
    pub certificate: String,
    pub https: Http,
    pub ops: Http,
}

impl Server {
    /// Returns once it is ready.
    pub fn start(shell: &Shell, flags: &str) -> Self {
        let mut server = Self::spawn(shell, flags);
        eventually("plimsoll is ready", || {
            server.process.assert_running();
            server.ops.send("GET", "/readyz", "").0 == 200
        });
        server
    }

    pub fn spawn(shell: &Shell, flags: &str) -> Self {
        let ip = Subnet::new().host(2);
        let issued = rcgen::generate_simple_self_signed([ip.to_string()]).unwrap();
        let certificate = issued.cert.pem();
        shell.write(&format!("{ip}.crt"), &certificate);
        shell.write(&format!("{ip}.key"), issued.signing_key.serialize_pem());
        let own = format!(
            "serve --listen={ip}:{PORT} --ops-listen={ip}:8080 --tls-cert={ip}.crt --tls-key={ip}.key --log-format=json"
        );
        let flags = own
            .split_whitespace()
            .chain(flags.split_whitespace())
            .map(|flag| flag.replace("$REPO", super::REPO));
        let process = Process::spawn(
            shell.command(BINARY).args(flags),
            &shell.path(&format!("plimsoll-{ip}.log")),
        );
        let [https, ops] = [format!("https://{ip}:{PORT}"), format!("http://{ip}:8080")]
            .map(|url| Http::new(&url, &certificate, None));
        Self { process, ip, certificate, https, ops }
    }

    pub fn metric(&self, matching: &str) -> u64 {
        metric(&self.ops, matching)
    }

    /// The log's lines with this message.
    pub fn logged(&self, message: &str) -> Vec<Value> {
        let log = self.process.log();
        log.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["message"] == message)
            .collect()
    }

    /// Sends a review straight to the server, and returns its response.
    #[track_caller]
    pub fn review(&self, path: &str, object: &Value, old: Option<&Value>) -> Value {
        self.https.json("POST", path, &review(object, old))["response"].take()
    }
}

/// The sum of the samples whose line holds every word of `matching`.
pub fn metric(ops: &Http, matching: &str) -> u64 {
    let text = ops.send("GET", "/metrics", "").1;
    let samples = text.lines().filter(|line| {
        !line.starts_with('#') && matching.split(' ').all(|word| line.contains(word))
    });
    samples.map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap()).sum()
}

pub fn review(object: &Value, old: Option<&Value>) -> Value {
    let api_version = object["apiVersion"].as_str().unwrap();
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let request = json!({
        "uid": "4f0c4d52-5b1e-4f0a-9d55-0c8f6a1f7b11",
        "kind": {"group": group, "version": version, "kind": object["kind"]},
        "resource": {"group": group, "version": version, "resource": format!("{}s", object["kind"].as_str().unwrap().to_lowercase())},
        "name": object["metadata"]["name"],
        "namespace": object["metadata"]["namespace"].as_str().unwrap_or("default"),
        "operation": if old.is_some() { "UPDATE" } else { "CREATE" },
        "userInfo": {"username": "admin", "groups": ["system:authenticated"]},
        "object": object,
        "oldObject": old,
        "dryRun": false,
        "options": {"fieldManager": "kubectl-client-side-apply"},
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

impl ControlPlane {
    /// Starts a server and puts it in front of every kind that a test uses, failing closed so that no error goes unseen.
    pub fn serve(&self, flags: &str) -> Server {
        let server = Server::start(self, flags);
        self.register(&server);
        server
    }

    pub fn register(&self, server: &Server) {
        let rule = |groups: &[&str], resources: &[&str], operations: &[&str]| json!({"operations": operations, "apiGroups": groups, "apiVersions": ["*"], "resources": resources});
        let others = [
            "apps",
            "batch",
            "plimsoll.dev",
            "monitoring.coreos.com",
            "installer.kubesphere.io",
            "helm.cattle.io",
        ];
        let others =
            [&others[..], &["install.istio.io", "operator.tigera.io", "example.com"]].concat();
        let rules = [
            rule(&others, &["*", "*/scale"], &["CREATE", "UPDATE", "DELETE"]),
            rule(
                &[""],
                &["replicationcontrollers", "replicationcontrollers/scale", "configmaps"],
                &["CREATE", "UPDATE"],
            ),
            rule(&[""], &["pods"], &["CREATE"]).with(json!({"scope": "Namespaced"})),
        ];
        self.unregister();
        for (kind, path) in [
            ("MutatingWebhookConfiguration", "mutate"),
            ("ValidatingWebhookConfiguration", "validate"),
        ] {
            let client = json!({"url": format!("https://{}:{PORT}/{path}", server.ip), "caBundle": BASE64_STANDARD.encode(&server.certificate)});
            let mut webhook = json!({"name": "test.plimsoll.dev", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun"});
            webhook = webhook
                .with(json!({"clientConfig": client, "rules": rules, "failurePolicy": "Fail"}));
            if path == "mutate" {
                webhook["reinvocationPolicy"] = "IfNeeded".into();
            }
            self.api.create(
                &global("admissionregistration.k8s.io/v1", kind, "test")
                    .with(json!({"webhooks": [webhook]})),
            );
        }
        let probe = workload("Deployment", "probe", 0).to_string();
        eventually("the API server calls both webhooks", || {
            self.api
                .send("POST", "/apis/apps/v1/namespaces/default/deployments?dryRun=All", &*probe)
                .0
                == 201
                && ["mutate", "validate"]
                    .iter()
                    .all(|webhook| server.metric(&format!("reviews_total {webhook}")) > 0)
        });
    }

    pub fn unregister(&self) {
        for kind in ["mutating", "validating"] {
            self.api.send(
                "DELETE",
                &format!("/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations/test"),
                "",
            );
        }
    }

    pub fn install_crds(&self) {
        self.accepts("plimsoll crds | kubectl apply -f -; kubectl wait --for condition=established crd --all");
    }
}
