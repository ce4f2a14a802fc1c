//! JSON Patches for a pod template. `pointer` is where the template is in the object to be patched.

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, PatchOperation, RemoveOperation, ReplaceOperation};
use serde_json::{Map, Value, json};

use super::additions::{Additions, CONSTRAINTS, REQUIRED, TERMS};
use crate::engine::rules::spread::{Holder, Injection};
use crate::objects::workload::PodSetRef;

/// Puts the additions into a bare template.
pub(super) fn adding(additions: &Additions, bare: PodSetRef, pointer: &str) -> Vec<PatchOperation> {
    let mut patch = Adder { bare, pointer, operations: Vec::with_capacity(3) };
    patch.add_terms(&additions.injection);
    patch.add_constraints(&additions.injection);
    patch.add_annotations(additions.annotations());
    patch.operations
}

/// Turns one template into another.
pub(super) fn between(from: &Value, to: &Value, pointer: &str) -> Vec<PatchOperation> {
    let mut operations = json_patch::diff(from, to).0;
    for operation in &mut operations {
        if let PatchOperation::Add(AddOperation { path, .. })
        | PatchOperation::Remove(RemoveOperation { path })
        | PatchOperation::Replace(ReplaceOperation { path, .. }) = operation
        {
            *path = beneath(pointer, path.as_str());
        }
    }
    operations
}

fn beneath(pointer: &str, path: &str) -> PointerBuf {
    PointerBuf::parse([pointer, path].concat()).unwrap_or_default()
}

/// An `add` fails if its parent is missing and overwrites what is there. So each one starts at the
/// outermost field that the template lacks.
struct Adder<'a> {
    bare: PodSetRef<'a>,
    pointer: &'a str,
    operations: Vec<PatchOperation>,
}

impl Adder<'_> {
    fn add_terms(&mut self, injection: &Injection) {
        // With `namespaces` or `namespaceSelector`, the pod would fall into the quota scope
        // CrossNamespacePodAffinity.
        let selector = &self.bare.set.selector;
        let terms = injection
            .anti_affinity
            .iter()
            .map(|key| json!({"labelSelector": selector, "topologyKey": key}));
        let terms: Vec<_> = terms.collect();
        match injection.created {
            Some(Holder::Affinity) => {
                self.add("/spec/affinity", mapping("podAntiAffinity", mapping(REQUIRED, terms)))
            }
            Some(Holder::PodAntiAffinity) => {
                self.add("/spec/affinity/podAntiAffinity", mapping(REQUIRED, terms))
            }
            None => {
                let affinity = self.bare.template.spec.affinity.as_ref();
                let anti_affinity = affinity.and_then(|all| all.pod_anti.as_ref());
                self.append(
                    TERMS,
                    anti_affinity.is_some_and(|both| both.required.is_some()),
                    terms,
                );
            }
        }
    }

    fn add_constraints(&mut self, injection: &Injection) {
        let constraints = injection.topology_spread.iter().map(|(key, max_skew)| {
            let mut constraint = json!({
                "maxSkew": max_skew,
                "topologyKey": key,
                "whenUnsatisfiable": "DoNotSchedule",
                // Otherwise a tainted node counts as an empty domain, which caps all the others.
                "nodeTaintsPolicy": "Honor",
                "labelSelector": self.bare.selector,
            });
            if !injection.match_label_keys.is_empty() {
                constraint["matchLabelKeys"] = json!(injection.match_label_keys);
            }
            constraint
        });
        let has_list = self.bare.template.spec.topology_spread_constraints.is_some();
        self.append(CONSTRAINTS, has_list, constraints.collect());
    }

    fn add_annotations(&mut self, annotations: Map<String, Value>) {
        if annotations.is_empty() {
            return;
        }
        match &self.bare.set.template.metadata {
            None => self.add("/metadata", mapping("annotations", annotations)),
            Some(metadata) if metadata.annotations.is_none() => {
                self.add("/metadata/annotations", annotations.into())
            }
            Some(_) => {
                for (key, value) in annotations {
                    let key = Token::new(key);
                    self.add(&format!("/metadata/annotations/{}", key.encoded()), value);
                }
            }
        }
    }

    fn append(&mut self, list: &str, has_list: bool, items: Vec<Value>) {
        if has_list {
            for item in items {
                self.add(&format!("{list}/-"), item);
            }
        } else if !items.is_empty() {
            self.add(list, items.into());
        }
    }

    fn add(&mut self, path: &str, value: Value) {
        let path = beneath(self.pointer, path);
        self.operations.push(PatchOperation::Add(AddOperation { path, value }));
    }
}

/// Unlike `json!`, this moves the value and does not copy it.
fn mapping(key: &str, value: impl Into<Value>) -> Value {
    Map::from_iter([(key.into(), value.into())]).into()
}
