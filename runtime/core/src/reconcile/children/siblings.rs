//! Keeps the copies of a generated Secret, one in each of `toNamespaces`, at the same values.

use std::cmp::Reverse;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::{Roster, Target};
use crate::expr::Needs;
use crate::object::drift;
use crate::operator::steps::Entry;
use crate::reconcile::Pass;
use crate::{Object, World, json, well_known};

/// Whether rendering this entry once for each namespace would give each its own values.
pub(super) fn shares_values(entry: &Entry) -> bool {
    entry.to_namespaces.is_some()
        && entry.shorthand.is_some_and(|shorthand| shorthand.kind() == "Secret")
        && (entry.once || entry.body.needs().any_of(Needs::RANDOM))
}

impl<W: World> Pass<'_, W> {
    /// The copy whose values the others take. Without one, the first that is written becomes it.
    pub(super) async fn choose_original(
        &mut self,
        entry: &Entry,
        copies: &mut [Target],
        roster: &Roster,
    ) -> Result<Option<Arc<Object>>, String> {
        let mut valid = Vec::new();
        for copy in copies.iter().filter(|copy| copy.wanted && !copy.managed) {
            let Some(live) = roster.live(copy).filter(|live| self.is_ours(live)) else { continue };
            if live.unreadable.is_none() && !self.is_due_for_renewal(entry, copy, live)? {
                valid.push(live.clone());
            }
        }
        if valid.is_empty() && entry.adopt.is_some() {
            // What is adopted has its values already, so it goes ahead of what would get new ones.
            for at in 0..copies.len() {
                if copies[at].wanted && self.fetch(&copies[at].place).await?.is_some() {
                    copies[..=at].rotate_right(1);
                }
            }
        }
        Ok(valid.into_iter().min_by_key(|copy| rank(copy)))
    }
}

/// Lowest for a copy that nobody else has changed, then for the latest values, then for the oldest object.
fn rank(copy: &Object) -> impl Ord + use<> {
    let value = copy.value();
    let time = |path: &[&str]| json::text(&value["metadata"], path).parse::<Timestamp>().ok();
    (
        !drift::holds_only_our_data(copy),
        Reverse(time(&["annotations", well_known::GENERATED_AT])),
        Reverse(value["data"].as_object().map(serde_json::Map::len)),
        time(&["creationTimestamp"]),
    )
}

/// Whether a copy has the values of the original, and their age.
pub(super) fn follows(copy: &Value, original: &Value) -> bool {
    let same_mark = |mark| copy["metadata"]["annotations"][mark] == original["metadata"]["annotations"][mark];
    drift::has_entries(&copy["data"], &original["data"])
        && [well_known::GENERATED_AT, well_known::CERTIFIES].into_iter().all(same_mark)
}
