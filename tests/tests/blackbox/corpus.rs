//! Katalogs that were published for the Go project, run from their files as they are.
//!
//! Their CRs live in the namespace `default`, under names and kinds that no other test uses.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Mutex;

use kube::config::{KubeConfigOptions, Kubeconfig};
use orkestra_tests::*;

/// Two sets define `websites.demo.orkestra.io`, each in its own way.
static WEBSITES: Mutex<()> = Mutex::new(());

/// One folder of the corpus.
struct Set {
    folder: PathBuf,
    t: Test<'static>,
}

impl Set {
    fn open(name: &str) -> Self {
        Self { folder: corpus(&format!("katalogs/{name}")), t: Test::live() }
    }

    fn apply(&self, file: &str) {
        self.t.apply(&read(&self.folder, file));
    }

    fn run(&self, arguments: &[&str]) -> Running<'static> {
        let katalog = self.folder.join("katalog.yaml");
        let run = self.t.launch(&Launch::with(&[&[katalog.to_str().unwrap()], arguments].concat()));
        run.started();
        run
    }

    fn run_in_default(&self) -> Running<'static> {
        self.run(&["--namespace", "default"])
    }

    /// Waits until a CR is ready, and has at least these status fields.
    #[track_caller]
    fn reports(&self, kind: &str, name: &str, fields: &Value) -> Value {
        self.t.wait(kind, name, |cr| {
            cr["status"]["observedGeneration"] == cr["metadata"]["generation"]
                && condition(cr, "Ready")["status"] == "True"
                && fields.as_object().unwrap().iter().all(|(key, value)| cr["status"][key] == *value)
        })
    }
}

fn read(folder: &Path, file: &str) -> String {
    std::fs::read_to_string(folder.join(file)).unwrap()
}

fn container(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"][0]
}

