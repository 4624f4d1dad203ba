//! Reads kinds from CRDs, and schemas from a cluster's OpenAPI v3 documents.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::reader::Reader;
use super::table::object_meta;
use super::{Kind, Schema, TypeRef};

/// The kind that a CustomResourceDefinition declares, at `version` or else at its storage version.
pub fn from_crd(crd: &Value, version: Option<&str>) -> Result<Kind, String> {
    let text = |path: &str| {
        let found = path.split('.').fold(crd, |value, key| &value[key]).as_str();
        found.filter(|text| !text.is_empty()).ok_or_else(|| format!("the CRD has no `{path}`"))
    };
    let (group, kind, plural) = (text("spec.group")?, text("spec.names.kind")?, text("spec.names.plural")?);
    let namespaced = match text("spec.scope")? {
        "Namespaced" => true,
        "Cluster" => false,
        other => return Err(format!("the CRD's `spec.scope` is {other:?}; write `Namespaced` or `Cluster`")),
    };
    let versions = crd["spec"]["versions"].as_array().map_or(&[][..], Vec::as_slice);
    let named = || versions.iter().filter_map(|entry| Some((entry["name"].as_str()?, entry)));
    let (version, entry) = match version {
        Some(wanted) => named().find(|(name, _)| *name == wanted).ok_or_else(|| {
            let names: Vec<_> = named().map(|(name, _)| name).collect();
            format!("the CRD of {kind} has no version {wanted:?}; it has: {}", names.join(", "))
        })?,
        None => named().find(|(_, entry)| entry["storage"] == true).ok_or_else(|| {
            format!("the CRD of {kind} has no item of `spec.versions` with `storage: true`")
        })?,
    };
    Ok(Kind {
        type_ref: TypeRef::new(format!("{group}/{version}"), kind),
        plural: plural.to_owned(),
        namespaced,
        has_status: entry["subresources"]["status"].is_object(),
        built_in: false,
        schema: Reader::new(&|_| None, object_meta).object(&entry["schema"]["openAPIV3Schema"]),
    })
}

/// The schema of one kind in a document from `/openapi/v3`, or `None` if the document does not describe it.
pub fn from_openapi(document: &[u8], type_ref: &TypeRef) -> Result<Option<Arc<Schema>>, String> {
    // A document runs to megabytes, so only the definitions that the kind uses are parsed into trees.
    #[derive(Deserialize)]
    struct Document<'a> {
        #[serde(borrow, default)]
        components: Components<'a>,
    }
    #[derive(Deserialize, Default)]
    struct Components<'a> {
        #[serde(borrow, default)]
        schemas: BTreeMap<String, &'a RawValue>,
    }
    #[derive(Deserialize)]
    struct Tagged {
        #[serde(rename = "x-kubernetes-group-version-kind")]
        tags: Vec<Value>,
    }

    let unreadable = |error| format!("the OpenAPI document for {type_ref} cannot be read: {error}");
    let definitions = serde_json::from_slice::<Document>(document).map_err(unreadable)?.components.schemas;
    let is_wanted = |tag: &Value| {
        tag["kind"] == type_ref.kind
            && tag["group"] == type_ref.group()
            && tag["version"] == type_ref.version()
    };
    let Some(root) = definitions.values().find(|definition| {
        serde_json::from_str::<Tagged>(definition.get()).is_ok_and(|tagged| tagged.tags.iter().any(is_wanted))
    }) else {
        return Ok(None);
    };
    let root = serde_json::from_str(root.get()).map_err(unreadable)?;
    Ok(Some(
        Reader::new(&|name| definitions.get(name).map(|definition| definition.get()), object_meta)
            .object(&root),
    ))
}
