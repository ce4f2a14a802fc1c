//! Resets in other objects: live values that a run of the installer would overwrite.

use serde_json::Value;

use super::config::{Config, same};
use super::state::is_closed;
use super::{Edit, secrets};
use crate::cluster::{Cluster, kinds};
use crate::objects::field_path::{FieldPath, children};
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef, last_applied, managers_of};
use crate::policy::InstallerPolicySpec;
use crate::policy::installer::{Component, Field};
use crate::rules::Request;

pub(super) struct Reset<'a> {
    pub component: &'a Component,
    pub target: &'a ObjectRef,
    pub path: FieldPath,
    /// The live value and the one that a run would write, unless they are unknown or secret.
    pub values: Option<(Value, Value)>,
    /// The path in the config that would keep the live value.
    pub pin: Option<FieldPath>,
    /// The live value was set by hand, and not by an earlier run.
    pub is_tuned: bool,
}

impl Reset<'_> {
    /// With no pin and no closed gate, every edit would be denied for ever.
    pub fn is_unavoidable(&self, edit: &Edit) -> bool {
        self.pin.is_none() && !is_closed(self.component, &edit.old)
    }
}

#[derive(Default)]
pub(super) struct Outlook<'a> {
    pub resets: Vec<Reset<'a>>,
    /// The targets that could not be looked at, and why.
    pub skipped: Vec<(&'a ObjectRef, String)>,
}

/// One value of a target: a field, or one key of a field that is a mapping.
struct Leaf<'a> {
    field: &'a Field,
    within: FieldPath,
    nodes: usize,
}

impl<'a> Leaf<'a> {
    fn all(field: &'a Field, cluster: &Cluster) -> Vec<Self> {
        fn walk(path: FieldPath, value: &Value, paths: &mut Vec<FieldPath>) {
            if value.is_object() {
                children(value).for_each(|(step, child)| walk(path.then(step), child, paths))
            } else {
                paths.push(path)
            }
        }
        let mut paths = Vec::new();
        walk(FieldPath::default(), &field.default, &mut paths);
        paths.into_iter().map(|within| Self { field, within, nodes: cluster.nodes.len() }).collect()
    }

    fn path(&self) -> FieldPath {
        self.field.path.join(&self.within)
    }

    fn pins(&self) -> impl Iterator<Item = FieldPath> {
        self.field.pins.iter().map(|pin| pin.join(&self.within))
    }

    fn pinned<'c>(&self, config: &'c Config) -> Option<&'c Value> {
        self.pins().find_map(|pin| config.get(&pin))
    }

    fn rendered<'c>(&'c self, config: &'c Config) -> Option<&'c Value> {
        let larger =
            self.field.from_nodes.as_ref().filter(|larger| self.nodes >= usize::from(larger.count));
        self.pinned(config).or_else(|| {
            self.within.get(larger.map_or(&self.field.default, |larger| &larger.default))
        })
    }

    /// What the installer last applied says most. Failing that, what it would render, or who wrote the field.
    fn is_tuned(&self, live: &Value, before: &Config) -> bool {
        let path = self.path();
        match last_applied(live)
            .as_ref()
            .and_then(|applied| path.get(applied))
            .or_else(|| self.rendered(before))
        {
            Some(expected) => !same(path.get(live), Some(expected)),
            None => managers_of(live, &path.keys().collect::<Vec<_>>())
                .iter()
                .any(|manager| manager.starts_with("kubectl-") && *manager != CLIENT_SIDE_APPLY),
        }
    }
}

/// One target under one config.
struct Run<'a, 'c> {
    policy: &'a InstallerPolicySpec,
    component: &'a Component,
    target: &'a ObjectRef,
    config: &'c Config,
}

impl<'a> Run<'a, '_> {
    fn reset(&self, leaf: &Leaf, live: &Value, is_tuned: bool) -> Option<Reset<'a>> {
        let (path, rendered) = (leaf.path(), leaf.rendered(self.config));
        let value = path.get(live)?;
        if same(Some(value), rendered) || (rendered.is_none() && !is_tuned) {
            return None;
        }
        let pin =
            leaf.pins().find(|pin| self.config.get(pin).is_some()).or_else(|| leaf.pins().next());
        let is_secret = leaf
            .pins()
            .chain([path.clone()])
            .any(|path| secrets::is_secret(self.policy, &path, Some(value)));
        let values =
            rendered.filter(|_| !is_secret).map(|rendered| (value.clone(), rendered.clone()));
        Some(Reset { component: self.component, target: self.target, path, values, pin, is_tuned })
    }
}

