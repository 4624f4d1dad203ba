//! Today's code takes over what the first release left in a cluster, as recorded in `tests/stored/1`.

use std::sync::atomic::{AtomicU16, Ordering};
use std::sync::{Arc, LazyLock};

use orkestra_tests::*;

use crate::children::{runs, uid};
use crate::remote::python_example;

/// What the changelog lets change in a CR's status.
const STATUS: [&str; 2] = ["/status/conditions", "/status/observedEvents"];
/// What may change when today's example gives its Pods other settings. New Pods never become ready here.
const PODS: [&str; 3] =
    ["/spec/template/spec", "/metadata/annotations/orkestra.orkspace.io~1hash", "/status/phase"];

/// Whose Katalogs and CRDs today's code runs.
#[derive(Clone, Copy, PartialEq)]
enum Katalogs {
    Released,
    Today,
}

/// Makes two tests of each function.
macro_rules! with_both_katalogs {
    ($($case:ident),* $(,)?) => {
        mod released_katalog {$(
            #[test]
            fn $case() {
                super::$case(super::Katalogs::Released);
            }
        )*}
        mod todays_katalog {$(
            #[test]
            fn $case() {
                super::$case(super::Katalogs::Today);
            }
        )*}
    };
}

with_both_katalogs!(
    a_chain_hears_nothing_twice,
    no_migration_runs_again,
    a_notifier_posts_only_what_it_still_owed,
    a_remote_reconciler_keeps_its_children,
    a_rotating_key_keeps_its_value_and_its_age,
    a_tenant_keeps_its_namespace,
    an_open_outage_is_not_posted_again,
    a_web_app_keeps_its_password,
);

/// One recording, with today's code running on it.
struct Upgrade {
    run: Running<'static>,
    t: Test<'static>,
    restored: Restored<'static>,
    katalogs: Katalogs,
}

impl Upgrade {
    fn of(name: &str, katalogs: Katalogs, arguments: &[&str]) -> Self {
        Self::start(&Recording::read(1, name), name, katalogs, arguments)
    }

    /// Returns when every CR has been reconciled. Names without a namespace are in the example's.
    fn start(recording: &Recording, name: &str, katalogs: Katalogs, arguments: &[&str]) -> Self {
        // Names and uids are as recorded, so a control plane takes each recording only once.
        static PLANES: [LazyLock<Plane>; 2] = [const { LazyLock::new(Recording::plane) }; 2];
        let mut t = Test::on(&PLANES[katalogs as usize]);
        t.namespace = name.into();
        recording.install_crds(t.plane, name);
        let restored = recording.restore(t.plane);
        let mut folder = recording.katalog(name);
        if katalogs == Katalogs::Today {
            folder = repository().join("examples").join(name);
            yaml(&succeed(&folder, &["generate", "crd"])).iter().for_each(|crd| t.plane.install(crd));
        }
        let namespaces = format!("--namespace={}", restored.namespaces().join(","));
        let scope = Some(namespaces.as_str()).filter(|_| name != "tenant");
        let run =
            t.launch(&Launch::with(&[&[folder.to_str().unwrap()], scope.as_slice(), arguments].concat()));
        run.started();
        restored.await_takeover(&t, &run);
        Self { run, t, restored, katalogs }
    }

    /// Checks that no child was made, deleted or changed, and that no Event was told again. The Events with
    /// the reasons in `failing` are about CRs that still fail.
    #[track_caller]
    fn assert_nothing_happened(&self, may_change: &[&str], failing: &[&str]) {
        let pods = if self.katalogs == Katalogs::Today { &PODS[..] } else { &[] };
        stays("the upgrade has no effect", || {
            self.restored.assert_objects_kept(&[&STATUS, pods, may_change].concat());
            self.restored.assert_nothing_told(failing);
            true
        });
        let mut changes = self.run.requests();
        changes.retain(|request| request.code == 201 || request.verb == "delete");
        // What the runtime keeps for itself.
        changes.retain(|request| !["controllerrevisions", "events"].contains(&&*request.resource));
        changes.retain(|request| !request.resource.ends_with("reviews"));
        assert!(changes.is_empty(), "{changes:#?}");
    }

