//! Files split into objects that remember where they came from.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::json_stream::{self, Stop};
use super::text::Text;
use super::{files, spelling};
use crate::cli::failure::Failure;
use crate::engine::policy::Policy;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::yaml::{self, Item, Piece, YamlError, lines};
use crate::objects::{FieldError, Json, read, to_raw, to_value};

pub struct File {
    name: String,
    text: Text,
    /// The text is what a tool made of the file, so its lines are not the file's.
    is_rendered: bool,
    /// That tool could read the cluster's Secrets.
    pub(super) has_seen_cluster: bool,
    /// The lines of each List's items, by the List's own line, found when first asked for.
    item_lines: RefCell<BTreeMap<usize, Vec<usize>>>,
    listed_kinds: RefCell<BTreeSet<ObjectRef>>,
}

pub struct Document<'a> {
    pub object: ObjectRef,
    pub json: Box<RawValue>,
    pub origin: Origin<'a>,
}

#[derive(Clone)]
pub struct Origin<'a> {
    file: &'a File,
    /// Where the outermost document starts.
    line: usize,
    /// Where the object is within it, if that is a List.
    within: FieldPath,
}

type Each<'f, 'a> = &'f mut dyn FnMut(Document<'a>) -> Result<(), Failure>;

impl File {
    /// Files, the YAML and JSON files beneath folders, and `-` for standard input.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>, Failure> {
        let mut all = Vec::new();
        for path in paths {
            for path in files::expand(path)? {
                all.push(Self::read(&path)?);
            }
        }
        Ok(all)
    }

    /// The same for a cluster, whose files can be too large to keep in memory.
    pub(super) fn open_all(path: &Path) -> Result<Vec<Self>, Failure> {
        let each = files::expand(path)?.into_iter().map(|path| {
            let text = Text::on_disk(&path).map_err(|error| Failure::at(files::name(&path), error));
            Ok(Self::of(&path, text?))
        });
        each.collect()
    }

    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        Ok(Self::of(path, Text::Held(files::read(path)?)))
    }

    pub(super) fn rendered(source: &Path, text: String) -> Self {
        Self { is_rendered: true, ..Self::of(source, Text::Held(text)) }
    }

    fn of(path: &Path, text: Text) -> Self {
        let (item_lines, listed_kinds) = Default::default();
        let name = files::name(path);
        Self { name, text, is_rendered: false, has_seen_cluster: false, item_lines, listed_kinds }
    }

    /// The kinds of the typed lists that have been read, such as a `PodList`, be they empty.
    pub(super) fn listed_kinds(&self) -> BTreeSet<ObjectRef> {
        self.listed_kinds.borrow().clone()
    }

    pub fn all_documents(files: &[Self]) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        Self::each_document(files, |document| {
            documents.push(document);
            Ok(())
        })?;
        Ok(documents)
    }

    /// The same, with no more than one object parsed at a time.
    pub fn each_document<'a>(
        files: &'a [Self],
        mut each: impl FnMut(Document<'a>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        files.iter().try_for_each(|file| file.read_documents(&mut each))
    }

    fn read_documents<'a>(&'a self, each: Each<'_, 'a>) -> Result<(), Failure> {
        let start: String = self.with_pieces(|pieces| {
            let mut filled = pieces.filter(|piece| !piece.trim_start().is_empty());
            filled.next().iter().flat_map(|piece| piece.trim_start().chars()).take(2).collect()
        })?;
        // Two braces start a template that was not rendered, which the YAML reader points out.
        if !start.starts_with('{') || start == "{{" {
            let parsed = self.read_yaml(each)?;
            return parsed
                .map_err(|YamlError { line, cause }| Failure::at(self.place(line), cause));
        }
        let mut given = 0_usize;
        let is_json = self.read_json(&mut |document| {
            given += 1;
            each(document)
        })?;
        if is_json {
            return Ok(());
        }
        // It may be YAML in flow style. If it is not that either, it was meant to be JSON.
        let mut skipped = 0..given;
        let parsed = self
            .read_yaml(&mut |document| skipped.next().map_or_else(|| each(document), |_| Ok(())))?;
        parsed.map_err(|YamlError { line, cause }| {
            self.fault_in_json().unwrap_or_else(|| Failure::at(self.place(line), cause))
        })
    }

    /// If the text breaks off, that is the error, whatever `read` has made of it.
    fn with_pieces<T>(
        &self,
        read: impl FnOnce(&mut dyn Iterator<Item = Cow<str>>) -> T,
    ) -> Result<T, Failure> {
        let (pieces, mut fault) = (self.text.pieces(), None);
        let pieces = pieces.map_err(|error| Failure::at(&self.name, error))?;
        let result =
            read(&mut pieces.map_while(|piece| piece.map_err(|error| fault = Some(error)).ok()));
        fault.map_or(Ok(result), |error| Err(Failure::at(&self.name, error)))
    }

    /// Returns whether all of it is JSON.
    fn read_json<'a>(&'a self, each: Each<'_, 'a>) -> Result<bool, Failure> {
        let mut header = ObjectRef::default();
        let take = |piece: json_stream::Piece| match piece {
            json_stream::Piece::Document(json, line) => unpack(json, self.origin(line), None, each),
            json_stream::Piece::Item { value, index, list, line } => {
                if index == 0 {
                    header = header_of(Json::Text(list));
                }
                let is_object = |item: &mut Box<RawValue>| {
                    item.get() != "null" && is_item_of(&header, || header_of(Json::Text(item)))
                };
                let Some(json) = value.take_if(is_object) else { return Ok(()) };
                unpack(json, self.origin(line).item(index), Some(&header), each)
            }
        };
        match self.with_pieces(|pieces| json_stream::each_piece(pieces, take))? {
            Ok(()) => Ok(true),
            Err(Stop::Malformed) => Ok(false),
            Err(Stop::Refused(failure)) => Err(failure),
        }
    }

    fn fault_in_json(&self) -> Option<Failure> {
        let text = self.text.whole();
        let mut values = serde_json::Deserializer::from_str(&text).into_iter::<IgnoredAny>();
        values.find_map(Result::err).map(|error| Failure::at(self.place(error.line()), error))
    }

    fn read_yaml<'a>(&'a self, each: Each<'_, 'a>) -> Result<Result<(), YamlError>, Failure> {
        let take = |piece: Piece| match piece {
            Piece::Document(value, line) => unpack(to_raw(&value), self.origin(line), None, each),
            Piece::Item(Item { value, index, list, line }) => {
                let list = header_of(Json::Tree(list));
                if !is_item_of(&list, || header_of(Json::Tree(value))) {
                    return Ok(());
                }
                unpack(to_raw(&value.take()), self.origin(line).item(index), Some(&list), each)
            }
        };
        self.with_pieces(|pieces| {
            yaml::each_piece(pieces.flat_map(|piece| piece.chars().collect::<Vec<_>>()), take)
        })?
    }

    fn origin(&self, line: usize) -> Origin<'_> {
        Origin { file: self, line, within: FieldPath::default() }
    }

    fn place(&self, line: usize) -> String {
        if self.is_rendered {
            return format!("{}, line {line} of what it renders", self.name);
        }
        format!("{}:{line}", self.name)
    }
}

