//! The manifests that `check -o yaml` prints. They get committed, so they hold no secret that their
//! author did not write.

use serde_json::Value;

use super::failure::Failure;
use super::input::{Input, Submission};
use crate::engine::policy::Policies;
use crate::engine::review;
use crate::engine::rules::scrape::Copied;
use crate::engine::rules::{Context, Request};
use crate::objects::meta::ObjectRef;
use crate::objects::text::some_of;
use crate::objects::workload::{Template, WorkloadKind};
use crate::objects::yaml;
use crate::objects::{Json, Object};

#[derive(Default)]
pub struct Committable<'a> {
    manifests: Vec<Value>,
    left_out: Vec<&'a ObjectRef>,
    /// These are printed as they are without the cluster, which is not as they would be deployed.
    blind: Vec<&'a ObjectRef>,
    without_copy: Vec<&'a ObjectRef>,
}

impl<'a> Committable<'a> {
    pub fn of(
        submissions: &'a [Submission],
        input: &Input,
        context: Context,
    ) -> Result<Self, Failure> {
        let mut all = Self::default();
        let written = all.as_written(submissions, input)?;
        let without_scrape = Policies { scrape: Vec::new(), ..context.policies.clone() };
        let allowed = context.policies.allow_list();
        let services = written.iter().filter(|(one, _)| one.subject.kind == "Service");
        let annotations: Vec<_> = services.map(|(_, it)| &it["metadata"]["annotations"]).collect();
        for (submission, manifest) in &written {
            let mut mutated = with_injections(submission, manifest, context);
            let copied = copied_to(&submission.subject, &mutated);
            let is_secret = |(key, value): (&String, &String)| {
                !allowed.keeps_annotation(key, value)
                    && annotations.iter().all(|own| own[key] != *value)
            };
            if copied != copied_to(&submission.subject, manifest)
                && copied.values.iter().any(is_secret)
            {
                all.without_copy.push(&submission.subject);
                let context = Context { policies: &without_scrape, ..context };
                mutated = with_injections(submission, manifest, context);
            }
            all.manifests.push(mutated);
        }
        Ok(all)
    }

    /// A chart that has seen the cluster may hold its Secrets anywhere, so its manifests are replaced
    /// by those that it renders blind. A Secret that differs then would overwrite the real one.
    fn as_written<'s>(
        &mut self,
        submissions: &'a [Submission<'s>],
        input: &Input,
    ) -> Result<Vec<(&'a Submission<'s>, Value)>, Failure> {
        let mut twins = input.rendered_blind()?;
        let mut written = Vec::new();
        for submission in submissions {
            let subject = &submission.subject;
            let manifest = submission.manifest.tree().cloned().unwrap_or_default();
            if !submission.origin.has_seen_cluster() {
                written.push((submission, manifest));
                continue;
            }
            match twins.remove(subject) {
                Some(twin) if twin == manifest => written.push((submission, twin)),
                Some(twin) if subject.kind != "Secret" => {
                    self.blind.push(subject);
                    written.push((submission, twin));
                }
                _ => self.left_out.push(subject),
            }
        }
        Ok(written)
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        let each = [
            (
                &self.left_out,
                "left out, since the chart makes them up or reads them from the cluster",
            ),
            (
                &self.blind,
                "printed as helm template renders them, without lookup and the release's values, \
                 which is not as an upgrade does",
            ),
            (
                &self.without_copy,
                "printed without scrape annotations, since the cluster's Service has one that may \
                 hold a token. The webhook copies them",
            ),
        ];
        let each = each.into_iter().filter(|(objects, _)| !objects.is_empty());
        each.map(|(objects, what)| format!("{what}: {}", some_of(objects, 6)))
    }

    pub fn to_yaml(&self) -> String {
        self.manifests.iter().map(yaml::to_string).collect::<Vec<_>>().join("---\n")
    }
}

/// The manifest with what would be injected on its creation.
fn with_injections(submission: &Submission, manifest: &Value, context: Context) -> Value {
    let object = Object::from_tree(manifest.clone());
    let request = Request { object: &object, old: None, ..submission.request() };
    let mut mutated = manifest.clone();
    let _ = json_patch::patch(&mut mutated, &review::mutate(request, context).patch);
    mutated
}

fn copied_to(subject: &ObjectRef, manifest: &Value) -> Copied {
    let tree = WorkloadKind::of(subject).and_then(|kind| manifest.pointer(kind.template_pointer));
    let template = tree.and_then(|tree| Json::Tree(tree).read::<Template>().ok());
    template.map(|template| Copied::recorded_in(template.annotations())).unwrap_or_default()
}
