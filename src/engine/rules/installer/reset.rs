//! Resets in other objects: live values that a run of the installer would overwrite.

use serde_json::{Value, json};

use super::config::Config;
use super::edit::Edit;
use super::secrets::may_record;
use super::state::is_closed;
use super::update::Update;
use crate::engine::policy::InstallerPolicySpec;
use crate::engine::policy::installer::{Component, Field, Target};
use crate::model::cluster::{Cluster, kinds};
use crate::objects::field_path::{FieldPath, children};
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef, last_applied, managers_of};
use crate::objects::redact::{is_hidden, mask_of};
use crate::objects::same;
use crate::objects::workload::WorkloadKind;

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
    pub fn place(&self) -> String {
        format!("{} {}", self.target, self.path)
    }

    /// With no pin and no closed gate, every edit would be denied for ever.
    pub fn is_unavoidable(&self, edit: &Edit) -> bool {
        self.pin.is_none() && !is_closed(self.component, &edit.old)
    }
}

#[derive(Default)]
pub(super) struct Prediction<'a> {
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
    fn all_of(target: &'a Target, cluster: &Cluster) -> Vec<Self> {
        let mut leaves = Vec::new();
        for field in &target.fields {
            let mut paths = Vec::new();
            collect_leaves(FieldPath::default(), &field.default, &mut paths);
            leaves.extend(paths.into_iter().map(|within| Self {
                field,
                within,
                nodes: cluster.nodes.len(),
            }));
        }
        leaves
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

    /// What a run would write: the pinned value, or else the default for this many nodes.
    fn rendered<'c>(&'c self, config: &'c Config) -> Option<&'c Value> {
        let larger =
            self.field.from_nodes.as_ref().filter(|larger| self.nodes >= usize::from(larger.count));
        self.pinned(config).or_else(|| {
            self.within.get(larger.map_or(&self.field.default, |larger| &larger.default))
        })
    }

    /// Whether the live value was set by hand. What the installer last applied says most. Failing
    /// that, what it would render from the config as it was `before`, and failing that, who wrote
    /// the field.
    fn is_tuned(&self, live: &Value, before: &Config) -> bool {
        let path = self.path();
        let applied = last_applied(live);
        let applied = applied.as_ref().and_then(|manifest| path.get(manifest));
        if let Some(expected) = applied.or_else(|| self.rendered(before)) {
            return !same(path.get(live), Some(expected));
        }
        let managers = managers_of(live, &path.keys().collect::<Vec<_>>());
        managers
            .iter()
            .any(|manager| manager.starts_with("kubectl-") && *manager != CLIENT_SIDE_APPLY)
    }
}

fn collect_leaves(path: FieldPath, value: &Value, paths: &mut Vec<FieldPath>) {
    if !value.is_object() {
        return paths.push(path);
    }
    for (step, child) in children(value) {
        collect_leaves(path.then(step), child, paths);
    }
}

/// A component's run on one of its targets, under one config.
struct Run<'a, 'c> {
    policy: &'a InstallerPolicySpec,
    component: &'a Component,
    target: &'a ObjectRef,
    config: &'c Config,
}

impl<'a> Run<'a, '_> {
    /// `None` if the run would leave the live value as it is.
    fn reset(&self, leaf: &Leaf, live: &Value, is_tuned: bool) -> Option<Reset<'a>> {
        let path = leaf.path();
        let value = path.get(live)?;
        let rendered = leaf.rendered(self.config);
        if same(Some(value), rendered) || (rendered.is_none() && !is_tuned) {
            return None;
        }
        let pin_in_use = leaf.pins().find(|pin| self.config.get(pin).is_some());
        if rendered.is_some_and(|rendered| self.may_be_equal(value, rendered, pin_in_use.is_some()))
        {
            return None;
        }
        let pin = pin_in_use.or_else(|| leaf.pins().next());
        let is_shown = |value: &Value| {
            leaf.pins().chain([path.clone()]).all(|path| may_record(self.policy, &path, value))
        };
        let shown = rendered.filter(|rendered| is_shown(value) && is_shown(rendered));
        let values = shown.map(|rendered| (value.clone(), rendered.clone()));
        Some(Reset { component: self.component, target: self.target, path, values, pin, is_tuned })
    }

    /// For values that a snapshot hides. It shows one that equals a default, but only in a target
    /// that it holds for no other reason.
    fn may_be_equal(&self, live: &Value, rendered: &Value, is_pinned: bool) -> bool {
        let is_unknown = is_hidden(live) && (is_pinned || kinds::of(self.target).is_some());
        is_unknown
            || is_hidden(rendered)
            || *live == mask_of(rendered)
            || *rendered == mask_of(live)
    }
}

