//! Why a call fails.

use std::fmt;

use orkestra_template::{MAX_NESTING, MAX_OUTPUT, MAX_STEPS};

/// Why a function has no result.
///
/// A message shows an argument only inside double quotes, so that a caller who handles Secrets can redact it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No function has this id.
    #[error("there is no function number {0}")]
    UnknownFunction(usize),
    /// The call has too few or too many arguments.
    #[error("wrong number of arguments: write {usage}")]
    WrongArgumentCount { usage: String },
    /// An argument has the wrong type or form. The compiler turns this into a warning where it can foresee it.
    #[error("argument {}{} must be {expected}, not {found}", .index + 1, in_parentheses(.parameter))]
    WrongArgument {
        /// Counted from 0.
        index: usize,
        /// The parameter's name, unless it takes any number of arguments.
        parameter: Option<&'static str>,
        expected: Expected,
        found: String,
    },
    /// The result would be larger than a template may produce.
    #[error("the result would exceed the limit of {} MiB", MAX_OUTPUT >> 20)]
    TooLarge,
    /// The result's lists and maps would nest too deeply.
    #[error("the result would exceed the nesting limit of {MAX_NESTING}")]
    TooDeep,
    /// The call alone would take more steps than a render may.
    #[error("the call would exceed the limit of {MAX_STEPS} steps")]
    TooMuchWork,
    /// A number in the result is out of range.
    #[error("the result does not fit in 64 bits")]
    Overflow,
    /// Any other reason, which only a person needs to tell apart.
    #[error("{0}")]
    Other(String),
}

impl Error {
    pub(crate) fn other(message: impl Into<String>) -> Self {
        Self::Other(message.into())
    }
}

fn in_parentheses(parameter: &Option<&str>) -> String {
    parameter.map(|name| format!(" ({name})")).unwrap_or_default()
}

/// What a function takes for one of its parameters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Expected {
    List,
    Map,
    /// Text, a number or a boolean, described as in "a whole number".
    Scalar(&'static str),
}

impl fmt::Display for Expected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::List => "a list",
            Self::Map => "a map",
            Self::Scalar(description) => description,
        })
    }
}
