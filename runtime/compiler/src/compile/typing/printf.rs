//! Finds a `printf` whose format does not fit its arguments, which prints garbage and is no error.

use orkestra_core::json;
use orkestra_core::schema::Shape;
use orkestra_katalog::{Code, Diagnostic};
use serde_json::{Value, json};

use super::calls::Argument;
use super::finding;

/// Formats stand-ins, and reads Go's complaints off the result.
pub(super) fn check(format: &str, arguments: &[Argument]) -> Option<Diagnostic> {
    let stand_in = |argument: &Argument| match argument.ty.shape() {
        Shape::String => json!("1"),
        Shape::Integer => json!(1),
        Shape::Boolean => json!(true),
        _ => Value::Null,
    };
    let stand_ins: Vec<_> = arguments.iter().map(stand_in).collect();
    let printed = orkestra_template::printf(format, &stand_ins).filter(|_| !format.contains("%!"))?;
    let (problem, help) = printed.split("%!").skip(1).find_map(|complaint| {
        let (verb, cause) = complaint.split_once('(')?;
        let misfit = |found| (format!("gives {found} to `%{verb}`"), "write `%v`, which prints any value");
        Some(match cause.split(['=', ')', ' ']).next()? {
            "MISSING" | "BADINDEX" => (format!("has no argument for `%{verb}`"), "give one for each verb"),
            "EXTRA" => ("has more arguments than verbs".to_owned(), "give one for each verb"),
            "NOVERB" => ("ends in a lone `%`".to_owned(), "write `%%` for a percent sign"),
            "string" => misfit("text"),
            "int" | "int64" => misfit("a whole number"),
            "bool" => misfit("a boolean"),
            _ => return None,
        })
    })?;
    let message = format!("`printf {:?}` {problem}, and so prints `%!…`", json::shorten(format, 60));
    Some(finding(Code::ArgumentType, message).with_help(help))
}
