//! What an installer will do to a hand edit, and when.

use serde_json::Value;

use super::kept::is_duration;
use crate::engine::rules::Context;
use crate::model::installers::{ConfigKind, HandEdit, Installer, Kept};

pub(super) struct Fate<'a> {
    pub effect: Effect,
    pub when: When<'a>,
    pub change_in: &'a str,
    /// It needs no run.
    pub is_drift: bool,
    /// No config that could exempt the field is hidden.
    pub is_sure: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Resets,
    MayReset,
    /// The run fails, unless it is forced.
    Conflicts,
}

pub(super) enum When<'a> {
    At(&'a str),
    /// A duration, such as `10m`.
    Within(String),
    Resumed,
}

impl<'a> Fate<'a> {
    /// `None` if the edit stays. `sent` is a config that takes the place of the stored one.
    pub fn of(
        edit: &HandEdit,
        sent: Option<(&'a ConfigKind, &Value)>,
        context: Context<'a>,
    ) -> Option<Self> {
        let installer = context.policies.installers.named(&edit.release.installer)?;
        let configs = &context.cluster.release_configs;
        let stored = if sent.is_some() { Vec::new() } else { configs.of(&edit.release, installer) };
        let config = sent.or(stored.first().map(|(kind, config)| (*kind, config)));
        if edit.by.autoscaler
            || edit.is_settled()
            || config.is_some_and(|(kind, config)| is_exempt(edit, kind, config))
        {
            return None;
        }
        let drift = config.and_then(|(kind, config)| drift(edit, kind, config));
        if drift.is_none() && edit.release.is_two_way(installer, edit.object.group()) {
            return None;
        }
        let is_paused = config.is_some_and(|(kind, config)| kind.is_paused(config));
        let may_exempt =
            |kind: &ConfigKind| kind.ignore.as_ref().is_some_and(|rules| !rules.only_drift);
        Some(Self {
            effect: Effect::of(edit, installer),
            is_drift: drift.is_some(),
            when: if is_paused {
                When::Resumed
            } else {
                drift.unwrap_or(When::At(&installer.when))
            },
            change_in: config
                .and_then(|(kind, _)| kind.change_in.as_deref())
                .unwrap_or(&installer.change_in),
            is_sure: config.is_some()
                || !installer
                    .configs
                    .iter()
                    .any(|kind| may_exempt(kind) && configs.is_unread(kind)),
        })
    }
}

impl Effect {
    pub fn of(edit: &HandEdit, installer: &Installer) -> Self {
        let has_an_owner = edit.now != Kept::Unset && !edit.by.manager.is_empty();
        if installer.is_uncertain {
            Self::MayReset
        } else if installer.fails_on_conflicts && edit.release.server_side && has_an_owner {
            Self::Conflicts
        } else {
            Self::Resets
        }
    }
}

/// Whether no run touches the field.
pub(super) fn is_exempt(edit: &HandEdit, kind: &ConfigKind, config: &Value) -> bool {
    kind.ignore
        .as_ref()
        .is_some_and(|rules| rules.holds_in_runs(config) && rules.covers(edit, config))
}

/// When the edit is undone without a run, if it is.
fn drift<'a>(edit: &HandEdit, kind: &'a ConfigKind, config: &Value) -> Option<When<'a>> {
    let drift = kind.drift.as_ref()?;
    let is_ignored = || kind.ignore.as_ref().is_some_and(|rules| rules.covers(edit, config));
    if !kind.corrects_drift(config) || edit.release.no_drift || is_ignored() {
        return None;
    }
    let interval = drift
        .interval
        .as_ref()
        .and_then(|path| path.get(config)?.as_str())
        .filter(|text| is_duration(text));
    Some(interval.map_or(When::At(&drift.when), |interval| When::Within(interval.into())))
}
