//! A snapshot's last item, which gives its format and the kinds that its author could not read.

use serde_json::{Value, json};

use crate::cluster::{Kind, kinds};
use crate::objects::FieldError;
use crate::policy::API_VERSION;

pub const KIND: &str = "PlimsollSnapshot";
const FORMAT: u64 = 1;

pub fn new(hidden: &[&Kind]) -> Value {
    let plurals: Vec<_> = hidden.iter().map(|kind| kind.plural).collect();
    json!({"apiVersion": API_VERSION, "kind": KIND, "format": FORMAT, "hidden": plurals})
}

/// The kinds that a snapshot says nothing of, as opposed to those of which there were no objects.
pub fn hidden_kinds(marker: &Value) -> Result<Vec<&'static Kind>, FieldError> {
    if marker["format"].as_u64() != Some(FORMAT) {
        let cause = format!("this release reads snapshots of format {FORMAT}");
        return Err(FieldError::new("format", cause));
    }
    let plurals = marker["hidden"].as_array().map_or(&[][..], Vec::as_slice);
    Ok(kinds::all().filter(|kind| plurals.iter().any(|plural| plural == kind.plural)).collect())
}
