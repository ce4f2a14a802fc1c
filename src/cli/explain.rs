//! `plimsoll explain`: shows node by node why a workload fits or not.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::Value;

use super::input::{ClusterFlags, File, PolicyFlags, World};
use super::output::{self, node_table};
use super::{Failure, check};
use crate::cluster::kinds;
use crate::cluster::view::View;
use crate::objects::meta::{Condition, ObjectRef};
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{read_value, to_raw};
use crate::review::{self, WorkloadChange};
use crate::rules::Request;
use crate::rules::fit::{self, Change};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Args {
    /// A workload or a pod, such as deploy/api or pod/api-0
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

pub async fn run(args: Args) -> Result<bool, Failure> {
    let source = args.cluster.source().await?;
    let mut sections = Vec::new();
    let world = if args.filename.is_empty() {
        let namespace = args.namespace.as_deref().unwrap_or(source.default_namespace());
        let (kind, object) = parse_object(&args.object.join("/"), namespace)?;
        let world =
            World::load(&source, &args.policies, Some(namespace), std::slice::from_ref(&object))
                .await?;
        sections.push(explain_stored(kind, &object, &world, args.all_nodes)?);
        world
    } else {
        let files = File::read_all(&args.filename)?;
        let (world, submissions) =
            check::submit(&files, &source, &args.policies, args.namespace.as_deref()).await?;
        for submission in &submissions {
            let (_, mutated) = review::review(submission.request(), world.context());
            let read = WorkloadChange::read(
                Request { object: &mutated, ..submission.request() },
                &View::of(&world.cluster),
            );
            if let Some(change) = read.map_err(|error| submission.document.origin.fault(&error))? {
                sections.push(explain(&change.workload, change.change(), &world, args.all_nodes));
            }
        }
        world
    };
    if sections.is_empty() {
        return Err(Failure("the input holds no workload".into()));
    }
    world.blind_spots().iter().for_each(|note| output::note(note));
    output::print(&sections.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join("\n"))?;
    Ok(sections.iter().all(|(_, fits)| *fits))
}

fn parse_object(
    text: &str,
    namespace: &str,
) -> Result<(&'static WorkloadKind, ObjectRef), Failure> {
    let (kind, name) = text
        .split_once('/')
        .filter(|(_, name)| !name.is_empty())
        .ok_or_else(|| Failure::at(text, "expected KIND/NAME, such as deploy/api"))?;
    let kinds = || WorkloadKind::all().map(|kind| kind.name).collect::<Vec<_>>().join(", ");
    let kind = WorkloadKind::spelled(kind)
        .ok_or_else(|| Failure::at(kind, format!("expected one of {}", kinds())))?;
    Ok((kind, ObjectRef::new(kind.api_version, kind.name, namespace, name)))
}

/// The text, and whether everything fits.
fn explain_stored(
    kind: &'static WorkloadKind,
    object: &ObjectRef,
    world: &World,
    all_nodes: bool,
) -> Result<(String, bool), Failure> {
    let Some(stored) = world.stored(object) else {
        let gap = kinds::of(object).and_then(|kind| world.cluster.gap(kind));
        return Err(Failure::at(object, gap.map_or("not found".into(), |gap| gap.to_string())));
    };
    let workload = Workload::read(kind, &to_raw(stored), &object.namespace)
        .map_err(|error| Failure::at(object, error))?;
    let mut nodes = workload.pod_sets.iter().map(|set| &set.template.spec.node_name);
    if kind.is_pod()
        && let Some(node) = nodes.find(|node| !node.is_empty())
    {
        return Ok((
            printable(&format!("{workload} is already placed, on {node}.\n")).into_owned(),
            true,
        ));
    }
    let (mut text, fits) = explain(&workload, Change::Unchanged, world, all_nodes);
    let waiting = workload
        .pod_sets()
        .flat_map(|pod_set| world.cluster.pods.own(pod_set, true))
        .flat_map(|cohort| cohort.members)
        .filter(|pod| pod.node.is_none());
    let waiting = waiting.map(|pod| &*pod.name).min();
    if let Some(pod) = waiting.filter(|_| fits) {
        let _ = writeln!(
            text,
            "{} is Pending although it fits. See: plimsoll explain pod/{0}",
            printable(pod)
        );
    }
    if kind.is_pod() {
        if fits {
            text.push_str(
                "It is Pending although nothing that Plimsoll models stands in its way.\n",
            );
        }
        let said = scheduler_message(stored)
            .map_or("The scheduler has said nothing about it.".into(), |said| {
                format!("The scheduler says: {said}")
            });
        let _ = writeln!(text, "{}", printable(&said));
    }
    Ok((text, fits))
}

fn scheduler_message(pod: &Value) -> Option<String> {
    let conditions: Vec<Condition> = read_value(pod["status"]["conditions"].clone()).ok()?;
    conditions
        .into_iter()
        .find(|condition| condition.r#type == "PodScheduled" && !condition.message.is_empty())
        .map(|c| c.message)
}

fn explain(
    workload: &Workload,
    change: Change<&Workload>,
    world: &World,
    all_nodes: bool,
) -> (String, bool) {
    let (mut text, mut fits) = (String::new(), true);
    fit::explain(workload, change, &world.policies, &View::of(&world.cluster), |explanation| {
        if let Some(forecast) = &explanation.forecast {
            let _ = writeln!(text, "{}", node_table(forecast, &world.cluster.nodes, all_nodes));
        }
        for conclusion in &explanation.conclusions {
            let _ = writeln!(text, "{}", printable(&conclusion.to_string()));
        }
        fits &= explanation.fits;
    });
    (text, fits)
}
