//! The patch that adds an injection and a copy to a template which holds neither.

use json_patch::jsonptr::{PointerBuf, Token};
use json_patch::{AddOperation, PatchOperation};
use serde_json::{Map, Value, json};

use super::record::{REQUIRED, Records};
use crate::objects::workload::PodSetRef;
use crate::rules::spread::Holder;

pub(super) fn patch(
    template_pointer: &str,
    bare: PodSetRef,
    records: &Records,
) -> Vec<PatchOperation> {
    let mut patch = Vec::with_capacity(3);
    let mut add = |path: &str, value: Value| {
        let path = PointerBuf::parse([template_pointer, path].concat()).unwrap_or_default();
        patch.push(PatchOperation::Add(AddOperation { path, value }));
    };
    let (template, injection) = (&bare.template, &records.injection);

    // `namespaces` and `namespaceSelector` stay out: they would put the pod in the CrossNamespacePodAffinity quota scope.
    let terms = injection
        .anti_affinity
        .iter()
        .map(|key| json!({"labelSelector": bare.selector, "topologyKey": key}));
    let has_terms = template
        .spec
        .affinity
        .as_ref()
        .and_then(|all| all.against_pods.as_ref())
        .is_some_and(|a| a.required.is_some());
    match injection.made {
        Some(Holder::Affinity) => {
            add("/spec/affinity", holding("podAntiAffinity", holding(REQUIRED, terms.collect())))
        }
        Some(Holder::PodAntiAffinity) => {
            add("/spec/affinity/podAntiAffinity", holding(REQUIRED, terms.collect()))
        }
        None => extend(
            &format!("/spec/affinity/podAntiAffinity/{REQUIRED}"),
            has_terms,
            terms,
            &mut add,
        ),
    }

    // Without `Honor`, a tainted node counts as an empty domain and caps every other at `maxSkew`.
    let constraints = injection.topology_spread.iter().map(|(key, skew)| {
        json!({
            "maxSkew": skew,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": bare.selector,
        })
    });
    extend(
        "/spec/topologySpreadConstraints",
        template.spec.topology_spread_constraints.is_some(),
        constraints,
        &mut add,
    );

    let annotations: Map<_, _> =
        records.annotations().map(|(key, value)| (key, value.into())).collect();
    match template.metadata.as_ref().map(|metadata| &metadata.annotations) {
        _ if annotations.is_empty() => {}
        None => add("/metadata", holding("annotations", annotations.into())),
        Some(None) => add("/metadata/annotations", annotations.into()),
        Some(Some(_)) => {
            for (key, value) in annotations {
                add(&format!("/metadata/annotations/{}", Token::new(key).encoded()), value);
            }
        }
    }
    patch
}

fn holding(key: &str, value: Value) -> Value {
    Map::from_iter([(key.into(), value)]).into()
}

fn extend(
    list: &str,
    exists: bool,
    items: impl ExactSizeIterator<Item = Value>,
    add: &mut impl FnMut(&str, Value),
) {
    if exists {
        items.for_each(|item| add(&format!("{list}/-"), item));
    } else if items.len() > 0 {
        add(list, items.collect());
    }
}
