//! What takes a sweep of the nodes, and is the same for many pods.

use std::any::Any;
use std::cell::RefCell;
use std::hash::{BuildHasher, Hash};
use std::panic::Location;

use foldhash::HashMap;
use foldhash::quality::RandomState;

use crate::model::cluster::view::NodeView;

/// It serves one set of nodes, and any pods.
#[derive(Default)]
pub struct Cache {
    hasher: RandomState,
    values: RefCell<HashMap<u64, Box<dyn Any>>>,
}

impl Cache {
    /// What `make` gave when this line first asked with such a `key`, which must hold all that
    /// `make` reads of a pod.
    #[track_caller]
    pub fn get<T: Clone + 'static>(&self, key: impl Hash, make: impl FnOnce() -> T) -> T {
        let key = self.hasher.hash_one((Location::caller(), key));
        if let Some(known) = self.values.borrow().get(&key).and_then(|any| any.downcast_ref::<T>())
        {
            return known.clone();
        }
        let value = make();
        self.values.borrow_mut().insert(key, Box::new(value.clone()));
        value
    }

    /// The same for what is made from the `nodes` alone, or from tables whose version is in the key
    /// too. Later reviews find it, until a node changes.
    #[track_caller]
    pub fn of_nodes<T: Any + Clone + Send + Sync>(
        &self,
        nodes: &NodeView,
        key: impl Hash,
        make: impl FnOnce() -> T,
    ) -> T {
        let key = (Location::caller(), key);
        self.get(&key, || nodes.memo().get(&key, make))
    }
}
