//! The Prometheus metrics. Every label takes its values from a fixed set, from the names of
//! policies, or from a bounded number of namespaces.

mod standing;

use std::collections::BTreeSet;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

pub use self::standing::{Series, Standing};

/// Namespaces beyond so many are counted under a name that no namespace can have.
const MOST_NAMESPACES: usize = 200;
const OTHER_NAMESPACES: &str = "(other)";
const LONGEST_NAMESPACE: usize = 63;

type Fixed<const N: usize> = [(&'static str, &'static str); N];
type Named<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    pub reviews: Family<Fixed<2>, Counter>,
    pub review_seconds: Family<Fixed<1>, Histogram, fn() -> Histogram>,
    findings: Family<(Named<1>, Fixed<3>), Counter>,
    denials: Family<(Named<1>, Fixed<1>), Counter>,
    namespaces_with_denials: Mutex<BTreeSet<String>>,
    pub refusals: Family<Fixed<1>, Counter>,
    pub watch_stale: Family<Named<1>, Gauge>,
    pub watch_lists: Family<Named<1>, Counter>,
    pub unreadable_objects: Family<Named<1>, Gauge>,
    pub indexed: Family<Fixed<1>, Gauge>,
    pub policies: Gauge,
    pub leader: Gauge,
    pub certificate_expiry: Gauge,
    pub audits: Counter,
    pub standing: Standing,
    pub audit_failures: Family<Fixed<1>, Counter>,
    pub task_restarts: Family<Named<1>, Counter>,
    writes: Family<Fixed<2>, Counter>,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
            let metric = M::default();
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("plimsoll");
        let review_seconds = Family::new_with_constructor(review_histogram as fn() -> Histogram);
        registry.register(
            "review_duration_seconds",
            "Time to answer a review, by webhook",
            review_seconds.clone(),
        );
        let r = &mut registry;
        Self {
            review_seconds,
            reviews: add(r, "reviews", "Reviews answered, by webhook and result"),
            findings: add(
                r,
                "findings",
                "Findings of requests that were not dry runs, by policy, code, severity and mode",
            ),
            denials: add(
                r,
                "denials",
                "Requests that were denied or would be, and were not dry runs, by namespace and mode",
            ),
            namespaces_with_denials: Mutex::default(),
            refusals: add(
                r,
                "refusals",
                "Requests and connections refused before any review, by reason",
            ),
            watch_stale: add(r, "watch_stale", "1 while a watched resource cannot be trusted"),
            watch_lists: add(r, "watch_lists", "Full lists of a watched resource"),
            unreadable_objects: add(
                r,
                "unreadable_objects",
                "Watched objects that are skipped as malformed",
            ),
            indexed: add(r, "indexed_objects", "Nodes and pods in the index"),
            policies: add(r, "policies", "Valid policies in force"),
            leader: add(r, "leader", "1 on the replica that runs the writers"),
            certificate_expiry: add(
                r,
                "certificate_expiry_timestamp_seconds",
                "When the serving certificate expires",
            ),
            audits: add(r, "audits", "Background audits run"),
            standing: Standing::new(add(
                r,
                "audit_findings",
                "Findings of the last background audit, by namespace, code and severity",
            )),
            audit_failures: add(
                r,
                "audit_failures",
                "Background audits that left the gauge or the reports out of date, by reason",
            ),
            task_restarts: add(
                r,
                "task_restarts",
                "Background tasks that ended and were started again",
            ),
            writes: add(r, "writes", "Writes to the API server, by writer and result"),
            registry,
        }
    }

    pub fn count_finding(
        &self,
        policy: &str,
        code: &'static str,
        severity: &'static str,
        mode: &'static str,
    ) {
        self.findings
            .get_or_create(&(
                [("policy", label_value(policy))],
                [("code", code), ("severity", severity), ("mode", mode)],
            ))
            .inc();
    }

    pub fn count_denial(&self, namespace: &str, mode: &'static str) {
        let mut known = self.namespaces_with_denials.lock();
        if known.len() < MOST_NAMESPACES && namespace.len() <= LONGEST_NAMESPACE {
            known.insert(namespace.into());
        }
        let namespace = if known.contains(namespace) { namespace } else { OTHER_NAMESPACES };
        self.denials
            .get_or_create(&([("namespace", label_value(namespace))], [("mode", mode)]))
            .inc();
    }

    pub fn count_write<T, E>(&self, writer: &'static str, result: &Result<T, E>) {
        self.writes
            .get_or_create(&[
                ("writer", writer),
                ("result", if result.is_ok() { "ok" } else { "error" }),
            ])
            .inc();
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}

/// A value is written as it is, so a name from a file or a request must not be able to end it.
fn label_value(name: &str) -> String {
    name.replace(['"', '\\', '\n'], "_")
}

fn review_histogram() -> Histogram {
    Histogram::new([0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.025, 0.1, 0.5, 2.5])
}

/// A length as a gauge's value.
pub fn level(count: usize) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

pub fn resource_label(resource: &str) -> Named<1> {
    [("resource", resource.into())]
}

#[cfg(test)]
mod tests {
    #[test]
    fn denials_are_counted_for_a_bounded_number_of_namespaces() {
        let metrics = super::Metrics::new();
        for number in (0..1000).chain([0]) {
            metrics.count_denial(&format!("team-{number}"), "audit");
        }
        let text = metrics.encode();
        assert_eq!(text.matches("plimsoll_denials_total{").count(), 201);
        assert!(text.contains(r#"{namespace="team-0",mode="audit"} 2"#), "{text}");
        assert!(text.contains(r#"{namespace="(other)",mode="audit"} 800"#), "{text}");
    }
}
