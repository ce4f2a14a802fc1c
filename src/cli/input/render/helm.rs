//! Renders a chart with `helm`.
//!
//! Against a live cluster that is a dry run of the upgrade itself. Only there does a chart see the
//! cluster's APIs, its own earlier Secrets and the release's revision, on which a checksum in a pod
//! template can depend.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;
use tempfile::NamedTempFile;

use super::{Input, local, output_of};
use crate::cli::failure::Failure;
use crate::cli::input::files;
use crate::cli::input::flags::{KubeFlags, Source};
use crate::cli::input::manifests::File;
use crate::client::Capabilities;
use crate::objects::yaml;

pub(super) const INDEX: &str = "Chart.yaml";
/// Helm starts each document with this, and the name of its template.
const SOURCE: &str = "---\n# Source: ";
const MISSING: &str = "it is a chart, and helm is not on the PATH to render it. Install Helm, or \
                       pass the rendered manifests";

#[derive(clap::Args)]
#[command(next_help_heading = "For a chart")]
pub struct ChartFlags {
    /// The release's name [default: the chart's]
    #[arg(long, value_name = "NAME")]
    release: Option<String>,
    /// A file of values, as Helm takes it
    #[arg(long, value_name = "FILE")]
    values: Vec<PathBuf>,
    /// Values, as Helm takes them
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// The same, as text
    #[arg(long, value_name = "KEY=VALUE")]
    set_string: Vec<String>,
    /// The manifests are printed.
    #[arg(skip)]
    is_printed: bool,
}

impl ChartFlags {
    pub fn printed_if(self, is_printed: bool) -> Self {
        Self { is_printed, ..self }
    }

    pub(super) fn are_given(&self) -> bool {
        let Self { release, values, set, set_string, .. } = self;
        release.is_some() || !values.is_empty() || !set.is_empty() || !set_string.is_empty()
    }
}

pub fn is_chart(path: &Path) -> bool {
    path.join(INDEX).is_file() || (path.is_file() && path.extension().is_some_and(|it| it == "tgz"))
}

/// It renders nothing by itself.
pub(super) fn is_library(path: &Path) -> bool {
    let text = files::read(&path.join(INDEX)).unwrap_or_default();
    yaml::documents(&text).unwrap_or_default().iter().any(|index| index["type"] == "library")
}

pub(super) struct Release<'a> {
    pub chart: &'a Path,
    pub flags: &'a ChartFlags,
    pub namespace: &'a str,
    pub source: &'a Source,
    pub kube: &'a KubeFlags,
}

/// What `helm upgrade` prints as JSON.
#[derive(Deserialize)]
struct Upgrade {
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Deserialize)]
struct Hook {
    path: String,
    manifest: String,
    events: Vec<String>,
}

