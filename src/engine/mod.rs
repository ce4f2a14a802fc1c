//! From a request, the policies and the cluster to findings and a patch, with no I/O.

pub mod code;
pub mod finding;
pub mod mapping;
pub mod policy;
pub mod review;
pub mod rules;
