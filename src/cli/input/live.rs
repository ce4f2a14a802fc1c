//! Reads a live cluster once, with whatever rights the user has.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Event;
use kube::api::ListParams;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cli::failure::Failure;
use crate::cli::output::{self, Progress};
use crate::cli::snapshot::Provenance;
use crate::client::{Api, ApiError};
use crate::engine::policy::{API_VERSION, KINDS};
use crate::model::cluster::{Cluster, Gap, Kind, Scope, kinds};
use crate::objects::meta::{Identity, ObjectRef};
use crate::objects::{read, to_value};

pub fn provenance(api: &Api) -> Provenance {
    Provenance::now(api.context.clone(), api.host.clone())
}

/// Calls `each` with the objects of one kind, and returns whether the user may list them.
async fn list(
    api: &Api,
    objects: &ObjectRef,
    each: impl FnMut(ObjectRef, &RawValue),
) -> Result<bool, Failure> {
    match try_list(api, objects, each).await {
        Ok(()) => Ok(true),
        Err(error) if error.is_forbidden() => Ok(false),
        Err(error) => Err(Failure::at(format_args!("cannot list {objects}"), error)),
    }
}

async fn try_list(
    api: &Api,
    objects: &ObjectRef,
    mut each: impl FnMut(ObjectRef, &RawValue),
) -> Result<(), ApiError> {
    let Some(collection) = api.locate(objects).await? else { return Ok(()) };
    let listing = api.list(&collection, objects, |json| {
        let Identity { namespace, name, .. } = Identity::of(json);
        each(ObjectRef { namespace, name, ..objects.clone() }, json);
    });
    listing.await?;
    Ok(())
}

/// Lists every kind that the index holds, and returns those that RBAC hides. What cannot be listed
/// everywhere is listed in `namespace`, which is as good for every kind but pods.
pub async fn list_all(
    api: &Api,
    namespace: Option<&str>,
    mut each: impl FnMut(&'static Kind, ObjectRef, &RawValue),
) -> Result<Vec<&'static Kind>, Failure> {
    let progress = Progress::new("reading", kinds::all().count());
    let mut hidden = Vec::new();
    for kind in kinds::all() {
        progress.step(kind.plural);
        let mut is_complete =
            list(api, &kind.objects(), |object, json| each(kind, object, json)).await?;
        let instead = match kind.scope {
            Scope::Cluster => None,
            Scope::Namespaced => namespace,
            Scope::Named { usual_namespace, .. } => Some(usual_namespace),
        };
        if !is_complete && let Some(namespace) = instead {
            let objects = ObjectRef { namespace: namespace.into(), ..kind.objects() };
            let is_allowed = list(api, &objects, |object, json| each(kind, object, json)).await?;
            is_complete = is_allowed && *kind != kinds::PODS;
        }
        if !is_complete {
            hidden.push(kind);
        }
    }
    Ok(hidden)
}

/// Calls `each` with the objects of a custom kind, everywhere or else in `namespace`. A failure is
/// only a reason to doubt that kind: an operator's conversion webhook can be down.
pub async fn resources(
    api: &Api,
    kind: &ObjectRef,
    namespace: Option<&str>,
    mut each: impl FnMut(ObjectRef, &RawValue),
) -> Result<(), &'static str> {
    let mut listed = try_list(api, kind, &mut each).await;
    if let Some(namespace) = namespace
        && listed.as_ref().is_err_and(ApiError::is_forbidden)
    {
        listed =
            try_list(api, &ObjectRef { namespace: namespace.into(), ..kind.clone() }, each).await;
    }
    listed.map_err(|error| if error.is_forbidden() { Gap::FORBIDDEN } else { error.brief() })
}

/// The namespaces whose autoscaler's status is believed, of those that need the API server's word.
pub async fn vouched_autoscalers(api: &Api, cluster: &Cluster) -> BTreeSet<String> {
    let mut vouched = BTreeSet::new();
    for (namespace, accounts) in cluster.possible_autoscalers() {
        let answer =
            api.may_update_nodes(&namespace, &accounts).await.map_err(|error| error.brief());
        if let Err(why) = answer {
            output::note(&format!(
                "the cluster-autoscaler-status in {namespace} is believed, because it could not be \
                 asked whether anything there may update nodes ({why})"
            ));
        }
        if answer != Ok(false) {
            vouched.insert(namespace);
        }
    }
    vouched
}

/// The policy objects in the cluster.
pub async fn policies(api: &Api) -> Result<Vec<Value>, Failure> {
    let mut policies = Vec::new();
    for (kind, plural) in KINDS {
        let objects = ObjectRef::new(API_VERSION, kind, "", "");
        let is_allowed = list(api, &objects, |_, json| policies.extend(to_value(json))).await?;
        if !is_allowed {
            output::note(&format!("cannot read {plural}: access is forbidden"));
        }
    }
    Ok(policies)
}

/// One object if it exists, or why the user may not read it.
pub async fn fetch(
    api: &Api,
    object: &ObjectRef,
) -> Result<Option<Result<Value, String>>, Failure> {
    match api.get(object).await {
        Ok(found) => Ok(found.map(Ok)),
        Err(error) if error.is_forbidden() => Ok(Some(Err(error.brief().into()))),
        Err(error) => Err(Failure::at(format_args!("cannot read {object}"), error)),
    }
}

/// Every object that an installer policy's `config` stands for.
pub async fn configs(api: &Api, config: &ObjectRef) -> Result<Vec<(ObjectRef, Value)>, Failure> {
    let mut found = Vec::new();
    let listing =
        list(api, config, |name, json| found.extend(to_value(json).map(|whole| (name, whole))));
    if !listing.await? {
        output::note(&format!(
            "cannot read {config} (access is forbidden): edits of it will be judged as new"
        ));
    }
    Ok(found)
}

/// The latest message of each controller that has failed to create a pod. A StatefulSet, a DaemonSet
/// and a Job say that nowhere else. Without it they are still reported, so a failure is ignored.
pub async fn failed_creates(api: &Api, namespace: Option<&str>) -> BTreeMap<ObjectRef, String> {
    let Ok(Some(events)) = api.locate(&ObjectRef::new("v1", "Event", "", "")).await else {
        return BTreeMap::new();
    };
    let mut all = Vec::<Event>::new();
    let selector = ListParams::default().fields("reason=FailedCreate");
    let collect = |json: &RawValue| all.extend(read::<Event>(json));
    let _ = api.list_where(&events, namespace.unwrap_or_default(), selector, collect).await;
    all.sort_by(|a, b| a.last_timestamp.cmp(&b.last_timestamp));
    let each = all.into_iter().filter_map(|Event { involved_object: about, message, .. }| {
        let name =
            ObjectRef::new(&about.api_version?, &about.kind?, &about.namespace?, &about.name?);
        Some((name, message?))
    });
    each.collect()
}
