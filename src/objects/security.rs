//! The Pod Security Standards of each version of Kubernetes, and the fields of a pod that they read.

use serde::Deserialize;

use self::Level::{Baseline, Restricted};
use super::labels::Labels;
use super::pod::{Container, PodSpec};

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
/// Each with the minor version from which it is allowed.
const SAFE_SYSCTLS: [(&str, u16); 14] = [
    ("kernel.shm_rmid_forced", 0),
    ("net.ipv4.ip_local_port_range", 0),
    ("net.ipv4.ip_unprivileged_port_start", 0),
    ("net.ipv4.ping_group_range", 0),
    ("net.ipv4.tcp_syncookies", 0),
    ("net.ipv4.ip_local_reserved_ports", 27),
    ("net.ipv4.tcp_fin_timeout", 29),
    ("net.ipv4.tcp_keepalive_intvl", 29),
    ("net.ipv4.tcp_keepalive_probes", 29),
    ("net.ipv4.tcp_keepalive_time", 29),
    ("net.ipv4.tcp_rmem", 32),
    ("net.ipv4.tcp_wmem", 32),
    ("net.ipv4.tcp_notsent_lowat", 37),
    ("net.ipv4.tcp_slow_start_after_idle", 37),
];
const SELINUX_TYPES: [&str; 4] = ["", "container_t", "container_init_t", "container_kvm_t"];
const APP_ARMOR_ANNOTATION: &str = "container.apparmor.security.beta.kubernetes.io/";
const SECCOMP_ANNOTATIONS: [&str; 2] =
    ["seccomp.security.alpha.kubernetes.io/pod", "container.seccomp.security.alpha.kubernetes.io/"];
/// The one value of those that a standard forbids.
pub const UNCONFINED: &str = "unconfined";

/// The minor versions at which a check changes. Between two of them all checks are the same.
const VERSIONS: [u16; 13] = [0, 8, 19, 22, 23, 25, 27, 29, 31, 32, 34, 35, 37];

/// What a namespace enforces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Standard {
    pub level: Level,
    /// The minor version of Kubernetes whose checks apply.
    pub version: u16,
}

/// Which standards a pod breaks: for each level, a bit for each of the [`VERSIONS`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Breaches([u16; 2]);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Hash)]
pub enum Level {
    Baseline,
    Restricted,
}

