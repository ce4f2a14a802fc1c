//! Answers a second from Plimsoll, from a handler that does nothing on the same HTTPS stack, and from OPA.

use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use plimsoll::internals::listener;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use crate::harness::http::Http;
use crate::harness::objects::{With, workload};
use crate::harness::process::Process;
use crate::harness::server::{PORT, review};
use crate::harness::{RUNTIME, Shell, Subnet, eventually, tools};
use crate::synthetic::{PODS_PER_NODE, Synthetic};
use crate::{feeder, load};

const ROUNDS: usize = 3;
const SECONDS: u32 = 3;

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

    fn rate(&self, path: &str, body: &Value, connections: usize) -> u32 {
        load::drive(
            self.ip,
            &self.certificate,
            &format!("{}{path}", self.prefix),
            body,
            connections,
            SECONDS.into(),
        )
        .count()
            / SECONDS
    }
}

pub fn run() {
    let (shell, cluster) = (Shell::with_tools(), Synthetic::of(5000));
    let (_feeder, server) = feeder::start(&shell, cluster);
    let plimsoll = Contender { ip: server.ip, certificate: server.certificate.clone(), prefix: "" };
    let (floor, opa) = (Contender::new(&shell, ""), Contender::new(&shell, "/v0/data/plimsoll"));
    let _floor = Process::spawn(
        shell.command(std::env::current_exe().unwrap()).args(["floor", &floor.ip.to_string()]),
        &shell.path("floor.log"),
    );

    let free = |index| json!({"memory": (Synthetic::allocatable_gibibytes(index) - PODS_PER_NODE) << 30, "cpu": 10});
    shell.write(
        "data.json",
        json!({"free": (0..cluster.nodes).map(free).collect::<Vec<_>>()}).to_string(),
    );
    shell.write("policy.rego", include_str!("policy.rego"));
    let flags = format!(
        "run --server --skip-version-check --log-level=error --addr=https://{0}:{PORT} --tls-cert-file={0}.crt --tls-private-key-file={0}.key policy.rego data.json",
        opa.ip
    );
    let _opa = Process::spawn(
        shell.command(tools::path("opa")).args(flags.split(' ')),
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

    let cases = [("injection", "/mutate", &injection), ("denial", "/validate", &denial)];
    for ((name, path, body), connections) in
        cases.into_iter().flat_map(|case| [(case, 4), (case, 16)])
    {
        let rounds: Vec<_> = (0..ROUNDS)
            .map(|_| {
                [&plimsoll, &floor, &opa].map(|contender| contender.rate(path, body, connections))
            })
            .collect();
        let [ours, floor, opa] = [0, 1, 2].map(|column| {
            let mut rates: Vec<_> = rounds.iter().map(|round| round[column]).collect();
            rates.sort_unstable();
            rates[ROUNDS / 2]
        });
        println!(
            "{name} on {connections} connections: Plimsoll {ours}/s, floor {floor}/s, OPA {opa}/s: {:.1} times OPA (rounds: {rounds:?})",
            f64::from(ours) / f64::from(opa)
        );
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
