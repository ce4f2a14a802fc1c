//! The table of codes, what the manual says of each, and how people accept one.

mod acceptance;
mod manual;

use std::str::FromStr;

use serde::Serialize;

pub use self::acceptance::{Acceptance, BadAcceptance};
pub use self::manual::Entry;
use crate::objects::text::one_line;

const LONGEST_NAME: usize = 60;

/// What gives rise to a finding.
#[derive(PartialEq)]
enum Source {
    /// A patch that Plimsoll makes.
    Mutation,
    /// An annotation that admits what would be denied.
    Override,
    /// Other objects in the cluster, so the finding is only as current as the watches.
    Index,
    /// The request alone.
    Request,
}

macro_rules! codes {
    ($($variant:ident = $name:literal from $source:ident,)*) => {
        /// The stable name of a kind of finding. Each has an entry in `docs/findings.md`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            fn source(self) -> Source {
                match self {
                    $(Self::$variant => Source::$source,)*
                }
            }
        }
    };
}

codes! {
    SpreadInjected = "spread-injected" from Mutation,
    SpreadRemoved = "spread-removed" from Mutation,
    SpreadPodRestored = "spread-pod-restored" from Mutation,
    SpreadMissing = "spread-missing" from Request,
    SpreadUnknownValue = "spread-unknown-value" from Request,
    SpreadSelectsNothing = "spread-selects-nothing" from Index,
    SpreadUnlabelledNodes = "spread-unlabelled-nodes" from Index,
    SpreadHostPath = "spread-host-path" from Request,
    SpreadSharedDomain = "spread-shared-domain" from Index,
    SpreadUneven = "spread-uneven" from Index,
    SpreadOneNode = "spread-one-node" from Index,
    SpreadNotApplied = "spread-not-applied" from Request,
    ScrapeCopied = "scrape-copied" from Mutation,
    ScrapeRemoved = "scrape-removed" from Mutation,
    ScrapeConflict = "scrape-conflict" from Index,
    ScrapePortTranslated = "scrape-port-translated" from Index,
    ScrapeMisplaced = "scrape-misplaced" from Request,
    ScrapeIneffective = "scrape-ineffective" from Index,
    ScrapePodsBehind = "scrape-pods-behind" from Index,
    ScrapeNoTarget = "scrape-no-target" from Index,
    ScrapeTwice = "scrape-twice" from Index,
    ScrapeUnknownJobs = "scrape-unknown-jobs" from Index,
    TemplateKept = "template-kept" from Mutation,
    FitUnschedulable = "fit-unschedulable" from Index,
    FitQuota = "fit-quota" from Index,
    FitLimitRange = "fit-limit-range" from Index,
    FitVolumeConflict = "fit-volume-conflict" from Index,
    FitRolloutDeadlock = "fit-rollout-deadlock" from Index,
    FitRolloutMayHang = "fit-rollout-may-hang" from Index,
    FitTogether = "fit-together" from Index,
    FitStuck = "fit-stuck" from Index,
    FitWaiting = "fit-waiting" from Index,
    FitNeedsNodes = "fit-needs-nodes" from Index,
    FitPending = "fit-pending" from Index,
    FitLetThrough = "fit-let-through" from Index,
    FitNoSpareNode = "fit-no-spare-node" from Index,
    FitNextRollout = "fit-next-rollout" from Index,
    FitPodsRefused = "fit-pods-refused" from Index,
    FitWillWait = "fit-will-wait" from Index,
    FitLimitsTightened = "fit-limits-tightened" from Index,
    FitHookTooEarly = "fit-hook-too-early" from Index,
    FitSharedDisk = "fit-shared-disk" from Index,
    FitSidecars = "fit-sidecars" from Index,
    FitRivals = "fit-rivals" from Index,
    FitUnitSlip = "fit-unit-slip" from Request,
    FitOverridden = "fit-overridden" from Override,
    FitOverrideUnused = "fit-override-unused" from Index,
    FitNotJudged = "fit-not-judged" from Index,
    BudgetBlocksEviction = "budget-blocks-eviction" from Index,
    BudgetOverlap = "budget-overlap" from Index,
    BudgetSelectsNothing = "budget-selects-nothing" from Index,
    HpaDoesNotFit = "hpa-does-not-fit" from Index,
    HpaNoTarget = "hpa-no-target" from Index,
    DrainWouldFail = "drain-would-fail" from Index,
    InstallerLostState = "installer-lost-state" from Request,
    InstallerReset = "installer-reset" from Index,
    InstallerStaleApply = "installer-stale-apply" from Request,
    InstallerFragment = "installer-fragment" from Request,
    InstallerClobberedList = "installer-clobbered-list" from Request,
    InstallerProtected = "installer-protected" from Request,
    InstallerStateRestored = "installer-state-restored" from Mutation,
    InstallerOverridden = "installer-overridden" from Override,
    InstallerHandEdit = "installer-hand-edit" from Index,
    InstallerSkipped = "installer-skipped" from Index,
    AcceptInvalid = "accept-invalid" from Request,
    PolicyInvalid = "policy-invalid" from Request,
    UpdateRefused = "update-refused" from Request,
    Unreadable = "unreadable" from Request,
    OutOfTime = "out-of-time" from Request,
}

#[derive(Debug, thiserror::Error)]
#[error("{name:?} is no code. {}", nearest(name))]
pub struct UnknownCode {
    name: String,
}

fn nearest(name: &str) -> String {
    let names: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
    match similar::get_close_matches(name, &names, 1, 0.7).first() {
        Some(nearest) => format!("Did you mean {nearest}?"),
        None => "plimsoll explain codes lists them".into(),
    }
}

impl FromStr for Code {
    type Err = UnknownCode;

    fn from_str(name: &str) -> Result<Self, UnknownCode> {
        let found = Self::ALL.iter().find(|code| code.name() == name);
        found.copied().ok_or_else(|| UnknownCode { name: one_line(name, LONGEST_NAME) })
    }
}

impl Code {
    /// Whether it warns of a deploy or a drain that will not get through.
    pub fn is_of_a_blockage(self) -> bool {
        matches!(
            self,
            Self::FitNextRollout
                | Self::FitRolloutMayHang
                | Self::FitPodsRefused
                | Self::FitWillWait
                | Self::FitLimitsTightened
                | Self::FitHookTooEarly
                | Self::UpdateRefused
                | Self::BudgetBlocksEviction
                | Self::BudgetOverlap
                | Self::DrainWouldFail
        )
    }

    pub fn is_mutation(self) -> bool {
        self.source() == Source::Mutation
    }

    pub fn is_override(self) -> bool {
        self.source() == Source::Override
    }

    pub fn is_about_targets(self) -> bool {
        matches!(self, Self::ScrapeNoTarget | Self::ScrapeTwice)
    }

    pub fn is_fit(self) -> bool {
        self.name().starts_with("fit-")
    }

    /// Whether it lets through a workload some of whose pods will wait, with no autoscaler to help.
    pub fn is_waiting(self) -> bool {
        matches!(self, Self::FitWaiting | Self::FitPending | Self::FitLetThrough)
    }

    pub fn rests_on_index(self) -> bool {
        self.source() == Source::Index
    }
}
