//! `--to`: how the nodes after an upgrade differ from those before it. Labels and taints are
//! spelled as `kubectl label` and `kubectl taint` take them.

use crate::cli::failure::Failure;
use crate::model::cluster::projections::Node;
use crate::model::cluster::view::View;
use crate::model::scheduling::simulate::upgrade::NodeEdit;
use crate::objects::affinity::{ARCH, HOSTNAME, ZONE_KEYS};
use crate::objects::quantity::Quantity;
use crate::objects::resources::Resource;
use crate::objects::taint::Taint;

const EFFECTS: [&str; 3] = ["NoSchedule", "NoExecute", "PreferNoSchedule"];
const LONGEST_NAME: usize = 63;
/// A short name, the label that it stands for, and the older label that a node keeps equal to that.
const WELL_KNOWN: [[&str; 3]; 3] = [
    ["arch", ARCH, "beta.kubernetes.io/arch"],
    ["os", "kubernetes.io/os", "beta.kubernetes.io/os"],
    ["zone", ZONE_KEYS[0], ZONE_KEYS[1]],
];

pub fn edits(changes: &[String], view: &View) -> Result<Vec<NodeEdit>, Failure> {
    let mut all = Vec::new();
    for change in changes {
        let place = |cause: String| Failure::at(format_args!("--to {change:?}"), cause);
        all.extend(edits_of(change.trim(), view).map_err(place)?);
    }
    Ok(all)
}

fn edits_of(change: &str, view: &View) -> Result<Vec<NodeEdit>, String> {
    let (change, is_removal) =
        change.strip_suffix('-').map_or((change, false), |rest| (rest, true));
    let (pair, effect) =
        change.split_once(':').map_or((change, None), |(pair, effect)| (pair, Some(effect)));
    let (key, value) = pair.split_once('=').map_or((pair, None), |(key, value)| (key, Some(value)));
    let (prefix, name) = key.rsplit_once('/').unwrap_or(("", key));
    if name.is_empty() || !is_a_name(name) || !prefix.split('.').all(is_a_name) {
        return Err(format!("{key:?} is not the name of a resource, a label or a taint"));
    }
    match (value, effect, is_removal) {
        (_, Some(effect), _) if !EFFECTS.contains(&effect) => {
            Err(format!("a taint's effect is one of {}", EFFECTS.join(", ")))
        }
        (_, Some(_), true) | (None, None, true) => removals(key, effect, view),
        (_, Some(effect), false) => {
            let value = label_value(value.unwrap_or_default())?.into();
            Ok(vec![NodeEdit::Taint(Taint { value, ..Taint::of(key, effect) })])
        }
        (Some(value), None, false) if is_a_resource(key, view) => Ok(vec![resource(key, value)?]),
        (Some(value), None, false) => labels(key, value, view),
        _ => Err("it is not like memory=8Gi, KEY=VALUE, KEY=VALUE:NoSchedule or KEY-".into()),
    }
}

fn any_node(view: &View, test: impl Fn(&Node) -> bool) -> bool {
    view.nodes().iter().any(|(_, node)| test(node))
}

/// An extended resource is spelled like a label, so it is one that a node lists or a pod requests.
fn is_a_resource(key: &str, view: &View) -> bool {
    let resource = Resource::from(key);
    !matches!(resource, Resource::Other(_))
        || resource.is_hugepages()
        || any_node(view, |node| node.allocatable.get(&resource) > 0)
        || view.index().pods.all().any(|pods| pods.shape.requests.get(&resource) > 0)
}

fn resource(key: &str, value: &str) -> Result<NodeEdit, String> {
    let resource = Resource::from(key);
    let quantity = value.parse::<Quantity>().map_err(|error| error.to_string())?;
    if quantity < Quantity::from_units(0) {
        return Err(format!("a node's {resource} cannot be negative"));
    }
    Ok(NodeEdit::Resource(resource.clone(), resource.round(quantity)))
}

fn labels(key: &str, value: &str, view: &View) -> Result<Vec<NodeEdit>, String> {
    let is_known = |key: &str| any_node(view, |node| node.labels.get(key).is_some());
    let well_known = WELL_KNOWN
        .iter()
        .find(|[short, label, _]| key == *label || (key == *short && !is_known(short)));
    let keys = match well_known {
        Some([_, label, older]) => {
            [*label].into_iter().chain(is_known(older).then_some(*older)).collect()
        }
        None if key == HOSTNAME => return Err("each node has a hostname of its own".into()),
        None if !key.contains('/') && !is_known(key) && value.parse::<Quantity>().is_ok() => {
            return Err(format!(
                "no node has a resource or a label {key}. The resources are cpu, memory, \
                 ephemeral-storage, pods and extended ones"
            ));
        }
        None => vec![key],
    };
    let value = label_value(value)?;
    Ok(keys.into_iter().map(|key| NodeEdit::Label(key.into(), Some(value.into()))).collect())
}

/// Without an `effect`, of the label and of all taints with this key.
fn removals(key: &str, effect: Option<&str>, view: &View) -> Result<Vec<NodeEdit>, String> {
    let effects = EFFECTS.into_iter().filter(|own| effect.is_none_or(|only| only == *own));
    let mut edits: Vec<_> = effects.map(|own| NodeEdit::NoTaint(Taint::of(key, own))).collect();
    edits.extend(effect.is_none().then(|| NodeEdit::Label(key.into(), None)));
    let has_it =
        |node: &Node| node.has_taint(key) || (effect.is_none() && node.labels.get(key).is_some());
    if effect == Some("PreferNoSchedule") || any_node(view, has_it) {
        Ok(edits)
    } else {
        Err(format!("no node has {key}"))
    }
}

fn label_value(value: &str) -> Result<&str, String> {
    if is_a_name(value) {
        return Ok(value);
    }
    Err(format!(
        "{value:?} is not a label's value, which has up to {LONGEST_NAME} letters, digits and -_."
    ))
}

fn is_a_name(text: &str) -> bool {
    text.len() <= LONGEST_NAME
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
