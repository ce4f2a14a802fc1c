//! The serving certificate: from files that are reloaded as they change, or from a Secret that Plimsoll keeps.

mod issue;
mod secret;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;

pub use self::issue::Issued;
pub use self::secret::ManagedSecret;
use super::Shared;

const FILE_POLL: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("the certificate is not PEM-encoded X.509")]
    Certificate,
    #[error("the key is not a PEM-encoded private key")]
    Key(#[source] rustls::pki_types::pem::Error),
    #[error("the key does not go with the certificate: {0}")]
    Mismatch(#[source] rustls::Error),
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    #[error(transparent)]
    Api(#[from] crate::api::ApiError),
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but it links statically with a C compiler alone"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// The certificate that new connections are served with.
#[derive(Debug, Default)]
pub struct Identity(RwLock<Option<Arc<CertifiedKey>>>);

impl ResolvesServerCert for Identity {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.0.read().clone()
    }
}

/// A certificate with its key, checked to belong together.
struct Pair {
    key: CertifiedKey,
    /// In seconds since 1970.
    valid: std::ops::Range<i64>,
    names: Vec<String>,
}

impl Pair {
    fn parse(certificate: &str, key: &str) -> Result<Self, CertificateError> {
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(certificate.as_bytes()).map_while(Result::ok).collect();
        let leaf = chain
            .first()
            .and_then(|leaf| x509_parser::parse_x509_certificate(leaf).ok())
            .ok_or(CertificateError::Certificate)?
            .1;
        let valid = leaf.validity().not_before.timestamp()..leaf.validity().not_after.timestamp();
        let alternatives = leaf
            .subject_alternative_name()
            .ok()
            .flatten()
            .map(|extension| &extension.value.general_names);
        let names = alternatives.into_iter().flatten().filter_map(|name| match name {
            x509_parser::extensions::GeneralName::DNSName(name) => Some((*name).to_owned()),
            _ => None,
        });
        let names = names.collect();
        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(CertificateError::Key)?;
        let key =
            CertifiedKey::from_der(chain, key, &crypto()).map_err(CertificateError::Mismatch)?;
        Ok(Self { key, valid, names })
    }
}

/// Serves this certificate from now on. Open connections keep theirs.
pub fn serve(shared: &Shared, certificate: &str, key: &str) -> Result<(), CertificateError> {
    let pair = Pair::parse(certificate, key)?;
    let mut current = shared.identity.0.write();
    if current.as_ref().is_none_or(|current| current.cert != pair.key.cert) {
        tracing::info!(expires = pair.valid.end, "serving a new certificate");
        shared.metrics.certificate_expiry.set(pair.valid.end);
        *current = Some(Arc::new(pair.key));
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<String, CertificateError> {
    std::fs::read_to_string(path)
        .map_err(|source| CertificateError::Read { path: path.into(), source })
}

pub fn serve_files(
    shared: &Shared,
    certificate: &Path,
    key: &Path,
) -> Result<(), CertificateError> {
    serve(shared, &read(certificate)?, &read(key)?)
}

/// Half-written or broken files leave the last good certificate in use.
pub async fn reload_files(shared: Arc<Shared>, certificate: PathBuf, key: PathBuf) {
    let mut last_error = None;
    loop {
        tokio::time::sleep(FILE_POLL).await;
        let error = serve_files(&shared, &certificate, &key).err().map(|error| error.to_string());
        if error.is_some() && error != last_error {
            tracing::warn!(error, "cannot reload the certificate; keeping the one in use");
        }
        last_error = error;
    }
}
