//! Queries to a real Prometheus, and a workload that scales by one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use orkestra_tests::*;

const OPERATOR: &str = r#"
reconcile:
  resync: 1s
  onReconcile:
    external:
      - {name: own, protocol: prometheus, url: URL, query: 'depth{queue=~"{{ .spec.queue }}"}', continueOnError: true}
      - {name: any, protocol: prometheus, url: URL/, query: '{{ .spec.query }}', continueOnError: true}
    deployments:
      - name: '{{ .metadata.name }}'
        image: worker
        autoscale:
          max: 5
          cooldown: 1h
          scaleUp: {increment: 2, conditions: {when: [{field: external.own.result, greaterThan: 50}]}}
          scaleDown: {target: 1, conditions: {when: [{field: external.own.result, lessThan: 5}]}}
emit:
  status:
    fields:
      - {path: own, value: '{{ promValue .external.own }}/{{ promAboveThreshold .external.own 50 }}/{{ .external.own.error }}'}
      - path: any
        value: '{{ with .external.any }}{{ .result }}/{{ promSum . }}/{{ promMax . }}/{{ promSeriesCount . }}/{{ promLabelValues . "queue" }}/{{ .error }}{{ end }}'"#;

#[test]
fn queries_give_values_and_errors_and_scale_a_workload() {
    let depth = Arc::new(AtomicU32::new(120));
    let mail = depth.clone();
    let exporter = Webhook::start(move |_| {
        let series = format!("depth{{queue=\"mail\"}} {}\n", mail.load(Ordering::SeqCst));
        Answer::ok(series + "depth{queue=\"a\\\"b\\\\\"} 7.5\n").header("content-type", "text/plain")
    });
    let (prometheus, t) = (Server::prometheus(&format!("127.0.0.1:{}", exporter.port)), Test::bare());
    let katalog = operator("Widget", &OPERATOR.replace("URL", &format!("http://{}", prometheus.address)));
    t.write("katalog.yaml", &katalog.replace("kind: Widget", "kind: Widget, plural: widgets"));
    let mut run = t.launch(&Account::generated(&t, &["--namespace", "$NS"]).launch(&["--namespace", "$NS"]));
    let shows = |field: &str, wanted: &str| {
        t.wait("Widget", "w", |cr| cr["status"][field].as_str().is_some_and(|text| text.starts_with(wanted)))
    };
    for (query, wanted) in [
        ("sort_desc(depth)", r#"120/127.5/120/2/mail,a"b\/"#),
        ("1 + 1", "2/2/2/1//"),
        ("1 / 0", "+Inf/+Inf/+Inf/1//"),
        ("absent_metric", "///0//"),
        ("depth[1m]", "///0//the query gives a range"),
        ("depth{", "///0//Prometheus says: "),
    ] {
        t.cr("Widget", "w", json!({"queue": "mail", "query": query}));
        shows("any", wanted);
    }
    t.cr("Widget", "w", json!({"queue": "mail", "query": "1"}));
    shows("own", "120/true/");
    let replicas =
        |count: u8| t.wait("Deployment", "w", |deployment| deployment["spec"]["replicas"] == count);
    replicas(3);
    // The cooldown outlasts a restart.
    run.assert_quiet(&t, "Widget", "w");
    let cool_down = || {
        let annotations = json!({"orkestra.orkspace.io/last-scale-event": "2001-01-01T00:00:00Z"});
        t.patch("Deployment", "w", json!({"metadata": {"annotations": annotations}}))
    };
    cool_down();
    replicas(5);

    t.cr("Widget", "w", json!({"queue": r#"a"b\"#, "query": "1"}));
    shows("own", "7.5/false/");
    t.cr("Widget", "w", json!({"queue": r#"mail|x-#&~"} or depth{queue="mail"#, "query": "1"}));
    cool_down();
    assert_eq!(shows("own", "/false/")["status"]["own"], "/false/");
    t.wait("Widget", "w", |cr| condition(cr, "Skipped")["message"].to_string().contains("has no number"));
    assert_eq!(t.exists("Deployment", "w")["spec"]["replicas"], 5);

    depth.store(0, Ordering::SeqCst);
    t.cr("Widget", "w", json!({"queue": "mail", "query": "1"}));
    replicas(1);
}

#[test]
fn no_series_and_nan_scale_nothing_down_and_infinity_scales_up() {
    let exporter = Webhook::start(|_| Answer::ok("depth 1\n").header("content-type", "text/plain"));
    let (prometheus, t) = (Server::prometheus(&format!("127.0.0.1:{}", exporter.port)), Test::bare());
    let katalog = OPERATOR
        .replace("URL", &format!("http://{}", prometheus.address))
        .replace("image: worker", "image: worker\n        replicas: 3")
        .replace("max: 5", "min: 1\n          max: 5")
        .replace(
            "field: external.own.result, lessThan: 5",
            "field: '{{ promAboveThreshold .external.any 5 }}', equals: false",
        )
        .replace("external.own.result", "external.any.result");
    let _run = t.run(&operator("Widget", &katalog));
    for (name, query) in [("none", "absent_metric"), ("nan", "0 / 0")] {
        t.cr("Widget", name, json!({"queue": "a", "query": query}));
        t.wait("Widget", name, |cr| {
            condition(cr, "Skipped")["message"].to_string().contains("has no number")
        });
        assert_eq!(t.exists("Deployment", name)["spec"]["replicas"], 3);
    }
    t.patch("Deployment", "nan", json!({"metadata": {"annotations": {"orkestra.orkspace.io/last-scale-event": "2999-01-01T00:00:00Z"}}}));
    t.cr("Widget", "nan", json!({"queue": "a", "query": "1 / 0"}));
    t.wait("Deployment", "nan", |deployment| deployment["spec"]["replicas"] == 5);
}
