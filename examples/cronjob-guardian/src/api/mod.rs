//! The REST API and the page.

use std::sync::Arc;

use orkestra::Runtime;

use crate::guardian::Guardian;

pub fn install(runtime: Runtime, _guardian: &Arc<Guardian>) -> Runtime {
    runtime
}
