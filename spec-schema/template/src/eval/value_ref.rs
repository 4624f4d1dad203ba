//! A value during a render, cheap to pass around.

use std::ops::Deref;
use std::rc::Rc;

use serde_json::Value;

use crate::error::BareError;
use crate::limits::Budget;

#[derive(Clone)]
pub(super) enum ValueRef<'a> {
    /// Part of the data or of the template.
    Borrowed(&'a Value),
    /// A computed boolean or number.
    Scalar(Value),
    /// A number that a library function returned. It compares with both integers and floats, because a
    /// template's author cannot know which of the two it will be.
    FunctionNumber(Value),
    /// A computed string, list or map.
    Shared(Rc<Value>),
}

impl<'a> ValueRef<'a> {
    pub const MISSING: Self = ValueRef::Borrowed(&Value::Null);

    pub fn new(value: impl Into<Value>) -> Self {
        match value.into() {
            large @ (Value::String(_) | Value::Array(_) | Value::Object(_)) => {
                ValueRef::Shared(Rc::new(large))
            }
            scalar => ValueRef::Scalar(scalar),
        }
    }

    /// The part that `select` finds: borrowed if this is, else copied and charged to the budget.
    pub fn part<E>(
        &self,
        budget: &mut Budget,
        select: impl for<'v> FnOnce(&'v Value) -> Result<&'v Value, E>,
        on_error: impl FnOnce(BareError) -> E,
    ) -> Result<ValueRef<'a>, E> {
        if let ValueRef::Borrowed(value) = self {
            return select(value).map(ValueRef::Borrowed);
        }
        let part = select(self)?;
        budget.visit(part).map_err(on_error)?;
        Ok(ValueRef::new(part.clone()))
    }

    pub fn into_value(self) -> Value {
        match self {
            ValueRef::Borrowed(value) => value.clone(),
            ValueRef::Scalar(value) | ValueRef::FunctionNumber(value) => value,
            ValueRef::Shared(value) => Rc::unwrap_or_clone(value),
        }
    }
}

impl Deref for ValueRef<'_> {
    type Target = Value;

    fn deref(&self) -> &Value {
        match self {
            ValueRef::Borrowed(value) => value,
            ValueRef::Scalar(value) | ValueRef::FunctionNumber(value) => value,
            ValueRef::Shared(value) => value,
        }
    }
}
