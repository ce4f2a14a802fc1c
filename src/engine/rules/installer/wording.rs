//! What the installer rule says.

use serde_json::Value;

use super::command::Command;
use super::edit::{Edit, OVERRIDE, override_hint};
use super::guarded::Loss;
use super::problem::Problem;
use super::reset::Reset;
use super::secrets::{may_echo, may_record};
use super::state;
use crate::engine::finding::{Fixes, Message, Point};
use crate::engine::policy::InstallerPolicySpec;
use crate::engine::policy::installer::Component;
use crate::objects::field_path::{FieldPath, Step};
use crate::objects::meta::ObjectRef;
use crate::objects::redact::HIDDEN;
use crate::objects::text::{count, one_line, some_of};

const MOST_PATHS: usize = 10;

/// Who a message is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reader {
    /// Whoever reads the log, an Event, a report or the output of `check`.
    Anyone,
    Sender,
}

impl Reader {
    /// For a value that the request brings.
    pub fn may_see_sent(
        self,
        policy: &InstallerPolicySpec,
        path: &FieldPath,
        value: &Value,
    ) -> bool {
        may_record(policy, path, value) || (self == Self::Sender && may_echo(policy, path, value))
    }
}

pub(super) fn denial(
    subject: &ObjectRef,
    edit: &Edit,
    problem: &Problem,
    token: &str,
    reader: Reader,
) -> Message {
    let message = match problem {
        Problem::LostState { rerun, resets, intended } => {
            lost_state(edit, rerun, resets, &Command::new(edit, subject, intended, reader))
        }
        Problem::Resets(resets) => tuned_by_hand(resets),
        Problem::StaleApply(paths) => stale_apply(edit, paths, reader),
        Problem::Fragment { parent, touched, dropped } => fragment(parent, touched, dropped),
        Problem::ClobberedList { list, key, lost } => {
            clobbered_list(edit, list, key.as_deref(), lost)
        }
        Problem::Protected(path) => protected(edit, path),
        Problem::LostItems(loss) => with_fix(
            format!("{}.", takes_away(edit, loss)),
            "Start from the live object, and keep those items. \
             To remove one of several, do that in an edit of its own.",
        ),
    };
    Message {
        headline: format!("{subject}: {}", message.headline),
        override_hint: Some(override_hint(token)),
        ..message
    }
}

fn with_fix(headline: String, fix: impl Into<Point>) -> Message {
    Message { fixes: Fixes::Steps(vec![fix.into()]), ..headline.into() }
}

fn lost_state(edit: &Edit, rerun: &[&Component], resets: &[Reset], command: &Command) -> Message {
    let state = edit.policy.state.as_ref().map(|state| state.path.to_string()).unwrap_or_default();
    let headline = format!(
        "this edit loses the installer's state in {state}, so it would run {} again.",
        names(rerun)
    );
    let mut notes = Vec::new();
    if !resets.is_empty() {
        notes.push(Point::with_details("That would reset", resets.iter().map(describe).collect()));
    }

    let mut steps = vec![match &command.line {
        Some(line) => {
            Point::with_details("This makes the intended change alone", vec![line.clone()])
        }
        None => format!("Use kubectl edit or kubectl patch, which keep {state}.").into(),
    }];
    if !command.withheld.is_empty() {
        let paths = some_of(&command.withheld, MOST_PATHS);
        let step = format!("Not shown, as it may be secret: {paths}. Change it with kubectl edit.");
        steps.push(step.into());
    }
    for Component { name, gate, .. } in state::rerun_on_purpose(edit) {
        if let Some(gate) = gate {
            let step = format!("For {name} to pick up its new settings, remove {} too.", gate.path);
            steps.push(step.into());
        }
    }
    Message { headline, notes, fixes: Fixes::Steps(steps), ..Message::default() }
}

