//! Writes objects to etcd itself, since the API server would give them new uids, times and generations.

use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use orkestra_core::schema;
use serde_json::{Value, json};

use crate::Plane;

/// The objects must be in the order of their versions, which tells the runtime the order of Events.
pub fn store(plane: &Plane, objects: &[Value]) {
    let mut versions = HashMap::<Value, Value>::new();
    for mut object in objects.iter().cloned() {
        // A subscriber's position is the version of an Event.
        if let Some(Value::Object(positions)) = object.pointer_mut("/status/observedEvents") {
            positions.values_mut().for_each(|position| *position = versions[position].clone());
        }
        let metadata = object["metadata"].as_object_mut().expect("it has metadata");
        let recorded = metadata.remove("resourceVersion").expect("it was stored");
        versions.insert(recorded, put(plane, &key(plane, &object), &object));
    }
}

fn key(plane: &Plane, object: &Value) -> String {
    let [api_version, kind, namespace, name] =
        ["/apiVersion", "/kind", "/metadata/namespace", "/metadata/name"]
            .map(|path| object.pointer(path).and_then(Value::as_str).unwrap_or_default());
    let collection = plane.collection(Some(api_version), kind, "");
    let plural = collection.rsplit('/').next().unwrap_or_default();
    let (group, _) = api_version.split_once('/').unwrap_or_default();
    let prefix = match kind {
        "Service" => "services/specs".to_owned(),
        "Ingress" => "ingress".to_owned(),
        _ if schema::built_in_named(kind).is_some() => plural.to_owned(),
        _ => format!("{group}/{plural}"),
    };
    format!("/registry/{prefix}/{namespace}/{name}").replace("//", "/")
}

/// Returns the object's new version.
fn put(plane: &Plane, key: &str, object: &Value) -> Value {
    let [key, value] = [key, &object.to_string()].map(|text| BASE64_STANDARD.encode(text));
    let body = json!({"key": key, "value": value}).to_string();
    let mut stream = UnixStream::connect(plane.control.etcd_socket()).expect("etcd listens");
    // HTTP/1.0, so that the reply is not in chunks.
    let request = format!("POST /v3/kv/put HTTP/1.0\r\ncontent-length: {}\r\n\r\n{body}", body.len());
    let mut reply = String::new();
    stream
        .write_all(request.as_bytes())
        .and_then(|()| stream.read_to_string(&mut reply))
        .expect("etcd answers");
    let answer = reply.split_once("\r\n\r\n").and_then(|(_, body)| serde_json::from_str::<Value>(body).ok());
    let version = answer.unwrap_or_default()["header"]["revision"].clone();
    assert!(version.is_string(), "etcd refuses the object: {reply}");
    version
}
