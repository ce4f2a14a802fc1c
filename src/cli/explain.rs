//! `plimsoll explain`: shows node by node why a workload fits or not, and how it is scraped.

use std::fmt::Write;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::failure::Failure;
use super::input::{
    ChartFlags, ClusterFlags, Input, ObjectName, PolicyFlags, Source, World, submit,
};
use super::output::{self, node_table, nodes_json, pool_table, pools_json, target_table};
use crate::engine::finding::{Fixes, Message};
use crate::engine::review::{self, WorkloadChange};
use crate::engine::rules::fit::{self, Change, Explanation};
use crate::engine::rules::scrape::{self, Scrape};
use crate::model::cluster::view::View;
use crate::objects::Json;
use crate::objects::meta::{Condition, ObjectRef};
use crate::objects::text::printable;
use crate::objects::workload::Workload;

#[derive(clap::Args)]
pub struct Args {
    /// An object such as deploy/api, pod/api-0 or svc/api, a code such as fit-quota, or "codes"
    #[arg(value_name = "KIND/NAME|CODE", required_unless_present = "filename", num_args = 1..=2)]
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
    /// The output format; json has every node
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
    #[command(flatten)]
    chart: ChartFlags,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
}

/// What is printed for one workload, in both formats.
struct Section {
    object: ObjectRef,
    fits: bool,
    text: String,
    pod_sets: Vec<Value>,
    scrapes: Vec<Scrape>,
    conclusions: Vec<Value>,
}

impl Section {
    fn new(object: ObjectRef) -> Self {
        Self {
            object,
            fits: true,
            text: String::new(),
            pod_sets: Vec::new(),
            scrapes: Vec::new(),
            conclusions: Vec::new(),
        }
    }

    fn say(&mut self, message: impl Into<Message>) {
        let message = message.into();
        let _ = writeln!(self.text, "{}", printable(&message.to_string()));
        let fixes = if let Fixes::AnyOf(all) = &message.fixes { all.as_slice() } else { &[] };
        self.conclusions.push(json!({"message": message, "fixes": fixes}));
    }

    fn add(&mut self, explanation: Explanation, args: &Args) {
        let Explanation { forecast, new_nodes, fit, conclusions, falls_short } = explanation;
        match (forecast, args.output) {
            (None, _) => {}
            (Some((shown, forecast)), Format::Text) => {
                let nodes = node_table(shown, &forecast, args.all_nodes);
                for table in [nodes].into_iter().chain(new_nodes.as_ref().map(pool_table)) {
                    let _ = writeln!(self.text, "{table}");
                }
            }
            (Some((shown, forecast)), Format::Json) => self.pod_sets.push(json!({
                "name": forecast.batch.pod_set.stem(),
                "fit": fit,
                "shows": shown,
                "nodes": nodes_json(shown, &forecast),
                "pools": new_nodes.as_ref().map_or(json!([]), pools_json),
            })),
        }
        conclusions.into_iter().for_each(|conclusion| self.say(conclusion));
        self.fits &= !falls_short;
    }

    /// It follows what fit has to say.
    fn with_targets(mut self, explanation: scrape::Explanation) -> Self {
        let scrape::Explanation { pod, targets, findings } = explanation;
        if let Some(pod) = pod {
            let gap = if self.text.is_empty() { "" } else { "\n" };
            let _ = writeln!(self.text, "{gap}{}", target_table(&pod, &targets));
        }
        self.scrapes = targets;
        findings.into_iter().for_each(|finding| self.say(finding.message));
        self
    }

    /// Those of its first pod set.
    fn with_targets_of(self, workload: &Workload, is_new: bool, world: &World) -> Self {
        let of_pods = |pod_set| scrape::Explanation::of_pods(pod_set, is_new, world.context());
        self.with_targets(workload.pod_sets().next().map(of_pods).unwrap_or_default())
    }

    fn to_json(&self) -> Value {
        let mut result = json!(self.object);
        result["fits"] = self.fits.into();
        result["podSets"] = json!(self.pod_sets);
        result["scrapes"] = json!(self.scrapes);
        result["conclusions"] = json!(self.conclusions);
        result
    }
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    if let [word] = args.object.as_slice()
        && super::codes::are_meant_by(word)
    {
        return super::codes::explain(word, args.output == Format::Json).map(|()| true);
    }
    let source = args.cluster.source().await?;
    let (world, sections) = if args.filename.is_empty() {
        explain_named(&args, &source).await?
    } else {
        explain_manifests(&args, &source).await?
    };
    if sections.is_empty() {
        return Err(Failure::new("the input holds no workload, Service or monitor"));
    }
    let mut notes = world.blind_spots();
    notes.extend(world.unknown_scrapers(|why| !why.is_hidden()));
    notes.iter().for_each(|note| output::note(note));
    output::print(&match args.output {
        Format::Text => sections.iter().map(|one| one.text.as_str()).collect::<Vec<_>>().join("\n"),
        Format::Json => {
            let results: Value = sections.iter().map(Section::to_json).collect();
            output::json(&json!({"results": results, "notes": notes}))
        }
    })?;
    Ok(sections.iter().all(|section| section.fits))
}

