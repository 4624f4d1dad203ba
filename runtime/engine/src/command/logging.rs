//! The log: a line for people, or a JSON object for machines.

use std::fmt;
use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::sync::OnceLock;

use orkestra_katalog::{Diagnostic, Sources};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::span::{Attributes, Id};
use tracing::subscriber::set_global_default;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{DefaultFields, Format, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;

use super::arguments::LogFormat;

/// The logs of the client and its dependencies are off, because it logs whole replies that it cannot parse,
/// Secrets included.
const SILENCED_TARGETS: [&str; 7] =
    ["kube_client", "kube_runtime", "hyper", "h2", "tower", "rustls", "reqwest"];

static FORMAT: OnceLock<LogFormat> = OnceLock::new();

pub fn start(format: LogFormat, level: Level) {
    FORMAT.get_or_init(|| format);
    let filter = Targets::new()
        .with_default(level)
        .with_targets(SILENCED_TARGETS.map(|target| (target, LevelFilter::OFF)));
    let filtered = tracing_subscriber::registry().with(filter);
    // A program that has set up its own logging keeps it.
    let _ = match format {
        LogFormat::Text => set_global_default(
            filtered.with(SpanFields).with(layer().event_format(TextFormat { color: has_color() })),
        ),
        LogFormat::Json => set_global_default(
            filtered.with(layer().json().with_span_list(false).flatten_event(true).with_target(false)),
        ),
    };
}

fn layer<S>() -> tracing_subscriber::fmt::Layer<S, DefaultFields, Format, fn() -> std::io::Stderr> {
    tracing_subscriber::fmt::layer().log_internal_errors(false).with_writer(std::io::stderr)
}

/// Whether to colour what goes to standard error.
fn has_color() -> bool {
    std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error. A closed pipe is ignored.
pub fn print_error(text: &str) {
    let _ = writeln!(std::io::stderr().lock(), "{text}");
}

pub fn is_json() -> bool {
    FORMAT.get() == Some(&LogFormat::Json)
}

/// Shows a finding about a file.
pub fn diagnostic(diagnostic: &Diagnostic, sources: &Sources) {
    if !is_json() {
        return print_error(&format!("{}\n", sources.render(diagnostic, has_color()).trim_end()));
    }
    let Diagnostic { code, message, span, help, .. } = diagnostic;
    let code = code.name();
    let location = span.map(|span| sources.location(span).to_string());
    if diagnostic.is_error() {
        tracing::error!(code, location, help, "{message}");
    } else {
        tracing::warn!(code, location, help, "{message}");
    }
}

/// The exit code for a command's result. It logs the error, if there is one.
pub fn exit_code(result: Result<(), String>) -> ExitCode {
    let Err(message) = result else { return ExitCode::SUCCESS };
    if is_json() {
        tracing::error!("{message}");
    } else {
        print_error(&format!("error: {message}"));
    }
    ExitCode::FAILURE
}

/// `12:00:01 database shop/orders  created Deployment shop/orders`
struct TextFormat {
    color: bool,
}

#[derive(Clone, Default)]
struct Fields {
    operator: String,
    cr: String,
    message: String,
    others: String,
}

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        // A CR's text must not be able to forge a line or steer the terminal.
        let escape = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
        let text = if value.contains(char::is_control) {
            value.chars().map(escape).collect()
        } else {
            value.to_owned()
        };
        match field.name() {
            "operator" => self.operator = text,
            "cr" => self.cr = text,
            "message" => self.message = text,
            name => self.others += &format!(" {name}={text}"),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

/// Stores the operator and the CR of a span, so that what a user's reconciler logs inside it names them.
struct SpanFields;

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for SpanFields {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id).filter(|_| !fields.operator.is_empty()) {
            span.extensions_mut().insert(fields);
        }
    }
}

impl<S, N> FormatEvent<S, N> for TextFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut line: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let spans = context.event_scope().into_iter().flatten();
        let mut fields =
            spans.filter_map(|span| span.extensions().get::<Fields>().cloned()).next().unwrap_or_default();
        event.record(&mut fields);
        // Our own messages are complete without their other fields, which are there for the JSON format.
        let target = event.metadata().target();
        if !target.starts_with("orkestra::") && !target.starts_with("orkestra_") {
            fields.message += &fields.others;
        }
        let paint = |style: &str, text: &str| {
            if self.color { format!("\x1b[{style}m{text}\x1b[0m") } else { text.to_owned() }
        };
        let style = match *event.metadata().level() {
            Level::ERROR => "31",
            Level::WARN => "33",
            _ => "2",
        };
        let (time, level) = (
            jiff::Zoned::now().strftime("%H:%M:%S").to_string(),
            format!("{:5}", event.metadata().level().as_str()),
        );
        write!(line, "{} {} ", paint("2", &time), paint(style, &level))?;
        if !fields.operator.is_empty() {
            write!(line, "{}: ", paint("1", format!("{} {}", fields.operator, fields.cr).trim_end()))?;
        }
        writeln!(line, "{}", fields.message)
    }
}
