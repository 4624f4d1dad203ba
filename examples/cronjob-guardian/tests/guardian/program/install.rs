//! The chart on a real API server, and the program in the Pod that it describes.

use std::process::Command;

use cronjob_guardian::settings::Database;
use orkestra_local::Options;
use orkestra_tests::*;

use super::own;
use crate::fixture::{Run, Stage, ago, request};
use crate::servers::{PASSWORD, Server};

const CRD: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";
const MONITORS: &str = "cronjobmonitors.guardian.illenium.net";
const ACCESS: &str = "rbac:
  viewers: [{kind: ServiceAccount, name: viewer, namespace: $NS}]
  operators: [{kind: ServiceAccount, name: operator, namespace: $NS}]
  scrapers: [{kind: ServiceAccount, name: scraper, namespace: $NS}]";

fn helm_in(stage: &Stage<'_>, arguments: &[&str]) {
    let cluster =
        ["--kubeconfig", stage.plane.control.kubeconfig().to_str().unwrap(), "-n", &stage.namespace];
    helm(stage.folder(), &[arguments, &cluster].concat()).success();
}

/// Installs or upgrades from the test's copy of the chart, and runs the Pod.
fn release(stage: &Stage<'_>, values: &str) -> Pod {
    stage.write("own.yaml", &format!("{ACCESS}\n{values}"));
    let pagerduty = format!("--set=config.pagerduty-url={}", stage.hook.url);
    let fixed = [
        "--set=image.repository=example.com/g",
        "--set=config.scheduler.startup-grace-period=0s",
        &pagerduty,
    ];
    if !stage.folder().join("chart").exists() {
        Output::of(Command::new("cp").arg("-R").arg(own("chart")).arg(stage.folder())).success();
    }
    helm_in(stage, &[&["upgrade", "--install", "guardian", "./chart", "-f=own.yaml"], &fixed[..]].concat());
    Pod::running("cronjob-guardian", stage, "guardian").ready()
}

fn let_people_edit_cronjobs(stage: &Stage<'_>, namespace: &str) {
    let head =
        format!("apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {{name: edit, namespace: {namespace}}}");
    stage.apply(&format!(
        "{head}\nkind: Role\nrules: [{{apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, create, patch]}}]\n---\n\
         {head}\nkind: RoleBinding\nroleRef: {{kind: Role, name: edit}}\n\
         subjects: [{{kind: ServiceAccount, name: viewer, namespace: $NS}}, {{kind: ServiceAccount, name: operator, namespace: $NS}}]"
    ));
}

/// A failed Job is recorded and alerted on, and the page's actions work for an operator alone.
fn exercise(stage: &Stage<'_>, pod: &Pod, namespace: &str) {
    let (channel, cronjob) = (stage.webhook_channel(namespace), format!("{namespace}/backup"));
    stage.monitor(&format!("{namespace}/all"), json!({"alerting": {"channelRefs": [{"name": channel}]}}));
    stage.cronjob(&cronjob, "0 3 * * *");
    stage.job(&cronjob, "backup-1", &Run::failed(ago(60), ago(50)).exit(137, "OOMKilled"));
    assert_eq!(stage.hook.wait(&format!("/{namespace}"), 1)[0].json()["context"]["reason"], "OOMKilled");
    stage.told(&cronjob, &["JobFailed"]);
    stage.status(&format!("{namespace}/all"), |status| status["summary"]["critical"] == 1);

    let ask = |who: &str, method: &str, path: &str| {
        let token = format!("Bearer {}", account_token(stage, who));
        let url = format!("{}/api/v1/cronjobs/{cronjob}/{path}", pod.url());
        request(method, &url, &Value::Null, &[("authorization", &token)])
    };
    assert_eq!(ask("viewer", "GET", "executions").code, 403, "the chart's role shows no namespace");
    let_people_edit_cronjobs(stage, namespace);
    until("the viewer to see the run", || {
        ask("viewer", "GET", "executions").json()["items"][0]["jobName"] == "backup-1"
    });
    assert_eq!(ask("scraper", "GET", "executions").code, 403);
    for action in ["suspend", "resume", "trigger"] {
        assert_eq!(ask("viewer", "POST", action).code, 403);
        eventually(action, || match ask("operator", "POST", action) {
            reply if reply.json()["success"] == true => Ok(()),
            reply => Err(reply.text),
        });
        assert_eq!(stage.exists("CronJob", &cronjob)["spec"]["suspend"], action == "suspend");
    }
    let jobs = stage.exists("Job", &format!("{namespace}/"));
    let mut names =
        jobs["items"].as_array().unwrap().iter().filter_map(|job| job["metadata"]["name"].as_str());
    stage.job(&cronjob, names.find(|name| name.contains("manual")).unwrap(), &Run::succeeded(ago(2), ago(1)));
    until("the triggered run to be recorded", || {
        ask("viewer", "GET", "executions").json()["pagination"]["total"] == 2
    });

    assert_eq!(pod.get("/metrics", None).0, 401);
    assert!(pod.get("/metrics", Some(&account_token(stage, "scraper"))).1.contains("cronjob_guardian_"));
    let requests = stage.plane.control.audit(&stage.expand("system:serviceaccount:$NS:guardian")).unwrap();
    let forbidden: Vec<_> = requests.iter().filter(|request| request.code == 403).collect();
    assert!(!requests.is_empty() && forbidden.is_empty(), "{forbidden:?}");
}

