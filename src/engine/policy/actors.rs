//! Who makes a request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::objects::text::any_fits;

/// Users, groups and field managers. A * stands for any text.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Actors {
    /// User names.
    pub users: Vec<String>,
    /// Group names.
    pub groups: Vec<String>,
    /// Field managers.
    pub field_managers: Vec<String>,
}

impl Actors {
    pub fn include(&self, user: &str, groups: &[String], field_manager: &str) -> bool {
        any_fits(&self.users, user)
            || groups.iter().any(|group| any_fits(&self.groups, group))
            || any_fits(&self.field_managers, field_manager)
    }
}
