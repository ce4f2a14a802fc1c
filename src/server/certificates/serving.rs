//! The certificate that new connections are served with.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::RwLock;
use prometheus_client::metrics::gauge::Gauge;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::GeneralName;

use super::error::CertificateError;

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but links with a C compiler alone"
)]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

#[derive(Debug)]
pub struct ServingCertificate {
    current: RwLock<Option<Arc<CertifiedKey>>>,
    expiry: Gauge,
}

impl ServingCertificate {
    /// There is none until [`Self::set`]. `expiry` is kept at the current one's.
    pub fn new(expiry: Gauge) -> Self {
        Self { current: RwLock::default(), expiry }
    }

    /// Serves this certificate from now on. Open connections keep theirs.
    pub fn set(&self, certificate: &str, key: &str) -> Result<(), CertificateError> {
        let pair = Pair::parse(certificate, key)?;
        let mut current = self.current.write();
        if current.as_ref().is_none_or(|current| current.cert != pair.key.cert) {
            tracing::info!(expires = pair.valid.end, "serving a new certificate");
            self.expiry.set(pair.valid.end);
            *current = Some(Arc::new(pair.key));
        }
        Ok(())
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello) -> Option<Arc<CertifiedKey>> {
        self.current.read().clone()
    }
}

/// A certificate with its key, checked to belong together.
pub struct Pair {
    key: CertifiedKey,
    /// In seconds since 1970.
    pub valid: Range<i64>,
    pub names: Vec<String>,
}

impl Pair {
    pub fn parse(certificate: &str, key: &str) -> Result<Self, CertificateError> {
        let chain: Vec<_> =
            CertificateDer::pem_slice_iter(certificate.as_bytes()).map_while(Result::ok).collect();
        let leaf = chain.first().ok_or(CertificateError::Certificate(None))?;
        let (_, leaf) = x509_parser::parse_x509_certificate(leaf)
            .map_err(|error| CertificateError::Certificate(Some(error.into())))?;
        let valid = leaf.validity().not_before.timestamp()..leaf.validity().not_after.timestamp();
        let names = dns_names(&leaf);

        let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).map_err(CertificateError::Key)?;
        let key =
            CertifiedKey::from_der(chain, key, &crypto()).map_err(CertificateError::Mismatch)?;
        Ok(Self { key, valid, names })
    }
}

fn dns_names(certificate: &X509Certificate) -> Vec<String> {
    let Ok(Some(alternatives)) = certificate.subject_alternative_name() else { return Vec::new() };
    let names = alternatives.value.general_names.iter().filter_map(|name| match name {
        GeneralName::DNSName(name) => Some((*name).to_owned()),
        _ => None,
    });
    names.collect()
}
