//! What is said of a pod that is scraped twice, or not at all.

use serde_json::{Value, json};

use crate::engine::finding::{Fixes, Message, Point};
use crate::engine::rules::scrape::advice::fix::{Fix, MonitorFix, ServiceFix};
use crate::engine::rules::scrape::advice::problem::{
    Cause, Fault, LastStep, NotTaken, Problem, Way,
};
use crate::model::scraping::{MonitorKind, Origin, Rule};
use crate::objects::labels::Labels;
use crate::objects::ports::ContainerPort;
use crate::objects::redact::{HIDDEN, may_hold_a_credential};
use crate::objects::text::some_of;

pub fn problem(Problem { subject, fault, fixes }: &Problem) -> Message {
    let (headline, goal) = match fault {
        Fault::Twice { scraper, port, path, ways } => {
            let times =
                if ways.len() == 2 { "twice".into() } else { format!("{} times", ways.len()) };
            let ways = described(ways);
            let headline = format!("{subject}: {scraper} scrapes :{port}{path} {times}, {ways}");
            (headline, "To have it scraped once")
        }
        Fault::NoTarget(why) => {
            (format!("{subject} yields no target: {}", cause(why)), "To mend that")
        }
    };
    let steps = match fixes.as_slice() {
        [] => Vec::new(),
        [Fix::AddMonitor(_, manifest)] => {
            vec![Point::with_details("This monitor would work", as_yaml(manifest))]
        }
        _ => {
            let each: Vec<_> = fixes.iter().map(fix).collect();
            vec![format!("{goal}: {}.", each.join("; or ")).into()]
        }
    };
    Message { headline, fixes: Fixes::Steps(steps), ..Message::default() }
}

/// What a rule has read can have a token in it.
fn shown(text: &str) -> &str {
    if may_hold_a_credential(text) { HIDDEN } else { text }
}

/// One line for each top-level field, since a warning is cut at 255 characters.
fn as_yaml(manifest: &Value) -> Vec<String> {
    let fields = manifest.as_object().into_iter().flatten();
    fields
        .map(|(key, value)| {
            format!("{key}: {}", value.as_str().map_or_else(|| value.to_string(), Into::into))
        })
        .collect()
}

fn job(way: &Way) -> String {
    way.monitor.as_ref().map_or_else(|| format!("job {}", way.job), ToString::to_string)
}

fn described(ways: &[Way]) -> String {
    let is_by_container = ways
        .windows(2)
        .any(|pair| (&pair[0].job, &pair[0].service) == (&pair[1].job, &pair[1].service));
    let each = ways.iter().take(3).map(|way| {
        let service = way.service.as_ref().map(|name| format!(" through Service {name}"));
        let container = way.container.as_ref().filter(|_| is_by_container);
        let container = container.map(|name| format!(" for container {name}"));
        format!("by {}{}{}", job(way), service.unwrap_or_default(), container.unwrap_or_default())
    });
    each.collect::<Vec<_>>().join(" and ")
}

fn cause(cause: &Cause) -> String {
    match cause {
        Cause::NoReader(scrapers) => {
            format!(
                "it is annotated, but {} has no job that reads annotations here",
                some_of(scrapers, 2)
            )
        }
        Cause::NotDiscovered => {
            "it is looked for behind Services, and none selects it with a targetPort that it has"
                .into()
        }
        Cause::Dropped(drop) => dropped(drop),
        Cause::SelectsNoPod(selector) => {
            format!("it is annotated, but no pod has the labels {selector}")
        }
        Cause::SelectsNothing(kind, selector, namespaces) => {
            let object = if *kind == MonitorKind::PodMonitor { "pod" } else { "Service" };
            let place = namespaces.as_ref().map_or("any namespace".into(), |all| some_of(all, 3));
            format!("no {object} in {place} has the labels {selector}")
        }
        Cause::ServiceWithoutPods(service) => format!("its Service {service} selects no pod"),
        Cause::Forbidden(scraper, namespace) => format!(
            "{scraper} may not list the pods of {namespace}. Let its ServiceAccount get, list and \
             watch pods, services and endpoints there"
        ),
        Cause::NotTaken(scraper, kind, why) => {
            let field = kind.in_fields();
            match why {
                NotTaken::Kind => format!("{scraper} has no {field}Selector, and so takes none"),
                NotTaken::Namespace(None) => format!(
                    "{scraper} has no {field}NamespaceSelector, and so takes only those of its own namespace"
                ),
                NotTaken::Namespace(Some(selector)) => {
                    format!("{scraper} takes only those of namespaces with the labels {selector}")
                }
                NotTaken::Labels(selector) => {
                    format!("{scraper} takes only those with the labels {selector}")
                }
                NotTaken::Invalid(why) => format!("the operator of {scraper} rejects it: {why}"),
            }
        }
    }
}

