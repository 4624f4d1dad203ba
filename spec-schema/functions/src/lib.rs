//! The functions that Orkestra's templates can call, with readiness and cron. Internal: no stable API.
//!
//! The Katalog format and the command `orkestra notes` call these functions "notes".
//!
//! To add a function, declare it in the file of its family, under `src/families`. The parser's signature, the
//! compiler's type checks, `orkestra notes` and the tests all follow from that declaration. Then regenerate the
//! manual's page with `UPDATE_DOCS=1 cargo test -p orkestra-functions`.

mod arguments;
pub mod cron;
mod error;
mod families;
mod function;
mod help;
mod host;
mod library;
mod limits;
mod number;
pub mod readiness;
#[cfg(test)]
mod tests;
mod unsupported;
mod work;

pub use error::{Error, Expected};
pub use families::{PatternCost, VersionRange, billionths, compile_pattern, type_name};
pub use function::{Function, ResultType, Source};
pub use help::describe;
pub use host::{Host, NullHost};
pub use library::{StandardLibrary, all, call};
pub use unsupported::{advice, why_unsupported};
pub use work::Work;
