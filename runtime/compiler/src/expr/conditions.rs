//! Compiles conditions, and the `field` that they share with `forEach`.

use jiff::civil::{Time, Weekday};
use orkestra_core::expr::condition::{Clock, Comparison, Condition, Conditions, Operand, Test};
use orkestra_core::expr::{ForEach, Selector, Text};
use orkestra_functions::cron::Schedule;
use orkestra_katalog::model::{self, Day, DayOfWeek, Operator};
use orkestra_katalog::{Code, Diagnostic, Span, Spanned};
use orkestra_template::{Step, is_template};

use super::compiler::Compiler;
use super::records::{CONTEXT_KEYS, ContextRead, TypeCheckStep};

type Source = orkestra_katalog::Text;

/// What the live page shows of every CR, so that its explanation need not withhold it.
const PUBLIC: &[&[&str]] = &[
    &["status"],
    &["events"],
    &["apiVersion"],
    &["kind"],
    &["metadata", "name"],
    &["metadata", "namespace"],
    &["metadata", "uid"],
    &["metadata", "generation"],
    &["metadata", "creationTimestamp"],
    &["metadata", "deletionTimestamp"],
];

impl Compiler<'_> {
    pub fn conditions(
        &mut self,
        all: &[Spanned<model::Condition>],
        any: &[Spanned<model::Condition>],
    ) -> Conditions {
        let mut list = |conditions: &[Spanned<model::Condition>]| {
            conditions.iter().map(|one| self.condition(one)).collect()
        };
        Conditions { all: list(all), any: list(any) }
    }

    pub fn condition(&mut self, condition: &Spanned<model::Condition>) -> Condition {
        let (field, has_public_field) =
            self.reads_only(PUBLIC, |it| condition.field.as_ref().map(|field| it.selector(field)));
        let (mut tests, has_public_operands) =
            self.reads_only(PUBLIC, |it| it.tests(condition, field.as_ref()));
        self.type_check_steps.push(TypeCheckStep::Condition(Box::new(condition.clone())));
        let clock = self.clock(condition);
        let is_timed = !clock.is_empty() || condition.cron.is_some() || condition.duration.is_some();
        if field.is_none() && (!is_timed || !tests.is_empty()) {
            let error = Diagnostic::new(Code::Condition, condition.span, "this condition has no `field`");
            self.report_if_complete(error.with_help("say what to test, as in `field: spec.size`"));
        } else if field.is_some() && tests.is_empty() {
            tests.push(flag(Operator::Exists));
        }
        let label = condition.field.as_ref().map_or("the time", |field| field).to_owned();
        let (negate, span) = (condition.negate, condition.span);
        Condition { field, label, tests, clock, negate, has_public_field, has_public_operands, span }
    }

    fn tests(&mut self, condition: &Spanned<model::Condition>, field: Option<&Selector>) -> Vec<Test> {
        let exists = condition.exists.into_iter().chain(condition.not_exists.map(|absent| !absent));
        let mut tests: Vec<_> =
            exists.map(|exists| flag(if exists { Operator::Exists } else { Operator::NotExists })).collect();
        tests.extend(
            condition.comparisons().filter_map(|(operator, operand)| self.comparison(operator, operand)),
        );
        tests.extend(match (&condition.operator, &condition.value.value) {
            (None, None) => None,
            (None, Some(value)) => self.comparison(Operator::Equals, value),
            (Some(operator), value) => self.named_test(operator, value.as_ref(), field),
        });
        tests
    }

    fn named_test(
        &mut self,
        operator: &Spanned<Operator>,
        value: Option<&Source>,
        field: Option<&Selector>,
    ) -> Option<Test> {
        use Operator::{
            Exists, NotExists, TypeBool, TypeList, TypeMap, TypeNull, TypeNumber, TypeString, Unique,
        };
        let stands_alone = matches!(
            **operator,
            Exists | NotExists | TypeMap | TypeList | TypeString | TypeNumber | TypeBool | TypeNull | Unique
        );
        match (value, stands_alone) {
            (Some(value), false) => self.comparison(**operator, value),
            (None, false) => {
                self.report_if_complete(Diagnostic::new(
                    Code::Condition,
                    operator.span,
                    "this operator needs a `value`",
                ));
                None
            }
            (value, true) => {
                if let Some(value) = value.filter(|value| !matches!(value.as_str(), "" | "true")) {
                    let warning =
                        Diagnostic::warning(Code::Condition, value.span, "this operator takes no `value`");
                    self.report(warning.with_help("remove it; `negate: true` inverts a condition"));
                }
                if **operator == Unique { self.unique(operator.span, field) } else { Some(flag(**operator)) }
            }
        }
    }

    fn unique(&mut self, span: Span, field: Option<&Selector>) -> Option<Test> {
        match field? {
            Selector::Path { keys, .. } if CONTEXT_KEYS.iter().all(|(key, _)| *key != keys[0]) => {
                self.unique_paths.push(keys.clone());
                Some(Test::Unique(self.unique_paths.len() - 1))
            }
            _ => {
                self.report(Diagnostic::new(
                    Code::Condition,
                    span,
                    "`unique` needs a plain path into the CR, such as `spec.host`",
                ));
                None
            }
        }
    }

    fn comparison(&mut self, operator: Operator, operand: &Source) -> Option<Test> {
        let comparison = Comparison(operator);
        if is_template(operand) {
            return Some(Test::Templated(comparison, self.text(operand)));
        }
        self.checked(operand.span, comparison.operand(operand))
            .map(|operand| Test::Fixed(comparison, operand))
    }

    pub(super) fn checked<T>(&mut self, span: Span, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.report(Diagnostic::new(Code::Condition, span, message))).ok()
    }

    fn clock(&mut self, condition: &Spanned<model::Condition>) -> Vec<Clock> {
        let mut clock = Vec::new();
        if let Some(window) = &condition.time {
            let mut end = |text: &Option<Source>, open: Time| {
                let parse = |text: &Source| {
                    let time = Time::strptime("%H:%M", text.as_str());
                    self.checked(
                        text.span,
                        time.map_err(|_| format!("{:?} is not a time of day: write HH:MM", text.value)),
                    )
                };
                text.as_ref().and_then(parse).unwrap_or(open)
            };
            clock.push(Clock::Window {
                first: end(&window.after, Time::midnight()),
                last: end(&window.before, jiff::civil::time(23, 59, 0, 0)),
            });
        }
        clock.extend(condition.day_of_week.as_ref().map(|days| Clock::Days(weekdays(days))));
        match (&condition.cron, condition.duration) {
            (Some(cron), duration) => {
                if duration.is_none() {
                    let warning = Diagnostic::warning(
                        Code::Condition,
                        cron.span,
                        "without `duration`, a `cron` condition always holds",
                    );
                    self.report(
                        warning
                            .with_help("say for how long after each firing it holds, as in `duration: 1h`"),
                    );
                }
                let schedule = self.checked(cron.span, Schedule::parse(cron));
                clock.extend(
                    schedule.map(|schedule| {
                        Clock::Fired(Box::new(schedule), duration.map(|duration| duration.0))
                    }),
                );
            }
            (None, Some(_)) => self.report_if_complete(Diagnostic::new(
                Code::Condition,
                condition.span,
                "`duration` needs `cron`",
            )),
            (None, None) => {}
        }
        clock
    }

    pub fn selector(&mut self, field: &Source) -> Selector {
        if is_template(field) {
            return Selector::Template(self.text(field));
        }
        let selector = if field.starts_with('$') { self.json_path(field) } else { self.path(field) };
        self.type_check_steps
            .extend(selector.clone().map(|selector| TypeCheckStep::Selector(selector, field.span)));
        selector.unwrap_or(Selector::Template(Text::Literal(String::new())))
    }

    fn path(&mut self, field: &Source) -> Option<Selector> {
        if field.contains(['=', '<', '>', '!', '(', '&', '|']) {
            let message = format!("`{}` is an expression, and `field` takes a path", field.value);
            let help =
                "put the test beside the path, as in `{field: spec.size, min: 3}`, or write a template";
            self.report(Diagnostic::new(Code::Path, field.span, message).with_help(help));
            return None;
        }
        let keys = self.dotted(field)?;
        let path = keys.iter().cloned().map(Step::Key).collect();
        let ((), needs) = self
            .tracking(|compiler| compiler.read(ContextRead { path, span: field.span, is_explicit: true }));
        Some(Selector::Path { keys, needs })
    }

    /// The keys of a path such as `spec.size` or `.spec.size`.
    pub fn dotted(&mut self, path: &Source) -> Option<Vec<String>> {
        let keys = orkestra_core::json::dotted(path);
        if keys.is_none() {
            let error = Diagnostic::new(
                Code::Path,
                path.span,
                format!("`{}` is not a path of keys with dots between them", path.value),
            )
            .with_help("write it as in `a.b.c`, with no empty key");
            let help = "quote a key with dots, as in `metadata.labels['example.com/tier']`; in a condition, reach a \
                        list element by JSONPath, as in `$.spec.ports[0].name`";
            self.report(if path.contains('[') { error.with_help(help) } else { error });
        }
        keys
    }

    /// Compiles a `forEach`, and binds its keys until the enclosing [`Self::within`] ends.
    pub fn for_each(&mut self, for_each: Option<&model::ForEach>) -> Option<ForEach> {
        let for_each = for_each?;
        let field = self.selector(&for_each.field);
        // Only admission has a `.request` to hide, and it is a natural name for an item.
        if let Some(alias) = for_each.r#as.as_ref().filter(|alias| alias.value != "request")
            && (CONTEXT_KEYS.iter().any(|(key, _)| *key == alias.value)
                || ["metadata", "spec", "status"].contains(&alias.as_str()))
        {
            self.report(Diagnostic::new(
                Code::ForEach,
                alias.span,
                format!("`as: {0}` would hide `.{0}`: choose another name", alias.value),
            ));
        }
        let alias = for_each.r#as.as_ref().map(|alias| self.fixed(alias));
        let keys = ["item", "value", "index"].map(str::to_owned).into_iter().chain(alias.clone());
        self.bound.extend(keys.map(|key| (key, field.needs())));
        self.type_check_steps.push(TypeCheckStep::ForEach(for_each.field.span, alias.clone()));
        Some(ForEach { field, alias, span: for_each.field.span })
    }
}

fn flag(operator: Operator) -> Test {
    Test::Fixed(Comparison(operator), Operand::Text(String::new()))
}

fn weekdays(wanted: &DayOfWeek) -> Vec<Weekday> {
    let passes = |day: &Weekday| {
        let weekend = matches!(day, Weekday::Saturday | Weekday::Sunday);
        let listed = |days: &[Day]| days.iter().any(|listed| *listed as i8 == day.to_monday_zero_offset());
        wanted.weekday.is_none_or(|weekday| weekday != weekend)
            && wanted.weekend.is_none_or(|wanted| wanted == weekend)
            && (wanted.r#in.is_empty() || listed(&wanted.r#in))
            && !listed(&wanted.not_in)
    };
    Weekday::Monday.cycle_forward().take(7).filter(passes).collect()
}
