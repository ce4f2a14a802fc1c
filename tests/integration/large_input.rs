//! Files and folders that could cost more than they hold.

use serde_json::{Value, json};

use crate::harness::Shell;
use crate::harness::objects::{With, list, node, workload};

#[test]
fn a_cluster_of_many_pieces_is_read_alike_however_it_is_saved() {
    let shell = Shell::new();
    let note = json!({"metadata": {"annotations": {"note": "订单 🚢 ".repeat(1000)}}});
    let nodes: Vec<Value> = (1..=50).map(|number| node(number).with(note.clone())).collect();
    let [json, yaml] = [
        format!("{:#}", list(nodes.clone())),
        serde_saphyr::to_string(&list(nodes.clone())).unwrap(),
    ];
    let utf16 =
        |text: &str| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let joined = |between| nodes.iter().map(Value::to_string).collect::<Vec<_>>().join(between);
    let variants: [Vec<u8>; 6] = [
        utf16(&json.replace('\n', "\r\n")),
        utf16(&yaml),
        joined("\n\u{feff}").into(),
        joined("\n---\n").into(),
        json.into(),
        yaml.into(),
    ];
    shell.write(
        "big.json",
        workload("Deployment", "big", 99).requesting("memory", "5Gi").to_string(),
    );
    for variant in variants {
        shell.write("cluster", variant);
        for command in [
            "plimsoll check big.json --cluster cluster",
            "cat cluster | plimsoll check big.json --cluster -",
        ] {
            shell.exits(1, command).saying("only 50 can be placed on the 50 nodes");
        }
    }
}

#[test]
fn a_folder_that_links_reach_in_many_ways_is_read_once() {
    let shell = Shell::new();
    shell.write("level-40/web.json", workload("Deployment", "web", 1).to_string());
    for level in 20..40 {
        let folder = shell.path(&format!("level-{level}"));
        std::fs::create_dir(&folder).unwrap();
        for link in ["a", "b"] {
            std::os::unix::fs::symlink(format!("../level-{}", level + 1), folder.join(link))
                .unwrap();
        }
    }
    shell.accepts("plimsoll check level-20").saying("1 object checked");
}

#[test]
fn a_file_past_its_limit_is_refused_unread() {
    let shell = Shell::new();
    for (gibibytes, command) in [(1, "check huge.yaml"), (8, "audit --cluster huge.yaml")] {
        let file = std::fs::File::create(shell.path("huge.yaml")).unwrap();
        file.set_len((gibibytes << 30) + 1).unwrap();
        let limit = format!("huge.yaml: it is larger than the limit of {gibibytes} GiB");
        shell.exits(2, &format!("plimsoll {command}")).saying(&limit);
    }
}
