//! Makes warnings of resets, or denials for the releases that a policy selects.

use serde_json::json;

use super::wording;
use super::write::Write;
use crate::engine::finding::{Code, Finding, Message, Severity};
use crate::engine::policy::Moment;
use crate::engine::rules::Context;
use crate::engine::rules::installer::edit::{is_overridden, override_hint, token};
use crate::engine::rules::installer::update::Policy;
use crate::model::installers::{HandEdit, Release};
use crate::objects::Json;
use crate::objects::labels::Labels;
use crate::objects::text::any_fits;

/// One reset, in words.
pub(super) struct Told {
    message: Message,
    release: Release,
    namespace: String,
    /// The object and its field.
    place: String,
    /// A doubt is never denied.
    is_sure: bool,
}

impl Told {
    pub fn new(edit: &HandEdit, message: Message, is_sure: bool) -> Self {
        let (release, namespace) = (edit.release.clone(), edit.object.namespace.clone());
        Self {
            message,
            release,
            namespace,
            place: format!("{} {}", edit.object, edit.field),
            is_sure,
        }
    }
}

pub(super) fn of(moment: Moment, told: Vec<Told>, write: Write, context: Context) -> Vec<Finding> {
    let code =
        if moment == Moment::HandEdit { Code::InstallerHandEdit } else { Code::InstallerReset };
    let mut findings = Vec::new();
    for told in told {
        let finding = match denying(moment, &told, write, context) {
            Some(policy) => Finding::new(policy, Severity::Deny, code, told.message),
            None => {
                Finding::general(context.policies.settings.cap, Severity::Warn, code, told.message)
            }
        };
        findings.push(Finding { release: told.release.to_string(), part: told.place, ..finding });
    }
    let is_denial = |finding: &Finding| finding.severity == Severity::Deny;
    let Some(last) = findings.iter().rposition(is_denial) else { return findings };
    let places: Vec<_> =
        findings.iter().filter(|finding| is_denial(finding)).map(|denial| &denial.part).collect();
    let token = token(&json!([code, places]), write.old);
    if is_overridden(write.new, &token) {
        let message = wording::overridden(write.request.subject, code).into();
        let admitted = Finding {
            severity: Severity::Info,
            code: Code::InstallerOverridden,
            message,
            ..findings[last].clone()
        };
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
        findings.push(admitted);
    } else {
        let how = match moment {
            Moment::Deploy => " Put it in the object's manifest, or in its template.",
            _ if write.request.is_scale => " That takes kubectl edit or kubectl patch.",
            _ => "",
        };
        findings[last].message.override_hint = Some(override_hint(&token) + how);
    }
    findings
}

/// A config is selected by its own namespace, or by that of the object which its run resets. The old
/// labels count, so that an edit cannot label itself out of the policy.
fn denying<'p>(
    moment: Moment,
    told: &Told,
    write: Write,
    context: Context<'p>,
) -> Option<&'p Policy> {
    let Write { request, old, .. } = write;
    context.policies.resets.iter().filter(|_| told.is_sure).find(|policy| {
        let Some(releases) = &policy.spec.releases else { return false };
        let labels: Labels = Json::Tree(&old["metadata"]["labels"]).read().unwrap_or_default();
        let namespaces = [&request.subject.namespace, &told.namespace];
        (releases.deny.is_empty() || releases.deny.contains(&moment))
            && (releases.names.is_empty() || any_fits(&releases.names, &told.release.name))
            && namespaces
                .iter()
                .any(|namespace| context.selects_labels(&policy.spec.r#match, namespace, &labels))
            && !policy.spec.exempt.include(request.user, request.groups, write.manager().name)
    })
}
