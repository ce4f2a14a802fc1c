//! The node labels that Kubernetes, Karpenter and each of its providers know of.
//!
//! Providers add labels and aliases in code, and no object lists them. So whole domains are taken
//! to be theirs, which also covers the labels of a later release.

use crate::objects::affinity::ZONE;
use crate::objects::label_values::LabelValues;

/// A key, and the key that it stands for.
type Alias = (&'static str, &'static str);

const CORE_DOMAINS: [&str; 3] = ["kubernetes.io", "k8s.io", "karpenter.sh"];
const CORE_ALIASES: [Alias; 5] = [
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"),
    ("beta.kubernetes.io/arch", "kubernetes.io/arch"),
    ("beta.kubernetes.io/os", "kubernetes.io/os"),
    ("beta.kubernetes.io/instance-type", "node.kubernetes.io/instance-type"),
];
/// The labels that Karpenter sets under every provider, each with its values if they are few.
const CORE_LABELS: [(&str, &[&str]); 10] = [
    (ZONE, &[]),
    ("topology.kubernetes.io/region", &[]),
    ("node.kubernetes.io/instance-type", &[]),
    ("node.kubernetes.io/windows-build", &[]),
    ("kubernetes.io/arch", &["amd64", "arm64"]),
    ("kubernetes.io/os", &["linux", "windows"]),
    ("karpenter.sh/capacity-type", &["on-demand", "reserved", "spot"]),
    ("karpenter.sh/initialized", &[]),
    ("karpenter.sh/nodepool", &[]),
    ("karpenter.sh/registered", &[]),
];

/// The values that a label can have under Karpenter, if they are few.
pub fn every_value_of(key: &str) -> Option<&'static [&'static str]> {
    let key = Vocabulary::Karpenter(None).canonical(key);
    let found = CORE_LABELS.iter().find(|(own, values)| *own == key && !values.is_empty());
    found.map(|(_, values)| *values)
}

/// What a cloud's nodes have without anyone asking for it.
#[derive(Debug)]
pub struct Provider {
    /// The API group of its node classes.
    group: &'static str,
    /// The domains of its labels, subdomains included. A label without a domain is listed whole.
    domains: &'static [&'static str],
    /// Prefixes of the labels that it is known to set. A pod that needs another label in its
    /// `domains` is allowed too, but warned that the pool does not define it.
    well_known: &'static [&'static str],
    aliases: &'static [Alias],
    /// The labels that hold a node's cores and its memory.
    pub(super) cpu: &'static str,
    pub(super) memory: &'static str,
    /// Every node has these.
    pub(super) labels: &'static [(&'static str, &'static str)],
}

const AWS_DOMAINS: &[&str] = &["k8s.aws", "amazonaws.com", "aws.com"];
const EBS_ZONE: Alias = ("topology.ebs.csi.aws.com/zone", ZONE);

static PROVIDERS: [Provider; 4] = [
    Provider {
        group: "karpenter.k8s.aws",
        domains: AWS_DOMAINS,
        well_known: &["karpenter.k8s.aws/", "topology.k8s.aws/"],
        aliases: &[EBS_ZONE],
        cpu: "karpenter.k8s.aws/instance-cpu",
        memory: "karpenter.k8s.aws/instance-memory",
        labels: &[],
    },
    // EKS Auto Mode.
    Provider {
        group: "eks.amazonaws.com",
        domains: AWS_DOMAINS,
        well_known: &["eks.amazonaws.com/instance-", "topology."],
        aliases: &[EBS_ZONE],
        cpu: "eks.amazonaws.com/instance-cpu",
        memory: "eks.amazonaws.com/instance-memory",
        labels: &[("eks.amazonaws.com/compute-type", "auto")],
    },
    // Also AKS's node auto-provisioning.
    Provider {
        group: "karpenter.azure.com",
        domains: &["azure.com", "accelerator", "agentpool", "storageprofile", "storagetier"],
        well_known: &["karpenter.azure.com/", "kubernetes.azure.com/"],
        aliases: &[
            ("topology.disk.csi.azure.com/zone", ZONE),
            ("kubernetes.azure.com/sku-cpu", "karpenter.azure.com/sku-cpu"),
            ("kubernetes.azure.com/sku-memory", "karpenter.azure.com/sku-memory"),
        ],
        cpu: "karpenter.azure.com/sku-cpu",
        memory: "karpenter.azure.com/sku-memory",
        labels: &[],
    },
    Provider {
        group: "karpenter.kwok.sh",
        domains: &["kwok.sh", "kwok.x-k8s.io", "kwok-partition", "eks-node-viewer"],
        well_known: &["karpenter.kwok.sh/"],
        aliases: &[],
        cpu: "karpenter.kwok.sh/instance-cpu",
        memory: "karpenter.kwok.sh/instance-memory",
        labels: &[],
    },
];

