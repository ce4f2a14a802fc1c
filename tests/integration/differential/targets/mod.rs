//! `plimsoll explain` against a real Prometheus: which targets does each job make of a pod?

mod generate;

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use serde_json::Value;

use self::generate::Case;
use super::setting;
use crate::harness::objects::{global, is_running, list};
use crate::harness::prometheus::Prometheus;
use crate::harness::scrapers::server;
use crate::harness::{ControlPlane, REPO, Shell, eventually, wait_for};

/// For one run of Prometheus.
const BATCH: usize = 60;
/// It hands what it has discovered to its jobs every 5 seconds.
const UNCHANGED_FOR: Duration = Duration::from_secs(7);

/// A job, a port and a path.
type Target = (String, u64, String);

fn target(job: &Value, url: &Value) -> Option<Target> {
    let url: http::Uri = url.as_str()?.parse().ok()?;
    let default = if url.scheme_str()? == "https" { 443 } else { 80 };
    Some((job.as_str()?.into(), url.port_u16().unwrap_or(default).into(), url.path().into()))
}

/// Those that are sure, and the others.
fn explained(shell: &Shell, cluster: &Value, object: &str) -> [Vec<Target>; 2] {
    shell.write("cluster.json", cluster.to_string());
    let report =
        shell.run(&format!("plimsoll explain {object} --cluster cluster.json -o json")).json();
    [false, true].map(|is_unsure| {
        let all = report["results"][0]["scrapes"].as_array().unwrap().iter();
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let mut found: Vec<_> = all
            .filter(|own| (own["unsure"] == true) == is_unsure)
            .map(|own| (text(&own["job"]), own["port"].as_u64().unwrap(), text(&own["path"])))
            .collect();
        found.sort();
        found
    })
}

#[test]
fn every_recorded_pod_has_the_targets_that_prometheus_gave_it() {
    let file = std::fs::File::open(format!("{REPO}/tests/fixtures/scrape-cases.jsonl.gz")).unwrap();
    let (shell, mut count) = (Shell::new(), 0);
    for line in BufReader::new(flate2::read::GzDecoder::new(file)).lines() {
        let case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let recorded = case["targets"].as_array().unwrap().iter();
        let mut recorded: Vec<_> =
            recorded.map(|own| target(&own["job"], &own["url"]).unwrap()).collect();
        recorded.sort();
        let object = format!("deploy/web -n {}", case["namespace"]);
        assert_eq!(
            explained(&shell, &case["cluster"], &object),
            [recorded, vec![]],
            "{}",
            case["seed"]
        );
        count += 1;
    }
    assert_eq!(count, 96);
}

#[test]
fn random_targets_agree_with_prometheus() {
    let (first, count) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", 40));
    let cases: Vec<_> = (first..first + count).map(Case::new).collect();
    let plane = ControlPlane::with_endpoint_slices().and_nodes(1);
    let (mut exact, mut unsure, mut targets, mut wrong) = (0, 0, 0, Vec::new());
    for batch in cases.chunks(BATCH) {
        let active = real_targets(&plane, batch);
        for case in batch {
            let is_own = |(job, ..): &&Target| job.split('/').next() == Some(&case.namespace);
            let real: Vec<_> = active.iter().filter(is_own).cloned().collect();
            let objects =
                [vec![case.pod.clone()], case.services.clone(), server("real", &case.jobs).into()];
            let cluster = list(objects.concat());
            let [sure, doubted] =
                explained(&plane, &cluster, &format!("pod/web -n {}", case.namespace));
            // A job with an unsure target is left out on both sides.
            let is_decided = |(job, ..): &&Target| doubted.iter().all(|(other, ..)| other != job);
            if real.iter().filter(is_decided).ne(sure.iter().filter(is_decided)) {
                println!("{}: {real:?} but explained as {sure:?}\n{cluster}", case.namespace);
                wrong.push(&case.namespace);
            } else if doubted.is_empty() {
                exact += 1;
            } else {
                unsure += 1;
            }
            targets += real.len();
        }
    }
    println!(
        "{count} cases with {targets} targets: {exact} exact, {unsure} with an unsure target, {} wrong",
        wrong.len()
    );
    assert_eq!(wrong, [""; 0]);
    assert!(targets > cases.len() && unsure * 5 < cases.len());
}

/// In order. A target whose address is no URL is never scraped, and is left out.
fn real_targets(plane: &ControlPlane, cases: &[Case]) -> Vec<Target> {
    for case in cases {
        plane.api.create(&global("v1", "Namespace", &case.namespace));
        plane.api.create(&case.pod);
    }
    eventually("the pods run", || plane.api.list("/api/v1/pods").iter().all(is_running));
    cases
        .iter()
        .flat_map(|case| &case.services)
        .for_each(|service| drop(plane.api.create(service)));
    let jobs: Vec<_> = cases.iter().flat_map(|case| case.jobs.clone()).collect();
    let prometheus = Prometheus::start(plane, "kubeconfig", &jobs);

    let mut last = ([0; 2], Instant::now());
    let [active, _] = wait_for("Prometheus has discovered everything", || {
        std::thread::sleep(Duration::from_millis(500));
        let targets = prometheus.targets();
        let counts = targets.each_ref().map(Vec::len);
        if counts != last.0 || counts == [0; 2] {
            last = (counts, Instant::now());
        }
        (last.1.elapsed() > UNCHANGED_FOR).then_some(targets)
    });
    let mut found: Vec<_> =
        active.iter().filter_map(|own| target(&own["scrapePool"], &own["scrapeUrl"])).collect();
    found.sort();
    found
}
