//! Manifests as the API server would receive them from the tool that deploys them.

use std::borrow::Cow;
use std::collections::BTreeMap;

use futures::StreamExt;
use serde_json::Value;

use super::flags::{PolicyFlags, Source};
use super::manifests::{Document, File, Origin};
use super::render::Input;
use super::update::Update;
use super::world::World;
use super::{scrapers, spelling};
use crate::cli::failure::Failure;
use crate::cli::snapshot::Doubt;
use crate::client::Api;
use crate::engine::policy::is_policy;
use crate::engine::review::audit;
use crate::engine::rules::{Manifests, Request, scrape};
use crate::model::apply::Schema;
use crate::model::cluster::kinds;
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef};
use crate::objects::text::some_of;
use crate::objects::workload::WorkloadKind;
use crate::objects::{FieldError, Object};

/// Cluster-scoped kinds that are common in manifests, besides those that the index holds.
const CLUSTER_SCOPED: [&str; 3] = ["APIService", "CustomResourceDefinition", "IngressClass"];

/// How many dry runs are under way at once.
const DRY_RUNS: usize = 8;

pub struct Submission<'a> {
    pub subject: ObjectRef,
    pub origin: Origin<'a>,
    /// As its author wrote it.
    pub manifest: Object<'a>,
    names_no_namespace: bool,
    /// If the cluster has the object already.
    update: Option<Update>,
}

impl<'a> Submission<'a> {
    fn new(document: Document<'a>, default_namespace: &str) -> Result<Self, Failure> {
        let Document { object: mut subject, json, origin } = document;
        if subject.group() == "kustomize.config.k8s.io" {
            let cause = "a kustomization is rendered from its folder, so pass that";
            return Err(origin.fault(FieldError::new("kind", cause)));
        }
        let names_no_namespace = subject.namespace.is_empty() && is_namespaced(&subject);
        if names_no_namespace {
            subject.namespace = default_namespace.into();
        }
        let manifest = Object::from_text(Cow::Owned(json));
        // In a request, a workload that cannot be read gets a warning. In a file it is bad input.
        if let Some(kind) = WorkloadKind::of(&subject) {
            manifest.workload(kind, &subject.namespace).map_err(|error| origin.fault(error))?;
        }
        Ok(Self { subject, origin, manifest, names_no_namespace, update: None })
    }

    pub fn request(&self) -> Request<'_> {
        let (object, old, field_manager) = match &self.update {
            Some(Update { merged, stored, tool, .. }) => {
                (merged, Some(stored), tool.field_manager())
            }
            None => (&self.manifest, None, CLIENT_SIDE_APPLY),
        };
        let manifests = self
            .update
            .as_ref()
            .map(|own| Manifests { sent: &own.sent, released: own.released.as_ref() });
        Request { field_manager, manifests, ..Request::anonymous(&self.subject, object, old) }
    }

    /// Why the API server would not store it, if a dry run has shown that.
    pub fn refusal(&self) -> Option<&str> {
        self.update.as_ref()?.refusal.as_deref()
    }

    pub fn doubt(&self) -> Option<Doubt> {
        self.update.as_ref()?.doubt
    }

    async fn ask_server(&mut self, api: &Api) {
        if let Some(update) = &mut self.update {
            update.ask_server(api, &self.subject).await;
        }
    }

    /// Merges the manifest with the stored object, if there is one. What workloads depend on, such
    /// as a claim, a quota or a related object, also goes into the index, so that the others of the
    /// same input see it.
    fn apply_to(&mut self, world: &mut World) -> Result<(), FieldError> {
        let subject = &self.subject;
        spelling::check_custom(subject, &world.policies)?;
        let is_mapped = world.policies.describe(subject);
        let schema = match WorkloadKind::of(subject) {
            Some(kind) => Schema::Workload(kind),
            None if is_mapped => Schema::Defaulted,
            None if kinds::of(subject) == Some(&kinds::SERVICES.kind) => Schema::Service,
            None => Schema::Plain,
        };
        if let Some(stored) = world.stored(subject) {
            let (released, installers) =
                (world.released.of(subject, stored).cloned(), &world.policies.installers);
            self.update =
                Some(Update::new(stored, self.manifest.tree()?, released, schema, installers));
        }
        if let Some(kind) = kinds::of(subject)
            && !kind.is_workload()
        {
            world.index_from_file(kind, subject, self.request().object.json())?;
        }
        let request = self.request();
        scrapers::put_resource(subject, request.object.json(), &mut world.cluster);
        if let Some(workload) = request.workload()? {
            world.cluster.scrapers.put_applied(workload, request.object.json());
        }
        if !is_mapped && world.policies.custom_kinds().iter().any(|kind| kind.covers(subject)) {
            world.cluster.custom.put(subject, self.request().object.tree()?.clone());
        }
        Ok(())
    }
}

impl Input {
    fn submissions(&self) -> (Vec<Submission<'_>>, Vec<Failure>) {
        let (mut submissions, mut faults) = (Vec::new(), self.faults.take());
        for file in &self.files {
            let read = file.sift(&mut |document| {
                match document
                    .map_err(Failure::from)
                    .and_then(|own| Submission::new(own, &self.namespace))
                {
                    Ok(submission) => submissions.push(submission),
                    Err(fault) => faults.push(fault),
                }
                Ok(())
            });
            faults.extend(read.err());
        }
        (submissions, faults)
    }

