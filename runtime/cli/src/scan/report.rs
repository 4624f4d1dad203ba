//! Counts objects by their health, and formats the report.

use std::collections::BTreeMap;

use orkestra_core::schema::TypeRef;
use orkestra_core::{ApiError, json};
use orkestra_katalog::Location;
use orkestra_katalog::model::adapter::Health;
use serde::Serialize;
use serde_json::Value;

use super::health::{Assessment, HealthCheck};
use super::sanitize::{error_line, printable};

const MAX_LISTED: usize = 20;

/// What the installed operators say of their objects.
#[derive(Debug, Default, Serialize)]
pub struct Report {
    /// In the order of their adapters.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub operators: Vec<OperatorReport>,
}

/// One installed operator.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OperatorReport {
    operator: String,
    api_versions: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kinds: Vec<KindReport>,
}

/// One served kind.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct KindReport {
    kind: String,
    api_version: String,
    judged: bool,
    counts: BTreeMap<Health, usize>,
    /// The first few unhealthy objects, sorted by namespace and name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    unhealthy: Vec<Finding>,
    #[serde(skip_serializing_if = "is_default")]
    truncated: usize,
    #[serde(skip_serializing_if = "is_default")]
    forbidden: bool,
    #[serde(skip_serializing_if = "is_default")]
    error: String,
}

/// An unhealthy object.
#[derive(Debug, Serialize)]
pub struct Finding {
    operator: String,
    kind: String,
    #[serde(skip_serializing_if = "is_default")]
    namespace: String,
    name: String,
    state: Health,
    #[serde(skip_serializing_if = "is_default")]
    reason: String,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Counts the objects of one kind as they arrive, and keeps none but the few that are listed.
pub struct KindCounter<'a> {
    operator: &'a str,
    check: Option<&'a HealthCheck>,
    report: KindReport,
    /// The first rule that could not be evaluated.
    pub broken_rule: Option<Location>,
}

impl<'a> KindCounter<'a> {
    /// A counter with no objects.
    pub fn new(operator: &'a str, kind: &TypeRef, check: Option<&'a HealthCheck>) -> Self {
        let (api_version, kind) = (printable(&kind.api_version), printable(&kind.kind));
        let report = KindReport { kind, api_version, judged: check.is_some(), ..KindReport::default() };
        Self { operator, check, report, broken_rule: None }
    }

    /// Counts an object, given as JSON.
    pub fn add(&mut self, text: &str) {
        let judged = self.check.and_then(|check| {
            let object: Value = serde_json::from_str(text).ok()?;
            let key = ["namespace", "name"].map(|key| printable(json::text(&object, &["metadata", key])));
            Some((key, check.assess(object)))
        });
        let ([namespace, name], Assessment { state, reason, broken_rule }) = judged.unwrap_or_default();
        let report = &mut self.report;
        *report.counts.entry(state).or_default() += 1;
        self.broken_rule = self.broken_rule.take().or(broken_rule);
        if state == Health::Unhealthy {
            let at =
                report.unhealthy.partition_point(|one| (&one.namespace, &one.name) < (&namespace, &name));
            let (operator, kind) = (printable(self.operator), report.kind.clone());
            report.unhealthy.insert(at, Finding { operator, kind, namespace, name, state, reason });
            report.unhealthy.truncate(MAX_LISTED);
            report.truncated = report.counts[&state] - report.unhealthy.len();
        }
    }

    /// The report of the kind. If the list failed, it has only the error, since partial counts would look
    /// complete.
    pub fn finish(self, listed: Result<(), &ApiError>) -> KindReport {
        let Err(error) = listed else { return self.report };
        let KindReport { kind, api_version, judged, .. } = self.report;
        let forbidden = error.code == 403;
        let error = if forbidden { String::new() } else { error_line(&error.message) };
        KindReport { kind, api_version, judged, forbidden, error, ..KindReport::default() }
    }
}

impl OperatorReport {
    /// Returns `None` if no kind is served. A kind with no objects and no error is left out.
    pub fn new(operator: &str, mut kinds: Vec<KindReport>) -> Option<Self> {
        let mut api_versions = Vec::new();
        for kind in &kinds {
            if !api_versions.contains(&kind.api_version) {
                api_versions.push(kind.api_version.clone());
            }
        }
        kinds.retain(|kind| !kind.counts.is_empty() || kind.forbidden || !kind.error.is_empty());
        (!api_versions.is_empty()).then(|| Self { operator: printable(operator), api_versions, kinds })
    }
}

impl Report {
    /// The report for people.
    pub fn text(&self) -> String {
        let mut lines =
            vec!["OPERATORS  (advisory — operator-reported state; no CR spec content)".to_owned()];
        if self.operators.is_empty() {
            lines.push("  no known operator is installed".into());
        }
        for OperatorReport { operator, api_versions, kinds } in &self.operators {
            lines.push(format!("  {operator} ({})", api_versions.join(", ")));
            for kind in kinds {
                lines.push(format!("    {:15} {}", kind.kind, kind.summary()));
                for Finding { namespace, name, reason, .. } in &kind.unhealthy {
                    let slash = if namespace.is_empty() { "" } else { "/" };
                    lines.push(format!("      ✗ {namespace}{slash}{name}  {reason}").trim_end().to_owned());
                }
                if kind.truncated > 0 {
                    lines.push(format!("      … +{} more unhealthy", kind.truncated));
                }
            }
        }
        lines.join("\n")
    }
}

impl KindReport {
    fn summary(&self) -> String {
        if self.forbidden {
            "list forbidden — `orkestra scan --print-rbac` prints the role".into()
        } else if !self.error.is_empty() {
            format!("list failed: {}", self.error)
        } else if !self.judged {
            format!("{} (not assessed)", self.counts.values().sum::<usize>())
        } else {
            let counts = self.counts.iter().map(|(state, count)| format!("{count} {state:?}").to_lowercase());
            counts.collect::<Vec<_>>().join(", ")
        }
    }
}
