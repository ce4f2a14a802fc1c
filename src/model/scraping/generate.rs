//! The jobs that Prometheus Operator makes of a monitor.
//!
//! Its rules for sharding are left out. Shards split the targets, so together they scrape each once.

use super::job::{Discovery, Job, Namespaces, Role};
use super::monitor::{Endpoint, Monitor, MonitorKind, ScrapeConfig};
use super::prometheus::{Prometheus, ScrapeClass};
use super::rule::{Action, Origin, Rule};
use super::scalar::Text;
use crate::objects::meta::ObjectRef;
use crate::objects::scrape::label_name;
use crate::objects::selector::{Operator, Selector};

const META: &str = "__meta_kubernetes_";
const PORT_NAME: &str = "__meta_kubernetes_pod_container_port_name";
const PORT_NUMBER: &str = "__meta_kubernetes_pod_container_port_number";

impl Prometheus {
    /// One for each endpoint.
    pub fn jobs(
        &self,
        kind: MonitorKind,
        name: &ObjectRef,
        monitor: &Monitor,
    ) -> impl Iterator<Item = Job> {
        let spec = &monitor.spec;
        let class = self.class(&spec.scrape_class);
        let role = match kind {
            MonitorKind::PodMonitor => Role::Pod,
            _ => spec
                .service_discovery_role
                .or(self.service_discovery_role)
                .unwrap_or(Role::Endpoints),
        };
        let names = self.namespaces(monitor, &name.namespace).unwrap_or_default();
        let discovery = Discovery {
            role,
            namespaces: Namespaces {
                names: names.into_iter().map(Into::into).collect(),
                own_namespace: false,
            },
            attach_metadata: spec
                .attach_metadata
                .clone()
                .or_else(|| class?.attach_metadata.clone()),
            ..Discovery::default()
        };
        monitor.endpoints().enumerate().map(move |(position, endpoint)| {
            let mut rules = selector_rules(&spec.selector, object_of(role));
            rules.extend(port_rule(endpoint, role));
            rules.extend(label_rules(name, monitor, endpoint, role));
            rules.extend(self.last_rules(class, &endpoint.relabelings, name));
            Job {
                name: format!("{}/{position}", job_name(kind, name)).into(),
                discovery: vec![discovery.clone()],
                rules,
                metrics_path: endpoint.path.clone(),
                scheme: endpoint.scheme.clone(),
                params: endpoint.params.clone(),
                picks_metrics: !endpoint.metric_relabelings.is_empty(),
                monitor: Some(name.clone()),
                ..Job::default()
            }
        })
    }

    pub fn job(&self, name: &ObjectRef, ScrapeConfig { spec, .. }: &ScrapeConfig) -> Job {
        Job {
            name: job_name(MonitorKind::ScrapeConfig, name).into(),
            rules: self.last_rules(self.class(&spec.scrape_class), &spec.job.rules, name),
            monitor: Some(name.clone()),
            ..spec.job.clone()
        }
    }

    /// Where it lets a monitor of the namespace `own` look. `None` is everywhere.
    pub fn namespaces<'a>(&self, monitor: &'a Monitor, own: &'a str) -> Option<Vec<&'a str>> {
        if self.ignore_namespace_selectors { Some(vec![own]) } else { monitor.namespaces(own) }
    }

    fn last_rules(
        &self,
        class: Option<&ScrapeClass>,
        written: &[Rule],
        name: &ObjectRef,
    ) -> Vec<Rule> {
        let of_class = class.iter().flat_map(|class| &class.relabelings);
        let of_class = of_class.map(|rule| Rule { origin: Origin::ScrapeClass, ..rule.clone() });
        let mut rules: Vec<_> = of_class.chain(written.iter().cloned()).collect();
        // The operator writes no regex for an empty one, which then has its default.
        for rule in &mut rules {
            rule.regex.take_if(|regex| regex.is_empty());
        }
        if !self.enforced_namespace_label.is_empty() {
            rules.push(constant(&self.enforced_namespace_label, &name.namespace));
        }
        rules
    }
}

fn job_name(kind: MonitorKind, monitor: &ObjectRef) -> String {
    format!("{}/{}/{}", kind.in_fields(), monitor.namespace, monitor.name)
}

