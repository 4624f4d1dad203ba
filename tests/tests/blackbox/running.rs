//! `orkestra run`: finding the cluster and the files, what it installs, what it says, and how it stops.

use std::net::TcpListener;

use orkestra_tests::*;

const CONFIG_MAP: &str =
    "reconcile: {onReconcile: {configMaps: [{name: '{{ .metadata.name }}', data: {a: b}}]}}";

fn kubeconfig(server: &str) -> String {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "staging",
        "clusters": [{"name": "c", "cluster": {"server": server}}],
        "users": [{"name": "u", "user": {}}],
        "contexts": [{"name": "staging", "context": {"cluster": "c", "user": "u"}}],
    });
    config.to_string()
}

/// A Katalog for a kind of the test's own, with its CRD, a `setup` file and a sample.
fn write_things(t: &Test<'_>) {
    t.write("crd.yaml", &crd("$GROUP", "Thing", "Namespaced", Value::Null, Value::Null).to_string());
    t.write("setup.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: prerequisite}}");
    t.write("cr.yaml", "{apiVersion: $GROUP/v1, kind: Thing, metadata: {name: sample}}");
    t.write(
        "katalog.yaml",
        "spec: {crds: {thing: {crdFile: crd.yaml, crFiles: [cr.yaml], setup: [setup.yaml]}}}",
    );
}

fn grant(t: &Test<'_>, name: &str, rules: &str) {
    t.apply(&format!(
        "{{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {{name: {name}}}, rules: {rules}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: {name}}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: {name}}}
subjects: [{{apiGroup: rbac.authorization.k8s.io, kind: User, name: $NS}}]"
    ));
}

const WIDGET_RULES: &str = "[
    {apiGroups: [test.orkestra.dev], resources: [widgets], verbs: [list, watch]},
    {apiGroups: [test.orkestra.dev], resources: [widgets/status], verbs: [patch]},
    {apiGroups: [events.k8s.io], resources: [events], verbs: [list, create, patch]}]";
const CONFIG_MAP_RULES: &str =
    "[{apiGroups: [''], resources: [configmaps], verbs: [list, watch, create, patch]}]";

