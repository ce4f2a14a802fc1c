//! Imports point down the layers that `docs/architecture.md` shows.

use walkdir::WalkDir;

use crate::harness::REPO;

/// From the top. A folder may import itself, and those that come after it.
const LAYERS: [&str; 20] = [
    "cli",
    "server/webhook",
    "server/controllers",
    "server/state",
    "server/certificates",
    "server/metrics",
    "client",
    "engine/review",
    "engine/rules",
    "engine/finding",
    "engine/mapping",
    "engine/policy",
    "engine/code",
    "model/scheduling",
    "model/cluster",
    "model/scraping",
    "model/apply",
    "model/installers",
    "model/fields",
    "objects",
];

fn layer_of(module: &[&str]) -> Option<usize> {
    LAYERS.iter().position(|layer| module.starts_with(&layer.split('/').collect::<Vec<_>>()))
}

/// The paths in a module's code, but for its tests, that lead to a higher layer.
fn upward_paths(module: &[&str], source: &str) -> Vec<String> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:".contains(c)));
    let points_up = |path: &&str| {
        let steps: Vec<_> = path.split("::").collect();
        let ups = steps.iter().take_while(|step| **step == "super").count();
        let target = match steps.as_slice() {
            ["crate", rest @ ..] if !rest.is_empty() => rest.to_vec(),
            ["super", _, ..] => [&module[..module.len() - ups], &steps[ups..]].concat(),
            _ => return false,
        };
        // A path that names no layer, as one that opens a list of folders does, could hide any.
        layer_of(&target).is_none_or(|layer| Some(layer) < layer_of(module))
    };
    words.filter(points_up).map(Into::into).collect()
}

#[test]
fn no_import_points_up() {
    let (root, mut files) = (format!("{REPO}/src/"), 0);
    for entry in WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let Some(name) = path.to_str().unwrap()[root.len()..].strip_suffix(".rs") else { continue };
        let module: Vec<_> = name.split('/').filter(|step| *step != "mod").collect();
        let is_test = module.contains(&"tests") || module.contains(&"properties");
        if is_test || ["lib", "main", "server/mod", "engine/mod", "model/mod"].contains(&name) {
            continue;
        }
        assert!(layer_of(&module).is_some(), "{name} is in no layer");
        let upward = upward_paths(&module, &std::fs::read_to_string(&path).unwrap());
        assert!(upward.is_empty(), "{name} imports {upward:?}");
        files += 1;
    }
    assert!(files > 100, "found only {files} files");
}

#[test]
fn a_path_that_points_up_is_found_however_it_is_written() {
    let source = "use crate::objects::pod;\nuse super::index;\nuse crate::engine::policy::Mode;\n\
                  use super::super::scheduling::Batch;\nuse crate::{cli, client};";
    assert_eq!(
        upward_paths(&["model", "cluster", "pods"], source),
        ["crate::engine::policy::Mode", "super::super::scheduling::Batch", "crate::"]
    );
}
