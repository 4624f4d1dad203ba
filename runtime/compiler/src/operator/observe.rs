//! Compiles `observe`.

use std::collections::HashMap;
use std::sync::Arc;

use orkestra_core::events::{ANY_NAMESPACE, Filter, Routing, Subscription, Trigger, is_namespace};
use orkestra_core::operator::steps::Cross;
use orkestra_core::schema::TypeRef;
use orkestra_core::{KindName, Operator, Reads, Watch};
use orkestra_katalog::model::{self, Change, EventFilter, FailPolicy, KeyFrom};
use orkestra_katalog::{Code, Diagnostic, Span, Spanned};
use orkestra_template::{Step, is_template};

use super::delivery::compile_limits;
use crate::expr::{Compiler, TypeCheckStep};
use crate::resolve::{DeclaredEntry, Entries, kind_named};
use crate::suggest::suggest;

type Source = orkestra_katalog::Text;

/// Compiles an entry of `observe.events`; `delivery::link` completes it.
pub(super) fn compile_subscription(
    compiler: &mut Compiler<'_>,
    name: &Source,
    filter: &EventFilter,
) -> Subscription {
    let (mut fixed, mut templated) = (Vec::new(), Vec::new());
    let given = filters(filter).into_iter().filter_map(|(path, value)| Some((path, value.as_ref()?)));
    let names_namespace = given.clone().any(|(path, _)| is_namespace(path));
    let narrowing = given.filter(|(path, value)| !is_namespace(path) || value.as_str() != ANY_NAMESPACE);
    for (path, value) in narrowing.clone() {
        if is_template(value) {
            let text = compiler.text(value);
            compiler.allow_only_cr(text.needs(), value.span, "an Event filter");
            templated.push((path, text));
        } else if path == ["type"] && !matches!(value.as_str(), "Normal" | "Warning") {
            let error = Diagnostic::new(
                Code::EventType,
                value.span,
                format!("no Event has the type `{}`", value.value),
            );
            compiler.report(suggest(error, value, ["Normal", "Warning"]));
        } else {
            if path.ends_with(&["kind"]) && value.starts_with(char::is_lowercase) {
                let warning = Diagnostic::new(
                    Code::EventKind,
                    value.span,
                    format!("no Event names the kind `{}`", value.value),
                );
                compiler.report(warning.with_help(
                    "write the kind as its objects do, with its capitals, as in `kind: Database`",
                ));
            }
            fixed.push((path, value.value.clone()));
        }
    }
    if narrowing.count() == 0 {
        let error = Diagnostic::new(
            Code::EmptyFilter,
            name.span,
            format!("`{}` would match every Event in the cluster", name.value),
        );
        compiler.report_if_complete(error.with_help("add a filter, such as `reason` or `regarding`"));
    }
    let (trigger, _) = compile_trigger(
        compiler,
        &filter.on,
        &[Change::Create, Change::Update],
        filter.key_from.as_ref(),
        &filter.enqueue_gate,
    );
    let (retention, window, job_limits) = compile_limits(compiler, filter);
    compiler.subscriptions.push(name.value.clone());
    Subscription {
        name: compiler.fixed(name),
        trigger,
        is_read: false,
        reads_pending: false,
        handlers: 0,
        has_jobs: false,
        job_limits,
        retention,
        window,
        names_namespace,
        fixed,
        templated,
    }
}

pub(super) fn compile_watches(compiler: &mut Compiler<'_>, watches: &[model::Watch]) -> Vec<Watch> {
    let mut compiled: Vec<Watch> = Vec::new();
    for watch in watches {
        let every_change = [Change::Create, Change::Update, Change::Delete];
        let (trigger, mut reads) =
            compile_trigger(compiler, &watch.on, &every_change, watch.key_from.as_ref(), &watch.enqueue_gate);
        reads.merge(&Reads::of(&[&["metadata", "labels"], &["metadata", "ownerReferences"]]));
        let kind = (&TypeRef::new(compiler.fixed(&watch.api_version), compiler.fixed(&watch.kind))).into();
        let namespace = watch.namespace.as_ref().map(|namespace| compiler.fixed(namespace));
        let name = watch.name.as_ref().map(|name| compiler.fixed(name));
        if compiled
            .iter()
            .any(|other| (&other.kind, &other.namespace, &other.name) == (&kind, &namespace, &name))
        {
            compiler.report(
                Diagnostic::new(Code::DuplicateWatch, watch.kind.span, format!("{kind} is watched twice"))
                    .with_help("remove one, or tell them apart by `name` or `namespace`"),
            );
        }
        compiled.push(Watch { kind, namespace, name, trigger, reads });
    }
    compiled
}

