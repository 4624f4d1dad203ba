//! What a typed program adds besides reconcilers: caches, triggers, tasks, metrics and embedded files.

use std::error::Error as _;
use std::time::Duration;

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::config::{KubeConfigOptions, Kubeconfig};
use orkestra::k8s_openapi::api::core::v1::{ConfigMap, Namespace};
use orkestra::{Cache, Error, ErrorKind, Runtime};
use orkestra_tests::*;

pub const TYPED: &str = "reconcile: {default: false}";

/// The program of `typed/extended.rs`.
pub fn extended(t: &Test<'_>, entries: &str, mut launch: Launch) -> Launch {
    let variables = [("ENTRIES", entries), ("GROUP", &t.group), ("ROUTES", "shop")];
    launch.variables.splice(..0, variables.map(|(name, value)| (name.into(), value.into())));
    Launch { program: "typed-under-test", ..launch }
}

fn start<'a>(t: &Test<'a>, entry: &str, katalog: &str) -> Running<'a> {
    t.write("katalog.yaml", katalog);
    t.launch_until(&extended(t, entry, Launch::default()), "started:")
}

fn setting(t: &Test<'_>, name: &str, data: &str) {
    t.apply(&format!(
        "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, labels: {{told: x}}}}, data: {data}}}"
    ));
}

#[test]
fn a_cache_reports_only_real_changes_and_its_wakes_never_slow_a_cr() {
    let t = Test::bare();
    setting(&t, "w", "{n: first, unread: a}");
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: unlabelled}, data: {n: x}}");
    t.cr("Widget", "w", json!({}));
    let run = start(&t, "widget", &operator("Widget", TYPED));
    assert_eq!(t.ready("Widget", "w")["status"]["n"], "first");
    assert!(run.log().find("told w").unwrap() < run.log().find("started:").unwrap());

    setting(&t, "w", "{n: first, unread: b}");
    setting(&t, "boom", "{n: panic}");
    setting(&t, "misfit", "{other: x}");
    t.delete("ConfigMap", "w");
    setting(&t, "w", "{n: second}");
    t.wait("Widget", "w", |cr| cr["status"]["n"] == "second");
    run.says("none to second");
    assert!(run.says("`on_change` panicked").contains("/boom"));
    let listed = run.get(&t.expand("/api/settings/$NS")).json();
    let metadata =
        json!({"name": "w", "namespace": t.namespace, "uid": t.exists("ConfigMap", "w")["metadata"]["uid"]});
    assert_eq!(
        (&listed[0]["metadata"]["name"], &listed[1]["metadata"], &listed[2]),
        (&json!("boom"), &metadata, &Value::Null)
    );
    assert!(run.answers(&t.expand("/api/settings/$NS/misfit"), 409).text.contains("missing field `n`"));
    assert_eq!([run.said("does not fit").len(), run.said("`wigdet`").len()], [1, 1]);

    t.write("katalog.yaml", &operator("Widget", "reconcile: {default: false, workers: 2}"));
    until("the reload", || run.said("started:").len() == 2);
    assert_eq!(
        run.said("told "),
        ["told w: none to first", "told w: first to none", "told w: none to second"]
    );

    for n in 0..60 {
        setting(&t, "w", &format!("{{n: v{n}}}"));
        t.wait("Widget", "w", |cr| cr["status"]["n"] == format!("v{n}"));
    }
    assert_eq!(run.said("does not settle"), [""; 0]);
    assert!(run.get(&t.expand("/katalog/widget/cr/$NS/w")).text.contains(r#""cause":"asked""#));
    t.cr("Widget", "other", json!({}));
    t.ready("Widget", "other");
    setting(&t, "all", "{n: x}");
    until("its reconcile", || {
        run.get(&t.expand("/katalog/widget/cr/$NS/other")).text.contains(r#""cause":"asked""#)
    });
}

#[test]
fn a_panic_is_one_object_of_the_log_and_tears_no_other() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let mut launch = extended(&t, "widget", Launch::default());
    launch.variables.push(("RUST_BACKTRACE".into(), "1".into()));
    let mut run = t.launch_until(&launch, "started:");
    setting(&t, "boom", "{n: panic}");
    setting(&t, "w", "{n: x}");
    run.says("task runs");
    run.says("told w");
    run.stop();

    let log = run.log();
    let strays: Vec<_> = log.lines().filter(|line| serde_json::from_str::<Value>(line).is_err()).collect();
    assert_eq!(strays, [""; 0]);
    let mut panics = run.lines();
    panics.retain(|line| line["backtrace"].as_str().is_some_and(|frames| frames.contains("extended::")));
    assert_eq!(panics.len(), 2);
    for message in panics.iter().map(|line| line["message"].as_str().unwrap()) {
        assert!(message.contains("extended.rs:") && message.contains("it is asked to panic"), "{message}");
    }
}

#[test]
fn what_changed_unseen_before_a_reload_is_reported_and_nothing_else() {
    let t = Test::bare();
    ["edited", "gone", "remade", "same"].iter().for_each(|name| setting(&t, name, "{n: a}"));
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let proxy = Proxy::start(&t);
    let run = t.launch_until(&extended(&t, "widget", proxy.launch()), "started:");

    proxy.treat(|asked| if asked.is_watch() { Treatment::Stall } else { Treatment::Forward });
    t.delete("ConfigMap", "gone");
    t.delete("ConfigMap", "remade");
    setting(&t, "remade", "{n: a}");
    setting(&t, "edited", "{n: b}");
    setting(&t, "same", "{n: a, unread: b}");
    t.write("katalog.yaml", &operator("Widget", "reconcile: {default: false, workers: 2}"));
    until("the reload", || run.said("started:").len() == 2);
    assert_eq!(
        run.said("told ")[4..],
        ["told gone: a to none", "told edited: a to b", "told remade: a to none", "told remade: none to a"]
    );
}

#[test]
fn a_cache_that_cannot_know_says_why_and_never_absent() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let run = t.launch(&extended(&t, "widget", Launch { admin: false, ..Launch::default() }));
    let refuses = |path: &str, why: &str| {
        eventually(why, || {
            let served = run.get(&t.expand(path));
            if served.code == 409 && served.text.contains(why) { Ok(()) } else { Err(served.text) }
        });
    };
    refuses("/api/forgotten/$NS/a", "is not registered");
    refuses("/api/things/$NS/a", "is not installed");
    refuses("/api/settings/$NS/a", "cannot watch ConfigMap");
    refuses("/api/settings/default", "not among those of --namespace");
    assert!(run.answers("/readyz", 503).text.contains("the program's cache: cannot watch ConfigMap"));

    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: all}, subjects: [{kind: User, name: $NS}],
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}}",
    );
    assert_eq!(run.answers(&t.expand("/api/settings/$NS/a"), 200).text, "null");
    run.answers("/readyz", 200);
    t.put(&crd(&t.group, "Thing", "Namespaced", Value::Null, Value::Null)).unwrap();
    t.cr("$GROUP/v1/Thing", "a", json!({"size": 3}));
    until("the Thing", || run.get(&t.expand("/api/things/$NS/a")).json()["spec"]["size"] == 3);
}

