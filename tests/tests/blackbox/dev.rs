//! `orkestra run --dev`, as a person at a terminal uses it.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Child, Command};

use orkestra_tests::*;

const KATALOG: &str = "spec:
  crds:
    thing:
      crdFile: crd.yaml
      crFiles: [cr.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            deployments: [{name: web, image: '{{ .spec.image }}'}]
        emit:
          status:
            fields: [{path: version, value: first}, {path: extra, value: here}]
          events:
            Up: {type: Normal, reason: Up, message: \"{{ .spec.image }}\\nis up\", on: [ready]}
";

struct Session<'a> {
    folder: &'a Path,
    child: Child,
}

impl Session<'_> {
    fn log(&self) -> String {
        fs::read_to_string(self.folder.join("log")).unwrap()
    }

    #[track_caller]
    fn says(&self, text: &str) -> String {
        eventually(text, || {
            self.log().lines().rfind(|line| line.contains(text)).map(str::to_owned).ok_or_else(|| self.log())
        })
    }

    /// Runs the line that it printed, with other words at its end.
    #[track_caller]
    fn shows(&self, words: &str, wanted: &str) {
        let printed = self.says("Look inside with: ");
        let kubectl = printed.split_once("with: ").unwrap().1.trim_end_matches("get events");
        eventually(wanted, || {
            let mut shell = Command::new("sh");
            let output = shell
                .args(["-c", &format!("{kubectl} {words}")])
                .current_dir(self.folder)
                .env("HOME", self.folder);
            let output = output.env("NO_PROXY", "127.0.0.1").output().unwrap();
            if output.stdout == wanted.as_bytes() {
                Ok(())
            } else {
                Err(format!("{output:?}\n{}", self.log()))
            }
        });
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

fn thing_crd(status_fields: &[&str]) -> String {
    let mut fields = json!({"conditions": {"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}});
    status_fields.iter().for_each(|field| fields[field] = json!({"type": "string"}));
    crd(
        "dev.orkestra.dev",
        "Thing",
        "Namespaced",
        Value::Null,
        json!({"type": "object", "properties": fields}),
    )
    .to_string()
}

fn thing(name: &str, image: &str) -> String {
    format!(
        "{{apiVersion: dev.orkestra.dev/v1, kind: Thing, metadata: {{name: {name}}}, spec: {{image: {image}}}}}"
    )
}

#[test]
fn every_save_takes_effect_a_broken_one_does_not_and_nothing_is_left_behind() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path();
    let save = |name: &str, text: &str| fs::write(folder.join(name), text).unwrap();
    save("katalog.yaml", KATALOG);
    save("crd.yaml", &thing_crd(&["version"]));
    save("cr.yaml", &thing("a", "one"));
    save("own-kubeconfig", "untouched");
    let mut program = command(folder);
    program
        .args(["run", "--dev"])
        .env("KUBECONFIG", folder.join("own-kubeconfig"))
        .stderr(File::create(folder.join("log")).unwrap());
    let mut session = Session { folder, child: program.spawn().unwrap() };

    session.says("No container really runs");
    let page = session.says("Watch the operators at ");
    let page = Served::get(page.split_once(" at ").unwrap().1, &[], None).unwrap();
    assert!(page.code == 200 && page.text.contains("<title>Orkestra"), "{page:?}");
    session.says("thing: started: watching Thing (dev.orkestra.dev/v1) in all namespaces");
    session.says("thing default/a: created Deployment default/web");
    session.says(r"thing default/a: emitted Normal Up: one\nis up");
    session.says("thing default/a: changed status.version");
    let status = "get thing a -o 'jsonpath={.status.version} {.status.extra}'";
    session.shows(status, "first ");

    save("katalog.yaml", &KATALOG.replace("first", "second"));
    session.shows(status, "second ");
    save("crd.yaml", &thing_crd(&["version", "extra"]));
    session.shows(status, "second here");
    save("cr.yaml", &thing("a", "two"));
    session.shows("get deployment web -o 'jsonpath={.spec.template.spec.containers[0].image}'", "two");

    save("katalog.yaml", &KATALOG.replace("first", "third").replace("image:", "imgae:"));
    session.says("Not reloaded, so the last good version keeps running");
    session.says("katalog.yaml:9:39");
    session.shows(
        "patch thing a --type merge -p '{\"spec\":{\"image\":\"three\"}}' -o name",
        "thing.dev.orkestra.dev/a\n",
    );
    session.says(r"emitted Normal Up: three\nis up");
    session.shows(status, "second here");

    // The sample is unchanged, so the edit by hand stands.
    save("katalog.yaml", &KATALOG.replace("first", "fourth"));
    session.shows("get thing a -o 'jsonpath={.status.version} {.spec.image}'", "fourth three");
    save("cr.yaml", &thing("a", "two").replace("kind: Thing", "kind: THING"));
    session.says("cr.yaml:1:1: cannot apply");
    session.shows("delete thing a -o name", "thing.dev.orkestra.dev/a\n");
    save("cr.yaml", &thing("a", "two"));
    session.shows("get things -o name", "thing.dev.orkestra.dev/a\n");
    save("cr.yaml", &thing("b", "one"));
    session.shows("get things -o name", "thing.dev.orkestra.dev/b\n");

    let address = session.says("ready at https://").split_once("https://").unwrap().1.to_owned();
    assert!(std::net::TcpStream::connect(&address).is_ok());
    Command::new("sh").args(["-c", &format!("kill -INT {}", session.child.id())]).status().unwrap();
    assert!(session.child.wait().unwrap().success(), "{}", session.log());
    assert!(std::net::TcpStream::connect(&address).is_err());
    assert!(!folder.join(".orkestra/kubeconfig").exists());
    assert_eq!(fs::read_to_string(folder.join("own-kubeconfig")).unwrap(), "untouched");
}
