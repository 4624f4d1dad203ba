//! `orkestra render`: what it prints, that kubectl takes it, and that `run` writes the same.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use orkestra_tests::*;

const OWNER_UID: &str = "orkestra.orkspace.io/owner-uid";
const WIDGET: &str = "{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w}, spec: {size: 2}}";

const ORDERED: &str = r#"
reconcile:
  onReconcile:
    secrets:
      - {id: key, name: key, once: true, data: {password: "{{ randomAlphanumeric 24 }}"}}
    deployments:
      - {id: app, after: [key], name: app, image: nginx, replicas: "{{ .spec.size }}"}
    configMaps:
      - {after: [app], name: late, data: {up: "{{ .children.app.status.readyReplicas }}"}}
emit:
  status:
    fields:
      - {path: phase, value: Starting}
      - {path: phase, value: Running, on: [ready]}
      - {path: phase, value: Failed, on: [failure]}
  events:
    Up: {type: Normal, reason: Up, message: "{{ .metadata.name }} is up", on: [ready]}
    Down: {type: Warning, reason: Down, message: "{{ .status.lastError }}", on: [failure]}
"#;
const READY_APP: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app},
  status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2,
    conditions: [{type: Available, status: 'True'}]}}";

/// Renders `cr.yaml`, which is one Widget unless `files` has it.
fn render(katalog: &str, files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("katalog.yaml", katalog), ("cr.yaml", WIDGET)].iter().chain(files) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    orkestra(folder.path(), &[&["render", "--cr", "cr.yaml"], arguments].concat())
}