/// A trigger, and what its gate reads of the observed object.
fn compile_trigger(
    compiler: &mut Compiler<'_>,
    on: &[Change],
    by_default: &[Change],
    key_from: Option<&Spanned<KeyFrom>>,
    gate: &model::Gate,
) -> (Trigger, Reads) {
    let unusable = gate
        .external
        .iter()
        .map(|call| call.name.span)
        .chain(gate.sentinels.iter().map(|sentinel| sentinel.span));
    for span in unusable {
        let error = Diagnostic::new(
            Code::Unsupported,
            span,
            "the gate of an observed object takes only `when`, `or` and `failPolicy`",
        );
        compiler.report(error.with_help("calls and sentinels belong in `preReconcile`"));
    }
    let start = compiler.reads.len();
    compiler.type_check_steps.push(TypeCheckStep::EnterObserved);
    let conditions = compiler.conditions(&gate.when, &gate.or);
    compiler.type_check_steps.push(TypeCheckStep::Leave);
    let reads = compiler.reads_since(start);
    compiler.reads.truncate(start);
    let trigger = Trigger {
        on: if on.is_empty() { by_default } else { on }.to_vec(),
        routing: key_from.map_or(Routing::Default, |key_from| compile_routing(compiler, key_from)),
        gate: conditions,
        gate_fails_closed: gate.fail_policy == FailPolicy::Closed,
    };
    (trigger, reads)
}

fn compile_routing(compiler: &mut Compiler<'_>, key_from: &Spanned<KeyFrom>) -> Routing {
    match (&key_from.label, &key_from.name, &key_from.namespace) {
        (Some(label), None, None) => Routing::Label(compiler.fixed(label)),
        (None, Some(name), namespace) => {
            Routing::Name(compiler.fixed(name), namespace.as_ref().map(|namespace| compiler.fixed(namespace)))
        }
        _ => {
            let message = "`keyFrom` takes either `label`, or `name` with an optional `namespace`";
            compiler.report_if_complete(Diagnostic::new(Code::KeyFrom, key_from.span, message));
            Routing::Default
        }
    }
}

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
    let kind = cross_target(compiler, cross, entries);
    let alias = cross.r#as.as_ref().or(cross.crd.as_ref()).map(|alias| compiler.fixed(alias));
    if alias.is_none() {
        compiler.report_if_complete(Diagnostic::new(
            Code::Cross,
            cross.span,
            "this read needs `as`, its key under `.cross`",
        ));
    }
    let (when, when_needs) = compiler.tracking(|compiler| compiler.conditions(&cross.when, &cross.or));
    Cross {
        alias: alias.unwrap_or_default(),
        when,
        when_needs,
        kind,
        namespace: compiler.optional(cross.selector.namespace.as_ref()),
        name: compiler.optional(cross.selector.name.as_ref()),
        labels: compiler.pairs(&cross.selector.match_labels),
        reads: Arc::default(),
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
    for key in ["labels", "annotations"] {
        if let Some(read) = reads.at(key).cloned() {
            reads.merge(&read.behind(&Step::Key(key.into())).behind(&Step::Key("metadata".into())));
        }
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
        if !cross.labels.is_empty() {
            reads.merge(&Reads::of(&[&["metadata", "labels"]]));
        }
    }
    for primary in operators.iter_mut().map(|operator| &mut operator.primary) {
        primary.read_by_others = by_kind.get(&primary.kind).cloned().unwrap_or_default();
    }
}

fn filters(filter: &EventFilter) -> [(Filter, &Option<Source>); 14] {
    let EventFilter { regarding, related, .. } = filter;
    [
        (&["reason"], &filter.reason),
        (&["action"], &filter.action),
        (&["type"], &filter.r#type),
        (&["reportingController"], &filter.reporting_controller),
        (&["reportingInstance"], &filter.reporting_instance),
        (&["namespace"], &filter.namespace),
        (&["regarding", "apiVersion"], &regarding.api_version),
        (&["regarding", "kind"], &regarding.kind),
        (&["regarding", "name"], &regarding.name),
        (&["regarding", "namespace"], &regarding.namespace),
        (&["related", "apiVersion"], &related.api_version),
        (&["related", "kind"], &related.kind),
        (&["related", "name"], &related.name),
        (&["related", "namespace"], &related.namespace),
    ]
}
