//! What has been worked out from one label of every node, for as long as no node's labels change.

use std::any::{Any, TypeId};
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

/// A cluster has a handful of topology keys, and a request can make up any number.
const MOST_KEPT: usize = 16;

type Key = (TypeId, Box<str>);

#[derive(Default)]
pub(super) struct LabelMemo(Mutex<HashMap<Key, Arc<dyn Any + Send + Sync>>>);

impl LabelMemo {
    /// There is one value for each type and label.
    pub fn get<T: Any + Send + Sync>(&self, label: &str, make: impl FnOnce() -> T) -> Arc<T> {
        let key = (TypeId::of::<T>(), label.into());
        let known = self.0.lock().get(&key).cloned();
        if let Some(known) = known.and_then(|any| any.downcast().ok()) {
            return known;
        }
        let value = Arc::new(make());
        let mut kept = self.0.lock();
        if kept.len() >= MOST_KEPT {
            kept.clear();
        }
        kept.insert(key, value.clone());
        value
    }

    pub fn clear(&mut self) {
        self.0.get_mut().clear();
    }
}
