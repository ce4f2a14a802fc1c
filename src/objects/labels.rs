//! Labels and annotations, packed so that 150,000 pods' worth stays small.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};

/// An immutable string map, sorted by key, in two allocations.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    text: Box<str>,
    /// Where each entry's key and value end in `text`.
    ends: Box<[(u32, u32)]>,
}

impl Labels {
    pub fn get(&self, key: &str) -> Option<&str> {
        if self.ends.len() > 32 {
            return self.search(key);
        }
        let mut start = 0;
        for &(key_end, value_end) in &self.ends {
            let (key_end, value_end) = (key_end as usize, value_end as usize);
            if self.text.as_bytes().get(start..key_end) == Some(key.as_bytes()) {
                return self.text.get(key_end..value_end);
            }
            start = value_end;
        }
        None
    }

    /// Slower than a scan for the handful of labels that most objects have.
    fn search(&self, key: &str) -> Option<&str> {
        let (mut low, mut high) = (0, self.ends.len());
        while low < high {
            let middle = low.midpoint(high);
            let start = middle.checked_sub(1).map_or(0, |before| self.ends[before].1 as usize);
            let (key_end, value_end) = (self.ends[middle].0 as usize, self.ends[middle].1 as usize);
            match self.text.get(start..key_end)?.cmp(key) {
                std::cmp::Ordering::Less => low = middle + 1,
                std::cmp::Ordering::Greater => high = middle,
                std::cmp::Ordering::Equal => return self.text.get(key_end..value_end),
            }
        }
        None
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut start = 0;
        self.ends.iter().map_while(move |&(key_end, value_end)| {
            let key = self.text.get(start..key_end as usize)?;
            start = value_end as usize;
            Some((key, self.text.get(key_end as usize..start)?))
        })
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    #[inline]
    pub fn is_subset_of(&self, other: &Self) -> bool {
        self.iter().all(|(key, value)| other.get(key) == Some(value))
    }

    #[must_use]
    pub fn with(&self, key: &str, value: &str) -> Self {
        self.iter().filter(|(own, _)| *own != key).chain([(key, value)]).collect()
    }

    /// Copies nothing if no key is unwanted.
    #[must_use]
    pub fn without(self, is_unwanted: impl Fn(&str) -> bool) -> Self {
        if self.iter().any(|(key, _)| is_unwanted(key)) {
            return self.filtered(|key| !is_unwanted(key));
        }
        self
    }

    #[must_use]
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> Self {
        self.iter().filter(|(key, _)| keep(key)).collect()
    }
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut entries: Vec<(K, V)> = entries.into_iter().collect();
        entries.sort_by(|a, b| a.0.as_ref().cmp(b.0.as_ref()));
        let mut text = String::with_capacity(
            entries.iter().map(|(k, v)| k.as_ref().len() + v.as_ref().len()).sum(),
        );
        let ends = entries
            .iter()
            .map(|(key, value)| {
                (append(&mut text, key.as_ref()), append(&mut text, value.as_ref()))
            })
            .collect();
        Self { text: text.into(), ends }
    }
}

/// Returns where the part ends.
fn append(text: &mut String, part: &str) -> u32 {
    text.push_str(part);
    u32::try_from(text.len()).unwrap_or(u32::MAX)
}

impl fmt::Debug for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl fmt::Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            &self.iter().map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join(","),
        )
    }
}

impl serde::Serialize for Labels {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        /// Borrows from the input where it can, which a bare `Cow` never does.
        #[derive(serde::Deserialize)]
        #[serde(transparent)]
        struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

        struct LabelsVisitor;

        impl<'de> Visitor<'de> for LabelsVisitor {
            type Value = Labels;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Labels, A::Error> {
                std::iter::from_fn(|| map.next_entry::<Text, Text>().transpose())
                    .map(|entry| entry.map(|(key, value)| (key.0, value.0)))
                    .collect()
            }
        }

        deserializer.deserialize_map(LabelsVisitor)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_key_is_found_in_a_small_map_and_a_large_one() {
        for size in [3, 100] {
            let labels: super::Labels =
                (0..size).map(|n| (format!("k{n}"), format!("v{n}"))).collect();
            assert!((0..size).all(|n| labels.get(&format!("k{n}")) == Some(&format!("v{n}"))));
            assert_eq!([labels.get("k"), labels.get("k1v1"), labels.get("z")], [None; 3]);
        }
    }
}
