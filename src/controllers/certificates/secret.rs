//! The self-managed certificate: one Secret that any replica may write, always by compare-and-swap.
//!
//! A rotation has two steps. The next certificate is first staged, with its authority added to the bundle. It is
//! served only after the webhook configurations have held that bundle for a while. The old authority stays in the
//! bundle until the rotation after, so a replica that lags is still trusted.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::issue::{BACKDATED, Issued};
use super::{CertificateError, Pair};
use crate::controllers::Shared;
use crate::controllers::api::{Api, Collection};

const BUNDLE: &str = "ca.crt";
const CURRENT: [&str; 2] = ["tls.crt", "tls.key"];
const NEXT: [&str; 2] = ["next.crt", "next.key"];
/// Set on the Secret to rotate now.
const ROTATE: &str = "plimsoll.dev/rotate";
/// How long every API server is given to see a new bundle.
const SETTLE: Duration = Duration::from_secs(10);
const END_OF_CERTIFICATE: &str = "-----END CERTIFICATE-----\n";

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
        shared: &Shared,
    ) -> Result<String, CertificateError> {
        let secrets = Collection::new("v1", "secrets", true);
        let path = secrets.path(&self.namespace, &self.name);
        let secret = api.get::<Value>(&path).await?;
        let stored = secret.as_ref().map(decoded).unwrap_or_default();
        if stored.get(BUNDLE) != self.data.get(BUNDLE) {
            self.trusted_since = None;
        }
        let is_asked = secret
            .as_ref()
            .is_some_and(|secret| !secret["metadata"]["annotations"][ROTATE].is_null());
        let wanted = self.next_state(&stored, is_asked)?;

        if wanted != stored {
            let keys = CURRENT.into_iter().chain(NEXT).chain([BUNDLE]);
            let data: BTreeMap<_, _> = keys
                .map(|key| (key, wanted.get(key).map(|pem| BASE64_STANDARD.encode(pem))))
                .collect();
            let result = if let Some(secret) = &secret {
                let metadata = json!({"resourceVersion": secret["metadata"]["resourceVersion"], "annotations": {ROTATE: null}});
                api.merge(&path, &json!({"metadata": metadata, "data": data})).await
            } else {
                let data: BTreeMap<_, _> =
                    data.into_iter().filter(|(_, pem)| pem.is_some()).collect();
                let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.name}, "data": data});
                api.create(&secrets.path(&self.namespace, ""), &secret).await
            };
            shared.metrics.count_write("certificate", &result);
            result?;
            self.trusted_since = None;
        }
        self.data = wanted;
        let [certificate, key] = CURRENT.map(|key| self.data.get(key).map_or("", String::as_str));
        super::serve(shared, certificate, key)?;
        Ok(self.data.get(BUNDLE).cloned().unwrap_or_default())
    }

    fn usable(&self, data: &Data, [certificate, key]: [&str; 2]) -> Option<Pair> {
        let pair = Pair::parse(data.get(certificate)?, data.get(key)?).ok()?;
        (pair.valid.end > now() && pair.names.contains(&self.host) && data.contains_key(BUNDLE))
            .then_some(pair)
    }

    fn next_state(&self, stored: &Data, is_asked: bool) -> Result<Data, CertificateError> {
        let issue = || Issued::new(std::slice::from_ref(&self.host), self.lifetime);
        let put = |data: &mut Data, keys: [&str; 2], pems: [String; 2]| {
            data.extend(keys.map(String::from).into_iter().zip(pems))
        };
        let mut data = stored.clone();
        let Some(current) = self.usable(stored, CURRENT) else {
            if self.usable(&self.data, CURRENT).is_some() {
                return Ok(self.data.clone());
            }
            let Issued { authority, certificate, key } = issue()?;
            data = Data::from([(BUNDLE.into(), authority)]);
            put(&mut data, CURRENT, [certificate, key]);
            return Ok(data);
        };

        let issued_at = current.valid.start + BACKDATED.as_secs().cast_signed();
        let is_due = now() >= issued_at + (current.valid.end - issued_at) * 2 / 3;
        if self.usable(stored, NEXT).is_some() {
            if self.trusted_since.is_some_and(|since| since.elapsed() >= SETTLE) {
                let next = NEXT.map(|key| data.remove(key).unwrap_or_default());
                put(&mut data, CURRENT, next);
            }
        } else if is_due || is_asked {
            let Issued { authority, certificate, key } = issue()?;
            let bundle = stored.get(BUNDLE).map_or("", String::as_str);
            // The newest authority is the last, unless a staged certificate was lost before it was served.
            let kept = if stored.contains_key(NEXT[0]) {
                Some(bundle)
            } else {
                bundle.split_inclusive(END_OF_CERTIFICATE).last()
            };
            data.insert(BUNDLE.into(), format!("{}{authority}", kept.unwrap_or_default()));
            put(&mut data, NEXT, [certificate, key]);
        }
        Ok(data)
    }
}

fn now() -> i64 {
    time::OffsetDateTime::now_utc().unix_timestamp()
}

fn decoded(secret: &Value) -> Data {
    let entries = secret["data"].as_object().into_iter().flatten();
    let text =
        |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
    entries.filter_map(|(key, value)| Some((key.clone(), text(value)?))).collect()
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
    fn an_emptied_secret_gets_the_same_certificate_back() {
        let mut secret = managed(3600);
        secret.data = secret.next_state(&Data::new(), false).unwrap();
        assert_eq!(secret.next_state(&Data::new(), false).unwrap(), secret.data);
    }
}
