//! Keeps Secrets' values and credentials out of text that people will see.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use regex::Regex;
use serde_json::Value;

use crate::json;

const HIDDEN: &str = "[redacted]";
/// A shorter value is hidden only where it stands alone in quotes: it would match all over a message.
const SHORTEST_DISTINCTIVE: usize = 4;

/// The secret values that a reconcile has handled.
#[derive(Clone, Default)]
pub struct Secrets(
    /// The longest is replaced first, so that a value that contains another is not left partly visible.
    BTreeSet<(Reverse<usize>, String)>,
);

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(HIDDEN)
    }
}

impl Secrets {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        self.0.extend((!value.is_empty()).then(|| (Reverse(value.len()), value.to_owned())));
    }

    /// Adds the values of a Secret's `data`, encoded and decoded.
    pub fn add_data(&mut self, data: &Value) {
        for encoded in data.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str()) {
            self.add(encoded);
            self.add(&String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()));
        }
    }

    /// Hides the values of every Secret within `depth` levels, and remembers them. True if there was one.
    pub(crate) fn conceal(&mut self, value: &mut Value, depth: usize) -> bool {
        if value["kind"] == "Secret" && value["apiVersion"] == "v1" {
            self.add_data(&value["data"]);
            // `kubectl apply` keeps a copy of the values in this annotation.
            const COPY: &str = "kubectl.kubernetes.io/last-applied-configuration";
            json::remove(value, &["metadata", "annotations", COPY]);
            json::remove(value, &["annotations", COPY]);
            if let Some(data) = value.get_mut("data").and_then(Value::as_object_mut) {
                data.values_mut().for_each(|value| *value = HIDDEN.into());
            }
            return true;
        }
        let inner = value.as_object_mut().filter(|_| depth > 0).into_iter().flat_map(|map| map.values_mut());
        inner.fold(false, |found, value| self.conceal(value, depth - 1) | found)
    }

    pub(crate) fn appear_in(&self, text: &str) -> bool {
        self.0.iter().any(|(_, value)| value.len() >= SHORTEST_DISTINCTIVE && text.contains(value))
    }

    /// The text without any of the values, as they are or as a server would quote them.
    pub fn redact(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (_, value)| {
            if value.len() > text.len() {
                return text;
            }
            let text = text.replace(&Value::from(value.as_str()).to_string(), &format!("\"{HIDDEN}\""));
            if value.len() >= SHORTEST_DISTINCTIVE { text.replace(value, HIDDEN) } else { text }
        })
    }
}

/// Hides these texts wherever a manifest can have put them in an object.
pub(super) fn conceal_texts(object: &mut Value, texts: &[String]) {
    let texts: HashSet<_> = texts.iter().map(String::as_str).collect();
    let conceal = |value: &mut Value| {
        if value.as_str().is_some_and(|text| texts.contains(text)) {
            *value = HIDDEN.into();
        }
    };
    for (key, value) in json::map(object) {
        match key.as_str() {
            "apiVersion" | "kind" | "status" => {}
            "metadata" => json::map(value)
                .iter_mut()
                .filter(|(key, _)| ["labels", "annotations"].contains(&key.as_str()))
                .for_each(|(_, value)| json::edit_scalars(value, &conceal)),
            _ => json::edit_scalars(value, &conceal),
        }
    }
}

/// Redacts whatever is in double quotes, which is where our errors show values.
pub(crate) fn without_quotes(text: &str) -> String {
    match (text.find('"'), text.rfind('"')) {
        (Some(first), Some(last)) if first < last => {
            format!("{}{HIDDEN}{}", &text[..first], &text[last + 1..])
        }
        (Some(first), _) => format!("{}{HIDDEN}", &text[..first]),
        _ => text.to_owned(),
    }
}

/// A message of the API server, without the values that it quotes from invalid fields.
pub fn without_values(text: &str) -> String {
    static SHOWN: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r#"(alue: |Str:|Value:)"(?:[^"\\]|\\.)*""#).ok());
    SHOWN.as_ref().map_or_else(
        || without_quotes(text),
        |shown| shown.replace_all(text, format!("${{1}}{HIDDEN}")).into_owned(),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_hidden_plain_encoded_and_quoted() {
        let mut secrets = Secrets::default();
        let mut children = json!({"secret": {"apiVersion": "v1", "kind": "Secret", "data": {"a": "aHVuCnRlcjI=", "b": "eA=="}}});
        assert!(secrets.conceal(&mut children, 2));
        assert_eq!(children["secret"]["data"], json!({"a": HIDDEN, "b": HIDDEN}));
        assert_eq!(
            secrets.redact("hun\nter2, aHVuCnRlcjI=, \"hun\\nter2\", \"x\" in text"),
            "[redacted], [redacted], \"[redacted]\", \"[redacted]\" in text"
        );
        assert_eq!(without_quotes(r#"toInt: "a \"b\" c" is no number"#), "toInt: [redacted] is no number");
        assert_eq!(
            without_values(r#"a: Invalid value: "x\"y": must be "z""#),
            r#"a: Invalid value: [redacted]: must be "z""#
        );
    }
}
