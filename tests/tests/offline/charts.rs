//! Manifests and charts, without Helm. Where a test needs the program, a script stands in for it.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use orkestra_tests::rendering::{WIDGET, items, parsed};
use orkestra_tests::{Account, Output, command, json, yaml};
use tempfile::TempDir;

const CHART: (&str, &str) = ("chart/Chart.yaml", "{apiVersion: v2, name: chart, version: 1.0.0}");
const MAP: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const TEMPLATE: (&str, &str) = ("chart/templates/a.yaml", MAP);

/// A Katalog with these keys in `reconcile`, a Widget, and more files. A file in `bin` is a program.
fn folder(reconcile: &str, files: &[(&str, &str)]) -> TempDir {
    let types = "{group: test.orkestra.dev, version: v1, kind: Widget, plural: widgets}";
    let katalog = format!(
        "spec: {{crds: {{widget: {{apiTypes: {types}, operatorBox: {{reconcile: {{{reconcile}}}}}}}}}}}"
    );
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [("katalog.yaml", &*katalog), ("cr.yaml", WIDGET)].iter().chain(files) {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    folder
}

fn run(folder: &TempDir, arguments: &[&str]) -> Output {
    Output::of(
        command(folder.path()).env("PATH", folder.path().join("bin")).env("TOKEN", "hunter2").args(arguments),
    )
}

#[test]
fn each_mistake_is_named() {
    let helm = |keys: &str| format!("onReconcile: {{helm: [{{chart: chart, {keys}}}]}}");
    let manifests = |keys: &str| format!("onReconcile: {{manifests: [{{path: deploy, {keys}}}]}}");
    let template = |text| [CHART, TEMPLATE, ("chart/templates/b.yaml", text)];
    let plain = [CHART, TEMPLATE];
    let dependent = ("chart/Chart.yaml", "{name: a, dependencies: [{name: db}]}");
    for (reconcile, files, code, expected) in [
        (manifests(""), &[][..], 1, "there is no file `deploy`"),
        (manifests(""), &[("deploy/notes.txt", MAP)], 1, "there is no manifest in `deploy`"),
        (manifests(""), &[("deploy/a.yaml", "{apiVersion: v1, kind: Pod}")], 1, "has no `metadata.name`"),
        (manifests(""), &[("deploy/a.yaml", &*MAP.replace("a}", "a, uid: b}"))], 1, "cannot have `uid`"),
        (
            manifests(""),
            &[("deploy/a.yaml", &*format!("{MAP}data: {{a: '{{{{ nope }}}}'}}"))],
            1,
            "deploy/a.yaml:4:",
        ),
        (manifests(""), &[("deploy/a.yaml", MAP), ("deploy/b.yaml", MAP)], 1, "is also the ConfigMap `a`"),
        (manifests("readyWhen: []"), &[("deploy/a.yaml", MAP)], 1, "unknown key `readyWhen`"),
        (manifests("id: a, after: [a]"), &[("deploy/a.yaml", MAP)], 1, "comes `after` itself"),
        ("onDelete: {helm: [{chart: chart}]}".into(), &plain, 1, "`helm` cannot be used in onDelete"),
        ("onCreate: {helm: [{chart: 'oci://a/b'}]}".into(), &[], 1, "cannot be fetched"),
        ("onCreate: {helm: [{chart: cr.yaml}]}".into(), &[], 1, "cannot unpack `cr.yaml`"),
        (helm(""), &[TEMPLATE], 1, "has no valid Chart.yaml"),
        (helm(""), &[dependent, TEMPLATE], 1, "lacks its dependency \"db\""),
        (helm(""), &[CHART], 1, "no kind that it may make"),
        (helm("shared: true"), &plain, 1, "unknown key `shared`"),
        (helm("values: values.yaml"), &plain, 1, "`values` must be a map"),
        (helm("values: '{{ .child }}'"), &plain, 1, "cannot read `.child`"),
        (helm("forEach: {field: spec.a}"), &plain, 1, "the same release"),
        (helm("clusterKinds: [Node]"), &plain, 1, "no Node was found"),
        (helm(""), &plain, 0, "there is no `helm` on PATH"),
        (helm(""), &template("kind: {{ .Values.kind }}"), 0, "templates/b.yaml is computed"),
        (helm(""), &template("kind: ClusterRole"), 0, "list it in `clusterKinds`"),
        (helm(""), &template("kind: Role"), 0, "`runtime.rules`"),
        (helm(""), &template("metadata:\n  annotations:\n    helm.sh/hook: post-install"), 0, "has a hook"),
        (helm(""), &[CHART, TEMPLATE, ("chart/crds/a.yaml", "")], 0, "are not installed"),
    ] {
        let output = run(&folder(&reconcile, files), &["validate"]);
        assert!(output.code == Some(code) && output.stderr.contains(expected), "{expected}: {output:?}");
    }
}

#[test]
fn a_motifs_manifests_repeat_and_others_wait_for_all_of_them() {
    let motif = "{apiVersion: orkestra.orkspace.io/v1, kind: Motif, metadata: {name: m}, inputs: [{name: n}],
  resources: {manifests: [{id: app, path: deploy, forEach: {field: spec.names}}]}}";
    let list = "{apiVersion: v1, kind: List, items: [
  {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .item }}'}, data: {n: '{{ .inputs.n }}'}},
  {apiVersion: v1, kind: Pod, metadata: {name: '{{ .item }}', creationTimestamp: null}, status: {}}]}";
    let folder = folder(
        "imports: [{motif: m/motif.yaml, with: {n: 7}}], onReconcile: {secrets: [{name: late, after: [app], data: {a: b}}]}",
        &[
            ("m/motif.yaml", motif),
            ("m/deploy/a.yml", list),
            ("cr.yaml", &WIDGET.replace("size: 2", "names: [x, z]")),
        ],
    );
    let output = run(&folder, &["render", "--cr", "cr.yaml", "-o", "json"]);
    let rendered = parsed(&output, 0);
    let children: Vec<_> =
        items(&rendered["children"]).map(|it| json!([it["kind"], it["data"]["n"]])).collect();
    assert_eq!(
        json!(children),
        json!([["ConfigMap", "7"], ["ConfigMap", "7"], ["Pod", null], ["Pod", null]])
    );
    assert!(output.stderr.contains("waits for app.Pod"), "{output:?}");
}

