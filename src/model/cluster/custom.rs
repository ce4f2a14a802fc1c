//! The custom resources that operator policies read.
//!
//! They are kept as text, which is compact, and parsed when a review needs one: a resource that is
//! scaled, a related object, or all of them in an audit.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use crate::objects::meta::{LAST_APPLIED, ObjectRef};
use crate::objects::{to_raw, to_value};

#[derive(Default)]
pub struct CustomResources {
    /// By group and kind.
    kinds: BTreeMap<(String, String), Resources>,
}

#[derive(Default)]
struct Resources {
    /// By namespace and name.
    objects: BTreeMap<(String, String), Box<RawValue>>,
    /// Why there may be more.
    doubt: Option<&'static str>,
    /// They may be out of date, so none is given out.
    is_stale: bool,
}

fn kind_of(object: &ObjectRef) -> (String, String) {
    (object.group().into(), object.kind.clone())
}

fn name_of(object: &ObjectRef) -> (String, String) {
    (object.namespace.clone(), object.name.clone())
}

impl CustomResources {
    pub fn get(&self, object: &ObjectRef) -> Option<Value> {
        let kind = self.kinds.get(&kind_of(object)).filter(|kind| !kind.is_stale)?;
        to_value(kind.objects.get(&name_of(object))?).ok()
    }

    /// The names of those that `objects` covers.
    pub fn names(&self, objects: &ObjectRef) -> Vec<ObjectRef> {
        let all =
            self.kinds.get(&kind_of(objects)).into_iter().flat_map(|kind| kind.objects.keys());
        let names = all.map(|(namespace, name)| {
            ObjectRef::new(&objects.api_version, &objects.kind, namespace, name)
        });
        names.filter(|name| objects.covers(name)).collect()
    }

    pub fn put(&mut self, name: &ObjectRef, mut object: Value) {
        if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
            metadata.shift_remove("managedFields");
            if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
                annotations.shift_remove(LAST_APPLIED);
            }
        }
        self.resources_mut(name).objects.insert(name_of(name), to_raw(&object));
    }

    pub fn remove(&mut self, name: &ObjectRef) {
        self.resources_mut(name).objects.remove(&name_of(name));
    }

    /// Removes the objects of a kind that `keep` refuses, given their namespace and name.
    pub fn retain(&mut self, kind: &ObjectRef, keep: &dyn Fn(&str, &str) -> bool) {
        self.resources_mut(kind).objects.retain(|(namespace, name), _| keep(namespace, name));
    }

    pub fn forget(&mut self, kind: &ObjectRef) {
        self.kinds.remove(&kind_of(kind));
    }

    /// Records why those of a kind may be out of date, or with `None` that they are current.
    pub fn set_stale(&mut self, kind: &ObjectRef, reason: Option<&'static str>) {
        let resources = self.resources_mut(kind);
        (resources.doubt, resources.is_stale) = (reason, reason.is_some());
    }

    /// Records why some of a kind may be missing.
    pub fn set_doubt(&mut self, kind: &ObjectRef, reason: Option<&'static str>) {
        self.resources_mut(kind).doubt = reason;
    }

    pub fn doubt(&self, kind: &ObjectRef) -> Option<&'static str> {
        self.kinds.get(&kind_of(kind))?.doubt
    }

    fn resources_mut(&mut self, kind: &ObjectRef) -> &mut Resources {
        self.kinds.entry(kind_of(kind)).or_default()
    }
}
