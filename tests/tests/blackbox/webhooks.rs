//! Validation and mutation at admission, by a runtime outside the cluster.

use http::Method;
use orkestra_tests::*;

pub const SITE: &str = "$GROUP/v1/Site";
pub const VALIDATING: &str = "admissionregistration.k8s.io/v1/ValidatingWebhookConfiguration";
const ENABLED: &str = "{webhooks: {admission: {enabled: true}}}";

/// A Katalog of the kind Site, given its `security` and more keys of its entry.
pub fn katalog(security: &str, entry: &str) -> String {
    let spec = "{image: string, host: string, replicas: integer, owner: string, tls: {issuer: string}}";
    let head = format!("apiTypes: {{group: $GROUP, version: v1, kind: Site}}\nschema: {{spec: {spec}}}");
    format!(
        "metadata: {{name: $NS}}\nsecurity: {security}\nspec:\n  crds:\n    site:\n{}",
        indent(&format!("{head}\n{entry}"), 6)
    )
}

pub fn with_url(more: &[&str]) -> Launch {
    Launch::with(
        &[&["--namespace=$NS", &format!("--webhook-url=https://{}", webhook_address())], more].concat(),
    )
}

/// Runs a Katalog, and waits until `probe` shows that the API server asks its webhooks.
pub fn serve<'a>(t: &Test<'a>, katalog: &str, launch: &Launch, probe: impl Fn() -> bool) -> Running<'a> {
    t.write("katalog.yaml", katalog);
    let run = t.launch(launch);
    run.started();
    until("the webhooks to be asked", probe);
    run
}

pub fn site(t: &Test<'_>, name: &str, spec: Value) -> Value {
    json!({"apiVersion": t.expand("$GROUP/v1"), "kind": "Site", "metadata": {"name": name}, "spec": spec})
}

/// What a creation would store, or why it is refused.
pub fn try_site(t: &Test<'_>, spec: Value) -> Result<Value, (u16, String)> {
    t.plane.request(
        Method::POST,
        &(t.path(SITE, "") + "?dryRun=All"),
        "application/json",
        &site(t, "probe", spec),
    )
}

pub fn try_patch(t: &Test<'_>, kind: &str, name: &str, patch: Value) -> Result<Value, (u16, String)> {
    t.plane.request(Method::PATCH, &t.path(kind, name), "application/merge-patch+json", &patch)
}

fn configuration_name(run: &Running<'_>) -> String {
    run.says("webhooks in Validating").rsplit(' ').next().unwrap().to_owned()
}

#[track_caller]
pub fn assert_refused(result: Result<Value, (u16, String)>, code: u16, part: &str) {
    assert!(result.as_ref().is_err_and(|error| error.0 == code && error.1.contains(part)), "{result:?}");
}

const LIMIT: &str = "admission: {validation: {rules: [{field: spec.replicas, max: 5, message: too many}]}}";

fn refuses_six(t: &Test<'_>) -> bool {
    try_site(t, json!({"replicas": 6})).is_err_and(|(code, _)| code == 400)
}

