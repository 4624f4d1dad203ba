//! Loads Katalogs: read, fold older layouts and includes, check, build the model, join Motifs and inputs.

mod adapter;
mod header;
mod include;
mod input_limits;
mod inputs;
mod komposer;
mod motif;
mod simulation;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use adapter::{Adapters, load_adapters};
use header::Kind;
use indexmap::{IndexMap, IndexSet};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use simulation::{Simulations, load_simulations};

use crate::diagnostic::excerpt;
use crate::limits::Budget;
use crate::model::{Entry, Katalog};
use crate::report::Report;
use crate::{Code, Diagnostic, Embedded, Node, Sources, Span, Text, check, decode, yaml};

/// What the person who loads a Katalog adds to it.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Values for top-level `inputs`. A string is converted to its input's type, or to that of its default.
    pub inputs: IndexMap<String, Value>,
    /// Files that are found ahead of the disk.
    pub embedded: Embedded,
}

/// The outcome of loading. With errors, `katalogs` holds what could be made out: fit to check, not to run.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// One per document, and one per Katalog that a Komposer imports. Disabled entries are included.
    pub katalogs: Vec<Katalog>,
    /// The files that were read.
    pub sources: Sources,
    /// Every problem, in file order.
    pub diagnostics: Vec<Diagnostic>,
}

