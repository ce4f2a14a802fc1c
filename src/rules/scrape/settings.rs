//! Scrape annotations as Prometheus reads them.
//!
//! It turns every character of a key but letters and digits into `_`. So `prometheus.io/port` and
//! `prometheus-io.port` are one setting, here called `port`.

use std::collections::BTreeMap;

use crate::objects::labels::Labels;

const NAMES: [&str; 5] = ["scrape", "scrape_slow", "scheme", "path", "port"];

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
        if let Some(name) = name_of(key, prefix) {
            settings.insert(name, Setting { key: key.into(), value: value.into() });
        }
    }
    settings
}

fn name_of(key: &str, prefix: &str) -> Option<String> {
    let (head, rest) = key.split_at_checked(prefix.len())?;
    if sanitized(head).ne(sanitized(prefix)) {
        return None;
    }
    let name: String = sanitized(rest).collect();
    (NAMES.contains(&&*name) || name.starts_with("param_")).then_some(name)
}

fn sanitized(text: &str) -> impl Iterator<Item = char> {
    text.bytes().map(|byte| if byte.is_ascii_alphanumeric() { char::from(byte) } else { '_' })
}
