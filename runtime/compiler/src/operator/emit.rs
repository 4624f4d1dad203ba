//! Compiles `emit`.

use orkestra_core::Reads;
use orkestra_core::events::WORD_LIMIT;
use orkestra_core::expr::Needs;
use orkestra_core::expr::condition::Conditions;
use orkestra_core::operator::steps::{Emit, Event, StatusField};
use orkestra_katalog::model::{self, EventType, Runtime};
use orkestra_katalog::{Code, Diagnostic};
use orkestra_template::is_template;

use crate::expr::Compiler;

/// What is still the same when a later process reads the CR's status.
const STORED_OR_FIXED: &[&[&str]] =
    &[&["status"], &["metadata", "name"], &["metadata", "namespace"], &["metadata", "uid"], &["inputs"]];

/// Compiles `emit` except for its events, which [`compile_events`] adds. Everything that comes earlier in a
/// reconcile must be compiled first. `decides_deletions` says whether status can have a child deleted.
pub(super) fn compile_status(
    compiler: &mut Compiler<'_>,
    status: &model::Status,
    runtime: &Runtime,
    decides_deletions: bool,
) -> Emit {
    let last_error_feeds_back =
        compiler.reads_since(0).at("status").is_some_and(|status| status.at("lastError").is_some());
    Emit {
        last_error_feeds_back,
        status: !runtime.ignore_status_patch,
        conditions: status.writes_conditions(),
        observed_generation: status.writes_conditions() && !runtime.ignore_observed_generation,
        fields: status
            .fields
            .iter()
            .filter_map(|field| {
                compiler.within(field.import, |compiler| compile_field(compiler, field, decides_deletions))
            })
            .collect(),
        ready_when: compiler.conditions(&status.ready_when, &[]),
        events: Vec::new(),
    }
}

/// The Go runtime takes a condition that it cannot parse for false, and published files have such conditions. So
/// in their layouts the field is left out instead, unless its absence could delete a child.
fn compile_field_conditions(
    compiler: &mut Compiler<'_>,
    field: &model::StatusField,
    decides_deletions: bool,
) -> Option<Conditions> {
    let start = compiler.diagnostics.len();
    let when = compiler.conditions(&field.when, &field.or);
    let mut is_skipped = false;
    for error in compiler.diagnostics[start..].iter_mut().filter(|finding| finding.is_error()) {
        if field.is_in_older_layout
            && !decides_deletions
            && [Code::Template, Code::Condition, Code::Path].contains(&error.code)
        {
            let message = format!(
                "this status field is skipped, because its condition does not parse: {}",
                error.message
            );
            *error = Diagnostic {
                help: error.help.take(),
                ..Diagnostic::warning(Code::Condition, error.span, message)
            };
            is_skipped = true;
        }
    }
    (!is_skipped).then_some(when)
}

fn compile_field(
    compiler: &mut Compiler<'_>,
    field: &model::StatusField,
    decides_deletions: bool,
) -> Option<StatusField> {
    let (when, value) =
        (compile_field_conditions(compiler, field, decides_deletions), compiler.text(&field.value));
    if is_template(&field.path) {
        compiler.fixed(&field.path);
        return None;
    }
    let path = compiler.dotted(&field.path)?;
    if path.len() > 1 && path[0] == "status" {
        let message =
            format!("this writes `status.{}`, because the path starts inside status", path.join("."));
        let warning = Diagnostic::new(Code::StatusPath, field.path.span, message);
        compiler.report(warning.with_help(format!("write `path: {}`", path[1..].join("."))));
    }
    if let (Some(text), Some(to)) = (value.literal().filter(|text| !is_template(text)), field.r#type)
        && let Err(problem) = orkestra_core::expr::cast::cast(text.into(), to)
    {
        compiler.report(
            Diagnostic::new(Code::StatusType, field.value.span, problem)
                .with_help("change the `value`, or its `type`"),
        );
    }
    Some(StatusField {
        path,
        on: field.on.clone(),
        when: when?,
        value,
        cast: field.r#type,
        clear_on_false: field.clear_on_false,
        import: field.import,
        span: field.path.span,
    })
}

pub(super) fn compile_events(
    compiler: &mut Compiler<'_>,
    events: &orkestra_katalog::Map<model::Event>,
) -> Vec<Event> {
    let compile = |(name, event): (&orkestra_katalog::Text, &model::Event)| {
        if name.is_empty() || name.len() > WORD_LIMIT || name.contains(',') {
            let message = format!("an event's name must be 1 to {WORD_LIMIT} characters, with no comma");
            compiler.report(Diagnostic::new(Code::EventName, name.span, message));
        }
        if event.reason.trim().is_empty() || (event.reason.len() > WORD_LIMIT && !is_template(&event.reason))
        {
            let message = format!("an event's reason must be 1 to {WORD_LIMIT} characters");
            compiler.report_if_complete(Diagnostic::new(Code::EventReason, event.reason.span, message));
        }
        if let Some(text) = event.occurred_at.as_ref().filter(|text| !is_template(text))
            && let Err(problem) = orkestra_core::reconcile::parse_time(text)
        {
            compiler.report(
                Diagnostic::new(Code::BadValue, text.span, problem)
                    .with_help("read it from status, as in \"{{ .status.failedAt }}\""),
            );
        }
        let start = compiler.reads.len();
        let (when, when_needs) = compiler.tracking(|compiler| compiler.conditions(&event.when, &event.or));
        let (reason, occurred_at) =
            (compiler.text(&event.reason), compiler.optional(event.occurred_at.as_ref()));
        let reads_only_status = Reads::of(STORED_OR_FIXED).includes(&compiler.reads_since(start));
        let message = compiler.text(&event.message);
        let needs =
            [&reason, &message].into_iter().chain(&occurred_at).fold(when_needs, |all, it| all | it.needs());
        let reads = compiler.reads_since(start);
        let reads_latest = |name: &&String| {
            let mut of_event =
                reads.at("events").and_then(|events| events.at(name)).cloned().unwrap_or_default();
            ["pending", "recent"].iter().for_each(|list| of_event.remove(list));
            of_event != Reads::default()
        };
        let subscriptions = compiler.subscriptions.iter().filter(reads_latest).cloned().collect();
        Event {
            subscriptions,
            name: compiler.fixed(name),
            on: event.on.clone(),
            when,
            warning: event.r#type == EventType::Warning,
            reason,
            message,
            occurred_at,
            follows_status: reads_only_status && needs.is_within(Needs::CR),
            is_volatile: !when_needs.is_within(Needs::CR),
            span: name.span,
        }
    };
    events.iter().map(compile).collect()
}