#[test]
fn rules_see_the_old_object_the_user_calls_and_other_crs() {
    let (t, registry) =
        (Test::bare(), Webhook::start(|hit| Answer::ok(json!({"signed": !hit.path.contains("evil")}))));
    t.apply(
        "{apiVersion: v1, kind: Secret, metadata: {name: registry}, stringData: {token: hunter2-hunter2}}",
    );
    let entry = format!(
        r#"
admission:
  mutation:
    rules:
      - {{field: spec.tls.issuer, default: "for {{{{ .spec.host }}}}", when: [{{field: spec.host}}]}}
      - {{field: spec.host, default: "{{{{ .metadata.name }}}}.example.com"}}
      - {{field: spec.owner, override: "{{{{ .request.userInfo.username }}}}", when: [{{field: request.operation, equals: CREATE}}]}}
  validation:
    external:
      - name: image
        url: "{}/{{{{ .spec.image }}}}"
        auth: {{secretRef: {{name: registry, namespace: $NS, key: token}}}}
        fires: {{reconcile: false}}
    rules:
      - {{field: external.image.signed, equals: true, message: the image is not signed}}
      - {{field: spec.host, operator: unique, message: the host is taken}}
      - field: spec.replicas
        min: "{{{{ .request.oldObject.spec.replicas }}}}"
        message: it cannot shrink
        when: [{{field: request.oldObject.spec.replicas}}]
      - {{field: cross.settings.found, equals: true, action: warn, message: only a reconcile knows}}
operatorBox: {{observe: {{cross: [{{as: settings, apiVersion: v1, kind: ConfigMap}}]}}}}"#,
        registry.url
    );
    let is_asked = || {
        try_site(&t, json!({"image": "evil"})).is_err()
            && try_site(&t, json!({})).is_ok_and(|cr| cr["spec"]["owner"].is_string())
    };
    let run = serve(&t, &katalog(ENABLED, &entry), &with_url(&[]), is_asked);

    let stored = t.cr(SITE, "a", json!({"image": "good", "replicas": 3, "owner": "someone else"}));
    let wanted = json!({"image": "good", "replicas": 3, "host": "a.example.com", "tls": {"issuer": "for a.example.com"}, "owner": "orkestra:admin"});
    assert_eq!((&stored["spec"], &stored["metadata"]["generation"]), (&wanted, &json!(1)));
    assert_eq!(registry.wait("/good", 1)[0].header("authorization"), "Bearer hunter2-hunter2");
    assert_eq!(condition(&t.ready(SITE, "a"), "ValidationWarning")["status"], "True");
    assert_eq!(
        registry.hits("/good").len(),
        1,
        "neither a reconcile nor the runtime's own writes make the call"
    );

    assert_refused(try_site(&t, json!({"image": "evil"})), 400, "the image is not signed");
    assert_refused(
        try_site(&t, json!({"host": "a.example.com"})),
        400,
        r#""spec.host": the host is taken (it is "a.example.com")"#,
    );
    assert_refused(try_patch(&t, SITE, "a", json!({"spec": {"replicas": 2}})), 400, "it cannot shrink");
    t.patch(SITE, "a", json!({"spec": {"replicas": 4}}));

    // A name is generated only after mutation, so the reconcile makes the rule that reads it.
    let mut unnamed = site(&t, "", json!({}));
    unnamed["metadata"] = json!({"generateName": "b-"});
    let created = t.plane.request(Method::POST, &t.path(SITE, ""), "application/json", &unnamed).unwrap();
    let name = created["metadata"]["name"].as_str().unwrap();
    t.wait(SITE, name, |cr| cr["spec"]["host"] == format!("{name}.example.com"));

    // No reconcile could make up for these rules, so an error refuses.
    drop(registry);
    assert_refused(try_site(&t, json!({})), 400, "the rules cannot be evaluated: the call image failed");
    assert!(!run.log().contains("hunter2"));
}

#[test]
fn while_it_is_down_writes_go_through_and_the_reconcile_checks_them() {
    let t = Test::bare();
    let mut run = serve(&t, &katalog(ENABLED, LIMIT), &with_url(&[]), || refuses_six(&t));
    run.stop();
    t.cr(SITE, "old", json!({"replicas": 9}));
    let before = run.writes().len();
    run.restart();
    assert!(t.failed(SITE, "old").contains("too many"));
    until("the webhook to be back", || refuses_six(&t));
    assert!(
        run.writes()[before..].iter().all(|write| write.contains("sites/status") || write.contains("events")),
        "{:?}",
        run.writes()
    );

    // A CR that is older than the rule can still be labelled, but not changed without being corrected.
    t.patch(SITE, "old", json!({"metadata": {"labels": {"team": "a"}}}));
    assert_refused(try_patch(&t, SITE, "old", json!({"spec": {"image": "b"}})), 400, "too many");
    t.patch(SITE, "old", json!({"spec": {"replicas": 5}}));
    t.ready(SITE, "old");
}

