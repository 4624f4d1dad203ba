//! The permissions that callers need.

use orkestra_tests::{Account, Value, account_token, eventually, json, until, yaml};

use super::{BACKUP, past_run, record_with_log, remember, with_backup};
use crate::fixture::{Run, Stage, ago};

/// Only beyond loopback is a token asked for.
pub const GUARDED: &str = "--listen=0.0.0.0:0";

/// Replaces the rules of the account `operator`, which apply in the test's namespace, and returns its token.
pub fn grant(stage: &Stage<'_>, verbs_on_routes: &[&str], rules: Value) -> String {
    let (verbs, subjects) =
        (json!(verbs_on_routes), "[{kind: ServiceAccount, name: operator, namespace: $NS}]");
    let group = "rbac.authorization.k8s.io";
    let mut manifests = yaml(&stage.expand(&format!(
        "
{{apiVersion: {group}/v1, kind: ClusterRole, metadata: {{name: $NS}}, rules: [{{nonResourceURLs: [/cronjob-guardian/*], verbs: {verbs}}}]}}
---
{{apiVersion: {group}/v1, kind: ClusterRoleBinding, metadata: {{name: $NS}}, subjects: {subjects}, roleRef: {{apiGroup: {group}, kind: ClusterRole, name: $NS}}}}
---
{{apiVersion: {group}/v1, kind: RoleBinding, metadata: {{name: own, namespace: $NS}}, subjects: {subjects}, roleRef: {{apiGroup: {group}, kind: Role, name: own}}}}"
    )));
    manifests.drain(..).for_each(|manifest| drop(stage.put(&manifest).unwrap()));
    let metadata = json!({"name": "own", "namespace": stage.namespace});
    Account::with(
        stage,
        &[json!({"apiVersion": format!("{group}/v1"), "kind": "Role", "metadata": metadata, "rules": rules})],
    )
    .token()
}

pub fn read_cronjobs() -> Value {
    json!({"apiGroups": ["batch"], "resources": ["cronjobs"], "verbs": ["get", "list"]})
}

#[test]
fn a_caller_is_shown_only_the_namespaces_that_they_may_read() {
    let stage = Stage::new();
    let private = stage.other_namespace("private", json!({}));
    let channel = stage.webhook_channel("ops");
    for namespace in [&stage.namespace, &private] {
        stage.monitor(&format!("{namespace}/all"), json!({}));
        stage.cronjob(&format!("{namespace}/backup"), "@daily");
        stage.job(&format!("{namespace}/backup"), "backup-1", &Run::failed(ago(60), ago(50)));
    }
    let read_monitors = json!({"apiGroups": ["guardian.illenium.net"], "resources": ["cronjobmonitors"], "verbs": ["get", "list"]});
    let bearer = format!("Bearer {}", grant(&stage, &["get"], json!([read_cronjobs(), read_monitors])));
    let guardian = stage.start(&[GUARDED, "--namespaces=$NS,$NS-private"]);
    for namespace in [&stage.namespace, &private] {
        stage.status(&format!("{namespace}/all"), |status| status["summary"]["critical"] == 1);
    }
    let get = |path: &str| guardian.call_with("GET", path, &Value::Null, &[("authorization", &bearer)]);
    until("the right to apply", || get("/health").code == 200);

    for list in ["/cronjobs", "/alerts", "/alerts/history", "/alerts/history/export", "/monitors"] {
        let served = get(list);
        assert!(
            served.text.contains(&stage.namespace) && !served.text.contains("private"),
            "{list}: {served:?}"
        );
        let chosen = get(&format!("{list}?namespace=$NS-private"));
        assert!(chosen.code == 200 && !chosen.text.contains("private"), "{list}: {chosen:?}");
    }
    let stats = get("/stats").json();
    for count in ["totalMonitors", "totalCronJobs", "activeAlerts", "executionsRecorded24h"] {
        assert_eq!(stats[count], 1, "{count}");
    }
    assert_eq!(get("/cronjobs").json()["summary"]["totalCronJobs"], 1);
    for rest in ["", "/metrics", "/executions", "/executions/backup-1", "/jobs/backup-1", "/export"] {
        let codes = ["$NS/backup", "$NS-private/backup", "$NS-private/absent"]
            .map(|id| get(&format!("/cronjobs/{id}{rest}")).code);
        assert_eq!(codes, [200, 403, 403], "{rest}");
    }
    assert_eq!(get("/monitors/$NS/all").code, 200);
    for path in
        ["/monitors/$NS-private/all", "/channels", &format!("/channels/{channel}"), "/admin/storage-stats"]
    {
        assert_eq!(get(path).code, 403, "{path}");
    }
    // What needs no token must lead to nothing that does.
    assert_eq!(
        ["/swagger/", "/swagger/openapi.json", "/swagger/x", "/swaggers"].map(|path| guardian.get(path).code),
        [200, 200, 404, 401]
    );
}

#[test]
fn each_change_and_each_log_needs_the_callers_own_permission() {
    let stage = Stage::new();
    remember(&stage, "backup", [record_with_log(past_run("old", ago(90), 5, true), "private words")]);
    let test_channel = format!("/channels/{}/test", stage.webhook_channel("ops"));
    stage.cronjob("report", "@daily");
    let guardian = with_backup(&stage, &[GUARDED]);
    let call = |token: &str, request: &str| {
        let (method, path) = request.split_once(' ').unwrap();
        guardian.call_with(
            method,
            &path.replace("CJ", BACKUP),
            &Value::Null,
            &[("authorization", &format!("Bearer {token}"))],
        )
    };
    let answers = |token: &str, request: &str, code: u16| {
        eventually(request, || {
            Some(call(token, request))
                .filter(|served| served.code == code)
                .ok_or_else(|| format!("not {code}"))
        })
    };

    assert_eq!(guardian.call("GET", "/cronjobs", &Value::Null).code, 401);
    stage.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: stranger}}");
    assert_eq!(call(&account_token(&stage, "stranger"), "GET /cronjobs").code, 403);

    let verbs = ["get", "post", "delete"];
    let token = grant(&stage, &verbs, json!([read_cronjobs()]));
    let run = answers(&token, "GET CJ/executions/old", 200).json();
    assert_eq!((&run["storedLogs"], &run["logsWithheld"]), (&Value::Null, &json!(true)));
    assert_eq!((&run["storedEvents"], &run["eventsWithheld"]), (&json!([]), &json!(true)));

    let on_backup = |verb| json!({"apiGroups": ["batch"], "resources": ["cronjobs"], "resourceNames": ["backup"], "verbs": [verb]});
    let on_all =
        |verb, group, resource| json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
    let steps = [
        (&["GET CJ/executions/old/logs"][..], "get pods/log", on_all("get", "", "pods/log")),
        (&["POST CJ/trigger"], "create jobs", on_all("create", "batch", "jobs")),
        (&["POST CJ/suspend", "POST CJ/resume"], "patch cronjobs", on_backup("patch")),
        (&["DELETE CJ/history"], "delete cronjobs", on_backup("delete")),
        (&["POST /admin/prune"], "delete cronjobs", on_all("delete", "batch", "cronjobs")),
    ];
    // Each permission is added to the earlier ones, which must not be enough.
    let mut rules = vec![read_cronjobs()];
    for (requests, lacked, rule) in steps {
        for request in requests {
            let error = call(&token, request).json()["error"].take();
            assert_eq!(error["code"], "FORBIDDEN", "{request}: {error}");
            assert!(error["message"].as_str().unwrap().contains(lacked), "{request}: {error}");
        }
        rules.push(rule);
        grant(&stage, &verbs, json!(rules));
        for request in requests {
            assert_eq!(call(&token, request).code, 200, "{request}");
        }
        if lacked == "get pods/log" {
            assert_eq!(call(&token, "GET CJ/executions/old").json()["storedLogs"], "private words");
        }
    }
    for elsewhere in ["POST /cronjobs/$NS/report/suspend", "POST /cronjobs/default/backup/trigger"] {
        assert_eq!(call(&token, elsewhere).code, 403, "{elsewhere}");
    }
    let jobs = stage.list("Job");
    assert_eq!(jobs.len(), 1);
    assert_eq!(
        jobs[0]["metadata"]["annotations"]["guardian.illenium.net/triggered-by"],
        stage.expand("system:serviceaccount:$NS:operator")
    );

    assert_eq!(call(&token, &format!("POST {test_channel}")).json()["error"]["code"], "FORBIDDEN");
    let rule = json!({"apiGroups": ["guardian.illenium.net"], "resources": ["alertchannels"], "resourceNames": [stage.expand("$NS-ops")], "verbs": ["patch"]});
    let role = stage.exists("ClusterRole", &stage.namespace);
    stage.patch("ClusterRole", &stage.namespace, json!({"rules": [role["rules"][0], rule]}));
    answers(&token, &format!("POST {test_channel}"), 200);
    assert_eq!(stage.hook.hits("/ops").len(), 1);
}

#[test]
fn a_page_of_another_site_changes_nothing_and_may_read_nothing() {
    let stage = Stage::new();
    let guardian = with_backup(&stage, &[]);
    for header in [("origin", "https://other.test"), ("sec-fetch-site", "cross-site")] {
        for (method, action) in [("POST", "trigger"), ("DELETE", "history"), ("OPTIONS", "history")] {
            assert_eq!(
                guardian.call_with(method, &format!("{BACKUP}/{action}"), &Value::Null, &[header]).code,
                403
            );
        }
    }
    assert_eq!(stage.list("Job").len(), 0);

    let client = orkestra_tests::http_client(None);
    let read =
        client.get(format!("{}/api/v1/cronjobs", guardian.url())).header("origin", "https://other.test");
    let reply = orkestra_tests::block_on(async { read.send().await }).unwrap();
    assert_eq!(reply.status(), 200);
    assert!(!reply.headers().contains_key("access-control-allow-origin"));
}
