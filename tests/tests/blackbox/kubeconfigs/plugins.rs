//! Credentials from exec plugins.

use jiff::{SignedDuration, Timestamp};

use super::certificates::issue;
use super::*;

/// A kubeconfig whose plugin prints the file `credential`, and adds what it is told to the file `runs`.
fn with_plugin(t: &Test<'_>) -> Value {
    let script = r#"cd "$FOLDER"; echo "$KUBERNETES_EXEC_INFO" >> runs; cat credential"#;
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "IfAvailable", "provideClusterInfo": true,
        "command": "sh", "args": ["-c", script], "env": [{"name": "FOLDER", "value": t.folder()}],
    });
    kubeconfig(t, &Value::Null, &json!({"exec": exec}))
}

fn prints(t: &Test<'_>, status: Value) {
    let credential =
        json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status});
    std::fs::rename(t.write("next", &credential.to_string()), t.folder().join("credential")).unwrap();
}

fn certificate(t: &Test<'_>, user: &str) -> Value {
    shell(t.folder(), &format!("openssl genpkey -algorithm ed25519 > {user}.key"));
    issue(t, user);
    let read = |ending| std::fs::read_to_string(t.folder().join(format!("{user}.{ending}"))).unwrap();
    json!({"clientCertificateData": read("crt"), "clientKeyData": read("key")})
}

fn runs(t: &Test<'_>) -> Vec<Value> {
    let text = std::fs::read_to_string(t.folder().join("runs")).unwrap();
    serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect()
}

#[test]
fn a_plugin_runs_once_and_is_told_what_kubectl_tells_it() {
    let t = start();
    prints(&t, certificate(&t, &t.namespace));
    both_connect(&t, &with_plugin(&t), &[]);
    let [ours, kubectls] = &runs(&t)[..] else { panic!("{:?}", runs(&t)) };
    for path in [
        "/apiVersion",
        "/spec/interactive",
        "/spec/cluster/server",
        "/spec/cluster/certificate-authority-data",
    ] {
        assert_eq!(ours.pointer(path).unwrap(), kubectls.pointer(path).unwrap());
    }
}

#[test]
fn a_certificate_is_renewed_when_it_expires() {
    let t = start();
    let [first, second] = ["$NS-1", "$NS-2"].map(|user| t.expand(user));
    let mut expiring = certificate(&t, &first);
    expiring["expirationTimestamp"] = json!(Timestamp::now() + SignedDuration::from_secs(5));
    prints(&t, expiring);
    let _run = run_with(&t, &with_plugin(&t));
    comes_to_write_as(&t, &first);
    prints(&t, certificate(&t, &second));
    comes_to_write_as(&t, &second);
}

#[test]
fn a_token_without_an_expiry_is_renewed_when_it_is_refused() {
    let t = start();
    oidc::until_accepted(&t);
    prints(&t, json!({"token": oidc::id_token(&t.namespace, 8)}));
    let run = run_with(&t, &with_plugin(&t));
    let next = t.expand("$NS-next");
    prints(&t, json!({"token": oidc::id_token(&next, 600)}));
    comes_to_write_as(&t, &next);
    assert!(runs(&t).len() <= 3, "{} runs, with this log: {}", runs(&t).len(), run.log());
}

#[test]
fn a_plugin_that_fails_is_named_without_its_secrets() {
    let t = start();
    for (command, script, cause) in [
        (
            "absent-plugin",
            "",
            "absent-plugin cannot be run: No such file or directory (os error 2)\nInstall it.",
        ),
        ("sh", "echo sign in first >&2; exit 3 # hunter2", "sign in first"),
        ("sh", "echo hunter2", "the credential plugin sh has printed no valid ExecCredential"),
        ("sh", "echo 'status: {}'", "neither a token nor a certificate"),
    ] {
        let exec = json!({
            "apiVersion": "client.authentication.k8s.io/v1beta1",
            "command": command, "args": ["-c", script], "installHint": "Install it.",
        });
        let error = both_fail(&t, &kubeconfig(&t, &Value::Null, &json!({"exec": exec})), &[], cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn a_plugin_is_found_beside_its_kubeconfig_and_may_have_empty_settings() {
    let t = start();
    prints(&t, certificate(&t, &t.namespace));
    t.write("sub/plugin", "#!/bin/sh\ntest \"$# ${EMPTY-unset}\" = '1 ' && cat credential");
    shell(t.folder(), "chmod +x sub/plugin");
    let exec = json!({
        "apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "installHint": "",
        "command": "./plugin", "args": [null], "env": [{"name": "EMPTY", "value": null}],
    });
    t.write("sub/config", &kubeconfig(&t, &Value::Null, &json!({"exec": exec})).to_string());
    both_connect(&t, &Value::Null, &[("KUBECONFIG", "sub/config")]);
}
