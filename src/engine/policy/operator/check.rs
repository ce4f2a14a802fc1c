//! Finds the mistakes in an operator policy that its types let through.

use serde_json::Value;

use super::schema::{self, Schema};
use super::{
    Alternative, ClaimMapping, ITEM, Layer, OperatorPolicySpec, POD, Piece, PodSetMapping, RELATED,
    Read, Reads, RolloutMapping, RolloutType, Template, pieces,
};
use crate::engine::policy::fields::{check_keys_only, check_object};
use crate::engine::policy::matching::is_qualified_name;
use crate::objects::FieldError;
use crate::objects::condition::Condition;
use crate::objects::field_path::{FieldPath, Step, children};
use crate::objects::meta::ObjectRef;

type Checked = Result<(), FieldError>;

impl OperatorPolicySpec {
    pub(in crate::engine::policy) fn check(&self) -> Checked {
        check_kind(&self.resource.objects(), &self.resource.plural, "spec.resource")?;
        if let Some(related) = &self.related {
            check_kind(&related.objects(), &related.plural, "spec.related")?;
        }
        if let Some(scale) = &self.scale {
            check_keys_only(scale, "spec.scale")?;
        }
        if self.pod_sets.is_empty() {
            return Err(FieldError::new("spec.podSets", "a policy needs at least one pod set"));
        }
        self.check_paths()?;
        self.r#match.check()
    }