fn header_of(json: Json) -> ObjectRef {
    json.read::<Header>().map(ObjectRef::from).unwrap_or_default()
}

/// Whether one of a document's `items` is an object, as far as the fields above them tell. kubectl
/// writes a List's kind below its items, each of which says what it is.
fn is_item_of(list: &ObjectRef, item: impl FnOnce() -> ObjectRef) -> bool {
    let may_be_list = list.api_version == "v1" && list.kind.is_empty();
    list.kind.ends_with("List") || (may_be_list && !item().kind.is_empty())
}

/// Calls `each` with one object, or the items of a List. The items of a typed list such as
/// `NodeList` take their type from it.
fn unpack<'a>(
    json: Box<RawValue>,
    origin: Origin<'a>,
    list: Option<&ObjectRef>,
    each: Each<'_, 'a>,
) -> Result<(), Failure> {
    if !json.get().starts_with('{') {
        return Err(origin.fault(FieldError::new(
            "",
            "expected a Kubernetes object, with an apiVersion and a kind",
        )));
    }
    let mut object = ObjectRef::from(read::<Header>(&json).map_err(|error| origin.fault(error))?);
    if let Some(list) = list.filter(|_| object.kind.is_empty()) {
        (object.api_version, object.kind) =
            (list.api_version.clone(), list.kind.trim_end_matches("List").into());
    }
    if object.kind.is_empty() || (object.api_version.is_empty() && object.kind != "List") {
        let field = if object.kind.is_empty() { "kind" } else { "apiVersion" };
        return Err(
            origin.fault(FieldError::new(field, "missing, so this is not a Kubernetes object"))
        );
    }
    if !is_list(&object, &json) {
        spelling::check_built_in(&object).map_err(|error| origin.fault(error))?;
        return each(Document { object, json, origin });
    }
    if origin.within.steps().len() > 16 {
        return Err(origin.fault(FieldError::new("", "Lists are nested too deeply")));
    }
    let kind = ObjectRef::new(&object.api_version, object.kind.trim_end_matches("List"), "", "");
    origin.file.listed_kinds.borrow_mut().insert(kind);
    let List { items } = serde_json::from_str(json.get())
        .map_err(|_| origin.fault(FieldError::new("items", "expected a list")))?;
    for (index, item) in
        items.into_iter().flatten().enumerate().filter(|(_, item)| item.get() != "null")
    {
        unpack(item.to_owned(), origin.item(index), Some(&object), each)?;
    }
    Ok(())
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

impl Origin<'_> {
    fn item(&self, index: usize) -> Self {
        Self { within: self.within.key("items").then(Step::Index(index)), ..*self }
    }

    fn line_of(&self, field: &FieldPath) -> usize {
        let field = self.within.join(field);
        if field.is_root() {
            self.line
        } else {
            lines::line_of(&self.file.text.whole(), self.line, &field)
        }
    }

    pub fn file_and_line(&self) -> (String, usize) {
        if self.file.is_rendered {
            return (self.file.name.clone(), 1);
        }
        let item = self
            .within
            .steps()
            .iter()
            .find_map(|step| if let Step::Index(index) = step { Some(*index) } else { None });
        let line = item.and_then(|item| {
            let mut known = self.file.item_lines.borrow_mut();
            known
                .entry(self.line)
                .or_insert_with(|| lines::of_items(&self.file.text.whole(), self.line))
                .get(item)
                .copied()
        });
        (self.file.name.clone(), line.unwrap_or(self.line))
    }

    pub fn has_seen_cluster(&self) -> bool {
        self.file.has_seen_cluster
    }

    pub fn fault(&self, error: FieldError) -> Failure {
        Failure::at(self.file.place(self.line_of(&error.field)), error)
    }
}

