//! Renders a kustomization with `kustomize`, or else with `kubectl`.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::{local, output_of};
use crate::cli::failure::Failure;
use crate::cli::input::files;
use crate::objects::yaml;

pub(super) const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
const MISSING: &str = "it is a kustomization, and neither kustomize nor kubectl is on the PATH to \
                       render it. Install one, or pass the rendered manifests";

pub(super) fn file_in(folder: &Path) -> Option<PathBuf> {
    NAMES.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

pub(super) fn render(folder: &Path) -> Result<String, Failure> {
    let mut tools = [["kustomize", "build"], ["kubectl", "kustomize"]].into_iter();
    let output =
        tools.find_map(|[tool, verb]| output_of(Command::new(tool).arg(verb).arg(local(folder))));
    output.unwrap_or(Err(MISSING.into())).map_err(|cause| Failure::at(folder.display(), cause))
}

/// A base is deployed through its overlays, and not as well as they are.
pub(super) fn drop_included(paths: &mut Vec<PathBuf>) {
    let included: Vec<_> = paths.iter().flat_map(|path| included_by(path)).collect();
    if included.is_empty() {
        return;
    }
    paths.retain(|path| {
        let is_included = |path: PathBuf| included.iter().any(|other| path.starts_with(other));
        !path.canonicalize().is_ok_and(is_included)
    });
}

/// A kustomization that cannot be read includes nothing here. Its tool says what is wrong.
fn included_by(folder: &Path) -> Vec<PathBuf> {
    let text = file_in(folder).and_then(|file| files::read(&file).ok()).unwrap_or_default();
    let kustomization = yaml::documents(&text).unwrap_or_default().pop().unwrap_or_default();
    let lists = ["resources", "bases", "components"].map(|key| kustomization[key].as_array());
    let names = lists.into_iter().flatten().flatten().filter_map(|name| name.as_str());
    let own = folder.canonicalize().unwrap_or_default();
    let paths = names.filter_map(|name| folder.join(name).canonicalize().ok());
    paths.filter(|path| !own.starts_with(path)).collect()
}
