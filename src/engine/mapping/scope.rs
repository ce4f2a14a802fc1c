//! Fills in a policy's references and decides its conditions, for one resource.

use std::cell::Cell;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::merge::size;
use crate::engine::policy::operator::{Alternative, ITEM, POD, Piece, RELATED, Template, pieces};
use crate::objects::condition::Condition;
use crate::objects::deadline::checkpoint;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::{FieldError, Json};

// The cost of a review grows with these numbers, and no real resource comes near them.
const MOST_ITEMS: usize = 64;
const MOST_BYTES: usize = 8 << 20;

/// Beneath these, a field that is left out changes what the rest means.
const SELECTOR_KEYS: [&str; 3] = ["matchLabels", "matchExpressions", "matchFields"];

/// What paths can start with.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    resource: &'a Value,
    related: &'a Value,
    /// Where the current item of a `forEach` is, as a path that starts outside of it.
    item: FieldPath,
    pod: &'a Value,
    /// How much has been copied out of the resource, by this scope and all that share its origin.
    copied: Rc<Cell<usize>>,
}

/// A template with its references filled in.
#[derive(Default)]
pub(super) struct Rendered {
    /// Null if nothing in it had a value.
    pub value: Value,
    origins: Origins,
}

/// For each reference: its place in the value, and the field that it read, or would have read.
type Origins = Vec<(FieldPath, FieldPath)>;
type Filled = Result<Value, FieldError>;

impl Rendered {
    /// The field that a place in the value comes from, or would come from if it were set.
    pub fn origin(&self, place: &FieldPath) -> Option<FieldPath> {
        let (at, field) = self.origins.iter().rfind(|(at, _)| place.is_within(at))?;
        Some(field.join(&place.steps().iter().skip(at.steps().len()).cloned().collect()))
    }

    pub fn whole_origin(&self) -> Option<FieldPath> {
        self.origin(&FieldPath::default())
    }

    /// `None` if it has no value. An error names the field in the resource.
    pub fn read<T: DeserializeOwned>(&self) -> Result<Option<T>, FieldError> {
        Json::Tree(&self.value).read().map_err(|error| match self.origin(&error.field) {
            Some(field) => FieldError { field, ..error },
            None => FieldError::new("", format!("its policy makes of it {error}")),
        })
    }
}

impl<'a> Scope<'a> {
    /// `related` is null where there is no such object.
    pub fn new(resource: &'a Value, related: &'a Value) -> Self {
        Self {
            resource,
            related,
            item: FieldPath::default(),
            pod: &Value::Null,
            copied: Rc::default(),
        }
    }

