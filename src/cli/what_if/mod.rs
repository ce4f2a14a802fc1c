//! `plimsoll what-if`: can these nodes be drained, lost or upgraded, and how far does this workload scale?

mod grid;
mod nodes;
mod report;
mod scale;
mod successors;
mod upgrade;

use serde::Serialize;
use serde_json::json;

use self::nodes::NodeFlags;
use self::report::Scenario;
use super::failure::Failure;
use super::input::{ClusterFlags, PolicyFlags, World};
use super::output::{self, SurveyRow};
use crate::engine::rules::disruption;
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::{Action, Impact, Verdict};

#[derive(clap::Args)]
#[command(
    mut_args = |flag: clap::Arg| flag.global(true),
    after_help = "With no command, each node is drained and each zone is lost.\n\
                  Exit status: 0 none fails, 1 a scenario fails (see --fail-on), 2 bad usage or input."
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
    /// What makes the exit status 1: a scenario that fails, or also a workload that is down
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t)]
    fail_on: FailOn,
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
    /// Drain and replace nodes, one after another
    Upgrade(upgrade::Args),
    /// How many replicas fit, and what stops the next
    Scale(scale::Args),
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum FailOn {
    #[default]
    Fails,
    Down,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Yaml,
}

/// Each node drained and each zone lost, by impact.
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
        Some(Question::Upgrade(flags)) => vec![upgrade::ask(flags, gatherer, &world.policies)?],
        Some(Question::Scale(flags)) => scale::ask(flags, source.default_namespace(), &world)?,
    };
    let printed = Printed { scenarios: &scenarios, notes: &notes };
    output::print(&match args.output {
        Format::Json => output::json(&printed),
        Format::Yaml => crate::objects::yaml::to_string(&json!(printed)),
        Format::Text if args.question.is_none() => grid::render(&grid::rows(&scenarios), args.all),
        Format::Text => scenarios
            .iter()
            .map(|scenario| scenario.render(args.all))
            .collect::<Vec<_>>()
            .join("\n"),
    })?;
    let is_down = scenarios.iter().any(|scenario| scenario.impact() == Impact::Down);
    let fails = scenarios.iter().any(|scenario| scenario.verdict() == Verdict::Fails);
    Ok(!(fails || (is_down && args.fail_on == FailOn::Down)))
}

#[derive(Serialize)]
struct Printed<'a> {
    scenarios: &'a [Scenario],
    notes: &'a [String],
}
