//! The four rules. Each turns a request into findings, and the mutating ones into a patch too.
//!
//! A rule finds problems as data and words them in its own `wording` module. It knows nothing of modes: it reports
//! what enforcement would do, and `review` decides what the client sees.

pub mod fit;
pub mod installer;
pub mod scrape;
pub mod spread;
pub mod template;

use std::borrow::Cow;

use json_patch::PatchOperation;
use serde_json::value::RawValue;

use crate::cluster::Cluster;
use crate::finding::Finding;
use crate::objects::meta::{Meta, ObjectRef};
use crate::policy::{Match, Policies};

/// A create or an update, from the API server or from a manifest.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// For a scale, the workload that is scaled.
    pub subject: &'a ObjectRef,
    pub object: &'a RawValue,
    /// The stored object, on an update.
    pub old: Option<&'a RawValue>,
    /// The objects are the subject's `Scale`.
    pub is_scale: bool,
    pub user: &'a str,
    pub groups: &'a [Cow<'a, str>],
    pub field_manager: &'a str,
}

/// Everything that a verdict depends on, besides the request.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub policies: &'a Policies,
    pub cluster: &'a Cluster,
}

impl Context<'_> {
    /// Whether a policy's `match` selects an object.
    fn selects(&self, matcher: &Match, Meta { namespace, labels, .. }: &Meta) -> bool {
        let is_exempt = self.policies.settings.is_exempt(namespace);
        matcher.selects(namespace, is_exempt, labels, || self.cluster.namespace_labels(namespace))
    }
}

/// A patch against the request's object, and the findings that explain it.
#[derive(Debug, Default)]
pub struct Mutation {
    pub patch: Vec<PatchOperation>,
    pub findings: Vec<Finding>,
}
