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

impl<T> Paged<T> {
    /// Rows can change between the page query and the count query, so the items override a count that contradicts them.
    pub fn counted(items: Vec<T>, page: Page, count: u64) -> Self {
        let end = u64::from(page.offset) + items.len() as u64;
        let total = match items.len() {
            0 => count.min(end),
            length if length < page.limit as usize => end,
            _ => count.max(end),
        };
        Self { items, pagination: Pagination::new(page, total) }
    }
}

impl Pagination {
    pub fn new(Page { limit, offset }: Page, total: u64) -> Self {
        Self { total, limit, offset, has_more: u64::from(offset) + u64::from(limit) < total }
    }
}

/// Returns one page of an in-memory list.
pub fn cut<T>(all: Vec<T>, page: Page) -> (Vec<T>, Pagination) {
    let pagination = Pagination::new(page, all.len() as u64);
    (all.into_iter().skip(page.offset as usize).take(page.limit as usize).collect(), pagination)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_total_never_contradicts_the_items() {
        for (offset, items, count, total) in
            [(0, 0, 1, 0), (0, 1, 0, 1), (0, 1, 2, 1), (2, 2, 3, 4), (2, 2, 9, 9), (8, 0, 3, 3), (8, 0, 9, 8)]
        {
            let paged = Paged::counted(vec![(); items], Page { limit: 2, offset }, count);
            assert_eq!(paged.pagination.total, total, "{items} at {offset}, with {count} counted");
        }
    }
}
