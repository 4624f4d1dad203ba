//! Finds a `printf` whose format does not fit its arguments, which prints garbage and is no error.

use orkestra_core::json;
use orkestra_core::schema::Shape;
use orkestra_katalog::{Code, Diagnostic};
use serde_json::{Value, json};

use super::walk::Argument;

/// Formats placeholders, and looks for the `%!` errors that Go's `printf` writes into its result.
pub(super) fn check(format: &str, arguments: &[Argument]) -> Option<Diagnostic> {
    let placeholder = |argument: &Argument| match argument.ty.shape() {
        Shape::String => json!("1"),
        Shape::Integer => json!(1),
        Shape::Boolean => json!(true),
        _ => Value::Null,
    };
    let placeholders: Vec<_> = arguments.iter().map(placeholder).collect();
    let printed = orkestra_template::printf(format, &placeholders).filter(|_| !format.contains("%!"))?;
    let (problem, help) = printed.split("%!").skip(1).find_map(|error| {
        let (verb, cause) = error.split_once('(')?;
        let type_mismatch =
            |found| (format!("gives {found} to `%{verb}`"), "write `%v`, which prints any value");
        Some(match cause.split(['=', ')', ' ']).next()? {
            "MISSING" | "BADINDEX" => (format!("has no argument for `%{verb}`"), "give one for each verb"),
            "EXTRA" => ("has more arguments than verbs".to_owned(), "give one for each verb"),
            "NOVERB" => ("ends in a lone `%`".to_owned(), "write `%%` for a percent sign"),
            "string" => type_mismatch("text"),
            "int" | "int64" => type_mismatch("a whole number"),
            "bool" => type_mismatch("a boolean"),
            _ => return None,
        })
    })?;
    let message = format!("`printf {:?}` {problem}, and so prints `%!…`", json::shorten(format, 60));
    Some(Diagnostic::new(Code::ArgumentType, None, message).with_help(help))
}