#[test]
fn each_way_of_missing_a_cluster_names_the_cause_and_the_fix() {
    let folder = tempfile::tempdir().unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (name, text) in [
        ("katalog.yaml", operator("Widget", CONFIG_MAP)),
        ("closed", kubeconfig(&format!("http://{closed}"))),
        ("garbled", "users: [{user: {token: hunter2}".to_owned()),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let unreachable =
        format!("cannot reach the cluster at http://{closed} (context \"staging\"): Connection refused");
    for (arguments, cause) in [
        (&["run"][..], "cannot read the kubeconfig"),
        (&["run", "--kubeconfig", "absent"], "cannot read the kubeconfig absent"),
        (&["run", "--kubeconfig", "garbled"], "garbled is not valid as a kubeconfig"),
        (
            &["run", "--kubeconfig", "closed", "--context", "prod"],
            "no context \"prod\"; its contexts are: staging",
        ),
        (&["run", "-f", "katalog.yaml", "--kubeconfig", "closed"], &unreachable),
    ] {
        let output = orkestra(folder.path(), arguments);
        assert_eq!(output.code, Some(1), "{output:?}");
        assert!(
            output.stderr.contains(cause) && output.stderr.contains("--dev"),
            "{arguments:?}: {output:?}"
        );
        assert!(!output.stderr.contains("hunter2"));
    }
}

#[test]
fn without_a_katalog_or_with_a_broken_one_nothing_starts() {
    let folder = tempfile::tempdir().unwrap();
    let output = orkestra(folder.path(), &["run", "--dev"]);
    assert!(
        output.code == Some(1) && output.stderr.contains("there is no katalog.yaml in this folder"),
        "{output:?}"
    );

    std::fs::write(folder.path().join("katalog.yaml"), "spec:\n  crd: {}\n").unwrap();
    let output = orkestra(folder.path(), &["run", "--dev", "--log-format", "json"]);
    let first: Value = serde_json::from_str(output.stderr.lines().next().unwrap()).unwrap();
    assert_eq!((output.code, &first["location"]), (Some(1), &json!("katalog.yaml:2:3")), "{output:?}");
    assert!(!folder.path().join(".orkestra").exists());
}

#[test]
fn a_missing_permission_is_named_with_its_rule_and_costs_nothing_once_it_is_granted() {
    let t = Test::bare();
    t.cr("Widget", "w", json!({}));
    t.write("katalog.yaml", &operator("Widget", CONFIG_MAP));
    let run = t.launch(&Launch { admin: false, ..Launch::default() });
    let rule = r#"grant {apiGroups: ["test.orkestra.dev"], resources: [widgets], verbs: [list, watch]} in a Role in $NS"#;
    run.says(&t.expand(rule));

    grant(&t, "widgets", WIDGET_RULES);
    let error = t.failed("Widget", "w");
    assert!(
        error.contains(r#"grant {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}"#),
        "{error}"
    );

    grant(&t, "read", "[{apiGroups: [''], resources: [configmaps], verbs: [list, watch]}]");
    t.wait("Widget", "w", |cr| {
        cr["status"]["lastError"].as_str().is_some_and(|error| error.contains("verbs: [create, patch]"))
    });

    grant(&t, "write", CONFIG_MAP_RULES);
    t.ready("Widget", "w");
    assert_eq!(run.said(&t.expand(rule)).len(), 1, "one cause is told once");
}

#[test]
fn a_forbidden_kind_or_namespace_costs_only_itself() {
    let (t, forbidden) = (Test::bare(), Test::bare());
    grant(&t, "widgets", WIDGET_RULES);
    grant(&t, "maps", CONFIG_MAP_RULES);
    t.write("katalog.yaml", &[operator("Gadget", CONFIG_MAP), operator("Widget", CONFIG_MAP)].join("---\n"));
    let run = t.launch(&Launch { admin: false, ..Launch::with(&["-n", "$NS", "-n", &forbidden.namespace]) });
    t.cr("Widget", "w", json!({}));
    t.ready("Widget", "w");
    run.says("cannot watch Gadget");
    run.says(&format!("cannot watch Widget (test.orkestra.dev/v1) in {}", forbidden.namespace));
}

#[test]
fn only_the_namespaces_that_are_named_are_watched() {
    let [first, second, other] = [Test::bare(), Test::bare(), Test::bare()];
    first.write("one.yaml", &operator("Widget", CONFIG_MAP));
    first.write("two.yaml", &operator("Gadget", CONFIG_MAP));
    other.cr("Widget", "w", json!({}));
    let run = first.launch(&Launch::with(&[
        "one.yaml",
        "-f",
        "two.yaml",
        "--namespace",
        "$NS",
        "--namespace",
        &second.namespace,
    ]));
    for (t, kind) in [(&first, "Widget"), (&second, "Gadget")] {
        t.cr(kind, "w", json!({}));
        t.ready(kind, "w");
        t.exists("ConfigMap", "w");
    }
    assert!(other.get("Widget", "w").unwrap()["status"].is_null());
    let everywhere: Vec<_> = run
        .requests()
        .into_iter()
        .filter(|request| !request.resource.is_empty() && request.namespace.is_empty())
        .collect();
    assert!(everywhere.is_empty(), "{everywhere:?}");
}

#[test]
fn a_missing_crd_is_installed_and_samples_are_applied_only_when_asked() {
    let t = Test::bare();
    write_things(&t);
    let mut run = t.launch(&Launch::default());
    run.started();
    assert!(t.get("CustomResourceDefinition", "things.$GROUP").is_some());
    assert!(t.get("$GROUP/v1/Thing", "sample").is_none() && t.get("ConfigMap", "prerequisite").is_none());
    run.stop();

    let _run = t.launch(&Launch::with(&["--apply-cr", "-n", "$NS"]));
    t.ready("$GROUP/v1/Thing", "sample");
    assert!(t.get("ConfigMap", "prerequisite").is_some());
}

#[test]
fn a_crd_that_exists_is_never_overwritten() {
    let t = Test::bare();
    write_things(&t);
    let spec = json!({"type": "object", "properties": {"theirs": {"type": "string"}}});
    t.apply(&crd("$GROUP", "Thing", "Namespaced", spec, Value::Null).to_string());
    let run = t.launch(&Launch::default());
    run.started();
    run.says("the cluster's CRD differs from crd.yaml:1:1");
    assert_eq!(run.writes(), [""; 0]);
}

#[test]
fn a_sample_that_the_server_refuses_is_named_by_its_position() {
    let t = Test::bare();
    write_things(&t);
    t.write("cr.yaml", "# a comment\n{apiVersion: $GROUP/v1, kind: Thing, metadata: {name: Not_Valid}}");
    let mut run = t.launch(&Launch::with(&["--apply-cr", "-n", "$NS"]));
    assert_eq!(run.ended().code(), Some(1));
    run.says("cr.yaml:2:1: cannot apply Thing");
}

#[test]
fn either_signal_stops_it_cleanly() {
    let t = Test::bare();
    for signal in ["INT", "TERM"] {
        let mut run = t.run(&operator("Widget", CONFIG_MAP));
        assert_eq!(run.signal(signal).code(), Some(0));
        assert_eq!(run.said("Stopped").len(), 1);
    }
}

#[test]
fn the_library_runs_a_katalog_too() {
    let t = Test::bare();
    let katalog = operator("Widget", CONFIG_MAP)
        .replace("      operatorBox:", "      namespace: $NS\n      operatorBox:");
    let (good, bad) = (t.write("good.yaml", &katalog), t.write("bad.yaml", "spec: {crd: {}}"));
    let client = || kube::Client::try_from(t.plane.control.config()).unwrap();
    let error =
        block_on(async { orkestra::Runtime::new().run([bad], client(), async {}).await }).unwrap_err();
    assert!(error.to_string().contains("bad.yaml:1:8"), "{error}");

    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    std::thread::scope(|threads| {
        let running = threads.spawn(|| {
            block_on(async {
                orkestra::Runtime::new().run([good], client(), async { drop(stopped.await) }).await
            })
        });
        t.cr("Widget", "w", json!({}));
        t.ready("Widget", "w");
        drop(stop);
        running.join().unwrap().unwrap();
    });
}

#[test]
fn run_refuses_an_unfit_cluster_and_a_deprecated_katalog() {
    let t = Test::bare();
    let with = |lifecycle: &str| format!("lifecycle: {lifecycle}\n{}", operator("Widget", "{}"));
    for (lifecycle, why) in [
        ("{compatibility: {kubernetes: '<1.20'}}", "needs Kubernetes <1.20, and the cluster has v1."),
        ("{deprecation: {message: Move on.}}", "error: katalog.yaml:1:36: this file is deprecated: Move on."),
    ] {
        t.write("katalog.yaml", &with(lifecycle));
        let output =
            orkestra(t.folder(), &["run", "--kubeconfig", t.plane.control.kubeconfig().to_str().unwrap()]);
        assert!(output.code == Some(1) && output.stderr.contains(why), "{output:#?}");
    }
    assert!(t.run(&with("{compatibility: {kubernetes: '>=1.20'}}")).is_running());
}
