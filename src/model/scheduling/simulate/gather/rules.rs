//! Turns a pod's rules about other pods into counters: anti-affinity in both directions, affinity,
//! spread and host ports.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::shared::NodeRules;
use super::{Gathering, rescheduling};
use crate::model::cluster::{Cohort, kinds};
use crate::model::scheduling::domains::Domains;
use crate::model::scheduling::simulate::scenario::{Counter, Obstacle, Rule, Test};
use crate::objects::affinity::PodTerm;

impl<'a> Gathering<'_, 'a> {
    pub(super) fn rules(
        &mut self,
        cohort: Cohort<'a>,
        node_rules: NodeRules<'a>,
        tolerates_closed: bool,
    ) -> Vec<Rule> {
        let mut rules = self.spread(cohort, node_rules, tolerates_closed);
        rules.extend(self.affinity(cohort));
        rules.extend(self.anti_affinity(cohort));
        rules.extend(self.host_ports(cohort));
        rules
    }

    fn spread(
        &mut self,
        cohort: Cohort<'a>,
        node_rules: NodeRules<'a>,
        tolerates_closed: bool,
    ) -> Vec<Rule> {
        let (pods, all) = (self.shared.view.pods(), &rescheduling(cohort.shape).spread);
        let each = all.iter().map(|constraint| {
            // The scheduler counts no pod for an empty selector.
            let selector = constraint.label_selector.as_ref().filter(|one| !one.is_empty());
            let counted = selector.map(|selector| pods.selected(selector, Some(cohort.namespace)));
            let domains = self.shared.spread_domains(constraint, all, node_rules);
            let closed_domains = domains.count_within(&self.disruption.nodes);
            let id = self.counter(domains, &counted.unwrap_or_default());
            let counter = &mut self.scenario.counters[id];
            counter.closed_domains = closed_domains;
            counter.skips_closed = constraint.honors_taints() && !tolerates_closed;
            let test = Test::Spread {
                max_skew: constraint.max_skew.max(1).into(),
                min_domains: constraint
                    .min_domains
                    .and_then(|count| count.try_into().ok())
                    .unwrap_or(1),
            };
            Rule { counter: id, test, obstacle: Obstacle::Spread(constraint.topology_key.clone()) }
        });
        each.collect()
    }

    /// Only a pod that matches every term counts for any.
    fn affinity(&mut self, cohort: Cohort<'a>) -> Vec<Rule> {
        let terms = &rescheduling(cohort.shape).affinity;
        let Some(first) = terms.first() else { return Vec::new() };
        let mut targets = self.selected_by(first, cohort.namespace);
        targets.retain(|target| {
            terms.iter().all(|term| self.selects(term, cohort.namespace, *target))
        });
        terms.iter().map(|term| self.rule(term, &targets, Test::Near, Obstacle::Affinity)).collect()
    }

    fn anti_affinity(&mut self, cohort: Cohort<'a>) -> Vec<Rule> {
        let (mut rules, mut avoided) = (Vec::new(), BTreeSet::new());
        for term in &cohort.shape.anti_affinity {
            let others = self.selected_by(term, cohort.namespace);
            avoided.extend(others.iter().map(|other| (other.id, &term.topology_key)));
            rules.push(self.rule(term, &others, Test::Apart, Obstacle::AntiAffinity));
        }
        for other in self.shared.view.pods().may_repel(cohort.namespace, &cohort.shape.labels) {
            for term in &other.shape.anti_affinity {
                if self.selects(term, other.namespace, cohort)
                    && avoided.insert((other.id, &term.topology_key))
                {
                    rules.push(self.rule(term, &[other], Test::Apart, Obstacle::Repelled));
                }
            }
        }
        rules
    }

    fn host_ports(&mut self, cohort: Cohort<'a>) -> Option<Rule> {
        if cohort.shape.host_ports.is_empty() {
            return None;
        }
        let mut holders = self.shared.port_holders().to_vec();
        holders.retain(|holder| holder.shape.clashes_with(cohort.shape));
        let domains = self.shared.domains("");
        Some(Rule {
            counter: self.counter(domains, &holders),
            test: Test::Apart,
            obstacle: Obstacle::HostPort,
        })
    }

    fn rule(
        &mut self,
        term: &'a PodTerm,
        counted: &[Cohort],
        test: Test,
        obstacle: fn(String) -> Obstacle,
    ) -> Rule {
        let domains = self.shared.domains(&term.topology_key);
        Rule {
            counter: self.counter(domains, counted),
            test,
            obstacle: obstacle(term.topology_key.clone()),
        }
    }

    fn counter(&mut self, domains: Rc<Domains>, counted: &[Cohort]) -> usize {
        let id = self.scenario.counters.len();
        let mut residents = Vec::new();
        for cohort in counted {
            self.counted_by.entry(cohort.id).or_default().push(id);
            residents.extend(cohort.nodes().map(|node| (node, cohort.shape.priority)));
        }
        self.scenario.counters.push(Counter {
            domains,
            residents,
            closed_domains: 0,
            skips_closed: false,
        });
        id
    }

    /// The pods that a term of a pod in `home` selects.
    fn selected_by(&mut self, term: &PodTerm, home: &str) -> Vec<Cohort<'a>> {
        let Some(selector) = &term.label_selector else { return Vec::new() };
        let namespace = (!term.names_namespaces()).then_some(home);
        let mut found = self.shared.view.pods().selected(selector, namespace);
        found.retain(|other| self.selects(term, home, *other));
        found
    }

    fn selects(&mut self, term: &PodTerm, home: &str, other: Cohort) -> bool {
        let view = self.shared.view;
        let labels = || {
            self.depend_on(&kinds::NAMESPACES.kind);
            view.index().namespace_labels(other.namespace)
        };
        term.selects(&other.shape.labels) && term.covers(home, other.namespace, labels)
    }
}
