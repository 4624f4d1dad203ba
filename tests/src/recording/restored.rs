//! Compares a cluster with the recording that was restored to it.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{Plane, Running, Test, eventually};

/// The objects of a recording, as the API server served them before the program started.
pub struct Restored<'a> {
    plane: &'a Plane,
    objects: Vec<Value>,
}

impl<'a> Restored<'a> {
    pub(super) fn read(plane: &'a Plane, objects: &[Value]) -> Self {
        let served = |object| {
            let path = path(plane, object);
            eventually(&path, || plane.get(&path).ok_or_else(|| "it is not served".into()))
        };
        Self { plane, objects: objects.iter().map(served).collect() }
    }

    /// The names of its Namespaces.
    pub fn namespaces(&self) -> Vec<&str> {
        let namespaces = self.objects.iter().filter(|object| object["kind"] == "Namespace");
        namespaces.map(|namespace| text(&namespace["metadata"]["name"])).collect()
    }

    /// Waits until every CR has had a reconcile after the one that took it over.
    #[track_caller]
    pub fn await_takeover(&self, test: &Test<'_>, run: &Running<'_>) {
        for cr in self.objects.iter().filter(|object| is_cr(object)) {
            let kind = format!("{}/{}", text(&cr["apiVersion"]), text(&cr["kind"]));
            run.nudge(test, &kind, &id(cr));
        }
    }

    /// Checks that every object but the Events is the same one, and has all that it had. Only what is at
    /// the JSON pointers in `may_change` may differ.
    #[track_caller]
    pub fn assert_objects_kept(&self, may_change: &[&str]) {
        for then in self.objects.iter().filter(|object| object["kind"] != "Event") {
            let name = format!("{} {}", text(&then["kind"]), id(then));
            let now = self.plane.get(&path(self.plane, then)).unwrap_or_else(|| panic!("{name} is gone"));
            let [then, now] = [then.clone(), now].map(|mut object| {
                let always = ["/metadata/resourceVersion", "/metadata/managedFields"];
                // Kubernetes raises a Deployment's generation for a new annotation too, so specs are compared.
                for pointer in always.iter().chain(&["/metadata/generation"]).chain(may_change) {
                    object.pointer_mut(pointer).map(Value::take);
                }
                object
            });
            assert_within(&then, &now, &name);
            for field in ["spec", "data"] {
                assert_eq!(then[field], now[field], "the {field} of {name}");
            }
        }
    }

    /// Checks that the runtime has written no Event about the objects, and raised no count. Only an Event
    /// with one of the reasons in `failing` may be repeated, as it is with every failed reconcile.
    #[track_caller]
    pub fn assert_nothing_told(&self, failing: &[&str]) {
        let uids: Vec<_> = self.objects.iter().map(|object| &object["metadata"]["uid"]).collect();
        let told = |events: &[Value]| -> BTreeMap<String, Value> {
            let is_ours = |event: &&Value| {
                event["reportingComponent"] == "orkestra-runtime"
                    && uids.contains(&&event["involvedObject"]["uid"])
            };
            let summary = |event: &Value| {
                let series = Some(&event["series"]).filter(|_| !failing.contains(&text(&event["reason"])));
                (id(event), json!([event["reason"], event["message"], series]))
            };
            events.iter().filter(is_ours).map(summary).collect()
        };
        let list = self.plane.get("/api/v1/events").expect("Events are served");
        let (then, mut now) = (told(&self.objects), told(list["items"].as_array().expect("it is a list")));
        assert!(!then.is_empty(), "the recording has no Event");
        now.retain(|name, event| then.get(name) != Some(event));
        assert!(now.is_empty(), "these were told again: {}", json!(now));
    }
}

/// Checks that `new` has every value that `old` has. It may have more keys, and more items after the old ones.
#[track_caller]
pub fn assert_within(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, old)| assert_within(old, &new[key], &format!("{path}.{key}")));
        }
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(n, old)| assert_within(old, &new[n], &format!("{path}[{n}]")));
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

fn is_cr(object: &Value) -> bool {
    text(&object["apiVersion"]).contains(".orkestra.dev/")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn id(object: &Value) -> String {
    format!("{}/{}", text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]))
}

fn path(plane: &Plane, object: &Value) -> String {
    let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
    let collection = plane.collection(object["apiVersion"].as_str(), kind, text(&metadata["namespace"]));
    format!("{collection}/{}", text(&metadata["name"]))
}
