//! `audit -o html` in a real browser.

use serde_json::{Value, json};

use crate::formats::hostile_cluster;
use crate::harness::Shell;
use crate::harness::browser::Browser;
use crate::harness::objects::{With, list, node, pod, workload};

fn report_of(shell: &Shell, cluster: &Value) -> Browser {
    shell.write("cluster.json", cluster.to_string());
    shell.exits(1, "plimsoll audit --cluster cluster.json --team-label team -o html > audit.html");
    Browser::open(shell, "audit.html")
}

fn too_large(namespace: &str) -> Value {
    let large = workload("Deployment", "web", 1).requesting("memory", "9Gi");
    large.with(json!({"metadata": {"namespace": namespace}}))
}

#[test]
fn it_shows_findings_with_fixes_room_by_zone_and_the_grid() {
    let shell = Shell::new();
    let objects = (1..=4).map(node).chain([pod("cache", 4, "6Gi"), too_large("shop")]);
    let page = report_of(&shell, &list(objects));

    assert_eq!(page.visible("#findings summary"), ["shop 1 stuck"]);
    assert!(page.visible(".fixes li").contains(&"a memory request of 8Gi or less".into()));
    assert_eq!(page.visible("#room .name"), ["a", "b", "c"]);
    assert_eq!(
        page.visible("#room .row")[..2],
        ["node-4 0/4 6Gi/8Gi 1/110", "node-1 0/4 0Gi/8Gi 0/110"]
    );
    assert_eq!(page.visible("#room .bar.doubtful"), ["6Gi/8Gi"]);
    let terminal = shell.run("plimsoll what-if --cluster cluster.json").stdout;
    let terminal: Vec<_> = terminal
        .lines()
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect();
    let grid = page.visible("#what-if .row");
    assert_eq!(grid.len(), 7);
    assert_eq!(grid, terminal[1..8].iter().map(|row| row.replacen(':', "", 1)).collect::<Vec<_>>());
    assert_eq!(page.faults(), [""; 0]);
}

#[test]
fn at_5000_nodes_it_shows_a_page_at_a_time_and_finds_any_node() {
    let shell = Shell::new();
    let stuck = (0..30).map(|n| too_large(&format!("team-{n}")));
    let page = report_of(&shell, &list((1..=5000).map(node).chain(stuck)));

    assert_eq!(page.visible("#room .squares i").len(), 5000);
    assert_eq!([page.visible("#findings .group").len(), page.visible(".row").len()], [15, 15]);
    page.click("#what-if button");
    page.click("#room summary");
    assert_eq!([page.visible("#what-if .row").len(), page.visible("#room .row").len()], [215, 15]);

    page.type_into("#filter", "node-4999");
    assert_eq!(page.visible(".row td:first-child"), ["node-4999", "drain node-4999"]);
    assert_eq!(page.faults(), [""; 0]);
}

#[test]
fn nodes_do_not_look_empty_where_the_pods_are_hidden() {
    let shell = Shell::new();
    let marker = json!({"apiVersion": "plimsoll.dev/v1alpha1", "kind": "PlimsollSnapshot", "format": 1, "hidden": ["pods"]});
    shell.write("cluster.json", list([node(1), marker]).to_string());
    shell
        .accepts("plimsoll audit --cluster cluster.json -o html")
        .saying("Not known: cannot read pods")
        .not_saying("0Gi/8Gi");
}

#[test]
fn names_are_text_and_load_nothing() {
    let shell = Shell::new();
    let page = report_of(&shell, &hostile_cluster()[0]);
    for place in ["header p", "#findings .name", "#room .name", "#room td", "#what-if td"] {
        assert!(page.visible(place).concat().contains("<img src=x>"), "{place}");
    }
    assert!(page.visible("img").is_empty());
    assert_eq!(page.faults(), [""; 0]);
}

#[test]
fn it_shows_teams_the_preview_accepted_warnings_and_what_could_not_be_read() {
    let shell = Shell::new();
    let broken = workload("Deployment", "flux", 1).requesting("cpu", "${CPU}");
    shell.write("cluster/broken.json", broken.to_string());
    shell.exits(2, "cp $REPO/examples/first-day.yaml cluster; plimsoll audit --cluster cluster --team-label team -o html > audit.html");
    let page = Browser::open(&shell, "audit.html");

    assert!(page.visible("#what-if")[0].contains("could not be read"));
    assert!(page.visible("#errors li")[0].starts_with("cluster/broken.json:1: "));
    assert_eq!(
        page.visible("#teams .row"),
        ["team:shop 1 warning 1 note", "team:data 2 warnings 1 accepted"]
    );
    assert!(page.visible("#tally")[0].ends_with("1 would be denied, none restarts"));
    assert_eq!(page.visible("#preview .row td:nth-child(2)"), ["denied", "changed"]);
    assert_eq!(page.visible(".standing"), ["Accepted: a second replica needs a licence"]);
    assert!(
        page.visible("#findings .row")[0]
            .starts_with("warning blocks a deploy or a drain team:shop")
    );

    page.type_into("#filter", "team:data");
    assert_eq!(page.visible("#findings .name"), ["data"]);
    assert_eq!(page.visible("#preview .row td:first-child"), ["StatefulSet data/kafka team:data"]);
    assert_eq!(page.faults(), [""; 0]);
}

/// Otherwise the other tests would pass whatever a page did.
#[test]
fn the_browser_tells_of_a_script_that_fails_and_of_what_a_page_loads() {
    let shell = Shell::new();
    shell.write("bad.html", "<img src=x><script>missing()</script>");
    let faults = Browser::open(&shell, "bad.html").faults().join("\n");
    assert!(faults.contains("<img") && faults.contains("missing is not defined"), "{faults}");
}
