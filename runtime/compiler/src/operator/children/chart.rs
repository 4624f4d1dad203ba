//! Compiles an item of `helm` into one declaration for each kind that its chart can make.

use std::sync::Arc;
use std::time::Duration;

use orkestra_core::chart::Chart;
use orkestra_core::operator::steps::Declaration;
use orkestra_core::{Reads, json, schema};
use orkestra_katalog::model::{Child, Helm};
use orkestra_katalog::{Code, Diagnostic, NodeKind};
use serde_json::{Value, json};

use super::declaration::{compile_part, part_label};
use super::state::ChildCompiler;
use crate::helm::scan;
use crate::operator::revision;
use crate::suggest::suggest;

const TIMEOUT: Duration = Duration::from_secs(30);
const LIST_KINDS: &str = "list each kind that it can give in `reconcile.managedResources`";

/// The declarations are in Helm's order of installing.
pub(super) fn compile_chart(
    state: &mut ChildCompiler<'_, '_>,
    child: &Child,
    helm: &Helm,
    label: &str,
    block: usize,
) -> Vec<(Child, Declaration)> {
    check_keys(state, child, helm);
    let kinds = kinds_of(state, helm);
    let files = helm.files.0.iter().map(|(path, bytes)| match str::from_utf8(bytes) {
        Ok(text) => json!([path, text]),
        Err(_) => json!([path, bytes]),
    });
    let chart = Arc::new(Chart {
        name: helm.chart.display().to_string(),
        files: helm.files.clone(),
        second_run: scan::for_second_run(&helm.files),
        digest: json::hash(&files.collect()),
        kinds: kinds.clone(),
        cluster_kinds: helm.cluster_kinds.iter().map(|kind| kind.value.clone()).collect(),
        skips_hooks: helm.skip_hooks,
        refuses_templates: !helm.allow_tpl && scan::calls_tpl(&helm.files),
        timeout: helm.timeout.map_or(TIMEOUT, |timeout| timeout.0),
    });
    let names: Vec<_> = kinds.iter().map(|at| state.kinds[*at].name.clone()).collect();
    let of_chart =
        json::hash(&json!([chart.digest, Value::from_iter(names.iter().map(ToString::to_string))]));
    let names: Vec<_> = names.iter().map(|kind| kind.name.as_str()).collect();
    let compile = |(at, kind): (usize, &usize)| {
        let part = Child { part: Some(at), ..child.clone() };
        let label = part_label(child, label, names[at], &names[..at]);
        let mut declaration = compile_part(state, &part, label, block, Some(*kind));
        // Any change of the chart can drop an object.
        revision::extend(&mut declaration.revision, &of_chart);
        revision::extend(&mut declaration.content, &of_chart);
        declaration.chart = Some(chart.clone());
        if chart.second_run.is_some() {
            // Random values are read back from wherever they are in the live object.
            state.kinds[*kind].read_by_templates = Reads::whole();
        }
        (part, declaration)
    };
    kinds.iter().enumerate().map(compile).collect()
}

fn check_keys(state: &mut ChildCompiler<'_, '_>, child: &Child, helm: &Helm) {
    let is_map = |values: &&_| matches!(values, orkestra_katalog::Node { kind: NodeKind::Map(_), .. });
    if let Some(values) = helm.values.as_ref().filter(|values| !is_map(values) && !values.is_template()) {
        let error = Diagnostic::new(
            Code::WrongType,
            values.span,
            "`values` must be a map, or a template that gives one",
        );
        state
            .compiler
            .report(error.with_help("write the values here; the chart's own values.yaml is read anyway"));
    }
    if let Some(timeout) = child.body.get("timeout").filter(|_| helm.timeout.is_some_and(|it| it.is_zero())) {
        state.compiler.report(Diagnostic::new(
            Code::Duration,
            timeout.span,
            "`timeout` must be more than zero",
        ));
    }
    if let Some(for_each) =
        child.for_each.as_ref().filter(|_| helm.release_name.is_none() && helm.namespace.is_none())
    {
        let error =
            Diagnostic::new(Code::Chart, for_each.field.span, "every item would get the same release");
        state.compiler.report(error.with_help("add a `releaseName` that reads the item"));
    }
}

/// The indexes of the child kinds that the chart may make: those in its templates, and those of `managedResources`.
fn kinds_of(state: &mut ChildCompiler<'_, '_>, helm: &Helm) -> Vec<usize> {
    let (contents, span) = (scan::contents(&helm.files), helm.chart.span);
    let mut warn = |message: String, help: &str| {
        state.compiler.report(Diagnostic::warning(Code::Chart, span, message).with_help(help));
    };
    for file in contents.hooks.iter().filter(|_| !helm.skip_hooks) {
        warn(
            format!("the chart's {file} has a hook, which is not run: a release that renders it fails"),
            "set `skipHooks: true`, and declare what must run under `jobs`, with `id` and `after`",
        );
    }
    for file in contents.unclear.iter().filter(|_| state.listed_kinds == 0) {
        warn(format!("the kind of an object in the chart's {file} is computed"), LIST_KINDS);
    }
    let mut kinds: Vec<_> = (0..state.listed_kinds).collect();
    for type_ref in &contents.kinds {
        let is_allowed = helm.cluster_kinds.iter().any(|kind| kind.value == type_ref.kind);
        if !is_allowed && schema::built_in(type_ref).is_some_and(|kind| !kind.namespaced) {
            let message = format!("the chart can make a {}, and a release that does so fails", type_ref.kind);
            let help = "it is cluster-scoped, so list it in `clusterKinds` if a CR may have one";
            state.compiler.report(Diagnostic::warning(Code::Chart, span, message).with_help(help));
            continue;
        }
        // One kind is watched in one version, and a listed one wins.
        let is_known = |at: &usize| {
            let name = &state.kinds[*at].name;
            name.may_mean(type_ref)
                || (name.group.as_deref() == Some(type_ref.group()) && name.name == type_ref.kind)
        };
        if !kinds.iter().any(is_known) {
            kinds.push(state.kind(type_ref.into()));
        }
    }
    let names: Vec<_> = kinds.iter().map(|at| state.kinds[*at].name.name.clone()).collect();
    for kind in helm.cluster_kinds.iter().filter(|kind| !names.contains(kind)) {
        let error = Diagnostic::new(
            Code::Chart,
            kind.span,
            format!("no {} was found in the chart, or in `managedResources`", kind.value),
        );
        state.compiler.report(suggest(error, kind, names.iter().map(String::as_str)));
    }
    if kinds.is_empty() {
        let error = Diagnostic::new(
            Code::Chart,
            span,
            "no kind that it may make was found in this chart's templates",
        );
        state.compiler.report(error.with_help(LIST_KINDS));
    }
    kinds.sort_by_cached_key(|at| scan::install_order(&state.kinds[*at].name.name));
    kinds
}
