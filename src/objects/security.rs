//! The Pod Security Standards of Kubernetes 1.34, and the fields of a pod that they read.

use serde::Deserialize;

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
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];
const SELINUX_TYPES: [&str; 5] =
    ["", "container_t", "container_init_t", "container_kvm_t", "container_engine_t"];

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

/// The level from which it applies, what it forbids, and whether a pod does that.
type Check = (Level, &'static str, fn(&PodSpec) -> bool);

const CHECKS: [Check; 17] = [
    (Level::Baseline, "host namespaces", |pod| pod.host_network || pod.host_pid || pod.host_ipc),
    (Level::Baseline, "hostPath volumes", |pod| {
        pod.volumes.iter().any(|one| one.host_path.is_some())
    }),
    (Level::Baseline, "host ports", |pod| pod.ports().any(|port| port.on_host != 0)),
    (Level::Baseline, "privileged containers", |pod| contexts(pod).any(|one| one.privileged)),
    (Level::Baseline, "host processes", |pod| {
        contexts(pod).any(|one| one.windows_options.host_process)
    }),
    (Level::Baseline, "added capabilities", |pod| adds_other_than(pod, &BASELINE_CAPABILITIES)),
    (Level::Baseline, "an Unconfined profile", is_unconfined),
    (Level::Baseline, "seLinuxOptions", sets_selinux),
    (Level::Baseline, "an unmasked procMount", unmasks_proc),
    (Level::Baseline, "unsafe sysctls", |pod| {
        contexts(pod).flat_map(|one| &one.sysctls).any(|one| !SAFE_SYSCTLS.contains(&&*one.name))
    }),
    (Level::Restricted, "inline storage volumes", |pod| {
        pod.volumes.iter().any(|one| one.inline_storage.is_some())
    }),
    (Level::Restricted, "runAsNonRoot is not true", may_run_as_root),
    (Level::Restricted, "runAsUser is 0", |pod| {
        pod.has_host_users() && contexts(pod).any(|one| one.run_as_user == Some(0))
    }),
    (Level::Restricted, "allowPrivilegeEscalation is not false", |pod| {
        any_on_linux(pod, |own| own.and_then(|one| one.allow_privilege_escalation) != Some(false))
    }),
    (Level::Restricted, "capabilities.drop lacks ALL", |pod| {
        any_on_linux(pod, |own| !own.is_some_and(SecurityContext::drops_all))
    }),
    (Level::Restricted, "added capabilities", |pod| adds_other_than(pod, &["NET_BIND_SERVICE"])),
    (Level::Restricted, "no seccompProfile", |pod| {
        let has_one =
            |one: Option<&SecurityContext>| one.is_some_and(|one| one.seccomp_profile.is_some());
        !has_one(pod.security_context.as_deref()) && any_on_linux(pod, |own| !has_one(own))
    }),
];

impl Level {
    /// The lowest that a pod breaks.
    pub fn broken_by(pod: &PodSpec) -> Option<Self> {
        CHECKS.iter().find(|(.., is_broken)| is_broken(pod)).map(|(level, ..)| *level)
    }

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

    /// What it refuses in a pod, in a few words each.
    pub fn violations(self, pod: &PodSpec) -> Vec<&'static str> {
        let mut found = Vec::new();
        for (level, what, is_broken) in CHECKS {
            if level <= self && is_broken(pod) && !found.contains(&what) {
                found.push(what);
            }
        }
        found
    }
}

impl SecurityContext {
    fn drops_all(&self) -> bool {
        self.capabilities.iter().flat_map(|all| &all.drop).any(|name| **name == *"ALL")
    }
}

impl PodSpec {
    /// Root in a user namespace of its own is not the host's.
    fn has_host_users(&self) -> bool {
        self.host_users != Some(false)
    }
}

fn context_of(container: &Container) -> Option<&SecurityContext> {
    container.security_context.as_deref()
}

fn contexts(pod: &PodSpec) -> impl Iterator<Item = &SecurityContext> {
    pod.all_containers().filter_map(context_of).chain(pod.security_context.as_deref())
}

fn any_on_linux(pod: &PodSpec, test: impl Fn(Option<&SecurityContext>) -> bool) -> bool {
    let is_windows = pod.os.as_ref().is_some_and(|os| *os.name == *"windows");
    !is_windows && pod.all_containers().map(context_of).any(test)
}

fn adds_other_than(pod: &PodSpec, allowed: &[&str]) -> bool {
    let capabilities = contexts(pod).filter_map(|one| one.capabilities.as_ref());
    capabilities.flat_map(|all| &all.add).any(|name| !allowed.contains(&&**name))
}

fn is_unconfined(pod: &PodSpec) -> bool {
    let profiles = contexts(pod).flat_map(|one| [&one.seccomp_profile, &one.app_armor_profile]);
    profiles.flatten().any(|profile| *profile.r#type == *"Unconfined")
}

fn sets_selinux(pod: &PodSpec) -> bool {
    contexts(pod).filter_map(|one| one.se_linux_options.as_ref()).any(|options| {
        !SELINUX_TYPES.contains(&&*options.r#type)
            || !options.user.is_empty()
            || !options.role.is_empty()
    })
}

fn unmasks_proc(pod: &PodSpec) -> bool {
    pod.has_host_users() && contexts(pod).any(|one| one.proc_mount.as_deref() == Some("Unmasked"))
}

fn may_run_as_root(pod: &PodSpec) -> bool {
    let of_pod = pod.security_context.as_ref().and_then(|one| one.run_as_non_root);
    let mut each =
        pod.all_containers().map(|one| context_of(one).and_then(|own| own.run_as_non_root));
    pod.has_host_users() && (of_pod == Some(false) || each.any(|own| own.or(of_pod) != Some(true)))
}
