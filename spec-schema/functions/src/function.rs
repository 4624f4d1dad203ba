//! The declaration of one function.

use std::borrow::Cow;

use orkestra_template::{Signature, Subject};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::{Error, Host, Work, limits};

/// Paths into a function's first argument.
pub(crate) type Paths = &'static [&'static [&'static str]];

/// A function that templates can call, with its documentation.
#[derive(Debug, Clone)]
pub struct Function {
    /// The name that a template calls it by.
    pub name: &'static str,
    /// The names of its parameters. One that ends in `...` takes any number of arguments.
    pub parameters: Vec<&'static str>,
    /// The type of its result.
    pub result_type: ResultType,
    /// A template that uses it.
    pub example: &'static str,
    /// How much of its first argument it reads.
    pub subject: Subject,
    /// What its result depends on besides its arguments.
    pub source: Source,
    /// The heading that it is listed under.
    pub(crate) family: &'static str,
    /// What it returns, in a sentence or two.
    pub(crate) summary: &'static str,
    /// What the example renders for the sample object.
    pub(crate) example_result: &'static str,
    run: fn(&Arguments) -> Result<Value, Error>,
}

/// The type of a function's result. The compiler checks templates with it, and the tests check that it is true.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ResultType {
    /// The type depends on the arguments.
    Any,
    Text,
    Integer,
    /// An integer or a float.
    Number,
    Boolean,
    List,
    Map,
}

/// What a function's result depends on besides its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// Nothing that changes while the operators run.
    Pure,
    /// [`Host::now`].
    Clock,
    /// [`Host::fill_random`].
    Random,
}

/// Declares a function.
///
/// `usage` is its name and its parameters, separated by spaces. The example is a template and the text that it
/// renders for `help/sample.yaml`; a test runs it.
pub(crate) fn function(
    usage: &'static str,
    result_type: ResultType,
    summary: &'static str,
    (example, example_result): (&'static str, &'static str),
    run: fn(&Arguments) -> Result<Value, Error>,
) -> Function {
    let mut words = usage.split(' ');
    Function {
        name: words.next().unwrap_or_default(),
        parameters: words.collect(),
        result_type,
        example,
        subject: Subject::Whole,
        source: Source::Pure,
        family: "",
        summary,
        example_result,
        run,
    }
}

impl Function {
    /// Declares that it reads only these paths of its first argument, so that the cache can drop the rest.
    pub(crate) fn reads(self, paths: Paths) -> Self {
        Self { subject: Subject::Paths(paths), ..self }
    }

    /// Declares that it works like `index`: the other arguments are keys into the first.
    pub(crate) fn indexes(self) -> Self {
        Self { subject: Subject::Indexed, ..self }
    }

    /// Declares that it does not look into the elements of its first argument, and so takes no longer for many.
    pub(crate) fn skips_elements(self) -> Self {
        Self { subject: Subject::Top, ..self }
    }

    /// Declares that it reads the clock, or random bytes.
    pub(crate) fn uses(self, source: Source) -> Self {
        Self { source, ..self }
    }

    /// The name and the parameters, as in `trim s cutset`.
    pub fn usage(&self) -> String {
        [&[self.name], &self.parameters[..]].concat().join(" ")
    }

    /// Runs it.
    pub fn call(&self, values: &[Cow<'_, Value>], host: &dyn Host, work: &Work) -> Result<Value, Error> {
        let (min, max) = self.arity();
        if values.len() < min || max.is_some_and(|max| values.len() > max) {
            return Err(Error::WrongArgumentCount { usage: self.usage() });
        }
        let result = (self.run)(&Arguments {
            parameters: &self.parameters,
            subject: self.subject,
            values,
            host,
            work,
        })?;
        limits::check_values([&result])?;
        Ok(result)
    }

    pub(crate) fn signature(&self, id: usize) -> Signature {
        let (min_args, max_args) = self.arity();
        Signature { id, min_args, max_args, subject: self.subject }
    }

    /// The fewest and the most arguments that it takes.
    fn arity(&self) -> (usize, Option<usize>) {
        let count = self.parameters.len();
        let is_variadic = self.parameters.iter().any(|name| name.ends_with("..."));
        if is_variadic { (count - 1, None) } else { (count, Some(count)) }
    }
}
