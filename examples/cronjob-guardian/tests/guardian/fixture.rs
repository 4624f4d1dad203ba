//! The real program on the shared API server, and the objects that it watches.
//!
//! ```ignore
//! let stage = Stage::new();
//! let guardian = stage.start(&[]);
//! let channel = stage.webhook_channel("ops");
//! stage.monitor("all", json!({"alerting": {"channelRefs": [{"name": channel}]}}));
//! stage.cronjob("backup", "0 3 * * *");
//! stage.job("backup", "backup-1", &Run::failed(ago(60), ago(50)).exit(137, "OOMKilled"));
//! assert_eq!(stage.hook.wait("/ops", 1)[0].json()["type"], "JobFailed");
//! guardian.api_until("/cronjobs/$NS/backup/executions", |runs| runs["pagination"]["total"] == 1);
//! ```
//!
//! As everywhere in the harness, a name is `a` or `other-namespace/a`, and `$NS` is the test's namespace.

use std::ops::Deref;
use std::sync::Mutex;

use jiff::{SignedDuration, Timestamp};
use orkestra_tests::{
    Answer, Launch, Plane, Running, Served, Test, Value, Webhook, block_on, eventually, json,
};

/// The kinds, as [`Test::get`], [`Test::patch`] and the like take them.
pub const MONITOR: &str = "guardian.illenium.net/v1alpha1/CronJobMonitor";
pub const CHANNEL: &str = "guardian.illenium.net/v1alpha1/AlertChannel";

/// One test's namespace, with the CRDs installed. It has all methods of [`Test`].
pub struct Stage<'a> {
    pub test: Test<'a>,
    /// Accepts everything. It gets what is sent to a [`Stage::webhook_channel`], and PagerDuty's at `/pagerduty`.
    pub hook: Webhook,
}

impl<'a> Deref for Stage<'a> {
    type Target = Test<'a>;

    fn deref(&self) -> &Test<'a> {
        &self.test
    }
}

impl Stage<'static> {
    /// On the shared API server, where no controller makes or changes a Job or Pod.
    pub fn new() -> Self {
        Self::on(Plane::bare())
    }
}

impl<'a> Stage<'a> {
    pub fn on(plane: &'a Plane) -> Self {
        static INSTALLING: Mutex<()> = Mutex::new(());
        let turn = INSTALLING.lock();
        cronjob_guardian::crd::definitions().iter().for_each(|crd| plane.install(crd));
        drop(turn);
        Self::without_crds(plane)
    }

    pub fn without_crds(plane: &'a Plane) -> Self {
        Self { test: Test::on(plane), hook: Webhook::start(|_| Answer::new(202, "{}")) }
    }

