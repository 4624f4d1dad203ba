//! An operator's health follows its CRs as they are now, wherever it is shown.

use orkestra_tests::*;

/// A Widget is denied if `spec.size` is over 9, and fails with retries if `spec.map` is no valid name.
const WIDGET: &str = r#"
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      admission: {validation: {rules: [{field: spec.size, max: 9, message: is too large}]}}
      operatorBox:
        preReconcile:
          enqueueGate: {when: [{field: metadata.labels.quiet, notEquals: "yes"}]}
          reconcileGate: {when: [{field: spec.paused, notEquals: true}]}
        reconcile:
          queue: {failureThreshold: 3, retryBackoff: {initial: 20ms, max: 200ms}}
          onReconcile: {configMaps: [{name: "{{ .spec.map }}", data: {a: b}}]}
"#;

const DEPENDENT: &str = r#"
    gadget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Gadget}
      dependsOn: {widget: healthy}
      operatorBox:
        emit: {status: {fields: [{path: troubled, value: "is {{ .health.hasUnhealthyDependencies }}"}]}}
"#;

fn katalog(entries: &[&str]) -> String {
    format!("spec:\n  crds:{}", entries.concat())
}

fn sound() -> Value {
    json!({"size": 1, "map": "fine"})
}

fn denied() -> Value {
    json!({"size": 10, "map": "fine"})
}

fn broken() -> Value {
    json!({"size": 1, "map": "Not_Valid"})
}

