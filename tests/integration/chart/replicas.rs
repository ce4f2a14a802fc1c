//! Stands in for the kubelet and kube-proxy of the chart's pods: it runs the binary as each pod specifies, with its
//! own ServiceAccount's token, and puts the ready ones behind the Service's address.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use crate::harness::control_plane::API_PORT;
use crate::harness::http::Http;
use crate::harness::process::Process;
use crate::harness::proxy::Proxy;
use crate::harness::server::metric;
use crate::harness::{BINARY, ControlPlane, Subnet, eventually, wait_for};

pub const NAMESPACE: &str = "plimsoll-system";

pub struct Replica {
    pub process: Process,
    pub ops: Http,
    address: SocketAddr,
    name: String,
}

pub struct Replicas<'a> {
    plane: &'a ControlPlane,
    service: Proxy,
    /// What the pods' image holds.
    pub binary: PathBuf,
    pub running: Vec<Replica>,
}

impl<'a> Replicas<'a> {
    pub fn start(plane: &'a ControlPlane) -> Self {
        Self::of_binary(plane, BINARY.into())
    }

    pub fn of_binary(plane: &'a ControlPlane, binary: PathBuf) -> Self {
        let service =
            plane.api.get(&format!("/api/v1/namespaces/{NAMESPACE}/services/plimsoll"))["spec"]
                .take();
        let ip: Ipv4Addr = service["clusterIP"].as_str().unwrap().parse().unwrap();
        let service = Proxy::start(
            (ip, u16::try_from(service["ports"][0]["port"].as_u64().unwrap()).unwrap()),
            Vec::new(),
        );
        let mut replicas = Self { plane, service, binary, running: Vec::new() };
        replicas.roll();
        replicas
    }

    /// Starts the Deployment's current pods all at once, and then stops the earlier ones.
    pub fn roll(&mut self) {
        self.plane.accepts(&format!(
            "kubectl -n {NAMESPACE} rollout status deployment/plimsoll --timeout=60s"
        ));
        let pods = wait_for("the old pods are gone", || {
            Some(self.plane.api.list(&format!("/api/v1/namespaces/{NAMESPACE}/pods")))
                .filter(|pods| pods.len() == 2)
        });
        let mut commands: Vec<_> = pods.iter().map(|pod| self.prepare(pod)).collect();
        let mut started: Vec<_> = commands.iter_mut().map(|start| start()).collect();
        for replica in &mut started {
            eventually("the replica is ready", || {
                replica.process.assert_running();
                replica.ops.send("GET", "/readyz", "").0 == 200
            });
        }
        self.service.set_backends(started.iter().map(|replica| replica.address).collect());
        self.running = started;
    }

    pub fn kill(&mut self, position: usize) {
        self.running.remove(position);
        self.service.set_backends(self.running.iter().map(|replica| replica.address).collect());
    }

    pub fn close_connections(&self) {
        self.service.close_connections();
    }

    pub fn leaders(&self) -> Vec<usize> {
        (0..self.running.len())
            .filter(|at| metric(&self.running[*at].ops, "plimsoll_leader") > 0)
            .collect()
    }

    /// Writes the mounted Secrets again, as a kubelet does when they change.
    pub fn remount(&self) {
        for replica in &self.running {
            self.mount(
                &self
                    .plane
                    .api
                    .get(&format!("/api/v1/namespaces/{NAMESPACE}/pods/{}", replica.name)),
            );
        }
    }

    fn mount(&self, pod: &Value) {
        for mount in pod["spec"]["containers"][0]["volumeMounts"].as_array().into_iter().flatten() {
            let volume = pod["spec"]["volumes"]
                .as_array()
                .unwrap()
                .iter()
                .find(|volume| volume["name"] == mount["name"])
                .unwrap();
            let secret = self.plane.api.get(&format!(
                "/api/v1/namespaces/{NAMESPACE}/secrets/{}",
                text(&volume["secret"]["secretName"])
            ));
            for (file, content) in secret["data"].as_object().unwrap() {
                let path = format!(
                    "{}{}/{file}",
                    text(&pod["metadata"]["name"]),
                    text(&mount["mountPath"])
                );
                self.plane.write(&path, BASE64_STANDARD.decode(text(content)).unwrap());
            }
        }
    }

    fn prepare(&self, pod: &Value) -> impl FnMut() -> Replica + use<'a> {
        let (plane, container, ip) =
            (self.plane, &pod["spec"]["containers"][0], Subnet::new().host(2));
        let name = text(&pod["metadata"]["name"]).to_owned();
        self.mount(pod);
        plane.write_kubeconfig(
            &format!("{name}/kubeconfig"),
            Some((NAMESPACE, text(&pod["spec"]["serviceAccountName"]))),
            API_PORT,
        );

        let mut command = plane.command(&self.binary);
        command.env("KUBECONFIG", plane.path(&format!("{name}/kubeconfig")));
        let mut args: Vec<_> = container["args"]
            .as_array()
            .unwrap()
            .iter()
            .map(|arg| text(arg).replace("=/", &format!("={name}/")))
            .collect();
        for variable in container["env"].as_array().unwrap() {
            let value = match variable["valueFrom"]["fieldRef"]["fieldPath"].as_str() {
                Some("metadata.name") => name.clone(),
                Some("status.podIP") => ip.to_string(),
                _ => text(&variable["value"]).into(),
            };
            for arg in &mut args {
                *arg = arg.replace(&format!("$({})", text(&variable["name"])), &value);
            }
            command.env(text(&variable["name"]), value);
        }
        command.args(args);

        let port = |name: &str| {
            let port = container["ports"]
                .as_array()
                .unwrap()
                .iter()
                .find(|port| port["name"] == name)
                .unwrap();
            SocketAddr::from((ip, u16::try_from(port["containerPort"].as_u64().unwrap()).unwrap()))
        };
        let (address, ops) =
            (port("webhook"), port(text(&container["readinessProbe"]["httpGet"]["port"])));
        move || Replica {
            process: Process::spawn(&mut command, &plane.path(&format!("{name}-{ip}.log"))),
            ops: Http::new(&format!("http://{ops}"), &plane.authority, None),
            address,
            name: name.clone(),
        }
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
