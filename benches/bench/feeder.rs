//! Serves the synthetic cluster over list and watch, because two cores cannot run a real one of that size.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use plimsoll::internals::listener;
use serde_json::{Value, json};

use crate::harness::{RUNTIME, Server, Shell, Subnet, eventually};
use crate::synthetic::{KINDS, Synthetic};

const TICKS_A_SECOND: u32 = 100;

pub struct Feeder {
    cluster: Synthetic,
    /// Listed after the synthetic objects of their kind.
    extra: Vec<Value>,
    /// Pods are moved to another node, 500 a second, until `moves` has reached this.
    pub moves_wanted: AtomicUsize,
    pub moves: AtomicUsize,
    /// End the next watch of pods with 410, which forces a relist.
    pub expired: AtomicBool,
}

/// Starts a feeder, and Plimsoll on it with its default settings.
pub fn start(shell: &Shell, cluster: Synthetic) -> (Arc<Feeder>, Server) {
    (serve(shell, cluster), audited(Server::start(shell, "--no-events")))
}

/// Waits for the first background audit, so that memory includes it and rates do not.
pub fn audited(server: Server) -> Server {
    eventually("the first audit is over", || server.metric("plimsoll_audits_total") > 0);
    server
}

/// Starts a feeder, and points the shell's kubeconfig at it.
pub fn serve(shell: &Shell, cluster: Synthetic) -> Arc<Feeder> {
    serve_with(shell, cluster, Vec::new())
}

/// With these objects and no others.
pub fn serve_only(shell: &Shell, objects: Vec<Value>) -> Arc<Feeder> {
    serve_with(shell, Synthetic::of(0), objects)
}

pub fn serve_with(shell: &Shell, cluster: Synthetic, extra: Vec<Value>) -> Arc<Feeder> {
    let feeder = Arc::new(Feeder {
        cluster,
        extra,
        moves_wanted: 0.into(),
        moves: 0.into(),
        expired: false.into(),
    });
    let (address, state) = ((Subnet::new().host(1), 8001), feeder.clone());
    let routes =
        axum::Router::new().fallback(move |uri: http::Uri| std::future::ready(state.answer(&uri)));
    let socket = RUNTIME.block_on(tokio::net::TcpListener::bind(address)).unwrap();
    RUNTIME.spawn(async {
        let workers = listener::Workers::start().unwrap();
        listener::serve(socket, None, routes, &workers, || (), std::future::pending()).await;
    });
    let clusters =
        json!([{"name": "a", "cluster": {"server": format!("http://{}:8001", address.0)}}]);
    shell.write(
        "kubeconfig",
        json!({"current-context": "a", "clusters": clusters, "contexts": [{"name": "a", "context": {"cluster": "a"}}]})
            .to_string(),
    );
    feeder
}

impl Feeder {
    fn answer(self: &Arc<Self>, uri: &http::Uri) -> Response {
        let query = |key: &str| {
            uri.query()?.split('&').find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
        };
        let number = |key| query(key).and_then(|text| text.parse::<u32>().ok());
        let plural = uri.path().rsplit('/').next().unwrap_or_default();
        if let Some(seconds) = number("timeoutSeconds") {
            return self.watch(plural == "pods", seconds).into_response();
        }
        let answer = match number("limit") {
            Some(_) if let Some(selector) = query("fieldSelector") => self.named(selector),
            Some(limit) => {
                self.page(plural, number("continue").unwrap_or(0) as usize, limit as usize)
            }
            None if plural == "subjectaccessreviews" => {
                json!({"spec": {}, "status": {"allowed": true}})
            }
            None => discovery(uri.path()),
        };
        answer.to_string().into_response()
    }

    /// Only the extra objects are ever asked for by name.
    fn named(&self, selector: &str) -> Value {
        let is_named = |item: &&Value| {
            item["metadata"]["name"].as_str().is_some_and(|name| selector.ends_with(name))
        };
        let items: Vec<_> = self.extra.iter().filter(is_named).collect();
        json!({"metadata": {"resourceVersion": "1"}, "items": items})
    }

    fn page(&self, plural: &str, from: usize, limit: usize) -> Value {
        let all = self.cluster.numbers(plural);
        let mut items: Vec<_> = all
            .iter()
            .skip(from)
            .take(limit)
            .map(|number| self.cluster.object(plural, *number))
            .collect();
        let next =
            if from + limit < all.len() { (from + limit).to_string() } else { String::new() };
        if next.is_empty() {
            let kind = KINDS.iter().find(|(.., known)| *known == plural).map(|(_, kind, _)| *kind);
            items.extend(self.extra.iter().filter(|item| item["kind"].as_str() == kind).cloned());
        }
        let mut page = json!({"metadata": {"resourceVersion": "1", "continue": next}});
        page["items"] = items.into();
        page
    }

    /// As the API server does, it sends a bookmark two seconds before the end.
    fn watch(self: &Arc<Self>, is_pods: bool, seconds: u32) -> Body {
        let (feeder, start) = (self.clone(), tokio::time::Instant::now());
        let (bookmark, end) =
            (seconds.saturating_sub(2) * TICKS_A_SECOND, seconds * TICKS_A_SECOND);
        let ticks = (0..=end).filter(move |tick| is_pods || [bookmark, end].contains(tick));
        Body::from_stream(stream::iter(ticks).then(move |tick| {
            let feeder = feeder.clone();
            async move {
                tokio::time::sleep_until(start + Duration::from_secs(1) * tick / TICKS_A_SECOND)
                    .await;
                let mut lines = if is_pods { feeder.events() } else { String::new() };
                if tick == bookmark {
                    lines += &event("BOOKMARK", &json!({"metadata": {"resourceVersion": "1"}}));
                }
                Ok::<_, Infallible>(lines)
            }
        }))
    }

    fn events(&self) -> String {
        if self.expired.swap(false, Relaxed) {
            return event("ERROR", &json!({"code": 410, "message": "too old"}));
        }
        let a_move = |_| {
            let turn = self.moves.fetch_add(1, Relaxed) + 1;
            let pods = self.cluster.workloads * self.cluster.replicas;
            event("MODIFIED", &self.cluster.pod(turn * 7919 % pods, turn))
        };
        let due = self.moves_wanted.load(Relaxed).saturating_sub(self.moves.load(Relaxed));
        (0..due.min(5)).map(a_move).collect()
    }
}

fn event(kind: &str, object: &Value) -> String {
    format!("{{\"type\":\"{kind}\",\"object\":{object}}}\n")
}

fn discovery(path: &str) -> Value {
    if path == "/apis" {
        let group = |name| json!({"name": name, "versions": [{"groupVersion": format!("{name}/v1"), "version": "v1"}]});
        return json!({"groups": (["apps", "batch", "policy", "storage.k8s.io", "monitoring.coreos.com"].map(group))});
    }
    let version = path.trim_start_matches("/apis/").trim_start_matches("/api/");
    let kinds = KINDS.iter().filter(|(served, ..)| *served == version);
    let resources = kinds.map(|(_, kind, plural)| {
        json!({"kind": kind, "name": plural, "namespaced": !["Node", "PersistentVolume", "StorageClass"].contains(kind)})
    });
    json!({"groupVersion": version, "resources": resources.collect::<Vec<_>>()})
}
