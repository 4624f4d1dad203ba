//! Which Events a CR receives, and what it sees of them.

use orkestra_tests::*;

use crate::signals::*;

const EVENT: &str = "events.k8s.io/v1/Event";

/// A Widget operator with the subscription `it`, whose latest message it shows as `heard`.
fn listener(filter: &str) -> String {
    let field = "{path: heard, value: '{{ .events.it.message }}'}";
    operator(
        "Widget",
        &format!("observe: {{events: {{it: {filter}}}}}\nemit: {{status: {{fields: [{field}]}}}}"),
    )
}

/// Creates a Widget, and waits for its first reconcile.
fn listen(t: &Test<'_>, run: &Running<'_>, name: &str, spec: Value) {
    t.cr("Widget", name, spec);
    until("its first reconcile", || run.passes(name.rsplit('/').next().unwrap()) > 0);
}

/// Runs a Katalog in the test's namespace and in `$NS-b`.
fn run_in_two_namespaces<'a>(t: &Test<'a>, katalog: &str) -> Running<'a> {
    t.apply("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-b}}");
    t.write("katalog.yaml", katalog);
    let run = t.launch(&Launch::with(&["--namespace", "$NS", "--namespace", "$NS-b"]));
    run.started();
    run
}

fn elsewhere() -> Value {
    json!({"metadata": {"namespace": "$NS-b"}, "regarding": {"namespace": "$NS-b"}})
}

fn repeat(t: &Test<'_>, name: &str) -> Value {
    t.patch(EVENT, name, json!({"series": {"count": 2, "lastObservedTime": "2024-01-02T00:00:00.000000Z"}}))
}

#[test]
fn each_filter_lets_through_only_what_matches_it() {
    let t = Test::bare();
    let alike = |filter: Value| (filter.clone(), filter);
    let mut cases = vec![
        alike(json!({"reason": "Odd, a=b\\c"})),
        alike(json!({"action": "Other"})),
        alike(json!({"type": "Warning"})),
        alike(json!({"reportingController": "example.com/other"})),
        alike(json!({"reportingInstance": "other-2"})),
        alike(json!({"related": {"namespace": "other"}})),
        (json!({"namespace": "$NS-b", "action": "Act"}), elsewhere()),
    ];
    for reference in ["regarding", "related"] {
        cases.extend(["apiVersion", "kind", "name"].map(|key| alike(json!({reference: {key: "other"}}))));
    }
    let mut about_elsewhere = elsewhere();
    about_elsewhere["action"] = "Far".into();
    cases.push((json!({"regarding": {"namespace": "$NS-b"}, "action": "Far"}), about_elsewhere));
    let filters: Value =
        cases.iter().enumerate().map(|(n, (filter, _))| (format!("s{n}"), filter.clone())).collect();
    let field = |n| json!({"path": format!("s{n}"), "value": format!("{{{{ range .events.s{n}.pending }}}}{{{{ .message }}}} {{{{ end }}}}"), "when": [{"field": format!("events.s{n}"), "exists": true}]});
    let fields: Vec<_> = (0..cases.len()).map(field).collect();
    // No reconcile succeeds, so `pending` keeps every match.
    let rest =
        format!("observe: {}\nemit: {}", json!({"events": filters}), json!({"status": {"fields": fields}}));
    let _run = run_in_two_namespaces(&t, &fragile(&rest));
    set_tier(&t, "Widget", "w", BAD);
    t.failed("Widget", "w");
    // The operator's own Warning would match a filter.
    let own = t.told("w", &["WidgetReconcileError"]).remove(0);
    let own = own["note"].as_str().unwrap();

    post(&t, "plain", json!({}));
    post(&t, "near", json!({"action": "Far"}));
    for (n, (_, event)) in cases.iter().enumerate().rev() {
        post(&t, &format!("e{n}"), event.clone());
    }
    for (n, (filter, _)) in cases.iter().enumerate() {
        let expected = if filter["type"] == "Warning" { format!("{own} e{n}") } else { format!("e{n}") };
        shows(&t, "Widget", "w", &format!("s{n}"), expected);
    }
}

