//! The policy kinds, and which of them apply to an object.

mod accept;
mod actors;
mod crd;
mod fields;
mod fit;
pub mod installer;
mod matching;
mod mode;
mod node_group;
pub mod operator;
mod releases;
mod scrape;
mod spread;
mod status;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::accept::{AcceptPolicySpec, Accepting};
pub use self::actors::Actors;
pub use self::crd::definitions;
pub use self::fit::{FitPolicySpec, Growth};
pub use self::installer::InstallerPolicySpec;
pub use self::matching::Match;
pub use self::mode::Mode;
pub use self::node_group::NodeGroup;
pub use self::operator::OperatorPolicySpec;
pub use self::releases::Moment;
pub use self::scrape::{Annotated, ScrapePolicySpec, ScrapeSync};
pub use self::spread::SpreadPolicySpec;
pub use self::status::PolicyStatus;
use crate::model::installers::Installers;
use crate::objects::meta::{Header, ObjectRef};
use crate::objects::redact::AllowList;
use crate::objects::yaml;
use crate::objects::{FieldError, read_quoting, read_value};

pub const GROUP: &str = "plimsoll.dev";
pub const API_VERSION: &str = "plimsoll.dev/v1alpha1";
/// Each kind with its plural.
pub const KINDS: [(&str, &str); 6] = [
    ("SpreadPolicy", "spreadpolicies"),
    ("ScrapePolicy", "scrapepolicies"),
    ("FitPolicy", "fitpolicies"),
    ("InstallerPolicy", "installerpolicies"),
    ("OperatorPolicy", "operatorpolicies"),
    ("AcceptPolicy", "acceptpolicies"),
];

const BUILT_IN: [&str; 17] = [
    include_str!("../../../policies/fit.yaml"),
    include_str!("../../../policies/scrape.yaml"),
    include_str!("../../../policies/spread.yaml"),
    include_str!("../../../policies/installer-aws-auth.yaml"),
    include_str!("../../../policies/installer-calico.yaml"),
    include_str!("../../../policies/installer-helmchartconfig.yaml"),
    include_str!("../../../policies/installer-istio.yaml"),
    include_str!("../../../policies/installer-kubeadm.yaml"),
    include_str!("../../../policies/installer-kubesphere.yaml"),
    include_str!("../../../policies/installer-openshift.yaml"),
    include_str!("../../../policies/operator-argo-rollouts.yaml"),
    include_str!("../../../policies/operator-cloudnative-pg.yaml"),
    include_str!("../../../policies/operator-eck.yaml"),
    include_str!("../../../policies/operator-kruise.yaml"),
    include_str!("../../../policies/operator-prometheus.yaml"),
    include_str!("../../../policies/operator-rabbitmq.yaml"),
    include_str!("../../../policies/operator-strimzi.yaml"),
];

/// One valid policy of any kind.
#[derive(Debug, Clone)]
pub struct Policy {
    pub name: String,
    spec: Spec,
}

#[derive(Debug, Clone)]
enum Spec {
    Spread(SpreadPolicySpec),
    Scrape(ScrapePolicySpec),
    Fit(FitPolicySpec),
    Installer(Box<InstallerPolicySpec>),
    Operator(Box<OperatorPolicySpec>),
    Accept(Accepting),
}

pub fn is_policy(object: &ObjectRef) -> bool {
    object.group() == GROUP && KINDS.iter().any(|(kind, _)| *kind == object.kind)
}

