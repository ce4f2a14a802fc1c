//! The manifests in Helm's release records, which are Secrets. Nothing else of a record is kept.

use std::collections::BTreeMap;
use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cli::output;
use crate::client::{Api, ApiError};
use crate::engine::policy::Policies;
use crate::engine::rules::installer::resets;
use crate::objects::meta::{Header, Identity, ObjectRef};
use crate::objects::yaml::{self, Piece};
use crate::objects::{Json, to_value};

/// A record can take a megabyte.
const PAGE: u32 = 50;
const MOST_UNPACKED: u64 = 128 << 20;

/// The objects of each deployed release, by the release's namespace and name.
#[derive(Default)]
pub struct Released(BTreeMap<(String, String), Revision>);

struct Revision {
    version: u64,
    objects: Vec<(ObjectRef, Value)>,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    namespace: String,
    version: u64,
    #[serde(default)]
    manifest: String,
}

/// The namespace and the name of the release that an object says it is part of.
pub fn release_of(object: &Value) -> Option<(String, String)> {
    let annotation = |key: &str| Some(object["metadata"]["annotations"][key].as_str()?.to_owned());
    annotation("meta.helm.sh/release-namespace").zip(annotation("meta.helm.sh/release-name"))
}

impl Released {
    pub fn of(&self, name: &ObjectRef, live: &Value) -> Option<&Value> {
        let key = release_of(live)?;
        let namespace = live["metadata"]["namespace"].as_str();
        let mut objects = self.0.get(&key)?.objects.iter();
        let is_it = |own: &ObjectRef| {
            let own_namespace = if own.namespace.is_empty() { &key.0 } else { &own.namespace };
            own.name == name.name
                && (own.group(), &own.kind) == (name.group(), &name.kind)
                && namespace.is_none_or(|namespace| namespace == own_namespace)
        };
        objects.find(|(own, _)| is_it(own)).map(|(_, manifest)| manifest)
    }

    /// Reads the records in a namespace, or in all: those of the release of this `name`, or of any.
    pub async fn read(
        &mut self,
        api: &Api,
        namespace: &str,
        name: Option<&str>,
        policies: &Policies,
    ) -> Result<(), ApiError> {
        let Some(secrets) = api.locate(&ObjectRef::new("v1", "Secret", "", "")).await? else {
            return Ok(());
        };
        let only = name.map(|name| format!(",name={name}")).unwrap_or_default();
        let params = ListParams::default()
            .labels(&format!("owner=helm,status=deployed{only}"))
            .fields("type=helm.sh/release.v1")
            .limit(PAGE);
        let listing = api.list_where(&secrets, namespace, params, |secret| {
            if self.add(secret, policies).is_none() {
                // A parser's own message could quote a secret.
                let Identity { namespace, name, .. } = Identity::of(secret);
                output::note(&format!("skipping Secret {namespace}/{name}: it is no release record that Helm 3 or 4 wrote"));
            }
        });
        listing.await.map(drop)
    }

    fn add(&mut self, secret: &RawValue, policies: &Policies) -> Option<()> {
        let Record { name, namespace, version, manifest } =
            unpack(to_value(secret).ok()?["data"]["release"].as_str()?)?;
        let mut objects = Vec::new();
        let parsed = yaml::each_piece::<()>(manifest.chars(), |piece| {
            if let Piece::Document(object, _) = piece
                && let Ok(own) = Json::Tree(&object).read::<Header>().map(ObjectRef::from)
                && resets::covers(&own, policies)
            {
                objects.push((own, object));
            }
            Ok(())
        });
        parsed.ok()?.ok()?;
        let key = (namespace, name);
        if self.0.get(&key).is_none_or(|other| other.version < version) {
            self.0.insert(key, Revision { version, objects });
        }
        Some(())
    }
}

/// Helm packs its JSON with gzip and base64, and a Secret's data is base64 once more.
fn unpack(data: &str) -> Option<Record> {
    let packed = BASE64_STANDARD.decode(BASE64_STANDARD.decode(data).ok()?).ok()?;
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&packed[..]).take(MOST_UNPACKED).read_to_end(&mut json).ok()?;
    serde_json::from_slice(&json).ok()
}
