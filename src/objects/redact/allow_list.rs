//! The text in Kubernetes' own fields that a rule reads. Keys, numbers and booleans always stay.

use std::sync::LazyLock;

use foldhash::HashSet;
use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use serde_json::{Map, Value};

use super::{HIDDEN, StandIn, may_hold_a_credential, unnumbered};
use crate::objects::meta::{POD_DEFAULT_ANNOTATIONS, is_relevant_annotation};
use crate::objects::scrape::{RECORD, setting_name};
use crate::objects::security::UNCONFINED;
use crate::objects::text::lists;

/// Mappings and lists that hold only labels, names and quantities.
const WHOLE: &str = "labels matchLabels selector nodeSelector nodeTopology allowedTopologies \
    affinity nodeAffinity topologySpreadConstraints tolerations taints requirements \
    resources requests limits overhead allocatable capacity hard used scopes scopeSelector \
    accessModes capabilities strategy updateStrategy \
    ownerReferences claimRef scaleTargetRef nodeClassRef";

/// Single fields, by the name of the mapping or list that holds them. Some are read only to merge a
/// list by its key, or to tell a default from a change.
const FIELDS: &[(&str, &str)] = &[
    ("", "apiVersion kind provisioner volumeBindingMode preemptionPolicy storageClassName"),
    ("", "capacity maximumVolumeSize"),
    ("metadata", "name generateName namespace creationTimestamp deletionTimestamp"),
    ("spec", "nodeName schedulerName priorityClassName preemptionPolicy runtimeClassName"),
    ("spec", "serviceAccountName serviceAccount restartPolicy dnsPolicy"),
    ("spec", "type podManagementPolicy managedBy storageClassName volumeName volumeMode"),
    ("spec", "minAvailable maxUnavailable unhealthyPodEvictionPolicy extendedResourceName"),
    ("spec", "volumeAttributesClassName"),
    ("status", "phase reason resize startTime declaredFeatures"),
    ("conditions", "type status reason lastTransitionTime"),
    ("containers initContainers", "name image imagePullPolicy restartPolicy"),
    ("containers initContainers", "terminationMessagePolicy"),
    ("env volumes imagePullSecrets schedulingGates resourceClaims sysctls os drivers", "name"),
    ("restartPolicyRules", "action"),
    ("ports", "name protocol hostIP targetPort"),
    ("volumeMounts", "name mountPath"),
    ("volumeDevices", "devicePath"),
    ("volumeClaimTemplates", "apiVersion kind"),
    ("hostAliases", "ip"),
    ("hostPath", "path type"),
    ("persistentVolumeClaim", "claimName"),
    ("emptyDir", "sizeLimit"),
    ("csi", "driver volumeHandle"),
    ("image", "pullPolicy"),
    ("fieldRef", "apiVersion"),
    ("resourceFieldRef", "divisor"),
    ("httpGet", "scheme"),
    ("securityContext", "procMount"),
    ("seccompProfile appArmorProfile", "type"),
    ("seLinuxOptions", "type user role"),
];

/// What the API server fills into fields that are otherwise hidden.
const DEFAULTS: [&str; 3] = ["", "/", "/dev/termination-log"];
/// The conditions whose message a finding quotes, each with its status.
const COMPLAINTS: [(&str, &str); 3] =
    [("PodScheduled", "False"), ("ReplicaFailure", "True"), ("Progressing", "False")];

const ANNOTATIONS: &str = "plimsoll.dev/spread-injected plimsoll.dev/scrape-source \
    plimsoll.dev/scrape-sync plimsoll.dev/allow-pending plimsoll.dev/allow-reset \
    plimsoll.dev/allow-restart plimsoll.dev/accept volume.beta.kubernetes.io/storage-class \
    storageclass.kubernetes.io/is-default-class storageclass.beta.kubernetes.io/is-default-class";
/// The values of an annotation that switches a sidecar or scraping.
const SWITCHES: &str = "enabled disabled yes no on off ingress http https pushgateway";

fn is_whole(key: &str) -> bool {
    static KEYS: LazyLock<HashSet<&str>> = LazyLock::new(|| WHOLE.split(' ').collect());
    KEYS.contains(key)
}

pub struct AllowList {
    /// Those of the annotations that ask for scraping.
    pub scrape_prefixes: Vec<String>,
    /// The annotations by which an object names its installer and its release.
    pub release_marks: Vec<String>,
}