/// An API server of its own, since a release has the whole cluster.
fn plane() -> Plane {
    let bare = Options { controller_manager: false, kubelet: false, ..Options::default() };
    Plane::start(Options { enforce_owner_references: true, ..bare })
}

fn home(plane: &Plane) -> Stage<'_> {
    let stage = Stage::without_crds(plane);
    stage.enforce_restricted();
    for account in ["viewer", "operator", "scraper"] {
        stage.apply(&format!("{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: {account}}}}}"));
    }
    stage
}

#[test]
fn a_release_records_alerts_triggers_suspends_and_resumes_with_nothing_forbidden() {
    let plane = plane();
    let stage = home(&plane);
    let template = || stage.exists("Deployment", "guardian")["spec"]["template"]["metadata"].take();

    let mut pod = release(&stage, "");
    exercise(&stage, &pod, &stage.other_namespace("shop", json!({})));
    pod.stop();

    // Confined to one namespace. The upgrade also brings a newer CRD.
    let (before, billing) = (template(), stage.other_namespace("billing", json!({})));
    let crd = std::fs::read_to_string(own("chart/files/cronjobmonitor.yaml")).unwrap();
    stage.write("chart/files/cronjobmonitor.yaml", &crd.replace("name: CronJobs", "name: Newer"));
    let mut pod = release(&stage, "namespaces: [$NS-billing]\nnetworkPolicy: {enabled: true}");
    assert_ne!(template(), before, "a change of the settings must replace the Pod");
    assert_eq!(
        stage.exists(CRD, MONITORS)["spec"]["versions"][0]["additionalPrinterColumns"][0]["name"],
        "Newer"
    );
    exercise(&stage, &pod, &billing);
    pod.stop();

    helm_in(&stage, &["uninstall", "guardian"]);
    stage.gone("Deployment", "guardian");
    for (kind, name) in [(CRD, MONITORS), ("PersistentVolumeClaim", "guardian")] {
        assert!(stage.exists(kind, name)["metadata"]["deletionTimestamp"].is_null(), "{name} must stay");
    }
}

#[test]
fn two_replicas_share_a_postgres_whose_password_and_authority_are_in_secrets() {
    let (plane, postgres) = (plane(), Server::postgres());
    let stage = home(&plane);
    let Database::Postgres(server) = postgres.database() else { unreachable!() };
    let authority = std::fs::read_to_string(postgres.authority()).unwrap();
    stage.secret("db", json!({"password": PASSWORD, "ca.crt": authority}));
    let connection = json!({"host": server.host, "port": server.port, "database": server.database, "username": server.username, "ssl-mode": "verify-full"});
    let values = format!(
        "replicas: 2\ndatabase: {{passwordSecret: {{name: db}}, caSecret: db}}\n\
         config: {{storage: {{type: postgres, postgres: {connection}}}}}"
    );
    let leader = release(&stage, &values);
    until("the first to lead", || leader.log().contains("Leading as"));
    let standby = Pod::running("cronjob-guardian", &stage, "guardian").ready();
    exercise(&stage, &standby, &stage.other_namespace("shop", json!({})));

    let pair = rcgen::generate_simple_self_signed(["guardian".into()]).unwrap();
    stage.secret("tls", json!({"tls.crt": pair.cert.pem(), "tls.key": pair.signing_key.serialize_pem()}));
    let secure = release(&stage, &format!("{values}\nhttp: {{tlsSecret: tls, publicMetrics: true}}"));
    assert!(secure.url().starts_with("https://"));
    assert_eq!(secure.get("/metrics", None).0, 200);
    assert_eq!(secure.get("/api/v1/config", None).0, 401);
    let (code, config) = secure.get("/api/v1/config", Some(&account_token(&stage, "viewer")));
    assert!(code == 200 && config.contains("verify-full"), "{config}");
    assert!(![config, leader.log(), secure.log()].concat().contains("s3cret"));
}
