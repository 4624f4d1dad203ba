//! Charts that are rendered by the real `helm`. `permissions_examples` has the chart of `helm create`.

use orkestra_tests::*;

use crate::diff::inspect_as;

fn write_chart(t: &Test<'_>, folder: &str, templates: &str) {
    let name = folder.rsplit('/').next().unwrap();
    t.write(&format!("{folder}/Chart.yaml"), &format!("{{apiVersion: v2, name: {name}, version: 1.0.0}}"));
    t.write(&format!("{folder}/templates/all.yaml"), templates);
    // This fetches Helm if it is not there.
    helm(t.folder(), &["version"]).success();
}

fn katalog(keys: &str) -> String {
    operator("Widget", &format!("reconcile: {{onReconcile: {{helm: [{{chart: chart, {keys}}}]}}}}"))
}

const FROM_SPEC: &str = "values: '{{ .spec }}'";

#[test]
fn random_values_stay_through_new_values_and_a_restart() {
    let t = Test::bare();
    write_chart(
        &t,
        "chart",
        r#"
{{- $password := randAlphaNum 20 }}
apiVersion: v1
kind: Secret
metadata: {name: db, annotations: {helm.sh/resource-policy: keep}}
stringData:
  password: {{ $password | quote }}
  ca: {{ (genCA "ca" 30).Cert | quote }}
{{- if eq .Values.host "another" }}
---
apiVersion: v1
kind: Secret
metadata: {name: later}
stringData:
  password: {{ $password | quote }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  url: "db://app:{{ $password }}@{{ .Values.host }}/main"
  since: {{ now | date "2006-01-02 15:04" | quote }}
  epoch: {{ now | unixEpoch | quote }}
  version: {{ .Capabilities.KubeVersion.Version }}
  found: {{ lookup "v1" "Namespace" "" "default" | len | quote }}
"#,
    );
    let mut run = t.run(&katalog(FROM_SPEC));
    t.cr("Widget", "w", json!({"host": "one"}));
    t.ready("Widget", "w");
    let (secret, mut data) = (t.exists("Secret", "db"), t.exists("ConfigMap", "settings")["data"].take());
    assert_eq!(
        (&data["version"], &data["found"]),
        (&t.plane.get("/version").unwrap()["gitVersion"], &json!("0"))
    );

    next_second();
    t.cr("Widget", "w", json!({"host": "another"}));
    t.ready("Widget", "w");
    data["url"] = data["url"].as_str().unwrap().replace("@one/", "@another/").into();
    assert_eq!(
        (t.exists("Secret", "db"), &t.exists("ConfigMap", "settings")["data"]),
        (secret.clone(), &data)
    );
    assert_eq!(t.exists("Secret", "later")["data"]["password"], secret["data"]["password"]);
    run.assert_quiet(&t, "Widget", "w");
    let diff = inspect_as(&t, true, &["diff", "-n", "$NS"]);
    assert!(diff.code == Some(0) && diff.stdout.starts_with("1 CR"), "{diff:?}");
    let explained = inspect_as(&t, true, &["explain", "widget/w", "-n", "$NS"]).success();
    assert!(explained.contains(&t.expand("ConfigMap $NS/settings")), "{explained}");

    // What the chart keeps has no owner, and passes to a new CR of the same name.
    assert_eq!(secret["metadata"]["ownerReferences"], Value::Null);
    t.delete("Widget", "w");
    t.delete("ConfigMap", "settings");
    let uid = t.cr("Widget", "w", json!({"host": "one"}))["metadata"]["uid"].take();
    t.ready("Widget", "w");
    let adopted =
        t.wait("Secret", "db", |it| it["metadata"]["labels"]["orkestra.orkspace.io/owner-uid"] == uid);
    assert_eq!(adopted["data"], secret["data"]);
}

#[test]
fn a_certificate_that_would_not_fit_the_earlier_authority_is_refused_until_all_are_made_anew() {
    let t = Test::bare();
    let templates = r#"
{{- $ca := genCA "ca" 30 }}
{{- range .Values.names }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ . }}
data:
  ca.crt: {{ $ca.Cert | b64enc }}
  tls.crt: {{ (genSignedCert . nil nil 30 $ca).Cert | b64enc }}
{{- end }}"#;
    write_chart(&t, "chart", templates);
    let _run = t.run(&katalog(FROM_SPEC));
    t.cr("Widget", "w", json!({"names": ["server"]}));
    t.ready("Widget", "w");
    t.cr("Widget", "w", json!({"names": ["server", "client"]}));
    assert!(t.failed("Widget", "w").contains("Secret client needs a new certificate"));
    assert_eq!(t.get("Secret", "client"), None);

    t.delete("Secret", "server");
    t.ready("Widget", "w");
    let [server, client] = ["server", "client"].map(|name| t.exists("Secret", name)["data"]["ca.crt"].take());
    assert_eq!(server, client);
}

