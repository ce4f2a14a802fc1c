//! `plimsoll serve`: starts the watches and the two listeners, and stops them in order.

use std::io::IsTerminal;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tracing_subscriber::EnvFilter;

use super::input::{ClusterFlags, PolicyFlags, World};
use super::{Failure, block_on};
use crate::cluster::Cluster;
use crate::controllers::certificates::{self, Issued, ManagedSecret};
use crate::controllers::{self, Candidacy, Shared, events, registration};
use crate::policy::Policies;
use crate::webhook::{self, Server, listener};

const YEAR: Duration = Duration::from_hours(365 * 24);
const STARTING: &str = "the watches to start";

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve HTTPS /mutate and /validate; :PORT is every address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    listen: SocketAddr,
    /// Where to serve HTTP /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    ops_listen: SocketAddr,
    /// The serving certificate, reloaded when it changes [default: a throwaway one for localhost]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    policies: PolicyFlags,
    /// Seconds between background audits; 0 turns them off
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    audit_interval: u32,
    /// Write no Events
    #[arg(long)]
    no_events: bool,
    /// Seconds to keep serving after SIGTERM, while endpoints are updated
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    shutdown_delay: u16,
    /// The format of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    log_format: String,
    /// A level, or a filter such as info,plimsoll=debug
    #[arg(long, value_name = "FILTER", default_value = "info")]
    log_level: String,
    #[command(flatten, next_help_heading = "Inside a cluster")]
    installed: Installed,
}

#[derive(clap::Args)]
struct Installed {
    /// Plimsoll's own namespace, which is exempt
    #[arg(long, value_name = "NAME", conflicts_with = "cluster")]
    own_namespace: Option<String>,
    /// Run the writers only while holding this Lease
    #[arg(long, value_name = "NAME", requires = "own_namespace")]
    lease: Option<String>,
    /// Issue and rotate a certificate in this Secret
    #[arg(long, value_name = "NAME", requires_all = ["own_namespace", "service"], conflicts_with_all = ["tls_cert", "ca_bundle"])]
    cert_secret: Option<String>,
    /// The Service that the certificate is for
    #[arg(long, value_name = "NAME", requires = "cert_secret")]
    service: Option<String>,
    /// Keep the CA bundle and the installer rules in the two webhook configurations of this name
    #[arg(long, value_name = "NAME", conflicts_with = "cluster")]
    webhook_config: Option<String>,
    /// The CA bundle to keep there, with --tls-cert
    #[arg(long, value_name = "FILE", requires = "webhook_config")]
    ca_bundle: Option<PathBuf>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    let parsed = text.rsplit_once(':').and_then(|(host, port)| {
        let ip = match host.trim_start_matches('[').trim_end_matches(']') {
            "" => IpAddr::V6(Ipv6Addr::UNSPECIFIED),
            "localhost" => IpAddr::V4(Ipv4Addr::LOCALHOST),
            ip => ip.parse().ok()?,
        };
        Some(SocketAddr::new(ip, port.parse().ok()?))
    });
    parsed.ok_or_else(|| "expected IP:PORT or :PORT".into())
}

pub fn run(args: &Args) -> Result<(), Failure> {
    start_logging(args)?;
    let (events, queue) =
        (args.cluster.cluster.is_none() && !args.no_events).then(events::queue).unzip();
    let (shared, watch_policies) = load(args)?;
    load_certificate(args, &shared)?;

    // The watches parse and take the index's write lock, so they get a thread that answers no request.
    let (stop_controllers, stopped) = oneshot::channel::<()>();
    let (report_start, started) = std::sync::mpsc::channel();
    let (kube, options, for_controllers) =
        (args.cluster.kube.clone(), controller_options(args, watch_policies), shared.clone());
    let controllers = args.cluster.cluster.is_none().then(|| {
        shared.await_first(STARTING);
        std::thread::spawn(move || {
            block_on(async {
                let api = kube.connect().await?;
                let _ = report_start.send(());
                let stop = async {
                    for_controllers.arrived(STARTING);
                    let _ = stopped.await;
                };
                Box::pin(controllers::run(api, for_controllers.clone(), options, queue, stop))
                    .await;
                Ok(())
            })
        })
    });

    let has_started = controllers.is_none() || started.recv().is_ok();
    let served = if has_started {
        serve(args, &Server::new(shared.clone(), events), shared)
    } else {
        Ok(())
    };
    drop(stop_controllers);
    controllers.and_then(|thread| thread.join().ok()).unwrap_or(Ok(())).and(served)
}

fn start_logging(args: &Args) -> Result<(), Failure> {
    // kube logs each failed request, which the watches report once and with its consequence.
    let filter = EnvFilter::try_new(format!("kube_client=off,{}", args.log_level))
        .map_err(|error| Failure::at("--log-level", error))?;
    let colours = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    if args.log_format == "json" {
        logs.json().flatten_event(true).init()
    } else {
        logs.with_ansi(colours).init()
    }
    Ok(())
}

