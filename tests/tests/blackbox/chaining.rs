//! One operator's Events wake another.

use orkestra_local::Options;
use orkestra_tests::*;

use crate::signals::*;

const PRODUCER: &str = r#"
emit:
  events:
    DatabaseSyncFailed:
      type: Warning
      reason: SyncFailed
      message: "{{ .spec.name }} sync failed"
      on: [failure]"#;

const CONSUMER: &str = r#"
observe:
  events:
    dbFailed:
      reason: SyncFailed
      type: Warning
      reportingController: orkestra-runtime
emit:
  status:
    fields: [{path: heard, value: "{{ .events.dbFailed.message }}"}]"#;

const BY_NAME_ALONE: &str = r#"
spec:
  crds:
    app:
      operatorBox:
        emit:
          status:
            fields:
              - path: phase
                value: "{{ .status.phase }}"
          events:
            DatabaseReady:
              type: Normal
              reason: Ready
              message: "{{ .spec.name }} is ready"
              on: [success]
            DatabaseSyncFailed:
              type: Warning
              reason: SyncFailed
              message: "{{ .spec.name }} failed to sync: {{ .status.lastError }}"
              on: [failure]
"#;

fn start<'a>(t: &Test<'a>, file: &str, katalog: &str) -> Running<'a> {
    t.write(file, katalog);
    let run = t.launch(&Launch::with(&[file, "--namespace", "$NS"]));
    run.started();
    run
}

#[test]
fn a_katalog_with_no_header_finds_its_kind_by_name_and_emits() {
    // On a shared plane, another test's `App` would make the name ambiguous.
    let plane = Plane::start(Options { controller_manager: false, kubelet: false, ..Options::default() });
    let t = Test::on(&plane);
    plane.install(&crd(&t.group, "App", "Namespaced", Value::Null, Value::Null));
    let mut run = t.run(BY_NAME_ALONE);
    let kind = "$GROUP/v1/App";
    t.cr(kind, "shop", json!({"name": "orders"}));
    assert_eq!(t.told("shop", &["Ready"])[0]["note"], "orders is ready");
    assert_eq!(t.ready(kind, "shop")["status"]["phase"], Value::Null);
    t.patch_status(kind, "shop", json!({"phase": "Live"}));
    run.assert_quiet(&t, kind, "shop");
    shows(&t, kind, "shop", "phase", "Live");
}

#[test]
fn a_failure_in_one_process_wakes_an_operator_in_another() {
    let t = Test::bare();
    let _a = start(&t, "a.yaml", &fragile(PRODUCER));
    let b = start(&t, "b.yaml", &operator("Gadget", CONSUMER));
    for name in ["one", "two"] {
        t.cr("Gadget", name, json!({}));
        assert_eq!(t.ready("Gadget", name)["status"]["heard"], Value::Null);
    }
    set_tier(&t, "Widget", "db", BAD);
    for name in ["one", "two"] {
        shows(&t, "Gadget", name, "heard", "orders sync failed");
    }
    let line = t.expand("heard SyncFailed about Widget $NS/db, which woke $NS/one, $NS/two");
    b.says(&line);
}

#[test]
fn an_operator_that_was_down_sees_the_event_in_its_first_reconcile() {
    let t = Test::bare();
    let mut b = start(&t, "b.yaml", &operator("Gadget", CONSUMER));
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");
    b.stop();

    let mut a = start(&t, "a.yaml", &fragile(PRODUCER));
    set_tier(&t, "Widget", "db", BAD);
    t.told("db", &["SyncFailed"]);
    a.stop();

    b.restart();
    shows(&t, "Gadget", "g", "heard", "orders sync failed");
    stays("one reconcile was enough", || b.passes("g") <= 1);
}

/// Two operators, each of which answers the other's Event with this message.
fn rally(answer: &str) -> String {
    let side = |kind: &str, subscribes_to: &str, emits: &str| {
        let operator_box = format!(
            "
observe: {{events: {{other: {{reason: {subscribes_to}}}}}}}
emit:
  status: {{fields: [{{path: heard, value: '{{{{ .events.other.message }}}}'}}]}}
  events: {{Answer: {{type: Normal, reason: {emits}, message: '{answer}'}}}}"
        );
        operator(kind, &operator_box)
    };
    [side("Widget", "Pong", "Ping"), side("Gadget", "Ping", "Pong")].join("---\n")
}

#[test]
fn operators_that_trigger_each_other_settle() {
    let t = Test::bare();
    let mut run = t.run(&rally("the same"));
    t.cr("Widget", "w", json!({}));
    t.cr("Gadget", "g", json!({}));
    shows(&t, "Widget", "w", "heard", "the same");
    shows(&t, "Gadget", "g", "heard", "the same");
    // A restart forgets the count that each side's second status write has earned.
    run.restart();
    run.assert_quiet(&t, "Widget", "w");
    t.told("w", &["Ping"]);
    t.told("g", &["Pong"]);
}

#[test]
fn operators_that_never_settle_are_rate_limited() {
    let t = Test::bare();
    let _run = t.run(&rally("{{ .events.other.message }}x"));
    let began = std::time::Instant::now();
    t.cr("Widget", "w", json!({}));
    t.cr("Gadget", "g", json!({}));
    until("the rally to outlast its burst", || {
        let recorded = ["w", "g"].map(|name| t.events(name).len() as u64);
        let allowed = 20 + began.elapsed().as_secs() / 5;
        assert!(
            recorded.iter().all(|recorded| *recorded <= allowed),
            "{recorded:?} Events, where {allowed} are allowed"
        );
        recorded.iter().all(|recorded| *recorded > 20)
    });
}

#[test]
fn a_cluster_scoped_producer_records_in_default_for_subscribers_in_any_namespace() {
    let t = Test::bare();
    t.plane.install(&crd(&t.group, "Region", "Cluster", Value::Null, Value::Null));
    let producer = operator(
        "Region",
        "emit: {events: {Up: {type: Normal, reason: Up, message: '{{ .spec.name }} is up'}}}",
    );
    let consumer = "
observe: {events: {region: {regarding: {kind: Region, name: '{{ .spec.region }}'}}}}
emit: {status: {fields: [{path: heard, value: '{{ .events.region.message }}'}]}}";
    let producer = producer.replace("test.orkestra.dev", "$GROUP");
    t.write("katalog.yaml", &[producer, operator("Gadget", consumer)].join("---\n"));
    let mut run = t.launch(&Launch::with(&["--namespace", "$NS", "--namespace", "default"]));
    t.cr("Gadget", "g", json!({"region": t.namespace}));
    t.ready("Gadget", "g");

    t.cr("$GROUP/v1/Region", "$NS", json!({"name": "north"}));
    shows(&t, "Gadget", "g", "heard", "north is up");
    assert_eq!(t.told("default/$NS", &["Up"])[0]["regarding"]["namespace"], Value::Null);
    run.assert_quiet(&t, "$GROUP/v1/Region", &t.namespace);
}
