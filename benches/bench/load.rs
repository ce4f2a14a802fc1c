//! The load generator: HTTP/1.1 over TLS on kept connections, from one thread.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::net::TcpStream;
use tokio_rustls::client::TlsStream;

use crate::harness::server::PORT;

/// Sorted.
pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(mut all: Vec<Duration>) -> Self {
        all.sort_unstable();
        Self(all)
    }

    pub fn count(&self) -> u32 {
        self.0.len().try_into().unwrap()
    }

    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() - 1) * percent / 100]
    }
}

pub async fn connect(
    ip: Ipv4Addr,
    certificate: &str,
    protocol: &[u8],
) -> TokioIo<TlsStream<TcpStream>> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated, reason = "the client uses the one provider that is compiled in")]
    let mut config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    let stream = TcpStream::connect((ip, PORT)).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let tls = tokio_rustls::TlsConnector::from(Arc::new(config));
    TokioIo::new(tls.connect(ip.into(), stream).await.unwrap())
}

/// Sends the body again and again on each connection. Any status but 200 stops the benchmark.
pub fn drive(
    ip: Ipv4Addr,
    certificate: &str,
    path: &str,
    body: &Value,
    connections: usize,
    seconds: u64,
) -> Latencies {
    let body = Bytes::from(body.to_string());
    let end = Instant::now() + Duration::from_secs(seconds);

    let one = async |_| {
        let stream = connect(ip, certificate, b"http/1.1").await;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.unwrap();
        tokio::spawn(connection);
        let mut latencies = Vec::new();
        while Instant::now() < end {
            let request = http::Request::post(path)
                .header("host", "bench")
                .header("content-type", "application/json");
            sender.ready().await.unwrap();
            let started = Instant::now();
            let response =
                sender.send_request(request.body(Full::new(body.clone())).unwrap()).await.unwrap();
            assert_eq!(response.status(), 200);
            response.into_body().collect().await.unwrap();
            latencies.push(started.elapsed());
        }
        latencies
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Latencies::new(runtime.block_on(futures::future::join_all((0..connections).map(one))).concat())
}
