//! Compiles loaded Katalogs to operators, and collects all findings about them.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use orkestra_core::schema::compatibility::BreakingChanges;
use orkestra_core::schema::crd;
use orkestra_core::{Installation, Operator};
use orkestra_katalog::{Code, Diagnostic, Loaded, Sources};
use serde_json::Value;

use crate::lifecycle::{self, Requirements};
use crate::resolve::{
    DeclaredEntry, Entries, KnownKinds, add_chart_crds, check_charts, guess_resources, read_manifests,
};
use crate::webhooks::converted_crd;
use crate::{conversion, generated, lints, operator};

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
    pub crds: Vec<Value>,
    /// What `lifecycle` demands at the start.
    pub requirements: Requirements,
    /// Errors and warnings, in file order.
    pub diagnostics: Vec<Diagnostic>,
    /// Every file that was read.
    pub sources: Arc<Sources>,
}

impl Program {
    /// Compiles what was loaded, and reads the manifests that it names.
    pub fn compile(loaded: Loaded) -> Self {
        Self::compile_with(loaded, &[])
    }

    /// As [`Self::compile`], with files of CRDs for the kinds that no entry defines.
    pub fn compile_with(loaded: Loaded, crd_files: &[PathBuf]) -> Self {
        let Loaded { katalogs, mut sources, mut diagnostics } = loaded;
        let mut declared = Vec::new();
        let mut installations = Vec::new();
        let mut known_kinds = KnownKinds::default();
        for katalog in &katalogs {
            for (name, entry) in katalog.spec.crds.iter().filter(|(_, entry)| entry.is_enabled()) {
                let (primary, installation) = read_manifests(name, entry, &mut sources, &mut diagnostics);
                if let (Some(crd), Some(kind)) = (&installation.crd, &primary.kind) {
                    known_kinds.add_own(&crd.body, kind);
                }
                declared.push(DeclaredEntry { katalog, name, entry, primary });
                installations.push(installation);
            }
        }
        let own = installations.iter().flat_map(|one| &one.crd);
        let mut names: HashSet<_> = own.map(|manifest| crd::name(&manifest.body).to_owned()).collect();
        for installation in &mut installations {
            installation.other_crds.retain(|other| names.insert(crd::name(&other.body).to_owned()));
        }
        crd_files.iter().for_each(|path| known_kinds.read(path, &mut sources, &mut diagnostics));
        installations
            .iter()
            .flat_map(Installation::crds)
            .for_each(|crd| known_kinds.add_other_versions(&crd.body));
        add_chart_crds(&sources, &mut known_kinds);
        for DeclaredEntry { primary, .. } in &mut declared {
            let defined = known_kinds.crd(&primary.name).map(|defined| defined.kind.clone());
            primary.kind = primary.kind.take().or(defined);
        }
        let entries = katalogs.iter().flat_map(|katalog| &katalog.spec.crds);
        let disabled: Vec<_> = entries.filter(|(_, entry)| !entry.is_enabled()).collect();
        let entries = Entries { enabled: &declared, disabled: &disabled, known_kinds: &known_kinds };
        let sources = Arc::new(sources);
        let compile =
            |(one, installation)| operator::compile(one, entries, installation, &sources, &mut diagnostics);
        let mut compiled: Vec<_> = declared.iter().zip(installations).map(compile).collect();
        generated::infer_statuses(&mut declared, &mut compiled, &mut known_kinds, &sources, &mut diagnostics);
        let mut operators = Vec::new();
        for (one, (mut operator, expressions)) in declared.iter().zip(compiled) {
            let conversion =
                conversion::compile(one, operator.installation.crd.as_ref(), &sources, &mut diagnostics);
            operator.webhooks.conversion = conversion.map(Arc::new);
            guess_resources(&mut operator);
            diagnostics.extend(check_charts(&operator));
            lints::check_samples(&one.primary.samples, &known_kinds, &mut diagnostics);
            diagnostics.extend(lints::check_entry(one, &operator, &expressions, &known_kinds));
            operators.push(operator);
        }
        lints::check_wiring(&katalogs, &declared, &operators, &mut diagnostics);
        operator::link(&mut operators);
        let requirements = lifecycle::check(&katalogs, &sources, &mut diagnostics);

        // Functions and Motifs are compiled once for each entry that has them, so their findings repeat.
        let mut seen = HashSet::new();
        diagnostics.retain(|diagnostic| seen.insert((diagnostic.span, diagnostic.message.clone())));
        lints::apply_allow_comments(&sources, katalogs.len() > 1, &mut diagnostics);
        diagnostics
            .sort_by_key(|diagnostic| diagnostic.span.map(|span| (sources.path(span.file), span.start)));
        if diagnostics.iter().any(Diagnostic::is_error) {
            operators.clear();
        }
        let disabled = disabled.iter().map(|(name, _)| name.value.clone()).collect();
        let unchecked = declared.iter().filter(|one| one.primary.kind.is_none());
        Self {
            operators: operators.into_iter().map(Arc::new).collect(),
            disabled,
            unchecked: unchecked.map(|one| one.name.value.clone()).collect(),
            crds: known_kinds.given,
            requirements,
            diagnostics,
            sources,
        }
    }

    pub fn has_webhooks(&self) -> bool {
        self.operators.iter().any(|operator| operator.webhooks.exist())
    }

    /// The names of the CRDs in which the runtime keeps its address.
    pub fn converted_crds(&self) -> BTreeSet<&str> {
        self.operators.iter().filter_map(|operator| converted_crd(operator)).collect()
    }

    /// The default name of the Lease. It includes the Katalog's, so that two Katalogs in one namespace do not compete.
    pub fn lease_name(&self) -> String {
        let katalog = self
            .operators
            .first()
            .map_or("", |first| first.description.katalog.as_ref().unwrap_or(&first.name));
        let words = katalog.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        ["orkestra"].into_iter().chain(words).collect::<Vec<_>>().join("-").to_lowercase()
    }

    /// Reports each unapproved change from these CRDs to the entries' that could break stored CRs. A CRD
    /// that comes with the name of its entry is found even if the entry's kind has changed.
    pub fn check_against(&mut self, earlier: &[(Option<String>, Value)]) {
        let identity = |crd: &Value| [&crd["spec"]["group"], &crd["spec"]["names"]["kind"]].map(Value::clone);
        let crds = self
            .operators
            .iter()
            .flat_map(|one| one.installation.crds().map(move |manifest| (one, manifest)));
        for (operator, manifest) in crds {
            let Installation { crd: own, approved, span, .. } = &operator.installation;
            let body = &manifest.body;
            let same_kind = earlier
                .iter()
                .find(|(_, old)| crd::name(old) == crd::name(body) || identity(old) == identity(body));
            let same_entry = || {
                earlier.iter().find(|(entry, _)| {
                    entry.as_ref() == Some(&operator.name) && own.as_ref() == Some(manifest)
                })
            };
            let old = same_kind.or_else(same_entry).map(|(_, old)| old);
            let Some(breaking) =
                old.and_then(|old| BreakingChanges::unapproved(old, body, approved.as_deref()))
            else {
                continue;
            };
            let error = |change| {
                Diagnostic::new(Code::BreakingChange, *span, change)
                    .with_help(breaking.advice(&operator.name))
            };
            self.diagnostics.extend(breaking.changes.iter().map(error));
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
