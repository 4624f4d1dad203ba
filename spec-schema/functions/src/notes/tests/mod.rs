//! Tests of the declarations: every example, the declared paths, and the documentation.

mod cases;
mod robustness;

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use orkestra_template::{Functions, Template};

use super::*;
use crate::readiness::tests::pruned;

/// A host with a stopped clock and a repeatable sequence of bytes, which notes what it was asked for.
struct Fixed {
    random: RefCell<fastrand::Rng>,
    used: Cell<Source>,
    prunes: bool,
}

impl Fixed {
    fn new() -> Fixed {
        Fixed { random: fastrand::Rng::with_seed(1).into(), used: Source::Pure.into(), prunes: false }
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
}

impl Functions for Fixed {
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Outcome {
        let mut args = args.to_vec();
        if let (true, Subject::Paths(paths)) = (self.prunes, all()[id].subject) {
            args[0] = Cow::Owned(pruned(&args[0], paths));
        }
        call(id, &args, self)
    }
}

fn sample() -> &'static Value {
    static SAMPLE: LazyLock<Value> = LazyLock::new(|| data::parse(help::SAMPLE).unwrap());
    &SAMPLE
}

fn render(source: &str, host: &Fixed) -> Result<String, String> {
    Template::parse(source, &Builtin).unwrap().render(sample(), host).map_err(|error| error.message)
}

fn run(name: &str, args: impl IntoIterator<Item = Value>) -> Outcome {
    let args: Vec<_> = args.into_iter().map(Cow::Owned).collect();
    call(Builtin.signature(name).unwrap().id, &args, &Fixed::new())
}

#[test]
fn every_example_gives_its_result_from_what_the_note_declares() {
    let mut wrong = Vec::new();
    for (id, note) in all().iter().enumerate() {
        let calls = Template::parse(note.example, &Builtin).unwrap().calls();
        assert!(calls.iter().any(|call| call.id == id), "the example of {} does not call it", note.name);
        for prunes in [false, true] {
            let host = Fixed { prunes, ..Fixed::new() };
            let result = render(note.example, &host);
            if result.as_deref() != Ok(note.result) || host.used.get() != note.source {
                wrong.push(format!("{} (pruned: {prunes}): {result:?}, {:?}", note.name, host.used.get()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn names_are_unique_and_none_is_refused() {
    assert_eq!(Builtin.names().into_iter().collect::<HashSet<_>>().len(), all().len());
    assert!(all().iter().all(|note| refusal(note.name).is_none()));
}

#[test]
fn arity_follows_the_parameters() {
    for (name, min, max) in [("now", 0, Some(0)), ("trim", 2, Some(2)), ("list", 0, None), ("get", 1, None)] {
        let signature = Builtin.signature(name).unwrap();
        assert_eq!((signature.min_args, signature.max_args), (min, max), "{name}");
    }
    assert_eq!(run("trim", []), Err("wrong number of arguments: write trim s cutset".to_owned()));
}

#[test]
fn a_refusal_says_why_or_names_a_note() {
    for (name, why) in [
        ("lower", "`toLower s`"),
        ("promSum", "Prometheus"),
        ("podIPs", "`enrich`"),
        ("isDirectApply", "gateway"),
    ] {
        assert!(refusal(name).unwrap().contains(why), "{name}");
    }
    assert_eq!((refusal("nonsense"), refusal("")), (None, None));
    for (_, usage) in refusals::FROM_HELM {
        assert!(Builtin.signature(usage.split(' ').next().unwrap()).is_some(), "{usage}");
    }
}

#[test]
fn notes_are_found_by_name_family_or_summary() {
    let overview = describe(None).unwrap();
    assert!(all().iter().all(|note| overview.contains(&note.usage())));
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