fn dropped(drop: &LastStep) -> String {
    let LastStep { scraper, way, owner, value, .. } = drop;
    let job = format!("{} of {scraper}", job(way));
    let Some((position, rule)) = &drop.rule else {
        return format!("{job} gives it the address {:?}, which cannot be scraped", shown(value));
    };
    let list = match (rule.origin, &way.monitor) {
        (Origin::Port, _) => return lacking_port(rule, drop),
        (Origin::Selector | Origin::Labels, _) => {
            return format!("the selector of {job} leaves out {owner}");
        }
        (Origin::ScrapeClass, _) => "the scrape class's relabelings",
        (Origin::Written, Some(_)) => "relabelings",
        (Origin::Written, None) => "relabel_configs",
    };
    let sources =
        rule.source_labels.iter().map(|name| name.trim_start_matches("__meta_kubernetes_"));
    let is_secret = rule.source_labels.iter().any(|name| name.contains("param"));
    let value = if is_secret { HIDDEN } else { shown(value) };
    let action = json!(rule.action);
    format!(
        "{job} drops the pods at {list}[{position}], a {} by {}, which is {value:?}",
        action.as_str().unwrap_or_default(),
        some_of(sources, 3)
    )
}

fn lacking_port(
    rule: &Rule,
    LastStep { way, owner, service_ports, pod_ports, .. }: &LastStep,
) -> String {
    let wanted = rule.regex();
    let is_of_pod = rule.source_labels.iter().any(|name| name.contains("_pod_container_"));
    match &way.service {
        Some(service) if !is_of_pod => {
            let names = service_ports
                .iter()
                .map(|name| if name.is_empty() { "one with no name" } else { name });
            format!(
                "port is the name of a Service's port, and {service} has no {wanted}, only {}",
                some_of(names, 4)
            )
        }
        _ if pod_ports.is_empty() => {
            format!("it keeps only the container port {wanted}, and {owner} declares none")
        }
        _ => {
            let ports = some_of(pod_ports.iter().map(port), 4);
            let by = if rule.source_labels.iter().any(|name| name.ends_with("name")) {
                "named "
            } else {
                ""
            };
            format!("it keeps only the container port {by}{wanted}, and {owner} declares {ports}")
        }
    }
}

fn port(ContainerPort { name, number, .. }: &ContainerPort) -> String {
    if name.is_empty() { number.to_string() } else { format!("{name} ({number})") }
}

fn fix(fix: &Fix) -> String {
    match fix {
        Fix::RemovePodAnnotation { key } => format!("remove {key} from the pod template"),
        Fix::DeclarePort { container, port: ContainerPort { name, number, .. } } => {
            format!("give container {container} the port {{name: {name}, containerPort: {number}}}")
        }
        Fix::Service(name, fix) => of_service(name, fix),
        Fix::Monitor(_, fix) => of_monitor(fix),
        Fix::DeleteMonitor(name) => format!("delete {name}"),
        Fix::AddMonitor(name, _) => format!("add {name}"),
        Fix::AddRule { job, monitor: Some(_), rule } => {
            format!("add {} to the relabelings of {job}", json!(rule))
        }
        Fix::AddRule { job, monitor: None, rule } => {
            let rule = json!(rule).to_string().replace("sourceLabels", "source_labels");
            format!("add {rule} to the relabel_configs of job {job}")
        }
        Fix::RemoveRule { .. } => "remove that rule".into(),
        Fix::All(all) => all.iter().map(self::fix).collect::<Vec<_>>().join(", and "),
    }
}

fn of_service(name: &str, fix: &ServiceFix) -> String {
    match fix {
        ServiceFix::RemoveAnnotation(key) => format!("remove {key} from Service {name}"),
        ServiceFix::RemoveLabel(key) => format!("remove the label {key} from Service {name}"),
        ServiceFix::Annotate(annotations) => {
            let keys = annotations.iter().map(|(key, _)| key);
            format!("put {} on Service {name}", some_of(keys, 4))
        }
        ServiceFix::Select(labels) => format!("set its selector to {labels}"),
        ServiceFix::NamePort { number, name: port } => {
            format!("give port {number} of Service {name} the name {port}")
        }
    }
}

fn of_monitor(fix: &MonitorFix) -> String {
    let labelled = |labels: &Labels| format!("label it {labels}");
    match fix {
        MonitorFix::Label(labels) => labelled(labels),
        MonitorFix::Move(namespace, labels) => {
            let also = if labels.is_empty() {
                String::new()
            } else {
                format!(", and {}", labelled(labels))
            };
            format!("move it to {namespace}, with a namespaceSelector that takes in its pods{also}")
        }
        MonitorFix::LookIn(namespace) => {
            format!("set its namespaceSelector.matchNames to [{namespace}]")
        }
        MonitorFix::Select(labels) => format!("set its selector.matchLabels to {labels}"),
        MonitorFix::Port(name) => format!("write port: {name}"),
        MonitorFix::TargetPort(number) => format!("write targetPort: {number} as its only port"),
    }
}