#[test]
fn a_failing_chart_deletes_nothing_and_one_that_drops_an_object_waits_for_approval() {
    let t = Test::bare();
    let object = |kind: &str, suffix: &str| {
        format!("---\napiVersion: v1\nkind: {kind}\nmetadata:\n  name: {{{{ .Release.Name }}}}{suffix}\n")
    };
    let kept = object("ConfigMap", "");
    write_chart(&t, "chart", &[&*kept, &object("ConfigMap", "-old"), &object("ServiceAccount", "")].concat());
    let run = t.run(&katalog(""));
    let names: Vec<_> = (0..6).map(|at| format!("w{at}")).collect();
    names.iter().for_each(|name| drop(t.cr("Widget", name, json!({}))));
    names.iter().for_each(|name| drop(t.ready("Widget", name)));

    t.write("chart/templates/all.yaml", &format!("{kept}{{{{ fail \"broken on purpose\" }}}}"));
    for name in &names {
        let error = t.failed("Widget", name);
        assert!(error.contains("broken on purpose") && !error.contains("would delete"), "{error}");
    }
    t.write("chart/templates/all.yaml", &kept);
    let held: Vec<_> = names.iter().map(|name| t.reaches("Widget", name, "ApprovalRequired")).collect();
    assert!(run.writes().iter().all(|write| !write.starts_with("delete")), "{:?}", run.writes());

    let message = condition(&held[0], "Ready")["message"].as_str().unwrap();
    let revision = message.split_once("runtime.approve: ").unwrap().1.split_once('`').unwrap().0;
    t.patch("Widget", "w0", json!({"metadata": {"annotations": {"orkestra.orkspace.io/approve": revision}}}));
    t.gone("ConfigMap", "w0-old");
    t.gone("ServiceAccount", "w0");
}

#[test]
fn a_secret_reaches_a_packaged_subchart_and_no_message() {
    let t = Test::bare();
    let account =
        "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: a, annotations: {p: '{{ .Values.p }}'}}";
    write_chart(&t, "inner", account);
    write_chart(&t, "chart", "{{ if .Values.fails }}{{ fail (.Values.inner.p | upper) }}{{ end }}");
    helm(t.folder(), &["package", "inner", "--destination", "chart/charts"]).success();
    let mut run = t.run(&operator(
        "Widget",
        "reconcile:
  onReconcile:
    secrets: [{id: key, name: key, once: true, data: {p: hunter2}}]
    helm:
      - chart: chart
        after: [key]
        values: {fails: '{{ .spec.fails }}', inner: {p: '{{ .children.key.data.p }}'}}
emit: {status: {fields: [{path: account, value: '{{ .children.serviceaccount.metadata.name }}'}]}}",
    ));
    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    assert_eq!(t.exists("ServiceAccount", "a")["metadata"]["annotations"]["p"], "aHVudGVyMg==");
    let writes = run.writes();
    assert_eq!(writes.iter().filter(|write| write.contains("serviceaccounts")).count(), 1, "{writes:?}");

    t.cr("Widget", "w", json!({"fails": true}));
    let error = t.failed("Widget", "w");
    assert!(error.contains("at templates/all.yaml:1") && error.contains("withheld"), "{error}");
    // Status still reads the children of a chart that fails.
    assert_eq!(t.exists("Widget", "w")["status"]["account"], "a");
    until("the failure's Event", || !t.events("w").is_empty());
    run.stop();
    let shown = format!("{}{:?}{}", t.exists("Widget", "w"), t.events("w"), run.log());
    assert!(!shown.to_uppercase().contains("AHVUDGVYMG"), "{shown}");
}

