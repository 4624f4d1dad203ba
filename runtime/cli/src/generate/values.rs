//! `orkestra generate values`.

use clap::Args;
use orkestra::internal::Files;
use orkestra_compiler::rbac::{Account, Grants, namespace};
use serde_json::{Value, json};

use super::crd::crds;
use super::values_files::{Packed, texts_as_yaml};
use crate::terminal;

/// The chart puts the release's namespace in its place.
const RELEASE_NAMESPACE: &str = "(release)";

/// The arguments of `orkestra generate values`.
#[derive(Args)]
pub struct Values {
    #[command(flatten)]
    pub(super) files: Files,
    /// Watch only this namespace, and grant rights only there; may be repeated [default: all]
    #[arg(short, long, value_name = "NAME", value_delimiter = ',', value_parser = namespace)]
    pub(super) namespace: Vec<String>,
}

impl Values {
    /// The rules of an install in the namespace `home`, after showing what is risky in them.
    pub(super) fn grants(&self, packed: &Packed, home: &str) -> Result<Grants, String> {
        let grants = Grants::of(&packed.program, &self.namespace, home)?;
        // Not the remarks on --namespace: an install brings its own role for the token checks.
        for remark in grants.remarks(&Account { namespace: home.into(), name: String::new() }, false) {
            terminal::complain(&format!("note: {remark}"));
        }
        Ok(grants)
    }
}

pub fn values(arguments: &Values) -> Result<(), String> {
    let packed = Packed::of(&arguments.files)?;
    let mut inputs = packed.inputs.as_object().into_iter().flatten();
    if let Some((name, _)) = inputs.find(|(_, value)| would_be_rounded(value)) {
        return Err(format!("Helm would round a number in the input `{name}`\nhelp: write it in quotes"));
    }
    let grants = arguments.grants(&packed, RELEASE_NAMESPACE)?;
    let values = json!({
        "katalogs": packed.katalogs,
        "inputs": packed.inputs,
        "runsHelm": packed.has_charts(),
        "namespaces": arguments.namespace,
        "crds": {"manifests": crds(&packed.program)},
        "webhooks": {"enabled": packed.program.has_webhooks(), "convertedCrds": packed.program.converted_crds()},
        "rbac": {"clusterRules": grants.cluster, "namespaceRules": grants.namespaces},
    });
    terminal::print(&format!(
        "# Made by `orkestra generate values`. Keep your own values in another file.\n{}{}",
        texts_as_yaml("files", &packed.files),
        crate::render::yaml([&values])?.trim_start_matches("---\n").trim_end()
    ));
    Ok(())
}

/// Helm reads every number as a float.
fn would_be_rounded(value: &Value) -> bool {
    match value {
        Value::Number(number) => {
            number.as_i128().is_some_and(|whole| whole.abs() > 1 << f64::MANTISSA_DIGITS)
        }
        Value::Array(items) => items.iter().any(would_be_rounded),
        Value::Object(map) => map.values().any(would_be_rounded),
        _ => false,
    }
}
