//! What releases have stored must stay readable. A file in `formats/` never changes; a new format gets a new one.

use cronjob_guardian::model::{Alert, CronJobState, Deliveries, Kind, Notification, TestResult};
use orkestra_tests::assert_within;
use serde::{Deserialize, Serialize};

/// The field names are the keys of the sample files.
#[derive(Serialize, Deserialize)]
struct Stored {
    dossier: CronJobState,
    alert: Alert,
    notice: Notification,
    deliveries: Deliveries,
    trial: TestResult,
    kinds: Vec<Kind>,
}

/// A field that was renamed would be read as its default without any error.
#[test]
fn the_first_format_is_read_without_loss() {
    let text = include_str!("formats/1.json");
    let read: Stored = serde_json::from_str(text).unwrap();
    assert_within(&serde_json::from_str(text).unwrap(), &serde_json::to_value(read).unwrap(), "");
}
