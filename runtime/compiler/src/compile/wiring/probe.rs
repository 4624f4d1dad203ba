//! Tries a template on a CR that has only its metadata, to see what sort of value it gives.

use jiff::{SignedDuration, Timestamp};
use orkestra_core::Operator;
use orkestra_core::expr::{Scope, Text};
use orkestra_functions::Host;
use serde_json::json;

/// The namespace of that CR.
pub(super) const HOME: &str = "home-of-the-cr";

/// A time well inside its minute, hour and day, so that only what counts seconds differs a second later.
const START: SignedDuration = SignedDuration::from_secs(((400 * 24 + 10) * 60 + 20) * 60 + 30);

struct Frozen(Timestamp);

impl Host for Frozen {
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
    let host = Frozen(Timestamp::UNIX_EPOCH + START + SignedDuration::from_secs(seconds));
    let cr =
        json!({"metadata": {"name": "a", "namespace": HOME, "creationTimestamp": "1971-01-01T00:00:00Z"}});
    Scope::new(&operator.definitions, &host, cr).within(import, &[], |scope| text.render(scope)).ok()
}
