//! What must be true of every function, whatever it is given.

use std::borrow::Cow;

use fastrand::Rng;
use orkestra_template::{MAX_NESTING, MAX_OUTPUT, Subject};
use serde_json::{Value, json};

use super::{Fixed, all, checked_call, pruned, run, sample};
use crate::Source;

/// In every string that stands for a Secret's value.
const MARK: &str = "hunter2";

const PIECES: &[&str] = &[
    "",
    " ",
    "\n",
    "\"",
    "\\",
    "é",
    "日本",
    "İ",
    "-",
    "+",
    ".",
    ",",
    "/",
    "*",
    "?",
    "@",
    "$1",
    "(",
    "[",
    "{",
    ": ",
    "&a ",
    "*a",
    "0",
    "1",
    "9",
    "e",
    "v",
    "Ei",
    "m",
    "h",
    "y",
    "||",
    ">=",
    " - ",
    "Jan",
    "_2",
    ".000",
    "Z07",
    "major",
    "1.2.3",
    "10:30",
    "10.0.0.0/8",
    "* * * * ",
    "@daily",
    "Ready",
    "18446744073709551615",
    "-9223372036854775808",
    "1e308",
    "9999-12-30T22:00:00Z",
    "0000-01-01T00:00:00+23:59",
    MARK,
];

fn arbitrary(rng: &mut Rng, depth: usize) -> Value {
    match rng.usize(..if depth == 0 { 8 } else { 12 }) {
        0 => rng.choice([json!(null), json!(true), json!(false)]).unwrap(),
        1 => rng.i64(-2..6).into(),
        2 => rng
            .choice([json!(i64::MIN), json!(i64::MAX), json!(u64::MAX), json!(f64::MAX), json!(-0.5)])
            .unwrap(),
        3..8 => (0..rng.usize(1..4)).map(|_| *rng.choice(PIECES).unwrap()).collect::<String>().into(),
        8 => (0..rng.usize(..4)).map(|_| arbitrary(rng, depth - 1)).collect(),
        9 => (0..rng.usize(..4)).map(|_| (*rng.choice(PIECES).unwrap(), arbitrary(rng, depth - 1))).collect(),
        _ => {
            let children = sample()["children"].as_object().unwrap().values();
            let mut object = rng.choice(children).unwrap().clone();
            damage(rng, &mut object);
            object
        }
    }
}

fn damage(rng: &mut Rng, value: &mut Value) {
    match value {
        _ if rng.u8(..10) == 0 => *value = arbitrary(rng, 0),
        Value::Array(items) => items.iter_mut().for_each(|item| damage(rng, item)),
        Value::Object(map) => map.values_mut().for_each(|item| damage(rng, item)),
        _ => {}
    }
}

