//! etcd, kube-apiserver, kube-scheduler and kube-controller-manager, on an address of their own.

use std::ops::Deref;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::http::Http;
use super::kubelet::Kubelet;
use super::process::Process;
use super::{Shell, Subnet, eventually, objects, tools, wait_for};

pub const API_PORT: u16 = 6443;
const TOKEN: &str = "admin";
/// The plugins that add to pods, and that are off by default.
pub const ADMISSION_PLUGINS: &str = "--enable-admission-plugins=PodNodeSelector,PodTolerationRestriction,ExtendedResourceToleration";
const DISABLED_PLUGINS: [&str; 3] =
    ["TaintNodesByCondition", "StorageObjectInUseProtection", "ServiceAccount"];
const CONTROLLERS: &str = "deployment,replicaset,statefulset,daemonset,replicationcontroller,job,garbagecollector,\
                           serviceaccount,serviceaccount-token,resourcequota,persistentvolume-binder,endpoint,clusterrole-aggregation";

/// The fields are dropped in this order.
pub struct ControlPlane {
    pub kubelet: Kubelet,
    _controllers: [Process; 2],
    api_server: Option<Process>,
    _etcd: Process,
    api_flags: Vec<String>,
    pub api: Http,
    pub authority: String,
    pub subnet: Subnet,
    shell: Shell,
}

impl Deref for ControlPlane {
    type Target = Shell;

    fn deref(&self) -> &Shell {
        &self.shell
    }
}

