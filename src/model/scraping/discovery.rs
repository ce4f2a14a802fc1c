//! The targets that Kubernetes discovery makes of one pod, before any relabelling.

use std::cell::OnceCell;
use std::fmt::Display;

use super::job::Role;
use super::scraper::Program;
use crate::objects::deadline::checkpoint;
use crate::objects::labels::Labels;
use crate::objects::ports::{ContainerPort, Containers, DeclaredPorts};
use crate::objects::redact::HIDDEN;
use crate::objects::scrape::label_name;
use crate::objects::service::{Service, ServicePort};

/// The index keeps no addresses, so every pod has this one.
pub(super) const POD_IP: &str = "192.0.2.1";
const META: &str = "__meta_kubernetes_";

/// A pod that runs and is Ready.
#[derive(Debug, Clone)]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
    /// Its kind and name.
    pub controller: Option<(String, String)>,
    pub containers: Containers,
}

pub(super) struct Discovered {
    /// Its position among the pod's Services.
    pub service: Option<usize>,
    pub container: Option<Box<str>>,
    /// It is a declared port that the Service leaves out.
    pub is_extra_port: bool,
    /// Those that are neither the pod's nor the Service's.
    pub labels: Labels,
}

/// Discovers one pod for any number of jobs, each role at most once.
pub(super) struct Discoverer<'a> {
    pub pod: &'a Pod,
    /// Those that select the pod.
    pub services: &'a [(&'a str, &'a Service)],
    program: Program,
    by_role: [OnceCell<Vec<Discovered>>; 4],
    pod_labels: OnceCell<Labels>,
    service_labels: OnceCell<Vec<Labels>>,
}

/// Labels on their way to a target.
#[derive(Default)]
struct Meta(Vec<(String, String)>);

impl Meta {
    fn at(address: String, namespace: &str) -> Self {
        Self(vec![("__address__".into(), address)]).with(&["namespace"], namespace)
    }

    fn with(mut self, name: &[&str], value: impl Display) -> Self {
        self.0.push(([META, &name.concat()].concat(), value.to_string()));
        self
    }

    /// `part` is `label` or `annotation`.
    fn with_all(mut self, object: &str, part: &str, all: &Labels) -> Self {
        for (key, value) in all.iter() {
            self.0.push((label_name(&[META, object, "_", part, "_"], key), value.into()));
            self.0.push((label_name(&[META, object, "_", part, "present_"], key), "true".into()));
        }
        self
    }

    fn with_container(self, container: &DeclaredPorts, port: Option<&ContainerPort>) -> Self {
        let name = &container.name;
        let meta = self
            .with(&["pod_container_name"], name)
            .with(&["pod_container_image"], format_args!("(hidden image of {name})"))
            .with(&["pod_container_id"], format_args!("(hidden id of {name})"));
        let Some(port) = port else { return meta };
        meta.with(&["pod_container_port_name"], &port.name)
            .with(&["pod_container_port_number"], port.number)
            .with(&["pod_container_port_protocol"], port.protocol)
    }

    fn done(self) -> Labels {
        self.0.into_iter().collect()
    }
}

impl<'a> Discoverer<'a> {
    pub fn new(pod: &'a Pod, services: &'a [(&'a str, &'a Service)], program: Program) -> Self {
        let (by_role, pod_labels, service_labels) = Default::default();
        Self { pod, services, program, by_role, pod_labels, service_labels }
    }

    pub fn program(&self) -> Program {
        self.program
    }

    pub fn targets(&self, role: Role) -> &[Discovered] {
        let Some(known) = self.by_role.get(role as usize) else { return &[] };
        known.get_or_init(|| {
            let services = 0..self.services.len();
            match role {
                Role::Pod => self.of_containers(),
                Role::Service => services.flat_map(|at| self.of_service_ports(at)).collect(),
                _ => services.flat_map(|at| self.of_endpoints(at, role)).collect(),
            }
        })
    }

    pub fn pod_labels(&self) -> &Labels {
        self.pod_labels.get_or_init(|| {
            let Pod { name, labels, annotations, controller, .. } = self.pod;
            let mut meta = Meta::default()
                .with(&["pod_name"], name)
                .with(&["pod_ip"], POD_IP)
                .with(&["pod_ready"], true)
                .with(&["pod_phase"], "Running")
                .with_all("pod", "label", labels)
                .with_all("pod", "annotation", annotations);
            for unknown in ["pod_uid", "pod_node_name", "pod_host_ip"] {
                meta = meta.with(&[unknown], HIDDEN);
            }
            let (kind, name) = controller.clone().unwrap_or_default();
            meta.with(&["pod_controller_kind"], kind).with(&["pod_controller_name"], name).done()
        })
    }

    pub fn service_labels(&self, position: usize) -> Option<&Labels> {
        let all = self.service_labels.get_or_init(|| {
            let each = self.services.iter().map(|(name, service)| {
                let meta = Meta::default().with(&["service_name"], name);
                let meta = meta.with_all("service", "label", &service.labels);
                meta.with_all("service", "annotation", &service.annotations).done()
            });
            each.collect()
        });
        all.get(position)
    }

