//! `plimsoll audit`: judges what already runs.

use super::failure::Failure;
use super::input::{ClusterFlags, PolicyFlags, Source, World, live};
use super::output::{self, FailOn, Format, Judged, Overview, Progress, Report};
use super::what_if;
use crate::engine::review::audit;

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
    /// The output format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    /// What makes the exit status 1
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t)]
    fail_on: FailOn,
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let namespace = args.namespace.as_deref().filter(|_| !args.all_namespaces);
    let source = args.cluster.source().await?;
    let mut world = World::load(&source, &args.policies, namespace, &[]).await?;
    if let Source::Live(api) = &source {
        world.cluster.failed_creates = live::failed_creates(api, namespace).await;
        world.find_hand_edits(api, namespace).await;
    }
    let context = world.context();

    let subjects = audit::subjects(namespace, context);
    let progress = Progress::new("judging", subjects.len());
    let judged = subjects.into_iter().map(|name| {
        progress.step(&name.namespace);
        let outcome = audit::subject(&name, context);
        (name, outcome)
    });
    let nodes = if namespace.is_none() { audit::cordoned_nodes(context) } else { Vec::new() };
    let results = judged.chain(nodes).chain(audit::unseen_cluster(context));
    let results = audit::complete(results.collect(), namespace, context);
    drop(progress);

    let results =
        results.into_iter().map(|(object, outcome)| Judged::new(object, outcome)).collect();
    let overview = (args.output == Format::Html).then(|| Overview {
        provenance: &world.provenance,
        namespace,
        cluster: &world.cluster,
        survey: what_if::survey(&world),
    });
    let notes = world.blind_spots();
    let report = Report { results, notes, is_audit: true, fail_on: args.fail_on, overview };
    output::print_report(&report, args.output)?;
    Ok(report.passes())
}
