//! What the installer rule says.

use serde_json::Value;

use super::command::Command;
use super::reset::Reset;
use super::{Edit, OVERRIDE, Problem, secrets, state};
use crate::objects::field_path::FieldPath;
use crate::objects::meta::ObjectRef;
use crate::policy::InstallerPolicySpec;
use crate::policy::installer::Component;
use crate::text::{count, one_line, some_of};

const MOST_PATHS: usize = 10;

pub(super) fn denial(subject: &ObjectRef, edit: &Edit, problem: &Problem, token: &str) -> String {
    let lines = match problem {
        Problem::LostState { rerun, resets, command } => lost_state(edit, rerun, resets, command),
        Problem::Resets(resets) => tuned_by_hand(resets),
        Problem::StaleApply(paths) => stale_apply(edit, paths),
        Problem::Fragment { parent, touched, dropped } => vec![
            format!(
                "this edit sets {} and drops {} from {parent}, as a fragment does.",
                some_of(touched, 3),
                some_of(dropped, MOST_PATHS)
            ),
            "Add the change to the whole config instead. To remove sections, do that in an edit of its own.".into(),
        ],
        Problem::ClobberedList { list, lost } => {
            let is_secret = lost.iter().any(|key| secrets::is_secret(edit.policy, list, Some(key)));
            let names =
                if is_secret { String::new() } else { format!(" ({})", some_of(lost.iter().map(short), MOST_PATHS)) };
            vec![
                format!("this edit replaces all {} of {list}{names} by one new item.", count(lost.len(), "item")),
                "A merge patch replaces a list whole. Send every item, or append with kubectl edit or a JSON patch."
                    .into(),
            ]
        }
        Problem::Protected(path) => vec![
            format!("this edit drops or blanks {path}, which is protected."),
            format!("Keep its value, {}, or set another.", show(edit.policy, path, edit.old.get(path))),
        ],
    };
    format!(
        "{subject}: {}\nTo do it anyway, set the annotation {OVERRIDE}: \"{token}\" in the same edit.",
        lines.join("\n")
    )
}

fn lost_state(
    edit: &Edit,
    rerun: &[&Component],
    resets: &[Reset],
    command: &Command,
) -> Vec<String> {
    let state = edit.policy.state.as_ref().map(|state| state.path.to_string()).unwrap_or_default();
    let mut lines = vec![format!(
        "this edit loses the installer's state in {state}, so it would run {} again.",
        names(rerun)
    )];
    if !resets.is_empty() {
        lines.push("That would reset:".into());
        lines.extend(resets.iter().map(|reset| format!("  {}", describe(reset))));
    }
    match &command.line {
        Some(line) => {
            lines.extend(["This makes the intended change alone:".into(), format!("  {line}")])
        }
        None => lines.push(format!("Use kubectl edit or kubectl patch, which keep {state}.")),
    }
    if !command.withheld.is_empty() {
        lines.push(format!(
            "Not shown, as it may be secret: {}. Change it with kubectl edit.",
            some_of(&command.withheld, MOST_PATHS)
        ));
    }
    for gate in state::rerun_on_purpose(edit)
        .iter()
        .filter_map(|component| Some((&component.name, &component.gate.as_ref()?.path)))
    {
        lines.push(format!("For {} to pick up its new settings, remove {} too.", gate.0, gate.1));
    }
    lines
}

fn tuned_by_hand(resets: &[Reset]) -> Vec<String> {
    let mut components: Vec<_> = resets.iter().map(|reset| reset.component).collect();
    components.dedup_by_key(|component| &component.name);
    let mut lines = vec![format!(
        "this edit runs {}, which would reset values that were tuned by hand:",
        names(&components)
    )];
    lines.extend(resets.iter().map(|reset| {
        format!(
            "  {}{}",
            describe(reset),
            if reset.pin.is_none() { " (nothing pins it)" } else { "" }
        )
    }));
    let pins: Vec<_> = resets.iter().filter_map(pin).collect();
    if !pins.is_empty() {
        lines.push("To keep them, set in the same edit:".into());
        lines.extend(pins.iter().map(|pin| format!("  {pin}")));
    }
    lines
}

fn stale_apply(edit: &Edit, paths: &[FieldPath]) -> Vec<String> {
    let mut lines =
        vec!["this apply would undo live edits that its manifest does not know of:".to_owned()];
    lines.extend(paths.iter().take(MOST_PATHS).map(|path| {
        let [live, applied] =
            [&edit.old, &edit.new].map(|config| show(edit.policy, path, config.get(path)));
        format!("  {path} is {live}; the manifest would put it back to {applied}")
    }));
    if paths.len() > MOST_PATHS {
        lines.push(format!("  and {} more", paths.len() - MOST_PATHS));
    }
    lines.push("Copy the live values into the manifest, and apply it again.".into());
    lines
}

pub(super) fn hand_edit(policy: &InstallerPolicySpec, reset: &Reset) -> String {
    let keep = pin(reset)
        .map_or("Nothing pins it".into(), |pin| format!("Pin it in {}: {pin}", policy.config.name));
    format!(
        "The installer's next run of {} resets {}. {keep}",
        reset.component.name,
        describe(reset)
    )
}

pub(super) fn unavoidable(reset: &Reset) -> String {
    format!(
        "This edit runs {}, which resets {}. Nothing pins it",
        reset.component.name,
        describe(reset)
    )
}

pub(super) fn restored(subject: &ObjectRef, rerun: &[&Component]) -> String {
    let except = if rerun.is_empty() {
        String::new()
    } else {
        format!(", except for {}, whose settings changed", names(rerun))
    };
    format!("{subject}: put the installer's state back{except}")
}

pub(super) fn overridden(subject: &ObjectRef, problems: &[Problem]) -> String {
    format!(
        "{subject}: admitted by {OVERRIDE} despite {}",
        some_of(problems.iter().map(|p| p.identity().0.name()), MOST_PATHS)
    )
}

pub(super) fn unreadable_yaml(subject: &ObjectRef, path: &FieldPath, line: usize) -> String {
    format!(
        "{subject}: {path} is not valid YAML at its line {line}, so its contents were not checked"
    )
}

pub(super) fn skipped(target: &ObjectRef, reason: &str) -> String {
    format!("{target} was not checked for resets: {reason}")
}

fn names(components: &[&Component]) -> String {
    some_of(components.iter().map(|component| &component.name), MOST_PATHS)
}

fn describe(Reset { target, path, values, .. }: &Reset) -> String {
    match values {
        Some((live, rendered)) => {
            format!("{target} {path} from {} to {}", short(live), short(rendered))
        }
        None => format!("{target} {path}"),
    }
}

fn pin(reset: &Reset) -> Option<String> {
    let value =
        reset.values.as_ref().map_or("<the live value>".into(), |(live, _)| live.to_string());
    Some(format!("{}: {value}", reset.pin.as_ref()?))
}

fn show(policy: &InstallerPolicySpec, path: &FieldPath, value: Option<&Value>) -> String {
    match value {
        None => "unset".into(),
        Some(_) if secrets::is_secret(policy, path, value) => "(hidden)".into(),
        Some(value) => short(value),
    }
}

fn short(value: &Value) -> String {
    one_line(&value.to_string(), 80)
}
