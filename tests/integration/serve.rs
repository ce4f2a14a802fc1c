//! The server on a snapshot: the wire format, bad input, limits and signals.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use crate::harness::objects::{With, object, workload};
use crate::harness::server::{PORT, review};
use crate::harness::{RUNTIME, Server, Shell, eventually, wait_for};

fn start(flags: &str) -> (Server, Shell) {
    let shell = Shell::new();
    (Server::start(&shell, &format!("--cluster=$REPO/examples/cluster.yaml {flags}")), shell)
}

fn tls_config(server: &Server, protocol: &str) -> Arc<rustls::ClientConfig> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(server.certificate.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated, reason = "the test client uses the one provider that is compiled in")]
    let mut config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    config.into()
}

/// Sends these bytes, and returns all that comes back before the server closes.
fn exchange(server: &Server, bytes: &[u8]) -> String {
    let connection =
        rustls::ClientConnection::new(tls_config(server, "http/1.1"), server.ip.into()).unwrap();
    let mut stream =
        rustls::StreamOwned::new(connection, TcpStream::connect((server.ip, PORT)).unwrap());
    let mut answer = Vec::new();
    let _ = stream.write_all(bytes);
    let _ = stream.read_to_end(&mut answer);
    String::from_utf8_lossy(&answer).into_owned()
}

#[test]
fn a_patch_is_base64_and_the_uid_is_echoed_over_http_2() {
    let (server, _shell) = start("");
    let sent = review(&workload("StatefulSet", "db", 2).spread("ha"), None);
    let answer: Value = RUNTIME.block_on(async {
        let stream = tokio::net::TcpStream::connect((server.ip, PORT)).await.unwrap();
        let stream = tokio_rustls::TlsConnector::from(tls_config(&server, "h2"))
            .connect(server.ip.into(), stream)
            .await
            .unwrap();
        let (mut sender, connection) =
            hyper::client::conn::http2::handshake(TokioExecutor::new(), TokioIo::new(stream))
                .await
                .unwrap();
        tokio::spawn(connection);
        let request = http::Request::post(format!("https://{}/mutate?timeout=10s", server.ip))
            .body(Full::<bytes::Bytes>::from(sent.to_string()));
        let body = sender.send_request(request.unwrap()).await.unwrap().into_body();
        serde_json::from_slice(&body.collect().await.unwrap().to_bytes()).unwrap()
    });
    let response = &answer["response"];
    assert_eq!(
        [&answer["kind"], &response["uid"], &response["patchType"]],
        [&sent["kind"], &sent["request"]["uid"], &json!("JSONPatch")]
    );
    let patch: json_patch::Patch = serde_json::from_slice(
        &BASE64_STANDARD.decode(response["patch"].as_str().unwrap()).unwrap(),
    )
    .unwrap();
    assert_eq!(patch.len(), 3);
}

#[test]
fn a_body_that_is_no_review_gets_a_4xx_with_the_reason() {
    let (server, _shell) = start("");
    let other = review(&workload("Deployment", "a", 1), None)
        .with(json!({"kind": "TokenReview"}))
        .to_string();
    let headless = r#"{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview"}"#;
    for (body, reason) in [
        ("", "EOF"),
        ("[]", "expected an object"),
        (headless, "missing field `request`"),
        (&other, "TokenReview"),
    ] {
        let (status, text) = server.https.send("POST", "/validate", body);
        assert!(status == 400 && text.contains(reason), "{status} {text}");
    }
    assert_eq!(server.https.send("POST", "/mutate", [0xff, 0xfe]).0, 400);
    assert_eq!(server.https.send("GET", "/mutate", "").0, 405);
    assert_eq!(server.metric("refusals_total malformed"), 5);
}

#[test]
fn an_object_that_cannot_be_read_is_allowed_with_a_warning() {
    let (server, _shell) = start("");
    let deep = format!("{}{}", "[".repeat(20_000), "]".repeat(20_000));
    let nested = review(
        &workload("Deployment", "a", 1).with(json!({"x": "DEEP"})),
        Some(&workload("Deployment", "a", 1)),
    );
    for path in ["/mutate", "/validate"] {
        let response =
            server.review(path, &workload("Deployment", "a", 1).limited_to("memory", "lots"), None);
        assert!(
            response["allowed"] == true
                && response["warnings"][0]
                    .to_string()
                    .contains("containers[0].resources.limits.memory")
        );
        let (status, text) =
            server.https.send("POST", path, nested.to_string().replace("\"DEEP\"", &deep));
        assert!(
            status == 200 && text.contains("\"allowed\":true") && text.contains("recursion limit"),
            "{text}"
        );
    }
}

#[test]
fn warn_mode_says_what_enforce_would_do_to_the_mutated_object() {
    let (server, _shell) = start("--mode=warn");
    let five = workload("StatefulSet", "db", 5).spread("one-per-node");
    let [mutated, validated] =
        ["/mutate", "/validate"].map(|path| server.review(path, &five, None));
    assert!(
        mutated["patch"].is_null()
            && mutated["warnings"][0]
                .to_string()
                .contains("would change StatefulSet default/db: add required")
    );
    assert!(
        validated["allowed"] == true
            && validated["warnings"][0]
                .to_string()
                .contains("would deny this: StatefulSet default/db needs 5")
    );
    assert!(
        validated["warnings"]
            .as_array()
            .unwrap()
            .iter()
            .all(|w| w.as_str().is_some_and(|w| w.len() < 256 && !w.contains('\n')))
    );
    assert_eq!(server.logged("would deny")[0]["name"], "db");
}

