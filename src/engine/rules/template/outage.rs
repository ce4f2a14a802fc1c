//! The webhook's side of the protection that the chart gives templates while no replica is up.
//!
//! There the API server refuses an update that only drops our additions, unless it changes the
//! spread label or sets [`ALLOW_RESTART`] anew. It cannot tell whether the webhook has answered. So
//! where the webhook lets an injection go on purpose, it sets that annotation itself.

use json_patch::PatchOperation;
use serde_json::Value;

use super::additions::Additions;
use super::update::is_edited;
use super::version::Version;
use crate::engine::rules::spread::LABEL;
use crate::objects::FieldError;
use crate::objects::field_path::FieldPath;

const ALLOW_RESTART: &str = "plimsoll.dev/allow-restart";

/// What must be added to the sent object for `template` to be stored.
pub(super) fn permit(
    sent: &Version,
    stored: &Version,
    template: &Value,
) -> Result<Vec<PatchOperation>, FieldError> {
    let [now, before] = [sent, stored].map(|version| version.pod_set.meta());
    let needs_permit = !stored.recorded.injection.is_empty()
        && template != stored.template
        && now.labels.get(LABEL) == before.labels.get(LABEL)
        && Additions::in_template(template)?.injection.is_empty()
        && !is_edited(sent, stored);
    if !needs_permit {
        return Ok(Vec::new());
    }
    let mut permitted = sent.object.clone();
    let annotation = FieldPath::of_keys(["metadata", "annotations", ALLOW_RESTART]);
    annotation.set(&mut permitted, format!("generation {}", before.generation).into());
    Ok(json_patch::diff(sent.object, &permitted).0)
}
