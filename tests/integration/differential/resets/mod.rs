//! Random hand edits, and then a real deploy: was each value that it reset foretold, and no other?
//!
//! `check` knows the next manifest, and is judged on every value. The warning at the edit and the audit
//! do not, so they are judged on the values that the next manifest leaves as they were.

mod generate;

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde_json::{Value, json};

use self::generate::{Case, KINDS, Knob, keyed, knobs, listed};
use super::setting;
use crate::chart;
use crate::harness::objects::With;
use crate::harness::{ControlPlane, eventually, wait_for};

/// Each with its flag for server-side apply.
const TOOLS: [(&str, bool); 4] =
    [("helm", false), ("helm", true), ("kubectl", false), ("kubectl", true)];

#[derive(Default, Debug)]
struct Score {
    reset: usize,
    foretold: usize,
    /// Foretold, though it stayed.
    wrong: usize,
}

struct Trial<'a> {
    plane: &'a ControlPlane,
    seed: u64,
    case: Case<'a>,
    /// Also its folder.
    namespace: String,
    tool: (&'static str, bool),
}

#[test]
fn random_resets_are_foretold() {
    let (first, count) = (setting("PLIMSOLL_SEED", 1), setting("PLIMSOLL_CASES", 12));
    let plane = ControlPlane::with_nodes(2);
    plane.define("monitoring.coreos.com/v1", "Prometheus", "Namespaced");
    let _replicas = chart::install(
        &plane,
        "--set mode=warn,policies.fit.enabled=false,policies.scrape.spec.mode=audit",
    );
    eventually("operators' resources are sent", || {
        plane
            .accepts("kubectl get validatingwebhookconfigurations -o json")
            .stdout
            .contains("prometheuses")
    });

    let (knobs, seeds) = (knobs(), Mutex::new(first..first + count));
    let scores = Mutex::new(BTreeMap::<&str, Score>::new());
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                while let Some(seed) = seeds.lock().map(|mut seeds| seeds.next()).unwrap() {
                    let tool = TOOLS[usize::try_from(seed % 4).unwrap()];
                    let (case, namespace) = (Case::new(seed, &knobs), format!("case-{seed}"));
                    Trial { plane: &plane, seed, case, namespace, tool }.run(&knobs, &scores);
                }
            });
        }
    });

    let scores = scores.into_inner().unwrap();
    for (by, Score { reset, foretold, wrong }) in &scores {
        println!("{count} cases, {by}: {foretold} of {reset} foretold, and {wrong} that stayed");
    }
    assert!(scores.values().all(|score| score.wrong == 0 && score.foretold > 0));
    assert!(scores["check"].foretold * 100 >= scores["check"].reset * 98);
}

