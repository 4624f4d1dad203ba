//! Compiles `observe.events` and `observe.watch`.

use orkestra_core::events::{ANY_NAMESPACE, Filter, Routing, Subscription, Trigger, is_namespace};
use orkestra_core::schema::TypeRef;
use orkestra_core::{Reads, Watch};
use orkestra_katalog::model::{self, Change, EventFilter, FailPolicy, KeyFrom};
use orkestra_katalog::{Code, Diagnostic, Spanned};
use orkestra_template::is_template;

use super::delivery::compile_limits;
use crate::expr::{Compiler, TypeCheckStep};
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
