//! A kind that the API server would refuse, and that must not pass for one which no rule judges.

use crate::engine::policy::{API_VERSION, KINDS, Policies};
use crate::model::cluster::kinds;
use crate::objects::FieldError;
use crate::objects::meta::{ObjectRef, group_of};
use crate::objects::workload::WorkloadKind;

/// The groups of which the index holds every kind.
const WHOLLY_KNOWN: [&str; 2] = ["apps", "batch"];

/// A kind as it is spelled: its `apiVersion`, its name and its plural.
type Spelling<'a> = (&'a str, &'a str, &'a str);

/// For built-in kinds and policies. The group of a custom kind has a dot, and any name can be in it.
pub(super) fn check_built_in(object: &ObjectRef) -> Result<(), FieldError> {
    let indexed = kinds::all().map(|kind| (kind.api_version, kind.name, kind.plural));
    check(object, indexed.chain(KINDS.map(|(kind, plural)| (API_VERSION, kind, plural))))?;
    let ObjectRef { api_version, kind, .. } = object;
    let is_lower_case = !object.group().contains('.') && kind.starts_with(char::is_lowercase);
    let is_malformed =
        is_lower_case || kind.contains(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    let is_unknown = WHOLLY_KNOWN.contains(&object.group()) && kinds::of(object).is_none();
    // The oldest servers that are supported have CronJobs only in a beta version.
    let is_retired = WorkloadKind::of(object)
        .is_some_and(|own| own.api_version != api_version && own.name != "CronJob");
    if is_malformed || is_unknown || is_retired {
        return Err(FieldError::new("kind", format!("{api_version} has no kind {kind}")));
    }
    Ok(())
}

pub(super) fn check_custom(object: &ObjectRef, policies: &Policies) -> Result<(), FieldError> {
    let resources = policies.operator.iter().map(|policy| &policy.spec.resource);
    let configs = policies.installer.iter().map(|policy| &policy.spec.config);
    let resources = resources.map(|one| (&*one.api_version, &*one.kind, &*one.plural));
    check(object, resources.chain(configs.map(|one| (&*one.api_version, &*one.kind, ""))))
}

fn check<'a>(
    object: &ObjectRef,
    known: impl Iterator<Item = Spelling<'a>>,
) -> Result<(), FieldError> {
    if kinds::of(object).is_some() {
        return Ok(());
    }
    let ObjectRef { api_version, kind, .. } = object;
    let is_built_in = !object.group().contains('.');
    let mut alike: Vec<_> = known
        .filter(|(_, name, plural)| [name, plural].iter().any(|one| one.eq_ignore_ascii_case(kind)))
        .collect();
    alike.sort_by_key(|(version, ..)| group_of(version) != object.group());
    let Some(&(version, name, _)) = alike.first() else { return Ok(()) };
    let is_its_group = group_of(version) == object.group();
    if is_its_group && name != kind {
        return Err(FieldError::new(
            "kind",
            format!("{api_version} has no kind {kind}. Write {name}"),
        ));
    }
    if is_built_in && !is_its_group {
        let cause = format!("{api_version} has no kind {kind}. {name} is in {version}");
        return Err(FieldError::new("apiVersion", cause));
    }
    Ok(())
}