impl Trial<'_> {
    fn run(&self, knobs: &[Knob], scores: &Mutex<BTreeMap<&str, Score>>) {
        let Self { plane, namespace, case, seed, tool } = self;
        plane.accepts(&format!("kubectl create namespace {namespace}"));
        self.write(&case.first);
        plane.accepts(&self.deploy());
        let deployed = self.live();
        let at_the_edit: String = case
            .edits
            .iter()
            .map(|(knob, value, how)| self.edit(knob, value.clone(), *how))
            .collect();
        let edited = self.live();
        self.await_the_record(&at_the_edit);

        let audit = plane.run(&format!("plimsoll audit -n {namespace}")).stdout;
        self.write(&case.next);
        let input = if tool.0 == "helm" { "--release app" } else { "" };
        let folder = if tool.0 == "helm" { "" } else { "/templates" };
        let check = format!("plimsoll check {namespace}{folder} {input} -n {namespace}");
        let live_check = plane.run(&check).stdout;
        let from_snapshot = plane
            .run(&format!(
                "plimsoll snapshot > {namespace}.json; {check} --cluster {namespace}.json"
            ))
            .stdout;

        let mut run = plane.run(&self.deploy());
        let (mut at_the_deploy, has_failed) = (run.stderr.clone(), run.code != 0);
        let conflicts = run.stderr.replace("[name=\"", "[").replace("\"]", "]");
        if has_failed {
            assert!(tool.1 && run.stderr.contains("conflict"), "seed {seed}: {run:?}");
            run = plane.accepts(&format!("{} --force-conflicts", self.deploy()));
            at_the_deploy += &run.stderr;
        }
        assert_eq!(
            live_check.contains("fails on a conflict"),
            has_failed,
            "seed {seed}: {live_check}{at_the_deploy}"
        );
        let after = self.live();
        // A field can fail a deploy though its value stays: in another spelling, or as a mapping that
        // is owned whole.
        let has_conflicted = |field: &str| conflicts.contains(&format!(".{field}\n"));

        let value =
            |objects: &[Value; 4], knob: &Knob| objects[knob.kind].pointer(&knob.pointer).cloned();
        let is_reset = |knob: &Knob| {
            let had_several =
                value(&edited, knob).is_some_and(|replicas| replicas.as_u64() > Some(1));
            let is_dropped = knob.is_replicas() && had_several && value(&case.next, knob).is_none();
            let is_respelled = knob.field().contains("containers") && has_conflicted(&knob.field());
            is_respelled
                || (value(&edited, knob) != value(&after, knob)
                    && (is_dropped || value(&edited, knob) != value(&deployed, knob)))
        };
        let is_unchanged = |knob: &Knob| value(&case.first, knob) == value(&case.next, knob);
        for (by, text, knows_the_manifest) in [
            ("check", &live_check, true),
            ("check on a snapshot", &from_snapshot, true),
            ("the deploy", &at_the_deploy, true),
            ("the edit", &at_the_edit, false),
            ("the audit", &audit, false),
        ] {
            let mut scores = scores.lock().unwrap();
            let score = scores.entry(by).or_default();
            let told = self.fields_in(text);
            let is_about = |(kind, field): &(usize, String), knob: &Knob| {
                *kind == knob.kind && knob.field().starts_with(field)
            };
            let is_judged = |knob: &&Knob| knows_the_manifest || is_unchanged(knob);
            for knob in knobs.iter().filter(is_judged).filter(|knob| is_reset(knob)) {
                score.reset += 1;
                if told.iter().any(|own| is_about(own, knob)) {
                    score.foretold += 1;
                } else {
                    println!(
                        "seed {seed}, {tool:?}: {by} missed {} {}: {:?}",
                        KINDS[knob.kind],
                        knob.field(),
                        [&deployed, &edited, &after]
                            .map(|objects| value(objects, knob).unwrap_or_default().to_string())
                    );
                }
            }
            for own in &told {
                let mut about = knobs.iter().filter(|knob| is_about(own, knob));
                if !about.any(|knob| is_reset(knob) || !is_judged(&knob)) && !has_conflicted(&own.1)
                {
                    score.wrong += 1;
                    println!(
                        "seed {seed}, {tool:?}: {by} is wrong about {own:?}: {}",
                        text.replace('\n', " ")
                    );
                }
            }
        }
        plane.accepts(&format!(
            "kubectl -n {namespace} delete deploy,cm,svc,prometheus,secret --all"
        ));
    }

    fn write(&self, objects: &[Value; 4]) {
        let namespace = &self.namespace;
        self.plane.write(
            &format!("{namespace}/Chart.yaml"),
            "{apiVersion: v2, name: app, version: 1.0.0}",
        );
        for (kind, object) in KINDS.iter().zip(objects) {
            let text = serde_saphyr::to_string(&listed(object.clone())).unwrap();
            self.plane.write(&format!("{namespace}/templates/{kind}.yaml"), text);
        }
    }

    fn deploy(&self) -> String {
        let Self { namespace, tool: (tool, is_server_side), .. } = self;
        let verb = match *tool {
            "helm" => format!("upgrade --install app {namespace}"),
            _ => format!("apply -f {namespace}/templates"),
        };
        format!("{tool} {verb} -n {namespace} --server-side={is_server_side}")
    }

    fn get(&self, kind: usize) -> Value {
        let (group, plural) = [
            ("apis/apps/v1", "deployments"),
            ("api/v1", "configmaps"),
            ("api/v1", "services"),
            ("apis/monitoring.coreos.com/v1", "prometheuses"),
        ][kind];
        let object =
            self.plane.api.get(&format!("/{group}/namespaces/{}/{plural}/app", self.namespace));
        let mut object = object.with(json!({"status": null, "metadata": {"managedFields": null}}));
        // A Deployment's version moves with its status, and only a custom resource needs one.
        if kind != 3 {
            object["metadata"].as_object_mut().unwrap().shift_remove("resourceVersion");
        }
        object
    }

    fn live(&self) -> [Value; 4] {
        [0, 1, 2, 3].map(|kind| keyed(self.get(kind)))
    }

    /// Returns the warnings.
    fn edit(&self, knob: &Knob, value: Option<Value>, how: u8) -> String {
        let (namespace, kind, live) = (&self.namespace, KINDS[knob.kind], self.get(knob.kind));
        let mut edited = keyed(live.clone());
        knob.set(&mut edited, value.clone());
        let (edited, file) = (listed(edited), format!("{namespace}-edit.json"));
        let command = match (how % 8, value) {
            (0..5, Some(replicas)) if knob.is_replicas() => {
                format!("kubectl scale {kind} app --replicas={replicas}")
            }
            (0..3, _) => format!("KUBE_EDITOR='cp {file}' kubectl edit {kind} app -o json"),
            (3, _) if knob.kind != 3 => format!("kubectl replace -f {file}"),
            _ => format!("kubectl patch {kind} app --type=json --patch-file {file}"),
        };
        let is_patch = command.contains("--patch-file");
        self.plane.write(
            &file,
            if is_patch { json!(json_patch::diff(&live, &edited)) } else { edited }.to_string(),
        );
        // A replace conflicts with a controller's write of the status.
        let run = wait_for(&command, || {
            Some(self.plane.run(&format!("{command} -n {namespace}")))
                .filter(|run| !run.stderr.contains("(Conflict)"))
        });
        assert_eq!(run.code, 0, "{run:?}");
        run.stderr
    }

    fn await_the_record(&self, warnings: &str) {
        let path = "/api/v1/namespaces/plimsoll-system/configmaps/plimsoll-hand-edits";
        let told = self.fields_in(warnings).len();
        eventually(&format!("these are recorded: {warnings}"), || {
            self.plane
                .api
                .send("GET", path, "")
                .1
                .matches(&format!("\\\"{}\\\",\\\"name\\\":\\\"app\\\"}}", self.namespace))
                .count()
                >= told
        });
    }

    /// The kind and the field of each reset in a text.
    fn fields_in(&self, text: &str) -> Vec<(usize, String)> {
        let mut found = Vec::new();
        for (kind, name) in KINDS.iter().enumerate() {
            for verb in ["reset", "resets"] {
                let rests = text
                    .split(&format!("{verb} {name} {}/app ", self.namespace))
                    .skip(1)
                    .map(String::from)
                    .collect::<Vec<_>>();
                found.extend(rests.iter().map(|rest| {
                    (kind, rest.split([' ', '\n']).next().unwrap().trim_end_matches('.').into())
                }));
            }
        }
        found.sort();
        found.dedup();
        found
    }
}
