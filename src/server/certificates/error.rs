//! Why a certificate cannot be served.

use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: std::io::Error },
    #[error("the certificate is not PEM-encoded X.509")]
    Certificate(#[source] Option<x509_parser::error::X509Error>),
    #[error("the key is not a PEM-encoded private key")]
    Key(#[source] rustls::pki_types::pem::Error),
    #[error("the key does not go with the certificate: {0}")]
    Mismatch(#[source] rustls::Error),
    #[error("cannot issue a certificate: {0}")]
    Issue(#[from] rcgen::Error),
    /// While its Secret, or its authority's place in the webhook configurations, is being kept.
    #[error(transparent)]
    Api(#[from] crate::client::ApiError),
}
