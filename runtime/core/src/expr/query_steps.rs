//! The most steps that a JSONPath takes. Its library cannot be stopped, so they are counted before it runs.
//!
//! The count follows the query through the data, as if every filter held.

use std::collections::HashMap;

use jsonpath_rust::parser::model::{
    Comparable, Filter, FilterAtom, FnArg, JpQuery, Literal, Segment, Selector, Test, TestFunction,
};
use orkestra_functions::PatternCost;
use orkestra_template::MAX_STEPS;
use serde_json::Value;

use super::json_path_key;
use crate::json;

/// Anything above [`MAX_STEPS`] stands for too many.
pub(super) fn query_steps(query: &JpQuery, root: &Value) -> usize {
    let mut walk = Walk { root, steps: 0, patterns: HashMap::new() };
    walk.segments(&query.segments, root);
    walk.steps
}

/// Each method returns `None` once the steps are too many.
struct Walk<'a> {
    root: &'a Value,
    steps: usize,
    /// The library compiles each pattern once in a query.
    patterns: HashMap<&'a str, PatternCost>,
}

impl<'a> Walk<'a> {
    fn add(&mut self, steps: usize) -> Option<()> {
        self.steps = self.steps.saturating_add(steps);
        (self.steps <= MAX_STEPS).then_some(())
    }

    fn segments(&mut self, segments: &'a [Segment], start: &'a Value) -> Option<Vec<&'a Value>> {
        segments.iter().try_fold(vec![start], |nodes, segment| self.segment(segment, nodes))
    }

    fn segment(&mut self, segment: &'a Segment, mut nodes: Vec<&'a Value>) -> Option<Vec<&'a Value>> {
        let selectors = match segment {
            Segment::Selector(selector) => std::slice::from_ref(selector),
            Segment::Selectors(selectors) => selectors,
            Segment::Descendant(inner) => {
                let mut next = 0;
                while let Some(node) = nodes.get(next) {
                    nodes.extend(self.children(node)?);
                    next += 1;
                }
                return self.segment(inner, nodes);
            }
        };
        let mut found = Vec::new();
        for node in nodes {
            for selector in selectors {
                found.extend(self.selector(selector, node)?);
            }
        }
        Some(found)
    }

    fn children(&mut self, node: &'a Value) -> Option<Vec<&'a Value>> {
        let children = Vec::from_iter(json::items(node).iter().chain(json::entries(node).map(|(_, it)| it)));
        self.add(children.len()).map(|()| children)
    }

    fn selector(&mut self, selector: &'a Selector, node: &'a Value) -> Option<Vec<&'a Value>> {
        self.add(1)?;
        match selector {
            Selector::Name(name) if let Some(key) = json_path_key(name) => {
                Some(Vec::from_iter(node.get(key)))
            }
            Selector::Index(index) => {
                let at = if *index < 0 { json::items(node).len() as i64 + index } else { *index };
                Some(Vec::from_iter(usize::try_from(at).ok().and_then(|at| node.get(at))))
            }
            Selector::Filter(filter) => {
                let children = self.children(node)?;
                children.iter().try_for_each(|child| self.filter(filter, child)).map(|()| children)
            }
            _ => self.children(node),
        }
    }

    fn filter(&mut self, filter: &'a Filter, node: &'a Value) -> Option<()> {
        self.add(1)?;
        match filter {
            Filter::Or(parts) | Filter::And(parts) => {
                parts.iter().try_for_each(|part| self.filter(part, node))
            }
            Filter::Atom(FilterAtom::Filter { expr, .. }) => self.filter(expr, node),
            Filter::Atom(FilterAtom::Test { expr, .. }) => self.test(expr, node).map(drop),
            Filter::Atom(FilterAtom::Comparison(comparison)) => {
                <[_; 2]>::from(comparison.vals()).into_iter().try_for_each(|side| match side {
                    Comparable::Function(function) => self.function(function, node).map(drop),
                    _ => Some(()),
                })
            }
        }
    }

    fn test(&mut self, test: &'a Test, node: &'a Value) -> Option<Vec<&'a Value>> {
        match test {
            Test::RelQuery(segments) => self.segments(segments, node),
            Test::AbsQuery(query) => self.segments(&query.segments, self.root),
            Test::Function(function) => self.function(function, node),
        }
    }

    fn function(&mut self, function: &'a TestFunction, node: &'a Value) -> Option<Vec<&'a Value>> {
        match function {
            TestFunction::Value(argument) | TestFunction::Count(argument) => self.argument(argument, node),
            TestFunction::Length(argument) => self.argument(argument, node),
            TestFunction::Custom(_, arguments) => {
                // These look for values in lists.
                let mut product = 1_usize;
                for argument in arguments {
                    let length =
                        self.argument(argument, node)?.into_iter().map(|it| json::items(it).len()).max();
                    product = product.saturating_mul(length.unwrap_or(0).max(1));
                }
                self.add(product / 16).map(|()| Vec::new())
            }
            TestFunction::Search(text, pattern) | TestFunction::Match(text, pattern) => {
                let (text, pattern) = (self.text(text, node)?, self.text(pattern, node)?);
                let is_new = !self.patterns.contains_key(pattern);
                let cost = *self.patterns.entry(pattern).or_insert_with(|| PatternCost::of(pattern));
                self.add(if is_new { cost.to_compile() } else { 0 })?;
                self.add(4 + cost.to_search(text.len())).map(|()| Vec::new())
            }
        }
    }

    fn argument(&mut self, argument: &'a FnArg, node: &'a Value) -> Option<Vec<&'a Value>> {
        match argument {
            FnArg::Literal(_) => Some(Vec::new()),
            FnArg::Test(test) => self.test(test, node),
            FnArg::Filter(filter) => self.filter(filter, node).map(|()| Vec::new()),
        }
    }

    fn text(&mut self, argument: &'a FnArg, node: &'a Value) -> Option<&'a str> {
        if let FnArg::Literal(Literal::String(text)) = argument {
            return Some(text);
        }
        let texts = self.argument(argument, node)?.into_iter().filter_map(Value::as_str);
        Some(texts.max_by_key(|text| text.len()).unwrap_or_default())
    }
}
