//! What the chart renders, and what it refuses.

use std::collections::BTreeSet;

use cronjob_guardian::settings::Settings;
use orkestra_compiler::rbac;
use orkestra_compiler::rbac::Grants;
use orkestra_tests::*;

use super::own;

const POSTGRES: &str = "config: {storage: {type: postgres, postgres: {host: db, database: d, username: u}}}";

fn template(values: &str) -> Output {
    template_with(values, &[])
}

fn template_with(values: &str, more: &[&str]) -> Output {
    let (folder, chart) = (tempfile::tempdir().unwrap(), own("chart"));
    std::fs::write(folder.path().join("own.yaml"), values).unwrap();
    let flags = ["-n", "home", "-f", "own.yaml", "--set=image.repository=example.com/g"];
    helm(folder.path(), &[&["template", "guardian", chart.to_str().unwrap()][..], &flags, more].concat())
}

fn rendered(values: &str) -> Vec<Value> {
    yaml(&template(values).success())
}

fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or(&Value::Null)
}

fn joins_view(role: &Value) -> bool {
    role["metadata"]["labels"]["rbac.authorization.k8s.io/aggregate-to-view"] == "true"
}

fn granted(objects: &[Value]) -> BTreeSet<String> {
    let is_own = |role: &&Value| role["rules"][0]["nonResourceURLs"].is_null() && !joins_view(role);
    Account::granted(&objects.iter().filter(is_own).cloned().collect::<Vec<_>>()).into_iter().collect()
}

fn beyond(all: &BTreeSet<String>, others: &BTreeSet<String>) -> Vec<String> {
    all.difference(others).cloned().collect()
}

#[test]
fn the_roles_are_those_of_the_katalog_with_secrets_only_where_they_may_be() {
    let needed = |namespaces: &[String]| {
        let account = rbac::Account { namespace: "home".into(), name: "guardian".into() };
        let mut needed =
            granted(&Grants::of(&compiled(&own("")), namespaces, "home").unwrap().manifests(&account));
        needed.retain(|permission| !permission.contains("secrets"));
        needed
    };
    let (chart, katalog) = (granted(&rendered("")), needed(&[]));
    assert!(chart.iter().all(|permission| !permission.contains('*')));
    assert_eq!(beyond(&chart, &katalog), ["get secrets in home"]);
    // Any typed reconciler may ask for a finalizer, and these do not.
    assert_eq!(beyond(&katalog, &chart), ["patch alertchannels", "patch cronjobmonitors"]);

    let reading = granted(&rendered("rbac: {actions: false}"));
    assert_eq!(beyond(&chart, &reading), ["create jobs", "get cronjobs", "patch cronjobs"]);

    let chart = granted(&rendered("{namespaces: [shop], secretNamespaces: [keys]}"));
    let katalog = needed(&["shop".into()]);
    assert_eq!(
        beyond(&chart, &katalog),
        ["create subjectaccessreviews", "create tokenreviews", "get secrets in keys"]
    );
    assert_eq!(beyond(&katalog, &chart), ["patch alertchannels", "patch cronjobmonitors in shop"]);
}

#[test]
fn whoever_may_view_a_namespace_may_read_its_monitors_but_no_channel() {
    let roles: Vec<_> = rendered("").into_iter().filter(joins_view).collect();
    assert_eq!(
        Account::granted(&roles),
        ["get cronjobmonitors", "list cronjobmonitors", "watch cronjobmonitors"]
    );
}