/// Waits until the routes, the page's data and the metrics all say so, and returns the health.
#[track_caller]
fn shows(run: &Running<'_>, state: &str, failing: u32) -> Value {
    let (is_degraded, widget) = (state == "degraded", [r#"operator="widget""#]);
    let health = eventually(&format!("{state} with {failing} failing"), || {
        let (health, metrics) = (run.get("/katalog/widget/health").json(), run.get("/metrics"));
        let overview = run.get("/katalog/_page/overview").json();
        let page = overview["operators"].as_array().into_iter().flatten().find(|one| one["name"] == "widget");
        let page = page.unwrap_or(&Value::Null);
        let measured = ["controller_failing_resource_count", "controller_degraded"]
            .map(|name| metrics.metric(name, &widget));
        let seen = json!([
            [health["state"], run.get("/katalog/widget").json()["health"]["state"], page["health"]["state"]],
            [health["healthy"], health["lastError"] == "", health["consecutiveFails"] == 0],
            page["counts"]["failing"].as_u64().unwrap_or(0),
            measured,
        ]);
        let gauges = [f64::from(failing), f64::from(is_degraded)];
        let wanted =
            json!([[state, state, state], [!is_degraded, failing == 0, failing == 0], failing, gauges]);
        if seen == wanted { Ok(health) } else { Err(seen.to_string()) }
    });
    for probe in ["/healthz", "/readyz"] {
        assert_eq!(run.get(probe).code, 200, "no CR may get the Pod restarted, or stop a rollout");
    }
    health
}

#[test]
fn it_recovers_when_the_failing_cr_is_deleted_and_not_when_another_succeeds() {
    let t = Test::bare();
    let run = t.run(&katalog(&[WIDGET]));
    t.cr("Widget", "broken", broken());
    shows(&run, "degraded", 1);
    t.delete("Widget", "broken");
    shows(&run, "healthy", 0);

    t.cr("Widget", "denied", denied());
    shows(&run, "degraded", 1);
    t.cr("Widget", "sound", sound());
    t.ready("Widget", "sound");
    stays("it is degraded", || run.get("/katalog/widget/health").json()["state"] == "degraded");

    // Another controller's finalizer keeps it, but it is no longer ours to fail.
    t.patch("Widget", "denied", json!({"metadata": {"finalizers": ["example.com/keep"]}}));
    t.delete("Widget", "denied");
    assert_eq!(shows(&run, "healthy", 0)["resourceCount"], 2);
}

#[test]
fn denied_crs_degrade_it_until_each_is_fixed_or_paused() {
    let t = Test::bare();
    let run = t.run(&katalog(&[WIDGET]));
    for name in ["a", "b"] {
        t.cr("Widget", name, denied());
    }
    assert!(shows(&run, "degraded", 2)["lastError"].as_str().unwrap().contains("is too large"));

    let reconciles = run.passes("a");
    t.patch("Widget", "a", json!({"metadata": {"labels": {"quiet": "yes"}}}));
    until("the gate to stop a reconcile", || run.passes("a") > reconciles);
    t.patch("Widget", "b", json!({"spec": {"paused": true}}));
    shows(&run, "degraded", 1);
    t.delete("Widget", "a");
    shows(&run, "gated", 0);
    t.patch("Widget", "b", json!({"spec": {"paused": false, "size": 1}}));
    shows(&run, "healthy", 0);
}

#[test]
fn a_cr_that_leaves_the_watched_set_takes_its_failure_along() {
    let selective = WIDGET.replace("      admission:", "      labelSelector: {shard: a}\n      admission:");
    for (entry, arguments) in [(WIDGET, &["--selector=shard=a"][..]), (&selective, &[])] {
        let t = Test::bare();
        t.write("katalog.yaml", &katalog(&[entry]));
        let run = t.launch(&Launch::with(&[&["--namespace=$NS"], arguments].concat()));
        t.cr("Widget", "w", denied());
        for (shard, state, failing) in [("a", "degraded", 1), ("b", "healthy", 0), ("a", "degraded", 1)] {
            t.patch("Widget", "w", json!({"metadata": {"labels": {"shard": shard}}}));
            shows(&run, state, failing);
        }
    }
}

#[test]
fn a_restart_fixes_nothing_and_a_corrected_katalog_does() {
    let t = Test::bare();
    // No count of failures after the restart could reach this threshold.
    let patient = katalog(&[WIDGET]).replace("failureThreshold: 3", "failureThreshold: 1000000");
    let mut run = t.run(&patient);
    t.cr("Widget", "w", broken());
    t.failed("Widget", "w");
    assert_eq!(run.get("/katalog/widget/health").json()["healthy"], true);
    run.stop();

    let run = t.launch(&Launch::default());
    run.started();
    stays("it is degraded", || run.get("/katalog/widget/health").json()["state"] == "degraded");
    shows(&run, "degraded", 1);
    t.write("katalog.yaml", &patient.replace("{{ .spec.map }}", "fixed"));
    shows(&run, "healthy", 0);
}

#[test]
fn a_dependent_waits_while_every_cr_fails_and_not_for_one_among_others() {
    let t = Test::bare();
    t.cr("Widget", "denied", denied());
    t.cr("Gadget", "first", json!({}));
    t.write("katalog.yaml", &katalog(&[WIDGET, DEPENDENT]));
    let mut run = t.launch(&Launch::default());
    shows(&run, "degraded", 1);
    stays("the dependent has no reconcile", || run.passes("first") == 0);
    let waiting = run.get("/katalog/gadget/health").json();
    assert_eq!(
        json!([waiting["state"], waiting["healthy"], waiting["hasUnhealthyDependencies"]]),
        json!(["pending", false, true])
    );
    t.delete("Widget", "denied");
    assert_eq!(t.ready("Gadget", "first")["status"]["troubled"], "is false");

    t.cr("Widget", "denied", denied());
    t.cr("Widget", "sound", sound());
    t.failed("Widget", "denied");
    run.restart();
    t.cr("Gadget", "second", json!({}));
    assert_eq!(t.ready("Gadget", "second")["status"]["troubled"], "is true");
}

#[test]
fn a_simulation_shows_the_same_health() {
    let folder = tempfile::tempdir().unwrap();
    let status = "        emit: {status: {fields: [{path: seen, value: '{{ .health.state }}'}]}}\n";
    let widget = |name: &str, spec: Value| json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "metadata": {"name": name}, "spec": spec});
    let sees = |state: &str| json!({"status": {"Widget/sound": {"seen": state}}});
    let steps = json!([
        {"apply": [widget("denied", denied()), widget("sound", sound())], "advance": "1m", "expect": sees("degraded")},
        {"delete": "Widget/denied", "advance": "1m", "expect": sees("healthy")},
    ]);
    let simulation = json!({"kind": "Simulate", "spec": {"katalog": "katalog.yaml", "steps": steps}});
    std::fs::write(folder.path().join("katalog.yaml"), katalog(&[WIDGET, status])).unwrap();
    std::fs::write(folder.path().join("simulate.yaml"), simulation.to_string()).unwrap();
    orkestra(folder.path(), &["simulate"]).success();
}
