//! What an edit would do besides what it says.

use serde_json::{Value, json};

use super::edit::{Edit, token};
use super::guarded::Loss;
use super::reset::Reset;
use crate::engine::finding::Code;
use crate::engine::policy::installer::Component;
use crate::objects::field_path::FieldPath;

pub(super) enum Problem<'a> {
    LostState { rerun: Vec<&'a Component>, resets: Vec<Reset<'a>>, intended: Value },
    Resets(Vec<Reset<'a>>),
    StaleApply(Vec<FieldPath>),
    Fragment { parent: FieldPath, touched: Vec<String>, dropped: Vec<String> },
    ClobberedList { list: FieldPath, key: Option<String>, lost: Vec<Value> },
    Protected(FieldPath),
    LostItems(Loss),
}

impl Problem<'_> {
    pub fn code(&self) -> Code {
        match self {
            Self::LostState { .. } => Code::InstallerLostState,
            Self::Resets(_) => Code::InstallerReset,
            Self::StaleApply(_) => Code::InstallerStaleApply,
            Self::Fragment { .. } => Code::InstallerFragment,
            Self::ClobberedList { .. } => Code::InstallerClobberedList,
            Self::Protected(_) | Self::LostItems(_) => Code::InstallerProtected,
        }
    }

    /// What the problem is about. No value is among them, so a token reveals no secret.
    fn places(&self) -> Vec<String> {
        match self {
            Self::LostState { rerun, resets, .. } => {
                let components = rerun.iter().map(|component| component.name.clone());
                components.chain(resets.iter().map(Reset::place)).collect()
            }
            Self::Resets(resets) => resets.iter().map(Reset::place).collect(),
            Self::StaleApply(paths) => paths.iter().map(ToString::to_string).collect(),
            Self::Fragment { parent, dropped, .. } => {
                dropped.iter().map(|key| parent.key(key).into()).collect()
            }
            Self::ClobberedList { list: path, .. }
            | Self::Protected(path)
            | Self::LostItems(Loss { list: path, .. }) => {
                vec![path.to_string()]
            }
        }
    }
}

pub(super) fn override_token(problems: &[Problem], edit: &Edit) -> String {
    let problems: Vec<_> = problems.iter().map(|one| (one.code().name(), one.places())).collect();
    token(&json!(problems), &edit.old.object)
}
