//! The file of `--cluster`. It can be a pipe, so it is opened only once.

use std::cell::Cell;
use std::path::PathBuf;

use super::files;
use super::manifests::File;
use crate::cli::failure::Failure;
use crate::cli::snapshot::marker;
use crate::client::Capabilities;
use crate::objects::{read_value, to_value};

pub struct SnapshotFile {
    path: PathBuf,
    read_ahead: Cell<Option<Vec<File>>>,
}

impl SnapshotFile {
    pub fn new(path: PathBuf) -> Self {
        Self { path, read_ahead: Cell::default() }
    }

    pub(super) fn name(&self) -> String {
        files::name(&self.path)
    }

    pub(super) fn take(&self) -> Result<Vec<File>, Failure> {
        self.read_ahead.take().map_or_else(|| File::open_all(&self.path), Ok)
    }

    /// A chart is rendered before the cluster is loaded, since that keeps what the manifests name.
    pub(super) fn capabilities(&self) -> Result<Capabilities, Failure> {
        let (files, mut found) = (self.take()?, None);
        File::each_document(&files, |document| {
            if document.object.kind == marker::KIND {
                let marker = to_value(&document.json).unwrap_or_default();
                found = read_value(marker[marker::CAPABILITIES].clone()).ok();
            }
            Ok(())
        })?;
        self.read_ahead.set(Some(files));
        Ok(found.unwrap_or_default())
    }
}
