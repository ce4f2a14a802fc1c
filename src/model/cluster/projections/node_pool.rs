//! Karpenter's NodePools.

use serde::Deserialize;

use crate::objects::label_values::LabelValues;
use crate::objects::labels::Labels;
use crate::objects::meta::{Condition, Meta, Parts};
use crate::objects::resources::ResourceList;
use crate::objects::selector::Operator;
use crate::objects::taint::Taint;

#[derive(Deserialize)]
#[serde(from = "Parts<PoolSpec, PoolStatus>")]
pub struct NodePool {
    /// `None` in a snapshot that did not keep it. Nothing is known of the nodes then.
    pub template: Option<NodeTemplate>,
    /// For the summed capacity of its nodes, and under `nodes` for their number.
    pub limits: ResourceList,
    pub used: ResourceList,
    /// A static pool keeps this many nodes, whatever is Pending.
    pub replicas: Option<i64>,
    pub is_deleting: bool,
    pub is_not_ready: bool,
}

#[derive(Deserialize)]
#[serde(from = "Parts<TemplateSpec>")]
pub struct NodeTemplate {
    pub labels: Labels,
    pub requirements: Vec<PoolRequirement>,
    /// Without `startupTaints`, which no pod has to tolerate.
    pub taints: Vec<Taint>,
    pub class: NodeClass,
}

/// Its group tells which provider makes the nodes.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct NodeClass {
    pub group: String,
    pub kind: String,
    pub name: String,
}

#[derive(Deserialize)]
#[serde(try_from = "WrittenRequirement")]
pub struct PoolRequirement {
    pub key: String,
    pub values: LabelValues,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    template: Option<NodeTemplate>,
    limits: ResourceList,
    replicas: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolStatus {
    resources: ResourceList,
    conditions: Vec<Condition>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TemplateSpec {
    requirements: Vec<PoolRequirement>,
    taints: Vec<Taint>,
    node_class_ref: NodeClass,
}

#[derive(Deserialize)]
struct WrittenRequirement {
    key: String,
    operator: PoolOperator,
    #[serde(default)]
    values: Vec<String>,
}

/// Karpenter has two more than Kubernetes.
#[derive(Deserialize)]
enum PoolOperator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    Gte,
    Lte,
}

impl TryFrom<WrittenRequirement> for PoolRequirement {
    type Error = &'static str;

    fn try_from(written: WrittenRequirement) -> Result<Self, Self::Error> {
        let WrittenRequirement { key, operator, values } = written;
        let bound = || match values.as_slice() {
            [only] => only.parse::<i64>().map_err(|_| "a bound must be an integer"),
            _ => Err("a bound needs exactly one value"),
        };
        let values = match operator {
            PoolOperator::In => LabelValues::of(Operator::In, &values),
            PoolOperator::NotIn => LabelValues::of(Operator::NotIn, &values),
            PoolOperator::Exists => LabelValues::of(Operator::Exists, &[]),
            PoolOperator::DoesNotExist => LabelValues::absent(),
            PoolOperator::Gt => LabelValues::integers(bound()?.saturating_add(1)..=i64::MAX),
            PoolOperator::Lt => LabelValues::integers(i64::MIN..=bound()?.saturating_sub(1)),
            PoolOperator::Gte => LabelValues::integers(bound()?..=i64::MAX),
            PoolOperator::Lte => LabelValues::integers(i64::MIN..=bound()?),
        };
        Ok(Self { key, values })
    }
}

impl From<Parts<TemplateSpec>> for NodeTemplate {
    fn from(Parts { metadata: Meta { labels, .. }, spec, .. }: Parts<TemplateSpec>) -> Self {
        let TemplateSpec { requirements, taints, node_class_ref } = spec;
        Self { labels, requirements, taints, class: node_class_ref }
    }
}

impl From<Parts<PoolSpec, PoolStatus>> for NodePool {
    fn from(Parts { metadata, spec, status }: Parts<PoolSpec, PoolStatus>) -> Self {
        let ready = status.conditions.iter().find(|condition| condition.r#type == "Ready");
        Self {
            is_not_ready: ready.is_some_and(|ready| ready.status != "True"),
            template: spec.template,
            limits: spec.limits,
            used: status.resources,
            replicas: spec.replicas,
            is_deleting: metadata.deletion_timestamp.is_some(),
        }
    }
}
