//! Checks an `expect` against the cluster, and against what the operators did in its step.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use orkestra_core::Request;
use orkestra_core::object::drift;
use orkestra_katalog::model::simulation::{Absent, Expect, ExpectedCall, ExpectedEvent, Operation, Verb};
use orkestra_katalog::{Node, Span, Spanned, Text};
use serde_json::Value;

use super::Failure;
use super::difference::{Difference, differences, impossible};
use super::log::{LoggedAction, verb_of, word};
use super::names::{matches, suggestion};
use super::runner::{Runner, is_call};
use crate::action::{Action, WriteVerb};

/// How many actions a failure lists.
const MAX_SHOWN: usize = 20;

type Check = Result<(), Failure>;

pub struct Expectations<'a> {
    runner: &'a Runner<'a>,
    actions: Vec<&'a LoggedAction>,
}

impl<'a> Expectations<'a> {
    /// All that is not met by the step at `step`, in file order.
    pub fn failures(
        runner: &'a Runner<'a>,
        actions: &'a [LoggedAction],
        expect: &Expect,
        step: Span,
    ) -> Vec<Failure> {
        let expectations = Self { runner, actions: actions.iter().collect() };
        let mut checks = expectations.checks(expect);
        if expect.crds.values().chain([expect]).all(|expect| expect.steady.is_none()) {
            checks.push(expectations.steady(step));
        }
        for (name, expect) in &expect.crds {
            let names = || runner.operators.iter().map(|operator| operator.name.as_str());
            if names().any(|known| known == name.as_str()) {
                let actions = actions.iter().filter(|logged| logged.operator == name.value).collect();
                checks.extend(Self { runner, actions }.checks(expect));
            } else {
                let failure = Failure::new(name.span, format!("there is no operator `{name}`"));
                checks.push(Err(failure.with(suggestion(name, names()))));
            }
        }
        let mut failures: Vec<_> = checks.into_iter().filter_map(Result::err).collect();
        failures.sort_by_key(|failure| failure.span);
        // A failed reconcile is the likeliest cause of anything else, so it is shown even if it is allowed.
        if let Some(last) = failures.last_mut().filter(|_| expect.no_errors.is_none()) {
            let error = actions.iter().rfind(|logged| matches!(logged.action, Action::Failed(..)));
            last.details.extend(error.map(|logged| format!("note: {logged}")));
        }
        failures
    }

    fn checks(&self, expect: &Expect) -> Vec<Check> {
        let objects = expect.objects.iter().map(|(name, fields)| self.fields(name, &fields.0, false));
        objects
            .chain(expect.status.iter().map(|(name, fields)| self.fields(name, &fields.0, true)))
            .chain(expect.absent.iter().map(|absent| self.absent(absent)))
            .chain(expect.ops.iter().map(|wanted| self.operation(wanted, wanted.count, wanted.span)))
            .chain(expect.events.iter().map(|events| self.events(events)))
            .chain(expect.calls.iter().map(|calls| self.calls(calls)))
            .chain(expect.no_errors.filter(|wanted| wanted.value).map(|wanted| self.no_errors(wanted.span)))
            .chain(expect.steady.filter(|wanted| wanted.value).map(|wanted| self.steady(wanted.span)))
            .chain(expect.steady_at.map(|cycle| self.steady_at(cycle)))
            .collect()
    }

