//! Checks the `lifecycle` of each Katalog, Komposer and Motif against the `policy` of those that import it.
//!
//! What depends on the day or on the cluster becomes a [`Requirements`], which is checked at the start.

use std::collections::HashSet;

use jiff::civil::Date;
use orkestra_functions::VersionRange;
use orkestra_katalog::model::{AcceptedImport, Deprecation, Header, Katalog, Maturity};
use orkestra_katalog::{Code, Diagnostic, Sources, Span, Text};

/// What must be true for a program to start.
#[derive(Debug, Default)]
pub struct Requirements {
    /// The day from which each deprecation that nobody accepts is in force, and what to say then.
    deprecations: Vec<(Date, String)>,
    /// Each range of Kubernetes versions, with the place and the words that demand it.
    kubernetes: Vec<(VersionRange, String)>,
}

impl Requirements {
    /// Fails if something that is deprecated on this day has not been accepted.
    pub fn check_day(&self, today: Date) -> Result<(), String> {
        self.deprecations.iter().find(|(from, _)| *from <= today).map_or(Ok(()), |(_, why)| Err(why.clone()))
    }

    pub fn limits_kubernetes(&self) -> bool {
        !self.kubernetes.is_empty()
    }

    /// Fails if a range leaves out this version. A vendor's suffix, as in `v1.33.2-gke.100`, does not count.
    pub fn check_kubernetes(&self, version: &str) -> Result<(), String> {
        let release = version.split(['-', '+']).next().unwrap_or(version);
        let unmet = self.kubernetes.iter().find(|(range, _)| !range.contains(release));
        unmet.map_or(Ok(()), |(_, demand)| Err(format!("{demand}, and the cluster has {version}")))
    }
}

pub(crate) fn check(
    katalogs: &[Katalog],
    sources: &Sources,
    diagnostics: &mut Vec<Diagnostic>,
) -> Requirements {
    let mut checker = Checker { sources, diagnostics, requirements: Requirements::default() };
    for katalog in katalogs {
        let entries: Vec<_> = katalog.spec.crds.values().filter(|entry| entry.is_enabled()).collect();
        if entries.is_empty() {
            continue;
        }
        // The innermost first, so that those after each are its importers.
        let chain: Vec<_> = [katalog.header()].into_iter().chain(katalog.importers.iter().cloned()).collect();
        let motifs = entries
            .iter()
            .flat_map(|entry| &entry.operator_box.reconcile.imports)
            .chain(&katalog.spec.imports);
        let mut seen = HashSet::new();
        for import in motifs.filter(|import| seen.insert(&import.motif.value)) {
            checker.check(&import.header, &chain, None);
        }
        for (at, header) in chain.iter().enumerate() {
            checker.check(header, &chain[at + 1..], (at == 0).then_some(katalog.span));
        }
        // A demand for signatures covers what the file imports, and what those import.
        for (at, header) in chain.iter().enumerate() {
            if let Some(verify) = header.publish.signing.verify.filter(|verify| verify.value) {
                let motifs = seen.iter().map(|path| path.as_path());
                let mut imported = motifs.chain((at > 0).then(|| sources.path(katalog.span.file)));
                checker
                    .refuse_signatures(verify.span, imported.any(|path| sources.import_of(path).is_some()));
            }
        }
    }
    checker.requirements
}

struct Checker<'a> {
    sources: &'a Sources,
    diagnostics: &'a mut Vec<Diagnostic>,
    requirements: Requirements,
}

