//! The docs show real output, and leave out nothing that can be listed. `PLIMSOLL_UPDATE_DOCS=1` writes the output in.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::harness::{REPO, Shell};

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(Path::new(REPO).join(path)).unwrap()
}

fn pages() -> Vec<PathBuf> {
    let folders = ["", "docs", "deploy/chart"].map(|folder| Path::new(REPO).join(folder));
    let files = folders.iter().flat_map(|folder| folder.read_dir().unwrap());
    let paths = files.map(|file| file.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// The first group of each match.
fn matches(pattern: &str, text: &str) -> Vec<String> {
    Regex::new(pattern).unwrap().captures_iter(text).map(|found| found[1].to_owned()).collect()
}

/// Runs each `$ plimsoll` line of a page's console blocks from the repository's root.
fn with_current_output(written: &str) -> String {
    let (shell, mut current, mut is_output) = (Shell::new(), String::new(), false);
    for line in written.lines() {
        is_output &= line != "```";
        if line.starts_with("$ plimsoll ") {
            let output = shell.run(&format!("cd \"$REPO\"; {} 2>&1", &line[2..])).stdout;
            let _ = writeln!(current, "{line}\n{}", output.trim_end());
            is_output = true;
        } else if !is_output {
            let _ = writeln!(current, "{line}");
        }
    }
    current
}

#[test]
fn every_page_shows_real_output() {
    for page in pages() {
        let written = read(&page);
        let current = with_current_output(&written);
        if current != written && std::env::var_os("PLIMSOLL_UPDATE_DOCS").is_some() {
            std::fs::write(&page, &current).unwrap();
        } else {
            let diff = similar::TextDiff::from_lines(&written, &current);
            assert!(written == current, "run make generate:\n{}", diff.unified_diff());
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |heading: &str| {
        let words = heading.split("](").next().unwrap().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages() {
        for link in matches(r"\]\(([^)]+)\)", &read(&page)) {
            let (file, heading) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                matches(r"(?m)^#+ (.*)", &read(&target)).iter().any(|own| anchor(own) == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn every_flag_is_documented() {
    let (shell, manual) = (Shell::new(), read("docs/cli.md") + &read("docs/node-upgrades.md"));
    for command in ["serve", "check", "audit", "explain", "what-if upgrade", "snapshot"] {
        let help = shell.accepts(&format!("plimsoll {command} --help")).stdout;
        for flag in matches(r"(?m)^ +(?:-\w, )?(--[a-z-]+)", &help) {
            assert!(flag == "--help" || manual.contains(&format!("`{flag}")), "{command} {flag}");
        }
    }
}

#[test]
fn every_metric_and_no_other_is_documented() {
    let source = read("src/server/metrics/mod.rs");
    let mut registered = matches(r#"(?:add\(\s*r,|register\()\s*"(\w+)""#, &source);
    let mut documented =
        matches(r"(?m)^- `plimsoll_(\w+?)(?:_total)?[{`]", &read("docs/operations.md"));
    registered.sort();
    documented.sort();
    assert!(registered.len() > 10);
    assert_eq!(registered, documented);
}

#[test]
fn the_pages_policies_are_valid() {
    let shell = Shell::new();
    for page in ["triage", "policies", "spread"] {
        let policy =
            matches(r"(?s)```yaml\n(apiVersion: plimsoll.*?)```", &read(format!("docs/{page}.md")));
        shell.write("policy.yaml", &policy[0]);
        shell.accepts("plimsoll check policy.yaml --offline").saying("1 object checked");
    }
    let excerpt = matches(r"(?s)```yaml\n(.*?)```", &read("docs/operators.md"));
    assert!(read("examples/operator/policy.yaml").contains(&excerpt[0]));
}

#[test]
fn there_is_one_version() {
    let files = ["Makefile", "deploy/Dockerfile", "deploy/chart/Chart.yaml", "docs/install.md"];
    let mut found = matches(r"(?m)^## (\S+)", &read("CHANGELOG.md"))[..1].to_vec();
    for file in files {
        let versions =
            matches(r#"(?m)(?:plimsoll:|^version: |^appVersion: ")(\d[\d.]+)"#, &read(file));
        assert!(!versions.is_empty(), "{file}");
        found.extend(versions);
    }
    found.dedup();
    assert_eq!(found, [env!("CARGO_PKG_VERSION")]);
}
