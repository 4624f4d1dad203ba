//! What an operator with charts needs around it: the CRDs of their kinds, permissions, and the `helm` program.

use orkestra_core::Operator;
use orkestra_core::chart::Chart;
use orkestra_core::operator::Resource;
use orkestra_core::schema::plural_of;
use orkestra_katalog::{Code, Diagnostic, Sources, Span, parse_generated};

use super::KnownKinds;
use crate::helm;

/// Learns the kinds that the charts define under `crds`.
pub(crate) fn add_chart_crds(sources: &Sources, known_kinds: &mut KnownKinds) {
    for (_, text) in sources.charts().flat_map(|(_, files)| files.texts_under("crds")) {
        let documents = parse_generated(text).unwrap_or_default();
        for crd in documents.iter().filter(|document| document["kind"] == "CustomResourceDefinition") {
            // These are never installed, so one that cannot be read only leaves its plural to be guessed.
            let _ = known_kinds.add(crd);
        }
    }
}

/// Each chart once, with the position of its item.
fn charts(operator: &Operator) -> Vec<(&Chart, Span)> {
    let declarations = operator.steps.children.declarations.iter();
    let mut charts: Vec<_> = declarations.filter_map(|it| Some((it.chart.as_deref()?, it.span))).collect();
    charts.dedup_by(|one, other| std::ptr::eq(one.0, other.0));
    charts
}

/// Gives the usual plural to each kind of a chart that no file describes. Most charts can make a kind that most
/// users never turn on, and its CRD should not be needed for the rules.
pub(crate) fn guess_resources(operator: &mut Operator) {
    let mut guessed = Vec::new();
    for (chart, _) in charts(operator) {
        for name in chart.kinds.iter().map(|at| &operator.child_kinds[*at].name) {
            let is_known = operator.access.resources.iter().any(|(known, _)| known == name);
            let Some(type_ref) = name.exact().filter(|_| !is_known) else { continue };
            let resource = Resource {
                group: type_ref.group().to_owned(),
                plural: plural_of(&type_ref.kind),
                namespaced: !chart.cluster_kinds.contains(&type_ref.kind),
                has_status: true,
                built_in: false,
            };
            guessed.push((name.clone(), resource));
        }
    }
    operator.access.resources.extend(guessed);
}

pub(crate) fn check_charts(operator: &Operator) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for (chart, span) in charts(operator) {
        let mut warn = |message: &str, help: &str| {
            warnings.push(Diagnostic::warning(Code::Chart, span, message).with_help(help));
        };
        if helm::find().is_none() {
            warn("there is no `helm` on PATH, so this chart cannot be rendered here", helm::INSTALL);
        }
        if let Some((file, _)) = chart.files.texts_under("crds").next() {
            warn(
                &format!(
                    "the chart's CRDs, such as {file}, are not installed, because all CRs would share them"
                ),
                "apply them to the cluster yourself",
            );
        }
        let mut kinds = chart.kinds.iter().map(|at| &operator.child_kinds[*at].name);
        if operator.access.rules.is_empty()
            && kinds.any(|kind| kind.group.as_deref() == Some("rbac.authorization.k8s.io"))
        {
            warn(
                "the chart can make roles or bindings, and the runtime may grant only the permissions that it has",
                "list what they grant in `runtime.rules`",
            );
        }
    }
    warnings
}
