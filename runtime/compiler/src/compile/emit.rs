//! Compiles `emit`.

use orkestra_core::events::WORD_LIMIT;
use orkestra_core::operator::steps::{Emit, Event, StatusField};
use orkestra_katalog::model::{self, EventType, Runtime};
use orkestra_katalog::{Code, Diagnostic};
use orkestra_template::is_template;

use super::expressions::Compiler;

impl Compiler<'_> {
    /// All of `emit` but its events, which [`Self::events`] adds. It is compiled after all that comes
    /// before it in a reconcile.
    pub fn status(&mut self, status: &model::Status, runtime: &Runtime) -> Emit {
        let last_error_feeds_back =
            self.reads_since(0).at("status").is_some_and(|status| status.at("lastError").is_some());
        Emit {
            last_error_feeds_back,
            status: !runtime.ignore_status_patch,
            conditions: status.writes_conditions(),
            observed_generation: status.writes_conditions() && !runtime.ignore_observed_generation,
            fields: status
                .fields
                .iter()
                .filter_map(|field| self.within(field.import, |compiler| compiler.field(field)))
                .collect(),
            ready_when: self.conditions(&status.ready_when, &[]),
            events: Vec::new(),
        }
    }

    fn field(&mut self, field: &model::StatusField) -> Option<StatusField> {
        let (when, value) = (self.conditions(&field.when, &field.or), self.text(&field.value));
        if is_template(&field.path) {
            self.fixed(&field.path);
            return None;
        }
        let path = self.dotted(&field.path)?;
        if path.len() > 1 && path[0] == "status" {
            let message =
                format!("this writes `status.{}`, because the path starts inside status", path.join("."));
            let warning = Diagnostic::new(Code::StatusPath, field.path.span, message);
            self.report(warning.with_help(format!("write `path: {}`", path[1..].join("."))));
        }
        if let (Some(text), Some(to)) = (value.literal().filter(|text| !is_template(text)), field.r#type)
            && let Err(problem) = orkestra_core::expr::cast::cast(text.into(), to)
        {
            self.report(
                Diagnostic::new(Code::StatusType, field.value.span, problem)
                    .with_help("change the `value`, or its `type`"),
            );
        }
        Some(StatusField {
            path,
            on: field.on.clone(),
            when,
            value,
            cast: field.r#type,
            clear_on_false: field.clear_on_false,
            import: field.import,
            span: field.path.span,
        })
    }

    pub fn events(&mut self, events: &orkestra_katalog::Map<model::Event>) -> Vec<Event> {
        let compile = |(name, event): (&orkestra_katalog::Text, &model::Event)| {
            if name.is_empty() || name.len() > WORD_LIMIT || name.contains(',') {
                let message = format!("an event's name must be 1 to {WORD_LIMIT} characters, with no comma");
                self.report(Diagnostic::new(Code::EventName, name.span, message));
            }
            if event.reason.trim().is_empty()
                || (event.reason.len() > WORD_LIMIT && !is_template(&event.reason))
            {
                let message = format!("an event's reason must be 1 to {WORD_LIMIT} characters");
                self.report_dangling(Diagnostic::new(Code::EventReason, event.reason.span, message));
            }
            if let Some(text) = event.occurred_at.as_ref().filter(|text| !is_template(text))
                && let Err(problem) = orkestra_core::reconcile::parse_time(text)
            {
                self.report(
                    Diagnostic::new(Code::BadValue, text.span, problem)
                        .with_help("read it from status, as in \"{{ .status.failedAt }}\""),
                );
            }
            Event {
                name: self.fixed(name),
                on: event.on.clone(),
                when: self.conditions(&event.when, &event.or),
                warning: event.r#type == EventType::Warning,
                reason: self.text(&event.reason),
                message: self.text(&event.message),
                occurred_at: self.optional(event.occurred_at.as_ref()),
                span: name.span,
            }
        };
        events.iter().map(compile).collect()
    }
}