impl Checker<'_> {
    /// `start` is where the file starts, if it is a Katalog, which a policy expects to declare its maturity.
    fn check(&mut self, header: &Header, importers: &[Header], start: Option<Span>) {
        let name = header.metadata.name.as_ref().map_or("this file".into(), |name| format!("`{name}`"));
        let lifecycle = &header.lifecycle;
        lifecycle.accept.patterns.iter().flat_map(|it| &it.version).for_each(|range| drop(self.range(range)));
        if let Some(floor) =
            header.policy.lifecycle.min_maturity.filter(|it| it.value == Maturity::Deprecated)
        {
            let error = Diagnostic::new(Code::Lifecycle, floor.span, "`minMaturity` cannot be `deprecated`");
            self.diagnostics.push(error.with_help("write `alpha`, `beta` or `stable`"));
        }
        if let Some(written) = &lifecycle.compatibility.kubernetes {
            let demand =
                format!("{}: {name} needs Kubernetes {written}", self.sources.location(written.span));
            let range = self.range(written);
            self.requirements.kubernetes.extend(range.map(|range| (range, demand)));
        }
        let is_accepted =
            importers.iter().flat_map(|it| &it.lifecycle.accept.patterns).any(|it| accepts(it, header));
        if let Some(deprecation) = &lifecycle.deprecation {
            self.check_deprecation(deprecation, &name, is_accepted);
        }
        let floor =
            importers.iter().filter_map(|it| it.policy.lifecycle.min_maturity).max_by_key(|it| it.value);
        let word = |maturity: Maturity| format!("{maturity:?}").to_lowercase();
        let finding = match (lifecycle.maturity, floor) {
            (Some(maturity), _) if maturity.value == Maturity::Deprecated && is_accepted => return,
            (Some(maturity), Some(floor)) if maturity.value < floor.value => {
                let message = format!(
                    "{name} is {}, and the policy demands {}",
                    word(maturity.value),
                    word(floor.value)
                );
                Diagnostic::new(Code::Lifecycle, maturity.span, message).with_help(format!(
                    "import a more mature version, or change {}",
                    self.sources.location(floor.span)
                ))
            }
            (Some(maturity), None)
                if maturity.value < Maturity::Stable && lifecycle.deprecation.is_none() =>
            {
                Diagnostic::warning(
                    Code::Lifecycle,
                    maturity.span,
                    format!("{name} is {}", word(maturity.value)),
                )
            }
            (None, Some(_)) if start.is_some() => Diagnostic::warning(
                Code::Lifecycle,
                start,
                format!("{name} has no `lifecycle.maturity` for the policy to check"),
            ),
            _ => return,
        };
        self.diagnostics.push(finding);
    }

    fn check_deprecation(&mut self, deprecation: &Deprecation, name: &str, is_accepted: bool) {
        let Deprecation { message, migrated_to, timeline, accept } = deprecation;
        let [from, to] = [&timeline.from, &timeline.to].map(|day| day.as_ref().and_then(|day| self.day(day)));
        if let Some(written) =
            timeline.to.as_ref().filter(|_| from.zip(to).is_some_and(|(from, to)| from >= to))
        {
            self.diagnostics.push(Diagnostic::new(
                Code::Lifecycle,
                written.span,
                "`to` must be later than `from`",
            ));
        }
        if is_accepted {
            return;
        }
        let in_force = match (accept.before_eol, accept.eol) {
            (true, true) => None,
            (true, false) => to,
            (false, _) => Some(from.unwrap_or(Date::MIN)),
        };
        let since = from.map(|from| format!(" from {from}")).unwrap_or_default();
        let end = to.map(|to| format!(", with its end of life on {to}")).unwrap_or_default();
        let words = message.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = format!("{name} is deprecated{since}{end}: {words}");
        let instead = migrated_to.as_ref().map(|other| format!("move to {other}, or ")).unwrap_or_default();
        let help = format!("{instead}name it under `lifecycle.accept.patterns` in a file that imports it");
        let refusal = format!("{}: {text}\nhelp: {help}", self.sources.location(message.span));
        self.requirements.deprecations.extend(in_force.map(|day| (day, refusal)));
        let consequence = if in_force.is_some() { "; otherwise `run` and `generate` refuse it" } else { "" };
        self.diagnostics
            .push(Diagnostic::warning(Code::Lifecycle, message.span, text).with_help(help + consequence));
    }

    fn refuse_signatures(&mut self, span: Span, imports_artifacts: bool) {
        let finding = match imports_artifacts {
            true => Diagnostic::new(
                Code::Unsupported,
                span,
                "checking the signatures of imports is not supported",
            ),
            false => {
                Diagnostic::new(Code::NoEffect, span, "`verify` has no effect: signatures are not checked")
            }
        };
        self.diagnostics
            .push(finding.with_help("remove it, and run `cosign verify` on the digests in the lock file"));
    }

    fn day(&mut self, written: &Text) -> Option<Date> {
        let error = || {
            Diagnostic::new(Code::Lifecycle, written.span, "this is not a day").with_help("write YYYY-MM-DD")
        };
        Date::strptime("%Y-%m-%d", written.as_str()).map_err(|_| self.diagnostics.push(error())).ok()
    }

    fn range(&mut self, written: &Text) -> Option<VersionRange> {
        let range = VersionRange::parse(written);
        if range.is_none() {
            let error = Diagnostic::new(Code::Lifecycle, written.span, "this is not a range of versions");
            self.diagnostics.push(error.with_help("write one such as `^1.2` or `>=1.30, <1.36`"));
        }
        range
    }
}

fn accepts(accepted: &AcceptedImport, header: &Header) -> bool {
    let metadata = &header.metadata;
    let has_version = |range: &Text| {
        VersionRange::parse(range)
            .zip(metadata.version.as_ref())
            .is_some_and(|(range, version)| range.contains(version))
    };
    metadata.name.as_ref() == Some(&accepted.name)
        && accepted.author.as_ref().is_none_or(|author| metadata.author.as_ref() == Some(author))
        && accepted.version.as_ref().is_none_or(has_version)
}
