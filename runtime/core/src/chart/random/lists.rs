//! Finds the live counterpart of each random item of a list. Its position says little, because the values may have
//! added or removed the items before it.

use std::cmp::Reverse;
use std::collections::HashSet;

use serde_json::Value;

use super::text;
use crate::json;

/// How many live items are compared with one item. A CR's values can make a list long.
const MAX_CANDIDATES: usize = 32;

/// The position of each random item of `first`, with that item in `second` and in `live`, where it may be null.
pub(super) fn random_items<'a>(
    first: &[Value],
    second: &'a [Value],
    live: &'a [Value],
) -> Vec<(usize, &'a Value, &'a Value)> {
    // An order can vary too, as that of `keys` does.
    let fixed = &HashSet::<&Value>::from_iter(first) & &HashSet::from_iter(second);
    let is_fixed = |item: &Value| fixed.contains(item);
    let fixed_beside = |list: &[Value], at: usize| {
        [at.checked_sub(1), Some(at + 1)].map(|at| list.get(at?).map(|it| fixed.get(it)))
    };
    let candidates: Vec<_> = (0..live.len()).filter(|at| !is_fixed(&live[*at])).collect();
    let (mut found, mut pairs) = (Vec::new(), Vec::new());
    for (at, item) in first.iter().enumerate().filter(|(_, item)| !is_fixed(item)) {
        let named = |list: &'a [Value]| {
            item.get("name").and_then(|name| list.iter().find(|other| other["name"] == *name))
        };
        if let Some(other) = named(second) {
            found.push((at, other, named(live).unwrap_or(&Value::Null)));
            continue;
        }
        let other = second.get(at).unwrap_or(&Value::Null);
        let nearest = candidates.partition_point(|stored| *stored < at).saturating_sub(MAX_CANDIDATES / 2);
        for &stored in candidates[nearest..].iter().take(MAX_CANDIDATES) {
            // One that was edited by hand is known by both neighbours, and one that has new neighbours by its form.
            let neighbours = fixed_beside(first, at).into_iter().zip(fixed_beside(live, stored));
            let likeness = neighbours.filter(|(ours, theirs)| ours == theirs).count()
                + 2 * usize::from(is_alike(item, other, &live[stored]));
            pairs.extend((likeness >= 2).then_some((Reverse(likeness), found.len(), stored)));
        }
        found.push((at, other, &Value::Null));
    }
    // The best pairs are matched first, so that a new item does not take the value of an old one.
    pairs.sort_unstable();
    let mut taken = HashSet::new();
    for (_, item, stored) in pairs {
        if found[item].2.is_null() && taken.insert(stored) {
            found[item].2 = &live[stored];
        }
    }
    found
}

/// Whether a third run could have given what is random in `live`.
fn is_alike(first: &Value, second: &Value, live: &Value) -> bool {
    match (first, second, live) {
        _ if first == second => true,
        (Value::String(first), Value::String(second), Value::String(live)) => {
            text::is_alike(first, second, live)
        }
        (Value::Object(map), ..) => map.iter().all(|(key, it)| is_alike(it, &second[key], &live[key])),
        (Value::Array(items), ..) => random_items(items, json::items(second), json::items(live))
            .iter()
            .all(|(.., live)| !live.is_null()),
        _ => first.is_number() && live.is_number(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::keep;

    #[test]
    fn a_random_item_is_kept_when_others_come_and_go() {
        for (rendered, live, expected) in [
            ("--debug --token ? --verbose", "--token LLLLLLL --verbose", "--debug --token LLLLLLL --verbose"),
            ("--token ? --verbose", "--debug --token LLLLLLL --verbose", "--token LLLLLLL --verbose"),
            ("--token ? --verbose", "--debug --verbose", "--token AAAAAAA --verbose"),
            ("--token ? --verbose", "--token by-hand! --verbose", "--token by-hand! --verbose"),
            ("-a ? -b", "--debug LLLLLLL -d", "-a LLLLLLL -b"),
            ("-a ? -b ?", "-b MMMMMMM", "-a AAAAAAA -b MMMMMMM"),
            ("-v ? ?", "LLLLLLL MMMMMMM", "-v LLLLLLL MMMMMMM"),
            ("-v --key=? --token=?", "--token=LLLLLLL", "-v --key=AAAAAAA --token=LLLLLLL"),
        ] {
            let list = |text: &str| json!({"args": Vec::from_iter(text.split(' '))});
            let [mut manifest, second] = ["AAAAAAA", "BBBBBBB"].map(|it| list(&rendered.replace('?', it)));
            keep(&mut manifest, &second, &list(live));
            assert_eq!(manifest, list(expected), "{rendered}");
        }
    }

    #[test]
    fn an_item_with_a_name_is_found_by_that() {
        let run = |new, old| json!({"env": [{"name": "new", "value": new}, {"name": "old", "value": old}]});
        let mut manifest = run(1, 1);
        keep(&mut manifest, &run(2, 2), &json!({"env": [{"name": "old", "value": 9}]}));
        assert_eq!(manifest, run(1, 9));
    }
}
