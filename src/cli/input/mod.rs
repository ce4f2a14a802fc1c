//! Where commands get their objects from: files, a snapshot or a live cluster.

mod dump;
mod files;
mod flags;
mod from_file;
mod hand_edits;
mod installed;
mod json_stream;
pub(super) mod live;
mod manifests;
mod object_name;
mod released;
mod render;
mod resources;
pub(super) mod scrapers;
mod snapshot_file;
mod spelling;
mod submissions;
mod text;
mod update;
mod world;

pub(super) use self::files::{STANDARD_INPUT_NAME, read as read_file};
pub(super) use self::flags::{ClusterFlags, KubeFlags, PolicyFlags, Source};
pub(super) use self::hand_edits::Finder;
pub(super) use self::object_name::ObjectName;
pub(super) use self::render::{ChartFlags, Input};
pub(super) use self::snapshot_file::SnapshotFile;
pub(super) use self::submissions::{Submission, submit};
pub(super) use self::world::World;