/// The starting state, and whether policies are to come from the cluster.
fn load(args: &Args) -> Result<(Arc<Shared>, bool), Failure> {
    if let Some(path) = &args.cluster.cluster {
        let World { cluster, policies, .. } = World::from_snapshot(path, &args.policies, &[])?;
        return Ok((Arc::new(Shared::new(cluster, policies)), false));
    }
    let mut settings = args.policies.settings();
    settings.exempt_namespaces.extend(args.installed.own_namespace.clone());
    let given = args.policies.read()?;
    let watch_policies = given.is_none();
    Ok((
        Arc::new(Shared::new(
            Cluster::unknown("not listed yet"),
            Policies::new(given.unwrap_or_default(), settings),
        )),
        watch_policies,
    ))
}

fn load_certificate(args: &Args, shared: &Shared) -> Result<(), Failure> {
    if let Some((certificate, key)) = args.tls_cert.as_ref().zip(args.tls_key.as_ref()) {
        let place = format!("--tls-cert {} and --tls-key {}", certificate.display(), key.display());
        return certificates::serve_files(shared, certificate, key)
            .map_err(|error| Failure::at(place, error));
    }
    if args.installed.cert_secret.is_some() {
        shared.await_first(registration::AWAITED);
        return Ok(());
    }
    tracing::warn!("no --tls-cert: serving a throwaway certificate that no API server will trust");
    let issued = Issued::new(&["localhost".into(), "127.0.0.1".into()], YEAR)
        .map_err(|error| Failure::at("certificate", error))?;
    certificates::serve(shared, &issued.certificate, &issued.key)
        .map_err(|error| Failure::at("certificate", error))
}

fn controller_options(args: &Args, watch_policies: bool) -> controllers::Options {
    let Installed { own_namespace, lease, cert_secret, service, webhook_config, ca_bundle } =
        &args.installed;
    let namespace = own_namespace.clone().unwrap_or_default();
    // With the host's network every replica on a node has one host name, and a restarted one is a new holder.
    let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    let holder = format!("{}_{started:x}", std::env::var("POD_NAME").unwrap_or("plimsoll".into()));
    controllers::Options {
        watch_policies,
        registration: registration::Options {
            configuration: webhook_config.clone(),
            secret: cert_secret
                .as_ref()
                .zip(service.as_ref())
                .map(|(name, service)| ManagedSecret::new(&namespace, name, service, YEAR)),
            bundle_file: ca_bundle.clone(),
        },
        candidacy: lease.clone().map(|lease| Candidacy { namespace, lease, holder }),
        audit_interval: Duration::from_secs(args.audit_interval.into()),
    }
}

fn serve(args: &Args, server: &Arc<Server>, shared: Arc<Shared>) -> Result<(), Failure> {
    // Each worker has an allocator arena of its own, so a large node must not mean a large process.
    let workers =
        std::thread::available_parallelism().map_or(2, std::num::NonZero::get).clamp(2, 4);
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build();
    let runtime = runtime.map_err(|error| Failure::at("cannot start", error))?;
    let result = runtime.block_on(async {
        let on =
            |kind| signal(kind).map_err(|error| Failure::at("cannot listen for signals", error));
        let (mut terminate, mut interrupt) =
            (on(SignalKind::terminate())?, on(SignalKind::interrupt())?);
        let (admission, ops) =
            (bind(args.listen, "--listen").await?, bind(args.ops_listen, "--ops-listen").await?);
        let tls =
            listener::tls(shared.identity.clone()).map_err(|error| Failure::at("TLS", error))?;
        let address = |listener: &TcpListener| {
            listener.local_addr().map(|address| address.to_string()).unwrap_or_default()
        };
        let (version, mode) = (env!("CARGO_PKG_VERSION"), shared.policies().settings.cap.name());
        tracing::info!(
            listen = address(&admission),
            ops_listen = address(&ops),
            mode,
            version,
            "listening"
        );

        if let Some((certificate, key)) = args.tls_cert.clone().zip(args.tls_key.clone()) {
            tokio::spawn(certificates::reload_files(shared, certificate, key));
        }
        tokio::spawn(listener::serve(
            ops,
            None,
            webhook::ops_routes(server.clone()),
            || (),
            std::future::pending(),
        ));
        let stop = async {
            let delay = tokio::select! {
                _ = terminate.recv() => args.shutdown_delay,
                _ = interrupt.recv() => 0,
            };
            tracing::info!(delay, "stopping");
            server.stopping.store(true, Ordering::Relaxed);
            tokio::time::sleep(Duration::from_secs(delay.into())).await;
        };
        listener::serve(
            admission,
            Some(tls),
            webhook::admission_routes(server.clone()),
            || server.count_refusal("connections"),
            stop,
        )
        .await;
        Ok(())
    });
    runtime.shutdown_background();
    result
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
