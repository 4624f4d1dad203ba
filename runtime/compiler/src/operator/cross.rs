//! Compiles `observe.cross`.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::events::ANY_NAMESPACE;
use orkestra_core::expr::Tree;
use orkestra_core::operator::steps::Cross;
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, LabelSelector, Operator, Reads, json};
use orkestra_katalog::model::{self, CrossSelector, Strategy};
use orkestra_katalog::{Code, Diagnostic, Node, Span, Spanned};
use orkestra_template::{Step, is_template};

use super::cross_source::{compile_source, source_in_use};
use super::label_selector::compile_labels;
use crate::expr::Compiler;
use crate::resolve::{DeclaredEntry, Entries, kind_named};
use crate::suggest::suggest;

type Source = orkestra_katalog::Text;

/// Compiles `observe.cross`; [`link_cross`] completes each read.
pub(super) fn compile_cross_reads(
    compiler: &mut Compiler<'_>,
    reads: &[Spanned<model::Cross>],
    entries: Entries<'_>,
) -> Vec<Cross> {
    let mut compiled: Vec<Cross> = Vec::new();
    for read in reads {
        let cross = compile_cross(compiler, read, entries);
        if !cross.alias.is_empty() && compiled.iter().any(|earlier| earlier.alias == cross.alias) {
            let message = format!("two reads are both `.cross.{}`", cross.alias);
            let error = Diagnostic::new(Code::DuplicateName, read.span, message);
            compiler.report_if_complete(error.with_help("give one another key with `as`"));
        }
        compiled.push(cross);
    }
    compiled
}

fn compile_cross(compiler: &mut Compiler<'_>, cross: &Spanned<model::Cross>, entries: Entries<'_>) -> Cross {
    let source = source_in_use(cross, entries);
    let kind = if source.is_some() { None } else { cross_target(compiler, cross, entries) };
    let alias = cross.r#as.as_ref().or(cross.crd.as_ref()).map(|alias| compiler.fixed(alias));
    if alias.is_none() {
        compiler.report_if_complete(Diagnostic::new(
            Code::Cross,
            cross.span,
            "this read needs `as`, its key under `.cross`",
        ));
    }
    let (when, when_needs) = compiler.tracking(|compiler| compiler.conditions(&cross.when, &cross.or));
    let CrossSelector { name, names, namespace, namespaces, match_labels, match_expressions, .. } =
        &cross.selector;
    let is_list = cross.strategy.or(cross.selector.strategy) == Some(Strategy::All);
    check_wildcard(compiler, &cross.selector, is_list);
    let namespace = &namespace.clone().or_else(|| cross.source.as_ref()?.namespace.clone());
    let namespaces = one_or_many(compiler, "namespace", namespace, namespaces, is_list);
    let names = one_or_many(compiler, "name", name, names, is_list);
    let (fixed, mut templated_labels) = compile_labels(compiler, match_labels, match_expressions);
    if let Some(whole) = &cross.selector.label_selector {
        if !is_template(whole) {
            let error =
                Diagnostic::new(Code::Cross, whole.span, "this must be a template that gives a selector");
            compiler.report(error.with_help("write fixed labels under `matchLabels` or `matchExpressions`"));
        }
        templated_labels.push((Tree::Text(compiler.text(whole)), whole.span));
    }
    Cross {
        alias: alias.unwrap_or_default(),
        when,
        when_needs,
        kind,
        is_list,
        namespaces,
        names,
        labels: (fixed != LabelSelector::default() || !templated_labels.is_empty()).then_some(fixed),
        templated_labels,
        reads: Arc::default(),
        source: source.and_then(|source| compile_source(compiler, cross, source)),
    }
}

/// Compiles a key such as `name`, or its plural.
fn one_or_many(
    compiler: &mut Compiler<'_>,
    key: &str,
    one: &Option<Source>,
    many: &Option<Node>,
    is_list: bool,
) -> Option<Tree> {
    let Some(many) = many else { return compiler.optional(one.as_ref()).map(Tree::Text) };
    if one.is_some() {
        compiler.report(Diagnostic::new(
            Code::Cross,
            many.span,
            format!("give `{key}` or `{key}s`, not both"),
        ));
    } else if !is_list {
        let error = Diagnostic::new(Code::Cross, many.span, format!("`{key}s` needs `strategy: all`"));
        compiler
            .report(error.with_help(format!("add that beside `selector`, or write `{key}` for one object")));
    }
    let tree = compiler.tree(many, true);
    // As a list, a missing value names nothing instead of the default.
    Some(if matches!(tree, Tree::List(_)) { tree } else { Tree::List(vec![tree]) })
}

