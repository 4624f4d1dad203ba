//! Each key's validated value, from the source with the highest rank or else from its default.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};

use super::keys::{self, REFUSED};
use super::kind::Kind;
use super::raw::{RawSetting, Source};
use crate::crd::Span;

#[derive(Default)]
pub struct Values(BTreeMap<&'static str, (RawSetting, Value)>);

impl Values {
    /// Values that a higher-ranked source overrides are validated too.
    pub fn check(mut all: Vec<RawSetting>, problems: &mut Vec<String>) -> Self {
        all.sort_by_key(|raw| raw.source.rank());
        let mut values = Self::default();
        for raw in all {
            match (read(&raw), values.raw(&raw.name)) {
                (Ok(_), Some(first)) if first.source.rank() == raw.source.rank() => {
                    problems.push(format!("{raw}: this is set twice; see {first}"));
                }
                (Ok((name, value)), _) => drop(values.0.insert(name, (raw, value))),
                (Err(why), _) => problems.push(format!("{raw}: {why}")),
            }
        }
        values
    }

    /// Where a key was set, if it was.
    pub fn raw(&self, name: &str) -> Option<&RawSetting> {
        self.0.get(name).map(|(raw, _)| raw)
    }

    /// Like `raw`, but only if the value differs from the default.
    pub fn changed(&self, name: &str) -> Option<&RawSetting> {
        self.raw(name).filter(|_| self.get(name) != default(name))
    }

    /// Returns null if the key has no value.
    pub fn get(&self, name: &str) -> Value {
        self.0.get(name).map_or_else(|| default(name), |(_, value)| value.clone())
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.get(name).as_str().map(str::to_owned)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.get(name) == true
    }

    pub fn count<N: TryFrom<u64> + Default>(&self, name: &str) -> N {
        self.get(name).as_u64().and_then(|number| number.try_into().ok()).unwrap_or_default()
    }

    pub fn duration(&self, name: &str) -> Duration {
        self.text(name).and_then(|text| text.parse().ok()).map(Span::duration).unwrap_or_default()
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        serde_json::from_value(self.get(name)).unwrap_or_default()
    }

    /// All values except passwords, nested as in the file.
    pub fn shown(&self) -> Value {
        let mut shown = json!({});
        for key in keys::all().filter(|key| key.kind != Kind::Password) {
            *key.name.split('.').fold(&mut shown, |section, part| &mut section[part]) = self.get(key.name);
        }
        shown
    }
}

fn default(name: &str) -> Value {
    let key = keys::find(name);
    debug_assert!(key.is_some(), "{name} is not in the table");
    key.and_then(|key| value_of(key, key.default).ok()).unwrap_or_default()
}

/// An empty text unsets a key that has no default.
fn value_of(key: &keys::Key, text: &str) -> Result<Value, String> {
    if text.is_empty() && key.default.is_empty() && !key.kind.is_list() {
        return Ok(Value::Null);
    }
    key.kind.read(text)
}

fn read(raw: &RawSetting) -> Result<(&'static str, Value), String> {
    if let Some(key) = keys::find(&raw.name) {
        return Ok((key.name, value_of(key, &raw.text)?));
    }
    if let Some((_, advice)) = REFUSED.iter().find(|(name, _)| *name == raw.name) {
        return Err(format!("this has no meaning here: {advice}"));
    }
    let advice = match (keys::nearest(&raw.name), &raw.source) {
        (Some(name), Source::Variable(_)) => format!("did you mean {}?", keys::variable(name)),
        (Some(name), _) => format!("did you mean {name}?"),
        (None, _) => match nearest_section(&raw.name) {
            Some(section) => format!("did you mean {section}?"),
            None => "`cronjob-guardian run --help` lists them".into(),
        },
    };
    Err(format!("there is no such setting; {advice}"))
}

fn nearest_section(written: &str) -> Option<&'static str> {
    let sections = keys::all().flat_map(|key| key.name.match_indices('.').map(|(end, _)| &key.name[..end]));
    let distances = sections.map(|section| (strsim::damerau_levenshtein(written, section), section));
    distances.min().filter(|(distance, _)| *distance <= written.len() / 4).map(|(_, section)| section)
}
