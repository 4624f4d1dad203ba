//! `orkestra validate`.

use orkestra::internal::terminal::{self, count};
use orkestra::internal::{Files, Outcome, katalogs};

pub fn validate(files: &Files) -> Outcome {
    let program = katalogs::usable(files.compile()?)?;
    let names: Vec<_> = program.operators.iter().map(|operator| operator.name.as_str()).collect();
    let warnings = if program.diagnostics.is_empty() {
        String::new()
    } else {
        format!(", with {}", count(program.diagnostics.len(), "warning"))
    };
    terminal::print(&format!("valid{warnings}: {} ({})", count(names.len(), "operator"), names.join(", ")));
    Ok(())
}
