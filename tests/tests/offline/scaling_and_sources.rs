//! Workload `autoscale`, `cross[].source` and `normalize.audit`, on the simulated clock.

use orkestra_tests::*;

/// Runs the steps, after one that gives the first `answer` and applies the App `a` with this spec.
#[track_caller]
fn simulate(operator_box: &str, (answer, spec): (&str, &str), steps: &[String]) {
    let types = "{group: example.test, version: v1, kind: App}";
    let katalog = format!(
        "spec:\n  crds:\n    app:\n      apiTypes: {types}\n      operatorBox:\n{}",
        indent(operator_box, 8)
    );
    let cr = format!("{{apiVersion: example.test/v1, kind: App, metadata: {{name: a}}, spec: {spec}}}");
    let steps = steps.join(", ");
    let simulation = format!(
        "spec: {{katalog: katalog.yaml, env: {{PEER: peer.test}}, steps: [{{answer: [{answer}], apply: {cr}}}, {steps}]}}"
    );
    Project::with(&[("katalog.yaml", &katalog), ("simulate.yaml", &simulation)]).succeed("simulate");
}

fn has_replicas(actions: &str, count: u8) -> String {
    format!("{{{actions}, expect: {{objects: {{Deployment/w: {{spec: {{replicas: {count}}}}}}}}}}}")
}

fn is_skipped(why: &str) -> String {
    let message = format!("Deployment default/w is not scaled down, because {why}");
    format!("{{expect: {{status: {{App/a: {{conditions: [{{type: Skipped, message: '{message}'}}]}}}}}}}}")
}

#[test]
fn a_workload_scales_by_steps_within_its_bounds_and_cooldown() {
    let operator = "
reconcile:
  onReconcile:
    external: [{name: queue, url: 'http://queue.test', continueOnError: true}]
    deployments:
      - name: w
        image: '{{ .spec.image }}'
        replicas: 2
        autoscale:
          max: 5
          cooldown: 100s
          scaleUp: {increment: 2, conditions: {when: [{field: external.queue.depth, greaterThan: 50}]}}
          scaleDown: {decrement: 1, conditions: {when: [{field: external.queue.depth, lessThan: 100}]}}";
    let steps = [
        has_replicas("name: the first step is taken at once", 4),
        has_replicas("advance: 99s", 4),
        has_replicas("advance: 2s", 5),
        has_replicas("name: up wins over down, advance: 10m", 5),
        has_replicas("patch: {App/a: {spec: {image: b}}}", 5),
        has_replicas("answer: {status: 503}, advance: 10m", 5),
        is_skipped("the call queue failed"),
        has_replicas("answer: {body: {}}, advance: 10m", 5),
        is_skipped("external.queue.depth has no number"),
        has_replicas("answer: {body: {depth: 0}}, advance: 40s", 4),
        has_replicas("name: min is the declared count, advance: 1h", 2),
        has_replicas("patch: {Deployment/w: {spec: {replicas: 40}}}", 4),
        has_replicas("advance: 1h", 2),
        "{advance: 1h, expect: {absent: [{resource: deployments}]}}".into(),
    ];
    simulate(operator, ("{body: {depth: 60}}", "{image: a}"), &steps);
}

#[test]
fn a_window_of_time_scales_to_zero_and_back() {
    let operator = "
reconcile:
  onReconcile:
    deployments:
      - name: w
        image: a
        autoscale:
          min: 0
          max: 3
          scaleUp: {target: 3, conditions: {when: [{time: {after: '09:00', before: '17:59'}}]}}
          scaleDown: {target: 0}";
    let steps =
        [has_replicas("advance: 5h", 3), has_replicas("advance: 61m", 0), has_replicas("advance: 15h", 3)];
    simulate(operator, ("", "{}"), &steps);
}

#[test]
fn a_source_that_is_down_deletes_nothing_and_one_without_the_object_does() {
    let operator = "
observe:
  cross:
    - {crd: db, selector: {name: '{{ .spec.db }}'}, source: {host: 'http://$PEER/', auth: {token: $PEER}}}
reconcile:
  onReconcile:
    configMaps: [{name: c, data: {phase: '{{ .cross.db.status.phase }}'}, when: [{field: cross.db.found}]}]";
    let calls = "calls: [{url: 'http://peer.test/katalog/db/cr/default/main', headers: {Authorization: Bearer peer.test}}]";
    let error = "observe.cross db: its source cannot be read: the status is 500";
    let steps = [
        "{patch: {App/a: {spec: {other: 1}}}, expect: {calls: [], objects: {ConfigMap/c: {data: {phase: Up}}}}}".into(),
        format!("{{answer: {{status: 500}}, advance: 31s, expect: {{{calls}, objects: {{ConfigMap/c: {{}}}}, status: {{App/a: {{lastError: '{error}'}}}}}}}}"),
        "{answer: {status: 404}, advance: 5m, expect: {absent: [ConfigMap/c]}}".into(),
        "{patch: {App/a: {spec: {db: ../../secret}}}, expect: {calls: [], noErrors: true}}".into(),
    ];
    simulate(operator, ("{body: {status: {phase: Up}}}", "{db: main}"), &steps);
}

#[test]
fn a_source_that_restarts_is_not_taken_for_unhealthy() {
    let operator = "
observe: {cross: [{crd: db, source: {host: 'http://peer.test', protocol: health}}]}
reconcile: {onReconcile: {configMaps: [{name: c, when: [{field: cross.db.healthy, equals: true}]}]}}";
    let answer = |state| format!("answer: {{body: {{healthy: false, state: {state}}}}}, advance: 5m");
    let steps = [
        format!("{{{}, expect: {{objects: {{ConfigMap/c: {{}}}}}}}}", answer("pending")),
        format!("{{{}, expect: {{absent: [ConfigMap/c]}}}}", answer("degraded")),
    ];
    simulate(operator, ("{body: {healthy: true}}", "{}"), &steps);
}

#[test]
fn an_audit_lists_what_normalize_has_changed() {
    let operator = "
reconcile:
  normalize: {audit: true, spec: {city: '{{ toLower .spec.city }}', same: '{{ .spec.same }}', seats: '4'}}
emit: {status: {fields: [{path: changes, value: '{{ toJson ._normalizeChanges }}', type: string}]}}";
    let changes = r#"[{"field":"city","from":"Oslo","to":"oslo"},{"field":"seats","from":null,"to":4}]"#;
    let steps = [format!("{{expect: {{status: {{App/a: {{changes: '{changes}'}}}}}}}}")];
    simulate(operator, ("", "{city: Oslo, same: x}"), &steps);
}
