//! Anyone's Event, read the same whichever of the two Events APIs wrote it.

use serde_json::{Value, json};

use super::Identity;
use crate::{Reads, json, well_known};

/// An `events.k8s.io/v1` Event as the cache holds it.
#[derive(Debug, Clone, Copy)]
pub struct Observed<'a>(pub &'a Value);

impl<'a> Observed<'a> {
    /// The keys of [`Self::view`].
    pub const KEYS: [&'static str; 16] = [
        "id",
        "firstTime",
        "occurrences",
        "name",
        "uid",
        "message",
        "count",
        "time",
        "namespace",
        "reason",
        "action",
        "type",
        "reportingController",
        "reportingInstance",
        "regarding",
        "related",
    ];

    /// What is kept of an Event.
    pub fn reads() -> Reads {
        Reads::of(&[
            &["metadata", "creationTimestamp"],
            &["metadata", "labels"],
            &["metadata", "ownerReferences"],
            &["metadata", "annotations", well_known::REPEAT],
            &["metadata", "annotations", well_known::ID],
            &["metadata", "annotations", well_known::FIRST_TIME],
            &["metadata", "annotations", well_known::OCCURRENCES],
            &["action"],
            &["reason"],
            &["type"],
            &["note"],
            &["regarding"],
            &["related"],
            &["reportingController"],
            &["reportingInstance"],
            &["eventTime"],
            &["series"],
            &["deprecatedSource"],
            &["deprecatedCount"],
            &["deprecatedFirstTimestamp"],
            &["deprecatedLastTimestamp"],
        ])
    }

    /// The same, with the metadata that the cache keeps of every object.
    pub(super) fn reads_with_identity() -> Reads {
        let mut reads = Reads::identity();
        reads.merge(&Self::reads());
        reads
    }

    fn annotation(self, key: &str) -> &'a str {
        json::text(self.0, &["metadata", "annotations", key])
    }

    /// What its annotations say of its occurrence, if it is one of ours.
    pub(super) fn identity(self) -> Option<Identity> {
        Identity::parse(self.annotation(well_known::ID), self.annotation(well_known::FIRST_TIME))
            .filter(|identity| identity.is_of(self.field(&["namespace"])))
    }

    /// The id of its occurrence. Another writer's Event is an occurrence of its own.
    pub(super) fn id(self) -> &'a str {
        self.identity().map_or(self.first(&[&["metadata", "uid"]]), |_| self.annotation(well_known::ID))
    }

    /// The field that a filter of this name compares.
    pub(super) fn field(self, path: &[&str]) -> &'a str {
        match path {
            ["namespace"] => self.first(&[&["metadata", "namespace"]]),
            ["reportingController"] => self.first(&[path, &["deprecatedSource", "component"]]),
            ["reportingInstance"] => self.first(&[path, &["deprecatedSource", "host"]]),
            _ => self.first(&[path]),
        }
    }

    fn first(self, paths: &[&[&str]]) -> &'a str {
        paths.iter().map(|path| json::text(self.0, path)).find(|text| !text.is_empty()).unwrap_or_default()
    }

    /// Whether it is in the namespace of the object that it regards. Anyone may write an Event in their own
    /// namespace about an object in another.
    pub(super) fn is_in_regarded_namespace(self) -> bool {
        match (self.field(&["regarding", "namespace"]), self.field(&["namespace"])) {
            ("", home) => matches!(home, "default" | "kube-system"),
            (regarded, home) => regarded == home,
        }
    }

    /// The namespace of what it regards; empty if that is cluster-scoped.
    pub fn regarded_namespace(self) -> &'a str {
        self.field(&["regarding", "namespace"])
    }

    /// Whether it only replaces an expired Event.
    pub(crate) fn is_repeat(self) -> bool {
        self.annotation(well_known::REPEAT) == "true"
    }

    /// Its reason and what it regards, for the log.
    pub fn summary(self) -> String {
        let regarded =
            crate::object::key(self.field(&["regarding", "namespace"]), self.field(&["regarding", "name"]));
        let summary =
            format!("{} about {} {regarded}", self.field(&["reason"]), self.field(&["regarding", "kind"]));
        summary.replace(char::is_control, " ")
    }

    /// The value of `.events.<name>`.
    pub fn view(self) -> Value {
        let count =
            [&self.0["series"]["count"], &self.0["deprecatedCount"]].into_iter().find_map(Value::as_i64);
        let (id, first_time) = match self.identity() {
            Some(_) => (self.annotation(well_known::ID), self.annotation(well_known::FIRST_TIME)),
            None => (
                self.first(&[&["metadata", "uid"]]),
                self.first(&[
                    &["deprecatedFirstTimestamp"],
                    &["eventTime"],
                    &["metadata", "creationTimestamp"],
                ]),
            ),
        };
        let mut view = json!({
            "id": id,
            "firstTime": first_time,
            "occurrences": self.annotation(well_known::OCCURRENCES).parse::<u32>().unwrap_or(1).max(1),
            "name": self.first(&[&["metadata", "name"]]),
            "uid": self.first(&[&["metadata", "uid"]]),
            "message": self.field(&["note"]),
            "count": count.unwrap_or(1).max(1),
            "time": self.first(&[
                &["series", "lastObservedTime"],
                &["deprecatedLastTimestamp"],
                &["eventTime"],
                &["metadata", "creationTimestamp"],
            ]),
        });
        for key in ["namespace", "reason", "action", "type", "reportingController", "reportingInstance"] {
            view[key] = self.field(&[key]).into();
        }
        for key in ["regarding", "related"] {
            if let Some(reference) = self.0.get(key) {
                view[key] = reference.clone();
            }
        }
        view
    }
}