/// A pod's or a container's. Each has some of the fields.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SecurityContext {
    privileged: bool,
    allow_privilege_escalation: Option<bool>,
    run_as_non_root: Option<bool>,
    run_as_user: Option<i64>,
    capabilities: Option<Box<Capabilities>>,
    proc_mount: Option<Box<str>>,
    seccomp_profile: Option<Box<Profile>>,
    app_armor_profile: Option<Box<Profile>>,
    se_linux_options: Option<Box<SeLinux>>,
    windows_options: Windows,
    sysctls: Box<[Named]>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Capabilities {
    add: Box<[Box<str>]>,
    drop: Box<[Box<str>]>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Profile {
    r#type: Box<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct SeLinux {
    r#type: Box<str>,
    user: Box<str>,
    role: Box<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Windows {
    host_process: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Named {
    name: Box<str>,
}

/// A probe or a lifecycle hook.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Handler {
    http_get: Address,
    tcp_socket: Address,
    post_start: Option<Box<Handler>>,
    pre_stop: Option<Box<Handler>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    host: String,
}

/// Whether a probe, or one of a container's lifecycle hooks, names a host.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Handler")]
pub struct NamesHost(bool);

impl From<Handler> for NamesHost {
    fn from(Handler { http_get, tcp_socket, post_start, pre_stop }: Handler) -> Self {
        let mut hooks = post_start.into_iter().chain(pre_stop);
        Self(
            !http_get.host.is_empty()
                || !tcp_socket.host.is_empty()
                || hooks.any(|hook| Self::from(*hook).0),
        )
    }
}

/// A pod under the checks of one version.
#[derive(Clone, Copy)]
struct Checked<'a> {
    spec: &'a PodSpec,
    annotations: &'a Labels,
    version: u16,
}

/// The level and the version from which it applies, what it forbids, and whether a pod does that.
type Check = (Level, u16, &'static str, fn(Checked) -> bool);

static CHECKS: [Check; 19] = [
    (Baseline, 0, "host namespaces", |Checked { spec, .. }| {
        spec.host_network || spec.host_pid || spec.host_ipc
    }),
    (Baseline, 0, "hostPath volumes", |pod| {
        pod.spec.volumes.iter().any(|one| one.host_path.is_some())
    }),
    (Baseline, 0, "host ports", |pod| pod.spec.ports().any(|port| port.on_host != 0)),
    (Baseline, 0, "privileged containers", |pod| contexts(pod.spec).any(|one| one.privileged)),
    (Baseline, 0, "host processes", |pod| {
        contexts(pod.spec).any(|one| one.windows_options.host_process)
    }),
    (Baseline, 0, "added capabilities", |pod| adds_other_than(pod.spec, &BASELINE_CAPABILITIES)),
    (Baseline, 0, "an Unconfined profile", is_unconfined),
    (Baseline, 0, "seLinuxOptions", sets_selinux),
    (Baseline, 0, "an unmasked procMount", |pod| !pod.has_own_users() && unmasks_proc(pod)),
    (Baseline, 0, "unsafe sysctls", |pod| pod.spec.unsafe_sysctls(pod.version).next().is_some()),
    (Baseline, 34, "a probe or a hook that names a host", |pod| {
        pod.spec.all_containers().any(Container::names_a_host)
    }),
    (Restricted, 0, "an unmasked procMount", unmasks_proc),
    (Restricted, 0, "inline storage volumes", |pod| {
        pod.spec.volumes.iter().any(|one| one.inline_storage.is_some())
    }),
    (Restricted, 0, "runAsNonRoot is not true", may_run_as_root),
    (Restricted, 23, "runAsUser is 0", |pod| {
        !pod.has_own_users() && contexts(pod.spec).any(|one| one.run_as_user == Some(0))
    }),
    (Restricted, 8, "allowPrivilegeEscalation is not false", |pod| {
        any_on_linux(pod, |own| own.and_then(|one| one.allow_privilege_escalation) != Some(false))
    }),
    (Restricted, 22, "capabilities.drop lacks ALL", |pod| {
        any_on_linux(pod, |own| !own.is_some_and(SecurityContext::drops_all))
    }),
    (Restricted, 22, "added capabilities", |pod| adds_other_than(pod.spec, &["NET_BIND_SERVICE"])),
    (Restricted, 19, "no seccompProfile", |pod| {
        let has_one =
            |one: Option<&SecurityContext>| one.is_some_and(|one| one.seccomp_profile.is_some());
        !has_one(pod.spec.security_context.as_deref()) && any_on_linux(pod, |own| !has_one(own))
    }),
];

impl Level {
    /// From a namespace's label. Admission takes a value that it does not know for the strictest.
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "privileged" => None,
            "baseline" => Some(Self::Baseline),
            _ => Some(Self::Restricted),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Restricted => "restricted",
        }
    }
}

impl Standard {
    /// What it refuses in a pod, in a few words each.
    pub fn violations(self, spec: &PodSpec, annotations: &Labels) -> Vec<&'static str> {
        let mut found = Vec::new();
        for (level, _, what, _) in broken(Checked { spec, annotations, version: self.version }) {
            if *level <= self.level && !found.contains(what) {
                found.push(*what);
            }
        }
        found
    }
}

impl Breaches {
    /// The index keeps this of a running pod, whose namespace may come to enforce any standard.
    pub fn of(spec: &PodSpec, annotations: &Labels) -> Self {
        let mut breaches = Self::default();
        for (bit, version) in VERSIONS.into_iter().enumerate() {
            // The checks of the lowest level come first.
            if let Some((lowest, ..)) = broken(Checked { spec, annotations, version }).next() {
                breaches.0[*lowest as usize..].iter_mut().for_each(|bits| *bits |= 1 << bit);
            }
        }
        breaches
    }

