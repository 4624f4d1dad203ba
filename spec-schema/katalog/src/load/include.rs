//! Replaces each `include` with the contents of its file, and converts older layouts at the same time.

use std::path::{Path, PathBuf};

use super::{header, locate};
use crate::diagnostic::excerpt;
use crate::limits::MAX_NESTING;
use crate::report::Report;
use crate::{Code, Diagnostic, Map, Node, NodeKind, Span, layout, yaml};

/// How an included file is merged into the block that includes it.
#[derive(Clone, Copy)]
enum Join {
    /// Its items under these keys come first.
    Before(&'static [&'static str]),
    /// Its `profiles` come first, class by class.
    Profiles,
    /// Its `reconcile` block fills the keys that are not set.
    Reconcile,
}

const RULES: Join = Join::Before(&["rules"]);
const FIELDS: Join = Join::Before(&["fields"]);
const NOTES: Join = Join::Before(&["functions"]);

/// The blocks of an entry that have an `external` list.
const BLOCKS_WITH_CALLS: &[&str] = &[
    "admission.*",
    "operatorBox.preReconcile",
    "operatorBox.preReconcile.*",
    "operatorBox.observe.*.*.enqueueGate",
    "operatorBox.reconcile.*",
    "operatorBox.reconcile.onDelete.groups.*",
];

/// Brings a Katalog or Komposer into the newest layout, with nothing left to include.
pub(super) fn fold_katalog(document: &mut Node, report: &mut Report) {
    let mut includer = Includer { report, chain: Vec::new() };
    layout::fold_document(document, includer.report);
    includer.join_at(document, "notes", NOTES);
    includer.join_at(document, "profiles", Join::Profiles);
    document.each_at(&["spec", "crds", "*"], &mut |entry| {
        includer.join_at(entry, "operatorBox.status", FIELDS);
        entry.each_at(&["operatorBox", "status"], &mut |status| {
            layout::fold_old_status(status, includer.report)
        });
        layout::fold_entry(entry, includer.report);
        includer.join_at(entry, "admission.validation", RULES);
        includer.join_at(entry, "admission.mutation", RULES);
        includer.join_at(entry, "admission.conversion", Join::Before(&["paths"]));
        includer.join_at(entry, "operatorBox.emit.status", FIELDS);
        includer.join_at(entry, "operatorBox.observe", Join::Before(&["watch", "events"]));
        includer.join_at(entry, "operatorBox.reconcile", Join::Reconcile);
        BLOCKS_WITH_CALLS.iter().for_each(|path| includer.splice_at(entry, path));
    });
}

/// Does the same for a Motif, whose `status` follows the rules of the older layouts.
pub(super) fn fold_motif(document: &mut Node, report: &mut Report) {
    let mut includer = Includer { report, chain: Vec::new() };
    layout::fold_document(document, includer.report);
    includer.join_at(document, "notes", NOTES);
    includer.join_at(document, "profiles", Join::Profiles);
    includer.join_at(document, "status", FIELDS);
    document.each_at(&["status"], &mut |status| layout::fold_old_status(status, includer.report));
    includer.join_at(document, "admission.*", RULES);
    ["admission.*", "resources", "resources.onCreate"]
        .iter()
        .for_each(|path| includer.splice_at(document, path));
}

/// Reads a file that must contain one document.
pub(super) fn read_one(path: &Path, wanted_at: Span, report: &mut Report) -> Option<Node> {
    if report.budget.is_spent() {
        return None;
    }
    let mut documents = yaml::read(path, Some(wanted_at), report)?.into_iter();
    let first = documents.next();
    if first.is_none() {
        report.add(header::empty_file(path, Some(wanted_at)));
    }
    if let Some(second) = documents.next() {
        report.add(
            Diagnostic::new(
                Code::BadInclude,
                second.span,
                "an included file or a Motif must have exactly one document",
            )
            .with_help("join this document to the first, or move it to a file of its own"),
        );
    }
    first
}

struct Includer<'a> {
    report: &'a mut Report,
    /// The files that are being included, outermost first.
    chain: Vec<PathBuf>,
}

