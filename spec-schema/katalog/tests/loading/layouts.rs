//! The three layouts fold into one.

use crate::{load_text, meaning, problems, with_entry};

const NEWEST: &str = "
notes: {functions: [{name: n, expression: x}]}
spec:
  crds:
    app:
      admission:
        validation: {rules: [{field: spec.a, or: [{field: spec.b}]}]}
        mutation: {rules: [{field: spec.a, default: 1}]}
      operatorBox:
        observe:
          cross: [{crd: db}]
          watch: [{apiVersion: v1, kind: Secret}]
        preReconcile: {reconcileGate: {when: [{field: spec.on}], or: [{field: spec.c}]}}
        runtime: {finalizers: [a/b], allowedNamespaces: [x], ignoreStatusPatch: true}
        reconcile:
          workers: 2
          resync: 1m
          default: true
          forceConflict: false
          queue: {maxDepth: 5}
          normalize: {spec: {a: b}}
          onCreate:
            deployments:
              - image: a
                labels: {k: v}
                env: [{name: A, value: b}, {name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}]
                or: [{field: spec.d}]
            custom: [{apiVersion: v1, kind: X, metadata: {name: x, annotations: {k: v}}}]
        emit:
          status:
            fields: [{path: a, value: b, on: [success]}, {path: c, value: d, or: [{field: spec.e}]}]";

const OLDER: &str = "
notes: [{name: n, expression: x}]
spec:
  crds:
    app:
      ENTRY
      forceConflict: false
      normalize: {spec: {a: b}}
      allowedNamespaces: [x]
      ignoreStatusPatch: true
      validation: {rules: [{field: spec.a, anyOf: [{field: spec.b}]}]}
      mutation: {rules: [{field: spec.a, default: 1}]}
      operatorBox:
        BOX
        cross: [{crd: db}]
        watch: [{apiVersion: v1, kind: Secret}]
        finalizers: [a/b]
        preReconcile: {when: [{field: spec.on}], anyOf: [{field: spec.c}]}
        onCreate:
          deployments:
            - image: a
              labels: [{key: k, value: v}]
              env: {A: {value: b}, S: {secretKeyRef: {name: s, key: k}}}
              anyOf: [{field: spec.d}]
          custom: [{apiVersion: v1, kind: X, metadata: {name: x, annotations: [{key: k, value: v}]}}]
        status:
          fields: [{path: a, value: b}, {path: c, value: d, anyOf: [{field: spec.e}]}]";

#[test]
fn the_older_layouts_equal_the_newest() {
    let oldest = ("workers: 2\n      resync: 1m\n      queue: {maxDepth: 5}", "default: true");
    let middle = ("", "reconciler: {workers: 2, resync: 1m, default: true, queue: {maxDepth: 5}}");
    for (entry, operator_box) in [oldest, middle] {
        let older = OLDER.replace("ENTRY", entry).replace("BOX", operator_box);
        assert_eq!(meaning(load_text(&older)), meaning(load_text(NEWEST)), "{operator_box}");
    }
}

#[test]
fn one_thing_set_in_two_layouts_is_an_error() {
    let cases = [
        ("workers: 1\noperatorBox:\n  reconcile: {workers: 2}", "4:7", "workers", "6:21"),
        ("workers: 1\noperatorBox:\n  reconciler: {workers: 2}", "6:22", "workers", "4:7"),
        ("operatorBox:\n  status: {}\n  emit: {status: {}}", "5:9", "status", "6:16"),
        ("operatorBox:\n  onCreate: {anyOf: [], or: []}", "5:20", "or", "5:31"),
    ];
    for (body, here, key, there) in cases {
        let expected = format!(
            "k.yaml:{here} layout-conflict: `{key}` is set twice, in two layouts | it is also set at k.yaml:{there}; keep one of the two"
        );
        assert_eq!(problems(&load_text(&with_entry(body))), [expected]);
    }
}