fn ports(service: &Value) -> Value {
    json!([service["spec"]["ports"][0]["port"], service["spec"]["ports"][0]["targetPort"]])
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn hello_website_runs_although_its_crd_has_no_port() {
    const KIND: &str = "demo.orkestra.io/v1alpha1/Website";
    let _alone = WEBSITES.lock();
    let set = Set::open("hello-website");
    let (t, name) = (&set.t, "default/hello-website");
    set.apply("crd.yaml");
    let mut run = set.run(&["--apply-cr"]);

    let endpoint = "hello-website.default.svc.cluster.local";
    set.reports(KIND, name, &json!({"phase": "Running", "endpoint": endpoint}));
    let deployment = t.exists("Deployment", name);
    assert_eq!(container(&deployment)["image"], "nginx:1.25");
    assert_eq!(container(&deployment)["ports"], Value::Null);
    assert_eq!(ports(&t.exists("Service", "default/hello-website-svc")), json!([80, 80]));
    t.patch(KIND, name, json!({"spec": {"replicas": 3}}));
    t.ready(KIND, name);
    assert_eq!(t.exists("Deployment", name)["spec"]["replicas"], 3);

    // `--apply-cr` would write the sample again at a restart.
    run.stop();
    let mut run = set.run(&[]);
    run.assert_quiet(t, KIND, name);
    run.stop();
    t.delete(KIND, name);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn validation_mutation_fills_in_defaults_and_denies_a_foreign_image() {
    const KIND: &str = "demo.orkestra.io/v1alpha1/Website";
    let _alone = WEBSITES.lock();
    let set = Set::open("validation-mutation");
    let t = &set.t;
    set.apply("crd.yaml");
    // The server takes a moment to change over from the other set's schema.
    let mut invalid = yaml(&read(&set.folder, "cr-invalid.yaml")).remove(0);
    let path = format!("{}?dryRun=All", t.path(KIND, "default/"));
    until("the server to refuse a port that is no string", || {
        let outcome = t.plane.request(http::Method::POST, &path, "application/json", &invalid);
        outcome.is_err_and(|(_, message)| message.contains("spec.port"))
    });
    let mut run = set.run_in_default();

    set.apply("cr-valid.yaml");
    let status = json!({"phase": "Running", "environment": "production", "observedReplicas": "2", "readyReplicas": "2"});
    let site = set.reports(KIND, "default/my-site", &status);
    let spec =
        json!({"image": "myorg/nginx:1.25", "environment": "production", "replicas": 2, "port": "8080"});
    assert_eq!(site["spec"], spec);
    assert_eq!(t.exists("Deployment", "default/my-site-deployment")["spec"]["replicas"], 2);
    assert_eq!(ports(&t.exists("Service", "default/my-site-svc")), json!([80, 8080]));

    invalid["spec"]["port"] = "8080".into();
    t.put(&invalid).unwrap();
    let error = t.failed(KIND, "default/bad-site");
    assert!(error.contains("internal registry"), "{error}");
    assert_eq!(t.get("Deployment", "default/bad-site-deployment"), None);

    t.delete(KIND, "default/bad-site");
    run.assert_quiet(t, KIND, "default/my-site");
    run.stop();
    t.delete(KIND, "default/my-site");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn conditional_resources_are_created_and_deleted_with_the_tier() {
    const KIND: &str = "demo.orkestra.io/v1alpha1/Platform";
    let set = Set::open("conditional-resources");
    let (t, name) = (&set.t, "default/my-platform");
    let mut run = set.run_in_default();
    let extras = || {
        [("Service", "lb"), ("ConfigMap", "monitoring"), ("ConfigMap", "enterprise-config")]
            .map(|(kind, suffix)| t.get(kind, &format!("{name}-{suffix}")).is_some())
    };
    let free = json!({"tier": "free", "phase": "Running", "readyReplicas": "1"});

    set.apply("cr-free.yaml");
    set.reports(KIND, name, &free);
    assert_eq!(ports(&t.exists("Service", "default/my-platform-internal")), json!([80, 8080]));
    assert_eq!(extras(), [false; 3]);

    set.apply("cr-enterprise.yaml");
    set.reports(KIND, name, &json!({"tier": "enterprise", "readyReplicas": "4"}));
    assert_eq!(extras(), [true; 3]);
    assert_eq!(t.exists("Service", "default/my-platform-lb")["spec"]["type"], "LoadBalancer");
    assert_eq!(
        t.exists("ConfigMap", "default/my-platform-enterprise-config")["data"]["CACHE_SIZE_MB"],
        "1024"
    );

    set.apply("cr-free.yaml");
    set.reports(KIND, name, &free);
    assert_eq!(extras(), [false; 3]);
    run.assert_quiet(t, KIND, name);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn cross_crd_makes_the_app_wait_until_its_database_is_ready() {
    const APP: &str = "advanced.orkestra.io/v1alpha1/DatabaseBackedApp";
    const DATABASE: &str = "advanced.orkestra.io/v1alpha1/ManagedDatabase";
    let set = Set::open("cross-crd");
    let t = &set.t;
    let mut run = set.run_in_default();

    set.apply("application-cr.yaml");
    t.wait(APP, "default/my-app", |app| app["status"]["phase"] == "WaitingForDatabase");
    assert_eq!(t.get("Deployment", "default/my-app"), None);
    assert_eq!(t.get("ConfigMap", "default/my-app-config"), None);

    set.apply("database-cr.yaml");
    let endpoint = "my-app-db-postgres.default.svc.cluster.local:5432";
    set.reports(DATABASE, "default/my-app-db", &json!({"phase": "Ready", "endpoint": endpoint}));
    set.reports(APP, "default/my-app", &json!({"phase": "Ready", "databaseEndpoint": endpoint}));
    assert_eq!(container(&t.exists("Deployment", "default/my-app-db-postgres"))["image"], "postgres:17");
    assert_eq!(ports(&t.exists("Service", "default/my-app-db-postgres")), json!([5432, 5432]));
    assert_eq!(container(&t.exists("Deployment", "default/my-app"))["image"], "nginx:1.25");
    assert_eq!(t.exists("ConfigMap", "default/my-app-config")["data"]["DB_HOST"], endpoint);
    run.assert_quiet(t, APP, "default/my-app");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn enqueue_gate_holds_an_inactive_cr() {
    const KIND: &str = "filter.orkestra.io/v1alpha1/FilterProbe";
    let set = Set::open("enqueue-gate");
    let t = &set.t;
    set.apply("crd.yaml");
    let mut run = set.run_in_default();

    set.apply("cr-inactive.yaml");
    set.apply("cr-active.yaml");
    set.reports(KIND, "default/probe-active", &json!({"phase": "Running"}));
    assert_eq!(t.exists("ConfigMap", "default/probe-active-config")["data"]["observed"], "probe-active");
    run.assert_quiet(t, KIND, "default/probe-active");
    let held = t.wait(KIND, "default/probe-inactive", |cr| condition(cr, "Gated")["status"] == "True");
    assert_eq!(held["status"]["phase"], Value::Null);
    assert_eq!(t.get("ConfigMap", "default/probe-inactive-config"), None);

    t.patch(KIND, "default/probe-inactive", json!({"spec": {"active": true}}));
    t.exists("ConfigMap", "default/probe-inactive-config");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn external_config_is_injected_while_its_server_answers() {
    const KIND: &str = "demo.orkestra.io/v1/WebApp";
    const CONFIG: &str = r#"{"theme": "dark"}"#;
    let set = Set::open("external-config/02-config-inject");
    let t = &set.t;
    let server = Webhook::start(|hit| match &*hit.path {
        "/config/my-app" => Answer::ok(CONFIG),
        _ => Answer::new(503, ""),
    });
    let mut run = set.run(&["--namespace", "$NS"]);

    let mut app = yaml(&read(&set.folder, "cr.yaml")).remove(0);
    app["spec"]["serviceUrl"] = server.url.clone().into();
    t.put(&app).unwrap();
    set.reports(
        KIND,
        "my-app",
        &json!({"phase": "Ready", "lastExternalStatus": "200", "configFresh": "true"}),
    );
    assert_eq!(t.exists("ConfigMap", "my-app-config")["data"]["app.json"], CONFIG);
    run.assert_quiet(t, KIND, "my-app");

    t.patch(KIND, "my-app", json!({"spec": {"serviceUrl": format!("{}/down", server.url)}}));
    set.reports(
        KIND,
        "my-app",
        &json!({"phase": "Ready", "lastExternalStatus": "503", "configFresh": "false"}),
    );
    assert_eq!(t.get("ConfigMap", "my-app-config"), None, "its `when` is false");
    assert_eq!(t.exists("Deployment", "my-app")["spec"]["replicas"], 1);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn foreach_sharding_makes_a_shard_for_each_item_and_prunes_the_rest() {
    const STORE: &str = "storage.example.io/v1alpha1/ShardedStore";
    const SHARD: &str = "storage.example.io/v1alpha1/Shard";
    let set = Set::open("foreach-sharding");
    let (t, name) = (&set.t, "default/global-store");
    let mut run = set.run_in_default();

    set.apply("cr.yaml");
    for (shard, region) in [("eu", "eu-west-1"), ("us", "us-east-1"), ("ap", "ap-southeast-1")] {
        let endpoint = format!("global-store-shard-{shard}.default.svc.cluster.local");
        let name = format!("{name}-shard-{shard}");
        let shard = set.reports(SHARD, &name, &json!({"phase": "Ready", "endpoint": endpoint}));
        assert_eq!(shard["spec"]["replicationFactor"], 2);
        assert_eq!(shard["metadata"]["labels"]["storage.example.io/region"], region);
        let deployment = t.exists("Deployment", &format!("{name}-deployment"));
        assert_eq!(container(&deployment)["env"][1], json!({"name": "SHARD_REGION", "value": region}));
        assert_eq!(ports(&t.exists("Service", &format!("{name}-svc"))), json!([6380, 6380]));
    }
    let store = set.reports(STORE, name, &json!({"phase": "Ready", "shardCount": 3}));
    run.assert_quiet(t, STORE, name);

    t.patch(STORE, name, json!({"spec": {"shards": store["spec"]["shards"].as_array().unwrap()[..2]}}));
    set.reports(STORE, name, &json!({"shardCount": 2}));
    t.gone(SHARD, "default/global-store-shard-ap");
    assert!(t.get(SHARD, "default/global-store-shard-us").is_some());
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn observe_watch_wakes_its_probe_when_the_shared_config_changes() {
    const KIND: &str = "watch.orkestra.io/v1alpha1/WatchProbe";
    let set = Set::open("observe-watch");
    let (t, name) = (&set.t, "default/probe-alpha");
    let mut run = set.run(&["--apply-cr"]);

    let probe = set.reports(KIND, name, &json!({"phase": "Watching"}));
    assert_eq!(probe["metadata"]["labels"]["watchprobe-tester"], "probe-alpha");
    let output = t.exists("ConfigMap", "default/probe-alpha-output");
    assert_eq!(output["data"], json!({"observed": "probe-alpha", "phase": "active"}));

    run.stop();
    let mut run = set.run(&[]);
    run.assert_quiet(t, KIND, name);
    // Too many for the resync to account for before the test gives up.
    let wanted = run.passes("probe-alpha") + 10;
    until("a reconcile for each change", || {
        t.patch(
            "ConfigMap",
            "default/shared-config",
            json!({"data": {"version": fastrand::u64(..).to_string()}}),
        );
        run.passes("probe-alpha") >= wanted
    });
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn once_secret_is_generated_once() {
    const KIND: &str = "advanced.orkestra.io/v1alpha1/SecureApp";
    let set = Set::open("once-secret");
    let (t, name) = (&set.t, "default/my-secure-app");
    set.apply("crd.yaml");
    let mut run = set.run_in_default();

    set.apply("cr.yaml");
    set.reports(KIND, name, &json!({"phase": "Ready", "credentialsSecret": "my-secure-app-credentials"}));
    let data = || t.exists("Secret", "default/my-secure-app-credentials")["data"].clone();
    let first = data();
    // In base64: 32 characters, 16 bytes in hex, and 32 bytes in base64.
    assert_eq!(
        ["password", "apiKey", "jwtSecret"].map(|key| first[key].as_str().unwrap().len()),
        [44, 44, 60]
    );
    let reference = json!({"secretKeyRef": {"name": "my-secure-app-credentials", "key": "password"}});
    assert_eq!(container(&t.exists("Deployment", name))["env"][0]["valueFrom"], reference);
    run.assert_quiet(t, KIND, name);
    assert_eq!(data(), first);
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn secret_copy_follows_its_source_into_each_namespace() {
    const KIND: &str = "demo.orkestra.io/v1alpha1/SecretDistribution";
    const SOURCE: &str = "platform/database-credentials";
    let set = Set::open("secret-copy");
    let t = &set.t;
    for name in ["platform", "team-alpha", "team-beta"] {
        t.apply(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"));
    }
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: database-credentials, namespace: platform}, data: {a: b25l}}");
    set.apply("crd.yaml");
    let mut run = set.run(&[]);
    let copies_have = |value: &str| {
        for team in ["team-alpha", "team-beta"] {
            t.wait("Secret", &format!("{team}/database-credentials"), |copy| copy["data"]["a"] == value);
        }
    };

    set.apply("cr.yaml");
    let status = json!({"phase": "Distributed", "sourceSecret": "database-credentials", "sourceNamespace": "platform"});
    set.reports(KIND, "db-creds", &status);
    copies_have("b25l");
    t.patch("Secret", SOURCE, json!({"data": {"a": "dHdv"}}));
    copies_have("dHdv");
    run.assert_quiet(t, KIND, "db-creds");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn user_notes_can_be_called() {
    const KIND: &str = "demo.orkestra.io/v1/Workload";
    let set = Set::open("user-notes");
    let mut run = set.run_in_default();

    for (file, name, image) in
        [("cr.yaml", "my-service", "nginx:1.25"), ("cr-default.yaml", "my-service-default", "nginx:latest")]
    {
        set.apply(file);
        let status = json!({"phase": "Ready", "host": format!("{name}.default.svc.cluster.local")});
        set.reports(KIND, &format!("default/{name}"), &status);
        assert_eq!(container(&set.t.exists("Deployment", &format!("default/{name}")))["image"], image);
    }
    run.assert_quiet(&set.t, KIND, "default/my-service");
}

const PIPELINE: &str = "demo.orkestra.io/v1alpha1/Pipeline";

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn state_machine_runs_each_step_once_and_stops_at_a_failure() {
    let set = Set::open("state-machine");
    let t = &set.t;
    // The stand-in for the kubelet runs no command, so an annotation says which Job fails.
    let stand_in = |value: Value| json!({"metadata": {"annotations": {"orkestra.orkspace.io/dev": value}}});
    t.patch("Namespace", "$NS", stand_in("skip".into()));
    let mut run = set.run(&["--namespace", "$NS"]);
    t.apply(&read(&set.folder, "cr.yaml").replace("namespace: default", "namespace: $NS"));

    for name in ["build-and-test", "failing-pipeline"] {
        t.wait(PIPELINE, name, |cr| cr["status"]["phase"] == "Running/build");
    }
    let build = t.patch("Job", "failing-pipeline-build", stand_in("fail".into()));
    assert_eq!(container(&build)["command"], json!(["sh", "-c", "echo 'Build failing' && exit 1"]));
    assert_eq!(t.list("Job").len(), 2);
    t.patch("Namespace", "$NS", stand_in(Value::Null));

    set.reports(PIPELINE, "build-and-test", &json!({"phase": "Succeeded", "image": "alpine:3.19"}));
    t.wait(PIPELINE, "failing-pipeline", |cr| cr["status"]["phase"] == "Failed");
    let mut created = run.said("created Job");
    created.iter_mut().for_each(|line| *line = line.rsplit('/').next().unwrap().to_owned());
    created.sort_by_key(|job| job.starts_with("failing"));
    let expected =
        ["build-and-test-build", "build-and-test-test", "build-and-test-notify", "failing-pipeline-build"];
    assert_eq!(created, expected);

    t.delete(PIPELINE, "failing-pipeline");
    run.assert_quiet(t, PIPELINE, "build-and-test");
}

#[test]
#[cfg_attr(not(corpus), ignore = "needs the corpus")]
fn state_machine_succeeds_under_dev() {
    /// Its control plane ends with it.
    const PIPELINES: &str = "/apis/demo.orkestra.io/v1alpha1/namespaces/default/pipelines";

    let set = corpus("katalogs/state-machine");
    let folder = tempfile::tempdir().unwrap();
    let log = Stdio::from(std::fs::File::create(folder.path().join("log")).unwrap());
    let _dev =
        KillOnDrop(command(folder.path()).args(["run", "--dev"]).arg(&set).stderr(log).spawn().unwrap());
    eventually("the operator to start", || {
        let log = read(folder.path(), "log");
        if log.contains("started:") { Ok(()) } else { Err(log) }
    });

    let client = block_on(async {
        let file = Kubeconfig::read_from(folder.path().join(".orkestra/kubeconfig")).unwrap();
        let mut config =
            kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        kube::Client::try_from(config).unwrap()
    });
    let cr = yaml(&read(&set, "cr.yaml")).remove(0);
    let create = http::Request::post(PIPELINES).header("content-type", "application/json");
    block_on(client.request::<Value>(create.body(cr.to_string().into_bytes()).unwrap())).unwrap();
    eventually("the pipeline to succeed", || {
        let get = http::Request::get(format!("{PIPELINES}/build-and-test")).body(Vec::new()).unwrap();
        let cr: Value = block_on(client.request(get)).map_err(|error| error.to_string())?;
        if cr["status"]["phase"] == "Succeeded" { Ok(()) } else { Err(cr["status"].to_string()) }
    });
}