impl Includer<'_> {
    fn join_at(&mut self, root: &mut Node, path: &str, join: Join) {
        root.each_at(&path.split('.').collect::<Vec<_>>(), &mut |block| self.join(block, join));
    }

    fn splice_at(&mut self, root: &mut Node, path: &str) {
        root.each_at(&path.split('.').chain(["external"]).collect::<Vec<_>>(), &mut |calls| {
            self.splice(calls)
        });
    }

    fn join(&mut self, block: &mut Node, join: Join) {
        let Some((_, path)) = block.take("include") else { return };
        let keys = match join {
            Join::Before(keys) => keys,
            Join::Profiles => &["profiles"],
            Join::Reconcile => &["reconcile", "reconciler"],
        };
        self.with_file(&path, keys, !matches!(join, Join::Profiles | Join::Reconcile), |this, file| {
            let parts = match (join, file.kind) {
                (Join::Before(_), kind) => vec![Node { kind, span: file.span }],
                (_, NodeKind::Map(map)) => map.into_values().filter(|part| !part.is_null()).collect(),
                _ => Vec::new(),
            };
            for mut part in parts {
                this.join(&mut part, join);
                match (part.kind, block.as_map_mut()) {
                    (NodeKind::Map(included), Some(inline)) => merge(inline, included, join, this.report),
                    _ => this.report.add(wrong_shape(part.span, keys[0], "a map")),
                }
            }
        });
    }

    fn splice(&mut self, calls: &mut Node) {
        let Some(calls) = calls.as_list_mut() else { return };
        for mut call in std::mem::take(calls) {
            let Some((_, path)) = call.take("include") else {
                calls.push(call);
                continue;
            };
            if let Some(other) = call.as_map().and_then(|map| map.keys().next()) {
                let message = format!("an item with `include` cannot also have `{}`", excerpt(other));
                let help = "start another item with `- `";
                self.report.add(Diagnostic::new(Code::BadInclude, other.span, message).with_help(help));
            }
            self.with_file(&path, &["calls"], false, |this, mut file| {
                let Some((_, mut included)) = file.take("calls") else { return };
                this.splice(&mut included);
                match included.kind {
                    NodeKind::List(included) => calls.extend(included),
                    _ => this.report.add(wrong_shape(included.span, "calls", "a list")),
                }
            });
        }
    }

    /// Reads the file that `path` names, and calls `then` with it. The file may have only `keys` and, if
    /// `chains` is set, an `include` of its own.
    fn with_file(&mut self, path: &Node, keys: &[&str], chains: bool, then: impl FnOnce(&mut Self, Node)) {
        let Some(written) = path.as_str() else {
            return self.report.add(wrong_shape(path.span, "include", "the path of one file"));
        };
        let Some(resolved) = locate::file(written, path.span, self.report) else { return };
        let identity = self.report.sources.identity(&resolved);
        if self.chain.contains(&identity) {
            let message = format!("`{}` includes itself", resolved.display());
            let help = "remove this `include`, which closes the cycle";
            return self.report.add(Diagnostic::new(Code::IncludeCycle, path.span, message).with_help(help));
        }
        if self.chain.len() == MAX_NESTING {
            let message = format!("includes go deeper than the nesting limit of {MAX_NESTING} levels");
            return self
                .report
                .add(Diagnostic::new(Code::Limit, path.span, message).with_help("join some of the files"));
        }
        let Some(mut file) = read_one(&resolved, path.span, self.report) else { return };
        header::drop_anchor_keys(&mut file);
        let expected = format!("this file is included for its `{}`", keys.join("` or `"));
        let span = file.span;
        let Some(map) = file.as_map_mut() else {
            let help = format!("{expected}; put its contents under that key");
            return self.report.add(
                Diagnostic::new(Code::BadInclude, span, "an included file must be a map").with_help(help),
            );
        };
        map.retain(|key, _| {
            let is_known = keys.contains(&key.as_str()) || (chains && key.as_str() == "include");
            if !is_known {
                let message = format!("unknown key `{}` in an included file", excerpt(key));
                self.report.add(Diagnostic::new(Code::UnknownKey, key.span, message).with_help(&expected));
            }
            is_known
        });
        self.chain.push(identity);
        then(self, file);
        self.chain.pop();
    }
}

fn wrong_shape(span: Span, key: &str, shape: &str) -> Diagnostic {
    Diagnostic::new(Code::WrongType, span, format!("`{}` must be {shape}", excerpt(key)))
        .with_help(format!("write {shape} here"))
}

fn merge(inline: &mut Map<Node>, included: Map<Node>, join: Join, report: &mut Report) {
    for (key, mut first) in included.into_iter().filter(|(_, node)| !node.is_null()) {
        let Some(own) = inline.get_mut(&key).filter(|own| !own.is_null()) else {
            inline.insert(key, first);
            continue;
        };
        match (join, &mut first.kind, &mut own.kind) {
            (Join::Reconcile, ..) => {}
            (_, NodeKind::List(first), NodeKind::List(own)) => {
                first.append(own);
                std::mem::swap(first, own);
            }
            (_, NodeKind::Map(first), NodeKind::Map(own)) => {
                first.retain(|name, _| !own.contains_key(name));
                first.append(own);
                std::mem::swap(first, own);
            }
            (_, _, NodeKind::List(_)) => report.add(wrong_shape(key.span, &key, "a list")),
            (_, _, NodeKind::Map(_)) => report.add(wrong_shape(key.span, &key, "a map")),
            // The inline value is of the wrong type, which the checker reports.
            _ => {}
        }
    }
}
