//! Accepts connections, over TLS or not, and speaks HTTP/1.1 and HTTP/2 on them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use hyper_util::service::TowerToHyperService;
use rustls::server::ResolvesServerCert;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;

pub use super::workers::Workers;

const MOST_CONNECTIONS: u32 = 512;
const MOST_STREAMS: u32 = 250;
/// What one HTTP/2 connection can send that no request has read yet.
const UNREAD_BYTES: u32 = 128 << 10;
/// For the TLS handshake, and again for the first request's headers.
const OPENING_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the 90 seconds for which the API server keeps an idle connection, so that it always
/// closes first.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// Makes the TLS side of a listener.
///
/// # Errors
///
/// If rustls was built without a safe protocol version.
pub fn tls(certificates: Arc<dyn ResolvesServerCert>) -> Result<TlsAcceptor, rustls::Error> {
    let builder =
        rustls::ServerConfig::builder_with_provider(crate::server::certificates::crypto().into());
    let mut config = builder
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(certificates);
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(Arc::new(config).into())
}

/// Serves until `stop` completes, then lets requests in flight finish. `on_full` is called for each
/// connection refused.
pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    routes: Router,
    workers: &Workers,
    on_full: impl Fn(),
    stop: impl Future<Output = ()>,
) {
    let (slots, draining) =
        (Arc::new(Semaphore::new(MOST_CONNECTIONS as usize)), watch::Sender::new(false));
    let accept = async {
        loop {
            let Ok((stream, _)) = listener.accept().await else {
                // Most likely out of file descriptors, which closing connections will cure.
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            let Ok(slot) = slots.clone().try_acquire_owned() else {
                on_full();
                continue;
            };
            let _ = stream.set_nodelay(true);
            let (tls, routes, draining) = (tls.clone(), routes.clone(), draining.subscribe());
            let Ok(stream) = stream.into_std() else { continue };
            workers.spawn(async move {
                if let Ok(stream) = TcpStream::from_std(stream) {
                    open(stream, tls, routes, draining).await;
                }
                drop(slot);
            });
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    draining.send_replace(true);
    let _ = timeout(DRAIN_TIMEOUT, slots.acquire_many(MOST_CONNECTIONS)).await;
}

async fn open(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    routes: Router,
    draining: watch::Receiver<bool>,
) {
    let Some(tls) = tls else { return converse(stream, routes, draining).await };
    match timeout(OPENING_TIMEOUT, tls.accept(stream)).await {
        Ok(Ok(stream)) => converse(stream, routes, draining).await,
        Ok(Err(error)) => tracing::debug!(error = error.to_string(), "TLS handshake failed"),
        Err(_) => tracing::debug!("TLS handshake timed out"),
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    routes: Router,
    mut draining: watch::Receiver<bool>,
) {
    let (requests, routes) = (Arc::new(AtomicU64::new(0)), TowerToHyperService::new(routes));
    let counter = requests.clone();
    let service = service_fn(move |request| {
        counter.fetch_add(1, Ordering::Relaxed);
        routes.call(request)
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().max_buf_size(64 << 10).auto_date_header(false);
    builder
        .http2()
        .max_concurrent_streams(MOST_STREAMS)
        .initial_connection_window_size(UNREAD_BYTES);
    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));

    tokio::select! {
        biased;
        _ = &mut connection => return,
        () = idle(&requests) => return,
        _ = draining.changed() => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = connection.await;
}

/// Returns once the count of a connection's requests has stood still for too long.
async fn idle(requests: &AtomicU64) {
    let mut patience = OPENING_TIMEOUT;
    let mut seen = 0;
    loop {
        sleep(patience).await;
        let now = requests.load(Ordering::Relaxed);
        if now == seen {
            return;
        }
        seen = now;
        patience = IDLE_TIMEOUT;
    }
}
