//! Makes a certificate authority and the one certificate that it will ever sign.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

/// Allows for an API server whose clock is behind ours.
pub const BACKDATED: Duration = Duration::from_hours(1);

/// All in PEM. The authority's key is thrown away, so nothing else can be signed with it.
pub struct Issued {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Issued {
    pub fn new(names: &[String], lifetime: Duration) -> Result<Self, rcgen::Error> {
        let now = OffsetDateTime::now_utc();
        // Two authorities share a bundle during a rotation, and are told apart by name.
        let mut authority =
            params(&[], format!("plimsoll-ca-{}", now.unix_timestamp_nanos()), now, lifetime)?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let key = KeyPair::generate()?;
        let mut leaf = params(names, "plimsoll".into(), now, lifetime)?;
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        Ok(Self {
            certificate: leaf.signed_by(&key, &authority)?.pem(),
            authority: authority.pem(),
            key: key.serialize_pem(),
        })
    }
}

fn params(
    names: &[String],
    common_name: String,
    now: OffsetDateTime,
    lifetime: Duration,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = now - BACKDATED;
    params.not_after = now + lifetime;
    Ok(params)
}
