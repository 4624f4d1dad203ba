//! Runs the asynchronous part of a command.

/// As much as the main thread has, since templates nest.
const STACK_SIZE: usize = 8 << 20;

/// Waits for work that talks to a cluster.
pub fn block_on<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    // One worker keeps up with any API server, and handing work between several costs more than the work. A
    // reconcile that computes for long gets a thread of its own, which needs this kind of runtime.
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).thread_stack_size(STACK_SIZE).enable_all().build();
    let runtime = runtime.map_err(|error| format!("cannot start the runtime: {error}"))?;
    let result = runtime.block_on(work);
    // A download or a name look-up that is still blocking must not hold up the exit.
    runtime.shutdown_background();
    result
}
