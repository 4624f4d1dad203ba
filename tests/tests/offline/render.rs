//! `orkestra render`: what it prints.

use orkestra_tests::rendering::{ORDERED, READY_APP, WIDGET, items, parsed, render};
use orkestra_tests::*;

fn texts<'a>(list: &'a Value, pointer: &str) -> Vec<&'a str> {
    items(list).filter_map(|item| item.pointer(pointer)?.as_str()).collect()
}

#[test]
fn a_child_waits_until_what_it_comes_after_is_observed_to_be_ready() {
    let katalog = operator("Widget", ORDERED);
    let output = render(&katalog, &[], &["-o", "json"]);
    let first = parsed(&output, 0);
    assert_eq!(first.as_object().unwrap().keys().collect::<Vec<_>>(), ["children", "events", "status"]);
    assert_eq!(texts(&first["children"], "/metadata/name"), ["key", "app"]);
    assert_eq!((&first["status"]["phase"], &first["events"]), (&json!("Starting"), &json!([])));
    assert!(output.stderr.contains("ConfigMap default/late waits for app"), "{output:?}");

    let second = parsed(&render(&katalog, &[("o", READY_APP)], &["-o", "json", "--observed", "o"]), 0);
    let child = |kind: &str| items(&second["children"]).find(|child| child["kind"] == kind).unwrap();
    assert_eq!(texts(&second["children"], "/metadata/name"), ["key", "app", "late"]);
    assert_eq!(child("Deployment"), &first["children"][1]);
    assert_eq!(child("ConfigMap")["data"]["up"], "2");
    assert_ne!(child("Secret")["data"], first["children"][0]["data"]);
    assert_eq!(second["status"]["phase"], "Running");
    assert_eq!(texts(&second["events"], "/note"), ["w is up"]);
}

#[test]
fn a_failure_is_an_error_unless_it_was_asked_for() {
    let katalog = operator("Widget", ORDERED);
    let failed = parsed(&render(&katalog, &[], &["-o", "json", "--fail", "disk full"]), 0);
    assert_eq!((&failed["status"]["phase"], &failed["children"]), (&json!("Failed"), &json!([])));
    assert_eq!(texts(&failed["events"], "/note"), ["disk full"]);

    let foreign = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app,
      ownerReferences: [{apiVersion: a/v1, kind: Other, name: o, uid: u, controller: true}]}}";
    let unreadable = WIDGET.replace("size: 2", "size: many");
    for (files, cause) in [
        ([("o", ""), ("cr.yaml", &*unreadable)], "many"),
        ([("o", foreign), ("cr.yaml", WIDGET)], "belongs to another owner, Other o"),
    ] {
        let output = render(&katalog, &files, &["-o", "json", "--observed", "o"]);
        assert_eq!(texts(&parsed(&output, 1)["events"], "/reason"), ["Down"]);
        assert!(
            output.stderr.contains("the pass of Widget default/w failed") && output.stderr.contains(cause)
        );
    }
}

#[test]
fn observed_objects_are_read_and_their_secrets_stay_out_of_status_and_events() {
    let katalog = operator(
        "Widget",
        r#"
observe:
  cross:
    - {apiVersion: v1, kind: ConfigMap, as: settings, selector: {name: settings}}
  events:
    alarm: {type: Warning, regarding: {kind: Pod}}
reconcile:
  onReconcile:
    secrets:
      - {id: key, name: key, once: true, data: {password: "{{ randomAlphanumeric 24 }}"}}
emit:
  status:
    fields:
      - {path: colour, value: "{{ .cross.settings.data.colour }}"}
      - {path: alarm, value: "{{ .events.alarm.message }}"}
      - {path: key, value: "{{ toJson .children.key }}"}
  events:
    Key: {type: Normal, reason: Key, message: "{{ .children.key.data.password }}"}
"#,
    );
    let event = |name: &str, version: u8| {
        json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": name, "resourceVersion": version.to_string()},
            "type": "Warning", "message": name, "involvedObject": {"kind": "Pod", "namespace": "default"},
        })
    };
    let events =
        json!({"apiVersion": "v1", "kind": "List", "items": [event("later", 9), event("sooner", 8)]});
    let others = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}\n---\n\
        {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter222}}";
    let arguments = ["-o", "json", "--observed", "a", "--observed", "b"];
    let output = render(&katalog, &[("a", &events.to_string()), ("b", others)], &arguments);
    let result = parsed(&output, 0);
    assert_eq!((&result["status"]["colour"], &result["status"]["alarm"]), (&json!("red"), &json!("later")));
    assert_eq!(texts(&result["children"], "/data/password"), ["aHVudGVyMjIy"]);
    let public = format!("{}{}{}", result["status"], result["events"], output.stderr);
    assert!(!public.contains("hunter222") && !public.contains("aHVudGVyMjIy"), "{public}");
}