impl Policy {
    /// Reads and checks a policy object.
    pub fn read(object: &Value) -> Result<Self, FieldError> {
        let Header { api_version, kind, metadata } = read_value(object.clone())?;
        if api_version != API_VERSION {
            return Err(FieldError::new(
                "apiVersion",
                format!("expected {API_VERSION}, found {api_version:?}"),
            ));
        }
        if metadata.name.is_empty() {
            return Err(FieldError::new("metadata.name", "a policy needs a name"));
        }
        let spec = match kind.as_str() {
            "SpreadPolicy" => Spec::Spread(read_spec(object, SpreadPolicySpec::check)?),
            "ScrapePolicy" => Spec::Scrape(read_spec(object, ScrapePolicySpec::check)?),
            "FitPolicy" => Spec::Fit(read_spec(object, FitPolicySpec::check)?),
            "InstallerPolicy" => {
                Spec::Installer(Box::new(read_spec(object, InstallerPolicySpec::check)?))
            }
            "OperatorPolicy" => {
                Spec::Operator(Box::new(read_spec(object, OperatorPolicySpec::check)?))
            }
            "AcceptPolicy" => {
                Spec::Accept(read_spec(object, AcceptPolicySpec::check)?.named(&metadata.name)?)
            }
            _ => {
                let kinds = KINDS.map(|(kind, _)| kind).join(", ");
                return Err(FieldError::new(
                    "kind",
                    format!("expected one of {kinds}, found {kind:?}"),
                ));
            }
        };
        Ok(Self { name: metadata.name, spec })
    }

    /// The copy of `policies/` inside the binary.
    pub fn built_in() -> Vec<Self> {
        let documents = BUILT_IN.iter().flat_map(|text| yaml::documents(text).unwrap_or_default());
        documents.filter_map(|object| Self::read(&object).ok()).collect()
    }

    /// The built-in policies stand in where none sets a rule.
    pub fn or_built_in(policies: Vec<Self>) -> Vec<Self> {
        if Self::set_rules(&policies) { policies } else { [Self::built_in(), policies].concat() }
    }

    /// Policies that only accept warnings are added to whichever others apply, and replace none.
    pub fn set_rules(policies: &[Self]) -> bool {
        policies.iter().any(|policy| !matches!(policy.spec, Spec::Accept(_)))
    }

    /// One that guards a config.
    pub fn as_installer(&self) -> Option<&InstallerPolicySpec> {
        if let Spec::Installer(spec) = &self.spec
            && spec.has_config()
        {
            Some(spec)
        } else {
            None
        }
    }

    pub fn as_operator(&self) -> Option<&OperatorPolicySpec> {
        if let Spec::Operator(spec) = &self.spec { Some(spec) } else { None }
    }

    pub fn mode(&self) -> Mode {
        match &self.spec {
            Spec::Spread(spec) => spec.mode,
            Spec::Scrape(spec) => spec.mode,
            Spec::Fit(spec) => spec.mode,
            Spec::Installer(spec) => spec.mode,
            Spec::Operator(spec) => spec.mode,
            Spec::Accept(_) => Mode::Enforce,
        }
    }
}

fn read_spec<S: DeserializeOwned>(
    object: &Value,
    check: fn(&S) -> Result<(), FieldError>,
) -> Result<S, FieldError> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Body<S> {
        spec: S,
    }
    let mut body = object.clone();
    if let Some(fields) = body.as_object_mut() {
        fields.retain(|key, value| {
            !value.is_null()
                && !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status")
        });
        fields.entry("spec").or_insert_with(|| serde_json::json!({}));
    }
    let Body { spec } = read_quoting(body)?;
    check(&spec)?;
    Ok(spec)
}

/// What holds for every policy of one installation.
#[derive(Debug, Clone)]
pub struct Settings {
    /// No policy goes further than this.
    pub cap: Mode,
    /// Left alone unless a policy names them.
    pub exempt_namespaces: Vec<String>,
    /// The user that Plimsoll writes as, if that is known.
    pub own_user: Option<String>,
}

impl Settings {
    pub fn is_exempt(&self, namespace: &str) -> bool {
        self.exempt_namespaces.iter().any(|exempt| exempt == namespace)
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { cap: Mode::Enforce, exempt_namespaces: vec!["kube-system".into()], own_user: None }
    }
}

/// A policy in force, with its mode capped.
#[derive(Debug, Clone)]
pub struct Active<S> {
    pub name: String,
    pub mode: Mode,
    pub spec: S,
}

