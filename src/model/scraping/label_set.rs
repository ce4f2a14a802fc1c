//! The labels of one target, as relabelling changes them.

use std::borrow::Cow;

use crate::objects::labels::Labels;
use crate::objects::redact::HIDDEN;

/// What only the nodes and the namespaces could tell, where a job attaches their metadata.
const ATTACHED: [&str; 2] = ["__meta_kubernetes_node_", "__meta_kubernetes_namespace_"];

/// Unlike a hidden annotation, which is known to be neither empty, true nor false.
pub(super) const ANYTHING: &str = "(hidden anything)";

/// Whether any part of a value is not known here. A part says whose it is where it must differ from
/// another unknown one, as in `(hidden image of web)`.
pub(super) fn is_unknown(value: &str) -> bool {
    value.contains(HIDDEN.trim_end_matches(')'))
}

/// Most targets are dropped by the first rule, so what was discovered is shared and never copied.
pub(super) struct LabelSet<'a> {
    discovered: [Option<&'a Labels>; 3],
    /// These come first. An empty value is a label that is not there.
    written: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    has_attached_metadata: bool,
}

impl<'a> LabelSet<'a> {
    pub fn new(discovered: [Option<&'a Labels>; 3], has_attached_metadata: bool) -> Self {
        Self { discovered, written: Vec::with_capacity(8), has_attached_metadata }
    }

    pub fn get(&self, name: &str) -> &str {
        if let Some((_, value)) = self.written.iter().find(|(own, _)| own == name) {
            return value;
        }
        if self.has_attached_metadata && ATTACHED.iter().any(|start| name.starts_with(start)) {
            return ANYTHING;
        }
        self.discovered.iter().flatten().find_map(|labels| labels.get(name)).unwrap_or_default()
    }

    pub fn set(&mut self, name: impl Into<Cow<'a, str>>, value: impl Into<Cow<'a, str>>) {
        let (name, value) = (name.into(), value.into());
        match self.written.iter_mut().find(|(own, _)| *own == name) {
            Some((_, old)) => *old = value,
            None => self.written.push((name, value)),
        }
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let discovered = self.discovered.iter().flatten().flat_map(|labels| labels.iter());
        let untouched =
            discovered.filter(|(name, _)| self.written.iter().all(|(own, _)| own != name));
        let written = self.written.iter().map(|(name, value)| (&**name, &**value));
        untouched.chain(written).filter(|(_, value)| !value.is_empty())
    }

    pub fn count_written(&self) -> usize {
        self.written.len()
    }
}