#[test]
fn an_event_is_seen_alike_through_either_api() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
observe: {events: {it: {reason: Happened, reportingController: example.com/someone, reportingInstance: someone-1}}}
emit: {status: {fields: [{path: seen, value: '{{ .events.it }}', type: auto}]}}",
    ));
    listen(&t, &run, "w", json!({}));
    let regarding =
        json!({"apiVersion": "example.com/v1", "kind": "Database", "name": "db", "namespace": t.namespace});
    let seen = |event: &Value| {
        let has_it = |cr: &Value| cr["status"]["seen"]["uid"] == event["metadata"]["uid"];
        let mut seen = t.wait("Widget", "w", has_it)["status"]["seen"].take();
        seen.as_object_mut().unwrap().remove("pending");
        seen
    };

    let new = post(&t, "new", json!({"related": {"kind": "Node", "name": "n"}}));
    let mut expected = json!({
        "name": "new", "namespace": t.namespace, "uid": new["metadata"]["uid"], "message": "new",
        "type": "Normal", "reason": "Happened", "action": "Act", "count": 1, "time": "2024-01-01T00:00:00.000000Z",
        "reportingController": "example.com/someone", "reportingInstance": "someone-1",
        "regarding": regarding, "related": {"kind": "Node", "name": "n"},
        "id": new["metadata"]["uid"], "firstTime": "2024-01-01T00:00:00.000000Z", "occurrences": 1,
    });
    assert_eq!(seen(&new), expected);

    let old = json!({
        "apiVersion": "v1", "kind": "Event", "metadata": {"name": "old", "namespace": "$NS"},
        "type": "Normal", "reason": "Happened", "message": "old", "involvedObject": regarding, "count": 7,
        "source": {"component": "example.com/someone", "host": "someone-1"}, "lastTimestamp": "2023-01-01T00:00:00Z",
        "firstTimestamp": "2022-01-01T00:00:00Z",
    });
    let old = create(&t, &old);
    expected.as_object_mut().unwrap().remove("related");
    let differences = json!({
        "name": "old", "message": "old", "uid": old["metadata"]["uid"], "id": old["metadata"]["uid"], "action": "",
        "count": 7, "time": "2023-01-01T00:00:00Z", "firstTime": "2022-01-01T00:00:00Z",
    });
    expected.as_object_mut().unwrap().extend(differences.as_object().unwrap().clone());
    assert_eq!(seen(&old), expected);
}

#[test]
fn the_latest_is_the_one_stored_last_whatever_its_date() {
    let t = Test::bare();
    let mut run = t.run(&listener("{reason: Happened}"));
    listen(&t, &run, "w", json!({}));
    let mut versions = Vec::new();
    for (name, year) in [("z-future", 2090), ("a-past", 2001), ("m-oldest", 2000)] {
        let event = post(&t, name, json!({"eventTime": format!("{year}-01-01T00:00:00.000000Z")}));
        versions.push(event["metadata"]["resourceVersion"].as_str().unwrap().parse::<u64>().unwrap());
        shows(&t, "Widget", "w", "heard", name);
    }
    assert!(
        versions.is_sorted_by(|a, b| a < b),
        "the order of Events rests on rising versions: {versions:?}"
    );
    run.assert_quiet(&t, "Widget", "w");
    repeat(&t, "a-past");
    shows(&t, "Widget", "w", "heard", "a-past");
}

#[test]
fn an_event_outside_the_namespace_of_what_it_regards_is_ignored() {
    let t = Test::bare();
    let run = t.run(&listener("{reason: Happened}"));
    listen(&t, &run, "w", json!({}));
    post(&t, "in-place", json!({}));
    shows(&t, "Widget", "w", "heard", "in-place");
    post(&t, "misplaced", json!({"regarding": {"namespace": "kube-system"}}));
    stays("it wakes nothing", || run.passes("w") <= 2);
    run.nudge(&t, "Widget", "w");
    assert_eq!(t.exists("Widget", "w")["status"]["heard"], "in-place");
}

