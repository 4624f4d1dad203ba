//! `--selector`: each CR has one shard, and moves to another with all that it has.

use orkestra_tests::*;

const SHARD: &str = "orkestra.orkspace.io/shard";
const FAMILY: &str = r#"
reconcile:
  onCreate:
    secrets: [{name: "{{ .metadata.name }}", once: true, data: {password: "{{ randomHex 16 }}"}}]
  onReconcile:
    configMaps:
      - {name: "{{ .metadata.name }}", data: {a: "{{ .spec.a }}"}}
      - {name: "{{ .metadata.name }}-{{ .spec.a }}", data: {a: b}}
    secrets: [{name: "{{ .metadata.name }}-managed", data: {a: b}}]
emit: {events: {Up: {type: Normal, reason: Up, message: up}}}
"#;

fn shard<'a>(t: &Test<'a>, name: &str, selector: &str) -> Running<'a> {
    let arguments = ["--namespace", "$NS", "--selector", selector];
    let run = t.launch(&Launch { user: format!("$NS-{name}"), ..Launch::with(&arguments) });
    run.started();
    run
}

fn put(t: &Test<'_>, kind: &str, name: &str, shard: &str, spec: Value) {
    let metadata = json!({"name": name, "labels": {"shard": shard}});
    t.put(&json!({"apiVersion": "test.orkestra.dev/v1", "kind": kind, "metadata": metadata, "spec": spec}))
        .unwrap();
}

/// The uid and the data of each child, and the shards that they are in.
fn children(t: &Test<'_>) -> (Vec<[Value; 2]>, Vec<Value>) {
    let all = [t.list("Secret"), t.list("ConfigMap")].concat();
    let mut shards: Vec<_> = all.iter().map(|child| child["metadata"]["labels"][SHARD].clone()).collect();
    shards.dedup();
    (all.iter().map(|child| [child["metadata"]["uid"].clone(), child["data"].clone()]).collect(), shards)
}

#[test]
fn a_relabelled_cr_moves_with_its_children_and_repeats_no_event() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", FAMILY));
    let (a, mut b) = (shard(&t, "a", "shard=a"), shard(&t, "b", "shard in (b, c)"));
    put(&t, "Widget", "w", "a", json!({"a": "one"}));
    t.told("w", &["Up"]);
    let (before, first_shard) = children(&t);
    assert_eq!((before.len(), b.writes()), (4, vec![]));

    put(&t, "Widget", "w", "b", json!({"a": "one"}));
    b.assert_quiet(&t, "Widget", "w");
    let (after, second_shard) = children(&t);
    assert!(after == before && second_shard.len() == 1 && second_shard != first_shard);
    assert_eq!(b.writes().len(), 4, "one patch for each child: {:?}", b.writes());
    t.told("w", &["Up"]);
    a.measures("controller_resource_count", &[], |count| count == 0.0);

    // A child that only the old shard knew of is pruned by the new one.
    let written = b.writes().len();
    put(&t, "Widget", "w", "a", json!({"a": "two"}));
    t.gone("ConfigMap", "w-one");
    t.told("w", &["Up", "Up"]);
    assert_eq!((children(&t).1, &children(&t).0[0], b.writes().len()), (first_shard, &before[0], written));
    for request in a.requests().iter().filter(|request| request.verb == "watch") {
        assert!(request.uri.contains("shard%3D"), "{} is not selected on the server", request.uri);
    }
}

#[test]
fn a_shard_takes_over_at_its_start_and_after_a_late_write() {
    let t = Test::bare();
    let mut whole = t.run(&operator("Widget", FAMILY));
    t.cr("Widget", "w", json!({"a": "one"}));
    t.told("w", &["Up"]);
    whole.stop();
    let (before, _) = children(&t);

    let mut rest = shard(&t, "rest", "!shard");
    rest.assert_quiet(&t, "Widget", "w");
    let (after, shards) = children(&t);
    assert!(after == before && shards.len() == 1 && shards[0].is_string());

    t.patch("Secret", "w", json!({"metadata": {"labels": {SHARD: "another"}}}));
    t.wait("Secret", "w", |secret| secret["metadata"]["labels"][SHARD] == shards[0]);
    rest.stop();
    whole.restart();
    whole.assert_quiet(&t, "Widget", "w");
    assert_eq!(children(&t).0, before);
    t.told("w", &["Up"]);
}

#[test]
fn events_and_cross_reach_other_shards_through_few_watches() {
    let t = Test::bare();
    let producer = "emit: {status: {fields: [{path: host, value: '{{ .spec.host }}'}]}, events: {Up: {type: Normal, reason: Up, message: '{{ .spec.host }}'}}}";
    let consumer = r#"
observe:
  events: {up: {reason: Up, regarding: {kind: Gadget, name: "{{ .spec.uses }}"}}}
  cross: [{crd: gadget, selector: {name: "{{ .spec.uses }}"}}]
emit: {status: {fields: [{path: seen, value: "{{ .events.up.message }} {{ .cross.gadget.status.host }}"}]}}
"#;
    t.write(
        "katalog.yaml",
        &format!("{}---\n{}", operator("Gadget", producer), operator("Widget", consumer)),
    );
    let (_a, b) = (shard(&t, "a", "shard=a"), shard(&t, "b", "shard=b"));
    for index in 0..150 {
        put(&t, "Widget", &format!("w{index}"), "b", json!({"uses": format!("g{index}")}));
    }
    t.ready("Widget", "w149");
    for host in ["one", "two"] {
        for index in [0, 149] {
            put(&t, "Gadget", &format!("g{index}"), "a", json!({"host": host}));
            t.wait("Widget", &format!("w{index}"), |cr| cr["status"]["seen"] == format!("{host} {host}"));
        }
    }
    let by_name =
        b.requests().into_iter().filter(|request| request.verb == "watch" && !request.name.is_empty());
    assert!(by_name.count() <= 22);
    assert!(b.writes().iter().all(|write| write.contains("widgets")));
}

#[test]
fn each_shard_has_a_lease_of_its_own() {
    let t = Test::bare();
    t.write("katalog.yaml", &operator("Widget", "{}"));
    let start = |selector| {
        t.launch(&Launch::with(&[
            "-n",
            "$NS",
            "--leader-elect",
            "--lease-namespace=$NS",
            "--selector",
            selector,
        ]))
    };
    let (a, b) = (start("shard=a,x"), start("shard=b"));
    a.says("Leading");
    assert!(b.says("Leading").contains("/orkestra-widget-"));
    start(" x, shard==a").says("Standing by");
    assert_eq!(t.list("Lease").len(), 2);
}
