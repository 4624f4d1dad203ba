//! Gives each declared input its value: from the command line for a Katalog, from `with` for a Motif.

use std::collections::HashMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::input_limits;
use crate::diagnostic::excerpt;
use crate::model::{Import, Input, InputType, Katalog};
use crate::node::prints_as;
use crate::report::Report;
use crate::{Code, Diagnostic, Node, NodeKind, Scalar, Sources, Span, did_you_mean, parse_duration, yaml};

/// Fills in each Katalog's `input_values`. An input with no value and no default is null.
pub(super) fn set(katalogs: &mut [Katalog], given: &IndexMap<String, Value>, report: &mut Report) {
    // After an error, the declaration may have been in a part that was removed.
    if report.errors() == 0 {
        let inputs = katalogs.iter().flat_map(|katalog| &katalog.inputs);
        let declared: IndexSet<&str> = inputs.map(|input| input.name.as_str()).collect();
        for name in given.keys().filter(|name| !declared.contains(name.as_str())) {
            report.add(unknown(name, None, &declared, "Katalog"));
        }
    }
    for katalog in katalogs {
        check_declarations(&katalog.inputs, report);
        for input in &katalog.inputs {
            let value = match given.get(input.name.as_str()).filter(|value| !value.is_null()) {
                Some(value) => convert(input, value.clone(), None, input.name.span, report),
                None => {
                    let help =
                        format!("set it with `--set {}=VALUE` or `--values FILE`", excerpt(&input.name));
                    default(input, input.name.span, &help, report).to_json()
                }
            };
            input_limits::check_value(input, &value, input.name.span, report);
            katalog.input_values.insert(input.name.value.clone(), value);
        }
    }
}

/// Checks an import's `with` against the Motif's inputs, and adds the defaults.
pub(super) fn bind(import: &mut Import, inputs: &[Input], is_complete: bool, report: &mut Report) {
    check_declarations(inputs, report);
    let declared: IndexSet<&str> = inputs.iter().map(|input| input.name.as_str()).collect();
    let mut misspelt = Vec::new();
    for name in import.with.keys().filter(|name| is_complete && !declared.contains(name.as_str())) {
        report.add_with(|_| {
            misspelt.extend(did_you_mean(name, declared.iter().copied()));
            unknown(name, Some(name.span), &declared, "Motif")
        });
    }
    for input in inputs {
        if let Some(node) = import.with.get_mut(&input.name) {
            convert_node(input, node, report);
        } else if misspelt.contains(&input.name.as_str()) {
            import.with.insert(input.name.clone(), Node::default());
        } else {
            let node = default(input, import.motif.span, "give it a value under `with`", report);
            import.with.insert(input.name.clone(), node);
        }
        if let Some(node) = import.with.get(&input.name).filter(|node| !node.is_template()) {
            input_limits::check_value(input, &node.to_json(), node.span, report);
        }
        // The default is also used when a template renders nothing.
        let is_templated = import.with.get(&input.name).is_some_and(Node::is_template);
        let mut input = input.clone();
        if let Some(mut default) = input.default.clone().filter(|_| is_templated) {
            convert_node(&input, &mut default, report);
            input.default = Some(default);
        }
        import.inputs.push(input);
    }
}

fn check_declarations(inputs: &[Input], report: &mut Report) {
    inputs.iter().for_each(|input| input_limits::check_bounds(input, report));
    let mut seen = HashMap::new();
    for name in inputs.iter().map(|input| &input.name) {
        if let Some(first) = seen.insert(name.as_str(), name.span) {
            report.add_with(|sources| yaml::duplicate_key(first, name, sources));
        }
    }
}

fn unknown(name: &str, span: Option<Span>, declared: &IndexSet<&str>, owner: &str) -> Diagnostic {
    let help = match did_you_mean(name, declared.iter().copied()) {
        Some(similar) => format!("did you mean `{similar}`?"),
        None => format!("declare it under the {owner}'s `inputs`, or leave it out"),
    };
    Diagnostic::new(Code::UnknownInput, span, format!("the {owner} has no input `{}`", excerpt(name)))
        .with_help(help)
}

