//! A stale apply: a manifest that still holds an old value undoes a live edit made since.

use super::config::{Config, same};
use super::{Edit, Problem};
use crate::objects::meta::last_applied;

pub(super) fn undone(edit: &Edit) -> Option<Problem<'static>> {
    let manifest = |config: &Config| Some(Config::new(&last_applied(&config.object)?, edit.policy));
    let (before, now) = (manifest(&edit.old)?, manifest(&edit.new)?);
    if !before.unreadable.is_empty() || !now.unreadable.is_empty() {
        return None;
    }
    let mut paths = edit.old.changes(&edit.new, edit.policy);
    paths.retain(|path| {
        // An apply replaces an embedded string whole, so it also drops what neither manifest holds.
        let is_embedded =
            edit.policy.embedded_yaml.iter().any(|embedded| path.is_within(embedded) && now.get(embedded).is_some());
        same(before.get(path), now.get(path)) && (now.get(path).is_some() || is_embedded)
    });
    (!paths.is_empty()).then_some(Problem::StaleApply(paths))
}
