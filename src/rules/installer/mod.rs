//! Installer: denies an edit to an installer's config that would reset what the editor did not mean to touch.
//!
//! Everything about a particular installer comes from its policy. Values reach a message only through `secrets`.

mod command;
mod config;
mod reset;
mod secrets;
mod shape;
mod stale;
mod state;
mod wording;

use serde_json::Value;

use self::config::Config;
use self::reset::Reset;
pub use self::secrets::mask_secrets;
use super::{Context, Mutation, Request};
use crate::finding::{Code, Finding, Severity};
use crate::objects::field_path::FieldPath;
use crate::objects::labels::Labels;
use crate::objects::meta::{CLIENT_SIDE_APPLY, ObjectRef};
use crate::objects::{FieldError, read_value};
use crate::policy::installer::{Actors, Component};
use crate::policy::{Active, InstallerPolicySpec, Mode};
use crate::redact::digest;

const OVERRIDE: &str = "plimsoll.dev/allow-reset";

type Policy = Active<InstallerPolicySpec>;

/// One update of a config.
struct Edit<'a> {
    policy: &'a InstallerPolicySpec,
    old: Config,
    new: Config,
}

/// What an edit would do besides what it says.
enum Problem<'a> {
    LostState { rerun: Vec<&'a Component>, resets: Vec<Reset<'a>>, command: command::Command },
    Resets(Vec<Reset<'a>>),
    StaleApply(Vec<FieldPath>),
    Fragment { parent: FieldPath, touched: Vec<String>, dropped: Vec<String> },
    ClobberedList { list: FieldPath, lost: Vec<Value> },
    Protected(FieldPath),
}

impl Problem<'_> {
    /// The code, and the places that the problem is about. No value is among them.
    fn identity(&self) -> (Code, Vec<String>) {
        let places = |resets: &[Reset]| {
            resets
                .iter()
                .map(|reset| format!("{} {}", reset.target, reset.path))
                .collect::<Vec<_>>()
        };
        match self {
            Self::LostState { rerun, resets, .. } => (
                Code::InstallerLostState,
                rerun
                    .iter()
                    .map(|component| component.name.clone())
                    .chain(places(resets))
                    .collect(),
            ),
            Self::Resets(resets) => (Code::InstallerReset, places(resets)),
            Self::StaleApply(paths) => {
                (Code::InstallerStaleApply, paths.iter().map(ToString::to_string).collect())
            }
            Self::Fragment { parent, dropped, .. } => (
                Code::InstallerFragment,
                dropped.iter().map(|key| parent.key(key).into()).collect(),
            ),
            Self::ClobberedList { list, .. } => {
                (Code::InstallerClobberedList, vec![list.to_string()])
            }
            Self::Protected(path) => (Code::InstallerProtected, vec![path.to_string()]),
        }
    }
}

/// An update of an object that some policy names, as a config or as a target.
struct Update<'a> {
    request: Request<'a>,
    old: &'a Value,
    new: &'a Value,
}

impl<'a> Update<'a> {
    fn read(request: Request<'a>, context: Context) -> Result<Option<Self>, FieldError> {
        let names_it = |policy: &Policy| policy.spec.names(request.subject);
        let Some(old) = request.old.filter(|_| context.policies.installer.iter().any(names_it))
        else {
            return Ok(None);
        };
        let (old, new) = (old.tree()?, request.object.tree()?);
        Ok(new["metadata"]["deletionTimestamp"].is_null().then_some(Self { request, old, new }))
    }

    /// A client that names no field manager is given one from its user agent, which shows only in `managedFields`.
    fn field_manager(&self) -> &str {
        let entries = |object: &'_ Value| {
            object["metadata"]["managedFields"].as_array().cloned().unwrap_or_default()
        };
        let before = entries(self.old);
        let is_stamped_now = |entry: &&Value| {
            !before
                .iter()
                .any(|old| old["manager"] == entry["manager"] && old["time"] == entry["time"])
        };
        let now = self.new["metadata"]["managedFields"].as_array().into_iter().flatten();
        match self.request.field_manager {
            "" => now
                .clone()
                .find(is_stamped_now)
                .or_else(|| now.max_by_key(|e| e["time"].as_str()))
                .and_then(|e| e["manager"].as_str())
                .unwrap_or_default(),
            named => named,
        }
    }

    fn is_by(&self, actors: &Actors) -> bool {
        actors.include(self.request.user, self.request.groups, self.field_manager())
    }

    /// The policies for which this is an edit of the config.
    fn edits<'p>(&self, context: Context<'p>) -> impl Iterator<Item = (&'p Policy, Edit<'p>)> {
        let subject = self.request.subject;
        let labels: Labels = read_value(self.old["metadata"]["labels"].clone()).unwrap_or_default();
        let guards = move |policy: &&Policy| {
            let InstallerPolicySpec { config, r#match, exempt, .. } = &policy.spec;
            let namespace = &subject.namespace;
            let is_exempt =
                config.name.is_empty() && context.policies.settings.is_exempt(namespace);
            let selected = || {
                r#match.selects(namespace, is_exempt, &labels, || {
                    context.cluster.namespace_labels(namespace)
                })
            };
            config.covers(subject) && !self.request.is_scale && selected() && !self.is_by(exempt)
        };
        context
            .policies
            .installer
            .iter()
            .filter(guards)
            .map(|policy| (policy, Edit::new(&policy.spec, self.old, self.new)))
    }
}