fn object_of(role: Role) -> &'static str {
    if role == Role::Pod { "pod" } else { "service" }
}

fn label_of(object: &str, key: &str) -> String {
    label_name(&[META, object, "_label_"], key)
}

fn selector_rules(selector: &Selector, object: &str) -> Vec<Rule> {
    let present = |key: &str| label_name(&[META, object, "_labelpresent_"], key);
    let with_value = |action: Action, key: &str, values: &[&str]| {
        let choices: Vec<_> = values.iter().map(|value| format!("{value};true")).collect();
        let sources = [&*label_of(object, key), &present(key)];
        Rule::filter(action, &sources, &choices.join("|"), Origin::Selector)
    };
    let by_label = selector.match_labels.iter();
    let by_label = by_label.map(|(key, value)| with_value(Action::Keep, key, &[value]));
    let by_expression = selector.match_expressions.iter().map(|rule| {
        let values: Vec<_> = rule.values.iter().map(String::as_str).collect();
        let with_key =
            |action| Rule::filter(action, &[&present(&rule.key)], "true", Origin::Selector);
        match rule.operator {
            Operator::In | Operator::Gt | Operator::Lt => {
                with_value(Action::Keep, &rule.key, &values)
            }
            Operator::NotIn => with_value(Action::Drop, &rule.key, &values),
            Operator::Exists => with_key(Action::Keep),
            Operator::DoesNotExist => with_key(Action::Drop),
        }
    });
    by_label.chain(by_expression).collect()
}

/// `None` for an endpoint that names no port, and so keeps every one.
fn port_rule(endpoint: &Endpoint, role: Role) -> Option<Rule> {
    let wanted = endpoint.named_port()?;
    let source = match role {
        Role::Endpoints if !endpoint.port.is_empty() => "__meta_kubernetes_endpoint_port_name",
        Role::EndpointSlice if !endpoint.port.is_empty() => {
            "__meta_kubernetes_endpointslice_port_name"
        }
        _ if endpoint.port.is_empty() && wanted.parse::<u16>().is_ok() => PORT_NUMBER,
        _ => PORT_NAME,
    };
    Some(Rule::filter(Action::Keep, &[source], &wanted, Origin::Port))
}

impl Endpoint {
    /// Of `port`, `portNumber` and `targetPort`, the first that is set.
    pub fn named_port(&self) -> Option<Text> {
        let number = (self.port_number != 0).then(|| self.port_number.to_string().into());
        let all = [Some(self.port.clone()), number, Some(self.target_port.clone())];
        all.into_iter().flatten().find(|port| !port.is_empty() && **port != *"0")
    }
}

fn label_rules(name: &ObjectRef, monitor: &Monitor, endpoint: &Endpoint, role: Role) -> Vec<Rule> {
    let spec = &monitor.spec;
    let mut rules = vec![
        copy("namespace", "__meta_kubernetes_namespace"),
        copy("pod", "__meta_kubernetes_pod_name"),
        copy("container", "__meta_kubernetes_pod_container_name"),
    ];
    for (object, keys) in [("service", &spec.target_labels), ("pod", &spec.pod_target_labels)] {
        rules.extend(keys.iter().map(|key| copy(&label_name(&[], key), &label_of(object, key))));
    }
    if role == Role::Pod {
        rules.push(constant("job", &format!("{}/{}", name.namespace, name.name)));
    } else {
        rules.extend(["service", "job"].map(|label| copy(label, "__meta_kubernetes_service_name")));
    }
    if !spec.job_label.is_empty() {
        rules.push(copy("job", &label_of(object_of(role), &spec.job_label)));
    }
    rules.extend(endpoint.named_port().map(|port| constant("endpoint", &port)));
    rules
}

fn copy(target: &str, source: &str) -> Rule {
    let rule = Rule::filter(Action::Replace, &[source], "(.+)", Origin::Labels);
    Rule { target_label: target.into(), ..rule }
}

fn constant(target: &str, value: &str) -> Rule {
    let replacement = Some(value.into());
    Rule { target_label: target.into(), replacement, origin: Origin::Labels, ..Rule::default() }
}
