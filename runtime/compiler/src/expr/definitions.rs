//! Compiles the user's template functions (`notes`), and the inputs of an entry's Motifs.

use std::collections::{HashMap, HashSet};

use orkestra_core::expr::{Input, Needs, RETURN, ResultMode, UserFunction, YIELD, first_user_function};
use orkestra_katalog::model::{Import, Note};
use orkestra_katalog::{Code, Diagnostic, Node, NodeKind, Text};
use orkestra_template::{Template, is_template};

use super::compiler::Compiler;
use crate::digraph::dependency_order;

/// Each nested call of a user's function uses as much stack as rendering a template does.
const LONGEST_CHAIN: usize = 20;

/// Compiles the user's functions and the `with` of each import, in dependency order.
pub(crate) fn compile_definitions(
    compiler: &mut Compiler<'_>,
    imports: &[Import],
) -> (Vec<UserFunction>, Vec<Vec<Input>>) {
    let declared = compiler.functions.user.clone();
    let mut functions = Vec::new();
    // The graph has a node for each function, then one for the `with` of each import.
    let mut dependencies: Vec<Vec<usize>> = Vec::new();
    for &(function, import) in &declared {
        check_function_name(compiler, &function.name);
        check_params(compiler, function);
        compiler.in_function = Some(function);
        let template = compiler.within(import, |compiler| compiler.parse(&function.expression));
        compiler.in_function = None;
        let output = result_mode(compiler, function, template.as_ref());
        let inputs = import.map(|at| declared.len() + at);
        dependencies.push(template.iter().flat_map(functions_called).chain(inputs).collect());
        functions.push(UserFunction { template, import, is_random: false, output });
    }
    for import in imports {
        let is_templated = |name| import.with.get(name).and_then(Node::as_str).is_some_and(is_template);
        let defaults =
            import.inputs.iter().filter(|input| is_templated(&input.name)).flat_map(|input| &input.default);
        dependencies.push(
            import
                .with
                .values()
                .chain(defaults)
                .flat_map(|node| functions_called_in(compiler, node))
                .collect(),
        );
    }

    compiler.input_dependencies = vec![HashMap::new(); imports.len()];
    let mut withs = vec![Vec::new(); imports.len()];
    for at in order_definitions(compiler, &dependencies, imports) {
        if let Some(import) = at.checked_sub(declared.len()) {
            withs[import] = compile_inputs(compiler, import, &imports[import]);
        } else if let Some(template) = &functions[at].template {
            let (function, import) = declared[at];
            let record = |compiler: &mut Compiler<'_>| compiler.record(template, &function.expression);
            compiler.function_dependencies[at] =
                compiler.deferred(|compiler| compiler.within(import, record)).1;
            functions[at].is_random = compiler.function_dependencies[at].needs.any_of(Needs::RANDOM);
        }
    }
    (functions, withs)
}

fn functions_called_in(compiler: &Compiler<'_>, node: &Node) -> Vec<usize> {
    match &node.kind {
        NodeKind::Null => Vec::new(),
        NodeKind::Scalar(scalar) => {
            compiler.try_parse(&scalar.text).iter().flat_map(functions_called).collect()
        }
        NodeKind::List(items) => items.iter().flat_map(|item| functions_called_in(compiler, item)).collect(),
        NodeKind::Map(map) => map.values().flat_map(|item| functions_called_in(compiler, item)).collect(),
    }
}

