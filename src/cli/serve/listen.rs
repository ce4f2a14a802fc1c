//! The two listeners, from their start to the signal that stops them.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::flags::Args;
use crate::cli::failure::Failure;
use crate::server::certificates::{ServingCertificate, files};
use crate::server::controllers::supervise;
use crate::server::webhook::listener::{self, Workers};
use crate::server::webhook::{self, Server};

pub(super) async fn until_stopped(
    args: &Args,
    server: &Arc<Server>,
    serving: Arc<ServingCertificate>,
) -> Result<(), Failure> {
    let workers = Workers::start().map_err(|error| Failure::at("cannot start", error))?;
    let mut terminate = on_signal(SignalKind::terminate())?;
    let mut interrupt = on_signal(SignalKind::interrupt())?;
    let admission = bind(args.listen, "--listen").await?;
    let ops = bind(args.ops_listen, "--ops-listen").await?;
    let tls = listener::tls(serving.clone()).map_err(|error| Failure::at("TLS", error))?;
    tracing::info!(
        listen = address_of(&admission),
        ops_listen = address_of(&ops),
        mode = server.store.policies().settings.cap.name(),
        version = env!("CARGO_PKG_VERSION"),
        "listening"
    );

    let reload = async || match args.certificate_files() {
        Some((certificate, key)) => files::keep_reloading(&serving, &certificate, &key).await,
        None => std::future::pending().await,
    };
    let reloading = supervise("certificate files", &server.metrics, reload);
    let ops_routes = webhook::ops_routes(server.clone());
    let operating = listener::serve(ops, None, ops_routes, &workers, || (), std::future::pending());

    let stop = async {
        let delay = tokio::select! {
            _ = terminate.recv() => args.shutdown_delay,
            _ = interrupt.recv() => 0,
        };
        tracing::info!(delay, "stopping");
        server.stopping.store(true, Ordering::Relaxed);
        tokio::time::sleep(Duration::from_secs(delay.into())).await;
    };
    let routes = webhook::admission_routes(server.clone());
    let on_full = || server.count_refusal("connections");
    tokio::select! {
        () = listener::serve(admission, Some(tls), routes, &workers, on_full, stop) => {}
        () = operating => {}
        () = reloading => {}
    }
    Ok(())
}

fn on_signal(kind: SignalKind) -> Result<Signal, Failure> {
    signal(kind).map_err(|error| Failure::at("cannot listen for signals", error))
}

fn address_of(listener: &TcpListener) -> String {
    listener.local_addr().map(|address| address.to_string()).unwrap_or_default()
}

/// Every address is both families, or IPv4 alone on a node without IPv6.
async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener, Failure> {
    let bound = match TcpListener::bind(address).await {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            TcpListener::bind((Ipv4Addr::UNSPECIFIED, address.port())).await
        }
        bound => bound,
    };
    bound.map_err(|error| Failure::at(format_args!("{flag} {address}"), error))
}
