//! A cluster and its policies in a few lines, for unit tests.

#[path = "../integration/harness/objects.rs"]
pub mod objects;
#[path = "../integration/harness/scrapers.rs"]
pub mod scrapers;

use std::borrow::Cow;

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::engine::mapping;
use crate::engine::policy::{API_VERSION, Policies, Policy, Settings};
use crate::engine::review::{self, Outcome};
use crate::engine::rules::{Context, Request};
use crate::model::cluster::scrapers::Rights;
use crate::model::cluster::view::View;
use crate::model::cluster::{Cluster, kinds};
use crate::model::scraping::ConfigFiles;
use crate::objects::meta::{FIELD_MANAGER, Header, ObjectRef};
use crate::objects::workload::{Workload, WorkloadKind};
use crate::objects::{Json, Object, read_value, to_raw};

pub struct Scene {
    cluster: Cluster,
    policies: Policies,
    user: &'static str,
}

fn reference(object: &Value) -> ObjectRef {
    read_value::<Header>(object.clone()).unwrap().into()
}

pub fn parsed(workload: &Value) -> Workload {
    let kind = WorkloadKind::of(&reference(workload)).unwrap();
    Workload::read(kind, Json::Tree(workload), "default").unwrap()
}

impl Scene {
    /// Under the built-in policies.
    pub fn new(objects: impl IntoIterator<Item = Value>) -> Self {
        static BUILT_IN: std::sync::LazyLock<Policies> =
            std::sync::LazyLock::new(|| Policies::new(Policy::built_in(), Settings::default()));
        Self { cluster: Cluster::default(), policies: BUILT_IN.clone(), user: "" }.with(objects)
    }

    pub fn with(mut self, objects: impl IntoIterator<Item = Value>) -> Self {
        for object in objects {
            let name = reference(&object);
            let Some(kind) = kinds::of(&name) else {
                let scrapers = &mut self.cluster.scrapers;
                scrapers.put_resource(&name, Json::Tree(&object)).unwrap();
                if name.kind == "ConfigMap" {
                    let files = ConfigFiles::read(Json::Tree(&object)).unwrap();
                    scrapers.put_config_map(name.clone(), Some(Ok(files)));
                }
                mapping::store(&name, object, &self.policies, &mut self.cluster);
                continue;
            };
            self.cluster.load(kind, &name, Json::Tree(&object)).unwrap();
        }
        self
    }

    pub fn without_node(mut self, name: &str) -> Self {
        self.cluster.remove(&kinds::NODES, "", name);
        self
    }

    /// Under this one policy alone.
    pub fn under(self, kind: &str, spec: &Value) -> Self {
        self.under_all(&[(kind, spec.clone())])
    }

    pub fn under_all(self, policies: &[(&str, Value)]) -> Self {
        let read = |(kind, spec): &(&str, Value)| {
            Policy::read(
                &json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "p"}, "spec": spec}),
            )
        };
        Self {
            policies: Policies::new(
                policies.iter().map(|policy| read(policy).unwrap()).collect(),
                Settings::default(),
            ),
            ..self
        }
    }

    /// With a kind that RBAC hides.
    pub fn hiding(mut self, plural: &str) -> Self {
        let kind = kinds::all().find(|kind| kind.plural == plural).unwrap();
        self.cluster.set_gap(kind, Some("hidden"));
        self
    }

    /// With a scraper that may list the pods of one namespace alone.
    pub fn confining(mut self, scraper: &Value, namespace: &str) -> Self {
        let answers = ["default", namespace].map(|own| (own.to_owned(), own == namespace));
        self.cluster.scrapers.put_rights(reference(scraper), Rights::Namespaces(answers.into()));
        self
    }

    pub fn view(&self) -> View<'_> {
        View::of(&self.cluster)
    }

    pub fn context(&self) -> Context<'_> {
        Context { policies: &self.policies, cluster: &self.cluster }
    }

    /// Every request comes from this user, and names Plimsoll's field manager.
    pub fn asked_by(self, user: &'static str) -> Self {
        Self { user, ..self }
    }

    /// As a running server has it: every kind is listed whole, and its own user is known.
    pub fn live(mut self) -> Self {
        self.cluster.is_complete = true;
        self.policies.settings.own_user = Some("plimsoll".into());
        self
    }

    fn review(&self, old: Option<&Value>, new: &Value) -> Outcome {
        let subject = reference(new);
        let object = Object::from_text(Cow::Owned(to_raw(new)));
        let old = old.map(|old| Object::from_text(Cow::Owned(to_raw(old))));
        let request = Request::anonymous(&subject, &object, old.as_ref());
        let field_manager = if self.user.is_empty() { "" } else { FIELD_MANAGER };
        let request = Request { user: self.user, field_manager, ..request };
        review::review(request, self.context()).outcome
    }

    pub fn create(&self, object: &Value) -> Outcome {
        self.review(None, object)
    }

    pub fn update(&self, old: &Value, new: &Value) -> Outcome {
        self.review(Some(old), new)
    }

    /// The object with its patch applied, which must succeed.
    pub fn mutated(&self, old: Option<&Value>, new: &Value) -> Value {
        let mut object = new.clone();
        json_patch::patch(&mut object, &self.review(old, new).patch).unwrap();
        object
    }

    /// The severity and code of each finding on a create.
    pub fn codes(&self, object: &Value) -> Vec<String> {
        self.create(object)
            .findings
            .iter()
            .map(|finding| format!("{} {}", finding.severity.name(), finding.code.name()))
            .collect()
    }
}

pub fn seeded() -> Config {
    Config {
        cases: 200,
        rng_seed: RngSeed::Fixed(1876),
        failure_persistence: None,
        ..Config::default()
    }
}
