//! The file or folder of `--cluster`. It can be a pipe, so it is opened only once.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use super::files::{self, Exclusion, Listing};
use super::manifests::File;
use super::render::is_chart;
use crate::cli::failure::Failure;
use crate::cli::snapshot::marker;
use crate::client::Capabilities;
use crate::objects::{read_value, to_value};

pub struct SnapshotFile {
    path: PathBuf,
    exclusions: Vec<Exclusion>,
    read_ahead: Cell<Option<Opened>>,
}

pub(super) struct Opened {
    pub files: Vec<File>,
    /// Charts, which say nothing of what runs, and links that lead nowhere.
    pub skipped: Vec<String>,
}

impl SnapshotFile {
    pub fn new(path: &Path, exclusions: &[Exclusion]) -> Self {
        Self { path: path.into(), exclusions: exclusions.into(), read_ahead: Cell::default() }
    }

    pub(super) fn name(&self) -> String {
        files::name(&self.path)
    }

    pub(super) fn take(&self) -> Result<Opened, Failure> {
        if let Some(opened) = self.read_ahead.take() {
            return Ok(opened);
        }
        let listing = Listing::of(&self.path, &self.exclusions, is_chart).if_whole()?;
        let (charts, paths): (Vec<_>, Vec<_>) =
            listing.paths.into_iter().partition(|path| path.is_dir());
        let skipped =
            charts.iter().map(|chart| files::name(chart)).chain(listing.dangling).collect();
        let files = paths.iter().map(|path| Ok(File::open(path)?.found_if(*path != self.path)));
        Ok(Opened { files: files.collect::<Result<_, Failure>>()?, skipped })
    }

    /// A chart is rendered before the cluster is loaded, since that keeps what the manifests name.
    pub(super) fn capabilities(&self) -> Result<Capabilities, Failure> {
        let (opened, mut found) = (self.take()?, None);
        File::each_good_document(&opened.files, |document| {
            if document.object.kind == marker::KIND {
                let marker = to_value(&document.json).unwrap_or_default();
                found = read_value(marker[marker::CAPABILITIES].clone()).ok();
            }
        })?;
        self.read_ahead.set(Some(opened));
        Ok(found.unwrap_or_default())
    }
}
