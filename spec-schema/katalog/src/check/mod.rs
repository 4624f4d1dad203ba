//! Checks a tree against the format's schema, reporting every mistake and leaving a tree that decodes.
//!
//! A mistake whose meaning is plain is repaired and the rest is cut out, so that one mistake gives one
//! message, and later stages can still report on what is left.

mod messages;
mod refused;
mod scalar;
mod shape;
mod unknown;

use std::sync::LazyLock;

pub(crate) use refused::unsupported;
use shape::{Block, Shape};

use crate::diagnostic::excerpt;
use crate::layout::respell;
use crate::report::Report;
use crate::{Map, Node, NodeKind, Span, Text, schema};

static KATALOG: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::katalog_schema()));
static MOTIF: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::motif_schema()));
static SIMULATION: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::simulate_schema()));
static ADAPTER: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::adapter_schema()));
static OPERATIONS: LazyLock<Shape> = LazyLock::new(|| Shape::of(&schema::operations_schema()));

/// Blocks that mean something else without one of their keys, and so are cut out whole.
const ALL_OR_NOTHING: [&str; 9] = [
    "Auth",
    "Cleanup",
    "Condition",
    "Cross",
    "EventFilter",
    "KeyFrom",
    "ManagedResource",
    "MutationRule",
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

fn check_document(document: &mut Node, shape: &'static Shape, report: &mut Report) {
    let place = Place { key: "", key_span: document.span, is_item: false, templates: false };
    Checker { report, above: Vec::new(), deletes_in_order: false }.check(document, shape, place);
}

pub(crate) fn is_template(node: &Node) -> bool {
    node.as_str().is_some_and(|text| text.contains("{{"))
}

/// Where a value stands.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// The nearest key above it; empty for the document.
    key: &'a str,
    key_span: Span,
    /// Whether it is an item of that key's list.
    is_item: bool,
    /// Whether a template may stand for it.
    templates: bool,
}

impl Place<'_> {
    fn under<'a>(&self, key: &'a Text) -> Place<'a> {
        Place { key, key_span: key.span, is_item: false, templates: self.templates }
    }

    /// What a message calls the value.
    fn name(&self) -> String {
        match (self.key, self.is_item) {
            ("", _) => "the top level".to_owned(),
            (key, true) => format!("this item of `{}`", excerpt(key)),
            (key, false) => format!("`{}`", excerpt(key)),
        }
    }
}

struct Checker<'a> {
    report: &'a mut Report,
    /// The blocks that lead to the value in hand, outermost first, each with the key that it is under.
    above: Vec<(String, &'static Block)>,
    /// Whether the latest `onDelete` has `ordered: true`.
    deletes_in_order: bool,
}

impl Checker<'_> {
    /// Checks a value, and tells whether it can stay.
    fn check(&mut self, node: &mut Node, shape: &'static Shape, place: Place<'_>) -> bool {
        if place.templates && is_template(node) && !is_one_item(node, shape) {
            return true;
        }
        let is_lone_item = matches!(shape, Shape::List(item) if item.fits(node));
        match (shape, &mut node.kind) {
            (Shape::Any, _) => true,
            (Shape::Templated(shape), _) => self.check(node, shape, Place { templates: true, ..place }),
            (Shape::Either(shapes), _) => match shapes.iter().find(|shape| shape.fits(node)) {
                Some(shape) => self.check(node, shape, place),
                None => self.refuse(node, shape, place),
            },
            (Shape::Block(block), NodeKind::Map(map)) => self.block(map, block, place),
            (Shape::Map(value), NodeKind::Map(map)) => {
                map.retain(|key, node| self.map_value(node, value, place.under(key)));
                true
            }
            (Shape::List(item), NodeKind::List(items)) => {
                items.retain_mut(|node| {
                    self.check(node, item, Place { key_span: node.span, is_item: true, ..place })
                });
                true
            }
            _ if is_lone_item => {
                if node.as_map().is_some() {
                    self.refuse(node, shape, place);
                }
                let span = node.span;
                *node = Node::list(vec![std::mem::take(node)], span);
                self.check(node, shape, place)
            }
            (_, NodeKind::Scalar(_)) if shape.is_scalar() => scalar::check(node, shape, place, self.report),
            _ => self.refuse(node, shape, place),
        }
    }

    fn refuse(&mut self, node: &Node, shape: &Shape, place: Place<'_>) -> bool {
        self.report.add_with(|_| messages::wrong_type(node, shape, place));
        false
    }

    /// A name with nothing after it declares an empty block, and is otherwise absent.
    fn map_value(&mut self, node: &mut Node, shape: &'static Shape, place: Place<'_>) -> bool {
        if node.is_null() {
            if shape.block().is_none() {
                return false;
            }
            *node = Node::map(Map::new(), place.key_span);
        }
        self.check(node, shape, place)
    }

    fn block(&mut self, map: &mut Map<Node>, block: &'static Block, place: Place<'_>) -> bool {
        respell(map, |key| block.keys.contains_key(key), self.report);
        self.above.push((if place.key.is_empty() { String::new() } else { place.name() }, block));
        if block.name == "OnDelete" {
            self.deletes_in_order = map.get("ordered").is_some_and(|ordered| ordered.to_json() == true);
        }
        let set = |key: &&String| map.get(key.as_str()).is_some_and(|node| !node.is_null());
        let mut written: Vec<&str> = block.keys.keys().filter(set).map(String::as_str).collect();
        let mut is_whole = true;
        for (mut key, mut node) in std::mem::take(map) {
            if !block.keys.contains_key(key.as_str()) {
                match self.unknown_key(&key, &node, block, &mut written) {
                    unknown::Verdict::Keep => {}
                    unknown::Verdict::ReadAs(meant) => key.value = meant.to_owned(),
                    unknown::Verdict::Ignore => continue,
                    unknown::Verdict::Cut => {
                        is_whole = false;
                        continue;
                    }
                }
            }
            let stays = match block.keys.get(key.as_str()) {
                None => true,
                Some(_) if node.is_null() => continue,
                Some(shape) => match refused::value(&block.name, &key, &node) {
                    Some(refusal) => {
                        self.report.add(refusal);
                        false
                    }
                    None => self.check(&mut node, shape, place.under(&key)),
                },
            };
            is_whole &= stays;
            if stays {
                map.insert(key, node);
            }
        }
        self.above.pop();
        let required = if self.only_names(block) { &[][..] } else { &block.required };
        for key in required.iter().filter(|key| !written.contains(&key.as_str())) {
            self.report.add_with(|_| messages::missing_key(key, block, place));
        }
        required.iter().all(|key| map.contains_key(key.as_str()))
            && (is_whole || !ALL_OR_NOTHING.contains(&block.name.as_str()))
    }

    /// Whether this is a shorthand that names an object to delete, and so needs no body.
    fn only_names(&self, block: &Block) -> bool {
        let is_named = match block.name.strip_prefix("Child.") {
            None | Some("custom") => false,
            Some(form) => self.deletes_in_order || form != "jobs",
        };
        is_named && self.above.iter().any(|(_, above)| above.name == "OnDelete")
    }
}

/// Whether a template where a list belongs can only give text, as `--port={{ .spec.port }}` does.
fn is_one_item(node: &Node, shape: &Shape) -> bool {
    let text = node.as_str().unwrap_or_default().trim();
    matches!(shape, Shape::List(item) if item.is_scalar())
        && !(text.starts_with("{{") && text.ends_with("}}"))
}
