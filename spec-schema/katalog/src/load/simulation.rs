//! Loads simulations, with the files that they import, include and apply.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use super::header::{self, Kind};
use crate::check::decode_checked;
use crate::limits::Budget;
use crate::model::FilePath;
use crate::model::simulation::{Absent, Expect, Operation, Operations, Scenario, Simulate};
use crate::report::Report;
use crate::{Code, Diagnostic, Map, Node, Sources, Span, Spanned, Text, check, yaml};

const DEFAULT_FILE: &str = "simulate.yaml";

/// The result of loading simulations. If there are errors, they must not be run.
#[derive(Clone, Debug)]
pub struct Simulations {
    /// The name and `spec` of each document. File names under `cr`, `apply`, `delete` and `include` have been
    /// replaced by the files' contents.
    pub scenarios: Vec<(String, Scenario)>,
    /// The files that were read.
    pub sources: Sources,
    /// Every problem, in file order.
    pub diagnostics: Vec<Diagnostic>,
}

/// Loads `kind: Simulate` files, each once. A folder means its `simulate.yaml`, and no path at all means that
/// of the current folder.
pub fn load_simulations(paths: &[PathBuf]) -> Simulations {
    let mut report = Report::default();
    let mut waiting: VecDeque<_> = paths.iter().map(|path| (path.clone(), None)).collect();
    if waiting.is_empty() {
        waiting.push_back((DEFAULT_FILE.into(), None));
    }
    let (mut seen, mut scenarios) = (HashSet::new(), Vec::new());
    while let Some((path, wanted_at)) = waiting.pop_front() {
        let path = if path.is_dir() { path.join(DEFAULT_FILE) } else { path };
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            continue;
        }
        report.budget = Budget::default();
        for document in documents(&path, wanted_at, &mut report) {
            let Some(simulate) = build(document, &mut report) else { continue };
            let name = simulate.metadata.name.map_or_else(|| path.display().to_string(), |name| name.value);
            scenarios.extend(simulate.spec.map(|scenario| (name, scenario)));
            let resolve = |file: &FilePath| (report.sources.resolve(&file.value, file.span), Some(file.span));
            waiting.extend(simulate.imports.iter().map(resolve));
        }
    }
    if scenarios.is_empty() && report.errors() == 0 {
        report.add(Diagnostic::new(Code::MissingKey, None, "these files only import each other"));
    }
    let (sources, diagnostics) = report.finish();
    Simulations { scenarios, sources, diagnostics }
}

fn documents(path: &Path, wanted_at: Option<Span>, report: &mut Report) -> Vec<Node> {
    let Some(documents) = yaml::read(path, wanted_at, report) else { return Vec::new() };
    if documents.is_empty() {
        report.add(Diagnostic::new(Code::EmptyFile, wanted_at, format!("`{}` is empty", path.display())));
    }
    documents
}

fn documents_named(path: impl AsRef<Path>, span: Span, report: &mut Report) -> Vec<Node> {
    documents(&report.sources.resolve(path, span), Some(span), report)
}

fn build(mut document: Node, report: &mut Report) -> Option<Simulate> {
    let errors = report.errors();
    header::read(&mut document, &[Kind::Simulate], report)?;
    check::check_simulation(&mut document, report);
    let mut simulate: Simulate = decode_checked(&document, report)?;
    let runs_nothing =
        simulate.spec.as_ref().map_or(simulate.imports.is_empty(), |spec| spec.katalog.is_empty());
    if runs_nothing && report.errors() == errors {
        let problem = Diagnostic::new(Code::MissingKey, document.span, "this simulation runs nothing");
        report.add(problem.with_help("name a Katalog under `spec.katalog`"));
    }
    if let Some(scenario) = &mut simulate.spec {
        read_files(scenario, report);
    }
    Some(simulate)
}

