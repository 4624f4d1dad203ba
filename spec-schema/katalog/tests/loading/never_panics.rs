//! However a Katalog is damaged, loading ends in a model or in messages that can be shown.

use fastrand::Rng;
use orkestra_katalog::{Code, Sources, parse_documents};
use serde_json::{Value, json};

use crate::{FULL, load_text};

const SCRAPS: [&str; 24] = [
    "{{", "}}", "{{ .x }}", "[", "]", "{", "}", ": ", "- ", "\n", "\t", "\r", "\"", "'", "\\", "&a ", "*a",
    "<<: ", "---\n", "é", "\u{feff}", "\0", "|\n", "!x ",
];

fn check(text: &str) {
    let loaded = load_text(text);
    assert!(loaded.has_errors() || !loaded.katalogs.is_empty(), "{text}");
    for problem in &loaded.diagnostics {
        assert_ne!(problem.code, Code::Undecodable, "{}\n{text}", problem.message);
        assert!(problem.help.is_some(), "{}", problem.message);
        assert!(loaded.sources.render(problem, false).contains(problem.code.name()));
    }
}

#[test]
fn damaged_text() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let mut text = FULL.to_owned();
        for _ in 0..rng.usize(1..4) {
            let start = text.floor_char_boundary(rng.usize(..text.len()));
            let end = text.floor_char_boundary(start + rng.usize(..8));
            text.replace_range(start..end, if rng.bool() { SCRAPS[rng.usize(..SCRAPS.len())] } else { "" });
        }
        check(&text);
    }
}

/// The JSON pointer of every value.
fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
    match value {
        Value::Object(map) => map.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all)),
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(n, item)| pointers(item, format!("{at}/{n}"), all))
        }
        _ => {}
    }
    all.push(at);
}

#[test]
fn values_of_the_wrong_sort() {
    let whole = parse_documents("k.yaml", FULL, &mut Sources::default()).unwrap()[0].to_json();
    let mut places = Vec::new();
    pointers(&whole, String::new(), &mut places);
    let odd = json!([null, true, -1, 1.5, 1e30, u64::MAX, "", "x", "{{ .x }}", [], [null], [[]], [{}], {}, {"$self": 1}]);
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let mut katalog = whole.clone();
        for _ in 0..3 {
            let moved = whole.pointer(rng.choice(&places).unwrap());
            let value = if rng.bool() { moved } else { rng.choice(odd.as_array().unwrap()) };
            if let (Some(place), Some(value)) = (katalog.pointer_mut(rng.choice(&places).unwrap()), value) {
                *place = value.clone();
            }
        }
        check(&katalog.to_string());
    }
}
