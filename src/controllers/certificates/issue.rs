//! Makes a certificate authority and the one certificate that it will ever sign.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use time::OffsetDateTime;

/// Allows for an API server whose clock is behind ours.
pub(super) const BACKDATED: Duration = Duration::from_hours(1);

/// All in PEM. The authority's key is thrown away, so nothing else can be signed with it.
pub struct Issued {
    pub authority: String,
    pub certificate: String,
    pub key: String,
}

impl Issued {
    pub fn new(names: &[String], lifetime: Duration) -> Result<Self, rcgen::Error> {
        let now = OffsetDateTime::now_utc();
        let params = |names: &[String], common_name: String| {
            let mut params = CertificateParams::new(names)?;
            params.distinguished_name.push(DnType::CommonName, common_name);
            (params.not_before, params.not_after) = (now - BACKDATED, now + lifetime);
            Ok::<_, rcgen::Error>(params)
        };
        // Two authorities share a bundle during a rotation, and are told apart by name.
        let mut authority = params(&[], format!("plimsoll-ca-{}", now.unix_timestamp_nanos()))?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

        let (mut leaf, key) = (params(names, "plimsoll".into())?, KeyPair::generate()?);
        leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        leaf.use_authority_key_identifier_extension = true;
        Ok(Self {
            certificate: leaf.signed_by(&key, &authority)?.pem(),
            authority: authority.pem(),
            key: key.serialize_pem(),
        })
    }
}
