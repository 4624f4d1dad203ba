//! `orkestra run --dev`: a local control plane.

use std::path::Path;

use orkestra_local::{ControlPlane, Options};
use tracing::info;

use super::invocation::Invocation;
use super::reload::Loaded;
use super::supervise::supervise;
use crate::cluster::Connection;

const FOLDER: &str = ".orkestra";

pub(super) async fn run(invocation: &Invocation<'_>, loaded: Loaded) -> Result<(), String> {
    let options = Options { kubeconfig: Some(Path::new(FOLDER).join("kubeconfig")), ..Options::default() };
    let Some(plane) = invocation.stop.run_until_cancelled(ControlPlane::start(options)).await else {
        return Ok(());
    };
    let plane = plane.map_err(|error| error.to_string())?;
    // The folder holds credentials. Failing to hide it from git is no reason not to run.
    let _ = std::fs::write(Path::new(FOLDER).join(".gitignore"), "*\n");
    info!("No container really runs here: a stand-in marks Pods ready and Jobs complete");
    info!("Look inside with: {} get events", plane.kubectl_line());
    if let Some(url) = invocation.process.url.get() {
        info!("Watch the operators at {url}/");
    }
    let serve =
        async { supervise(invocation, &Connection::from_config(plane.config()).await?, loaded).await };
    let result = tokio::select! {
        result = serve => result,
        error = plane.failed() => Err(error.to_string()),
    };
    plane.stop().await;
    result
}
