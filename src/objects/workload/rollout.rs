//! How running pods are replaced when the template changes.

use serde::Deserialize;

#[derive(Debug, Clone, PartialEq)]
pub enum Rollout {
    /// New pods may come before old ones go, as in a Deployment's rolling update.
    Surge { max_surge: IntOrString, max_unavailable: IntOrString },
    /// All new pods run before any old one goes.
    BlueGreen,
    /// Each old pod goes before its new one comes. Those with an ordinal below `partition` stay.
    DeleteFirst { partition: i64, max_unavailable: IntOrString },
    /// All old pods go before any new one comes.
    Recreate,
    /// Running pods stay until something else deletes them.
    OnDelete,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Progress {
    /// Its controller says that every pod runs the present template.
    Settled,
    /// It has no status that could say so, as a Job or a hand-written snapshot does not.
    Unreported,
    /// It has just changed, and its controller has not seen that yet.
    Unobserved,
    /// Some pods still run an earlier template.
    RollingOut,
    Paused,
    Finished,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a number or a string")]
pub enum IntOrString {
    Int(i32),
    String(Box<str>),
}

impl Rollout {
    pub fn surge(max_surge: Option<IntOrString>, max_unavailable: Option<IntOrString>) -> Self {
        let a_quarter = || IntOrString::String("25%".into());
        Self::Surge {
            max_surge: max_surge.unwrap_or_else(a_quarter),
            max_unavailable: max_unavailable.unwrap_or_else(a_quarter),
        }
    }

    pub fn one_by_one() -> Self {
        Self::DeleteFirst { partition: 0, max_unavailable: IntOrString::Int(1) }
    }

    /// Whether new pods may be placed while old ones still run.
    pub fn keeps_old_pods(&self) -> bool {
        matches!(self, Self::Surge { .. } | Self::BlueGreen)
    }

    /// How many of the lowest ordinals keep their pods.
    pub fn partition(&self) -> i64 {
        if let Self::DeleteFirst { partition, .. } = self { *partition } else { 0 }
    }

    /// How many pods there may be beyond the `replicas`.
    pub fn most_extra(&self, replicas: i64) -> i64 {
        match self {
            Self::Surge { max_surge, .. } => max_surge.rounded_up(replicas).max(0),
            Self::BlueGreen => replicas,
            Self::DeleteFirst { .. } | Self::Recreate | Self::OnDelete => 0,
        }
    }

    /// How many of the `replicas` may be down. A Deployment rounds `maxSurge` up and
    /// `maxUnavailable` down, so 25% of 3 replicas allows one pod more and none fewer.
    pub fn most_unavailable(&self, replicas: i64) -> i64 {
        let least = i64::from(self.most_extra(replicas) == 0);
        match self {
            Self::Surge { max_unavailable, .. } => {
                (max_unavailable.hundredths_of(replicas) / 100).max(least)
            }
            Self::BlueGreen => 0,
            Self::DeleteFirst { max_unavailable, .. } => {
                max_unavailable.rounded_up(replicas).max(1)
            }
            Self::Recreate => replicas,
            Self::OnDelete => 1,
        }
    }

    pub(super) fn surge_size(&self, replicas: i64) -> i64 {
        match self {
            Self::BlueGreen => replicas,
            _ => i64::from(self.most_extra(replicas) > 0 && self.most_unavailable(replicas) == 0),
        }
    }
}

impl std::fmt::Display for IntOrString {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::String(text) => text.fmt(f),
        }
    }
}

impl IntOrString {
    /// The number, or the percentage of `replicas` rounded up.
    pub fn rounded_up(&self, replicas: i64) -> i64 {
        self.hundredths_of(replicas).saturating_add(99) / 100
    }

    /// The number of pods that a number or a percentage of `replicas` stands for, in hundredths.
    fn hundredths_of(&self, replicas: i64) -> i64 {
        match self {
            Self::Int(number) => i64::from(*number) * 100,
            Self::String(text) => {
                let percent = text.trim_end_matches('%').parse::<i32>().unwrap_or(0);
                i64::from(percent).saturating_mul(replicas)
            }
        }
    }
}
