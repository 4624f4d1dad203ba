//! Keeps the random values of a chart as they are in the cluster.
//!
//! What differs between two runs with the same values is random, or is the time. Only that is taken from the live
//! object, so a URL or a file that contains a password still follows the values.

mod lists;
mod text;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::json;

/// A text that is random as a whole: what each run has drawn, and what the cluster has.
pub(crate) struct Drawn {
    first: String,
    second: String,
    live: String,
}

/// Replaces what differs between `manifest` and `second` with what `live` has in its place.
pub(super) fn keep(manifest: &mut Value, second: &Value, live: &Value) {
    edit_random(manifest, second, live, &mut |first, second, live| {
        live.map(|live| text::keep(first, second, live))
    });
}

/// The texts that are random as a whole, and that `live` has from an earlier run.
pub(super) fn drawn(manifest: &Value, second: &Value, live: &Value) -> Vec<Drawn> {
    let mut all = Vec::new();
    edit_random(&mut manifest.clone(), second, live, &mut |first, second, live| {
        let live = live.filter(|live| *live != first && text::is_all_random(first, second))?;
        all.push(Drawn { first: first.into(), second: second.into(), live: live.into() });
        None
    });
    all
}

/// Puts the cluster's texts wherever else the chart has printed them, so that a new key or object agrees with them.
pub(super) fn reuse(manifest: &mut Value, second: &Value, drawn: &[Drawn]) {
    edit_random(manifest, second, &Value::Null, &mut |first, second, _| {
        // A short text can be in one run by chance, but hardly in both.
        let printed = drawn.iter().filter(|drawn| second.contains(&drawn.second));
        Some(printed.fold(first.to_owned(), |text, drawn| text.replace(&drawn.first, &drawn.live)))
    });
}

/// Whether a random text has a hash from `bcrypt` or `htpasswd`, whose new salt would hide a new password.
pub(super) fn has_salted_hash(manifest: &Value, second: &Value) -> bool {
    let mut is_found = false;
    edit_random(&mut manifest.clone(), second, &Value::Null, &mut |first, second, _| {
        let [ours, others] = [first, second].map(|text| text.split("$2a$10$").skip(1).map(|it| it.get(..22)));
        is_found |= ours.ne(others);
        None
    });
    is_found
}

/// Gets a text as each run has it and as the cluster has it, and may return a replacement for the first.
type Edit<'a> = &'a mut dyn FnMut(&str, &str, Option<&str>) -> Option<String>;

/// Calls `edit` for each text that differs between the runs. Any other scalar that differs gets its live value.
fn edit_random(manifest: &mut Value, second: &Value, live: &Value, edit: Edit<'_>) {
    let is_secret = manifest["kind"] == "Secret" && manifest["apiVersion"] == "v1";
    for (key, value) in json::map(manifest) {
        edit_value(value, &second[key], &live[key], is_secret && key == "data", edit);
    }
}

fn edit_value(value: &mut Value, second: &Value, live: &Value, is_encoded: bool, edit: Edit<'_>) {
    match value {
        _ if value == second => {}
        Value::Object(map) => {
            for (key, value) in map {
                edit_value(value, &second[key], &live[key], is_encoded, edit);
            }
        }
        Value::Array(items) => {
            for (at, second, live) in lists::random_items(items, json::items(second), json::items(live)) {
                edit_value(&mut items[at], second, live, is_encoded, edit);
            }
        }
        _ => {
            let text = |value: &Value| match is_encoded {
                true => String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok(),
                false => value.as_str().map(str::to_owned),
            };
            match [&*value, second, live].map(text) {
                [Some(first), Some(second), stored] if stored.is_some() || live.is_null() => {
                    if let Some(text) = edit(&first, &second, stored.as_deref()) {
                        *value = if is_encoded { BASE64_STANDARD.encode(text) } else { text }.into();
                    }
                }
                _ if live.is_null() => {}
                _ => *value = live.clone(),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(data: &[(&str, &str)]) -> Value {
        let data = data.iter().map(|(key, text)| (*key, BASE64_STANDARD.encode(text)));
        json!({"apiVersion": "v1", "kind": "Secret", "data": Value::from_iter(data)})
    }

    #[test]
    fn a_secret_is_compared_decoded() {
        let [mut manifest, second, live, expected] =
            ["db://u:AA@host-2", "db://u:BB@host-2", "db://u:LL@host-1", "db://u:LL@host-2"]
                .map(|url| secret(&[("url", url)]));
        keep(&mut manifest, &second, &live);
        assert_eq!(manifest, expected);
    }

    #[test]
    fn a_new_key_and_a_text_that_changes_on_both_sides_get_the_live_password() {
        let run = |password: &str| {
            let url = format!("db://new-user:{password}@other-host");
            secret(&[("password", password), ("new", password), ("url", &url), ("fixed", "AAAA")])
        };
        let (mut manifest, second) = (run("AAAA"), run("BBBB"));
        let live = secret(&[("password", "LLLL"), ("url", "db://al:LLLL@host")]);
        let drawn = drawn(&manifest, &second, &live);
        reuse(&mut manifest, &second, &drawn);
        keep(&mut manifest, &second, &live);
        assert_eq!(manifest, run("LLLL"));
    }

    #[test]
    fn only_a_hash_that_the_chart_computes_is_salted() {
        let run = |salt: &str, token: &str| {
            secret(&[("auth", &format!("{token}\nadmin:$2a$10${}", salt.repeat(53)))])
        };
        assert!(has_salted_hash(&run("a", ""), &run("b", "")));
        assert!(!has_salted_hash(&run("a", "AA"), &run("a", "BB")));
    }
}
