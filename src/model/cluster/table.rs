//! The objects of one kind, by namespace and name. A cluster-scoped object's namespace is empty.

use std::any::Any;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Bound;

/// One object's projection, of whichever type its kind has.
pub(super) type Row = Box<dyn Any + Send + Sync>;

#[derive(Default)]
pub(super) struct Table {
    namespaces: BTreeMap<Box<str>, BTreeMap<Box<str>, Row>>,
    changes: u64,
}

impl Table {
    pub fn put(&mut self, namespace: &str, name: &str, row: Row) {
        self.changes += 1;
        self.namespaces.entry(namespace.into()).or_default().insert(name.into(), row);
    }

    pub fn remove(&mut self, namespace: &str, name: &str) {
        let Some(rows) = self.namespaces.get_mut(namespace) else { return };
        self.changes += u64::from(rows.remove(name).is_some());
        if rows.is_empty() {
            self.namespaces.remove(namespace);
        }
    }

    /// Each object's namespace and name.
    pub fn names(&self) -> impl Iterator<Item = (&str, &str)> {
        self.namespaces
            .iter()
            .flat_map(|(namespace, rows)| rows.keys().map(|name| (&**namespace, &**name)))
    }
}

/// A table, read as the type that it holds.
pub struct Objects<'a, T> {
    table: &'a Table,
    holds: PhantomData<&'a T>,
}

impl<'a, T: 'static> Objects<'a, T> {
    pub(super) fn new(table: Option<&'a Table>) -> Self {
        static EMPTY: Table = Table { namespaces: BTreeMap::new(), changes: 0 };
        Self { table: table.unwrap_or(&EMPTY), holds: PhantomData }
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&'a T> {
        self.table.namespaces.get(namespace)?.get(name)?.downcast_ref()
    }

    /// The objects of one namespace with their names, in order.
    pub fn within(&self, namespace: &str) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        self.table.namespaces.get(namespace).into_iter().flatten().filter_map(typed)
    }

    /// Those of them that have one of these names.
    pub(super) fn named<N: Iterator<Item = &'a str>>(
        &self,
        namespace: &str,
        names: N,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T, N> {
        let rows = self.table.namespaces.get(namespace);
        names.filter_map(move |name| typed(rows?.get_key_value(name)?))
    }

    /// Those of them whose name starts with `prefix`.
    pub fn starting_with<'p>(
        &self,
        namespace: &str,
        prefix: &'p str,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, 'p, T> {
        let from_prefix = (Bound::Included(prefix), Bound::Unbounded);
        let rows =
            self.table.namespaces.get(namespace).map(|rows| rows.range::<str, _>(from_prefix));
        rows.into_iter()
            .flatten()
            .take_while(move |(name, _)| name.starts_with(prefix))
            .filter_map(typed)
    }

    /// The objects of one namespace, or of all.
    pub fn select(
        &self,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (&'a str, &'a T)> + use<'a, T> {
        let bound = namespace.map_or(Bound::Unbounded, Bound::Included);
        self.table
            .namespaces
            .range::<str, _>((bound, bound))
            .flat_map(|(_, rows)| rows)
            .filter_map(typed)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &'a str> + use<'a, T> {
        self.table.namespaces.keys().map(|namespace| &**namespace)
    }

    /// Every object, after its namespace and its name.
    pub fn with_names(&self) -> impl Iterator<Item = (&'a str, &'a str, &'a T)> + use<'a, T> {
        self.table.namespaces.iter().flat_map(|(namespace, rows)| {
            rows.iter().filter_map(typed).map(move |(name, object)| (&**namespace, name, object))
        })
    }

    /// It changes whenever an object does, so it can stand for the table in the key of a memo.
    pub fn version(&self) -> u64 {
        self.table.changes
    }

    pub fn is_empty(&self) -> bool {
        self.table.namespaces.is_empty()
    }
}

fn typed<'a, T: 'static>((name, row): (&'a impl AsRef<str>, &'a Row)) -> Option<(&'a str, &'a T)> {
    Some((name.as_ref(), row.downcast_ref()?))
}
