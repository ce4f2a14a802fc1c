//! Takes placement rules out of a pod, to ask what would fit without them.

use super::affinity::PodTerm;
use super::pod::PodSpec;
use super::selector::Selector;

impl PodSpec {
    /// Removes the anti-affinity terms and spread constraints that have `matchLabelKeys`.
    pub fn drop_rules_of_one_revision(&mut self) {
        if let Some(constraints) = &mut self.topology_spread_constraints {
            constraints.retain(|constraint| constraint.match_label_keys.is_empty());
        }
        let anti_affinity = self.affinity.as_mut().and_then(|all| all.pod_anti.as_mut());
        if let Some(terms) = anti_affinity.and_then(|both| both.required.as_mut()) {
            terms.retain(|term| term.match_label_keys.is_empty());
        }
    }

    /// Removes the rules about pods that would be easier to meet if the pod had a label whose key
    /// is not known.
    pub fn drop_rules_about_other_labels(&mut self, is_known: impl Fn(&str) -> bool) {
        let are_known = |keys: &[String]| keys.iter().all(|key| is_known(key));
        let merges_known_keys = |term: &PodTerm| {
            are_known(&term.match_label_keys) && are_known(&term.mismatch_label_keys)
        };
        if let Some(constraints) = &mut self.topology_spread_constraints {
            constraints.retain(|one| {
                let mut keys = one.label_selector.iter().flat_map(Selector::keys);
                are_known(&one.match_label_keys) && keys.all(&is_known)
            });
        }
        let Some(affinity) = &mut self.affinity else { return };
        if let Some(terms) = affinity.pod.as_mut().and_then(|both| both.required.as_mut()) {
            terms.retain(|term| {
                let mut keys = term.label_selector.iter().flat_map(Selector::keys);
                merges_known_keys(term) && keys.all(&is_known)
            });
        }
        if let Some(terms) = affinity.pod_anti.as_mut().and_then(|both| both.required.as_mut()) {
            terms.retain(|term| {
                let mut keys = term.label_selector.iter().flat_map(Selector::negated_keys);
                merges_known_keys(term) && keys.all(&is_known)
            });
        }
    }

    /// Whether a node that lacks this label may be refused for that.
    pub fn depends_on_node_label(&self, key: &str) -> bool {
        let terms = self.node_affinity().into_iter().flat_map(|all| &all.node_selector_terms);
        self.node_selector.get(key).is_some()
            || terms.flat_map(|term| &term.match_expressions).any(|one| one.key == key)
            || self.required_spread().any(|constraint| constraint.topology_key == key)
            || self.affinity_terms().iter().any(|term| term.topology_key == key)
    }

    /// Removes all such rules. Of a node affinity that mentions the label nothing is kept.
    pub fn ignore_node_label(&mut self, key: &str) {
        self.node_selector = self.node_selector.filtered(|own| own != key);
        if let Some(constraints) = &mut self.topology_spread_constraints {
            constraints.retain(|constraint| constraint.topology_key != key);
        }
        let Some(affinity) = &mut self.affinity else { return };
        if let Some(terms) = affinity.pod.as_mut().and_then(|both| both.required.as_mut()) {
            terms.retain(|term| term.topology_key != key);
        }
        if self.depends_on_node_label(key)
            && let Some(affinity) = &mut self.affinity
        {
            affinity.node = None;
        }
    }
}