/// The policies in force. Each list is ordered strictest first, then by name.
#[derive(Debug, Clone, Default)]
pub struct Policies {
    pub spread: Vec<Active<SpreadPolicySpec>>,
    pub scrape: Vec<Active<ScrapePolicySpec>>,
    pub fit: Vec<Active<FitPolicySpec>>,
    /// Those that guard a config.
    pub installer: Vec<Active<InstallerPolicySpec>>,
    /// Those that select releases or add kinds, and any other that has no config.
    pub resets: Vec<Active<InstallerPolicySpec>>,
    pub installers: Installers,
    /// The kinds whose resets are told.
    pub reset_kinds: Vec<ObjectRef>,
    pub operator: Vec<Active<OperatorPolicySpec>>,
    pub accept: Vec<Accepting>,
    pub settings: Settings,
}

impl Policies {
    pub fn allow_list(&self) -> AllowList {
        let own = self.scrape.iter().map(|policy| policy.spec.prefix.clone());
        AllowList {
            scrape_prefixes: own.chain([ScrapePolicySpec::default().prefix]).collect(),
            release_marks: self.installers.annotations().map(Into::into).collect(),
        }
    }

    pub fn new(mut policies: Vec<Policy>, settings: Settings) -> Self {
        policies.sort_by(|a, b| b.mode().cmp(&a.mode()).then_with(|| a.name.cmp(&b.name)));
        let mut set = Self { settings, ..Self::default() };
        let mut installers = Vec::new();
        for policy in policies {
            let (mode, name) = (policy.mode().min(set.settings.cap), policy.name);
            match policy.spec {
                Spec::Spread(spec) => set.spread.push(Active { name, mode, spec }),
                Spec::Scrape(spec) => set.scrape.push(Active { name, mode, spec }),
                Spec::Fit(spec) => set.fit.push(Active { name, mode, spec }),
                Spec::Installer(spec) => {
                    installers.extend_from_slice(&spec.installers);
                    set.add_installer(Active { name, mode, spec: *spec });
                }
                Spec::Operator(spec) => set.operator.push(Active { name, mode, spec: *spec }),
                Spec::Accept(accepting) => set.accept.push(accepting),
            }
        }
        set.installers = Installers::with(installers);
        set.reset_kinds = releases::kinds(&set);
        set
    }

    fn add_installer(&mut self, policy: Active<InstallerPolicySpec>) {
        let spec = &policy.spec;
        if !spec.has_config() || spec.releases.is_some() || !spec.kinds.is_empty() {
            self.resets.push(policy.clone());
        }
        if spec.has_config() {
            self.installer.push(policy);
        }
    }

    pub fn len(&self) -> usize {
        self.spread.len()
            + self.scrape.len()
            + self.fit.len()
            + self.installer.len()
            + self.resets.iter().filter(|policy| !policy.spec.has_config()).count()
            + self.operator.len()
            + self.accept.len()
    }

    /// The operator policies for the kind of an object.
    pub fn operators_of(
        &self,
        object: &ObjectRef,
    ) -> impl Iterator<Item = &Active<OperatorPolicySpec>> {
        self.operator.iter().filter(|policy| policy.spec.resource.is_kind_of(object))
    }

    /// Whether an operator policy describes the kind of an object.
    pub fn describe(&self, object: &ObjectRef) -> bool {
        self.operators_of(object).next().is_some()
    }

    /// The kinds that operator policies need to have in the index, each in one version.
    pub fn custom_kinds(&self) -> Vec<ObjectRef> {
        let mut kinds: Vec<ObjectRef> = Vec::new();
        for kind in self.operator.iter().flat_map(|policy| policy.spec.kinds()) {
            if !kinds.iter().any(|earlier| earlier.covers(&kind)) {
                kinds.push(kind);
            }
        }
        kinds
    }

    /// What operator policies read in objects of a kind.
    pub fn reads_of(&self, kind: &ObjectRef) -> operator::Reads {
        self.operator.iter().flat_map(|policy| policy.spec.reads_of(kind)).collect()
    }

