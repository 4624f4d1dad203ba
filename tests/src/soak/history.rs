//! What really happened, from a watch of etcd itself. That outlasts the API server, and sees every write.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use orkestra_core::well_known::RECORD;
use serde_json::{Value, json};

use super::{lock, text};
use crate::{Plane, Test, condition, until};

/// Those of the Events that the Katalog declares.
pub const REASONS: [&str; 3] = ["Published", "Failed", "Relayed"];

/// An occurrence: a Widget's status began to show an error, or showed one for a new generation.
#[derive(Debug, Clone)]
pub struct Failure {
    pub widget: String,
    pub generation: u64,
    /// Whether its spec caused it. Then it cannot end and happen again within the generation.
    pub is_lasting: bool,
}

/// One Event object.
#[derive(Debug, Clone)]
pub struct Event {
    pub id: String,
    pub subject: String,
    pub subject_uid: String,
    pub generation: u64,
    pub episode: String,
    pub reason: String,
    pub message: String,
    pub occurrences: u64,
    /// Its `creationTimestamp`.
    pub stored: String,
    pub is_repeat: bool,
    pub created: Instant,
    pub expired: Option<Instant>,
}

/// Each list is in the order of the writes.
#[derive(Default)]
pub struct Past {
    pub failures: Vec<Failure>,
    pub events: Vec<Event>,
    /// Each message that the subscriber's condition `Undelivered` has had.
    pub conditions: Vec<String>,
    /// Each record that the subscriber has had.
    pub records: Vec<String>,
    /// The positions in `events` of those that exist, by their key.
    existing: HashMap<String, usize>,
    /// The status of each Widget: the generation at which it shows an error, if it does.
    failing: HashMap<String, Option<u64>>,
    /// The spec of each generation: whether it is flawed.
    flawed: HashMap<(String, u64), bool>,
    /// The source of each Gadget and Gizmo, and the message that it shows, by its key.
    followers: HashMap<String, [String; 2]>,
    /// The position in `events` of the last one that each CR has for its followers.
    latest: HashMap<String, usize>,
    revision: u64,
}

pub struct History(Arc<Mutex<Past>>);

impl History {
    /// Follows every write from now on, until the control plane ends.
    pub fn follow(plane: &Plane) -> Self {
        let mut stream = UnixStream::connect(plane.control.etcd_socket()).expect("etcd listens");
        let [key, end] = ["/registry/", "/registry0"].map(|key| BASE64_STANDARD.encode(key));
        let body = json!({"create_request": {"key": key, "range_end": end}}).to_string();
        // HTTP/1.0, so that the reply is plain lines and not chunks.
        let request = format!("POST /v3/watch HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.write_all(request.as_bytes()).expect("etcd takes the request");
        let lines = BufReader::new(stream).lines().map_while(Result::ok);
        let mut replies = lines.filter_map(|line| serde_json::from_str::<Value>(&line).ok());
        assert_eq!(replies.next().unwrap_or_default()["result"]["created"], true, "etcd refuses the watch");
        let past = Arc::new(Mutex::new(Past::default()));
        let shared = past.clone();
        std::thread::spawn(move || {
            for reply in replies {
                let changes = reply["result"]["events"].as_array().into_iter().flatten();
                changes.for_each(|change| lock(&shared).add(change));
            }
        });
        Self(past)
    }

    /// Everything up to now. A watch that has ended early fails here, and so hides nothing.
    #[track_caller]
    pub fn so_far(&self, t: &Test<'_>) -> MutexGuard<'_, Past> {
        let mark = json!({"metadata": {"annotations": {"mark": fastrand::u64(..).to_string()}}});
        let now = number(&t.patch("Namespace", "$NS", mark)["metadata"]["resourceVersion"]);
        until("the watch of etcd to catch up", || lock(&self.0).revision >= now);
        lock(&self.0)
    }

    /// The age of the oldest existing Event that a Gadget or Gizmo has yet to show.
    pub fn lag(&self) -> Duration {
        let past = lock(&self.0);
        let unshown = past.followers.values().filter_map(|[source, shown]| {
            let event = &past.events[*past.latest.get(source)?];
            (event.expired.is_none() && event.message != *shown).then(|| event.created.elapsed())
        });
        unshown.max().unwrap_or_default()
    }
}

impl Past {
    fn add(&mut self, change: &Value) {
        let decode = |field: &str| BASE64_STANDARD.decode(text(&change["kv"][field])).expect("it is base64");
        let key = String::from_utf8_lossy(&decode("key")).into_owned();
        let object =
            || serde_json::from_slice::<Value>(&decode("value")).expect("objects are stored as JSON");
        self.revision = number(&change["kv"]["mod_revision"]);
        if change["type"] == "DELETE" {
            self.followers.remove(&key);
            if let Some(position) = self.existing.remove(&key) {
                self.events[position].expired = Some(Instant::now());
            }
        } else if key.starts_with("/registry/events/") && !self.existing.contains_key(&key) {
            self.existing.insert(key, self.events.len());
            let event = Event::of(&object());
            if REASONS.contains(&&*event.reason) {
                self.latest.insert(event.subject.clone(), self.events.len());
            }
            self.events.push(event);
        } else if key.starts_with("/registry/test.orkestra.dev/widgets/") {
            self.add_widget(&object());
        } else if key.starts_with("/registry/test.orkestra.dev/parts/") {
            let cr = object();
            self.conditions.push(text(&condition(&cr, "Undelivered")["message"]).to_owned());
            self.conditions.dedup();
            self.records.push(text(&cr["metadata"]["annotations"][RECORD]).to_owned());
            self.records.dedup();
        } else if key.starts_with("/registry/test.orkestra.dev/") {
            let cr = object();
            self.followers
                .insert(key, [&cr["spec"]["source"], &cr["status"]["value"]].map(|it| text(it).into()));
        }
    }

    fn add_widget(&mut self, widget: &Value) {
        let (name, status) = (text(&widget["metadata"]["name"]).to_owned(), &widget["status"]);
        let is_flawed = !text(&widget["spec"]["flaw"]).is_empty();
        self.flawed.insert((name.clone(), number(&widget["metadata"]["generation"])), is_flawed);
        let failing = status["lastError"].is_string().then(|| number(&status["observedGeneration"]));
        let before = self.failing.insert(name.clone(), failing).flatten();
        if let Some(generation) = failing.filter(|_| failing != before) {
            let is_lasting = self.flawed[&(name.clone(), generation)];
            self.failures.push(Failure { widget: name, generation, is_lasting });
        }
    }
}

impl Event {
    /// etcd has Events in the form of core/v1.
    fn of(stored: &Value) -> Self {
        let mark = |name: &str| &stored["metadata"]["annotations"][format!("orkestra.orkspace.io/{name}")];
        Self {
            id: mark("id").as_str().unwrap_or(text(&stored["metadata"]["uid"])).into(),
            subject: text(&stored["involvedObject"]["name"]).into(),
            subject_uid: text(&stored["involvedObject"]["uid"]).into(),
            generation: number(mark("generation")),
            episode: text(mark("episode")).into(),
            reason: text(&stored["reason"]).into(),
            message: text(&stored["message"]).into(),
            occurrences: number(mark("occurrences")).max(1),
            stored: text(&stored["metadata"]["creationTimestamp"]).into(),
            is_repeat: mark("repeat") == "true",
            created: Instant::now(),
            expired: None,
        }
    }
}

/// A number, or one in text; otherwise 0.
fn number(value: &Value) -> u64 {
    value.as_u64().or_else(|| text(value).parse().ok()).unwrap_or(0)
}
