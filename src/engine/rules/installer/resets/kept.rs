//! What a message, the record and a snapshot may keep of a field's value.

use serde_json::Value;

use crate::engine::policy::Policies;
use crate::engine::rules::installer::secrets::{
    is_name, is_quantity, is_sensitive, names_a_secret,
};
use crate::model::fields::{Field, Part};
use crate::model::installers::Kept;
use crate::objects::field_path::{FieldPath, children};
use crate::objects::meta::ObjectRef;
use crate::objects::redact::{is_hidden, is_mask, unnumbered};
use crate::objects::workload::WorkloadKind;

/// A longer value gets a digest, so that no one edit fills the record.
const LONGEST: usize = 200;
/// Fields of a built-in kind's `spec` that no rule reads, and that people tune.
const SETTINGS: [&str; 6] = [
    "schedule",
    "timeZone",
    "concurrencyPolicy",
    "sessionAffinity",
    "externalTrafficPolicy",
    "internalTrafficPolicy",
];
/// Labels and annotations that tools write for their own ends.
const BOOKKEEPING: [&str; 6] = [
    "plimsoll.dev/",
    "deprecated.daemonset.template.generation",
    "kubectl.kubernetes.io/",
    "deployment.kubernetes.io/",
    "kubernetes.io/change-cause",
    "reconcile.fluxcd.io/",
];

/// Keeps the values of one object.
#[derive(Clone, Copy)]
pub(super) struct Keeper<'a> {
    pub object: &'a ObjectRef,
    pub uid: &'a str,
    pub policies: &'a Policies,
}

impl Keeper<'_> {
    pub fn keep(self, field: &Field, value: Option<&Value>) -> Kept {
        match value {
            None => Kept::Unset,
            Some(value) if is_stand_in(value) => Kept::Unknown,
            Some(value) if self.may_show(field, value) => Kept::Value(value.clone()),
            Some(value) => Kept::hidden(value, self.uid),
        }
    }

    /// Numbers, quantities and booleans, and in a built-in kind the text that a snapshot would keep.
    fn may_show(self, field: &Field, value: &Value) -> bool {
        let (keys, path) = (field.keys().collect::<Vec<_>>(), FieldPath::of_keys(field.keys()));
        let mut policies = self.policies.installer.iter().map(|policy| &policy.spec);
        let is_secret = names_a_secret(&path)
            || policies.any(|policy| policy.names(self.object) && is_sensitive(policy, &path));
        let is_built_in = WorkloadKind::of(self.object).is_some()
            || (self.object.group(), &*self.object.kind) == ("", "Service");
        let is_allowed = || {
            let mut shown = value.clone();
            self.policies.allow_list().hide(&keys, &mut shown, &mut unnumbered);
            is_built_in
                && (shown == *value || matches!(keys[..], ["spec", key] if SETTINGS.contains(&key)))
        };
        match value {
            _ if value.as_str().is_some_and(str::is_empty) => true,
            _ if is_secret || field.is_item() || value.to_string().len() > LONGEST => false,
            Value::Bool(_) | Value::Number(_) => true,
            Value::String(text) => {
                is_quantity(text)
                    || is_duration(text)
                    || matches!(&**text, "true" | "false")
                    || is_allowed()
            }
            _ => is_allowed(),
        }
    }
}

/// Whether a snapshot hides it, or a part of it.
pub(super) fn is_stand_in(value: &Value) -> bool {
    is_hidden(value)
        || value.as_str().is_some_and(is_mask)
        || children(value).any(|(_, child)| is_stand_in(child))
}

/// As in `30d` or `1h30m`.
pub(super) fn is_duration(text: &str) -> bool {
    text.len() <= 8
        && text.starts_with(|c: char| c.is_ascii_digit())
        && text.ends_with(['s', 'm', 'h', 'd'])
        && text.chars().all(|c| c.is_ascii_digit() || "smhd.".contains(c))
}

/// Whether a change to it is of any concern, and its name could be no secret.
pub(super) fn is_told(field: &Field) -> bool {
    field.parts().iter().all(|part| match part {
        Part::Key(key) => key.len() <= 320 && !BOOKKEEPING.iter().any(|own| key.starts_with(own)),
        Part::Item(keys) => keys
            .values()
            .filter_map(Value::as_str)
            .all(|text| text.len() <= LONGEST && is_name(text)),
    })
}
