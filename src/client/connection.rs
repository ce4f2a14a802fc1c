//! One HTTP/2 connection for every request.
//!
//! kube-rs speaks only HTTP/1.1, where each watch has a connection of its own, and behind a load
//! balancer an API server of its own. On one connection the heartbeat speaks for the server that
//! the watches follow, and a new watch costs no handshake.

use std::error::Error;
use std::time::Duration;

use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// A connection that is silent for this long is pinged, and closed if it stays so for as long again.
const SILENCE: Duration = Duration::from_secs(6);

/// Through a proxy, and to a server without HTTP/2, it is HTTP/1.1 on kept connections.
pub fn client(mut config: kube::Config) -> Result<kube::Client, Box<dyn Error + Send + Sync>> {
    if config.proxy_url.is_some() {
        config.connect_timeout = Some(CONNECT_TIMEOUT);
        return Ok(config.try_into()?);
    }
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));

    let mut tls = HttpsConnectorBuilder::new()
        .with_tls_config(config.rustls_client_config()?)
        .https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
    }
    let transport = Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(SILENCE)
        .http2_keep_alive_timeout(SILENCE)
        .http2_keep_alive_while_idle(true)
        .build::<_, Body>(tls.enable_all_versions().wrap_connector(tcp));

    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(transport);
    Ok(kube::Client::new(service, config.default_namespace))
}
