//! The model of Prometheus: which targets does each scraper make of one pod?
//!
//! Every source of jobs ends in a [`Job`], be it a config file or one of Prometheus Operator's
//! monitors, and [`scrape`] runs them all alike: `discovery` makes targets of the pod and its
//! Services, `relabel` changes or drops them, and equal ones are merged.
//!
//! It knows nothing of the index, of requests or of policies. No type here can hold a credential.

mod config;
mod generate;
mod job;
mod monitor;
mod pattern;
mod prometheus;
mod rule;
mod scalar;
mod scraper;
mod workload;