impl Loaded {
    /// Whether any problem is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Loads Katalog and Komposer files.
pub fn load(paths: &[PathBuf], options: &LoadOptions) -> Loaded {
    let mut report = Report::new(Sources::with(&options.embedded));
    let mut katalogs = Vec::new();
    for path in paths.iter().collect::<IndexSet<_>>() {
        report.budget = Budget::default();
        katalogs.extend(load_file(path, &mut report, |report| yaml::read(path, None, report)));
    }
    finish(katalogs, options, report)
}

/// Loads a Katalog from memory. Relative paths in it start at the folder of `name`.
pub fn load_str(name: &str, text: &str, options: &LoadOptions) -> Loaded {
    let mut report = Report::new(Sources::with(&options.embedded));
    let path = Path::new(name);
    let katalogs = load_file(path, &mut report, |report| yaml::parse(path, text, None, report));
    finish(katalogs, options, report)
}

fn load_file(
    path: &Path,
    report: &mut Report,
    read: impl FnOnce(&mut Report) -> Option<Vec<Node>>,
) -> Vec<Katalog> {
    let Some(documents) = read(report) else { return Vec::new() };
    if documents.is_empty() {
        report.add(header::empty_file(path, None));
    }
    let mut katalogs = Vec::new();
    for mut document in documents {
        let errors = report.errors();
        let Some(kind) = header::read(&mut document, &[Kind::Katalog, Kind::Komposer], report) else {
            continue;
        };
        include::fold_katalog(&mut document, report);
        match kind {
            Kind::Komposer => katalogs.extend(komposer::compose(document, report)),
            _ => katalogs.extend(build_katalog(document, errors, report)),
        }
    }
    katalogs
}

/// Builds a Katalog that must have an entry, unless an error since `errors` may be why it has none.
fn build_katalog(document: Node, errors: usize, report: &mut Report) -> Option<Katalog> {
    let katalog = build(document, report)?;
    if katalog.spec.crds.is_empty() && report.errors() == errors {
        report.add(
            Diagnostic::new(Code::MissingKey, katalog.span, "this Katalog declares no operator")
                .with_help("add an entry under `spec.crds`"),
        );
    }
    Some(katalog)
}

fn build(mut document: Node, report: &mut Report) -> Option<Katalog> {
    check::check_katalog(&mut document, report);
    let mut katalog: Katalog = decode_checked(&document, report)?;
    katalog.span = document.span;
    katalog.name = match &katalog.metadata.name {
        Some(name) => name.value.clone(),
        None => report.sources.path(document.span.file).file_stem().unwrap_or_default().display().to_string(),
    };
    let written = document.get("spec").and_then(|spec| spec.get("crds"));
    for (name, entry) in &mut katalog.spec.crds {
        let folded = written.and_then(|entries| entries.get(name)).map(Node::to_json).unwrap_or_default();
        entry.folded.0 = folded.to_string().into();
        resolve_paths(entry, &report.sources);
        let reconcile = &mut entry.operator_box.reconcile;
        for child in reconcile.on_create.children.iter_mut().chain(&mut reconcile.on_reconcile.children) {
            child.keeps_data_keys =
                child.body.get("data").is_some_and(|data| report.older_data.contains(&data.span));
        }
    }
    motif::join_all(&mut katalog, report);
    Some(katalog)
}

fn decode_checked<T: DeserializeOwned>(document: &Node, report: &mut Report) -> Option<T> {
    decode::decode::<T, serde::de::value::Error>(document)
        .map_err(|why| report.add(Diagnostic::new(Code::Undecodable, document.span, why.to_string())))
        .ok()
}

fn resolve_paths(entry: &mut Entry, sources: &Sources) {
    let motifs = entry.operator_box.reconcile.imports.iter_mut().map(|import| &mut import.motif);
    for path in
        entry.crd_file.iter_mut().chain(&mut entry.cr_files).chain(&mut entry.setup.apply).chain(motifs)
    {
        path.value = sources.resolve(&path.value, path.span);
    }
}

fn finish(mut katalogs: Vec<Katalog>, options: &LoadOptions, mut report: Report) -> Loaded {
    inputs::set(&mut katalogs, &options.inputs, &mut report);
    let mut seen = HashMap::new();
    for katalog in &mut katalogs {
        drop_overridden_notes(katalog);
        katalog.spec.crds.retain(|name, _| claim_name(name, &mut seen, &mut report));
        let runtimes = katalog.spec.crds.values_mut().map(|entry| &mut entry.operator_box.runtime);
        for runtime in runtimes.filter(|runtime| runtime.finalizers.is_empty()) {
            runtime.finalizers.clone_from(&katalog.spec.finalizers);
        }
    }
    // Entries name each other across files, so a loss in one file touches all.
    let incomplete = report.errors() > 0;
    katalogs.iter_mut().for_each(|katalog| katalog.incomplete = incomplete);
    let (sources, diagnostics) = report.finish();
    Loaded { katalogs, sources, diagnostics }
}

/// A Katalog's own note takes the place of an included or imported one. Two in one file stay, to be reported.
fn drop_overridden_notes(katalog: &mut Katalog) {
    let own = &mut katalog.notes.functions;
    let last_file: HashMap<_, _> =
        own.iter().map(|note| (note.name.value.clone(), note.name.span.file)).collect();
    own.retain(|note| last_file[&note.name.value] == note.name.span.file);
    for import in katalog.spec.crds.values_mut().flat_map(|entry| &mut entry.operator_box.reconcile.imports) {
        import.notes.retain(|note| !last_file.contains_key(&note.name.value));
    }
}

/// Checks an entry's name, and tells whether the entry is the first to have it.
fn claim_name(name: &Text, seen: &mut HashMap<String, Span>, report: &mut Report) -> bool {
    if let Some(&first) = seen.get(name.as_str()) {
        report.add_with(|sources| {
            Diagnostic::new(
                Code::DuplicateEntry,
                name.span,
                format!("two entries are named `{}`", excerpt(name)),
            )
            .with_help(format!("the first is at {}; rename one", sources.location(first)))
        });
        return false;
    }
    seen.insert(name.value.clone(), name.span);
    if !is_host_name(name) {
        let lower = name.to_ascii_lowercase().replace(['_', ' '], "-");
        let help = if is_host_name(&lower) {
            format!("write `{lower}`")
        } else {
            "use at most 253 lower-case letters, digits, `-` and `.`, with a letter or digit at each end"
                .into()
        };
        let message = format!("`{}` is not a valid entry name", excerpt(name));
        report.add(Diagnostic::new(Code::BadName, name.span, message).with_help(help));
    }
    true
}

fn is_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    };
    name.len() <= 253 && name.split('.').all(is_label)
}
