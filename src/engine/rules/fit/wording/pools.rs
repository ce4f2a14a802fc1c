//! What each pool can do for a batch, and what to expect of them all.

use crate::engine::finding::Point;
use crate::model::scheduling::Bottleneck;
use crate::model::scheduling::growth::{
    Clash, Headroom, LabelRule, Limit, Mismatch, NewNodes, Offer, Origin, Outlook, Pool, PoolDoubt,
    PoolKind, PoolRefusal, PoolState, short_name,
};
use crate::objects::resources::Resource;
use crate::objects::text::{count, some_of};

const MOST_POOLS: usize = 12;
const MOST_TERMS: usize = 2;

/// Why new nodes are no cure: a line for each pool, or one that holds for all.
pub fn causes(new_nodes: &NewNodes) -> Vec<Point> {
    if let Some(contradiction) = &new_nodes.contradiction {
        return vec![
            format!("no new node can help: {}", self::contradiction(contradiction)).into(),
        ];
    }
    let mut lines = new_nodes
        .offers()
        .map(|(pool, offer)| Point::from(format!("{} {}", pool.id, reason(pool, offer))));
    let mut causes: Vec<_> = lines.by_ref().take(MOST_POOLS).collect();
    if let more @ 1.. = lines.count() {
        causes.push(format!("plimsoll explain shows {}", count(more, "more pool")).into());
    }
    causes.extend(bottleneck(new_nodes).map(Point::from));
    causes
}

/// What stops the rest, where new nodes take some of the replicas.
fn bottleneck(new_nodes: &NewNodes) -> Option<String> {
    if !new_nodes.has_an_offer() {
        return None;
    }
    let rule = match &new_nodes.count.bottleneck {
        Bottleneck::AntiAffinity(key) => {
            format!("anti-affinity allows one for each value of {key}")
        }
        Bottleneck::ReadWriteOncePod(claim) => format!("the claim {claim} is ReadWriteOncePod"),
        _ => return None,
    };
    let replicas = count(new_nodes.count.placeable, "replica");
    Some(format!("old and new nodes together take only {replicas}: {rule}"))
}

/// What follows a pool's name.
pub fn reason(pool: &Pool, offer: &Offer) -> String {
    match offer {
        Ok(room) => serving(pool, room),
        Err(PoolRefusal::Contradiction) => "cannot help, since no node could".into(),
        Err(PoolRefusal::AddsNoNodes) => match pool.state {
            PoolState::Static { .. } => "is static, and has all of its nodes".into(),
            _ => "is being deleted".into(),
        },
        Err(PoolRefusal::Labels(mismatch)) => each_term(mismatch, pool_clash),
        Err(PoolRefusal::Taint(taint)) => format!("has the untolerated taint {taint}"),
        Err(PoolRefusal::TooSmall { resource, largest: 0, .. }) => {
            format!("adds nodes with no {resource}")
        }
        Err(PoolRefusal::TooSmall { resource, request, largest, .. }) => {
            let (largest, request) = (resource.show(*largest), resource.show(*request));
            format!("adds nodes with at most {largest} {resource}, and a replica needs {request}")
        }
        Err(PoolRefusal::Limit { limit, .. }) if limit.is_of_nodes() => {
            "has a limit of 0 nodes".into()
        }
        Err(PoolRefusal::Limit { limit: Limit { resource, hard: ..=0, .. }, .. }) => {
            format!("has a {resource} limit of 0")
        }
        Err(PoolRefusal::Limit { limit: Limit { resource, hard, .. }, node }) => {
            let (hard, node) = (resource.show(*hard), resource.show(*node));
            format!("has a {resource} limit of {hard}, and one node would count at least {node}")
        }
    }
}

fn serving(pool: &Pool, room: &Headroom) -> String {
    if pool.is_stalled() {
        return stall(pool);
    }
    if let Some(caveat) = caveat(pool, room) {
        return format!("may add nodes, but {caveat}");
    }
    match &room.tightest {
        Some((limit, 0)) => format!("has only {} left", left_of(limit)),
        Some((limit, _)) if pool.is_described => {
            format!("can add nodes, with {} left", left_of(limit))
        }
        _ if pool.is_described => "can add nodes".into(),
        _ => "may add nodes, of which nothing is known".into(),
    }
}

fn stall(pool: &Pool) -> String {
    match &pool.state {
        PoolState::BackingOff(code) if code.is_empty() => "is backing off".into(),
        PoolState::BackingOff(code) => format!("is backing off ({code})"),
        _ => {
            let most = pool.limits.iter().map(|limit| limit.hard).min().unwrap_or(0);
            format!("is at its maximum of {}", count(most, "node"))
        }
    }
}

/// Why a pool that cannot be ruled out may still add nothing.
fn caveat(pool: &Pool, room: &Headroom) -> Option<String> {
    Some(match (&pool.state, &room.doubt) {
        (PoolState::Expected, _) => "does not exist yet".into(),
        (PoolState::NotReady, _) => "is not Ready".into(),
        (PoolState::Static { to_come }, _) => {
            format!("is static, with {} still to add or replace", count(*to_come, "node"))
        }
        (_, Some(PoolDoubt::UndefinedLabel(key))) => format!("does not define the label {key}"),
        (_, Some(PoolDoubt::UnlistedResource(resource))) => format!("lists no {resource}"),
        (_, Some(PoolDoubt::Crowded(resource))) => {
            format!("has too little {resource} beside DaemonSets and the system")
        }
        (_, None) => return None,
    })
}

