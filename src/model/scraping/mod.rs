//! The model of Prometheus: which targets does each scraper make of one pod?
//!
//! Every source of jobs ends in a [`Job`], be it a config file or one of Prometheus Operator's
//! monitors, and [`scrape`] runs them all alike: `discovery` makes targets of the pod and its
//! Services, `relabel` changes or drops them, and equal ones are merged.
//!
//! It knows nothing of the index, of requests or of policies. No type here can hold a credential.

mod config;
mod credential;
mod discovery;
mod generate;
mod job;
mod label_set;
mod monitor;
mod pattern;
mod prometheus;
mod relabel;
mod rule;
mod scalar;
mod scraper;
mod targets;
#[cfg(test)]
mod tests;
mod workload;

pub use self::config::{ConfigFile, ConfigFiles};
pub use self::discovery::Pod;
pub use self::job::{Job, Role};
pub use self::monitor::{Endpoint, Monitor, MonitorKind, NamespaceSelector, ScrapeConfig};
pub use self::prometheus::{GROUP, Prometheus, RESOURCE_KINDS, Refusal, Whereabouts};
pub use self::rule::{Action, Origin, Rule};
pub use self::scraper::{Program, Scraper, Source};
pub use self::targets::{Dropped, JobList, Route, Scrapes, Target, scrape};
