//! What a rule has to say about an object.

use serde::Serialize;

use crate::policy::{Active, Mode};

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    /// Empty for what no one policy decides.
    pub policy: String,
    pub code: Code,
    /// What enforcement would do, whatever the mode.
    pub severity: Severity,
    pub mode: Mode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warn,
    Deny,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Info => "info",
            Self::Warn => "warn",
            Self::Deny => "deny",
        }
    }
}

impl Finding {
    pub fn new<S>(policy: &Active<S>, severity: Severity, code: Code, message: String) -> Self {
        Self { policy: policy.name.clone(), code, severity, mode: policy.mode, message }
    }

    pub fn general(mode: Mode, severity: Severity, code: Code, message: String) -> Self {
        Self { policy: String::new(), code, severity, mode, message }
    }

    pub fn denies(&self) -> bool {
        self.severity == Severity::Deny && self.mode == Mode::Enforce
    }

    /// Whether it belongs in the log, the audit annotation and an Event: a denial, a mutation or an override.
    pub fn is_decision(&self) -> bool {
        self.severity == Severity::Deny
            || self.code.is_mutation()
            || matches!(self.code, Code::FitOverridden | Code::InstallerOverridden)
    }
}

macro_rules! codes {
    ($($variant:ident = $name:literal,)*) => {
        /// The stable name of a kind of finding. Each has an entry in `docs/findings.md`.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            #[cfg(test)]
            const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

codes! {
    SpreadInjected = "spread-injected",
    SpreadRemoved = "spread-removed",
    SpreadUnknownValue = "spread-unknown-value",
    SpreadSelectsNothing = "spread-selects-nothing",
    SpreadUnlabelledNodes = "spread-unlabelled-nodes",
    SpreadHostPath = "spread-host-path",
    SpreadSharedDomain = "spread-shared-domain",
    ScrapeCopied = "scrape-copied",
    ScrapeRemoved = "scrape-removed",
    ScrapeConflict = "scrape-conflict",
    ScrapePortTranslated = "scrape-port-translated",
    ScrapeMisplaced = "scrape-misplaced",
    ScrapePodsBehind = "scrape-pods-behind",
    TemplateKept = "template-kept",
    FitUnschedulable = "fit-unschedulable",
    FitQuota = "fit-quota",
    FitLimitRange = "fit-limit-range",
    FitVolumeConflict = "fit-volume-conflict",
    FitRolloutDeadlock = "fit-rollout-deadlock",
    FitTogether = "fit-together",
    FitWaiting = "fit-waiting",
    FitNeedsNodes = "fit-needs-nodes",
    FitPending = "fit-pending",
    FitNoSpareNode = "fit-no-spare-node",
    FitNextRollout = "fit-next-rollout",
    FitUnitSlip = "fit-unit-slip",
    FitOverridden = "fit-overridden",
    FitNotJudged = "fit-not-judged",
    InstallerLostState = "installer-lost-state",
    InstallerReset = "installer-reset",
    InstallerStaleApply = "installer-stale-apply",
    InstallerFragment = "installer-fragment",
    InstallerClobberedList = "installer-clobbered-list",
    InstallerProtected = "installer-protected",
    InstallerStateRestored = "installer-state-restored",
    InstallerOverridden = "installer-overridden",
    InstallerHandEdit = "installer-hand-edit",
    InstallerSkipped = "installer-skipped",
    PolicyInvalid = "policy-invalid",
    Unreadable = "unreadable",
    OutOfTime = "out-of-time",
}

impl Code {
    /// Whether the finding describes a patch.
    pub fn is_mutation(self) -> bool {
        use Code::{
            InstallerStateRestored, ScrapeCopied, ScrapeRemoved, SpreadInjected, SpreadRemoved,
            TemplateKept,
        };
        matches!(
            self,
            SpreadInjected
                | SpreadRemoved
                | ScrapeCopied
                | ScrapeRemoved
                | TemplateKept
                | InstallerStateRestored
        )
    }

    /// Whether the finding rests on the index, and so on the watches being alive.
    pub fn rests_on_index(self) -> bool {
        self.name().starts_with("fit-") || self == Self::InstallerReset
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_code_and_no_other_is_in_the_docs() {
        let docs = include_str!("../../docs/findings.md");
        let documented: Vec<_> =
            docs.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect();
        assert_eq!(documented, super::Code::ALL.iter().map(|code| code.name()).collect::<Vec<_>>());
    }
}
