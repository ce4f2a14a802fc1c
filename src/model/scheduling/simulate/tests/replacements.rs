//! What a replacement meets that its pod did not. Each case has a twin with room to spare.

use super::*;
use crate::model::scheduling::plugins::tests::{batch, pending};
use crate::model::scheduling::simulate::scale_up;
use crate::scene::objects::{DRIVER, attach_limit, csi_driver, disk, local_class};
use crate::scene::parsed;

#[test]
fn the_other_node_must_be_able_to_attach_its_disk() {
    for (limit, expected) in [(1, &["Fails", "attach"][..]), (2, &["Safe"])] {
        row("one disk is attached there", 2)
            .given([attach_limit("node-2", limit)])
            .given([disk("ours", "ReadWriteOnce"), disk("theirs", "ReadWriteOnce")].concat())
            .running(sized("web", "1Gi").mounting(&["ours"]), &[1])
            .running(sized("other", "1Gi").mounting(&["theirs"]), &[2])
            .drained(expected);
    }
}

#[test]
fn replicas_that_share_a_disk_need_one_node_for_all() {
    let sharing = |behaviour, nodes, memory, mode| {
        row(behaviour, nodes)
            .given(disk("data", mode))
            .given([csi_driver(json!({"attachRequired": true}))])
            .given((2..=nodes).map(|node| pod(&format!("other-{node}"), node, "3Gi")))
            .running(sized("web", memory).mounting(&["data"]), &[1, 1])
    };
    sharing("no node holds both", 3, "3Gi", "ReadWriteOnce").drained(&["Fails"]);
    sharing("the scheduler may part them", 3, "1Gi", "ReadWriteOnce").drained(&["Unsure"]);
    sharing("the only other node holds both", 2, "1Gi", "ReadWriteOnce").drained(&["Safe"]);
    sharing("any node can mount it", 3, "3Gi", "ReadWriteMany").drained(&["Safe"]);
}

#[test]
fn an_ephemeral_volume_needs_published_capacity() {
    let volume =
        json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": claim_spec()}}});
    for (capacity, expected) in [("512Mi", &["Fails", "free storage"][..]), ("2Gi", &["Safe"])] {
        let place = json!({"matchLabels": {HOSTNAME: "node-2"}});
        let published =
            json!({"storageClassName": "local", "capacity": capacity, "nodeTopology": place});
        row("it asks for 1Gi", 2)
            .given([local_class().with(json!({"provisioner": DRIVER}))])
            .given([csi_driver(json!({"storageCapacity": true}))])
            .given([object("storage.k8s.io/v1", "CSIStorageCapacity", "left").with(published)])
            .running(sized("web", "1Gi").with_pod(json!({"volumes": [volume]})), &[1])
            .drained(expected);
    }
}

#[test]
fn a_newer_limit_range_sizes_the_replacement() {
    for (default, expected) in [("9Gi", "Fails"), ("7Gi", "Safe")] {
        let limits = json!([{"type": "Container", "defaultRequest": {"memory": default}}]);
        row("the pod requests nothing", 2)
            .running(workload("Deployment", "web", 0), &[1])
            .given([object("v1", "LimitRange", "newer").with(json!({"spec": {"limits": limits}}))])
            .drained(&[expected]);
    }
}

#[test]
fn an_ignored_resource_strands_no_pod() {
    let needy = || {
        row("only its own node lists the resource", 2)
            .given([node(1).with(json!({"status": {"allocatable": {"example.com/key": "1"}}}))])
            .running(workload("Deployment", "web", 0).requesting("example.com/key", "1"), &[1])
    };
    needy().drained(&["Fails"]);
    Row { ignored: vec!["example.com/key".into()], ..needy() }.drained(&["Safe"]);
}

#[test]
fn an_affinity_whose_only_target_is_pending_proves_no_failure() {
    let affinity = json!({"affinity": {"podAffinity": {REQUIRED: [term("db", ZONE)]}}});
    let beside = |behaviour, target| {
        row(behaviour, 2)
            .given(target)
            .running(sized("web", "1Gi").with_pod(affinity.clone()), &[1])
    };
    beside("it may get a node", Some(pending(bare("db", 2)))).drained(&["Unsure"]);
    beside("it has one", Some(bare("db", 2))).drained(&["Safe"]);
    beside("there is none", None).drained(&["Fails"]);
}

#[test]
fn an_injected_sidecar_goes_through_admission_too() {
    let web = workload("Deployment", "web", 1).limited_to("cpu", "1");
    let proxy = json!({"name": "proxy", "resources": {"limits": {"cpu": "2"}}});
    let mut made = revision(&web, "h", &[1]);
    let pod = made.iter_mut().find(|object| object["kind"] == "Pod").unwrap();
    pod["spec"]["containers"].as_array_mut().unwrap().push(proxy);
    for (most, expected) in [("500m", "Fails"), ("1", "Unsure"), ("2", "Safe")] {
        let limits = json!([{"type": "Container", "max": {"cpu": most}}]);
        row("its own container has a limit of 1, and the sidecar of 2", 2)
            .given(made.clone())
            .given([
                web.clone(),
                object("v1", "LimitRange", "newer").with(json!({"spec": {"limits": limits}})),
            ])
            .drained(&[expected]);
    }
}

#[test]
fn a_pod_below_a_partition_does_not_get_the_new_template() {
    let old = db().with(json!({"spec": {"replicas": 1}}));
    for (partition, expected) in [(1, "Safe"), (0, "Unsure")] {
        let strategy = json!({"updateStrategy": {"rollingUpdate": {"partition": partition}}});
        let new = old
            .clone()
            .with(json!({"spec": strategy}))
            .with_pod(json!({"nodeSelector": {"pool": "new"}}));
        row("no node has the new label", 2)
            .given(pods_of(&old, &[1]))
            .given([new])
            .drained(&[expected]);
    }
}

#[test]
fn new_replicas_are_charged_the_limits_of_the_running_ones() {
    let web = workload("StatefulSet", "web", 1).requesting("cpu", "1").limited_to("cpu", "1");
    let running = pods_of(&web, &[1]).remove(0).limited_to("cpu", "3");
    for (hard, expected) in [("5", Verdict::Unsure), ("6", Verdict::Safe)] {
        let spec = json!({"spec": {"hard": {"limits.cpu": hard}}});
        let scene =
            Scene::new([node(1), running.clone(), object("v1", "ResourceQuota", "q").with(spec)]);
        let web = parsed(&web);
        let set = web.pod_sets().next().unwrap();
        let (batch, own) = (batch(&scene, set), scene.context().cluster.pods.own(set, true));
        assert_eq!(scale_up(&batch, &own).unwrap().verdict, expected, "{hard}");
    }
}
