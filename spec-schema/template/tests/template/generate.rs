//! Random data, and random templates that parse.

use fastrand::Rng;
use serde_json::{Value, json};

const KEYS: [&str; 4] = ["a", "b", "kind", "status"];

pub fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

/// Mostly maps near the top, so that most lookups succeed.
pub fn value(rng: &mut Rng, depth: usize) -> Value {
    match if depth == 0 { rng.u8(..4) } else { rng.u8(..16 * depth as u8) } {
        0 => Value::Null,
        1 => json!(rng.bool()),
        2 => json!(rng.u8(..3)),
        3 => json!(pick(rng, &["", "a", "b"])),
        4..7 => (0..rng.u8(..3)).map(|_| value(rng, depth - 1)).collect(),
        _ => (0..rng.u8(..6)).map(|_| (pick(rng, &KEYS), value(rng, depth - 1))).collect(),
    }
}

pub fn template(rng: &mut Rng) -> String {
    let mut tree = |depth| {
        let (x, y) = (pick(rng, &[".a", ".", "0"]), pick(rng, &[".b", "$", "0"]));
        format!("{{{{ $x := {x} }}}}{{{{ $y := {y} }}}}{}", body(rng, depth, false))
    };
    format!("{{{{ define `t` }}}}{}{{{{ end }}}}{}", tree(0), tree(2))
}

fn body(rng: &mut Rng, depth: usize, in_loop: bool) -> String {
    (0..rng.u8(1..4)).map(|_| node(rng, depth, in_loop)).collect()
}

fn node(rng: &mut Rng, depth: usize, in_loop: bool) -> String {
    let value = pipeline(rng, 2);
    let (keyword, sets) = match rng.u8(..if depth == 0 { 12 } else { 20 }) {
        0 if in_loop => return format!("{{{{ {} }}}}", pick(rng, &["break", "continue"])),
        1 => return format!("{{{{ template `t` {value} }}}}"),
        2..7 => return format!("{{{{ {} {value} }}}}", pick(rng, &["$x =", "$y =", "$x :="])),
        0..12 => return format!("<{{{{ {value} }}}}>"),
        12..15 => (pick(rng, &["if", "with"]), pick(rng, &["", "", "$x :=", "$y ="])),
        _ => ("range", pick(rng, &["", "", "$x :=", "$x, $y :=", "$y =", "$y, $x ="])),
    };
    let (then, otherwise) = (body(rng, depth - 1, in_loop || keyword == "range"), body(rng, 0, in_loop));
    let otherwise = if rng.bool() { "-" } else { &otherwise };
    format!("{{{{ {keyword} {sets} {value} }}}}+{then}{{{{ else }}}}{otherwise}{{{{ end }}}}")
}

fn pipeline(rng: &mut Rng, depth: usize) -> String {
    let first = operand(rng, depth);
    match rng.u8(..12) {
        0 => format!("{} {first} {}", pick(rng, &["and", "or", "default", "phase"]), operand(rng, depth)),
        1 => {
            format!("{} {first} {}", pick(rng, &["index", "get"]), pick(rng, &["`a`", "`b` `a`", "0", "$y"]))
        }
        2 => format!("{first} | {}", pick(rng, &["len", "not", "phase", "list", "slice", "or $x", "get .a"])),
        _ => first,
    }
}

fn operand(rng: &mut Rng, depth: usize) -> String {
    let base = match rng.u8(..16) {
        0 => return pick(rng, &["2", ".", "$x"]).into(),
        1..3 if depth > 0 => {
            format!("({}{})", pick(rng, &["", "", "$y = ", "$x := "]), pipeline(rng, depth - 1))
        }
        _ => pick(rng, &["", "", "$", "$x", "$y"]).into(),
    };
    (0..rng.u8(1..3)).fold(base, |chain, _| chain + "." + pick(rng, &KEYS))
}
