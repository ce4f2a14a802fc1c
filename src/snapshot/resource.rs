//! What a snapshot keeps of a custom resource: only the fields that operator policies read.

use serde_json::{Map, Value};

use super::slim::{mask_field, typed};
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::meta::{LAST_APPLIED, ObjectRef, last_applied};
use crate::policy::operator::{Read, Reads};
use crate::redact::mask;

/// What the rules read of any workload.
const METADATA: [&str; 5] = ["name", "namespace", "labels", "ownerReferences", "deletionTimestamp"];

type Wanted<'a> = (&'a [Step], Read);

pub fn slim(live: &Value, name: &ObjectRef, reads: &Reads) -> Value {
    let wanted: Vec<_> = reads.iter().map(|(path, read)| (path.steps(), *read)).collect();
    let mut kept = typed(name, keep("", live, &wanted));
    for key in METADATA {
        copy(&FieldPath::of_keys(["metadata", key]), live, &mut kept);
    }
    let annotations = FieldPath::of_keys(["metadata", "annotations"]);
    for path in annotations.then(Step::Any).expand(live) {
        if path.keys().any(|key| key.starts_with("plimsoll.dev/")) {
            copy(&path, live, &mut kept);
        }
    }
    if let Some(applied) = last_applied(live) {
        annotations
            .key(LAST_APPLIED)
            .set(&mut kept, slim(&applied, name, reads).to_string().into());
    }
    kept
}

/// One item for an object that is both a `resource` and one of an installer's.
pub fn united(mut installers: Value, resource: &Value) -> Value {
    let applied = last_applied(&installers).zip(last_applied(resource));
    json_patch::merge(&mut installers, resource);
    if let Some((theirs, own)) = applied {
        let annotation = FieldPath::of_keys(["metadata", "annotations", LAST_APPLIED]);
        annotation.set(&mut installers, united(theirs, &own).to_string().into());
    }
    installers
}

fn copy(path: &FieldPath, from: &Value, to: &mut Value) {
    if let Some(value) = path.get(from) {
        path.set(to, value.clone());
    }
}

/// `wanted` are the paths that go on from the field `key`. Of a value that is only tested for being
/// set, and of the other items of a list, no more stays than shows that they are there.
fn keep(key: &str, value: &Value, wanted: &[Wanted]) -> Value {
    if wanted.iter().any(|(steps, read)| steps.is_empty() && *read == Read::Value) {
        let mut whole = value.clone();
        mask_field(key, &mut whole);
        return whole;
    }
    match value {
        Value::Object(fields) => {
            let each = fields.iter().filter_map(|(key, field)| {
                let wanted = beneath(&Step::Key(key.clone()), wanted);
                (!wanted.is_empty()).then(|| (key.clone(), keep(key, field, &wanted)))
            });
            each.collect::<Map<_, _>>().into()
        }
        Value::Array(items) => {
            let each = items.iter().enumerate();
            each.map(|(index, item)| keep("", item, &beneath(&Step::Index(index), wanted)))
                .collect()
        }
        Value::String(_) => {
            let mut masked = value.clone();
            mask(&mut masked);
            masked
        }
        _ => value.clone(),
    }
}

fn beneath<'a>(step: &Step, wanted: &[Wanted<'a>]) -> Vec<Wanted<'a>> {
    let rests = wanted.iter().filter_map(|(steps, read)| {
        let (first, rest) = steps.split_first()?;
        (first == step || *first == Step::Any).then_some((rest, *read))
    });
    rests.collect()
}
