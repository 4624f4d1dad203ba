//! The reconcilers that a program has registered, with their types erased.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use futures::future::LocalBoxFuture;
use orkestra_compiler::Program;
use orkestra_core::Uid;
use orkestra_core::reconciler::{Decision, Phase};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Context, Failure, Reconciler, Runner, read};
use crate::Error;
use crate::election::Mandate;
use crate::extend::Extensions;

pub(super) trait Erased: Send + Sync {
    /// A CR that cannot be read is never reconciled, and so needs no finalizer.
    fn cleans_up(&self, cr: &Value) -> bool;

    fn run<'a>(
        &'a self,
        phase: Phase,
        cr: &'a Value,
        context: &'a Context,
    ) -> LocalBoxFuture<'a, Result<Decision, Failure>>;
}

impl<R: Reconciler> Erased for R {
    fn cleans_up(&self, cr: &Value) -> bool {
        read(cr, "the CR").is_ok_and(|cr| self.needs_cleanup(&cr))
    }

    fn run<'a>(
        &'a self,
        phase: Phase,
        cr: &'a Value,
        context: &'a Context,
    ) -> LocalBoxFuture<'a, Result<Decision, Failure>> {
        Box::pin(async move {
            let cr = read(cr, "the CR").map_err(Failure::terminal)?;
            match phase {
                Phase::Reconcile => self.reconcile(&cr, context).await?.into_decision(),
                Phase::CleanUp if self.needs_cleanup(&cr) => {
                    // Nobody edits a CR that is being deleted, so waiting for that would be waiting for ever.
                    self.cleanup(&cr, context).await.map(|()| Decision::default()).map_err(Failure::retry)
                }
                Phase::CleanUp => Ok(Decision::default()),
            }
        })
    }
}

/// Reconcilers by the name of their entry, and what else the program has added.
#[derive(Clone, Default)]
pub struct Registry {
    entries: Vec<(String, Registered)>,
    pub(crate) extensions: Extensions,
}

/// A reconciler, and the CRs whose call of it has not returned. One that blocks cannot be cancelled, only
/// left behind, and may outlast a reload.
#[derive(Clone)]
pub(super) struct Registered {
    pub reconciler: Arc<dyn Erased>,
    pub busy: Arc<Mutex<HashSet<Uid>>>,
}

impl Registry {
    pub(crate) fn add(&mut self, entry: String, reconciler: impl Reconciler) {
        self.entries.push((entry, Registered { reconciler: Arc::new(reconciler), busy: Arc::default() }));
    }

    pub(crate) fn runner(&self, entry: &str, client: &kube::Client, mandate: &Mandate) -> Option<Runner> {
        let (_, reconciler) = self.entries.iter().find(|(name, _)| name == entry)?;
        Some(Runner::new(entry, reconciler.clone(), client.clone(), mandate.clone()))
    }

    /// Checks that entries and reconcilers pair up, and that the extensions are sound.
    pub(crate) fn check(&self, program: &Program) -> Result<(), Error> {
        let mut problems = self.extensions.problems();
        for (operator, place) in
            program.operators.iter().filter_map(|operator| Some((operator, operator.needs_code()?)))
        {
            let name = &operator.name;
            if self.entries.iter().all(|(registered, _)| registered != name) {
                problems.push(format!(
                    "{place}: `{name}` says `default: false`, and this program has no reconciler for it\n\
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
        if problems.is_empty() { Ok(()) } else { Err(Error::new(problems.join("\n"))) }
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.iter().map(|(name, _)| name)).finish()
    }
}
