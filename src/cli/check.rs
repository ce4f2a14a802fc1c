//! `plimsoll check`: judges manifests as the webhook would judge `kubectl apply` of them.

use std::path::PathBuf;

use serde_json::Value;
use serde_json::value::RawValue;

use super::Failure;
use super::input::{ClusterFlags, Document, File, PolicyFlags, Source, World};
use super::output::{self, Format, Judged, Report};
use crate::cluster::view::View;
use crate::cluster::{Kind, kinds};
use crate::kubectl_apply::apply;
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef};
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{to_raw, to_value};
use crate::review::{self, WorkloadChange};
use crate::rules::{Request, fit};
use crate::yaml;

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, or - for standard input
    #[arg(value_name = "PATH", required_unless_present = "filename")]
    paths: Vec<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short, long, value_name = "PATH")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
    /// Use no cluster, even if a kubeconfig names one
    #[arg(long, conflicts_with_all = ["kubeconfig", "context", "cluster"])]
    offline: bool,
    #[command(flatten)]
    policies: PolicyFlags,
    /// The namespace of objects that name none
    #[arg(short, long)]
    namespace: Option<String>,
    /// The output format; yaml prints the mutated manifests
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
}

/// One manifest, as the API server would receive it.
pub struct Submission<'a> {
    pub document: Document<'a>,
    object: Box<RawValue>,
    old: Option<Box<RawValue>>,
}

impl Submission<'_> {
    pub fn request(&self) -> Request<'_> {
        let (subject, object, old) = (&self.document.object, &*self.object, self.old.as_deref());
        Request {
            subject,
            object,
            old,
            is_scale: false,
            user: "",
            groups: &[],
            field_manager: CLIENT_SIDE_APPLY,
        }
    }
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let files = File::read_all(&[args.paths, args.filename].concat())?;
    let source = if args.offline { Source::Nothing } else { args.cluster.source_if_any().await? };
    let (world, submissions) =
        submit(&files, &source, &args.policies, args.namespace.as_deref()).await?;
    let context = world.context();

    let (mut results, mut mutated) = (Vec::new(), Vec::new());
    for submission in &submissions {
        let (outcome, object) = review::review(submission.request(), context);
        let diff = (!outcome.patch.is_empty())
            .then(|| [&submission.object, &object].map(|json| to_value(json).unwrap_or_default()));
        let origin = Some(submission.document.origin.file_and_line());
        results.push(Judged { object: submission.document.object.clone(), outcome, origin, diff });
        mutated.push(object);
    }
    judge_together(&submissions, &mutated, &mut results, &world);

    let mut notes = world.blind_spots();
    if matches!(source, Source::Nothing) {
        notes.push(
            "no cluster was given, so placement and edits of stored objects were not judged".into(),
        );
    }
    let report = Report { results, notes, is_audit: false };
    if args.output == Format::Yaml {
        output::print_aside(&report);
        let manifests: Vec<_> = submissions
            .iter()
            .map(|submission| yaml::to_string(&mutated_manifest(submission, &world)))
            .collect();
        output::print(&manifests.join("---\n"))?;
    } else {
        output::print_report(&report, args.output)?;
    }
    Ok(report.is_allowed())
}

/// Loads the cluster, adds what the manifests bring to it, and turns each manifest into a request.
pub async fn submit<'a>(
    files: &'a [File],
    source: &Source,
    flags: &PolicyFlags,
    namespace: Option<&str>,
) -> Result<(World, Vec<Submission<'a>>), Failure> {
    let namespace = namespace.unwrap_or(source.default_namespace());
    let mut documents = Vec::new();
    for file in files {
        documents.append(&mut file.documents()?);
    }
    if documents.is_empty() {
        return Err(Failure("the input holds no object".into()));
    }
    for Document { object, json, origin } in &mut documents {
        if object.namespace.is_empty() && is_namespaced(object) {
            object.namespace = namespace.into();
        }
        if let Some(kind) = WorkloadKind::of(object) {
            Workload::read(kind, json, namespace).map_err(|error| origin.fault(&error))?;
        }
    }
    let objects: Vec<_> = documents.iter().map(|document| document.object.clone()).collect();
    let only_namespace = objects
        .iter()
        .all(|object| object.namespace.is_empty() || object.namespace == namespace)
        .then_some(namespace);
    let mut world = World::load(source, flags, only_namespace, &objects).await?;

    let mut submissions = Vec::new();
    for document in documents {
        let (subject, stored) = (&document.object, world.stored(&document.object));
        let object = match stored {
            Some(stored) => {
                to_raw(&apply(stored, &document.value()?, WorkloadKind::of(subject).is_some()))
            }
            None => document.json.clone().into_owned(),
        };
        let old = stored.map(to_raw);
        if let Some(kind) = kinds::of(subject).filter(|kind| !kind.is_workload()) {
            world.cluster.put(
                kind.project(&subject.namespace, &subject.name, &object)
                    .map_err(|error| document.origin.fault(&error))?,
            );
        }
        submissions.push(Submission { document, object, old });
    }
    Ok((world, submissions))
}

/// Without the cluster's discovery, a kind that is not known to be cluster-scoped is taken to be namespaced.
fn is_namespaced(object: &ObjectRef) -> bool {
    let is_global = || {
        crate::policy::is_policy(object)
            || object.kind.starts_with("ClusterRole")
            || object.kind.ends_with("WebhookConfiguration")
            || matches!(
                &*object.kind,
                "CustomResourceDefinition" | "APIService" | "IngressClass" | "CSIDriver"
            )
    };
    kinds::of(object).map_or_else(|| !is_global(), Kind::is_namespaced)
}

fn judge_together(
    submissions: &[Submission],
    mutated: &[Box<RawValue>],
    results: &mut [Judged],
    world: &World,
) {
    // Of two manifests for one object, the later replaces the earlier.
    let last: std::collections::BTreeMap<_, _> =
        submissions.iter().enumerate().map(|(at, one)| (&one.document.object, at)).collect();
    let changes: Vec<_> = (0..submissions.len())
        .filter(|at| {
            results[*at].outcome.is_allowed()
                && (results[*at].object.name.is_empty()
                    || last[&submissions[*at].document.object] == *at)
        })
        .filter_map(|at| {
            let request = Request { object: &mutated[at], ..submissions[at].request() };
            Some((at, WorkloadChange::read(request, &View::of(&world.cluster)).ok()??))
        })
        .collect();
    if changes.len() > 1 {
        let workloads: Vec<_> =
            changes.iter().map(|(_, change)| (&change.workload, change.change())).collect();
        for ((at, _), finding) in
            changes.iter().zip(fit::judge_together(&workloads, &world.policies, &world.cluster))
        {
            results[*at].outcome.findings.extend(finding);
        }
    }
}

/// The manifest as its author wrote it, with what would be injected on its creation.
fn mutated_manifest(submission: &Submission, world: &World) -> Value {
    let request = Request { object: &submission.document.json, old: None, ..submission.request() };
    let mut manifest = submission.document.value().unwrap_or_default();
    let _ = json_patch::patch(&mut manifest, &review::mutate(request, world.context()).patch);
    manifest
}
