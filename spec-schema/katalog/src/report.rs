//! What one load has read and found so far.

use std::collections::HashSet;

use indexmap::IndexSet;

use crate::imports::Pins;
use crate::limits::{Budget, MAX_DIAGNOSTICS};
use crate::{Code, Diagnostic, Sources, Span};

#[derive(Default)]
pub(crate) struct Report {
    pub sources: Sources,
    pub budget: Budget,
    pub pins: Pins,
    /// The `data` of each ConfigMap or Secret, and the `path` of each status field, that is in an older layout.
    pub in_older_layout: HashSet<Span>,
    /// A set, because an anchor or an included file is checked wherever it is used.
    diagnostics: IndexSet<Diagnostic>,
    errors: usize,
}

impl Report {
    pub fn new(sources: Sources) -> Self {
        Self { sources, ..Self::default() }
    }

    pub fn add(&mut self, diagnostic: Diagnostic) {
        self.errors += usize::from(diagnostic.is_error());
        // Warnings alone never fill the report, so they cannot crowd an error out.
        let room = if diagnostic.is_error() { MAX_DIAGNOSTICS } else { MAX_DIAGNOSTICS / 2 };
        if self.diagnostics.len() < room {
            self.diagnostics.insert(diagnostic);
        }
    }

    /// Adds an error whose message is expensive to build. If the report is full, the error is only counted.
    pub fn add_with(&mut self, word: impl FnOnce(&Sources) -> Diagnostic) {
        if self.is_full() {
            self.errors += 1;
        } else {
            self.add(word(&self.sources));
        }
    }

    /// How many errors were found, repeats included.
    pub fn errors(&self) -> usize {
        self.errors
    }

    pub fn is_full(&self) -> bool {
        self.diagnostics.len() >= MAX_DIAGNOSTICS
    }

    /// The files, and the problems in the order in which a person reads them.
    pub fn finish(self) -> (Sources, Vec<Diagnostic>) {
        let is_full = self.is_full();
        let mut diagnostics: Vec<_> = self.diagnostics.into_iter().collect();
        diagnostics.sort_by_key(|diagnostic| diagnostic.span);
        if is_full {
            let message = format!("only the first {MAX_DIAGNOSTICS} problems are shown");
            diagnostics
                .push(Diagnostic::new(Code::Limit, None, message).with_help("fix these to see the rest"));
        }
        (self.sources, diagnostics)
    }
}
