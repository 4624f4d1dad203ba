//! Warns about random or time-based values that would make every reconcile write.

use orkestra_core::analysis::{ReadPaths, leaves};
use orkestra_core::expr::condition::Conditions;
use orkestra_core::expr::{Needs, Text, first_user_function};
use orkestra_core::operator::steps::{Declaration, DeclarationKind};
use orkestra_core::{Operator, json};
use orkestra_functions::Source;
use orkestra_katalog::{Code, Diagnostic, Span};

use super::sample_cr;

const ANYWHERE: &[&str] = &[];

struct Lint<'a> {
    operator: &'a Operator,
    warnings: Vec<Diagnostic>,
}

pub(super) fn check(operator: &Operator) -> Vec<Diagnostic> {
    let mut lint = Lint { operator, warnings: Vec::new() };
    let steps = &operator.steps;
    steps.children.declarations.iter().for_each(|declaration| lint.child(declaration));
    let tests_status = |when: &Conditions, import| {
        ReadPaths::new(operator).conditions(when, import).touches("status", ANYWHERE)
    };
    for field in steps.emit.fields.iter().filter(|_| steps.emit.status) {
        let is_set_once = |value: &ReadPaths<'_>| {
            value.touches("status", &field.path) || tests_status(&field.when, field.import)
        };
        let help =
            format!("set it once, with `when: [{{field: status.{}, exists: false}}]`", field.path.join("."));
        lint.text(&field.value, field.import, is_set_once, "writes the status", &help);
    }
    for event in &steps.emit.events {
        if let Some(time) = &event.occurred_at {
            let help = "keep the time in a status field, and read that";
            lint.text(time, None, |_| tests_status(&event.when, None), "emits a new Event", help);
            continue;
        }
        for text in [&event.reason, &event.message] {
            let help = "leave it out: an Event has a time and a uid of its own";
            lint.text(text, None, |_| tests_status(&event.when, None), "emits a new Event", help);
        }
    }
    for (key, text) in &steps.lifecycle.labels {
        let is_set_once = |value: &ReadPaths<'_>| value.touches("metadata", &["labels", key]);
        let help = "use what stays the same, such as `.metadata.uid`";
        lint.text(text, None, is_set_once, "changes the CR's label", help);
    }
    for mutation in steps.admission.mutations.iter().filter(|mutation| mutation.overrides) {
        let path = mutation.path.literal().and_then(json::dotted).unwrap_or_default();
        let reads_it =
            |trace: &ReadPaths<'_>| path.split_first().is_some_and(|(root, rest)| trace.touches(root, rest));
        let is_set_once = |value: &ReadPaths<'_>| {
            let gate = ReadPaths::new(operator).conditions(&mutation.when, mutation.import);
            reads_it(value) || reads_it(&gate) || gate.touches("status", ANYWHERE)
        };
        for text in leaves(&mutation.value) {
            let help = "write `default` for `override`, which sets it once";
            lint.text(text, mutation.import, is_set_once, "changes the CR", help);
        }
    }
    for text in steps.patches.iter().flat_map(|patch| leaves(&patch.body)) {
        // A value that is read back from the object is set only once.
        let is_set_once = |value: &ReadPaths<'_>| {
            value.touches("cross", ANYWHERE) || value.touches("metadata", &["annotations"])
        };
        lint.text(
            text,
            None,
            is_set_once,
            "patches the object",
            "use what stays the same, such as a checksum",
        );
    }
    lint.warnings
}

impl<'a> Lint<'a> {
    fn child(&mut self, declaration: &'a Declaration) {
        // A value that is read back from the existing child is set only once.
        let is_set_once = |value: &ReadPaths<'_>| value.touches("children", ANYWHERE);
        for text in declaration.name.iter().chain(&declaration.namespace) {
            let help = "build the name from what stays the same, such as `.metadata.uid`";
            self.text(text, declaration.import, is_set_once, "makes another child", help);
        }
        let kind = match declaration.kind {
            DeclarationKind::Fixed(at) => Some(&self.operator.child_kinds[at].name),
            DeclarationKind::Templated { .. } => None,
        };
        let is = |group: &str, name: &str| {
            kind.is_some_and(|kind| kind.group.as_deref() == Some(group) && kind.name == name)
        };
        if !declaration.managed || is("batch", "Job") {
            return;
        }
        let help = match is("", "Secret") && declaration.shorthand.is_some() {
            true => "add `once: true` to keep the first value, or `rotateAfter` to renew it",
            false => {
                "create this child once, in `onCreate`; or keep the value in the status, or a Secret with `once: true`"
            }
        };
        for text in leaves(&declaration.body) {
            self.text(text, declaration.import, is_set_once, "rewrites this child", help);
        }
    }

    fn text(
        &mut self,
        text: &'a Text,
        import: Option<usize>,
        is_set_once: impl Fn(&ReadPaths<'_>) -> bool,
        effect: &str,
        help: &str,
    ) {
        let operator = self.operator;
        if !text.needs().any_of(Needs::RANDOM | Needs::CLOCK)
            || is_set_once(&ReadPaths::new(operator).text(text, import))
        {
            return;
        }
        let at = |seconds| sample_cr::render(operator, text, import, seconds);
        let warning = if text.needs().any_of(Needs::RANDOM) {
            let message = format!("this random value is drawn anew each time, so every pass {effect}");
            Diagnostic::new(Code::RandomValue, self.span_of(text, Source::Random), message)
        } else if at(0) != at(1) {
            let message = format!("this value changes every second, so every pass {effect}");
            Diagnostic::new(Code::ClockValue, self.span_of(text, Source::Clock), message)
        } else {
            return;
        };
        self.warnings.push(warning.with_help(help));
    }

    /// The position of the call that uses this source, or else that of the whole text.
    fn span_of(&self, text: &Text, source: Source) -> Option<Span> {
        let Text::Template { template, span, .. } = text else { return None };
        let definitions = &self.operator.definitions;
        let uses_source = |id: usize| match id.checked_sub(first_user_function()) {
            Some(own) => source == Source::Random && definitions.functions[own].is_random,
            None => orkestra_functions::all().get(id).is_some_and(|function| function.source == source),
        };
        let call = template.calls().into_iter().find(|call| uses_source(call.id));
        Some(call.map_or(*span, |call| definitions.sources.narrow(*span, template.source(), call.span)))
    }
}
