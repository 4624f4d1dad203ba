//! Checks the order and the types of a call's arguments, and infers its result.

use std::borrow::Cow;
use std::ops::Range;

use orkestra_core::expr::first_user_function;
use orkestra_core::schema::Shape;
use orkestra_functions::{Error, Expected, Function, NullHost, ResultType};
use orkestra_katalog::{Code, Diagnostic};
use orkestra_template::ast::{Builtin, Callee, ExprKind, Pipeline};
use orkestra_template::{Subject, is_truthy};
use serde_json::{Value, json};

use super::comparisons::compare;
use super::printf;
use super::ty::{Known, Ty, object, plain};
use super::walk::{Argument, Walk};

/// The functions that take their main argument first here, but last in Sprig.
const UNLIKE_SPRIG: [&str; 12] = [
    "contains",
    "hasPrefix",
    "hasSuffix",
    "trimPrefix",
    "trimSuffix",
    "replace",
    "repeat",
    "split",
    "join",
    "ternary",
    "regexMatch",
    "regexFind",
];
/// The names of a first parameter that mark it as the function's main argument.
const SUBJECTS: [&str; 7] = ["s", "v", "t", "list", "map", "obj", "cond"];
/// A function is not tried with a larger number, which as a count could make it slow.
const MAX_TRIED_NUMBER: f64 = 100.0;

pub(super) fn check_call(
    walk: &mut Walk<'_>,
    function: &Callee,
    arguments: &[Argument],
    is_piped: bool,
    span: &Range<usize>,
) -> Ty {
    let id = match function {
        Callee::Builtin(builtin) => return check_builtin(walk, *builtin, arguments, span),
        Callee::Library(_, signature) => signature.id,
    };
    walk.called.extend(id.checked_sub(first_user_function()));
    let Some(function) = orkestra_functions::all().get(id) else { return Ty::Unknown };
    if let Some(warning) = wrong_order(walk, function, arguments, is_piped) {
        walk.report(span, warning);
        return Ty::Unknown;
    }
    if let Some((at, warning)) = wrong_argument(function, arguments) {
        walk.report(&arguments[at].span, warning);
        return Ty::Unknown;
    }
    let start = arguments.last().filter(|_| is_piped).map_or(span.start, |piped| piped.span.start);
    let written = walk.written(&(start..span.end));
    let shape = match (function.name, arguments, function.result_type) {
        _ if matches!(function.subject, Subject::Indexed) => return index_type(walk, arguments, span),
        ("required", [_, value], _) | ("deepCopy", [value], _) => return value.ty.clone(),
        ("first" | "last", [list], _) => return list.ty.element(),
        ("uniq" | "compact" | "rest" | "initial" | "reverse" | "without", [list, ..], _)
            if matches!(list.ty.shape(), Shape::List(_)) =>
        {
            return list.ty.clone();
        }
        ("default" | "getOr", [a, b], _) | ("ternary" | "boolTernary", [_, a, b], _) => {
            return a.ty.either(&b.ty, written);
        }
        (_, _, ResultType::Any) => Shape::Any,
        (_, _, ResultType::Text) => Shape::String,
        (_, _, ResultType::Integer) => Shape::Integer,
        (_, _, ResultType::Number) => Shape::Number,
        (_, _, ResultType::Boolean) => Shape::Boolean,
        (_, _, ResultType::List) => Shape::List(plain(Shape::Any)),
        (_, _, ResultType::Map) => object([], true),
    };
    Ty::of(shape, written)
}

/// Warns about Helm's `$_ := merge $a $b`, which relies on a change to `$a`.
pub(super) fn check_discarded(walk: &mut Walk<'_>, assignment: &Pipeline) {
    let Some(ExprKind::Call(Callee::Library(_, signature), _)) =
        assignment.commands.last().map(|last| &last.kind)
    else {
        return;
    };
    let name = orkestra_functions::all().get(signature.id).map_or("", |function| function.name);
    let variable = walk.written(&(0..assignment.span.start)).trim_end_matches([' ', ':', '=']);
    if name.starts_with("merge") && variable.ends_with("$_") {
        let message = format!("this has no effect, since `{name}` does not change its arguments");
        let warning = Diagnostic::warning(Code::BadValue, None, message);
        walk.report(
            &assignment.span,
            warning.with_help(format!("keep its result, as in `$a = {name} $a $b`")),
        );
    }
}

fn check_builtin(walk: &mut Walk<'_>, builtin: Builtin, arguments: &[Argument], span: &Range<usize>) -> Ty {
    use Builtin::{And, Eq, Ge, Gt, Html, Index, Js, Le, Len, Lt, Ne, Not, Or, Slice, UrlQuery};
    let written = walk.written(span);
    let shape = match (builtin, arguments) {
        (Index, _) => return index_type(walk, arguments, span),
        (And | Or, [first, rest @ ..]) => {
            return rest.iter().fold(first.ty.clone(), |ty, next| ty.either(&next.ty, written));
        }
        (Eq | Ne | Lt | Le | Gt | Ge, [first, rest @ ..]) => {
            for other in rest {
                if let Some(warning) = compare(builtin, &first.ty, &other.ty) {
                    walk.report(if first.is_literal { &first.span } else { &other.span }, warning);
                }
            }
            Shape::Boolean
        }
        (Slice, [list, ..]) if matches!(list.ty.shape(), Shape::List(_)) => return list.ty.clone(),
        (Builtin::Printf, [format, rest @ ..]) => {
            if let Some(warning) = format.text().and_then(|format| printf::check(format, rest)) {
                walk.report(&format.span, warning);
            }
            Shape::String
        }
        (Not, _) => Shape::Boolean,
        (Len, _) => Shape::Integer,
        (Builtin::Print | Builtin::Println | Html | Js | UrlQuery, _) => Shape::String,
        _ => Shape::Any,
    };
    Ty::of(shape, written)
}

