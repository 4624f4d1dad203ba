//! Reads OpenAPI v3 schemas: those of CRDs, of a cluster's documents, and of the table of built-in kinds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Kind, Schema, Shape, TypeRef, table};

/// Below this many levels anything is allowed, which bounds the stack.
const MAX_DEPTH: usize = 100;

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
        schema: Reader::new(&|_| None).object(&entry["schema"]["openAPIV3Schema"]),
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
    Ok(Some(Reader::new(&|name| definitions.get(name).map(|definition| definition.get())).object(&root)))
}

/// Turns schema nodes into [`Schema`]s, following references.
pub(super) struct Reader<'a> {
    /// The JSON text of a definition, by name.
    definition: &'a dyn Fn(&str) -> Option<&'a str>,
    read: HashMap<String, Arc<Schema>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(definition: &'a dyn Fn(&str) -> Option<&'a str>) -> Self {
        Self { definition, read: HashMap::new() }
    }

    /// The schema of a whole object.
    fn object(&mut self, node: &Value) -> Arc<Schema> {
        Arc::new(with_object_fields(Arc::unwrap_or_clone(self.node(node, 0))))
    }

    /// The schema of the definition called `name`.
    pub(super) fn named(&mut self, name: &str, depth: usize) -> Arc<Schema> {
        if let Some(schema) = self.read.get(name) {
            return Arc::clone(schema);
        }
        // A definition that contains itself finds this.
        self.read.insert(name.to_owned(), any());
        let node: Value =
            (self.definition)(name).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let schema = if name.ends_with("resource.Quantity") {
            Arc::new(Shape::Quantity.into())
        } else if node["type"] == "object"
            && node["properties"].is_null()
            && node["additionalProperties"].is_null()
        {
            // Types that encode themselves, such as RawExtension, are published as bare objects.
            any()
        } else {
            self.node(&node, depth)
        };
        self.read.insert(name.to_owned(), Arc::clone(&schema));
        schema
    }

    fn node(&mut self, node: &Value, depth: usize) -> Arc<Schema> {
        if depth > MAX_DEPTH || !node.is_object() {
            return any();
        }
        if let Some(reference) = node["$ref"].as_str().or(node["allOf"][0]["$ref"].as_str()) {
            let mut schema = self.named(reference.trim_start_matches("#/components/schemas/"), depth + 1);
            if let Some(map_type) = node["x-kubernetes-map-type"].as_str() {
                Arc::make_mut(&mut schema).atomic = map_type == "atomic";
            }
            return schema;
        }
        let schema = Schema {
            shape: self.shape(node, depth + 1),
            nullable: node["nullable"] == true,
            atomic: is_atomic(node),
            one_of: node["enum"].as_array().cloned().unwrap_or_default(),
        };
        Arc::new(if node["x-kubernetes-embedded-resource"] == true {
            with_object_fields(schema)
        } else {
            schema
        })
    }

    fn shape(&mut self, node: &Value, depth: usize) -> Shape {
        if node["x-kubernetes-int-or-string"] == true || node["format"] == "int-or-string" {
            return Shape::IntOrString;
        }
        let keeps_unknown = node["x-kubernetes-preserve-unknown-fields"] == true;
        match node["type"].as_str() {
            Some("string") => Shape::String,
            Some("integer") => Shape::Integer,
            Some("number") => Shape::Number,
            Some("boolean") => Shape::Boolean,
            Some("array") => {
                let mut item = self.node(&node["items"], depth);
                // On a list, keeping unknown fields is about its items.
                if keeps_unknown && let Shape::Object { others, .. } = &mut Arc::make_mut(&mut item).shape {
                    others.get_or_insert_with(any);
                }
                Shape::List(item)
            }
            Some("object") => {
                let mut fields = BTreeMap::new();
                for (key, field) in node["properties"].as_object().into_iter().flatten() {
                    fields.insert(key.clone(), self.node(field, depth));
                }
                let others = match &node["additionalProperties"] {
                    Value::Null | Value::Bool(false) => keeps_unknown.then(any),
                    others => Some(self.node(others, depth)),
                };
                Shape::Object { fields, others }
            }
            _ => Shape::Any,
        }
    }
}

fn any() -> Arc<Schema> {
    Arc::new(Shape::Any.into())
}

fn is_atomic(node: &Value) -> bool {
    if node["type"] != "array" {
        return node["x-kubernetes-map-type"] == "atomic";
    }
    match node["x-kubernetes-list-type"].as_str() {
        Some(list_type) => list_type == "atomic",
        None => {
            !node["x-kubernetes-patch-strategy"].as_str().is_some_and(|strategy| strategy.contains("merge"))
        }
    }
}

/// Adds the fields that every object has, whatever its schema says of them.
fn with_object_fields(mut schema: Schema) -> Schema {
    if matches!(schema.shape, Shape::Any) {
        schema = Shape::Object { fields: BTreeMap::new(), others: Some(any()) }.into();
    }
    if let Shape::Object { fields, .. } = &mut schema.shape {
        for key in ["apiVersion", "kind"] {
            fields.entry(key.to_owned()).or_insert_with(|| Arc::new(Shape::String.into()));
        }
        fields.insert("metadata".to_owned(), table::object_meta());
    }
    schema
}
