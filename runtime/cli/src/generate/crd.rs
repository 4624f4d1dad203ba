//! `orkestra generate crd`.

use std::collections::BTreeMap;

use orkestra::internal::Files;
use orkestra_compiler::Program;
use orkestra_core::schema::crd;
use serde_json::Value;

use crate::terminal;

pub fn crd(files: &Files) -> Result<(), String> {
    let program = files.load()?;
    let crds = crds(&program);
    if crds.is_empty() {
        return Err("no entry has a `schema` or a `crdFile`".into());
    }
    terminal::print(crate::render::yaml(&crds)?.trim_end());
    for name in program.converted_crds() {
        terminal::complain(&format!(
            "note: {name} cannot convert until the runtime has put its webhook's address into it"
        ));
    }
    Ok(())
}

/// The CRDs of the entries, each once.
pub(super) fn crds(program: &Program) -> Vec<Value> {
    let crds = program.operators.iter().flat_map(|operator| operator.installation.crds());
    let by_name: BTreeMap<_, _> = crds.map(|manifest| (crd::name(&manifest.body), &manifest.body)).collect();
    by_name.into_values().cloned().map(without_server_fields).collect()
}

/// A CRD that was saved from a cluster has fields that another would refuse.
pub fn without_server_fields(mut crd: Value) -> Value {
    if let Some(metadata) = crd.get_mut("metadata").and_then(Value::as_object_mut) {
        metadata.retain(|key, _| ["name", "labels", "annotations"].contains(&key.as_str()));
    }
    crd.as_object_mut().map(|crd| crd.remove("status"));
    crd
}
