//! `orkestra diff`: what a Katalog would change in a cluster, while nothing is written.

use orkestra_tests::*;

/// Runs a command in the test's folder and namespace, as the account `$NS-inspector`.
pub fn inspect_as(t: &Test<'_>, admin: bool, arguments: &[&str]) -> Output {
    let kubeconfig = t.plane.control.kubeconfig_for(&t.expand("$NS-inspector"), admin, None).unwrap();
    t.write("inspector", &kubeconfig);
    let arguments: Vec<_> = arguments.iter().map(|argument| t.expand(argument)).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    orkestra(t.folder(), &[&arguments[..], &["--kubeconfig", "inspector"]].concat())
}

/// Lets `$NS-inspector` list everything in the test's namespace, and nothing more.
pub fn grant_reading(t: &Test<'_>, ask: impl Fn() -> Output) -> Output {
    t.apply(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader},
  rules: [{apiGroups: ['*'], resources: ['*'], verbs: [list]}]}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader},
  subjects: [{kind: User, name: $NS-inspector}]}",
    );
    eventually("the Role to take effect", || {
        let output = ask();
        if output.stderr.contains("forbidden") { Err(output.stderr) } else { Ok(output) }
    })
}

#[track_caller]
pub fn assert_shows(t: &Test<'_>, output: &Output, code: i32, texts: &[&str]) {
    let all = format!("{}{}", output.stdout, output.stderr);
    assert_eq!(output.code, Some(code), "{all}");
    for text in texts {
        assert!(all.contains(&t.expand(text)), "no {text:?} in:\n{all}");
    }
}

pub fn diff(t: &Test<'_>, katalog: &str, more: &[&str]) -> Output {
    t.write("next.yaml", katalog);
    inspect_as(t, true, &[&["diff", "next.yaml", "-n", "$NS"], more].concat())
}

fn site(image: &str, map: &str) -> String {
    let operator_box = "
reconcile:
  onReconcile:
    deployments: [{name: '{{ .metadata.name }}', image: IMAGE, port: 80}]
    configMaps: [{name: '{{ .metadata.name }}-MAP', data: {a: b}}]
emit: {status: {fields: [{path: image, value: IMAGE}]}}";
    operator("Widget", &operator_box.replace("IMAGE", image).replace("MAP", map))
}

/// Runs a Katalog until these Widgets have a status.
pub fn settle(t: &Test<'_>, katalog: &str, names: &[&str]) {
    let mut run = t.run(katalog);
    for name in names {
        t.cr("Widget", name, json!({}));
        t.wait("Widget", name, |cr| cr["status"]["observedGeneration"] == 1);
    }
    run.stop();
}

fn changed_lines(output: &Output) -> Vec<String> {
    let is_change =
        |line: &&str| line.starts_with(['+', '-']) && !line.starts_with("+++") && !line.starts_with("---");
    output
        .stdout
        .lines()
        .filter(is_change)
        .map(|line| format!("{}{}", &line[..1], line[1..].trim()))
        .collect()
}

