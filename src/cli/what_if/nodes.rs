//! Drains and outages: of the nodes that are named, or of each node and zone in turn.

use std::collections::{BTreeMap, BTreeSet};

use super::report::{Disrupted, Scenario};
use crate::cli::failure::Failure;
use crate::cli::output::Progress;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::model::cluster::{NodeId, kinds};
use crate::model::scheduling::simulate::{Action, Disruption, Gatherer, fixes};
use crate::objects::affinity::ZONE_KEYS;
use crate::objects::selector::Selector;

/// Remedies are played for this many workloads of a scenario.
const MOST_FIXED: usize = 10;
/// Each of them takes the whole scenario again, so a large one has fewer.
const MOST_PODS_REPLAYED: usize = 8000;

#[derive(clap::Args)]
pub struct NodeFlags {
    /// The nodes' names
    #[arg(value_name = "NODE", required_unless_present = "selector")]
    names: Vec<String>,
    /// The nodes with these labels instead, as kubectl takes them
    #[arg(short = 'l', long, conflicts_with = "names")]
    selector: Option<Selector>,
}

pub fn ask(action: Action, flags: &NodeFlags, gatherer: &Gatherer) -> Result<Scenario, Failure> {
    let view = gatherer.view();
    let is_by_zone = |selector: &Selector| selector.keys().all(|key| ZONE_KEYS.contains(&key));
    let is_lost_zone = action == Action::Lose && flags.selector.as_ref().is_some_and(is_by_zone);
    let mut nodes = flags.nodes(view)?;
    nodes.sort_by_key(|id| view.nodes().rank(*id));
    let disruption = Disruption { is_lost_zone, ..Disruption::of(action, nodes) };
    let scenario = gatherer.disruption(&disruption);
    let answer = scenario.answer();
    let displaced: i64 = answer.workloads.iter().map(|workload| workload.displaced).sum();
    let most = MOST_FIXED.min(MOST_PODS_REPLAYED / usize::try_from(displaced).unwrap_or(0).max(1));
    let stuck = answer.workloads.iter().take_while(|workload| workload.is_stuck()).take(most);
    let fixes = stuck.map(|workload| fixes(gatherer, &disruption, &scenario, workload)).collect();
    Ok(Scenario::Disrupted(Disrupted {
        action,
        nodes: names(&disruption, view),
        zone: None,
        answer,
        fixes,
    }))
}

/// The worst come first.
pub fn survey(gatherer: &Gatherer) -> Result<Vec<Scenario>, Failure> {
    let view = gatherer.view();
    let nodes = sorted_nodes(view)?;
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for id in &nodes {
        if let Some(zone) = view.nodes().get(*id).and_then(Node::zone) {
            zones.entry(zone).or_default().push(*id);
        }
    }
    let progress = Progress::new("simulating", nodes.len() + zones.len());
    let drains = nodes.into_iter().map(|id| (None, Disruption::drain(vec![id])));
    let outages = zones.into_iter().map(|(zone, nodes)| {
        (Some(zone), Disruption { is_lost_zone: true, ..Disruption::of(Action::Lose, nodes) })
    });
    let mut all = Vec::new();
    for (zone, disruption) in drains.chain(outages) {
        let nodes = names(&disruption, view);
        progress.step(zone.or(nodes.first().map(String::as_str)).unwrap_or_default());
        let answer = gatherer.disruption(&disruption).answer();
        let (action, zone) = (disruption.action, zone.map(Into::into));
        all.push(Disrupted { action, nodes, zone, answer, fixes: Vec::new() });
    }
    all.sort_by_cached_key(Disrupted::rank);
    Ok(all.into_iter().map(Scenario::Disrupted).collect())
}

impl NodeFlags {
    /// In the order given, or else in that of their names. Each comes once.
    pub fn nodes(&self, view: &View) -> Result<Vec<NodeId>, Failure> {
        let mut all = sorted_nodes(view)?;
        if let Some(selector) = &self.selector {
            all.retain(|id| {
                view.nodes().get(*id).is_some_and(|node| selector.matches(&node.labels))
            });
            if all.is_empty() {
                return Err(Failure::at(selector, "selects no node"));
            }
            return Ok(all);
        }
        let (mut named, mut seen) = (Vec::new(), BTreeSet::new());
        for given in &self.names {
            // That is how `kubectl get nodes -o name` prints them.
            let name = given.strip_prefix("node/").unwrap_or(given);
            let id = view.index().nodes.id_of(name);
            named.push(id.ok_or_else(|| Failure::at(format_args!("Node {name}"), "not found"))?);
        }
        named.retain(|id| seen.insert(*id));
        Ok(named)
    }
}

fn sorted_nodes(view: &View) -> Result<Vec<NodeId>, Failure> {
    let nodes = view.nodes();
    if nodes.len() > 0 {
        return Ok(nodes.ids_by_name().filter(|id| nodes.get(*id).is_some()).collect());
    }
    Err(match view.index().gap(&kinds::NODES) {
        Some(gap) => Failure::at("cannot read nodes", gap.reason),
        None => Failure::new("the cluster has no nodes"),
    })
}

fn names(disruption: &Disruption, view: &View) -> Vec<String> {
    disruption.nodes.iter().map(|id| view.nodes().name(*id).into()).collect()
}
