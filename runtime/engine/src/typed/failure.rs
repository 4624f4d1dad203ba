//! A reconciler's error.

use std::error::Error;
use std::fmt;

/// Why a pass failed. It becomes `status.lastError`, makes `Ready` false, and fires the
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
    /// A failure that may pass by itself. It is retried with a growing wait.
    ///
    /// ```
    /// let failure = orkestra::Failure::retry("the server is starting");
    /// # assert!(!failure.is_terminal());
    /// ```
    pub fn retry(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), terminal: false }
    }

    /// A failure that only the CR's author can mend. The reconciler is not called again until the CR's
    /// spec, labels or annotations change, or the program starts again.
    ///
    /// ```
    /// let failure = orkestra::Failure::terminal("spec.owner must not be postgres");
    /// # assert!(failure.is_terminal());
    /// ```
    pub fn terminal(message: impl fmt::Display) -> Self {
        Self { message: message.to_string(), terminal: true }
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
        let error = error.into();
        let causes =
            std::iter::successors(error.source(), |cause| (*cause).source()).map(ToString::to_string);
        // Many errors repeat their cause in their own text.
        Self::retry(causes.fold(error.to_string(), |text, cause| {
            if text.contains(&cause) { text } else { format!("{text}: {cause}") }
        }))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}