    /// Edits the spec of a CR of the examples.
    #[track_caller]
    fn edit(&self, name: &str, spec: Value) {
        let (kind, name) = name.split_once(' ').unwrap();
        self.t.patch(&example_kind(kind), name, json!({"spec": spec}));
    }
}

fn example_kind(kind: &str) -> String {
    format!("example.orkestra.dev/v1/{kind}")
}

/// One field of each post.
fn posted(hook: &Webhook, path: &str, field: &str) -> Vec<Value> {
    hook.hits(path).iter().map(|hit| hit.json()[field].take()).collect()
}

fn a_chain_hears_nothing_twice(katalogs: Katalogs) {
    let up = Upgrade::of("chain", katalogs, &[]);
    up.assert_nothing_happened(&[], &["SyncFailed"]);

    up.edit("Database orders", json!({"port": 99999}));
    up.t.told("shop", &["Degraded"]);
    up.t.wait(&example_kind("Pager"), "on-call", |pager| {
        pager["status"]["lastFailure"].as_str().is_some_and(|text| text.starts_with("orders failed"))
    });
}

fn no_migration_runs_again(katalogs: Katalogs) {
    let up = Upgrade::of("migration", katalogs, &[]);
    up.assert_nothing_happened(&[], &["ReleaseFailed"]);

    // The release would have run it again.
    up.t.delete("Job", "orders-migrate-1c81a9c1");
    up.edit("Release orders", json!({"replicas": 3}));
    up.t.wait("Deployment", "orders", |deployment| deployment["spec"]["replicas"] == 3);
    assert_eq!(runs(&up.run, "orders-migrate-1c81a9c1"), 0);
}

fn a_notifier_posts_only_what_it_still_owed(katalogs: Katalogs) {
    let hook = Webhook::start(|_| Answer::ok(""));
    let mut up = Upgrade::of("notifier", katalogs, &["--set", &format!("webhookUrl={}/failures", hook.url)]);
    up.t.ready(&example_kind("Notifier"), "team");
    up.assert_nothing_happened(&["/status/lastError"], &[]);
    assert_eq!(posted(&hook, "/", "object"), ["Job/weekly-report"]);

    // The position has left status, so the next process depends on the record.
    up.t.wait(&example_kind("Notifier"), "team", |cr| cr["status"]["observedEvents"].is_null());
    up.run.restart();
    up.t.apply(
        "{apiVersion: v1, kind: Event, metadata: {name: new}, type: Warning, reason: Failed,
          involvedObject: {kind: Job, namespace: $NS, name: new}}",
    );
    hook.wait("/", 2);
    assert_eq!(posted(&hook, "/", "object"), ["Job/weekly-report", "Job/new"]);
}

fn a_remote_reconciler_keeps_its_children(katalogs: Katalogs) {
    let (_python, url) = python_example();
    let up = Upgrade::of("remote", katalogs, &["--set", &format!("endpoint={url}")]);
    up.assert_nothing_happened(&[], &[]);

    up.edit("Network office", json!({"zones": ["north", "south"]}));
    up.t.gone("ConfigMap", "office-east");
    up.t.wait("ConfigMap", "office-north", |map| map["data"]["cidr"] == "10.20.0.0/17");
}

fn a_rotating_key_keeps_its_value_and_its_age(katalogs: Katalogs) {
    let up = Upgrade::of("rotating-credential", katalogs, &[]);
    up.assert_nothing_happened(&[], &[]);

    // The key is older than this only by the time that the release noted.
    let key = up.t.exists("Secret", "sessions-key");
    up.edit("TokenService sessions", json!({"rotateAfter": "5m"}));
    up.t.wait("Secret", "sessions-key", |secret| secret["data"] != key["data"]);
}

