//! Kubernetes' own vocabulary, parsed at the edge into small types.
//!
//! These types read only the fields that Plimsoll needs and are never written back, so fields of
//! newer Kubernetes versions pass through untouched.

pub mod affinity;
pub mod condition;
pub mod deadline;
mod equality;
pub mod field_path;
mod json;
pub mod label_values;
pub mod labels;
pub mod meta;
pub mod moment;
mod object;
pub mod pod;
pub mod ports;
pub mod quantity;
pub mod redact;
mod relax;
pub mod resources;
pub mod scrape;
pub mod security;
pub mod selector;
mod selector_syntax;
pub mod service;
pub mod size;
pub mod tags;
pub mod taint;
pub mod text;
pub mod version;
pub mod volume;
pub mod workload;
pub mod yaml;

pub use self::equality::same;
pub use self::json::{
    FieldError, Json, drop_nulls, read, read_quoting, read_value, to_raw, to_value, without_value,
};
pub use self::object::Object;
