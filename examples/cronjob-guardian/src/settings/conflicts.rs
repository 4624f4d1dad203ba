//! Settings that are each valid, but not together.

use std::collections::BTreeMap;

use serde_json::Value;

use super::sources::Given;

/// What was given for each key, and the values that result, nested as in the file.
pub struct Merged<'a> {
    pub given: &'a BTreeMap<String, Given>,
    pub values: &'a Value,
    pub defaults: &'a Value,
}

fn at<'a>(values: &'a Value, key: &str) -> &'a Value {
    key.split('.').fold(values, |section, part| &section[part])
}

impl Merged<'_> {
    fn get(&self, key: &str) -> &Value {
        at(self.values, key)
    }

    /// Where a key was set to something other than its default. A password is not among the values.
    fn changed(&self, key: &str) -> Option<&Given> {
        let is_password = |given: &Given| key.ends_with(".password") && !given.text.is_empty();
        self.given.get(key).filter(|given| is_password(given) || self.get(key) != at(self.defaults, key))
    }

    /// If another key's value disables this key, returns that other key.
    fn switched_off_by(&self, key: &str) -> Option<&'static str> {
        let (switch, counts) = match key.split('.').collect::<Vec<_>>()[..] {
            ["storage", database, _, ..] => ("storage.type", self.get("storage.type") == database),
            ["leader-election", part] if part != "enabled" => {
                ("leader-election.enabled", *self.get("leader-election.enabled") == true)
            }
            ["metrics", "cert-name" | "cert-key"] => {
                ("metrics.cert-path", !self.get("metrics.cert-path").is_null())
            }
            ["kubeconfig" | "context"] => ("dev", *self.get("dev") == false),
            _ => return None,
        };
        (!counts).then_some(switch)
    }
}

pub fn conflicts(merged: &Merged<'_>) -> Vec<String> {
    [without_effect(merged), missing(merged), contradictions(merged)].concat()
}

/// Reports settings that another key disables, since the user probably forgot that key. It is not an error if a
/// flag or variable disables what a lower source sets.
fn without_effect(merged: &Merged<'_>) -> Vec<String> {
    let problem = |key: &String| {
        let (given, switch) = (merged.changed(key)?, merged.switched_off_by(key)?);
        if merged.given.get(switch).is_some_and(|switch| switch.source > given.source) {
            return None;
        }
        let state = Some(merged.get(switch))
            .filter(|state| !state.is_null())
            .map_or("not set".into(), Value::to_string);
        Some(format!("{given}: this has no effect while {switch} is {state}; change that, or remove this"))
    };
    merged.given.keys().filter_map(problem).collect()
}

fn missing(merged: &Merged<'_>) -> Vec<String> {
    let (Some(given), Some(database)) = (merged.changed("storage.type"), merged.get("storage.type").as_str())
    else {
        return Vec::new();
    };
    let required = ["host", "database", "username"].map(|part| format!("storage.{database}.{part}"));
    let absent = required.iter().filter(|key| merged.get(key).is_null());
    absent.map(|key| format!("{given}: {database} also needs {key}")).collect()
}

fn contradictions(merged: &Merged<'_>) -> Vec<String> {
    let mut problems = Vec::new();
    let (usual, most) = ("history-retention.default-days", "history-retention.max-days");
    let (usual_days, most_days) = (merged.get(usual), merged.get(most));
    if let Some(given) =
        merged.changed(usual).or(merged.changed(most)).filter(|_| usual_days.as_u64() > most_days.as_u64())
    {
        problems.push(format!("{given}: {usual} ({usual_days}) is more than {most} ({most_days})"));
    }
    if let (Some(port), Some(listen)) = (merged.changed("ui.port"), merged.changed("listen")) {
        problems.push(format!("{port}: the address is also set by {listen}; remove one"));
    }
    if let (Some(plain), Some(folder)) = (merged.changed("plain-http"), merged.changed("metrics.cert-path")) {
        problems.push(format!("{plain}: this turns TLS off, and {folder} gives a certificate; remove one"));
    }
    let names = |key| merged.get(key).as_array().into_iter().flatten().filter_map(Value::as_str);
    let ignored_but_listed =
        names("namespaces").find(|name| names("ignored-namespaces").any(|one| one == *name));
    if let (Some(given), Some(name)) = (merged.given.get("namespaces"), ignored_but_listed) {
        problems.push(format!("{given}: {name} is also among ignored-namespaces; take it out of one"));
    }
    problems
}
