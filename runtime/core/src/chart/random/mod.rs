//! Keeps the random values of a chart as they are in the cluster.
//!
//! What differs between two runs with the same values is random, or is the time. Only that is taken from the live
//! object, so a URL or a file that contains a password still follows the values.

mod drawn;
mod lists;
mod text;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

pub(crate) use self::drawn::Drawn;
use crate::json;

/// Replaces what differs between `manifest` and `second` with what `live` has in its place.
pub(super) fn keep(manifest: &mut Value, second: &Value, live: &Value) {
    edit_random(manifest, second, live, &mut |first, second, live| {
        live.map(|live| text::keep(first, second, live))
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
fn edit_random(value: &mut Value, second: &Value, live: &Value, edit: Edit<'_>) {
    match (&mut *value, second) {
        (first, _) if first == second => {}
        (Value::Object(map), _) => {
            map.iter_mut().for_each(|(key, value)| edit_random(value, &second[key], &live[key], edit));
        }
        (Value::Array(items), _) => {
            for (at, second, live) in lists::random_items(items, json::items(second), json::items(live)) {
                edit_random(&mut items[at], second, live, edit);
            }
        }
        (Value::String(first), Value::String(second)) if live.is_string() || live.is_null() => {
            if let Some(text) = edit_decoded(first, second, live.as_str(), edit) {
                *first = text;
            }
        }
        _ if live.is_null() => {}
        _ => *value = live.clone(),
    }
}

/// What is in base64, as a Secret's data or a `caBundle` is, gets edited as the text that it stands for.
fn edit_decoded(first: &str, second: &str, live: Option<&str>, edit: Edit<'_>) -> Option<String> {
    match (decoded(first), decoded(second), live.map(decoded)) {
        (Some(first), Some(second), live @ (None | Some(Some(_)))) => {
            edit_decoded(&first, &second, live.flatten().as_deref(), edit)
                .map(|it| BASE64_STANDARD.encode(it))
        }
        _ => edit(first, second, live),
    }
}

fn decoded(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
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
    fn only_a_hash_that_the_chart_computes_is_salted() {
        let run = |salt: &str, token: &str| {
            secret(&[("auth", &format!("{token}\nadmin:$2a$10${}", salt.repeat(53)))])
        };
        assert!(has_salted_hash(&run("a", ""), &run("b", "")));
        assert!(!has_salted_hash(&run("a", "AA"), &run("a", "BB")));
    }
}
