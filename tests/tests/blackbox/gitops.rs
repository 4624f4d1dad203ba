//! How Flux, through kstatus, and Argo CD, through the generated Lua, judge a CR.

use orkestra_tests::*;

use crate::children::{finish_job, keeping};

const SITE: &str = "$NS.example.com/v1/Site";
const KATALOG: &str = r#"
spec:
  crds:
    site:
      apiTypes: {group: $NS.example.com, version: v1, kind: Site}
      namespace: $NS
      schema: {spec: {job: string}}
      admission:
        validation:
          rules: [{field: spec.job, notEquals: denied, action: deny, message: 'not "this" job'}]
      operatorBox:
        reconcile: {onReconcile: {jobs: [{name: "{{ .spec.job }}", image: a}]}}
        emit:
          status:
            fields: [{path: first, value: "yes", when: [{field: status.observedGeneration, exists: false}]}]
    map:
      apiTypes: {kind: ConfigMap}
      namespace: $NS
"#;

/// The rules of kstatus for a custom kind, in its order.
fn kstatus(cr: &Value) -> &'static str {
    let observed = &cr["status"]["observedGeneration"];
    let has = |name, state: &str| condition(cr, name)["status"] == state;
    match () {
        () if !observed.is_null() && *observed != cr["metadata"]["generation"] => "InProgress",
        () if has("Reconciling", "True") && has("Stalled", "True") => "either",
        () if has("Stalled", "True") => "Failed",
        () if has("Reconciling", "True") || has("Ready", "False") => "InProgress",
        () => "Current",
    }
}

fn as_lua(value: &Value) -> String {
    let table = |items: Vec<String>| format!("{{{}}}", items.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Array(items) => table(items.iter().map(as_lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, value)| format!("[{key:?}]={}", as_lua(value))).collect())
        }
        scalar => scalar.to_string(),
    }
}

/// Runs a health check with no more than Argo CD gives it, and returns its status and message.
fn argo_cd(check: &str, cr: &Value) -> String {
    let script = format!(
        "local check = assert(loadstring([==[{check}]==]))
         getmetatable('').__index = nil
         local health = setfenv(check, {{obj = {}, ipairs = ipairs}})()
         io.write(health.status, ': ', health.message or '')",
        as_lua(cr)
    );
    lua(&script).success()
}

#[test]
fn both_wait_for_a_cr_until_it_is_ready_or_has_failed() {
    let t = Test::bare();
    t.write("katalog.yaml", KATALOG);
    let patch = yaml(&succeed(t.folder(), &["generate", "argocd"])).remove(0);
    assert_eq!(patch["data"].as_object().unwrap().len(), 1, "a built-in kind keeps Argo CD's own check");
    let check =
        patch["data"][t.expand("resource.customizations.health.$NS.example.com_Site")].as_str().unwrap();
    t.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm}, data: {url: kept}}");
    assert_eq!(t.patch("ConfigMap", "argocd-cm", patch.clone())["data"]["url"], "kept");
    let judged = |cr: Value, by_kstatus: &str, by_argo_cd: &str| {
        let health = argo_cd(check, &cr);
        assert!(kstatus(&cr) == by_kstatus && health.starts_with(by_argo_cd), "{health}: {cr:#}");
    };
    let edit = |job: &str| t.patch(SITE, "s", json!({"spec": {"job": job}}));

    t.plane.install(&yaml(&succeed(t.folder(), &["generate", "crd"]))[0]);
    let site = json!({"apiVersion": t.expand("$NS.example.com/v1"), "kind": "Site", "metadata": {"name": "s"}, "spec": {"job": "one"}});
    judged(t.put(&site).unwrap(), "InProgress", "Progressing: The operator has not");

    let _run = t.launch(&Launch::default());
    let waiting = t.reaches(SITE, "s", "ChildNotReady");
    assert_eq!(condition(&waiting, "Reconciling")["reason"], "ChildNotReady");
    assert_eq!(waiting["status"]["first"], "yes", "templates do not see the default");
    judged(waiting, "InProgress", &t.expand("Progressing: Job $NS/one"));
    finish_job(&t, "one", true);
    judged(t.ready(SITE, "s"), "Current", "Healthy");

    judged(edit("denied"), "InProgress", "Progressing");
    judged(t.reaches(SITE, "s", "ValidationFailed"), "Failed", "Degraded: ");
    // The failure of the last generation says nothing of this one.
    judged(edit("Not_A_Name"), "InProgress", "Progressing");
    judged(t.reaches(SITE, "s", "ReconcileError"), "InProgress", "Progressing: cannot create");
    eventually("an error that has lasted to stall", || {
        let mut conditions = t.exists(SITE, "s")["status"]["conditions"].take();
        conditions
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|it| it["lastTransitionTime"] = "2020-01-01T00:00:00Z".into());
        let cr = t.patch_status(SITE, "s", json!({"conditions": conditions}));
        if kstatus(&cr) == "Failed" { Ok(()) } else { Err(cr.to_string()) }
    });
    judged(t.exists(SITE, "s"), "Failed", "Degraded: cannot create");

    edit("two");
    finish_job(&t, "two", false);
    judged(t.reaches(SITE, "s", "ChildFailed"), "Failed", "Degraded");
    edit("three");
    finish_job(&t, "three", true);
    judged(t.ready(SITE, "s"), "Current", "Healthy");

    t.patch(SITE, "s", json!({"metadata": {"annotations": {"orkestra.orkspace.io/paused": "true"}}}));
    judged(t.wait(SITE, "s", |cr| condition(cr, "Paused").is_object()), "Current", "Suspended");
}

#[test]
fn a_crd_that_allows_only_ready_still_gets_its_status() {
    let t = Test::bare();
    let text = json!({"type": "string"});
    let fields = json!({"type": {"type": "string", "enum": ["Ready"]}, "status": text, "reason": text});
    let conditions = json!({"type": "array", "items": {"type": "object", "properties": fields}});
    let status = json!({"type": "object", "properties": {"conditions": conditions}});
    t.plane.install(&crd("test.orkestra.dev", "Narrowed", "Namespaced", Value::Null, status));
    let _run =
        t.run(&keeping("jobs: [{image: a}]").replace("Widget", "Narrowed").replace("widget", "narrowed"));
    t.cr("Narrowed", "n", json!({}));
    let cr = t.wait("Narrowed", "n", |cr| condition(cr, "Ready")["reason"] == "ChildNotReady");
    assert_eq!(cr["status"]["conditions"].as_array().unwrap().len(), 1);
}

#[test]
fn a_kind_that_gets_no_ready_condition_gets_no_health_check() {
    let mut definition = crd("example.com", "Site", "Namespaced", Value::Null, Value::Null);
    let project = Project::with(&[("crd.yaml", &definition.to_string())]);
    for operator_box in
        ["{emit: {status: {conditions: false}}}", "{runtime: {ignoreStatusPatch: true}}", "{}"]
    {
        project.write(
            "katalog.yaml",
            &format!("spec: {{crds: {{site: {{crdFile: crd.yaml, operatorBox: {operator_box}}}}}}}"),
        );
        if operator_box == "{}" {
            assert!(project.succeed("generate argocd").contains("example.com_Site"));
            definition["spec"]["versions"][0]["subresources"] = json!({});
            project.write("crd.yaml", &definition.to_string());
        }
        project.fail("generate argocd", &["no entry writes a `Ready` condition"]);
    }
}
