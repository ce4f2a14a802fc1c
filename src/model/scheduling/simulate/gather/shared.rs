//! What the scenarios of one cluster have in common, worked out when it is first needed.
//!
//! Each of these takes a sweep over the nodes, which a survey cannot afford for every pod.

use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::model::cluster::projections::{Budget, CORDON, Node, Rescheduling};
use crate::model::cluster::view::View;
use crate::model::cluster::{Cohort, CohortId, NodeId};
use crate::model::scheduling::budget::{Standing, shares};
use crate::model::scheduling::cache::Cache;
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::simulate::scenario::{Guard, NodeFilter, Obstacle};
use crate::objects::affinity::SpreadConstraint;
use crate::objects::labels::Labels;
use crate::objects::resources::Resource;
use crate::objects::selector::NodeSelector;
use crate::objects::taint::{Taint, Toleration};

/// More pods than this that could be preempted are not simulated.
pub const MOST_VICTIMS: usize = 500;

pub struct Shared<'a> {
    pub view: &'a View<'a>,
    pub node_names: Rc<[Box<str>]>,
    pub has_outgoing: Rc<[bool]>,
    pub outgoing: HashSet<CohortId>,
    pub lowest_priority: i32,
    pub cache: Cache,
    filters: HashMap<NodeRules<'a>, Rc<NodeFilter>>,
    /// By the key. A host port's is empty.
    domains: HashMap<&'a str, Rc<Domains>>,
    spread_domains: HashMap<(Vec<&'a str>, NodeRules<'a>), Rc<Domains>>,
    allocatable: BTreeMap<Resource, Rc<[i64]>>,
    free: BTreeMap<(Resource, i32), Rc<[i64]>>,
    reaches: HashSet<Rc<[NodeId]>>,
    budgets: HashMap<(&'a str, &'a str), Rc<Guard>>,
    port_holders: Option<Vec<Cohort<'a>>>,
    victims: BTreeMap<i32, Option<Rc<[Cohort<'a>]>>>,
}

/// What a pod asks of a node by its labels and taints. A part that is `None` accepts every node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct NodeRules<'a> {
    selector: Option<&'a Labels>,
    affinity: Option<&'a NodeSelector>,
    tolerations: Option<&'a [Toleration]>,
}

impl<'a> NodeRules<'a> {
    pub fn of(pod: &'a Rescheduling, tolerations: &'a [Toleration]) -> Self {
        Self {
            selector: Some(&pod.node_selector).filter(|selector| !selector.is_empty()),
            affinity: pod.node_affinity.as_ref(),
            tolerations: Some(tolerations),
        }
    }

    pub fn tolerations_alone(self) -> Self {
        Self { selector: None, affinity: None, ..self }
    }

    /// The part that decides which nodes a spread constraint counts.
    fn honored_by(self, constraint: &SpreadConstraint) -> Self {
        Self {
            selector: self.selector.filter(|_| constraint.honors_affinity()),
            affinity: self.affinity.filter(|_| constraint.honors_affinity()),
            tolerations: self.tolerations.filter(|_| constraint.honors_taints()),
        }
    }

    pub fn tolerates(self, taint: &Taint) -> bool {
        taint.is_tolerated_by_all()
            || self.tolerations.is_none_or(|all| all.iter().any(|one| one.tolerates(taint)))
    }

    fn obstacle(self, node: &Node) -> Option<Obstacle> {
        if self.selector.is_some_and(|selector| !selector.is_subset_of(&node.labels)) {
            return Some(Obstacle::NodeSelector);
        }
        if self.affinity.is_some_and(|affinity| !affinity.matches(&node.name, &node.labels)) {
            return Some(Obstacle::NodeAffinity);
        }
        // A cordon comes last, so that it is named only where it is all that is in the way.
        let untolerated = node.taints.iter().filter(|taint| !self.tolerates(taint));
        let taint = untolerated.min_by_key(|taint| &*taint.key == CORDON)?;
        Some(if &*taint.key == CORDON {
            Obstacle::Cordoned
        } else {
            Obstacle::Tainted(taint.clone())
        })
    }
}