/// Besides Karpenter's providers, a node group may be on one of these platforms.
const OTHER_DOMAINS: [&str; 5] =
    ["cloud.google.com", "gke.io", "x-k8s.io", "openshift.io", "openstack.org"];
const OTHER_ALIASES: [Alias; 1] = [("topology.gke.io/zone", ZONE)];

/// Whose labels a pool's nodes get.
#[derive(Debug, Clone, Copy)]
pub(super) enum Vocabulary {
    /// Karpenter's, and those of the provider if it is known.
    Karpenter(Option<&'static Provider>),
    /// Those of any cloud.
    AnyCloud,
}

impl Vocabulary {
    pub fn of_node_class(group: &str) -> Self {
        Self::Karpenter(PROVIDERS.iter().find(|provider| provider.group == group))
    }

    pub fn provider(self) -> Option<&'static Provider> {
        if let Self::Karpenter(provider) = self { provider } else { None }
    }

    /// The providers that may be in use, and whether another platform may be.
    fn platforms(self) -> (&'static [Provider], bool) {
        match self {
            Self::Karpenter(provider) => (provider.map_or(&[], std::slice::from_ref), false),
            Self::AnyCloud => (&PROVIDERS, true),
        }
    }

    /// The key under which to look for a label with these values: the one that it is an alias of,
    /// or else its own.
    pub fn key_for<'k>(self, key: &'k str, values: &LabelValues) -> &'k str {
        // Only Karpenter always reads one key as the other. A node may have just one of the two.
        let may_differ = matches!(self, Self::AnyCloud) && values.may_be_absent();
        // Azure's disk driver gives an empty zone where the zone label has a number.
        let is_unzoned = values.listed().is_some_and(|all| all.contains(""));
        if may_differ || is_unzoned { key } else { self.canonical(key) }
    }

    /// Whether this is Kubernetes' own label for a zone, in either spelling.
    pub fn is_zone(key: &str) -> bool {
        Self::Karpenter(None).canonical(key) == ZONE
    }

    fn canonical(self, key: &str) -> &str {
        let (providers, may_be_other) = self.platforms();
        let of_providers = providers.iter().flat_map(|provider| provider.aliases);
        let of_others = OTHER_ALIASES.iter().filter(|_| may_be_other);
        let mut all = CORE_ALIASES.iter().chain(of_providers).chain(of_others);
        all.find(|(alias, _)| *alias == key).map_or(key, |(_, canonical)| canonical)
    }

    /// Whether a node is likely to get this label although its pool does not define it.
    pub fn is_well_known(self, key: &str) -> bool {
        let Some(provider) = self.provider() else { return self.includes(key) };
        CORE_LABELS.iter().any(|(own, _)| *own == key)
            || (self.includes(key) && provider.well_known.iter().any(|one| key.starts_with(one)))
    }

    /// Whether a node may get this label although its pool does not define it.
    pub fn includes(self, key: &str) -> bool {
        let (providers, may_be_other) = self.platforms();
        let of_providers = providers.iter().flat_map(|provider| provider.domains);
        let of_others = OTHER_DOMAINS.iter().filter(|_| may_be_other);
        let domain = key.split_once('/').map_or(key, |(domain, _)| domain);
        CORE_DOMAINS.iter().chain(of_providers).chain(of_others).any(|known| {
            domain.strip_suffix(known).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        })
    }
}
