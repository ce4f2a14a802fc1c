//! The engine: one pure function of the request, the policies and the cluster, for the webhook and the CLI alike.
//!
//! [`mutate`] patches for the policies that enforce. [`validate`] judges the object as enforcement of every policy
//! would have left it. An [`Outcome`] then says what each finding's mode lets the client see.

pub mod audit;
mod outcome;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::outcome::Outcome;
use crate::cluster::view::View;
use crate::finding::{Code, Finding, Severity};
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{FieldError, read, to_raw, to_value};
use crate::policy::{Mode, Policy, is_policy};
use crate::rules::fit::Change;
use crate::rules::{Context, Mutation, Request, fit, installer, scrape, spread, template};

/// Mutation, then validation of the result, as the API server would call them. Also returns the mutated object.
pub fn review(request: Request, context: Context) -> (Outcome, Box<RawValue>) {
    let mut outcome = mutate(request, context);
    let object =
        patched(request.object, &outcome.patch).unwrap_or_else(|_| request.object.to_owned());
    let validated = validate(Request { object: &object, ..request }, context);
    outcome.fit = validated.fit;
    outcome.findings.retain(|finding| finding.code != Code::Unreadable);
    outcome.findings.extend(validated.findings);
    (outcome, object)
}

pub fn mutate(request: Request, context: Context) -> Outcome {
    let attempt = || {
        let Mutation { patch, mut findings } = mutation(request, Mode::Enforce, context)?;
        if has_dry_mutations(context) {
            findings.extend(
                mutation(request, Mode::Audit, context)?
                    .findings
                    .into_iter()
                    .filter(|f| f.mode != Mode::Enforce),
            );
        }
        Ok(Outcome { patch, findings, fit: None })
    };
    attempt().unwrap_or_else(|error| unreadable(request, &error, context))
}

pub fn validate(request: Request, context: Context) -> Outcome {
    if is_policy(request.subject) {
        return validate_policy(request);
    }
    let attempt = || {
        let dry = if has_dry_mutations(context) {
            mutation(request, Mode::Audit, context)?
        } else {
            Mutation::default()
        };
        let Some(dry_mode) = dry
            .findings
            .iter()
            .map(|finding| finding.mode)
            .filter(|mode| *mode != Mode::Enforce)
            .max()
        else {
            return judge(request, context);
        };
        let object = patched(request.object, &dry.patch)?;
        let mut outcome = judge(Request { object: &object, ..request }, context)?;
        // A policy that enforces may deny only what will really be stored.
        if outcome.findings.iter().any(|finding| finding.mode == Mode::Enforce)
            || context.policies.settings.cap == Mode::Enforce
        {
            let real = judge(request, context)?;
            let denials: Vec<_> = real.findings.into_iter().filter(Finding::denies).collect();
            outcome
                .findings
                .retain(|finding| denials.iter().all(|denial| denial.code != finding.code));
            for finding in outcome.findings.iter_mut().filter(|finding| finding.denies()) {
                finding.mode = dry_mode;
            }
            outcome.fit = if denials.is_empty() { outcome.fit } else { real.fit };
            outcome.findings.extend(denials);
        }
        Ok(outcome)
    };
    attempt().unwrap_or_else(|error| unreadable(request, &error, context))
}

/// Whether some policy would mutate if it were enforced.
fn has_dry_mutations(context: Context) -> bool {
    let policies = context.policies;
    let restoring = policies
        .installer
        .iter()
        .filter(|policy| policy.spec.state.as_ref().is_some_and(|state| state.restore));
    let mut modes = (policies.spread.iter().map(|policy| policy.mode))
        .chain(policies.scrape.iter().map(|policy| policy.mode))
        .chain(restoring.map(|policy| policy.mode));
    modes.any(|mode| mode != Mode::Enforce)
}

fn mutation(request: Request, floor: Mode, context: Context) -> Result<Mutation, FieldError> {
    match WorkloadKind::of(request.subject) {
        _ if request.is_scale => Ok(Mutation::default()),
        Some(kind) => template::mutate(
            request,
            &Workload::read(kind, request.object, &request.subject.namespace)?,
            floor,
            context,
        ),
        None => installer::mutate(request, floor, context),
    }
}

