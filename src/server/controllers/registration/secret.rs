//! The self-managed certificate: one Secret that any replica may write, always by compare-and-swap.
//!
//! A rotation has two steps. The next certificate is first staged, with its authority added to the
//! bundle. It is served only after the webhook configurations have held that bundle for a while.
//! The old authority stays in the bundle until the rotation after, so a replica that lags is still
//! trusted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{ObjectMeta, Patch};
use serde_json::json;

use crate::client::{Api, ApiError, call, patch_params, post_params};
use crate::server::certificates::{BACKDATED, CertificateError, Issued, Pair, ServingCertificate};
use crate::server::metrics::Metrics;

const BUNDLE: &str = "ca.crt";
/// The keys of a certificate and of its private key.
type Keys = [&'static str; 2];
const CURRENT: Keys = ["tls.crt", "tls.key"];
const NEXT: Keys = ["next.crt", "next.key"];
/// Set on the Secret to rotate now.
const ROTATE: &str = "plimsoll.dev/rotate";
/// How long every API server is given to see a new bundle.
const SETTLE: Duration = Duration::from_secs(10);
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----\n";

/// The Secret's data, decoded.
type Data = BTreeMap<String, String>;

pub struct ManagedSecret {
    namespace: String,
    name: String,
    /// The Service's DNS name.
    host: String,
    lifetime: Duration,
    /// As last seen, to put back if the Secret is deleted or emptied.
    data: Data,
    /// Since when both webhook configurations have held the bundle in `data`.
    trusted_since: Option<Instant>,
}

impl ManagedSecret {
    pub fn new(namespace: &str, name: &str, service: &str, lifetime: Duration) -> Self {
        let host = format!("{service}.{namespace}.svc");
        Self {
            namespace: namespace.into(),
            name: name.into(),
            host,
            lifetime,
            data: Data::new(),
            trusted_since: None,
        }
    }

    pub fn is_rotating(&self) -> bool {
        self.data.contains_key(NEXT[0])
    }

    pub fn set_trusted(&mut self, is_trusted: bool) {
        self.trusted_since = is_trusted.then(|| self.trusted_since.unwrap_or_else(Instant::now));
    }

    /// Takes the Secret's next step if one is due, serves its certificate, and returns its bundle.
    pub async fn reconcile(
        &mut self,
        api: &Api,
        serving: &ServingCertificate,
        metrics: &Metrics,
    ) -> Result<String, CertificateError> {
        let secrets = kube::Api::<Secret>::namespaced(api.client.clone(), &self.namespace);
        let secret = call(secrets.get_opt(&self.name)).await?;
        let stored = secret.as_ref().map(decoded).unwrap_or_default();
        if stored.get(BUNDLE) != self.data.get(BUNDLE) {
            self.trusted_since = None;
        }
        let is_asked =
            secret.as_ref().is_some_and(|secret| secret.annotations().contains_key(ROTATE));
        let wanted = self.next_state(&stored, is_asked)?;

        if wanted != stored {
            let result = self.write(&secrets, secret.as_ref(), &wanted).await;
            metrics.count_write("certificate", &result);
            result?;
            self.trusted_since = None;
        }
        self.data = wanted;
        let [certificate, key] = CURRENT.map(|key| self.data.get(key).map_or("", String::as_str));
        serving.set(certificate, key)?;
        Ok(self.data.get(BUNDLE).cloned().unwrap_or_default())
    }

    async fn write(
        &self,
        secrets: &kube::Api<Secret>,
        stored: Option<&Secret>,
        wanted: &Data,
    ) -> Result<Secret, ApiError> {
        let data: BTreeMap<_, _> =
            wanted.iter().map(|(key, pem)| (key.clone(), ByteString(pem.clone().into()))).collect();
        let Some(stored) = stored else {
            let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
            let secret = Secret { metadata, data: Some(data), ..Secret::default() };
            return call(secrets.create(&post_params(), &secret)).await;
        };
        // A key of ours that is not wanted becomes a null, which removes it. Others' keys stay.
        let ours = CURRENT.into_iter().chain(NEXT).chain([BUNDLE]);
        let data: BTreeMap<_, _> = ours.map(|key| (key, data.get(key))).collect();
        let metadata =
            json!({"resourceVersion": stored.resource_version(), "annotations": {ROTATE: null}});
        let patch = Patch::Merge(json!({"metadata": metadata, "data": data}));
        call(secrets.patch(&self.name, &patch_params(), &patch)).await
    }

    /// The certificate under these keys, if it is valid now and for our Service.
    fn usable(&self, data: &Data, [certificate, key]: Keys) -> Option<Pair> {
        let pair = Pair::parse(data.get(certificate)?, data.get(key)?).ok()?;
        let is_valid = pair.valid.end > now() && pair.names.contains(&self.host);
        (is_valid && data.contains_key(BUNDLE)).then_some(pair)
    }

    fn next_state(&self, stored: &Data, is_asked: bool) -> Result<Data, CertificateError> {
        let Some(current) = self.usable(stored, CURRENT) else {
            if self.usable(&self.data, CURRENT).is_some() {
                return Ok(self.data.clone());
            }
            return self.with_new_certificate(Data::new(), CURRENT, "");
        };

        let mut data = stored.clone();
        if self.usable(stored, NEXT).is_some() {
            if self.trusted_since.is_some_and(|since| since.elapsed() >= SETTLE) {
                for (current, next) in CURRENT.into_iter().zip(NEXT) {
                    let pem = data.remove(next).unwrap_or_default();
                    data.insert(current.into(), pem);
                }
            }
            return Ok(data);
        }
        if is_asked || is_due(&current) {
            return self.with_new_certificate(data, NEXT, authorities_in_use(stored));
        }
        Ok(data)
    }

    /// The bundle becomes the `kept` authorities and the new one.
    fn with_new_certificate(
        &self,
        mut data: Data,
        keys: Keys,
        kept: &str,
    ) -> Result<Data, CertificateError> {
        let Issued { authority, certificate, key } =
            Issued::new(std::slice::from_ref(&self.host), self.lifetime)?;
        data.insert(BUNDLE.into(), format!("{kept}{authority}"));
        data.extend(keys.map(String::from).into_iter().zip([certificate, key]));
        Ok(data)
    }
}

/// After two thirds of its life.
fn is_due(certificate: &Pair) -> bool {
    let issued_at = certificate.valid.start + BACKDATED.as_secs().cast_signed();
    now() >= issued_at + (certificate.valid.end - issued_at) * 2 / 3
}

/// The served certificate's authority is the last in the bundle, unless a staged certificate was
/// lost before it was served.
fn authorities_in_use(data: &Data) -> &str {
    let bundle = data.get(BUNDLE).map_or("", String::as_str);
    if data.contains_key(NEXT[0]) {
        return bundle;
    }
    bundle.split_inclusive(END_OF_CERTIFICATE).last().unwrap_or_default()
}

fn now() -> i64 {
    time::OffsetDateTime::now_utc().unix_timestamp()
}

fn decoded(secret: &Secret) -> Data {
    let entries = secret.data.iter().flatten();
    entries
        .filter_map(|(key, bytes)| Some((key.clone(), String::from_utf8(bytes.0.clone()).ok()?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn managed(lifetime: u64) -> ManagedSecret {
        ManagedSecret::new("ns", "tls", "plimsoll", Duration::from_secs(lifetime))
    }

    fn authorities(data: &Data) -> usize {
        data[BUNDLE].matches(END_OF_CERTIFICATE).count()
    }

    #[test]
    fn a_staged_certificate_is_served_only_once_its_authority_is_trusted() {
        let mut secret = managed(3600);
        let first = secret.next_state(&Data::new(), false).unwrap();
        assert_eq!(secret.next_state(&first, false).unwrap(), first);

        let staged = secret.next_state(&first, true).unwrap();
        assert_eq!((authorities(&staged), &staged["tls.crt"]), (2, &first["tls.crt"]));
        secret.set_trusted(true);
        assert_eq!(secret.next_state(&staged, false).unwrap(), staged);

        secret.trusted_since = Instant::now().checked_sub(SETTLE);
        let served = secret.next_state(&staged, false).unwrap();
        assert_eq!((&served["tls.crt"], &served[BUNDLE]), (&staged["next.crt"], &staged[BUNDLE]));
        assert_eq!(authorities(&secret.next_state(&served, true).unwrap()), 2);
    }

    #[test]
    fn a_certificate_for_another_service_or_an_expired_one_is_replaced() {
        let other = ManagedSecret::new("ns", "tls", "other", Duration::from_hours(1))
            .next_state(&Data::new(), false)
            .unwrap();
        let expired = managed(0).next_state(&Data::new(), false).unwrap();
        for stored in [other, expired] {
            assert_ne!(
                managed(3600).next_state(&stored, false).unwrap()["tls.crt"],
                stored["tls.crt"]
            );
        }
    }

    #[test]
    fn the_secret_has_the_keys_that_were_released() {
        let first = managed(3600).next_state(&Data::new(), false).unwrap();
        let staged = managed(3600).next_state(&first, true).unwrap();
        assert_eq!(first.keys().collect::<Vec<_>>(), ["ca.crt", "tls.crt", "tls.key"]);
        assert_eq!(
            staged.keys().collect::<Vec<_>>(),
            ["ca.crt", "next.crt", "next.key", "tls.crt", "tls.key"]
        );
    }

    #[test]
    fn an_emptied_secret_gets_the_same_certificate_back() {
        let mut secret = managed(3600);
        secret.data = secret.next_state(&Data::new(), false).unwrap();
        assert_eq!(secret.next_state(&Data::new(), false).unwrap(), secret.data);
    }
}
