//! The JSON Schema of the format. Editors use it, and the loader checks files against it.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::json;

use crate::model::adapter::Adapter;
use crate::model::simulation::{Operations, Simulate};
use crate::model::{Katalog, Motif};

/// The JSON Schema of a Katalog or Komposer in the newest layout.
pub fn katalog_schema() -> Schema {
    document_schema::<Katalog>()
}

/// The JSON Schema of a Motif.
pub fn motif_schema() -> Schema {
    document_schema::<Motif>()
}

/// The JSON Schema of a simulation.
pub fn simulate_schema() -> Schema {
    document_schema::<Simulate>()
}

/// The JSON Schema of an adapter of `orkestra scan`.
pub fn adapter_schema() -> Schema {
    document_schema::<Adapter>()
}

/// The JSON Schema of a file that a simulation includes.
pub(crate) fn operations_schema() -> Schema {
    document_schema::<Operations>()
}

fn document_schema<T: JsonSchema>() -> Schema {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(close));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.insert("patternProperties".into(), json!({"^(x-|\\.)": {"description": "A place for anchors."}}));
    schema
}

/// A block takes no keys but those it lists, unless it says so.
fn close(schema: &mut Schema) {
    if schema.get("properties").is_some() && schema.get("additionalProperties").is_none() {
        schema.insert("additionalProperties".into(), false.into());
    }
}
