//! Serves the synthetic cluster over list and watch, because two cores cannot run a real one of that size.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::harness::{RUNTIME, Server, Shell, Subnet};
use crate::synthetic::Synthetic;

const SERVED: [(&str, &[&str]); 2] =
    [("v1", &["Node", "Pod", "Service"]), ("apps/v1", &["Deployment", "StatefulSet"])];

pub struct Feeder {
    cluster: Synthetic,
    /// Move 500 pods a second to another node.
    pub churning: AtomicBool,
    pub changes: AtomicUsize,
    /// End the next watch of pods with 410, which forces a relist.
    pub expired: AtomicBool,
}

/// Starts a feeder, and Plimsoll on it with its default settings.
pub fn start(shell: &Shell, cluster: Synthetic) -> (Arc<Feeder>, Server) {
    let feeder = Arc::new(Feeder {
        cluster,
        churning: false.into(),
        changes: 0.into(),
        expired: false.into(),
    });
    let (address, state) = ((Subnet::new().host(1), 8001), feeder.clone());
    let routes =
        axum::Router::new().fallback(move |uri: http::Uri| std::future::ready(state.answer(&uri)));
    let listener = RUNTIME.block_on(tokio::net::TcpListener::bind(address)).unwrap();
    RUNTIME.spawn(plimsoll::internals::listener::serve(
        listener,
        None,
        routes,
        || (),
        std::future::pending(),
    ));
    let clusters =
        json!([{"name": "a", "cluster": {"server": format!("http://{}:8001", address.0)}}]);
    shell.write(
        "kubeconfig",
        json!({"current-context": "a", "clusters": clusters, "contexts": [{"name": "a", "context": {"cluster": "a"}}]})
            .to_string(),
    );
    (feeder, Server::start(shell, "--no-events"))
}

impl Feeder {
    fn answer(self: &Arc<Self>, uri: &http::Uri) -> Response {
        let query = |key: &str| {
            uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
        };
        let plural = uri.path().rsplit('/').next().unwrap_or_default();
        if query("watch").is_some() {
            return self.watch(plural == "pods").into_response();
        }
        if let Some(limit) = query("limit").and_then(|limit| limit.parse::<usize>().ok()) {
            let (from, total) = (
                query("continue").and_then(|from| from.parse().ok()).unwrap_or(0),
                self.cluster.len(plural),
            );
            let items: Vec<_> = (from..total.min(from + limit))
                .map(|index| self.cluster.object(plural, index))
                .collect();
            let next =
                if from + limit < total { (from + limit).to_string() } else { String::new() };
            return json!({"metadata": {"resourceVersion": "1", "continue": next}, "items": items})
                .to_string()
                .into_response();
        }
        if uri.path() == "/api" {
            return json!({"versions": ["v1"]}).to_string().into_response();
        }
        if uri.path() == "/apis" {
            let versions = json!([{"groupVersion": "apps/v1", "version": "v1"}]);
            return json!({"groups": [{"name": "apps", "versions": versions}]})
                .to_string()
                .into_response();
        }
        let Some((version, kinds)) = SERVED.iter().find(|(version, _)| {
            [format!("/api/{version}"), format!("/apis/{version}")].contains(&uri.path().into())
        }) else {
            return (http::StatusCode::NOT_FOUND, json!({"code": 404}).to_string()).into_response();
        };
        let resource = |kind: &&str| json!({"kind": kind, "name": format!("{}s", kind.to_lowercase()), "namespaced": *kind != "Node"});
        json!({"groupVersion": version, "resources": kinds.iter().map(resource).collect::<Vec<_>>()})
            .to_string()
            .into_response()
    }

    fn watch(self: &Arc<Self>, is_pods: bool) -> Body {
        let (feeder, ticks) = (self.clone(), tokio::time::interval(Duration::from_millis(10)));
        let chunks = futures::stream::unfold(ticks, move |mut ticks| {
            let feeder = feeder.clone();
            async move {
                ticks.tick().await;
                Some((
                    Ok::<_, Infallible>(if is_pods { feeder.events() } else { String::new() }),
                    ticks,
                ))
            }
        });
        Body::from_stream(futures::StreamExt::take(chunks, 2000))
    }

    fn events(&self) -> String {
        if self.expired.swap(false, Relaxed) {
            return format!(
                "{}\n",
                json!({"type": "ERROR", "object": {"code": 410, "message": "too old"}})
            );
        }
        let change = |_| {
            let turn = self.changes.fetch_add(1, Relaxed);
            let pod = self.cluster.pod(turn * 7919 % self.cluster.len("pods"), turn);
            format!("{}\n", json!({"type": "MODIFIED", "object": pod}))
        };
        (0..if self.churning.load(Relaxed) { 5 } else { 0 }).map(change).collect()
    }
}