    /// Starts the program, and waits for its controllers. `flags` replace the settings of [`Self::command`].
    #[track_caller]
    pub fn start(&self, flags: &[&str]) -> Guardian<'a> {
        let guardian = self.spawn(&self.command(flags));
        guardian.started();
        guardian
    }

    /// Starts it without waiting, as for a standby, another account or a proxy's kubeconfig.
    pub fn spawn(&self, launch: &Launch) -> Guardian<'a> {
        Guardian { running: self.test.launch(launch), namespace: self.namespace.clone() }
    }

    /// How to run it for this test alone, quick to notice, with `guardian.db` in [`Test::folder`].
    pub fn command(&self, flags: &[&str]) -> Launch {
        let variables = [
            ("NAMESPACES", "$NS"),
            ("SECRET_NAMESPACES", "$NS"),
            ("CHANNEL_SELECTOR", "test=$NS"),
            ("SCHEDULER_STARTUP_GRACE_PERIOD", "0s"),
            ("SCHEDULER_DEAD_MAN_SWITCH_INTERVAL", "250ms"),
            ("SCHEDULER_SLA_RECALCULATION_INTERVAL", "500ms"),
            ("RATE_LIMITS_MAX_ALERTS_PER_MINUTE", "60000"),
            ("RATE_LIMITS_BURST_LIMIT", "1000"),
        ];
        let pagerduty = format!("--pagerduty-url={}/pagerduty", self.hook.url);
        Launch {
            program: "cronjob-guardian",
            variables: variables.map(|(name, value)| (format!("GUARDIAN_{name}"), self.expand(value))).into(),
            ..Launch::with(&[&[pagerduty.as_str()], flags].concat())
        }
    }

    /// Makes the namespace `$NS-suffix`, and returns its name. Watch it with `--namespaces=$NS,$NS-suffix`.
    #[track_caller]
    pub fn other_namespace(&self, suffix: &str, labels: Value) -> String {
        let name = format!("{}-{suffix}", self.namespace);
        self.store("v1", "Namespace", &name, json!({"metadata": {"labels": labels}}));
        name
    }

    /// Creates a monitor, or replaces its spec.
    #[track_caller]
    pub fn monitor(&self, name: &str, spec: Value) -> Value {
        self.cr(MONITOR, name, spec)
    }

    /// Waits until a monitor's status is of its generation and as wanted, and returns that status.
    #[track_caller]
    pub fn status(&self, monitor: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let is_current = |cr: &Value| cr["status"]["observedGeneration"] == cr["metadata"]["generation"];
        self.wait(MONITOR, monitor, |cr| is_current(cr) && is_wanted(&cr["status"]))["status"].take()
    }

    /// Creates or replaces a Secret, and returns a reference to its first key in the order of the alphabet.
    #[track_caller]
    pub fn secret(&self, name: &str, data: Value) -> Value {
        let key = data.as_object().and_then(|data| data.keys().min().cloned());
        let metadata = self.store("v1", "Secret", name, json!({"stringData": data}))["metadata"].take();
        json!({"name": metadata["name"], "namespace": metadata["namespace"], "key": key})
    }

    /// Creates or replaces the channel `$NS-name`, which only this test's program sees, and returns that name.
    #[track_caller]
    pub fn channel(&self, name: &str, spec: Value) -> String {
        let name = format!("{}-{name}", self.namespace);
        let body = json!({"metadata": {"labels": {"test": self.namespace}}, "spec": spec});
        self.store(cronjob_guardian::crd::API_VERSION, "AlertChannel", &name, body);
        name
    }

    /// A channel to `/name` of [`Self::hook`], with its Secret and a generous rate limit.
    #[track_caller]
    pub fn webhook_channel(&self, name: &str) -> String {
        self.webhook_channel_to(name, &format!("{}/{name}", self.hook.url))
    }

    /// The same, to a server of the test's own.
    #[track_caller]
    pub fn webhook_channel_to(&self, name: &str, url: &str) -> String {
        let webhook = json!({"urlSecretRef": self.secret(name, json!({"url": url}))});
        let limit = json!({"maxAlertsPerHour": 3_600_000, "burstLimit": 1000});
        self.channel(name, json!({"type": "webhook", "webhook": webhook, "rateLimiting": limit}))
    }

    /// Creates a CronJob whose container is `main`. Give it labels or other fields with [`Test::patch`].
    #[track_caller]
    pub fn cronjob(&self, name: &str, schedule: &str) -> Value {
        let spec = json!({"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": pod_spec()}}}});
        self.store("batch/v1", "CronJob", name, json!({"spec": spec}))
    }

    /// Creates a Job of a CronJob, in that one's namespace, or ends one that is running (with the same start).
    #[track_caller]
    pub fn job(&self, cronjob: &str, name: &str, run: &Run) -> Value {
        let cronjob = self.exists("CronJob", cronjob);
        let id = format!("{}/{name}", cronjob["metadata"]["namespace"].as_str().unwrap());
        let metadata = json!({"ownerReferences": [owner(&cronjob)]});
        let spec = &cronjob["spec"]["jobTemplate"]["spec"];
        let make = || self.store("batch/v1", "Job", &id, json!({"metadata": metadata, "spec": spec}));
        if self.get("Job", &id).is_none() {
            make();
        }
        if let Some(status) = run.pod_status() {
            self.pod(&id, &format!("{name}-pod"), status);
        }
        self.patch_status("Job", &id, run.job_status(self.plane.job_conditions(run.failure.is_none())))
    }

    /// Creates a Pod of a Job, in that one's namespace, and merges into its status.
    #[track_caller]
    pub fn pod(&self, job: &str, name: &str, status: Value) -> Value {
        let job = self.exists("Job", job);
        let id = format!("{}/{name}", job["metadata"]["namespace"].as_str().unwrap());
        let mut pod = job["spec"]["template"].clone();
        pod["metadata"]["ownerReferences"] = json!([owner(&job)]);
        self.store("v1", "Pod", &id, pod);
        self.patch_status("Pod", &id, status)
    }

    #[track_caller]
    pub fn started(&self, job: &str) -> Timestamp {
        self.exists("Job", job)["status"]["startTime"].as_str().unwrap().parse().unwrap()
    }

    /// Removes a Pod at once, as its kubelet does when the containers have stopped.
    #[track_caller]
    pub fn remove_pod(&self, name: &str) {
        let (path, options) = (self.path("Pod", name), json!({"gracePeriodSeconds": 0}));
        self.plane.request("DELETE".parse().unwrap(), &path, "application/json", &options).unwrap();
    }

    #[track_caller]
    fn store(&self, api_version: &str, kind: &str, name: &str, mut object: Value) -> Value {
        let name = self.expand(name);
        let (namespace, name) = name.split_once('/').unwrap_or((&self.namespace, &name));
        (object["apiVersion"], object["kind"]) = (api_version.into(), kind.into());
        (object["metadata"]["namespace"], object["metadata"]["name"]) = (namespace.into(), name.into());
        self.put(&object).unwrap_or_else(|error| panic!("{kind} {name} is refused: {error:?}"))
    }
}

