//! An update of an object that some policy names, as a config or as a target, and who makes it.

use serde_json::Value;

use super::edit::Edit;
use crate::engine::policy::Actors;
use crate::engine::policy::{Active, InstallerPolicySpec};
use crate::engine::rules::{Context, Request};
use crate::objects::labels::Labels;
use crate::objects::meta::managed_fields;
use crate::objects::{FieldError, Json};

pub(super) type Policy = Active<InstallerPolicySpec>;

pub(super) struct Update<'a> {
    pub request: Request<'a>,
    pub old: &'a Value,
    pub new: &'a Value,
}

impl<'a> Update<'a> {
    /// `None` for a create, for an object that no policy names, and for one that is being deleted.
    pub fn read(request: Request<'a>, context: Context) -> Result<Option<Self>, FieldError> {
        let Some(old) = request.old else { return Ok(None) };
        if !context.policies.installer.iter().any(|policy| policy.spec.names(request.subject)) {
            return Ok(None);
        }
        let update = Self { request, old: old.tree()?, new: request.object.tree()? };
        Ok(update.new["metadata"]["deletionTimestamp"].is_null().then_some(update))
    }

    pub fn is_by(&self, actors: &Actors) -> bool {
        actors.include(self.request.user, self.request.groups, self.field_manager())
    }

    /// The policies for which this is an edit of the config.
    pub fn edits<'p>(&self, context: Context<'p>) -> impl Iterator<Item = (&'p Policy, Edit<'p>)> {
        let guarding = context
            .policies
            .installer
            .iter()
            .filter(move |policy| self.is_guarded_by(&policy.spec, context));
        guarding.map(|policy| (policy, Edit::new(&policy.spec, self.old, self.new)))
    }

    fn is_guarded_by(&self, policy: &InstallerPolicySpec, context: Context) -> bool {
        let subject = self.request.subject;
        if !policy.config.covers(subject) || self.request.is_scale || self.is_by(&policy.exempt) {
            return false;
        }
        let namespace = &subject.namespace;
        // A config that the policy names is guarded even in an exempt namespace.
        let is_exempt =
            policy.config.name.is_empty() && context.policies.settings.is_exempt(namespace);
        // The old labels count, so that an edit cannot label itself out of the policy.
        let labels: Labels = Json::Tree(&self.old["metadata"]["labels"]).read().unwrap_or_default();
        policy
            .r#match
            .selects(namespace, is_exempt, &labels, || context.cluster.namespace_labels(namespace))
    }

    /// A client that names no field manager is given one from its user agent. That shows only in
    /// `managedFields`: as the entry that this update has stamped, or else as the latest.
    fn field_manager(&self) -> &str {
        if !self.request.field_manager.is_empty() {
            return self.request.field_manager;
        }
        let entries = managed_fields(self.new);
        let stamped = entries.iter().find(|entry| {
            let mut before = managed_fields(self.old).iter();
            !before.any(|old| old["manager"] == entry["manager"] && old["time"] == entry["time"])
        });
        let entry = stamped.or_else(|| entries.iter().max_by_key(|entry| entry["time"].as_str()));
        entry.and_then(|entry| entry["manager"].as_str()).unwrap_or_default()
    }
}
