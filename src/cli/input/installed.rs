//! Loads what a command needs of a live cluster to tell of resets.

use std::collections::BTreeMap;

use futures::StreamExt;

use super::hand_edits::Finder;
use super::world::{World, find, key};
use crate::client::Api;
use crate::engine::rules::installer::resets;
use crate::model::cluster::kinds;
use crate::objects::meta::ObjectRef;
use crate::objects::text::some_of;

/// How many objects are fetched at once.
const FETCHES: usize = 8;

impl World {
    /// For an audit of a namespace, or of all.
    pub async fn find_hand_edits(&mut self, api: &Api, namespace: Option<&str>) {
        let mut finder = Finder::new(&self.policies, &mut self.cluster);
        finder.search(api, namespace).await;
        self.notes.extend(finder.notes);
        self.released = finder.released;
    }

    /// For a deploy of these objects. It fetches those that nothing else has, such as ConfigMaps.
    pub(super) async fn find_hand_edits_of(&mut self, api: &Api, subjects: &[ObjectRef]) {
        let covered: Vec<_> = subjects
            .iter()
            .filter(|name| !name.name.is_empty() && resets::covers(name, &self.policies))
            .collect();
        let is_listed =
            |name: &ObjectRef| kinds::of(name).is_some() || self.policies.describe(name);
        let missing = covered.iter().filter(|name| !is_listed(name) && self.stored(name).is_none());
        let fetches = futures::stream::iter(missing).map(async |name| (*name, api.get(name).await));
        let mut unread = Vec::new();
        for (name, fetched) in fetches.buffered(FETCHES).collect::<Vec<_>>().await {
            match fetched {
                Ok(stored) => self.stored.extend(stored.map(|stored| (key(name), stored))),
                Err(error) => unread.push(format!("{name} ({})", error.brief())),
            }
        }
        if !unread.is_empty() {
            self.notes.push(format!(
                "cannot read {}: what a deploy resets there is not told",
                some_of(unread, 3)
            ));
        }
        // The objects of a config's release can be anywhere.
        let installers = &self.policies.installers;
        if covered.iter().any(|name| installers.config_kind(name).is_some()) {
            return self.find_hand_edits(api, None).await;
        }
        let stored = covered.iter().filter_map(|name| Some((*name, find(&self.stored, name)?)));
        let stored: BTreeMap<_, _> = stored.collect();
        let mut finder = Finder::new(&self.policies, &mut self.cluster);
        finder.search_in(api, &Vec::from_iter(stored)).await;
        self.notes.extend(finder.notes);
        self.released = finder.released;
    }
}
