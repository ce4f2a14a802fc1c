//! The cluster in memory, and what Kubernetes and Prometheus would do in it. Nothing here knows of
//! requests or policies.

pub mod apply;
pub mod cluster;
pub mod fields;
pub mod installers;
pub mod scheduling;
pub mod scraping;
