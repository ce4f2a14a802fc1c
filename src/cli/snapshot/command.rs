//! `plimsoll snapshot`: writes what `--cluster` needs, and nothing that could be a secret.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Slimmer, marker, resource, slim};
use crate::cli::failure::Failure;
use crate::cli::input::{Finder, KubeFlags, PolicyFlags, live, scrapers};
use crate::cli::output;
use crate::client::Api;
use crate::engine::policy::operator::Reads;
use crate::engine::policy::{Policies, Policy};
use crate::engine::rules::Context;
use crate::model::cluster::{Cluster, Kind, kinds};
use crate::model::scraping::MonitorKind;
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::{Json, to_value};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    policies: PolicyFlags,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let api = args.kube.connect().await?;
    let provenance = live::provenance(&api);
    let given = args.policies.read()?;
    let mut list = ListWriter::new();

    let mut own_policies = Vec::new();
    for object in live::policies(&api).await? {
        if let Ok(policy) = Policy::read(&object) {
            own_policies.push(policy);
            list.push(&slim::policy(&object));
        }
    }
    let policies =
        Policy::or_built_in(if Policy::set_rules(&given) { given } else { own_policies });
    let policies = Policies::new(policies, args.policies.settings());
    let slimmer = &mut Slimmer::new(&policies);

    let mut malformed = Vec::new();
    // What the API server is asked about afterwards.
    let mut kept = Cluster::default();
    let listing = live::list_all(&api, None, |kind, name, json| {
        let (item, fault) = kind.project(&name.namespace, &name.name, Json::Text(json));
        if let Some(error) = fault {
            malformed.push((kind, format!("skipping {name}: {error}")));
        } else if item.is_relevant() {
            if let Ok(object) = to_value(json) {
                list.push(&slimmer.indexed(kind, &name, object));
            }
            if item.runs_a_scraper() || is_asked_about(kind, &name, &kept) {
                kept.put(item);
            }
        }
    });
    let mut hidden = listing.await?;
    let vouched_autoscalers = Some(live::vouched_autoscalers(&api, &kept).await);
    scrapers::from_live(&api, None, &mut kept).await?;

    let mut finder = Finder::new(&policies, &mut kept);
    finder.search(&api, None).await;
    finder.notes.iter().for_each(|note| output::note(note));
    let mut of_installers = installer_items(&api, &policies, slimmer).await?;
    let resources = write_resources(&api, &policies, slimmer, &mut of_installers, &mut list).await;
    of_installers.iter().for_each(|item| list.push(item));

    for kind in &hidden {
        let plural = kind.plural;
        output::note(&format!(
            "cannot read {plural} (access is forbidden): the snapshot records that"
        ));
    }
    for (kind, note) in malformed {
        output::note(&note);
        if kind.needs_every_object() && !hidden.contains(&kind) {
            hidden.push(kind);
        }
    }
    let mut marker = marker::new(&hidden, &resources, &provenance);
    marker[marker::CAPABILITIES] = json!(api.capabilities().await);
    marker[marker::SCRAPERS] = json!(kept.scrapers.records());
    marker::add_hand_edits(&mut marker, Context { policies: &policies, cluster: &kept });
    json_patch::merge(&mut marker, &json!(marker::Trust { vouched_autoscalers }));
    list.push(&marker);
    list.finish()
}

/// An autoscaler's status and the workloads beside it, which are listed later, and what shows where a
/// scraper looks.
fn is_asked_about(kind: &Kind, name: &ObjectRef, kept: &Cluster) -> bool {
    let status = &kinds::AUTOSCALER_STATUS.kind;
    kind == status
        || (kind.is_workload() && !kept.names(status, Some(&name.namespace)).is_empty())
        || *kind == kinds::SERVICES.kind
        || MonitorKind::named(kind.name).is_some()
}

/// Prints a List as its items come, one on each line. Only [`Self::finish`] closes it, so one that
/// an error has cut short is not valid JSON, and cannot pass for a whole cluster.
struct ListWriter {
    unprinted: String,
    separator: &'static str,
    printed: Result<(), Failure>,
}

impl ListWriter {
    const CHUNK: usize = 1 << 20;

    fn new() -> Self {
        let unprinted = r#"{"apiVersion":"v1","kind":"List","items":["#.into();
        Self { unprinted, separator: "\n", printed: Ok(()) }
    }

    fn push(&mut self, item: &Value) {
        self.unprinted.push_str(std::mem::replace(&mut self.separator, ",\n"));
        self.unprinted.push_str(&item.to_string());
        if self.unprinted.len() >= Self::CHUNK {
            self.print();
        }
    }

    fn finish(mut self) -> Result<(), Failure> {
        self.unprinted.push_str("\n]}\n");
        self.print();
        self.printed
    }

    fn print(&mut self) {
        if self.printed.is_ok() {
            self.printed = output::print(&self.unprinted);
        }
        self.unprinted.clear();
    }
}

/// Returns the kinds that it could read. An object that is among `of_installers` is taken out of
/// those, and written once.
async fn write_resources(
    api: &Api,
    policies: &Policies,
    slimmer: &mut Slimmer<'_>,
    of_installers: &mut Vec<Value>,
    list: &mut ListWriter,
) -> Vec<(ObjectRef, Reads)> {
    let mut written = Vec::new();
    for kind in policies.custom_kinds() {
        let reads = policies.reads_of(&kind);
        let listing = live::resources(api, &kind, None, |name, json| {
            let Ok(whole) = to_value(json) else { return };
            let is_same = |item: &mut Value| {
                Json::Tree(item).read::<Header>().is_ok_and(|other| name.covers(&other.into()))
            };
            let own = slimmer.resource(&name, &whole, &reads);
            let others = of_installers.extract_if(.., is_same);
            list.push(&others.fold(own, |own, other| resource::united(other, &own)));
        });
        match listing.await {
            Ok(()) => written.push((kind, reads)),
            Err(reason) => {
                let kind = kind.qualified_kind();
                output::note(&format!("cannot read {kind} ({reason}): the snapshot records that"));
            }
        }
    }
    written
}

/// Each installer's configs, and its targets if it has a config.
async fn installer_items(
    api: &Api,
    policies: &Policies,
    slimmer: &mut Slimmer<'_>,
) -> Result<Vec<Value>, Failure> {
    let mut items = Vec::new();
    for policy in policies.installer.iter().map(|policy| &policy.spec) {
        let configs = live::configs(api, &policy.config).await?;
        if configs.is_empty() {
            continue;
        }
        items.extend(configs.into_iter().map(|(name, config)| slimmer.config(&name, config)));

        let targets: BTreeSet<_> = policy.targets().map(|(_, target)| &target.object).collect();
        // A target of an indexed kind is in the snapshot already.
        for name in targets.into_iter().filter(|name| kinds::of(name).is_none()) {
            if let Some(Ok(target)) = live::fetch(api, name).await? {
                items.push(slimmer.target(name, &target));
            }
        }
    }
    Ok(items)
}
