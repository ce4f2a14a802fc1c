//! Files split into objects that remember where they came from.

mod likeness;
mod origin;
mod parse;
mod unpack;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::value::RawValue;

pub use self::origin::Origin;
use super::files::{self, Listing};
use super::text::Text;
use crate::cli::failure::Failure;
use crate::engine::policy::Policy;
use crate::objects::meta::ObjectRef;
use crate::objects::to_value;

/// Helm prints these among the manifests of a chart from a registry.
static HELM_PROGRESS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?mR)^(?:Pulled|Digest): \S+$").ok());
/// How many faults are kept of a file that may yet turn out to be no manifest.
const MOST_HELD_BACK: usize = 100;

#[derive(Default)]
pub struct File {
    name: String,
    text: Text,
    /// The text is what a tool made of the file, so its lines are not the file's.
    is_rendered: bool,
    /// That tool could read the cluster's Secrets.
    pub(super) has_seen_cluster: bool,
    /// It was found in a folder, and so need not be a manifest.
    is_found: bool,
    /// Something in it is an object, or looks meant to be one.
    has_objects: Cell<bool>,
    is_skipped: Cell<bool>,
    /// The lines of each List's items, by the List's own line, found when first asked for.
    item_lines: RefCell<BTreeMap<usize, Vec<usize>>>,
    bytes_searched: Cell<usize>,
    listed_kinds: RefCell<BTreeSet<ObjectRef>>,
}

pub struct Document<'a> {
    pub object: ObjectRef,
    pub json: Box<RawValue>,
    pub origin: Origin<'a>,
}

pub enum Fault {
    /// One object is lost.
    Object(Failure),
    /// The text does not parse, so it is not known how much is lost.
    Syntax(Failure),
}

impl From<Fault> for Failure {
    fn from((Fault::Object(failure) | Fault::Syntax(failure)): Fault) -> Self {
        failure
    }
}

/// Its error ends the reading.
type Each<'f, 'a> = &'f mut dyn FnMut(Result<Document<'a>, Fault>) -> Result<(), Failure>;

impl File {
    /// A file, the YAML and JSON files beneath a folder, or `-` for standard input.
    pub fn read_all(path: &Path) -> Result<Vec<Self>, Failure> {
        Listing::of(path, &[], |_| false)
            .if_whole()?
            .paths
            .iter()
            .map(|path| Self::read(path))
            .collect()
    }

    pub(super) fn read(path: &Path) -> Result<Self, Failure> {
        let mut text = files::read(path)?;
        if let Some(lines) = HELM_PROGRESS
            .as_ref()
            .filter(|_| text.contains("Digest: ") || text.contains("Pulled: "))
        {
            text = lines.replace_all(&text, "").into_owned();
        }
        Ok(Self::of(path, Text::Held(text)))
    }

    /// For a cluster, whose files can be too large to keep in memory.
    pub(super) fn open(path: &Path) -> Result<Self, Failure> {
        let text = Text::on_disk(path).map_err(|error| Failure::at(files::name(path), error))?;
        Ok(Self::of(path, text))
    }

    pub(super) fn rendered(source: &Path, text: String) -> Self {
        Self { is_rendered: true, ..Self::of(source, Text::Held(text)) }
    }

    fn of(path: &Path, text: Text) -> Self {
        Self { name: files::name(path), text, ..Self::default() }
    }

    #[must_use]
    pub(super) fn found_if(self, is_found: bool) -> Self {
        Self { is_found, ..self }
    }

    /// The kinds of the typed lists that have been read, such as a `PodList`, even if they are empty.
    pub(super) fn listed_kinds(&self) -> BTreeSet<ObjectRef> {
        self.listed_kinds.borrow().clone()
    }

    /// The first fault is an error.
    pub fn all_documents(files: &[Self]) -> Result<Vec<Document<'_>>, Failure> {
        let mut documents = Vec::new();
        for file in files {
            file.sift(&mut |document| {
                documents.push(document?);
                Ok(())
            })?;
        }
        Ok(documents)
    }

    /// One object at a time, for a reader that reports the bad ones elsewhere.
    pub(super) fn each_good_document<'a>(
        files: &'a [Self],
        mut each: impl FnMut(Document<'a>),
    ) -> Result<(), Failure> {
        let mut take = |document| match document {
            Err(Fault::Syntax(failure)) => Err(failure),
            document => {
                document.into_iter().for_each(&mut each);
                Ok(())
            }
        };
        files.iter().try_for_each(|file| file.sift(&mut take))
    }

    /// Gives `each` every object and every fault, unless the file turns out to be no manifest.
    pub(super) fn sift<'a>(&'a self, each: Each<'_, 'a>) -> Result<(), Failure> {
        let mut held_back = Vec::new();
        self.parse(&mut |document| match document {
            Err(fault) if self.is_found && !self.has_objects.get() => {
                held_back.extend((held_back.len() < MOST_HELD_BACK).then_some(fault));
                Ok(())
            }
            document => each(document),
        })?;
        let is_broken = held_back.iter().any(|fault| matches!(fault, Fault::Syntax(_)));
        if self.has_objects.get() || (is_broken && self.looks_like_a_manifest()?) {
            return held_back.into_iter().try_for_each(|fault| each(Err(fault)));
        }
        self.is_skipped.set(!held_back.is_empty());
        Ok(())
    }

    fn looks_like_a_manifest(&self) -> Result<bool, Failure> {
        self.with_pieces(|pieces| {
            pieces.next().is_some_and(|start| likeness::looks_like_a_manifest(&start))
        })
    }

    /// The names of those that have been read, and are no manifests.
    pub(super) fn skipped(files: &[Self]) -> impl Iterator<Item = String> {
        files.iter().filter(|file| file.is_skipped.get()).map(|file| file.name.clone())
    }

    fn place(&self, line: usize) -> String {
        if self.is_rendered {
            return format!("{}, line {line} of what it renders", self.name);
        }
        format!("{}:{line}", self.name)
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