#[test]
fn on_chooses_the_changes_that_wake_and_an_expiry_wakes_only_readers() {
    let t = Test::bare();
    let deaf = |kind, on| operator(kind, &format!("observe: {{events: {{it: {{reason: Happened{on}}}}}}}"));
    let katalog = [
        listener("{reason: Happened}"),
        deaf("Gadget", ""),
        deaf("Gizmo", ", on: [create]"),
        deaf("Part", ", on: [delete]"),
    ];
    let run = t.run(&katalog.join("---\n"));
    let crs = [("Widget", "reader"), ("Gadget", "default"), ("Gizmo", "create"), ("Part", "delete")];
    crs.iter().for_each(|(kind, name)| drop(t.cr(kind, name, json!({}))));
    let reconciles = || crs.map(|(_, name)| run.passes(name));
    let expect = |counts: [usize; 4]| {
        eventually(&format!("{counts:?} passes"), || {
            if reconciles() == counts { Ok(()) } else { Err(format!("{:?}", reconciles())) }
        });
    };
    expect([1, 1, 1, 1]);
    post(&t, "first", json!({}));
    expect([2, 2, 2, 1]);
    post(&t, "second", json!({}));
    expect([3, 3, 3, 1]);
    post(&t, "third", json!({}));
    expect([4, 4, 4, 1]);
    repeat(&t, "third");
    expect([5, 5, 4, 1]);
    t.delete(EVENT, "first");
    expect([5, 5, 4, 2]);
    t.delete(EVENT, "third");
    expect([6, 5, 4, 3]);
    shows(&t, "Widget", "reader", "heard", "second");
    t.delete(EVENT, "second");
    expect([7, 5, 4, 4]);
    shows(&t, "Widget", "reader", "heard", Value::Null);
    stays("nothing else wakes", || reconciles() == [7, 5, 4, 4]);
}

#[test]
fn key_from_and_an_owner_reference_route_an_event_to_one_cr() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
observe:
  events:
    labelled: {reason: Happened, keyFrom: {label: for}}
    named: {reason: Named, keyFrom: {name: b}}
emit:
  status:
    fields: [{path: heard, value: '{{ .events.labelled.message }}/{{ .events.named.message }}'}]",
    ));
    ["a", "b"].iter().for_each(|name| listen(&t, &run, name, json!({})));
    let uid = t.exists("Widget", "b")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "name": "b", "uid": uid});
    for (name, changes, heard) in [
        ("everyone", json!({}), ["everyone/", "everyone/"]),
        ("label", json!({"metadata": {"labels": {"for": "a"}}}), ["label/", "everyone/"]),
        ("owned", json!({"metadata": {"ownerReferences": [owner]}}), ["label/", "owned/"]),
        ("name", json!({"reason": "Named"}), ["label/", "owned/name"]),
    ] {
        post(&t, name, changes);
        shows(&t, "Widget", "a", "heard", heard[0]);
        shows(&t, "Widget", "b", "heard", heard[1]);
    }
    stays("each woke only for its own", || run.passes("a") <= 3 && run.passes("b") <= 4);
}

#[test]
fn a_subscriptions_gate_judges_the_event_in_place_of_the_operators_gate() {
    let t = Test::bare();
    let run = t.run(&operator(
        "Widget",
        "
preReconcile: {enqueueGate: {when: [{field: spec.enabled, equals: 'true'}]}}
observe:
  events:
    it:
      reason: Happened
      enqueueGate: {when: [{field: .events.it.message, equals: urgent}, {field: metadata.labels.team, equals: a}]}
emit: {status: {fields: [{path: heard, value: '{{ .events.it.message }}'}]}}",
    ));
    listen(&t, &run, "w", json!({"enabled": false}));
    post(&t, "idle", json!({"metadata": {"labels": {"team": "a"}}}));
    post(&t, "unlabelled", json!({"note": "urgent"}));
    stays("the gate holds them back", || run.passes("w") == 1);
    post(&t, "urgent", json!({"metadata": {"labels": {"team": "a"}}}));
    shows(&t, "Widget", "w", "heard", "urgent");
}

#[test]
fn a_templated_subscription_wakes_only_the_cr_that_it_matches_in_its_own_namespace() {
    let t = Test::bare();
    let run =
        run_in_two_namespaces(&t, &listener("{regarding: {kind: Database, name: '{{ .spec.database }}'}}"));
    listen(&t, &run, "follows", json!({"database": "db"}));
    listen(&t, &run, "other", json!({"database": "db2"}));
    listen(&t, &run, "nameless", json!({}));
    listen(&t, &run, "$NS-b/abroad", json!({"database": "db"}));

    post(&t, "here", json!({}));
    shows(&t, "Widget", "follows", "heard", "here");
    post(&t, "there", elsewhere());
    shows(&t, "Widget", "$NS-b/abroad", "heard", "there");
    let reconciles = || ["follows", "other", "nameless", "abroad"].map(|name| run.passes(name));
    until("the reconciles to be logged", || reconciles() == [2, 1, 1, 2]);

    t.cr("Widget", "other", json!({"database": "db"}));
    shows(&t, "Widget", "other", "heard", "here");
    t.cr("Widget", "follows", json!({"database": "db3"}));
    shows(&t, "Widget", "follows", "heard", Value::Null);
    until("the reconciles to be logged", || reconciles() == [3, 2, 1, 2]);
    post(&t, "again", json!({}));
    shows(&t, "Widget", "other", "heard", "again");
    stays("a CR that has moved on is left alone", || run.passes("follows") == 3);
}

