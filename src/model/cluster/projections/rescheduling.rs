//! What decides where a running pod's replacement can go, and what is lost when the pod leaves.
//!
//! A webhook may have added to any pod, and an operator's pods have no template in the index. So
//! this is read from the pod itself. Most pods say the same, and share one copy.

use internment::ArcIntern;

use crate::objects::affinity::{PodTerm, SpreadConstraint};
use crate::objects::labels::Labels;
use crate::objects::meta::Meta;
use crate::objects::pod::{Container, PodSpec};
use crate::objects::resources::Amounts;
use crate::objects::security::Breaches;
use crate::objects::selector::{NodeSelector, Operator};
use crate::objects::taint::{Taint, UNREACHABLE};
use crate::objects::volume::{Claim, Volume};
use crate::objects::workload::TEMPLATE_HASH;

const MIRROR: &str = "kubernetes.io/config.mirror";
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own about a pod")]
pub struct Rescheduling {
    /// It is a DaemonSet's or a static pod, which a drain leaves alone. Nothing else is read of it.
    pub stays_with_node: bool,
    pub node_selector: Labels,
    pub node_affinity: Option<NodeSelector>,
    /// These two have their `matchLabelKeys` merged into their selectors.
    pub affinity: Box<[PodTerm]>,
    pub spread: Box<[SpreadConstraint]>,
    pub claims: Box<[PodClaim]>,
    pub local_data: Box<[LocalData]>,
    pub node_features: Vec<&'static str>,
    /// What it holds beyond its requests, until its node has carried out a resize.
    pub unreleased: Amounts,
    pub never_preempts: bool,
    pub runs_to_completion: bool,
    /// It asks Karpenter to leave its node alone.
    pub is_not_to_disrupt: bool,
    /// It tolerates an unreachable node for ever, and so is never evicted from one.
    pub outlasts_node: bool,
    pub unmodelled: Option<Unmodelled>,
    /// The standards of Pod Security that would refuse it.
    pub breaks: Breaches,
    /// It stands in for a template that the index cannot have.
    pub own_spec: Option<Box<PodSpec>>,
    /// Where it has several, since a webhook may have injected some. Init containers come first.
    pub containers: Box<[ArcIntern<Container>]>,
    pub init_containers: usize,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PodClaim {
    pub name: ClaimName,
    /// `None` if the claim must exist.
    pub template: Option<ClaimTemplate>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ClaimTemplate {
    /// Each pod gets a new claim.
    Ephemeral(Box<Claim>),
    /// A pod gets one unless there is one of that name, as in a StatefulSet.
    Kept(Box<Claim>),
}

/// A claim's name with the pod's own name cut out, so that a StatefulSet's pods share it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ClaimName {
    before: Box<str>,
    /// `None` if the pod's name is not in it.
    after: Option<Box<str>>,
}

/// A volume whose content does not follow the pod to another node.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LocalData {
    /// By the volume's name.
    EmptyDir(Box<str>),
    Ephemeral(Box<str>),
    /// By its path. It is one that the pod can write to.
    HostPath(Box<str>),
    /// By the claim's name. It is a local volume, on a node whose disks are not kept.
    Claim(Box<str>),
}

/// Something besides the modelled filters that has a say in where the pod goes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Unmodelled {
    OtherScheduler(Box<str>),
    ResourceClaims,
    /// It has so many rules that the index has kept none.
    TooLarge,
}

impl Rescheduling {
    pub fn of(meta: &Meta, spec: &PodSpec) -> Self {
        let controller = meta.controller();
        let is_made_by = |group, kind| controller.is_some_and(|owner| owner.is_a(group, kind));
        if is_made_by("apps", "DaemonSet")
            || is_made_by("", "Node")
            || meta.annotations.get(MIRROR).is_some()
        {
            let unmodelled = spec.is_cut.then_some(Unmodelled::TooLarge);
            return Self { stays_with_node: true, unmodelled, ..Self::default() };
        }
        let affinity = spec.affinity_terms().iter().map(|term| term.resolved(&meta.labels));
        let spread = spec.required_spread().map(|constraint| resolved(constraint, &meta.labels));
        let has_template =
            is_made_by("apps", "StatefulSet") || meta.labels.get(TEMPLATE_HASH).is_some();
        let unreachable = Taint::of(UNREACHABLE, "NoExecute");
        let mut matching =
            spec.tolerations.iter().filter(|one| one.tolerates(&unreachable)).peekable();
        let several = spec.all_containers().filter(|_| spec.all_containers().nth(1).is_some());
        Self {
            containers: several.map(|own| ArcIntern::new(own.for_admission())).collect(),
            init_containers: spec.init_containers.len(),
            stays_with_node: false,
            node_selector: spec.node_selector.clone(),
            node_affinity: spec.node_affinity().cloned(),
            affinity: affinity.collect(),
            spread: spread.collect(),
            claims: spec.volumes.iter().filter_map(|one| PodClaim::of(one, &meta.name)).collect(),
            local_data: spec.volumes.iter().filter_map(|one| LocalData::of(one, spec)).collect(),
            node_features: spec.node_features(),
            unreleased: Amounts::default(),
            never_preempts: spec.preemption_policy.as_deref() == Some("Never"),
            outlasts_node: matching.peek().is_some() && matching.all(|one| one.seconds.is_none()),
            is_not_to_disrupt: meta
                .annotations
                .get(DO_NOT_DISRUPT)
                .is_some_and(|value| value != "false"),
            runs_to_completion: spec.runs_to_completion(),
            unmodelled: Unmodelled::of(spec),
            breaks: Breaches::of(spec, &meta.annotations),
            own_spec: controller.filter(|_| !has_template).map(|_| spec.for_admission().into()),
        }
    }
}