    fn filter(&self, is_wanted: impl Fn(&Action) -> bool) -> Vec<&'a LoggedAction> {
        self.actions.iter().copied().filter(|logged| is_wanted(&logged.action)).collect()
    }

    fn fields(&self, name: &Text, wanted: &Node, of_status: bool) -> Check {
        let (target, mut object) = self.runner.one(name)?;
        // To expect `null` of a misspelt key would be a check that cannot fail.
        let schema = if of_status { target.kind.schema.field("status") } else { Some(&*target.kind.schema) };
        if let Some((key, parent)) = schema.and_then(|schema| impossible(wanted, schema)) {
            let message = format!("the schema of {} has no `{key}` here", target.kind.type_ref.kind);
            return Err(Failure::new(key.span, message).with(suggestion(key, parent.field_names())));
        }
        let is_secret = drift::is_secret(&target.kind);
        if is_secret {
            object["stringData"] = decoded(&object["data"]);
        }
        let (actual, path) = if of_status { (&object["status"], ".status") } else { (&object, "") };
        let found = differences(wanted, actual, path);
        let Some(first) = found.first() else { return Ok(()) };
        let lines = |one: &Difference| {
            one.lines(is_secret && [".data", ".stringData"].iter().any(|key| one.path.starts_with(key)))
        };
        Err(Failure::new(first.span, format!("{name} differs")).with(found.iter().flat_map(lines)))
    }

    fn absent(&self, absent: &Spanned<Absent>) -> Check {
        match &absent.value {
            Absent::Operation(operation) => self.operation(operation, Some(0), absent.span),
            Absent::Object(name) => match self.runner.all(name)?.first() {
                Some((target, _)) => Err(Failure::new(name.span, format!("{target} exists, and should not"))),
                None => Ok(()),
            },
        }
    }

    fn operation(&self, wanted: &Operation, count: Option<u32>, span: Span) -> Check {
        let of_status = wanted.resource.as_ref().is_some_and(|resource| resource.value == "status");
        let plural = wanted.resource.as_ref().filter(|_| !of_status);
        let kind = plural.map(|plural| self.runner.kind(plural, plural.span)).transpose()?;
        let is_meant = |logged: &&LoggedAction| {
            let Action::Wrote { verb, target, .. } = &logged.action else { return false };
            let is_apply = matches!(verb, WriteVerb::Create | WriteVerb::Update);
            wanted.cycle.is_none_or(|cycle| cycle == logged.cycle)
                && wanted
                    .verb
                    .is_none_or(|wanted| wanted == verb_of(*verb) || (wanted == Verb::Apply && is_apply))
                && (!of_status || *verb == WriteVerb::PatchStatus)
                && kind.as_ref().is_none_or(|kind| kind.type_ref == target.kind.type_ref)
                && wanted.name.as_ref().is_none_or(|name| matches(name, &target.name))
        };
        let found: Vec<_> = self.actions.iter().copied().filter(is_meant).collect();
        if count.map_or(!found.is_empty(), |count| found.len() == count as usize) {
            return Ok(());
        }
        let wanted = words([
            wanted.cycle.map(|cycle| format!("cycle {cycle}:")),
            Some(wanted.verb.map_or("write".into(), word)),
            wanted.resource.as_ref().map(Text::to_string),
            wanted.name.as_ref().map(Text::to_string),
        ]);
        let times = count.map_or("at least 1".into(), |count| count.to_string());
        let message = format!("expected {times} of this operation, and found {}", found.len());
        let shown = if found.is_empty() {
            self.filter(|action| matches!(action, Action::Wrote { .. }))
        } else {
            found
        };
        Err(Failure::new(span, message).with(expected_and_actual(&wanted, &shown)))
    }

    fn events(&self, wanted: &Spanned<Vec<Spanned<ExpectedEvent>>>) -> Check {
        let mut names = wanted.iter().filter_map(|event| event.regarding.as_ref());
        names.try_for_each(|name| self.runner.name(name).map(drop))?;
        let is_meant = |wanted: &ExpectedEvent, action: &Action| {
            let Action::Emitted(event) = action else { return false };
            let is_about = |name| self.runner.name(name).is_ok_and(|name| name.matches(&event.regarding));
            wanted.regarding.as_ref().is_none_or(is_about)
                && wanted.r#type.as_ref().is_none_or(|wanted| wanted.value == event.severity)
                && wanted.reason.as_ref().is_none_or(|wanted| wanted.value == event.reason)
                && wanted.message.as_ref().is_none_or(|part| event.message.contains(part.as_str()))
        };
        let describe = |event: &ExpectedEvent| {
            words([
                event.r#type.as_ref().map(Text::to_string),
                event.reason.as_ref().map(Text::to_string),
                event.regarding.as_ref().map(|name| format!("on {name}")),
                event.message.as_ref().map(|part| format!("saying {part:?}")),
            ])
        };
        in_order(
            "Event",
            wanted,
            &self.filter(|action| matches!(action, Action::Emitted(_))),
            is_meant,
            describe,
        )
    }

    fn calls(&self, wanted: &Spanned<Vec<Spanned<ExpectedCall>>>) -> Check {
        let compare = |wanted: &ExpectedCall, action: &Action| match action {
            Action::Called(request) if is_call(request, wanted.method.as_ref(), wanted.url.as_ref()) => {
                Some(call_differences(wanted, request))
            }
            _ => None,
        };
        let is_meant = |wanted: &ExpectedCall, action: &Action| {
            compare(wanted, action).is_some_and(|found| found.is_empty())
        };
        let describe = |call: &ExpectedCall| {
            words([&call.method, &call.url].map(|part| part.as_ref().map(Text::to_string)))
        };
        let made = self.filter(|action| matches!(action, Action::Called(_)));
        in_order("call", wanted, &made, is_meant, describe).map_err(|failure| {
            let missed = wanted.iter().find(|call| call.span == failure.span);
            let nearest = missed.and_then(|call| {
                made.iter().filter_map(|logged| compare(call, &logged.action)).min_by_key(Vec::len)
            });
            // A header is where a credential goes.
            failure.with(nearest.iter().flatten().flat_map(|one| one.lines(one.path.starts_with("headers"))))
        })
    }

    fn no_errors(&self, span: Span) -> Check {
        match &self.filter(|action| matches!(action, Action::Failed(..)))[..] {
            [] => Ok(()),
            errors => Err(Failure::new(span, "a pass failed").with(expected_and_actual("no error", errors))),
        }
    }

    fn changes_from(&self, cycle: u32) -> Vec<&'a LoggedAction> {
        let mut changes = self
            .filter(|action| matches!(action, Action::Wrote { .. } | Action::Emitted(_) | Action::Unsettled));
        changes.retain(|logged| logged.cycle >= cycle || matches!(logged.action, Action::Unsettled));
        changes
    }

    fn steady(&self, span: Span) -> Check {
        let Some(last) = self.filter(|action| matches!(action, Action::Unsettled)).pop() else {
            return Ok(());
        };
        let message = format!("the operators did not settle within `cycles: {}`", self.runner.max_cycles);
        Err(Failure::new(span, message)
            .with(expected_and_actual("no more work", &self.changes_from(last.cycle))))
    }

    fn steady_at(&self, cycle: Spanned<u32>) -> Check {
        match &self.changes_from(cycle.value)[..] {
            [] => Ok(()),
            late => Err(Failure::new(cycle.span, format!("the operators had not settled by cycle {cycle}"))
                .with(expected_and_actual("no more work", late))),
        }
    }
}

