//! Gets a credential from an exec plugin, by the protocol `client.authentication.k8s.io`.

use std::io::{ErrorKind, IsTerminal};
use std::process::Stdio;

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::credential::{Credential, bearer, certified_key};

#[derive(Deserialize)]
struct ExecCredential {
    status: Status,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

/// Runs the plugin once. An error quotes neither its arguments nor its output, which may hold secrets.
pub async fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let program = plugin.command.as_deref().ok_or("the user's `exec` has no command")?;
    let failed = |why: &str| format!("the credential plugin {program} {why}");
    let is_interactive =
        plugin.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    if plugin.interactive_mode == Some(ExecInteractiveMode::Always) && !is_interactive {
        return Err(failed("needs a terminal"));
    }
    let mut spec = json!({"interactive": is_interactive});
    plugin.cluster.iter().for_each(|cluster| spec["cluster"] = json!(cluster));
    let info = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec});
    let child = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(
            plugin
                .env
                .iter()
                .flatten()
                .filter_map(|one| Some((one.get("name")?, one.get("value").map_or("", String::as_str)))),
        )
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let output = async { child?.wait_with_output().await }.await.map_err(|error| {
        let hint = plugin.install_hint.as_deref().filter(|_| error.kind() == ErrorKind::NotFound);
        failed(format!("cannot be run: {error}\n{}", hint.unwrap_or_default()).trim_end())
    })?;
    if !output.status.success() {
        return Err(failed(&format!("has failed ({})", output.status)));
    }
    let ExecCredential { status } = serde_saphyr::from_slice(&output.stdout)
        .map_err(|_| failed("has printed no valid ExecCredential"))?;
    credential(status).map_err(|why| failed(&format!("has printed no usable credential: {why}")))
}

fn credential(status: Status) -> Result<Credential, String> {
    let given = |text: Option<String>| text.filter(|text| !text.is_empty());
    let authorization = given(status.token).map(|token| bearer(&token)).transpose()?;
    let certificate = (given(status.client_certificate_data).zip(status.client_key_data))
        .map(|(chain, key)| certified_key(chain.as_bytes(), key.as_bytes()))
        .transpose()?;
    if authorization.is_none() && certificate.is_none() {
        return Err("it has neither a token nor a certificate with its key".into());
    }
    Ok(Credential { authorization, certificate, expires: status.expiration_timestamp })
}
