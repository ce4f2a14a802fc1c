//! `plimsoll snapshot`: writes what `--cluster` needs, and nothing that could be a secret.

use std::collections::BTreeSet;

use serde_json::Value;

use super::failure::Failure;
use super::input::{KubeFlags, PolicyFlags, live};
use super::output;
use crate::api::Api;
use crate::cluster::kinds;
use crate::objects::{Json, to_value};
use crate::policy::{InstallerPolicySpec, Policy};
use crate::snapshot::{marker, slim};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    kube: KubeFlags,
    #[command(flatten)]
    policies: PolicyFlags,
}

pub async fn run(args: Args) -> Result<(), Failure> {
    let api = args.kube.connect().await?;
    // Each item is kept as text, which is far smaller than its tree.
    let mut items = Vec::new();

    let mut own_policies = Vec::new();
    for object in live::policies(&api).await? {
        if let Ok(policy) = Policy::read(&object) {
            own_policies.push(policy);
            items.push(slim::policy(&object).to_string());
        }
    }
    let policies = Policy::or_built_in(args.policies.read()?.unwrap_or(own_policies));

    let listing = live::list_all(&api, None, |kind, name, json| {
        let projected = kind.project(&name.namespace, &name.name, Json::Text(json));
        if projected.is_ok_and(|item| item.is_relevant() || kind.snapshot_keeps_all)
            && let Ok(object) = to_value(json)
        {
            items.push(slim::indexed(kind, &name, object).to_string());
        }
    });
    let hidden = listing.await?;

    let installers: Vec<_> = policies.iter().filter_map(Policy::as_installer).collect();
    items.extend(installer_items(&api, &installers).await?.iter().map(Value::to_string));

    for kind in &hidden {
        let plural = kind.plural;
        output::note(&format!(
            "cannot read {plural} (access is forbidden): the snapshot records that"
        ));
    }
    items.push(marker::new(&hidden).to_string());
    let items = items.join(",\n");
    output::print(&format!("{{\"apiVersion\":\"v1\",\"kind\":\"List\",\"items\":[\n{items}\n]}}\n"))
}

/// Each installer's configs, and its targets if it has a config.
async fn installer_items(
    api: &Api,
    policies: &[&InstallerPolicySpec],
) -> Result<Vec<Value>, Failure> {
    let mut items = Vec::new();
    for policy in policies {
        let configs = live::configs(api, &policy.config).await?;
        if configs.is_empty() {
            continue;
        }
        items.extend(configs.into_iter().map(|config| slim::config(config, policies)));

        let targets: BTreeSet<_> = policy.targets().map(|(_, target)| &target.object).collect();
        // A target of an indexed kind is in the snapshot already.
        for name in targets.into_iter().filter(|name| kinds::of(name).is_none()) {
            if let Some(Ok(target)) = live::fetch(api, name).await? {
                items.push(slim::target(&target, name, policy));
            }
        }
    }
    Ok(items)
}
