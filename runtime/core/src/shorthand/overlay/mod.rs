//! A shorthand's `overlay`: a part of a manifest that is merged over what the shorthand expands to.

mod reserved;

use orkestra_katalog::shorthand::FieldError;
pub use reserved::check_overlay;
use serde_json::{Value, json};

use crate::json;
use crate::schema::{Kind, merge_overlay};

/// The key of an entry that holds its overlay.
pub const OVERLAY: &str = "overlay";

/// Merges a rendered overlay into a shorthand's manifest. An error shows a value only in double quotes.
pub fn apply_overlay(kind: &Kind, manifest: &mut Value, overlay: Value) -> Result<(), FieldError> {
    if json::is_blank(&overlay) {
        return Ok(());
    }
    check_overlay(kind, &overlay)?;
    let ours = reserved::own_labels(kind, manifest);
    let directions = added_directions(kind, &overlay["spec"]);
    merge_overlay(manifest, overlay, &kind.schema).map_err(|error| error.under(OVERLAY))?;
    for direction in directions {
        let types = json::slot(manifest, &["spec", "policyTypes"]);
        match types.as_array_mut() {
            Some(types) if types.contains(&direction) => {}
            Some(types) => types.push(direction),
            None => *types = json!([direction]),
        }
    }
    reserved::check_kept(&ours, manifest)
}

/// The directions that a policy's overlay has rules for. Kubernetes ignores rules that `policyTypes` does not
/// name, and would allow all that traffic.
fn added_directions(kind: &Kind, spec: &Value) -> Vec<Value> {
    if kind.type_ref.kind != "NetworkPolicy" || !json::items(&spec["policyTypes"]).is_empty() {
        return Vec::new();
    }
    let directions = [("ingress", "Ingress"), ("egress", "Egress")].into_iter();
    directions.filter(|(key, _)| spec[key].is_array()).map(|(_, direction)| direction.into()).collect()
}