fn pod_spec() -> Value {
    json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": "busybox"}]})
}

/// The status of a Pod whose container `main` runs, and has ended like this before if there is a reason.
pub fn running_pod(earlier: Option<(i32, &str)>) -> Value {
    let ended = earlier.map(|(code, reason)| json!({"terminated": {"exitCode": code, "reason": reason}}));
    let container = json!({
        "name": "main", "image": "busybox", "imageID": "", "ready": true, "restartCount": u8::from(ended.is_some()),
        "state": {"running": {}}, "lastState": ended.unwrap_or(json!({})),
    });
    json!({"phase": "Running", "containerStatuses": [container]})
}

fn owner(object: &Value) -> Value {
    let (kind, metadata) = (&object["kind"], &object["metadata"]);
    json!({"apiVersion": "batch/v1", "kind": kind, "name": metadata["name"], "uid": metadata["uid"], "controller": true})
}

/// So many seconds ago, in whole seconds as Kubernetes stores them.
pub fn ago(seconds: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second()).unwrap() - SignedDuration::from_secs(seconds)
}

/// A Job's status. It has no Pod unless [`Run::exit`] says so.
#[derive(Debug, Clone)]
pub struct Run {
    start: Timestamp,
    end: Option<Timestamp>,
    failure: Option<String>,
    exit: Option<(i32, String)>,
}

impl Run {
    pub fn running(start: Timestamp) -> Self {
        Self { start, end: None, failure: None, exit: None }
    }

    pub fn succeeded(start: Timestamp, end: Timestamp) -> Self {
        Self { end: Some(end), ..Self::running(start) }
    }

    /// With the reason `BackoffLimitExceeded`.
    pub fn failed(start: Timestamp, end: Timestamp) -> Self {
        Self::succeeded(start, end).because("BackoffLimitExceeded")
    }

    /// The reason of the Job's `Failed` condition, such as `DeadlineExceeded`.
    pub fn because(self, reason: &str) -> Self {
        Self { failure: Some(reason.into()), ..self }
    }

