//! A certificate that something else keeps in files.

use std::path::Path;
use std::time::Duration;

use super::error::CertificateError;
use super::serving::ServingCertificate;

const POLL: Duration = Duration::from_secs(1);

pub fn read(path: &Path) -> Result<String, CertificateError> {
    std::fs::read_to_string(path)
        .map_err(|source| CertificateError::Read { path: path.into(), source })
}

pub fn load(
    serving: &ServingCertificate,
    certificate: &Path,
    key: &Path,
) -> Result<(), CertificateError> {
    serving.set(&read(certificate)?, &read(key)?)
}

/// Half-written or broken files leave the last good certificate in use.
pub async fn keep_reloading(serving: &ServingCertificate, certificate: &Path, key: &Path) {
    let mut last_error = None;
    loop {
        tokio::time::sleep(POLL).await;
        let error = load(serving, certificate, key).err().map(|error| error.to_string());
        if error.is_some() && error != last_error {
            tracing::warn!(error, "cannot reload the certificate; keeping the one in use");
        }
        last_error = error;
    }
}
