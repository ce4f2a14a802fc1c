//! An object under review, which every pass shares.

use std::borrow::Cow;
use std::cell::OnceCell;

use json_patch::PatchOperation;
use serde_json::Value;
use serde_json::value::RawValue;

use super::json::{FieldError, Json, to_value};
use super::workload::{Workload, WorkloadKind};

/// Each of its two parsed forms, the whole tree and the typed [`Workload`], is made when it is
/// first asked for and then kept. Most creates never need the tree, which costs far more.
pub struct Object<'a> {
    source: Source<'a>,
    workload: OnceCell<Result<Workload, FieldError>>,
}

enum Source<'a> {
    Text(Cow<'a, RawValue>, OnceCell<Result<Value, FieldError>>),
    Tree(Value),
}

impl<'a> Object<'a> {
    pub fn from_text(text: Cow<'a, RawValue>) -> Self {
        Self { source: Source::Text(text, OnceCell::new()), workload: OnceCell::new() }
    }

    pub fn from_tree(tree: Value) -> Self {
        Self { source: Source::Tree(tree), workload: OnceCell::new() }
    }

    pub fn tree(&self) -> Result<&Value, FieldError> {
        match &self.source {
            Source::Text(text, tree) => {
                tree.get_or_init(|| to_value(text)).as_ref().map_err(Clone::clone)
            }
            Source::Tree(tree) => Ok(tree),
        }
    }

    /// The tree if it has been made, and otherwise the text.
    pub fn json(&self) -> Json<'_> {
        match &self.source {
            Source::Text(text, tree) => match tree.get() {
                Some(Ok(tree)) => Json::Tree(tree),
                _ => Json::Text(text),
            },
            Source::Tree(tree) => Json::Tree(tree),
        }
    }

    /// Only the first call's arguments count: an object has one kind and one namespace.
    pub fn workload(
        &self,
        kind: &'static WorkloadKind,
        namespace: &str,
    ) -> Result<&Workload, FieldError> {
        let workload = self.workload.get_or_init(|| Workload::read(kind, self.json(), namespace));
        workload.as_ref().map_err(Clone::clone)
    }

    pub fn uid(&self) -> Option<&str> {
        match self.workload.get() {
            Some(Ok(workload)) => workload.meta.uid.as_deref(),
            _ => self.tree().ok()?["metadata"]["uid"].as_str(),
        }
    }

    pub fn generate_name(&self) -> Option<&str> {
        match self.workload.get() {
            Some(Ok(workload)) => workload.meta.generate_name.as_deref(),
            _ => self.tree().ok()?["metadata"]["generateName"].as_str(),
        }
    }

    pub fn patched(&self, patch: &[PatchOperation]) -> Result<Object<'static>, FieldError> {
        let mut tree = self.tree()?.clone();
        json_patch::patch(&mut tree, patch)
            .map_err(|error| FieldError::new("", error.to_string()))?;
        Ok(Object::from_tree(tree))
    }
}