/// The value of an input that was not set. If it is required, the error has this `span` and `help`.
fn default(input: &Input, span: Span, help: &str, report: &mut Report) -> Node {
    if input.required && input.default.is_none() {
        let message = format!("the input `{}` needs a value", excerpt(&input.name));
        report.add(Diagnostic::new(Code::MissingInput, span, message).with_help(help));
    }
    let mut node = input.default.clone().unwrap_or_default();
    convert_node(input, &mut node, report);
    node
}

/// Converts a value that a file gives to the declared type. A template has no type until it is rendered.
fn convert_node(input: &Input, node: &mut Node, report: &mut Report) {
    if input.r#type.is_none() {
        if let NodeKind::Scalar(scalar) = &mut node.kind
            && input.is_text()
        {
            scalar.value = scalar.text.clone().into();
        }
        return node.keep_spelling();
    }
    if node.is_null() || node.is_template() {
        return;
    }
    let value = convert(input, node.to_json(), node.as_str(), node.span, report);
    match (&mut node.kind, value) {
        (NodeKind::Scalar(Scalar { text, .. }), Value::Array(_) | Value::Object(_)) => {
            if let Some(parsed) = parse(text) {
                *node = at(parsed, node.span);
            }
        }
        (NodeKind::Scalar(scalar), value) => scalar.value = value,
        _ => {}
    }
}

/// Sets the position of `node`, and of everything in it, to `span`.
fn at(node: Node, span: Span) -> Node {
    match node.kind {
        NodeKind::List(items) => Node::list(items.into_iter().map(|item| at(item, span)).collect(), span),
        NodeKind::Map(map) => Node::map(
            map.into_iter().map(|(key, item)| (crate::Text::new(key.value, span), at(item, span))).collect(),
            span,
        ),
        kind => Node { kind, span },
    }
}

fn parse(text: &str) -> Option<Node> {
    yaml::parse_documents("", text, &mut Sources::default()).ok()?.pop()
}

/// `value` as the input's type. `written` is its text in a file, which keeps `1.10` from becoming `1.1`.
fn convert(input: &Input, value: Value, written: Option<&str>, span: Span, report: &mut Report) -> Value {
    let Some(wanted) = input.r#type else {
        let like_default = input.default.as_ref().and_then(|default| type_of(&default.to_json()));
        let like_default = like_default.filter(|_| value.is_string());
        let converted = like_default.and_then(|wanted| cast(&value, None, wanted));
        let is_lossless = |new: &Value| value.as_str().is_some_and(|text| prints_as(new, text));
        return converted.filter(is_lossless).unwrap_or(value);
    };
    cast(&value, written, wanted).unwrap_or_else(|| {
        let expected = match wanted {
            InputType::String => "text",
            InputType::Int => "a whole number",
            InputType::Float => "a number",
            InputType::Bool => "`true` or `false`",
            InputType::List => "a list, such as `[a, b]`",
            InputType::Map => "a map, such as `{a: b}`",
            InputType::Duration => "a duration, such as `30s` or `1h30m`",
        };
        let message = format!("the value of the input `{}` has the wrong type", excerpt(&input.name));
        report.add(Diagnostic::new(Code::WrongType, span, message).with_help(format!("give it {expected}")));
        value
    })
}

fn type_of(value: &Value) -> Option<InputType> {
    Some(match value {
        Value::Null => return None,
        Value::Bool(_) => InputType::Bool,
        Value::Number(number) if number.is_f64() => InputType::Float,
        Value::Number(_) => InputType::Int,
        Value::String(_) => InputType::String,
        Value::Array(_) => InputType::List,
        Value::Object(_) => InputType::Map,
    })
}

fn cast(value: &Value, written: Option<&str>, wanted: InputType) -> Option<Value> {
    let value = match (value, wanted) {
        (_, InputType::Duration) => {
            let text = cast(value, written, InputType::String)?;
            return parse_duration(text.as_str()?).is_ok().then_some(text);
        }
        (Value::Bool(_) | Value::Number(_), InputType::String) => {
            written.map_or_else(|| value.to_string(), str::to_owned).into()
        }
        (Value::String(text), InputType::List | InputType::Map) => parse(text)?.to_json(),
        (Value::String(text), InputType::Int | InputType::Float | InputType::Bool) => yaml::typed(text),
        _ => value.clone(),
    };
    let found = type_of(&value)?;
    (found == wanted || (found, wanted) == (InputType::Int, InputType::Float)).then_some(value)
}
