//! `plimsoll audit`: judges what already runs.

use rayon::iter::{IntoParallelIterator, ParallelIterator};

use super::failure::Failure;
use super::input::{ClusterFlags, PolicyFlags, Source, World, live};
use super::output::{self, Format, Judged, Overview, Progress, Report};
use super::triage::{TriageFlags, conclude};
use super::what_if;
use crate::engine::code::{Code, UnknownCode};
use crate::engine::review::{Outcome, audit};
use crate::engine::rules::Context;
use crate::objects::meta::ObjectRef;
use crate::objects::selector::Selector;
use crate::objects::text::any_fits;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    policies: PolicyFlags,
    /// Only this namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Every namespace, which is the default
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Only the objects with these labels, such as team=shop
    #[arg(short = 'l', long, value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Only the findings with these codes, such as fit-quota or 'budget-*'
    #[arg(long, value_name = "CODES", value_delimiter = ',', value_parser = codes_like)]
    code: Vec<Codes>,
    /// The output format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    triage: TriageFlags,
}

#[derive(Clone)]
struct Codes(Vec<Code>);

fn codes_like(pattern: &str) -> Result<Codes, UnknownCode> {
    let mut codes = Code::ALL.to_vec();
    codes.retain(|code| any_fits(&[pattern.trim()], code.name()));
    Ok(Codes(if codes.is_empty() { vec![pattern.parse()?] } else { codes }))
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let namespace = args.namespace.as_deref().filter(|_| !args.all_namespaces);
    let mut triage = args.triage.read()?;
    let source = args.cluster.source().await?;
    let mut world = World::load_what_is_readable(&source, &args.policies, namespace, &[]).await?;
    if let Source::Live(api) = &source {
        world.cluster.failed_creates = live::failed_creates(api, namespace).await;
        world.find_hand_edits(api, namespace).await;
    }

    let is_selected = |object: &ObjectRef| {
        let labels =
            || triage.with_team(world.cluster.tags_of(object).labels, object, &world.cluster);
        args.selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
    };
    let mut results = judge(namespace, &is_selected, world.context());
    if let Some(selector) = args.selector.as_ref().filter(|_| results.is_empty()) {
        world.notes.push(format!(
            "no object has the labels {selector}. With --team-label, that label of its namespace counts too"
        ));
    }
    if !args.code.is_empty() {
        keep_only(&args.code, &mut results);
    }
    // No filter hides that nothing could be judged.
    results.splice(..0, audit::unseen_cluster(world.context()));
    let results = results.into_iter().map(|(object, outcome)| {
        let labels = || world.cluster.tags_of(&object).labels;
        triage.mark(Judged::new(object.clone(), outcome), labels, &world)
    });
    let results = results.collect();
    let overview = (args.output == Format::Html).then(|| Overview {
        provenance: &world.provenance,
        namespace,
        selector: args.selector.as_ref(),
        cluster: &world.cluster,
        survey: if world.faults.is_empty() {
            what_if::survey(&world)
        } else {
            Err(Failure::new("some of the cluster's objects could not be read"))
        },
    });
    let report = Report { is_audit: true, overview, ..triage.report(results, &world) };
    output::print_report(&report, args.output)?;
    conclude(report.passes(), world)
}

fn judge(
    namespace: Option<&str>,
    is_selected: &dyn Fn(&ObjectRef) -> bool,
    context: Context,
) -> Vec<(ObjectRef, Outcome)> {
    let mut subjects = audit::subjects(namespace, context);
    subjects.retain(is_selected);
    let progress = Progress::new("judging", subjects.len());
    let judged = subjects.into_par_iter().map(|name| {
        progress.step(&name.namespace);
        let outcome = audit::subject(&name, context);
        (name, outcome)
    });
    let mut results: Vec<_> = judged.collect();
    if namespace.is_none() {
        results.extend(audit::cordoned_nodes(context));
    }
    let mut results = audit::complete(results, namespace, context);
    results.retain(|(object, _)| is_selected(object));
    results
}

fn keep_only(wanted: &[Codes], results: &mut [(ObjectRef, Outcome)]) {
    for (_, outcome) in results {
        outcome
            .findings
            .retain(|finding| wanted.iter().any(|Codes(codes)| codes.contains(&finding.code)));
        outcome.preview = None;
    }
}