#[test]
fn no_call_is_made_and_a_file_can_answer_one() {
    let server = Webhook::start(|_| Answer::ok("{}"));
    let body = "reconcile:\n  onReconcile:\n    external: [{name: stock, url: 'URL/stock'}]\n    \
        configMaps: [{name: c, data: {left: '{{ .external.stock.json.left }}'}}]";
    let katalog = operator("Widget", &body.replace("URL", &server.url));
    let files = [("reply", r#"{"left": 3}"#)];
    let output = render(&katalog, &files, &["--reply", "/price=reply"]);
    assert!(output.code == Some(1) && output.stderr.contains("`render` makes no calls"), "{output:?}");
    let answered = parsed(&render(&katalog, &files, &["-o", "json", "--reply", "/stock=reply"]), 0);
    assert_eq!(texts(&answered["children"], "/data/left"), ["3"]);
    assert!(server.hits("/").is_empty());
}

#[test]
fn each_cr_of_a_file_is_rendered_with_the_defaults_of_its_crd() {
    let crs = "{apiVersion: example.orkestra.dev/v1, kind: Database, metadata: {name: a}, spec: {version: '17'}}\n---\n\
        {apiVersion: example.orkestra.dev/v1, kind: Database, metadata: {name: b}, spec: {version: '17', port: 1, prot: 2}}";
    let chain = repository().join("examples/chain");
    let output = render("", &[("cr.yaml", crs)], &[chain.to_str().unwrap(), "-n", "shop"]);
    let documents = Value::from(yaml(&output.stdout));
    assert_eq!(texts(&documents, "/status/endpoint"), ["a-db.shop:5432", "b-db.shop:1"], "{output:?}");
    assert!(output.stderr.contains("warning: cr.yaml:3:1: spec.prot is dropped"), "{output:?}");
}

#[test]
fn what_cannot_be_rendered_is_refused_with_its_position_and_cause() {
    let katalog = operator("Widget", ORDERED);
    for (cr, cause) in [
        (WIDGET.replace("Widget", "Gizmo"), "cr.yaml:1:1: no enabled entry reconciles Gizmo"),
        (WIDGET.replace("name: w", "name: a/b"), "\"a/b\" is not a valid name"),
        (WIDGET.replace("{name: w}", "{name: w, labels: 3}"), "metadata.labels"),
        (WIDGET.replace("{name: w}", "[]"), "has no `metadata.name`"),
        (format!("{WIDGET}\n---\n{WIDGET}"), "cr.yaml:3:1: Widget default/w is in this file twice"),
        ("words".into(), "has no `apiVersion`"),
        ("{".into(), "cannot read cr.yaml"),
        (String::new(), "cr.yaml holds no CR"),
    ] {
        let output = render(&katalog, &[("cr.yaml", &cr)], &[]);
        assert!(
            output.code == Some(1) && output.stdout.is_empty() && output.stderr.contains(cause),
            "{output:?}"
        );
    }
    let typed = repository().join("examples/postgres");
    let sample = std::fs::read_dir(typed.join("samples")).unwrap().next().unwrap().unwrap().path();
    let output = orkestra(&typed, &["render", "--cr", sample.to_str().unwrap()]);
    assert!(output.code == Some(1) && output.stderr.contains("has a typed reconciler"), "{output:?}");
}
