//! Compiled templates, and the context that they are evaluated in.

mod access;
mod derived;
mod input;
mod scope;
mod secrets;
mod selector;
mod text;
mod view;

pub(crate) use access::Part;
pub(crate) use derived::derived_from_secrets;
pub(crate) use input::Input;
pub(crate) use scope::{Bindings, Definitions, Scope};
pub(crate) use secrets::{Secrets, without_quotes, without_values};
pub(crate) use selector::{FLAGS, ForEach, Selector, leads_to_flag};
pub(crate) use text::{Needs, Text, Tree};
pub(crate) use view::{FIRST_SENTINEL, Output, RETURN, UserNote, YIELD, first_user_note};
