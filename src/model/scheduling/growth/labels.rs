//! Whether a pool could make a node with the labels that a replica needs.
//!
//! The pool's range is narrowed by one need after another. A need with several terms splits it into
//! several ranges, and the pool fails once none is left.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::needs::{LabelRule, Need, Origin};
use super::pool::{NODE_POOL, Pool, PoolKind};
use super::providers::Vocabulary;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::NodeView;
use crate::objects::affinity::HOSTNAME;
use crate::objects::label_values::LabelValues;
use crate::objects::selector::Operator;

/// The key of a node's name in `matchFields`.
const NAME: &str = "metadata.name";
/// A need that would split a pool into more ranges is left out.
const MOST_RANGES: usize = 64;

/// The labels that needs have narrowed, each with the need that did so last.
#[derive(Clone, Default)]
pub(super) struct NodeRange<'n>(BTreeMap<&'n str, (Rc<LabelValues>, &'n Origin)>);

/// A need that no node of a pool could meet.
#[derive(Debug, Clone, PartialEq)]
pub struct Mismatch {
    pub origin: Origin,
    /// One for each of its terms.
    pub clashes: Vec<Clash>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Clash {
    pub wanted: LabelRule,
    /// What was left for that label.
    pub offered: LabelRule,
    /// The need that had narrowed it to that, if the pool alone has enough.
    pub by: Option<Origin>,
}

impl Clash {
    /// Whether it asks for a node by name, and no new node would have that name.
    pub fn is_about_a_name(&self) -> bool {
        self.by.is_none() && is_name(&self.wanted.key)
    }
}

fn is_name(key: &str) -> bool {
    key == HOSTNAME || key == NAME
}

/// Matches needs with pools, in the light of the nodes that exist.
pub(super) struct Matcher<'a> {
    pools: &'a [Pool],
    nodes: &'a NodeView<'a>,
    /// For a label's key, the nodes that have it although their NodePool does not say so.
    unexplained: RefCell<BTreeMap<String, Rc<[&'a Node]>>>,
}

impl<'a> Matcher<'a> {
    pub fn new(pools: &'a [Pool], nodes: &'a NodeView<'a>) -> Self {
        Self { pools, nodes, unexplained: RefCell::default() }
    }

    /// The parts of `ranges` that meet every need. There is at least one.
    pub fn narrow<'n>(
        &self,
        pool: &Pool,
        mut ranges: Vec<NodeRange<'n>>,
        needs: &'n [Need],
    ) -> Result<Vec<NodeRange<'n>>, Mismatch> {
        for need in needs {
            if ranges.len() * need.terms.len() > MOST_RANGES {
                continue;
            }
            let (mut met, mut clashes) = (Vec::new(), Vec::new());
            for range in &ranges {
                for term in &need.terms {
                    match self.narrow_by_term(pool, range.clone(), need, term) {
                        Ok(narrowed) => met.push(narrowed),
                        Err(clash) => clashes.push(*clash),
                    }
                }
            }
            if met.is_empty() {
                clashes.truncate(need.terms.len());
                return Err(Mismatch { origin: need.origin.clone(), clashes });
            }
            ranges = met;
        }
        Ok(ranges)
    }

    fn narrow_by_term<'n>(
        &self,
        pool: &Pool,
        mut range: NodeRange<'n>,
        need: &'n Need,
        term: &'n [LabelRule],
    ) -> Result<NodeRange<'n>, Box<Clash>> {
        for rule in term {
            let key = need.key_of(rule, pool.vocabulary);
            let of_pool = self.offered_by(pool, key, rule);
            let earlier = range.0.get(key).map(|(values, origin)| (&**values, Some(*origin)));
            let mut left = LabelValues::any();
            for (offered, by) in [(&of_pool, None)].into_iter().chain(earlier) {
                left = offered.intersection(&rule.values);
                if left.is_empty() {
                    let offered = LabelRule { key: key.into(), values: offered.clone() };
                    return Err(Box::new(Clash { wanted: rule.clone(), offered, by: by.cloned() }));
                }
            }
            range.0.insert(key, (Rc::new(left), &need.origin));
        }
        Ok(range)
    }

    /// What the pool alone allows for a label that `rule` asks about.
    fn offered_by(&self, pool: &Pool, key: &str, rule: &LabelRule) -> LabelValues {
        if is_name(key) {
            return self.new_names(pool, rule);
        }
        self.values_in(pool, &NodeRange::default(), key)
    }

    /// A new node has no name that is in use, and Karpenter gives it none that was asked for.
    fn new_names(&self, pool: &Pool, rule: &LabelRule) -> LabelValues {
        let Some(asked) = rule.values.listed() else { return LabelValues::any() };
        let taken: Vec<_> = if pool.id.kind == PoolKind::NodePool && pool.is_described {
            asked.iter().cloned().collect()
        } else {
            let names = self.nodes.iter().filter_map(|(_, node)| match rule.key.as_str() {
                NAME => Some(&*node.name),
                _ => node.labels.get(HOSTNAME),
            });
            names.filter(|name| asked.contains(*name)).map(Into::into).collect()
        };
        LabelValues::of(Operator::NotIn, &taken)
    }

    /// The values that a label may have in one range of a pool.
    pub fn values_in(&self, pool: &Pool, range: &NodeRange, key: &str) -> LabelValues {
        if let Some((values, _)) = range.0.get(key) {
            return LabelValues::clone(values);
        }
        match pool.labels.get(key) {
            Some(values) => values.clone(),
            None if self.never_gets(pool, key) => LabelValues::absent(),
            None => LabelValues::any(),
        }
    }

    /// Whether no new node would have a label that its pool does not define. If a node has it all
    /// the same, something may label nodes after they start.
    fn never_gets(&self, pool: &Pool, key: &str) -> bool {
        if !pool.is_described || is_name(key) || pool.vocabulary.includes(key) {
            return false;
        }
        match pool.vocabulary {
            Vocabulary::Karpenter(None) => false,
            Vocabulary::Karpenter(Some(_)) => self.unexplained(key).is_empty(),
            Vocabulary::AnyCloud => !self.may_share(pool, key),
        }
    }

    /// Whether a group's new nodes may get a label that it does not declare. Its own nodes show
    /// that. A group with no nodes may get any prefixed label that other nodes have, since an
    /// unknown cloud may have put it there.
    fn may_share(&self, group: &Pool, key: &str) -> bool {
        let labelled = self.unexplained(key);
        let is_empty = || !self.nodes.iter().any(|(_, node)| group.has_member(node));
        labelled.iter().any(|node| group.has_member(node))
            || (key.contains('/') && !labelled.is_empty() && is_empty())
    }

    fn unexplained(&self, key: &str) -> Rc<[&'a Node]> {
        let find = || {
            let node_pools = self.pools.iter().filter(|pool| pool.id.kind == PoolKind::NodePool);
            let silent: Vec<_> = node_pools.filter(|pool| !pool.labels.contains_key(key)).collect();
            let labelled = self.nodes.iter().filter(|(_, node)| node.labels.get(key).is_some());
            let unexplained = labelled.map(|(_, node)| node).filter(|node| {
                let own = node.labels.get(NODE_POOL);
                own.is_none_or(|own| silent.iter().any(|pool| pool.id.name == own))
            });
            unexplained.collect()
        };
        self.unexplained.borrow_mut().entry(key.into()).or_insert_with(find).clone()
    }
}

impl NodeRange<'_> {
    /// A label that is needed, and that neither the pool nor its cloud is known to set.
    pub fn undefined_label(&self, pool: &Pool) -> Option<&str> {
        let needed = self.0.iter().filter(|(_, (values, _))| !values.may_be_absent());
        let is_defined = |key: &str| {
            is_name(key) || pool.labels.contains_key(key) || pool.vocabulary.is_well_known(key)
        };
        needed.map(|(key, _)| *key).find(|key| pool.is_described && !is_defined(key))
    }
}