fn is_enabled(component: &Component, config: &Config) -> bool {
    component.runs_if.iter().all(|condition| config.holds(condition))
        && !component.skipped_if.iter().any(|condition| config.holds(condition))
}

/// What the run that an edit starts would reset, but for the fields that the edit itself sets.
pub(super) fn of_edit<'a>(edit: &Edit<'a>, cluster: &Cluster) -> Prediction<'a> {
    let Edit { policy, old, new } = edit;
    let changes_settings = !old.changes(new, policy).is_empty();
    let mut outlook = Prediction::default();
    for (component, target) in policy.targets() {
        let is_due = is_enabled(component, new) && !is_closed(component, new);
        let is_triggered = changes_settings || is_closed(component, old);
        if !is_due || !is_triggered {
            continue;
        }
        let live = match live_target(target, cluster) {
            Ok(Some(live)) => live,
            Ok(None) => continue,
            Err(reason) => {
                outlook.skipped.push((&target.object, reason));
                continue;
            }
        };
        let run = Run { policy, component, target: &target.object, config: new };
        for leaf in Leaf::all_of(target, cluster) {
            if same(leaf.pinned(old), leaf.pinned(new)) {
                outlook.resets.extend(run.reset(&leaf, live, leaf.is_tuned(live, old)));
            }
        }
    }
    outlook
}

/// The target if it exists, or why it cannot be judged.
fn live_target<'c>(target: &Target, cluster: &'c Cluster) -> Result<Option<&'c Value>, String> {
    let Some(found) = cluster.installer_objects.get(&target.object) else { return Ok(None) };
    let live = found.as_ref().map_err(Clone::clone)?;
    match cluster.gap(&kinds::NODES) {
        Some(gap) if target.fields.iter().any(|field| field.from_nodes.is_some()) => {
            Err(gap.to_string())
        }
        _ => Ok(Some(live)),
    }
}

fn stored_config(policy: &InstallerPolicySpec, cluster: &Cluster) -> Option<Config> {
    let stored = cluster.installer_objects.get(&policy.config)?.as_ref().ok()?;
    Some(Config::new(stored, policy))
}

/// The values that an update of a target sets, and that the installer would undo.
pub(super) fn of_hand_edit<'a>(
    policy: &'a InstallerPolicySpec,
    update: &Update,
    cluster: &Cluster,
) -> Vec<Reset<'a>> {
    let Some(config) = stored_config(policy, cluster) else { return Vec::new() };
    // The scale of a custom resource need not be its `spec.replicas`: a Prometheus's is its shards.
    if update.request.is_scale && WorkloadKind::of(update.request.subject).is_none() {
        return Vec::new();
    }
    let (old, new) = if update.request.is_scale {
        (&as_workload(update.old), &as_workload(update.new))
    } else {
        (update.old, update.new)
    };
    let mut resets = Vec::new();
    for (component, target) in policy.targets() {
        if !target.object.covers(update.request.subject) || !is_enabled(component, &config) {
            continue;
        }
        let run = Run { policy, component, target: &target.object, config: &config };
        for leaf in Leaf::all_of(target, cluster) {
            if !same(leaf.path().get(old), leaf.path().get(new)) {
                resets.extend(run.reset(&leaf, new, true));
            }
        }
    }
    resets
}

/// The one field that a Scale shares with its workload. It leaves out 0 replicas.
fn as_workload(scale: &Value) -> Value {
    json!({"spec": {"replicas": scale["spec"]["replicas"].as_i64().unwrap_or(0)}})
}

/// The hand-tuned values that each component's next run would reset.
pub(super) fn of_next_run<'a>(
    policy: &'a InstallerPolicySpec,
    cluster: &Cluster,
) -> Vec<Reset<'a>> {
    let Some(config) = stored_config(policy, cluster) else { return Vec::new() };
    let knows_nodes = cluster.gap(&kinds::NODES).is_none();
    let mut resets = Vec::new();
    for (component, target) in
        policy.targets().filter(|(component, _)| is_enabled(component, &config))
    {
        let Some(Ok(live)) = cluster.installer_objects.get(&target.object) else { continue };
        let run = Run { policy, component, target: &target.object, config: &config };
        for leaf in Leaf::all_of(target, cluster) {
            let is_default_known = knows_nodes || leaf.field.from_nodes.is_none();
            if is_default_known && leaf.is_tuned(live, &config) {
                resets.extend(run.reset(&leaf, live, true));
            }
        }
    }
    resets
}
