//! Identifies a document by its `apiVersion` and `kind`, both of which are optional.

use std::path::Path;

use crate::diagnostic::excerpt;
use crate::report::Report;
use crate::{Code, Diagnostic, Node, Span, did_you_mean};

const API_VERSION: &str = "orkestra.orkspace.io/v1";
const OLD_API_GROUPS: [&str; 2] = ["orkestra.orkspace.io/v1alpha", "orkestra.konductor.io/"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Katalog,
    Komposer,
    Motif,
    Simulate,
    Adapter,
}

impl Kind {
    fn with_article(self) -> String {
        format!("{} {}", if self == Self::Adapter { "an" } else { "a" }, self.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Katalog => "Katalog",
            Self::Komposer => "Komposer",
            Self::Motif => "Motif",
            Self::Simulate => "Simulate",
            Self::Adapter => "Adapter",
        }
    }
}

/// The kind of `document`, if it is one of `wanted`. The first of those is the default.
pub(super) fn read(document: &mut Node, wanted: &[Kind], report: &mut Report) -> Option<Kind> {
    let usual = wanted[0];
    if document.as_map().is_none() {
        let key = if usual == Kind::Motif { "resources" } else { "spec" };
        let message = format!("this is not {}: it has no keys", usual.with_article());
        let help = format!("write `key: value` lines, such as `{key}:`");
        report.add(Diagnostic::new(Code::WrongKind, document.span, message).with_help(help));
        return None;
    }
    drop_anchor_keys(document);
    let imports = document.get("imports").filter(|imports| !imports.is_null()).map(|imports| imports.span);
    let kind = match document.get("kind").and_then(Node::as_text) {
        None if imports.is_some() && wanted.contains(&Kind::Komposer) => Kind::Komposer,
        None => usual,
        Some(written) => {
            let meant = did_you_mean(&written, wanted.iter().map(|kind| kind.name()));
            if meant != Some(&written) {
                let article = if written.starts_with(['A', 'E', 'I', 'O']) { "an" } else { "a" };
                let message =
                    format!("this is {article} `{}`, not {}", excerpt(&written), usual.with_article());
                let help = meant.map_or_else(
                    || advice(&written, usual).into(),
                    |meant| format!("did you mean `{meant}`?"),
                );
                report.add(Diagnostic::new(Code::WrongKind, written.span, message).with_help(help));
            }
            *wanted.iter().find(|kind| Some(kind.name()) == meant)?
        }
    };
    if let Some(version) = document.get("apiVersion").and_then(Node::as_text)
        && *version != API_VERSION
        && !OLD_API_GROUPS.iter().any(|old| version.to_ascii_lowercase().starts_with(old))
    {
        let message = format!("`{}` is not the `apiVersion` of {}", excerpt(&version), kind.with_article());
        report.add(
            Diagnostic::new(Code::BadValue, version.span, message)
                .with_help(format!("write `{API_VERSION}`")),
        );
    }
    if kind == Kind::Katalog
        && let Some((key, _)) = document.take("imports")
    {
        report.add(
            Diagnostic::new(Code::UnknownKey, key.span, "a Katalog has no top-level `imports`").with_help(
                "a Komposer imports Katalogs; an entry imports Motifs under `operatorBox.reconcile`",
            ),
        );
    }
    Some(kind)
}

fn advice(written: &str, wanted: Kind) -> &'static str {
    match (written, wanted) {
        ("E2E", _) => {
            "E2E files are not run; write its steps as a simulation, and use `orkestra simulate --envtest`"
        }
        (_, Kind::Simulate) => {
            "a simulation has `kind: Simulate`, and names its Katalog under `spec.katalog`"
        }
        (_, Kind::Adapter) => "`--adapters` names a file with `kind: Adapter`; `-f` names a Katalog",
        (_, Kind::Motif) => "`motif` names a file with `kind: Motif`",
        ("Adapter", _) => "give this file to `orkestra scan` with `--adapters`",
        ("Motif", _) => "name this file under an entry's `operatorBox.reconcile.imports`",
        ("CustomResourceDefinition", _) => "name this file as the `crdFile` of an entry in a Katalog",
        ("Simulate", _) => "this file describes a test; give it to `orkestra simulate`",
        _ => "load the file that has `spec.crds`; an entry lists manifests under `crFiles` or `setup`",
    }
}

/// Top-level keys that start with `x-` or `.` exist only to define YAML anchors.
pub(super) fn drop_anchor_keys(document: &mut Node) {
    if let Some(map) = document.as_map_mut() {
        map.retain(|key, _| !key.starts_with("x-") && !key.starts_with('.'));
    }
}

pub(super) fn empty_file(path: &Path, wanted_at: Option<Span>) -> Diagnostic {
    let help = match wanted_at {
        Some(_) => "fill it in, or stop naming it here",
        None => "a Katalog declares its operators under `spec.crds`",
    };
    Diagnostic::new(Code::EmptyFile, wanted_at, format!("`{}` is empty", path.display())).with_help(help)
}