    /// Returns every path into the resource or the related object, with `item` spelled out.
    pub(super) fn check_paths(&self) -> Result<Reads, FieldError> {
        let mut walk = Walk::default();
        if let Some(scale) = &self.scale {
            walk.path(scale, Read::Value, "spec.scale")?;
        }
        if let Some(related) = &self.related {
            walk.template(&related.name, &schema::NAME, "spec.related.name")?;
            walk.has_related = true;
        }
        walk.conditions(&self.paused_if, "spec.pausedIf")?;
        for (index, one) in self.uncertain.iter().enumerate() {
            walk.guard(&one.r#if, &one.unless, &format!("spec.uncertain[{index}]"))?;
        }
        for (index, set) in self.pod_sets.iter().enumerate() {
            walk.pod_set(set, &format!("spec.podSets[{index}]"))?;
        }
        Ok(walk.reads)
    }
}

/// A CRD's group has a dot, and those under `k8s.io` are Kubernetes' own.
fn check_kind(objects: &ObjectRef, plural: &str, at: &str) -> Checked {
    check_object(objects, at)?;
    let group = objects.group();
    if !group.contains('.') || group.ends_with(".k8s.io") || group == crate::engine::policy::GROUP {
        let cause =
            format!("{:?} is not the apiVersion of an operator's kind", objects.api_version);
        return Err(FieldError::new(&format!("{at}.apiVersion"), cause));
    }
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if plural.is_empty() || !plural.chars().all(is_allowed) {
        let cause = format!("{plural:?} is not a lower-case plural");
        return Err(FieldError::new(&format!("{at}.plural"), cause));
    }
    Ok(())
}

/// The fields of a pod that are handed to a program.
const PAYLOAD_KEYS: [&str; 9] = [
    "env",
    "httpHeaders",
    "args",
    "command",
    "volumeAttributes",
    "options",
    "repository",
    "httpGet",
    "annotations",
];

/// If a policy fills one of those from a field with another name, as in `env: $(spec.extraEnv)`, a
/// snapshot must hide that field too.
fn read_into(place: &FieldPath, field: &FieldPath) -> Read {
    let is_renamed = |key| PAYLOAD_KEYS.contains(&key) && field.keys().all(|own| own != key);
    if place.keys().any(is_renamed) { Read::Payload } else { Read::Into(place.clone()) }
}

/// Goes through a policy in the order in which it is applied, and knows what a path can start with.
#[derive(Default)]
struct Walk {
    has_related: bool,
    has_pod: bool,
    /// What `item` stands for.
    item: Option<FieldPath>,
    reads: Reads,
}

impl Walk {
    fn pod_set(&mut self, set: &PodSetMapping, at: &str) -> Checked {
        (self.item, self.has_pod) = (None, false);
        self.enter(set.for_each.as_ref(), at)?;
        self.guard(&set.r#if, &set.unless, at)?;
        for (field, template, schema) in [
            ("name", Some(&set.name), &schema::NAME),
            ("replicas", Some(&set.replicas), &schema::COUNT),
            ("shards", set.shards.as_ref(), &schema::COUNT),
            ("firstOrdinal", set.first_ordinal.as_ref(), &schema::COUNT),
            ("latestRevision", set.latest_revision.as_ref(), &schema::NAME),
            ("selector", Some(&set.selector), &schema::SELECTOR),
        ] {
            let Some(template) = template else { continue };
            self.template(template, schema, &format!("{at}.{field}"))?;
        }
        if let Some(key) = set.revision_label.as_ref().filter(|key| !is_qualified_name(key)) {
            let cause = format!("{key:?} is not a label key");
            return Err(FieldError::new(&format!("{at}.revisionLabel"), cause));
        }
        if set.template.is_empty() {
            return Err(FieldError::new(&format!("{at}.template"), "a template needs a layer"));
        }

        self.has_pod = true;
        for (index, layer) in set.template.iter().enumerate() {
            self.layer(layer, &format!("{at}.template[{index}]"))?;
        }
        for (index, claim) in set.claims.iter().enumerate() {
            self.claim(claim, &format!("{at}.claims[{index}]"))?;
        }
        for (index, rollout) in set.rollout.iter().enumerate() {
            self.rollout(rollout, &format!("{at}.rollout[{index}]"))?;
        }
        Ok(())
    }

    fn layer(&mut self, layer: &Layer, at: &str) -> Checked {
        self.guard(&layer.r#if, &layer.unless, at)?;
        let (field, template) = match (&layer.merge, &layer.append) {
            (Some(template), None) => ("merge", template),
            (None, Some(template)) => ("append", template),
            _ => return Err(FieldError::new(at, "a layer needs one of merge and append")),
        };
        self.template(template, &schema::POD_TEMPLATE, &format!("{at}.{field}"))
    }

    fn claim(&mut self, claim: &ClaimMapping, at: &str) -> Checked {
        let outer_item = self.item.clone();
        self.enter(claim.for_each.as_ref(), at)?;
        self.guard(&claim.r#if, &claim.unless, at)?;
        self.template(&claim.claim, &schema::CLAIM, &format!("{at}.claim"))?;
        self.item = outer_item;
        Ok(())
    }

    fn rollout(&mut self, rollout: &RolloutMapping, at: &str) -> Checked {
        self.guard(&rollout.r#if, &rollout.unless, at)?;
        for (field, template) in
            [("maxSurge", &rollout.max_surge), ("maxUnavailable", &rollout.max_unavailable)]
        {
            let Some(template) = template else { continue };
            let at = format!("{at}.{field}");
            if rollout.r#type != RolloutType::Surge {
                return Err(FieldError::new(&at, "only the type Surge has this field"));
            }
            self.template(template, &schema::COUNT_OR_PERCENTAGE, &at)?;
        }
        Ok(())
    }

    fn enter(&mut self, for_each: Option<&FieldPath>, at: &str) -> Checked {
        if let Some(list) = for_each {
            let at = format!("{at}.forEach");
            self.path(list, Read::Presence, &at)?;
            self.item = Some(self.spelled_out(list, &at)?.then(Step::Any));
        }
        Ok(())
    }

    fn guard(&mut self, r#if: &[Condition], unless: &[Condition], at: &str) -> Checked {
        self.conditions(r#if, &format!("{at}.if"))?;
        self.conditions(unless, &format!("{at}.unless"))
    }

    fn conditions(&mut self, conditions: &[Condition], at: &str) -> Checked {
        for (index, Condition { path, equals }) in conditions.iter().enumerate() {
            let read = if equals.is_some() { Read::Value } else { Read::Presence };
            self.path(path, read, &format!("{at}[{index}]"))?;
        }
        Ok(())
    }

    fn template(&mut self, template: &Template, schema: &Schema, at: &str) -> Checked {
        let at = at.parse().unwrap_or_default();
        schema.check(&template.0, &at)?;
        self.references(&template.0, &at)
    }

    fn references(&mut self, written: &Value, at: &FieldPath) -> Checked {
        let Value::String(text) = written else {
            return children(written)
                .try_for_each(|(step, child)| self.references(child, &at.then(step)));
        };
        for piece in pieces(text).map_err(|cause| FieldError { field: at.clone(), cause })? {
            let Piece::Reference(alternatives) = piece else { continue };
            for alternative in &alternatives {
                if let Alternative::Path(path) = alternative {
                    self.path(path, read_into(at, path), &at.to_string())?;
                }
            }
        }
        Ok(())
    }

    fn path(&mut self, path: &FieldPath, read: Read, at: &str) -> Checked {
        let path = self.spelled_out(path, at)?;
        if path.after(POD).is_none() {
            self.reads.insert((path, read));
        }
        Ok(())
    }

    fn spelled_out(&self, path: &FieldPath, at: &str) -> Result<FieldPath, FieldError> {
        if let Some((item, rest)) = self.item.as_ref().zip(path.after(ITEM)) {
            return Ok(item.join(&rest));
        }
        let mut roots = vec!["apiVersion", "metadata", "spec", "status"];
        roots.extend(self.item.is_some().then_some(ITEM));
        roots.extend(self.has_related.then_some(RELATED));
        roots.extend(self.has_pod.then_some(POD));
        if roots.iter().any(|root| path.after(root).is_some()) {
            return Ok(path.clone());
        }
        let cause = format!("here a path starts with one of {}, unlike {path}", roots.join(", "));
        Err(FieldError::new(at, cause))
    }
}
