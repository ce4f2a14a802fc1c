//! From a document to its objects: itself, or the items of a List.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::likeness::looks_like_an_object;
use super::{Document, Each, Fault, Origin};
use crate::cli::failure::Failure;
use crate::cli::input::spelling;
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::{FieldError, Json, read};

const DEEPEST_NESTING: usize = 16;

pub(super) fn header_of(json: Json) -> ObjectRef {
    json.read::<Header>().map(ObjectRef::from).unwrap_or_default()
}

/// Whether one of a document's `items` is an object, as far as the fields above them tell. kubectl
/// writes a List's kind below its items, each of which says what it is.
pub(super) fn is_item_of(list: &ObjectRef, item: impl FnOnce() -> ObjectRef) -> bool {
    let may_be_list = list.api_version == "v1" && list.kind.is_empty();
    list.kind.ends_with("List") || (may_be_list && !item().kind.is_empty())
}

/// Calls `each` with one object, or the items of a List. The items of a typed list such as
/// `NodeList` take their type from it.
pub(super) fn unpack<'a>(
    json: Box<RawValue>,
    origin: Origin<'a>,
    list: Option<&ObjectRef>,
    each: Each<'_, 'a>,
) -> Result<(), Failure> {
    let has_objects = &origin.file.has_objects;
    has_objects.set(has_objects.get() || list.is_some() || looks_like_an_object(&json));
    let object = match name_of(&json, &origin, list) {
        Ok(object) => object,
        Err(failure) => return each(Err(Fault::Object(failure))),
    };
    has_objects.set(true);
    let refuse = |error| Err(Fault::Object(origin.fault(error)));
    if !is_list(&object, &json) {
        return each(match spelling::check_built_in(&object) {
            Ok(()) => Ok(Document { object, json, origin }),
            Err(error) => refuse(error),
        });
    }
    if origin.within.steps().len() > DEEPEST_NESTING {
        return each(refuse(FieldError::new("", "Lists are nested too deeply")));
    }
    let kind = ObjectRef::new(&object.api_version, object.kind.trim_end_matches("List"), "", "");
    origin.file.listed_kinds.borrow_mut().insert(kind);
    let Ok(List { items }) = serde_json::from_str(json.get()) else {
        return each(refuse(FieldError::new("items", "expected a list")));
    };
    for (index, item) in
        items.into_iter().flatten().enumerate().filter(|(_, item)| item.get() != "null")
    {
        unpack(item.to_owned(), origin.item(index), Some(&object), each)?;
    }
    Ok(())
}

fn name_of(
    json: &RawValue,
    origin: &Origin,
    list: Option<&ObjectRef>,
) -> Result<ObjectRef, Failure> {
    if !json.get().starts_with('{') {
        let cause = "expected a Kubernetes object, with an apiVersion and a kind";
        return Err(origin.fault(FieldError::new("", cause)));
    }
    let mut object = ObjectRef::from(read::<Header>(json).map_err(|error| origin.fault(error))?);
    if let Some(list) = list.filter(|_| object.kind.is_empty()) {
        (object.api_version, object.kind) =
            (list.api_version.clone(), list.kind.trim_end_matches("List").into());
    }
    if object.kind.is_empty() || (object.api_version.is_empty() && object.kind != "List") {
        let field = if object.kind.is_empty() { "kind" } else { "apiVersion" };
        let cause = "missing, so this is not a Kubernetes object";
        return Err(origin.fault_of_whole(FieldError::new(field, cause)));
    }
    Ok(object)
}

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

/// A custom kind can end in `List` too. Its objects have a name, and no `items`.
fn is_list(object: &ObjectRef, json: &RawValue) -> bool {
    let has_items =
        || serde_json::from_str(json.get()).is_ok_and(|list: List| list.items.is_some());
    object.kind == "List"
        || (object.kind.ends_with("List") && (object.name.is_empty() || has_items()))
}
