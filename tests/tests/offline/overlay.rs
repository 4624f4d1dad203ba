//! The `overlay` of a shorthand.
