//! The flags that say which cluster and which policies.

use std::path::PathBuf;
use std::time::Duration;

use kube::config::{KubeConfigOptions, Kubeconfig};

use super::File;
use crate::api::Api;
use crate::cli::failure::Failure;
use crate::policy::{Mode, Policy, Settings};

#[derive(clap::Args, Clone)]
pub struct KubeFlags {
    /// The kubeconfig of a live cluster [default: $KUBECONFIG, ~/.kube/config, or the pod's own account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

#[derive(clap::Args, Clone)]
pub struct ClusterFlags {
    #[command(flatten)]
    pub kube: KubeFlags,
    /// A snapshot to use in place of a live cluster: any YAML or JSON stream or List of objects
    #[arg(long, value_name = "FILE", conflicts_with_all = ["kubeconfig", "context"])]
    pub cluster: Option<PathBuf>,
}

pub enum Source {
    Snapshot(PathBuf),
    Live(Api),
    Nothing,
}

impl Source {
    pub fn default_namespace(&self) -> &str {
        if let Self::Live(api) = self { api.client.default_namespace() } else { "default" }
    }
}

impl KubeFlags {
    /// `None` if nothing names a cluster. A kubeconfig that is there and broken is an error.
    pub async fn try_connect(&self) -> Result<Option<Api>, Failure> {
        let home = || {
            std::env::home_dir()
                .map(|home| home.join(".kube/config"))
                .into_iter()
                .collect::<Vec<_>>()
        };
        let listed = std::env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty());
        let mut paths = listed.map_or_else(home, |paths| std::env::split_paths(&paths).collect());
        paths.retain(|path| path.exists());

        let mut merged = Kubeconfig::default();
        for path in self.kubeconfig.as_ref().map_or(paths.as_slice(), std::slice::from_ref) {
            merged = Kubeconfig::read_from(path)
                .and_then(|next| merged.merge(next))
                .map_err(|error| Failure::at(path.display(), error))?;
        }
        let mut config = if merged.contexts.is_empty()
            && self.kubeconfig.is_none()
            && self.context.is_none()
        {
            let Ok(config) = kube::Config::incluster() else { return Ok(None) };
            config
        } else {
            let options =
                KubeConfigOptions { context: self.context.clone(), ..KubeConfigOptions::default() };
            kube::Config::from_custom_kubeconfig(merged, &options)
                .await
                .map_err(|error| Failure::at("kubeconfig", error))?
        };
        config.connect_timeout = Some(Duration::from_secs(10));
        Ok(Some(Api::new(config.try_into().map_err(|error| Failure::at("kubeconfig", error))?)))
    }

    pub async fn connect(&self) -> Result<Api, Failure> {
        self.try_connect()
            .await?
            .ok_or_else(|| Failure::new("no cluster: pass --kubeconfig FILE, or set KUBECONFIG"))
    }
}

impl ClusterFlags {
    pub async fn source_if_any(&self) -> Result<Source, Failure> {
        match &self.cluster {
            Some(path) => Ok(Source::Snapshot(path.clone())),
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
        Settings { cap: self.mode, exempt_namespaces: self.exempt_namespaces.clone() }
    }

    pub fn names_files(&self) -> bool {
        self.policies.is_some()
    }

    /// The policies that `--policies` names, if it is given.
    pub fn read(&self) -> Result<Option<Vec<Policy>>, Failure> {
        let Some(path) = &self.policies else { return Ok(None) };
        let (mut policies, mut seen) = (Vec::new(), std::collections::BTreeMap::new());
        for file in File::read_all(std::slice::from_ref(path))? {
            for document in file.documents()? {
                policies.push(document.policy()?);
                if let Some(earlier) = seen.insert(document.object.clone(), document.place()) {
                    return Err(Failure::at(
                        document.place(),
                        format!("{} is also at {earlier}", document.object),
                    ));
                }
            }
        }
        if policies.is_empty() {
            Err(Failure::at(path.display(), "holds no policy"))
        } else {
            Ok(Some(policies))
        }
    }
}
