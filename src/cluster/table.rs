//! Objects of one kind, by namespace and name. A cluster-scoped object's namespace is empty.

use std::collections::BTreeMap;
use std::ops::Bound;

pub struct Table<T>(BTreeMap<Box<str>, BTreeMap<Box<str>, T>>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&T> {
        self.0.get(namespace)?.get(name)
    }

    /// The objects of one namespace with their names, in order.
    pub fn within<'a>(
        &'a self,
        namespace: &str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        self.starting_with(namespace, "")
    }

    /// Those of them whose name starts with `prefix`.
    pub fn starting_with<'a, 'p>(
        &'a self,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, 'p, T> {
        let objects = self
            .0
            .get(namespace)
            .map(|objects| objects.range::<str, _>((Bound::Included(prefix), Bound::Unbounded)));
        objects
            .into_iter()
            .flatten()
            .map(|(name, object)| (&**name, object))
            .take_while(move |(name, _)| name.starts_with(prefix))
    }

    /// The objects of one namespace, or of all.
    pub fn select<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (&'a str, &'a T)> {
        let bound = namespace.map_or(Bound::Unbounded, Bound::Included);
        self.0
            .range::<str, _>((bound, bound))
            .flat_map(|(_, objects)| objects)
            .map(|(name, object)| (&**name, object))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn put(&mut self, namespace: &str, name: &str, object: T) {
        self.0.entry(namespace.into()).or_default().insert(name.into(), object);
    }
}

/// What can be done to a table without knowing what it holds.
pub(super) trait Shelf {
    fn remove(&mut self, namespace: &str, name: &str);
    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool);
}

impl<T> Shelf for Table<T> {
    fn remove(&mut self, namespace: &str, name: &str) {
        if self
            .0
            .get_mut(namespace)
            .is_some_and(|objects| objects.remove(name).is_some() && objects.is_empty())
        {
            self.0.remove(namespace);
        }
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.0.retain(|namespace, objects| {
            objects.retain(|name, _| keep(namespace, name));
            !objects.is_empty()
        });
    }
}
