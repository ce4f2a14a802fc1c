//! `ScrapePolicy`.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::matching::{Match, is_qualified_name};
use super::mode::Mode;
use super::status::PolicyStatus;
use crate::objects::FieldError;

/// Copies Prometheus annotations from Services to the pods that need them, and warns of missing and
/// doubled targets.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema, CustomResource)]
#[kube(
    group = "plimsoll.dev",
    version = "v1alpha1",
    kind = "ScrapePolicy",
    status = "PolicyStatus"
)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ScrapePolicySpec {
    /// enforce copies, warn tells the client what enforce would do, audit only records it.
    pub mode: Mode,
    /// The workloads, Services and monitors to look at. Of several matching policies, the strictest applies.
    pub r#match: Match,
    /// What comes before scrape, scrape_slow, scheme, path, port and param_* in an annotation's
    /// key.
    pub prefix: String,
    /// What happens when a Service comes late, changes or goes. Pods annotates running pods in
    /// place. Templates patches the template too, which restarts the pods. AdmissionOnly waits for
    /// the next rollout.
    pub sync: ScrapeSync,
    /// What the scrapers read whose jobs Plimsoll cannot, as when those are in a Secret.
    pub scrapers: Vec<DeclaredScraper>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DeclaredScraper {
    /// The namespace of its workload, or of its Prometheus resource.
    pub namespace: String,
    /// The name of that.
    pub name: String,
    /// Whose scrape annotations its jobs read: those of Pods, of Services, of both or of neither.
    pub reads: Vec<Annotated>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum Annotated {
    Pods,
    Services,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub enum ScrapeSync {
    Pods,
    Templates,
    AdmissionOnly,
}

impl Default for ScrapePolicySpec {
    fn default() -> Self {
        Self {
            mode: Mode::default(),
            r#match: Match::default(),
            prefix: "prometheus.io/".into(),
            sync: ScrapeSync::Pods,
            scrapers: Vec::new(),
        }
    }
}

impl ScrapePolicySpec {
    pub(super) fn check(&self) -> Result<(), FieldError> {
        if !self.prefix.ends_with(['/', '.', '-', '_'])
            || !is_qualified_name(&format!("{}scrape", self.prefix))
        {
            let cause = "expected the start of an annotation's key with its separator, such as prometheus.io/";
            return Err(FieldError::new("spec.prefix", cause));
        }
        self.r#match.check()
    }
}
