//! What a snapshot keeps of a custom resource: only the fields that operator policies read.

use serde_json::{Map, Value};

use super::Slimmer;
use super::slim::typed;
use crate::engine::policy::operator::{Read, Reads};
use crate::model::apply::{Schema, trim_managed_fields};
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::meta::{ObjectRef, last_applied, set_last_applied};
use crate::objects::redact::{HIDDEN, unnumbered};

/// What the rules read of any workload.
const METADATA: [&str; 5] = ["name", "namespace", "labels", "ownerReferences", "deletionTimestamp"];

type Wanted<'a> = (&'a [Step], &'a Read);

impl Slimmer<'_> {
    pub fn resource(&mut self, name: &ObjectRef, live: &Value, reads: &Reads) -> Value {
        let mut item = self.slimmed_resource(name, live, reads);
        trim_managed_fields(&mut item, live);
        self.vault.seal(&mut item, Schema::Defaulted, &self.policies.installers);
        item
    }

    fn slimmed_resource(&mut self, name: &ObjectRef, live: &Value, reads: &Reads) -> Value {
        let wanted: Vec<_> = reads.iter().map(|(path, read)| (path.steps(), read)).collect();
        let mut header = Value::Null;
        for key in METADATA {
            FieldPath::of_keys(["metadata", key]).copy(live, &mut header);
        }
        let annotations = FieldPath::of_keys(["metadata", "annotations"]);
        for path in annotations.then(Step::Any).expand(live) {
            if path.keys().last().is_some_and(|key| self.keeps_annotation(key)) {
                path.copy(live, &mut header);
            }
        }
        self.allowed.hide(&[], &mut header, &mut unnumbered);
        let mut kept = typed(name, self.keep(live, &wanted));
        if !header.is_null() {
            json_patch::merge(&mut kept, &header);
        }
        if let Some(applied) = last_applied(live) {
            set_last_applied(&mut kept, &self.slimmed_resource(name, &applied, reads));
        }
        kept
    }

    /// `wanted` are the paths that go on from the value. Of one that is only tested for being set,
    /// and of the other items of a list, no more stays than shows that they are there.
    fn keep(&mut self, value: &Value, wanted: &[Wanted]) -> Value {
        let reads = wanted.iter().filter(|(steps, _)| steps.is_empty()).map(|(_, read)| *read);
        let mut kept = value.clone();
        match (reads.min(), value) {
            (Some(Read::Into(place)), Value::Object(_) | Value::Array(_)) => {
                let keys: Vec<_> = place.keys().collect();
                self.allowed.hide(&keys, &mut kept, &mut |text| self.vault.stand_in(text));
            }
            (Some(Read::Into(_) | Read::Value), _) => {}
            (Some(Read::Payload), _) => self.vault.hide_all(&mut kept),
            (_, Value::String(text)) if !text.is_empty() => kept = HIDDEN.into(),
            (_, Value::Object(fields)) => {
                let each = fields.iter().filter_map(|(key, field)| {
                    let wanted = beneath(&Step::Key(key.clone()), wanted);
                    (!wanted.is_empty()).then(|| (key.clone(), self.keep(field, &wanted)))
                });
                kept = each.collect::<Map<_, _>>().into();
            }
            (_, Value::Array(items)) => {
                let each = items.iter().enumerate();
                kept = each
                    .map(|(at, item)| self.keep(item, &beneath(&Step::Index(at), wanted)))
                    .collect();
            }
            _ => {}
        }
        kept
    }
}

/// One item for an object that is both a `resource` and one of an installer's.
pub fn united(mut installers: Value, resource: &Value) -> Value {
    let applied = last_applied(&installers).zip(last_applied(resource));
    let managers = installers["metadata"].get("managedFields").cloned();
    json_patch::merge(&mut installers, resource);
    if let Some(managers) = managers {
        installers["metadata"]["managedFields"] = managers;
    }
    if let Some((theirs, own)) = applied {
        set_last_applied(&mut installers, &united(theirs, &own));
    }
    installers
}

fn beneath<'a>(step: &Step, wanted: &[Wanted<'a>]) -> Vec<Wanted<'a>> {
    let rests = wanted.iter().filter_map(|(steps, read)| {
        let (first, rest) = steps.split_first()?;
        (first == step || *first == Step::Any).then_some((rest, *read))
    });
    rests.collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::policy::{API_VERSION, Policies, Policy};
    use crate::scene::objects::{With, object};

    #[test]
    fn only_what_decides_placement_stays_readable() {
        let env = json!([{"name": "A", "value": "$(spec.password)"}]);
        let main =
            json!({"name": "a", "env": env, "args": "$(spec.flags)", "resources": "$(item.size)"});
        let layer = json!({"if": ["spec.plugins"], "merge": {"spec": {"containers": [main]}}});
        let set = json!({"forEach": "spec.sets", "name": "a", "replicas": 1, "selector": {}, "template": [layer]});
        let kind = json!({"apiVersion": "example.com/v1", "kind": "Cache", "plural": "caches"});
        let policy = object(API_VERSION, "OperatorPolicy", "p")
            .with(json!({"spec": {"resource": kind, "podSets": [set]}}));
        let name = ObjectRef::new("example.com/v1", "Cache", "default", "a");
        let reads = Policy::read(&policy).unwrap().as_operator().unwrap().reads_of(&name);

        let size = json!({"requests": {"cpu": "1"}});
        let spec = json!({
            "password": "hunter2",
            "flags": ["hunter2"],
            "plugins": [{"token": "hunter2"}],
            "sets": [{"size": size, "config": "hunter2"}],
            "unread": "hunter2",
        });
        let live = object("example.com/v1", "Cache", "a").with(json!({"spec": spec}));
        let kept = Slimmer::new(&Policies::default()).resource(&name, &live, &reads);
        assert!(!kept.to_string().contains("hunter2"), "{kept}");
        assert_eq!(kept["spec"]["sets"], json!([{"size": size}]));
        assert_eq!(kept["spec"]["plugins"], json!([{}]));
    }
}
