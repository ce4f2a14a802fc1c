//! Feeds one kind into the index.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::Shared;
use super::watch::{Health, Sink, Watch};
use crate::api::Api;
use crate::cluster::{Kind, kinds};
use crate::metrics::level;
use crate::objects::Json;

pub(super) fn watch(
    api: Api,
    shared: Arc<Shared>,
    kind: &'static Kind,
) -> impl Future<Output = ()> {
    shared.await_first(kind.plural);
    let sink = Index {
        shared: shared.clone(),
        kind,
        health: Health::Stale("not listed yet"),
        unreadable: BTreeSet::new(),
    };
    Watch::new(api, shared, kind.objects(), kind.decides_fit, sink).run()
}

struct Index {
    shared: Arc<Shared>,
    kind: &'static Kind,
    health: Health,
    unreadable: BTreeSet<(String, String)>,
}

impl Index {
    fn note_change(&self, namespace: &str, name: &str) {
        if self.kind.affects_scrape {
            self.shared.mark_changed(if self.kind.is_namespaced() { namespace } else { name });
        }
    }

    fn edit_unreadable(&mut self, edit: impl FnOnce(&mut BTreeSet<(String, String)>)) {
        let before = self.unreadable.len();
        edit(&mut self.unreadable);
        if self.unreadable.len() != before {
            let label = [("resource", self.kind.objects().to_string())];
            self.shared
                .metrics
                .unreadable_objects
                .get_or_create(&label)
                .set(level(self.unreadable.len()));
            self.publish_gap();
        }
    }

    fn forget_unreadable(&mut self, namespace: &str, name: &str) {
        self.edit_unreadable(|all| {
            all.retain(|(other_namespace, other)| {
                (&**other_namespace, &**other) != (namespace, name)
            })
        });
    }

    fn publish_gap(&self) {
        let is_incomplete = self.kind.needs_every_object() && !self.unreadable.is_empty();
        let reason = self.health.doubt().or(is_incomplete.then_some("one of them is malformed"));
        self.shared.cluster.write().set_gap(self.kind, reason);
    }
}

impl Sink for Index {
    fn put(&mut self, namespace: &str, name: &str, json: &RawValue) {
        match self.kind.project(namespace, name, Json::Text(json)) {
            Ok(item) => {
                if !self.shared.cluster.read().holds(&item) {
                    self.shared.cluster.write().put(item);
                    self.note_change(namespace, name);
                }
                self.forget_unreadable(namespace, name);
            }
            Err(error) => {
                tracing::warn!(
                    resource = self.kind.plural,
                    namespace,
                    name,
                    error = error.to_string(),
                    "skipping a malformed object"
                );
                self.edit_unreadable(|all| all.extend([(namespace.into(), name.into())]));
                self.shared.cluster.write().remove(self.kind, namespace, name);
            }
        }
    }

    fn remove(&mut self, namespace: &str, name: &str) {
        self.shared.cluster.write().remove(self.kind, namespace, name);
        self.note_change(namespace, name);
        self.forget_unreadable(namespace, name);
    }

    fn retain(&mut self, keep: &dyn Fn(&str, &str) -> bool) {
        self.shared.cluster.write().retain(self.kind, keep);
        self.edit_unreadable(|all| all.retain(|(namespace, name)| keep(namespace, name)));
    }

    fn set_health(&mut self, health: Health) {
        self.health = health;
        self.publish_gap();
        // A replica that may not read a lesser kind still has most to offer.
        if health.doubt().is_none() || (health == Health::Forbidden && !self.kind.is_essential()) {
            self.shared.arrived(self.kind.plural);
        }
        if *self.kind == kinds::SERVICES.kind {
            self.shared.mark_changed(super::scrape_sync::EVERYWHERE);
        }
    }
}
