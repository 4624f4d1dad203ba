//! Times `orkestra validate` and `orkestra render` as whole processes, on an example and on Katalogs of
//! growing size.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use orkestra_tests::{Value, crd, repository};

const RUNS: usize = 21;

/// An operator with two children, a status field and an event, which follows the one before it.
const ENTRY: &str = "
    thing-THIS:
      crdFile: crd-THIS.json
      operatorBox:
        observe:
          events:
            previous: {reportingController: orkestra-runtime, reason: UpPREVIOUS, regarding: {kind: ThingPREVIOUS}}
        reconcile:
          onReconcile:
            deployments: [{name: '{{ .metadata.name }}', image: '{{ .spec.image }}', port: '{{ .spec.port }}'}]
            configMaps: [{name: '{{ .metadata.name }}', data: {url: 'http://{{ .metadata.name }}:{{ .spec.port }}'}}]
        emit:
          status: {fields: [{path: heard, value: '{{ .events.previous.message }}'}]}
          events:
            Up: {type: Normal, reason: UpTHIS, message: '{{ .metadata.name }} is up', on: [ready]}";

fn write_katalog(folder: &Path, entries: usize) {
    let mut katalog = "spec:\n  crds:".to_owned();
    let spec = serde_json::json!({"type": "object", "properties": {"image": {"type": "string"}, "port": {"type": "integer"}}});
    for entry in 0..entries {
        katalog += &ENTRY
            .replace("THIS", &entry.to_string())
            .replace("PREVIOUS", &entry.saturating_sub(1).to_string());
        let crd = crd("example.com", &format!("Thing{entry}"), "Namespaced", spec.clone(), Value::Null);
        fs::write(folder.join(format!("crd-{entry}.json")), crd.to_string()).unwrap();
    }
    fs::write(folder.join("katalog.yaml"), katalog).unwrap();
    let cr = "{apiVersion: example.com/v1, kind: Thing0, metadata: {name: a}, spec: {image: a, port: 80}}";
    fs::write(folder.join("cr.yaml"), cr).unwrap();
}

fn median(folder: &Path, arguments: &[&str]) -> Duration {
    let mut command = Command::new(env!("CARGO_BIN_EXE_orkestra-under-test"));
    command.current_dir(folder).args(arguments).stdout(Stdio::null()).stderr(Stdio::null());
    let time = |_| {
        let began = Instant::now();
        assert!(command.status().unwrap().success(), "{arguments:?} failed in {}", folder.display());
        began.elapsed()
    };
    let mut times: Vec<_> = (0..RUNS).map(time).collect();
    times.sort();
    times[RUNS / 2]
}

fn row(name: &str, folder: &Path, cr: &str) {
    let [validate, render] = [&["validate"][..], &["render", "--cr", cr]]
        .map(|arguments| median(folder, arguments).as_secs_f64() * 1000.0);
    println!("| {name} | {validate:.0} ms | {render:.0} ms |");
}

fn main() {
    println!("| Katalog | `validate` | `render` |\n|---|---|---|");
    row("`examples/web-app`", &repository().join("examples/web-app"), "samples/blog.yaml");
    for entries in [100, 300, 1000] {
        let folder = tempfile::tempdir().unwrap();
        write_katalog(folder.path(), entries);
        row(&format!("{entries} entries"), folder.path(), "cr.yaml");
    }
}
