//! The gauge of what the last background audit found.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;

use super::{Fixed, MOST_NAMESPACES, Named, OTHER_NAMESPACES, label_value};

type Labels = (Named<1>, Fixed<2>);

pub struct Series<'a> {
    pub namespace: &'a str,
    pub code: &'static str,
    pub severity: &'static str,
}

pub struct Standing {
    gauge: Family<Labels, Gauge>,
    shown: Mutex<BTreeMap<Labels, i64>>,
}

impl Standing {
    pub fn new(gauge: Family<Labels, Gauge>) -> Self {
        Self { gauge, shown: Mutex::default() }
    }

    /// It takes the series of each finding. The first namespaces keep their names.
    ///
    /// A series that stays is never absent, since a scrape in between would start its alert afresh.
    pub fn replace(&self, findings: Vec<Series>) {
        let (mut named, mut counts) = (BTreeSet::new(), BTreeMap::new());
        for Series { namespace, code, severity } in findings {
            if named.len() < MOST_NAMESPACES {
                named.insert(namespace);
            }
            let namespace = if named.contains(namespace) { namespace } else { OTHER_NAMESPACES };
            let labels =
                ([("namespace", label_value(namespace))], [("code", code), ("severity", severity)]);
            *counts.entry(labels).or_default() += 1;
        }
        let mut shown = self.shown.lock();
        for (labels, count) in &counts {
            self.gauge.get_or_create(labels).set(*count);
        }
        for gone in shown.keys().filter(|labels| !counts.contains_key(labels)) {
            self.gauge.remove(gone);
        }
        *shown = counts;
    }
}

#[cfg(test)]
mod tests {
    use super::Series;
    use crate::server::metrics::Metrics;

    #[test]
    fn it_has_a_bounded_number_of_namespaces_and_forgets_what_is_mended() {
        let metrics = Metrics::new();
        let names: Vec<_> = (0..1000).map(|n| format!("team-{n}")).collect();
        let stuck = |namespace| Series { namespace, code: "fit-stuck", severity: "deny" };
        metrics.standing.replace(names.iter().map(|name| stuck(name)).collect());
        let text = metrics.encode();
        assert_eq!(text.matches("plimsoll_audit_findings{").count(), 201);
        assert!(
            text.contains(r#"{namespace="(other)",code="fit-stuck",severity="deny"} 800"#),
            "{text}"
        );

        metrics.standing.replace(vec![stuck("team-999")]);
        let text = metrics.encode();
        assert_eq!(text.matches("plimsoll_audit_findings{").count(), 1);
        assert!(
            text.contains(r#"{namespace="team-999",code="fit-stuck",severity="deny"} 1"#),
            "{text}"
        );
    }
}
