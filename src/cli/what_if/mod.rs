//! `plimsoll what-if`: can these nodes be drained or lost, and how far does this workload scale?

mod grid;
mod nodes;
mod report;
mod scale;

use serde_json::{Value, json};

use self::nodes::NodeFlags;
use self::report::Scenario;
use super::failure::Failure;
use super::input::{ClusterFlags, PolicyFlags, World};
use super::output::{self, SurveyRow};
use crate::engine::rules::disruption;
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::{Action, Verdict};

#[derive(clap::Args)]
#[command(
    mut_args = |flag: clap::Arg| flag.global(true),
    after_help = "With no command, each node is drained and each zone is lost.\n\
                  Exit status: 0 none fails, 1 a scenario fails, 2 bad usage or input."
)]
pub struct Args {
    #[command(subcommand)]
    question: Option<Question>,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    policies: PolicyFlags,
    /// Show every scenario and workload, not just the most telling
    #[arg(long)]
    all: bool,
    /// The output format
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value_t)]
    output: Format,
}

#[derive(clap::Subcommand)]
enum Question {
    /// Cordon nodes and evict their pods, within budgets
    Drain(NodeFlags),
    /// Make nodes unreachable at once; they stay registered
    Lose(NodeFlags),
    /// How many replicas fit, and what stops the next
    Scale(scale::Args),
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

/// Each node drained and each zone lost, the worst first.
pub fn survey(world: &World) -> Result<Vec<SurveyRow>, Failure> {
    let view = View::of(&world.cluster);
    let gatherer = &disruption::gatherer(&world.policies, &view);
    Ok(grid::rows(&nodes::survey(gatherer)?))
}

pub async fn run(args: Args) -> Result<bool, Failure> {
    let source = args.cluster.source().await?;
    let world = World::load(&source, &args.policies, None, &[]).await?;
    let view = View::of(&world.cluster);
    let gatherer = &disruption::gatherer(&world.policies, &view);
    let notes = world.blind_spots();
    notes.iter().for_each(|note| output::note(note));
    let scenarios = match &args.question {
        None => nodes::survey(gatherer)?,
        Some(Question::Drain(flags)) => vec![nodes::ask(Action::Drain, flags, gatherer)?],
        Some(Question::Lose(flags)) => vec![nodes::ask(Action::Lose, flags, gatherer)?],
        Some(Question::Scale(flags)) => scale::ask(flags, source.default_namespace(), &world)?,
    };
    let as_json = || json!({"scenarios": scenarios.iter().map(Scenario::to_json).collect::<Value>(), "notes": notes});
    output::print(&match args.output {
        Format::Json => output::json(&as_json()),
        Format::Yaml => crate::objects::yaml::to_string(&as_json()),
        Format::Text if args.question.is_none() => grid::render(&grid::rows(&scenarios), args.all),
        Format::Text => {
            scenarios.iter().map(|one| one.render(args.all)).collect::<Vec<_>>().join("\n")
        }
    })?;
    Ok(scenarios.iter().all(|scenario| scenario.verdict() != Verdict::Fails))
}
