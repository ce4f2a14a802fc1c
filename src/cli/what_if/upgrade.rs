//! An upgrade of the nodes that are named.

use std::rc::Rc;

use clap::builder::PossibleValuesParser;

use super::nodes::NodeFlags;
use super::report::{Scenario, Upgraded};
use super::successors;
use crate::cli::failure::Failure;
use crate::cli::output::Progress;
use crate::engine::policy::Policies;
use crate::engine::rules::disruption;
use crate::model::scheduling::simulate::Gatherer;
use crate::model::scheduling::simulate::upgrade::{Method, Successor, Surge, Upgrade};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    nodes: NodeFlags,
    /// This many new nodes join before the first drain
    #[arg(long, value_name = "N")]
    surge: Option<usize>,
    /// Each node comes back, with its name and its local volumes
    #[arg(long, conflicts_with = "surge")]
    in_place: bool,
    /// How the new nodes differ: memory=8Gi (allocatable), arch=arm64 or another label, KEY=VALUE:NoSchedule, or KEY-
    #[arg(long, value_name = "CHANGES", value_delimiter = ',')]
    to: Vec<String>,
    /// Surge, cordon and wait as this provider does by default
    #[arg(long, value_name = "PROVIDER", ignore_case = true, value_parser = providers())]
    like: Option<String>,
}

fn providers() -> PossibleValuesParser {
    PossibleValuesParser::new(Method::of_providers().iter().map(|method| method.name.as_str()))
}

pub fn ask(args: &Args, gatherer: &Gatherer, policies: &Policies) -> Result<Scenario, Failure> {
    let view = gatherer.view();
    let (nodes, method) = (args.nodes.nodes(view)?, args.method());
    let edits = successors::edits(&args.to, view)?;
    let progress = Progress::new("rehearsing", nodes.len());
    let upgrade = Upgrade {
        gatherer,
        nodes: &nodes,
        method: method.clone(),
        edits: edits.clone(),
        is_temporary: &|taint| disruption::is_temporary(taint, policies),
        on_drain: Rc::new(move |done, node| progress.go_to(done, node)),
    };
    let rehearsal = upgrade.rehearse();
    let nodes = nodes.iter().map(|id| view.nodes().name(*id).into()).collect();
    Ok(Scenario::Upgraded(Upgraded { nodes, method, edits, rehearsal }))
}

impl Args {
    /// The other flags override the provider's defaults.
    fn method(&self) -> Method {
        let is_asked_for = |method: &&Method| {
            self.like.as_ref().is_some_and(|name| name.eq_ignore_ascii_case(&method.name))
        };
        let mut method =
            Method::of_providers().iter().find(is_asked_for).cloned().unwrap_or_default();
        if self.in_place {
            (method.node, method.surge) = (Successor::Kept, Surge::Nodes(0));
        }
        method.surge = self.surge.map_or(method.surge, Surge::Nodes);
        method
    }
}
