//! One template on its own, for trying things out.

use orkestra::internal::System;
use orkestra_core::expr::{Definitions, Scope};
use orkestra_functions::StandardLibrary;
use orkestra_katalog::{Code, Diagnostic, Sources, Span};
use orkestra_template::Template;
use serde_json::Value;

/// Renders a template with the built-in notes. An error points into the template, which is added to
/// `sources`.
pub fn evaluate(source: &str, data: &Value, sources: &mut Sources) -> Result<String, Box<Diagnostic>> {
    let file = sources.add("template", source);
    let definitions = Definitions::default();
    let scope = Scope::new(&definitions, &System, Value::Null);
    Template::parse(source, &StandardLibrary)
        .and_then(|template| template.render(data, &scope.view(false)))
        .map_err(|error| {
            let [start, end] =
                [error.span.start, error.span.end].map(|offset| u32::try_from(offset).unwrap_or(u32::MAX));
            let mut diagnostic = Diagnostic::new(Code::Template, Span { file, start, end }, error.message);
            diagnostic.help = orkestra_functions::advice(source, error.span).or(error.help);
            Box::new(diagnostic)
        })
}
