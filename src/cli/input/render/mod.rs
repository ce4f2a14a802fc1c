//! Turns the paths of a command line into manifests. Charts and kustomizations are rendered by the
//! user's own tools, so that the manifests are those that would be deployed.

mod helm;
mod kustomize;

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use self::helm::Release;
pub use self::helm::{ChartFlags, is_chart};
use super::files::{self, Exclusion, Listing};
use super::flags::{ClusterFlags, Source};
use super::manifests::File;
use crate::cli::failure::Failure;
use crate::objects::text::one_line;

const LONGEST_COMPLAINT: usize = 2000;

#[derive(Default)]
pub struct Input {
    pub(super) files: Vec<File>,
    /// The charts that have seen the cluster, rendered again without it, if they are to be printed.
    pub(super) blind_files: Vec<File>,
    /// What could make the manifests differ from those that would be deployed.
    pub(super) notes: Vec<String>,
    /// A chart was rendered without sight of the cluster's objects and of its release.
    is_blind: bool,
    /// The files and charts that could not be read. They are reported with the results.
    pub(super) faults: Cell<Vec<Failure>>,
    /// What a folder has that is known to be no manifest before it is read.
    pub(super) skipped: Vec<String>,
    /// For objects that name none.
    pub(super) namespace: String,
}

impl Input {
    pub async fn read(
        paths: &[PathBuf],
        namespace: Option<&str>,
        chart: &ChartFlags,
        cluster: &ClusterFlags,
        source: &Source,
    ) -> Result<Self, Failure> {
        let namespace = namespace.unwrap_or(source.default_namespace());
        let mut input = Self { namespace: namespace.into(), ..Self::default() };
        let mut found = Vec::new();
        for path in paths.iter().filter(|path| !files::is_excluded(path, &cluster.exclude)) {
            found.extend(input.list(whole_of(path), &cluster.exclude));
        }
        let charts = found.iter().filter(|(path, _)| helm::is_chart(path)).count();
        if chart.are_given() && charts != 1 {
            let cause = format!("these are for one chart, and the input has {charts}");
            return Err(Failure::at("--release, --values and --set", cause));
        }

        for (path, is_found) in &found {
            let read = if helm::is_chart(path) {
                let release =
                    Release { chart: path, flags: chart, namespace, source, kube: &cluster.kube };
                release.render_into(&mut input).await
            } else {
                input.add(path, *is_found)
            };
            input.faults.get_mut().extend(read.err());
        }
        Ok(input)
    }

    /// Each path with whether it was found in a folder, and not named.
    fn list(&mut self, named: &Path, exclusions: &[Exclusion]) -> Vec<(PathBuf, bool)> {
        let Listing { mut paths, dangling, faults } = Listing::of(named, exclusions, is_rendered);
        kustomize::drop_included(&mut paths);
        let libraries = paths.extract_if(.., |path| path != named && helm::is_library(path));
        self.skipped.extend(libraries.map(|path| files::name(&path)).chain(dangling));
        self.faults.get_mut().extend(faults);
        paths.into_iter().map(|path| (path.clone(), path != named)).collect()
    }

    fn add(&mut self, path: &Path, is_found: bool) -> Result<(), Failure> {
        self.files.push(match kustomize::file_in(path) {
            Some(kustomization) => File::rendered(&kustomization, kustomize::render(path)?),
            None => File::read(path)?.found_if(is_found),
        });
        Ok(())
    }

    /// What to say where a pod template seems to change.
    pub fn doubt_about_changes(&self) -> Option<&'static str> {
        self.is_blind.then_some(
            "helm template finds nothing with lookup, and knows neither the release's revision nor \
             its values. A change to a pod template that comes from those is not real",
        )
    }
}

fn is_rendered(folder: &Path) -> bool {
    helm::is_chart(folder) || kustomize::file_in(folder).is_some()
}

/// A `Chart.yaml` or a `kustomization.yaml` stands for its folder.
fn whole_of(path: &Path) -> &Path {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    let is_index = name == helm::INDEX || kustomize::NAMES.contains(&name);
    match path.parent().filter(|_| is_index && path.is_file()) {
        Some(folder) if folder == "" => Path::new("."),
        Some(folder) => folder,
        None => path,
    }
}

/// So that a tool takes it neither for a flag nor for the name of a repository.
fn local(path: &Path) -> PathBuf {
    Path::new(".").join(path)
}

/// What the command prints, or else why it failed. `None` if the program is not installed.
fn output_of(command: &mut Command) -> Option<Result<String, String>> {
    let program = command.get_program().display().to_string();
    Some(match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return None,
        Err(error) => Err(format!("cannot run {program}: {error}")),
        Ok(output) if output.status.success() => {
            Ok(String::from_utf8_lossy(&output.stdout).into_owned())
        }
        Ok(output) => {
            let complaint =
                one_line(String::from_utf8_lossy(&output.stderr).trim(), LONGEST_COMPLAINT);
            Err(format!("{program} failed ({}): {complaint}", output.status))
        }
    })
}
