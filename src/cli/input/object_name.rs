//! An object that the command line names, as kubectl would: `deploy/api`, or `deploy api`.

use std::borrow::Cow;

use super::world::World;
use crate::cli::failure::Failure;
use crate::engine::mapping;
use crate::model::cluster::view::View;
use crate::model::cluster::{Kind, kinds};
use crate::objects::meta::ObjectRef;
use crate::objects::workload::{Workload, WorkloadKind};

/// Each with its short name.
static SELECTING: [(&Kind, &str); 3] = [
    (&kinds::SERVICES.kind, "svc"),
    (&kinds::SERVICE_MONITORS.kind, "smon"),
    (&kinds::POD_MONITORS.kind, "pmon"),
];

pub struct ObjectName<'a> {
    /// Its kind, in any spelling.
    spelling: String,
    namespace: &'a str,
    name: String,
}

impl<'a> ObjectName<'a> {
    pub fn parse(words: &[String], namespace: &'a str) -> Result<Self, Failure> {
        let text = words.join("/");
        match text.split_once('/').filter(|(_, name)| !name.is_empty()) {
            Some((spelling, name)) => {
                Ok(Self { spelling: spelling.into(), namespace, name: name.into() })
            }
            None => Err(Failure::at(text, "expected KIND/NAME, such as deploy/api")),
        }
    }

    /// `None` for any other kind, which may be an operator's.
    pub fn built_in(&self) -> Option<(&'static WorkloadKind, ObjectRef)> {
        let kind = WorkloadKind::spelled(&self.spelling)?;
        Some((kind, ObjectRef::new(kind.api_version, kind.name, self.namespace, &self.name)))
    }

    /// `None` unless it is a Service or a monitor.
    pub fn selecting(&self) -> Option<ObjectRef> {
        let word = self.spelling.split('.').next()?;
        let (kind, _) = SELECTING.into_iter().find(|(kind, short)| {
            [kind.name, kind.plural, short].iter().any(|name| name.eq_ignore_ascii_case(word))
        })?;
        Some(ObjectRef::new(kind.api_version, kind.name, self.namespace, &self.name))
    }

    /// As the index holds it.
    pub fn workload<'w>(&self, world: &'w World) -> Result<Cow<'w, Workload>, Failure> {
        match self.built_in() {
            Some((kind, name)) if kind.is_pod() => Err(Failure::at(name, "expected a workload")),
            Some((_, name)) => world
                .cluster
                .workload(&name)
                .map(Cow::Borrowed)
                .ok_or_else(|| world.not_found(&name)),
            None => self.custom_resource(world).map(Cow::Owned),
        }
    }

    fn custom_resource(
        &self,
        World { cluster, policies, .. }: &World,
    ) -> Result<Workload, Failure> {
        let Self { spelling, namespace, name } = self;
        let mut resources = policies.operator.iter().map(|policy| &policy.spec.resource);
        let Some(resource) = resources.find(|resource| resource.is_spelled(spelling)) else {
            let kinds: Vec<_> = WorkloadKind::all().map(|kind| kind.name).collect();
            let kinds = kinds.join(", ");
            let cause = format!("expected one of {kinds}, or a kind that has an OperatorPolicy");
            return Err(Failure::at(spelling, cause));
        };
        let name = ObjectRef::new(&resource.api_version, &resource.kind, namespace, name);
        let cause = match mapping::stored(&name, policies, &View::of(cluster)) {
            Ok(Some(workload)) if !workload.pod_sets.is_empty() => return Ok(workload),
            Ok(Some(_)) => "its OperatorPolicy finds no pods in it".into(),
            Ok(None) if cluster.custom.get(&name).is_some() => {
                "no OperatorPolicy matches it".into()
            }
            Ok(None) => cluster.custom.doubt(&name).unwrap_or("not found").into(),
            Err(error) => error.to_string(),
        };
        Err(Failure::at(name, cause))
    }
}

impl World {
    pub fn not_found(&self, name: &ObjectRef) -> Failure {
        let gap = kinds::of(name).and_then(|kind| self.cluster.gap(kind));
        Failure::at(name, gap.map_or("not found".into(), |gap| gap.to_string()))
    }
}
