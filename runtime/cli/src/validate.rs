//! `orkestra validate`.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use orkestra::internal::{Files, read_documents, report};
use orkestra_compiler::{Program, crds_in};
use orkestra_katalog::{Diagnostic, Location, Sources, Span};
use serde_json::{Value, json};

use crate::terminal::{self, count};

/// The arguments of `orkestra validate`.
#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    files: Files,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    /// Report the changes that could break stored CRs, since this earlier Katalog or this file of CRDs
    #[arg(long, value_name = "OLD")]
    against: Option<PathBuf>,
    /// How to show the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For people, on standard error
    Text,
    /// One object, on standard output
    Json,
    /// Annotations for GitHub Actions
    Github,
}

pub fn validate(arguments: &Validate) -> Result<(), String> {
    let mut program = arguments.files.compile()?;
    if let Some(path) = &arguments.against {
        program.check_against(&earlier_crds(path, &arguments.files)?);
    }
    let Program { diagnostics, sources, .. } = &program;
    let (errors, warnings) = (program.errors(), diagnostics.len() - program.errors());
    let result = match (errors, warnings) {
        (1.., _) => Err(format!("found {}", count(errors, "error"))),
        (0, 1..) if arguments.strict => {
            Err(format!("found {}, and --strict allows none", count(warnings, "warning")))
        }
        _ => Ok(()),
    };
    match arguments.output {
        Format::Text => drop(report(diagnostics, sources)),
        Format::Github => diagnostics.iter().for_each(|one| terminal::print(&annotation(one, sources))),
        Format::Json => {
            let findings: Vec<_> = diagnostics.iter().map(|one| finding(one, sources)).collect();
            let report = json!({"valid": result.is_ok(), "errors": errors, "warnings": warnings, "findings": findings});
            terminal::print(&format!("{report:#}"));
            return result;
        }
    }
    result?;
    let names: Vec<_> = program.operators.iter().map(|operator| operator.name.as_str()).collect();
    let warnings =
        if warnings == 0 { String::new() } else { format!(", with {}", count(warnings, "warning")) };
    terminal::print(&format!("valid{warnings}: {} ({})", count(names.len(), "operator"), names.join(", ")));
    if !program.unchecked.is_empty() {
        let names = program.unchecked.join(", ");
        terminal::print(&format!(
            "note: paths were not checked for {names}; give a `schema`, a `crdFile` or `--crd`"
        ));
    }
    Ok(())
}

/// The CRDs in a file, which may be what `kubectl get crds -o yaml` prints, or else those of the Katalog there, each
/// with the name of its entry.
fn earlier_crds(path: &Path, current: &Files) -> Result<Vec<(Option<String>, Value)>, String> {
    let documents = if path.is_dir() { Vec::new() } else { read_documents(path, &mut Sources::default())? };
    let crds: Vec<_> = crds_in(&documents).into_iter().map(|crd| (None, crd.to_json())).collect();
    if !crds.is_empty() {
        return Ok(crds);
    }
    // No CRD depends on an input, but the earlier Katalog may require the same ones, or not know them.
    let with_inputs = Files { positional: vec![path.to_owned()], file: Vec::new(), ..current.clone() };
    let mut earlier = with_inputs.compile()?;
    if earlier.errors() > 0 {
        earlier = Files { set: Vec::new(), values: Vec::new(), ..with_inputs }.compile()?;
    }
    earlier.diagnostics.retain(Diagnostic::is_error);
    report(&earlier.diagnostics, &earlier.sources)
        .map_err(|count| format!("cannot compare with {}: {count} in it", path.display()))?;
    let defined = earlier.operators.iter().flat_map(|one| {
        let own = one.installation.crd.iter().map(|crd| (Some(one.name.clone()), crd.body.clone()));
        own.chain(one.installation.other_crds.iter().map(|crd| (None, crd.body.clone())))
    });
    Ok(defined.collect())
}

fn severity(diagnostic: &Diagnostic) -> &'static str {
    if diagnostic.is_error() { "error" } else { "warning" }
}

/// Where a finding starts, and the position just past its end.
fn ends(diagnostic: &Diagnostic, sources: &Sources) -> Option<(Location, Location)> {
    let span = diagnostic.span?;
    // The span of a block runs on to the indentation of whatever follows it.
    let marked = sources.text(span.file).get(span.start as usize..span.end as usize).unwrap_or_default();
    let end = span.start + marked.trim_end().len() as u32;
    Some((sources.location(span), sources.location(Span { start: end, ..span })))
}

fn finding(diagnostic: &Diagnostic, sources: &Sources) -> Value {
    let (start, end) = ends(diagnostic, sources).unzip();
    json!({
        "code": diagnostic.code.name(),
        "severity": severity(diagnostic),
        "message": diagnostic.message,
        "help": diagnostic.help,
        "file": start.as_ref().map(|start| start.path.to_string_lossy()),
        "line": start.as_ref().map(|start| start.line),
        "column": start.as_ref().map(|start| start.column),
        "end": end.map(|end| json!({"line": end.line, "column": end.column})),
        "source": diagnostic.span.and_then(|span| sources.line(span)),
    })
}

/// A workflow command.
fn annotation(diagnostic: &Diagnostic, sources: &Sources) -> String {
    let data = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let location = ends(diagnostic, sources).map(|(start, end)| {
        let file = data(&start.path.to_string_lossy()).replace(':', "%3A").replace(',', "%2C");
        // GitHub takes columns only within one line, and counts the last one in.
        let extent = match start.line == end.line {
            true => format!("col={},endColumn={}", start.column, start.column.max(end.column - 1)),
            false => format!("endLine={}", end.line),
        };
        format!("file={file},line={},{extent},", start.line)
    });
    let help = diagnostic.help.as_ref().map(|help| format!("\nhelp: {help}")).unwrap_or_default();
    let message = data(&format!("{}{help}", diagnostic.message));
    format!("::{} {}title={}::{message}", severity(diagnostic), location.unwrap_or_default(), diagnostic.code)
}
