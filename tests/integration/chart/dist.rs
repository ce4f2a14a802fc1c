//! What `make dist` builds, used outside the checkout. `make test-dist` runs these.

use serde_json::{Value, json};

use super::replicas::{NAMESPACE, Replicas};
use super::{denies, on_loopback};
use crate::harness::objects::{With, list, service, uids, workload};
use crate::harness::server::metric;
use crate::harness::{ControlPlane, Shell, eventually, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const DIST: &str = "$REPO/target/dist";
const PREVIOUS: &str = "$REPO/target/previous";
const UNPACK: &str = "tar -xzf $REPO/target/dist/plimsoll-*-linux-*.tar.gz";

#[track_caller]
fn assert_checks(shell: &Shell, binary: &str) {
    shell.accepts("cp -r $REPO/examples/memory $REPO/examples/cluster.yaml .");
    shell.accepts(&format!("{binary} --version")).saying(VERSION);
    shell
        .exits(1, &format!("env -i {binary} check memory --cluster cluster.yaml"))
        .saying("only 10 can be placed");
}

#[test]
#[ignore = "make test-dist builds what it needs"]
fn the_archive_is_static_and_the_checksums_the_sbom_and_the_krew_manifest_describe_it() {
    let shell = Shell::new();
    shell.accepts(&format!("{UNPACK}; cd {DIST}; sha256sum --check --strict SHA256SUMS"));
    assert_checks(&shell, "./plimsoll");
    shell.run("ldd plimsoll").not_saying("=>");
    shell.exits(1, "grep -qF \"$REPO\" plimsoll");

    let read = |file: &str| shell.accepts(&format!("cat {DIST}/{file}")).stdout;
    let krew: Value = serde_saphyr::from_str(&read("plimsoll.yaml")).unwrap();
    let [uri, sum] =
        ["uri", "sha256"].map(|key| krew["spec"]["platforms"][0][key].as_str().unwrap());
    assert!(read("SHA256SUMS").contains(&format!("{sum}  {uri}\n")));
    assert_eq!(krew["spec"]["version"], format!("v{VERSION}"));

    let syft = tools::extra("syft", &["syft"]);
    let convert = format!(
        "SYFT_CHECK_FOR_APP_UPDATE=false {} convert {DIST}/*.cdx.json -o purls",
        syft.display()
    );
    shell.accepts(&convert).saying("pkg:cargo/rustls@").not_saying("proptest");
}

#[test]
#[ignore = "make test-dist builds what it needs"]
fn the_image_holds_that_binary_and_runs_it_as_no_root() {
    let shell = Shell::new();
    let skopeo = format!("{} --insecure-policy", tools::extra("skopeo", &["skopeo"]).display());
    shell.accepts(&format!("cp {DIST}/*-oci.tar image.tar; {UNPACK}"));
    for format in ["oci-archive", "docker-archive"] {
        let config = shell.accepts(&format!("{skopeo} inspect --config {format}:image.tar")).json();
        assert_eq!(
            [&config["config"]["User"], &config["config"]["Entrypoint"]],
            [&json!("65532:65532"), &json!(["/plimsoll"])]
        );
    }
    shell.accepts(&format!("{skopeo} copy oci-archive:image.tar dir:copied"));
    let manifest = shell.accepts("cat copied/manifest.json").json();
    let layer = &manifest["layers"][0]["digest"].as_str().unwrap()["sha256:".len()..];
    shell.accepts(&format!("tar -xOf copied/{layer} plimsoll | cmp - plimsoll"));
}

#[test]
#[ignore = "make test-dist builds what it needs"]
fn an_install_from_a_git_url_checks() {
    let shell = Shell::new();
    shell.accepts("cp $REPO/target/installed/bin/plimsoll .");
    assert_checks(&shell, "./plimsoll");
}

#[test]
#[ignore = "make test-dist builds what it needs"]
fn the_packaged_chart_upgrades_the_previous_release_and_restarts_no_pod() {
    let plane = ControlPlane::with_nodes(4);
    let (release, chart) =
        (format!("plimsoll -n {NAMESPACE}"), format!("{DIST}/plimsoll-{VERSION}.tgz"));
    let values = format!("{} --set mode=enforce", on_loopback(&plane));
    plane.accepts(&format!("{UNPACK}; cp {PREVIOUS}/target/debug/plimsoll previous"));
    plane.accepts(&format!(
        "helm install {release} {PREVIOUS}/deploy/chart --create-namespace {values}"
    ));
    let mut replicas = Replicas::of_binary(&plane, plane.path("previous"));
    eventually("the previous release denies", || denies(&plane) == Some(true));
    plane.given(&service("web", "web", "/m"));
    let manifests = list([
        workload("StatefulSet", "db", 3).spread("ha"),
        workload("Deployment", "web", 2).spread("even-zones"),
        workload("DaemonSet", "agent", 1),
    ]);
    plane.write("apps.json", manifests.to_string());
    plane.accepts("kubectl apply -f apps.json; kubectl rollout status deploy,sts,ds --timeout=60s");
    let state = || {
        let templates =
            plane.accepts("kubectl get deploy,sts,ds -o 'jsonpath={.items[*].spec.template}'");
        (uids(&plane.api.list("/api/v1/namespaces/default/pods")), templates.stdout)
    };
    let before = state();
    assert!(before.1.contains("spread-injected") && before.1.contains("scrape-copied"));

    // Helm leaves the CRDs as they are, and the upgrade must work before they are applied too.
    replicas.binary = plane.path("plimsoll");
    for crds in [
        "true",
        &format!("helm show crds {chart} | kubectl apply --server-side --force-conflicts -f -"),
    ] {
        plane.accepts(&format!("{crds}; helm upgrade {release} {chart} --reuse-values"));
        replicas.roll();
        eventually("this release denies, and has audited", || {
            let audits = replicas
                .running
                .iter()
                .map(|replica| metric(&replica.ops, "plimsoll_audits_total"));
            denies(&plane) == Some(true) && audits.sum::<u64>() > 0
        });
        plane.accepts("kubectl apply -f apps.json; kubectl replace -f apps.json");
        assert_eq!(state(), before);
    }
    plane
        .accepts(&format!("kubectl -n {NAMESPACE} get deploy plimsoll -o wide"))
        .saying(&format!("plimsoll:{VERSION}"));
}