/// `2 of its 100 cpu`.
fn left_of(limit: &Limit) -> String {
    let resource = &limit.resource;
    format!("{} of its {} {resource}", resource.show(limit.left()), resource.show(limit.hard))
}

/// A sentence on whether nodes will come for `needed` replicas.
pub fn outlook(new_nodes: &NewNodes, needed: i64) -> String {
    match new_nodes.outlook(needed) {
        None => "It relies on an autoscaler to add nodes".into(),
        Some(Outlook::Served(pool, room)) => relies_on(pool, room, new_nodes),
        Some(Outlook::Limited { pool, limit, replicas }) => {
            let (pool, left) = (&pool.id, left_of(limit));
            let enough = match replicas {
                0 => String::new(),
                _ => format!(", enough for about {}", count(replicas, "replica")),
            };
            format!("The remaining limits are too small: {pool} has {left} left{enough}")
        }
        Some(Outlook::Stalled(pools)) => {
            let is_all = pools.len() == new_nodes.offers().count();
            let which = if is_all { "" } else { " that could serve" };
            let each =
                pools.iter().map(|pool| format!("{} {}", short_name(&pool.id.name), stall(pool)));
            format!(
                "Every node group{which} is at its maximum or backing off: {}",
                some_of(each, 2)
            )
        }
    }
}

fn relies_on(pool: &Pool, room: &Headroom, new_nodes: &NewNodes) -> String {
    let start = format!("It relies on {} to add nodes", pool.autoscaler);
    let caveat = caveat(pool, room).map(|text| format!(", which {text}")).unwrap_or_default();
    let is_any_described = new_nodes.offers().any(|(pool, _)| pool.is_described);
    match pool.id.kind {
        PoolKind::NodePool => format!("{start} from {}{caveat}", pool.id),
        PoolKind::NodeGroup if pool.is_described => format!("{start} to {}{caveat}", pool.id),
        PoolKind::NodeGroup if is_any_described => {
            let name = short_name(&pool.id.name);
            format!("{start} to node group {name}, which the policy does not declare")
        }
        PoolKind::Autoscaler if pool.state == PoolState::Expected => {
            format!("{start}, from a pool that does not exist yet")
        }
        PoolKind::NodeGroup | PoolKind::Autoscaler => start,
    }
}

fn contradiction(mismatch: &Mismatch) -> String {
    each_term(mismatch, |origin, Clash { wanted, offered, by }| match by {
        Some(by) if by == origin => format!("{} and also {}", needs(by, offered), selector(wanted)),
        Some(by) => format!("{}, and {}", needs(by, offered), needs(origin, wanted)),
        None => format!("{}, which no new node would have", needs(origin, wanted)),
    })
}

fn pool_clash(origin: &Origin, clash: &Clash) -> String {
    let Clash { wanted, offered, by } = clash;
    let has = match by {
        Some(by) => format!("has only {} for {}", selector(offered), subject(by)),
        None if clash.is_about_a_name() => "gives its nodes new names".into(),
        None if offered.values.may_be_present() => format!("has {}", selector(offered)),
        None => format!("has no label {}", offered.key),
    };
    format!("{has}, and {}", needs(origin, wanted))
}

/// Any one term would have done, so each has a clause.
fn each_term(mismatch: &Mismatch, clause: impl Fn(&Origin, &Clash) -> String) -> String {
    let Mismatch { origin, clashes } = mismatch;
    if clashes.is_empty() {
        return format!("{} selects no node", subject(origin));
    }
    let mut each: Vec<_> = clashes.iter().take(MOST_TERMS).map(|one| clause(origin, one)).collect();
    each.dedup();
    if clashes.len() > MOST_TERMS {
        each.push("its other terms fail too".into());
    }
    each.join("; ")
}

fn needs(origin: &Origin, rule: &LabelRule) -> String {
    let selector = selector(rule);
    let label = if selector == rule.key { "the label " } else { "" };
    format!("{} needs {label}{selector}", subject(origin))
}

fn selector(LabelRule { key, values }: &LabelRule) -> String {
    values.as_selector(key)
}

fn subject(origin: &Origin) -> String {
    match origin {
        Origin::NodeSelector => "the nodeSelector".into(),
        Origin::NodeAffinity => "the node affinity".into(),
        Origin::Volume(claim) => format!("the volume of the claim {claim}"),
        Origin::StorageClass(name) => format!("StorageClass {name}"),
        Origin::TopologyKey => "a topologyKey".into(),
        Origin::AntiAffinity => "anti-affinity to pods that run".into(),
        Origin::Outage => "the outage".into(),
    }
}

/// The limit to raise, by the name that it has where it is set.
pub(super) fn limit_name(kind: PoolKind, resource: &Resource) -> String {
    if kind == PoolKind::NodeGroup { "maxNodes".into() } else { format!("limits.{resource}") }
}