fn resolved(constraint: &SpreadConstraint, own: &Labels) -> SpreadConstraint {
    let mut resolved = SpreadConstraint { match_label_keys: Vec::new(), ..constraint.clone() };
    if let Some(selector) = &mut resolved.label_selector {
        selector.merge_keys(&constraint.match_label_keys, Operator::In, own);
    }
    resolved
}

impl PodClaim {
    /// `pod` is empty for a template.
    pub fn of(volume: &Volume, pod: &str) -> Option<Self> {
        if let Some(ephemeral) = &volume.ephemeral {
            let name =
                ClaimName { before: "".into(), after: Some(format!("-{}", volume.name).into()) };
            let claim =
                Claim { name: volume.name.clone(), ..ephemeral.volume_claim_template.clone() };
            return Some(Self { name, template: Some(ClaimTemplate::Ephemeral(claim.into())) });
        }
        let source = volume.persistent_volume_claim.as_ref()?;
        Some(Self { name: ClaimName::new(&source.claim_name, pod), template: None })
    }

    /// What a StatefulSet makes of one of its claim templates.
    pub fn from_template(template: &Claim) -> Self {
        let name =
            ClaimName { before: format!("{}-", template.name).into(), after: Some("".into()) };
        Self { name, template: Some(ClaimTemplate::Kept(template.clone().into())) }
    }

    /// Whether each pod has one of its own, which outlives it.
    pub fn is_kept_by_one_pod(&self) -> bool {
        self.name.shared().is_none() && !matches!(self.template, Some(ClaimTemplate::Ephemeral(_)))
    }

    pub fn template(&self) -> Option<&Claim> {
        let (ClaimTemplate::Ephemeral(claim) | ClaimTemplate::Kept(claim)) =
            self.template.as_ref()?;
        Some(claim)
    }
}

impl ClaimName {
    fn new(claim: &str, pod: &str) -> Self {
        match claim.rsplit_once(pod).filter(|_| !pod.is_empty()) {
            Some((before, after)) => Self { before: before.into(), after: Some(after.into()) },
            None => Self { before: claim.into(), after: None },
        }
    }

    /// The name, if it is the same for every pod.
    pub fn shared(&self) -> Option<&str> {
        self.after.is_none().then_some(&self.before)
    }

    pub fn for_pod(&self, pod: &str) -> String {
        match &self.after {
            Some(after) => [&self.before, pod, after].concat(),
            None => self.before.to_string(),
        }
    }
}

impl LocalData {
    fn of(volume: &Volume, spec: &PodSpec) -> Option<Self> {
        if volume.empty_dir.is_some() {
            return Some(Self::EmptyDir(volume.name.clone()));
        }
        if volume.ephemeral.is_some() {
            return Some(Self::Ephemeral(volume.name.clone()));
        }
        let path = &volume.host_path.as_ref()?.path;
        let mut mounts = spec.all_containers().flat_map(|container| &container.volume_mounts);
        let is_written = mounts.any(|mount| mount.name == volume.name && !mount.read_only);
        is_written.then(|| Self::HostPath(path.as_str().into()))
    }
}

impl Unmodelled {
    pub fn of(spec: &PodSpec) -> Option<Self> {
        if spec.is_cut {
            return Some(Self::TooLarge);
        }
        if !spec.uses_default_scheduler() {
            return Some(Self::OtherScheduler(spec.scheduler_name.as_str().into()));
        }
        (!spec.resource_claims.is_empty()).then_some(Self::ResourceClaims)
    }
}
