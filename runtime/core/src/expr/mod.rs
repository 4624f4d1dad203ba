//! Compiled templates, and the context that they are evaluated in.

mod access;
pub mod cast;
pub mod condition;
mod definitions;
mod derived;
mod evaluate;
mod needs;
mod query_steps;
mod scope;
mod secrets;
mod selector;
mod text;

pub(crate) use access::Part;
pub use definitions::{
    Definitions, FIRST_SENTINEL, Input, RETURN, ResultMode, UserFunction, YIELD, first_user_function,
};
pub(crate) use derived::derived_from_secrets;
pub use needs::Needs;
pub use scope::{Bindings, Scope};
pub(crate) use secrets::without_quotes;
pub use secrets::{Secrets, without_values};
pub(crate) use selector::FLAGS;
pub use selector::{ForEach, Selector, json_path_key, leads_to_flag};
pub use text::{Text, Tree};