#[test]
fn absurd_numbers_are_answered_with_a_short_denial() {
    let (server, _shell) = start("");
    let billions = workload("StatefulSet", "db", 2_000_000_000).spread("even-zones");
    for absurd in [
        billions,
        workload("Deployment", "a", 1)
            .limited_to("memory", "9e999999999")
            .limited_to("cpu", "9e999999999"),
    ] {
        let response = server.review("/validate", &absurd, None);
        assert!(
            response["allowed"] == false
                && response["status"]["message"].as_str().unwrap().len() < 1000,
            "{response}"
        );
    }
}

#[test]
fn a_review_that_would_overrun_the_timeout_is_allowed_with_a_warning() {
    let (server, _shell) = start("");
    let padding: Vec<_> = (0..20_000).map(|number| json!({"name": number.to_string()})).collect();
    let slow = workload("Deployment", "a", 1)
        .limited_to("memory", "1Ti")
        .with(json!({"padding": padding}));
    let body = review(&slow, Some(&slow.clone().limited_to("memory", "1Gi")));
    let response = |query: &str| {
        server.https.json("POST", &format!("/validate?timeout={query}"), &body)["response"].take()
    };
    assert_eq!(response("30s")["allowed"], false);
    assert!(response("0s")["warnings"][0].to_string().contains("did not finish"));
}

#[test]
fn the_largest_legal_review_is_judged_and_worse_ones_are_refused_in_bounded_memory() {
    let (server, _shell) = start("");
    let large = workload("Deployment", "a", 1)
        .with(json!({"metadata": {"annotations": {"padding": "x".repeat(3 << 20)}}}));
    assert_eq!(
        server.review("/validate", &large.clone().limited_to("memory", "1Ti"), Some(&large))["allowed"],
        false
    );

    let head = |length: &str| {
        format!("POST /validate HTTP/1.1\r\nhost: a\r\nconnection: close\r\n{length}\r\n\r\n")
    };
    assert!(
        exchange(&server, head("content-length: 99999999999").as_bytes())
            .contains("larger than 8 MiB")
    );

    let zeros = workload("Deployment", "a", 1).with(json!({"padding": vec![0; 1_500_000]}));
    let zeros = review(&zeros, Some(&zeros)).to_string();
    let levels: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{m}, *a{m}, *a{m}]\n", m = n - 1))
        .collect::<Vec<_>>()
        .concat();
    let config = object("v1", "ConfigMap", "kubeadm-config")
        .with(json!({"metadata": {"namespace": "kube-system"}}));
    let bomb = config
        .clone()
        .with(json!({"data": {"ClusterConfiguration": format!("a0: &a0 x\n{levels}")}}));
    std::thread::scope(|scope| {
        for _ in 0..12 {
            scope.spawn(|| {
                // A refusal can close the connection before the client has finished sending.
                let (status, text) = server.https.send("POST", "/validate", &*zeros);
                assert!(
                    matches!(status, 0 | 408 | 503) || text.contains("more than 100,000 values"),
                    "{status} {text}"
                );
                assert!(
                    server.review("/validate", &bomb, Some(&config))["warnings"][0]
                        .to_string()
                        .contains("not valid YAML")
                );
            });
        }
    });
    assert!(server.process.memory("VmHWM") < 200 << 10, "{} KiB", server.process.memory("VmHWM"));
}

#[test]
fn slow_clients_and_too_many_are_shown_the_door() {
    let (server, _shell) = start("");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            assert!(
                exchange(
                    &server,
                    b"POST /mutate HTTP/1.1\r\nhost: a\r\ncontent-length: 9\r\n\r\n{"
                )
                .contains("within 5 seconds")
            )
        });
        scope.spawn(|| assert_eq!(exchange(&server, b"POST /mutate HTTP/1.1\r\nho"), ""));
    });
    let mut silent: Vec<_> =
        (0..520).map(|_| TcpStream::connect((server.ip, PORT)).unwrap()).collect();
    eventually("the excess is refused", || server.metric("refusals_total connections") >= 1);
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0);
    eventually("reviews are answered again", || server.https.send("POST", "/mutate", "").0 == 400);
}

#[test]
fn after_sigterm_it_is_not_ready_and_still_answers_until_the_delay_is_over() {
    let (mut server, _shell) = start("--shutdown-delay=4");
    server.process.terminate();
    eventually("readiness fails", || server.ops.send("GET", "/readyz", "").0 == 503);
    assert_eq!(server.review("/validate", &workload("Deployment", "a", 1), None)["allowed"], true);
    assert!(wait_for("it exits", || server.process.exit_status()).success());
}

#[test]
fn bad_flags_and_files_stop_start_up_with_the_place() {
    let shell = Shell::new();
    shell.write("policies/a.yaml", "# A comment.\napiVersion: plimsoll.dev/v1alpha1\nkind: FitPolicy\nmetadata: {name: a}\nspec:\n  growth: Sometimes\n");
    let serve = |flags: &str| {
        shell.exits(
            2,
            &format!("plimsoll serve --listen=127.0.0.1:0 --ops-listen=127.0.0.1:0 {flags}"),
        )
    };
    serve("--cluster=$REPO/examples/cluster.yaml --policies=policies")
        .saying("policies/a.yaml:6: spec.growth: unknown variant `Sometimes`");
    serve("--cluster=$REPO/examples/cluster.yaml --tls-cert=none.crt --tls-key=none.key")
        .saying("cannot read none.crt");
    serve("--kubeconfig=missing").saying("missing");
    serve("").saying("no cluster");
}
