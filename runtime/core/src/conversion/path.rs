//! One direction of a conversion between two versions.

use std::collections::BTreeSet;

use orkestra_functions::NullHost;
use serde_json::Value;

use super::Version;
use crate::expr::{Definitions, Scope, Text, Tree};
use crate::json;
use crate::schema::{Schema, Shape, crd};

#[derive(Debug)]
pub struct Path {
    pub from: String,
    pub to: String,
    /// Whether the new `spec` starts as a copy of the old one.
    pub copies: bool,
    pub renames: Vec<Rename>,
    /// The fields that are computed, as a map.
    pub computed: Option<Tree>,
    /// Each field of the old `spec` that a template reads, with the field of the new one that it gives.
    pub derived: Vec<(Vec<String>, Vec<String>)>,
}

/// A field that moves within `spec`, or within each item of a list or a map there.
#[derive(Debug, Clone)]
pub struct Rename {
    /// The lists and maps that both paths lead through, each from the item of the one before.
    pub lists: Vec<Vec<String>>,
    pub from: Vec<String>,
    pub to: Vec<String>,
}

/// The path of a field that could not be converted, and why.
pub(super) type Failure = (Vec<String>, String);

impl Path {
    /// The CR as this path converts it, with the types and defaults of the new version.
    pub(super) fn apply(
        &self,
        cr: &Value,
        target: &Version,
        definitions: &Definitions,
    ) -> (Value, Vec<Failure>) {
        let (mut converted, mut failures) = (cr.clone(), Vec::new());
        *json::slot(&mut converted, &["apiVersion"]) = target.kind.type_ref.api_version.clone().into();
        if !self.copies {
            json::remove(&mut converted, &["spec"]);
        }
        if let Some(spec) = converted.get_mut("spec") {
            rename_all(spec, &self.renames);
        }
        let root = &target.kind.schema;
        if let Some(tree) = &self.computed {
            let scope = Scope::new(definitions, &NullHost, cr.clone());
            compute(tree, &scope, root, &mut vec!["spec".to_owned()], &mut converted, &mut failures);
        }
        let metadata = json::remove(&mut converted, &["metadata"]);
        root.prune(&mut converted);
        coerce(root, &mut Vec::new(), &mut converted, &mut failures);
        crd::fill_defaults(&target.declared, &mut converted);
        // A new CR has no status until the API server reads it back, and would keep a note of the default for ever.
        json::map(&mut converted).retain(|key, _| key != "status" || cr.get(key).is_some());
        json::map(&mut converted).extend(metadata.map(|metadata| ("metadata".to_owned(), metadata)));
        // A default must not stand in for a value that failed.
        failures.iter().for_each(|(field, _)| drop(json::remove(&mut converted, field)));
        // The operator writes status anew, and the old one is kept like anything that is not carried.
        failures.retain(|(field, _)| field.first().is_none_or(|top| top != "status"));
        (converted, failures)
    }

    /// The maps that exist only for fields to move into, parents first. `source` is the old version's schema.
    pub(super) fn maps_made(&self, source: &Value) -> BTreeSet<Vec<String>> {
        let renamed = self.renames.iter().filter(|rename| rename.lists.is_empty()).map(|rename| &rename.to);
        let fields = renamed.chain(self.derived.iter().map(|(_, target)| target));
        let parents = fields.flat_map(|field| {
            (1..field.len()).map(|length| [&["spec".to_owned()], &field[..length]].concat())
        });
        parents
            .filter(|map| map.iter().fold(source, |schema, key| crd::field(schema, key)).is_null())
            .collect()
    }
}

impl Rename {
    pub fn reversed(&self) -> Self {
        Self { lists: self.lists.clone(), from: self.to.clone(), to: self.from.clone() }
    }
}

/// Every value is taken out before any is put back, so that two fields can swap.
fn rename_all(spec: &mut Value, renames: &[Rename]) {
    let mut taken = Vec::new();
    for rename in renames {
        each_item(spec, &rename.lists, &mut |item| taken.push(take(item, &rename.from)));
    }
    let mut taken = taken.into_iter();
    for rename in renames {
        each_item(spec, &rename.lists, &mut |item| {
            if let Some(value) = taken.next().flatten() {
                // Another rename may have put a part of this map there already.
                match (json::slot(item, &rename.to), value) {
                    (Value::Object(there), Value::Object(mut map)) => there.append(&mut map),
                    (slot, value) => *slot = value,
                }
            }
        });
    }
}

/// Takes out a value, and the maps that held nothing else.
fn take(item: &mut Value, path: &[String]) -> Option<Value> {
    let value = json::remove(item, path)?;
    for parent in (1..path.len()).rev().map(|length| &path[..length]) {
        if json::get(item, parent).as_object().is_some_and(|map| map.is_empty()) {
            json::remove(item, parent);
        }
    }
    Some(value)
}

fn each_item(value: &mut Value, lists: &[Vec<String>], visit: &mut dyn FnMut(&mut Value)) {
    let Some((list, rest)) = lists.split_first() else { return visit(value) };
    match list.iter().try_fold(value, |value, key| value.get_mut(key)) {
        Some(Value::Array(items)) => items.iter_mut().for_each(|item| each_item(item, rest, visit)),
        Some(Value::Object(map)) => map.values_mut().for_each(|item| each_item(item, rest, visit)),
        _ => {}
    }
}

/// Evaluates each field by itself, so that an error costs only that one. A field without a value is removed.
fn compute(
    tree: &Tree,
    scope: &Scope<'_>,
    root: &Schema,
    path: &mut Vec<String>,
    cr: &mut Value,
    failures: &mut Vec<Failure>,
) {
    if let Tree::Map(fields) = tree {
        for (key, tree) in fields {
            path.push(key.clone());
            compute(tree, scope, root, path, cr, failures);
            path.pop();
        }
        return;
    }
    let schema = path.iter().try_fold(root, |schema, key| schema.field(key)).unwrap_or(Schema::any());
    match tree.evaluate(scope, schema).map(|value| decoded(tree, schema, value)) {
        Ok(value) if json::is_blank(&value) => drop(json::remove(cr, path)),
        Ok(value) => *json::slot(cr, path) = value,
        Err(error) => failures.push((path.clone(), error)),
    }
}

/// The Go runtime's paths carry a list or a map with `toJson`. Only that function's output is parsed, so a CR's text
/// stays text.
fn decoded(tree: &Tree, schema: &Schema, value: Value) -> Value {
    let Tree::Text(Text::Template { template, .. }) = tree else { return value };
    let is_json = template.is_single_action() && template.calls().iter().any(|call| call.name == "toJson");
    let text = value.as_str().filter(|_| is_json && schema.shape != Shape::String);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value)
}

/// Gives each field the type that the version asks for.
fn coerce(schema: &Schema, path: &mut Vec<String>, value: &mut Value, failures: &mut Vec<Failure>) {
    let (Shape::Object { .. }, Value::Object(map)) = (&schema.shape, &mut *value) else {
        return failures
            .extend(schema.coerce(value).err().map(|mismatch| (path.clone(), mismatch.to_string())));
    };
    map.retain(|key, value| {
        let Some(field) = schema.field(key) else { return false };
        let is_kept = !field.omits(value);
        if is_kept {
            path.push(key.clone());
            coerce(field, path, value, failures);
            path.pop();
        }
        is_kept
    });
}
