//! What a reconcile decides, with no cluster.

mod access;
mod composition;
mod conditions;
mod limits;
mod occurrences;
mod properties;
mod sandbox;
mod world;

use std::sync::Arc;

use orkestra_compiler::Program;
use orkestra_core::Operator;
use orkestra_core::reconcile::{Ending, Report};
use orkestra_katalog::{LoadOptions, Loaded, load_str};
use serde_json::Value;

/// A Katalog whose one entry, `widget`, has this body.
fn katalog(entry: &str) -> String {
    let body: String = entry.lines().map(|line| format!("      {line}\n")).collect();
    format!("spec:\n  crds:\n    widget:\n{body}")
}

fn load(text: &str) -> Loaded {
    load_str("k.yaml", text, &LoadOptions::default())
}

#[track_caller]
fn only_operator(loaded: Loaded) -> Arc<Operator> {
    let mut program = Program::compile(loaded);
    assert_eq!(program.errors(), 0, "{}", program.report(false).collect::<Vec<_>>().join("\n"));
    program.operators.remove(0)
}

#[track_caller]
fn operator(entry: &str) -> Arc<Operator> {
    only_operator(load(&katalog(entry)))
}

/// The messages of the errors, one to a line.
fn errors(loaded: Loaded) -> String {
    let program = Program::compile(loaded);
    let errors = program.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    errors.map(|error| error.message.as_str()).collect::<Vec<_>>().join("\n")
}

#[track_caller]
fn failure(report: Report) -> String {
    match report.ending {
        Ending::Failure { error, .. } => error,
        other => panic!("the reconcile did not fail: {other:?}"),
    }
}

#[track_caller]
fn yaml(text: &str) -> Value {
    orkestra_katalog::parse_documents("test", text, &mut Default::default()).unwrap()[0].to_json()
}
