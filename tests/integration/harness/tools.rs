//! Finds or installs etcd, the Kubernetes binaries, Helm, Prometheus, OPA and Firefox.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

/// `PLIMSOLL_TEST_KUBERNETES` picks the version.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| std::env::var("PLIMSOLL_TEST_KUBERNETES").unwrap_or("1.34.3".into()));

/// `PLIMSOLL_TEST_TOOLS` names a folder of binaries. Without it, pinned ones are installed from conda-forge.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::var_os("PLIMSOLL_TEST_TOOLS").map_or_else(control_plane, PathBuf::from)
});

pub fn minor_version() -> u32 {
    VERSION
        .split('.')
        .nth(1)
        .and_then(|minor| minor.parse().ok())
        .expect("PLIMSOLL_TEST_KUBERNETES looks like 1.34.3")
}

pub fn path(name: &str) -> PathBuf {
    let path = FOLDER.join(name);
    assert!(
        path.exists(),
        "{} is missing: put it there, or unset PLIMSOLL_TEST_TOOLS",
        path.display()
    );
    path
}

/// For a program that few tests need, with the packages that it takes. One in `PLIMSOLL_TEST_TOOLS` comes first.
pub fn extra(name: &str, packages: &[&str]) -> PathBuf {
    let given = std::env::var_os("PLIMSOLL_TEST_TOOLS").map(|folder| Path::new(&folder).join(name));
    given.filter(|path| path.exists()).unwrap_or_else(|| install(name, packages).join(name))
}

fn control_plane() -> PathBuf {
    let [server, client] =
        ["server", "client"].map(|part| format!("kubernetes-{part}={}", *VERSION));
    let others: &[&str] = if minor_version() >= 30 {
        &["kubernetes-helm=4.2", "etcd=3.4", "prometheus=2.34", "opa=1.17"]
    } else {
        &["kubernetes-helm=3", "etcd=3.4", "prometheus=2.34"]
    };
    install(&format!("k8s-{}", *VERSION), &[&[&*server, &*client], others].concat())
}

fn install(name: &str, packages: &[&str]) -> PathBuf {
    let cache = std::env::var_os("XDG_CACHE_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cache"), PathBuf::from);
    let tools = cache.join("plimsoll/tools");
    std::fs::create_dir_all(&tools).unwrap();
    let lock = std::fs::File::create(tools.join("lock")).unwrap();
    lock.lock().unwrap();

    let prefix = tools.join(name);
    if !prefix.join(".complete").exists() {
        let _ = std::fs::remove_dir_all(&prefix);
        create(&prefix, packages);
        std::fs::write(prefix.join(".complete"), "").unwrap();
    }
    prefix.join("bin")
}

fn create(prefix: &Path, packages: &[&str]) {
    let is_there = |name: &&str| Command::new(name).arg("--version").output().is_ok();
    let installer = ["micromamba", "mamba", "conda"].into_iter().find(is_there).expect(
        "these tests need a real control plane. Install micromamba, mamba or conda, or set PLIMSOLL_TEST_TOOLS to a folder \
         with etcd, etcdctl, kube-apiserver, kube-scheduler, kube-controller-manager, kubectl, kubeadm, helm, prometheus and geckodriver",
    );
    let mut command = Command::new(installer);
    command
        .args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel",
            "conda-forge",
            "--prefix",
        ])
        .arg(prefix);
    let output = command.args(packages).output().unwrap();
    assert!(
        output.status.success(),
        "{installer} could not install the test tools:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