fn judge(request: Request, context: Context) -> Result<Outcome, FieldError> {
    let mut outcome =
        Outcome { findings: installer::validate(request, context)?, ..Outcome::default() };
    let view = View::of(context.cluster);
    let Some(update) = WorkloadChange::read(request, &view)? else { return Ok(outcome) };
    let workload = &update.workload;
    let is_news = update.new_template
        || update.old.as_ref().is_none_or(|old| old.meta.labels != workload.meta.labels);
    if is_news && !workload.is_derived() {
        outcome
            .findings
            .extend(workload.pod_sets().flat_map(|pod_set| spread::advise(pod_set, context)));
    }
    if is_news
        || update.old.as_ref().is_some_and(|old| old.meta.annotations != workload.meta.annotations)
    {
        outcome
            .findings
            .extend(workload.pod_sets().filter_map(|pod_set| scrape::advise(pod_set, context)));
    }
    let judgement = fit::judge(workload, update.change(), context.policies, &view);
    outcome.fit = judgement.fit;
    outcome.findings.extend(judgement.findings);
    Ok(outcome)
}

/// A request about a workload, read once.
pub struct WorkloadChange {
    pub workload: Workload,
    old: Option<Workload>,
    new_template: bool,
    by_autoscaler: bool,
}

impl WorkloadChange {
    /// `None` for other kinds, and for the scale of a workload that the index does not hold.
    pub fn read(request: Request, view: &View) -> Result<Option<Self>, FieldError> {
        let subject = request.subject;
        let Some(kind) = WorkloadKind::of(subject) else { return Ok(None) };
        let by_autoscaler = is_autoscaler(request.user);
        if request.is_scale {
            let Some(parent) = view.workload(subject) else {
                return Ok(None);
            };
            let scaled = |scale| {
                Ok::<_, FieldError>(parent.scaled_to(read::<Scale>(scale)?.spec.replicas.into()))
            };
            let old = Some(request.old.map_or_else(|| Ok(parent.clone()), scaled)?);
            return Ok(Some(Self {
                workload: scaled(request.object)?,
                old,
                new_template: false,
                by_autoscaler,
            }));
        }
        let workload = Workload::read(kind, request.object, &subject.namespace)?;
        let old =
            request.old.map(|old| Workload::read(kind, old, &subject.namespace)).transpose()?;
        let template = |object| {
            Ok::<_, FieldError>(
                to_value(object)?.pointer_mut(kind.template_pointer).map(Value::take),
            )
        };
        let new_template = match request.old {
            Some(old) if !kind.is_pod() => template(old)? != template(request.object)?,
            _ => false,
        };
        Ok(Some(Self { workload, old, new_template, by_autoscaler }))
    }

    pub fn change(&self) -> Change<&Workload> {
        let Self { new_template, by_autoscaler, .. } = *self;
        self.old.as_ref().map_or(Change::Create, |old| Change::Update {
            old,
            new_template,
            by_autoscaler,
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Scale {
    spec: ScaleSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ScaleSpec {
    replicas: i32,
}

fn is_autoscaler(user: &str) -> bool {
    let account = user
        .strip_prefix("system:serviceaccount:")
        .and_then(|rest| rest.split_once(':'))
        .map(|(_, name)| name);
    user == "system:kube-controller-manager"
        || account.is_some_and(|name| {
            name == "horizontal-pod-autoscaler" || name.ends_with("keda-operator")
        })
}

fn patched(
    object: &RawValue,
    patch: &[json_patch::PatchOperation],
) -> Result<Box<RawValue>, FieldError> {
    let mut object = to_value(object)?;
    json_patch::patch(&mut object, patch)
        .map_err(|error| FieldError::new("", error.to_string()))?;
    Ok(to_raw(&object))
}

/// A policy is our own API, so a bad one is refused in every mode. One that is already stored can still be labelled or deleted.
fn validate_policy(request: Request) -> Outcome {
    let object = to_value(request.object).unwrap_or_default();
    let is_unchanged = request
        .old
        .and_then(|old| to_value(old).ok())
        .is_some_and(|old| old["spec"] == object["spec"]);
    let error = Policy::read(&object).err().filter(|_| !is_unchanged);
    let denial = |error| {
        Finding::general(
            Mode::Enforce,
            Severity::Deny,
            Code::PolicyInvalid,
            format!("{}: {error}", request.subject),
        )
    };
    Outcome { findings: error.map(denial).into_iter().collect(), ..Outcome::default() }
}

fn unreadable(request: Request, error: &FieldError, context: Context) -> Outcome {
    let message =
        format!("{} was not reviewed, because it could not be read: {error}", request.subject);
    Outcome::of(Finding::general(
        context.policies.settings.cap,
        Severity::Warn,
        Code::Unreadable,
        message,
    ))
}
