//! What is wrong with a field of a shorthand.

use std::fmt;

/// An invalid or missing field of a shorthand entry. It never shows a Secret's data.
#[derive(Debug)]
pub struct FieldError {
    /// The path of the field, such as `env[0].value`.
    pub field: String,
    /// The other fields that the error depends on. Each is beside `field`, or at the top of the entry.
    pub related: Vec<&'static str>,
    /// The words of the message before and after the field's path.
    prefix: &'static str,
    problem: String,
    is_missing: bool,
}

impl FieldError {
    /// An error whose message is the field's path followed by `problem`.
    pub fn new(field: impl Into<String>, problem: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            related: Vec::new(),
            prefix: "",
            problem: problem.into(),
            is_missing: false,
        }
    }

    /// A required field has no value.
    pub fn missing(field: &str) -> Self {
        Self { is_missing: true, ..Self::new(field, "is required, but is missing") }
    }

    /// One of three fields is required, and none has a value.
    pub fn all_missing([first, second, third]: [&'static str; 3]) -> Self {
        let problem = format!(", `{second}` and `{third}` is required, but all are missing");
        Self { is_missing: true, ..Self::new(first, problem) }
            .with_prefix("one of ")
            .with_related(&[second, third])
    }

    /// Names the other fields that the error depends on.
    #[must_use]
    pub fn with_related(self, related: &[&'static str]) -> Self {
        Self { related: related.to_vec(), ..self }
    }

    /// Starts the message with these words.
    #[must_use]
    pub fn with_prefix(self, prefix: &'static str) -> Self {
        Self { prefix, ..self }
    }

    /// Makes the path relative to the block that contains `parent`, which is a key or an `[index]`.
    #[must_use]
    pub fn under(self, parent: &str) -> Self {
        let dot = if self.field.is_empty() || self.field.starts_with('[') { "" } else { "." };
        Self { field: format!("{parent}{dot}{}", self.field), ..self }
    }

    /// The message. `is_rendered` says whether the fields came from templates.
    pub fn message(&self, is_rendered: bool) -> String {
        let Self { field, prefix, problem, .. } = self;
        let space = if problem.starts_with(',') { "" } else { " " };
        let or_empty = match (self.is_missing, is_rendered) {
            (false, _) => "",
            (true, false) => " or empty",
            (true, true) => " or rendered empty",
        };
        format!("{prefix}`{field}`{space}{problem}{or_empty}")
    }
}

impl fmt::Display for FieldError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message(true))
    }
}

impl std::error::Error for FieldError {}

impl serde::de::Error for FieldError {
    fn custom<T: fmt::Display>(problem: T) -> Self {
        Self::new("", problem.to_string())
    }

    fn missing_field(field: &'static str) -> Self {
        Self::missing(field)
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self::new(field, format!("is not a known field; use `overlay`, or one of: {}", known.join(", ")))
    }
}