#[track_caller]
fn parsed(output: &Output, code: i32) -> Value {
    assert_eq!(output.code, Some(code), "{output:?}");
    serde_json::from_str(&output.stdout).unwrap()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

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

#[test]
fn kubectl_applies_the_stream_and_every_text_stays_text() {
    let t = Test::bare();
    let words = [
        "yes",
        "n",
        "on",
        "0123",
        "1.10",
        "1e3",
        "0x1F",
        "0o17",
        "0b1",
        "1_000",
        "12:30",
        "2030-01-07",
        "null",
        "~",
        "",
        "=",
        "<<",
        ".inf",
        "+1",
        "a: b",
        " a",
        "a\n---\nb\n",
        "#a",
        "\u{85}\u{2028}é",
    ];
    let mut data: Value = words.iter().enumerate().map(|(at, word)| (format!("k{at}"), *word)).collect();
    (data["no"], data["010"]) = ("a".into(), "b".into());
    let entry = "configMaps:\n      - {name: words, data: '{{ .spec.data }}'}";
    let katalog = operator("Widget", &ORDERED.replace("configMaps:", entry));
    let mut cr = yaml(WIDGET).remove(0);
    cr["spec"]["data"] = data.clone();
    let cr = cr.to_string().replace('\u{85}', "\\u0085").replace('\u{2028}', "\\u2028");
    let output =
        render(&katalog, &[("cr.yaml", &cr), ("o", READY_APP)], &["-n", &t.namespace, "--observed", "o"]);
    assert_eq!(output.code, Some(0), "{output:?}");
    t.write("rendered.yaml", &output.stdout);

    let line = format!("{} apply -f - < rendered.yaml", t.plane.control.kubectl_line());
    let mut shell = Command::new("sh");
    shell.args(["-c", &line]).current_dir(t.folder()).env("HOME", t.folder()).env("NO_PROXY", "127.0.0.1");
    let applied = shell.output().unwrap();
    assert!(applied.status.success(), "{applied:?}\n{}", output.stdout);
    assert_eq!(t.exists("ConfigMap", "words")["data"], data);
    let metadata = &t.exists("Deployment", "app")["metadata"];
    assert!(metadata["ownerReferences"].is_null() && metadata["labels"][OWNER_UID].is_null(), "{metadata}");
    t.told("w", &["Up"]);
}

/// Whether `live` has all that `rendered` has; the server adds defaults.
fn covers(live: &Value, rendered: &Value) -> bool {
    match rendered {
        Value::Object(map) => map.iter().all(|(key, value)| covers(&live[key], value)),
        Value::Array(list) => {
            items(live).count() == list.len() && items(live).zip(list).all(|(live, item)| covers(live, item))
        }
        _ => live == rendered,
    }
}

/// The objects of a kind in every namespace, each with its type.
fn everywhere(t: &Test<'_>, api_version: Option<&str>, kind: &str) -> Vec<Value> {
    let list = t.plane.get(&t.plane.collection(api_version, kind, "")).unwrap();
    let typed = |mut object: Value| {
        (object["apiVersion"], object["kind"]) = (list["apiVersion"].clone(), kind.into());
        object
    };
    items(&list["items"]).cloned().map(typed).collect()
}

fn timeless(status: &Value) -> Value {
    let mut status = status.clone();
    let conditions = status["conditions"].as_array_mut().into_iter().flatten();
    conditions.for_each(|condition| condition["lastTransitionTime"] = Value::Null);
    status
}

/// Renders a live CR, without its status, among the live objects, without their marks of ownership.
/// The children's hashes are compared too, so each is the very manifest that `run` applied.
fn compare(t: &Test<'_>, example: &Path, live: &Value) -> Result<(), String> {
    let kinds = "Namespace Secret ConfigMap Service ServiceAccount Deployment StatefulSet Job Ingress \
        ResourceQuota LimitRange NetworkPolicy RoleBinding";
    let objects: Vec<_> = kinds.split(' ').flat_map(|kind| everywhere(t, None, kind)).collect();
    let events = everywhere(t, Some("events.k8s.io/v1"), "Event");
    let mut observed = [&objects[..], &events].concat();
    for object in &mut observed {
        (object["metadata"]["labels"], object["metadata"]["ownerReferences"]) = (json!({}), json!([]));
    }
    let mut cr = live.clone();
    cr.as_object_mut().unwrap().remove("status");
    if let Some(annotations) = cr["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        annotations.remove("orkestra.orkspace.io/record");
    }
    t.write("cr.json", &cr.to_string());
    t.write("observed.json", &json!({"kind": "List", "items": observed}).to_string());
    t.write("reply", "{}");
    let words = "--cr cr.json --observed observed.json --reply reply -o json".split(' ');
    let arguments: Vec<_> = ["render", example.to_str().unwrap()].into_iter().chain(words).collect();
    let rendered = parsed(&orkestra(t.folder(), &arguments), 0);

    let uid = &live["metadata"]["uid"];
    let children: Vec<_> =
        objects.iter().filter(|one| one["metadata"]["labels"][OWNER_UID] == *uid).collect();
    let lacking = items(&rendered["children"]).find(|one| !children.iter().any(|child| covers(child, one)));
    if lacking.is_some() || children.len() != items(&rendered["children"]).count() {
        return Err(format!("{lacking:?} of {} is not in {}", rendered["children"], json!(children)));
    }
    if timeless(&rendered["status"]) != timeless(&live["status"]) {
        return Err(format!("the status is {}, not {}", live["status"], rendered["status"]));
    }
    let gist = |event: &Value| ["type", "reason", "action", "note"].map(|key| event[key].to_string());
    let recorded: Vec<_> = events.iter().filter(|event| event["regarding"]["uid"] == *uid).collect();
    let shown: BTreeSet<_> = items(&rendered["events"]).map(gist).collect();
    // A Warning may be about a state that has passed.
    let is_shown = |event: &&Value| event["type"] == "Warning" || shown.contains(&gist(event));
    match recorded.iter().all(is_shown)
        && shown.is_subset(&recorded.iter().map(|event| gist(event)).collect())
    {
        true => Ok(()),
        false => Err(format!("the Events are {}, not {shown:?}", json!(recorded))),
    }
}

#[test]
fn every_declarative_example_renders_as_it_runs() {
    // Of its own, since the tenant's namespaces have fixed names.
    let plane = Plane::start(Default::default());
    let server = Webhook::start(|_| Answer::ok("{}"));
    let folders =
        std::fs::read_dir(repository().join("examples")).unwrap().map(|entry| entry.unwrap().path());
    let has = |folder: &Path, name: &str| folder.join(name).exists();
    let examples: Vec<_> = folders
        .filter(|one| has(one, "katalog.yaml") && !has(one, "Cargo.toml") && !has(one, "reconciler.py"))
        .collect();
    assert!(examples.len() >= 6);
    for example in examples {
        let (t, url) = (Test::on(&plane), format!("webhookUrl={}", server.url));
        let mut arguments = vec![example.to_str().unwrap(), "--apply-cr"];
        match example.file_name().unwrap().to_str().unwrap() {
            "tenant" => {}
            "notifier" => arguments.extend(["--namespace", "$NS", "--set", &url]),
            "uptime" => {
                let secret = "{apiVersion: v1, kind: Secret, metadata: {name: uptime-webhook, namespace: default}, stringData: {url: '$URL'}}";
                t.apply(&secret.replace("$URL", &server.url));
                arguments.extend(["--namespace", "$NS"]);
            }
            _ => arguments.extend(["--namespace", "$NS"]),
        }
        let run = t.launch(&Launch::with(&arguments));
        run.started();
        let samples = std::fs::read_dir(example.join("samples")).unwrap();
        let samples = samples.flat_map(|file| yaml(&std::fs::read_to_string(file.unwrap().path()).unwrap()));
        let crs: Vec<_> = samples
            .filter(|sample| sample["apiVersion"].as_str().unwrap().contains(".orkestra.dev/"))
            .collect();
        assert!(!crs.is_empty(), "{example:?}");
        let identity = |cr: &Value| {
            let [version, kind, name] =
                [&cr["apiVersion"], &cr["kind"], &cr["metadata"]["name"]].map(|text| text.as_str().unwrap());
            (format!("{version}/{kind}"), name.to_owned())
        };
        for (kind, name) in crs.iter().map(identity) {
            t.exists(&kind, &name);
            match &*name {
                // Only a server knows that its port is out of range.
                "invoices" => drop(t.patch(&kind, &name, json!({"spec": {"port": 5432}}))),
                "sessions" => drop(t.patch(&kind, &name, json!({"spec": {"rotateAfter": "30d"}}))),
                _ => {}
            }
        }
        for (kind, name) in crs.iter().map(identity) {
            eventually(&format!("{kind} {name} to agree"), || compare(&t, &example, &t.ready(&kind, &name)));
        }
    }
}
