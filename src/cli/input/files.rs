//! Finds files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use walkdir::{DirEntry, WalkDir};

use super::text::{self, STANDARD_INPUT};
use crate::cli::failure::Failure;

pub const STANDARD_INPUT_NAME: &str = "<stdin>";

/// A pattern of `--exclude`. It stands for the end of a path, and for all that is beneath that.
#[derive(Clone)]
pub struct Exclusion(GlobMatcher);

impl std::str::FromStr for Exclusion {
    type Err = globset::Error;

    fn from_str(pattern: &str) -> Result<Self, globset::Error> {
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        let glob = GlobBuilder::new(&format!("**/{pattern}")).literal_separator(true).build()?;
        Ok(Self(glob.compile_matcher()))
    }
}

pub(super) fn is_excluded(path: &Path, exclusions: &[Exclusion]) -> bool {
    exclusions.iter().any(|Exclusion(pattern)| pattern.is_match(path.components().as_path()))
}

#[derive(Default)]
pub(super) struct Listing {
    pub paths: Vec<PathBuf>,
    /// Links that lead nowhere, and whose names are no manifest's.
    pub dangling: Vec<String>,
    /// What could not be looked into.
    pub faults: Vec<Failure>,
}

impl Listing {
    /// The path itself, or for a folder the YAML and JSON files beneath it. A folder that `is_whole`
    /// is listed in place of what is in it.
    pub fn of(path: &Path, exclusions: &[Exclusion], is_whole: impl Fn(&Path) -> bool) -> Self {
        if !path.is_dir() {
            return Self { paths: vec![path.into()], ..Self::default() };
        }
        let is_wanted = |beneath: &Path| !is_hidden(beneath) && !is_excluded(beneath, exclusions);
        let (mut listing, mut folders) = (Self::default(), HashSet::new());
        let walk = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
        let mut walk = walk.filter_entry(|entry| entry.depth() == 0 || is_wanted(entry.path()));
        while let Some(entry) = walk.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    let place = error.path().unwrap_or(path);
                    if place == path || is_wanted(place) {
                        listing.add_fault(place, &error);
                    }
                    continue;
                }
            };
            let is_folder = entry.file_type().is_dir();
            // Links can lead to one folder in any number of ways, and it is read once.
            if is_folder && entry.path().canonicalize().is_ok_and(|real| !folders.insert(real)) {
                walk.skip_current_dir();
            } else if is_folder && is_whole(entry.path()) {
                walk.skip_current_dir();
                listing.paths.push(entry.into_path());
            } else if is_manifest(&entry) {
                listing.paths.push(entry.into_path());
            }
        }
        if listing.paths.is_empty() && listing.faults.is_empty() {
            listing.faults.push(Failure::at(path.display(), "holds no .yaml, .yml or .json file"));
        }
        listing
    }

    /// For input of which no part may be missing.
    pub fn if_whole(mut self) -> Result<Self, Failure> {
        if self.faults.is_empty() { Ok(self) } else { Err(self.faults.remove(0)) }
    }

    fn add_fault(&mut self, place: &Path, error: &walkdir::Error) {
        // Any other error is a link to a folder above it, which is being read already.
        let Some(cause) = error.io_error() else { return };
        if place.is_symlink() && !place.exists() && !has_manifests_name(place) {
            self.dangling.push(name(place));
        } else {
            self.faults.push(Failure::at(place.display(), cause.to_string()));
        }
    }
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'))
}

fn is_manifest(entry: &DirEntry) -> bool {
    entry.file_type().is_file() && has_manifests_name(entry.path())
}

fn has_manifests_name(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// What messages call the file.
pub(super) fn name(path: &Path) -> String {
    if path == STANDARD_INPUT { STANDARD_INPUT_NAME.into() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<String, Failure> {
    text::read(path).map_err(|error| Failure::at(name(path), error))
}
