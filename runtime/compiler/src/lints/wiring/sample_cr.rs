//! Renders a template for a sample CR that has only metadata, to see what kind of value it gives.

use jiff::{SignedDuration, Timestamp};
use orkestra_core::Operator;
use orkestra_core::expr::{Scope, Text};
use orkestra_functions::Host;
use serde_json::json;

/// The namespace of that CR.
pub(super) const NAMESPACE: &str = "namespace-of-the-cr";

/// A time in the middle of its minute, hour and day, so that a second later only values that count seconds
/// differ.
const START: SignedDuration = SignedDuration::from_secs(((400 * 24 + 10) * 60 + 20) * 60 + 30);

struct FixedClock(Timestamp);

impl Host for FixedClock {
    fn now(&self) -> Timestamp {
        self.0
    }

    fn fill_random(&self, bytes: &mut [u8]) {
        bytes.fill(0);
    }

    fn operates(&self, _: &str, _: &str) -> bool {
        false
    }
}

/// What the text gives this many seconds after the start; nothing if it fails.
pub(super) fn render(
    operator: &Operator,
    text: &Text,
    import: Option<usize>,
    seconds: i64,
) -> Option<String> {
    let host = FixedClock(Timestamp::UNIX_EPOCH + START + SignedDuration::from_secs(seconds));
    let cr = json!({"metadata": {"name": "a", "namespace": NAMESPACE, "creationTimestamp": "1971-01-01T00:00:00Z"}});
    Scope::new(&operator.definitions, &host, cr).within(import, &[], |scope| text.render(scope)).ok()
}