impl Release<'_> {
    pub async fn render_into(&self, input: &mut Input) -> Result<(), Failure> {
        let chart = self.chart.display();
        let name = self.flags.release.clone().map_or_else(|| self.chart_name(), Ok)?;
        if self.flags.release.is_none() {
            let note =
                format!("{chart} is rendered as the release {name}: --release names another");
            input.notes.push(note);
        }
        let values: Vec<_> =
            self.flags.values.iter().map(|path| as_utf8(path)).collect::<Result<_, _>>()?;

        let is_live = matches!(self.source, Source::Live(_));
        let blind = async || {
            let text = self.template(&name, &values, &self.source.capabilities().await?)?;
            Ok::<_, Failure>(self.files(&text, false))
        };
        match if is_live { self.dry_run(&name, &values) } else { None } {
            Some(Ok(text)) => {
                input.files.extend(self.files(&text, true));
                if self.flags.is_printed {
                    input.blind_files.extend(blind().await?);
                }
            }
            failed => {
                if let Some(Err(complaint)) = failed {
                    input.notes.push(format!(
                        "{chart} is rendered by helm template. A dry run of its upgrade failed: {}",
                        cause_in(&complaint)
                    ));
                }
                input.is_blind = true;
                input.files.extend(blind().await?);
            }
        }
        Ok(())
    }

    fn template(
        &self,
        name: &str,
        values: &[NamedTempFile],
        Capabilities { kube_version, api_versions }: &Capabilities,
    ) -> Result<String, Failure> {
        let mut command = helm(["template", "--skip-tests"]);
        command.args(kube_version.iter().map(|version| format!("--kube-version={version}")));
        command.args(api_versions.iter().map(|version| format!("--api-versions={version}")));
        self.output(self.complete(&mut command, name, values))
    }

    fn output(&self, command: &mut Command) -> Result<String, Failure> {
        let output = output_of(command).unwrap_or(Err(MISSING.into()));
        output.map_err(|cause| Failure::at(self.chart.display(), cause))
    }

    fn dry_run(&self, name: &str, values: &[NamedTempFile]) -> Option<Result<String, String>> {
        let mut command = helm(["upgrade", "--install", "--dry-run=server", "--output=json"]);
        if let Some(kubeconfig) = &self.kube.kubeconfig {
            command.arg("--kubeconfig").arg(kubeconfig);
        }
        command.args(self.kube.context.iter().map(|context| format!("--kube-context={context}")));
        let output = output_of(self.complete(&mut command, name, values))?;
        Some(output.and_then(|json| {
            let upgrade = serde_json::from_str(&json);
            upgrade.map(Upgrade::text).map_err(|error| format!("helm printed no release: {error}"))
        }))
    }

    fn complete<'c>(
        &self,
        command: &'c mut Command,
        name: &str,
        values: &[NamedTempFile],
    ) -> &'c mut Command {
        for file in values {
            command.arg("--values").arg(file.path());
        }
        command.args(self.flags.set.iter().map(|pair| format!("--set={pair}")));
        command.args(self.flags.set_string.iter().map(|pair| format!("--set-string={pair}")));
        command
            .args([&format!("--namespace={}", self.namespace), "--", name])
            .arg(local(self.chart))
    }

    fn chart_name(&self) -> Result<String, Failure> {
        let text = self.output(helm(["show", "chart"]).arg(local(self.chart)))?;
        let index = yaml::documents(&text).unwrap_or_default().pop().unwrap_or_default();
        Ok(index["name"].as_str().unwrap_or_default().into())
    }

    /// One for each document, by the name of its template.
    fn files(&self, text: &str, has_seen_cluster: bool) -> Vec<File> {
        let text = format!("\n{text}");
        let separator = format!("\n{SOURCE}");
        let each = text.split(&separator).map(|part| {
            let (source, document) = part.split_once('\n').unwrap_or((part, ""));
            let mut file = File::rendered(&self.file_of(source), format!("{document}\n"));
            file.has_seen_cluster = has_seen_cluster;
            file
        });
        each.collect()
    }

    /// A template that is packed in an archive goes by its chart.
    fn file_of(&self, source: &str) -> PathBuf {
        let within = source.split_once('/').map_or(INDEX, |(_chart, within)| within);
        let mut files = [within, INDEX].into_iter().map(|name| self.chart.join(name));
        files.find(|file| file.is_file()).unwrap_or_else(|| self.chart.into())
    }
}

impl Upgrade {
    /// As `helm template` prints it, with the hooks that a deploy runs.
    fn text(self) -> String {
        let is_deploy = |event: &String| event.ends_with("-install") || event.ends_with("-upgrade");
        let hooks =
            self.hooks.into_iter().flatten().filter(|hook| hook.events.iter().any(is_deploy));
        let hooks = hooks.map(|Hook { path, manifest, .. }| format!("{SOURCE}{path}\n{manifest}"));
        [self.manifest].into_iter().chain(hooks).collect::<Vec<_>>().join("\n")
    }
}

/// Helm's own words are not passed on, since they can quote what the chart has looked up.
fn cause_in(complaint: &str) -> &'static str {
    if complaint.contains("is forbidden") {
        "you may not read the release's Secrets, or what the chart looks up"
    } else if complaint.contains("\"--dry-run\" flag") {
        "it needs Helm 3.13"
    } else {
        "helm upgrade --install --dry-run=server says why"
    }
}

fn helm<const N: usize>(words: [&str; N]) -> Command {
    let mut command = Command::new("helm");
    command.args(words);
    command
}

/// A private copy. Helm misreads UTF-16, and a pipe can be read only once. A fault in the text is
/// found here, where the file still has its name.
fn as_utf8(path: &Path) -> Result<NamedTempFile, Failure> {
    let text = files::read(path)?;
    if let Ok(Err(error)) = yaml::each_piece::<()>(text.chars(), |_| Ok(())) {
        return Err(Failure::at(format_args!("{}:{}", files::name(path), error.line), error.cause));
    }
    let copy = NamedTempFile::with_suffix(".yaml")
        .and_then(|mut file| file.write_all(text.as_bytes()).map(|()| file));
    copy.map_err(|error| Failure::at(format_args!("cannot copy {}", files::name(path)), error))
}
