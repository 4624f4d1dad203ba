//! Keeps the random values of a chart as they are in the cluster.
//!
//! What differs between two runs with the same values is random, or is the time. Only that is taken from the live
//! object, so a URL or a file that contains a password still follows the values.

use std::ops::Range;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::json;

/// Replaces what differs between `manifest` and `second` with what `live` has in its place.
pub(super) fn keep(manifest: &mut Value, second: &Value, live: &Value) {
    let is_secret = manifest["kind"] == "Secret" && manifest["apiVersion"] == "v1";
    for (key, value) in json::map(manifest) {
        keep_value(value, &second[key], &live[key], is_secret && key == "data");
    }
}

fn keep_value(value: &mut Value, second: &Value, live: &Value, is_encoded: bool) {
    if value == second || live.is_null() {
        return;
    }
    match value {
        Value::Object(map) => {
            map.iter_mut().for_each(|(key, value)| keep_value(value, &second[key], &live[key], is_encoded));
        }
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                // An order can vary too, as that of `keys` does, and the values may add an item before this one.
                let others = json::items(second);
                if others.contains(item) {
                    continue;
                }
                let name = item.get("name");
                let named =
                    |list| json::items(list).iter().find(|other| name.is_some() && other.get("name") == name);
                let (second, live) = match named(second) {
                    Some(second) => (second, named(live).unwrap_or(&Value::Null)),
                    None => (&second[at], &live[at]),
                };
                keep_value(item, second, live, is_encoded);
            }
        }
        _ => {
            let text = |value: &Value| match is_encoded {
                true => String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok(),
                false => value.as_str().map(str::to_owned),
            };
            *value = match [&*value, second, live].map(text) {
                [Some(first), Some(second), Some(live)] => {
                    let kept = keep_text(&first, &second, &live);
                    if is_encoded { BASE64_STANDARD.encode(kept) } else { kept }.into()
                }
                _ => live.clone(),
            };
        }
    }
}

fn keep_text(first: &str, second: &str, live: &str) -> String {
    // If only the order of a list varies, its contents must still follow the values. Without a separator, this may
    // be two PINs that have the same digits by chance.
    let sorted = |text: &str| {
        let mut bytes = text.as_bytes().to_vec();
        bytes.sort_unstable();
        bytes
    };
    if first.contains([',', ' ', '\n']) && sorted(first) == sorted(second) {
        return if sorted(live) == sorted(first) { live } else { first }.to_owned();
    }
    let (mut ours, mut others, mut stored) = (lines(first), lines(second), lines(live));
    if ours.len() != others.len() || ours.len() == 1 {
        (ours, others, stored) = (vec![first], vec![second], vec![live]);
    }
    let pairs = || ours.iter().zip(&others);
    stored.retain(|line| !pairs().any(|(one, other)| one == other && one == line));
    pairs()
        .map(|(one, other)| if one == other { (*one).to_owned() } else { keep_line(one, other, &mut stored) })
        .collect()
}

/// The lines with their ends. A PEM block counts as one, because its lines are valid only together.
fn lines(text: &str) -> Vec<&str> {
    let (mut lines, mut start, mut end, mut is_in_block) = (Vec::new(), 0, 0, false);
    for line in text.split_inclusive('\n') {
        end += line.len();
        is_in_block = (is_in_block || line.contains("-----BEGIN ")) && !line.contains("-----END ");
        if !is_in_block || end == text.len() {
            lines.push(&text[start..end]);
            start = end;
        }
    }
    lines
}

/// `stored` has the live lines that have not been used yet.
fn keep_line(first: &str, second: &str, stored: &mut Vec<&str>) -> String {
    let parts = parts(first, second);
    // A key can be too short to count as a fixed part, and still tell the lines apart.
    let key = first.get(..2).filter(|key| second.starts_with(key)).unwrap_or_default();
    let fitting = |start| stored.iter().position(|line| line.starts_with(start) && fits(&parts, line));
    if let Some(at) = fitting(key).or_else(|| fitting("")) {
        return stored.remove(at).to_owned();
    }
    // The fixed text has changed. A random part is still found by its length, beside a neighbour that has not.
    let kept = parts.iter().enumerate().map(|(at, part)| {
        let find = |line: &&str| {
            let (before, after) = (parts[at - 1], parts[at + 1]);
            let start = match (before, after) {
                ("", _) if stored.len() == 1 => 0,
                (_, "") if stored.len() == 1 => line.len().checked_sub(part.len())?,
                _ => {
                    let behind = line.find(before).filter(|_| !before.is_empty()).map(|at| at + before.len());
                    behind.or_else(|| {
                        line.rfind(after).filter(|_| !after.is_empty())?.checked_sub(part.len())
                    })?
                }
            };
            line.get(start..start + part.len()).map(str::to_owned)
        };
        let is_random = at % 2 == 1 && first.len() == second.len();
        is_random.then(|| stored.iter().find_map(find)).flatten().unwrap_or_else(|| (*part).to_owned())
    });
    kept.collect()
}

