//! A Katalog entry as it may be shown to those who are not its author.

use std::sync::Arc;

use orkestra_katalog::model::{Entry, Folded, Katalog};
use orkestra_katalog::{FileId, Node, Sources};
use serde_json::Value;

const REDACTED: &str = "[redacted]";
/// Keys under which an author may have written a credential. A webhook's URL is often one.
const SENSITIVE: [&str; 11] =
    ["args", "body", "data", "default", "endpoint", "env", "headers", "stringData", "token", "url", "with"];

/// What may be shown of an entry.
#[derive(Debug)]
pub struct Description {
    /// The name of its Katalog, if it has been given one.
    pub katalog: Option<String>,
    /// Whether its health is served.
    pub serves_health: bool,
    /// Whether anything else about it is served.
    pub serves_info: bool,
    sources: Arc<Sources>,
    file: FileId,
    folded: Folded,
}

impl Description {
    pub fn of(katalog: &Katalog, entry: &Entry, sources: &Arc<Sources>) -> Self {
        let is_on = |switch: Option<bool>| entry.endpoints.enabled != Some(false) && switch != Some(false);
        Self {
            katalog: katalog.metadata.name.as_ref().map(|name| name.value.clone()),
            serves_health: is_on(entry.endpoints.health),
            serves_info: is_on(entry.endpoints.info),
            sources: sources.clone(),
            file: katalog.span.file,
            folded: entry.folded.clone(),
        }
    }

    /// The entry in the newest layout, with what it includes.
    pub fn folded(&self) -> Value {
        redacted(self.folded.to_json(), false)
    }

    /// The path of its Katalog's file.
    pub fn file(&self) -> String {
        self.sources.path(self.file).display().to_string()
    }

    /// The documents of that file, as they were written.
    pub fn documents(&self) -> Vec<Value> {
        let text = self.sources.text(self.file);
        let documents = orkestra_katalog::parse_documents("", text, &mut Sources::default());
        documents.iter().flatten().map(Node::to_json).map(|document| redacted(document, false)).collect()
    }
}

/// Keeps the keys, and hides each value that lies under a sensitive one.
fn redacted(value: Value, is_sensitive: bool) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(|item| redacted(item, is_sensitive)).collect(),
        Value::Object(map) => {
            let entry = |(key, value): (String, Value)| {
                // Such a key exists only to carry a YAML anchor, whose value may be used under a sensitive
                // key.
                let is_anchor = key.starts_with("x-") || key.starts_with('.');
                let value = redacted(value, is_sensitive || is_anchor || SENSITIVE.contains(&&*key));
                (key, value)
            };
            Value::Object(map.into_iter().map(entry).collect())
        }
        Value::String(_) | Value::Number(_) if is_sensitive => REDACTED.into(),
        other => other,
    }
}