#[test]
fn an_event_of_another_namespace_wakes_a_cr_and_is_shown_only_if_the_filter_allows_it() {
    let t = Test::bare();
    let katalog = operator(
        "Widget",
        "
observe:
  events:
    it: {reason: Happened}
    all: {reason: Happened, namespace: '*'}
    named: {reason: Happened, namespace: $NS-b}
emit:
  status:
    fields:
      - {path: heard, value: '{{ .events.it.message }}/{{ .events.all.message }}/{{ .events.named.message }}'}",
    ) + "---\n"
        + &operator(
            "Gadget",
            "
observe: {events: {it: {reason: Happened}}}
emit: {status: {fields: [{path: heard, value: '{{ .status.heard }}{{ range .events.it.pending }}{{ .message }}{{ end }}'}]}}",
        );
    let mut run = run_in_two_namespaces(&t, &katalog);
    listen(&t, &run, "w", json!({}));
    t.cr("Gadget", "g", json!({}));
    t.ready("Gadget", "g");
    post(&t, "here", json!({}));
    shows(&t, "Widget", "w", "heard", "here/here/");
    shows(&t, "Gadget", "g", "heard", "here");

    post(&t, "there", elsewhere());
    shows(&t, "Widget", "w", "heard", "here/there/there");
    let said = run.says("is hidden from each Gadget");
    assert!(said.contains(&t.expand("$NS-b")) && said.contains("namespace: "), "{said}");
    until("the Gadget to be woken", || {
        run.said(&t.expand("about Database $NS-b/db, which woke $NS/g")).len() == 1
    });
    run.restart();
    until("its first reconcile", || run.passes("g") > 0);
    assert_eq!(t.exists("Gadget", "g")["status"]["heard"], "here");

    let explained = crate::diff::inspect_as(&t, true, &["explain", "-n", "$NS", "gadget/g"]).stdout;
    assert!(
        explained.contains("is hidden from each Gadget") && !explained.contains("Event there"),
        "{explained}"
    );
}

#[test]
fn a_cr_cannot_steer_a_subscription_into_another_namespace() {
    let t = Test::bare();
    let run = run_in_two_namespaces(&t, &listener("{namespace: '{{ .spec.from }}', reason: Happened}"));
    post(&t, "there", elsewhere());
    post(&t, "here", json!({}));
    listen(&t, &run, "stays", json!({}));
    shows(&t, "Widget", "stays", "heard", "here");
    listen(&t, &run, "$NS-b/native", json!({"from": t.expand("$NS-b")}));
    shows(&t, "Widget", "$NS-b/native", "heard", "there");

    t.cr("Widget", "strays", json!({"from": t.expand("$NS-b")}));
    let error = t.failed("Widget", "strays");
    assert!(error.contains("observe.events.it") && error.contains("targetNamespaces"), "{error}");
    assert_eq!(t.exists("Widget", "strays")["status"]["heard"], Value::Null);
    t.cr("Widget", "strays", json!({"from": "*"}));
    assert!(t.failed("Widget", "strays").contains("cannot choose all namespaces"));
}

#[test]
fn pending_keeps_each_event_until_a_reconcile_succeeds_across_restarts_too() {
    let t = Test::bare();
    let mut run = t.run(&fragile(
        "
observe: {events: {it: {reason: Happened}}}
emit:
  status:
    fields:
      - {path: pending, value: '{{ range .events.it.pending }}{{ .message }} {{ end }}'}",
    ));
    set_tier(&t, "Widget", "w", BAD);
    t.failed("Widget", "w");
    ["a", "b"].iter().for_each(|name| drop(post(&t, name, json!({}))));
    shows(&t, "Widget", "w", "pending", "a b");
    set_tier(&t, "Widget", "w", GOOD);
    t.ready("Widget", "w");
    handles(&t, "Widget", "w", &repeat(&t, "a"));
    shows(&t, "Widget", "w", "pending", "");

    run.stop();
    set_tier(&t, "Widget", "w", BAD);
    post(&t, "restored", json!({"metadata": {"annotations": {"orkestra.orkspace.io/repeat": "true"}}}));
    ["c", "d"].iter().for_each(|name| drop(post(&t, name, json!({}))));
    run.restart();
    shows(&t, "Widget", "w", "pending", "c d");
}
