//! `orkestra explain`.

use clap::Args;
use orkestra_core::explain::{Check, Explanation, Item, State, Summary};

use crate::block_on::block_on;
use crate::inspect::{self, InspectArguments};
use crate::terminal;
use crate::terminal::Format;

#[derive(Args)]
#[command(mut_arg("namespace", |flag| flag.help("The CR's namespace [default: that of the kubeconfig]")))]
pub struct Arguments {
    /// The CR; KIND may also be its plural, or the name of the Katalog's entry
    #[arg(value_name = "KIND/NAME", value_parser = kind_and_name)]
    cr: (String, String),
    #[command(flatten)]
    inspect: InspectArguments,
    /// How to print the explanation
    #[arg(short, long, value_enum, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

fn kind_and_name(text: &str) -> Result<(String, String), String> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] if !kind.is_empty() && !name.is_empty() => Ok((kind.to_owned(), name.to_owned())),
        _ => Err("write KIND/NAME, as in database/orders".into()),
    }
}

pub fn explain(arguments: &Arguments) -> Result<(), String> {
    let (kind, name) = &arguments.cr;
    let explanation = block_on(inspect::explain(&arguments.inspect, kind, name))?;
    terminal::print(&match arguments.output {
        Format::Text => lines(&explanation).join("\n"),
        Format::Json => serde_json::to_string_pretty(&explanation).map_err(|error| error.to_string())?,
    });
    Ok(())
}

/// How a reconcile ends, in words.
pub fn describe(Summary { state, reason, .. }: &Summary) -> String {
    let words = match state {
        State::Ready => return "the pass would succeed, and the CR is ready".into(),
        State::NotReady => "the pass would succeed, and the CR is not ready",
        State::Waiting => "the pass would wait",
        State::Failed => "the pass would fail",
        State::Gated => "the pass would be gated",
        State::Idle => "there is nothing to reconcile",
        State::NotEvaluated => "not evaluated",
    };
    format!("{words}: {reason}")
}

fn lines(all: &Explanation) -> Vec<String> {
    let mut lines = vec![format!("{} ({}): {}", all.cr, all.operator, describe(&all.outcome))];
    lines.extend(all.outcome.notices.iter().map(|notice| format!("warning: {notice}")));
    if !all.changes.is_empty() {
        lines.push(format!("A reconcile now would have {}", all.changes.join(", ")));
    }
    let sections = [
        ("Subscriptions", &all.subscriptions),
        ("Gates", &all.gates),
        ("Validation", &all.rules),
        ("Children", &all.children),
        ("Patches", &all.patches),
        ("Status", &all.status),
        ("Events", &all.events),
    ];
    for (title, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
        lines.push(format!("\n{title}"));
        lines.extend(items.iter().flat_map(item_lines));
    }
    lines
}

fn item_lines(item: &Item) -> Vec<String> {
    let location = item.location.as_ref().map(|location| format!("  ({location})")).unwrap_or_default();
    let mut details = Vec::new();
    if let Some(child) = &item.child {
        let facts = [("exists", Some(child.exists)), ("current", child.current), ("ready", child.ready)];
        let known = facts.iter().filter(|(_, fact)| fact.is_some());
        let known: Vec<_> = known.map(|(name, fact)| format!("{name}: {}", mark(*fact))).collect();
        details.push(known.join(", "));
    }
    details.extend(item.on.iter().map(|on| {
        let (wanted, actual) = (on.wanted.join(", "), on.actual.join(", "));
        format!("{:3} on [{wanted}]; the outcome is {actual}", mark(Some(on.is_true)))
    }));
    details.extend(item.conditions.iter().map(check_line));
    details.extend(item.history.clone());
    let head = format!("  {:3} {}: {}{location}", mark(item.is_true), item.subject, item.result);
    [head].into_iter().chain(details.iter().map(|detail| format!("        {detail}"))).collect()
}

fn check_line(Check { clause, location, field, value, test, is_true, error, .. }: &Check) -> String {
    let found = match (error, value) {
        (Some(error), _) => format!("; it cannot be evaluated: {error}"),
        _ if field.is_empty() => String::new(),
        (None, Some(value)) => format!("; it is {value}"),
        (None, None) => "; it is missing".into(),
    };
    let asked = format!("{field} {test}");
    format!("{:3} {clause} {}{found}  ({location})", mark(*is_true), asked.trim_start())
}

fn mark(is_true: Option<bool>) -> &'static str {
    is_true.map_or("?", |is_true| if is_true { "yes" } else { "no" })
}
