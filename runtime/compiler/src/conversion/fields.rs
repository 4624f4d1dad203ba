//! Finds the fields that would not get from one version to another.

use std::collections::HashSet;

use orkestra_core::schema::{compatibility, crd};
use orkestra_core::{Reads, json};
use orkestra_katalog::model::ConversionPath;
use orkestra_katalog::{Code, Diagnostic, Node, Severity, Span, Spanned, Text};
use orkestra_template::Step;
use serde_json::Value;

use crate::expr::ContextRead;
use crate::resolve::DeclaredEntry;
use crate::suggest::suggest;

/// Without a conversion, the API server prunes whatever the other version lacks.
pub(super) fn check_unconverted(declared: &DeclaredEntry<'_>, manifest: &Value) -> Option<Diagnostic> {
    let storage = crd::storage_version(manifest);
    let served = crd::versions(manifest)
        .filter(|(_, version)| version["served"] == true || declared.entry.schema.is_some());
    // Even a write to status stores the CR as the entry's version sees it.
    let by_operator = (storage, declared.primary.name.version.as_deref().unwrap_or(storage));
    let mut pairs =
        [by_operator].into_iter().chain(served.flat_map(|(name, _)| [(name, storage), (storage, name)]));
    let (from, to, lost) = pairs.find_map(|(from, to)| {
        let lost = compatibility::dropped_fields(crd::schema(manifest, from), crd::schema(manifest, to));
        (!lost.is_empty() && !crd::has_conversion_webhook(manifest)).then_some((from, to, lost))
    })?;
    let message =
        format!("{to} has no {} of {from}, and nothing converts them, so values are lost", listed(&lost));
    let help = format!(
        "add `admission: {{conversion: {{paths: [{{from: {from}, to: {to}}}]}}}}`, with a `rename` for each field that has moved"
    );
    // A CRD from a file may be someone else's to change, and what its other clients lose is not the operator's doing.
    let is_own_doing = declared.entry.schema.is_some() || (from, to) == by_operator;
    let severity = if is_own_doing { Severity::Error } else { Severity::Warning };
    Some(Diagnostic {
        severity,
        ..Diagnostic::new(Code::DroppedField, declared.name.span, message).with_help(help)
    })
}

/// Checks a path, and its reverse too if `is_two_way`. `reads` are those of its templates.
pub(super) fn check_path(
    path: &Spanned<ConversionPath>,
    is_two_way: bool,
    reads: &[ContextRead],
    manifest: &Value,
) -> Vec<Diagnostic> {
    let [from, to] = [&path.from, &path.to]
        .map(|name| Spec { version: name, schema: &crd::schema(manifest, name)["properties"]["spec"] });
    let mut errors = Vec::new();
    let mut targets = HashSet::new();
    for (old, new) in &path.rename {
        if !targets.insert(new.as_str()) {
            let finding = Diagnostic::new(
                Code::Conversion,
                new.span,
                format!("two fields are renamed to `{}`", new.value),
            );
            errors.push(finding.with_help("rename one, and `omit` the other"));
        }
        errors.extend(from.expect(old, old.span, Code::Conversion));
        errors.extend(to.expect(new, new.span, Code::Conversion));
    }
    for omitted in path.omit.iter().filter(|omitted| !is_two_way || !to.has(omitted)) {
        errors.extend(from.expect(omitted, omitted.span, Code::Conversion));
    }
    let computed = if path.spec.is_null() { &path.set } else { &path.spec };
    check_keys(computed, "", to, &mut errors);
    let mut read = Reads::default();
    for one in reads {
        read.add(&one.path);
        if let Some(keys) = spec_keys(one).filter(|_| one.is_explicit) {
            errors.extend(from.expect(&keys.join("."), one.span, Code::UnknownField));
        }
    }
    if !errors.is_empty() {
        return errors;
    }
    let renames: Vec<_> = path.rename.iter().map(|(old, new)| (old.as_str(), new.as_str())).collect();
    let mut findings = Direction { path, from, to, renames: &renames, computed, read: &read }.check();
    if is_two_way {
        let renames: Vec<_> = renames.iter().map(|(old, new)| (*new, *old)).collect();
        findings
            .extend(Direction { path, from: to, to: from, renames: &renames, computed, read: &read }.check());
    }
    findings
}

/// The keys below `spec` with which a read starts.
pub(super) fn spec_keys(read: &ContextRead) -> Option<Vec<String>> {
    let mut keys = read
        .path
        .iter()
        .map_while(|step| if let Step::Key(key) = step { Some(key.to_string()) } else { None });
    keys.next().filter(|root| root == "spec")?;
    Some(Vec::from_iter(keys)).filter(|keys| !keys.is_empty())
}

fn check_keys(node: &Node, path: &str, to: Spec<'_>, errors: &mut Vec<Diagnostic>) {
    for (key, inner) in node.as_map().into_iter().flatten() {
        let path = crd::below(path, key);
        match to.expect(&path, key.span, Code::Conversion) {
            Some(error) => errors.push(error),
            None => check_keys(inner, &path, to, errors),
        }
    }
}

/// The `spec` of one version. Paths into it are those of [`crd::walk`].
#[derive(Clone, Copy)]
struct Spec<'a> {
    version: &'a Text,
    schema: &'a Value,
}

