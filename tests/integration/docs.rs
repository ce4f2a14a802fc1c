//! The docs show real output. `PLIMSOLL_UPDATE_DOCS=1` writes it in.

use std::fmt::Write;

use crate::harness::{REPO, Shell};

/// Runs each `$ plimsoll` line of a page's console blocks from the repository's root, and compares what follows it.
fn assert_current(page: &str) {
    let (path, shell) = (format!("{REPO}/{page}"), Shell::new());
    let written = std::fs::read_to_string(&path).unwrap();
    let (mut current, mut is_output) = (String::new(), false);
    for line in written.lines() {
        is_output &= line != "```";
        if line.starts_with("$ plimsoll ") {
            let _ = write!(
                current,
                "{line}\n{}",
                shell.run(&format!("cd \"$REPO\"; {} 2>&1", &line[2..])).stdout
            );
            is_output = true;
        } else if !is_output {
            let _ = writeln!(current, "{line}");
        }
    }
    assert!(written.contains("\n$ plimsoll "));
    if std::env::var_os("PLIMSOLL_UPDATE_DOCS").is_some() {
        std::fs::write(&path, &current).unwrap();
    } else {
        assert!(
            written == current,
            "run make generate:\n{}",
            similar::TextDiff::from_lines(&written, &current).unified_diff()
        );
    }
}

#[test]
fn the_readme_shows_real_output() {
    assert_current("README.md");
}

#[test]
fn the_cli_reference_is_current() {
    assert_current("docs/cli.md");
}

#[test]
fn the_autoscaler_page_shows_real_output_and_the_policy_that_gave_it() {
    assert_current("docs/autoscalers.md");
    let [page, policy] = ["docs/autoscalers.md", "examples/autoscaled/node-groups.yaml"]
        .map(|file| std::fs::read_to_string(format!("{REPO}/{file}")).unwrap());
    assert!(page.contains(&policy));
}

#[test]
fn the_operator_page_shows_real_output_and_the_files_that_gave_it() {
    assert_current("docs/operators.md");
    let [page, policy, resource] =
        ["docs/operators.md", "examples/operator/policy.yaml", "examples/operator/cache.yaml"]
            .map(|file| std::fs::read_to_string(format!("{REPO}/{file}")).unwrap());
    assert!(page.contains(&policy) && page.contains(&resource));
}

#[test]
fn the_rollouts_page_shows_real_output() {
    assert_current("docs/rollouts.md");
}

#[test]
fn the_what_if_page_shows_real_output() {
    assert_current("docs/what-if.md");
}

#[test]
fn the_page_on_node_upgrades_shows_real_output() {
    assert_current("docs/node-upgrades.md");
}

#[test]
fn every_metric_is_documented() {
    let [source, docs] = ["src/server/metrics/mod.rs", "docs/operations.md"]
        .map(|file| std::fs::read_to_string(format!("{REPO}/{file}")).unwrap());
    let is_name =
        |word: &&str| word.len() > 5 && word.chars().all(|c| c == '_' || c.is_ascii_lowercase());
    let constructor = source.split("pub fn count_").next().unwrap();
    let registered: Vec<_> =
        constructor.split('"').filter(is_name).filter(|name| *name != "plimsoll").collect();
    let undocumented =
        registered.iter().copied().filter(|name| !docs.contains(&format!("`plimsoll_{name}")));
    assert_eq!(undocumented.collect::<Vec<_>>(), [""; 0]);

    let rows = docs.lines().filter(|line| line.starts_with("| `plimsoll_")).count();
    assert!(!registered.is_empty(), "found no metric in src/server/metrics/mod.rs");
    assert_eq!(registered.len(), rows, "the docs list other metrics than {registered:?}");
}

#[test]
fn the_page_on_scrape_shows_real_output() {
    assert_current("docs/scrape.md");
}
