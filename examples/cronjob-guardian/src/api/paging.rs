//! Lists that come in pages.

use schemars::JsonSchema;
use serde::Serialize;

use super::input::Count;
use crate::store::Page;

pub type Limit<const DEFAULT: u32> = Count<DEFAULT, 500>;

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Paged<T> {
    pub items: Vec<T>,
    pub pagination: Pagination,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Pagination {
    /// How many items match, on all pages.
    pub total: u64,
    limit: u32,
    offset: u32,
    has_more: bool,
}

impl Pagination {
    pub fn new(Page { limit, offset }: Page, total: u64) -> Self {
        Self { total, limit, offset, has_more: u64::from(offset) + u64::from(limit) < total }
    }
}

/// One page of a list that is in memory.
pub fn cut<T>(all: Vec<T>, page: Page) -> (Vec<T>, Pagination) {
    let pagination = Pagination::new(page, all.len() as u64);
    (all.into_iter().skip(page.offset as usize).take(page.limit as usize).collect(), pagination)
}
