//! Files as people save them, split into objects that remember where they came from.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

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
        let mut files = Vec::new();
        for path in paths {
            if !path.is_dir() {
                files.push(Self::read(path)?);
                continue;
            }
            let is_visible = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
            };
            let before = files.len();
            for entry in walkdir::WalkDir::new(path)
                .follow_links(true)
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_visible)
            {
                let entry = entry.map_err(|error| Failure::at(path.display(), error))?;
                let extension = entry.path().extension().unwrap_or_default();
                if entry.file_type().is_file()
                    && ["yaml", "yml", "json"]
                        .iter()
                        .any(|known| extension.eq_ignore_ascii_case(known))
                {
                    files.push(Self::read(entry.path())?);
                }
            }
            if files.len() == before {
                return Err(Failure::at(path.display(), "holds no .yaml, .yml or .json file"));
            }
        }
        Ok(files)
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        let (mut bytes, is_stdin) = (Vec::new(), path == Path::new("-"));
        let name = if is_stdin { "<stdin>".into() } else { path.display().to_string() };
        let read = if is_stdin {
            std::io::stdin().read_to_end(&mut bytes).map(drop)
        } else {
            std::fs::read(path).map(|all| bytes = all)
        };
        read.map_err(|error| Failure::at(&name, error))?;
        Ok(Self { name, text: decode(bytes), item_lines: RefCell::default() })
    }

    pub fn all_documents(files: &[Self]) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        for file in files {
            documents.append(&mut file.documents()?);
        }
        Ok(documents)
    }

    pub fn documents(&self) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        let origin = |line| Origin { file: self, line, within: FieldPath::default() };
        let as_json = self.text.trim_start().starts_with('{').then(|| self.json_values());
        if let Some(Ok(values)) = as_json {
            for (json, line) in values {
                unpack(json, origin(line), None, &mut documents)?;
            }
            return Ok(documents);
        }

        let mut values = Vec::new();
        let parsed = yaml::each_document(&self.text, |value, line| {
            values.push((to_raw(&value), line));
        });
        match (parsed, as_json) {
            (Err(_), Some(Err(error))) if !self.text.trim_start().starts_with("{{") => {
                return Err(Failure::at(format_args!("{}:{}", self.name, error.line()), error));
            }
            (Err(YamlError { line, cause }), _) => {
                return Err(Failure::at(format_args!("{}:{line}", self.name), cause));
            }
            (Ok(()), _) => {}
        }
        for (json, line) in values {
            let mut borrowed = Vec::new();
            unpack(&json, origin(line), None, &mut borrowed)?;
            let owned = |Document { object, json, origin: Origin { within, .. } }| Document {
                object,
                json: Cow::Owned(json.into_owned()),
                origin: Origin { within, ..origin(line) },
            };
            documents.extend(borrowed.into_iter().map(owned));
        }
        Ok(documents)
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

/// As kubectl does: by the byte-order mark, or else as UTF-8 with any stray byte replaced.
fn decode(bytes: Vec<u8>) -> String {
    let encoding = match bytes.as_slice() {
        [0xFF, 0xFE, ..] | [1..=0xFF, 0, ..] => encoding_rs::UTF_16LE,
        [0xFE, 0xFF, ..] | [0, 1..=0xFF, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let text = if encoding == encoding_rs::UTF_8 {
        String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned())
    } else {
        encoding.decode(&bytes).0.into_owned()
    };
    // Files that were joined by `cat` have a mark at the start of each.
    if text.contains('\u{feff}') {
        text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n")
    } else {
        text
    }
}

/// Adds one object, or the items of a List. The items of a typed list such as `NodeList` take their type from it.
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
    if let Some((field, _)) = [("kind", &object.kind), ("apiVersion", &object.api_version)]
        .iter()
        .find(|(_, value)| value.is_empty())
        && object.kind != "List"
    {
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
        Failure::at(format_args!("{}:{}", self.file.name, self.line_of(&error.field)), error)
    }
}

impl Document<'_> {
    pub fn place(&self) -> String {
        let (file, line) = self.origin.file_and_line();
        format!("{file}:{line}")
    }

    pub fn value(&self) -> Result<Value, Failure> {
        to_value(&self.json).map_err(|error| self.origin.fault(error))
    }

    pub fn policy(&self) -> Result<Policy, Failure> {
        Policy::read(&self.value()?).map_err(|error| self.origin.fault(error))
    }
}
