//! A new control plane, and the benchmark's client for it.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use futures::{AsyncBufReadExt, StreamExt, stream};
use http::Request;
use kube::Client;
use orkestra_local::{MEASURED, Options};
use orkestra_tests::{Plane, Test, Value, block_on};
use tokio::task::JoinHandle;

/// The longest wait for the next sign of progress.
const TIMEOUT: Duration = Duration::from_mins(2);

pub(crate) struct Cluster<'a> {
    pub test: Test<'a>,
    pub kubeconfig: PathBuf,
    client: Client,
}

/// The changes to one kind, each with the time at which it arrived.
pub(crate) struct Changes(Receiver<(Instant, String)>, JoinHandle<()>);

/// Runs `scenario` on an API server that nothing else has used, and that no controller works on.
pub(crate) fn on_a_new_plane<T>(scenario: impl FnOnce(&Cluster<'_>) -> T) -> T {
    on_a_plane_with(Options { controller_manager: false, kubelet: false, ..Options::default() }, scenario)
}

pub(crate) fn on_a_plane_with<T>(options: Options, scenario: impl FnOnce(&Cluster<'_>) -> T) -> T {
    let plane = Plane::start(options);
    let test = Test::on(&plane);
    let account = plane.control.kubeconfig_for(MEASURED, true, None).expect("an account can be made");
    let client =
        block_on(async { Client::try_from(plane.control.config()) }).expect("the configuration is usable");
    scenario(&Cluster { kubeconfig: test.write("kubeconfig", &account), test, client })
}

impl Cluster<'_> {
    /// Creates objects that are named `prefix-0` and so on, 16 at a time. `body` has all but the name.
    pub fn create(&self, kind: &str, prefix: &str, count: usize, body: impl Fn(usize) -> Value) {
        let path = self.test.path(kind, "");
        let (api_version, kind) = kind.rsplit_once('/').expect("the kind has a version");
        let create = async |index| {
            let mut object = body(index);
            (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
            object["metadata"]["name"] = format!("{prefix}-{index}").into();
            let request = Request::post(&path)
                .header("content-type", "application/json")
                .body(object.to_string().into());
            self.client
                .request_text(request.expect("the path is valid"))
                .await
                .expect("the object is accepted");
        };
        block_on(stream::iter(0..count).for_each_concurrent(16, create));
    }

    /// Watches from now on.
    pub fn watch(&self, kind: &str) -> Changes {
        let path = self.test.path(kind, "");
        let list = self.test.plane.get(&format!("{path}?limit=1")).expect("the kind is served");
        let version = list["metadata"]["resourceVersion"].as_str().unwrap_or_default();
        let request = Request::get(format!("{path}?watch=true&resourceVersion={version}")).body(Vec::new());
        let (client, (sender, receiver)) = (self.client.clone(), channel());
        block_on(async {
            let mut lines = Box::pin(
                client
                    .request_stream(request.expect("the path is valid"))
                    .await
                    .expect("it can be watched")
                    .lines(),
            );
            let relay = async move {
                while let Some(Ok(line)) = lines.next().await {
                    drop(sender.send((Instant::now(), line)));
                }
            };
            Changes(receiver, tokio::spawn(relay))
        })
    }

    /// The runner's requests so far.
    pub fn requests(&self) -> Vec<orkestra_local::Request> {
        self.test.plane.control.audit(MEASURED).expect("the audit log can be read")
    }

    pub fn writes(&self) -> usize {
        self.requests().iter().filter(|request| !matches!(&*request.verb, "get" | "list" | "watch")).count()
    }

    /// Waits until the runner has sent no request for a second.
    pub fn quiet(&self) {
        let mut before = None;
        while before.replace(self.requests().len()) != before {
            std::thread::sleep(Duration::from_secs(1));
        }
    }
}

impl Changes {
    /// When the last of so many changes arrived whose text has `mark` in it. None is parsed.
    pub fn nth(&self, count: usize, mark: &str) -> Instant {
        self.all().filter(|(_, line)| line.contains(mark)).nth(count - 1).expect("they never end").0
    }

    /// When the first object arrived that is as wanted.
    pub fn until(&self, mut is_wanted: impl FnMut(&Value) -> bool) -> Instant {
        let is_it = |(_, line): &(Instant, String)| {
            serde_json::from_str::<Value>(line).is_ok_and(|change| is_wanted(&change["object"]))
        };
        self.all().find(is_it).expect("they never end").0
    }

    /// When the last of the objects `prefix-0` and so on, of which there are so many, was first as wanted.
    pub fn until_each(&self, prefix: &str, count: usize, is_wanted: impl Fn(&Value) -> bool) -> Instant {
        let mut waiting: HashSet<_> = (0..count).map(|index| format!("{prefix}-{index}")).collect();
        self.until(|object| {
            if is_wanted(object) {
                waiting.remove(object["metadata"]["name"].as_str().unwrap_or_default());
            }
            waiting.is_empty()
        })
    }

    fn all(&self) -> impl Iterator<Item = (Instant, String)> {
        std::iter::repeat_with(|| self.0.recv_timeout(TIMEOUT).expect("the runner makes progress"))
    }
}

impl Drop for Changes {
    fn drop(&mut self) {
        self.1.abort();
    }
}