/// Checks that the wanted things happened in this order; if none is wanted, that none happened.
fn in_order<T>(
    noun: &str,
    wanted: &Spanned<Vec<Spanned<T>>>,
    actions: &[&LoggedAction],
    is_meant: impl Fn(&T, &Action) -> bool,
    describe: impl Fn(&T) -> String,
) -> Check {
    if wanted.is_empty() && !actions.is_empty() {
        return Err(Failure::new(wanted.span, format!("there should be no {noun}"))
            .with(expected_and_actual("(none)", actions)));
    }
    let mut rest = actions.iter();
    let Some(missed) = wanted.iter().find(|one| !rest.any(|logged| is_meant(one, &logged.action))) else {
        return Ok(());
    };
    let message = if actions.iter().any(|logged| is_meant(missed, &logged.action)) {
        format!("this {noun} did not come after the one above it")
    } else {
        format!("there was no such {noun}")
    };
    Err(Failure::new(missed.span, message).with(expected_and_actual(&describe(missed), actions)))
}

fn call_differences(wanted: &ExpectedCall, request: &Request) -> Vec<Difference> {
    let mut found = Vec::new();
    let mut differ = |span, path, expected: &str, actual: Option<&str>| {
        found.push(Difference { span, path, expected: expected.into(), actual: actual.into() });
    };
    for (name, value) in &wanted.headers {
        let sent = request.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name));
        let sent = sent.map(|(_, value)| value.as_str());
        if sent != Some(value) {
            differ(value.span, format!("headers.{name}"), value, sent);
        }
    }
    let Some(body) = &wanted.body else { return found };
    let sent = request.body.as_deref().unwrap_or_default();
    match body.as_str() {
        Some(part) if sent.contains(part) => {}
        Some(part) => differ(body.span, "body".into(), part, request.body.as_deref()),
        None => found.extend(differences(
            body,
            &serde_json::from_str(sent).unwrap_or_else(|_| sent.into()),
            "body",
        )),
    }
    found
}

/// A Secret's `data` as text.
fn decoded(data: &Value) -> Value {
    let text = |value: &Value| {
        let bytes = BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default();
        Value::from(String::from_utf8_lossy(&bytes))
    };
    data.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), text(value))).collect()
}

fn words(parts: impl IntoIterator<Item = Option<String>>) -> String {
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    if parts.is_empty() { "any".into() } else { parts.join(" ") }
}

/// The lines that set what was expected against what was done.
fn expected_and_actual(expected: &str, actions: &[&LoggedAction]) -> Vec<String> {
    let mut lines = vec![format!("- expected: {expected}")];
    lines.extend(actions.iter().take(MAX_SHOWN).map(|logged| format!("+ actual:   {logged}")));
    match actions.len() {
        0 => lines.push("+ actual:   (none)".into()),
        all if all > MAX_SHOWN => lines.push(format!("  and {} more", all - MAX_SHOWN)),
        _ => {}
    }
    lines
}
