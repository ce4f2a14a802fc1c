//! A write of an object, and who makes it.

use serde_json::Value;

use crate::engine::rules::{Context, Request};
use crate::model::fields::{Manager, changes, managers};
use crate::model::installers::{HandEdit, Installed};
use crate::objects::meta::CLIENT_SIDE_APPLY;

#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub request: Request<'a>,
    /// Null for a create.
    pub old: &'a Value,
    pub new: &'a Value,
}

impl<'a> Write<'a> {
    /// A client that names no field manager is given one from its user agent, which shows only as the
    /// new owner of what it changes.
    pub fn manager(self) -> Manager<'a> {
        let Request { field_manager: name, is_scale, .. } = self.request;
        let mut named = Manager::named(name);
        named.applies = managers(self.new).any(|manager| manager.name == name && manager.applies);
        named.scales = is_scale;
        if !name.is_empty() {
            return named;
        }
        let changed = changes(self.old, self.new, None, false)
            .into_iter()
            .filter(|change| change.new.is_some());
        let mut owners = changed.flat_map(|change| change.field.owners(self.new));
        owners.find(|manager| !manager.applies).unwrap_or(named)
    }

    /// `check` takes a manifest for the deploy of the object's tool. A tool that takes the object over
    /// from another deploys too, but kubectl is in everybody's hands.
    pub fn is_deploy(self, installed: &Installed, context: Context) -> bool {
        if self.request.manifests.is_some() {
            return !installed.installer.is_add_on;
        }
        let manager = self.manager();
        let takes_over = !matches!(manager.name, "kubectl" | CLIENT_SIDE_APPLY)
            && context.policies.installers.has_deployer(manager.name, manager.applies);
        !self.request.is_scale && (takes_over || installed.is_run_by(manager, self.request.user))
    }

    /// Empty in a snapshot.
    pub fn uid(self) -> &'a str {
        self.old["metadata"]["uid"].as_str().unwrap_or_default()
    }

    /// The recorded edits of this very object, and not of an earlier one of its name.
    pub fn known(self, context: Context<'a>) -> impl Iterator<Item = &'a HandEdit> {
        let all = context.cluster.hand_edits.of(self.request.subject);
        all.filter(move |edit| self.uid().is_empty() || edit.uid == self.uid())
    }
}
