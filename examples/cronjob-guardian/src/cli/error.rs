//! Why a command ends early.

pub enum CliError {
    /// The command line or the settings are invalid. Each item is one problem.
    Usage(Vec<String>),
    Failed(String),
}

impl<E: std::fmt::Display> From<E> for CliError {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}
