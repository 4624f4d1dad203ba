//! Loads Katalogs: read, fold older layouts and includes, check, build the model, join Motifs and inputs.

mod adapter;
mod build;
mod chart;
mod folder;
mod header;
mod include;
mod input_limits;
mod inputs;
mod komposer;
mod locate;
mod manifests;
mod motif;
mod simulation;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

pub use adapter::{Adapters, load_adapters};
use build::build_katalog;
use header::Kind;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;
pub use simulation::{Simulations, load_simulations};

use crate::diagnostic::excerpt;
use crate::imports::{Imports, Pins};
use crate::limits::Budget;
use crate::model::Katalog;
use crate::report::Report;
use crate::{Code, Diagnostic, Embedded, Node, Sources, Span, Text, is_dns_subdomain, yaml};

/// What a caller supplies in addition to the files.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    /// Values for top-level `inputs`. A string is converted to its input's type, or to that of its default.
    pub inputs: IndexMap<String, Value>,
    /// Files that are used in preference to those on disk.
    pub embedded: Embedded,
    /// How far to go for what is imported from a registry, a git repository or a URL.
    pub imports: Imports,
}

/// The result of loading. If there are errors, `katalogs` has the parts that could be read, which can be
/// checked further but must not be run.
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
        katalogs.extend(load_file(path, options, &mut report, |report| yaml::read(path, None, report)));
    }
    finish(katalogs, options, report)
}

/// Loads a Katalog from memory. Relative paths in it start at the folder of `name`.
pub fn load_str(name: &str, text: &str, options: &LoadOptions) -> Loaded {
    let mut report = Report::new(Sources::with(&options.embedded));
    let path = Path::new(name);
    let katalogs = load_file(path, options, &mut report, |report| yaml::parse(path, text, None, report));
    finish(katalogs, options, report)
}

fn load_file(
    path: &Path,
    options: &LoadOptions,
    report: &mut Report,
    read: impl FnOnce(&mut Report) -> Option<Vec<Node>>,
) -> Vec<Katalog> {
    let errors = report.errors();
    let Some(documents) = read(report) else { return Vec::new() };
    report.pins = Pins::new(path, &options.imports);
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
    // What does not load is not pinned, and an error may have hidden imports whose pins must stay.
    let pins = std::mem::take(&mut report.pins);
    if report.errors() == errors
        && let Err(error) = pins.save(&mut report.sources)
    {
        report.add(error);
    }
    katalogs
}

fn finish(mut katalogs: Vec<Katalog>, options: &LoadOptions, mut report: Report) -> Loaded {
    inputs::set(&mut katalogs, &options.inputs, &mut report);
    let mut seen = HashMap::new();
    for katalog in &mut katalogs {
        drop_overridden_notes(katalog);
        katalog.spec.crds.retain(|name, _| check_entry_name(name, &mut seen, &mut report));
        let runtimes = katalog.spec.crds.values_mut().map(|entry| &mut entry.operator_box.runtime);
        for runtime in runtimes.filter(|runtime| runtime.finalizers.is_empty()) {
            runtime.finalizers.clone_from(&katalog.spec.finalizers);
        }
    }
    // Entries refer to each other across files, so an error in one file makes every Katalog incomplete.
    let incomplete = report.errors() > 0;
    katalogs.iter_mut().for_each(|katalog| katalog.incomplete = incomplete);
    let (sources, diagnostics) = report.finish();
    Loaded { katalogs, sources, diagnostics }
}

/// A Katalog's own function replaces an included or imported one of the same name. Two in one file are both
/// kept, so that the compiler reports them.
fn drop_overridden_notes(katalog: &mut Katalog) {
    let own = &mut katalog.notes.functions;
    let last_file: HashMap<_, _> =
        own.iter().map(|note| (note.name.value.clone(), note.name.span.file)).collect();
    own.retain(|note| last_file[&note.name.value] == note.name.span.file);
    for import in katalog.spec.crds.values_mut().flat_map(|entry| &mut entry.operator_box.reconcile.imports) {
        import.notes.retain(|note| !last_file.contains_key(&note.name.value));
    }
}

/// Checks an entry's name, and returns whether the entry is the first to have it.
fn check_entry_name(name: &Text, seen: &mut HashMap<String, Span>, report: &mut Report) -> bool {
    if let Some(&first) = seen.get(name.as_str()) {
        report.add_with(|sources| {
            Diagnostic::new(
                Code::DuplicateEntry,
                name.span,
                format!("two entries are named `{}`", excerpt(name)),
            )
            .with_help(match first == name.span {
                true => "this file is imported twice; import it once".into(),
                false => format!("the first is at {}; rename one", sources.location(first)),
            })
        });
        return false;
    }
    seen.insert(name.value.clone(), name.span);
    if !is_dns_subdomain(name) {
        let lower = name.to_ascii_lowercase().replace(['_', ' '], "-");
        let help = if is_dns_subdomain(&lower) {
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
