//! `orkestra render`: that kubectl takes its output, and that `run` writes the same.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use orkestra_tests::rendering::{ORDERED, READY_APP, WIDGET, items, parsed, render};
use orkestra_tests::*;

const OWNER_UID: &str = "orkestra.orkspace.io/owner-uid";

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
    for object in observed.iter_mut().filter(|one| one["metadata"]["labels"][OWNER_UID].is_string()) {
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
    helm_example();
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
            "tenant" | "secret-propagation" => {}
            // It has no CR, no child and no status.
            "reloader" => continue,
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
                // A reconcile before its Job has failed leaves an empty `burstSince` behind.
                "import" => {
                    t.wait(&kind, &name, |cr| cr["status"]["recentFailures"] == 1);
                    t.patch_status(&kind, &name, json!({"burstSince": null}));
                }
                _ => {}
            }
        }
        for (kind, name) in crs.iter().map(identity) {
            eventually(&format!("{kind} {name} to agree"), || compare(&t, &example, &t.ready(&kind, &name)));
        }
    }
}
