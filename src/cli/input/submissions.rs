//! Manifests as the API server would receive them from `kubectl apply`.

use super::flags::{PolicyFlags, Source};
use super::manifests::{Document, File, Origin};
use super::world::World;
use crate::cli::failure::Failure;
use crate::cluster::kinds;
use crate::kubectl_apply::{Merge, apply};
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef};
use crate::objects::workload::WorkloadKind;
use crate::objects::{FieldError, Object};
use crate::policy::is_policy;
use crate::rules::Request;

/// Cluster-scoped kinds that are common in manifests, besides those that the index holds.
const CLUSTER_SCOPED: [&str; 3] = ["APIService", "CustomResourceDefinition", "IngressClass"];

pub struct Submission<'a> {
    pub subject: ObjectRef,
    pub origin: Origin<'a>,
    /// As its author wrote it.
    pub manifest: Object<'a>,
    /// If the cluster has the object already.
    update: Option<Update>,
}

struct Update {
    stored: Object<'static>,
    /// The manifest merged into it.
    merged: Object<'static>,
}

impl<'a> Submission<'a> {
    fn new(document: Document<'a>, default_namespace: &str) -> Result<Self, Failure> {
        let Document { object: mut subject, json, origin } = document;
        if subject.namespace.is_empty() && is_namespaced(&subject) {
            subject.namespace = default_namespace.into();
        }
        let manifest = Object::from_text(json);
        // In a request, a workload that cannot be read gets a warning. In a file it is bad input.
        if let Some(kind) = WorkloadKind::of(&subject) {
            manifest.workload(kind, &subject.namespace).map_err(|error| origin.fault(error))?;
        }
        Ok(Self { subject, origin, manifest, update: None })
    }

    pub fn request(&self) -> Request<'_> {
        let request = match &self.update {
            Some(update) => Request::anonymous(&self.subject, &update.merged, Some(&update.stored)),
            None => Request::anonymous(&self.subject, &self.manifest, None),
        };
        Request { field_manager: CLIENT_SIDE_APPLY, ..request }
    }

    /// Merges the manifest with the stored object, if there is one. What workloads depend on, such
    /// as a claim, a quota or a related object, also goes into the index, so that the others of the
    /// same input see it.
    fn apply_to(&mut self, world: &mut World) -> Result<(), FieldError> {
        let subject = &self.subject;
        let is_mapped = world.policies.describe(subject);
        let merge = match WorkloadKind::of(subject) {
            Some(_) => Merge::Strategic,
            None if is_mapped => Merge::Defaulted,
            None => Merge::Plain,
        };
        if let Some(stored) = world.stored(subject) {
            let merged = apply(stored, self.manifest.tree()?, merge);
            self.update = Some(Update {
                stored: Object::from_tree(stored.clone()),
                merged: Object::from_tree(merged),
            });
        }
        if let Some(kind) = kinds::of(subject)
            && !kind.is_workload()
        {
            world.index_from_file(kind, subject, self.request().object.json())?;
        }
        if !is_mapped && world.policies.custom_kinds().iter().any(|kind| kind.covers(subject)) {
            world.cluster.custom.put(subject, self.request().object.tree()?.clone());
        }
        Ok(())
    }
}

/// Loads the cluster, and applies each manifest to it.
pub async fn submit<'a>(
    files: &'a [File],
    source: &Source,
    flags: &PolicyFlags,
    namespace: Option<&str>,
) -> Result<(World, Vec<Submission<'a>>), Failure> {
    let namespace = namespace.unwrap_or(source.default_namespace());
    let mut submissions = Vec::new();
    for document in File::all_documents(files)? {
        submissions.push(Submission::new(document, namespace)?);
    }
    if submissions.is_empty() {
        return Err(Failure::new("the input holds no object"));
    }

    let subjects: Vec<_> = submissions.iter().map(|one| one.subject.clone()).collect();
    let is_one_namespace =
        subjects.iter().all(|one| one.namespace.is_empty() || one.namespace == namespace);
    let mut world =
        World::load(source, flags, is_one_namespace.then_some(namespace), &subjects).await?;
    for submission in &mut submissions {
        submission.apply_to(&mut world).map_err(|error| submission.origin.fault(error))?;
    }
    Ok((world, submissions))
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