fn a_tenant_keeps_its_namespace(katalogs: Katalogs) {
    let up = Upgrade::of("tenant", katalogs, &[]);
    up.assert_nothing_happened(&[], &[]);

    up.edit("Tenant payments", json!({"viewers": ["auditors"]}));
    up.t.gone("RoleBinding", "tenant-payments/viewers-support");
    up.t.patch("Secret", "platform/registry", json!({"stringData": {".dockerconfigjson": "{}"}}));
    up.t.wait("Secret", "tenant-payments/registry", |copy| copy["data"][".dockerconfigjson"] == "e30=");
}

fn an_open_outage_is_not_posted_again(katalogs: Katalogs) {
    let health = Arc::new(AtomicU16::new(503));
    let status = health.clone();
    let hook = Webhook::start(move |hit| {
        Answer::new(if hit.path == "/health" { status.load(Ordering::Relaxed) } else { 200 }, "")
    });
    let recording = Recording::read(1, "uptime").replace("http://127.0.0.1:9797", &hook.url);
    // Today's discovery gives `/files/*` a Check, as the changelog says. Both versions skip this path.
    let recording = recording.replace("/files/*", "/files/*.pdf");
    let url = format!("webhookUrl={}/outages", hook.url);
    let up = Upgrade::start(&recording, "uptime", katalogs, &["--set", &url]);
    hook.wait("/health", 1);
    until("the Ingress to be reconciled", || up.run.passes("shop") > 0);
    up.assert_nothing_happened(&["/status/lastProbe"], &[]);
    assert_eq!(posted(&hook, "/outages", "reason"), [""; 0]);

    health.store(200, Ordering::Relaxed);
    hook.wait("/outages", 1);
    assert_eq!(posted(&hook, "/outages", "reason"), ["CheckUp"]);
    let check = up.t.exists("uptime.orkestra.dev/v1alpha1/Check", "local");
    assert_eq!(check["status"]["incidents"].as_array().map(Vec::len), Some(2));
}

fn a_web_app_keeps_its_password(katalogs: Katalogs) {
    let up = Upgrade::of("web-app", katalogs, &[]);
    up.assert_nothing_happened(&[], &[]);

    up.edit("WebApp blog", json!({"host": null, "port": 9090}));
    up.t.wait("Service", "blog", |service| service["spec"]["ports"][0]["targetPort"] == 9090);
    up.t.gone("Ingress", "blog");
}

#[test]
fn one_off_jobs_stay_done_and_a_clean_up_goes_on() {
    let up = Upgrade::of("workspace", Katalogs::Released, &[]);
    let (t, kind) = (&up.t, example_kind("Workspace"));
    up.assert_nothing_happened(&[], &[]);

    t.delete("Job", "kept-seed");
    up.edit("Workspace kept", json!({"size": "large", "extra": false}));
    t.wait("ConfigMap", "workspace-far/kept-far", |map| map["data"]["size"] == "large");
    t.gone("ConfigMap", "kept-optional");
    assert_eq!(runs(&up.run, "kept-seed"), 0);

    // The release began this clean-up, and its Job is the one that ends it.
    let password = uid(t, "Secret", "workspace-far/kept-password");
    let start = t.exists("Job", "leaving-backup")["status"]["startTime"].take();
    let types = t.plane.job_conditions(true).iter();
    let conditions = Vec::from_iter(types.map(|name| json!({"type": name, "status": "True"})));
    let status = json!({"active": 0, "succeeded": 1, "completionTime": start, "conditions": conditions});
    t.patch_status("Job", "leaving-backup", status);
    t.gone(&kind, "leaving");
    assert_eq!(runs(&up.run, "leaving-backup"), 0);
    assert_eq!(t.get("ConfigMap", "workspace-far/leaving-far"), None);
    assert_eq!(t.get("Secret", "workspace-far/leaving-password"), None);
    assert_eq!(uid(t, "Secret", "workspace-far/kept-password"), password);
}
