//! Where commands get their objects from: files, a snapshot or a live cluster.

mod flags;
mod live;
mod manifests;
mod submissions;
mod world;

pub(super) use self::flags::{ClusterFlags, KubeFlags, PolicyFlags, Source};
pub(super) use self::live::{cluster_policies, configs, fetch, list_all};
pub(super) use self::manifests::{Document, File};
pub(super) use self::submissions::{Submission, submit};
pub(super) use self::world::World;
