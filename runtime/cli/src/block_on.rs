//! Runs the asynchronous part of a command.

/// Waits for work that talks to a cluster.
pub fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    // One thread keeps up with any API server, and handing work between several costs more than the work.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start the runtime: {error}"))?;
    let result = runtime.block_on(work);
    // A download or a name look-up that is still blocking must not hold up the exit.
    runtime.shutdown_background();
    result
}
