//! Tests of the declarations: every example, the declared paths, and the documentation.

mod cases;
mod robustness;

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::LazyLock;

use orkestra_template::{Functions, Library, Subject, Template};
use serde_json::Value;

use crate::families::parse_yaml;
use crate::help::manual::{SAMPLE, markdown};
use crate::readiness::tests::pruned;
use crate::*;

/// A host with a stopped clock and a repeatable sequence of bytes, which records what it was asked for.
struct Fixed {
    random: RefCell<fastrand::Rng>,
    used: Cell<Source>,
    most_steps_ahead: Cell<usize>,
    prunes: bool,
}

impl Fixed {
    fn new() -> Fixed {
        Fixed {
            random: fastrand::Rng::with_seed(1).into(),
            used: Source::Pure.into(),
            most_steps_ahead: 0.into(),
            prunes: false,
        }
    }
}

impl Host for Fixed {
    fn now(&self) -> jiff::Timestamp {
        self.used.set(Source::Clock);
        "2026-03-04T10:30:00Z".parse().unwrap()
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        self.used.set(Source::Random);
        bytes.fill_with(|| self.random.borrow_mut().u64(..) as u8);
    }

    fn operates(&self, api_version: &str, kind: &str) -> bool {
        (api_version, kind) == ("example.com/v1", "Website")
    }

    fn checkpoint(&self, steps_ahead: usize) {
        self.most_steps_ahead.update(|most| most.max(steps_ahead));
    }
}

impl Functions for Fixed {
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Result<Value, String> {
        let mut args = args.to_vec();
        if let (true, Subject::Paths(paths)) = (self.prunes, all()[id].subject) {
            args[0] = Cow::Owned(pruned(&args[0], paths));
        }
        checked_call(id, &args, self)
    }
}

/// Every test calls through here, so every result is compared with its function's declared type.
fn checked_call(id: usize, args: &[Cow<'_, Value>], host: &Fixed) -> Result<Value, String> {
    let result = call(id, args, host, &crate::Work::default()).map_err(|error| error.to_string())?;
    let Function { name, result_type, .. } = &all()[id];
    let fits = match result_type {
        ResultType::Any => true,
        ResultType::Text => result.is_string(),
        ResultType::Integer => result.is_i64() || result.is_u64(),
        ResultType::Number => result.is_number(),
        ResultType::Boolean => result.is_boolean(),
        ResultType::List => result.is_array(),
        ResultType::Map => result.is_object(),
    };
    assert!(fits, "{name} is declared to return {result_type:?}, but returned {result}");
    Ok(result)
}

fn sample() -> &'static Value {
    static PARSED: LazyLock<Value> =
        LazyLock::new(|| parse_yaml(SAMPLE, &crate::Work::default(), &NullHost).unwrap());
    &PARSED
}

fn render(source: &str, host: &Fixed) -> Result<String, String> {
    Template::parse(source, &StandardLibrary).unwrap().render(sample(), host).map_err(|error| error.message)
}

fn run(name: &str, args: impl IntoIterator<Item = Value>) -> Result<Value, String> {
    let args: Vec<_> = args.into_iter().map(Cow::Owned).collect();
    checked_call(StandardLibrary.signature(name).unwrap().id, &args, &Fixed::new())
}

/// The engine moves its other tasks to a new thread for a long call, which is too dear to do in each reconcile.
#[test]
fn only_work_that_is_still_to_come_is_announced_to_the_host() {
    let announced = |source: &str| {
        let host = Fixed::new();
        render(source, &host).unwrap();
        host.most_steps_ahead.get()
    };
    assert_eq!(announced(r#"{{ regexMatch "" `^[^a]{0,99}$` }}"#), 0);
    assert_eq!(announced(r#"{{ toYaml .spec }}"#), 0);
    assert_eq!(announced(r#"{{ nextCron "0 0 31 2 *" }}"#), 60);
    assert_eq!(announced(r#"{{ regexMatch (printf "%25600s" "") `[^a]{99}` }}"#), 9900);
}

#[test]
fn every_example_gives_its_result_from_what_the_function_declares() {
    let mut wrong = Vec::new();
    for (id, function) in all().iter().enumerate() {
        let calls = Template::parse(function.example, &StandardLibrary).unwrap().calls();
        assert!(calls.iter().any(|call| call.id == id), "the example of {} does not call it", function.name);
        for prunes in [false, true] {
            let host = Fixed { prunes, ..Fixed::new() };
            let result = render(function.example, &host);
            if result.as_deref() != Ok(function.example_result) || host.used.get() != function.source {
                wrong.push(format!(
                    "{} (pruned: {prunes}): {result:?}, {:?}",
                    function.name,
                    host.used.get()
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn names_are_unique() {
    assert_eq!(StandardLibrary.names().into_iter().collect::<HashSet<_>>().len(), all().len());
}

#[test]
fn a_wrong_argument_is_reported_with_its_index() {
    let args = [Value::from("a"), Value::from(",")].map(Cow::Owned);
    let error =
        call(StandardLibrary.signature("join").unwrap().id, &args, &NullHost, &crate::Work::default())
            .unwrap_err();
    assert!(matches!(error, Error::WrongArgument { index: 0, expected: Expected::List, .. }));
    assert_eq!(error.to_string(), r#"argument 1 (list) must be a list, not "a""#);
}

#[test]
fn arity_follows_the_parameters() {
    for (name, min, max) in [("now", 0, Some(0)), ("trim", 2, Some(2)), ("list", 0, None), ("get", 1, None)] {
        let signature = StandardLibrary.signature(name).unwrap();
        assert_eq!((signature.min_args, signature.max_args), (min, max), "{name}");
    }
    assert_eq!(run("trim", []), Err("wrong number of arguments: write trim s cutset".to_owned()));
}

#[test]
fn an_unsupported_name_has_a_reason_or_a_replacement() {
    for (name, why) in [
        ("tpl", "`notes.functions`"),
        ("promSum", "Prometheus"),
        ("set", "mergeOverwrite"),
        ("isDirectApply", "gateway"),
        ("atoi", "`toInt v`"),
    ] {
        match why_unsupported(name) {
            Some(reason) => assert!(reason.contains(why), "{name}"),
            None => assert!(StandardLibrary.signature(name).is_some(), "{name}"),
        }
    }
    assert_eq!((why_unsupported("nonsense"), why_unsupported("")), (None, None));
    for (_, usage) in unsupported::FROM_HELM {
        assert!(StandardLibrary.signature(usage.split(' ').next().unwrap()).is_some(), "{usage}");
    }
}

#[test]
fn functions_are_found_by_name_family_or_summary() {
    let overview = describe(None).unwrap();
    assert!(all().iter().all(|function| overview.contains(&function.usage())));
    for (word, start) in
        [("TRIM", "trim s cutset\n"), ("network", "cidrContains cidr ip\n"), ("remainder", "mod a b\n")]
    {
        assert!(describe(Some(word)).unwrap().starts_with(start), "{word}");
    }
    assert!(describe(Some("mod")).unwrap().contains("  Example: {{ mod 7 2 }}\n  Result:  1\n"));
    assert_eq!(describe(Some("no such thing")), None);
}

#[test]
fn the_manual_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/reference/notes.md");
    if std::env::var("UPDATE_DOCS").as_deref() == Ok("1") {
        std::fs::write(path, markdown()).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    assert!(stored == markdown(), "docs/reference/notes.md is out of date: run this test with UPDATE_DOCS=1");
}
