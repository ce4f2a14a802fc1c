//! What one review has worked out and the next can use. Whoever holds a [`Memo`] clears it when
//! anything changes that its values are made from.

use std::any::Any;
use std::hash::{BuildHasher, Hash, RandomState};
use std::panic::Location;

use lru::LruCache;
use parking_lot::Mutex;

/// A value can have an entry for each node, and a request can make up any number of keys.
const MOST_KEPT: usize = 64;

pub struct Memo {
    /// Only the hash of a key is kept, so nobody must be able to foresee it.
    hasher: RandomState,
    values: Mutex<LruCache<u64, Box<dyn Any + Send + Sync>>>,
}

impl Default for Memo {
    fn default() -> Self {
        Self { hasher: RandomState::new(), values: Mutex::new(LruCache::unbounded()) }
    }
}

impl Memo {
    /// What `make` gave when this line last asked with such a `key`.
    #[track_caller]
    pub fn get<T: Any + Clone + Send + Sync>(&self, key: impl Hash, make: impl FnOnce() -> T) -> T {
        let key = self.hasher.hash_one((Location::caller(), key));
        if let Some(known) = self.values.lock().get(&key).and_then(|any| any.downcast_ref::<T>()) {
            return known.clone();
        }
        let value = make();
        let mut kept = self.values.lock();
        kept.put(key, Box::new(value.clone()));
        if kept.len() > MOST_KEPT {
            kept.pop_lru();
        }
        value
    }

    pub fn clear(&mut self) {
        self.values.get_mut().clear();
    }
}