fn read_files(scenario: &mut Scenario, report: &mut Report) {
    scenario.cr.append(&mut scenario.cr_files);
    scenario.crd.append(&mut scenario.crd_files);
    for path in scenario.katalog.iter_mut().chain(&mut scenario.crd) {
        path.value = report.sources.resolve(&path.value, path.span);
        if !path.exists() {
            // Trying to read it reports the error.
            yaml::read(path, Some(path.span), report);
        }
    }
    scenario.cr = objects(&scenario.cr, report);
    for step in scenario.steps.iter_mut().map(|step| &mut step.value) {
        step.apply = objects(&step.apply, report);
        step.delete = step.delete.iter().flat_map(|target| names(target, report)).collect();
    }
    let of_steps = scenario.steps.iter_mut().filter_map(|step| step.value.expect.as_mut());
    for expect in scenario.expect.iter_mut().chain(of_steps) {
        include_operations(expect, report);
        expect.crds.values_mut().for_each(|expect| include_operations(expect, report));
    }
}

/// The objects that are written in place or in the named files.
fn objects(items: &[Node], report: &mut Report) -> Vec<Node> {
    let mut objects = Vec::new();
    for item in items {
        match item.as_str() {
            Some(path) => objects.extend(documents_named(path, item.span, report)),
            None => objects.push(item.clone()),
        }
    }
    for object in &objects {
        let lacks = |path: &&str| text_at(object, path).is_none();
        if let Some(key) = ["apiVersion", "kind", "metadata.name"].into_iter().find(lacks) {
            let problem =
                Diagnostic::new(Code::MissingKey, object.span, format!("this object has no `{key}`"));
            report.add(problem.with_help("write a whole manifest; `patch` changes some fields of an object"));
        }
    }
    objects
}

fn text_at<'a>(object: &'a Node, path: &str) -> Option<&'a str> {
    path.split('.').try_fold(object, Node::get)?.as_str()
}

/// Returns `target` if it is a `Kind/name`. If it is a file, returns the `Kind/name` of each object in it.
fn names(target: &Text, report: &mut Report) -> Vec<Text> {
    if ![".yaml", ".yml", ".json"].iter().any(|ending| target.ends_with(ending)) {
        return vec![target.clone()];
    }
    let name = |object: &Node| {
        let parts = ["kind", "metadata.namespace", "metadata.name"].map(|path| text_at(object, path));
        Text::new(parts.into_iter().flatten().collect::<Vec<_>>().join("/"), target.span)
    };
    objects(&[Node::string(target.as_str(), target.span)], report).iter().map(name).collect()
}

fn include_operations(expect: &mut Expect, report: &mut Report) {
    for item in std::mem::take(&mut expect.ops) {
        expect.ops.extend(included(&item, report).unwrap_or_else(|| vec![item]));
    }
    for item in std::mem::take(&mut expect.absent) {
        let Absent::Operation(operation) = &item.value else {
            expect.absent.push(item);
            continue;
        };
        match included(operation, report) {
            Some(operations) => expect.absent.extend(
                operations.into_iter().map(|one| Spanned::new(Absent::Operation(one.value), one.span)),
            ),
            None => expect.absent.push(item),
        }
    }
}

/// The operations in the file of an `include`. The file is a list, or a map with a list under `ops`.
fn included(item: &Operation, report: &mut Report) -> Option<Vec<Spanned<Operation>>> {
    let Operation { include, cycle, verb, resource, name, count } = item;
    let file = include.as_ref()?;
    if cycle.is_some() || verb.is_some() || resource.is_some() || name.is_some() || count.is_some() {
        let problem = Diagnostic::new(Code::BadValue, file.span, "`include` has other keys beside it");
        report.add(problem.with_help("make them an item of their own"));
    }
    let mut operations = Vec::new();
    for mut document in documents_named(&file.value, file.span, report) {
        if document.as_list().is_some() {
            let span = document.span;
            document = Node::map(Map::from([(Text::new("ops", span), document)]), span);
        }
        header::drop_anchor_keys(&mut document);
        check::check_operations(&mut document, report);
        if document.as_map().is_some() {
            operations.extend(
                decode_checked::<Operations>(&document, report).into_iter().flat_map(|file| file.ops),
            );
        }
    }
    for nested in operations.iter().filter_map(|operation| operation.include.as_ref()) {
        let problem = Diagnostic::new(Code::BadValue, nested.span, "an included file cannot include another");
        report.add(problem.with_help("include both from the simulation"));
    }
    Some(operations)
}
