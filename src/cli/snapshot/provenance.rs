//! When and where a cluster was read.

use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::objects::text::count;

const OLD_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// An older snapshot has none of these.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taken_at: Option<Timestamp>,
    /// The kubeconfig's name for the cluster.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    /// The API server's host.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub server: Option<String>,
}

impl Provenance {
    pub fn now(context: Option<String>, server: Option<String>) -> Self {
        let taken_at = Timestamp::from_second(Timestamp::now().as_second()).ok();
        Self { taken_at, context, server }
    }

    /// What to say of a snapshot that is more than a day old.
    pub fn warning_of_age(&self, now: Timestamp) -> Option<String> {
        let age = now.duration_since(self.taken_at?);
        let days = count(age.as_hours() / 24, "day");
        (age > OLD_AFTER)
            .then(|| format!("the snapshot is {days} old, so the cluster may have changed: {self}"))
    }
}

/// `prod (10.0.0.1) at 2026-03-01 09:30 UTC`
impl fmt::Display for Provenance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (&self.context, &self.server) {
            (Some(context), Some(server)) => write!(f, "{context} ({server})")?,
            (Some(name), None) | (None, Some(name)) => f.write_str(name)?,
            (None, None) => f.write_str("a snapshot")?,
        }
        self.taken_at.map_or(Ok(()), |time| write!(f, " at {}", time.strftime("%F %R UTC")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_snapshot_is_old_after_a_day() {
        let taken_at = "2026-03-01T09:30:00Z".parse().ok();
        let taken = Provenance { taken_at, context: Some("prod".into()), server: None };
        let at = |now: &str| taken.warning_of_age(now.parse().unwrap());
        assert_eq!(at("2026-03-02T09:30:00Z"), None);
        assert_eq!(
            at("2026-03-04T10:00:00Z").unwrap(),
            "the snapshot is 3 days old, so the cluster may have changed: prod at 2026-03-01 09:30 UTC"
        );
    }
}
