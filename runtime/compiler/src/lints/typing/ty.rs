//! The type of a value, as far as it is known at compile time.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use orkestra_core::json;
use orkestra_core::schema::{Schema, Shape};
use serde_json::Value;

/// How much of an expression a message shows.
const SHOWN_CHARS: usize = 80;
/// Of a longer literal, only the type is kept.
const LONGEST_LITERAL: usize = 256;

#[derive(Clone, Default)]
pub(super) enum Ty {
    #[default]
    Unknown,
    /// The top of the context.
    Root,
    /// A key of the context under which the Katalog declares the names, such as `cross`.
    Names(&'static str),
    Known(Known),
}

/// A value that fits a schema, or is missing.
#[derive(Clone)]
pub(super) struct Known {
    pub schema: Arc<Schema>,
    /// Its path, or the expression that gives it.
    pub shown: String,
    /// The kind whose schema this is a part of.
    pub owner: Rc<str>,
    pub literal: Option<Value>,
}

impl Ty {
    pub fn new(schema: Arc<Schema>, shown: String, owner: Rc<str>) -> Self {
        match schema.shape {
            Shape::Any => Self::Unknown,
            _ => Self::Known(Known { schema, shown, owner, literal: None }),
        }
    }

    /// The result of an expression.
    pub fn of(shape: Shape, written: &str) -> Self {
        Self::new(Arc::new(shape.into()), shortened(written), "".into())
    }

    pub fn literal(value: &Value, written: &str) -> Self {
        let shape = match value {
            Value::String(_) => Shape::String,
            Value::Bool(_) => Shape::Boolean,
            Value::Number(number) if number.is_f64() => Shape::Number,
            Value::Number(_) => Shape::Integer,
            _ => return Self::Unknown,
        };
        let literal = (written.len() <= LONGEST_LITERAL).then(|| value.clone());
        Self::Known(Known { schema: plain(shape), shown: shortened(written), owner: "".into(), literal })
    }

    pub fn known(&self) -> Option<&Known> {
        if let Self::Known(known) = self { Some(known) } else { None }
    }

    pub fn shape(&self) -> &Shape {
        self.known().map_or(&Schema::any().shape, |known| &known.schema.shape)
    }

    pub fn shown_as(mut self, shown: &str) -> Self {
        if let Self::Known(known) = &mut self {
            known.shown = shortened(shown);
        }
        self
    }

    /// Any element of a list, or any value of a map whose values are all alike.
    pub fn element(&self) -> Self {
        let Self::Known(known) = self else { return Self::Unknown };
        match &known.schema.shape {
            Shape::List(item) => known.part(item, "[]"),
            Shape::Object { fields, others: Some(value) } if fields.is_empty() => known.part(value, "[]"),
            _ => Self::Unknown,
        }
    }

    /// What is known of a value that is one of these two.
    pub fn either(&self, other: &Self, written: &str) -> Self {
        let is_alike = is_scalar(self.shape()) && self.shape() == other.shape();
        if is_alike { Self::of(self.shape().clone(), written) } else { Self::Unknown }
    }
}

impl Known {
    pub fn part(&self, schema: &Arc<Schema>, step: &str) -> Ty {
        Ty::new(schema.clone(), format!("{}{step}", self.shown), self.owner.clone())
    }

    /// As in "`.spec.size` is a whole number".
    pub fn described(&self) -> String {
        let shape = &self.schema.shape;
        format!(
            "`{}` is {}",
            self.shown,
            if *shape == Shape::Boolean { "a boolean" } else { shape.described() }
        )
    }
}

fn shortened(written: &str) -> String {
    json::shorten(written, SHOWN_CHARS).replace('\n', " ")
}

pub(super) fn is_collection(shape: &Shape) -> bool {
    matches!(shape, Shape::List(_) | Shape::Object { .. })
}

pub(super) fn is_scalar(shape: &Shape) -> bool {
    !is_collection(shape) && !matches!(shape, Shape::Any)
}

pub(super) fn plain(shape: Shape) -> Arc<Schema> {
    Arc::new(shape.into())
}

/// A map of these keys, and of any others if it is `open`.
pub(super) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, Arc<Schema>)>, open: bool) -> Shape {
    let fields: BTreeMap<_, _> = fields.into_iter().map(|(key, schema)| (key.to_owned(), schema)).collect();
    Shape::Object { fields, others: open.then(|| plain(Shape::Any)) }
}
