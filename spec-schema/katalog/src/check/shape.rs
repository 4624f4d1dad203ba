//! The format's JSON Schema, reduced to what the checker needs.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::Schema;
use serde_json::Value;

use crate::diagnostic::one_of;
use crate::shorthand::Shorthand;
use crate::{Node, NodeKind};

/// What may be written at one position of a document.
#[derive(Clone)]
pub(crate) enum Shape {
    Any,
    Text {
        format: String,
    },
    Word {
        words: Vec<String>,
        any_case: bool,
    },
    Bool,
    Number {
        whole: bool,
        min: f64,
        max: f64,
    },
    List(Box<Shape>),
    /// A map with any keys.
    Map(Box<Shape>),
    /// A map with the keys that the format defines.
    Block(Arc<Block>),
    Either(Vec<Shape>),
    /// This value, or any value inside it, may be a template.
    Templated(Box<Shape>),
}

pub(crate) struct Block {
    /// The name of its type in the model, if it has one.
    pub name: String,
    pub keys: IndexMap<String, Shape>,
    pub required: Vec<String>,
    /// Whether other keys are allowed.
    pub open: bool,
}

impl Block {
    /// The shorthand that this block is an entry of.
    pub fn shorthand(&self) -> Option<Shorthand> {
        Shorthand::from_key(self.name.strip_prefix("Child.")?)
    }
}

impl Shape {
    pub fn of(schema: &Schema) -> Self {
        let root = schema.as_value();
        Reader { root, named: HashMap::new() }.shape(root, root["title"].as_str().unwrap_or_default())
    }

    /// Whether `node` is a scalar, list or map as this shape requires. Its contents are not checked.
    pub fn fits(&self, node: &Node) -> bool {
        match (self, &node.kind) {
            (Self::Any, _) | (Self::List(_), NodeKind::List(_)) => true,
            (Self::Map(_) | Self::Block(_), NodeKind::Map(_)) => true,
            (Self::Either(shapes), _) => shapes.iter().any(|shape| shape.fits(node)),
            (Self::Templated(shape), _) => shape.fits(node) || node.is_template(),
            (Self::List(item), NodeKind::Scalar(_)) => item.is_scalar(),
            (_, NodeKind::Scalar(_)) => self.is_scalar(),
            _ => false,
        }
    }

    pub fn is_scalar(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Word { .. } | Self::Bool | Self::Number { .. })
    }

    /// The block that is written here, if one can be.
    pub fn block(&self) -> Option<&Block> {
        match self {
            Self::Block(block) => Some(block),
            Self::Templated(shape) => shape.block(),
            Self::Either(shapes) => shapes.iter().find_map(Self::block),
            _ => None,
        }
    }

    /// What it is called in a message.
    pub fn describe(&self) -> String {
        match self {
            Self::Text { format } if format.starts_with("go-duration") => "a duration".into(),
            Self::Any | Self::Text { .. } => "text".into(),
            Self::Word { words, .. } => one_of(words.iter().map(String::as_str)),
            Self::Bool => "`true` or `false`".into(),
            Self::Number { whole: true, .. } => "a whole number".into(),
            Self::Number { .. } => "a number".into(),
            Self::List(_) => "a list".into(),
            Self::Map(_) | Self::Block(_) => "a map".into(),
            Self::Either(shapes) => shapes.iter().map(Self::describe).collect::<Vec<_>>().join(" or "),
            Self::Templated(shape) => shape.describe(),
        }
    }
}

struct Reader<'a> {
    root: &'a Value,
    named: HashMap<&'a str, Shape>,
}

fn strings(value: &Value) -> Vec<String> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str).map(str::to_owned).collect()
}

impl<'a> Reader<'a> {
    fn shape(&mut self, schema: &'a Value, name: &str) -> Shape {
        let shape = self.plain_shape(schema, name);
        if schema["x-templates"] == true { Shape::Templated(Box::new(shape)) } else { shape }
    }

    fn plain_shape(&mut self, schema: &'a Value, name: &str) -> Shape {
        if let Some(name) = schema["$ref"].as_str().and_then(|target| target.strip_prefix("#/$defs/")) {
            if !self.named.contains_key(name) {
                let shape = self.shape(&self.root["$defs"][name], name);
                self.named.insert(name, shape);
            }
            return self.named[name].clone();
        }
        let choices =
            schema["anyOf"].as_array().or(schema["oneOf"].as_array()).map_or(&[][..], Vec::as_slice);
        let words_of = |schema: &Value| [strings(&schema["enum"]), strings(&schema["const"])].concat();
        let words: Vec<_> = [schema].into_iter().chain(choices).flat_map(words_of).collect();
        if !words.is_empty() && choices.iter().all(|choice| !words_of(choice).is_empty()) {
            return Shape::Word { words, any_case: schema["x-any-case"] == true };
        }
        let mut shapes = Vec::new();
        for choice in choices.iter().filter(|choice| choice["type"] != "null") {
            shapes.push(self.shape(choice, name));
        }
        let mut types = strings(&schema["type"]);
        if types.iter().any(|kind| kind == "string") {
            types.retain(|kind| !matches!(kind.as_str(), "number" | "integer" | "boolean"));
        }
        shapes.extend(types.iter().filter_map(|kind| self.typed(kind, schema, name)));
        if shapes.len() > 1 { Shape::Either(shapes) } else { shapes.pop().unwrap_or(Shape::Any) }
    }

    fn typed(&mut self, kind: &str, schema: &'a Value, name: &str) -> Option<Shape> {
        Some(match (kind, schema["properties"].as_object()) {
            ("string", _) => Shape::Text { format: schema["format"].as_str().unwrap_or_default().into() },
            ("boolean", _) => Shape::Bool,
            ("integer" | "number", _) => {
                let widest = if schema["format"] == "uint32" { u32::MAX.into() } else { f64::INFINITY };
                Shape::Number {
                    whole: kind == "integer",
                    min: schema["minimum"].as_f64().unwrap_or(f64::NEG_INFINITY),
                    max: schema["maximum"].as_f64().unwrap_or(widest),
                }
            }
            ("array", _) => Shape::List(Box::new(self.shape(&schema["items"], ""))),
            ("object", None) => Shape::Map(Box::new(self.shape(&schema["additionalProperties"], ""))),
            ("object", Some(keys)) => Shape::Block(Arc::new(Block {
                name: name.to_owned(),
                keys: keys.iter().map(|(key, schema)| (key.clone(), self.shape(schema, ""))).collect(),
                // `else` lists what a call requires once its `include` has been replaced.
                required: [strings(&schema["required"]), strings(&schema["else"]["required"])].concat(),
                open: schema["additionalProperties"] == true,
            })),
            _ => return None,
        })
    }
}
