//! A value during a render, cheap to pass around.

use std::ops::Deref;
use std::rc::Rc;

use serde_json::Value;

use crate::error::Fault;
use crate::limits::Budget;

#[derive(Clone)]
pub(super) enum Held<'a> {
    /// Part of the data or of the template.
    Borrowed(&'a Value),
    /// A computed boolean or number.
    Scalar(Value),
    /// A number from a library function, whose caller cannot know whether it will be whole.
    Amount(Value),
    /// A computed string, list or map.
    Shared(Rc<Value>),
}

impl<'a> Held<'a> {
    pub const MISSING: Self = Held::Borrowed(&Value::Null);

    pub fn new(value: impl Into<Value>) -> Self {
        match value.into() {
            large @ (Value::String(_) | Value::Array(_) | Value::Object(_)) => Held::Shared(Rc::new(large)),
            scalar => Held::Scalar(scalar),
        }
    }

    /// The part that `select` finds: borrowed if this is, else copied at the budget's expense.
    pub fn part<E>(
        &self,
        budget: &mut Budget,
        select: impl for<'v> FnOnce(&'v Value) -> Result<&'v Value, E>,
        on_fault: impl FnOnce(Fault) -> E,
    ) -> Result<Held<'a>, E> {
        if let Held::Borrowed(value) = self {
            return select(value).map(Held::Borrowed);
        }
        let part = select(self)?;
        budget.visit(part).map_err(on_fault)?;
        Ok(Held::new(part.clone()))
    }

    pub fn into_value(self) -> Value {
        match self {
            Held::Borrowed(value) => value.clone(),
            Held::Scalar(value) | Held::Amount(value) => value,
            Held::Shared(value) => Rc::unwrap_or_clone(value),
        }
    }
}

impl Deref for Held<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        match self {
            Held::Borrowed(value) => value,
            Held::Scalar(value) | Held::Amount(value) => value,
            Held::Shared(value) => value,
        }
    }
}
