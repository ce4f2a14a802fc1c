//! A snapshot's last item, which gives its format, its [`Provenance`] and the kinds that it says
//! nothing of.
//!
//! `hidden` lists the kinds that its author could not read. A kind that its author's release did
//! not index is just as unknown, so `read` lists those that were read beyond [`FIRST_KINDS`].
//! `resources` lists the custom kinds that were read, each with the fields that were kept. `scrapers` has
//! each scraper with its jobs, which the items no longer show.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Provenance;
use crate::engine::policy::operator::{Read, Reads};
use crate::engine::policy::{API_VERSION, Policies};
use crate::engine::rules::Context;
use crate::engine::rules::installer::resets;
use crate::model::cluster::scrapers::{self, Scrapers};
use crate::model::cluster::{Cluster, Kind, kinds};
use crate::model::installers::{Configs, Record};
use crate::objects::meta::ObjectRef;
use crate::objects::{FieldError, Json};

pub const KIND: &str = "PlimsollSnapshot";
/// The field that has what a chart can ask about the cluster.
pub const CAPABILITIES: &str = "capabilities";
pub const SCRAPERS: &str = "scrapers";
const EDITED_TAGS: &str = "editedTags";
const HAND_EDITS: &str = "handEdits";
const RELEASE_CONFIGS: &str = "releaseConfigs";
const FORMAT: u64 = 1;

/// What every snapshot of format 1 either holds or lists as hidden. Never add to it.
const FIRST_KINDS: &[&str] = &[
    "configmaps",
    "cronjobs",
    "daemonsets",
    "deployments",
    "jobs",
    "limitranges",
    "namespaces",
    "nodepools",
    "nodes",
    "persistentvolumeclaims",
    "persistentvolumes",
    "pods",
    "priorityclasses",
    "replicasets",
    "replicationcontrollers",
    "resourcequotas",
    "runtimeclasses",
    "services",
    "statefulsets",
    "storageclasses",
];

/// What the API server said when the snapshot was taken. An older one does not say.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trust {
    /// The namespaces besides `kube-system` whose autoscaler's status is believed.
    pub vouched_autoscalers: Option<BTreeSet<String>>,
}

pub fn new(hidden: &[&Kind], resources: &[(ObjectRef, Reads)], provenance: &Provenance) -> Value {
    let indexed: Vec<_> = kinds::all().map(|kind| kind.plural).collect();
    let hidden: Vec<_> = hidden.iter().map(|kind| kind.plural).collect();
    let mut marker = of_release(&indexed, &hidden);
    json_patch::merge(&mut marker, &json!(provenance));
    for (kind, reads) in resources {
        marker["resources"][kind.qualified_kind()] =
            fields(reads).collect::<BTreeSet<_>>().into_iter().collect();
    }
    marker
}

/// A field of which only its presence was kept ends in `?`, and one that was masked in `#`.
fn fields(reads: &Reads) -> impl Iterator<Item = String> {
    reads.iter().map(|(path, read)| match read {
        Read::Presence => format!("{path}?"),
        Read::Payload => format!("{path}#"),
        Read::Value | Read::Into(_) => path.to_string(),
    })
}

/// Whether a snapshot has every object of a custom kind, with all that `reads` asks for.
pub fn records(marker: &Value, kind: &ObjectRef, reads: &Reads) -> bool {
    let recorded = &marker["resources"][kind.qualified_kind()];
    recorded.is_array() && fields(reads).all(|field| lists(recorded, &field))
}

fn of_release(indexed: &[&str], hidden: &[&str]) -> Value {
    let mut marker =
        json!({"apiVersion": API_VERSION, "kind": KIND, "format": FORMAT, "hidden": hidden});
    let later = indexed.iter().filter(|plural| !FIRST_KINDS.contains(plural));
    let read: Vec<_> = later.filter(|plural| !hidden.contains(plural)).collect();
    if !read.is_empty() {
        marker["read"] = json!(read);
    }
    marker
}

/// The kinds that a snapshot says nothing of, as opposed to those of which there were no objects.
pub fn hidden_kinds(marker: &Value) -> Result<Vec<&'static Kind>, FieldError> {
    if marker["format"].as_u64() != Some(FORMAT) {
        let cause = format!("this release reads snapshots of format {FORMAT}");
        return Err(FieldError::new("format", cause));
    }
    Ok(kinds::all().filter(|kind| !was_read(marker, kind.plural)).collect())
}

/// An older snapshot records none, so none is seen in it.
pub fn scrapers(marker: &Value) -> Result<Scrapers, FieldError> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Recorded {
        scrapers: Vec<scrapers::Record>,
    }
    Ok(Scrapers::from_records(Json::Tree(marker).read::<Recorded>()?.scrapers))
}

/// The edits that stand, as the server's record spells them, and their releases' configs without any
/// values. So an edit that a config carries is left out here.
pub fn add_hand_edits(marker: &mut Value, context: Context) {
    let mut edits = context.cluster.hand_edits.clone();
    edits.edits.retain(|edit| edit.is_settled() || !resets::is_carried(edit, context));
    marker[HAND_EDITS] = edits.to_json();
    marker[EDITED_TAGS] = json!(Vec::from_iter(&context.cluster.edited_tags));
    marker[RELEASE_CONFIGS] = context.cluster.release_configs.to_json(&context.policies.installers);
}

/// An older snapshot has none, and does not say what releases are told to ignore.
pub fn load_hand_edits(
    marker: &Value,
    policies: &Policies,
    cluster: &mut Cluster,
) -> Result<(), FieldError> {
    cluster.release_configs = Configs::from_json(&marker[RELEASE_CONFIGS], &policies.installers);
    if let Some(record) = marker.get(HAND_EDITS) {
        cluster.hand_edits = Record::read(record)?;
    }
    if let Some(tags) = marker.get(EDITED_TAGS) {
        cluster.edited_tags = Json::Tree(tags).read::<Vec<_>>()?.into_iter().collect();
    }
    Ok(())
}

fn was_read(marker: &Value, plural: &str) -> bool {
    let was_indexed = FIRST_KINDS.contains(&plural) || lists(&marker["read"], plural);
    was_indexed && !lists(&marker["hidden"], plural)
}

fn lists(list: &Value, item: &str) -> bool {
    list.as_array().is_some_and(|all| all.iter().any(|one| one == item))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_is_known_only_if_the_snapshots_author_read_it() {
        let (older, newer) = (["pods"], ["pods", "csinodes"]);
        for (behaviour, marker, knows) in [
            ("an older release", of_release(&older, &[]), [true, false]),
            ("a newer release", of_release(&newer, &[]), [true, true]),
            ("a later kind is hidden", of_release(&newer, &["csinodes"]), [true, false]),
            ("a first kind is hidden", of_release(&newer, &["pods"]), [false, true]),
        ] {
            assert_eq!(newer.map(|plural| was_read(&marker, plural)), knows, "{behaviour}");
        }
    }

    #[test]
    fn a_snapshot_of_this_release_knows_every_kind() {
        assert!(hidden_kinds(&new(&[], &[], &Provenance::default())).unwrap().is_empty());
    }
}
