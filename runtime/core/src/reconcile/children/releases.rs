//! Works out what to ask of `helm` for a CR, and asks only if the last reconcile did not ask the same.

use serde_json::{Value, json};

use super::set::ChildSet;
use super::status::ChildStatus;
use crate::analysis::leaves;
use crate::chart::{self, Chart, ChartObject, Output, Release, Rendered};
use crate::expr::{Bindings, ForEach, Scope, derived_from_secrets};
use crate::operator::steps::Declaration;
use crate::reconcile::context::Context;
use crate::reconcile::render::{default_namespace, rendered_or};
use crate::schema::Schema;
use crate::{Object, World, json};

/// Takes the place of a Secret's value. It is a plain word both as it is and decoded from base64.
const STAND_IN: &str = "cmVkYWN0ZWQx";

/// A release whose conditions are true.
pub(super) struct Wanted {
    pub release: Release,
    pub key: String,
    pub bindings: Bindings,
    /// Whether its values depend on a Secret's.
    has_secrets: bool,
    /// The texts among its values that do.
    derived: Vec<String>,
}

/// The wanted releases of a chart's declaration, and whether any other is switched off.
pub(super) fn wanted_releases(
    ctx: &mut Context<'_>,
    declaration: &Declaration,
    chart: &Chart,
    children: &ChildSet,
) -> Result<(Vec<Wanted>, bool), String> {
    let mut api_versions = Vec::new();
    for kind in chart.kinds.iter().map(|at| &children.kinds[*at]) {
        match kind {
            Ok(kind) => {
                let version = &kind.type_ref.api_version;
                api_versions.extend([version.clone(), format!("{version}/{}", kind.type_ref.kind)]);
            }
            // The chart would take a kind that cannot be read for one that is not installed.
            Err(ChildStatus::Error(error)) => return Err(error.clone()),
            Err(_) => {}
        }
    }
    let (cr, import) = (ctx.cr().clone(), declaration.import);
    let repetitions =
        ctx.scope.within(import, &[], |scope| ForEach::expand(declaration.for_each.as_ref(), scope))?;
    let (mut wanted, mut has_unwanted) = (Vec::new(), false);
    for bindings in repetitions {
        let evaluate = |scope: &Scope<'_>| {
            if !declaration.when.are_true(scope)? {
                return Ok(None);
            }
            let release = release(declaration, chart, &cr, api_versions.clone(), scope)?;
            let has_secrets = scope.has_secrets()
                && declaration.body.evaluate_public(scope, Schema::any()).ok()
                    != declaration.body.evaluate(scope, Schema::any()).ok();
            let derived =
                if has_secrets { derived_from_secrets(&declaration.body, scope) } else { Vec::new() };
            let (key, bindings) = (release.key(chart), bindings.clone());
            Ok(Some(Wanted { key, release, bindings, has_secrets, derived }))
        };
        match ctx.scope.within(import, &bindings, evaluate)? {
            Some(release) => wanted.push(release),
            None => has_unwanted = true,
        }
    }
    Ok((wanted, has_unwanted))
}

fn release(
    declaration: &Declaration,
    chart: &Chart,
    cr: &Object,
    api_versions: Vec<String>,
    scope: &Scope<'_>,
) -> Result<Release, String> {
    let name = chart::release_name(&rendered_or(declaration.name.as_ref(), cr.name(), scope)?);
    let namespace = rendered_or(declaration.namespace.as_ref(), default_namespace(cr), scope)?;
    for (what, text) in [("release name", &name), ("namespace", &namespace)] {
        if !orkestra_katalog::is_dns_subdomain(text) {
            let problem = format!("{:?} is not a valid {what}", json::shorten(text, 80));
            return Err(scope.error(declaration.span, &problem));
        }
    }
    let values = match declaration.body.evaluate(scope, Schema::any())? {
        Value::Null => json!({}),
        values @ Value::Object(_) => values,
        _ => return Err(scope.error(declaration.span, "`values` must give a map")),
    };
    for text in
        leaves(&declaration.body).into_iter().filter(|text| chart.refuses_templates && text.is_untrusted())
    {
        if text.evaluate(scope)?.to_string().contains("{{") {
            let problem = "this value contains `{{`, and the chart calls `tpl`, which could run it as a template; \
                           `allowTpl: true` allows that";
            return Err(text.error(scope, problem));
        }
    }
    Ok(Release { files: chart.files.clone(), name, namespace, values, api_versions, timeout: chart.timeout })
}

/// Renders the releases of one reconcile.
pub(super) struct Renderer {
    earlier: Rendered,
    current: Rendered,
}

impl Renderer {
    pub fn new(mut earlier: Rendered) -> Self {
        // A failure may have been the machine's, so each reconcile tries again.
        earlier.0.retain(|_, output| output.is_ok());
        Self { earlier, current: Rendered::default() }
    }

    /// What the next reconcile may use.
    pub fn finish(self) -> Rendered {
        self.current
    }

    pub async fn output(&mut self, world: &dyn World, chart: &Chart, wanted: &Wanted) -> Output {
        let known = self.current.0.get(&wanted.key).cloned().or_else(|| self.earlier.0.remove(&wanted.key));
        let output = match known {
            Some(output) => output,
            None => render(world, chart, wanted).await,
        };
        self.current.0.insert(wanted.key.clone(), output.clone());
        output
    }
}

async fn render(world: &dyn World, chart: &Chart, wanted: &Wanted) -> Output {
    let mut objects = run(world, &wanted.release, wanted.has_secrets).await?;
    if !wanted.derived.is_empty() {
        // A chart can print a value in any form. If it refuses the stand-in, every text counts as secret.
        let mut release = wanted.release.clone();
        json::edit_scalars(&mut release.values, &|value| match value {
            Value::String(text) if wanted.derived.contains(text) => *value = STAND_IN.into(),
            Value::Number(number) if wanted.derived.contains(&number.to_string()) => *value = 1.into(),
            _ => {}
        });
        chart::note_derived(&mut objects, &run(world, &release, true).await.unwrap_or_default());
    }
    let mut second = None;
    if let Some(files) = chart.second_run.clone() {
        second = Some(run(world, &Release { files, ..wanted.release.clone() }, wanted.has_secrets).await?);
    }
    chart::pair(objects, second)
}

async fn run(world: &dyn World, release: &Release, has_secrets: bool) -> Result<Vec<ChartObject>, String> {
    match world.render_chart(release).await {
        Ok(output) => chart::objects_of(&output),
        Err(error) if has_secrets => Err(chart::without_helms_words(&error, &release.files)),
        Err(error) => Err(error.to_string()),
    }
}
