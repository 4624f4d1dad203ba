//! `orkestra generate argocd`.

use orkestra::internal::Files;
use orkestra_compiler::Program;
use orkestra_core::schema::{self, KindName};
use serde_json::{Map, json};

use crate::terminal;

const HEALTH_CHECK: &str = include_str!("argocd_health.lua");

/// Prints a merge patch for the ConfigMap `argocd-cm`.
pub fn argocd(files: &Files) -> Result<(), String> {
    let (program, mut data) = (files.load()?, Map::new());
    for operator in &program.operators {
        let (emit, kind) = (&operator.steps.emit, &operator.primary.kind);
        // A kind without `Ready` would never be healthy.
        if !emit.status
            || !(emit.conditions || operator.steps.reconciler.is_some())
            || is_built_in(kind)
            || lacks_status(&program, kind)
        {
            continue;
        }
        let Some(group) = &kind.group else {
            return Err(format!(
                "Argo CD needs the group of {}; set `apiTypes.group` of `{}`",
                kind.name, operator.name
            ));
        };
        data.insert(format!("resource.customizations.health.{group}_{}", kind.name), HEALTH_CHECK.into());
    }
    if data.is_empty() {
        return Err("no entry writes a `Ready` condition to a custom kind".into());
    }
    let patch = serde_saphyr::to_string(&json!({"data": data})).map_err(|error| error.to_string())?;
    terminal::print(patch.trim_end());
    Ok(())
}

fn is_built_in(name: &KindName) -> bool {
    let known = schema::built_in_named(&name.name);
    known.is_some_and(|known| name.group.as_ref().is_none_or(|group| group == known.type_ref.group()))
}

/// Whether the kind's CRD is known, and has no status subresource.
fn lacks_status(program: &Program, name: &KindName) -> bool {
    let crds = super::crd::crds(program).into_iter().chain(program.crds.clone());
    let versions = crds.flat_map(|crd| schema::from_crd(&crd, name.version.as_deref()));
    versions.filter(|kind| name.may_mean(&kind.type_ref)).any(|kind| !kind.has_status)
}