/// Whether a line has the fixed parts, in their order.
fn fits(parts: &[&str], line: &str) -> bool {
    let [start, middle @ .., end] = parts else { return false };
    let inside = line.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    let mut fixed = middle.iter().skip(1).step_by(2);
    inside.and_then(|inside| fixed.try_fold(inside, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Splits `first` into fixed and random parts in turn. The first and the last are fixed, and may be empty.
fn parts<'a>(first: &'a str, second: &str) -> Vec<&'a str> {
    let (mut parts, mut fixed_from) = (Vec::new(), 0);
    for Range { start, end } in random_ranges(first, second) {
        let (start, end) = (first.floor_char_boundary(start).max(fixed_from), first.ceil_char_boundary(end));
        parts.extend([&first[fixed_from..start], &first[start..end]]);
        fixed_from = end;
    }
    parts.push(&first[fixed_from..]);
    parts
}

/// The stretches of `first` that may be random, in order. Two random texts can agree in places by chance, so each
/// reaches beyond what differs.
fn random_ranges(first: &str, second: &str) -> Vec<Range<usize>> {
    let (one, other) = (first.as_bytes(), second.as_bytes());
    let start = one.iter().zip(other).take_while(|(a, b)| a == b).count();
    let end = one[start..].iter().rev().zip(other[start..].iter().rev()).take_while(|(a, b)| a == b).count();
    let differing: Vec<_> = match () {
        () if BASE64_STANDARD.decode(one.trim_ascii()).is_ok() => vec![(0, one.len())],
        // Between its ends, a text can be compared only with one of its length, and a key's encoding not at all.
        () if one.len() != other.len() || first.contains("-----BEGIN ") => vec![(start, one.len() - end)],
        () => (start..one.len() - end).filter(|at| one[*at] != other[*at]).map(|at| (at, at + 1)).collect(),
    };
    let is_letter = |byte: &&u8| byte.is_ascii_alphanumeric();
    let has_only_letters = |(from, to): &(usize, usize)| {
        one[*from..*to].iter().chain(other.get(*from..*to).unwrap_or_default()).all(|byte| is_letter(&byte))
    };
    let margin = if differing.iter().all(has_only_letters) { 1 } else { 3 };
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut word_end = 0;
    for (from, to) in differing {
        if to <= word_end && !ranges.is_empty() {
            continue;
        }
        let word_start = from - one[..from].iter().rev().take_while(is_letter).count();
        word_end = to + one[to..].iter().take_while(is_letter).count();
        let range = word_start.saturating_sub(margin)..(word_end + margin).min(one.len());
        match ranges.last_mut() {
            Some(last) if range.start <= last.end + margin => last.end = range.end,
            _ => ranges.push(range),
        }
    }
    ranges
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_random_parts_of_a_text_are_kept_and_the_rest_follows_the_values() {
        let pem = |body: &str| format!("-----BEGIN KEY-----\n{body}\n-----END KEY-----\n");
        for (first, second, live, expected) in [
            ("aB3dE", "aXy9E", "chosen by hand", "chosen by hand"),
            ("#a,b c", "#x y,c", "q!z", "q!z"),
            ("db://u:AAAA@new-host", "db://u:BBBB@new-host", "db://u:LLLL@old-host2", "db://u:LLLL@new-host"),
            ("db://bob:AAAA@host/", "db://bob:BBBB@host/", "db://al:LLLL@host/", "db://bob:LLLL@host/"),
            ("AAAA@new-host", "BBBB@new-host", "LLLL@old-host", "LLLL@new-host"),
            ("k=AA, n=2, s=AA", "k=BB, n=2, s=BB", "k=LL, n=1, s=MM", "k=LL, n=2, s=MM"),
            (
                "n: 2\nm: 3\ntoken: AA\n",
                "n: 2\nm: 3\ntoken: BB\n",
                "token: LL\nn: 1\n",
                "n: 2\nm: 3\ntoken: LL\n",
            ),
            ("n: 2\nk: AA\n", "n: 2\nk: BB\n", "n: 1\nk: LL\n", "n: 2\nk: LL\n"),
            ("one,two,new", "two,new,one", "two,one", "one,two,new"),
            ("é=AAé", "é=BBè", "é=LLê", "é=LLê"),
            (&pem("MIIa\nsame\nb"), &pem("MIIc\nsame\nd"), &pem("MIIl\nm"), &pem("MIIl\nm")),
        ] {
            assert_eq!(keep_text(first, second, live), expected);
            assert_eq!(keep_text(second, first, expected), expected, "after a restart");
        }
    }

    #[test]
    fn any_random_text_survives_a_restart() {
        let mut random = fastrand::Rng::with_seed(1);
        for around in [("", ""), ("url: db://u:", "@host/db"), ("a: 1\nb: ", "\nc: 2\n")] {
            for _ in 0..2000 {
                let [first, second, live] = [(); 3].map(|()| {
                    let drawn: String = (0..12).map(|_| random.char(' '..='~')).collect();
                    format!("{}{drawn}{}", around.0, around.1)
                });
                assert_eq!(keep_text(&first, &second, &live), live, "{first:?} {second:?}");
            }
        }
    }

    #[test]
    fn items_are_found_by_name_and_a_secret_is_compared_decoded() {
        let secret = |url: &str, items: Value| json!({"apiVersion": "v1", "kind": "Secret", "data": {"url": BASE64_STANDARD.encode(url)}, "items": items});
        let items = |drawn| json!([{"name": "new", "value": drawn}, {"name": "old", "value": drawn}]);
        let mut manifest = secret("db://u:AA@host-2", items(1));
        let live = secret("db://u:LL@host-1", json!([{"name": "old", "value": 9}]));
        keep(&mut manifest, &secret("db://u:BB@host-2", items(2)), &live);
        assert_eq!(manifest, secret("db://u:LL@host-2", json!([items(1)[0], items(9)[1]])));
    }
}
