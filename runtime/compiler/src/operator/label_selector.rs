//! Compiles `matchLabels` and `matchExpressions`.

use orkestra_core::LabelSelector;
use orkestra_core::expr::Tree;
use orkestra_katalog::model::MatchExpression;
use orkestra_katalog::{Code, Diagnostic, Map, Node, Span, Spanned, Text};
use orkestra_template::is_template;
use serde_json::{Value, json};

use crate::expr::Compiler;

/// The selector of the terms without a template, and a tree that gives a selector for each other term.
pub(super) fn compile_labels(
    compiler: &mut Compiler<'_>,
    labels: &Map<Text>,
    expressions: &[Spanned<MatchExpression>],
) -> (LabelSelector, Vec<(Tree, Span)>) {
    let under = |key: &str, tree| Tree::Map(vec![(key.to_owned(), tree)]);
    let (mut fixed, mut templated) = (Vec::new(), Vec::new());
    for (key, value) in labels {
        let name = compiler.fixed(key);
        if is_template(value) {
            templated
                .push((under("matchLabels", under(&name, Tree::OrEmpty(compiler.text(value)))), value.span));
        } else if !is_template(key) {
            fixed.push((json!({"matchLabels": {name: value.value}}), key.span));
        }
    }
    for expression in expressions {
        let MatchExpression { key, operator, values } = &expression.value;
        let values_json = values.as_ref().map_or(Value::Null, Node::to_json);
        let written = json!({"key": key.value, "operator": operator.value, "values": values_json});
        if !is_template(&written.to_string()) {
            if values.is_none() && operator.ends_with("In") {
                let message = format!("`{}` needs `values`", operator.value);
                compiler.report_if_complete(Diagnostic::new(Code::BadValue, expression.span, message));
            }
            fixed.push((json!({"matchExpressions": [written]}), expression.span));
            continue;
        }
        let mut fields = Vec::from(
            [("key", key), ("operator", operator)]
                .map(|(name, text)| (name.to_owned(), Tree::Text(compiler.text(text)))),
        );
        fields.extend(values.as_ref().map(|values| ("values".to_owned(), compiler.tree(values, true))));
        templated.push((under("matchExpressions", Tree::List(vec![Tree::Map(fields)])), expression.span));
    }
    let mut selector = LabelSelector::default();
    for (term, span) in fixed {
        match LabelSelector::parse(&term) {
            Ok(term) => selector = selector.and(&term),
            Err(problem) => compiler.report_if_complete(Diagnostic::new(Code::BadValue, span, problem)),
        }
    }
    (selector, templated)
}
