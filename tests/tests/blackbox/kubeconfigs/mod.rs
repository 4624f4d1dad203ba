//! The program connects wherever kubectl does. Each case asks the real kubectl too.

mod certificates;
mod files;
mod oidc;
mod plugins;
mod proxies;

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use orkestra_local::Options;
use orkestra_tests::*;
use tempfile::TempDir;

const COPY: &str = "onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: b}}]}";

/// The folder of a CA, `ca.crt` and `ca.key`, and of `server.pem`, which it has signed for loopback.
static AUTHORITY: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let new = "openssl req -x509 -newkey rsa:2048 -nodes -days 2";
    let server =
        "-CA ca.crt -CAkey ca.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false";
    shell(
        folder.path(),
        &format!(
            "{new} -subj /CN=ca -keyout ca.key -out ca.crt
            {new} -subj /CN=server -keyout server.key -out server.crt {server}
            cat server.key server.crt > server.pem"
        ),
    );
    folder
});

/// An API server that also trusts that CA's clients, and the tests' identity provider.
static PLANE: LazyLock<Plane> = LazyLock::new(|| {
    Plane::start(Options {
        controller_manager: false,
        kubelet: false,
        client_authority: Some(authority_file("ca.crt")),
        api_server_arguments: [oidc::api_server_arguments(), certificates::api_server_arguments()].concat(),
        ..Options::default()
    })
});

fn authority_file(name: &str) -> String {
    std::fs::read_to_string(AUTHORITY.path().join(name)).unwrap()
}

#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    Output::of(Command::new("sh").args(["-ec", script]).current_dir(folder)).success()
}

/// A test whose folder has a Katalog.
fn start() -> Test<'static> {
    let t = Test::on(&PLANE);
    t.write("katalog.yaml", &operator("Widget", COPY));
    t
}

/// An administrator's kubeconfig, with these keys added to its cluster, and with this user unless that is null.
fn kubeconfig(t: &Test<'_>, cluster: &Value, user: &Value) -> Value {
    let mut config = yaml(&t.plane.control.kubeconfig_for(&t.namespace, true, None).unwrap()).remove(0);
    let own = &mut config["clusters"][0]["cluster"];
    let authority = BASE64_STANDARD.decode(own["certificate-authority-data"].as_str().unwrap()).unwrap();
    own["certificate-authority-data"] =
        BASE64_STANDARD.encode([authority, authority_file("ca.crt").into()].concat()).into();
    own.as_object_mut().unwrap().extend(cluster.as_object().cloned().unwrap_or_default());
    if !user.is_null() {
        config["users"][0]["user"] = user.clone();
    }
    config
}

/// What the program and kubectl make of the file `config`, with these variables.
fn attempts(t: &Test<'_>, variables: &[(&str, &str)]) -> [Output; 2] {
    let (mut program, mut kubectl) = (command(t.folder()), Command::new(t.plane.control.kubectl()));
    program.arg("diff");
    kubectl.args(["get", "--raw", "/apis/test.orkestra.dev/v1/widgets"]).current_dir(t.folder());
    [program, kubectl].map(|mut command| {
        for name in ["HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        command.args(["--namespace", &t.namespace]).env("KUBECONFIG", "config");
        Output::of(command.envs(variables.iter().copied()))
    })
}

#[track_caller]
fn both_connect(t: &Test<'_>, config: &Value, variables: &[(&str, &str)]) {
    t.write("config", &config.to_string());
    for output in attempts(t, variables) {
        assert_eq!(output.code, Some(0), "{output:?} with {variables:?} and {config}");
    }
}

/// Returns the program's error, which must contain `cause`.
#[track_caller]
fn both_fail(t: &Test<'_>, config: &Value, variables: &[(&str, &str)], cause: &str) -> String {
    t.write("config", &config.to_string());
    let [program, kubectl] = attempts(t, variables);
    assert_ne!(kubectl.code, Some(0), "kubectl accepts {config}");
    assert!(program.code == Some(2) && program.stderr.contains(cause), "{cause} is not in {program:?}");
    program.stderr
}

/// Runs the Katalog with this kubeconfig.
fn run_with<'a>(t: &Test<'a>, config: &Value) -> Running<'a> {
    let run = t.launch(&Launch { kubeconfig: Some(config.to_string()), ..Launch::default() });
    run.started();
    run
}

/// Makes CRs until the program has written a child as this user.
#[track_caller]
fn comes_to_write_as(t: &Test<'_>, user: &str) {
    until(&format!("a write as {user}"), || {
        let name = format!("w{}", fastrand::u32(..));
        t.cr("Widget", &name, json!({}));
        t.ready("Widget", &name);
        t.plane.control.audit(user).unwrap().iter().any(|request| request.name == name)
    });
}