fn outside_quotes(error: &str) -> String {
    error.replace(r"\\", "").replace(r#"\""#, "").split('"').step_by(2).collect()
}

#[test]
fn arbitrary_arguments_cause_no_panic_leak_or_undeclared_read() {
    let mut rng = Rng::with_seed(7);
    for (id, function) in all().iter().enumerate() {
        let signature = function.signature(id);
        for _ in 0..300 {
            let count = rng.usize(signature.min_args..=signature.max_args.unwrap_or(5));
            let mut args: Vec<Cow<Value>> = (0..count).map(|_| Cow::Owned(arbitrary(&mut rng, 2))).collect();
            let host = Fixed::new();
            let result = checked_call(id, &args, &host);
            let context = || format!("{} gave {result:?}", function.name);
            assert!([Source::Pure, function.source].contains(&host.used.get()), "{}", context());
            if let Err(error) = &result {
                assert!(!outside_quotes(error).to_lowercase().contains(MARK), "{}", context());
            }
            if let Subject::Paths(paths) = function.subject {
                args[0] = Cow::Owned(pruned(&args[0], paths));
                assert_eq!(checked_call(id, &args, &host), result, "{} {args:?}", function.name);
            }
        }
    }
}

#[test]
fn a_missing_object_is_no_error() {
    for function in all().iter().filter(|function| function.parameters == ["obj"]) {
        for missing in [json!(null), json!({"_placeholder": true, "status": {}}), json!({"found": false})] {
            let result = run(function.name, [missing]).unwrap();
            // Kubernetes defaults some counts of replicas to 1, and -1 stands for no exit code.
            let defaults = [json!(""), json!(0), json!(1), json!(-1), json!(false), json!([]), json!({})];
            assert!(defaults.contains(&result), "{} returned {result}", function.name);
        }
    }
}

fn nested(depth: usize) -> Value {
    (0..depth)
        .fold(json!(1), |inner, level| if level % 2 == 0 { json!([inner]) } else { json!({"a": inner}) })
}

#[test]
fn what_would_be_too_large_is_refused() {
    let half = || json!("a".repeat(MAX_OUTPUT / 2 + 1));
    let levels = (1..10).map(|n| format!("l{n}: &l{n} [{}]\n", format!("*l{}, ", n - 1).repeat(9)));
    let many_aliases = format!("l0: &l0 x\n{}", levels.collect::<String>());
    let long_aliases = format!("[&a {}, {}]", "x".repeat(100_000), "*a, ".repeat(50));
    for (name, args, cause) in [
        ("repeat", vec![json!("ab"), json!(i64::MAX)], "1 MiB"),
        ("replace", vec![half(), json!("a"), half()], "1 MiB"),
        ("join", vec![json!(vec![0; 100_000]), half()], "1 MiB"),
        ("concat", vec![half(), half()], "1 MiB"),
        ("list", vec![half(), half()], "1 MiB"),
        ("dict", vec![half(), half()], "1 MiB"),
        ("append", vec![json!([half()]), half()], "1 MiB"),
        ("merge", vec![json!({"a": half()}), json!({"b": half()})], "1 MiB"),
        ("pluck", vec![json!("a"), json!({"a": half()}), json!({"a": half()})], "1 MiB"),
        ("concatLists", vec![json!([half()]), json!([half()])], "1 MiB"),
        ("cat", vec![half(), half()], "1 MiB"),
        ("until", vec![json!(i64::MIN)], "1 MiB"),
        ("toPrettyJson", vec![json!([[[vec![0; MAX_OUTPUT / 4]]]])], "1 MiB"),
        ("fromJson", vec![json!("[".repeat(100_000))], "cannot be read"),
        ("indent", vec![json!(i64::MAX), json!("a")], "1 MiB"),
        ("nindent", vec![json!(MAX_OUTPUT / 2), json!("\n".repeat(100_000))], "1 MiB"),
        ("quote", vec![json!("\0".repeat(MAX_OUTPUT / 4))], "1 MiB"),
        ("randomHex", vec![json!(i64::MAX)], "1 MiB"),
        ("randomAlphanumeric", vec![json!(i64::MAX)], "1 MiB"),
        ("regexReplace", vec![json!("a".repeat(10_000)), json!(".+"), json!("$0".repeat(100_000))], "1 MiB"),
        ("regexFindAll", vec![half(), json!("a")], "limit of 1000000 steps"),
        ("regexMatch", vec![json!("a"), half()], "4096 bytes"),
        ("regexMatch", vec![json!("a"), json!("(".repeat(2000) + &")".repeat(2000))], "nested"),
        ("nextCron", vec![half()], "1024 bytes"),
        ("list", vec![nested(MAX_NESTING)], "nesting limit"),
        ("asList", vec![json!("[".repeat(100_000))], "cannot be read"),
        ("asList", vec![json!("- ".repeat(100_000))], "cannot be read"),
        ("asMap", vec![json!(many_aliases)], "cannot be read"),
        ("asList", vec![json!(long_aliases)], "cannot be read"),
    ] {
        let error = run(name, args).err().unwrap_or_else(|| panic!("{name} was not refused ({cause})"));
        assert!(error.contains(cause), "{name}: {error}");
    }
}

#[test]
fn the_deepest_values_fit_the_stack() {
    let deepest = nested(MAX_NESTING);
    assert_eq!(run("asMap", [run("toJson", [deepest.clone()]).unwrap()]), Ok(deepest.clone()));
    assert!(run("toYaml", [deepest]).unwrap().as_str().unwrap().ends_with("- 1"));
    assert_eq!(run("asMap", [run("toYaml", [nested(32)]).unwrap()]), Ok(nested(32)));
    assert_eq!(
        run("regexMatch", [json!("a"), json!("(".repeat(49) + "a" + &")".repeat(49))]),
        Ok(json!(true))
    );
}

#[test]
fn yaml_keeps_text_as_it_is() {
    let mut rng = Rng::with_seed(3);
    let awkward =
        ["yes", "null", "~", "0123", "1e3", "1_000", "a\n", "a\n\n", " a", "a: b", "---", "#", "<<"];
    let texts = awkward.map(Value::from).into_iter().chain((0..500).map(|_| arbitrary(&mut rng, 0)));
    for text in texts.filter(Value::is_string).chain([json!("word ".repeat(100))]) {
        let value = json!({"a": [text], text.as_str().unwrap(): text});
        let yaml = run("toYaml", [value.clone()]).unwrap();
        assert_eq!(run("asMap", [yaml.clone()]), Ok(value), "{yaml}");
    }
}

#[test]
fn random_characters_are_equally_likely() {
    let text = run("randomAlphanumeric", [json!(62 * 4000)]).unwrap();
    let mut counts = [0; 128];
    text.as_str().unwrap().bytes().for_each(|byte| counts[usize::from(byte)] += 1);
    for (byte, count) in (0u8..).zip(counts) {
        let expected = if byte.is_ascii_alphanumeric() { 3700..4300 } else { 0..1 };
        assert!(expected.contains(&count), "{}: {count}", char::from(byte));
    }
}
