//! The HTTPS side: connections, limits, the AdmissionReview wire format, health and metrics.

mod admission;
mod limits;
pub mod listener;
mod ops;
mod record;
mod wire;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use axum::Router;
use axum::routing::{get, post};
use tokio::sync::mpsc;

use crate::controllers::Shared;
use crate::controllers::events::Decision;

pub struct Server {
    shared: Arc<Shared>,
    events: Option<mpsc::Sender<Decision>>,
    budget: limits::Budget,
    /// Readiness fails from the first signal on, while reviews are still answered.
    pub stopping: AtomicBool,
}

impl Server {
    pub fn new(shared: Arc<Shared>, events: Option<mpsc::Sender<Decision>>) -> Arc<Self> {
        Arc::new(Self {
            shared,
            events,
            budget: limits::Budget::new(),
            stopping: AtomicBool::new(false),
        })
    }

    pub fn admission_routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/mutate", post(admission::mutate))
            .route("/validate", post(admission::validate))
            .with_state(self.clone())
    }

    pub fn ops_routes(self: &Arc<Self>) -> Router {
        let routes =
            Router::new().route("/healthz", get(ops::health)).route("/readyz", get(ops::readiness));
        routes.route("/metrics", get(ops::metrics)).with_state(self.clone())
    }

    pub fn count_refusal(&self, reason: &'static str) {
        self.shared.metrics.refusals.get_or_create(&[("reason", reason)]).inc();
    }
}
