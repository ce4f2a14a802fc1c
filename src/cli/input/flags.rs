//! The flags that say which cluster and which policies.

use std::path::PathBuf;

use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

use super::files::Exclusion;
use super::manifests::File;
use super::snapshot_file::SnapshotFile;
use crate::cli::failure::Failure;
use crate::client::{Api, Capabilities};
use crate::engine::policy::{Mode, Policy, Settings};
use crate::objects::without_value;

#[derive(clap::Args, Clone)]
pub struct KubeFlags {
    /// The kubeconfig of a live cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's own
    /// account]
    #[arg(long, value_name = "FILE")]
    pub(super) kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub(super) context: Option<String>,
}

#[derive(clap::Args, Clone)]
pub struct ClusterFlags {
    #[command(flatten)]
    pub kube: KubeFlags,
    /// A snapshot, a dump or a folder of YAML or JSON, in place of a live cluster
    #[arg(long, value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    pub cluster: Option<PathBuf>,
    /// Files and folders to leave out of the input and of --cluster, such as testdata or '*.tpl.yaml'
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<Exclusion>,
}

pub enum Source {
    Snapshot(SnapshotFile),
    Live(Api),
    Nothing,
}

impl Source {
    pub fn default_namespace(&self) -> &str {
        if let Self::Live(api) = self { api.client.default_namespace() } else { "default" }
    }

    pub(super) async fn capabilities(&self) -> Result<Capabilities, Failure> {
        match self {
            Self::Snapshot(file) => file.capabilities(),
            Self::Live(api) => Ok(api.capabilities().await),
            Self::Nothing => Ok(Capabilities::default()),
        }
    }
}

impl KubeFlags {
    /// `None` if nothing names a cluster. A kubeconfig that is there and broken is an error.
    pub async fn try_connect(&self) -> Result<Option<Api>, Failure> {
        let Some((config, context)) = self.config().await? else { return Ok(None) };
        Api::new(config, context).map(Some).map_err(|error| Failure::at("kubeconfig", error))
    }

    /// With the name of its context.
    async fn config(&self) -> Result<Option<(kube::Config, Option<String>)>, Failure> {
        let mut merged = Kubeconfig::default();
        for path in self.kubeconfig_paths() {
            merged = Kubeconfig::read_from(&path)
                .and_then(|next| merged.merge(next))
                .map_err(|error| Failure::at(path.display(), without_excerpt(&error)))?;
        }
        if merged.contexts.is_empty() && self.kubeconfig.is_none() && self.context.is_none() {
            return Ok(kube::Config::incluster().ok().map(|config| (config, None)));
        }
        let context = self.context.clone().or_else(|| merged.current_context.clone());
        let options =
            KubeConfigOptions { context: context.clone(), ..KubeConfigOptions::default() };
        let config = kube::Config::from_custom_kubeconfig(merged, &options).await;
        config
            .map(|config| Some((config, context)))
            .map_err(|error| Failure::at("kubeconfig", error))
    }

    /// As with kubectl, a file that the flag names must exist, and the others are skipped if they
    /// do not.
    fn kubeconfig_paths(&self) -> Vec<PathBuf> {
        if let Some(path) = &self.kubeconfig {
            return vec![path.clone()];
        }
        let mut paths: Vec<_> = match std::env::var_os("KUBECONFIG") {
            Some(listed) if !listed.is_empty() => std::env::split_paths(&listed).collect(),
            _ => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
        };
        paths.retain(|path| path.exists());
        paths
    }

    pub async fn connect(&self) -> Result<Api, Failure> {
        self.try_connect()
            .await?
            .ok_or_else(|| Failure::new("no cluster: pass --kubeconfig FILE, or set KUBECONFIG"))
    }
}

/// The parser shows the lines around a fault, and a kubeconfig's lines hold credentials.
fn without_excerpt(error: &KubeconfigError) -> String {
    without_value(error.to_string().lines().next().unwrap_or_default())
}

impl ClusterFlags {
    pub async fn source_if_any(&self) -> Result<Source, Failure> {
        match &self.cluster {
            Some(path) => Ok(Source::Snapshot(SnapshotFile::new(path, &self.exclude))),
            None => Ok(self.kube.try_connect().await?.map_or(Source::Nothing, Source::Live)),
        }
    }

    pub async fn source(&self) -> Result<Source, Failure> {
        match self.source_if_any().await? {
            Source::Nothing => Err(Failure::new(
                "no cluster: pass --kubeconfig FILE or --cluster FILE, or set KUBECONFIG",
            )),
            source => Ok(source),
        }
    }
}

#[derive(clap::Args, Clone)]
pub struct PolicyFlags {
    /// A file or folder of policies [default: the cluster's own, or else the built-in ones]
    #[arg(long, value_name = "PATH")]
    policies: Option<PathBuf>,
    /// The furthest that any policy goes
    #[arg(long, value_enum, default_value_t)]
    mode: Mode,
    /// Namespaces that are left alone unless a policy names them
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        default_value = "kube-system,plimsoll-system"
    )]
    exempt_namespaces: Vec<String>,
}

impl PolicyFlags {
    pub fn settings(&self) -> Settings {
        Settings {
            cap: self.mode,
            exempt_namespaces: self.exempt_namespaces.clone(),
            own_user: None,
        }
    }

    pub fn names_files(&self) -> bool {
        self.policies.is_some()
    }

    /// The policies that `--policies` names, if it is given.
    pub fn read(&self) -> Result<Vec<Policy>, Failure> {
        let Some(path) = &self.policies else { return Ok(Vec::new()) };
        let files = File::read_all(path)?;
        let mut policies = Vec::new();
        let mut places = std::collections::BTreeMap::new();
        for document in File::all_documents(&files)? {
            policies.push(document.policy()?);
            if let Some(earlier) = places.insert(document.object.clone(), document.place()) {
                let cause = format!("{} is also at {earlier}", document.object);
                return Err(Failure::at(document.place(), cause));
            }
        }
        if policies.is_empty() {
            return Err(Failure::at(path.display(), "holds no policy"));
        }
        Ok(policies)
    }
}
