//! Every folder of `examples/` runs with its samples, and does what its README says.

use orkestra_tests::*;

const STAND_IN: &str = "orkestra.orkspace.io/dev";

fn example(name: &str) -> String {
    repository().join("examples").join(name).to_str().unwrap().to_owned()
}

fn launch<'a>(t: &Test<'a>, name: &str, arguments: &[&str]) -> Running<'a> {
    let run = t.launch(&Launch::with(&[&[example(name).as_str()], arguments].concat()));
    run.started();
    run
}

/// Runs an example with its samples in the test's namespace.
fn start<'a>(t: &Test<'a>, name: &str) -> Running<'a> {
    launch(t, name, &["--namespace", "$NS", "--apply-cr"])
}

/// Waits until the running example has settled, as `diff` sees it.
#[track_caller]
fn assert_no_diff(t: &Test<'_>, folder: &str, arguments: &[&str]) {
    eventually("an empty diff", || {
        let output = crate::diff::inspect_as(t, true, &[&["diff", &example(folder)], arguments].concat());
        let is_vacuous = output.stdout.starts_with("0 CRs") || output.stdout.contains("not evaluated");
        if output.code == Some(0) && !is_vacuous { Ok(()) } else { Err(output.stdout + &output.stderr) }
    });
}

/// Starts the example anew without its samples, and checks that it writes nothing.
#[track_caller]
fn assert_quiet(t: &Test<'_>, mut run: Running<'_>, folder: &str, kind: &str, name: &str) {
    assert_no_diff(t, folder, &["--namespace", "$NS"]);
    run.stop();
    launch(t, folder, &["--namespace", "$NS"]).assert_quiet(t, kind, name);
}

/// Stops or resumes the stand-in for the kubelet in the test's namespace.
fn freeze_pods(t: &Test<'_>, frozen: bool) {
    t.patch("Namespace", "$NS", json!({"metadata": {"annotations": {STAND_IN: frozen.then_some("skip")}}}));
}

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

#[track_caller]
fn status_is(t: &Test<'_>, kind: &str, name: &str, field: &str, value: &str) -> Value {
    t.wait(kind, name, |cr| {
        cr["status"]["observedGeneration"] == cr["metadata"]["generation"] && cr["status"][field] == value
    })
}

