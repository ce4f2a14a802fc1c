//! An inverted index, so that finding what a selector matches costs no more than the matches do.
//!
//! It serves both directions. Things with labels are filed under each of them, and a selector looks
//! under the rarest that it needs. Things with a selector are filed under the rarest label that it
//! needs, and a pod looks under each of its own. Only hashes are kept, so a look-up gives
//! candidates, which the caller must still test.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;

use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::selector::{Operator, Selector};

/// Where a selector that looks beyond its own namespace is filed.
pub(super) const EVERY_NAMESPACE: &str = "";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key<'a> {
    /// What every set of labels has.
    Any,
    Label(&'a str, &'a str),
    /// Pods, ReplicaSets and HPAs that may be of a workload with this name.
    Owner(&'a str),
    Terminating,
    /// Pods that were too large to keep whole.
    Cut,
    /// Pods that hold more than they request.
    Shrinking,
    /// Pods that all mount the claim of this name.
    Claim(&'a str),
    HostPort(i32),
    /// Volumes of this class that no claim has.
    Unclaimed(&'a str),
    /// Volumes that are meant for a claim which is not bound to them.
    Reserved,
}

impl<'a> Key<'a> {
    pub fn of_labels(labels: &'a Labels) -> impl Iterator<Item = Self> {
        labels.iter().map(|(key, value)| Self::Label(key, value)).chain([Self::Any])
    }
}

/// What a selector needs. Whatever it matches has one of the keys in each entry.
pub(super) struct Needs<'a>(Vec<Vec<Key<'a>>>);

impl<'a> Needs<'a> {
    pub fn only(key: Key<'a>) -> Self {
        Self(vec![vec![key]])
    }

    fn all_of(labels: &'a Labels) -> Self {
        Self(labels.iter().map(|(key, value)| vec![Key::Label(key, value)]).collect())
    }

    pub fn of(selector: &'a Selector) -> Self {
        let mut needs = Self::all_of(&selector.match_labels);
        for rule in selector.match_expressions.iter().filter(|rule| rule.operator == Operator::In) {
            needs.0.push(rule.values.iter().map(|value| Key::Label(&rule.key, value)).collect());
        }
        needs
    }
}

/// Each entry is the hash of a key, that of a namespace, and what is filed there.
#[derive(Clone, Default)]
pub(super) struct Postings<T>(BTreeSet<(u32, u32, T)>);

fn hash(value: impl Hash) -> u32 {
    (FixedState::default().hash_one(value) >> 32) as u32
}

impl<T: Ord + Default + Clone> Postings<T> {
    pub fn insert(&mut self, key: Key, namespace: &str, item: &T) {
        self.0.insert((hash(key), hash(namespace), item.clone()));
    }

    pub fn remove(&mut self, key: Key, namespace: &str, item: &T) {
        self.0.remove(&(hash(key), hash(namespace), item.clone()));
    }

    /// In one namespace, or in all.
    pub fn under(
        &self,
        key: Key,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = &T> + use<'_, T> {
        let (key, namespace) = (hash(key), namespace.map(hash));
        let from_first = self.0.range((key, namespace.unwrap_or(0), T::default())..);
        from_first
            .take_while(move |entry| entry.0 == key && namespace.is_none_or(|only| entry.1 == only))
            .map(|(.., item)| item)
    }

    /// In order, and each once.
    pub fn under_any<'k>(
        &self,
        keys: impl IntoIterator<Item = Key<'k>>,
        namespace: Option<&str>,
    ) -> Vec<&T> {
        checkpoint();
        let mut found: Vec<_> =
            keys.into_iter().flat_map(|key| self.under(key, namespace)).collect();
        found.sort_unstable();
        found.dedup();
        found
    }

    /// Of things that are filed under their labels, those that may meet the `needs`.
    pub fn meeting(&self, needs: &Needs, namespace: Option<&str>) -> Vec<&T> {
        self.under_any(self.rarest(needs, namespace).iter().copied(), namespace)
    }

    /// Files something that has a selector, to be found under the labels that it matches.
    pub fn insert_needing(&mut self, needs: &Needs, namespace: &str, item: &T) {
        for key in self.rarest(needs, Some(namespace)) {
            self.insert(*key, namespace, item);
        }
    }

    pub fn remove_needing(&mut self, needs: &Needs, namespace: &str, item: &T) {
        for key in needs.0.iter().flatten().chain([&Key::Any]) {
            self.remove(*key, namespace, item);
        }
    }

    /// The need with the fewest entries. No other is counted much further than that one goes.
    fn rarest<'n, 'k>(&self, needs: &'n Needs<'k>, namespace: Option<&str>) -> &'n [Key<'k>] {
        if let [only] = needs.0.as_slice() {
            return only;
        }
        let mut limit = 8_usize;
        loop {
            let counted = needs.0.iter().map(|keys| {
                let entries = keys.iter().flat_map(|key| self.under(*key, namespace));
                (entries.take(limit).count(), keys)
            });
            match counted.min_by_key(|(count, _)| *count) {
                None => return &[Key::Any],
                Some((count, keys)) if count < limit => return keys,
                Some(_) => limit = limit.saturating_mul(8),
            }
        }
    }

    #[cfg(test)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(number: u32) -> Labels {
        Labels::from_iter([("chart", "shared".into()), ("name", number.to_string())])
    }

    #[test]
    fn a_label_that_everything_has_does_not_make_everything_a_candidate() {
        let (mut labelled, mut selecting) = (Postings::default(), Postings::default());
        for number in 0..1000 {
            let labels = labels(number);
            Key::of_labels(&labels).for_each(|key| labelled.insert(key, "default", &number));
            selecting.insert_needing(&Needs::all_of(&labels), "default", &number);
        }
        let wanted = labels(500);
        assert_eq!(labelled.meeting(&Needs::all_of(&wanted), None), [&500]);
        assert!(labelled.meeting(&Needs::all_of(&wanted), Some("other")).is_empty());
        assert_eq!(selecting.under_any(Key::of_labels(&wanted), Some("default")), [&0, &500]);
    }
}
