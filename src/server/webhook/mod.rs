//! The HTTPS side: connections, limits, the AdmissionReview wire format, health and metrics.

mod admission;
mod limits;
pub mod listener;
mod ops;
mod phase;
mod record;
mod server;
mod turns;
mod wire;
mod workers;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

pub use self::server::Server;

pub fn admission_routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/mutate", post(admission::mutate))
        .route("/validate", post(admission::validate))
        .route("/resets", post(admission::resets))
        .with_state(server)
}

pub fn ops_routes(server: Arc<Server>) -> Router {
    Router::new()
        .route("/healthz", get(ops::health))
        .route("/readyz", get(ops::readiness))
        .route("/metrics", get(ops::metrics))
        .with_state(server)
}
