//! `plimsoll explain`: shows node by node why a workload fits or not.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::Value;

use super::failure::Failure;
use super::input::{ClusterFlags, File, ObjectName, PolicyFlags, Source, World, submit};
use super::output::{self, node_table, pool_table};
use crate::cluster::view::View;
use crate::objects::Json;
use crate::objects::meta::Condition;
use crate::objects::workload::Workload;
use crate::review::{self, WorkloadChange};
use crate::rules::fit::{self, Change};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A workload, a pod or an operator's resource, such as deploy/api or prometheus/main
    #[arg(value_name = "KIND/NAME", required_unless_present = "filename", num_args = 1..=2)]
    object: Vec<String>,
    /// Explain the workloads in these manifests instead
    #[arg(short, long, value_name = "PATH", conflicts_with = "object")]
    filename: Vec<PathBuf>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    policies: PolicyFlags,
    /// The object's namespace
    #[arg(short, long)]
    namespace: Option<String>,
    /// Show every node, not just the 20 most telling
    #[arg(long)]
    all_nodes: bool,
}

/// What is printed for one workload.
struct Section {
    text: String,
    fits: bool,
}

impl Section {
    fn say(&mut self, line: &str) {
        let _ = writeln!(self.text, "{}", printable(line));
    }
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let source = args.cluster.source().await?;
    let (world, sections) = if args.filename.is_empty() {
        explain_named(&args, &source).await?
    } else {
        explain_manifests(&args, &source).await?
    };
    if sections.is_empty() {
        return Err(Failure::new("the input holds no workload"));
    }
    world.blind_spots().iter().for_each(|note| output::note(note));
    let texts: Vec<_> = sections.iter().map(|section| section.text.as_str()).collect();
    output::print(&texts.join("\n"))?;
    Ok(sections.iter().all(|section| section.fits))
}

async fn explain_manifests(args: &Args, source: &Source) -> Result<(World, Vec<Section>), Failure> {
    let files = File::read_all(&args.filename)?;
    let (mut world, submissions) =
        submit(&files, source, &args.policies, args.namespace.as_deref()).await?;
    let mut sections = Vec::new();
    for submission in &submissions {
        let reviewed = review::review(submission.request(), world.context());
        let request = reviewed.validated(submission.request());
        let change = WorkloadChange::read(request, &world.policies, &View::of(&world.cluster));
        if let Some(change) = change.map_err(|error| submission.origin.fault(error))? {
            sections.push(explain(change.workload(), change.for_fit(), &world, args.all_nodes));
        }
        review::store(submission.request(), &reviewed, &world.policies, &mut world.cluster);
    }
    Ok((world, sections))
}

async fn explain_named(args: &Args, source: &Source) -> Result<(World, Vec<Section>), Failure> {
    let namespace = args.namespace.as_deref().unwrap_or(source.default_namespace());
    let named = ObjectName::parse(&args.object, namespace)?;
    let Some((kind, name)) = named.built_in() else {
        let world = World::load(source, &args.policies, Some(namespace), &[]).await?;
        let section = explain_running(&*named.workload(&world)?, &world, args.all_nodes);
        return Ok((world, vec![section]));
    };
    let world =
        World::load(source, &args.policies, Some(namespace), std::slice::from_ref(&name)).await?;
    let stored = world.stored(&name).ok_or_else(|| world.not_found(&name))?;
    let workload = Workload::read(kind, Json::Tree(stored), namespace)
        .map_err(|error| Failure::at(name, error))?;
    let section = if kind.is_pod() {
        explain_pod(&workload, stored, &world, args.all_nodes)
    } else {
        explain_running(&workload, &world, args.all_nodes)
    };
    Ok((world, vec![section]))
}

fn explain_running(workload: &Workload, world: &World, all_nodes: bool) -> Section {
    let mut section = explain(workload, Change::Unchanged, world, all_nodes);
    let own = workload.pod_sets().flat_map(|pod_set| world.cluster.pods.own(pod_set, true));
    let pending = own.flat_map(|cohort| cohort.members).filter(|pod| pod.node.is_none());
    if section.fits
        && let Some(pod) = pending.map(|pod| &pod.name).min()
    {
        section.say(&format!("{pod} is Pending although it fits. See: plimsoll explain pod/{pod}"));
    }
    section
}

fn explain_pod(pod: &Workload, stored: &Value, world: &World, all_nodes: bool) -> Section {
    let mut nodes = pod.pod_sets.iter().map(|set| &set.template.spec.node_name);
    if let Some(node) = nodes.find(|node| !node.is_empty()) {
        let mut section = Section { text: String::new(), fits: true };
        section.say(&format!("{pod} is already placed, on {node}."));
        return section;
    }
    let mut section = explain(pod, Change::Unchanged, world, all_nodes);
    if section.fits {
        section.say("It is Pending although nothing that Plimsoll models stands in its way.");
    }
    match scheduler_message(stored) {
        Some(message) => section.say(&format!("The scheduler says: {message}")),
        None => section.say("The scheduler has said nothing about it."),
    }
    section
}

fn scheduler_message(pod: &Value) -> Option<String> {
    let conditions: Vec<Condition> = Json::Tree(&pod["status"]["conditions"]).read().ok()?;
    let scheduled = conditions.into_iter().filter(|condition| condition.r#type == "PodScheduled");
    scheduled.map(|condition| condition.message).find(|message| !message.is_empty())
}

fn explain(
    workload: &Workload,
    change: Change<&Workload>,
    world: &World,
    all_nodes: bool,
) -> Section {
    let mut section = Section { text: String::new(), fits: true };
    fit::explain(workload, change, &world.policies, &View::of(&world.cluster), |explanation| {
        if let Some(forecast) = &explanation.forecast {
            let table = node_table(forecast, &world.cluster.nodes, all_nodes);
            let _ = writeln!(section.text, "{table}");
        }
        if let Some(new_nodes) = &explanation.new_nodes {
            let _ = writeln!(section.text, "{}", pool_table(new_nodes));
        }
        for conclusion in &explanation.conclusions {
            section.say(&conclusion.to_string());
        }
        section.fits &= explanation.fits;
    });
    section
}
