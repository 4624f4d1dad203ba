//! Turns loaded Katalogs into operators, and reports all that is wrong with them.

mod access;
pub mod adapter;
mod admission;
mod calls;
mod catalog;
mod checks;
mod children;
mod conditions;
mod emit;
mod entry;
mod expressions;
mod library;
mod literals;
mod manifests;
mod observe;
mod reconciler;
mod revision;
mod tuning;
mod typing;
mod wiring;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use orkestra_core::Operator;
use orkestra_katalog::model::{Entry, Katalog};
use orkestra_katalog::{Diagnostic, Loaded, Sources, Text};

use self::catalog::Catalog;
use self::manifests::Subject;

/// Compiled Katalogs.
#[derive(Debug)]
pub struct Program {
    /// The enabled operators; none if there is an error.
    pub operators: Vec<Arc<Operator>>,
    /// The names of the entries with `enabled: false`.
    pub disabled: Vec<String>,
    /// The names of the enabled entries whose kind has no known schema.
    pub unchecked: Vec<String>,
    /// The CRDs that were given besides those of the entries. They are never installed.
    pub crds: Vec<serde_json::Value>,
    /// Errors and warnings, in file order.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub sources: Arc<Sources>,
}

/// An enabled entry, and what its files say of its kind.
struct Declared<'a> {
    katalog: &'a Katalog,
    name: &'a Text,
    entry: &'a Entry,
    subject: Subject,
}

/// The entries that one entry can name.
#[derive(Clone, Copy)]
struct Others<'a> {
    enabled: &'a [Declared<'a>],
    disabled: &'a [(&'a Text, &'a Entry)],
    catalog: &'a Catalog,
}

impl Program {
    /// Compiles what was loaded, and reads the manifests that it names.
    pub fn compile(loaded: Loaded) -> Self {
        Self::compile_with(loaded, &[])
    }

    /// As [`Self::compile`], with files of CRDs for the kinds that have no `crdFile`.
    pub fn compile_with(loaded: Loaded, crd_files: &[PathBuf]) -> Self {
        let Loaded { katalogs, mut sources, mut diagnostics } = loaded;
        let mut declared = Vec::new();
        let mut installations = Vec::new();
        let mut catalog = Catalog::default();
        for katalog in &katalogs {
            for (name, entry) in katalog.spec.crds.iter().filter(|(_, entry)| entry.is_enabled()) {
                let (subject, installation) = manifests::read(name, entry, &mut sources, &mut diagnostics);
                if let (Some(crd), Some(kind)) = (&installation.crd, &subject.kind) {
                    catalog.add_own(&crd.body, kind);
                }
                declared.push(Declared { katalog, name, entry, subject });
                installations.push(installation);
            }
        }
        crd_files.iter().for_each(|path| catalog.read(path, &mut sources, &mut diagnostics));
        for Declared { subject, .. } in &mut declared {
            let defined = catalog.defined(&subject.name).map(|defined| defined.kind.clone());
            subject.kind = subject.kind.take().or(defined);
            typing::check_samples(&subject.samples, &catalog, &mut diagnostics);
        }
        let entries = katalogs.iter().flat_map(|katalog| &katalog.spec.crds);
        let disabled: Vec<_> = entries.filter(|(_, entry)| !entry.is_enabled()).collect();
        let others = Others { enabled: &declared, disabled: &disabled, catalog: &catalog };
        let sources = Arc::new(sources);
        let mut operators: Vec<_> = (declared.iter().zip(installations))
            .map(|(one, installation)| entry::compile(one, others, installation, &sources, &mut diagnostics))
            .collect();
        wiring::check(&katalogs, &declared, &operators, &mut diagnostics);
        wiring::share_reads(&mut operators);
        revision::link_parents(&mut operators);

        // Notes and Motifs are compiled once for each entry that has them.
        let mut seen = HashSet::new();
        diagnostics.retain(|diagnostic| seen.insert((diagnostic.span, diagnostic.message.clone())));
        wiring::allow::apply(&sources, katalogs.len() > 1, &mut diagnostics);
        diagnostics
            .sort_by_key(|diagnostic| diagnostic.span.map(|span| (sources.path(span.file), span.start)));
        if diagnostics.iter().any(Diagnostic::is_error) {
            operators.clear();
        }
        let disabled = disabled.iter().map(|(name, _)| name.value.clone()).collect();
        let unchecked = declared.iter().filter(|one| one.subject.kind.is_none());
        Self {
            operators: operators.into_iter().map(Arc::new).collect(),
            disabled,
            unchecked: unchecked.map(|one| one.name.value.clone()).collect(),
            crds: catalog.given,
            diagnostics,
            sources,
        }
    }

    /// How many of the diagnostics are errors.
    pub fn errors(&self) -> usize {
        self.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).count()
    }

    /// Each diagnostic, with its source line.
    pub fn report(&self, color: bool) -> impl Iterator<Item = String> {
        self.diagnostics.iter().map(move |diagnostic| self.sources.render(diagnostic, color))
    }
}

/// The diagnostic, with a "did you mean" if a candidate is close, and the candidates otherwise.
fn suggest<'a>(
    diagnostic: Diagnostic,
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    const MOST_LISTED: usize = 12;
    let mut seen = HashSet::new();
    let candidates: Vec<_> = candidates.into_iter().filter(|candidate| seen.insert(*candidate)).collect();
    match orkestra_katalog::did_you_mean(word, candidates.iter().copied()) {
        Some(near) => diagnostic.with_help(format!("did you mean `{near}`?")),
        None if (1..=MOST_LISTED).contains(&candidates.len()) => {
            diagnostic.with_help(format!("there is only `{}`", candidates.join("`, `")))
        }
        None => diagnostic,
    }
}

/// Each node behind those that it depends on, otherwise in order; or a node that is on a cycle.
fn dependency_order(dependencies: &[Vec<usize>]) -> Result<Vec<usize>, usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }
    let mut visits = vec![Visit::New; dependencies.len()];
    let mut order = Vec::new();
    let mut stack: Vec<_> = (0..dependencies.len()).rev().map(|node| (node, false)).collect();
    while let Some((node, returning)) = stack.pop() {
        match (visits[node], returning) {
            (_, true) => {
                visits[node] = Visit::Done;
                order.push(node);
            }
            (Visit::Done, _) => {}
            (Visit::Open, _) => return Err(node),
            (Visit::New, _) => {
                visits[node] = Visit::Open;
                stack.push((node, true));
                stack.extend(dependencies[node].iter().rev().map(|dependency| (*dependency, false)));
            }
        }
    }
    Ok(order)
}