#[test]
fn sqlite_gets_one_pod_at_a_time_and_a_claim_and_a_server_gets_neither() {
    let objects = rendered("");
    assert_eq!(only(&objects, "Deployment")["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(
        only(&objects, "PersistentVolumeClaim")["metadata"]["annotations"]["helm.sh/resource-policy"],
        "keep"
    );

    let objects = rendered(&format!(
        "{POSTGRES}\nreplicas: 2\ndatabase: {{passwordSecret: {{name: db}}}}\nserviceMonitor: {{enabled: true}}"
    ));
    let spec = &only(&objects, "Deployment")["spec"];
    assert_eq!(spec["strategy"]["type"], "RollingUpdate");
    let from = json!({"secretKeyRef": {"name": "db", "key": "password"}});
    assert_eq!(
        spec["template"]["spec"]["containers"][0]["env"],
        json!([{"name": "GUARDIAN_STORAGE_POSTGRES_PASSWORD", "valueFrom": from}])
    );
    assert!(
        only(&objects, "PersistentVolumeClaim").is_null()
            && only(&objects, "PodDisruptionBudget").is_object()
    );
    assert_eq!(only(&objects, "ServiceMonitor")["spec"]["endpoints"][0]["honorLabels"], true);
}

#[test]
fn helm_reads_the_crds_as_the_program_writes_them() {
    let specs = |values| {
        let crds = rendered(values).into_iter().filter(|object| object["kind"] == "CustomResourceDefinition");
        crds.map(|mut crd| crd["spec"].take()).collect::<Vec<_>>()
    };
    // Helm writes 100.0 as 100.
    let text = |spec: &Value| spec.to_string().replace(".0,", ",").replace(".0}", "}");
    let [monitors, channels] = cronjob_guardian::crd::definitions().map(|crd| text(&crd["spec"]));
    assert_eq!(specs("").iter().map(text).collect::<Vec<_>>(), [channels, monitors]);
    assert_eq!(specs("crds: {install: false}").len(), 0);
}

#[test]
fn values_that_would_not_run_are_refused_by_name() {
    for (values, wanted) in [
        ("replicas: 2", "SQLite allows only 1"),
        ("config: {storage: {type: mysql}}", "config.storage.mysql.host is required"),
        ("config: {storage: {postgres: {host: db}}}", "has no effect while config.storage.type is sqlite"),
        ("config: {storage: {postgres: {password: a}}}", "password"),
        ("config: {scheduler: {prune-intervall: 1h}}", "prune-intervall"),
        ("config: {scheduler: {prune-interval: 1d}}", "prune-interval"),
        ("config: {scheduler: {stuck-after: 0s}}", "stuck-after"),
        ("config: {history-retention: {max-days: 7}}", "is more than max-days"),
        ("database: {passwordSecret: {name: db}}", "SQLite has no use"),
        ("namespaces: [kube-system]", "also among config.ignored-namespaces"),
        ("secretNamespaces: ['*']", "secretNamespaces"),
    ] {
        let output = template(values);
        assert!(output.code != Some(0) && output.stderr.contains(wanted), "{values}: {}", output.stderr);
    }
}

/// The dotted names of what is nested in `sections`.
fn leaves(value: &Value, sections: fn(&Value) -> &Value, prefix: &str) -> BTreeSet<String> {
    let Some(fields) = sections(value).as_object() else { return [prefix[1..].to_owned()].into() };
    fields.iter().flat_map(|(name, field)| leaves(field, sections, &format!("{prefix}.{name}"))).collect()
}

#[test]
fn the_probes_the_service_and_the_scrape_follow_the_port() {
    for (http, scheme, skips_verifying) in
        [("{}", "https", true), ("{tlsSecret: tls}", "https", false), ("{plain: true}", "http", false)]
    {
        let objects = rendered(&format!("{{http: {http}, serviceMonitor: {{enabled: true}}}}"));
        let of = |kind| only(&objects, kind);
        assert_scheme(of("Deployment"), of("Service"), of("ServiceMonitor"), scheme, skips_verifying);
    }
    assert!(template("http: {plain: true, tlsSecret: tls}").stderr.contains("plain turns TLS off"));
}

#[test]
fn on_openshift_no_id_is_fixed_and_the_monitor_has_a_token_of_its_own() {
    let context = |objects: &[Value]| {
        only(objects, "Deployment")["spec"]["template"]["spec"]["securityContext"].clone()
    };
    assert_eq!(context(&rendered("{}"))["fsGroup"], 65532, "a claim must be writable");
    assert_eq!(context(&rendered("podSecurityContext: {fsGroup: 7}"))["fsGroup"], 7);

    let flags = ["--api-versions=security.openshift.io/v1"];
    let objects = yaml(&template_with("serviceMonitor: {enabled: true}", &flags).success());
    assert_eq!(
        context(&objects),
        json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}})
    );
    let (endpoint, secret) =
        (&only(&objects, "ServiceMonitor")["spec"]["endpoints"][0], only(&objects, "Secret"));
    assert!(endpoint["bearerTokenFile"].is_null());
    assert_eq!(endpoint["authorization"]["credentials"]["name"], secret["metadata"]["name"]);
    let account = &secret["metadata"]["annotations"]["kubernetes.io/service-account.name"];
    let bindings = objects.iter().filter(|object| object["subjects"][0]["name"] == *account);
    let roles: Vec<_> = bindings.map(|binding| binding["roleRef"]["name"].as_str().unwrap()).collect();
    assert!(matches!(roles[..], [role] if role.ends_with(":scraper")), "{roles:?}");
}

#[test]
fn the_schema_takes_every_setting_but_those_that_the_chart_makes() {
    let schema: Value =
        serde_json::from_slice(&std::fs::read(own("chart/values.schema.json")).unwrap()).unwrap();
    let allowed = leaves(&schema["properties"]["config"], |schema| &schema["properties"], "");
    let settings = leaves(&Settings::default().shown, |section| section, "");
    assert_eq!(beyond(&allowed, &settings), [""; 0]);
    assert_eq!(
        beyond(&settings, &allowed).join(" "),
        "context dev kubeconfig leader-election.enabled leader-election.lease-name leader-election.lease-namespace \
         listen metrics.cert-key metrics.cert-name metrics.cert-path metrics.secure namespaces plain-http \
         secret-namespaces storage.mysql.ssl-root-cert storage.postgres.ssl-root-cert storage.sqlite.path ui.port"
    );
}