#[test]
fn a_task_runs_only_on_the_leader_and_a_standby_still_receives_changes() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", TYPED));
    let replica = |name| extended(&t, "widget", Launch::replica(name, &[]));
    let mut leader = t.launch_until(&replica("first"), "task runs with 0");
    assert!(leader.says("The task `stumbler` failed").contains("it is asked to fail"));
    assert!(leader.says("The task `stumbler` panicked").contains("it is asked to panic"));
    assert_eq!(leader.said("task done").len(), 1);

    t.write("katalog.yaml", &operator("Widget", "reconcile: {default: false, workers: 2}"));
    until("a fresh start", || leader.said("task runs").len() == 2 && leader.said("task done").len() == 2);
    assert_eq!(leader.said("task dropped").len(), 1);

    let standby = t.launch_until(&replica("second"), "Standing by");
    setting(&t, "a", "{n: x}");
    standby.says("told a");
    let leads = |run: &Running<'_>| run.get("/metrics").metric("own_leader", &[]);
    assert_eq!(
        [leads(&leader), leads(&standby), standby.get("/metrics").metric("own_other", &[])],
        [1.0, 0.0, 7.0].map(Some)
    );
    assert_eq!(standby.said("task"), [""; 0]);
    leader.stop();
    assert_eq!(leader.said("task dropped").len(), 2);
    standby.says("task runs with 1");
    assert_eq!(standby.said("told ").len(), 1);
}