async fn explain_manifests(args: &Args, source: &Source) -> Result<(World, Vec<Section>), Failure> {
    let namespace = args.namespace.as_deref();
    let input = Input::read(&args.filename, namespace, &args.chart, &args.cluster, source).await?;
    let (world, submissions) = submit(&input, source, &args.policies).await?;
    let mut world = world.if_whole()?;
    let mut sections = Vec::new();
    for submission in &submissions {
        let reviewed = review::review(submission.request(), world.context());
        let request = reviewed.validated(submission.request());
        let change = WorkloadChange::read(request, &world.policies, &View::of(&world.cluster));
        if let Some(change) = change.map_err(|error| submission.origin.fault(error))? {
            let section = explain(change.workload(), change.for_fit(), &world, args);
            sections.push(section.with_targets_of(change.workload(), true, &world));
        }
        review::store(submission.request(), &reviewed, &world.policies, &mut world.cluster);
    }
    if sections.is_empty() {
        sections
            .extend(submissions.iter().filter_map(|own| explain_selecting(&own.subject, &world)));
    }
    Ok((world, sections))
}

async fn explain_named(args: &Args, source: &Source) -> Result<(World, Vec<Section>), Failure> {
    let namespace = args.namespace.as_deref().unwrap_or(source.default_namespace());
    let named = ObjectName::parse(&args.object, namespace)?;
    if let Some(name) = named.selecting() {
        let world = World::load(source, &args.policies, Some(namespace), &[]).await?;
        let section = explain_selecting(&name, &world).ok_or_else(|| world.not_found(&name))?;
        return Ok((world, vec![section]));
    }
    let Some((kind, name)) = named.built_in() else {
        let world = World::load(source, &args.policies, Some(namespace), &[]).await?;
        let section = explain_running(&*named.workload(&world)?, &world, args);
        return Ok((world, vec![section]));
    };
    let world =
        World::load(source, &args.policies, Some(namespace), std::slice::from_ref(&name)).await?;
    let stored = world.stored(&name).ok_or_else(|| world.not_found(&name))?;
    let workload = Workload::read(kind, Json::Tree(stored), namespace)
        .map_err(|error| Failure::at(name, error))?;
    let section = if kind.is_pod() {
        explain_pod(&workload, stored, &world, args).with_targets_of(&workload, false, &world)
    } else {
        explain_running(&workload, &world, args)
    };
    Ok((world, vec![section]))
}

fn explain_running(workload: &Workload, world: &World, args: &Args) -> Section {
    let mut section = explain(workload, Change::Unchanged, world, args);
    let own = workload.pod_sets().flat_map(|pod_set| world.cluster.pods.own(pod_set, true));
    let pending = own.flat_map(|cohort| cohort.members).filter(|pod| pod.node.is_none());
    if section.fits
        && let Some(pod) = pending.map(|pod| &pod.name).min()
    {
        section.say(format!("{pod} is Pending although it fits. See: plimsoll explain pod/{pod}"));
    }
    section.with_targets_of(workload, false, world)
}

/// `None` unless it is a Service or a monitor that is there.
fn explain_selecting(name: &ObjectRef, world: &World) -> Option<Section> {
    let explanation = scrape::Explanation::of_selecting(name, world.context())?;
    let mut section = Section::new(name.clone()).with_targets(explanation);
    if section.text.is_empty() {
        section.say(format!("{name} selects no pod that a known scraper may list."));
    }
    Some(section)
}

fn explain_pod(pod: &Workload, stored: &Value, world: &World, args: &Args) -> Section {
    let mut nodes = pod.pod_sets.iter().map(|set| &set.template.spec.node_name);
    if let Some(node) = nodes.find(|node| !node.is_empty()) {
        let mut section = Section::new(pod.reference());
        section.say(format!("{pod} is already placed, on {node}."));
        return section;
    }
    let mut section = explain(pod, Change::Unchanged, world, args);
    if section.fits {
        section.say(
            "It is Pending although nothing that Plimsoll models stands in its way.".to_owned(),
        );
    }
    match scheduler_message(stored) {
        Some(message) => section.say(format!("The scheduler says: {message}")),
        None => section.say("The scheduler has said nothing about it.".to_owned()),
    }
    section
}

fn scheduler_message(pod: &Value) -> Option<String> {
    let conditions: Vec<Condition> = Json::Tree(&pod["status"]["conditions"]).read().ok()?;
    let scheduled = conditions.into_iter().filter(|condition| condition.r#type == "PodScheduled");
    scheduled.map(|condition| condition.message).find(|message| !message.is_empty())
}

fn explain(workload: &Workload, change: Change<&Workload>, world: &World, args: &Args) -> Section {
    let mut section = Section::new(workload.reference());
    let view = View::of(&world.cluster);
    fit::explain(workload, change, &world.policies, &view, |one| section.add(one, args));
    section
}
