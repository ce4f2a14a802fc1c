//! The load generator: HTTP/1.1 over TLS on kept connections, from one thread.
//!
//! It shares its cores with what it measures, so it sends ready-made bytes and reads only a status and a length.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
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

pub async fn connect(ip: Ipv4Addr, certificate: &str, protocol: &[u8]) -> TlsStream<TcpStream> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()).unwrap();
    #[allow(deprecated, reason = "the client uses the one provider that is compiled in")]
    let mut config =
        rustls::ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    config.alpn_protocols = vec![protocol.into()];
    let stream = TcpStream::connect((ip, PORT)).await.unwrap();
    stream.set_nodelay(true).unwrap();
    let tls = tokio_rustls::TlsConnector::from(Arc::new(config));
    tls.connect(ip.into(), stream).await.unwrap()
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
    let body = body.to_string();
    let headers =
        format!("host: bench\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    let request = format!("POST {path} HTTP/1.1\r\n{headers}\r\n\r\n{body}");
    let end = Instant::now() + Duration::from_secs(seconds);

    let one = async |_| {
        let mut stream = connect(ip, certificate, b"http/1.1").await;
        let (mut latencies, mut response) = (Vec::new(), Vec::with_capacity(16 << 10));
        while Instant::now() < end {
            let started = Instant::now();
            stream.write_all(request.as_bytes()).await.unwrap();
            stream.flush().await.unwrap();
            response.clear();
            while !is_complete(&response) {
                assert_ne!(
                    stream.read_buf(&mut response).await.unwrap(),
                    0,
                    "the connection was closed"
                );
            }
            latencies.push(started.elapsed());
        }
        latencies
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    Latencies::new(runtime.block_on(futures::future::join_all((0..connections).map(one))).concat())
}

fn is_complete(response: &[u8]) -> bool {
    let mut headers = [httparse::EMPTY_HEADER; 8];
    let mut parsed = httparse::Response::new(&mut headers);
    let httparse::Status::Complete(body_start) = parsed.parse(response).unwrap() else {
        return false;
    };
    assert_eq!(parsed.code, Some(200));
    let length =
        parsed.headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let length: usize = str::from_utf8(length.unwrap().value).unwrap().parse().unwrap();
    response.len() >= body_start + length
}