#[test]
fn what_a_chart_makes_of_a_secret_or_draws_itself_reaches_no_status_and_no_diff() {
    let t = Test::bare();
    let templates = r#"
{{- $drawn := randAlpha 12 }}
apiVersion: v1
kind: Secret
metadata: {name: drawn}
stringData:
  p: {{ $drawn }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  given: {{ .Values.p | b64dec | upper }}
  pin: {{ .Values.pin }}
  drawn: db://app:{{ $drawn }}@host
  plain: {{ required "no host" .Values.host }}
  {{- if .Values.hashes }}
  auth: {{ htpasswd "app" .Values.p }}
  {{- end }}"#;
    write_chart(&t, "chart", templates);
    t.apply("{apiVersion: v1, kind: Secret, metadata: {name: w}, stringData: {p: hunter2, pin: '4711'}}");
    let mut run = t.run(&operator(
        "Widget",
        "observe: {cross: [{as: own, apiVersion: v1, kind: Secret}]}
reconcile:
  onReconcile:
    helm:
      - chart: chart
        values:
          p: '{{ .cross.own.data.p }}'
          pin: '{{ .cross.own.data.pin | b64dec | fromJson }}'
          host: '{{ .spec.host }}'
          hashes: '{{ .spec.hashes }}'
emit: {status: {fields: [{path: settings, value: '{{ .children.configmap.data }}'}]}}",
    ));
    t.cr("Widget", "w", json!({"host": "one"}));
    let hidden = json!({"given": "[redacted]", "drawn": "[redacted]", "pin": "[redacted]", "plain": "one"});
    assert_eq!(t.ready("Widget", "w")["status"]["settings"], hidden);
    let settings = t.exists("ConfigMap", "settings")["data"].take();
    assert_eq!(settings["given"], "HUNTER2");

    t.cr("Widget", "w", json!({"host": "one", "hashes": true}));
    assert!(t.failed("Widget", "w").contains("ConfigMap settings has a hash from `htpasswd`"));
    assert_eq!(t.exists("Widget", "w")["status"]["settings"], hidden);

    run.stop();
    t.cr("Widget", "w", json!({"host": "two"}));
    t.patch("Secret", "w", json!({"stringData": {"p": "hunter3"}}));
    let diff = inspect_as(&t, true, &["diff", "-n", "$NS"]).stdout;
    assert!(diff.contains("plain: two") && diff.contains("given"), "{diff}");
    assert!(!diff.contains("HUNTER") && !diff.contains(settings["drawn"].as_str().unwrap()), "{diff}");
}

#[test]
fn hooks_templates_in_values_and_runaway_charts_are_refused() {
    let t = Test::bare();
    write_chart(
        &t,
        "chart",
        r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: a}
data:
  a: {{ tpl (.Values.text | default "") . | quote }}
{{- if .Values.hook }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-upgrade
{{- end }}
"#,
    );
    let render = |keys: &str, spec: Value| {
        t.write("katalog.yaml", &katalog(&format!("{FROM_SPEC}, {keys}")));
        let cr = json!({"apiVersion": "test.orkestra.dev/v1", "kind": "Widget", "metadata": {"name": "w"}, "spec": spec});
        t.write("cr.yaml", &cr.to_string());
        orkestra(t.folder(), &["render", "--cr", "cr.yaml"])
    };
    let spin = "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}";
    for (keys, spec, code, expected) in [
        ("", json!({"hook": true}), 1, "Job migrate is a `pre-upgrade` hook"),
        ("skipHooks: true", json!({"hook": true, "text": "a\u{85}b"}), 0, "kind: ConfigMap"),
        ("", json!({"text": "{{ .Values }}"}), 1, "`allowTpl: true` allows that"),
        ("allowTpl: true", json!({"text": "{{ .Release.Name }}-x"}), 0, "a: w-x"),
        ("allowTpl: true, timeout: 1s", json!({"text": spin}), 1, "took longer than its `timeout` of 1s"),
        ("allowTpl: true", json!({"text": "{{ repeat 2000000000 \"x\" }}"}), 1, "ran out of memory"),
    ] {
        let output = render(keys, spec);
        let shown = format!("{}{}", output.stdout, output.stderr);
        assert!(
            output.code == Some(code) && shown.contains(expected) && !shown.contains("kind: Job"),
            "{shown}"
        );
    }
}