impl<'a> Spec<'a> {
    /// The schema at a path, which is null inside something free-form. The error is the step that is missing, with
    /// the schema that lacks it.
    fn find<'p>(self, path: &'p str) -> Result<&'a Value, (&'p str, &'a Value)> {
        steps(path).try_fold(self.schema, |schema, step| {
            let inner = if step == "[]" { &schema["items"] } else { crd::field(schema, step) };
            let is_free = !schema.is_object() || schema[crd::KEEPS_UNKNOWN] == true;
            if inner.is_null() && !is_free { Err((step, schema)) } else { Ok(inner) }
        })
    }

    fn has(self, path: &str) -> bool {
        self.find(path).is_ok()
    }

    fn expect(self, path: &str, span: Span, code: Code) -> Option<Diagnostic> {
        let (step, parent) = self.find(path).err()?;
        let finding = Diagnostic::new(code, span, format!("{} has no `spec.{path}`", self.version.value));
        Some(suggest(finding, step, json::entries(&parent["properties"]).map(|(key, _)| key.as_str())))
    }
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split('.').flat_map(|part| {
        let key = part.trim_end_matches("[]");
        [key].into_iter().chain(std::iter::repeat_n("[]", (part.len() - key.len()) / 2))
    })
}

/// What follows `prefix` in a path that is at or below it.
fn rest_below<'a>(path: &'a str, prefix: &str) -> Option<&'a str> {
    path.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

struct Direction<'a> {
    path: &'a Spanned<ConversionPath>,
    from: Spec<'a>,
    to: Spec<'a>,
    renames: &'a [(&'a str, &'a str)],
    computed: &'a Node,
    read: &'a Reads,
}

impl Direction<'_> {
    fn check(&self) -> Vec<Diagnostic> {
        let (mut dropped, mut filled) = (Vec::new(), Vec::new());
        crd::walk(self.from.schema, "", &mut |field, schema| {
            let is_leaf =
                ["properties", "items", "additionalProperties"].iter().all(|key| !schema[key].is_object());
            if field.is_empty() || !is_leaf {
                return;
            }
            let copy = self.copy_of(field, schema);
            if copy.is_none()
                && !self.is_read(field)
                && self.path.omit.iter().all(|one| rest_below(field, one).is_none())
            {
                dropped.push(field.trim_end_matches("[]").trim_end_matches(".*").to_owned());
            }
            filled.extend(copy);
        });
        let (from, to) = (&self.from.version.value, &self.to.version.value);
        let mut findings = Vec::new();
        if !dropped.is_empty() {
            let fields: Vec<_> = dropped.iter().map(|field| format!("spec.{field}")).collect();
            let message = format!(
                "converting {from} to {to} drops {}, so {to} does not show the value",
                listed(&fields)
            );
            let quoted =
                |field: &String| if field.contains('[') { format!("\"{field}\"") } else { field.clone() };
            let help = format!(
                "carry it over; or if {to} is meant to lack it, add `omit: [{}]`, and an annotation keeps it",
                Vec::from_iter(dropped.iter().map(quoted)).join(", ")
            );
            findings.push(Diagnostic::new(Code::DroppedField, self.path.span, message).with_help(help));
        }
        for key in json::items(&self.to.schema["required"]).iter().filter_map(Value::as_str) {
            let is_set = self.computed.get(key).is_some()
                || self.to.schema["properties"][key].get("default").is_some()
                || filled.iter().any(|field| rest_below(field, key).is_some());
            if !is_set && self.from.schema["properties"].is_object() {
                let message =
                    format!("{to} requires `spec.{key}`, and converting from {from} does not set it");
                let help = "give it a default, or a value with `rename` or `set`";
                findings.push(Diagnostic::new(Code::MissingField, self.path.span, message).with_help(help));
            }
        }
        findings
    }

    /// Where a field of the source ends up, if the target can hold it there.
    fn copy_of(&self, field: &str, schema: &Value) -> Option<String> {
        let moved =
            self.renames.iter().find_map(|(old, new)| Some(format!("{new}{}", rest_below(field, old)?)));
        let is_replaced = self.renames.iter().any(|(_, new)| *new == field);
        let place = moved.or_else(|| (!is_replaced).then(|| field.to_owned()))?;
        let target = self.to.find(&place).ok().filter(|_| self.path.spec.is_null())?;
        let is_collection =
            |schema: &Value| schema["type"].as_str().map(|name| matches!(name, "object" | "array"));
        let is_free = |schema: &Value| schema[crd::KEEPS_UNKNOWN] == true;
        let is_narrowed = is_free(schema) && !is_free(target) && target["properties"].is_object();
        let is_alike = is_collection(schema).zip(is_collection(target)).is_none_or(|(was, is)| was == is);
        (is_alike && !is_narrowed).then_some(place)
    }

    fn is_read(&self, field: &str) -> bool {
        let step = |reads: Reads, step: &str| match step {
            "[]" | "*" => Some(reads.under_any()).filter(|reads| *reads != Reads::default()),
            key => reads.at(key).cloned(),
        };
        self.read.at("spec").cloned().and_then(|spec| steps(field).try_fold(spec, step)).is_some()
    }
}

fn listed(paths: &[String]) -> String {
    format!("`{}`", paths.join("`, `"))
}
