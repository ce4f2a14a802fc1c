//! Where in its file an object is.

use super::File;
use crate::cli::failure::Failure;
use crate::objects::FieldError;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::yaml::lines;

/// To find a field's line reads the file again. After so many bytes of that, a fault goes by the line
/// of its object.
const MOST_BYTES_SEARCHED: usize = 64 << 20;

#[derive(Clone)]
pub struct Origin<'a> {
    pub(super) file: &'a File,
    /// Where the outermost document starts.
    pub(super) line: usize,
    /// Where the object is within it, if that is a List.
    pub(super) within: FieldPath,
}

impl Origin<'_> {
    pub(super) fn item(&self, index: usize) -> Self {
        Self { within: self.within.key("items").then(Step::Index(index)), ..*self }
    }

    fn line_of(&self, field: &FieldPath) -> usize {
        let searched = &self.file.bytes_searched;
        if field.is_root() || searched.get() > MOST_BYTES_SEARCHED {
            return self.own_line();
        }
        let text = self.file.text.whole();
        searched.set(searched.get() + text.len());
        lines::line_of(&text, self.line, &self.within.join(field))
    }

    fn own_line(&self) -> usize {
        let mut steps = self.within.steps().iter();
        let item =
            steps.find_map(|step| if let Step::Index(index) = step { Some(*index) } else { None });
        let line = item.and_then(|item| {
            let mut known = self.file.item_lines.borrow_mut();
            known
                .entry(self.line)
                .or_insert_with(|| lines::of_items(&self.file.text.whole(), self.line))
                .get(item)
                .copied()
        });
        line.unwrap_or(self.line)
    }

    pub fn file_and_line(&self) -> (String, usize) {
        (self.file.name.clone(), if self.file.is_rendered { 1 } else { self.own_line() })
    }

    pub fn has_seen_cluster(&self) -> bool {
        self.file.has_seen_cluster
    }

    pub fn fault(&self, error: FieldError) -> Failure {
        Failure::at(self.file.place(self.line_of(&error.field)), error)
    }

    /// For a field that is missing, and so has no line to search for.
    pub(super) fn fault_of_whole(&self, error: FieldError) -> Failure {
        Failure::at(self.file.place(self.own_line()), error)
    }
}