#[test]
fn the_rules_cover_a_charts_kinds_and_a_pod_gets_its_files() {
    let others = "apiVersion: example.com/v1\nkind: Policy\n---\nkind: RoleBinding\n---\nkind: ClusterRole";
    let files = [
        CHART,
        TEMPLATE,
        ("chart/charts/db/templates/b.yaml", others),
        ("chart/.helmignore", "*.bak"),
        ("chart/templates/c.bak", "kind: Secret"),
        ("deploy/more/d.yaml", &MAP.replace("a}", "d}")),
    ];
    let folder = folder("onReconcile: {helm: [{chart: chart}], manifests: [{path: deploy}]}", &files);
    let granted =
        Account::granted(&yaml(&run(&folder, &["generate", "rbac", "--service-account=a/b"]).success()));
    for wanted in ["delete configmaps", "create policies", "create rolebindings"] {
        assert!(granted.iter().any(|one| one == wanted), "{wanted}: {granted:?}");
    }
    let is_too_much =
        |one: &&String| ["secrets", "clusterroles", "bind ", "escalate"].iter().any(|it| one.contains(it));
    assert_eq!(granted.iter().find(is_too_much), None);

    let values = yaml(&run(&folder, &["generate", "values"]).success()).remove(0);
    let carried: Vec<_> = values["files"].as_object().unwrap().keys().collect();
    assert_eq!(carried, [CHART.0, files[2].0, TEMPLATE.0, files[5].0, "katalog.yaml"]);
    assert_eq!(values["runsHelm"], true);
}

#[test]
fn helm_gets_the_values_on_its_input_and_nothing_of_ours_and_runs_only_for_new_values() {
    let script = format!(
        "#!/bin/sh\nPATH=/usr/bin:/bin\n{{ echo \"run $* $TOKEN\"; cat \"$KUBECONFIG\" -; echo; }} >> \"${{0%/*}}/log\"\necho '{MAP}'"
    );
    let simulation = "spec: {katalog: katalog.yaml, cr: cr.yaml, steps: [
  {delete: ConfigMap/a, expect: {objects: {ConfigMap/a: {}}}},
  {patch: {Widget/w: {spec: {unread: 1}}}},
  {patch: {Widget/w: {spec: {size: 3}}}, expect: {noErrors: true}}]}";
    let files =
        [CHART, TEMPLATE, ("bin/helm", &script), ("simulate.yaml", simulation), ("no-kubeconfig", "hunter2")];
    let folder = folder("onReconcile: {helm: [{chart: chart, values: {size: '{{ .spec.size }}'}}]}", &files);
    run(&folder, &["simulate"]).success();
    let log = fs::read_to_string(folder.path().join("bin/log")).unwrap();
    let (runs, inputs): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.starts_with("run template"));
    assert_eq!(inputs, [r#"{"size":2}"#, r#"{"size":3}"#]);
    assert!(runs.iter().all(|run| run.ends_with("-- w ./chart ") && !run.contains("size")), "{log}");
}

#[test]
fn a_helm_that_is_absent_or_prints_too_much_fails_the_reconcile() {
    for (program, expected) in
        [("bin/other", "there is no `helm` on PATH"), ("bin/helm", "printed more than 8 MiB")]
    {
        let files = [CHART, TEMPLATE, (program, "#!/bin/sh\nPATH=/usr/bin:/bin\nexec yes")];
        let output = run(
            &folder("onCreate: {helm: [{chart: chart}]}", &files),
            &["render", "--cr", "cr.yaml", "-o", "json"],
        );
        assert!(parsed(&output, 1)["status"]["lastError"].to_string().contains(expected), "{output:?}");
    }
}