    pub fn with_pod<'p>(&self, pod: &'p Value) -> Scope<'p>
    where
        'a: 'p,
    {
        Scope { pod, ..self.clone() }
    }

    /// The scopes in which the conditions allow something: of the items of the list, or without one
    /// of this scope alone.
    pub fn each(
        &self,
        list: Option<&FieldPath>,
        r#if: &[Condition],
        unless: &[Condition],
    ) -> Result<Vec<Self>, FieldError> {
        let mut scopes = self.of_items(list)?;
        scopes.retain(|scope| scope.allows(r#if, unless));
        Ok(scopes)
    }

    fn of_items(&self, list: Option<&FieldPath>) -> Result<Vec<Self>, FieldError> {
        let Some(list) = list else { return Ok(vec![self.clone()]) };
        let items = self.find(&list.then(Step::Any));
        if items.len() > MOST_ITEMS {
            let cause = format!("it has more than {MOST_ITEMS} items, which is too many to model");
            return Err(FieldError { field: self.spelled_out(list), cause });
        }
        Ok(items.into_iter().map(|(item, _)| Self { item, ..self.clone() }).collect())
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        self.find(&condition.path).iter().any(|(_, value)| condition.accepts(value))
    }

    pub fn allows(&self, r#if: &[Condition], unless: &[Condition]) -> bool {
        r#if.iter().all(|one| self.holds(one)) && !unless.iter().any(|one| self.holds(one))
    }

    pub fn render<'t>(
        &self,
        template: impl Into<Option<&'t Template>>,
    ) -> Result<Rendered, FieldError> {
        checkpoint();
        let mut rendered = Rendered::default();
        if let Some(Template(written)) = template.into() {
            rendered.value = self.fill(written, &FieldPath::default(), &mut rendered.origins)?;
        }
        Ok(rendered)
    }

    /// Null where a reference has no value, and for a mapping or a list that held only such.
    fn fill(&self, written: &Value, at: &FieldPath, origins: &mut Origins) -> Filled {
        match written {
            Value::String(text) => self.fill_text(text, at, origins),
            Value::Object(fields) if !fields.is_empty() => {
                let mut filled = Map::new();
                for (key, field) in fields {
                    filled.insert(key.clone(), self.fill(field, &at.key(key), origins)?);
                }
                filled.retain(|_, field| !field.is_null());
                Ok((!filled.is_empty()).then_some(filled).into())
            }
            Value::Array(items) if !items.is_empty() => {
                let mut filled = Vec::new();
                for item in items {
                    let item = self.fill(item, &at.then(Step::Index(filled.len())), origins)?;
                    filled.extend((!item.is_null()).then_some(item));
                }
                Ok((!filled.is_empty()).then_some(filled).into())
            }
            other => Ok(other.clone()),
        }
    }

    /// A reference that stands alone keeps its type. Among text, each must be a string or a number.
    fn fill_text(&self, text: &str, at: &FieldPath, origins: &mut Origins) -> Filled {
        let pieces = pieces(text).unwrap_or_default();
        if let [Piece::Reference(alternatives)] = pieces.as_slice() {
            return self.fill_reference(alternatives, at, origins);
        }
        let mut joined = String::new();
        for piece in &pieces {
            let value = match piece {
                Piece::Text(text) => Value::from(*text),
                Piece::Reference(alternatives) => self.fill_reference(alternatives, at, origins)?,
            };
            match value {
                Value::String(text) => joined.push_str(&text),
                Value::Number(number) => joined.push_str(&number.to_string()),
                _ => return Ok(Value::Null),
            }
        }
        Ok(joined.into())
    }

    fn fill_reference(
        &self,
        alternatives: &[Alternative],
        at: &FieldPath,
        origins: &mut Origins,
    ) -> Filled {
        let (field, value) = self.resolve(alternatives);
        self.copied.update(|bytes| bytes.saturating_add(value.map_or(0, size)));
        let refuse = |cause: &str| {
            Err(FieldError { field: field.clone().unwrap_or_default(), cause: cause.into() })
        };
        if self.copied.get() > MOST_BYTES {
            return refuse("its pods are too large to model");
        }
        if value.is_none() && at.keys().any(|key| SELECTOR_KEYS.contains(&key)) {
            return refuse("it has no value, and a selector of its policy needs one");
        }
        origins.extend(field.map(|field| (at.clone(), field)));
        Ok(value.cloned().unwrap_or_default())
    }

    /// The first value, with its field. If no field has one, the last that the resource could set.
    fn resolve<'v>(
        &'v self,
        alternatives: &'v [Alternative],
    ) -> (Option<FieldPath>, Option<&'v Value>) {
        let mut unset = None;
        for alternative in alternatives {
            let path = match alternative {
                Alternative::Literal(value) => return (unset, Some(value)),
                Alternative::Path(path) => path,
            };
            match self.find(path).into_iter().next() {
                Some((field, value)) => return (Some(field), Some(value)),
                None if path.after(RELATED).is_none() => unset = Some(self.spelled_out(path)),
                None => {}
            }
        }
        (unset, None)
    }

    /// Every value that a path stands for, with a path to it that has no `item` and no `*`.
    fn find(&self, path: &FieldPath) -> Vec<(FieldPath, &'a Value)> {
        let path = self.spelled_out(path);
        let (start, root, rest) = [(RELATED, self.related), (POD, self.pod)]
            .into_iter()
            .find_map(|(key, root)| Some((FieldPath::of_keys([key]), root, path.after(key)?)))
            .unwrap_or((FieldPath::default(), self.resource, path));
        let found = rest.expand(root).into_iter();
        found.filter_map(|field| Some((start.join(&field), field.get(root)?))).collect()
    }

    fn spelled_out(&self, path: &FieldPath) -> FieldPath {
        path.after(ITEM).map_or_else(|| path.clone(), |rest| self.item.join(&rest))
    }
}