impl AllowList {
    /// Replaces all other text in the value that these `keys` lead to, from the top of an object.
    pub fn hide(&self, keys: &[&str], value: &mut Value, stand_in: StandIn) {
        let (holders, key) = match keys {
            [holders @ .., key] => (holders, *key),
            [] => (keys, ""),
        };
        if !holders.iter().any(|holder| is_whole(holder)) {
            self.hide_field(holders.last().unwrap_or(&""), key, value, stand_in);
        }
    }

    pub fn hide_in_patch(&self, patch: &mut [PatchOperation]) {
        for operation in patch {
            let (PatchOperation::Add(AddOperation { path, value })
            | PatchOperation::Replace(ReplaceOperation { path, value })) = operation
            else {
                continue;
            };
            let keys = path.tokens().filter(|token| token.to_index().is_err());
            let keys: Vec<_> = keys.map(|token| token.decoded().into_owned()).collect();
            self.hide(&keys.iter().map(String::as_str).collect::<Vec<_>>(), value, &mut unnumbered);
        }
    }

    fn hide_field(&self, holder: &str, key: &str, value: &mut Value, stand_in: StandIn) {
        match value {
            Value::String(text) if holder == "annotations" => {
                if key == RECORD {
                    *text = self.record_without_secrets(text);
                } else if !self.keeps_annotation(key, text) {
                    *value = stand_in(value);
                }
            }
            Value::String(text) if !keeps_field(holder, key, text) => *value = stand_in(value),
            Value::Array(_) | Value::Object(_) if is_whole(key) => {}
            Value::Array(items) => {
                items.iter_mut().for_each(|item| self.hide_field(holder, key, item, stand_in));
            }
            Value::Object(fields) => self.hide_fields(key, fields, stand_in),
            _ => {}
        }
    }

    fn hide_fields(&self, holder: &str, fields: &mut Map<String, Value>, stand_in: StandIn) {
        let is_complaint = holder == "conditions" && is_complaint(fields);
        let record = fields.get(RECORD).and_then(Value::as_str);
        let copied: Value = record.and_then(|text| text.parse().ok()).unwrap_or_default();
        for (key, value) in fields {
            if copied.get(key) == Some(value) {
                // It must stay equal to its record, and to the Service's own annotation.
                self.hide_field(holder, key, value, &mut |_| HIDDEN.into());
            } else if !(is_complaint && key == "message") {
                self.hide_field(holder, key, value, stand_in);
            }
        }
    }

    fn record_without_secrets(&self, record: &str) -> String {
        let Ok(mut copied) = record.parse::<Value>() else { return HIDDEN.into() };
        self.hide_field("", "annotations", &mut copied, &mut |_| HIDDEN.into());
        copied.to_string()
    }

    /// A scrape parameter, or a query in the path, is where a token goes.
    pub fn keeps_annotation(&self, key: &str, value: &str) -> bool {
        let mut names = self.scrape_prefixes.iter().filter_map(|prefix| setting_name(key, prefix));
        let is_scrape_setting =
            names.any(|name| !name.starts_with("param_")) && !may_hold_a_credential(value);
        let is_port = key.ends_with("port") && value.parse::<u16>().is_ok();
        matches!(value, "" | "true" | "false" | UNCONFINED)
            || lists(ANNOTATIONS, key)
            || POD_DEFAULT_ANNOTATIONS.contains(&key)
            || self.release_marks.iter().any(|mark| mark == key)
            || is_scrape_setting
            || (is_relevant_annotation(key) && (is_port || lists(SWITCHES, value)))
    }
}

fn keeps_field(holder: &str, key: &str, text: &str) -> bool {
    static PAIRS: LazyLock<HashSet<(&str, &str)>> = LazyLock::new(|| {
        let each = FIELDS.iter().flat_map(|(holders, keys)| {
            holders.split(' ').flat_map(|holder| keys.split(' ').map(move |key| (holder, key)))
        });
        each.collect()
    });
    DEFAULTS.contains(&text) || PAIRS.contains(&(holder, key))
}

fn is_complaint(condition: &Map<String, Value>) -> bool {
    let field = |key| condition.get(key).and_then(Value::as_str).unwrap_or_default();
    COMPLAINTS.contains(&(field("type"), field("status")))
}