#[test]
fn it_shows_what_would_be_created_changed_and_pruned_and_writes_nothing() {
    let t = Test::bare();
    settle(&t, &site("app-1", "old"), &["a", "b", "c"]);
    let objects = || ["Widget", "Deployment", "ConfigMap"].map(|kind| t.list(kind));
    let before = objects();

    let output = diff(&t, &site("app-2", "new"), &[]);
    let expected = [
        "=== Widget $NS/a (widget)",
        "+++ Deployment $NS/b (change)",
        "+++ ConfigMap $NS/b-new (create)",
        "+++ ConfigMap $NS/b-old (prune)",
        "+++ Widget $NS/c (change)",
        "3 CRs: 3 to create, 6 to change, 3 to prune",
    ];
    assert_shows(&t, &output, 1, &expected);
    for noise in ["managedFields", "/hash", "resourceVersion", "terminationGracePeriodSeconds"] {
        assert!(!output.stdout.contains(noise), "{noise} in {}", output.stdout);
    }
    assert_eq!(objects(), before);

    let requests = eventually("the audit log to catch up", || {
        let requests = t.plane.control.audit(&t.expand("$NS-inspector")).unwrap();
        let patches = requests.iter().filter(|request| request.verb == "patch").count();
        if patches == 9 { Ok(requests) } else { Err(format!("{requests:?}")) }
    });
    for request in &requests {
        let is_read = matches!(&*request.verb, "get" | "list");
        assert!(is_read || (request.verb == "patch" && request.uri.contains("dryRun=All")), "{request:?}");
    }
    // One of the lists of ConfigMaps is of our children; the other shows that the new names are free.
    let mut lists: Vec<_> =
        requests.iter().filter(|one| one.verb == "list").map(|one| &*one.resource).collect();
    lists.sort_unstable();
    assert_eq!(lists, ["configmaps", "configmaps", "deployments", "widgets"]);

    let same = diff(&t, &site("app-1", "old"), &[]);
    assert_eq!((same.code, &*same.stdout), (Some(0), "3 CRs: no differences\n"));
}

#[test]
fn a_change_shows_only_its_own_lines_with_a_dry_run_or_without() {
    let t = Test::bare();
    settle(&t, &site("app-1", "map"), &["a"]);
    let next = site("app-2", "map");
    let lines = |output: &Output| {
        let lines = changed_lines(output).into_iter().map(|line| line.replace("- image", "image"));
        lines.filter(|line| line.contains("image") || !line.contains("message")).collect::<Vec<_>>()
    };
    let expected = ["-image: app-1", "+image: app-2", "-image: app-1", "+image: app-2"];
    let exact = diff(&t, &next, &[]);
    assert_eq!(lines(&exact), expected, "{}", exact.stdout);

    let ask = || inspect_as(&t, false, &["diff", "next.yaml", "-n", "$NS"]);
    assert_shows(&t, &ask(), 2, &["the diff is incomplete", "verbs: [list]"]);
    let guessed = grant_reading(&t, ask);
    assert_shows(&t, &guessed, 1, &["note: this account may not dry-run deployments, widgets/status"]);
    assert_eq!(lines(&guessed), expected, "{}", guessed.stdout);
}

#[test]
fn a_secret_shows_which_keys_change_and_no_value() {
    let t = Test::bare();
    let katalog = |data: &str| {
        let operator_box = "
observe: {cross: [{as: source, apiVersion: v1, kind: Secret, selector: {name: source}}]}
reconcile:
  onReconcile:
    secrets: [{name: own, data: DATA}]
    configMaps: [{name: copy, data: {token: 'is {{ .cross.source.data.token | toUpper }}'}}]";
        operator("Widget", &operator_box.replace("DATA", data))
    };
    let source = |token: &str| {
        t.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: source}}, data: {{token: {token}}}}}"
        ))
    };
    source("b2xkdG9rZW4h");
    settle(&t, &katalog("{same: hunter-0, changed: hunter-1, dropped: hunter-2}"), &["a"]);
    source("bmV3dG9rZW4h");
    let copy = json!({"kubectl.kubernetes.io/last-applied-configuration": "hunter-9"});
    t.patch("Secret", "own", json!({"metadata": {"annotations": copy}}));

    let output = diff(&t, &katalog("{same: hunter-0, changed: hunter-3, added: hunter-4}"), &[]);
    let mut lines: Vec<_> = changed_lines(&output).iter().map(|line| line.replace(['"', '\''], "")).collect();
    lines.sort();
    let expected = [
        "+added: ***",
        "+changed: *** (after)",
        "+token: [redacted]",
        "-changed: *** (before)",
        "-dropped: ***",
        "-token: *** (before)",
    ];
    assert_eq!(lines, expected, "{output:?}");

    let pruned = diff(&t, &katalog("{}").replace("name: own", "name: other"), &[]);
    assert_shows(&t, &pruned, 1, &["Secret $NS/own (prune)"]);
    let all = format!("{output:?}{pruned:?}");
    for value in ["hunter", "aHVudGVy", "b2xkdG9rZW4h", "bmV3dG9rZW4h"] {
        assert!(!all.to_lowercase().contains(&value.to_lowercase()), "{value} in {all}");
    }
}

