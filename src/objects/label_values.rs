//! Sets of label values, for reasoning about nodes that do not exist yet.
//!
//! A selector is tested against a node's labels. A node pool has no labels, only requirements of
//! its own, so the question becomes whether the two leave any value in common.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::selector::Operator;

const MOST_SHOWN: usize = 6;

/// The values that one label may have, and whether it may have none.
#[derive(Debug, Clone, PartialEq, Hash)]
pub struct LabelValues {
    present: Present,
    may_be_absent: bool,
}

#[derive(Debug, Clone, PartialEq, Hash)]
enum Present {
    Listed(BTreeSet<String>),
    /// Any value that is not excluded. With a range, only the integers in it.
    AllBut {
        excluded: BTreeSet<String>,
        integers: Option<RangeInclusive<i64>>,
    },
}

impl LabelValues {
    pub fn any() -> Self {
        Self::of(Operator::NotIn, &[])
    }

    pub fn absent() -> Self {
        Self::of(Operator::DoesNotExist, &[])
    }

    pub fn only(value: &str) -> Self {
        Self::of(Operator::In, &[value.into()])
    }

    pub fn integers(range: RangeInclusive<i64>) -> Self {
        let present = Present::AllBut { excluded: BTreeSet::new(), integers: Some(range) };
        Self { present, may_be_absent: false }
    }

    /// What a requirement accepts. A bound that is not an integer only asks for the label.
    pub fn of(operator: Operator, values: &[String]) -> Self {
        let bound = values.first().and_then(|bound| bound.parse::<i64>().ok());
        let given = || values.iter().cloned().collect();
        let all_but = |excluded| Present::AllBut { excluded, integers: None };
        let (present, may_be_absent) = match (operator, bound) {
            (Operator::Gt, Some(low)) => return Self::integers(low.saturating_add(1)..=i64::MAX),
            (Operator::Lt, Some(high)) => return Self::integers(i64::MIN..=high.saturating_sub(1)),
            (Operator::In, _) => (Present::Listed(given()), false),
            (Operator::NotIn, _) => (all_but(given()), true),
            (Operator::DoesNotExist, _) => (Present::Listed(BTreeSet::new()), true),
            (Operator::Exists | Operator::Gt | Operator::Lt, _) => {
                (all_but(BTreeSet::new()), false)
            }
        };
        Self { present, may_be_absent }
    }

    #[must_use]
    pub fn or_absent(self) -> Self {
        Self { may_be_absent: true, ..self }
    }

    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let present = match (&self.present, &other.present) {
            (Present::Listed(values), rest) | (rest, Present::Listed(values)) => {
                Present::Listed(values.iter().filter(|one| rest.allows(one)).cloned().collect())
            }
            (
                Present::AllBut { excluded, integers },
                Present::AllBut { excluded: more_excluded, integers: other_integers },
            ) => Present::AllBut {
                excluded: excluded | more_excluded,
                integers: integers.iter().chain(other_integers).cloned().reduce(overlap),
            },
        };
        Self { present, may_be_absent: self.may_be_absent && other.may_be_absent }
    }

    pub fn contains(&self, value: &str) -> bool {
        self.present.allows(value)
    }

    pub fn is_empty(&self) -> bool {
        !self.may_be_absent && !self.may_be_present()
    }

    pub fn may_be_absent(&self) -> bool {
        self.may_be_absent
    }

    pub fn may_be_present(&self) -> bool {
        match &self.present {
            Present::Listed(values) => !values.is_empty(),
            Present::AllBut { integers, .. } => integers.as_ref().is_none_or(|all| !all.is_empty()),
        }
    }

    /// Every value, if the label is sure to have one from a list.
    pub fn listed(&self) -> Option<&BTreeSet<String>> {
        match &self.present {
            Present::Listed(values) if !self.may_be_absent => Some(values),
            _ => None,
        }
    }

    /// The range, if the label is sure to be an integer in one.
    pub fn range(&self) -> Option<&RangeInclusive<i64>> {
        match &self.present {
            Present::AllBut { integers, .. } if !self.may_be_absent => integers.as_ref(),
            _ => None,
        }
    }

    /// As a selector on `key`, such as `zone in (a,b)`.
    pub fn as_selector(&self, key: &str) -> String {
        match &self.present {
            Present::Listed(values) => match values.len() {
                0 => format!("!{key}"),
                1 => format!("{key}={}", joined(values)),
                _ => format!("{key} in ({})", joined(values)),
            },
            Present::AllBut { excluded, integers } => {
                let (low, high) = integers.clone().unwrap_or(i64::MIN..=i64::MAX).into_inner();
                let parts = [
                    (low > i64::MIN).then(|| format!("{key}>{}", low - 1)),
                    (high < i64::MAX).then(|| format!("{key}<{}", high + 1)),
                    (!excluded.is_empty()).then(|| format!("{key} notin ({})", joined(excluded))),
                ];
                let parts: Vec<_> = parts.into_iter().flatten().collect();
                if parts.is_empty() { key.into() } else { parts.join(",") }
            }
        }
    }
}

impl Present {
    fn allows(&self, value: &str) -> bool {
        match self {
            Self::Listed(values) => values.contains(value),
            Self::AllBut { excluded, .. } if excluded.contains(value) => false,
            Self::AllBut { integers: None, .. } => true,
            Self::AllBut { integers: Some(range), .. } => {
                value.parse().is_ok_and(|number| range.contains(&number))
            }
        }
    }
}

/// A pool can list hundreds of instance types.
fn joined(values: &BTreeSet<String>) -> String {
    let mut shown: Vec<_> = values.iter().take(MOST_SHOWN).map(String::as_str).collect();
    if values.len() > MOST_SHOWN {
        shown.push("...");
    }
    shown.join(",")
}

fn overlap(a: RangeInclusive<i64>, b: RangeInclusive<i64>) -> RangeInclusive<i64> {
    *a.start().max(b.start())..=*a.end().min(b.end())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::objects::labels::Labels;
    use crate::objects::selector::Requirement;

    fn requirements() -> Vec<Requirement> {
        use Operator::{DoesNotExist, Exists, Gt, In, Lt, NotIn};
        let all: [(_, &[&str]); 10] = [
            (In, &["2"]),
            (In, &["4", "x"]),
            (NotIn, &["2"]),
            (NotIn, &["4", "x"]),
            (Exists, &[]),
            (DoesNotExist, &[]),
            (Gt, &["2"]),
            (Gt, &["7"]),
            (Lt, &["3"]),
            (Lt, &["8"]),
        ];
        let requirement = |(operator, values): (_, &[&str])| Requirement {
            key: "k".into(),
            operator,
            values: values.iter().map(ToString::to_string).collect(),
        };
        all.map(requirement).into()
    }

    #[test]
    fn two_requirements_intersect_exactly_if_some_node_matches_both() {
        let values = ["1", "2", "3", "4", "8", "x", "y"];
        let mut nodes = values.map(|value| Labels::from_iter([("k", value)])).to_vec();
        nodes.push(Labels::default());
        for a in requirements() {
            for b in requirements() {
                let [of_a, of_b] = [&a, &b].map(|one| LabelValues::of(one.operator, &one.values));
                let is_matched = nodes.iter().any(|node| a.matches(node) && b.matches(node));
                assert_eq!(!of_a.intersection(&of_b).is_empty(), is_matched, "{a} and {b}");
            }
        }
    }

    #[test]
    fn a_set_is_written_as_the_requirement_that_made_it() {
        for one in requirements() {
            let values = LabelValues::of(one.operator, &one.values);
            assert_eq!(values.as_selector("k"), one.to_string());
        }
    }
}
