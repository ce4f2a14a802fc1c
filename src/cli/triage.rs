//! The flags of `check` and `audit` that say which findings matter, and to whom.

use std::path::PathBuf;

use super::baseline::Baseline;
use super::failure::Failure;
use super::input::World;
use super::output::{FailOn, Judged, Report};
use crate::model::cluster::Cluster;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;

#[derive(clap::Args)]
pub struct TriageFlags {
    /// What makes the exit status 1
    #[arg(long, value_enum, value_name = "LEVEL", default_value_t)]
    fail_on: FailOn,
    /// The JSON of an earlier run; only findings that it lacks can fail this one
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// List the warnings that are accepted or in the baseline too
    #[arg(long)]
    show_accepted: bool,
    /// The label, on an object or else on its namespace, that names its team
    #[arg(long, value_name = "KEY")]
    team_label: Option<String>,
}

pub struct Triage {
    flags: TriageFlags,
    baseline: Option<Baseline>,
}

impl TriageFlags {
    /// Before the cluster is read, which can take long.
    pub fn read(self) -> Result<Triage, Failure> {
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose()?;
        Ok(Triage { flags: self, baseline })
    }
}

impl Triage {
    /// Sets its team, and marks the findings that the baseline has. `labels` are the object's own.
    pub fn mark(
        &mut self,
        mut judged: Judged,
        labels: impl FnOnce() -> Labels,
        world: &World,
    ) -> Judged {
        if let Some(key) = &self.flags.team_label {
            let labels = self.with_team(labels(), &judged.object, &world.cluster);
            judged.team = labels.get(key).filter(|team| !team.is_empty()).map(Into::into);
        }
        if let Some(baseline) = &mut self.baseline {
            baseline.mark(&mut judged);
        }
        judged
    }

    /// An object with no team label of its own has its namespace's.
    pub fn with_team(&self, own: Labels, object: &ObjectRef, cluster: &Cluster) -> Labels {
        let Some(key) = self.flags.team_label.as_ref().filter(|key| own.get(key).is_none()) else {
            return own;
        };
        match cluster.namespace_labels(&object.namespace).get(key) {
            Some(team) => own.with(key, team),
            None => own,
        }
    }

    pub fn report<'a>(&self, results: Vec<Judged>, world: &World) -> Report<'a> {
        Report {
            results,
            notes: world.blind_spots(),
            errors: world.faults.iter().map(ToString::to_string).collect(),
            skipped_files: world.skipped_files.clone(),
            is_audit: false,
            fail_on: self.flags.fail_on,
            has_baseline: self.baseline.is_some(),
            shows_accepted: self.flags.show_accepted,
            overview: None,
        }
    }
}

/// Input that could not be read decides the exit status, whatever was found in the rest.
pub fn conclude(passes: bool, world: World) -> Result<bool, Failure> {
    Failure::of_all(world.faults).map_or(Ok(passes), Err)
}
