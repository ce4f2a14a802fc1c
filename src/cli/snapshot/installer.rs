//! What a snapshot keeps of an installer's config, and of its targets.

use serde_json::{Value, json};

use super::Slimmer;
use super::slim::{retain_in, typed};
use crate::engine::policy::InstallerPolicySpec;
use crate::engine::rules::installer::hide_values;
use crate::model::apply::{Schema, trim_managed_fields};
use crate::objects::meta::{ObjectRef, last_applied, set_last_applied};
use crate::objects::redact::{is_hidden, unnumbered};

impl<'a> Slimmer<'a> {
    pub fn config(&mut self, name: &ObjectRef, config: Value) -> Value {
        let managers = json!({"metadata": config["metadata"]});
        let mut item = self.slimmed_config(name, config);
        trim_managed_fields(&mut item, &managers);
        self.vault.seal(&mut item, Schema::Plain, &self.policies.installers);
        item
    }

    fn slimmed_config(&mut self, name: &ObjectRef, mut config: Value) -> Value {
        let applied = last_applied(&config);
        let mut header = json!({"metadata": config["metadata"]});
        retain_in(&mut header, "/metadata", |key| {
            matches!(key, "name" | "namespace" | "labels" | "annotations")
        });
        retain_in(&mut header, "/metadata/annotations", |key| self.keeps_annotation(key));
        self.allowed.hide(&[], &mut header, &mut unnumbered);

        retain_in(&mut config, "", |key| !matches!(key, "apiVersion" | "kind" | "metadata"));
        let policies = self.installers_of(name);
        hide_values(&mut config, &policies, &mut |path, value| {
            // A manifest need not have what the installer writes there.
            let is_state = policies
                .iter()
                .filter_map(|policy| policy.state.as_ref())
                .any(|state| path.is_within(&state.path));
            if is_state || path.after("status").is_some() {
                unnumbered(value)
            } else {
                self.vault.stand_in(value)
            }
        });
        json_patch::merge(&mut header, &config);
        let mut item = typed(name, header);
        if let Some(applied) = applied {
            set_last_applied(&mut item, &self.slimmed_config(name, applied));
        }
        item
    }

    /// Only the fields that a policy maps.
    pub fn target(&mut self, name: &ObjectRef, live: &Value) -> Value {
        let mut item = self.slimmed_target(name, live);
        trim_managed_fields(&mut item, live);
        self.vault.forget();
        item
    }

    fn slimmed_target(&mut self, name: &ObjectRef, live: &Value) -> Value {
        let policies = self.installers_of(name);
        let targets = policies.iter().flat_map(|policy| policy.targets()).map(|(_, target)| target);
        let fields =
            targets.filter(|target| target.object == *name).flat_map(|target| &target.fields);
        let (mut kept, mut unshown) = (json!({}), Vec::new());
        for field in fields {
            field.path.copy(live, &mut kept);
            if field.default.is_null() && field.pins.is_empty() {
                unshown.push(&field.path);
            }
        }
        for path in unshown {
            if let Some(value) = path.get_mut(&mut kept) {
                self.vault.hide_all(value);
            }
        }
        hide_values(&mut kept, &policies, &mut |_, value| {
            if is_hidden(value) { value.clone() } else { self.vault.stand_in(value) }
        });
        json_patch::merge(
            &mut kept,
            &json!({"metadata": {"name": name.name, "namespace": name.namespace}}),
        );
        if let Some(applied) = last_applied(live) {
            set_last_applied(&mut kept, &self.slimmed_target(name, &applied));
        }
        typed(name, kept)
    }

    fn installers_of(&self, name: &ObjectRef) -> Vec<&'a InstallerPolicySpec> {
        let all = self.policies.installer.iter().map(|policy| &policy.spec);
        all.filter(|policy| policy.names(name)).collect()
    }
}
