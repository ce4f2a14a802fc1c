//! What the handlers share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio::sync::mpsc;

use super::limits::BodyMemory;
use super::turns::Turns;
use crate::server::controllers::events::Decision;
use crate::server::controllers::hand_edits::Admitted;
use crate::server::metrics::Metrics;
use crate::server::state::{Readiness, Store};

pub struct Server {
    pub store: Arc<Store>,
    pub readiness: Arc<Readiness>,
    pub metrics: Arc<Metrics>,
    pub(super) events: Option<mpsc::Sender<Decision>>,
    pub(super) sightings: Option<mpsc::Sender<Admitted>>,
    pub(super) budget: BodyMemory,
    pub(super) turns: Turns,
    /// Readiness fails from the first signal on, while reviews are still answered.
    pub stopping: AtomicBool,
}

impl Server {
    pub fn new(
        store: Store,
        metrics: Metrics,
        events: Option<mpsc::Sender<Decision>>,
        sightings: Option<mpsc::Sender<Admitted>>,
    ) -> Arc<Self> {
        Arc::new(Self {
            store: store.into(),
            readiness: Arc::default(),
            metrics: metrics.into(),
            events,
            sightings,
            budget: BodyMemory::new(),
            turns: Turns::new(),
            stopping: AtomicBool::new(false),
        })
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.metrics.refusals.get_or_create(&[("reason", reason)]).inc();
    }
}
