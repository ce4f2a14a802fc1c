//! Completes the scrapers that the workloads have shown: Prometheus Operator's resources, each
//! scraper's rights, and the ConfigMaps that they mount.

use super::live;
use crate::cli::failure::Failure;
use crate::cli::output;
use crate::client::{Api, ScraperRights};
use crate::model::cluster::Cluster;
use crate::model::cluster::scrapers::resource_kinds;
use crate::model::scraping::ConfigFiles;
use crate::objects::Json;
use crate::objects::meta::ObjectRef;

/// Each scraper is asked about its likeliest namespaces first, so more rounds would add little.
const MOST_ROUNDS: usize = 16;

pub async fn from_live(
    api: &Api,
    namespace: Option<&str>,
    cluster: &mut Cluster,
) -> Result<(), Failure> {
    for kind in resource_kinds() {
        let listing = live::resources(api, &kind, namespace, |name, json| {
            put_resource(&name, Json::Text(json), cluster);
        });
        // The StatefulSets that were made for them then stand in.
        let _ = listing.await;
    }
    // A config file is read only of a scraper that counts, and may name more namespaces to ask about.
    let mut rights = ScraperRights::default();
    ask(api, &mut rights, namespace, cluster).await;
    for name in cluster.scrapers.mounted() {
        let found = live::fetch(api, &name).await?;
        let files =
            found.map(|found| found.and_then(|object| ConfigFiles::read(Json::Tree(&object))));
        cluster.scrapers.put_config_map(name, files);
    }
    ask(api, &mut rights, namespace, cluster).await;
    Ok(())
}

async fn ask(
    api: &Api,
    rights: &mut ScraperRights,
    namespace: Option<&str>,
    cluster: &mut Cluster,
) {
    let mut failure = None;
    for round in 0.. {
        let due = rights.due(cluster, namespace);
        if due.is_empty() || (round >= MOST_ROUNDS && !rights.is_any_first(&due)) {
            break;
        }
        failure = rights.ask(api, due).await.err().or(failure);
    }
    if let Some(error) = failure {
        output::note(&format!(
            "every scraper counts for every namespace, because it could not be asked whose pods it \
             may list ({})",
            error.brief()
        ));
    }
    rights.known().into_iter().for_each(|(name, rights)| cluster.scrapers.put_rights(name, rights));
}

/// An object of any other kind is ignored.
pub(super) fn put_resource(name: &ObjectRef, json: Json, cluster: &mut Cluster) {
    if let Err(error) = cluster.scrapers.put_resource(name, json) {
        output::note(&format!("the jobs of {name} are left out: {error}"));
    }
}

/// Takes from these objects the ConfigMaps that a scraper mounts.
pub(super) fn put_mounted<'a>(
    objects: impl Iterator<Item = (&'a ObjectRef, Json<'a>)>,
    cluster: &mut Cluster,
) {
    let mounted = cluster.scrapers.mounted();
    for (name, json) in objects.filter(|(name, _)| mounted.contains(name)) {
        cluster.scrapers.put_config_map(name.clone(), Some(ConfigFiles::read(json)));
    }
}

/// A dump without a mounted ConfigMap does not show that there is none.
pub(super) fn doubt_the_missing(cluster: &mut Cluster) {
    for name in cluster.scrapers.mounted() {
        if cluster.scrapers.config_map(&name).is_none() {
            cluster.scrapers.put_config_map(name, Some(Err("it is not in the input".into())));
        }
    }
}
