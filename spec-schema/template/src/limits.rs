//! The bounds on one render, and the accounting that enforces them.

use serde_json::Value;

use crate::error::BareError;

/// The most bytes that one render, or one function, may produce.
pub const MAX_OUTPUT: usize = 1 << 20;
/// How deep blocks, parentheses and template calls may nest, taken together.
pub const MAX_NESTING: usize = 100;
/// The most steps that one render may take.
pub const MAX_STEPS: usize = 1_000_000;

/// Handling large values costs steps too; otherwise a million steps could each copy a megabyte.
const BYTES_PER_STEP: usize = 64;
/// What visiting or copying one element costs, in bytes.
const ELEMENT_COST: usize = 16;

pub(crate) fn too_deep(what: &str) -> BareError {
    BareError::new(format!("{what} exceeds the nesting limit of {MAX_NESTING}"))
}

pub(crate) fn check_size(what: &str, bytes: usize) -> Result<(), BareError> {
    if bytes > MAX_OUTPUT {
        return Err(BareError::new(format!("{what} exceeds the size limit of {} MiB", MAX_OUTPUT >> 20)));
    }
    Ok(())
}

/// The work that a render may still do, in bytes.
pub(crate) struct Budget(usize);

impl Budget {
    pub fn new() -> Self {
        Self(MAX_STEPS * BYTES_PER_STEP)
    }

    pub fn steps_taken(&self) -> usize {
        MAX_STEPS - self.0 / BYTES_PER_STEP
    }

    pub fn steps(&mut self, count: usize) -> Result<(), BareError> {
        self.bytes(count.saturating_mul(BYTES_PER_STEP))
    }

    pub fn bytes(&mut self, count: usize) -> Result<(), BareError> {
        let left = self.0.checked_sub(count);
        self.0 = left.unwrap_or(0);
        left.map(drop).ok_or_else(|| {
            BareError::new(format!("the template exceeds the limit of {MAX_STEPS} steps"))
                .help("look for a loop that runs too often, or that handles a large value each time")
        })
    }

    /// Charges for escaping `text`, which is far slower than copying it.
    pub fn escape(&mut self, text: &str) -> Result<(), BareError> {
        self.bytes(text.len() * ELEMENT_COST)
    }

    /// Charges for one walk over, or one copy of, `value`.
    pub fn visit(&mut self, value: &Value) -> Result<(), BareError> {
        self.bytes(Size::of(value).cost)
    }

    /// Charges for a value that was just made, and checks that it is not too large or too deep.
    pub fn charge_result(&mut self, value: &Value) -> Result<(), BareError> {
        let size = Size::of(value);
        check_size("the result", size.bytes)?;
        if size.depth > MAX_NESTING {
            return Err(too_deep("the result"));
        }
        self.bytes(size.cost)
    }
}

struct Size {
    /// The length of its strings and keys, and two bytes for each element.
    bytes: usize,
    cost: usize,
    depth: usize,
}

impl Size {
    fn of(value: &Value) -> Size {
        let empty = Size { bytes: 0, cost: 0, depth: 1 };
        match value {
            Value::String(text) => Size { bytes: text.len(), cost: text.len(), depth: 0 },
            Value::Array(items) => items.iter().fold(empty, |size, item| size.with(0, ELEMENT_COST, item)),
            Value::Object(map) => {
                map.iter().fold(empty, |size, (key, item)| size.with(key.len(), 4 * ELEMENT_COST, item))
            }
            _ => Size { depth: 0, ..empty },
        }
    }

    fn with(self, key: usize, cost: usize, element: &Value) -> Size {
        let inner = Size::of(element);
        Size {
            bytes: self.bytes + key + 2 + inner.bytes,
            cost: self.cost + key + cost + inner.cost,
            depth: self.depth.max(inner.depth + 1),
        }
    }
}
