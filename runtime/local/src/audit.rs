//! Reads the API server's audit log, so that tests can count one user's requests.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use serde::Deserialize;
use serde_json::json;

use crate::Error;
use crate::credentials::{ADMIN, CONTROLLER_MANAGER};

/// The log's name in the control plane's folder.
pub const LOG: &str = "audit.jsonl";

/// The user for benchmarks. Its requests cost the server one entry and not two, and so are not waited for.
pub const MEASURED: &str = "orkestra:measured";

/// A request that takes longer than this is not waited for, and is listed once it is answered.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(2);
const ARRIVAL: &str = "RequestReceived";

/// One request to the API server. What does not apply to it is empty.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    /// The Kubernetes verb, such as `get`, `list`, `watch` or `patch` (which an apply is).
    pub verb: String,
    /// The plural, such as `configmaps`; empty for discovery and other plain paths.
    pub resource: String,
    /// Such as `status`.
    pub subresource: String,
    /// The namespace that was asked about.
    pub namespace: String,
    /// The object's name.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// The HTTP status of the reply.
    pub code: u16,
}

/// The audit policy: no bodies, and nothing by the control plane itself or the admin.
pub fn policy() -> String {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "rules": [
            {"level": "None", "users": [ADMIN, CONTROLLER_MANAGER, "system:apiserver"]},
            {"level": "Metadata", "users": [MEASURED], "omitStages": [ARRIVAL]},
            {"level": "Metadata"},
        ],
    })
    .to_string()
}

/// The requests of `user` so far, oldest first. A write can be seen before it is answered, and so before
/// its entry is whole; this waits for the requests that have arrived.
pub fn requests(log: &Mutex<Log>, user: &str) -> Result<Vec<Request>, Error> {
    let (began, mut log) = (Instant::now(), log.lock());
    log.catch_up()?;
    let own = log.unanswered.iter().filter(|(_, sender)| *sender == user);
    let awaited: Vec<_> = own.map(|(id, _)| id.clone()).collect();
    while awaited.iter().any(|id| log.unanswered.contains_key(id)) && began.elapsed() < ANSWER_TIMEOUT {
        MutexGuard::unlocked(&mut log, || std::thread::sleep(POLL));
        log.catch_up()?;
    }
    log.unanswered.retain(|id, _| !awaited.contains(id));
    Ok(log.by_user.get(user).cloned().unwrap_or_default())
}

/// The log as far as it has been read.
pub struct Log {
    reader: BufReader<File>,
    /// The start of a line that the server is still writing.
    line: Vec<u8>,
    /// The user of each request that has only arrived.
    unanswered: HashMap<String, String>,
    /// Watches are logged when they start and again when they end, and Kubernetes 1.30 logs both twice.
    started: HashSet<String>,
    by_user: HashMap<String, Vec<Request>>,
}

impl Log {
    /// Opens the log in `folder`, making it if the server has not yet.
    pub fn open(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(LOG);
        let file = File::options().create(true).append(true).read(true).open(&path);
        Ok(Self {
            reader: BufReader::new(file.map_err(Error::at("open", &path))?),
            line: Vec::new(),
            unanswered: HashMap::new(),
            started: HashSet::new(),
            by_user: HashMap::new(),
        })
    }

    /// Skips what a killed server left of its last line, so that the next server's first line can be read,
    /// and forgets the requests that it will never answer.
    pub fn drop_unfinished(&mut self) -> Result<(), Error> {
        self.catch_up()?;
        self.line.clear();
        self.unanswered.clear();
        Ok(())
    }

    fn catch_up(&mut self) -> Result<(), Error> {
        self.read_lines().map_err(Error::doing("read the audit log"))
    }

    fn read_lines(&mut self) -> io::Result<()> {
        loop {
            self.reader.read_until(b'\n', &mut self.line)?;
            if !self.line.ends_with(b"\n") {
                return Ok(());
            }
            let line = std::mem::take(&mut self.line);
            self.record(serde_json::from_slice(&line)?);
        }
    }

    fn record(&mut self, entry: Entry) {
        if entry.stage == ARRIVAL {
            self.unanswered.insert(entry.id, entry.user.username);
            return;
        }
        self.unanswered.remove(&entry.id);
        if self.started.contains(&entry.id) {
            return;
        }
        if entry.stage == "ResponseStarted" {
            self.started.insert(entry.id);
        }
        self.by_user.entry(entry.user.username).or_default().push(Request {
            verb: entry.verb,
            resource: entry.object_ref.resource,
            subresource: entry.object_ref.subresource,
            namespace: entry.object_ref.namespace,
            name: entry.object_ref.name,
            uri: entry.uri,
            code: entry.response_status.code,
        });
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    #[serde(rename = "auditID")]
    id: String,
    #[serde(rename = "requestURI")]
    uri: String,
    stage: String,
    verb: String,
    user: User,
    object_ref: ObjectRef,
    response_status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct User {
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ObjectRef {
    resource: String,
    subresource: String,
    namespace: String,
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    code: u16,
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_watch_counts_once_and_half_a_line_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let log = Mutex::new(Log::open(folder.path()).unwrap());
        let mut file = File::options().append(true).open(folder.path().join(LOG)).unwrap();
        for (text, count) in [
            (r#"{"auditID":"1","stage":"ResponseStarted","user":{"userna"#, 0),
            ("me\":\"ann\"}}\n", 1),
            ("{\"auditID\":\"1\",\"stage\":\"ResponseComplete\",\"user\":{\"username\":\"ann\"}}\n", 1),
            ("{\"auditID\":\"1\",\"stage\":\"ResponseStarted\",\"user\":{\"username\":\"ann\"}}\n", 1),
            ("{\"auditID\":\"2\",\"stage\":\"ResponseComplete\",\"user\":{\"username\":\"bob\"}}\n", 1),
            ("{\"auditID\":\"3\",\"stage\":\"ResponseComplete\",\"user\":{\"username\":\"ann\"}}\n", 2),
        ] {
            file.write_all(text.as_bytes()).unwrap();
            assert_eq!(requests(&log, "ann").unwrap().len(), count, "after {text}");
        }
    }
}
