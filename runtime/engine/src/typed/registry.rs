//! The reconcilers that a program has registered, with their types we_deleted.

use std::fmt;
use std::sync::Arc;

use orkestra_compiler::Program;

use super::reconciler::Reconciler;
use super::runner::{Registered, Runner};
use crate::election::Leadership;

/// Reconcilers by the name of their entry.
#[derive(Clone, Default)]
pub struct Registry {
    entries: Vec<(String, Registered)>,
}

impl Registry {
    pub fn add(&mut self, entry: String, reconciler: impl Reconciler) {
        self.entries
            .push((entry, Registered { reconciler: Arc::new(reconciler), in_flight: Arc::default() }));
    }

    pub fn runner(&self, entry: &str, client: &kube::Client, leadership: &Leadership) -> Option<Runner> {
        let (_, reconciler) = self.entries.iter().find(|(name, _)| name == entry)?;
        Some(Runner::new(entry, reconciler.clone(), client.clone(), leadership.clone()))
    }

    /// One message for each entry that lacks its reconciler, and for each reconciler that lacks its entry.
    pub fn problems(&self, program: &Program) -> Vec<String> {
        let mut problems = Vec::new();
        for (operator, location) in
            program.operators.iter().filter_map(|operator| Some((operator, operator.needs_code()?)))
        {
            let name = &operator.name;
            if self.entries.iter().all(|(registered, _)| registered != name) {
                problems.push(format!(
                    "{location}: `{name}` says `default: false`, and this program has no reconciler for it\n\
                     help: run the program that registers one with `Runtime::register({name:?}, …)`, or add `remote`"
                ));
            }
        }
        for (at, (name, _)) in self.entries.iter().enumerate() {
            let problem = match program.operators.iter().find(|operator| operator.name == *name) {
                _ if self.entries[..at].iter().any(|(earlier, _)| earlier == name) => "another is registered for it already".to_owned(),
                Some(operator) if operator.needs_code().is_none() => {
                    "that entry does not use it\nhelp: set `operatorBox.reconcile.default: false` there, without `remote`".to_owned()
                }
                None if !program.disabled.contains(name) => {
                    let entries: Vec<_> = program.operators.iter().map(|operator| operator.name.as_str()).collect();
                    format!("the Katalog has no such entry\nhelp: its entries are `{}`", entries.join("`, `"))
                }
                _ => continue,
            };
            problems.push(format!("a reconciler is registered for `{name}`, and {problem}"));
        }
        problems
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|(name, _)| name)).finish()
    }
}
