//! Compiled templates, and the context that they are evaluated in.

mod input;
mod scope;
mod secrets;
mod selector;
mod text;

pub(crate) use input::Input;
pub(crate) use scope::{Bindings, Definitions, FIRST_SENTINEL, Scope, UserNote, first_user_note};
pub(crate) use secrets::{Secrets, without_quotes, without_values};
pub(crate) use selector::{ForEach, Selector};
pub(crate) use text::{Needs, Text, Tree};
