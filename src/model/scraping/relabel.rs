//! Runs a job's rules on one target's labels.
//!
//! The index does not hold everything that a rule can read, such as a pod's address. What is made of
//! an unknown value is unknown too, and a rule that decides by one leaves the target unsure.

use md5::{Digest, Md5};

use super::discovery::POD_IP;
use super::job::Job;
use super::label_set::{ANYTHING, LabelSet, is_unknown};
use super::pattern::{self, Cache};
use super::rule::{Action, Rule};
use crate::objects::deadline::checkpoint;

/// Each rule can double a value or the number of labels. Past these limits a target is unsure.
const LONGEST_VALUE: usize = 4 << 10;
const MOST_WRITTEN: usize = 1024;
const MOST_RULES: usize = 256;

#[derive(Debug, PartialEq)]
pub(super) enum Fate {
    Kept,
    /// It is kept unless something unknown drops it.
    Unsure,
    /// By the rule at this position, which read this value.
    Dropped(usize, String),
}

pub(super) fn relabel<'a>(labels: &mut LabelSet<'a>, job: &'a Job) -> Fate {
    let cache = if job.monitor.is_some() { &pattern::OF_MONITORS } else { &pattern::OF_FILES };
    let mut fate = Fate::Kept;
    for (position, rule) in job.rules.iter().enumerate() {
        if position == MOST_RULES || labels.count_written() > MOST_WRITTEN {
            return Fate::Unsure;
        }
        if position % 16 == 0 {
            checkpoint();
        }
        let value = source(labels, rule);
        match apply(labels, rule, &value, cache) {
            Some(true) => {}
            Some(false) => return Fate::Dropped(position, value),
            None if rule.target_label.is_empty() || rule.is_filter() => fate = Fate::Unsure,
            None => labels.set(&*rule.target_label, ANYTHING),
        }
    }
    fate
}

fn source(labels: &LabelSet, rule: &Rule) -> String {
    let values: Vec<_> = rule.source_labels.iter().map(|name| labels.get(name)).collect();
    let separator = rule.separator.as_deref().unwrap_or(";");
    let length: usize = values.iter().map(|value| value.len() + separator.len()).sum();
    if length > LONGEST_VALUE { ANYTHING.into() } else { values.join(separator) }
}

/// Whether the target stays. `None` if the rule's effect is not known.
fn apply<'a>(
    labels: &mut LabelSet<'a>,
    rule: &'a Rule,
    value: &str,
    cache: &Cache,
) -> Option<bool> {
    if rule.condition.is_some() || rule.has_variables() {
        return None;
    }
    let target = &*rule.target_label;
    match rule.action {
        Action::Keep => return matches(rule, value, cache),
        Action::Drop => return matches(rule, value, cache).map(|matches| !matches),
        Action::KeepEqual => return are_equal([value, labels.get(target)]),
        Action::DropEqual => return are_equal([value, labels.get(target)]).map(|equal| !equal),
        Action::KeepIfEqual | Action::DropIfEqual => {
            let are_equal = are_equal(rule.source_labels.iter().map(|name| labels.get(name)))?;
            return Some(are_equal == (rule.action == Action::KeepIfEqual));
        }
        Action::Replace => replace(labels, rule, value, cache)?,
        Action::Lowercase => labels.set(target, known(value)?.to_lowercase()),
        Action::Uppercase => labels.set(target, known(value)?.to_uppercase()),
        Action::HashMod => labels.set(target, hash(value)?.checked_rem(rule.modulus)?.to_string()),
        Action::LabelMap => map_names(labels, rule, cache)?,
        Action::LabelDrop | Action::LabelKeep => drop_names(labels, rule, cache)?,
        Action::Other => return None,
    }
    Some(true)
}

fn known(value: &str) -> Option<&str> {
    (!is_unknown(value)).then_some(value)
}

fn matches(rule: &Rule, value: &str, cache: &Cache) -> Option<bool> {
    if rule.depends_on_what_is_unknown_in(value) {
        return None;
    }
    cache.matches(rule.regex(), value)
}

fn are_equal<'v>(values: impl IntoIterator<Item = &'v str>) -> Option<bool> {
    let values: Vec<_> = values.into_iter().map(known).collect::<Option<_>>()?;
    Some(values.windows(2).all(|pair| pair[0] == pair[1]))
}

fn hash(value: &str) -> Option<u64> {
    let digest = Md5::digest(known(value).filter(|value| !value.contains(POD_IP))?);
    Some(u64::from_be_bytes(*digest.last_chunk()?))
}

fn replace(labels: &mut LabelSet, rule: &Rule, value: &str, cache: &Cache) -> Option<()> {
    if rule.depends_on_what_is_unknown_in(value) {
        return None;
    }
    let Some(captures) = cache.compiled(rule.regex())?.captures(value) else { return Some(()) };
    let name = expanded(&captures, &rule.target_label)?;
    if is_label_name(&name) {
        labels.set(name, expanded(&captures, rule.replacement())?);
    }
    Some(())
}

fn map_names(labels: &mut LabelSet, rule: &Rule, cache: &Cache) -> Option<()> {
    let regex = cache.compiled(rule.regex())?;
    let mut mapped = Vec::new();
    for (name, value) in labels.iter().filter(|(name, _)| regex.is_match(name)) {
        mapped.push((
            name,
            expanded(&regex.captures(name)?, rule.replacement())?,
            value.to_owned(),
        ));
    }
    // Of two labels that get one new name, the later by its old name wins.
    mapped.sort_unstable();
    let mapped: Vec<_> = mapped.into_iter().map(|(_, name, value)| (name, value)).collect();
    mapped.into_iter().take(MOST_WRITTEN + 1).for_each(|(name, value)| labels.set(name, value));
    Some(())
}

fn drop_names(labels: &mut LabelSet, rule: &Rule, cache: &Cache) -> Option<()> {
    let mut dropped = Vec::new();
    for (name, _) in labels.iter() {
        if cache.matches(rule.regex(), name)? == (rule.action == Action::LabelDrop) {
            dropped.push(name.to_owned());
        }
    }
    dropped.into_iter().take(MOST_WRITTEN + 1).for_each(|name| labels.set(name, ""));
    Some(())
}

fn expanded(captures: &regex::Captures, template: &str) -> Option<String> {
    if template.len() > LONGEST_VALUE {
        return None;
    }
    let mut text = String::new();
    captures.expand(template, &mut text);
    (text.len() <= LONGEST_VALUE).then_some(text)
}

fn is_label_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl Rule {
    fn is_filter(&self) -> bool {
        matches!(self.action, Action::Keep | Action::Drop | Action::KeepEqual | Action::DropEqual)
    }

    /// A reloader or vmagent fills these in from its environment.
    fn has_variables(&self) -> bool {
        ["$(", "${", "%{"].iter().any(|start| self.regex().contains(start))
    }

    /// The pod's address is made up, so it answers for its form, and not for an expression that names
    /// a network.
    fn depends_on_what_is_unknown_in(&self, value: &str) -> bool {
        let regex = self.regex();
        let names_a_network = || {
            let mut pairs = regex.as_bytes().windows(2);
            pairs.any(|pair| pair[0].is_ascii_digit() && matches!(pair[1], b'.' | b'\\'))
        };
        match regex {
            "(.*)" | ".*" => false,
            "(.+)" | ".+" | "" | "true" | "false" => value.contains(ANYTHING),
            _ => is_unknown(value) || (value.contains(POD_IP) && names_a_network()),
        }
    }
}