    fn at_port(&self, number: i32) -> Meta {
        Meta::at(format!("{POD_IP}:{number}"), &self.pod.namespace)
    }

    /// One for each declared port, and one for each container that declares none.
    fn of_containers(&self) -> Vec<Discovered> {
        let mut found = Vec::new();
        for container in self.pod.containers.iter() {
            let without_port = container.ports.is_empty().then_some(None);
            for port in container.ports.iter().map(Some).chain(without_port) {
                let meta = match port {
                    Some(port) => self.at_port(port.number),
                    None => Meta::at(POD_IP.into(), &self.pod.namespace),
                };
                let meta = meta.with_container(container, port);
                let labels = meta.with(&["pod_container_init"], container.is_init).done();
                let container = Some(container.name.clone());
                found.push(Discovered { service: None, container, is_extra_port: false, labels });
            }
        }
        found
    }

    fn of_service_ports(&self, position: usize) -> impl Iterator<Item = Discovered> {
        let ((name, service), namespace) = (self.services[position], &self.pod.namespace);
        service.ports.iter().map(move |port| {
            let meta = Meta::at(format!("{name}.{namespace}.svc:{}", port.port), namespace)
                .with(&["service_port_name"], &port.name)
                .with(&["service_port_number"], port.port)
                .with(&["service_port_protocol"], port.protocol)
                .with(&["service_type"], HIDDEN);
            Discovered {
                service: Some(position),
                container: None,
                is_extra_port: false,
                labels: meta.done(),
            }
        })
    }

    /// One for each port of the Service that the pod has. If there is any, the declared ports that
    /// the Service leaves out follow.
    fn of_endpoints(&self, position: usize, role: Role) -> Vec<Discovered> {
        checkpoint();
        let (name, service) = self.services[position];
        let containers = &self.pod.containers;
        let served: Vec<_> = service
            .ports
            .iter()
            .filter_map(|port| Some((port, port.target(containers)?)))
            .collect();
        let is_listed = |container: &&DeclaredPorts| {
            !served.is_empty() && (!container.is_init || self.program == Program::Prometheus3)
        };
        let listed = containers.iter().filter(is_listed);
        let declared: Vec<_> = listed
            .flat_map(|container| container.ports.iter().map(move |port| (container, port)))
            .collect();

        let target = |meta: Meta, declared: Option<(&DeclaredPorts, &ContainerPort)>| {
            let mut meta = with_endpoints_object(meta, role, name, service);
            if let Some((container, port)) = declared {
                meta = meta.with_container(container, Some(port));
                if self.program == Program::Prometheus3 {
                    meta = meta.with(&["pod_container_init"], container.is_init);
                }
            }
            let container = declared.map(|(container, _)| container.name.clone());
            Discovered {
                service: Some(position),
                container,
                is_extra_port: false,
                labels: meta.done(),
            }
        };
        let mut found = Vec::new();
        for (port, number) in &served {
            let meta = with_endpoint(self.at_port(*number), role, port, *number, &self.pod.name);
            let own = declared.iter().rfind(|(_, own)| own.number == *number);
            // The container's port is found by its number alone, and is given the Service's protocol.
            let own = own.map(|(container, own)| {
                (*container, ContainerPort { protocol: port.protocol, ..(*own).clone() })
            });
            found.push(target(meta, own.as_ref().map(|(container, own)| (*container, own))));
        }
        for pair @ (_, port) in declared {
            if served.iter().all(|(_, number)| *number != port.number) {
                let extra = target(self.at_port(port.number), Some(pair));
                found.push(Discovered { is_extra_port: true, ..extra });
            }
        }
        found
    }
}

/// The controllers give these objects the labels of their Service.
fn with_endpoints_object(meta: Meta, role: Role, name: &str, service: &Service) -> Meta {
    if role == Role::Endpoints {
        return meta.with(&["endpoints_name"], name).with_all(
            "endpoints",
            "label",
            &service.labels,
        );
    }
    meta.with(&["endpointslice_name"], format_args!("{name}-xxxxx"))
        .with(&["endpointslice_address_type"], "IPv4")
        .with_all(
            "endpointslice",
            "label",
            &service.labels.with("kubernetes.io/service-name", name),
        )
}

fn with_endpoint(meta: Meta, role: Role, port: &ServicePort, number: i32, pod: &str) -> Meta {
    let (object, meta) = if role == Role::Endpoints {
        ("endpoint_", meta.with(&["endpoint_ready"], true).with(&["endpoint_node_name"], HIDDEN))
    } else {
        let meta = meta
            .with(&["endpointslice_port"], number)
            .with(&["endpointslice_endpoint_conditions_ready"], true)
            .with(&["endpointslice_endpoint_conditions_serving"], true)
            .with(&["endpointslice_endpoint_conditions_terminating"], false)
            .with(&["endpointslice_endpoint_node_name"], HIDDEN)
            .with(&["endpointslice_endpoint_zone"], HIDDEN);
        ("endpointslice_", meta)
    };
    meta.with(&[object, "port_name"], &port.name)
        .with(&[object, "port_protocol"], port.protocol)
        .with(&[object, "address_target_kind"], "Pod")
        .with(&[object, "address_target_name"], pod)
}
