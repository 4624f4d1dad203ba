//! Compiles `admission.conversion`.

mod fields;

use std::sync::Arc;

use orkestra_core::conversion::{Conversion, Path, Rename, Version};
use orkestra_core::expr::{Definitions, Needs, Tree};
use orkestra_core::schema::{self, crd};
use orkestra_core::{Manifest, json};
use orkestra_katalog::model::{self, ConversionPath, OperatorBox};
use orkestra_katalog::{Code, Diagnostic, Node, Sources, Spanned, Text};
use orkestra_template::Step;
use serde_json::Value;

use crate::crd::no_such_version;
use crate::expr::{CONTEXT_KEYS, Compiler, ContextRead, FunctionTable};
use crate::resolve::DeclaredEntry;

/// The conversions of an entry's CRD, if it has any paths.
pub(crate) fn compile(
    declared: &DeclaredEntry<'_>,
    manifest: Option<&Manifest>,
    sources: &Arc<Sources>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Conversion> {
    let (DeclaredEntry { katalog, entry, .. }, written) =
        (declared, declared.entry.admission.conversion.as_ref());
    let Some(manifest) = manifest.map(|manifest| &manifest.body) else {
        let written =
            written.filter(|_| entry.schema.is_none() && entry.crd_file.is_none() && !katalog.incomplete)?;
        let error =
            Diagnostic::new(Code::Conversion, written.span, "a conversion needs the CRD that it is for");
        diagnostics.push(error.with_help("give the entry a `schema` or a `crdFile`"));
        return None;
    };
    let Some(written) = written.filter(|written| !written.paths.is_empty()) else {
        diagnostics.extend(fields::check_unconverted(declared, manifest).filter(|_| !katalog.incomplete));
        return None;
    };
    if let Some(enabled) = katalog.security.conversion.enabled.as_ref().filter(|enabled| !enabled.value) {
        let error = Diagnostic::new(
            Code::WebhookOnly,
            enabled.span,
            format!("the conversion of `{}` would never run", declared.name.value),
        );
        diagnostics.push(error.with_help("remove this key, or the entry's `conversion`"));
    }
    let no_entry = OperatorBox::default();
    let mut compiler =
        Compiler::new(sources, diagnostics, FunctionTable::new(&[], &no_entry), katalog.incomplete);
    let paths =
        written.paths.iter().flat_map(|path| compile_path(&mut compiler, path, written, manifest)).collect();
    let version = |(name, _): (&str, _)| {
        let kind = Arc::new(schema::from_crd(manifest, Some(name)).ok()?);
        Some((name.to_owned(), Version { kind, declared: crd::schema(manifest, name).clone() }))
    };
    let conversion = Conversion {
        versions: crd::versions(manifest).filter_map(version).collect(),
        paths,
        definitions: Definitions { sources: sources.clone(), ..Definitions::default() },
        updates_crd: written.update_crd != Some(false),
    };
    if !compiler.diagnostics.iter().any(Diagnostic::is_error) {
        let storage = crd::storage_version(manifest);
        for name in conversion.versions.keys().filter(|name| conversion.route(name, storage).is_none()) {
            let error = Diagnostic::new(
                Code::Conversion,
                written.span,
                format!("no path converts between {name} and {storage}"),
            );
            compiler.report(error.with_help(format!("add `{{from: {name}, to: {storage}}}` to `paths`")));
        }
    }
    Some(conversion)
}

/// The path, and its reverse if that follows from it.
fn compile_path(
    compiler: &mut Compiler<'_>,
    written: &Spanned<ConversionPath>,
    all: &model::Conversion,
    manifest: &Value,
) -> Vec<Path> {
    let ConversionPath { from, to, rename, set, spec, .. } = &written.value;
    let unknown: Vec<_> =
        [from, to].into_iter().filter(|name| crd::version(manifest, name).is_null()).collect();
    if !unknown.is_empty() {
        unknown.into_iter().for_each(|name| compiler.report(no_such_version(manifest, name)));
        return Vec::new();
    }
    let find = |from: &Text, to: &Text| all.paths.iter().find(|other| other.from == *from && other.to == *to);
    let computed = Some(spec).filter(|spec| !spec.is_null()).or(Some(set).filter(|set| !set.is_null()));
    let problem = if from == to {
        Some(("a path needs two different versions".to_owned(), "remove it".to_owned()))
    } else if find(from, to).is_some_and(|first| first.span != written.span) {
        Some((format!("two paths convert {} to {}", from.value, to.value), "join them".into()))
    } else if !(spec.is_null() || (rename.is_empty() && set.is_null())) {
        Some((
            "`spec` replaces the whole spec, so it cannot have `rename` or `set` beside it".into(),
            "use `set` in place of `spec`".into(),
        ))
    } else if computed.is_some_and(|node| node.as_map().is_none()) {
        Some((
            "`spec` and `set` must be maps of fields".into(),
            "write them as in `{replicas: \"{{ .spec.size }}\"}`".into(),
        ))
    } else if computed.is_some() && find(to, from).is_none() {
        Some((
            "a path with templates cannot be reversed".into(),
            format!("add the path `from: {}`, `to: {}`", to.value, from.value),
        ))
    } else {
        None
    };
    if let Some((message, help)) = problem {
        compiler.report_if_complete(Diagnostic::new(Code::Conversion, written.span, message).with_help(help));
        return Vec::new();
    }
    let (start, errors) = (compiler.reads.len(), compiler.diagnostics.len());
    let mut derived = Vec::new();
    let path = Path {
        from: from.value.clone(),
        to: to.value.clone(),
        copies: spec.is_null(),
        renames: rename.iter().filter_map(|(old, new)| compile_rename(compiler, old, new)).collect(),
        computed: computed.map(|node| compile_fields(compiler, node, &mut Vec::new(), &mut derived)),
        derived,
    };
    let reverse = find(to, from).is_none().then(|| Path {
        from: path.to.clone(),
        to: path.from.clone(),
        copies: true,
        renames: path.renames.iter().map(Rename::reversed).collect(),
        computed: None,
        derived: Vec::new(),
    });
    if errors == compiler.diagnostics.len() && !compiler.incomplete {
        let findings = fields::check_path(written, reverse.is_some(), &compiler.reads[start..], manifest);
        compiler.diagnostics.extend(findings);
    }
    [path].into_iter().chain(reverse).collect()
}

/// Compiles the fields below `at`, and adds what each is made from to `derived`.
fn compile_fields(
    compiler: &mut Compiler<'_>,
    node: &Node,
    at: &mut Vec<String>,
    derived: &mut Vec<(Vec<String>, Vec<String>)>,
) -> Tree {
    let Some(fields) = node.as_map() else {
        let start = compiler.reads.len();
        let tree = compile_value(compiler, node);
        let sources = compiler.reads[start..].iter().filter_map(fields::spec_keys);
        derived.extend(sources.map(|source| (source, at.clone())));
        return tree;
    };
    let field = |(key, inner): (&Text, &Node)| {
        at.push(key.value.clone());
        let tree = compile_fields(compiler, inner, at, derived);
        (at.pop().unwrap_or_default(), tree)
    };
    Tree::Map(fields.iter().map(field).collect())
}

/// The API server converts a CR at each read, and expects the same answer each time.
fn compile_value(compiler: &mut Compiler<'_>, node: &Node) -> Tree {
    let start = compiler.reads.len();
    let (tree, needs) = compiler.tracking(|compiler| compiler.tree(node, false));
    let is_outside = |read: &&ContextRead| matches!(read.path.first(), Some(Step::Key(root)) if CONTEXT_KEYS.iter().any(|(key, _)| key == root));
    let outside = compiler.reads[start..].iter().find(is_outside).map(|read| read.span);
    if let Some(span) = outside.or(needs.any_of(Needs::CLOCK | Needs::RANDOM).then_some(node.span)) {
        let error = Diagnostic::new(Code::Conversion, span, "a conversion can depend on nothing but the CR");
        compiler
            .report(error.with_help(
                "it must give the same result each time, so read no input, clock or random value",
            ));
    }
    tree
}

fn compile_rename(compiler: &mut Compiler<'_>, old: &Text, new: &Text) -> Option<Rename> {
    let keys = |part: &str| {
        json::dotted(part).filter(|keys| keys.iter().all(|key| key != "*" && !key.ends_with("[]")))
    };
    let parts = |text: &Text| text.replace(".*.", "[].").split("[].").map(keys).collect::<Option<Vec<_>>>();
    let rename = parts(old).zip(parts(new)).and_then(|(mut lists, mut other_lists)| {
        let (from, to) = (lists.pop()?, other_lists.pop()?);
        (lists == other_lists).then_some(Rename { lists, from, to })
    });
    if rename.is_none() {
        let error = Diagnostic::new(
            Code::Conversion,
            old.span,
            "a rename needs two paths below `spec`, through the same lists and maps",
        );
        compiler.report(error.with_help("write `size: scale.replicas`, or `ports[].num: ports[].number`"));
    }
    rename
}
