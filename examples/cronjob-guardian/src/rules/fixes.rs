//! Suggests a fix for a failure, from the built-in and the monitor's patterns.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use orkestra_template::{Functions, Library, Signature, Step, Template};
use regex::Regex;
use serde_json::{Value, json};

use crate::crd::monitor::{Criteria, FixPattern};
use crate::text::head;

const VARIABLES: [&str; 5] = ["Namespace", "Name", "JobName", "ExitCode", "Reason"];

static BUILT_IN: LazyLock<Vec<FixPattern>> =
    LazyLock::new(|| serde_saphyr::from_str(include_str!("fixes.yaml")).expect("a test reads it"));

/// What patterns are matched against.
#[derive(Debug, Clone, Default)]
pub struct Failed {
    pub namespace: String,
    /// The CronJob's name.
    pub name: String,
    pub job_name: String,
    pub exit_code: Option<i32>,
    pub reason: Option<String>,
    pub logs: String,
    pub events: Vec<String>,
}

/// An invalid pattern is skipped; the monitor's status reports it.
pub fn suggest(own: &[FixPattern], failed: &Failed) -> Option<String> {
    let kept = BUILT_IN.iter().filter(|built_in| own.iter().all(|pattern| pattern.name != built_in.name));
    let mut patterns: Vec<_> = own.iter().chain(kept).collect();
    patterns.sort_by_key(|pattern| Reverse(pattern.priority));
    patterns.into_iter().find_map(|pattern| try_pattern(pattern, failed).ok().flatten())
}

/// Returns the suggestion if the pattern matches. An error begins with the path of the invalid field.
pub fn try_pattern(pattern: &FixPattern, failed: &Failed) -> Result<Option<String>, String> {
    let template = template(&pattern.suggestion).map_err(|why| format!("suggestion: {why}"))?;
    if !matches(&pattern.criteria, failed)? {
        return Ok(None);
    }
    let data = json!({
        "Namespace": failed.namespace,
        "Name": failed.name,
        "JobName": failed.job_name,
        "ExitCode": failed.exit_code,
        "Reason": failed.reason,
    });
    let text = template.render(&data, &NoFunctions).map_err(|why| format!("suggestion: {why}"))?;
    Ok(Some(head(&text, 1024).to_owned()))
}

/// Returns every error in a pattern. Each begins with the path of its field.
pub fn faults(pattern: &FixPattern) -> BTreeSet<String> {
    let failed = Failed::default();
    let Err(first) = try_pattern(pattern, &failed) else { return BTreeSet::new() };
    let earliest = [Some(first), matches(&pattern.criteria, &failed).err()];
    earliest.into_iter().chain(expressions(&pattern.criteria).map(Result::err)).flatten().collect()
}

fn matches(criteria: &Criteria, failed: &Failed) -> Result<bool, String> {
    if *criteria == Criteria::default() {
        return Err("match: it is empty, and so matches nothing".into());
    }
    if criteria.exit_code_range.is_some_and(|range| range.min > range.max) {
        return Err("match.exitCodeRange: min is above max".into());
    }
    let [in_reason, in_logs, in_events] = expressions(criteria);
    let (in_reason, in_logs, in_events) = (in_reason?, in_logs?, in_events?);
    let (code, reason) = (failed.exit_code, failed.reason.as_deref().unwrap_or_default());
    Ok(criteria.exit_code.is_none_or(|wanted| code == Some(wanted))
        && criteria
            .exit_code_range
            .is_none_or(|range| code.is_some_and(|code| (range.min..=range.max).contains(&code)))
        && criteria.reason.as_ref().is_none_or(|wanted| wanted.eq_ignore_ascii_case(reason))
        && in_reason.is_none_or(|regex| regex.is_match(reason))
        && in_logs.is_none_or(|regex| regex.is_match(&failed.logs))
        && in_events.is_none_or(|regex| failed.events.iter().any(|event| regex.is_match(event))))
}

fn expressions(criteria: &Criteria) -> [Result<Option<Regex>, String>; 3] {
    let Criteria { reason_pattern, log_pattern, event_pattern, .. } = criteria;
    [("reason", reason_pattern), ("log", log_pattern), ("event", event_pattern)].map(|(field, pattern)| {
        pattern.as_deref().map(Regex::new).transpose().map_err(|error| {
            let text = error.to_string();
            let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("match.{field}Pattern: {cause}")
        })
    })
}

fn template(source: &str) -> Result<Template, String> {
    let template = Template::parse(source, &NoFunctions).map_err(|error| error.to_string())?;
    for read in template.reads() {
        if let Some(Step::Key(key)) = read.path.first()
            && !VARIABLES.contains(&&**key)
        {
            return Err(format!("there is no .{key}, only .{}", VARIABLES.join(", .")));
        }
    }
    Ok(template)
}

/// An empty function library, which leaves only Go's built-in functions.
struct NoFunctions;

impl Library for NoFunctions {
    fn signature(&self, _: &str) -> Option<Signature> {
        None
    }

    fn names(&self) -> Vec<&str> {
        Vec::new()
    }
}

impl Functions for NoFunctions {
    fn call(&self, _: usize, _: &[Cow<'_, Value>]) -> Result<Value, String> {
        Err("there is no such function".into())
    }
}