impl<'a> Shared<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let nodes = view.nodes();
        let (mut has_outgoing, mut outgoing) = (vec![false; nodes.id_limit()], HashSet::default());
        for one in view.index().outgoing() {
            for cohort in one.cohorts() {
                outgoing.insert(cohort.id);
                cohort.nodes().for_each(|node| has_outgoing[node] = true);
            }
        }
        Self {
            view,
            node_names: (0..nodes.id_limit()).map(|id| nodes.name(id).into()).collect(),
            has_outgoing: has_outgoing.into(),
            outgoing,
            lowest_priority: view.index().nodes.lowest_priority(),
            cache: Cache::default(),
            filters: HashMap::default(),
            domains: HashMap::default(),
            spread_domains: HashMap::default(),
            allocatable: BTreeMap::new(),
            free: BTreeMap::new(),
            reaches: HashSet::default(),
            budgets: HashMap::default(),
            port_holders: None,
            victims: BTreeMap::new(),
        }
    }

    pub fn node_filter(&mut self, rules: NodeRules<'a>) -> Rc<NodeFilter> {
        let nodes = self.view.nodes();
        let new = || {
            let (mut rejections, mut positions) = (Vec::new(), BTreeMap::new());
            let mut obstacles = Vec::new();
            for id in 0..nodes.id_limit() {
                let found =
                    nodes.get(id).map_or(Some(Obstacle::NoSuchNode), |node| rules.obstacle(node));
                rejections.push(found.map(|obstacle| {
                    *positions.entry(obstacle).or_insert_with_key(|new: &Obstacle| {
                        obstacles.push(new.clone());
                        u16::try_from(obstacles.len() - 1).unwrap_or(0)
                    })
                }));
            }
            Rc::new(NodeFilter { rejections, obstacles })
        };
        self.filters.entry(rules).or_insert_with(new).clone()
    }

    pub fn domains(&mut self, key: &'a str) -> Rc<Domains> {
        let nodes = self.view.nodes();
        let new = || match key {
            "" => Domains::of_single_nodes(nodes, &self.cache),
            _ => Rc::new(Domains::new(key, nodes)),
        };
        self.domains.entry(key).or_insert_with(new).clone()
    }

    /// Those of the nodes that a constraint counts, which have the keys of `all` the pod's.
    pub fn spread_domains(
        &mut self,
        constraint: &'a SpreadConstraint,
        all: &'a [SpreadConstraint],
        rules: NodeRules<'a>,
    ) -> Rc<Domains> {
        let (whole, nodes) = (self.domains(&constraint.topology_key), self.view.nodes());
        let rules = rules.honored_by(constraint);
        let keys = [constraint].into_iter().chain(all).map(|one| one.topology_key.as_str());
        let known = self.spread_domains.entry((keys.collect(), rules));
        let domains = known.or_insert_with_key(|(keys, _)| {
            let is_counted = |node: &Node| {
                rules.obstacle(node).is_none()
                    && keys.iter().all(|key| node.labels.get(key).is_some())
            };
            Rc::new(whole.restricted(|id| nodes.get(id).is_some_and(is_counted)))
        });
        domains.clone()
    }

    pub fn allocatable(&mut self, resource: &Resource) -> Rc<[i64]> {
        let new = || self.view.nodes().allocatable(resource).into();
        self.allocatable.entry(resource.clone()).or_insert_with(new).clone()
    }

    /// What the pods of `priority` or higher leave.
    pub fn free(&mut self, resource: &Resource, priority: i32) -> Rc<[i64]> {
        let new = || self.view.unrequested(resource, priority).into();
        self.free.entry((resource.clone(), priority)).or_insert_with(new).clone()
    }

    /// The volumes of one zone share their list of nodes.
    pub fn interned(&mut self, nodes: &[NodeId]) -> Rc<[NodeId]> {
        if let Some(known) = self.reaches.get(nodes) {
            return known.clone();
        }
        let new = Rc::<[_]>::from(nodes);
        self.reaches.insert(new.clone());
        new
    }

    pub fn guard(&mut self, namespace: &'a str, name: &'a str, budget: &Budget) -> Rc<Guard> {
        let new = || Guard {
            name: name.into(),
            standing: Standing::of(budget, &shares(budget, namespace, self.view.index())),
            owner: budget.owner.as_ref().map(ToString::to_string),
        };
        self.budgets.entry((namespace, name)).or_insert_with(|| Rc::new(new())).clone()
    }

    pub fn port_holders(&mut self) -> &[Cohort<'a>] {
        let holds_a_port = |cohort: &Cohort| !cohort.shape.host_ports.is_empty();
        self.port_holders
            .get_or_insert_with(|| self.view.pods().all().filter(holds_a_port).collect())
    }

    /// The pods below a priority. `None` if they are too many.
    pub fn victims(&mut self, below: i32) -> Option<Rc<[Cohort<'a>]>> {
        let find = || {
            let (mut found, mut pods) = (Vec::new(), 0);
            for cohort in self.view.pods().all() {
                if cohort.shape.priority < below {
                    pods += cohort.nodes().count();
                    found.push(cohort);
                }
                if pods > MOST_VICTIMS {
                    return None;
                }
            }
            Some(found.into())
        };
        self.victims.entry(below).or_insert_with(find).clone()
    }
}
