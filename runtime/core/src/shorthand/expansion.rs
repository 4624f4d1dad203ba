//! The inputs of one entry.

use std::collections::BTreeMap;

use orkestra_katalog::shorthand::{Fields, Shorthand};
use serde_json::Value;

/// What an expansion knows beyond the entry's own fields.
#[derive(Debug, Clone, Copy)]
pub struct Context<'a> {
    /// The CR's name.
    pub cr_name: &'a str,
    /// Labels that only this CR's Pods carry.
    pub pod_owner: &'a BTreeMap<String, String>,
    /// The Katalog's `profiles` block, rendered; null if there is none.
    pub profiles: &'a Value,
}

/// The state of one expansion. Each step takes its keys out of `fields`.
pub(super) struct Expansion<'a> {
    pub shorthand: Shorthand,
    pub context: &'a Context<'a>,
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub fields: Fields,
}
