//! An annotated Service that selects no pod.

use super::fix::{Fix, ServiceFix};
use super::problem::{Cause, Fault, Problem};
use super::{Patience, knows_all_pods};
use crate::engine::rules::scrape::sample::Sample;
use crate::engine::rules::scrape::site::Site;
use crate::model::scraping::Pod;
use crate::objects::labels::Labels;
use crate::objects::meta::ObjectRef;
use crate::objects::ports::{ContainerPort, DeclaredPorts};
use crate::objects::selector::Selector;
use crate::objects::service::Service;
use crate::objects::workload::{IntOrString, Workload, is_per_pod_label};

/// `None` if the index cannot tell which pods it selects: it has no selector, or picks one of a set.
pub fn pods_selector(service: &Service) -> Option<Selector> {
    let is_plain = service.selector.iter().all(|(key, _)| !is_per_pod_label(key));
    (is_plain && !service.selector.is_empty())
        .then(|| Selector { match_labels: service.selector.clone(), ..Selector::default() })
}

/// For a Service that asks for scraping, and whose selector finds nothing.
pub fn selecting_no_pod(
    name: &ObjectRef,
    selector: Selector,
    patience: Patience,
    site: &Site,
) -> Option<Problem> {
    let named = site.context.cluster.workloads_behind(&name.namespace, &name.name);
    let namesake = named.flat_map(Workload::pod_sets).find(|pod_set| pod_set.stem() == name.name);
    // Helm and kubectl create a Service before its workload.
    if !knows_all_pods(site.context) || (patience == Patience::MoreMayCome && namesake.is_none()) {
        return None;
    }
    let labels = namesake.and_then(|pod_set| {
        let own = &pod_set.set.selector.as_ref()?.match_labels;
        (!own.is_empty() && own.is_subset_of(pod_set.template.labels())).then(|| own.clone())
    });
    let fixes = labels.map(|labels| Fix::Service(name.name.clone(), ServiceFix::Select(labels)));
    let fault = Fault::NoTarget(Cause::SelectsNoPod(selector));
    Some(Problem { subject: name.clone(), fault, fixes: fixes.into_iter().collect() })
}

/// A pod that has just what a Service asks of it.
pub fn stand_in(namespace: &str, name: &str, service: &Service) -> Sample<'static> {
    let ports = service.ports.iter().filter_map(|port| match &port.target_port {
        Some(IntOrString::String(name)) => {
            Some(ContainerPort { name: name.clone(), number: port.port, protocol: port.protocol })
        }
        _ => None,
    });
    let container = DeclaredPorts { ports: ports.collect(), ..DeclaredPorts::default() };
    let pod = Pod {
        namespace: namespace.into(),
        name: name.into(),
        labels: service.selector.clone(),
        annotations: Labels::default(),
        controller: Some(("Service".into(), name.into())),
        containers: [container].into_iter().collect(),
    };
    Sample { pod, pod_set: None }
}
