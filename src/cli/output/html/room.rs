//! What is requested of each node, by zone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use maud::{Markup, html};

use crate::model::cluster::nodes::Nodes;
use crate::model::cluster::projections::{CORDON, Node};
use crate::model::cluster::{Cluster, kinds};
use crate::objects::resources::Resource;
use crate::objects::text::{count, inline, some_of};

const SHOWN: [(Resource, &str); 3] =
    [(Resource::Cpu, "CPU"), (Resource::Memory, "Memory"), (Resource::Pods, "Pods")];
/// From these percentages on, a node is tight, and full.
const TIGHT: i64 = 75;
const FULL: i64 = 90;
/// With more nodes than this, each zone starts folded, and shows a square for each node.
const MOST_UNFOLDED: usize = 60;

#[derive(Clone, Copy, Default)]
struct Share {
    requested: i64,
    allocatable: i64,
}

impl Share {
    fn percent(self) -> i64 {
        self.requested.saturating_mul(100).checked_div(self.allocatable).unwrap_or(0)
    }

    fn plus(self, other: Self) -> Self {
        Self {
            requested: self.requested.saturating_add(other.requested),
            allocatable: self.allocatable.saturating_add(other.allocatable),
        }
    }
}

struct NodeRow<'a> {
    node: &'a Node,
    /// Of each resource that is [`SHOWN`].
    shares: [Share; 3],
}

impl NodeRow<'_> {
    fn fullest(&self) -> i64 {
        self.shares.iter().map(|share| share.percent()).max().unwrap_or(0)
    }
}

pub(super) fn section(cluster: &Cluster) -> Markup {
    html! {
        section #room {
            h2 { "Requested room by zone" }
            @if let Some(gap) = cluster.gaps().find(|gap| [&kinds::NODES, &kinds::PODS].contains(&gap.kind)) {
                p.quiet { "Not known: cannot read " (gap.kind.plural) " (" (gap.reason) ")." }
            } @else {
                (zones(&cluster.nodes))
            }
        }
    }
}

fn zones(nodes: &Nodes) -> Markup {
    let mut zones = BTreeMap::<_, Vec<_>>::new();
    for node in nodes.iter() {
        let load = nodes.id_of(&node.name).and_then(|id| nodes.load(id));
        let shares = SHOWN.each_ref().map(|(resource, _)| Share {
            requested: load.map_or(0, |load| load.requested(resource, i32::MIN)),
            allocatable: node.allocatable.get(resource),
        });
        let zone = node.zone();
        zones.entry(zone).or_default().push(NodeRow { node, shares });
    }
    for rows in zones.values_mut() {
        rows.sort_by_key(|row| (Reverse(row.fullest()), &row.node.name));
    }
    html! {
        p.quiet {
            "The scheduler counts requests, not usage. The fullest nodes come first: "
            span.tag.bad { (FULL) "% or more" } " "
            span.tag.doubtful { (TIGHT) "% or more" } " "
            span.tag.good { "less" }
        }
        @if zones.is_empty() { p.quiet { "No node is known." } }
        div.groups {
            @for (name, rows) in &zones { (zone(*name, rows, nodes.len() <= MOST_UNFOLDED)) }
        }
    }
}

fn zone(name: Option<&str>, rows: &[NodeRow], is_unfolded: bool) -> Markup {
    let total =
        |at: usize| rows.iter().map(|row| row.shares[at]).fold(Share::default(), Share::plus);
    html! {
        details.group open[is_unfolded] {
            summary {
                b.name { (inline(name.unwrap_or("No zone"))) } " "
                span.quiet {
                    (count(rows.len(), "node"))
                    @for (at, (_, title)) in SHOWN.iter().enumerate() {
                        " · " (title) " " (total(at).percent()) "%"
                    }
                }
                @if !is_unfolded {
                    span.squares aria-hidden="true" {
                        @for row in rows { i.(tone(row.fullest())) title=(inline(&row.node.name)) {} }
                    }
                }
            }
            table {
                thead { tr { th { "Node" } @for (_, title) in &SHOWN { th { (title) } } th { "Taints" } } }
                tbody.list { @for row in rows { (node(row)) } }
            }
        }
    }
}

fn node(NodeRow { node, shares }: &NodeRow) -> Markup {
    let taints =
        node.taints.iter().map(|one| if &*one.key == CORDON { "cordoned" } else { &one.key });
    html! {
        tr.row {
            td { (inline(&node.name)) " " }
            @for ((resource, _), share) in SHOWN.iter().zip(shares) {
                td.bar.(tone(share.percent())) style={ "--share:" (share.percent().min(100)) "%" } {
                    (resource.show_share(share.requested, share.allocatable)) " "
                }
            }
            td.quiet { (inline(&some_of(taints, 2))) }
        }
    }
}

fn tone(percent: i64) -> &'static str {
    match percent {
        FULL.. => "bad",
        TIGHT.. => "doubtful",
        _ => "good",
    }
}
