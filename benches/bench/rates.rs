//! Answers a second under h2load, from Plimsoll, from a handler that does nothing on the same HTTPS stack, and from OPA.

use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll::internals::listener;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::cost::mark;
use crate::feeder;
use crate::harness::http::Http;
use crate::harness::objects::{With, workload};
use crate::harness::process::Process;
use crate::harness::server::{PORT, review};
use crate::harness::{RUNTIME, Shell, Subnet, eventually, tools};
use crate::synthetic::{PODS_PER_NODE, Synthetic};

const ROUNDS: usize = 3;
const SECONDS: u32 = 2;
/// Each with h2load's flag for it. The API server speaks the first to a webhook's Service.
const PROTOCOLS: [(&str, &str); 2] = [("HTTP/1.1", "--h1"), ("HTTP/2", "")];

struct Contender {
    ip: Ipv4Addr,
    certificate: String,
    prefix: &'static str,
}

impl Contender {
    fn new(shell: &Shell, prefix: &'static str) -> Self {
        let ip = Subnet::new().host(2);
        let issued = rcgen::generate_simple_self_signed([ip.to_string()]).unwrap();
        shell.write(&format!("{ip}.crt"), issued.cert.pem());
        shell.write(&format!("{ip}.key"), issued.signing_key.serialize_pem());
        Self { ip, certificate: issued.cert.pem(), prefix }
    }

    fn answer(&self, path: &str, body: &Value) -> Value {
        let (client, path) = (
            Http::new(&format!("https://{}:{PORT}", self.ip), &self.certificate, None),
            format!("{}{path}", self.prefix),
        );
        eventually("it answers", || client.send("POST", &path, body.to_string()).0 == 200);
        client.json("POST", &path, body)["response"].take()
    }

    /// With the file `body.json`. Any status but 200 stops the benchmark.
    fn rate(&self, shell: &Shell, path: &str, flags: &str) -> f64 {
        let url = format!("https://{}:{PORT}{}{path}", self.ip, self.prefix);
        let run = shell.run(&format!(
            "h2load {flags} -D {SECONDS} -d body.json -H 'content-type: application/json' {url}"
        ));
        assert_eq!(run.code, 0, "is h2load, of nghttp2, on the path? {}", run.stderr);
        let report = run.saying(" 0 failed, 0 errored").saying(" 0 3xx, 0 4xx, 0 5xx").stdout;
        report.split_once(" req/s").unwrap().0.rsplit(' ').next().unwrap().parse().unwrap()
    }
}

pub fn run() {
    let (shell, cluster) = (Shell::with_tools(), Synthetic::of(5000));
    let (_feeder, server) = feeder::start(&shell, cluster);
    let plimsoll = Contender { ip: server.ip, certificate: server.certificate.clone(), prefix: "" };
    // OPA watches the folder of its certificate, and would wake for each line of another's log.
    let apart = Shell::with_tools();
    let (floor, opa) = (Contender::new(&shell, ""), Contender::new(&apart, "/v0/data/plimsoll"));
    let _floor = Process::spawn(
        shell.command(std::env::current_exe().unwrap()).args(["floor", &floor.ip.to_string()]),
        &shell.path("floor.log"),
    );

    let free = |index| json!({"memory": (Synthetic::allocatable_mebibytes(index) << 20) - (PODS_PER_NODE << 30), "cpu": 10});
    apart.write(
        "data.json",
        json!({"free": (0..cluster.nodes).map(free).collect::<Vec<_>>()}).to_string(),
    );
    apart.write("policy.rego", include_str!("policy.rego"));
    let flags = format!(
        "run --server --skip-version-check --log-level=error --addr=https://{0}:{PORT} --tls-cert-file={0}.crt --tls-private-key-file={0}.key policy.rego data.json",
        opa.ip
    );
    let _opa = Process::spawn(
        apart.command(tools::path("opa")).args(flags.split(' ')),
        &shell.path("opa.log"),
    );

    let injection = review(
        &workload("StatefulSet", "db", 3).limited_to("memory", "2Gi").spread("one-per-node"),
        None,
    );
    let denial = review(&cluster.too_many(), None);
    let patch = |of: &Contender| -> Value {
        serde_json::from_slice(
            &BASE64_STANDARD
                .decode(of.answer("/mutate", &injection)["patch"].as_str().unwrap())
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(patch(&plimsoll)[0], patch(&opa)[0]);
    for contender in [&plimsoll, &opa] {
        let is_allowed = |replicas: usize| {
            let object = cluster.too_many().with(json!({"spec": {"replicas": replicas}}));
            contender.answer("/validate", &review(&object, None))["allowed"] == true
        };
        assert_eq!([625, 626].map(is_allowed), [true, false]);
    }
    floor.answer("/mutate", &injection);

    for (name, path, body, target) in
        [("injection", "/mutate", &injection, 5.0), ("denial", "/validate", &denial, 100.0)]
    {
        shell.write("body.json", body.to_string());
        for ((protocol, flag), connections) in
            PROTOCOLS.iter().flat_map(|own| [(own, 4), (own, 16)])
        {
            let flags = format!("{flag} -c {connections}");
            let round = || [&plimsoll, &floor, &opa].map(|own| own.rate(&shell, path, &flags));
            let rounds = [(); ROUNDS].map(|()| round());
            let times = |[ours, _, opa]: &[f64; 3]| ours / opa;
            let lowest = rounds.iter().min_by(|a, b| times(a).total_cmp(&times(b))).unwrap();
            let [ours, floor, opa] = lowest;
            println!(
                "{name}, {protocol} on {connections} connections: Plimsoll {ours:.0}/s, floor {floor:.0}/s, OPA {opa:.0}/s: {:.1} times OPA: {} (rounds: {rounds:.0?})",
                times(lowest),
                mark(times(lowest) >= target)
            );
        }
    }
    assert_eq!(
        server.metric("reviews_total validate allowed"),
        2,
        "every review was denied, but for the 625 replicas that fit, which were sent twice"
    );
}

/// Reads the body and allows the request.
pub fn serve_floor(ip: &str) {
    let certificate = CertificateDer::from_pem_file(format!("{ip}.crt")).unwrap();
    #[allow(deprecated, reason = "the provider that Plimsoll uses")]
    let provider = rustls::crypto::ring::default_provider();
    let key = rustls::sign::CertifiedKey::from_der(
        vec![certificate],
        PrivateKeyDer::from_pem_file(format!("{ip}.key")).unwrap(),
        &provider,
    );
    let tls = listener::tls(Arc::new(rustls::sign::SingleCertAndKey::from(key.unwrap()))).unwrap();
    let routes = axum::Router::new()
        .fallback(|_: bytes::Bytes| async { r#"{"response":{"allowed":true}}"# });
    RUNTIME.block_on(async {
        let socket = tokio::net::TcpListener::bind((ip, PORT)).await.unwrap();
        listener::serve(
            socket,
            Some(tls),
            routes,
            &listener::Workers::start().unwrap(),
            || (),
            std::future::pending(),
        )
        .await;
    });
}
