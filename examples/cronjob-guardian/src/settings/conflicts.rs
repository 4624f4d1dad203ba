//! Settings that are each valid, but not together.

use serde_json::Value;

use super::keys;
use super::values::Values;

pub fn conflicts(values: &Values) -> Vec<String> {
    [without_effect(values), missing(values), contradictions(values)].concat()
}

/// If another key's value disables this key, returns that other key.
fn switched_off_by(name: &str, values: &Values) -> Option<&'static str> {
    let (switch, counts) = match name.split('.').collect::<Vec<_>>()[..] {
        ["storage", database, _, ..] => ("storage.type", values.get("storage.type") == database),
        ["leader-election", part] if part != "enabled" => {
            ("leader-election.enabled", values.is_on("leader-election.enabled"))
        }
        ["metrics", "cert-name" | "cert-key"] => {
            ("metrics.cert-path", values.text("metrics.cert-path").is_some())
        }
        ["kubeconfig" | "context"] => ("dev", !values.is_on("dev")),
        _ => return None,
    };
    (!counts).then_some(switch)
}

/// Reports settings that another key disables, since the user probably forgot that key. It is not an error if a
/// flag or variable disables what a lower-ranked source sets.
fn without_effect(values: &Values) -> Vec<String> {
    let problem = |key: &keys::Key| {
        let (raw, switch) = (values.changed(key.name)?, switched_off_by(key.name, values)?);
        if values.raw(switch).is_some_and(|switch| switch.source.rank() > raw.source.rank()) {
            return None;
        }
        let state = match values.get(switch) {
            Value::Null => "not set".into(),
            state => state.to_string(),
        };
        Some(format!("{raw}: this has no effect while {switch} is {state}; change that, or remove this"))
    };
    keys::all().filter_map(problem).collect()
}

fn missing(values: &Values) -> Vec<String> {
    let (Some(raw), Some(database)) = (values.changed("storage.type"), values.text("storage.type")) else {
        return Vec::new();
    };
    let required = ["host", "database", "username"].map(|part| format!("storage.{database}.{part}"));
    let absent = required.iter().filter(|name| values.text(name).is_none());
    absent.map(|name| format!("{raw}: {database} also needs {name}")).collect()
}

fn contradictions(values: &Values) -> Vec<String> {
    let mut problems = Vec::new();
    let (usual, most) = ("history-retention.default-days", "history-retention.max-days");
    let (usual_days, most_days) = (values.count::<u32>(usual), values.count::<u32>(most));
    if let Some(raw) = values.changed(usual).or(values.changed(most)).filter(|_| usual_days > most_days) {
        problems.push(format!("{raw}: {usual} ({usual_days}) is more than {most} ({most_days})"));
    }
    if let (Some(port), Some(listen)) = (values.changed("ui.port"), values.changed("listen")) {
        problems.push(format!("{port}: the address is also set by {listen}; remove one"));
    }
    if let (Some(plain), Some(folder)) = (values.changed("plain-http"), values.changed("metrics.cert-path")) {
        problems.push(format!("{plain}: this turns TLS off, and {folder} gives a certificate; remove one"));
    }
    let ignored = values.list("ignored-namespaces");
    let ignored_but_listed = values.list("namespaces").into_iter().find(|name| ignored.contains(name));
    if let (Some(raw), Some(name)) = (values.raw("namespaces"), ignored_but_listed) {
        problems.push(format!("{raw}: {name} is also among ignored-namespaces; take it out of one"));
    }
    problems
}
