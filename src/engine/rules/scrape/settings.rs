//! The scrape settings among some annotations.

use std::collections::BTreeMap;

use crate::objects::labels::Labels;
use crate::objects::scrape::setting_name;

/// By the setting's name.
pub(super) type Settings = BTreeMap<String, Setting>;

pub(super) struct Setting {
    /// The annotation's key, as it is spelled.
    pub key: String,
    pub value: String,
}

pub(super) fn read(annotations: &Labels, prefix: &str) -> Settings {
    let mut settings = Settings::new();
    for (key, value) in annotations.iter() {
        if let Some(name) = setting_name(key, prefix) {
            settings.insert(name, Setting { key: key.into(), value: value.into() });
        }
    }
    settings
}

pub(super) fn ask_for_scraping(settings: &Settings) -> bool {
    switch(settings).is_some()
}

/// The setting that asks for scraping.
pub(super) fn switch(settings: &Settings) -> Option<&Setting> {
    let switches = ["scrape", "scrape_slow"].map(|name| settings.get(name));
    switches.into_iter().flatten().find(|setting| setting.value == "true")
}

pub(super) fn port(settings: &Settings) -> Option<i32> {
    settings.get("port")?.value.parse().ok()
}
