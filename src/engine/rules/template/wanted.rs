//! Asks spread and scrape what a bare template should be given.

use super::additions::Additions;
use crate::engine::finding::{Code, Finding, Severity};
use crate::engine::policy::Mode;
use crate::engine::rules::scrape::{self, Copied};
use crate::engine::rules::spread::{self, Injection};
use crate::engine::rules::{Context, Operator};
use crate::objects::workload::PodSetRef;

/// The spread and scrape policies of `least_mode` or a stricter one.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub least_mode: Mode,
    pub context: Context<'a>,
}

/// The scrape annotations that were copied to a template before.
#[derive(Clone, Copy)]
pub(super) enum EarlierCopy<'a> {
    None,
    Refreshed,
    /// It is used in place of what the Services have now.
    Reused(&'a Copied),
}

impl<'a> EarlierCopy<'a> {
    /// While the Services are not known, what was copied is neither refreshed nor taken back.
    pub fn of_stored(copy: &'a Copied, context: Context) -> Self {
        if !scrape::knows_services(context) {
            Self::Reused(copy)
        } else if copy.is_empty() {
            Self::None
        } else {
            Self::Refreshed
        }
    }
}

impl<'a> Rules<'a> {
    /// The additions for a template that `had` others, with findings only for what differs.
    pub fn in_place_of(
        self,
        had: &Additions,
        bare: PodSetRef,
        earlier: EarlierCopy,
    ) -> (Additions, Vec<Finding>) {
        let (wanted, mut findings) = self.wanted(bare, earlier);
        if wanted.injection.places_like(&had.injection) {
            findings.retain(|finding| finding.code != Code::SpreadInjected);
        } else if !had.injection.is_empty() {
            let message = spread::wording::removed(bare, &had.injection);
            findings.push(self.note(Code::SpreadRemoved, message));
        }
        if wanted.copied == had.copied {
            findings.retain(|finding| finding.code != Code::ScrapeCopied);
        } else if wanted.copied.is_empty() {
            findings
                .push(self.note(Code::ScrapeRemoved, scrape::wording::removed(bare, &had.copied)));
        }
        (wanted, findings)
    }

    /// The additions, and the findings that describe them.
    pub fn wanted(self, bare: PodSetRef, earlier: EarlierCopy) -> (Additions, Vec<Finding>) {
        let mut findings = Vec::new();
        let injection = self.injection(bare, &mut findings);
        let copied = match earlier {
            // Its pods are annotated instead.
            _ if Operator::of(bare.workload).is_some() => Copied::default(),
            EarlierCopy::Reused(copied) => copied.without_keys_in(bare.template.annotations()),
            EarlierCopy::Refreshed => self.copy(bare, true, &mut findings),
            EarlierCopy::None => self.copy(bare, false, &mut findings),
        };
        (Additions { injection, copied }, findings)
    }

    /// Strictest first.
    pub fn spread_policies(self, pod_set: PodSetRef) -> Vec<&'a spread::Policy> {
        let mut policies = spread::policies(pod_set, self.context);
        policies.retain(|policy| policy.mode >= self.least_mode);
        policies
    }

    fn injection(self, bare: PodSetRef, findings: &mut Vec<Finding>) -> Injection {
        let policies = self.spread_policies(bare);
        let injection = spread::injection_for(bare, &policies, self.context);
        // One finding describes the whole injection, so it takes the mildest policy's mode.
        if let Some(mildest) = policies.last()
            && !injection.is_empty()
        {
            let message = spread::wording::injected(bare, &injection);
            findings.push(Finding::new(mildest, Severity::Info, Code::SpreadInjected, message));
        }
        injection
    }

    fn copy(self, bare: PodSetRef, had_copy: bool, findings: &mut Vec<Finding>) -> Copied {
        let policy = scrape::policy(bare, self.context);
        let Some(policy) = policy.filter(|policy| policy.mode >= self.least_mode) else {
            return Copied::default();
        };
        let (copied, warnings) = scrape::copy_for(bare, had_copy, policy, self.context);
        if !copied.is_empty() {
            let message = scrape::wording::copied(bare, &copied);
            findings.push(Finding::new(policy, Severity::Info, Code::ScrapeCopied, message));
        }
        findings.extend(warnings);
        copied
    }

    /// A finding that belongs to no one policy.
    pub fn note(self, code: Code, message: String) -> Finding {
        let mode = self.context.policies.settings.cap.max(self.least_mode);
        Finding::general(mode, Severity::Info, code, message)
    }
}