impl Document<'_> {
    pub fn place(&self) -> String {
        let (file, line) = self.origin.file_and_line();
        format!("{file}:{line}")
    }

    pub fn policy(&self) -> Result<Policy, Failure> {
        let policy = to_value(&self.json).and_then(|object| Policy::read(&object));
        policy.map_err(|error| self.origin.fault(error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kinds_in(text: &str) -> Vec<String> {
        let file = File { is_rendered: false, ..File::rendered(Path::new("a.yaml"), text.into()) };
        let documents = File::all_documents(std::slice::from_ref(&file)).unwrap();
        documents.iter().map(|one| format!("{} at {}", one.object.kind, one.place())).collect()
    }

    #[test]
    fn items_are_objects_only_in_a_list_wherever_its_kind_is_written() {
        let typed = "items:\n- {apiVersion: v1, kind: Pod}\n";
        for (text, expected) in [
            (format!("apiVersion: v1\n{typed}kind: List"), "Pod at a.yaml:3"),
            (format!("{typed}kind: List"), "Pod at a.yaml:2"),
            (format!("kind: List\nmetadata: {{name: a}}\n{typed}"), "Pod at a.yaml:4"),
            (
                format!("apiVersion: v1\n{typed}kind: PodList\nmetadata: {{name: a}}"),
                "Pod at a.yaml:3",
            ),
            (
                "{apiVersion: example.com/v1, kind: AllowList, metadata: {name: a}}".into(),
                "AllowList at a.yaml:1",
            ),
            ("apiVersion: v1\nkind: NodeList\nitems:\n- {}".into(), "Node at a.yaml:4"),
            ("apiVersion: v1\nitems:\n- {}\nkind: NodeList".into(), "Node at a.yaml:3"),
            (format!("apiVersion: example.com/v1\n{typed}kind: Bundle"), "Bundle at a.yaml:1"),
        ] {
            assert_eq!(kinds_in(&text), [expected], "{text}");
        }
    }
}