#[test]
fn every_example_is_valid_without_a_warning_and_is_in_the_index() {
    helm_example();
    let index = std::fs::read_to_string(example("README.md")).unwrap();
    let folders = std::fs::read_dir(example("")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = folders.filter(|folder| folder.join("katalog.yaml").exists()).collect();
    assert!(!folders.is_empty());
    for folder in folders {
        let name = folder.file_name().unwrap().to_str().unwrap();
        let output = orkestra(&folder, &["validate"]);
        assert!(output.code == Some(0) && !format!("{output:?}").contains("warning"), "{name}: {output:?}");
        assert!(index.contains(&format!("({name}/)")), "{name} is not in the index");
        let readme = std::fs::read_to_string(folder.join("README.md")).unwrap();
        let ways = [format!(" examples/{name} --dev"), format!(" -p {name} -- demo")];
        let runs_it = |line: &str| line.starts_with("cargo run") && ways.iter().any(|way| line.contains(way));
        assert!(readme.lines().any(runs_it), "{name}: {readme}");
    }
}

#[test]
fn chain_notifies_each_app_of_its_own_database_and_the_pager_of_every_failure() {
    const DATABASE: &str = "example.orkestra.dev/v1/Database";
    const APP: &str = "example.orkestra.dev/v1/App";
    const PAGER: &str = "example.orkestra.dev/v1/Pager";
    let t = Test::live();
    let run = start(&t, "chain");

    let shop = status_is(&t, APP, "shop", "database", "Ready");
    assert_eq!(
        shop["status"]["databaseMessage"],
        t.expand("orders accepts connections at orders-db.$NS:5432")
    );
    status_is(&t, APP, "billing", "database", "SyncFailed");
    t.told("billing", &["Degraded"]);
    assert_eq!(t.told("on-call", &["Paged"])[0]["note"], "platform, look at Database invoices");
    let failure = t.exists(PAGER, "on-call")["status"]["lastFailure"].to_string();
    assert!(failure.contains("invoices failed to sync") && failure.contains("99999"), "{failure}");

    t.patch(DATABASE, "invoices", json!({"spec": {"port": 5432}}));
    status_is(&t, APP, "billing", "database", "Ready");
    t.ready(APP, "billing");
    t.ready(APP, "shop");
    t.told("shop", &[]);
    assert_quiet(&t, run, "chain", APP, "billing");
}

#[test]
fn web_app_starts_after_its_database_and_keeps_the_password() {
    const KIND: &str = "example.orkestra.dev/v1/WebApp";
    let t = Test::live();
    freeze_pods(&t, true);
    let run = start(&t, "web-app");

    status_is(&t, KIND, "blog", "phase", "WaitingForDatabase");
    assert!(t.get("StatefulSet", "blog-db").is_some());
    assert_eq!(t.get("Deployment", "blog"), None);

    freeze_pods(&t, false);
    assert_eq!(status_is(&t, KIND, "blog", "phase", "Running")["status"]["url"], t.expand("http://blog.$NS"));
    t.told("blog", &["Running"]);
    let reference = json!({"secretKeyRef": {"name": "blog-db", "key": "password"}});
    assert_eq!(container(&t.exists("Deployment", "blog"))["env"][2]["valueFrom"], reference);
    assert_eq!(t.exists("Service", "blog")["spec"]["selector"]["tier"], "web");
    assert_eq!(t.get("Ingress", "blog"), None);

    t.patch(KIND, "blog", json!({"spec": {"host": "blog.example.com"}}));
    assert_eq!(t.exists("Ingress", "blog")["spec"]["rules"][0]["host"], "blog.example.com");

    let password = t.exists("Secret", "blog-db");
    assert_eq!(password["metadata"]["ownerReferences"], Value::Null);
    t.delete(KIND, "blog");
    t.gone("StatefulSet", "blog-db");
    t.gone("Ingress", "blog");
    t.apply(&std::fs::read_to_string(example("web-app/samples/blog.yaml")).unwrap());
    status_is(&t, KIND, "blog", "phase", "Running");
    assert_eq!(t.exists("Secret", "blog-db")["data"], password["data"]);
    assert_quiet(&t, run, "web-app", KIND, "blog");
}

#[test]
fn tenant_gets_a_namespace_with_limits_access_and_the_pull_secret() {
    const KIND: &str = "example.orkestra.dev/v1/Tenant";
    let t = Test::live();
    let mut run = launch(&t, "tenant", &["--apply-cr"]);
    let child = |kind: &str, name: &str| t.exists(kind, &format!("tenant-payments/{name}"));

    assert_eq!(t.ready(KIND, "payments")["status"]["namespace"], "tenant-payments");
    assert_eq!(child("ResourceQuota", "quota")["spec"]["hard"]["pods"], "10");
    assert_eq!(child("LimitRange", "defaults")["spec"]["limits"][0]["default"]["cpu"], "200m");
    assert_eq!(child("NetworkPolicy", "same-namespace")["spec"]["policyTypes"], json!(["Ingress"]));
    assert_eq!(child("RoleBinding", "editors")["subjects"][0]["name"], "payments-developers");
    assert_eq!(child("RoleBinding", "viewers-support")["roleRef"]["name"], "view");
    assert_eq!(child("ServiceAccount", "default")["imagePullSecrets"], json!([{"name": "registry"}]));
    assert_eq!(child("Secret", "registry")["type"], "kubernetes.io/dockerconfigjson");
    assert_no_diff(&t, "tenant", &[]);

    let source = t.patch("Secret", "platform/registry", json!({"stringData": {".dockerconfigjson": "{}"}}));
    t.wait("Secret", "tenant-payments/registry", |copy| copy["data"] == source["data"]);
    t.delete("ResourceQuota", "tenant-payments/quota");
    child("ResourceQuota", "quota");

    t.patch(KIND, "payments", json!({"spec": {"size": "large", "viewers": ["auditors"]}}));
    t.ready(KIND, "payments");
    assert_eq!(child("ResourceQuota", "quota")["spec"]["hard"]["pods"], "50");
    assert_eq!(t.get("RoleBinding", "tenant-payments/viewers-support"), None);
    run.stop();
    launch(&t, "tenant", &[]).assert_quiet(&t, KIND, "payments");
}

#[test]
fn rotating_credential_rolls_its_pods_with_each_new_key() {
    const KIND: &str = "example.orkestra.dev/v1/TokenService";
    let t = Test::live();
    let run = start(&t, "rotating-credential");
    let rotate_after = |age: &str| t.patch(KIND, "sessions", json!({"spec": {"rotateAfter": age}}));
    // The key that is in use, once it can no longer be replaced.
    let settled = || {
        rotate_after("30d");
        let rotated_at = t.ready(KIND, "sessions")["status"]["rotatedAt"].clone();
        let (secret, deployment) = (t.exists("Secret", "sessions-key"), t.exists("Deployment", "sessions"));
        assert_eq!(secret["metadata"]["annotations"]["orkestra.orkspace.io/generated-at"], rotated_at);
        assert_eq!(container(&deployment)["env"][1]["value"], rotated_at);
        (secret["data"].clone(), deployment["spec"]["template"].clone())
    };

    let (key, template) = settled();
    rotate_after("2s");
    t.wait("Secret", "sessions-key", |secret| secret["data"] != key);
    assert_ne!(settled().1, template);
    assert_quiet(&t, run, "rotating-credential", KIND, "sessions");
}

#[test]
fn migration_gates_each_rollout() {
    const KIND: &str = "example.orkestra.dev/v1/Release";
    let t = Test::live();
    let run = start(&t, "migration");
    let image = || container(&t.exists("Deployment", "orders"))["image"].clone();
    let jobs = || t.list("Job").iter().map(|job| container(job)["image"].clone()).collect::<Vec<_>>();
    let release = |image: &str, outcome: Option<&str>| {
        let migration = json!({"annotations": {STAND_IN: outcome}});
        t.patch(KIND, "orders", json!({"spec": {"image": image, "migration": migration}}));
    };

    let first = status_is(&t, KIND, "orders", "phase", "Serving")["status"]["serving"].clone();
    assert_eq!(image(), first);

    release("orders:2", Some("skip"));
    status_is(&t, KIND, "orders", "phase", "Migrating");
    assert_eq!(image(), first);
    let pod = eventually("the migration's Pod", || {
        let is_it = |pod: &Value| pod["spec"]["containers"][0]["image"] == "orders:2";
        t.list("Pod").into_iter().find(is_it).ok_or_else(|| "none".into())
    });
    let failing = json!({"metadata": {"annotations": {STAND_IN: "fail"}}});
    t.patch("Pod", pod["metadata"]["name"].as_str().unwrap(), failing);
    assert_eq!(status_is(&t, KIND, "orders", "phase", "Failed")["status"]["serving"], first);
    assert_eq!(image(), first);

    release("orders:3", None);
    status_is(&t, KIND, "orders", "serving", "orders:3");
    assert_eq!((image(), jobs()), (json!("orders:3"), vec![json!("orders:3")]));
    t.told("orders", &["Released", "ReleaseFailed", "Released"]);

    t.patch(KIND, "orders", json!({"spec": {"replicas": 3}}));
    t.ready(KIND, "orders");
    assert_eq!(run.said("created Job").len(), 3, "scaling ran a migration");
    assert_quiet(&t, run, "migration", KIND, "orders");
}

#[test]
fn notifier_posts_each_failure_even_if_the_webhook_was_down() {
    const KIND: &str = "example.orkestra.dev/v1/Notifier";
    let t = Test::live();
    let hook = Webhook::start(|hit| Answer::new(if hit.earlier == 0 { 500 } else { 200 }, ""));
    let url = format!("webhookUrl={}/failures", hook.url);
    let _run = launch(&t, "notifier", &["--namespace", "$NS", "--apply-cr", "--set", &url]);

    let hits = hook.wait("/failures", 2);
    let post = hits[1].json();
    let expected = json!(["#platform-alerts", "Job/nightly-report", "DeadlineExceeded"]);
    assert_eq!(json!([post["channel"], post["object"], post["reason"]]), expected);
    assert_eq!(hits[0].header("idempotency-key"), hits[1].header("idempotency-key"));
    assert_ne!(hits[1].header("idempotency-key"), "");

    assert_no_diff(&t, "notifier", &["--namespace", "$NS", "--set", &url]);

    let _chain = start(&t, "chain");
    until("the failures of another Katalog", || {
        let objects: Vec<_> = hook.hits("/failures").iter().map(|hit| hit.json()["object"].clone()).collect();
        assert!(!objects.contains(&json!("Notifier/team")), "it posted its own failure");
        ["Database/invoices", "App/billing", "Pager/on-call"]
            .iter()
            .all(|object| objects.contains(&json!(object)))
    });
    assert!(t.ready(KIND, "team")["status"]["lastFailure"].is_string());
}

#[test]
fn remediation_runs_a_job_for_each_failure_and_posts_a_burst_once() {
    const KIND: &str = "example.orkestra.dev/v1/Remedy";
    let (t, hook) = (Test::live(), Webhook::start(|_| Answer::ok("")));
    let url = format!("webhookUrl={}/bursts", hook.url);
    t.install_samples(&compiled(example("remediation").as_ref()));
    let mut run = launch(&t, "remediation", &["--namespace", "$NS", "--set", &url]);
    let target = std::fs::read_to_string(example("remediation/samples/failing-job.yaml")).unwrap();
    let fixes = |run: &Running<'_>| {
        run.requests().iter().filter(|one| one.name.starts_with("import-fix-") && one.code == 201).count()
    };
    for (failures, posts) in [(1, 0), (2, 0), (3, 1), (4, 1)] {
        if failures > 1 {
            t.delete("Job", "nightly-import");
            t.apply(&target);
        }
        until("the failure's Job", || fixes(&run) == failures);
        hook.wait("/bursts", posts);
        t.wait(KIND, "import", |cr| {
            cr["status"]["recentFailures"] == failures && condition(cr, "Ready")["status"] == "True"
        });
        if failures >= 3 {
            run.assert_quiet(&t, KIND, "import");
        }
        assert_eq!((fixes(&run), hook.hits("/").len()), (failures, posts));
    }
    assert_eq!(hook.hits("/")[0].json()["text"], "Job nightly-import failed three times in ten minutes");
    assert_no_diff(&t, "remediation", &["--namespace", "$NS", "--set", &url]);
}
