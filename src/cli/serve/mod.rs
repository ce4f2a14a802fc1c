//! `plimsoll serve`: starts the controllers and the listeners, and stops them in order.

mod flags;
mod listen;

use std::io::IsTerminal;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tokio::sync::oneshot;
use tracing_subscriber::EnvFilter;

pub use self::flags::Args;
use super::failure::Failure;
use super::input::{KubeFlags, SnapshotFile, World};
use super::runtime::block_on;
use crate::engine::policy::{Policies, Policy};
use crate::model::cluster::Cluster;
use crate::server::certificates::{CertificateError, Issued, ServingCertificate, files};
use crate::server::controllers::registration::{self, ManagedSecret};
use crate::server::controllers::{Candidacy, Controllers, events, hand_edits};
use crate::server::metrics::{Metrics, level};
use crate::server::state::{Awaited, Store};
use crate::server::webhook::Server;

const YEAR: Duration = Duration::from_hours(365 * 24);

pub fn run(args: &Args) -> Result<(), Failure> {
    start_logging(args)?;
    let store = initial_store(args)?;
    let metrics = Metrics::new();
    metrics.policies.set(level(store.policies().len()));
    let serving = Arc::new(ServingCertificate::new(metrics.certificate_expiry.clone()));
    load_certificate(args, &serving)?;
    if !args.is_live() {
        return block_on(listen::until_stopped(
            args,
            &Server::new(store, metrics, None, None),
            serving,
        ));
    }

    let (decisions, queue) = (!args.no_events).then(events::queue).unzip();
    let (sightings, admitted) = hand_edits::queue();
    let server = Server::new(store, metrics, decisions, Some(sightings));
    server.readiness.wait_for(Awaited::Start);
    if args.installed.cert_secret.is_some() {
        server.readiness.wait_for(Awaited::Certificate);
    }
    let controllers = controllers(args, &server, serving.clone(), queue, admitted);
    let thread = ControllerThread::start(controllers, args.cluster.kube.clone());

    let served = if thread.has_connected {
        block_on(listen::until_stopped(args, &server, serving))
    } else {
        Ok(())
    };
    thread.stop().and(served)
}

/// The watches parse and take the index's write lock, so they get a thread that answers no request.
struct ControllerThread {
    /// If not, [`Self::stop`] says why.
    has_connected: bool,
    stop: oneshot::Sender<()>,
    handle: JoinHandle<Result<(), Failure>>,
}

impl ControllerThread {
    fn start(controllers: Controllers, kube: KubeFlags) -> Self {
        let (stop, stopped) = oneshot::channel();
        let (report_connected, connected) = mpsc::channel();
        let handle = std::thread::spawn(move || {
            block_on(async {
                let api = kube.connect().await?;
                let _ = report_connected.send(());
                Box::pin(controllers.run(api, async { stopped.await.unwrap_or_default() })).await;
                Ok(())
            })
        });
        Self { has_connected: connected.recv().is_ok(), stop, handle }
    }

    fn stop(self) -> Result<(), Failure> {
        let _ = self.stop.send(());
        self.handle.join().unwrap_or(Ok(()))
    }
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

fn initial_store(args: &Args) -> Result<Store, Failure> {
    if let Some(path) = &args.cluster.cluster {
        let file = SnapshotFile::new(path, &args.cluster.exclude);
        let World { cluster, policies, .. } =
            World::from_snapshot(&file, &args.policies, &[])?.if_whole()?;
        cluster.settle_outgoing();
        return Ok(Store::new(cluster, policies));
    }
    let mut settings = args.policies.settings();
    settings.exempt_namespaces.extend(args.installed.own_namespace.clone());
    settings.own_user.clone_from(&args.installed.own_user);
    let given = args.policies.read()?;
    let given = if args.policies.names_files() { Policy::or_built_in(given) } else { given };
    let policies = Policies::new(given, settings);
    Ok(Store::new(Cluster::unknown("not listed yet"), policies))
}

/// With `--cert-secret` there is none yet: the controllers bring it.
fn load_certificate(args: &Args, serving: &ServingCertificate) -> Result<(), Failure> {
    if let Some((certificate, key)) = args.certificate_files() {
        let place = format!("--tls-cert {} and --tls-key {}", certificate.display(), key.display());
        return files::load(serving, &certificate, &key).map_err(|error| Failure::at(place, error));
    }
    if args.installed.cert_secret.is_some() {
        return Ok(());
    }
    tracing::warn!("no --tls-cert: serving a throwaway certificate that no API server will trust");
    serve_throwaway(serving).map_err(|error| Failure::at("certificate", error))
}

fn serve_throwaway(serving: &ServingCertificate) -> Result<(), CertificateError> {
    let issued = Issued::new(&["localhost".into(), "127.0.0.1".into()], YEAR)?;
    serving.set(&issued.certificate, &issued.key)
}

fn controllers(
    args: &Args,
    server: &Server,
    serving: Arc<ServingCertificate>,
    events: Option<events::Queue>,
    admitted: hand_edits::Queue,
) -> Controllers {
    let installed = &args.installed;
    let namespace = installed.own_namespace.clone().unwrap_or_default();
    let secret = installed.cert_secret.as_ref().zip(installed.service.as_ref());
    Controllers {
        store: server.store.clone(),
        readiness: server.readiness.clone(),
        metrics: server.metrics.clone(),
        watch_policies: !args.policies.names_files(),
        registration: registration::Options {
            configuration: installed.webhook_config.clone(),
            secret: secret
                .map(|(name, service)| ManagedSecret::new(&namespace, name, service, YEAR)),
            serving,
            bundle_file: installed.ca_bundle.clone(),
        },
        candidacy: installed.lease.clone().map(|lease| Candidacy {
            namespace,
            lease,
            holder: holder_name(),
        }),
        audit_interval: Duration::from_secs(args.audit_interval.into()),
        events,
        admitted,
        own_namespace: installed.own_namespace.clone(),
    }
}

/// With the host's network every replica on a node has one host name, and a restarted one must be a
/// new holder.
fn holder_name() -> String {
    let pod = std::env::var("POD_NAME").unwrap_or("plimsoll".into());
    let started = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
    format!("{pod}_{started:x}")
}
