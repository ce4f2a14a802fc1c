//! What the user's tool and the API server make of a manifest and the stored object.
//!
//! Every [`Tool`] sets the manifest's fields, removes those that its last manifest had and this one
//! lacks, and leaves the rest. The tools differ in where that last manifest shows. `kubectl apply`
//! keeps it in an annotation, and Helm in its release record. For server-side apply, and for Helm
//! without that record, it is the fields that they own in `managedFields`, which `owned` takes out
//! before the merge.
//!
//! The API server then fills in defaults and drops zero values. `settle` imitates only enough of
//! that to tell that a field is as it was, because a change that is wrongly predicted reads as a
//! rollout.

mod merge;
mod owned;
mod settle;
#[cfg(test)]
mod tests;
mod tool;

use serde_json::Value;

pub use self::owned::trim_managed_fields;
pub use self::tool::Tool;
use crate::model::installers::Installers;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::{
    CLIENT_SIDE_APPLY, LAST_APPLIED, group_of, is_custom_group, last_applied, managed_fields,
    set_last_applied,
};
use crate::objects::workload::{TemplateEdits, WorkloadKind};

/// What is known of how a kind is merged and defaulted.
#[derive(Clone, Copy)]
pub enum Schema {
    /// Some of its lists are merged by key, and its defaults are known.
    Workload(&'static WorkloadKind),
    /// An operator's resource has its lists replaced, and then gets defaults from its CRD or its
    /// operator's webhook.
    Defaulted,
    /// Its ports are merged by number.
    Service,
    Plain,
}

impl Schema {
    fn is_workload(self) -> bool {
        matches!(self, Self::Workload(_))
    }
}

pub struct Applied {
    /// As the API server would be asked to store it.
    pub object: Value,
    /// The manifest as the tool sends it.
    pub sent: Value,
    pub tool: Tool,
    /// Nothing records which of the stored fields the tool wrote, and that matters.
    pub is_guess: bool,
}

/// `released` is the object as Helm's release record has it.
pub fn apply(
    stored: &Value,
    manifest: &Value,
    released: Option<&Value>,
    schema: Schema,
    installers: &Installers,
) -> Applied {
    let tool = Tool::of(stored, manifest, schema, installers);
    let sent = tool.sends(manifest, stored, installers);
    let merged = |base: &Value, last: &Value| {
        let mut object = merge::merge(base, last, &sent, schema);
        settle::settle(&mut object, stored, schema);
        object
    };
    let (mut object, is_guess) = match &tool {
        Tool::Kubectl => (merged(stored, &last_applied(stored).unwrap_or_default()), false),
        Tool::Helm { .. } if let Some(last) = released => {
            let group = group_of(manifest["apiVersion"].as_str().unwrap_or_default());
            let is_two_way = is_custom_group(group);
            (
                if is_two_way { merge::two_way(stored, last, &sent) } else { merged(stored, last) },
                false,
            )
        }
        Tool::Helm { manager } | Tool::ServerSide { manager } => {
            let is_server_side = matches!(tool, Tool::ServerSide { .. });
            let pruned = owned::without_dropped(stored, manager, is_server_side, &sent);
            (merged(&pruned, &Value::Null), false)
        }
        Tool::Unrecorded { is_helm } => {
            let kept = merged(stored, &Value::Null);
            let replaced = merged(stored, &all_that_was_likely_sent(stored, schema));
            let is_guess = replaced != kept;
            // Without Helm's mark, a field may well be someone else's. To drop it would predict a
            // rollout, so that is done only where there is one anyway.
            let replaces = *is_helm || has_new_template(&kept, stored, schema);
            (if replaces { replaced } else { kept }, is_guess)
        }
    };
    if tool.field_manager() == CLIENT_SIDE_APPLY {
        set_last_applied(&mut object, manifest);
    }
    Applied { object, sent, tool, is_guess }
}

/// The values of a stored object, by who wrote them.
pub struct Written<'a> {
    /// By the tool that deploys it, or else by whoever wrote most. These are what its next manifest
    /// has, if nothing changes.
    pub deployed: Vec<&'a Value>,
    pub by_each_manager: Vec<Vec<&'a Value>>,
}

pub fn written<'a>(stored: &'a Value, schema: Schema, installers: &Installers) -> Written<'a> {
    let entries = managed_fields(stored);
    let values = |entry: &Value| owned::values(&entry["fieldsV1"], stored);
    let by_each_manager: Vec<_> = entries.iter().map(values).collect();
    let deployed = match (
        Tool::of(stored, stored, schema, installers),
        stored["metadata"]["annotations"].get(LAST_APPLIED),
    ) {
        (Tool::Helm { manager } | Tool::ServerSide { manager }, _) => {
            entries.iter().filter(|entry| entry["manager"] == manager).flat_map(values).collect()
        }
        (_, Some(manifest)) => vec![manifest],
        (_, None) => {
            by_each_manager.iter().max_by_key(|own| own.len()).cloned().unwrap_or(vec![stored])
        }
    };
    Written { deployed, by_each_manager }
}

fn has_new_template(object: &Value, stored: &Value, schema: Schema) -> bool {
    let Schema::Workload(kind) = schema else { return false };
    object.pointer(kind.template_pointer) != stored.pointer(kind.template_pointer)
}

/// Of a workload its pod's spec and labels. Others often write the rest: an autoscaler the replicas,
/// and `kubectl rollout restart` the template's annotations.
fn all_that_was_likely_sent(stored: &Value, schema: Schema) -> Value {
    let pointers = match schema {
        Schema::Workload(kind) if kind.template_edits == TemplateEdits::Always => {
            ["/spec", "/metadata/labels"].map(|part| [kind.template_pointer, part].concat()).into()
        }
        Schema::Defaulted => vec!["/spec".to_owned()],
        Schema::Workload(_) | Schema::Service | Schema::Plain => Vec::new(),
    };
    let mut last = Value::Null;
    for pointer in pointers {
        let path = FieldPath::of_keys(pointer.split('/').skip(1));
        path.set(&mut last, path.get(stored).cloned().unwrap_or_default());
    }
    FieldPath::of_keys(["spec", "replicas"]).remove(&mut last);
    last
}
