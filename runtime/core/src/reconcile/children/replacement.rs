//! Whether a child that is no longer wanted must stay, because what may replace it is not in place yet.

use std::collections::HashSet;

use serde_json::Value;

use super::roster::Named;
use super::{Roster, Standing, Target};
use crate::operator::steps::Entry;
use crate::{Object, ObjectRef};

/// A child that no entry wants.
pub(super) struct Unwanted<'a> {
    pub id: &'a str,
    pub child: &'a Object,
    /// Whether an entry still names it, and so has switched it off.
    pub is_named: bool,
    /// Whether the Katalog has changed since it was wanted, so that any entry may be the one that made it.
    pub is_of_unknown_entry: bool,
}

/// What the last reconcile wanted, if it could not make all of that.
#[derive(Debug, Default)]
pub(in crate::reconcile) struct Shortfall {
    pub wanted: HashSet<String>,
    pub missing: HashSet<String>,
}

impl Unwanted<'_> {
    fn may_come_from(&self, entry: &Entry) -> bool {
        self.is_of_unknown_entry || self.child.ownership.revision.as_ref() == Some(&entry.revision)
    }

    /// Entries with conditions may be variants of each other, one of which is wanted at a time.
    fn may_be_variant_of(&self, entry: &Entry) -> bool {
        self.is_named && !entry.when.is_empty()
    }

    /// Whether it may be among the children that an entry cannot list.
    pub fn may_be_unlisted_by(&self, entry: &Entry, named: &Named, roster: &Roster) -> bool {
        let may_be_own = !self.is_named && self.may_come_from(entry);
        let has_kind = roster.may_come_from(self.child, entry);
        match &named.obstacle {
            _ if !named.is_partial => false,
            // Its kind is not installed, and may be meant to take the place of another.
            Some(Standing::Held(_)) => may_be_own,
            Some(_) => has_kind && (may_be_own || self.may_be_variant_of(entry)),
            None => has_kind && may_be_own,
        }
    }

    /// Whether a child that could not be made may be meant to take its place.
    pub fn may_be_replaced_by(&self, entry: &Entry, missing: &Target, before: Option<&Shortfall>) -> bool {
        let (new, old) = (&missing.place, ObjectRef::of(self.child));
        let (same_kind, same_name) = (does_the_same(new, &old), new.name == old.name);
        if before
            .is_some_and(|before| before.missing.contains(&missing.id) && before.wanted.contains(self.id))
        {
            false
        } else if new.namespace != old.namespace {
            // The copies of a repeated entry stand beside each other.
            same_kind && same_name && entry.is_declared && !entry.is_repeated() && self.may_come_from(entry)
        } else if self.may_come_from(entry) {
            same_kind || (same_name && self.is_of_unknown_entry)
        } else {
            same_kind && self.may_be_variant_of(entry)
        }
    }
}

fn does_the_same(one: &ObjectRef, other: &ObjectRef) -> bool {
    let [one, other] = [one, other].map(|place| (place.kind.type_ref.group(), &place.kind.type_ref.kind));
    one == other || (one.0 == "apps" && other.0 == "apps")
}

/// Whether a spec refers to an object of this name, as a volume does to a ConfigMap.
pub(super) fn refers_to(spec: &Value, name: &str) -> bool {
    match spec {
        Value::Array(items) => items.iter().any(|item| refers_to(item, name)),
        Value::Object(map) => map.iter().any(|(key, value)| match key.as_str() {
            "metadata" => false,
            _ if key == "name" || key.ends_with("Name") => value == name,
            _ => refers_to(value, name),
        }),
        _ => false,
    }
}
