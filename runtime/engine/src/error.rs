//! The error of the public API.

/// Why the operators could not be started, or the runtime cannot answer. Its message names the cause and,
/// where there is one, the fix.
///
/// ```
/// # async fn example(client: orkestra::kube::Client) {
/// let result = orkestra::Runtime::new().run(["katalog.yaml"], client, std::future::pending()).await;
/// if let Err(error) = result {
///     eprintln!("{error}");
/// }
/// # }
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}
