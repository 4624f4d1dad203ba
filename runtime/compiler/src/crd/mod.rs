//! Generates the CRD of an entry from its `schema`, which is in kro's SimpleSchema syntax.

mod columns;
mod fields;
mod implied;
mod markers;
mod pattern;
mod rules;
mod status;

use orkestra_core::json;
use orkestra_core::schema::{crd, plural_of};
use orkestra_katalog::model::{CelRule, CrdSchema, CrdScope, Entry, PrinterColumn};
use orkestra_katalog::{Code, Diagnostic, Node, Sources, Spanned, Text, is_dns_subdomain};
use serde_json::{Value, json};

use self::fields::FieldReader;
pub(crate) use self::status::WrittenStatus;
use crate::suggest::suggest;
use crate::webhooks::Address;

/// The CRD, unless the entry does not name its kind properly.
pub(crate) fn generate(
    entry: &Entry,
    schema: &Spanned<CrdSchema>,
    written: &WrittenStatus,
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Value> {
    let mut reader = FieldReader::new(&schema.types, sources, diagnostics);
    let types = &entry.api_types;
    let (Some(group), Some(own_version), Some(kind)) = (&types.group, &types.version, &types.kind) else {
        let error = Diagnostic::new(
            Code::Schema,
            schema.span,
            "a `schema` needs the group, version and kind that it defines",
        );
        diagnostics.push(
            error.with_help("add `apiTypes: {group: example.com, version: v1, kind: Site}` to the entry"),
        );
        return None;
    };
    let errors = reader.diagnostics.len();
    check_names(entry, schema, &mut reader);
    let has_names = errors == reader.diagnostics.len();

    let status = written.schema(&reader.status(&schema.status));
    let mut version = |name: &Text, spec, rules: &[CelRule], own_columns: &[PrinterColumn]| {
        let root =
            root_schema(reader.spec(spec, rules), !rules.is_empty(), &status, entry.description.as_ref());
        let columns = columns::columns(own_columns, &root, written.has_ready, reader.diagnostics);
        json!({
            "name": name.value, "served": true, "storage": name == own_version, "subresources": {"status": {}},
            "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": root},
        })
    };
    let mut versions =
        vec![version(own_version, &schema.spec, &schema.rules, &schema.additional_printer_columns)];
    for (name, other) in &schema.versions {
        let (spec, rules): (&Node, _) = match other.spec.is_null() {
            true => (&schema.spec, [&schema.rules[..], &other.rules].concat()),
            false => (&other.spec, other.rules.clone()),
        };
        let mut item = version(name, spec, &rules, &other.additional_printer_columns);
        item["served"] = (other.served != Some(false)).into();
        json::map(&mut item).extend(other.deprecated.then(|| ("deprecated".into(), true.into())));
        versions.push(item);
    }

    let plural = types.plural.as_ref().map_or_else(|| plural_of(kind), |plural| plural.value.clone());
    let mut names = json!({"kind": kind.value, "plural": plural});
    for (key, list) in [("shortNames", &schema.short_names), ("categories", &schema.categories)] {
        list.iter().for_each(|name| markers::push(&mut names, key, name.as_str().into()));
    }
    let is_namespaced =
        schema.scope.map_or(entry.namespaced != Some(false), |scope| scope == CrdScope::Namespaced);
    has_names.then(|| {
        json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{}", group.value)},
            "spec": {
                "group": group.value,
                "names": names,
                "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
                "versions": versions,
            },
        })
    })
}

fn root_schema(spec: Value, has_rules: bool, status: &Value, description: Option<&Text>) -> Value {
    // Without `spec`, none of its requirements would be checked.
    let needs_spec = !spec["required"].is_null() || has_rules;
    let mut root = json!({"type": "object", "properties": {"spec": spec}});
    json::map(&mut root).extend(needs_spec.then(|| ("required".into(), json!(["spec"]))));
    json::map(&mut root).extend(description.map(|text| ("description".into(), text.as_str().into())));
    implied::default_maps(&mut root);
    implied::keep_immutable_fields(&mut root);
    root["properties"]["status"] = status.clone();
    root
}

fn check_names(entry: &Entry, schema: &CrdSchema, reader: &mut FieldReader<'_>) {
    let is_label = |name: &str| {
        is_dns_subdomain(name)
            && name.len() <= 63
            && !name.contains('.')
            && name.starts_with(|c: char| c.is_ascii_lowercase())
    };
    let types = &entry.api_types;
    let mut expect = |name: &Text, is_valid: bool, rule: &str| {
        if !is_valid {
            reader.error(name.span, format!("a CRD cannot have `{}` here: {rule}", json::shorten(name, 80)));
        }
    };
    if let Some(group) = &types.group {
        let is_reserved = ["k8s.io", "kubernetes.io"]
            .iter()
            .any(|own| format!(".{}", group.value).ends_with(&format!(".{own}")));
        expect(
            group,
            group.contains('.') && !is_reserved,
            "a group is a domain of your own, such as example.com",
        );
        expect(
            group,
            group.len() <= 189,
            "a group is up to 189 characters, which leaves room for the plural",
        );
    }
    if let Some(kind) = &types.kind {
        expect(
            kind,
            is_label(&kind.to_lowercase()) && kind.len() <= 59,
            "a kind is up to 59 letters and digits",
        );
    }
    let lists = schema.short_names.iter().chain(&schema.categories).chain(schema.versions.keys());
    for name in types.plural.iter().chain(&types.version).chain(lists) {
        expect(name, is_label(name), "write lower-case letters, digits and hyphens, with a letter first");
    }
    for name in schema.versions.keys() {
        expect(name, Some(name) != types.version.as_ref(), "`schema.spec` describes that version already");
    }
}

/// Makes the CRD of a `schema` or a `crdFile` say what `admission.conversion` does.
pub(crate) fn set_conversion(manifest: &mut Value, entry: &Entry, diagnostics: &mut Vec<Diagnostic>) {
    let Some(conversion) = &entry.admission.conversion else { return };
    match &conversion.storage_version {
        Some(name) if crd::version(manifest, name).is_null() => {
            diagnostics.push(no_such_version(manifest, name))
        }
        Some(name) => crd::set_storage_version(manifest, name),
        None => {}
    }
    // Until a runtime or an install puts its own address here, conversions fail, which loses nothing.
    let keeps_own = conversion.update_crd == Some(false) && crd::has_conversion_webhook(manifest);
    if !conversion.paths.is_empty() && !keeps_own {
        *json::slot(manifest, &["spec", "conversion"]) = Address::placeholder().conversion();
    }
}

pub(crate) fn no_such_version(manifest: &Value, name: &Text) -> Diagnostic {
    let error =
        Diagnostic::new(Code::Conversion, name.span, format!("the CRD has no version `{}`", name.value));
    suggest(error, name, crd::versions(manifest).map(|(name, _)| name))
}
