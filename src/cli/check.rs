//! `plimsoll check`: judges manifests as the webhook would judge their deploy.

use std::path::PathBuf;

use super::committable::Committable;
use super::failure::Failure;
use super::input::{ChartFlags, ClusterFlags, Input, PolicyFlags, Source, Submission, submit};
use super::output::{self, Format, Judged};
use super::triage::{TriageFlags, conclude};
use crate::cli::snapshot::Doubt;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::review::{self, Reviewed, Skip, TemplateChange};
use crate::engine::rules::Context;
use crate::objects::redact::HIDDEN;
use crate::objects::text::some_of;

const NO_CLUSTER: &str =
    "no cluster was given, so placement and edits of stored objects were not judged";

#[derive(clap::Args)]
pub struct Args {
    /// Files, folders, kustomizations, charts, or - for standard input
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
    #[command(flatten)]
    triage: TriageFlags,
    #[command(flatten)]
    chart: ChartFlags,
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let mut triage = args.triage.read()?;
    let source = if args.offline { Source::Nothing } else { args.cluster.source_if_any().await? };
    let (paths, namespace) = ([args.paths, args.filename].concat(), args.namespace.as_deref());
    let chart = args.chart.printed_if(args.output == Format::Yaml);
    let input = Input::read(&paths, namespace, &chart, &args.cluster, &source).await?;
    let (mut world, submissions) = submit(&input, &source, &args.policies).await?;

    let requests: Vec<_> = submissions.iter().map(Submission::request).collect();
    let is_whole = world.faults.is_empty();
    let reviewed =
        review::review_together(&requests, is_whole, &world.policies, &mut world.cluster);
    let results = submissions.iter().zip(reviewed).map(|(submission, reviewed)| {
        let labels = || submission.request().tags(world.context()).labels;
        triage.mark(judged(submission, reviewed, world.context()), labels, &world)
    });
    let results = results.collect();

    let mut report = triage.report(results, &world);
    let (results, notes) = (&report.results, &mut report.notes);
    notes.extend(world.unknown_scrapers(|why| !why.is_hidden()));
    notes.extend(world.kinds_without_policy(submissions.iter().map(|one| &one.subject)));
    if results.iter().any(changes_template) {
        notes.extend(input.doubt_about_changes().map(Into::into));
    }
    notes.extend(about_hidden_values(&submissions, results));
    if matches!(source, Source::Nothing) {
        notes.push(NO_CLUSTER.into());
    }
    if args.output == Format::Yaml && !is_whole {
        // Whoever applies the manifests with pruning would delete those that are left out.
        output::print_aside(&report);
    } else if args.output == Format::Yaml {
        let committable = Committable::of(&submissions, &input, world.context())?;
        report.notes.extend(committable.notes());
        output::print_aside(&report);
        output::print(&committable.to_yaml())?;
    } else {
        output::print_report(&report, args.output)?;
    }
    conclude(report.passes(), world)
}

fn changes_template(result: &Judged) -> bool {
    result.change.as_ref().is_some_and(|change| !change.fields.is_empty())
}

fn about_hidden_values(submissions: &[Submission], results: &[Judged]) -> Vec<String> {
    let (mut unchecked, mut several) = (Vec::new(), Vec::new());
    for (submission, result) in submissions.iter().zip(results) {
        match submission.doubt() {
            Some(Doubt::Unchecked) if !changes_template(result) => unchecked.push(&result.object),
            Some(Doubt::OneOfSeveral) => several.push(&result.object),
            _ => {}
        }
    }
    let each = [
        (unchecked, "The manifest lacks one, so the rest are taken to be unchanged"),
        (several, "At least one changes, so each counts as changed"),
    ];
    let each = each.into_iter().filter(|(objects, _)| !objects.is_empty());
    each.map(|(objects, result)| {
        let names = some_of(objects, 3);
        format!("the snapshot hides values of {names}, and compares them all together. {result}")
    })
    .collect()
}

fn judged(submission: &Submission, reviewed: Reviewed, context: Context) -> Judged {
    let (request, subject) = (submission.request(), &submission.subject);
    let mut change = TemplateChange::of(reviewed.validated(request), context);
    let Reviewed { mut outcome, mutated } = reviewed;
    if let Some(refusal) = submission.refusal() {
        let message = format!("The API server refuses to update {subject}: {refusal}");
        let mode = context.policies.settings.cap;
        outcome.findings.push(Finding::general(mode, Severity::Warn, Code::UpdateRefused, message));
    }
    if let Some(change) = &mut change {
        change.rolls &= outcome.is_allowed() && submission.refusal().is_none();
    }
    let allowed = context.policies.allow_list();
    allowed.hide_in_patch(&mut outcome.patch);
    let diff = mutated.as_ref().map(|after| {
        [request.object, after].map(|object| {
            let mut shown = object.tree().cloned().unwrap_or_default();
            allowed.hide(&[], &mut shown, &mut |_| HIDDEN.into());
            shown
        })
    });
    Judged {
        origin: Some(submission.origin.file_and_line()),
        skip: Skip::of(request, &outcome, context),
        change,
        diff,
        ..Judged::new(subject.clone(), outcome)
    }
}
