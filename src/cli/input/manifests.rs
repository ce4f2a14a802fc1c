//! Files split into objects that remember where they came from.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;

use std::path::PathBuf;

use serde::Deserialize;

use serde_json::value::RawValue;

use super::files;
use crate::cli::failure::Failure;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::{FieldError, read, to_raw, to_value};
use crate::policy::Policy;
use crate::yaml::{self, YamlError, lines};

pub struct File {
    name: String,
    text: String,
    /// The lines of each List's items, by the List's own line, found when first asked for.
    item_lines: RefCell<BTreeMap<usize, Vec<usize>>>,
}

pub struct Document<'a> {
    pub object: ObjectRef,
    pub json: Cow<'a, RawValue>,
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

impl File {
    /// Files, the YAML and JSON files beneath folders, and `-` for standard input.
    pub fn read_all(paths: &[PathBuf]) -> Result<Vec<Self>, Failure> {
        let mut all = Vec::new();
        for path in paths {
            for path in files::expand(path)? {
                let name = files::name(&path);
                let text = files::read(&path).map_err(|error| Failure::at(&name, error))?;
                all.push(Self { name, text, item_lines: RefCell::default() });
            }
        }
        Ok(all)
    }

    pub fn all_documents(files: &[Self]) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        for file in files {
            documents.append(&mut file.documents()?);
        }
        Ok(documents)
    }

    fn documents(&self) -> Result<Vec<Document<'_>>, Failure> {
        let text = self.text.trim_start();
        // Two braces start a template that was not rendered, which the YAML reader points out.
        if !text.starts_with('{') || text.starts_with("{{") {
            return self.unpack_yaml(self.yaml_values()?);
        }
        let json_error = match self.json_values() {
            Ok(values) => return self.unpack_json(values),
            Err(error) => error,
        };
        // It may be YAML in flow style. If it is not that either, it was meant to be JSON.
        match self.yaml_values() {
            Ok(values) => self.unpack_yaml(values),
            Err(_) => Err(Failure::at(self.place(json_error.line()), json_error)),
        }
    }

    fn unpack_json<'a>(
        &'a self,
        values: Vec<(&'a RawValue, usize)>,
    ) -> Result<Vec<Document<'a>>, Failure> {
        let mut documents = Vec::new();
        for (json, line) in values {
            unpack(json, self.origin(line), None, &mut documents)?;
        }
        Ok(documents)
    }

    /// The JSON is not part of the file's text, so each document gets a copy of its own part.
    fn unpack_yaml(
        &self,
        values: Vec<(Box<RawValue>, usize)>,
    ) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        for (json, line) in values {
            for Document { object, json, origin } in self.unpack_json(vec![(&json, line)])? {
                let origin = Origin { within: origin.within, ..self.origin(line) };
                documents.push(Document { object, json: Cow::Owned(json.into_owned()), origin });
            }
        }
        Ok(documents)
    }

    fn origin(&self, line: usize) -> Origin<'_> {
        Origin { file: self, line, within: FieldPath::default() }
    }

    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.name)
    }

    /// Each YAML document as JSON, with its line.
    fn yaml_values(&self) -> Result<Vec<(Box<RawValue>, usize)>, Failure> {
        let mut values = Vec::new();
        yaml::each_document(&self.text, |value, line| values.push((to_raw(&value), line)))
            .map_err(|YamlError { line, cause }| Failure::at(self.place(line), cause))?;
        Ok(values)
    }

    /// Each top-level JSON value with its line. A snapshot can be very large, so nothing is copied.
    fn json_values(&self) -> Result<Vec<(&RawValue, usize)>, serde_json::Error> {
        let mut stream = serde_json::Deserializer::from_str(&self.text).into_iter::<&RawValue>();
        let (mut values, mut line, mut counted) = (Vec::new(), 1, 0);
        while let Some(json) = stream.next().transpose()? {
            let start = stream.byte_offset() - json.get().len();
            line += self.text[counted..start].matches('\n').count();
            counted = start;
            values.push((json, line));
        }
        Ok(values)
    }
}

/// Adds one object, or the items of a List. The items of a typed list such as `NodeList` take their
/// type from it.
fn unpack<'a>(
    json: &'a RawValue,
    origin: Origin<'a>,
    list: Option<&ObjectRef>,
    documents: &mut Vec<Document<'a>>,
) -> Result<(), Failure> {
    #[derive(Deserialize)]
    struct List<'a> {
        #[serde(borrow)]
        items: Option<Vec<&'a RawValue>>,
    }
    if !json.get().starts_with('{') {
        return Err(origin.fault(FieldError::new(
            "",
            "expected a Kubernetes object, with an apiVersion and a kind",
        )));
    }
    let mut object = ObjectRef::from(read::<Header>(json).map_err(|error| origin.fault(error))?);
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
    if !object.kind.ends_with("List") || !object.name.is_empty() {
        documents.push(Document { object, json: Cow::Borrowed(json), origin });
        return Ok(());
    }
    if origin.within.steps().len() > 16 {
        return Err(origin.fault(FieldError::new("", "Lists are nested too deeply")));
    }
    let List { items } = serde_json::from_str(json.get())
        .map_err(|_| origin.fault(FieldError::new("items", "expected a list")))?;
    for (index, item) in
        items.into_iter().flatten().enumerate().filter(|(_, item)| item.get() != "null")
    {
        unpack(
            item,
            Origin { within: origin.within.key("items").then(Step::Index(index)), ..origin },
            Some(&object),
            documents,
        )?;
    }
    Ok(())
}

impl Origin<'_> {
    fn line_of(&self, field: &FieldPath) -> usize {
        let field = self.within.join(field);
        if field.is_root() { self.line } else { lines::line_of(&self.file.text, self.line, &field) }
    }

    pub fn file_and_line(&self) -> (String, usize) {
        let item = self
            .within
            .steps()
            .iter()
            .find_map(|step| if let Step::Index(index) = step { Some(*index) } else { None });
        let line = item.and_then(|item| {
            let mut known = self.file.item_lines.borrow_mut();
            known
                .entry(self.line)
                .or_insert_with(|| lines::of_items(&self.file.text, self.line))
                .get(item)
                .copied()
        });
        (self.file.name.clone(), line.unwrap_or(self.line))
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