impl<'a> Edit<'a> {
    fn new(policy: &'a InstallerPolicySpec, old: &Value, new: &Value) -> Self {
        let (mut old, mut new) = (Config::new(old, policy), Config::new(new, policy));
        Config::blank_unreadable(&mut old, &mut new);
        Self { policy, old, new }
    }

    /// The override that would admit these problems. It changes once used, so that it counts only once.
    fn token(&self, problems: &[Problem]) -> String {
        let identities: Vec<_> = problems
            .iter()
            .map(Problem::identity)
            .map(|(code, places)| (code.name(), places))
            .collect();
        digest(&serde_json::json!([identities, self.old.annotation(OVERRIDE)]).to_string(), 6)
    }
}

/// Puts lost state back, for the policies of mode `floor` or stricter that ask for it.
pub fn mutate(request: Request, floor: Mode, context: Context) -> Result<Mutation, FieldError> {
    let Some(update) = Update::read(request, context)? else { return Ok(Mutation::default()) };
    let restoring = update.edits(context).filter(|(policy, _)| {
        policy.mode >= floor && policy.spec.state.as_ref().is_some_and(|s| s.restore)
    });
    let mutation = restoring.filter(|(_, edit)| state::is_lost(edit)).map(|(policy, edit)| {
        let message = wording::restored(request.subject, &state::rerun_on_purpose(&edit));
        Mutation {
            patch: json_patch::diff(update.new, &state::restored(&edit, true)).0,
            findings: vec![Finding::new(
                policy,
                Severity::Info,
                Code::InstallerStateRestored,
                message,
            )],
        }
    });
    Ok(mutation.into_iter().next().unwrap_or_default())
}

pub fn validate(request: Request, context: Context) -> Result<Vec<Finding>, FieldError> {
    let Some(update) = Update::read(request, context)? else { return Ok(Vec::new()) };
    let mut findings: Vec<_> = update
        .edits(context)
        .flat_map(|(policy, edit)| judge(&update, policy, &edit, context))
        .collect();
    for policy in
        context.policies.installer.iter().filter(|policy| !update.is_by(&policy.spec.exempt))
    {
        let undone =
            reset::of_hand_edit(&policy.spec, request, update.old, update.new, context.cluster);
        let warning = |reset| {
            Finding::new(
                policy,
                Severity::Warn,
                Code::InstallerHandEdit,
                wording::hand_edit(&policy.spec, reset),
            )
        };
        findings.extend(undone.iter().map(warning));
    }
    Ok(findings)
}

fn judge(update: &Update, policy: &Policy, edit: &Edit, context: Context) -> Vec<Finding> {
    let subject = update.request.subject;
    let reset::Outlook { mut resets, skipped } = reset::of_edit(edit, context.cluster);
    let unavoidable: Vec<_> = resets.extract_if(.., |reset| reset.is_unavoidable(edit)).collect();

    let mut problems = Vec::new();
    if state::is_lost(edit) {
        let command = command::intended_change(edit, subject, context.cluster);
        problems.push(Problem::LostState {
            rerun: state::reopened(edit).collect(),
            resets,
            command,
        });
    } else {
        resets.retain(|reset| reset.is_tuned);
        problems.extend((!resets.is_empty()).then_some(Problem::Resets(resets)));
    }
    if update.request.field_manager == CLIENT_SIDE_APPLY && !update.is_by(&edit.policy.git_ops) {
        problems.extend(stale::undone(edit));
    }
    problems.extend(shape::problems(edit));

    let token = edit.token(&problems);
    let mut findings: Vec<_> =
        if !problems.is_empty() && edit.new.annotation(OVERRIDE) == Some(&token) {
            vec![Finding::new(
                policy,
                Severity::Info,
                Code::InstallerOverridden,
                wording::overridden(subject, &problems),
            )]
        } else {
            let denial = |problem: &Problem| {
                Finding::new(
                    policy,
                    Severity::Deny,
                    problem.identity().0,
                    wording::denial(subject, edit, problem, &token),
                )
            };
            problems.iter().map(denial).collect()
        };
    let tuned = unavoidable.iter().filter(|reset| reset.is_tuned);
    findings.extend(tuned.map(|reset| {
        Finding::new(policy, Severity::Warn, Code::InstallerReset, wording::unavoidable(reset))
    }));
    let unread = edit
        .new
        .unreadable
        .iter()
        .map(|(path, line)| wording::unreadable_yaml(subject, path, *line));
    let skipped = skipped.iter().map(|(target, reason)| wording::skipped(target, reason));
    findings.extend(
        unread
            .chain(skipped)
            .map(|message| Finding::new(policy, Severity::Warn, Code::InstallerSkipped, message)),
    );
    findings
}

/// Hand-tuned values that a run of the installer would reset, by the object that holds them.
pub fn audit(context: Context) -> Vec<(ObjectRef, Finding)> {
    let mut found = Vec::new();
    for policy in &context.policies.installer {
        for reset in reset::standing(&policy.spec, context.cluster) {
            let message = wording::hand_edit(&policy.spec, &reset);
            found.push((
                reset.target.clone(),
                Finding::new(policy, Severity::Warn, Code::InstallerHandEdit, message),
            ));
        }
    }
    found
}
