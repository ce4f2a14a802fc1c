//! What one Service has for one workload's pods.

use super::port::{self, Translation};
use super::settings::{self, Setting, Settings};
use crate::objects::ports::Containers;
use crate::objects::service::Service;

pub(super) struct Offer<'a> {
    pub service: &'a str,
    /// With the port as the pod knows it.
    pub settings: Settings,
    pub translation: Option<Translation>,
}

impl<'a> Offer<'a> {
    /// `None` if the Service has no scrape annotation.
    pub fn new(name: &'a str, service: &Service, pod: &Containers, prefix: &str) -> Option<Self> {
        let settings = settings::read(&service.annotations, prefix);
        if settings.is_empty() {
            return None;
        }
        let mut offer = Self { service: name, settings, translation: None };
        if let Some(written) = offer.settings.get_mut("port") {
            (written.value, offer.translation) = port::in_pod(&written.value, service, pod);
        } else if settings::ask_for_scraping(&offer.settings)
            && let Some(port) = port::only_target(service, pod)
        {
            let setting = Setting { key: format!("{prefix}port"), value: port.to_string() };
            offer.settings.insert("port".into(), setting);
        }
        Some(offer)
    }

    /// Whether the two have the same settings, however their keys are spelled.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.values().eq(other.values())
    }

    fn values(&self) -> impl Iterator<Item = (&String, &String)> {
        self.settings.iter().map(|(name, setting)| (name, &setting.value))
    }
}
