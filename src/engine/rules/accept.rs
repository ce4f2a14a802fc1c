//! Marks the warnings that an annotation or an `AcceptPolicy` accepts. A denial is never touched.

use k8s_openapi::jiff::Timestamp;
use k8s_openapi::jiff::tz::TimeZone;

use super::{Context, Request};
use crate::engine::code::Acceptance;
use crate::engine::finding::{Code, Finding, Point, Severity};
use crate::objects::meta::{ACCEPT, ObjectRef};
use crate::objects::tags::Tags;

/// The annotation's entries and the policies that apply to one object, expired ones included.
pub struct Acceptances(Vec<Acceptance>);

impl Acceptances {
    pub fn of(object: &ObjectRef, tags: &Tags, context: Context) -> Self {
        let annotated = tags.accept.iter().flat_map(|text| Acceptance::in_annotation(text));
        let namespace_labels = || context.cluster.namespace_labels(&object.namespace);
        let policies = context.policies.accept.iter().filter(|policy| {
            policy.r#match.selects(&object.namespace, false, &tags.labels, namespace_labels)
        });
        Self(annotated.flatten().chain(policies.map(|policy| policy.acceptance.clone())).collect())
    }

    /// An end date goes by the clock, and not by the age of a snapshot.
    pub fn apply_to(&self, finding: &mut Finding) {
        let of_its_code = self.0.iter().filter(|own| own.codes.contains(&finding.code));
        let longest = of_its_code.max_by_key(|own| (own.until.is_none(), own.until));
        let Some(acceptance) = longest.filter(|_| is_open(finding)) else { return };
        if acceptance.holds_on(TimeZone::UTC.to_datetime(Timestamp::now()).date()) {
            finding.accepted = Some(acceptance.clone().into());
        } else if let Some(last_day) = acceptance.until {
            let note = Point::from(format!("It was accepted until {last_day}."));
            if !finding.message.notes.contains(&note) {
                finding.message.notes.push(note);
            }
        }
    }
}

fn is_open(finding: &Finding) -> bool {
    finding.severity == Severity::Warn && finding.accepted.is_none()
}

/// For the findings of a request.
pub fn in_request(findings: &mut [Finding], request: Request, context: Context) {
    if findings.iter().any(is_open) {
        apply(findings, request.subject, &request.tags(context), context);
    }
}

/// For those of an object as it is stored.
pub fn in_index(findings: &mut [Finding], object: &ObjectRef, context: Context) {
    if findings.iter().any(is_open) {
        apply(findings, object, &context.cluster.tags_of(object), context);
    }
}

/// A warning can be about another object, as a Deployment's is about its PodDisruptionBudget. Either
/// of the two can accept it.
fn apply(findings: &mut [Finding], object: &ObjectRef, tags: &Tags, context: Context) {
    let own = Acceptances::of(object, tags, context);
    for finding in findings {
        own.apply_to(finding);
        if let Some(other) = finding.object.as_deref().filter(|other| !other.covers(object)) {
            Acceptances::of(other, &context.cluster.tags_of(other), context).apply_to(finding);
        }
    }
}

/// A warning for the first entry of the annotation that cannot be read.
pub fn bad_annotation(object: &ObjectRef, tags: &Tags, context: Context) -> Option<Finding> {
    let entries = Acceptance::in_annotation(tags.accept.as_deref()?);
    let fault = entries.into_iter().find_map(Result::err)?;
    let message = format!("{object}: an entry of {ACCEPT} accepts nothing: {fault}");
    Some(Finding::general(
        context.policies.settings.cap,
        Severity::Warn,
        Code::AcceptInvalid,
        message,
    ))
}