fn check_wildcard(compiler: &mut Compiler<'_>, selector: &CrossSelector, is_list: bool) {
    let one = selector.namespace.iter().map(|text| (vec![text.value.clone()], text.span));
    let many = selector.namespaces.iter().map(|node| (json::strings(&node.to_json()), node.span));
    for (names, span) in one.chain(many).filter(|_| is_list) {
        let is_all = names == [ANY_NAMESPACE] && selector.name.is_none() && selector.names.is_none();
        if !is_all && names.iter().any(|name| name.contains('*') && !is_template(name)) {
            compiler.report(Diagnostic::new(Code::Cross, span, Cross::WILDCARD_RULE));
        }
    }
}

fn cross_target(
    compiler: &mut Compiler<'_>,
    cross: &Spanned<model::Cross>,
    entries: Entries<'_>,
) -> Option<KindName> {
    let has_labels = |entry: &model::Entry| {
        cross.label_selector.iter().all(|(key, value)| entry.labels.get(key) == Some(value))
    };
    let (found, error) = match (&cross.crd, cross.label_selector.is_empty(), &cross.kind) {
        (None, true, Some(kind)) => {
            let name = match &cross.api_version {
                Some(api_version) => {
                    (&TypeRef::new(compiler.fixed(api_version), compiler.fixed(kind))).into()
                }
                None => kind_named(None, None, &compiler.fixed(kind)),
            };
            return match entries.enabled.iter().find(|other| other.primary.name == name) {
                Some(target) => kind_if_accessible(compiler, target, cross.span),
                None => Some(name),
            };
        }
        (Some(name), true, None) => {
            if let Some(target) = entries.enabled.iter().find(|other| other.name == name) {
                return kind_if_accessible(compiler, target, cross.span);
            }
            let error = Diagnostic::new(
                Code::Undeclared,
                name.span,
                format!("no enabled entry is named `{}`", name.value),
            );
            (None, suggest(error, name, entries.enabled.iter().map(|other| other.name.as_str())))
        }
        (None, false, None) => (
            entries.enabled.iter().find(|other| has_labels(other.entry)),
            Diagnostic::new(Code::Undeclared, cross.span, "no enabled entry has these `labels`")
                .with_help("add them to the `labels` of the entry to read, or name it with `crd`"),
        ),
        _ => (
            None,
            Diagnostic::new(
                Code::Cross,
                cross.span,
                "name what to read by one of `crd`, `labelSelector`, or `apiVersion` with `kind`",
            ),
        ),
    };
    let Some(target) = found else {
        let is_meant = |(name, entry): &&(&Source, &model::Entry)| match &cross.crd {
            Some(wanted) => wanted == *name,
            None => has_labels(entry),
        };
        match entries.disabled.iter().find(is_meant).filter(|_| error.code == Code::Undeclared) {
            Some((name, _)) => {
                let message = format!("`{}` is disabled, so this never finds anything", name.value);
                compiler.report(Diagnostic::warning(Code::Cross, cross.span, message));
            }
            None => compiler.report_if_complete(error),
        }
        return None;
    };
    kind_if_accessible(compiler, target, cross.span)
}

fn kind_if_accessible(
    compiler: &mut Compiler<'_>,
    target: &DeclaredEntry<'_>,
    span: Span,
) -> Option<KindName> {
    if !target.entry.allows_cross_access() {
        let message =
            format!("`{}` has `crossAccess: false`, so this never finds anything", target.name.value);
        compiler.report(
            Diagnostic::warning(Code::Cross, span, message)
                .with_help("remove this read, or that `crossAccess`"),
        );
        return None;
    }
    Some(target.primary.name.clone())
}

/// Records which fields of its object templates read through a `cross` read.
pub(super) fn link_cross(cross: &mut Cross, reads: &Reads) {
    let mut reads = reads.at("cross").and_then(|all| all.at(&cross.alias)).cloned().unwrap_or_default();
    if cross.is_list {
        reads = reads.at("items").map(Reads::under_any).unwrap_or_default();
    }
    for key in ["labels", "annotations"] {
        if let Some(read) = reads.at(key).cloned() {
            reads.merge(&read.behind(&Step::Key(key.into())).behind(&Step::Key("metadata".into())));
        }
    }
    // A list that is picked by names is then filtered by its selector.
    if cross.is_list && cross.labels.is_some() {
        reads.merge(&Reads::of(&[&["metadata", "labels"]]));
    }
    cross.reads = Arc::new(reads);
}

/// Lets the cache of an operator's CRs also serve the `cross` reads of others.
pub(super) fn share_cross_reads(operators: &mut [Operator]) {
    let mut by_kind = HashMap::<_, Reads>::new();
    for cross in operators.iter().flat_map(|operator| &operator.steps.cross) {
        let Some(kind) = &cross.kind else { continue };
        let reads = by_kind.entry(kind.clone()).or_default();
        reads.merge(&cross.reads);
        if cross.labels.is_some() || cross.is_list {
            reads.merge(&Reads::of(&[&["metadata", "labels"]]));
        }
    }
    for primary in operators.iter_mut().map(|operator| &mut operator.primary) {
        primary.read_by_others = by_kind.get(&primary.kind).cloned().unwrap_or_default();
    }
}
