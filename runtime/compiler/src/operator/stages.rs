//! Decides from what a rule or call reads whether it runs at admission, in each reconcile, or in both.

use std::collections::HashMap;

use orkestra_core::operator::steps::Call;
use orkestra_katalog::model::{ExternalCall, Fires};
use orkestra_katalog::{Code, Diagnostic, Span};
use orkestra_template::Step;

use super::calls::{check_call_names, compile_call};
use crate::expr::{Compiler, ContextRead};

#[derive(Clone, Copy)]
pub(super) struct Stages {
    pub reconcile: bool,
    pub admission: bool,
}

impl Stages {
    const BOTH: Self = Self { reconcile: true, admission: true };
    const RECONCILE: Self = Self { reconcile: true, admission: false };
    const ADMISSION: Self = Self { reconcile: false, admission: true };

    fn and(self, other: Self) -> Self {
        Self { reconcile: self.reconcile && other.reconcile, admission: self.admission && other.admission }
    }

    pub fn add<T: Clone>(self, item: T, in_reconcile: &mut Vec<T>, at_admission: &mut Vec<T>) {
        at_admission.extend(self.admission.then(|| item.clone()));
        in_reconcile.extend(self.reconcile.then_some(item));
    }
}

/// Places the calls and rules of `validation`, or those of `mutation`.
pub(super) struct Placer {
    pub has_webhook: bool,
    /// Where each call so far runs.
    pub calls: HashMap<String, Stages>,
    /// The fields that a mutation sets only in a reconcile. A rule would miss them at admission.
    pub set_later: Vec<Vec<String>>,
}

impl Placer {
    pub fn new(has_webhook: bool) -> Self {
        Self { has_webhook, calls: HashMap::new(), set_later: Vec::new() }
    }

    /// The calls of a reconcile, and those at admission.
    pub fn calls(&mut self, compiler: &mut Compiler<'_>, calls: &[ExternalCall]) -> (Vec<Call>, Vec<Call>) {
        check_call_names(compiler, calls);
        let (mut in_reconcile, mut at_admission) = (Vec::new(), Vec::new());
        for call in calls {
            let start = compiler.reads.len();
            let compiled = compiler.within(call.import, |compiler| compile_call(compiler, call));
            let stages = self.stages(compiler, start, &call.fires, call.name.span);
            stages.add(Call { handles: None, ..compiled }, &mut in_reconcile, &mut at_admission);
            self.calls.insert(call.name.value.clone(), stages);
        }
        (in_reconcile, at_admission)
    }

    /// Where the item whose reads begin at `start` runs. Reports one that runs nowhere.
    pub fn stages(&self, compiler: &mut Compiler<'_>, start: usize, fires: &Fires, span: Span) -> Stages {
        let written = Stages { reconcile: fires.in_reconcile(), admission: true };
        let possible =
            compiler.reads[start..].iter().fold(written, |all, read| all.and(self.allowed_by(read)));
        if possible.reconcile || (possible.admission && self.has_webhook) {
            return Stages { admission: possible.admission && self.has_webhook, ..possible };
        }
        let why = if fires.in_reconcile() {
            "it depends on the request"
        } else {
            "it has `fires.reconcile: false`"
        };
        let (and, help) = match possible.admission {
            true => (
                "its webhook is off",
                "set `security.webhooks.admission.enabled: true`, and leave it on in the entry's `webhooks`",
            ),
            false => (
                "it reads what only a reconcile has",
                "read no children, Events, `cross` or field that a reconcile sets",
            ),
        };
        let message = format!("this would never run: {why}, so it is for admission, but {and}");
        compiler.report_if_complete(Diagnostic::new(Code::WebhookOnly, span, message).with_help(help));
        // What reads it is not reported too.
        Stages::BOTH
    }

    fn allowed_by(&self, read: &ContextRead) -> Stages {
        let is_same = |(step, key): (&Step, &String)| !matches!(step, Step::Key(own) if own != key);
        match &read.path[..] {
            [Step::Key(root), ..] if root == "request" => Stages::ADMISSION,
            [Step::Key(root), ..] if ["children", "events", "cross"].contains(&root.as_str()) => {
                Stages::RECONCILE
            }
            [Step::Key(root), Step::Key(name), ..] if root == "external" => {
                self.calls.get(name).copied().unwrap_or(Stages::RECONCILE)
            }
            path @ [_, ..] if self.set_later.iter().any(|field| path.iter().zip(field).all(is_same)) => {
                Stages::RECONCILE
            }
            _ => Stages::BOTH,
        }
    }
}

/// Warns about each of these reads that is of `.request`, which only admission has.
pub(super) fn warn_of_request<'a>(reads: impl Iterator<Item = &'a ContextRead>) -> Vec<Diagnostic> {
    let warn = |read: &ContextRead| {
        let warning = Diagnostic::warning(Code::Undeclared, read.span, "`.request` is always empty here");
        warning.with_help("only the rules and calls of `validation` and `mutation` see the request")
    };
    reads
        .filter(|read| matches!(read.path.first(), Some(Step::Key(root)) if root == "request"))
        .map(warn)
        .collect()
}
