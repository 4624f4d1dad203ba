//! The functions that a host adds to Go's built-ins.

use std::borrow::Cow;

use serde_json::Value;

use crate::error::BareError;

/// The functions that exist, as the parser needs to know them.
pub trait Library {
    /// Looks a function up. It shadows a built-in of the same name.
    fn signature(&self, name: &str) -> Option<Signature>;

    /// Every name, for "did you mean".
    fn names(&self) -> Vec<&str>;
}

/// Runs the functions of a [`Library`].
pub trait Functions {
    /// Calls the function with this [`Signature::id`]. A missing value arrives as null.
    ///
    /// An error that shows an argument must put it in double quotes, so that a caller who handles
    /// secrets can redact it.
    fn call(&self, id: usize, args: &[Cow<'_, Value>]) -> Result<Value, String>;

    /// The steps that the last call took beyond visiting its arguments and its result. The render is charged them.
    fn take_steps(&self) -> usize {
        0
    }

    /// Called every few thousand steps, so that the caller can let its other work go on.
    fn checkpoint(&self) {}

    /// A render has ended, after so many steps.
    fn rendered(&self, _steps: usize) {}
}

/// What is known of a function before it runs.
#[derive(Debug, Clone, Copy)]
pub struct Signature {
    /// Passed back to [`Functions::call`].
    pub id: usize,
    /// The fewest arguments it takes.
    pub min_args: usize,
    /// The most arguments it takes; `None` if it is variadic.
    pub max_args: Option<usize>,
    /// How much of its first argument it looks at. The other arguments count as read whole.
    pub subject: Subject,
}

/// How much of its first argument a function looks at.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    /// Anything in it.
    Whole,
    /// Its length, or one of its keys. All of it counts as read, but the call does not walk over it.
    Top,
    /// Only what is under these paths.
    Paths(&'static [&'static [&'static str]]),
    /// The other arguments are keys into it, and the result is what lies there, as with `index`.
    Indexed,
}

/// Checks the `written` arguments, and the one that a pipe adds, against the fewest and the most.
pub(crate) fn check_arity(
    arity: (usize, Option<usize>),
    written: usize,
    piped: bool,
) -> Result<(), BareError> {
    let given = written + usize::from(piped);
    let (min, max) = arity;
    let too_many = max.is_some_and(|max| given > max);
    if given >= min && !too_many {
        return Ok(());
    }
    let wanted = match max {
        None => format!("at least {min}"),
        Some(max) if max == min => min.to_string(),
        Some(max) => format!("{min} to {max}"),
    };
    let noun = if max.unwrap_or(min) == 1 { "argument" } else { "arguments" };
    let error = BareError::new(format!("takes {wanted} {noun}, but got {given}"));
    Err(if too_many && piped {
        error.help("the value before `|` counts as the last argument")
    } else {
        error.help("a call inside another needs parentheses, as in `not (eq .a .b)`")
    })
}