#[test]
fn a_webhook_that_fails_closed_holds_up_no_finalizer_and_no_other_install() {
    let (t, security) = (Test::bare(), "{webhooks: {admission: {enabled: true}, failurePolicy: Fail}}");
    let mut run = serve(&t, &katalog(security, LIMIT), &with_url(&[]), || refuses_six(&t));
    let name = configuration_name(&run);
    t.patch(VALIDATING, &name, json!({"webhooks": []}));
    t.wait(VALIDATING, &name, |repaired| repaired["webhooks"][0].is_object());
    t.delete(VALIDATING, &name);
    t.exists(VALIDATING, &name);

    // The same Katalog with another limit, for another namespace.
    let other = Test::bare();
    let mut launch = with_url(&[]);
    launch.arguments[0] = format!("--namespace={}", other.namespace);
    let elsewhere = |replicas: u8| {
        other.put(&site(&t, &format!("b{}", fastrand::u64(..)), json!({"replicas": replicas})))
    };
    other.write("katalog.yaml", &t.expand(&katalog(security, &LIMIT.replace("max: 5", "max: 7"))));
    let _beside = other.launch(&launch);
    until("the second install", || elsewhere(8).is_err_and(|(code, _)| code == 400));

    t.cr(SITE, "a", json!({"replicas": 1}));
    until("the repaired webhook to be asked", || refuses_six(&t));
    run.stop();
    elsewhere(6).unwrap();
    assert_refused(try_patch(&t, SITE, "a", json!({"spec": {"replicas": 2}})), 500, "failed calling webhook");
    assert_refused(
        try_patch(&t, SITE, "a", json!({"metadata": {"labels": {"team": "a"}}})),
        500,
        "failed calling webhook",
    );
    let bookkeeping =
        json!({"finalizers": ["example.com/hold"], "annotations": {"orkestra.orkspace.io/approve": "x"}});
    t.patch(SITE, "a", json!({"metadata": bookkeeping}));
    t.delete(SITE, "a");
    assert_refused(try_patch(&t, SITE, "a", json!({"spec": {"replicas": 2}})), 500, "failed calling webhook");
    t.patch(SITE, "a", json!({"metadata": {"finalizers": null, "labels": {"team": "a"}}}));
    t.gone(SITE, "a");
}

#[test]
fn a_typed_operator_has_them_with_the_generated_rights_and_cleans_up_if_asked() {
    let (t, security) = (
        Test::bare(),
        "{webhooks: {admission: {enabled: true}, failurePolicy: Fail, cleanupOnShutdown: true}}",
    );
    let text = katalog(security, &format!("{LIMIT}\noperatorBox: {{reconcile: {{default: false}}}}"))
        .replace("    site:", "    widget:");
    t.write("katalog.yaml", &text);
    t.apply(&succeed(t.folder(), &["generate", "crd"]));
    let account = t.expand("$NS/runtime");
    t.apply(&succeed(t.folder(), &["generate", "rbac", "--service-account", &account, "-n", &t.namespace]));
    let user = "system:serviceaccount:$NS:runtime";
    let arguments = with_url(&["--leader-elect", "--lease-namespace=$NS"]).arguments;
    let launch = Launch { arguments, user: user.into(), admin: false, ..Launch::typed("widget") };
    let mut run = serve(&t, &text, &launch, || refuses_six(&t));
    let forbidden: Vec<_> = run
        .requests()
        .into_iter()
        .filter(|one| one.code == 403 && one.resource != "customresourcedefinitions")
        .collect();
    assert!(forbidden.is_empty(), "{forbidden:?}");
    assert!(run.signal("INT").success());
    until("the webhook to be gone", || try_site(&t, json!({"replicas": 6})).is_ok());
}

#[test]
fn a_secret_that_something_else_keeps_is_followed_and_never_written() {
    let (t, address) = (Test::bare(), webhook_address());
    let issue = || {
        let hosts = vec![address.ip().to_string()];
        let data = orkestra_core::certificate::issue(
            "issued",
            hosts,
            jiff::Timestamp::now(),
            std::time::Duration::from_hours(1),
        );
        t.put(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "issued"}, "data": data.unwrap()})).unwrap();
    };
    t.write("katalog.yaml", &katalog("{webhooks: {admission: {enabled: true}, failurePolicy: Fail}}", LIMIT));
    let url = format!("--webhook-url=https://{address}");
    let run = t.launch(&Launch::with(&[
        "-n$NS",
        &url,
        "--leader-elect",
        "--lease-namespace=$NS",
        "--webhook-secret=issued",
    ]));
    run.says("/issued does not exist");
    issue();
    until("the first certificate", || refuses_six(&t));
    issue();
    until("the second", || {
        assert!(refuses_six(&t));
        !run.said("Serving the webhooks' new certificate").is_empty()
    });
    assert!(refuses_six(&t) && run.writes().iter().all(|write| !write.contains("secrets")));
}

#[test]
fn without_an_address_it_runs_only_if_a_reconcile_can_do_the_same() {
    let t = Test::bare();
    t.run(&katalog(ENABLED, LIMIT)).says("no webhook is served, so its rules run only in each reconcile");
    t.write("katalog.yaml", &katalog(ENABLED, &LIMIT.replace("max: 5", "max: 5, fires: {reconcile: false}")));
    let mut run = t.launch(&Launch::default());
    assert!(
        !run.ended().success() && run.log().contains("needs a webhook for the rule at katalog.yaml:"),
        "{}",
        run.log()
    );
}
