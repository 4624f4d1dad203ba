//! Compiled templates, and the context that they are evaluated in.

mod access;
pub mod cast;
pub mod condition;
mod derived;
mod input;
mod scope;
mod secrets;
mod selector;
mod text;
mod view;

pub(crate) use access::Part;
pub(crate) use derived::derived_from_secrets;
pub use input::Input;
pub use scope::{Bindings, Definitions, Scope};
pub use secrets::Secrets;
pub(crate) use secrets::{without_quotes, without_values};
pub(crate) use selector::FLAGS;
pub use selector::{ForEach, Selector, leads_to_flag};
pub use text::{Needs, Text, Tree};
pub use view::{FIRST_SENTINEL, RETURN, ResultMode, UserFunction, YIELD, first_user_function};
