//! Reduces an explanation for readers who may see a CR's status and Events, but not its spec or other objects.

use super::explanation::{Check, Explanation};

pub(super) const WITHHELD: &str = "[withheld]";

impl Explanation {
    /// Removes the values that conditions and filters have read, except those from status, Events and the
    /// CR's identity.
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
    if !check.has_public_value {
        check.value.iter_mut().for_each(|value| *value = WITHHELD.into());
    }
    check.test = std::mem::take(&mut check.public_test);
    check.error.iter_mut().for_each(|error| *error = "it cannot be evaluated".into());
}
