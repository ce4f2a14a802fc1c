//! Checks and schemas of the fields that several policy kinds have.

use crate::objects::FieldError;
use crate::objects::field_path::FieldPath;
use crate::objects::meta::ObjectRef;

pub(super) fn any_value(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-preserve-unknown-fields": true})
}

pub(super) fn check_object(object: &ObjectRef, at: &str) -> Result<(), FieldError> {
    let fields = [
        ("apiVersion", &object.api_version, "-./", true),
        ("kind", &object.kind, "", true),
        ("namespace", &object.namespace, "-", false),
        ("name", &object.name, "-.:_", false),
    ];
    for (field, value, punctuation, required) in fields {
        let well_formed =
            value.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
                && !value.contains("..");
        if !well_formed || (required && value.is_empty()) {
            return Err(FieldError::new(
                &format!("{at}.{field}"),
                format!("{value:?} is not a valid {field}"),
            ));
        }
    }
    if object.group().is_empty()
        && object.namespace.is_empty()
        && matches!(&*object.kind, "ConfigMap" | "Secret")
    {
        let field = if object.name.is_empty() { "name" } else { "namespace" };
        return Err(FieldError::new(
            &format!("{at}.{field}"),
            format!("a {} needs a namespace and a name", object.kind),
        ));
    }
    Ok(())
}

pub(super) fn check_keys_only(path: &FieldPath, at: &str) -> Result<(), FieldError> {
    if path.is_keys_only() {
        Ok(())
    } else {
        Err(FieldError::new(at, "this path cannot hold an index or a *"))
    }
}
