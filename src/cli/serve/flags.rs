//! The flags of `plimsoll serve`.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;

use crate::cli::input::{ClusterFlags, PolicyFlags};

#[derive(clap::Args)]
pub struct Args {
    /// Where to serve HTTPS /mutate, /validate and /resets; :PORT is every address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443", value_parser = address)]
    pub(super) listen: SocketAddr,
    /// Where to serve HTTP /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080", value_parser = address)]
    pub(super) ops_listen: SocketAddr,
    /// The serving certificate, reloaded when it changes [default: a throwaway one for localhost]
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub(super) cluster: ClusterFlags,
    #[command(flatten)]
    pub(super) policies: PolicyFlags,
    /// Seconds between background audits; 0 turns them off
    #[arg(long, value_name = "SECONDS", default_value_t = 600)]
    pub(super) audit_interval: u32,
    /// Write no Events
    #[arg(long)]
    pub(super) no_events: bool,
    /// Seconds to keep serving after SIGTERM, while endpoints are updated
    #[arg(long, value_name = "SECONDS", default_value_t = 2)]
    pub(super) shutdown_delay: u16,
    /// The format of log lines
    #[arg(long, value_name = "FORMAT", default_value = "text", value_parser = ["text", "json"])]
    pub(super) log_format: String,
    /// A level, or a filter such as info,plimsoll=debug
    #[arg(long, value_name = "FILTER", default_value = "info")]
    pub(super) log_level: String,
    #[command(flatten, next_help_heading = "Inside a cluster")]
    pub(super) installed: Installed,
}

#[derive(clap::Args)]
pub(super) struct Installed {
    /// Plimsoll's own namespace, which is exempt and has the record of hand edits
    #[arg(long, value_name = "NAME", conflicts_with = "cluster")]
    pub(super) own_namespace: Option<String>,
    /// The user that Plimsoll signs in as, so that it knows its own writes
    #[arg(long, value_name = "NAME", conflicts_with = "cluster")]
    pub(super) own_user: Option<String>,
    /// Run the writers only while holding this Lease
    #[arg(long, value_name = "NAME", requires = "own_namespace")]
    pub(super) lease: Option<String>,
    /// Issue and rotate a certificate in this Secret
    #[arg(long, value_name = "NAME", requires_all = ["own_namespace", "service"], conflicts_with_all = ["tls_cert", "ca_bundle"])]
    pub(super) cert_secret: Option<String>,
    /// The Service that the certificate is for
    #[arg(long, value_name = "NAME", requires = "cert_secret")]
    pub(super) service: Option<String>,
    /// Keep the CA bundle and the installer rules in the two webhook configurations of this name
    #[arg(long, value_name = "NAME", conflicts_with = "cluster")]
    pub(super) webhook_config: Option<String>,
    /// The CA bundle to keep there, with --tls-cert
    #[arg(long, value_name = "FILE", requires = "webhook_config")]
    pub(super) ca_bundle: Option<PathBuf>,
}

impl Args {
    pub(super) fn is_live(&self) -> bool {
        self.cluster.cluster.is_none()
    }

    pub(super) fn certificate_files(&self) -> Option<(PathBuf, PathBuf)> {
        self.tls_cert.clone().zip(self.tls_key.clone())
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    parse_address(text).ok_or("expected IP:PORT or :PORT")
}

fn parse_address(text: &str) -> Option<SocketAddr> {
    let (host, port) = text.rsplit_once(':')?;
    let ip = match host.trim_start_matches('[').trim_end_matches(']') {
        "" => IpAddr::V6(Ipv6Addr::UNSPECIFIED),
        "localhost" => IpAddr::V4(Ipv4Addr::LOCALHOST),
        ip => ip.parse().ok()?,
    };
    Some(SocketAddr::new(ip, port.parse().ok()?))
}
