//! Checks a tree against the format's schema, reporting every mistake and leaving a tree that decodes.
//!
//! A mistake whose intent is clear is repaired, and any other invalid value is removed. That way one mistake
//! gives one message, and later stages can still check what is left.

mod messages;
mod position;
mod scalar;
mod shape;
mod unknown;
mod unsupported;

use std::sync::LazyLock;

use position::Position;
use serde::de::DeserializeOwned;
use shape::{Block, Shape};
use unknown::{Ancestor, Recovery};

use crate::layout::fold_spellings;
use crate::report::Report;
use crate::{Code, Diagnostic, Map, Node, NodeKind, decode, schema};

static KATALOG: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::katalog_schema()));
static MOTIF: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::motif_schema()));
static SIMULATION: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::simulate_schema()));
static ADAPTER: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::adapter_schema()));
static OPERATIONS: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::operations_schema()));

/// Blocks whose meaning would change if one of their keys were removed. An invalid key removes the whole
/// block.
const ALL_OR_NOTHING: [&str; 14] = [
    "Auth",
    "Autoscale",
    "Cleanup",
    "Condition",
    "Cross",
    "CrossSource",
    "EventFilter",
    "ImportAuth",
    "KeyFrom",
    "ManagedResource",
    "MutationRule",
    "ScaleDown",
    "ScaleUp",
    "ValidationRule",
];

pub(crate) fn check_katalog(document: &mut Node, report: &mut Report) {
    check_document(document, &KATALOG, report);
}

pub(crate) fn check_motif(document: &mut Node, report: &mut Report) {
    check_document(document, &MOTIF, report);
}

pub(crate) fn check_simulation(document: &mut Node, report: &mut Report) {
    check_document(document, &SIMULATION, report);
}

pub(crate) fn check_operations(document: &mut Node, report: &mut Report) {
    check_document(document, &OPERATIONS, report);
}

pub(crate) fn check_adapter(document: &mut Node, report: &mut Report) {
    check_document(document, &ADAPTER, report);
}

/// Builds the model from a document that has been checked.
pub(crate) fn decode_checked<T: DeserializeOwned>(document: &Node, report: &mut Report) -> Option<T> {
    decode::decode::<T, serde::de::value::Error>(document)
        .map_err(|why| report.add(Diagnostic::new(Code::Undecodable, document.span, why.to_string())))
        .ok()
}

fn check_document(document: &mut Node, shape: &'static Shape, report: &mut Report) {
    let position = Position { key: "", key_span: document.span, is_item: false, templates: false };
    Checker { report, above: Vec::new(), deletes_in_order: false }.check(document, shape, position);
}

struct Checker<'a> {
    report: &'a mut Report,
    /// The blocks that enclose the current value, outermost first.
    above: Vec<Ancestor>,
    /// Whether the latest `onDelete` has `ordered: true`.
    deletes_in_order: bool,
}

