//! Taints and tolerations.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

pub const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
/// Admission lets every pod tolerate these, with the effect `NoExecute`.
pub const TOLERATED_BY_ALL: [&str; 2] = ["node.kubernetes.io/not-ready", UNREACHABLE];

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: Box<str>,
    pub value: Box<str>,
    pub effect: Box<str>,
}

/// As `kubectl taint` takes it, without the effect.
impl std::fmt::Display for Taint {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}", self.key, self.value)
    }
}

impl Taint {
    pub fn of(key: &str, effect: &str) -> Self {
        Self { key: key.into(), value: "".into(), effect: effect.into() }
    }

    pub fn keeps_pods_off(&self) -> bool {
        matches!(&*self.effect, "NoSchedule" | "NoExecute")
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Toleration {
    pub key: Box<str>,
    pub operator: Box<str>,
    pub value: Box<str>,
    pub effect: Box<str>,
    #[serde(rename = "tolerationSeconds")]
    pub seconds: Option<i64>,
}

impl Toleration {
    /// Tolerates any value of `key`. An empty key or effect stands for all.
    pub fn of(key: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            operator: "Exists".into(),
            effect: effect.into(),
            ..Self::default()
        }
    }

    pub fn exactly(Taint { key, value, effect }: &Taint) -> Self {
        Self {
            key: key.clone(),
            operator: "Equal".into(),
            value: value.clone(),
            effect: effect.clone(),
            seconds: None,
        }
    }

    pub fn is_given_to_all(&self) -> bool {
        &*self.effect == "NoExecute" && TOLERATED_BY_ALL.contains(&&*self.key)
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        let covers_effect = self.effect.is_empty() || self.effect == taint.effect;
        let covers_key = self.key.is_empty() || self.key == taint.key;
        // A number counts only without a plus sign or leading zeros.
        let number =
            |text: &str| text.parse::<i64>().ok().filter(|number| number.to_string() == text);
        let order = || Some(number(&taint.value)?.cmp(&number(&self.value)?));
        let covers_value = || match &*self.operator {
            "" | "Equal" => self.value == taint.value,
            "Gt" => order().is_some_and(Ordering::is_gt),
            "Lt" => order().is_some_and(Ordering::is_lt),
            // That is `Exists`, or a newer operator, which is given the benefit of the doubt.
            _ => true,
        };
        covers_effect && covers_key && covers_value()
    }
}
