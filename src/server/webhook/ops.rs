//! Health, readiness and metrics.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};

use super::server::Server;
use crate::objects::text::some_of;
use crate::server::metrics::level;

pub async fn health() -> &'static str {
    "ok\n"
}

/// A replica stays ready when a watch goes stale: it can still mutate, and it denies nothing on
/// stale data.
pub async fn readiness(State(server): State<Arc<Server>>) -> (StatusCode, String) {
    let awaited = server.readiness.awaited();
    if server.stopping.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n".into())
    } else if awaited.is_empty() {
        (StatusCode::OK, "ok\n".into())
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", some_of(awaited, 30)))
    }
}

pub async fn metrics(State(server): State<Arc<Server>>) -> impl IntoResponse {
    let metrics = &server.metrics;
    if let Some(cluster) = server.store.cluster.try_read_for(std::time::Duration::from_millis(10)) {
        for (kind, count) in [("nodes", cluster.nodes.len()), ("pods", cluster.pods.len())] {
            metrics.indexed.get_or_create(&[("resource", kind)]).set(level(count));
        }
    }
    (
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        metrics.encode(),
    )
}