impl Checker<'_> {
    /// Checks a value, and returns whether to keep it.
    fn check(&mut self, node: &mut Node, shape: &'static Shape, position: Position<'_>) -> bool {
        if position.templates && node.is_template() && !is_one_item(node, shape) {
            return true;
        }
        let is_lone_item = matches!(shape, Shape::List(item) if item.fits(node));
        match (shape, &mut node.kind) {
            (Shape::Any, _) => true,
            (Shape::Templated(shape), _) => self.check(node, shape, Position { templates: true, ..position }),
            (Shape::Either(shapes), _) => match shapes.iter().find(|shape| shape.fits(node)) {
                Some(shape) => self.check(node, shape, position),
                None => self.report_wrong_type(node, shape, position),
            },
            (Shape::Block(block), NodeKind::Map(map)) => self.block(map, block, position),
            (Shape::Map(value), NodeKind::Map(map)) => {
                map.retain(|key, node| self.map_value(node, value, position.under(key)));
                true
            }
            (Shape::List(item), NodeKind::List(items)) => {
                items.retain_mut(|node| {
                    self.check(node, item, Position { key_span: node.span, is_item: true, ..position })
                });
                true
            }
            _ if is_lone_item => {
                if node.as_map().is_some() {
                    self.report_wrong_type(node, shape, position);
                }
                let span = node.span;
                *node = Node::list(vec![std::mem::take(node)], span);
                self.check(node, shape, position)
            }
            (_, NodeKind::Scalar(_)) if shape.is_scalar() => {
                scalar::check(node, shape, position, self.report)
            }
            _ => self.report_wrong_type(node, shape, position),
        }
    }

    fn report_wrong_type(&mut self, node: &Node, shape: &Shape, position: Position<'_>) -> bool {
        self.report.add_with(|_| messages::wrong_type(node, shape, position));
        false
    }

    /// A name without a value declares an empty block if a block is expected. Otherwise it counts as absent.
    fn map_value(&mut self, node: &mut Node, shape: &'static Shape, position: Position<'_>) -> bool {
        if node.is_null() {
            if shape.block().is_none() {
                return false;
            }
            *node = Node::map(Map::new(), position.key_span);
        }
        self.check(node, shape, position)
    }

    fn block(&mut self, map: &mut Map<Node>, block: &'static Block, position: Position<'_>) -> bool {
        fold_spellings(map, |key| block.keys.contains_key(key), self.report);
        let name = if position.key.is_empty() { String::new() } else { position.name() };
        self.above.push(Ancestor { name, is_item: position.is_item, block });
        if block.name == "OnDelete" {
            self.deletes_in_order = map.get("ordered").is_some_and(|ordered| ordered.to_json() == true);
        }
        let set = |key: &&String| map.get(key.as_str()).is_some_and(|node| !node.is_null());
        let mut written: Vec<&str> = block.keys.keys().filter(set).map(String::as_str).collect();
        let mut is_complete = true;
        for (mut key, mut node) in std::mem::take(map) {
            if !block.keys.contains_key(key.as_str()) {
                match unknown::report(&key, &node, block, &self.above, &mut written, self.report) {
                    Recovery::Keep => {}
                    Recovery::ReadAs(meant) => key.value = meant.to_owned(),
                    Recovery::Ignore => continue,
                    Recovery::Remove => {
                        is_complete = false;
                        continue;
                    }
                }
            }
            let is_kept = match block.keys.get(key.as_str()) {
                None => true,
                Some(_) if node.is_null() => continue,
                // Its nulls remove fields, and the compiler checks the rest against the schema of its kind.
                Some(_)
                    if key.as_str() == "overlay"
                        && block.shorthand().is_some()
                        && node.as_map().is_some() =>
                {
                    true
                }
                Some(shape) => match unsupported::value(&block.name, &key, &node) {
                    Some(diagnostic) => {
                        self.report.add(diagnostic);
                        false
                    }
                    None => self.check(&mut node, shape, position.under(&key)),
                },
            };
            is_complete &= is_kept;
            if is_kept {
                map.insert(key, node);
            }
        }
        self.above.pop();
        let required = if self.only_names(block) { &[][..] } else { &block.required };
        for key in required.iter().filter(|key| !written.contains(&key.as_str())) {
            self.report.add_with(|_| messages::missing_key(key, block, position));
        }
        required.iter().all(|key| map.contains_key(key.as_str()))
            && (is_complete || !ALL_OR_NOTHING.contains(&block.name.as_str()))
    }

    /// Whether this is a shorthand that names an object to delete, and so needs no body.
    fn only_names(&self, block: &Block) -> bool {
        let is_named = match block.name.strip_prefix("Child.") {
            None | Some("custom") => false,
            Some(form) => self.deletes_in_order || form != "jobs",
        };
        is_named && self.above.iter().any(|above| above.block.name == "OnDelete")
    }
}

/// Whether a template in place of a list can only give text, as `--port={{ .spec.port }}` does. It is then a
/// list of one item.
fn is_one_item(node: &Node, shape: &Shape) -> bool {
    let text = node.as_str().unwrap_or_default().trim();
    matches!(shape, Shape::List(item) if item.is_scalar())
        && !(text.starts_with("{{") && text.ends_with("}}"))
}