fn is_enabled(component: &Component, config: &Config) -> bool {
    component.runs_if.iter().all(|condition| config.holds(condition))
        && !component.skipped_if.iter().any(|condition| config.holds(condition))
}

/// What the run that an edit starts would reset, but for the fields that the edit itself sets.
pub(super) fn of_edit<'a>(edit: &Edit<'a>, cluster: &Cluster) -> Outlook<'a> {
    let Edit { policy, old, new } = edit;
    let starts_a_run = !old.changes(new, policy).is_empty();
    let runs = |component: &Component| {
        is_enabled(component, new)
            && !is_closed(component, new)
            && (starts_a_run || is_closed(component, old))
    };
    let mut outlook = Outlook::default();
    for (component, target) in policy.targets().filter(|(component, _)| runs(component)) {
        let needs_nodes = target.fields.iter().any(|field| field.from_nodes.is_some());
        let live = match (
            cluster.installer_objects.get(&target.object),
            &cluster.gap(&kinds::NODES).filter(|_| needs_nodes).map(|gap| gap.to_string()),
        ) {
            (None, _) => continue,
            (Some(Ok(live)), None) => live,
            (Some(Err(reason)), _) | (_, Some(reason)) => {
                outlook.skipped.push((&target.object, reason.clone()));
                continue;
            }
        };
        let run = Run { policy, component, target: &target.object, config: new };
        let leaves = target.fields.iter().flat_map(|field| Leaf::all(field, cluster));
        let untouched = leaves.filter(|leaf| same(leaf.pinned(old), leaf.pinned(new)));
        outlook
            .resets
            .extend(untouched.filter_map(|leaf| run.reset(&leaf, live, leaf.is_tuned(live, old))));
    }
    outlook
}

fn stored_config(policy: &InstallerPolicySpec, cluster: &Cluster) -> Option<Config> {
    Some(Config::new(cluster.installer_objects.get(&policy.config)?.as_ref().ok()?, policy))
}

/// The values that an update of a target sets, and that the installer would undo.
pub(super) fn of_hand_edit<'a>(
    policy: &'a InstallerPolicySpec,
    request: Request,
    old: &Value,
    new: &Value,
    cluster: &Cluster,
) -> Vec<Reset<'a>> {
    let Some(config) = stored_config(policy, cluster) else { return Vec::new() };
    // A Scale leaves out 0 replicas.
    let scaled = |scale: &Value| serde_json::json!({"spec": {"replicas": scale["spec"]["replicas"].as_i64().unwrap_or(0)}});
    let (old, new) = if request.is_scale { (&scaled(old), &scaled(new)) } else { (old, new) };
    let mut resets = Vec::new();
    for (component, target) in policy
        .targets()
        .filter(|(c, target)| target.object.covers(request.subject) && is_enabled(c, &config))
    {
        let run = Run { policy, component, target: &target.object, config: &config };
        let leaves = target.fields.iter().flat_map(|field| Leaf::all(field, cluster));
        let edited = leaves.filter(|leaf| !same(leaf.path().get(old), leaf.path().get(new)));
        resets.extend(edited.filter_map(|leaf| run.reset(&leaf, new, true)));
    }
    resets
}

/// The hand-tuned values that each component's next run would reset.
pub(super) fn standing<'a>(policy: &'a InstallerPolicySpec, cluster: &Cluster) -> Vec<Reset<'a>> {
    let Some(config) = stored_config(policy, cluster) else { return Vec::new() };
    let mut resets = Vec::new();
    for (component, target) in
        policy.targets().filter(|(component, _)| is_enabled(component, &config))
    {
        let Some(Ok(live)) = cluster.installer_objects.get(&target.object) else { continue };
        let run = Run { policy, component, target: &target.object, config: &config };
        let known = target
            .fields
            .iter()
            .filter(|field| field.from_nodes.is_none() || cluster.gap(&kinds::NODES).is_none());
        let tuned = known
            .flat_map(|field| Leaf::all(field, cluster))
            .filter(|leaf| leaf.is_tuned(live, &config));
        resets.extend(tuned.filter_map(|leaf| run.reset(&leaf, live, true)));
    }
    resets
}
