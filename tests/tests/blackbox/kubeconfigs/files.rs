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
    let error =
        both_fail(&t, &config, &[("KUBECONFIG", "config:garbled")], "garbled is not valid as a kubeconfig");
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
