//! The files that make up a kubeconfig, and the forms of its entries.

use super::*;

#[test]
fn kubeconfig_may_list_files_that_are_missing_or_empty_or_have_no_current_context() {
    let t = start();
    let mut config = kubeconfig(&t, &Value::Null, &Value::Null);
    let users = config.as_object_mut().unwrap().remove("users");
    t.write("users", &json!({"current-context": "", "users": users}).to_string());
    t.write("empty", "");
    both_connect(&t, &config, &[("KUBECONFIG", "absent:users::empty:config:absent")]);

    t.write("garbled", "users: [{user: {token: hunter2}");
    let error = both_fail(
        &t,
        &config,
        &[("KUBECONFIG", "config:garbled")],
        "garbled is not valid as a kubeconfig: its YAML is wrong at line 1",
    );
    assert!(!error.contains("hunter2"));
}

#[test]
fn a_token_may_end_in_a_line_break_and_its_account_may_impersonate() {
    let t = start();
    t.apply(
        "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: $NS}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: ServiceAccount, name: robot, namespace: $NS}]",
    );
    let token = format!(
        "{} create token robot -n {} > token; echo >> token",
        t.plane.control.kubectl_line(),
        t.namespace
    );
    shell(t.folder(), &token);
    let with = |user: Value| kubeconfig(&t, &Value::Null, &user);
    both_connect(&t, &with(json!({"tokenFile": "token"})), &[]);
    both_fail(&t, &with(json!({"tokenFile": "token", "as": "nobody"})), &[], "User \"nobody\" cannot");
    both_fail(&t, &with(json!({"token": "a\nb"})), &[], "the token has a control character");
}

#[test]
fn no_token_is_sent_without_tls() {
    let (t, server) = (start(), Webhook::start(|_| Answer::new(401, "")));
    for address in [server.url.clone(), format!("127.0.0.1:{}", server.port)] {
        let mut config = kubeconfig(&t, &Value::Null, &json!({"token": "hunter2"}));
        config["clusters"][0]["cluster"] = json!({"server": address});
        both_fail(&t, &config, &[], &format!("cannot sign in to the cluster at {}", server.url));
    }
    assert!(server.wait("/", 4).iter().all(|hit| hit.header("authorization").is_empty()));
}

#[test]
fn what_go_reads_leniently_is_accepted() {
    let t = start();
    let plain = kubeconfig(&t, &Value::Null, &Value::Null);
    let authority = plain["clusters"][0]["cluster"]["certificate-authority-data"].as_str().unwrap();
    let broken = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n".to_vec();
    for cluster in [
        json!({"certificate-authority-data": format!("{}\r\n{}\n", &authority[..64], &authority[64..])}),
        json!({"certificate-authority-data": BASE64_STANDARD.encode([broken, BASE64_STANDARD.decode(authority).unwrap()].concat())}),
        json!({"extensions": [{"name": "a"}], "proxy-url": "", "tls-server-name": null}),
    ] {
        both_connect(&t, &kubeconfig(&t, &cluster, &Value::Null), &[("HTTPS_PROXY", r"http://a\b:c#@d")]);
    }

    let mut config = plain.clone();
    let user = &mut config["users"][0]["user"];
    (user["as"], user["as-groups"]) = ("josé".into(), json!(["system:masters", "Domänen-Admins"]));
    let unused = json!({"name": "unused", "user": {"auth-provider": {"name": "gcp", "config": null}}});
    config["users"].as_array_mut().unwrap().push(unused);
    config["contexts"].as_array_mut().unwrap().push(json!({"name": "unused", "context": {"namespace": "a"}}));
    both_connect(&t, &config, &[]);

    let keys = plain.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
    t.write("config", &format!("current-context: earlier\n{}", keys.collect::<String>()));
    assert_eq!(
        attempts(&t, &[]).map(|output| output.code),
        [Some(0); 2],
        "of a repeated key, the last counts"
    );
}

#[test]
fn a_wrong_entry_is_named_without_its_secrets() {
    let t = start();
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let key = format!("{}hunter2", BASE64_STANDARD.encode("-----BEGIN EC PRIVATE KEY-----"));
    let certificate = AUTHORITY.path().join("ca.crt");
    for (cluster, user, cause) in [
        (
            Value::Null,
            json!({"exec": {"command": "a", "args": "hunter2"}}),
            "has a wrong value at `exec.args`",
        ),
        (Value::Null, json!("hunter2"), "is not a map"),
        (
            Value::Null,
            json!({"client-certificate": certificate, "client-key": key}),
            "belong in client-key-data",
        ),
        (json!({"certificate-authority-data": "AAAA"}), Value::Null, "has no certificate in PEM"),
        (json!({"server": format!("https://a:hunter2@{closed}")}), Value::Null, "Connection refused"),
    ] {
        let error = both_fail(&t, &kubeconfig(&t, &cluster, &user), &[], cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
}
