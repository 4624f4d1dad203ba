//! Reduces an explanation for readers who may see a CR's status and Events, but not its spec or other objects.

use super::explanation::{Check, Explanation};

pub(super) const WITHHELD: &str = "[withheld]";

impl Explanation {
    /// Removes the values that conditions and filters have read, except those from status and Events.
    pub fn without_private_values(mut self) -> Self {
        self.changes.clone_from(&self.public_changes);
        for item in self.subscriptions.iter_mut().filter(|item| item.is_true == Some(false)) {
            item.result = "no Event for this CR matches".into();
        }
        let Self { gates, rules, children, patches, status, events, .. } = &mut self;
        let items = [gates, rules, children, patches, status, events].into_iter().flatten();
        items.flat_map(|item| &mut item.conditions).for_each(withhold);
        self
    }
}

fn withhold(check: &mut Check) {
    if !is_public(&check.field) {
        check.value.iter_mut().for_each(|value| *value = WITHHELD.into());
    }
    check.test = std::mem::take(&mut check.public_test);
    check.error.iter_mut().for_each(|error| *error = "it cannot be evaluated".into());
}

/// Whether a field is a plain path into status or an Event.
fn is_public(field: &str) -> bool {
    let is_plain = field.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    is_plain && matches!(field.trim_start_matches('.').split('.').next(), Some("status" | "events"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_paths_into_status_and_events_are_public() {
        assert!([".status.phase", "status.a-b", ".events.failure.message"].into_iter().all(is_public));
        for field in ["", ".", ".spec.status", ".statusText", ".metadata", ".status.a | default .spec.a"] {
            assert!(!is_public(field), "{field}");
        }
    }
}