#[test]
fn embedded_files_are_found_ahead_of_the_disk() {
    let t = Test::bare();
    t.write("katalog.yaml", "not a Katalog");
    let files = json!({
        "katalog.yaml": "spec: {crds: {thing: {crdFile: ./crds/thing.yaml, crFiles: [crds/../cr.yaml], operatorBox: {reconcile: {include: more.yaml}}}}}",
        "more.yaml": TYPED,
        "crds/thing.yaml": crd(&t.group, "Thing", "Namespaced", Value::Null, Value::Null).to_string(),
        "./cr.yaml": t.expand("{apiVersion: $GROUP/v1, kind: Thing, metadata: {name: a, namespace: $NS}, spec: {size: 3}}"),
    });
    let mut launch = extended(&t, "thing", Launch::with(&["--namespace", "$NS", "--apply-cr"]));
    launch.variables.push(("EMBEDDED".into(), files.to_string()));
    let _run = t.launch_until(&launch, "started:");
    t.wait("$GROUP/v1/Thing", "a", |cr| cr["status"]["given"]["size"] == 3);
}

#[test]
fn it_is_given_and_woken_by_only_what_it_reads_and_may_keep_its_own_ready() {
    let t = Test::bare();
    let operator_box = "reconcile: {default: false, reads: [spec.ports.*.name], args: {a: '{{ .spec.arg }}'}}
emit: {status: {conditions: false}}";
    let mut run = start(&t, "gadget", &operator("Gadget", operator_box));
    t.cr("Gadget", "g", json!({"ports": [{"name": "a", "port": 1}], "arg": 1, "unread": 1}));
    let cr = t.reaches("Gadget", "g", "Own");
    assert_eq!(cr["status"]["given"], json!({"ports": [{"name": "a"}], "arg": 1}));
    assert_eq!(condition(&cr, "Ready")["status"], "False");
    run.says("waiting: its own");

    until("its reconcile", || run.passes("g") == 1);
    t.patch("Gadget", "g", json!({"metadata": {"labels": {"unread": "x"}}}));
    stays("a label causes no reconcile", || run.passes("g") == 1);
    run.assert_quiet(&t, "Gadget", "g");
}

#[test]
fn an_occurrence_on_a_built_in_kind_reads_the_returned_status_and_is_recorded_once() {
    let t = Test::bare();
    let katalog = "spec:
  crds:
    cronjob:
      apiTypes: {group: batch, version: v1, kind: CronJob}
      operatorBox:
        reconcile: {default: false, reads: [metadata.annotations]}
        emit: {events: {Failed: {type: Warning, reason: Failed, message: 'at {{ .status.failedAt }}', occurredAt: '{{ .status.failedAt }}'}}}";
    let mut run = start(&t, "cronjob", katalog);
    assert!(!run.log().contains("unknown-field"));
    let fail = |name: &str, time: &str| {
        t.apply(&format!(
            "{{apiVersion: batch/v1, kind: CronJob, metadata: {{name: {name}, annotations: {{failed-at: '{time}'}}}},
              spec: {{schedule: '@yearly', jobTemplate: {{spec: {{template: {{spec: {{restartPolicy: Never, containers: [{{name: a, image: a}}]}}}}}}}}}}}}"
        ));
    };
    let now = t.exists("Namespace", "$NS")["metadata"]["creationTimestamp"].as_str().unwrap().to_owned();
    fail("recent", &now);
    fail("old", "2020-01-01T00:00:00Z");
    assert_eq!(t.told("recent", &["Failed"])[0]["note"], format!("at {now}"));
    let expired = t.told("old", &["Failed"]).remove(0);
    t.delete("events.k8s.io/v1/Event", expired["metadata"]["name"].as_str().unwrap());

    run.restart();
    until("their reconciles", || run.passes("recent") > 0 && run.passes("old") > 0);
    fail("old", "2021-01-01T00:00:00Z");
    assert_eq!(t.told("old", &["Failed"])[0]["note"], "at 2021-01-01T00:00:00Z");
    let writes = eventually("the audit log", || {
        Some(run.writes()).filter(|all| all.len() >= 3).ok_or_else(String::new)
    });
    assert!(writes.len() == 3 && writes.iter().all(|write| write.starts_with("create events")), "{writes:?}");
}

/// An operator of a kind that only this test could install, so that it touches no other test's CRs.
const OWN_KIND: &str = "spec: {crds: {thing: {apiTypes: {group: $GROUP, version: v1, kind: Thing}}}}";

/// Runs a Katalog in this process, until the runtime's caches have synced or failed.
fn sync_caches(t: &Test<'_>, runtime: Runtime, katalog: &str, config: kube::Config) -> Result<(), Error> {
    let (katalog, (synced, mut has_synced)) =
        (t.write("katalog.yaml", katalog), tokio::sync::mpsc::unbounded_channel());
    let runtime = runtime.task("report", move || std::future::ready(synced.send(()).map_err(Into::into)));
    block_on(async {
        let shutdown = async {
            tokio::time::timeout(Duration::from_mins(1), has_synced.recv()).await.expect("the caches sync");
        };
        runtime.run([katalog], config.try_into().unwrap(), shutdown).await
    })
}

