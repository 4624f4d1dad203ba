//! What the tests of `orkestra render` share, with and without a control plane.

use serde_json::Value;

use crate::{Output, orkestra};

/// The CR that [`render`] uses by default.
pub const WIDGET: &str =
    "{apiVersion: test.orkestra.dev/v1, kind: Widget, metadata: {name: w}, spec: {size: 2}}";

/// An `operatorBox` with three children, each of which waits for the one before it.
pub const ORDERED: &str = r#"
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
/// The Deployment of [`ORDERED`] once it is ready.
pub const READY_APP: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: app},
  status: {replicas: 2, updatedReplicas: 2, readyReplicas: 2, availableReplicas: 2,
    conditions: [{type: Available, status: 'True'}]}}";

/// Renders `cr.yaml`, which is one Widget unless `files` has it.
pub fn render(katalog: &str, files: &[(&str, &str)], arguments: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("katalog.yaml", katalog), ("cr.yaml", WIDGET)].iter().chain(files) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    orkestra(folder.path(), &[&["render", "--cr", "cr.yaml"], arguments].concat())
}

/// The JSON output of a command that must have ended with this code.
#[track_caller]
pub fn parsed(output: &Output, code: i32) -> Value {
    assert_eq!(output.code, Some(code), "{output:?}");
    serde_json::from_str(&output.stdout).unwrap()
}

/// The items of a JSON list; none if the value is no list.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
