//! `orkestra diff`.

use std::process::ExitCode;

use orkestra::internal::{self};
use orkestra_core::DeletionCount;
use orkestra_core::explain::{State, printable};
use serde_json::Value;
use similar::TextDiff;

use crate::block_on::block_on;
use crate::explain::describe;
use crate::inspect::{self, Action, Approval, CrDiff, CrdDiff, Diff, Difference, InspectArguments};
use crate::terminal::{self, count};

/// The exit codes of `kubectl diff`.
const DIFFERENCES: u8 = 1;
const ERROR: u8 = 2;

pub fn diff(arguments: &InspectArguments) -> ExitCode {
    show(arguments).unwrap_or_else(|message| {
        internal::exit_code(Err(message));
        ERROR.into()
    })
}

fn show(arguments: &InspectArguments) -> Result<ExitCode, String> {
    let diff = block_on(inspect::diff(arguments))?;
    for crd in &diff.crds {
        print(&crd_section(crd)?);
    }
    for cr in &diff.crs {
        print(&section(cr)?);
    }
    print(&diff.notes.iter().map(|note| format!("note: {note}\n")).collect::<String>());
    diff.approvals.iter().for_each(|approval| print(&warning(approval)));
    print(&summary(&diff));
    if !diff.errors.is_empty() {
        let errors: Vec<_> = diff.errors.iter().map(|error| printable(error)).collect();
        return Err(format!("the diff is incomplete:\n{}", errors.join("\n")));
    }
    if !diff.crds.is_empty() || diff.crs.iter().any(|cr| !cr.differences.is_empty()) {
        return Ok(DIFFERENCES.into());
    }
    // Exit code 0 would let any change to such an operator through CI.
    match diff.crs.iter().filter(|cr| cr.outcome.state == State::NotEvaluated).count() {
        0 => Ok(ExitCode::SUCCESS),
        unknown => Err(format!("the diff is incomplete: {} may differ", count(unknown, "CR"))),
    }
}

fn print(text: &str) {
    text.split_terminator('\n').for_each(|line| terminal::print(&printable(line)));
}

fn crd_section(
    CrdDiff { operator, name, versions: [before, after], breaking, is_approved }: &CrdDiff,
) -> Result<String, String> {
    let object = format!("CustomResourceDefinition {name}");
    let mut text = format!("=== {object} ({operator})\n");
    if let Some(breaking) = breaking {
        let word = if *is_approved { "approved" } else { "breaking" };
        text.extend(breaking.changes.iter().map(|change| format!("{word}: {change}\n")));
        text.extend((!is_approved).then(|| format!("help: {}\n", breaking.advice(operator))));
    }
    Ok(text
        + &unified(&Difference {
            object,
            action: if before.is_null() { Action::Create } else { Action::Change },
            before: before.clone(),
            after: after.clone(),
        })?
        + "\n")
}

/// Nothing for a CR whose reconcile would succeed and change nothing.
fn section(cr: &CrDiff) -> Result<String, String> {
    let succeeds = matches!(cr.outcome.state, State::Ready | State::NotReady);
    if cr.differences.is_empty()
        && cr.outcome.notices.is_empty()
        && (succeeds || cr.outcome.state == State::Idle)
    {
        return Ok(String::new());
    }
    let mut text = format!("=== {} ({})\n", cr.cr, cr.operator);
    if !succeeds {
        text += &format!("{}\n", describe(&cr.outcome));
    }
    text.extend(cr.outcome.notices.iter().map(|notice| format!("warning: {notice}\n")));
    for difference in &cr.differences {
        text += &unified(difference)?;
    }
    if cr.outcome.again {
        text += "another reconcile would follow, and may change more\n";
    }
    Ok(text + "\n")
}

fn unified(Difference { object, action, before, after }: &Difference) -> Result<String, String> {
    let yaml = |value: &Value| match value {
        Value::Null => Ok(String::new()),
        value => serde_saphyr::to_string(value).map_err(|_| format!("{object} cannot be shown as YAML")),
    };
    let (before, after) = (yaml(before)?, yaml(after)?);
    let hunks = TextDiff::from_lines(&before, &after).unified_diff().to_string();
    let action = format!("{action:?}").to_lowercase();
    Ok(format!("--- {object} (live)\n+++ {object} ({action})\n{hunks}"))
}

fn warning(Approval { operator, waiting, uncounted, how }: &Approval) -> String {
    let limit = DeletionCount::LIMIT;
    let fate = match uncounted {
        None => format!("That would be held, because the change deletes from more than {limit} CRs."),
        Some(uncounted) => format!(
            "That may be held, because {} cannot be counted, and the total may be more than {limit}.",
            count(*uncounted, "other CR")
        ),
    };
    format!(
        "warning: {operator} would delete or replace objects of {}. {fate}\nhelp: to approve, {how}\n",
        count(*waiting, "CR")
    )
}

fn summary(diff: &Diff) -> String {
    let actions = [
        (Action::Create, "to create"),
        (Action::Change, "to change"),
        (Action::Replace, "to replace"),
        (Action::Prune, "to prune"),
    ];
    let states = [
        (State::Failed, "would fail"),
        (State::Waiting, "would wait"),
        (State::Gated, "gated"),
        (State::NotEvaluated, "not evaluated"),
    ];
    let differences = || diff.crs.iter().flat_map(|cr| &cr.differences);
    let actions =
        actions.map(|(action, words)| (differences().filter(|one| one.action == action).count(), words));
    let states =
        states.map(|(state, words)| (diff.crs.iter().filter(|cr| cr.outcome.state == state).count(), words));
    let [actions, states] = [actions, states].map(|counts| {
        let some = counts.iter().filter(|(number, _)| *number > 0);
        some.map(|(number, words)| format!("{number} {words}")).collect::<Vec<_>>().join(", ")
    });
    let states = if states.is_empty() { states } else { format!(" ({states})") };
    let actions = if actions.is_empty() { "no differences" } else { &actions };
    let crds = if diff.crds.is_empty() {
        String::new()
    } else {
        format!("{} to apply; ", count(diff.crds.len(), "CRD"))
    };
    format!("{crds}{}{states}: {actions}", count(diff.crs.len(), "CR"))
}