    pub fn rendered_blind(&self) -> Result<BTreeMap<ObjectRef, Value>, Failure> {
        let each = File::all_documents(&self.blind_files)?.into_iter().map(|document| {
            let Submission { subject, manifest, .. } = Submission::new(document, &self.namespace)?;
            Ok((subject, manifest.tree().cloned().unwrap_or_default()))
        });
        each.collect()
    }
}

/// Loads the cluster, and applies each manifest to it. Those that cannot be read are among the
/// world's faults, unless that leaves none.
pub async fn submit<'a>(
    input: &'a Input,
    source: &Source,
    flags: &PolicyFlags,
) -> Result<(World, Vec<Submission<'a>>), Failure> {
    let namespace = input.namespace.as_str();
    let (mut submissions, mut faults) = input.submissions();
    if submissions.is_empty() {
        return Err(Failure::of_all(faults).unwrap_or(Failure::new("the input holds no object")));
    }

    let subjects: Vec<_> = submissions.iter().map(|one| one.subject.clone()).collect();
    let is_one_namespace =
        subjects.iter().all(|one| one.namespace.is_empty() || one.namespace == namespace);
    let only = is_one_namespace.then_some(namespace);
    let mut world = World::load_what_is_readable(source, flags, only, &subjects).await?;
    if let Source::Live(api) = source {
        world.find_hand_edits_of(api, &subjects).await;
    }
    submissions.retain_mut(|submission| {
        let fault = submission.apply_to(&mut world).err();
        let is_readable = fault.is_none();
        faults.extend(fault.map(|error| submission.origin.fault(error)));
        is_readable
    });
    world.faults.extend(faults);
    world.skipped_files.extend(File::skipped(&input.files).chain(input.skipped.iter().cloned()));
    let objects = submissions.iter().map(|own| (&own.subject, own.request().object.json()));
    scrapers::put_mounted(objects, &mut world.cluster);
    scrapers::doubt_the_missing(&mut world.cluster);
    if let Source::Live(api) = source {
        let each = futures::stream::iter(&mut submissions);
        each.for_each_concurrent(DRY_RUNS, |submission| submission.ask_server(api)).await;
    }
    let doubts = [guessed(&submissions), conflicts(&submissions), namesakes(&submissions, &world)];
    world.notes.extend(input.notes.iter().cloned().chain(doubts.into_iter().flatten()));
    Ok((world, submissions))
}

fn guessed(submissions: &[Submission]) -> Option<String> {
    let names = updates_where(submissions, |update| update.is_guess)?;
    Some(format!(
        "no managedFields say who wrote {names}, so it is a guess which fields are removed. \
         plimsoll snapshot keeps them, as does kubectl get --show-managed-fields"
    ))
}

fn conflicts(submissions: &[Submission]) -> Option<String> {
    let names = updates_where(submissions, |update| update.has_conflicts)?;
    Some(format!("someone else has set fields of {names}, so the deploy needs --force-conflicts"))
}

/// A few of their names, if there are any.
fn updates_where(submissions: &[Submission], test: fn(&Update) -> bool) -> Option<String> {
    let found = submissions.iter().filter(|one| one.update.as_ref().is_some_and(test));
    Some(some_of(found.map(|one| &one.subject), 3)).filter(|names| !names.is_empty())
}

/// `helm template` often writes no namespace, and then an upgrade is taken for a second install.
fn namesakes(submissions: &[Submission], world: &World) -> Option<String> {
    let new = submissions.iter().filter(|one| one.names_no_namespace && one.update.is_none());
    let new: BTreeMap<_, _> = new.map(|one| (anywhere(&one.subject), &one.subject)).collect();
    let mut stored = audit::subjects(None, world.context());
    stored.retain(|name| !scrape::is_about_pods(name));
    let subject = *stored.iter().find_map(|other| new.get(&anywhere(other)))?;
    let same = stored.iter().filter(|other| anywhere(other) == anywhere(subject));
    let namespaces: Vec<_> = same.map(|other| &other.namespace).collect();
    let ObjectRef { kind, namespace, name, .. } = subject;
    Some(format!(
        "{kind} {name} names no namespace, so it is judged as new in {namespace}. There is one in \
         {}: if that is meant, pass -n {}",
        some_of(&namespaces, 3),
        namespaces.first()?
    ))
}

fn anywhere(object: &ObjectRef) -> (&str, &str, &str) {
    (object.group(), &object.kind, &object.name)
}

/// Without the cluster's discovery, a kind that is not known to be cluster-scoped is taken to be
/// namespaced.
fn is_namespaced(object: &ObjectRef) -> bool {
    if let Some(kind) = kinds::of(object) {
        return kind.is_namespaced();
    }
    let is_cluster_scoped = is_policy(object)
        || object.kind.starts_with("ClusterRole")
        || object.kind.ends_with("WebhookConfiguration")
        || CLUSTER_SCOPED.contains(&&*object.kind);
    !is_cluster_scoped
}