#[test]
fn a_cache_takes_its_kind_from_a_resource_type() {
    let t = Test::bare();
    setting(&t, "a", "{n: x}");
    t.put(&crd(&t.group, "Part", "Namespaced", Value::Null, Value::Null)).unwrap();
    t.cr("$GROUP/v1/Part", "b", json!({"size": 3}));
    let maps = Cache::<ConfigMap>::all().with_labels("told");
    let namespaces = Cache::<Value>::of::<Namespace>().reading(["status"]);
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(&t.group, "v1", "Part"));
    let custom = Cache::<DynamicObject>::all_with(&resource);
    let runtime = Runtime::new().cache(&maps).cache(&namespaces).cache(&custom);
    sync_caches(&t, runtime, OWN_KIND, t.plane.control.config()).unwrap();

    assert_eq!(maps.get(&t.namespace, "a").unwrap().unwrap().data.as_ref().unwrap()["n"], "x");
    assert_eq!(namespaces.get("", &t.namespace).unwrap().unwrap()["status"]["phase"], "Active");
    assert_eq!(custom.get(&t.namespace, "b").unwrap().unwrap().data["spec"]["size"], 3);
}

#[test]
fn a_filled_cache_gives_what_a_watched_one_does() {
    let t = Test::bare();
    setting(&t, "a", "{n: x, unread: z}");
    let cache = || Cache::<Value>::of::<ConfigMap>().with_labels("told").reading(["data.n"]);
    let (watched, filled) = (cache(), cache().with_objects(t.get("ConfigMap", "a")));
    sync_caches(&t, Runtime::new().cache(&watched), OWN_KIND, t.plane.control.config()).unwrap();
    let list = |cache: &Cache<Value>| cache.list(Some(&t.namespace)).unwrap();
    assert_eq!((list(&filled).len(), list(&filled)), (1, list(&watched)));

    let error =
        sync_caches(&t, Runtime::new().cache(&filled), OWN_KIND, t.plane.control.config()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidSetup);
}

#[test]
fn a_failed_start_has_a_kind_and_keeps_its_source() {
    let t = Test::bare();
    let start = |katalog: &str, config| sync_caches(&t, Runtime::new(), katalog, config).unwrap_err();
    let admin = || t.plane.control.config();
    assert_eq!(start("spec: {crds: 3}", admin()).kind(), ErrorKind::InvalidKatalog);
    assert_eq!(start(&operator("Widget", TYPED), admin()).kind(), ErrorKind::InvalidSetup);

    let mut stranger = admin();
    stranger.auth_info = serde_json::from_value(json!({"token": "unknown"})).unwrap();
    // The socket is bound and does not listen, so it refuses connections and no other test gets its port.
    let (mut unreachable, socket) = (admin(), tokio::net::TcpSocket::new_v4().unwrap());
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    unreachable.cluster_url = format!("https://{}", socket.local_addr().unwrap()).parse().unwrap();
    for (config, kind) in [(stranger, ErrorKind::Unauthorized), (unreachable, ErrorKind::Connection)] {
        let error = start(OWN_KIND, config);
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(&error.source().unwrap().to_string()), "{error}");
    }
}

#[test]
fn a_cache_that_cannot_answer_has_an_error_kind() {
    let t = Test::bare();
    let account = Kubeconfig::from_yaml(&t.plane.control.kubeconfig_for(&t.namespace, false, None).unwrap());
    let config =
        block_on(kube::Config::from_custom_kubeconfig(account.unwrap(), &KubeConfigOptions::default()));
    let mut config = config.unwrap();
    config.proxy_url = None;
    let (forbidden, missing) =
        (Cache::<ConfigMap>::all(), Cache::<Value>::new(&t.expand("$GROUP/v1"), "Thing"));
    let runtime = Runtime::new().cache(&forbidden).cache(&missing);
    let handle = runtime.handle();
    sync_caches(&t, runtime, OWN_KIND, config).unwrap();

    let error = forbidden.list(None).unwrap_err();
    assert_eq!((error.kind(), error.source().is_some()), (ErrorKind::Forbidden, true));
    assert_eq!(missing.get(&t.namespace, "a").unwrap_err().kind(), ErrorKind::KindNotInstalled);
    assert_eq!(handle.client().err().map(|error| error.kind()), Some(ErrorKind::NotRunning));
}
