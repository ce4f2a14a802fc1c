//! Finds files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::text::{self, STANDARD_INPUT};
use crate::cli::failure::Failure;

pub const STANDARD_INPUT_NAME: &str = "<stdin>";

/// The path itself, or for a folder the YAML and JSON files beneath it.
pub(super) fn expand(path: &Path) -> Result<Vec<PathBuf>, Failure> {
    expand_until(path, |_| false)
}

/// The same, but a folder that `is_whole` is listed in place of what is in it.
pub(super) fn expand_until(
    path: &Path,
    is_whole: impl Fn(&Path) -> bool,
) -> Result<Vec<PathBuf>, Failure> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let (mut found, mut folders) = (Vec::new(), HashSet::new());
    let walk = WalkDir::new(path).follow_links(true).sort_by_file_name();
    let mut walk = walk.into_iter().filter_entry(is_visible);
    while let Some(entry) = walk.next() {
        let entry = entry.map_err(|error| Failure::at(path.display(), error))?;
        let is_folder = entry.file_type().is_dir();
        // Links can lead to one folder in any number of ways, and it is read once.
        if is_folder && entry.path().canonicalize().is_ok_and(|real| !folders.insert(real)) {
            walk.skip_current_dir();
        } else if is_folder && is_whole(entry.path()) {
            walk.skip_current_dir();
            found.push(entry.into_path());
        } else if is_manifest(&entry) {
            found.push(entry.into_path());
        }
    }
    if found.is_empty() {
        return Err(Failure::at(path.display(), "holds no .yaml, .yml or .json file"));
    }
    Ok(found)
}

fn is_visible(entry: &DirEntry) -> bool {
    entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
}

fn is_manifest(entry: &DirEntry) -> bool {
    let extension = entry.path().extension().unwrap_or_default();
    entry.file_type().is_file()
        && ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// What messages call the file.
pub(super) fn name(path: &Path) -> String {
    if path == STANDARD_INPUT { STANDARD_INPUT_NAME.into() } else { path.display().to_string() }
}

pub(super) fn read(path: &Path) -> Result<String, Failure> {
    text::read(path).map_err(|error| Failure::at(name(path), error))
}
