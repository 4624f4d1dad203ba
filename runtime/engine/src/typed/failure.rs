//! A reconciler's error.

use std::error::Error;
use std::fmt;

/// Why a reconcile failed. It becomes `status.lastError`, makes `Ready` false, and fires the
/// `on: [failure]` events. No child is changed.
///
/// Any error converts to one that is retried, with its chain of causes, so `?` works:
///
/// ```
/// # use orkestra::Failure;
/// fn port(text: &str) -> Result<u16, Failure> {
///     Ok(text.parse()?)
/// }
/// assert_eq!(port("x").unwrap_err().to_string(), "invalid digit found in string");
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Failure {
    message: String,
    terminal: bool,
}

impl Failure {
    /// A failure that may go away by itself, and is retried with backoff. The cause is a text or an error.
    ///
    /// ```
    /// let failure = orkestra::Failure::retry("the server is starting");
    /// # assert!(!failure.is_terminal());
    /// ```
    pub fn retry(cause: impl Into<Self>) -> Self {
        Self { terminal: false, ..cause.into() }
    }

    /// A failure that only the CR's author can fix. The reconciler is not called again until the CR's
    /// spec, labels or annotations change, or the program starts again.
    ///
    /// ```
    /// let failure = orkestra::Failure::terminal("spec.owner must not be postgres");
    /// # assert!(failure.is_terminal());
    /// ```
    pub fn terminal(cause: impl Into<Self>) -> Self {
        Self { terminal: true, ..cause.into() }
    }

    /// Whether it was made by [`Self::terminal`].
    ///
    /// ```
    /// assert!(orkestra::Failure::terminal("no").is_terminal());
    /// ```
    pub fn is_terminal(&self) -> bool {
        self.terminal
    }
}

impl<E: Into<Box<dyn Error + Send + Sync>>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error: Box<dyn Error> = error.into();
        let mut message = String::new();
        for cause in std::iter::successors(Some(&*error), |cause| (*cause).source()) {
            // The `Display` of an API error dumps the whole reply, so use only its message.
            let api_message = match cause.downcast_ref() {
                Some(kube::Error::Api(status)) => Some(status.message.clone()),
                _ => None,
            };
            let text = api_message.clone().unwrap_or_else(|| cause.to_string());
            // Many errors repeat their cause in their own text.
            if !message.contains(&text) {
                message = if message.is_empty() { text } else { format!("{message}: {text}") };
            }
            if api_message.is_some() {
                break;
            }
        }
        Self { message, terminal: false }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, thiserror::Error)]
    #[error("reading the settings")]
    struct Outer(#[source] kube::Error);

    #[test]
    fn causes_are_kept_and_an_api_error_gives_only_its_message() {
        let error = kube::Error::Api(kube::core::Status::failure("it is not there", "NotFound").boxed());
        let failure = Failure::terminal(Outer(error));
        assert_eq!(
            (&*failure.to_string(), failure.is_terminal()),
            ("reading the settings: it is not there", true)
        );
    }
}