#[test]
fn calls_are_made_only_on_request_and_nothing_is_pruned_for_lack_of_them() {
    let t = Test::bare();
    let hook = Webhook::start(|_| Answer::ok(r#"{"names": ["x"]}"#));
    let operator_box = "
reconcile:
  onReconcile:
    external: [{name: list, url: 'URL/list', continueOnError: true}]
    configMaps: [{name: '{{ .item }}', forEach: {field: external.list.json.names}, data: {a: b}}]";
    let katalog = operator("Widget", &operator_box.replace("URL", &hook.url));
    settle(&t, &katalog, &["a"]);
    t.exists("ConfigMap", "x");
    let calls = hook.hits("/").len();

    let remote = format!("reconcile: {{default: false, remote: {{endpoint: '{}/remote'}}}}", hook.url);
    for (katalog, why) in [
        (katalog.clone(), "the call list is not made without --call"),
        (operator("Widget", &remote), "its remote reconciler is not run without --call"),
        (operator("Widget", "reconcile: {default: false}"), "its typed reconciler is not run"),
    ] {
        assert_shows(&t, &diff(&t, &katalog, &[]), 2, &[why, "1 CR (1 not evaluated): no differences"]);
    }
    assert_eq!(hook.hits("/").len(), calls);
    assert_eq!(diff(&t, &katalog, &["--call"]).stdout, "1 CR: no differences\n");
    assert_eq!(hook.hits("/").len(), calls + 1);

    t.apply(
        "{apiVersion: v1, kind: Event, metadata: {name: e}, reason: Broke, involvedObject: {kind: Pod, name: p, namespace: $NS}}",
    );
    let pager = "
observe: {events: {broke: {reason: Broke}}}
reconcile: {onReconcile: {external: [{name: page, url: 'URL/page', forEach: {field: .events.broke.pending}}]}}";
    let output = diff(&t, &operator("Widget", &pager.replace("URL", &hook.url)), &["--call"]);
    assert_shows(&t, &output, 2, &["not evaluated: the call page is not made for a pending Event"]);
    assert_eq!(hook.hits("/page").len(), 0);
}

#[test]
fn a_reconcile_that_would_fail_wait_or_be_gated_is_reported() {
    let t = Test::bare();
    t.cr("Widget", "a", json!({}));
    let children = |children: &str| format!("reconcile: {{onReconcile: {{{children}}}}}");
    for (operator_box, code, texts) in [
        (
            children("configMaps: [{name: Not_A_Name}]"),
            1,
            ["the pass would fail: cannot create", "(1 would fail)"],
        ),
        (
            children("deployments: [{id: db, name: db, image: db}], configMaps: [{name: late, after: [db]}]"),
            1,
            ["ConfigMap $NS/late waits for db", "(1 would wait): 1 to create, 1 to change"],
        ),
        (
            children("namespaces: [{name: $NS-new}], configMaps: [{name: inside, namespace: $NS-new}]"),
            1,
            ["ConfigMap $NS-new/inside (create)", "+  - orkestra.orkspace.io/cleanup"],
        ),
        (
            "preReconcile: {reconcileGate: {when: [{field: spec.go, exists: true}]}}".into(),
            1,
            ["+    type: Gated", "1 CR (1 gated): 1 to change"],
        ),
        ("reconcyle: {}".into(), 2, ["reconcyle", "found 1 error"]),
    ] {
        assert_shows(&t, &diff(&t, &operator("Widget", &operator_box), &[]), code, &texts);
    }
    assert_eq!(t.get("Namespace", "$NS-new"), None);
    assert_eq!(t.exists("Widget", "a")["metadata"]["finalizers"], Value::Null);
}
