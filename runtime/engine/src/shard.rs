//! A shard: the CRs that a label selector picks.

use std::str::FromStr;

use orkestra_core::well_known;
use orkestra_katalog::{is_label_key, is_label_value};
use serde_json::Value;

/// The selector of `--selector`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shard {
    /// The selector in canonical form, so that equivalent spellings give the same shard.
    pub selector: String,
    /// A hash of the selector. It is part of the shard's Lease name, and a label on its children.
    pub id: String,
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut terms = terms(text).map(|one| term(one.trim())).collect::<Result<Vec<_>, _>>()?;
        terms.sort();
        terms.dedup();
        let equalities: Vec<_> = terms.iter().filter_map(|term| term.split_once('=')).collect();
        let mut pairs = equalities.windows(2).map(|pair| (pair[0], pair[1]));
        if let Some(((key, a), (_, b))) = pairs.find(|(a, b)| a.0 == b.0 && !a.0.ends_with('!')) {
            return Err(format!(
                "no CR has both {key}={a} and {key}={b}; for either, write `{key} in ({a},{b})`"
            ));
        }
        let selector = terms.join(",");
        Ok(Self { id: well_known::shard_id(&selector), selector })
    }
}

impl Shard {
    /// Whether it picks an object with these labels.
    pub fn selects(&self, labels: &Value) -> bool {
        let matches = |term: &str| {
            let is_among =
                |key: &str, list: &str| list.trim_end_matches(')').split(',').any(|one| labels[key] == one);
            let tests = [(" notin (", false), (" in (", true), ("!=", false), ("=", true)];
            let test =
                tests.iter().find_map(|(operator, wanted)| Some((term.split_once(operator)?, *wanted)));
            match (test, term.strip_prefix('!')) {
                (Some(((key, list), wanted)), _) => is_among(key, list) == wanted,
                (None, Some(key)) => labels[key].is_null(),
                (None, None) => !labels[term].is_null(),
            }
        };
        terms(&self.selector).all(matches)
    }
}

fn terms(selector: &str) -> impl Iterator<Item = &str> {
    let mut in_list = false;
    selector.split(move |c| {
        in_list = c == '(' || (in_list && c != ')');
        c == ',' && !in_list
    })
}

fn term(text: &str) -> Result<String, String> {
    if let Some((head, list)) = text.strip_suffix(')').and_then(|text| text.split_once('('))
        && let [name, operator @ ("in" | "notin")] = head.split_whitespace().collect::<Vec<_>>()[..]
    {
        let mut values = list.split(',').map(value).collect::<Result<Vec<_>, _>>()?;
        values.sort_unstable();
        values.dedup();
        return Ok(match (operator, &values[..]) {
            ("in", [only]) => format!("{}={only}", key(name)?),
            (_, [only]) => format!("{}!={only}", key(name)?),
            _ => format!("{} {operator} ({})", key(name)?, values.join(",")),
        });
    }
    for (written, meant) in [("!=", "!="), ("==", "="), ("=", "=")] {
        if let Some((name, wanted)) = text.split_once(written) {
            return Ok(format!("{}{meant}{}", key(name)?, value(wanted)?));
        }
    }
    match text.strip_prefix('!') {
        Some(name) => Ok(format!("!{}", key(name)?)),
        None => key(text).map(str::to_owned),
    }
}

fn key(text: &str) -> Result<&str, String> {
    let text = text.trim();
    if is_label_key(text) {
        return Ok(text);
    }
    Err(format!("{text:?} is not a label's key; write terms such as `shard=a`, `shard in (a,b)` or `!shard`"))
}

fn value(text: &str) -> Result<&str, String> {
    Some(text.trim())
        .filter(|text| is_label_value(text))
        .ok_or_else(|| format!("{text:?} is not a label's value: up to 63 letters, digits, `-`, `_` and `.`"))
}

/// Whether it can be the name of most kinds of object.
pub fn is_subdomain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| !part.is_empty() && is_label_value(part))
        && !text.contains(|c: char| c == '_' || c.is_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_selector_is_one_shard() {
        let shard: Shard = " tier==web , example.com/shard  notin( b,a ), !old".parse().unwrap();
        assert_eq!(shard.selector, "!old,example.com/shard notin (a,b),tier=web");
        assert_eq!(shard.selector.parse(), Ok(shard));
        assert_eq!("a in (x), b notin (y), b!=z".parse::<Shard>(), "a=x,b!=y,b!=z".parse());
    }

    #[test]
    fn labels_are_matched_as_the_server_does() {
        let labels = serde_json::json!({"a": "1", "b": ""});
        for (selector, selects) in [
            ("a=1,b,!c,c!=1,c notin (1,2),a in (1,2),b=", true),
            ("a!=1", false),
            ("a notin (1,2)", false),
            ("c in (1,2)", false),
            ("!b", false),
            ("a=1,c", false),
        ] {
            assert_eq!(selector.parse::<Shard>().unwrap().selects(&labels), selects, "{selector}");
        }
    }

    #[test]
    fn a_comma_is_not_taken_for_or() {
        assert!("shard=b,tier=x,shard=a".parse::<Shard>().unwrap_err().contains("`shard in (a,b)`"));
    }

    #[test]
    fn the_id_that_clusters_hold_stays_the_same() {
        assert_eq!("shard=a".parse::<Shard>().unwrap().id, "3d8dfb268d");
    }

    #[test]
    fn what_the_server_would_refuse_is_refused() {
        for text in ["", "a,", "a=b=c", "a in (b", "a in b", "a b", "A/b", "a=-b", "=b", "a>1", "!", "é"] {
            assert!(text.parse::<Shard>().is_err(), "{text:?}");
        }
    }
}