fn index_type(walk: &mut Walk<'_>, arguments: &[Argument], span: &Range<usize>) -> Ty {
    let Some((first, keys)) = arguments.split_first() else { return Ty::Unknown };
    keys.iter().fold(first.ty.clone(), |ty, key| match key.text() {
        Some(key) if !matches!(ty.shape(), Shape::List(_)) => walk.key(&ty, key, span),
        _ => ty.element(),
    })
}

fn wrong_order(
    walk: &Walk<'_>,
    function: &Function,
    arguments: &[Argument],
    is_piped: bool,
) -> Option<Diagnostic> {
    let [first, .., last] = arguments else { return None };
    let message = if function.name == "default" {
        let is_backwards = !first.is_literal && last.is_literal && last.value().is_some_and(is_truthy);
        if !is_backwards {
            return None;
        }
        "this always gives its second argument: `default` takes the fallback first".to_owned()
    } else if !is_subject_last(function, arguments, is_piped) {
        return None;
    } else if is_piped {
        format!("a pipe gives the last argument, but the subject comes first in `{}`", function.usage())
    } else {
        format!("the arguments are in Sprig's order, but the subject comes first in `{}`", function.usage())
    };
    let shown = |argument: &Argument| {
        let written = walk.written(&argument.span);
        let is_bare = argument.is_literal || !written.contains(' ') || is_group(written);
        if is_bare { written.to_owned() } else { format!("({written})") }
    };
    let reordered = [last].into_iter().chain(&arguments[..arguments.len() - 1]).map(shown);
    let fixed =
        orkestra_core::json::shorten(&reordered.collect::<Vec<_>>().join(" "), 200).replace('\n', " ");
    Some(
        Diagnostic::new(Code::ArgumentOrder, None, message)
            .with_help(format!("write `{} {fixed}`", function.name)),
    )
}

fn is_group(written: &str) -> bool {
    written.starts_with('(') && written.ends_with(')')
}

/// Whether the function's main argument was evidently given last.
fn is_subject_last(function: &Function, arguments: &[Argument], is_piped: bool) -> bool {
    let [first, .., last] = arguments else { return false };
    let has_subject = function.parameters.first().is_some_and(|name| SUBJECTS.contains(name));
    if last.is_literal || !(UNLIKE_SPRIG.contains(&function.name) || (is_piped && has_subject)) {
        return false;
    }
    let text = first.text().unwrap_or_default();
    match function.name {
        "ternary" => {
            let is_text = |argument: &Argument| *argument.ty.shape() == Shape::String;
            first.is_literal || (arguments[..2].iter().all(is_text) && *last.ty.shape() == Shape::Boolean)
        }
        _ if !first.is_literal => false,
        "repeat" => first.value().is_some_and(Value::is_number),
        // A literal first argument makes sense if it is a list of words to search, or a text with a gap to
        // fill.
        "contains" if is_piped => !text.contains(','),
        "contains" => text.split([',', ' ', '|']).filter(|word| !word.is_empty()).count() < 2,
        "replace" => !arguments[1].text().is_some_and(|old| !old.is_empty() && text.contains(old)),
        "regexReplace" => text.len() < 2 || text.contains(['[', '\\', '^', '$', '+', '*']),
        _ => true,
    }
}

/// Calls the function with a placeholder for each argument, and reports an error that any value would cause.
fn wrong_argument(function: &Function, arguments: &[Argument]) -> Option<(usize, Diagnostic)> {
    arguments.iter().find(|argument| argument.ty.known().is_some())?;
    let rejected = |unknown: Value| {
        let placeholders =
            arguments.iter().map(|one| one.ty.known().map_or_else(|| unknown.clone(), placeholder));
        match function.call(&placeholders.map(Cow::Owned).collect::<Vec<_>>(), &NullHost, &Default::default())
        {
            Err(Error::WrongArgument { index, expected, .. }) => Some((index, expected)),
            _ => None,
        }
    };
    let (at, wanted) = rejected(Value::Null)?;
    let known = arguments.get(at)?.ty.known()?;
    let shape = &known.schema.shape;
    let is_certain = match shape {
        _ if exact(known).is_some() => true,
        Shape::List(_) => wanted != Expected::List,
        Shape::Object { .. } => wanted != Expected::Map,
        Shape::Boolean => true,
        _ => matches!(wanted, Expected::List | Expected::Map),
    };
    if !is_certain || rejected(json!(1)).is_none_or(|(again, _)| again != at) {
        return None;
    }
    let found = if exact(known).is_some() { format!("it is `{}`", known.shown) } else { known.described() };
    let message = format!("argument {} of `{}` must be {wanted}, but {found}", at + 1, function.name);
    let help = match (function.name, shape) {
        ("contains", Shape::List(_)) if at == 0 => "to look in a list, use `listHas list v`".to_owned(),
        ("concat", Shape::List(_)) => "to join lists, use `concatLists lists...`".to_owned(),
        _ => format!("write `{}`, as in `{}`", function.usage(), function.example),
    };
    Some((at, Diagnostic::new(Code::ArgumentType, None, message).with_help(help)))
}

fn exact(known: &Known) -> Option<&Value> {
    known.literal.as_ref().filter(|value| value.as_f64().is_none_or(|number| number <= MAX_TRIED_NUMBER))
}

fn placeholder(known: &Known) -> Value {
    exact(known).cloned().unwrap_or_else(|| match known.schema.shape {
        Shape::List(_) => json!([]),
        Shape::Object { .. } => json!({}),
        Shape::Boolean => json!(true),
        Shape::String => json!("1"),
        _ => json!(1),
    })
}