fn tuned_by_hand(resets: &[Reset]) -> Message {
    let mut components: Vec<_> = resets.iter().map(|reset| reset.component).collect();
    components.dedup_by_key(|component| &component.name);
    let headline = format!(
        "this edit runs {}, which would reset values that were tuned by hand",
        names(&components)
    );
    let causes = resets.iter().map(|reset| match reset.pin {
        Some(_) => describe(reset).into(),
        None => format!("{} (nothing pins it)", describe(reset)).into(),
    });
    let mut message = Message { headline, causes: causes.collect(), ..Message::default() };
    let pins: Vec<_> = resets.iter().filter_map(pin).collect();
    if !pins.is_empty() {
        message.fixes =
            Fixes::Steps(vec![Point::with_details("To keep them, set in the same edit", pins)]);
    }
    message
}

fn stale_apply(edit: &Edit, paths: &[FieldPath], reader: Reader) -> Message {
    let mut message = with_fix(
        "this apply would undo live edits that its manifest does not know of".into(),
        "Copy the live values into the manifest, and apply it again.",
    );
    for path in paths.iter().take(MOST_PATHS) {
        let live = show_stored(edit, path);
        let applied = show(edit.new.get(path), |sent| reader.may_see_sent(edit.policy, path, sent));
        let cause = format!("{path} is {live}; the manifest would put it back to {applied}");
        message.causes.push(cause.into());
    }
    if paths.len() > MOST_PATHS {
        message.causes.push(format!("and {} more", paths.len() - MOST_PATHS).into());
    }
    message
}

fn fragment(parent: &FieldPath, touched: &[String], dropped: &[String]) -> Message {
    let touched = some_of(touched, 3);
    let dropped = some_of(dropped, MOST_PATHS);
    with_fix(
        format!("this edit sets {touched} and drops {dropped} from {parent}, as a fragment does."),
        "Add the change to the whole config instead. \
         To remove sections, do that in an edit of its own.",
    )
}

fn clobbered_list(edit: &Edit, list: &FieldPath, key: Option<&str>, lost: &[Value]) -> Message {
    let items = count(lost.len(), "item");
    let names = keys_in_brackets(edit, list, key, lost);
    with_fix(
        format!("this edit replaces all {items} of {list}{names} by one new item."),
        "A merge patch replaces a list whole. \
         Send every item, or append with kubectl edit or a JSON patch.",
    )
}

/// Nothing, unless all are plain names. `field` is the one that they are in.
fn keys_in_brackets(edit: &Edit, list: &FieldPath, field: Option<&str>, keys: &[Value]) -> String {
    let item = list.then(Step::Any);
    let path = field.map_or(item.clone(), |field| item.key(field));
    if !keys.iter().all(|key| may_record(edit.policy, &path, key)) {
        return String::new();
    }
    format!(" ({})", some_of(keys.iter().map(short), MOST_PATHS))
}

fn takes_away(edit: &Edit, Loss { list, key, keys, mark, .. }: &Loss) -> String {
    let (items, names) = (count(keys.len(), "item"), keys_in_brackets(edit, list, Some(key), keys));
    format!("this edit takes {mark} from {items} of {list}{names}")
}

pub(super) fn removed(subject: &ObjectRef, edit: &Edit, loss: &Loss) -> String {
    format!("{subject}: {}. Whatever still uses that loses its access", takes_away(edit, loss))
}

fn protected(edit: &Edit, path: &FieldPath) -> Message {
    let value = show_stored(edit, path);
    with_fix(
        format!("this edit drops or blanks {path}, which is protected."),
        format!("Keep its value, {value}, or set another."),
    )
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
        some_of(problems.iter().map(|problem| problem.code().name()), MOST_PATHS)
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

fn show_stored(edit: &Edit, path: &FieldPath) -> String {
    show(edit.old.get(path), |stored| may_record(edit.policy, path, stored))
}

fn show(value: Option<&Value>, is_allowed: impl Fn(&Value) -> bool) -> String {
    match value {
        None => "unset".into(),
        Some(value) if is_allowed(value) => short(value),
        Some(_) => HIDDEN.into(),
    }
}

fn short(value: &Value) -> String {
    one_line(&value.to_string(), 80)
}
