//! The nodes that join in an upgrade, each with the pods of its DaemonSets.

use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::model::cluster::projections::{Health, Node, Shape};
use crate::model::cluster::view::View;
use crate::model::cluster::{Member, NodeId};
use crate::model::scheduling::admission::Refusal;
use crate::model::scheduling::daemons::{Daemons, requested_by};
use crate::model::scheduling::simulate::answer::{Caveat, Verdict};
use crate::model::scheduling::storage::names_one_node;
use crate::objects::affinity::HOSTNAME;
use crate::objects::resources::Resource;
use crate::objects::taint::Taint;

/// How a new node differs from the old one.
#[derive(Debug, Clone, PartialEq)]
pub enum NodeEdit {
    /// It has this much allocatable.
    Resource(Resource, i64),
    /// Without a value, it lacks the label.
    Label(String, Option<String>),
    Taint(Taint),
    /// It lacks the taints with this key and effect.
    NoTaint(Taint),
}

impl NodeEdit {
    fn apply(&self, node: &mut Node) {
        match self {
            Self::Resource(resource, amount) => node.allocatable.set(resource, *amount),
            Self::Label(key, Some(value)) => node.labels = node.labels.with(key, value),
            Self::Label(key, None) => node.labels = node.labels.filtered(|own| own != key),
            Self::Taint(taint) | Self::NoTaint(taint) => {
                let others = node
                    .taints
                    .iter()
                    .filter(|own| (&own.key, &own.effect) != (&taint.key, &taint.effect));
                let added = Some(taint)
                    .filter(|_| matches!(self, Self::Taint(_)) && taint.keeps_pods_off());
                node.taints = others.chain(added).cloned().collect();
            }
        }
    }
}

/// Adds nodes to a view.
pub(super) struct Successors<'a> {
    view: View<'a>,
    daemons: &'a Daemons<'a>,
    edits: &'a [NodeEdit],
    /// Whether a taint is one that a node has for a while, and that a new node does not get.
    is_temporary: &'a dyn Fn(&Taint) -> bool,
    daemon_pods: HashMap<(&'a str, &'a Shape), Vec<Member>>,
    /// For the first node that has too little of a resource for its DaemonSets.
    too_small: Option<Caveat>,
    /// The nodes with new names, whose DaemonSets' pods have yet to be created.
    renamed: Vec<NodeId>,
    left_behind: BTreeSet<String>,
}

impl<'a> Successors<'a> {
    pub fn new(
        view: View<'a>,
        daemons: &'a Daemons<'a>,
        edits: &'a [NodeEdit],
        is_temporary: &'a dyn Fn(&Taint) -> bool,
    ) -> Self {
        Self {
            view,
            daemons,
            edits,
            is_temporary,
            daemon_pods: HashMap::default(),
            too_small: None,
            renamed: Vec::new(),
            left_behind: BTreeSet::new(),
        }
    }

    /// Adds a node like an `old` one. A `role` gives it a name of its own.
    pub fn add(&mut self, old: NodeId, role: Option<&str>) -> Option<NodeId> {
        let mut node = self.view.nodes().get(old)?.clone();
        node.uncordon();
        node.taints =
            node.taints.iter().filter(|taint| !(self.is_temporary)(taint)).cloned().collect();
        if let Some(role) = role {
            rename(&mut node, role);
        }
        self.edits.iter().for_each(|edit| edit.apply(&mut node));

        let (id, pods) = (self.view.nodes().id_limit(), self.daemons.on_successor(old, &node));
        let lacking = requested_by(pods.iter().map(|(_, pod)| *pod)).beyond(&node.allocatable);
        let is_edited = |resource: &Resource| {
            self.edits
                .iter()
                .any(|edit| matches!(edit, NodeEdit::Resource(own, _) if own == resource))
        };
        if let Some((resource, _)) =
            lacking.iter().find(|(own, amount)| *amount > 0 && is_edited(own))
        {
            self.too_small
                .get_or_insert(Caveat::DaemonsTooLarge(node.name.clone(), resource.clone()));
        }
        for pod in pods {
            let member =
                Member { name: node.name.as_ref().into(), node: Some(id), health: Health::Ready };
            self.daemon_pods.entry(pod).or_default().push(member);
        }
        self.left_behind.extend(self.daemons.left_behind(old, &node));
        self.renamed.extend(role.map(|_| id));
        self.view.add_successor(old, node);
        Some(id)
    }

    /// What keeps DaemonSets' pods off the new nodes, with the verdict that follows. The API server's
    /// configuration can exempt a pod from Pod Security.
    pub fn obstacles(&self) -> Vec<(Verdict, Caveat)> {
        let new: Vec<_> = self.renamed.iter().filter_map(|id| self.view.nodes().get(*id)).collect();
        let refused = self.daemons.refusals(&new).map(|(set, refusal)| {
            let is_certain = !matches!(refusal, Refusal::PodSecurity(..));
            (
                if is_certain { Verdict::Fails } else { Verdict::Unsure },
                Caveat::DaemonRefused(set, refusal),
            )
        });
        let too_small = self.too_small.iter().map(|why| (Verdict::Fails, why.clone()));
        let left_behind = self.left_behind.iter().cloned().map(Caveat::DaemonLeftBehind);
        too_small.chain(refused).chain(left_behind.map(|why| (Verdict::Unsure, why))).collect()
    }

    pub fn into_view(self) -> View<'a> {
        let each = self.daemon_pods.into_iter();
        each.fold(self.view, |view, ((namespace, shape), pods)| {
            view.with_pods(namespace, shape.clone(), pods)
        })
    }
}

/// The labels that name the node change with it, so that it reaches none of the old one's volumes.
fn rename(node: &mut Node, role: &str) {
    let (old_name, old_labels) = (node.name.clone(), node.labels.clone());
    node.name = format!("{old_name} ({role})").into();
    for (key, value) in old_labels.iter() {
        if names_one_node(key) || *value == *old_name || old_labels.get(HOSTNAME) == Some(value) {
            node.labels = node.labels.with(key, &node.name);
        }
    }
}
