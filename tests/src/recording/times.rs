//! Moves a recording in time, so that it is as fresh in every test run.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The time from the release's last write to the restore. A repeat of an Event is then due at once.
const DOWNTIME: SignedDuration = SignedDuration::from_mins(2);

/// An RFC 3339 time up to its seconds, or a column of microseconds in a dump.
static TIME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<text>\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)|, ?(?<micros>\d{16})\b").expect("it is valid")
});

pub struct Shift {
    by: SignedDuration,
    /// When a rotating Secret was generated. It stays, since a child's hash covers it and cannot be made again.
    fixed: Option<String>,
}

impl Shift {
    pub fn of(objects: &str) -> Self {
        // Field managers have the times of the writes. Others, such as a CronJob's next run, may be far ahead.
        let times =
            objects.split(r#""time":""#).skip(1).filter_map(|rest| Some(parse(TIME.find(rest)?.as_str())));
        let last = times.max().expect("objects have times");
        let by = SignedDuration::from_secs(Timestamp::now().duration_since(last).as_secs()) - DOWNTIME;
        let generated = objects.split_once(r#""orkestra.orkspace.io/generated-at":""#);
        Self { by, fixed: generated.and_then(|(_, rest)| Some(TIME.find(rest)?.as_str().to_owned())) }
    }

    pub fn apply(&self, text: &str) -> String {
        let moved = |found: &Captures<'_>| match found.name("micros").map(|micros| micros.as_str()) {
            Some(micros) => format!(",{}", micros.parse::<i128>().expect("digits") + self.by.as_micros()),
            None if self.fixed.as_deref() == Some(&found[0]) => found[0].to_owned(),
            None => (parse(&found[0]) + self.by).strftime("%Y-%m-%dT%H:%M:%S").to_string(),
        };
        TIME.replace_all(text, moved).into_owned()
    }
}

fn parse(seconds: &str) -> Timestamp {
    format!("{seconds}Z").parse().expect("it is a time")
}

/// Gives an Event with `occurredAt` the name that the release would have given it at its new time.
pub fn rename_occurrence(recorded: &Value, moved: &mut Value) {
    if occurrence_name(recorded).is_some_and(|name| recorded["metadata"]["name"] == name) {
        moved["metadata"]["name"] = occurrence_name(moved).into();
    }
}

fn occurrence_name(event: &Value) -> Option<String> {
    let episode = event["metadata"]["annotations"]["orkestra.orkspace.io/episode"].as_str()?;
    let (time, subject) = (episode.parse::<Timestamp>().ok()?, &event["involvedObject"]);
    let digest = Sha256::digest(json!([subject["uid"], event["action"], episode]).to_string());
    let hash: String = digest[..5].iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{}.{:016x}.{hash}", subject["name"].as_str()?, time.as_nanosecond()))
}
