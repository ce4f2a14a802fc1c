//! What is said of a reset.

use super::fate::{Effect, Fate, When};
use crate::engine::finding::{Code, Fixes, Message};
use crate::engine::rules::installer::edit::OVERRIDE;
use crate::model::installers::{Author, HandEdit, Installer, Kept};
use crate::objects::meta::{HIDDEN, ObjectRef};
use crate::objects::text::one_line;

const LONGEST_VALUE: usize = 80;

pub(super) fn at_the_edit(edit: &HandEdit, fate: &Fate) -> Message {
    with_fix(
        format!("{}.", foretold(edit, fate)),
        format!("Make the change in {} instead.", fate.change_in),
    )
}

pub(super) fn waiting(edit: &HandEdit, fate: &Fate) -> Message {
    let headline = format!("{}. {}.", foretold(edit, fate), origin(edit));
    with_fix(headline, format!("To keep it, make the change in {}.", fate.change_in))
}

pub(super) fn at_the_config(edit: &HandEdit, fate: &Fate) -> Message {
    let run = format!("This edit runs {}, which", edit.release);
    let headline = format!("{run} {}. {}.", does(edit, fate.effect), origin(edit));
    with_fix(headline, format!("To keep it, make the change in {} too.", fate.change_in))
}

pub(super) fn at_the_deploy(edit: &HandEdit, effect: Effect, installer: &Installer) -> Message {
    let headline = format!("This deploy {}. {}.", does(edit, effect), origin(edit));
    let fix = match (edit.by.autoscaler, edit.release.server_side) {
        (true, true) => "Leave replicas out of the manifest.".into(),
        (true, false) => {
            format!("Leave replicas out of the manifest. {}", before_dropping(edit, installer))
        }
        (false, _) => format!("To keep it, make the change in {}.", installer.change_in),
    };
    with_fix(headline, fix)
}

pub(super) fn dropped_replicas(edit: &HandEdit, installer: &Installer) -> Message {
    let HandEdit { object, field, now, by, .. } = edit;
    let origin =
        if *by == Author::default() { String::new() } else { format!(" {}.", origin(edit)) };
    let from = shown(now);
    let headline = format!(
        "This deploy resets {object} {field} from {from} to 1, because its manifest no longer has replicas.{origin}"
    );
    with_fix(headline, before_dropping(edit, installer).into())
}

/// How to hand the replicas over to an autoscaler without a dip.
fn before_dropping(edit: &HandEdit, installer: &Installer) -> &'static str {
    if edit.release.server_side {
        "Keep them in the manifest until an autoscaler, or kubectl scale, has changed them."
    } else if installer.is_helm {
        "Helm's client sets them to 1 when they are first left out, so scale back at once."
    } else {
        "Run kubectl apply set-last-applied on the manifest without replicas first."
    }
}

pub(super) fn overridden(subject: &ObjectRef, code: Code) -> String {
    format!("{subject}: admitted by {OVERRIDE} despite {}", code.name())
}

fn with_fix(headline: String, fix: String) -> Message {
    Message { fixes: Fixes::Steps(vec![fix.into()]), ..headline.into() }
}

fn foretold(edit: &HandEdit, fate: &Fate) -> String {
    let (release, what) = (&edit.release, what(edit));
    let when = match &fate.when {
        When::At(when) => (*when).into(),
        When::Within(interval) => format!("within {interval}"),
        When::Resumed => "once it is resumed".into(),
    };
    match fate.effect {
        Effect::Resets if fate.is_sure => format!("{release} will reset {what} {when}"),
        Effect::Resets | Effect::MayReset => format!("{release} may reset {what} {when}"),
        Effect::Conflicts => format!(
            "{release} will fail on a conflict {when}, or with --force-conflicts reset {what}"
        ),
    }
}

fn does(edit: &HandEdit, effect: Effect) -> String {
    let verb = match effect {
        Effect::Resets => "resets",
        Effect::MayReset => "may reset",
        Effect::Conflicts => "fails on a conflict, or with --force-conflicts resets",
    };
    format!("{verb} {}", what(edit))
}

fn what(HandEdit { object, field, was, now, .. }: &HandEdit) -> String {
    match (now, was) {
        (Kept::Digest(_) | Kept::Unknown, Kept::Digest(_) | Kept::Unknown) => {
            format!("{object} {field}")
        }
        (Kept::Unset, Kept::Digest(_)) => {
            format!("{object} {field} from unset to the manifest's value")
        }
        (_, Kept::Unknown) => format!("{object} {field} from {}", shown(now)),
        _ => format!("{object} {field} from {} to {}", shown(now), shown(was)),
    }
}

fn shown(value: &Kept) -> String {
    match value {
        Kept::Unset => "unset".into(),
        Kept::Value(value) => one_line(&value.to_string(), LONGEST_VALUE),
        Kept::Digest(_) | Kept::Unknown => HIDDEN.into(),
    }
}

/// `It was set by alice (kubectl-edit) on 2027-01-02`
fn origin(HandEdit { now, by, .. }: &HandEdit) -> String {
    let verb = if *now == Kept::Unset { "removed" } else { "set" };
    let who = match (by.user.as_str(), by.manager.as_str()) {
        (_, "kube-controller-manager") if by.autoscaler => "its HorizontalPodAutoscaler".into(),
        (_, manager) if by.autoscaler => format!("an autoscaler ({manager})"),
        ("", "") => return format!("It was {verb} after the last deploy"),
        (name, "") | ("", name) => name.into(),
        (user, manager) => format!("{user} ({manager})"),
    };
    let day = by.time.map(|time| format!(" on {}", time.strftime("%F"))).unwrap_or_default();
    format!("It was {verb} by {who}{day}")
}