    /// The mode of each policy that can patch an object.
    pub fn mutating_modes(&self) -> impl Iterator<Item = Mode> {
        let restoring = self.installer.iter().filter(|policy| policy.spec.restores_state());
        let spread = self.spread.iter().map(|policy| policy.mode);
        let scrape = self.scrape.iter().map(|policy| policy.mode);
        spread.chain(scrape).chain(restoring.map(|policy| policy.mode))
    }

    /// The objects that installer policies need to have in the index.
    pub fn installer_objects(&self) -> std::collections::BTreeSet<ObjectRef> {
        self.watched_objects().cloned().collect()
    }

    /// The same, with repeats and without copying.
    pub fn watched_objects(&self) -> impl Iterator<Item = &ObjectRef> {
        self.installer.iter().flat_map(|policy| policy.spec.watched_objects())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_file_in_policies_is_valid_and_built_in() {
        let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/policies")).unwrap();
        let texts: Vec<_> =
            files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        assert_eq!(texts.len(), BUILT_IN.len());
        for text in &texts {
            assert!(BUILT_IN.contains(&text.as_str()));
            for object in yaml::documents(text).unwrap() {
                assert_eq!(Policy::read(&object).unwrap().mode(), Mode::Enforce);
            }
        }
    }

    #[test]
    fn a_bad_policy_names_its_field() {
        let config =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "namespace": "a", "name": "b"});
        for (kind, spec, field) in [
            ("FitPolicy", json!({"mode": "enforcing"}), "spec.mode"),
            ("FitPolicy", json!({"growht": "Auto"}), "spec.growht"),
            (
                "FitPolicy",
                json!({"match": {"objectSelector": {"matchExpressions": [{"key": "a", "operator": "In"}]}}}),
                "spec.match.objectSelector.matchExpressions[0].values",
            ),
            (
                "FitPolicy",
                json!({"growth": "Fixed", "nodeGroups": [{"name": "a"}]}),
                "spec.nodeGroups",
            ),
            ("FitPolicy", json!({"nodeGroups": [{"name": ""}]}), "spec.nodeGroups[0].name"),
            (
                "FitPolicy",
                json!({"nodeGroups": [{"name": "a", "allocatable": {"cpu": "four"}}]}),
                "spec.nodeGroups[0].allocatable",
            ),
            (
                "FitPolicy",
                json!({"nodeGroups": [{"name": "a", "taints": [{"key": "a", "effect": "No"}]}]}),
                "spec.nodeGroups[0].taints[0].effect",
            ),
            ("SpreadPolicy", json!({"value": "x"}), "spec"),
            (
                "SpreadPolicy",
                json!({"topologySpread": [{"topologyKey": "a", "maxSkew": 0}]}),
                "spec.topologySpread[0].maxSkew",
            ),
            (
                "SpreadPolicy",
                json!({"antiAffinity": [{"topologyKey": "a b"}]}),
                "spec.antiAffinity[0].topologyKey",
            ),
            ("AcceptPolicy", json!({"codes": ["fit-quota"], "reason": "a"}), "spec.codes"),
            ("AcceptPolicy", json!({"codes": ["fit-rivals"]}), "spec.reason"),
            (
                "AcceptPolicy",
                json!({"codes": ["fit-rivals"], "reason": "a", "until": "May"}),
                "spec.until",
            ),
            ("ScrapePolicy", json!({"prefix": "a b/"}), "spec.prefix"),
            (
                "InstallerPolicy",
                json!({"config": {"apiVersion": "v1", "kind": "ConfigMap"}}),
                "spec.config.name",
            ),
            (
                "InstallerPolicy",
                json!({"config": config, "protected": ["a..b"]}),
                "spec.protected[0]",
            ),
        ] {
            let error = Policy::read(
                &json!({"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": "p"}, "spec": spec}),
            );
            assert_eq!(error.unwrap_err().field.to_string(), field);
        }
    }

    #[test]
    fn the_cap_lowers_every_policy() {
        let policies =
            Policies::new(Policy::built_in(), Settings { cap: Mode::Audit, ..Settings::default() });
        assert!(
            policies.fit.iter().all(|policy| policy.mode == Mode::Audit)
                && !policies.fit.is_empty()
        );
    }
}
