//! The ways to upgrade nodes, and the steps that each one takes.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::model::cluster::NodeId;
use crate::model::scheduling::simulate::plan::{Step, Successor};
use crate::objects::{read_quoting, yaml};

/// One row of the table of providers.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Method {
    pub name: String,
    /// Who drains the nodes.
    pub title: String,
    pub surge: Surge,
    pub cordon: Cordoning,
    pub node: Successor,
    pub patience: Patience,
    /// It leaves a node alone while a pod on it asks for that.
    #[serde(default)]
    pub honors_do_not_disrupt: bool,
    /// Where the provider may do otherwise, in sentences.
    pub caution: Option<String>,
}

/// How many nodes join before the first drain.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Surge {
    Nodes(usize),
    PerZone(usize),
    WholePool,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cordoning {
    InTurn,
    /// As many at a time as the surge has nodes.
    WithTheSurge,
    All,
    /// In turn, and all have that taint from the start.
    PreferNoSchedule,
}

/// What happens to a drain that a budget holds.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Patience {
    Waits,
    Skips,
    FailsAfter(String),
    KillsAfter(String),
}

impl Default for Method {
    fn default() -> Self {
        Self {
            name: String::new(),
            title: "The drain".into(),
            surge: Surge::Nodes(0),
            cordon: Cordoning::InTurn,
            node: Successor::Replaced,
            patience: Patience::Waits,
            honors_do_not_disrupt: false,
            caution: None,
        }
    }
}

impl Method {
    pub fn of_providers() -> &'static [Self] {
        static ALL: LazyLock<Vec<Method>> = LazyLock::new(|| {
            let table =
                yaml::documents(include_str!("providers.yaml")).ok().and_then(|mut all| all.pop());
            table.and_then(|table| read_quoting(table).ok()).unwrap_or_default()
        });
        &ALL
    }

    /// Each of the `old` nodes has its successor in `new`. Where that is the same node again, the
    /// `surge` is made of the `spare` nodes, which are drained last.
    pub(super) fn steps(
        &self,
        old: &[NodeId],
        new: &[NodeId],
        spare: &[NodeId],
        surge: usize,
    ) -> Vec<Step> {
        let is_replaced = self.node == Successor::Replaced;
        let first = if is_replaced { &new[..surge] } else { spare };
        let mut steps: Vec<_> = first.iter().copied().map(Step::Join).collect();
        let at_a_time = match self.cordon {
            Cordoning::InTurn | Cordoning::PreferNoSchedule => 1,
            Cordoning::WithTheSurge => surge.max(1),
            Cordoning::All => old.len(),
        };
        steps.extend(old.iter().take(at_a_time).skip(1).copied().map(Step::Cordon));
        for (position, (&node, &successor)) in old.iter().zip(new).enumerate() {
            steps.push(Step::Drain(node));
            if is_replaced {
                steps.push(Step::Remove(node));
                steps.extend(new.get(position + surge).copied().map(Step::Join));
            } else {
                steps.push(Step::Return { old: node, new: successor });
            }
            let next_to_cordon = old.get(position + at_a_time).filter(|_| at_a_time > 1);
            steps.extend(next_to_cordon.copied().map(Step::Cordon));
        }
        steps.extend(spare.iter().flat_map(|node| [Step::Drain(*node), Step::Remove(*node)]));
        steps
    }
}
