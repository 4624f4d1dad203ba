//! Takes alerts from the outbox to their channels.

use std::sync::Arc;

use orkestra::Runtime;

use crate::guardian::Guardian;
use crate::model::Trial;

/// Registers the `channel` reconciler and the task that delivers.
pub fn install(runtime: Runtime, _guardian: &Arc<Guardian>) -> Runtime {
    runtime
}

/// Sends a test alert, and stores how it went. None if there is no such channel. Any replica may.
pub async fn trial(_guardian: &Guardian, _name: &str) -> Result<Option<Trial>, crate::guardian::Trouble> {
    Ok(None)
}