    /// With the Pod `<job>-pod`, whose container ended so.
    pub fn exit(self, code: i32, reason: &str) -> Self {
        Self { exit: Some((code, reason.into())), ..self }
    }

    fn job_status(&self, conditions: &[&str]) -> Value {
        let Some(end) = self.end else { return json!({"startTime": self.start, "active": 1}) };
        let reason = self.failure.as_deref().unwrap_or("CompletionsReached");
        let condition = |name| json!({"type": name, "status": "True", "reason": reason, "lastProbeTime": end, "lastTransitionTime": end});
        let conditions = Vec::from_iter(conditions.iter().map(condition));
        if self.failure.is_some() {
            return json!({"startTime": self.start, "active": 0, "failed": 1, "conditions": conditions});
        }
        json!({"startTime": self.start, "completionTime": end, "active": 0, "succeeded": 1, "conditions": conditions})
    }

    fn pod_status(&self) -> Option<Value> {
        let (code, reason) = self.exit.as_ref()?;
        let ended = json!({"exitCode": code, "reason": reason, "startedAt": self.start, "finishedAt": self.end.unwrap_or(self.start)});
        let container = json!({"name": "main", "image": "busybox", "imageID": "", "ready": false, "restartCount": 0, "state": {"terminated": ended}});
        let phase = if *code == 0 { "Succeeded" } else { "Failed" };
        Some(json!({"phase": phase, "startTime": self.start, "containerStatuses": [container]}))
    }
}

/// The running program. It has all methods of [`Running`], such as `restart`, `stop`, `says`, `get` and `measures`.
pub struct Guardian<'a> {
    pub running: Running<'a>,
    namespace: String,
}

impl<'a> Deref for Guardian<'a> {
    type Target = Running<'a>;

    fn deref(&self) -> &Running<'a> {
        &self.running
    }
}

impl std::ops::DerefMut for Guardian<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.running
    }
}

impl Guardian<'_> {
    /// Ends it by SIGKILL. `restart` starts it again on the same database.
    #[track_caller]
    pub fn kill(&mut self) {
        self.signal("KILL");
    }

    /// Gets a path below `/api/v1`, which must be answered with 200.
    #[track_caller]
    pub fn api(&self, path: &str) -> Value {
        let served = self.call("GET", path, &Value::Null);
        assert_eq!(served.code, 200, "GET {path}: {}", served.text);
        served.json()
    }

    /// Waits until a path below `/api/v1` is answered with 200 and as wanted.
    #[track_caller]
    pub fn api_until(&self, path: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("GET {path}"), || {
            let served = self.call("GET", path, &Value::Null);
            Some(served.json())
                .filter(|json| served.code == 200 && is_wanted(json))
                .ok_or(format!("{served:?}"))
        })
    }

    /// Sends a request to a path below `/api/v1`. A null body is none.
    #[track_caller]
    pub fn call(&self, method: &str, path: &str, body: &Value) -> Served {
        self.call_with(method, path, body, &[])
    }

    /// The same, with headers.
    #[track_caller]
    pub fn call_with(&self, method: &str, path: &str, body: &Value, headers: &[(&str, &str)]) -> Served {
        request(
            method,
            &format!("{}/api/v1{}", self.url(), path.replace("$NS", &self.namespace)),
            body,
            headers,
        )
    }
}

/// Sends a request to a URL on loopback. A null body is none.
#[track_caller]
pub fn request(method: &str, url: &str, body: &Value, headers: &[(&str, &str)]) -> Served {
    let reply = block_on(async {
        let client = orkestra_tests::http_client(None);
        let mut request = client.request(method.parse().unwrap(), url);
        if !body.is_null() {
            request = request.header("content-type", "application/json").body(body.to_string());
        }
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = request.send().await?;
        Ok::<_, reqwest::Error>(Served { code: reply.status().as_u16(), text: reply.text().await? })
    });
    reply.expect("the program answers")
}