    pub fn include(self, Standard { level, version }: Standard) -> bool {
        let bit = VERSIONS.iter().rposition(|since| *since <= version).unwrap_or(0);
        self.0[level as usize] & (1 << bit) != 0
    }
}

fn broken(pod: Checked) -> impl Iterator<Item = &'static Check> {
    CHECKS.iter().filter(move |(_, since, _, is_broken)| *since <= pod.version && is_broken(pod))
}

impl Checked<'_> {
    /// Root in a user namespace of its own is not the host's.
    fn has_own_users(self) -> bool {
        self.version >= 35 && self.spec.host_users == Some(false)
    }
}

impl Container {
    fn names_a_host(&self) -> bool {
        [self.liveness_probe, self.readiness_probe, self.startup_probe, self.lifecycle]
            .contains(&NamesHost(true))
    }
}

impl SecurityContext {
    fn drops_all(&self) -> bool {
        self.capabilities.iter().flat_map(|all| &all.drop).any(|name| **name == *"ALL")
    }
}

impl PodSpec {
    /// The sysctls that neither Pod Security nor a kubelet of this minor version allows by default.
    pub fn unsafe_sysctls(&self, version: u16) -> impl Iterator<Item = &str> {
        let names =
            self.security_context.iter().flat_map(|own| &own.sysctls).map(|sysctl| &*sysctl.name);
        names.filter(move |name| {
            !SAFE_SYSCTLS.iter().any(|(safe, since)| safe == name && *since <= version)
        })
    }
}

fn context_of(container: &Container) -> Option<&SecurityContext> {
    container.security_context.as_deref()
}

fn contexts(pod: &PodSpec) -> impl Iterator<Item = &SecurityContext> {
    pod.all_containers().filter_map(context_of).chain(pod.security_context.as_deref())
}

fn any_on_linux(pod: Checked, test: impl Fn(Option<&SecurityContext>) -> bool) -> bool {
    let is_windows = pod.spec.os.as_ref().is_some_and(|os| *os.name == *"windows");
    !(is_windows && pod.version >= 25) && pod.spec.all_containers().map(context_of).any(test)
}

fn adds_other_than(pod: &PodSpec, allowed: &[&str]) -> bool {
    let capabilities = contexts(pod).filter_map(|one| one.capabilities.as_ref());
    capabilities.flat_map(|all| &all.add).any(|name| !allowed.contains(&&**name))
}

/// Before 1.19 seccomp went by annotations. AppArmor goes by both.
fn is_unconfined(Checked { spec, annotations, version }: Checked) -> bool {
    let has_fields = version >= 19;
    let profiles = contexts(spec).flat_map(|one| {
        [one.seccomp_profile.as_ref().filter(|_| has_fields), one.app_armor_profile.as_ref()]
    });
    let is_read = |key: &str| {
        key.starts_with(APP_ARMOR_ANNOTATION)
            || (!has_fields && SECCOMP_ANNOTATIONS.iter().any(|start| key.starts_with(start)))
    };
    profiles.flatten().any(|profile| *profile.r#type == *"Unconfined")
        || annotations.iter().any(|(key, value)| value == UNCONFINED && is_read(key))
}

fn sets_selinux(pod: Checked) -> bool {
    contexts(pod.spec).filter_map(|one| one.se_linux_options.as_deref()).any(
        |SeLinux { r#type, user, role }| {
            let is_allowed = SELINUX_TYPES.contains(&&**r#type)
                || (pod.version >= 31 && **r#type == *"container_engine_t");
            !is_allowed || !user.is_empty() || !role.is_empty()
        },
    )
}

fn unmasks_proc(pod: Checked) -> bool {
    contexts(pod.spec).any(|one| one.proc_mount.as_deref() == Some("Unmasked"))
}

fn may_run_as_root(pod: Checked) -> bool {
    let of_pod = pod.spec.security_context.as_ref().and_then(|one| one.run_as_non_root);
    let mut each =
        pod.spec.all_containers().map(|one| context_of(one).and_then(|own| own.run_as_non_root));
    !pod.has_own_users() && (of_pod == Some(false) || each.any(|own| own.or(of_pod) != Some(true)))
}