fn spawn(shell: &Shell, name: &str, flags: &[String]) -> Process {
    let flags = flags.iter().flat_map(|line| line.split_whitespace());
    Process::spawn(
        shell.command(tools::path(name)).args(flags),
        &shell.path(&format!("{name}.log")),
    )
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with("")
    }

    /// With `count` nodes of 4 cores and 8Gi, called node-1 and so on, in the zones a, b and c in turn.
    pub fn with_nodes(count: usize) -> Self {
        Self::start().and_nodes(count)
    }

    pub fn and_nodes(self, count: usize) -> Self {
        (1..=count).for_each(|number| drop(self.api.create(&objects::node(number))));
        self
    }

    /// Budgets are counted, and a cordoned node gets its taint. No node is ever taken for lost.
    pub fn for_drains() -> Self {
        let patience = "--node-monitor-grace-period=24h --node-startup-grace-period=24h";
        Self::launch("", &format!("--controllers=disruption,nodelifecycle {patience}"))
    }

    /// With the controller that decides which node has a disk.
    pub fn attaching() -> Self {
        Self::launch("", "--controllers=attachdetach")
    }

    pub fn with_endpoint_slices() -> Self {
        Self::launch("", "--controllers=endpointslice")
    }

    /// A plugin that is off in tests is on if the flags name it.
    pub fn start_with(extra_api_flags: &str) -> Self {
        Self::launch(extra_api_flags, "")
    }

    fn launch(extra_api_flags: &str, extra_manager_flags: &str) -> Self {
        let (shell, subnet) = (Shell::with_tools(), Subnet::new());
        let (ip, is_old) = (subnet.host(1), tools::minor_version() < 24);
        let old = |flag: &str| if is_old { flag.to_owned() } else { String::new() };
        let key = rcgen::KeyPair::generate().unwrap();
        shell.write("sa.key", key.serialize_pem());
        shell.write("sa.pub", key.public_key_pem());
        shell.write("tokens", format!("{TOKEN},admin,admin,system:masters\n"));

        let etcd = format!(
            "--data-dir=etcd --listen-client-urls=http://{ip}:2379 --advertise-client-urls=http://{ip}:2379 \
             --listen-peer-urls=http://{ip}:2380 --initial-advertise-peer-urls=http://{ip}:2380 \
             --initial-cluster=default=http://{ip}:2380 --unsafe-no-fsync --quota-backend-bytes=8000000000"
        );
        let etcd = spawn(&shell, "etcd", &[etcd]);
        let mut disabled = DISABLED_PLUGINS.to_vec();
        disabled.retain(|plugin| !extra_api_flags.contains(plugin));
        let api_flags = format!(
            "--etcd-servers=http://{ip}:2379 --cert-dir=certs --bind-address={ip} --advertise-address={ip} --secure-port={API_PORT} \
             --endpoint-reconciler-type=none --token-auth-file=tokens --authorization-mode=RBAC --service-account-key-file=sa.pub \
             --service-account-signing-key-file=sa.key --service-account-issuer=plimsoll-tests --service-cluster-ip-range={}/25 \
             --disable-admission-plugins={}",
            subnet.host(128),
            disabled.join(",")
        );
        let api_flags = vec![api_flags, old("--insecure-port=0"), extra_api_flags.into()];
        eventually("etcd listens", || std::net::TcpStream::connect((ip, 2379)).is_ok());
        let mut api_server = spawn(&shell, "kube-apiserver", &api_flags);
        let authority = wait_for("the API server has a certificate", || {
            api_server.assert_running();
            shell
                .path("certs/apiserver.key")
                .exists()
                .then(|| std::fs::read_to_string(shell.path("certs/apiserver.crt")).unwrap())
        });
        let api = Http::new(&format!("https://{ip}:{API_PORT}"), &authority, Some(TOKEN));
        wait_until_ready(&api, &mut api_server);
        shell.write("kubeconfig", kubeconfig(&format!("{ip}:{API_PORT}"), &authority, TOKEN));

        let mut scheduler = json!({
            "apiVersion": if is_old { "kubescheduler.config.k8s.io/v1beta1" } else { "kubescheduler.config.k8s.io/v1" },
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": "kubeconfig", "qps": 1000, "burst": 1000},
            "leaderElection": {"leaderElect": false},
            "podInitialBackoffSeconds": 1,
            "podMaxBackoffSeconds": 1,
        });
        if is_old {
            // With a config file, an old scheduler ignores --port and would listen on every address.
            for field in ["healthzBindAddress", "metricsBindAddress"] {
                scheduler[field] = format!("{ip}:10251").into();
            }
        }
        shell.write("scheduler.json", scheduler.to_string());
        let manager = format!(
            "--kubeconfig=kubeconfig --leader-elect=false --service-account-private-key-file=sa.key --controllers={CONTROLLERS} \
             --kube-api-qps=1000 --kube-api-burst=1000 --pvclaimbinder-sync-period=1s {extra_manager_flags}"
        );
        let controllers = [
            ("kube-scheduler", "--config=scheduler.json".into()),
            ("kube-controller-manager", manager),
        ]
        .map(|(name, flags)| {
            spawn(&shell, name, &[flags, "--secure-port=0".into(), old("--port=0")])
        });
        eventually("the controllers run", || {
            api.send("GET", "/api/v1/namespaces/default/serviceaccounts/default", "").0 == 200
        });
        let kubelet = Kubelet::start(&api, subnet);
        Self {
            kubelet,
            _controllers: controllers,
            api_server: Some(api_server),
            _etcd: etcd,
            api_flags,
            api,
            authority,
            subnet,
            shell,
        }
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn restart_api_server(&mut self) {
        self.kill_api_server();
        wait_until_ready(
            &self.api,
            self.api_server.insert(spawn(&self.shell, "kube-apiserver", &self.api_flags)),
        );
    }

    /// One more on the same etcd, which it reaches through `etcd_port`.
    pub fn second_api_server(&self, port: u16, etcd_port: u16) -> Process {
        let flags = self.api_flags.join(" ").replace(":2379", &format!(":{etcd_port}"));
        let flags = flags.replace(&format!("={API_PORT}"), &format!("={port}"));
        let mut command = self.command(tools::path("kube-apiserver"));
        let mut server =
            Process::spawn(command.args(flags.split_whitespace()), &self.path("second.log"));
        let url = format!("https://{}:{port}", self.subnet.host(1));
        wait_until_ready(&Http::new(&url, &self.authority, Some(TOKEN)), &mut server);
        server
    }

    /// Writes a kubeconfig that signs in as a ServiceAccount, or as the administrator, through `port`.
    pub fn write_kubeconfig(&self, file: &str, account: Option<(&str, &str)>, port: u16) {
        let token = account.map_or(TOKEN.into(), |(namespace, name)| {
            let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {}});
            let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
            self.api.json("POST", &path, &request)["status"]["token"].as_str().unwrap().to_owned()
        });
        self.write(
            file,
            kubeconfig(&format!("{}:{port}", self.subnet.host(1)), &self.authority, &token),
        );
    }

    /// Applies a manifest that only sets the scene.
    #[track_caller]
    pub fn given(&self, manifest: &impl ToString) {
        self.write("given.yaml", manifest.to_string());
        self.accepts("kubectl apply -f given.yaml");
    }

    /// Serves a kind that takes any fields and has no status subresource.
    pub fn define(&self, api_version: &str, kind: &str, scope: &str) {
        self.serve_kind(api_version, kind, &objects::definition(api_version, kind, scope));
    }

    /// The same with the subresources that an operator's kind has. `scale` writes this field.
    pub fn define_scalable(&self, api_version: &str, kind: &str, field: &str) {
        let mut definition = objects::definition(api_version, kind, "Namespaced");
        let scale = json!({"specReplicasPath": field, "statusReplicasPath": ".status.replicas"});
        definition["spec"]["versions"][0]["subresources"] = json!({"status": {}, "scale": scale});
        self.serve_kind(api_version, kind, &definition);
    }

    fn serve_kind(&self, api_version: &str, kind: &str, definition: &Value) {
        self.api.create(definition);
        let path = format!(
            "/apis/{api_version}/{}",
            definition["spec"]["names"]["plural"].as_str().unwrap()
        );
        let is_discovered = || {
            self.api
                .send("GET", &format!("/apis/{api_version}"), "")
                .1
                .contains(&format!("\"{kind}\""))
        };
        eventually("the kind is served", || {
            self.api.send("GET", &path, "").0 == 200 && is_discovered()
        });
    }

    /// The pods of the default namespace with the label `app`, by name, that are not being deleted.
    pub fn pods(&self, app: &str) -> Vec<Value> {
        let mut pods =
            self.api.list(&format!("/api/v1/namespaces/default/pods?labelSelector=app%3D{app}"));
        pods.retain(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        pods
    }

    /// Waits until exactly this many run and the scheduler has refused this many, and returns them all.
    #[track_caller]
    pub fn settled(&self, app: &str, running: usize, refused: usize) -> Vec<Value> {
        wait_for(&format!("{running} pods of {app} run and {refused} are Pending"), || {
            let pods = self.pods(app);
            let counts = [objects::is_running, objects::is_refused]
                .map(|test| pods.iter().filter(|pod| test(pod)).count());
            (counts == [running, refused] && pods.len() == running + refused).then_some(pods)
        })
    }
}

fn wait_until_ready(api: &Http, server: &mut Process) {
    eventually("the API server is ready", || {
        server.assert_running();
        api.send("GET", "/readyz", "").0 == 200
    });
}

fn kubeconfig(address: &str, authority: &str, token: &str) -> String {
    let cluster = json!({"server": format!("https://{address}"), "certificate-authority-data": BASE64_STANDARD.encode(authority)});
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
    });
    config.to_string()
}