/// Sorts the nodes in dependency order. If they have a cycle or nest too deeply, reports that and returns
/// none.
fn order_definitions(
    compiler: &mut Compiler<'_>,
    dependencies: &[Vec<usize>],
    imports: &[Import],
) -> Vec<usize> {
    let functions = &compiler.functions.user;
    let describe = |at: usize| match functions.get(at) {
        Some((function, _)) => (function.name.span, format!("the note `{}`", function.name.value)),
        None => (imports[at - functions.len()].motif.span, "the `with` of this import".to_owned()),
    };
    let error = match dependency_order(dependencies) {
        Ok(order) => {
            let mut depths = vec![0; order.len()];
            let too_deep = order.iter().copied().find(|&at| {
                depths[at] = 1 + dependencies[at].iter().map(|used| depths[*used]).max().unwrap_or(0);
                depths[at] > LONGEST_CHAIN
            });
            let Some((span, what)) = too_deep.map(describe) else { return order };
            let message = format!("{what} goes past the limit of {LONGEST_CHAIN} notes that call each other");
            Diagnostic::new(Code::Limit, span, message).with_help("write some of them out in their callers")
        }
        Err(at) => {
            let (span, what) = describe(at);
            let help = match imports {
                [] => "a note cannot call itself, directly or through other notes",
                _ => {
                    "a function cannot call itself, and `with` cannot call a function of the Motif that it is for"
                }
            };
            Diagnostic::new(Code::NoteCycle, span, format!("{what} depends on itself")).with_help(help)
        }
    };
    compiler.report(error);
    Vec::new()
}

fn check_function_name(compiler: &mut Compiler<'_>, name: &Text) {
    let first = compiler.functions.user[compiler.functions.by_name[name.as_str()][0]].0.name.span;
    let problem = if !is_identifier(name) {
        "must be letters, digits and `_`, and not start with a digit".to_owned()
    } else if compiler.sources.location(first) != compiler.sources.location(name.span) {
        format!("is already declared at {}", compiler.sources.location(first))
    } else {
        return;
    };
    let message = format!("the note name `{}` {problem}", name.value);
    compiler.report(Diagnostic::new(Code::NoteName, name.span, message).with_help("give it another name"));
}

fn check_params(compiler: &mut Compiler<'_>, function: &Note) {
    let mut seen = HashSet::new();
    for name in &function.params {
        let problem = match seen.insert(name.as_str()) {
            false => "is listed twice",
            true if is_identifier(name) => continue,
            true => "must be letters, digits and `_`, and not start with a digit",
        };
        let message = format!("the parameter `{}` {problem}", name.value);
        let help = "give each a name of its own, such as `host`, and read it as `$host`";
        compiler.report(Diagnostic::new(Code::NoteName, name.span, message).with_help(help));
    }
}

fn result_mode(compiler: &mut Compiler<'_>, function: &Note, template: Option<&Template>) -> ResultMode {
    let calls = template.map(Template::calls).unwrap_or_default();
    match [RETURN, YIELD].map(|id| calls.iter().any(|call| call.id == id)) {
        [false, false] => ResultMode::Printed,
        [true, false] => ResultMode::Returned,
        [returns, true] => {
            if returns {
                let message = format!("the note `{}` has both `return` and `yield`", function.name.value);
                let help = "`return` gives one value and `yield` builds a list: keep one of them";
                compiler.report(Diagnostic::new(Code::Template, function.name.span, message).with_help(help));
            }
            ResultMode::Yielded
        }
    }
}

fn compile_inputs(compiler: &mut Compiler<'_>, at: usize, import: &Import) -> Vec<Input> {
    let mut inputs = Vec::new();
    for (name, node) in &import.with {
        let declared = import.inputs.iter().find(|input| input.name == *name);
        let templated = declared.filter(|_| node.as_str().is_some_and(is_template));
        let (input, dependencies) = compiler.deferred(|compiler| Input {
            name: name.value.clone(),
            value: compiler.tree(node, false),
            default: templated
                .and_then(|input| input.default.as_ref())
                .map(|node| compiler.tree(node, false)),
            required_at: templated
                .filter(|input| input.required && input.default.is_none())
                .map(|_| node.span),
            is_text: declared.is_some_and(|input| input.is_text()),
        });
        // Every input is evaluated for each entry of the Motif, so all of them must be cached.
        compiler.reads.extend(dependencies.reads.iter().cloned());
        compiler.input_dependencies[at].insert(name.value.clone(), dependencies);
        inputs.push(input);
    }
    inputs
}

fn functions_called(template: &Template) -> impl Iterator<Item = usize> + use<> {
    template.calls().into_iter().filter_map(|call| call.id.checked_sub(first_user_function()))
}

fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}
