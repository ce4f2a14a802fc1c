//! Watches that are started and stopped as policies and CRDs come and go.

use std::collections::BTreeMap;

use tokio::task::JoinHandle;

use crate::objects::meta::ObjectRef;

#[derive(Default)]
pub(in crate::controllers) struct Watches(BTreeMap<ObjectRef, JoinHandle<()>>);

impl Watches {
    /// Returns what the stopped ones watched. They have ended, so their sinks get nothing more.
    pub async fn stop_all_but(&mut self, wanted: &[ObjectRef]) -> Vec<ObjectRef> {
        let unwanted: Vec<_> = self.0.extract_if(.., |one, _| !wanted.contains(one)).collect();
        let mut stopped = Vec::new();
        for (objects, watch) in unwanted {
            watch.abort();
            let _ = watch.await;
            stopped.push(objects);
        }
        stopped
    }

    pub fn start_missing(
        &mut self,
        wanted: Vec<ObjectRef>,
        start: impl Fn(&ObjectRef) -> JoinHandle<()>,
    ) {
        for objects in wanted {
            self.0.entry(objects).or_insert_with_key(&start);
        }
    }
}
